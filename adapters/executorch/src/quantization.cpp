// Static quantization. The stock kernels abort the process on a bad argument, so here one fails the call instead.

#include <cinttypes>

#include "table.hpp"

namespace tensorcore::executorch {
namespace {

constexpr Datatypes kQuantized = (kIntegers & ~set_of(tc_datatype_int64)) | set_of(tc_datatype_uint16);
constexpr Datatypes kOperands = kNumbers | kQuantized;

// The library computes in fp32, and the stock kernels take an fp64 input as it is.
constexpr Datatypes kDequantized = kHalves | set_of(tc_datatype_fp32);

bool quantize(Call& call, const Array& x, const Array& scale, const Array& zero_point, int64_t least, int64_t greatest,
              tc_datatype datatype, Output& out) {
  if (!x.is(kDequantized) || !out.is(kQuantized)) return false;
  if (datatype != out.datatype) return call.fail("the output does not have the datatype that is asked for");
  if (!holds(datatype, integer(least)) || !holds(datatype, integer(greatest))) {
    return call.fail("the output's datatype does not hold %" PRId64 " to %" PRId64, least, greatest);
  }
  return call.resize(out, x.shape()) && call.run(Operator(tc_operator_type_quantize, 0, TC_FLAG_RECIPROCAL_SCALE)
                                                     .with(Scalars({integer(least), integer(greatest)})),
                                                 {x, scale, zero_point}, out);
}

bool dequantize(Call& call, const Array& q, const Array& scale, const Array& zero_point, int64_t least,
                int64_t greatest, tc_datatype datatype, optional<tc_datatype> out_datatype, Output& out) {
  if (!q.is(kQuantized) || !out.is(kDequantized)) return false;
  if (datatype != q.datatype || out_datatype.value_or(out.datatype) != out.datatype) {
    return call.fail("the input or the output does not have the datatype that is asked for");
  }
  if (least > greatest) return call.fail("the range %" PRId64 " to %" PRId64 " is empty", least, greatest);
  return call.resize(out, q.shape()) && call.run(Operator(tc_operator_type_dequantize), {q, scale, zero_point}, out);
}

// Views the scales and the zero points in `shape`, which broadcasts to the tensor's.
bool spread(Call& call, Array& scales, Array& zero_points, Ints shape) {
  if (!scales.is(kFloats & ~kHalves) || (zero_points.present() && !zero_points.is(kIndices))) return false;
  for (Array* params : {&scales, &zero_points}) {
    if (!params->present()) continue;
    const int64_t count = params->count();
    if (!params->is_contiguous()) return false;
    if (params->reshape(shape).count() != count) {
      return call.fail("there are %" PRId64 " scales or zero points, where %" PRId64 " are needed", count,
                       params->count());
    }
  }
  return true;
}

bool spread_over_channels(Call& call, Array& scales, Array& zero_points, const Array& x, int64_t axis) {
  int64_t position = axis;
  if (!resolve(position, x.rank))
    return x.rank != 0 && call.fail("there is no axis %" PRId64 " in %" PRId64 " dims", axis, x.rank);
  Array shape = x;
  for (int64_t other = 0; other < x.rank; other++) {
    if (other != position) shape.dims[other] = 1;
  }
  return spread(call, scales, zero_points, shape.shape());
}

bool spread_over_tokens(Call& call, Array& scales, Array& zero_points, const Array& x) {
  return x.rank != 0 && spread(call, scales, zero_points, Array(x).narrow(x.rank - 1, 0, 1).shape());
}

bool quantize_by_numbers(Call& call, Array x, double scale, int64_t zero_point, int64_t least, int64_t greatest,
                         tc_datatype datatype, Output out) {
  const float narrow_scale = static_cast<float>(scale);
  const int32_t narrow_zero_point = static_cast<int32_t>(zero_point);
  return quantize(call, x, Array(&narrow_scale, tc_datatype_fp32), Array(&narrow_zero_point, tc_datatype_int32), least,
                  greatest, datatype, out);
}

bool dequantize_by_numbers(Call& call, Array q, double scale, int64_t zero_point, int64_t least, int64_t greatest,
                           tc_datatype datatype, optional<tc_datatype> out_datatype, Output out) {
  const float narrow_scale = static_cast<float>(scale);
  const int32_t narrow_zero_point = static_cast<int32_t>(zero_point);
  return dequantize(call, q, Array(&narrow_scale, tc_datatype_fp32), Array(&narrow_zero_point, tc_datatype_int32),
                    least, greatest, datatype, out_datatype, out);
}

bool quantize_tensor(Call& call, Array x, Array scale, Array zero_point, int64_t least, int64_t greatest,
                     tc_datatype datatype, Output out) {
  return spread(call, scale, zero_point, {}) && quantize(call, x, scale, zero_point, least, greatest, datatype, out);
}

bool dequantize_tensor(Call& call, Array q, Array scale, Array zero_point, int64_t least, int64_t greatest,
                       tc_datatype datatype, optional<tc_datatype> out_datatype, Output out) {
  return spread(call, scale, zero_point, {}) &&
         dequantize(call, q, scale, zero_point, least, greatest, datatype, out_datatype, out);
}

bool quantize_channels(Call& call, Array x, Array scales, Array zero_points, int64_t axis, int64_t least,
                       int64_t greatest, tc_datatype datatype, Output out) {
  return spread_over_channels(call, scales, zero_points, x, axis) &&
         quantize(call, x, scales, zero_points, least, greatest, datatype, out);
}

bool dequantize_channels(Call& call, Array q, Array scales, OptionalArray zero_points, int64_t axis, int64_t least,
                         int64_t greatest, tc_datatype datatype, optional<tc_datatype> out_datatype, Output out) {
  return spread_over_channels(call, scales, zero_points, q, axis) &&
         dequantize(call, q, scales, zero_points, least, greatest, datatype, out_datatype, out);
}

bool quantize_tokens(Call& call, Array x, Array scales, Array zero_points, int64_t least, int64_t greatest,
                     tc_datatype datatype, Output out) {
  return spread_over_tokens(call, scales, zero_points, x) &&
         quantize(call, x, scales, zero_points, least, greatest, datatype, out);
}

bool dequantize_tokens(Call& call, Array q, Array scales, Array zero_points, int64_t least, int64_t greatest,
                       tc_datatype datatype, tc_datatype out_datatype, Output out) {
  return spread_over_tokens(call, scales, zero_points, q) &&
         dequantize(call, q, scales, zero_points, least, greatest, datatype, out_datatype, out);
}

constexpr Conversion kConversions[] = {
    {"quantized_decomposed::quantize_per_tensor.out", by<quantize_by_numbers>, 0, kOperands},
    {"quantized_decomposed::quantize_per_tensor.Tensor_out", by<quantize_tensor>, 0, kOperands},
    {"quantized_decomposed::quantize_per_channel.out", by<quantize_channels>, 0, kOperands},
    {"quantized_decomposed::quantize_per_token.out", by<quantize_tokens>, 0, kOperands},
    {"quantized_decomposed::dequantize_per_tensor.out", by<dequantize_by_numbers>, 0, kOperands},
    {"quantized_decomposed::dequantize_per_tensor.Tensor_out", by<dequantize_tensor>, 0, kOperands},
    {"quantized_decomposed::dequantize_per_channel.out", by<dequantize_channels>, 0, kOperands},
    {"quantized_decomposed::dequantize_per_token.out", by<dequantize_tokens>, 0, kOperands},
};

}  // namespace

Table quantization_conversions() { return kConversions; }

}  // namespace tensorcore::executorch
