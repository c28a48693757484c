// Reductions, pooling, cumulative sums, softmax and top-k.

#include "table.hpp"

namespace tensorcore::executorch {
namespace {

Operator reduce_op(uint32_t op, Ints axes, bool keeps_dims) {
  return Operator(tc_operator_type_reduce, op, keeps_dims ? TC_FLAG_KEEP_DIMS : 0).over(axes);
}

// The stock kernels cast each element to the output's datatype first. The library casts the result, which is the same
// only where the output is no narrower, and no wider than what it adds in.
bool accumulates(const Array& x, optional<tc_datatype> asked, const Array& out) {
  if (asked && asked != out.datatype) return false;
  if (x.is(kFloats)) return out.datatype == x.datatype || out.datatype == widened(x.datatype);
  return out.datatype == x.datatype || out.datatype == tc_datatype_int64 ||
         (x.is(kBool) && out.is(set_of(tc_datatype_int32, tc_datatype_fp32)));
}

bool total(Call& call, Array x, optional<Ints> axes, bool keeps_dims, optional<tc_datatype> asked, Output out) {
  return accumulates(x, asked, out) && call.apply(reduce_op(call.op(), axes.value_or(Ints()), keeps_dims), {x}, out);
}

bool total_of_all(Call& call, Array x, optional<tc_datatype> asked, Output out) {
  return accumulates(x, asked, out) && call.apply(reduce_op(call.op(), {}, false), {x}, out);
}

bool product(Call& call, Array x, int64_t axis, bool keeps_dims, optional<tc_datatype> asked, Output out) {
  return accumulates(x, asked, out) && call.apply(reduce_op(call.op(), axis, keeps_dims), {x}, out);
}

bool extreme(Call& call, AnyArray x, Ints axes, bool keeps_dims, Output out) {
  return x.datatype == out.datatype && call.commit() && call.apply(reduce_op(call.op(), axes, keeps_dims), {x}, out);
}

bool extreme_of_all(Call& call, Array x, Output out) {
  return x.datatype == out.datatype && call.apply(reduce_op(call.op(), {}, false), {x}, out);
}

bool position(Call& call, AnyArray x, optional<int64_t> axis, bool keeps_dims, Output out) {
  return out.datatype == tc_datatype_int64 && call.commit() &&
         call.apply(reduce_op(call.op(), axis ? Ints(*axis) : Ints(), keeps_dims), {x}, out);
}

bool extreme_and_position(Call& call, Array x, int64_t axis, bool keeps_dims, Output values, Output indices) {
  const uint32_t finder = call.op() == tc_reduce_op_maximum ? tc_reduce_op_argmax : tc_reduce_op_argmin;
  return x.datatype == values.datatype && indices.datatype == tc_datatype_int64 && indices.rank == values.rank &&
         call.apply(reduce_op(finder, axis, keeps_dims), {x}, indices) && call.resize(values, indices.shape()) &&
         call.run(reduce_op(call.op(), axis, keeps_dims), {x}, values);
}

bool any_of(Call& call, const Array& x, Ints axes, bool keeps_dims, Output& out) {
  return out.datatype == (x.datatype == tc_datatype_uint8 ? tc_datatype_uint8 : tc_datatype_bool) &&
         call.apply(reduce_op(tc_reduce_op_any, axes, keeps_dims), {x}, out);
}

bool any_of_all(Call& call, Array x, Output out) { return any_of(call, x, {}, false, out); }
bool any_along(Call& call, Array x, int64_t axis, bool keeps_dims, Output out) {
  return any_of(call, x, axis, keeps_dims, out);
}

// Here alone, an empty list is no axis and not all of them.
bool any_over(Call& call, Array x, optional<Ints> axes, bool keeps_dims, Output out) {
  return !(axes && axes->empty()) && any_of(call, x, axes.value_or(Ints()), keeps_dims, out);
}

bool variance_of(Call& call, const Array& x, optional<Ints> axes, const tc_scalar& correction, bool keeps_dims,
                 Output& out) {
  Operator op = reduce_op(tc_reduce_op_variance, axes.value_or(Ints()), keeps_dims).with(correction);
  const tc_array input = x;
  // Without a degree of freedom the stock kernels give NaN, and the library, as PyTorch, may give infinity.
  return x.datatype == out.datatype && call.resize(out, op, input) && value_of(correction) * out.count() < x.count() &&
         call.run(op, {input}, out);
}

bool variance(Call& call, Array x, optional<Ints> axes, bool unbiased, bool keeps_dims, Output out) {
  return variance_of(call, x, axes, integer(unbiased), keeps_dims, out);
}

bool corrected_variance(Call& call, Array x, optional<Ints> axes, optional<tc_scalar> correction, bool keeps_dims,
                        Output out) {
  return variance_of(call, x, axes, correction.value_or(integer(1)), keeps_dims, out);
}

bool variance_and_mean(Call& call, Array x, optional<Ints> axes, optional<tc_scalar> correction, bool keeps_dims,
                       Output variances, Output means) {
  return x.datatype == means.datatype && means.rank == variances.rank &&
         variance_of(call, x, axes, correction.value_or(integer(1)), keeps_dims, variances) &&
         call.resize(means, variances.shape()) &&
         call.run(reduce_op(tc_reduce_op_mean, axes.value_or(Ints()), keeps_dims), {x}, means);
}

// Where the windows tile the image, their averages are a mean over a view.
bool adaptive_average(Call& call, Array x, Ints size, Output out) {
  const int64_t rows = x.rank - 2;
  if (x.datatype != out.datatype || (x.rank != 3 && x.rank != 4) || size.size() != 2 || size[0] < 1 || size[1] < 1 ||
      x.dims[rows] % size[0] != 0 || x.dims[rows + 1] % size[1] != 0) {
    return false;
  }
  const int64_t axes[] = {rows + 1, rows + 3};
  return call.apply(reduce_op(tc_reduce_op_mean, axes, false), {x.split(rows + 1, size[1]).split(rows, size[0])}, out);
}

// Averages the windows of the axes from `axis` up to `end`. A last window that is cut short is a part of its own.
bool average_windows(Call& call, const Array& x, int64_t axis, int64_t end, Ints window, Ints steps, const Array& out) {
  if (axis == end) return call.run(reduce_op(tc_reduce_op_mean, Ints({end, end + 1}), false), {x}, out);
  const int64_t size = axis + 1 == end ? window.back() : window.front();
  const int64_t step = axis + 1 == end ? steps.back() : steps.front();
  const int64_t whole = (x.dims[axis] - size) / step + 1, rest = x.dims[axis] - whole * step;
  Array body = x, edge = x;
  return body.unfold(axis, size, step) &&
         average_windows(call, body, axis + 1, end, window, steps, Array(out).narrow(axis, 0, whole)) &&
         (out.dims[axis] == whole ||
          (edge.narrow(axis, whole * step, rest).unfold(axis, rest, 1) &&
           average_windows(call, edge, axis + 1, end, window, steps, Array(out).narrow(axis, whole, 1))));
}

// Without padding. A list has one number for both axes, or one for each.
bool average(Call& call, Array x, Ints window, Ints steps, Ints padding, bool ceil_mode, Unused /* count_include_pad */,
             optional<int64_t> divisor, Output out) {
  if (steps.empty()) steps = window;
  if (x.datatype != out.datatype || (x.rank != 3 && x.rank != 4) || divisor) return false;
  for (Ints list : {window, steps, padding}) {
    if (list.size() != 1 && list.size() != 2) return false;
  }
  Array result = x;
  for (int64_t axis = x.rank - 2; axis < x.rank; axis++) {
    const auto of_axis = [&](Ints list) { return axis + 1 == x.rank ? list.back() : list.front(); };
    const int64_t dim = x.dims[axis], size = of_axis(window), step = of_axis(steps);
    if (of_axis(padding) != 0 || size < 1 || size > dim || step < 1 || step > INT32_MAX) return false;
    const int64_t whole = (dim - size) / step + 1;
    result.dims[axis] = whole + (ceil_mode && (dim - size) % step != 0 && whole * step < dim);
  }
  return call.resize(out, result.shape()) && average_windows(call, x, x.rank - 2, x.rank, window, steps, out);
}

bool cumulative_sum(Call& call, Array x, int64_t axis, optional<tc_datatype> asked, Output out) {
  return x.rank != 0 && accumulates(x, asked, out) && call.resize(out, x.shape()) &&
         call.run(Operator(tc_operator_type_cumulative_sum).over(axis), {x}, out);
}

bool softmax(Call& call, AnyArray x, int64_t axis, bool half_to_float, Output out) {
  return !half_to_float && x.datatype == out.datatype && call.resize(out, x.shape()) &&
         call.run(Operator(static_cast<tc_operator_type>(call.op())).over(axis), {x}, out);
}

bool top_k(Call& call, Array x, int64_t k, int64_t axis, bool largest, Unused /* sorted */, Output values,
           Output indices) {
  if (x.datatype != values.datatype || indices.datatype != tc_datatype_int64 || !resolve(axis, x.rank) || k < 1 ||
      k > x.dims[axis]) {
    return false;
  }
  Array result = x;
  result.dims[axis] = k;
  if (!call.resize(values, result.shape()) || !call.resize(indices, result.shape())) return false;
  const tc_array input = x, outputs[] = {values, indices};
  return call.run(Operator(tc_operator_type_top_k, 0, largest ? 0 : TC_FLAG_SMALLEST).over(axis).with(integer(k)),
                  Arrays(input), Arrays(outputs));
}

constexpr Conversion kConversions[] = {
    {"aten::sum.IntList_out", by<total>, tc_reduce_op_sum},
    {"aten::mean.out", by<total>, tc_reduce_op_mean, kFloats},
    {"aten::mean.dtype_out", by<total_of_all>, tc_reduce_op_mean, kFloats},
    {"aten::prod.out", by<total_of_all>, tc_reduce_op_product},
    {"aten::prod.int_out", by<product>, tc_reduce_op_product},
    {"aten::amax.out", by<extreme>, tc_reduce_op_maximum},
    {"aten::amin.out", by<extreme>, tc_reduce_op_minimum},
    {"aten::max.unary_out", by<extreme_of_all>, tc_reduce_op_maximum},
    {"aten::min.unary_out", by<extreme_of_all>, tc_reduce_op_minimum},
    {"aten::max.dim_max", by<extreme_and_position>, tc_reduce_op_maximum},
    {"aten::min.dim_min", by<extreme_and_position>, tc_reduce_op_minimum},
    {"aten::argmax.out", by<position>, tc_reduce_op_argmax, kNumbers},
    {"aten::argmin.out", by<position>, tc_reduce_op_argmin, kNumbers},
    {"aten::any.all_out", by<any_of_all>},
    {"aten::any.out", by<any_along>},
    {"aten::any.dims_out", by<any_over>},
    {"aten::var.out", by<variance>, 0, kFloats},
    {"aten::var.correction_out", by<corrected_variance>, 0, kFloats},
    {"aten::var_mean.correction_out", by<variance_and_mean>, 0, kFloats},
    {"aten::_adaptive_avg_pool2d.out", by<adaptive_average>, 0, kFloats},
    {"aten::avg_pool2d.out", by<average>, 0, kFloats},
    {"aten::cumsum.out", by<cumulative_sum>},
    {"aten::_softmax.out", by<softmax>, tc_operator_type_softmax, kFloats},
    {"aten::_log_softmax.out", by<softmax>, tc_operator_type_log_softmax, kFloats},
    {"aten::topk.values", by<top_k>, 0, kNumbers},
};

}  // namespace

Table reduction_conversions() { return kConversions; }

}  // namespace tensorcore::executorch
