#include "arrays.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "random.hpp"

namespace {

constexpr size_t page = 4096, cache_line = 64, huge_page = 2 << 20, arena_size = size_t{2} << 30;
constexpr int poison = 0x7b;
size_t arena_used;
uint64_t num_randomized;

size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

char* allocate(size_t size) {
  static char* const arena = [] {
    void* mapped = mmap(nullptr, arena_size + huge_page, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped == MAP_FAILED) throw std::bad_alloc();
    auto aligned = reinterpret_cast<char*>(round_up(reinterpret_cast<size_t>(mapped), huge_page));
    madvise(aligned, arena_size, MADV_HUGEPAGE);
    return aligned;
  }();
  size_t start = round_up(arena_used, size < page ? cache_line : page);
  arena_used = start + size + cache_line;  // XNNPACK reads a little past the end
  if (arena_used > arena_size) throw std::bad_alloc();
  return static_cast<char*>(memset(arena + start, poison, size));
}

struct Bf16 {
  uint16_t bits;
  explicit Bf16(float value) : bits(std::bit_cast<uint32_t>(value) >> 16) {}
  explicit operator double() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

// Calls `action` with a null pointer to the datatype's element, or to a part of a complex one.
template <class Action>
auto with_part_type(tc_datatype datatype, Action action) {
  switch (datatype) {
    case tc_datatype_bool:
    case tc_datatype_uint8: return action(static_cast<uint8_t*>(nullptr));
    case tc_datatype_uint16: return action(static_cast<uint16_t*>(nullptr));
    case tc_datatype_uint32: return action(static_cast<uint32_t*>(nullptr));
    case tc_datatype_uint64: return action(static_cast<uint64_t*>(nullptr));
    case tc_datatype_int8: return action(static_cast<int8_t*>(nullptr));
    case tc_datatype_int16: return action(static_cast<int16_t*>(nullptr));
    case tc_datatype_int32: return action(static_cast<int32_t*>(nullptr));
    case tc_datatype_int64: return action(static_cast<int64_t*>(nullptr));
    case tc_datatype_fp16: return action(static_cast<_Float16*>(nullptr));
    case tc_datatype_bf16: return action(static_cast<Bf16*>(nullptr));
    case tc_datatype_fp32:
    case tc_datatype_complex64: return action(static_cast<float*>(nullptr));
    case tc_datatype_fp64:
    case tc_datatype_complex128: return action(static_cast<double*>(nullptr));
    default: throw std::logic_error("a datatype that the benchmark does not use");
  }
}

}  // namespace

const char* name_of(tc_datatype datatype) {
  static const char* const names[] = {"bool",  "uint8", "uint16", "uint32", "uint64", "int8",      "int16",     "int32",
                                      "int64", "fp16",  "bf16",   "fp32",   "fp64",   "complex64", "complex128"};
  return names[datatype - tc_datatype_bool];
}

std::string bracketed(const Dims& values, const char* brackets) {
  std::string list;
  for (int64_t value : values) list += (list.empty() ? "" : ",") + std::to_string(value);
  return brackets[0] + list + brackets[1];
}

size_t element_size(tc_datatype datatype) {
  size_t size;
  check(tc_get_element_size(datatype, &size));
  return size;
}

int64_t num_elements(const Dims& dims) { return std::reduce(dims.begin(), dims.end(), int64_t{1}, std::multiplies()); }

Dims contiguous_strides(const Dims& dims) {
  Dims strides(dims.size());
  std::exclusive_scan(dims.rbegin(), dims.rend(), strides.rbegin(), int64_t{1}, std::multiplies());
  return strides;
}

tc_layout layout_of(const Dims& dims, const Dims& strides) {
  tc_layout layout{};
  layout.shape.num_dims = dims.size();
  std::ranges::copy(dims, layout.shape.dims);
  std::ranges::copy(strides, layout.strides);
  return layout;
}

Array new_array(tc_datatype datatype, const Dims& dims, Dims strides, int64_t offset) {
  if (strides.empty()) strides = contiguous_strides(dims);
  tc_layout layout = layout_of(dims, strides);
  size_t size, skipped = offset * element_size(datatype);
  check(tc_layout_storage_size(&layout, datatype, &size));
  char* data = allocate(skipped + size) + skipped;
  tc_storage_t storage;
  tc_tensor_t tensor;
  check(tc_wrap_storage(data, size, nullptr, 0, &storage));
  check(tc_create_tensor_on_storage(storage, datatype, &layout, 0, &tensor));
  check(tc_delete_storage(storage));
  return {datatype, dims, strides, data, size, {tensor, tc_delete_tensor}};
}

Array new_owned_array(tc_datatype datatype, const Dims& dims) {
  tc_tensor_t tensor;
  tc_tensor_info info{};
  info.struct_size = sizeof info;
  check(tc_create_tensor(datatype, dims.size(), dims.data(), nullptr, &tensor));
  check(tc_get_tensor_info(tensor, &info));
  return {datatype, dims, contiguous_strides(dims), info.data, info.storage_size, {tensor, tc_delete_tensor}};
}

void clear_arena() { arena_used = num_randomized = 0; }

Array randomized(Array array, Range range) {
  // Longer arrays repeat this many values: a prime, and too many for a branch predictor to learn.
  constexpr size_t period = 65521;
  Random random(Random(++num_randomized).next());
  if (array.datatype == tc_datatype_bool) range = {0, 2};
  if (array.datatype <= tc_datatype_uint64) range.low = std::max(range.low, 0.0);
  with_part_type(array.datatype, [&]<class Part>(Part*) {
    auto parts = static_cast<Part*>(array.data);
    size_t count = array.size / sizeof(Part);
    for (size_t i = 0; i < std::min(count, period); i++) parts[i] = Part(float(random.between(range.low, range.high)));
    for (size_t i = period; i < count; i += period) std::copy_n(parts, std::min(period, count - i), parts + i);
  });
  return array;
}

void rewrite(const Array& array, const std::function<double(double old, double place)>& value) {
  with_part_type(array.datatype, [&]<class Part>(Part*) {
    auto parts = static_cast<Part*>(array.data);
    size_t count = array.size / sizeof(Part);
    for (size_t i = 0; i < count; i++) parts[i] = Part(value(double(parts[i]), double(i) / count));
  });
}

std::complex<double> read_element(tc_datatype datatype, const void* data, size_t index) {
  return with_part_type(datatype, [&]<class Part>(Part*) -> std::complex<double> {
    auto parts = static_cast<const Part*>(data);
    if (datatype < tc_datatype_complex64) return double(parts[index]);
    return {double(parts[2 * index]), double(parts[2 * index + 1])};
  });
}
