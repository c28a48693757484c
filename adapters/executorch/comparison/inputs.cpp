#include "inputs.hpp"

#include <cmath>
#include <limits>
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

template <typename Element>
bool holds(long double number) {
  if constexpr (std::is_integral_v<Element>) {
    return number == std::trunc(number) && number >= std::numeric_limits<Element>::min() &&
           number <= std::numeric_limits<Element>::max();
  } else {
    return !std::isfinite(number) || std::isfinite(static_cast<double>(Element(static_cast<double>(number))));
  }
}

TensorPtr convert(const TensorInfo& info, const GivenArray& array) {
  const auto refuse = [&](const std::string& why) { return std::runtime_error(array.name + (": " + why)); };
  const ScalarType type = info.scalar_type();
  const std::string takes = std::string("the model takes ") + executorch::runtime::toString(type);
  if (array.rank != info.sizes().size()) {
    throw refuse("it has " + std::to_string(array.rank) + " dims, and " + takes + " with " +
                 std::to_string(info.sizes().size()));
  }
  for (size_t axis = 0; axis < array.rank; axis++) {
    if (array.dims[axis] > info.sizes()[axis]) {
      throw refuse("its dim " + std::to_string(axis) + " is " + std::to_string(array.dims[axis]) +
                   ", and the model takes at most " + std::to_string(info.sizes()[axis]));
    }
  }
  const std::string datatype = array.datatype;
  const size_t given_parts = datatype.rfind("complex", 0) == 0 ? 2 : 1;
  const size_t parts = executorch::runtime::isComplexType(type) ? 2 : 1;
  if (given_parts > parts) throw refuse("it is " + datatype + ", and " + takes);
  // NumPy has no bf16, so those are saved as their bits.
  const bool is_bits = type == ScalarType::BFloat16 && datatype == "uint16";

  // The array is row-major, and the input may not be.
  const std::vector<int32_t> shape(array.dims, array.dims + array.rank);
  TensorPtr tensor = make_tensor(info, shape);
  with_element_type(is_bits ? ScalarType::UInt16 : type, [&](auto zero) {
    using Element = decltype(zero);
    for (size_t index = 0; index < tensor->numel() * given_parts; index++) {
      const long double number = array.numbers[index];
      if (!holds<Element>(number)) {
        throw refuse("it is " + datatype + " and holds " + (std::ostringstream() << number).str() + ", and " + takes);
      }
      const size_t offset = offset_of(index / given_parts, shape.data(), tensor->strides().data(), shape.size());
      using Wide = std::conditional_t<std::is_integral_v<Element>, int64_t, double>;
      static_cast<Element*>(tensor->mutable_data_ptr())[offset * parts + index % given_parts] =
          static_cast<Element>(static_cast<Wide>(number));
    }
  });
  return tensor;
}

}  // namespace

std::vector<Inputs> make_calls(const executorch::runtime::MethodMeta& method, const std::vector<GivenArray>& arrays) {
  std::vector<TensorInfo> infos;
  for (size_t index = 0; index < method.num_inputs(); index++) {
    if (*method.input_tag(index) == executorch::runtime::Tag::Tensor) infos.push_back(*method.input_tensor_meta(index));
  }
  if (!arrays.empty() && (infos.empty() || arrays.size() % infos.size() != 0)) {
    throw std::runtime_error("a call takes " + std::to_string(infos.size()) + " tensors, and there are " +
                             std::to_string(arrays.size()) + " arrays");
  }
  std::mt19937 random;
  std::vector<Inputs> calls(arrays.empty() ? 1 : arrays.size() / infos.size());
  auto array = arrays.begin();
  for (Inputs& inputs : calls) {
    for (const TensorInfo& info : infos)
      inputs.push_back(arrays.empty() ? make_up(info, random) : convert(info, *array++));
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
