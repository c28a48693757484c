#include "weights.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <cstring>
#include <system_error>
#include <vector>

namespace tc = tensorcore;

namespace {

// The storage unmaps the file when the last tensor, graph or runtime lets go of it.
tc::Storage map_file(const std::filesystem::path& path, size_t size) {
  std::FILE* file = std::fopen(path.c_str(), "rb");
  const void* data = file ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(file), 0) : MAP_FAILED;
  const int error = errno;
  if (file) std::fclose(file);
  if (data == MAP_FAILED) throw std::system_error(error, std::generic_category(), path);

  tc_allocator owner{};
  owner.struct_size = sizeof owner;
  owner.deallocate = [](void*, void* mapped, size_t mapped_size, size_t) { munmap(mapped, mapped_size); };
  return tc::Storage::wrap(data, size, &owner).value();
}

}  // namespace

// The file is the length of an index in 8 bytes, that index in JSON, and the data.
Weights::Weights(const std::filesystem::path& path) : path_(path) {
  std::error_code error;
  const size_t size = std::filesystem::file_size(path, error);
  if (error) fail(error.message());
  const auto require_size = [&](uint64_t start, uint64_t length) {
    if (start <= size && length <= size - start) return;
    fail("it is truncated: it has " + std::to_string(size) + " bytes, and needs at least " +
         std::to_string(start + length));
  };

  uint64_t index_size = 0;
  require_size(sizeof index_size, std::strlen("{}"));
  file_ = map_file(path, size);
  const char* bytes = static_cast<const char*>(file_.info().value().data);
  const char* index = bytes + sizeof index_size;
  if (*index != '{') fail("it is not a safetensors file; a clone without Git LFS has only a pointer to one");
  std::memcpy(&index_size, bytes, sizeof index_size);
  require_size(sizeof index_size, index_size);
  data_start_ = sizeof index_size + index_size;

  uint64_t data_size = 0;
  try {
    index_ = nlohmann::json::parse(index, index + index_size);
    index_.erase("__metadata__");
    for (const auto& entry : index_) data_size = std::max<uint64_t>(data_size, entry.at("data_offsets").at(1));
  } catch (const nlohmann::json::exception& damage) {
    fail(std::string("its index is damaged: ") + damage.what());
  }
  require_size(data_start_, data_size);
}

tc::Tensor Weights::operator[](const std::string& name) const {
  if (!index_.contains(name)) fail("it has no tensor " + name);
  try {
    const nlohmann::json& entry = index_.at(name);
    const std::string stored = entry.at("dtype");
    if (stored != "F32" && stored != "BF16" && stored != "F16") {
      throw std::runtime_error("it is " + entry.at("dtype").dump() + ", not \"F32\", \"BF16\" or \"F16\"");
    }
    const size_t element_size = stored == "F32" ? 4 : 2;
    const size_t start = data_start_ + entry.at("data_offsets").at(0).get<size_t>();
    if (start % element_size != 0) throw std::runtime_error("it is not aligned; save the file again");

    const tc::Shape shape = entry.at("shape").get<std::vector<int64_t>>();
    tc_layout layout;
    tc::Status(tc_layout_from_format(&shape, tc_memory_format_contiguous, &layout)).check();
    layout.offset = static_cast<int64_t>(start / element_size);
    if (stored == "F32") return tc::Tensor::on_storage(file_, tc_datatype_fp32, layout).value();

    const tc_datatype datatype = stored == "F16" ? tc_datatype_fp16 : tc_datatype_bf16;
    const tc::Tensor narrow = tc::Tensor::on_storage(file_, datatype, layout).value();
    tc::Tensor wide = tc::Tensor::create(tc_datatype_fp32, shape).value();
    tc::copy(narrow, wide).check();
    return wide;
  } catch (const std::exception& problem) {
    fail(name + ": " + problem.what());
  }
}

void Weights::fail(const std::string& problem) const { throw std::runtime_error(path_.string() + ": " + problem); }
