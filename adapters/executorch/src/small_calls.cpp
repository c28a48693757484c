#include "small_calls.hpp"

#include <algorithm>
#include <string_view>

namespace tensorcore::executorch {
namespace {

bool is_between(const EValue* value, int64_t least, int64_t greatest) {
  return value->isInt() && value->payload.copyable_union.as_int >= least &&
         value->payload.copyable_union.as_int <= greatest;
}

bool is_type(const EValue* value, ScalarType type) {
  return is_between(value, static_cast<int64_t>(type), static_cast<int64_t>(type));
}

bool is_tensor(const EValue* value, ScalarType type, int64_t count) {
  return value->isTensor() && value->payload.as_tensor.scalar_type() == type &&
         value->payload.as_tensor.numel() == count;
}

enum Per { kTensor, kChannel, kToken };

// Whether a stock quantize or dequantize surely takes its arguments, which are: the input, the scale, the zero point,
// perhaps an axis, the least and the greatest, the quantized datatype, perhaps the other one, and the output.
template <bool kIsQuantizing, Per kPer>
bool is_plain_quantization(Stack stack) {
  constexpr size_t kLeast = kPer == kChannel ? 4 : 3, kOutput = kLeast + (kIsQuantizing ? 3 : 4);
  if (stack.size() != kOutput + 2 || !stack[0]->isTensor() || !stack[kOutput]->isTensor()) return false;
  const Tensor &input = stack[0]->payload.as_tensor, &output = stack[kOutput]->payload.as_tensor;
  const ScalarType type = (kIsQuantizing ? output : input).scalar_type();
  const int64_t least = type == ScalarType::Char ? INT8_MIN : 0, greatest = least + UINT8_MAX;
  const bool is_plain =
      (type == ScalarType::Char || type == ScalarType::Byte) && is_type(stack[kLeast + 2], type) &&
      (kIsQuantizing ? input : output).scalar_type() == ScalarType::Float &&
      (kIsQuantizing || stack[kLeast + 3]->isNone() || is_type(stack[kLeast + 3], ScalarType::Float)) &&
      is_between(stack[kLeast], least, least + 1) && is_between(stack[kLeast + 1], greatest, greatest) &&
      input.dim() != 0 && input.sizes().equals(output.sizes()) &&
      (kPer != kChannel || is_between(stack[3], 0, input.dim() - 1));
  if (!is_plain || (kPer == kTensor && stack[1]->isDouble())) return is_plain;

  const int64_t count = kPer == kTensor    ? 1
                        : kPer == kChannel ? input.size(stack[3]->toInt())
                                           : input.numel() / input.sizes().back();
  if (!is_tensor(stack[1], ScalarType::Double, count) || !is_tensor(stack[2], ScalarType::Long, count)) return false;
  const auto* zero_points = stack[2]->payload.as_tensor.const_data_ptr<int64_t>();
  return std::all_of(zero_points, zero_points + count,
                     [&](int64_t point) { return point >= stack[kLeast]->toInt() && point <= greatest; });
}

// With given statistics the stock kernel makes one vectorised pass over each contiguous plane of floats. Ours takes two
// passes, or a call for each channel, so the size that counts is the plane's.
bool has_small_planes(Stack stack) {
  if (!stack[0]->isTensor()) return false;
  const Tensor& x = stack[0]->payload.as_tensor;
  if (x.numel() < 32768) return true;
  const bool is_plain = x.dim() > 2 && x.strides().back() == 1 &&
                        (x.scalar_type() == ScalarType::Float || x.scalar_type() == ScalarType::Double);
  return is_plain && x.strides()[1] >= 32 && x.strides()[1] < 4096;
}

struct Group {
  SmallCalls calls;
  // Without their namespace, and separated by spaces.
  std::string_view names;
};

// Each limit is about where tests/benchmark.cpp finds the two kernels equal. It is lower where the stock kernel is
// quick only on long rows. An operator that is not here gains at 8 elements already.
constexpr Group kGroups[] = {
    {{128, Counted::kAll}, "masked_fill.Scalar_out upsample_nearest2d.vec_out unfold_copy.out gather.out"},
    {{512, Counted::kAll},
     "add.out sub.out mul.out div.out expand_copy.out repeat.out replication_pad1d.out reflection_pad2d.out "
     "reflection_pad3d.out replication_pad3d.out"},
    {{2048, Counted::kAll}, "constant_pad_nd.out reflection_pad1d.out replication_pad2d.out"},
    {{32, Counted::kInput}, "exp.out clamp.Tensor_out _to_copy.out index_put.out"},
    {{128, Counted::kInput},
     "logical_not.out hardtanh.out leaky_relu.out bitwise_left_shift.Tensor_Scalar_out "
     "bitwise_right_shift.Tensor_Scalar_out permute_copy.out roll.out scatter.src_out scatter_add.out "
     "scatter.value_out flip.out cumsum.out _softmax.out topk.values"},
    {{512, Counted::kInput},
     "glu.out add.Scalar_out sub.Scalar_out mul.Scalar_out bitwise_xor.Scalar_out t_copy.out view_as_real_copy.out "
     "transpose_copy.int_out pixel_shuffle.out pixel_unshuffle.out fill.Scalar_out slice_scatter.out prod.int_out "
     "var.out var.correction_out avg_pool2d.out _log_softmax.out"},
    {{2048, Counted::kInput},
     "div.Scalar_out bitwise_and.Scalar_out bitwise_or.Scalar_out _clone_dim_order.out copy.out copy_ "
     "full_like.out split_copy.Tensor_out split_with_sizes_copy.out unbind_copy.int_out select_scatter.out "
     "sum.IntList_out mean.out mean.dtype_out prod.out amax.out amin.out max.unary_out min.unary_out max.dim_max "
     "min.dim_min argmax.out argmin.out any.all_out any.out any.dims_out var_mean.correction_out "
     "_adaptive_avg_pool2d.out native_layer_norm.out native_group_norm.out"},
    {{8192, Counted::kInput},
     "alias_copy.out detach_copy.out lift_fresh_copy.out clone.out view_copy.out unsqueeze_copy.out "
     "squeeze_copy.dim_out squeeze_copy.dims_out fill.Tensor_out tril.out"},
    {{32768, Counted::kInput}, "_native_batch_norm_legit.no_stats_out"},
    {{INT32_MAX, Counted::kInput, has_small_planes},
     "_native_batch_norm_legit.out _native_batch_norm_legit_no_training.out"},
    {{128, Counted::kOutput}, "index.Tensor_out"},
    {{512, Counted::kOutput}, "arange.out arange.start_out stack.out index_select.out"},
    {{2048, Counted::kOutput}, "slice_copy.Tensor_out narrow_copy.out select_copy.int_out as_strided_copy.out cat.out"},
    {{8192, Counted::kOutput}, "diagonal_copy.out full.out zeros.out ones.out scalar_tensor.out"},
    {{32768, Counted::kOutput}, "embedding.out"},
    {{2048, Counted::kValues}, "index_put_"},
    {{128, Counted::kInput, is_plain_quantization<true, kTensor>}, "quantize_per_tensor.out"},
    {{512, Counted::kInput, is_plain_quantization<true, kTensor>}, "quantize_per_tensor.Tensor_out"},
    {{512, Counted::kInput, is_plain_quantization<true, kChannel>}, "quantize_per_channel.out"},
    {{512, Counted::kInput, is_plain_quantization<true, kToken>}, "quantize_per_token.out"},
    {{32768, Counted::kInput, is_plain_quantization<false, kTensor>}, "dequantize_per_tensor.out"},
    {{32768, Counted::kInput, is_plain_quantization<false, kTensor>}, "dequantize_per_tensor.Tensor_out"},
    {{2048, Counted::kInput, is_plain_quantization<false, kChannel>}, "dequantize_per_channel.out"},
    {{2048, Counted::kInput, is_plain_quantization<false, kToken>}, "dequantize_per_token.out"},
};

}  // namespace

SmallCalls find_small_calls(const char* name) {
  const std::string_view whole = name, wanted = whole.substr(whole.rfind(':') + 1);
  for (const Group& group : kGroups) {
    for (std::string_view rest = group.names; !rest.empty();) {
      const size_t length = std::min(rest.find(' '), rest.size());
      if (rest.substr(0, length) == wanted) return group.calls;
      rest.remove_prefix(std::min(length + 1, rest.size()));
    }
  }
  return {};
}

}  // namespace tensorcore::executorch
