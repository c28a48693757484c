#include "array.hpp"

#include <algorithm>

namespace tensorcore::executorch {

Array::Array(const Array& other) : data(other.data), size(other.size), datatype(other.datatype), rank(other.rank) {
  for (int64_t axis = 0; axis < rank; axis++) {
    dims[axis] = other.dims[axis];
    strides[axis] = other.strides[axis];
  }
}

int64_t Array::count() const {
  int64_t product = 1;
  for (int64_t dim : shape()) product *= dim;
  return product;
}

bool Array::is_contiguous() const {
  int64_t expected = 1;
  for (int64_t axis = rank; axis-- > 0; expected *= dims[axis]) {
    if (dims[axis] != 1 && strides[axis] != expected) return false;
  }
  return true;
}

double Array::value(int64_t index) const {
  const int64_t at = rank == 0 ? 0 : index * strides[rank - 1];
  switch (datatype) {
    case tc_datatype_fp16: return reinterpret_cast<const ::executorch::aten::Half*>(data)[at];
    case tc_datatype_bf16: return reinterpret_cast<const ::executorch::aten::BFloat16*>(data)[at];
    case tc_datatype_fp32: return reinterpret_cast<const float*>(data)[at];
    case tc_datatype_int32: return reinterpret_cast<const int32_t*>(data)[at];
    case tc_datatype_int64: return static_cast<double>(reinterpret_cast<const int64_t*>(data)[at]);
    default: return reinterpret_cast<const double*>(data)[at];
  }
}

Array& Array::advance(int64_t elements) {
  const auto bytes = static_cast<size_t>(std::min<uint64_t>(size, elements * element_size(datatype)));
  data += bytes;
  size -= bytes;
  return *this;
}

Array& Array::narrow(int64_t axis, int64_t start, int64_t length, int64_t step) {
  advance(start * strides[axis]);
  dims[axis] = length;
  if (length > 1) strides[axis] *= step;
  return *this;
}

Array& Array::insert(int64_t axis, int64_t dim, int64_t stride) {
  // Carried along, since a shift becomes two calls of memmove.
  for (; axis < rank; axis++) {
    std::swap(dim, dims[axis]);
    std::swap(stride, strides[axis]);
  }
  dims[rank] = dim;
  strides[rank++] = stride;
  return *this;
}

Array& Array::remove(int64_t axis) {
  move(axis, rank - 1);
  rank--;
  return *this;
}

Array& Array::split(int64_t axis, int64_t outer) {
  dims[axis] /= outer;
  return insert(axis, outer, dims[axis] * strides[axis]);
}

Array& Array::move(int64_t from, int64_t to) {
  for (const int64_t step = from < to ? 1 : -1; from != to; from += step) {
    std::swap(dims[from], dims[from + step]);
    std::swap(strides[from], strides[from + step]);
  }
  return *this;
}

Array& Array::reshape(Ints shape) {
  rank = shape.size();
  int64_t stride = 1;
  for (int64_t axis = rank; axis-- > 0; stride *= shape[axis]) {
    dims[axis] = shape[axis];
    strides[axis] = stride;
  }
  return *this;
}

Array& Array::along(int64_t axis, int64_t full_rank) {
  while (present() && rank < full_rank - axis) insert(rank);
  return *this;
}

bool Array::unfold(int64_t axis, int64_t window, int64_t step) {
  if (window < 1 || window > dims[axis] || step < 1) return false;
  insert(rank, window, strides[axis]).narrow(axis, 0, (dims[axis] - window) / step + 1, step);
  return true;
}

bool Array::expand(Ints shape) {
  const int64_t target = shape.size();
  if (target < rank || target > TC_MAX_DIMS) return false;
  while (rank < target) insert(0);
  for (int64_t axis = 0; axis < rank; axis++) {
    if (dims[axis] == shape[axis]) continue;
    if (dims[axis] != 1 || shape[axis] < 0) return false;
    dims[axis] = shape[axis];
    strides[axis] = 0;
  }
  return true;
}

}  // namespace tensorcore::executorch
