// libtorch's side of the operators that are more than a unary or binary function.
#include "libtorch.hpp"

#include <ATen/ops/_log_softmax.h>
#include <ATen/ops/_make_per_channel_quantized_tensor.h>
#include <ATen/ops/_make_per_tensor_quantized_tensor.h>
#include <ATen/ops/_softmax.h>
#include <ATen/ops/add.h>
#include <ATen/ops/all.h>
#include <ATen/ops/amax.h>
#include <ATen/ops/amin.h>
#include <ATen/ops/any.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/argmax.h>
#include <ATen/ops/argmin.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/cumsum.h>
#include <ATen/ops/gather.h>
#include <ATen/ops/index.h>
#include <ATen/ops/index_select.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/mean.h>
#include <ATen/ops/prod.h>
#include <ATen/ops/quantize_per_channel.h>
#include <ATen/ops/quantize_per_tensor.h>
#include <ATen/ops/reflection_pad1d.h>
#include <ATen/ops/reflection_pad2d.h>
#include <ATen/ops/replication_pad1d.h>
#include <ATen/ops/replication_pad2d.h>
#include <ATen/ops/rms_norm.h>
#include <ATen/ops/scatter.h>
#include <ATen/ops/scatter_add.h>
#include <ATen/ops/sort.h>
#include <ATen/ops/sum.h>
#include <ATen/ops/topk.h>
#include <ATen/ops/var.h>
#include <ATen/ops/where.h>

