// libtorch through its public C++ interface, in InferenceMode. The only file with its headers.
#define TORCH_ASSERT_ONLY_METHOD_OPERATORS
#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/abs.h>
#include <ATen/ops/add.h>
#include <ATen/ops/ceil.h>
#include <ATen/ops/clamp.h>
#include <ATen/ops/clamp_min.h>
#include <ATen/ops/copysign.h>
#include <ATen/ops/cos.h>
#include <ATen/ops/div.h>
#include <ATen/ops/elu.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/exp.h>
#include <ATen/ops/floor.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/hardswish.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/log.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/minimum.h>
#include <ATen/ops/mse_loss.h>
#include <ATen/ops/mul.h>
#include <ATen/ops/neg.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/reciprocal.h>
#include <ATen/ops/round.h>
#include <ATen/ops/rsqrt.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/sigmoid.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/sin.h>
#include <ATen/ops/sqrt.h>
#include <ATen/ops/sub.h>
#include <ATen/ops/tanh.h>
#include <c10/core/InferenceMode.h>
#include <torch/version.h>

#include <cstring>

#include "contestants.hpp"

namespace libtorch {
namespace {

using at::Tensor;

at::ScalarType scalar_type(tc_datatype datatype) {
  switch (datatype) {
    case tc_datatype_bool: return at::kBool;
    case tc_datatype_uint8: return at::kByte;
    case tc_datatype_int8: return at::kChar;
    case tc_datatype_int16: return at::kShort;
    case tc_datatype_int32: return at::kInt;
    case tc_datatype_int64: return at::kLong;
    case tc_datatype_fp16: return at::kHalf;
    case tc_datatype_bf16: return at::kBFloat16;
    case tc_datatype_fp32: return at::kFloat;
    case tc_datatype_fp64: return at::kDouble;
    case tc_datatype_complex64: return at::kComplexFloat;
    case tc_datatype_complex128: return at::kComplexDouble;
    default: throw std::logic_error("a datatype that the benchmark does not use");
  }
}

Tensor tensor_of(const Array& array) {
  return at::from_blob(array.data, array.dims, array.strides, scalar_type(array.datatype));
}

std::vector<Tensor> tensors_of(const Arrays& arrays) {
  std::vector<Tensor> tensors;
  for (const Array& array : arrays) tensors.push_back(tensor_of(array));
  return tensors;
}

at::Scalar scalar_of(tc_scalar scalar) {
  return scalar.kind == tc_scalar_kind_float ? at::Scalar(scalar.real) : at::Scalar(scalar.integer);
}

// What libtorch would otherwise make of a scalar operand on every call.
Tensor wrapped_number(const at::Scalar& scalar) {
  Tensor tensor = at::scalar_tensor(scalar, scalar.type());
  tensor.unsafeGetTensorImpl()->set_wrapped_number(true);
  return tensor;
}

// Writes `out` from `a` and `b`, or from `a` and the params `p`.
using Call = void (*)(Tensor& out, const Tensor& a, const Tensor& b, const at::Scalar* p);
#define CALL(call) \
  [](Tensor& out, const Tensor& a, [[maybe_unused]] const Tensor& b, [[maybe_unused]] const at::Scalar* p) { call; }

Call unary_call(uint32_t op) {
  switch (op) {
    case tc_unary_op_abs: return CALL(at::abs_out(out, a));
    case tc_unary_op_approxgelu: return CALL(at::gelu_out(out, a, "tanh"));
    case tc_unary_op_bankers_rounding: return CALL(at::round_out(out, a));
    case tc_unary_op_ceiling: return CALL(at::ceil_out(out, a));
    case tc_unary_op_clamp: return CALL(at::clamp_out(out, a, p[0], p[1]));
    case tc_unary_op_cosine: return CALL(at::cos_out(out, a));
    case tc_unary_op_elu: return CALL(at::elu_out(out, a, p[0]));
    case tc_unary_op_exp: return CALL(at::exp_out(out, a));
    case tc_unary_op_floor: return CALL(at::floor_out(out, a));
    case tc_unary_op_gelu: return CALL(at::gelu_out(out, a));
    case tc_unary_op_hardswish: return CALL(at::hardswish_out(out, a));
    case tc_unary_op_leaky_relu: return CALL(at::leaky_relu_out(out, a, p[0]));
    case tc_unary_op_log: return CALL(at::log_out(out, a));
    case tc_unary_op_negate: return CALL(at::neg_out(out, a));
    case tc_unary_op_reciprocal: return CALL(at::reciprocal_out(out, a));
    case tc_unary_op_reciprocal_square_root: return CALL(at::rsqrt_out(out, a));
    case tc_unary_op_relu: return CALL(at::clamp_min_out(out, a, 0));  // relu_out goes through a temporary
    case tc_unary_op_sigmoid: return CALL(at::sigmoid_out(out, a));
    case tc_unary_op_silu: return CALL(at::silu_out(out, a));
    case tc_unary_op_sine: return CALL(at::sin_out(out, a));
    case tc_unary_op_square: return CALL(at::mul_out(out, a, a));  // square_out goes through pow
    case tc_unary_op_square_root: return CALL(at::sqrt_out(out, a));
    case tc_unary_op_tanh: return CALL(at::tanh_out(out, a));
    default: return nullptr;
  }
}

Call binary_call(uint32_t op) {
  switch (op) {
    case tc_binary_op_add: return CALL(at::add_out(out, a, b));
    case tc_binary_op_subtract: return CALL(at::sub_out(out, a, b));
    case tc_binary_op_multiply: return CALL(at::mul_out(out, a, b));
    case tc_binary_op_divide: return CALL(at::div_out(out, a, b));
    case tc_binary_op_maximum: return CALL(at::maximum_out(out, a, b));
    case tc_binary_op_minimum: return CALL(at::minimum_out(out, a, b));
    case tc_binary_op_copysign: return CALL(at::copysign_out(out, a, b));
    case tc_binary_op_squared_difference: return CALL(at::mse_loss_out(out, a, b, at::Reduction::None));
    case tc_binary_op_pow: return CALL(at::pow_out(out, a, b));
    default: return nullptr;  // prelu has no form that takes an output
  }
}

Call call_of(Kind kind, uint32_t op) {
  if (kind == Kind::fill) return CALL((void)a; out.fill_(p[0]));
  if (kind == Kind::copy) return CALL(out.copy_(a));
  if (kind == Kind::binary_scalar && op == tc_binary_op_pow) return CALL(at::pow_out(out, a, p[0]));
  return kind == Kind::unary ? unary_call(op) : binary_call(op);
}

}  // namespace

std::string start() {
  static c10::InferenceMode inference;
  return TORCH_VERSION " (" + at::get_cpu_capability() + ")";
}

void set_num_threads(int count) { at::set_num_threads(count); }

Loop operation(const Operation& work) {
  Call call = call_of(work.kind, work.op);
  if (!call) return {};
  std::vector<at::Scalar> params;
  for (tc_scalar scalar : work.scalars) params.push_back(scalar_of(scalar));
  std::vector<Tensor> inputs = tensors_of(work.inputs);
  if (work.kind == Kind::binary_scalar) inputs.push_back(wrapped_number(params[0]));
  inputs.resize(2);
  return [=, out = tensor_of(work.output)](size_t repetitions) mutable {
    try {
      for (size_t i = 0; i < repetitions; i++) call(out, inputs[0], inputs[1], params.data());
    } catch (const c10::Error& error) {
      throw Refused(error.what_without_backtrace());
    }
  };
}

Loop create_and_delete(const Dims& dims) {
  return repeat([dims, options = at::TensorOptions(at::kFloat)] { at::empty(dims, options); });
}

Loop resize(const Dims& larger, const Dims& smaller) {
  return repeat([=, tensor = at::empty(larger), shrinks = false]() mutable {
    tensor.resize_((shrinks = !shrinks) ? smaller : larger);
  });
}

Loop view(const Array& base, const Dims& dims, const Dims& strides) {
  return repeat([=, base = tensor_of(base)] { base.as_strided(dims, strides, 0); });
}

Loop grow(const Growth& work) {
  return repeat([work] {
    int64_t width = work.row.dims[0], num_rows = work.firsts.dims[0];
    Tensor table = at::empty({1, width});
    for (int64_t row = 0; row < num_rows; row++) {
      if (row == table.size(0)) {
        Tensor larger = at::empty({2 * row, width});
        larger.narrow(0, 0, row).copy_(table);
        table = larger;
      }
      memcpy(table.data_ptr<float>() + row * width, work.row.data, work.row.size);
    }
    tensor_of(work.firsts).copy_(table.narrow(0, 0, num_rows).select(1, 0));
  });
}

Loop foreach_add(const Arrays& sums, const Arrays& addends) {
  return repeat([sums = tensors_of(sums), addends = tensors_of(addends)] { at::_foreach_add_(sums, addends); });
}

Loop adamw(const AdamW& work) {
  // The step counts are views of one tensor, so that one call advances them all.
  Tensor counts = at::empty(work.parameters.size()).zero_();
  return repeat([counts, steps = counts.unbind(), parameters = tensors_of(work.parameters),
                 gradients = tensors_of(work.gradients), averages = tensors_of(work.averages),
                 square_averages = tensors_of(work.square_averages)] {
    counts.add_(1);
    at::_fused_adamw_(parameters, gradients, averages, square_averages, {}, steps, AdamW::learning_rate, AdamW::beta1,
                      AdamW::beta2, AdamW::weight_decay, AdamW::epsilon, false, false);
  });
}

Loop chain(const Chain& work) {
  std::vector<Call> calls;
  for (const Link& link : work.links) calls.push_back(call_of(link.kind, link.op));
  return repeat([calls, links = work.links, inputs = tensors_of(work.inputs), out = tensor_of(work.output)]() mutable {
    for (size_t i = 0; i < calls.size(); i++) calls[i](out, i == 0 ? inputs[0] : out, inputs[links[i].input], nullptr);
  });
}

}  // namespace libtorch
