// The operators that put their outputs together from fills and copies: ranges, joins, splits and pads.

#include <algorithm>
#include <array>

#include "slice.hpp"
#include "table.hpp"

namespace tensorcore::executorch {
namespace {

using ::executorch::aten::MemoryFormat;

// ---- Fills

bool fill(Call& call, Ints shape, const tc_scalar& value, Output& out) {
  // A whole number that is written as a float suits an integer datatype too.
  const bool is_whole =
      is_float(value) && !out.is(kFloats) && std::fabs(value.real) < 0x1p53 && std::trunc(value.real) == value.real;
  const tc_scalar number = is_whole ? integer(static_cast<int64_t>(value.real)) : value;
  return holds(out.datatype, number) && call.resize(out, shape) && call.fill(out, number);
}

bool full(Call& call, Ints shape, tc_scalar value, Output out) { return fill(call, shape, value, out); }
bool zeros_or_ones(Call& call, Ints shape, Output out) { return fill(call, shape, integer(call.op()), out); }
bool scalar_tensor(Call& call, tc_scalar value, Output out) { return fill(call, {}, value, out); }

bool full_like(Call& call, Array like, tc_scalar value, optional<int64_t> memory_format, Output out) {
  const auto format = static_cast<MemoryFormat>(memory_format.value_or(0));
  return (format == MemoryFormat::Contiguous || format == MemoryFormat::Preserve) &&
         fill(call, like.shape(), value, out);
}

bool fill_scalar(Call& call, Array like, tc_scalar value, Output out) {
  return like.datatype == out.datatype && fill(call, like.shape(), value, out);
}

bool fill_tensor(Call& call, Array like, Array value, Output out) {
  return like.datatype == out.datatype && value.datatype == out.datatype && value.rank == 0 &&
         value.expand(like.shape()) && call.resize(out, like.shape()) && call.copy(value, out);
}

bool range(Call& call, tc_scalar start, tc_scalar end, tc_scalar step, Output out) {
  const double length = std::ceil((value_of(end) - value_of(start)) / value_of(step));
  if (!(length >= 1 && length <= INT32_MAX) || !holds(out.datatype, start) || !holds(out.datatype, end) ||
      (is_float(step) && !out.is(kFloats)) || is_bool(start) || is_bool(end) || is_bool(step)) {
    return false;
  }
  const int64_t count = static_cast<int64_t>(length), axis = 0;
  return call.resize(out, count) &&
         call.run(Operator(tc_operator_type_range_like).over(axis).with(Scalars({start, step})), {out}, out);
}

bool range_to(Call& call, tc_scalar end, Output out) { return range(call, integer(0), end, integer(1), out); }

// ---- Joins and splits

// Stacked inputs gain the axis first.
bool join(Call& call, Tensors inputs, int64_t axis, Output out) {
  const bool is_stacked = call.op() != 0;
  if (!resolve(axis, out.rank)) return false;
  const auto is_skipped = [&](const Tensor& input) { return !is_stacked && input.dim() == 1 && input.numel() == 0; };
  const auto read = [&](Array& array, const Tensor& input) {
    array.assign(input);
    if (is_stacked) array.insert(axis);
  };

  constexpr size_t kGroup = 8;
  Array group[kGroup];
  int64_t dims[TC_MAX_DIMS], total = -1;
  bool is_mixed = false;
  for (const Tensor& input : inputs) {
    if (!is_readable(input, call.conversion.datatypes)) return false;
    if (is_skipped(input)) continue;
    if (input.dim() + is_stacked != out.rank) return false;
    Array& array = group[0];
    read(array, input);
    if (array.datatype != out.datatype) {
      tc_datatype promoted;
      if (out.is(kComplex) || tc_promote_datatypes(array.datatype, out.datatype, &promoted) != tc_status_success ||
          promoted != out.datatype) {
        return false;
      }
      is_mixed = true;
    }
    for (int64_t other = 0; other < out.rank; other++) {
      if (total >= 0 && other != axis && dims[other] != array.dims[other]) return false;
      dims[other] = array.dims[other];
    }
    total = std::max<int64_t>(total, 0) + array.dims[axis];
  }
  dims[axis] = total;
  if (total < 0 || !call.resize(out, {dims, static_cast<size_t>(out.rank)})) return false;

  // Mixed inputs go one by one, so that none is rounded to another's datatype on its way.
  const size_t most = is_mixed ? 1 : kGroup;
  int64_t start = 0;
  for (size_t next = 0; next < inputs.size();) {
    tc_array arrays[kGroup];
    size_t count = 0;
    int64_t length = 0;
    for (; next < inputs.size() && count < most; next++) {
      if (inputs[next].numel() == 0) continue;
      read(group[count], inputs[next]);
      length += group[count].dims[axis];
      arrays[count] = group[count];
      count++;
    }
    Array part = out;
    const tc_array target = part.narrow(axis, start, length);
    if (count > 0 &&
        !call.run(Operator(tc_operator_type_concatenate).over(axis), Arrays(arrays, count), Arrays(target))) {
      return false;
    }
    start += length;
  }
  return true;
}

// Output `index` is the next `length(index)` elements along the axis, or one of them without the axis.
template <typename Length>
bool copy_parts(Call& call, const Array& x, int64_t axis, Tensors outputs, bool keeps_axis, Length length) {
  for (const Tensor& output : outputs) {
    if (!is_readable(output, set_of(x.datatype)) || output.dim() != x.rank - !keeps_axis) return false;
  }
  int64_t start = 0;
  for (size_t index = 0; index < outputs.size(); start += length(index++)) {
    Array part = x;
    keeps_axis ? part.narrow(axis, start, length(index)) : part.select(axis, start);
    Output out(outputs[index]);
    if (!call.resize(out, part.shape()) || !call.copy(part, out)) return false;
  }
  return true;
}

bool split(Call& call, Array x, int64_t size, int64_t axis, Tensors outputs) {
  if (!resolve(axis, x.rank) || size < 1 || static_cast<int64_t>(outputs.size()) != (x.dims[axis] - 1) / size + 1)
    return false;
  return copy_parts(call, x, axis, outputs, true,
                    [&](int64_t index) { return std::min(size, x.dims[axis] - index * size); });
}

bool split_by_sizes(Call& call, Array x, Ints sizes, int64_t axis, Tensors outputs) {
  if (!resolve(axis, x.rank) || sizes.size() != outputs.size()) return false;
  int64_t rest = x.dims[axis];
  for (int64_t size : sizes) {
    if (size < 0 || size > rest) return false;
    rest -= size;
  }
  return rest == 0 && copy_parts(call, x, axis, outputs, true, [&](size_t index) { return sizes[index]; });
}

bool unbind(Call& call, Array x, int64_t axis, Tensors outputs) {
  if (!resolve(axis, x.rank) || static_cast<int64_t>(outputs.size()) != x.dims[axis]) return false;
  // The stock kernel copies each such part with one memcpy, which only a long one lets us match.
  constexpr int64_t kLongPart = 32768;
  const bool are_short_runs = axis == 0 && x.is_contiguous() && x.count() < kLongPart * x.dims[0];
  return !are_short_runs && copy_parts(call, x, axis, outputs, false, [](size_t) { return 1; });
}

// ---- Copies with a part replaced or moved

bool replace(Call& call, const Array& x, const Array& source, const Array& part, const Output& out) {
  return x.datatype == out.datatype && source.datatype == out.datatype && part.has_shape(source.shape()) &&
         call.copy(x, out) && call.copy(source, part);
}

bool slice_scatter(Call& call, Array x, Array source, int64_t axis, optional<int64_t> start, optional<int64_t> end,
                   int64_t step, Output out) {
  if (!call.resize(out, x.shape())) return false;
  Array part = out;
  return take_slice(part, axis, start, end, step) && replace(call, x, source, part, out);
}

bool select_scatter(Call& call, Array x, Array source, int64_t axis, int64_t index, Output out) {
  if (!call.resize(out, x.shape())) return false;
  Array part = out;
  return take_index(call, part, axis, index) && replace(call, x, source, part, out);
}

// Each shifted axis, from `axis` on, swaps two blocks.
bool copy_rolled(Call& call, const Array& x, const int64_t* shifts, int64_t axis, const Array& out) {
  while (axis < x.rank && shifts[axis] == 0) axis++;
  if (axis == x.rank) return call.copy(x, out);
  const int64_t shift = shifts[axis], rest = x.dims[axis] - shift;
  return copy_rolled(call, Array(x).narrow(axis, 0, rest), shifts, axis + 1, Array(out).narrow(axis, shift, rest)) &&
         copy_rolled(call, Array(x).narrow(axis, rest, shift), shifts, axis + 1, Array(out).narrow(axis, 0, shift));
}

bool roll(Call& call, Array x, Ints amounts, Ints axes, Output out) {
  if (x.datatype != out.datatype || axes.empty() || amounts.size() != axes.size()) return false;
  int64_t shifts[TC_MAX_DIMS] = {};
  for (size_t index = 0; index < axes.size(); index++) {
    int64_t axis = axes[index];
    if (!resolve(axis, x.rank)) return false;
    shifts[axis] = (shifts[axis] + amounts[index] % x.dims[axis] + x.dims[axis]) % x.dims[axis];
  }
  return call.resize(out, x.shape()) && copy_rolled(call, x, shifts, 0, out);
}

constexpr int64_t kTile = 32;
constexpr auto kLowerTriangle = [] {
  std::array<bool, kTile * kTile> mask{};
  for (int64_t index = 0; index < kTile * kTile; index++) mask[index] = index % kTile <= index / kTile;
  return mask;
}();

// A band of rows is a copy, then the tile that the diagonal crosses, then zeros.
bool lower_triangle(Call& call, Array x, int64_t diagonal, Output out) {
  if (x.datatype != out.datatype || x.rank < 2 || !call.resize(out, x.shape())) return false;
  const int64_t rows = x.rank - 2, columns = x.rank - 1, width = x.dims[columns];
  const Constant zero(integer(0), x.datatype);
  for (int64_t top = 0; top < x.dims[rows]; top += kTile) {
    const int64_t height = std::min(kTile, x.dims[rows] - top);
    const int64_t corner = top + std::clamp(diagonal, -x.dims[rows], width);
    const int64_t left = std::clamp<int64_t>(corner, 0, width), right = std::clamp<int64_t>(corner + height, 0, width);
    const auto block = [&](const Array& whole, int64_t from, int64_t to) {
      return Array(Array(whole).narrow(rows, top, height).narrow(columns, from, to - from));
    };
    Array mask(kLowerTriangle.data(), tc_datatype_bool, kTile * kTile);
    if (right > left) mask.split(0, kTile).narrow(0, 0, height).narrow(1, left - corner, right - left);
    const bool is_done = (left == 0 || call.copy(block(x, 0, left), block(out, 0, left))) &&
                         (right == left || call.run(Operator(tc_operator_type_where),
                                                    {mask, block(x, left, right), zero}, block(out, left, right))) &&
                         (right == width || call.fill(block(out, right, width), integer(0)));
    if (!is_done) return false;
  }
  return true;
}

// ---- Pads

// The amounts are pairs, from the last axis backwards.
bool pad(Call& call, tc_pad_op mode, const Array& x, Ints amounts, const tc_scalar* value, Output& out) {
  const size_t count = amounts.size() / 2;
  if (x.datatype != out.datatype || count == 0 || amounts.size() % 2 != 0 || count > static_cast<size_t>(x.rank))
    return false;
  int64_t axes[TC_MAX_DIMS];
  tc_scalar params[2 * TC_MAX_DIMS + 1];
  for (size_t index = 0; index < amounts.size(); index++) {
    axes[index / 2] = x.rank - 1 - index / 2;
    params[index] = integer(amounts[index]);
  }
  if (value != nullptr) params[amounts.size()] = *value;
  return call.apply(
      Operator(tc_operator_type_pad, mode).over({axes, count}).with({params, amounts.size() + (value != nullptr)}), {x},
      out);
}

bool pad_constant(Call& call, Array x, Ints amounts, tc_scalar value, Output out) {
  // The stock kernel, like PyTorch, refuses to crop more than an axis has.
  for (size_t pair = 0; pair < std::min<size_t>(amounts.size() / 2, x.rank); pair++) {
    const int64_t left = x.dims[x.rank - 1 - pair] + std::min<int64_t>(amounts[2 * pair], 0);
    if (left < 0 || amounts[2 * pair + 1] < -left) return false;
  }
  const bool is_zero = value_of(value) == 0 && !x.is(kFloats);
  const tc_scalar number = is_zero ? integer(0) : value;
  return holds(x.datatype, number) && pad(call, tc_pad_op_constant, x, amounts, &number, out);
}

// It pads `op` axes, after the channels and perhaps a batch.
template <tc_pad_op kMode>
bool pad_edges(Call& call, Array x, Ints amounts, Output out) {
  const int64_t count = call.op();
  return amounts.size() == 2 * call.op() && (x.rank == count + 1 || x.rank == count + 2) &&
         pad(call, kMode, x, amounts, nullptr, out);
}

constexpr Conversion kConversions[] = {
    {"aten::full.out", by<full>},
    {"aten::full_like.out", by<full_like>},
    {"aten::zeros.out", by<zeros_or_ones>, 0},
    {"aten::ones.out", by<zeros_or_ones>, 1},
    {"aten::scalar_tensor.out", by<scalar_tensor>},
    {"aten::fill.Scalar_out", by<fill_scalar>},
    {"aten::fill.Tensor_out", by<fill_tensor>},
    {"aten::arange.out", by<range_to>, 0, kNumbers},
    {"aten::arange.start_out", by<range>, 0, kNumbers},
    {"aten::cat.out", by<join>, false, kReal | kComplex},
    {"aten::stack.out", by<join>, true},
    {"aten::split_copy.Tensor_out", by<split>},
    {"aten::split_with_sizes_copy.out", by<split_by_sizes>},
    {"aten::unbind_copy.int_out", by<unbind>},
    {"aten::slice_scatter.out", by<slice_scatter>},
    {"aten::select_scatter.out", by<select_scatter>},
    {"aten::roll.out", by<roll>},
    {"aten::tril.out", by<lower_triangle>},
    {"aten::constant_pad_nd.out", by<pad_constant>},
    {"aten::reflection_pad1d.out", by<pad_edges<tc_pad_op_reflect>>, 1},
    {"aten::reflection_pad2d.out", by<pad_edges<tc_pad_op_reflect>>, 2},
    {"aten::reflection_pad3d.out", by<pad_edges<tc_pad_op_reflect>>, 3},
    {"aten::replication_pad1d.out", by<pad_edges<tc_pad_op_replicate>>, 1},
    {"aten::replication_pad2d.out", by<pad_edges<tc_pad_op_replicate>>, 2},
    {"aten::replication_pad3d.out", by<pad_edges<tc_pad_op_replicate>>, 3},
};

}  // namespace

Table assembly_conversions() { return kConversions; }

}  // namespace tensorcore::executorch
