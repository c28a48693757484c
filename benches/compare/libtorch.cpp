// libtorch's side of tensors, lists, and the unary and binary functions.
#include "libtorch.hpp"

#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/abs.h>
#include <ATen/ops/add.h>
#include <ATen/ops/atan2.h>
#include <ATen/ops/bitwise_and.h>
#include <ATen/ops/bitwise_left_shift.h>
#include <ATen/ops/bitwise_not.h>
#include <ATen/ops/bitwise_or.h>
#include <ATen/ops/bitwise_right_shift.h>
#include <ATen/ops/bitwise_xor.h>
#include <ATen/ops/ceil.h>
#include <ATen/ops/clamp.h>
#include <ATen/ops/clamp_min.h>
#include <ATen/ops/copysign.h>
#include <ATen/ops/cos.h>
#include <ATen/ops/div.h>
#include <ATen/ops/elu.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/eq.h>
#include <ATen/ops/erf.h>
#include <ATen/ops/exp.h>
#include <ATen/ops/expm1.h>
#include <ATen/ops/floor.h>
#include <ATen/ops/floor_divide.h>
#include <ATen/ops/fmod.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/ge.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/gt.h>
#include <ATen/ops/hardswish.h>
#include <ATen/ops/isinf.h>
#include <ATen/ops/le.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/log.h>
#include <ATen/ops/log1p.h>
#include <ATen/ops/logical_and.h>
#include <ATen/ops/logical_not.h>
#include <ATen/ops/logical_or.h>
#include <ATen/ops/logical_xor.h>
#include <ATen/ops/lt.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/minimum.h>
#include <ATen/ops/mse_loss.h>
#include <ATen/ops/mul.h>
#include <ATen/ops/ne.h>
#include <ATen/ops/neg.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/reciprocal.h>
#include <ATen/ops/remainder.h>
#include <ATen/ops/round.h>
#include <ATen/ops/rsqrt.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/sigmoid.h>
#include <ATen/ops/sign.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/sin.h>
#include <ATen/ops/sqrt.h>
#include <ATen/ops/sub.h>
#include <ATen/ops/tanh.h>
#include <ATen/ops/trunc.h>
#include <c10/core/InferenceMode.h>
#include <torch/version.h>

#include <cstring>

namespace libtorch {
namespace {

at::ScalarType scalar_type(tc_datatype datatype) {
  switch (datatype) {
    case tc_datatype_bool: return at::kBool;
    case tc_datatype_uint8: return at::kByte;
    case tc_datatype_uint16: return at::kUInt16;
    case tc_datatype_uint32: return at::kUInt32;
    case tc_datatype_uint64: return at::kUInt64;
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
    case tc_unary_op_erf: return CALL(at::erf_out(out, a));
    case tc_unary_op_exp_minus_one: return CALL(at::expm1_out(out, a));
    case tc_unary_op_log_one_plus: return CALL(at::log1p_out(out, a));
    case tc_unary_op_truncate: return CALL(at::trunc_out(out, a));
    case tc_unary_op_sign: return CALL(at::sign_out(out, a));
    case tc_unary_op_logical_not: return CALL(at::logical_not_out(out, a));
    case tc_unary_op_bitwise_not: return CALL(at::bitwise_not_out(out, a));
    case tc_unary_op_is_nan: return CALL(at::ne_out(out, a, a));  // isnan_out goes through a temporary
    case tc_unary_op_is_infinite: return CALL(out = at::isinf(a));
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
    case tc_binary_op_equal: return CALL(at::eq_out(out, a, b));
    case tc_binary_op_not_equal: return CALL(at::ne_out(out, a, b));
    case tc_binary_op_less: return CALL(at::lt_out(out, a, b));
    case tc_binary_op_less_equal: return CALL(at::le_out(out, a, b));
    case tc_binary_op_greater: return CALL(at::gt_out(out, a, b));
    case tc_binary_op_greater_equal: return CALL(at::ge_out(out, a, b));
    case tc_binary_op_logical_and: return CALL(at::logical_and_out(out, a, b));
    case tc_binary_op_logical_or: return CALL(at::logical_or_out(out, a, b));
    case tc_binary_op_logical_xor: return CALL(at::logical_xor_out(out, a, b));
    case tc_binary_op_bitwise_and: return CALL(at::bitwise_and_out(out, a, b));
    case tc_binary_op_bitwise_or: return CALL(at::bitwise_or_out(out, a, b));
    case tc_binary_op_bitwise_xor: return CALL(at::bitwise_xor_out(out, a, b));
    case tc_binary_op_shift_left: return CALL(at::bitwise_left_shift_out(out, a, b));
    case tc_binary_op_shift_right: return CALL(at::bitwise_right_shift_out(out, a, b));
    case tc_binary_op_floor_divide: return CALL(at::floor_divide_out(out, a, b));
    case tc_binary_op_floor_remainder: return CALL(at::remainder_out(out, a, b));
    case tc_binary_op_truncating_remainder: return CALL(at::fmod_out(out, a, b));
    case tc_binary_op_atan2: return CALL(at::atan2_out(out, a, b));
    case tc_binary_op_truncating_divide: return CALL(at::div_out(out, a, b, "trunc"));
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

Tensor tensor_of(const Array& array) {
  return at::from_blob(array.data, array.dims, array.strides, scalar_type(array.datatype));
}

std::vector<Tensor> tensors_of(const Arrays& arrays) {
  std::vector<Tensor> tensors;
  for (const Array& array : arrays) tensors.push_back(tensor_of(array));
  return tensors;
}

std::vector<at::Scalar> scalars_of(const std::vector<tc_scalar>& scalars) {
  std::vector<at::Scalar> converted;
  for (tc_scalar scalar : scalars) {
    converted.push_back(scalar.kind == tc_scalar_kind_float ? at::Scalar(scalar.real) : at::Scalar(scalar.integer));
  }
  return converted;
}

std::string start() {
  static c10::InferenceMode inference;
  // It warns that quantized tensors are deprecated, in the middle of a table.
  static struct : c10::WarningHandler {
    void process(const c10::Warning&) override {}
  } silence;
  c10::WarningUtils::set_warning_handler(&silence);
  return TORCH_VERSION " (" + at::get_cpu_capability() + ")";
}

void set_num_threads(int count) { at::set_num_threads(count); }

Loop operation(const Operation& work) {
  if (work.is_general()) return general_operation(work);
  Call call = call_of(work.kind, work.op);
  if (!call) return {};
  std::vector<at::Scalar> params = scalars_of(work.scalars);
  std::vector<Tensor> inputs = tensors_of(work.inputs);
  if (work.kind == Kind::binary_scalar) inputs.push_back(wrapped_number(params[0]));
  inputs.resize(2);
  return loop_into(work.output, [=](Tensor& out) { call(out, inputs[0], inputs[1], params.data()); });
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
