// The operators that copy one view of their input.

#include <algorithm>

#include "slice.hpp"
#include "table.hpp"

namespace tensorcore::executorch {
namespace {

bool copy_view(Call& call, const Array& view, Output& out) {
  return view.datatype == out.datatype && call.resize(out, view.shape()) && call.copy(view, out);
}

// ---- The same shape

bool alias(Call& call, Array x, Output out) { return copy_view(call, x, out); }

bool is_plain(optional<int64_t> memory_format) {
  return !memory_format || *memory_format == static_cast<int64_t>(::executorch::aten::MemoryFormat::Contiguous);
}

bool clone(Call& call, Array x, optional<int64_t> memory_format, Output out) {
  return is_plain(memory_format) && copy_view(call, x, out);
}

// A float that is out of range wraps into a narrow integer in the stock kernels, and models count on that.
bool cast(Call& call, const Array& x, Output& out) {
  return !(x.is(kFloats) && out.is(kIntegers & ~kIndices)) && call.resize(out, x.shape()) && call.copy(x, out);
}

bool to_datatype(Call& call, Array x, bool non_blocking, optional<int64_t> memory_format, Output out) {
  return !non_blocking && is_plain(memory_format) && cast(call, x, out);
}

// Without an order, that of the input is kept.
bool has_dim_order(const Call& call, const Output& out, optional<Ints> order) {
  const auto actual = out.tensor.dim_order();
  if (!order) return actual.equals(call.stack[0]->toTensor().dim_order());
  return std::equal(actual.begin(), actual.end(), order->begin(), order->end());
}

bool to_dim_order(Call& call, Array x, bool non_blocking, optional<Ints> order, Output out) {
  return !non_blocking && has_dim_order(call, out, order) && cast(call, x, out);
}

bool clone_dim_order(Call& call, Array x, bool non_blocking, optional<Ints> order, Output out) {
  return !non_blocking && has_dim_order(call, out, order) && copy_view(call, x, out);
}

bool copy_in_place(Call& call, Output self, Array source, bool non_blocking) {
  return !non_blocking && source.expand(self.shape()) && cast(call, source, self);
}

bool copy(Call& call, Array like, Array source, bool non_blocking, Output out) {
  return !non_blocking && like.datatype == out.datatype && source.expand(like.shape()) && cast(call, source, out);
}

// ---- The same elements

bool view(Call& call, Array x, Ints shape, Output out) {
  if (x.datatype != out.datatype || shape.size() > TC_MAX_DIMS) return false;
  int64_t dims[TC_MAX_DIMS], rest = x.count(), *inferred = nullptr;
  for (size_t axis = 0; axis < shape.size(); axis++) {
    const int64_t dim = dims[axis] = shape[axis];
    if (dim == -1 && inferred == nullptr)
      inferred = &dims[axis];
    else if (dim > 0 && rest % dim == 0)
      rest /= dim;
    else
      return false;
  }
  if (inferred != nullptr) *inferred = rest;
  return (inferred != nullptr || rest == 1) && call.resize(out, {dims, shape.size()}) && out.is_contiguous() &&
         call.copy(x, out.reshape(x.shape()));
}

bool view_as_real(Call& call, Array x, Output out) {
  if (!x.is(kComplex)) return false;
  x.datatype = x.datatype == tc_datatype_complex64 ? tc_datatype_fp32 : tc_datatype_fp64;
  for (int64_t axis = 0; axis < x.rank; axis++) x.strides[axis] *= 2;
  return copy_view(call, x.insert(x.rank, 2, 1), out);
}

bool unsqueeze(Call& call, Array x, int64_t axis, Output out) {
  return resolve(axis, x.rank + 1) && copy_view(call, x.insert(axis), out);
}

bool squeeze_axes(Call& call, Array x, Ints axes, Output out) {
  uint32_t chosen;
  if (x.rank == 0 || !collect_axes(axes, x.rank, chosen)) return false;
  for (int64_t axis = x.rank; axis-- > 0;) {
    if ((chosen >> axis & 1) != 0 && x.dims[axis] == 1) x.remove(axis);
  }
  return copy_view(call, x, out);
}

bool squeeze(Call& call, Array x, int64_t axis, Output out) {
  return resolve(axis, x.rank) && copy_view(call, x.dims[axis] == 1 ? x.remove(axis) : x, out);
}

bool permute(Call& call, Array x, Ints axes, Output out) {
  uint32_t chosen;
  if (axes.size() != static_cast<size_t>(x.rank) || !collect_axes(axes, x.rank, chosen)) return false;
  Array permuted = x;
  for (int64_t position = 0; position < x.rank; position++) {
    const int64_t axis = axes[position] + (axes[position] < 0 ? x.rank : 0);
    permuted.dims[position] = x.dims[axis];
    permuted.strides[position] = x.strides[axis];
  }
  return copy_view(call, permuted, out);
}

bool transpose(Call& call, Array x, int64_t first, int64_t second, Output out) {
  if (!resolve(first, x.rank) || !resolve(second, x.rank)) return false;
  std::swap(x.dims[first], x.dims[second]);
  std::swap(x.strides[first], x.strides[second]);
  return copy_view(call, x, out);
}

bool transpose_matrix(Call& call, Array x, Output out) {
  return x.rank <= 2 && copy_view(call, x.rank == 2 ? x.move(0, 1) : x, out);
}

// [..., C·r·r, H, W] and [..., C, H·r, W·r], both as [..., C, H, r, W, r].
Array& as_deep_pixels(Array& x, int64_t factor) {
  const int64_t channels = x.rank - 3;
  x.split(channels, x.dims[channels] / (factor * factor)).split(channels + 1, factor);
  return x.move(channels + 2, channels + 4).move(channels + 1, channels + 2);
}

Array& as_wide_pixels(Array& x, int64_t factor) {
  const int64_t rows = x.rank - 2;
  return x.split(rows + 1, x.dims[rows + 1] / factor).split(rows, x.dims[rows] / factor);
}

bool pixel_shuffle(Call& call, Array x, int64_t factor, Output out) {
  if (x.datatype != out.datatype || x.rank < 3 || factor < 1 || factor > INT32_MAX) return false;
  Array shape = x;
  int64_t* dims = &shape.dims[x.rank - 3];
  if (dims[0] % (factor * factor) != 0) return false;
  dims[0] /= factor * factor, dims[1] *= factor, dims[2] *= factor;
  return call.resize(out, shape.shape()) && call.copy(as_deep_pixels(x, factor), as_wide_pixels(out, factor));
}

bool pixel_unshuffle(Call& call, Array x, int64_t factor, Output out) {
  if (x.datatype != out.datatype || x.rank < 3 || factor < 1) return false;
  Array shape = x;
  int64_t* dims = &shape.dims[x.rank - 3];
  if (dims[1] % factor != 0 || dims[2] % factor != 0) return false;
  dims[0] *= factor * factor, dims[1] /= factor, dims[2] /= factor;
  return call.resize(out, shape.shape()) && call.copy(as_wide_pixels(x, factor), as_deep_pixels(out, factor));
}

// ---- Some of the elements

bool slice(Call& call, Array x, int64_t axis, optional<int64_t> start, optional<int64_t> end, int64_t step,
           Output out) {
  return take_slice(x, axis, start, end, step) && copy_view(call, x, out);
}

bool narrow(Call& call, Array x, int64_t axis, int64_t start, int64_t length, Output out) {
  return resolve(axis, x.rank) && start >= 0 && length >= 0 && length <= x.dims[axis] - start &&
         copy_view(call, x.narrow(axis, start, length), out);
}

bool select(Call& call, Array x, int64_t axis, int64_t index, Output out) {
  return take_index(call, x, axis, index) && copy_view(call, x, out);
}

bool diagonal(Call& call, Array x, int64_t offset, int64_t rows, int64_t columns, Output out) {
  if (!resolve(rows, x.rank) || !resolve(columns, x.rank) || rows == columns || offset <= -x.dims[rows] ||
      offset >= x.dims[columns]) {
    return false;
  }
  const int64_t row = std::max<int64_t>(-offset, 0), column = std::max<int64_t>(offset, 0);
  x.advance(row * x.strides[rows] + column * x.strides[columns]);
  x.insert(x.rank, std::min(x.dims[rows] - row, x.dims[columns] - column), x.strides[rows] + x.strides[columns]);
  return copy_view(call, x.remove(std::max(rows, columns)).remove(std::min(rows, columns)), out);
}

// ---- Elements more than once

bool expand(Call& call, Array x, Ints shape, bool implicit, Output out) {
  const int64_t added = static_cast<int64_t>(shape.size()) - x.rank;
  if (implicit || added < 0 || shape.size() > TC_MAX_DIMS) return false;
  int64_t dims[TC_MAX_DIMS];
  for (int64_t axis = 0; axis < added + x.rank; axis++) {
    dims[axis] = shape[axis] == -1 && axis >= added ? x.dims[axis - added] : shape[axis];
  }
  return x.expand({dims, shape.size()}) && copy_view(call, x, out);
}

// Copies x `counts` times along each axis: as whole tiles, or each element in turn.
bool copy_repeated(Call& call, Array& x, const int64_t* counts, bool is_tiled, Output& out) {
  int64_t dims[TC_MAX_DIMS];
  for (int64_t axis = 0; axis < x.rank; axis++) {
    if (counts[axis] < 1 || counts[axis] > INT32_MAX) return false;
    dims[axis] = x.dims[axis] * counts[axis];
  }
  if (x.datatype != out.datatype || !call.resize(out, {dims, static_cast<size_t>(x.rank)})) return false;
  for (int64_t axis = x.rank; axis-- > 0;) {
    if (counts[axis] == 1) continue;
    out.split(axis, is_tiled ? counts[axis] : x.dims[axis]);
    x.insert(is_tiled ? axis : axis + 1, counts[axis]);
  }
  return call.copy(x, out);
}

bool repeat(Call& call, Array x, Ints counts, Output out) {
  if (counts.size() < static_cast<size_t>(x.rank) || counts.size() > TC_MAX_DIMS) return false;
  while (static_cast<size_t>(x.rank) < counts.size()) x.insert(0);
  return copy_repeated(call, x, counts.data(), true, out);
}

// By a power of two only: at other factors the stock kernel's source index, a float product, may round either way.
bool upsample_nearest(Call& call, Array x, optional<Ints> size, optional<Doubles> scales, Output out) {
  if (x.rank != 4 || size.has_value() == scales.has_value() || (size ? size->size() : scales->size()) != 2)
    return false;
  int64_t counts[4] = {1, 1, 1, 1};
  for (int axis = 2; axis < 4; axis++) {
    const double factor = size ? static_cast<double>((*size)[axis - 2]) / x.dims[axis] : (*scales)[axis - 2];
    while (counts[axis] < factor && counts[axis] < 1024) counts[axis] *= 2;
    if (counts[axis] != factor) return false;
  }
  return copy_repeated(call, x, counts, false, out);
}

bool unfold(Call& call, Array x, int64_t axis, int64_t size, int64_t step, Output out) {
  return resolve(axis, x.rank) && x.unfold(axis, size, step) && copy_view(call, x, out);
}

bool as_strided(Call& call, Array x, Ints shape, Ints strides, optional<int64_t> offset, Output out) {
  const int64_t start = offset.value_or(0);
  if (!x.is_contiguous() || shape.size() != strides.size() || shape.size() > TC_MAX_DIMS || start < 0 ||
      start >= x.count()) {
    return false;
  }
  x.advance(start).rank = 0;
  for (size_t axis = 0; axis < shape.size(); axis++) x.insert(x.rank, shape[axis], strides[axis]);
  return copy_view(call, x, out);
}

constexpr Datatypes kAny = kReal | kComplex;

constexpr Conversion kConversions[] = {
    {"aten::alias_copy.out", by<alias>, 0, kAny},
    {"aten::detach_copy.out", by<alias>, 0, kAny},
    {"aten::lift_fresh_copy.out", by<alias>, 0, kAny},
    {"aten::clone.out", by<clone>, 0, kAny},
    {"aten::_to_copy.out", by<to_datatype>},
    {"dim_order_ops::_to_dim_order_copy.out", by<to_dim_order>},
    {"dim_order_ops::_clone_dim_order.out", by<clone_dim_order>},
    {"aten::copy.out", by<copy>},
    {"aten::copy_", by<copy_in_place>},
    {"aten::view_copy.out", by<view>, 0, kAny},
    {"aten::view_as_real_copy.out", by<view_as_real>, 0, kAny},
    {"aten::unsqueeze_copy.out", by<unsqueeze>, 0, kAny},
    {"aten::squeeze_copy.dim_out", by<squeeze>, 0, kAny},
    {"aten::squeeze_copy.dims_out", by<squeeze_axes>, 0, kAny},
    {"aten::permute_copy.out", by<permute>, 0, kAny},
    {"aten::transpose_copy.int_out", by<transpose>, 0, kAny},
    {"aten::t_copy.out", by<transpose_matrix>, 0, kAny},
    {"aten::pixel_shuffle.out", by<pixel_shuffle>, 0, kAny},
    {"aten::pixel_unshuffle.out", by<pixel_unshuffle>, 0, kAny},
    {"aten::slice_copy.Tensor_out", by<slice>, 0, kAny},
    {"aten::narrow_copy.out", by<narrow>, 0, kAny},
    {"aten::select_copy.int_out", by<select>, 0, kAny},
    {"aten::diagonal_copy.out", by<diagonal>, 0, kAny},
    {"aten::expand_copy.out", by<expand>, 0, kAny},
    {"aten::repeat.out", by<repeat>, 0, kAny},
    {"aten::upsample_nearest2d.vec_out", by<upsample_nearest>, 0, kNumbers},
    {"aten::unfold_copy.out", by<unfold>},
    {"aten::as_strided_copy.out", by<as_strided>, 0, kAny},
};

}  // namespace

Table view_conversions() { return kConversions; }

}  // namespace tensorcore::executorch
