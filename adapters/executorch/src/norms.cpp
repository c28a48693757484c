// Layer, group and batch norm. All but a batch norm with given statistics are views of a layer norm.

#include <algorithm>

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

// `x * scale + shift`, with a scale and a shift for each channel.
template <typename Real>
bool scale_channels(Call& call, const Array& x, const Array& weight, const Array& bias, const Array& mean,
                    const Array& variance, double epsilon, const Array& out) {
  constexpr int64_t kChannels = 256;
  // From this many elements on, a call for each channel costs less than a second pass.
  constexpr int64_t kLongPlane = 1024;
  const tc_datatype datatype = widened(x.datatype);
  const int64_t channels = x.dims[1], plane = x.count() / (x.dims[0] * channels);
  // A second pass would round a half twice.
  const bool is_by_channel = x.is(kHalves) || (plane >= kLongPlane && x.strides[1] >= plane);
  for (int64_t first = 0; first < channels; first += kChannels) {
    const int64_t count = std::min(kChannels, channels - first);
    Real scales[kChannels], shifts[kChannels];
    for (int64_t index = 0, channel = first; index < count; index++, channel++) {
      const double scale =
          (weight.present() ? weight.value(channel) : 1) / std::sqrt(variance.value(channel) + epsilon);
      scales[index] = static_cast<Real>(scale);
      shifts[index] = static_cast<Real>((bias.present() ? bias.value(channel) : 0) - mean.value(channel) * scale);
    }
    for (int64_t index = 0; is_by_channel && index < count; index++) {
      if (!call.run(Operator(tc_operator_type_add_scaled).with(real(scales[index])),
                    {Array(&shifts[index], datatype, 1), Array(x).select(1, first + index)},
                    Array(out).select(1, first + index))) {
        return false;
      }
    }
    if (is_by_channel) continue;
    // A few images at a time, so that the second pass finds them in the cache.
    const int64_t step = std::max<int64_t>(1, 32768 / (count * plane));
    for (int64_t image = 0; image < x.dims[0]; image += step) {
      const int64_t images = std::min(step, x.dims[0] - image);
      Array from = x, to = out;
      from.narrow(0, image, images).narrow(1, first, count);
      to.narrow(0, image, images).narrow(1, first, count);
      if (!call.run(Operator(tc_operator_type_binary, tc_binary_op_multiply),
                    {from, Array(scales, datatype, count).along(1, x.rank)}, to) ||
          !call.run(Operator(tc_operator_type_binary, tc_binary_op_add),
                    {to, Array(shifts, datatype, count).along(1, x.rank)}, to)) {
        return false;
      }
    }
  }
  return true;
}

bool batch_norm(Call& call, Array x, OptionalArray weight, OptionalArray bias, Array mean, Array variance,
                Unused /* momentum */, double epsilon, Output out, Output no_mean, Output no_inverse_deviation) {
  if (x.rank < 2) return false;
  for (const Array* parameter : std::initializer_list<const Array*>{&weight, &bias, &mean, &variance}) {
    if (!is_parameter(*parameter, x, x.dims[1])) return false;
  }
  const int64_t none = 0;
  const auto scale = x.datatype == tc_datatype_fp64 ? scale_channels<double> : scale_channels<float>;
  return size_results(call, x, none, out, no_mean, no_inverse_deviation) &&
         scale(call, x, weight, bias, mean, variance, epsilon, out);
}

bool batch_norm_unless_training(Call& call, Array x, OptionalArray weight, OptionalArray bias, Array mean,
                                Array variance, bool training, Unused momentum, double epsilon, Output out,
                                Output no_mean, Output no_inverse_deviation) {
  return !training &&
         batch_norm(call, x, weight, bias, mean, variance, momentum, epsilon, out, no_mean, no_inverse_deviation);
}

constexpr Conversion kConversions[] = {
    {"aten::native_layer_norm.out", by<layer_norm>, 0, kFloats},
    {"aten::native_group_norm.out", by<group_norm>, 0, kFloats},
    {"aten::_native_batch_norm_legit.no_stats_out", by<batch_norm_by_batch>, 0, kFloats},
    {"aten::_native_batch_norm_legit.out", by<batch_norm_unless_training>, 0, kFloats},
    {"aten::_native_batch_norm_legit_no_training.out", by<batch_norm>, 0, kFloats},
};

}  // namespace

Table norm_conversions() { return kConversions; }

}  // namespace tensorcore::executorch