namespace libtorch {
namespace {

#define LOOP(...) loop_into(work.output, [=](Tensor& out) mutable { __VA_ARGS__; })

Loop reduce(const Operation& work, Tensor x) {
  Dims axes = work.axes;
  bool keeps = work.flags & TC_FLAG_KEEP_DIMS;
  at::Scalar correction = work.scalars.empty() ? 0 : scalars_of(work.scalars)[0];
  switch (work.op) {
    case tc_reduce_op_sum: return LOOP(at::sum_out(out, x, axes, keeps));
    case tc_reduce_op_mean: return LOOP(at::mean_out(out, x, axes, keeps));
    case tc_reduce_op_variance: return LOOP(at::var_out(out, x, axes, correction, keeps));
    case tc_reduce_op_maximum: return LOOP(at::amax_out(out, x, axes, keeps));
    case tc_reduce_op_minimum: return LOOP(at::amin_out(out, x, axes, keeps));
    case tc_reduce_op_any: return LOOP(at::any_out(out, x, at::IntArrayRef(axes), keeps));
    case tc_reduce_op_all: return LOOP(at::all_out(out, x, at::IntArrayRef(axes), keeps));
  }
  if (axes.size() != 1) return {};
  switch (work.op) {
    case tc_reduce_op_product: return LOOP(at::prod_out(out, x, axes[0], keeps));
    case tc_reduce_op_argmax: return LOOP(at::argmax_out(out, x, axes[0], keeps));
    case tc_reduce_op_argmin: return LOOP(at::argmin_out(out, x, axes[0], keeps));
    default: return {};
  }
}

// Over one axis, which libtorch wants last.
Loop norm(const Operation& work, const std::vector<Tensor>& in, int64_t axis) {
  bool is_last = axis == in[0].dim() - 1;
  Tensor x = in[0].movedim(axis, -1), weight = in[1].reshape(-1), bias = in.back().reshape(-1);
  double epsilon = work.scalars[0].real;
  return LOOP({
    out = work.kind == Kind::rms_norm ? at::rms_norm(x, x.size(-1), weight, epsilon)
                                      : at::layer_norm(x, x.size(-1), weight, bias, epsilon);
    if (!is_last) out = out.movedim(-1, axis);
  });
}

Loop top_k(const Operation& work, Tensor x, int64_t axis) {
  Tensor indices = tensor_of(work.positions.value());
  bool largest = !(work.flags & TC_FLAG_SMALLEST);
  if (work.scalars.empty()) return LOOP(at::sort_out(out, indices, x, std::optional(true), axis, largest));
  return LOOP(at::topk_out(out, indices, x, work.scalars[0].integer, axis, largest));
}

c10::List<std::optional<Tensor>> subscripts(int64_t axis, at::TensorList indices) {
  c10::List<std::optional<Tensor>> list;
  list.resize(axis);
  for (const Tensor& index : indices) list.push_back(index);
  return list;
}

Loop index(const Operation& work, const std::vector<Tensor>& in, int64_t axis) {
  if (in.size() == 2 && in[1].dim() == 1) return LOOP(at::index_select_out(out, in[0], axis, in[1]));
  auto indices = subscripts(axis, at::TensorList(in).slice(1));
  return LOOP(at::index_out(out, in[0], indices));
}

Loop index_put(const Operation& work, const std::vector<Tensor>& in, int64_t axis) {
  bool adds = work.flags & TC_FLAG_ACCUMULATE, copies = work.output.data != work.inputs[0].data;
  bool adds_slices = adds && in.size() == 3 && in[2].dim() == 1;
  auto indices = subscripts(axis, at::TensorList(in).slice(2));
  return LOOP({
    if (copies) out.copy_(in[0]);
    adds_slices ? out.index_add_(axis, in[2], in[1]) : out.index_put_(indices, in[1], adds);
  });
}

// Over the last axes, in ascending order.
Loop pad(const Operation& work, Tensor x) {
  Dims amounts;
  for (size_t i = work.axes.size(); i-- > 0;) {
    amounts.insert(amounts.end(), {work.scalars[2 * i].integer, work.scalars[2 * i + 1].integer});
  }
  if (work.op == tc_pad_op_constant) return LOOP(out = at::constant_pad_nd(x, amounts));
  auto write = work.op == tc_pad_op_reflect ? at::reflection_pad1d_out : at::replication_pad1d_out;
  if (amounts.size() > 2) write = work.op == tc_pad_op_reflect ? at::reflection_pad2d_out : at::replication_pad2d_out;
  return LOOP(write(out, x, amounts));
}

// To or from int8, with one scale or one for each index of the first axis.
Loop quantization(const Operation& work, const std::vector<Tensor>& in) {
  Tensor x = in[0], scales = in[1].reshape(-1).to(at::kDouble), zero_points = in[2].reshape(-1).to(at::kLong);
  bool is_whole = scales.numel() == 1;
  double scale = scales[0].item<double>();
  int64_t zero_point = zero_points[0].item<int64_t>();
  if (work.kind == Kind::dequantize) {
    Tensor quantized = is_whole ? at::_make_per_tensor_quantized_tensor(x, scale, zero_point)
                                : at::_make_per_channel_quantized_tensor(x, scales, zero_points, 0);
    return LOOP(out = quantized.dequantize());
  }
  if (x.scalar_type() != at::kFloat) return {};
  if (is_whole) return LOOP(out = at::quantize_per_tensor(x, scale, zero_point, at::kQInt8));
  return LOOP(out = at::quantize_per_channel(x, scales, zero_points, 0, at::kQInt8));
}

}  // namespace

Loop general_operation(const Operation& work) {
  std::vector<Tensor> in = tensors_of(work.inputs);
  std::vector<at::Scalar> p = scalars_of(work.scalars);
  int64_t axis = work.axes.empty() ? 0 : work.axes[0];
  switch (work.kind) {
    case Kind::add_scaled: return LOOP(at::add_out(out, in[0], in[1], p[0]));
    case Kind::where: return LOOP(at::where_out(out, in[0], in[1], in[2]));
    case Kind::range: {
      at::Scalar end = p[0].toLong() + p[1].toLong() * in[0].numel();
      return LOOP(at::arange_out(out, p[0], end, p[1]));
    }
    case Kind::reduce: return reduce(work, in[0]);
    case Kind::cumulative_sum: return LOOP(at::cumsum_out(out, in[0], axis));
    case Kind::softmax: return LOOP(at::_softmax_out(out, in[0], axis, false));
    case Kind::log_softmax: return LOOP(at::_log_softmax_out(out, in[0], axis, false));
    case Kind::layer_norm:
    case Kind::rms_norm: return norm(work, in, axis);
    case Kind::top_k: return top_k(work, in[0], axis);
    case Kind::index: return index(work, in, axis);
    case Kind::index_put: return index_put(work, in, axis);
    case Kind::gather: return LOOP(at::gather_out(out, in[0], axis, in[1]));
    case Kind::scatter:
      if (work.flags & TC_FLAG_ACCUMULATE) return LOOP(at::scatter_add_out(out, in[0], axis, in[2], in[1]));
      return LOOP(at::scatter_out(out, in[0], axis, in[2], in[1]));
    case Kind::concatenate: return LOOP(at::cat_out(out, in, axis));
    case Kind::pad: return pad(work, in[0]);
    case Kind::quantize:
    case Kind::dequantize: return quantization(work, in);
    default: return {};
  }
}

}  // namespace libtorch
