#include "routing.hpp"

#include <algorithm>
#include <string_view>

namespace tensorcore::executorch {
namespace {

template <typename... Numbers>
constexpr Places places(Numbers... numbers) {
  return ((Places{1} << numbers) | ...);
}

struct Group {
  Places alike, plain;
  // Without their namespace, and separated by spaces.
  std::string_view names;
};

// The stock kernel of any other operator wants all its tensors alike. tests/operators.cpp holds this list to them.
constexpr Group kDimOrders[] = {
    {0, kEvery,
     "_adaptive_avg_pool2d.out as_strided_copy.out avg_pool2d.out cat.out cumsum.out custom_quantized_sdpa.out "
     "custom_sdpa.out diagonal_copy.out embedding.out expand_copy.out full_like.out index_select.out max.dim_max "
     "mean.dtype_out mean.out min.dim_min _native_batch_norm_legit.no_stats_out native_group_norm.out "
     "native_layer_norm.out pixel_shuffle.out pixel_unshuffle.out reflection_pad1d.out reflection_pad2d.out "
     "reflection_pad3d.out repeat.out sdpa_with_kv_cache.out select_scatter.out slice_scatter.out "
     "split_copy.Tensor_out split_with_sizes_copy.out squeeze_copy.dim_out squeeze_copy.dims_out stack.out "
     "sum.IntList_out _to_copy.out topk.values tril.out unbind_copy.int_out unfold_copy.out update_cache.out "
     "update_cache_with_indices.out var.out view_copy.out"},
    {0, places(0, 2), "index.Tensor_out index_put_"},
    {0, places(0, 4), "index_put.out"},
    {places(0, 3, 4), places(2), "scatter_add.out"},
    {places(0, 3), 0, "copy.out"},
    // These take any, or pay no heed to it and scramble the elements.
    {0, 0,
     "_clone_dim_order.out dequantize_per_channel.out dequantize_per_tensor.Tensor_out dequantize_per_tensor.out "
     "dequantize_per_token.out exp.out gather.out gelu.out _log_softmax.out narrow_copy.out prod.int_out prod.out "
     "quantize_per_channel.out quantize_per_tensor.Tensor_out quantize_per_tensor.out quantize_per_token.out "
     "replication_pad1d.out replication_pad2d.out replication_pad3d.out scatter.src_out scatter.value_out "
     "_to_dim_order_copy.out unsqueeze_copy.out var.correction_out var_mean.correction_out"},
};

constexpr std::string_view kCopies =
    "alias_copy.out detach_copy.out lift_fresh_copy.out clone.out view_copy.out unsqueeze_copy.out "
    "squeeze_copy.dim_out squeeze_copy.dims_out slice_copy.Tensor_out narrow_copy.out select_copy.int_out "
    "split_copy.Tensor_out split_with_sizes_copy.out unbind_copy.int_out";

// A copy is small if its input has fewer elements. From here on, tests/benchmark.cpp finds our fixed cost minor.
// The output does not count, since a dynamic one still has the shape of the call before.
size_t small_copy = 8192;

bool is_among(std::string_view name, std::string_view names) {
  for (size_t start = 0, end; start < names.size(); start = end + 1) {
    end = std::min(names.find(' ', start), names.size());
    if (names.substr(start, end - start) == name) return true;
  }
  return false;
}

enum Order : uint32_t { kDefault = 1, kChannelsLast = 2, kOther = 4 };

uint32_t order_of(const Tensor& tensor) {
  const auto order = tensor.dim_order();
  if (order.data() == nullptr || std::is_sorted(order.begin(), order.end())) return kDefault;
  const bool is_channels_last = (order.size() == 4 || order.size() == 5) && order[0] == 0 && order.back() == 1 &&
                                std::is_sorted(order.begin(), order.end() - 1);
  return is_channels_last ? kChannelsLast : kOther;
}

uint32_t orders_in(const EValue& value) {
  if (value.isTensor()) return order_of(value.payload.as_tensor);
  uint32_t orders = 0;
  if (value.isTensorList()) {
    for (const Tensor& tensor : value.toTensorList()) orders |= order_of(tensor);
  }
  return orders;
}

}  // namespace

Route Routing::route(Stack stack) const {
  uint32_t all = 0, of_alike = 0, of_plain = 0;
  // The last value only repeats the outputs.
  for (size_t place = 0; place + 1 < std::min<size_t>(stack.size(), 32); place++) {
    const uint32_t orders = orders_in(*stack[place]);
    all |= orders;
    if ((alike >> place & 1) != 0) of_alike |= orders;
    if ((plain >> place & 1) != 0) of_plain |= orders;
  }
  if (of_alike > kChannelsLast || of_plain > kDefault) return Route::kRefusedDimOrder;
  const bool is_small = is_copy && all == kDefault && stack[0]->isTensor() &&
                        static_cast<size_t>(stack[0]->payload.as_tensor.numel()) < small_copy;
  return is_small ? Route::kTooSmall : Route::kConvert;
}

Routing find_routing(const char* name) {
  const std::string_view whole = name, wanted = whole.substr(whole.rfind(':') + 1);
  Routing routing;
  routing.is_copy = is_among(wanted, kCopies);
  for (const Group& group : kDimOrders) {
    if (is_among(wanted, group.names)) routing.alike = group.alike, routing.plain = group.plain;
  }
  return routing;
}

void serve_small_calls() { small_copy = 0; }

}  // namespace tensorcore::executorch
