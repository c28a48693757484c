#include "inputs.hpp"

#include <cstring>
#include <fstream>
#include <random>
#include <sstream>

#include "element_types.hpp"

namespace {

using executorch::aten::ScalarType;
using executorch::extension::TensorPtr;
using executorch::runtime::TensorInfo;

TensorPtr make_tensor(const TensorInfo& info, const std::vector<int32_t>& shape) {
  size_t size = executorch::runtime::elementSize(info.scalar_type());
  for (int32_t dim : shape) size *= dim;
  return executorch::extension::make_tensor_ptr(
      shape, std::vector<uint8_t>(size), {info.dim_order().begin(), info.dim_order().end()}, {}, info.scalar_type());
}

// Floats are normal. Integers are 0 or 1, which suits a mask and any table; a lone one, often a position, is 0.
TensorPtr make_up(const TensorInfo& info, std::mt19937& random) {
  TensorPtr tensor = make_tensor(info, {info.sizes().begin(), info.sizes().end()});
  const bool is_whole = executorch::runtime::isIntegralType(info.scalar_type(), true);
  std::normal_distribution<float> normal;
  with_element_type(info.scalar_type(), [&](auto zero) {
    auto* elements = static_cast<decltype(zero)*>(tensor->mutable_data_ptr());
    const size_t count = tensor->nbytes() / sizeof zero;
    for (size_t index = 0; index < count; index++) {
      elements[index] =
          static_cast<decltype(zero)>(is_whole ? count > 1 && (index == 0 || random() % 8 != 0) : normal(random));
    }
  });
  return tensor;
}

// NumPy has no bf16, so those are read as their bits.
std::string numpy_name(ScalarType type) {
  const char* kind = type == ScalarType::Bool                                                                 ? "b"
                     : type == ScalarType::Byte || type == ScalarType::UInt16 || type == ScalarType::BFloat16 ? "u"
                     : executorch::runtime::isComplexType(type)                                               ? "c"
                     : executorch::runtime::isFloatingType(type)                                              ? "f"
                                                                                                              : "i";
  const size_t size = executorch::runtime::elementSize(type);
  return (size == 1 ? "|" : "<") + (kind + std::to_string(size));
}

TensorPtr read_npy(const TensorInfo& info, const std::string& path) {
  const auto refuse = [&](const std::string& why) { return std::runtime_error(path + ": " + why); };
  std::ifstream file(path, std::ios::binary);
  unsigned char start[10];
  if (!file.read(reinterpret_cast<char*>(start), sizeof start)) throw refuse("cannot read it");
  if (std::memcmp(start, "\x93NUMPY\x01", 7) != 0) throw refuse("it is not a NumPy file of version 1");
  std::string header(start[8] | start[9] << 8, ' ');
  file.read(header.data(), header.size());
  const std::string name = numpy_name(info.scalar_type());
  if (header.find("'" + name + "'") == std::string::npos) throw refuse("the input's datatype is " + name);
  if (header.find("'fortran_order': False") == std::string::npos) throw refuse("it is not in C order");

  std::istringstream dims(header.substr(header.find('(') + 1));
  std::vector<int32_t> shape;
  for (int32_t dim; dims >> dim; dims.ignore()) shape.push_back(dim);
  if (shape.size() != info.sizes().size())
    throw refuse("the input has " + std::to_string(info.sizes().size()) + " dims");
  for (size_t axis = 0; axis < shape.size(); axis++) {
    if (shape[axis] < 0 || shape[axis] > info.sizes()[axis]) {
      throw refuse("dim " + std::to_string(axis) + " is " + std::to_string(shape[axis]) +
                   ", and the input's is at most " + std::to_string(info.sizes()[axis]));
    }
  }

  // The file is row-major, and the input may not be.
  TensorPtr tensor = make_tensor(info, shape);
  std::vector<char> bytes(tensor->nbytes());
  if (!file.read(bytes.data(), bytes.size())) throw refuse("it is cut short");
  const size_t size = tensor->element_size();
  for (ssize_t index = 0; index < tensor->numel(); index++) {
    const size_t offset = offset_of(index, shape.data(), tensor->strides().data(), shape.size());
    std::memcpy(tensor->mutable_data_ptr<char>() + offset * size, &bytes[index * size], size);
  }
  return tensor;
}

}  // namespace

std::vector<Inputs> make_calls(const executorch::runtime::MethodMeta& method, const std::vector<std::string>& files) {
  std::vector<TensorInfo> infos;
  for (size_t index = 0; index < method.num_inputs(); index++) {
    if (*method.input_tag(index) == executorch::runtime::Tag::Tensor) infos.push_back(*method.input_tensor_meta(index));
  }
  if (!files.empty() && (infos.empty() || files.size() % infos.size() != 0)) {
    throw std::runtime_error("a call takes " + std::to_string(infos.size()) + " tensors, and there are " +
                             std::to_string(files.size()) + " files");
  }
  std::mt19937 random;
  std::vector<Inputs> calls(files.empty() ? 1 : files.size() / infos.size());
  auto file = files.begin();
  for (Inputs& inputs : calls) {
    for (const TensorInfo& info : infos)
      inputs.push_back(files.empty() ? make_up(info, random) : read_npy(info, *file++));
  }
  return calls;
}

std::vector<double> numbers_of(const executorch::runtime::EValue& value) {
  if (value.isDouble()) return {value.toDouble()};
  if (value.isInt()) return {static_cast<double>(value.toInt())};
  if (value.isBool()) return {static_cast<double>(value.toBool())};
  std::vector<double> numbers;
  if (!value.isTensor()) return numbers;
  const auto& tensor = value.toTensor();
  with_element_type(tensor.scalar_type(), [&](auto zero) {
    const auto* elements = static_cast<const decltype(zero)*>(tensor.const_data_ptr());
    numbers.assign(elements, elements + tensor.nbytes() / sizeof zero);
  });
  return numbers;
}
