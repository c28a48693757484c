// Reaching a tensor's elements, whatever their datatype and dim order.

#pragma once

#include <executorch/runtime/core/exec_aten/util/scalar_type_util.h>

#include <stdexcept>
#include <string>

// Calls `visit` with a value of a datatype's C++ type, or of the type of its parts.
template <typename Visit>
void with_element_type(executorch::aten::ScalarType type, Visit visit) {
  using executorch::aten::ScalarType;
  switch (type) {
    case ScalarType::Bool: return visit(bool{});
    case ScalarType::Byte: return visit(uint8_t{});
    case ScalarType::Char: return visit(int8_t{});
    case ScalarType::Short: return visit(int16_t{});
    case ScalarType::UInt16: return visit(uint16_t{});
    case ScalarType::Int: return visit(int32_t{});
    case ScalarType::Long: return visit(int64_t{});
    case ScalarType::Half: return visit(executorch::aten::Half{});
    case ScalarType::BFloat16: return visit(executorch::aten::BFloat16{});
    case ScalarType::Float:
    case ScalarType::ComplexFloat: return visit(float{});
    case ScalarType::Double:
    case ScalarType::ComplexDouble: return visit(double{});
    default: throw std::runtime_error(std::string("cannot read the datatype ") + executorch::runtime::toString(type));
  }
}

// Where the element with a row-major index lies.
inline size_t offset_of(size_t index, const int32_t* dims, const int32_t* strides, size_t rank) {
  size_t offset = 0;
  for (size_t axis = rank; axis-- > 0; index /= dims[axis]) offset += index % dims[axis] * strides[axis];
  return offset;
}
