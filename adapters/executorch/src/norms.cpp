// Layer, group and batch norm, as views of a layer norm. A batch norm with given statistics is not here: the stock
// kernel takes one pass over the elements, and the library's operators would take three to be as exact.

#include "table.hpp"

namespace tensorcore::executorch {
namespace {

constexpr int64_t kAxes[Array::kCapacity] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
Ints axes_from(int64_t first, const Array& x) { return {kAxes + first, static_cast<size_t>(x.rank - first)}; }

bool is_parameter(const Array& parameter, const Array& x, Ints shape) {
  return !parameter.present() || (parameter.datatype == x.datatype && parameter.has_shape(shape));
}

bool size_results(Call& call, const Array& x, Ints statistics, Output& out, Output& mean, Output& inverse_deviation) {
  return x.datatype == out.datatype && x.datatype == mean.datatype && x.datatype == inverse_deviation.datatype &&
         call.resize(out, x.shape()) && call.resize(mean, statistics) && call.resize(inverse_deviation, statistics);
}

bool normalize(Call& call, Ints axes, double epsilon, Operands inputs, Operands outputs) {
  return call.run(Operator(tc_operator_type_layer_norm).over(axes).with(real(epsilon)),
                  Arrays(inputs.begin(), inputs.size()), Arrays(outputs.begin(), outputs.size()));
}

bool layer_norm(Call& call, Array x, Ints shape, OptionalArray weight, OptionalArray bias, double epsilon, Output out,
                Output mean, Output inverse_deviation) {
  const int64_t first = x.rank - static_cast<int64_t>(shape.size());
  if (shape.empty() || first < 0 || !x.shape().slice(first).equals(shape) || !is_parameter(weight, x, shape) ||
      !is_parameter(bias, x, shape)) {
    return false;
  }
  Array statistics = x;
  for (int64_t axis = first; axis < x.rank; axis++) statistics.dims[axis] = 1;
  return size_results(call, x, statistics.shape(), out, mean, inverse_deviation) &&
         normalize(call, axes_from(first, x), epsilon, {x, weight, bias}, {out, mean, inverse_deviation});
}

bool group_norm(Call& call, Array x, OptionalArray weight, OptionalArray bias, int64_t batch, int64_t channels,
                int64_t pixels, int64_t groups, double epsilon, Output out, Output mean, Output inverse_deviation) {
  if (x.rank < 2 || batch != x.dims[0] || channels != x.dims[1] || pixels != x.count() / (batch * channels) ||
      groups < 1 || channels % groups != 0 || !is_parameter(weight, x, channels) || !is_parameter(bias, x, channels) ||
      !size_results(call, x, Ints({batch, groups}), out, mean, inverse_deviation)) {
    return false;
  }
  x.split(1, groups);
  out.split(1, groups);
  if (weight.present()) weight.split(0, groups).along(1, x.rank);
  if (bias.present()) bias.split(0, groups).along(1, x.rank);
  return normalize(call, axes_from(2, x), epsilon, {x, weight, bias},
                   {out, mean.along(0, x.rank), inverse_deviation.along(0, x.rank)});
}

bool batch_norm_by_batch(Call& call, Array x, OptionalArray weight, OptionalArray bias, Unused /* training */,
                         Unused /* momentum */, double epsilon, Output out, Output mean, Output inverse_deviation) {
  if (x.rank < 2 || !is_parameter(weight, x, x.dims[1]) || !is_parameter(bias, x, x.dims[1]) ||
      !size_results(call, x, x.dims[1], out, mean, inverse_deviation)) {
    return false;
  }
  return normalize(call, axes_from(1, x), epsilon, {x.move(1, 0), weight.along(0, x.rank), bias.along(0, x.rank)},
                   {out.move(1, 0), mean.along(0, x.rank), inverse_deviation.along(0, x.rank)});
}

constexpr Conversion kConversions[] = {
    {"aten::native_layer_norm.out", by<layer_norm>, 0, kFloats},
    {"aten::native_group_norm.out", by<group_norm>, 0, kFloats},
    {"aten::_native_batch_norm_legit.no_stats_out", by<batch_norm_by_batch>, 0, kFloats},
};

}  // namespace

Table norm_conversions() { return kConversions; }

}  // namespace tensorcore::executorch
