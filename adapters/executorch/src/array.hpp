// An ExecuTorch tensor as a `tc_array`, and the views of it that most conversions come down to.

#pragma once

#include <executorch/runtime/core/exec_aten/exec_aten.h>
#include <tensorcore.h>

namespace tensorcore::executorch {

using ::executorch::aten::ScalarType;
using ::executorch::aten::Tensor;
using Arrays = ::executorch::runtime::ArrayRef<tc_array>;
using Ints = ::executorch::runtime::ArrayRef<int64_t>;

constexpr tc_datatype kNoDatatype{};

constexpr tc_datatype datatype_of(ScalarType type) {
  switch (type) {
    case ScalarType::Bool: return tc_datatype_bool;
    case ScalarType::Byte: return tc_datatype_uint8;
    case ScalarType::UInt16: return tc_datatype_uint16;
    case ScalarType::Char: return tc_datatype_int8;
    case ScalarType::Short: return tc_datatype_int16;
    case ScalarType::Int: return tc_datatype_int32;
    case ScalarType::Long: return tc_datatype_int64;
    case ScalarType::Half: return tc_datatype_fp16;
    case ScalarType::BFloat16: return tc_datatype_bf16;
    case ScalarType::Float: return tc_datatype_fp32;
    case ScalarType::Double: return tc_datatype_fp64;
    case ScalarType::ComplexFloat: return tc_datatype_complex64;
    case ScalarType::ComplexDouble: return tc_datatype_complex128;
    default: return kNoDatatype;
  }
}

// A set of datatypes, as bits.
using Datatypes = uint32_t;
template <typename... Members>
constexpr Datatypes set_of(Members... members) {
  return ((Datatypes{1} << members) | ...);
}
constexpr bool is_in(tc_datatype datatype, Datatypes set) { return (set >> datatype & 1) != 0; }

constexpr Datatypes kBool = set_of(tc_datatype_bool);
constexpr Datatypes kIndices = set_of(tc_datatype_int32, tc_datatype_int64);
constexpr Datatypes kIntegers = kIndices | set_of(tc_datatype_uint8, tc_datatype_int8, tc_datatype_int16);
constexpr Datatypes kHalves = set_of(tc_datatype_fp16, tc_datatype_bf16);
constexpr Datatypes kFloats = kHalves | set_of(tc_datatype_fp32, tc_datatype_fp64);
constexpr Datatypes kComplex = set_of(tc_datatype_complex64, tc_datatype_complex128);
constexpr Datatypes kNumbers = kIntegers | kFloats;
constexpr Datatypes kReal = kBool | kNumbers;

inline constexpr uint8_t kElementSizes[] = {0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
constexpr size_t element_size(tc_datatype datatype) { return kElementSizes[datatype]; }

// Turns a negative axis into one from the start, and says whether it is in range.
inline bool resolve(int64_t& axis, int64_t rank) {
  if (axis < 0) axis += rank;
  return axis >= 0 && axis < rank;
}

// The axes as bits. It says whether all are in range, and none is repeated.
inline bool collect_axes(Ints axes, int64_t rank, uint32_t& bits) {
  bits = 0;
  for (int64_t axis : axes) {
    if (!resolve(axis, rank) || (bits >> axis & 1) != 0) return false;
    bits |= 1u << axis;
  }
  return true;
}

// The views change it in place. They take resolved axes, and trust their other arguments no further than the library
// does: it refuses a layout that needs more than `size` bytes.
struct Array {
  // A view may double the rank, and the library then says whether it has too many dims.
  static constexpr int64_t kCapacity = 2 * TC_MAX_DIMS;

  char* data = nullptr;
  size_t size = 0;
  tc_datatype datatype = kNoDatatype;
  int64_t rank = 0;
  int64_t dims[kCapacity];
  int64_t strides[kCapacity];

  // An absent operand.
  Array() {}
  explicit Array(const Tensor& tensor) { assign(tensor); }
  // One element, without dims.
  Array(const void* element, tc_datatype type)
      : data(static_cast<char*>(const_cast<void*>(element))), size(element_size(type)), datatype(type) {}
  // A row of elements.
  Array(const void* elements, tc_datatype type, int64_t count) : Array(elements, type) {
    size *= count;
    insert(0, count, 1);
  }
  Array(const Array& other);
  Array& operator=(const Array&) = delete;

  void assign(const Tensor& tensor);

  operator tc_array() const {
    if (!present()) return {};
    return {data, size, datatype, 0, static_cast<size_t>(rank), dims, strides};
  }

  bool present() const { return datatype != kNoDatatype; }
  bool is(Datatypes set) const { return is_in(datatype, set); }
  Ints shape() const { return {dims, static_cast<size_t>(rank)}; }
  bool has_shape(Ints other) const {
    if (other.size() != static_cast<size_t>(rank)) return false;
    for (int64_t axis = 0; axis < rank; axis++) {
      if (dims[axis] != other[axis]) return false;
    }
    return true;
  }
  int64_t count() const;
  bool is_contiguous() const;
  // The element at `index` along the last dim, of a float or an index datatype.
  double value(int64_t index) const;

  Array& advance(int64_t elements);
  Array& narrow(int64_t axis, int64_t start, int64_t length, int64_t step = 1);
  Array& select(int64_t axis, int64_t index) { return advance(index * strides[axis]).remove(axis); }
  Array& insert(int64_t axis, int64_t dim = 1, int64_t stride = 0);
  Array& remove(int64_t axis);
  // Makes two dims of one, of which the first is `outer`.
  Array& split(int64_t axis, int64_t outer);
  Array& move(int64_t from, int64_t to);
  // Takes the elements as contiguous in another shape.
  Array& reshape(Ints shape);
  // Makes a row lie along `axis` of an array of `full_rank` dims, for broadcasting. An absent one stays so.
  Array& along(int64_t axis, int64_t full_rank);
  // Makes the axis count windows, whose elements lie along a new last axis. It says whether there is any.
  bool unfold(int64_t axis, int64_t window, int64_t step);
  // Broadcasts, and says whether that is possible.
  bool expand(Ints shape);
};

inline void Array::assign(const Tensor& tensor) {
  data = static_cast<char*>(tensor.mutable_data_ptr());
  datatype = datatype_of(tensor.scalar_type());
  size = tensor.numel() * element_size(datatype);
  rank = tensor.dim();
  const auto* narrow_dims = tensor.sizes().data();
  const auto* narrow_strides = tensor.strides().data();
  for (int64_t axis = 0, end = rank; axis < end; axis++) {
    dims[axis] = narrow_dims[axis];
    strides[axis] = narrow_strides[axis];
  }
}

// An array that a conversion resizes and writes.
struct Output : Array {
  explicit Output(const Tensor& source) : Array(source), tensor(source) {}
  Tensor tensor;
};

}  // namespace tensorcore::executorch
