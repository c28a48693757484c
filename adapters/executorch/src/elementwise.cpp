// Arithmetic, comparisons, activations and where.

#include "table.hpp"

namespace tensorcore::executorch {
namespace {

Operator unary_op(uint32_t op) { return Operator(tc_operator_type_unary, op); }
Operator binary_op(uint32_t op) { return Operator(tc_operator_type_binary, op); }

// The stock kernels promote a tensor without dims like any other, and the library, as PyTorch, does not.
void promote_equally(Array& a, Array& b) {
  if (a.datatype != b.datatype && (a.rank == 0) != (b.rank == 0)) (a.rank == 0 ? a : b).insert(0);
}

// Sizes the output and runs. Most calls have operands of the output's shape or without dims, and need no inference.
bool combine(Call& call, const Operator& op, Array& a, Array& b, Output& out) {
  const bool is_sized = (a.has_shape(out.shape()) && (b.rank == 0 || b.has_shape(out.shape()))) ||
                        (a.rank == 0 && b.has_shape(out.shape()));
  promote_equally(a, b);
  return is_sized ? call.run(op, {a, b}, out) : call.apply(op, {a, b}, out);
}

bool map(Call& call, const Operator& op, const Array& x, Output& out) {
  return call.resize(out, x.shape()) && call.run(op, {x}, out);
}

// An export gives each output the datatype that PyTorch would. The stock kernels differ on any other, so the
// conversions below leave it to them.
bool is_promoted(const Array& a, const Array& b, const Array& out) {
  if (a.datatype == b.datatype) return out.datatype == a.datatype;
  tc_datatype promoted;
  if (a.is(kComplex) || b.is(kComplex) ||
      tc_promote_datatypes(a.datatype, b.datatype, &promoted) != tc_status_success) {
    return false;
  }
  // As for fp16 times an fp32 without dims.
  const bool is_narrowed =
      out.is(kFloats) && ((b.rank == 0 && out.datatype == a.datatype) || (a.rank == 0 && out.datatype == b.datatype));
  return out.datatype == promoted || is_narrowed;
}

bool is_promoted(const Array& a, const tc_scalar& b, const Array& out) {
  if (is_float(b) && !a.is(kFloats)) return out.datatype == tc_datatype_fp32;
  return out.datatype == (a.is(kBool) && !is_bool(b) ? tc_datatype_int64 : a.datatype);
}

bool is_float_of(const Array& x, const Array& out) {
  return out.datatype == (x.is(kFloats) ? x.datatype : tc_datatype_fp32);
}

// ---- One input

bool unary(Call& call, Array x, Output out) {
  return x.datatype == out.datatype && map(call, unary_op(call.op()), x, out);
}
bool to_float(Call& call, Array x, Output out) { return is_float_of(x, out) && map(call, unary_op(call.op()), x, out); }
bool to_bool(Call& call, Array x, Output out) { return out.is(kBool) && map(call, unary_op(call.op()), x, out); }

bool gelu(Call& call, Array x, std::string_view approximation, Output out) {
  return x.datatype == out.datatype && (approximation == "none" || approximation == "tanh") &&
         map(call, unary_op(approximation == "none" ? tc_unary_op_gelu : tc_unary_op_approxgelu), x, out);
}

bool leaky_relu(Call& call, Array x, tc_scalar slope, Output out) {
  return x.datatype == out.datatype && map(call, unary_op(tc_unary_op_leaky_relu).with(slope), x, out);
}

bool elu(Call& call, Array x, tc_scalar alpha, tc_scalar scale, tc_scalar input_scale, Output out) {
  return x.datatype == out.datatype && value_of(scale) == 1 && value_of(input_scale) == 1 &&
         map(call, unary_op(tc_unary_op_elu).with(alpha), x, out);
}

bool clamp(Call& call, Array x, optional<tc_scalar> least, optional<tc_scalar> greatest, Output out) {
  const auto suits = [&](const optional<tc_scalar>& bound) { return !bound || holds(x.datatype, *bound); };
  if (x.datatype != out.datatype || !suits(least) || !suits(greatest)) return false;
  if (least && greatest) return map(call, unary_op(tc_unary_op_clamp).with(Scalars({*least, *greatest})), x, out);
  if (least) return map(call, binary_op(tc_binary_op_maximum).with(*least), x, out);
  return greatest && map(call, binary_op(tc_binary_op_minimum).with(*greatest), x, out);
}

bool glu(Call& call, Array x, int64_t axis, Output out) {
  if (x.datatype != out.datatype || !resolve(axis, x.rank) || x.dims[axis] % 2 != 0) return false;
  const int64_t half = x.dims[axis] / 2;
  Array gate = x;
  return map(call, unary_op(tc_unary_op_sigmoid), gate.narrow(axis, half, half), out) &&
         call.run(binary_op(tc_binary_op_multiply), {x.narrow(axis, 0, half), out}, out);
}

// ---- Two inputs

bool binary(Call& call, Array a, Array b, Output out) {
  return is_promoted(a, b, out) && combine(call, binary_op(call.op()), a, b, out);
}

bool binary_scalar(Call& call, Array a, tc_scalar b, Output out) {
  return is_promoted(a, b, out) && map(call, binary_op(call.op()).with(b), a, out);
}

bool compare(Call& call, Array a, Array b, Output out) {
  // The stock kernels compare a float with any other datatype in fp32, which is not always the promoted one.
  const auto agrees = [](const Array& x) { return x.is(kBool | kIntegers | set_of(tc_datatype_fp32)); };
  return out.is(kBool) && (a.datatype == b.datatype || (agrees(a) && agrees(b))) &&
         combine(call, binary_op(call.op()), a, b, out);
}

bool compare_scalar(Call& call, Array a, tc_scalar b, Output out) {
  return out.is(kBool) && map(call, binary_op(call.op()).with(b), a, out);
}

bool logical(Call& call, Array a, Array b, Output out) {
  return out.is(kBool) && combine(call, binary_op(call.op()), a, b, out);
}

bool float_binary(Call& call, Array a, Array b, Output out) {
  const bool is_usual =
      a.is(kFloats | kComplex) || b.is(kFloats | kComplex) ? is_promoted(a, b, out) : out.datatype == tc_datatype_fp32;
  return is_usual && combine(call, binary_op(call.op()), a, b, out);
}

bool divide_scalar(Call& call, Array a, tc_scalar b, Output out) {
  return is_float_of(a, out) && map(call, binary_op(tc_binary_op_divide).with(real(value_of(b))), a, out);
}

bool suits_alpha(const tc_scalar& alpha, const Array& out) {
  return !is_bool(alpha) && (!is_float(alpha) || out.is(kFloats | kComplex));
}

// As the output's datatype multiplies: only integers wrap.
tc_scalar times(const tc_scalar& a, const tc_scalar& b, const Array& out) {
  if (out.is(kFloats | kComplex)) return real(value_of(a) * value_of(b));
  return integer(static_cast<int64_t>(static_cast<uint64_t>(a.integer) * static_cast<uint64_t>(b.integer)));
}

// `a + alpha * b` or `a - alpha * b`.
bool accumulate(Call& call, Array& a, Array& b, const tc_scalar& alpha, Output& out) {
  if (!suits_alpha(alpha, out)) return false;
  if (value_of(alpha) == 1) return combine(call, binary_op(call.op()), a, b, out);
  const tc_scalar factor = times(alpha, integer(call.op() == tc_binary_op_add ? 1 : -1), out);
  return holds(widened(out.datatype), alpha) &&
         combine(call, Operator(tc_operator_type_add_scaled).with(factor), a, b, out);
}

bool add(Call& call, Array a, Array b, tc_scalar alpha, Output out) {
  return is_promoted(a, b, out) && accumulate(call, a, b, alpha, out);
}

bool add_scalar(Call& call, Array a, tc_scalar b, tc_scalar alpha, Output out) {
  const bool is_plain = value_of(alpha) == 1;
  return a.datatype == out.datatype && is_promoted(a, b, out) && suits_alpha(alpha, out) &&
         (is_plain || holds(widened(out.datatype), alpha)) &&
         map(call, binary_op(call.op()).with(is_plain ? b : times(b, alpha, out)), a, out);
}

bool subtract_from_scalar(Call& call, Array a, tc_scalar b, tc_scalar alpha, Output out) {
  Constant minuend(b, widened(out.datatype));
  return is_promoted(a, b, out) && minuend.present() && accumulate(call, minuend, a, alpha, out);
}

bool power_of_scalar(Call& call, tc_scalar base, Array exponent, Output out) {
  Constant constant(base, widened(out.datatype));
  return is_promoted(exponent, base, out) && constant.present() &&
         combine(call, binary_op(tc_binary_op_pow), constant, exponent, out);
}

// The library gives 0 for an integer over 0, where ExecuTorch and PyTorch fail.
bool divide_whole(Call& call, uint32_t op, Array& a, Array& b, Output& out) {
  if (!is_promoted(a, b, out)) return false;
  if (out.is(kIntegers)) {
    bool has_no_zero = false;
    if (!call.look(Operator(tc_operator_type_reduce, tc_reduce_op_all), b, Array(&has_no_zero, tc_datatype_bool)))
      return false;
    if (!has_no_zero) return call.fail("an integer is divided by 0");
  }
  return combine(call, binary_op(op), a, b, out);
}

bool divide_whole(Call& call, uint32_t op, Array& a, const tc_scalar& b, Output& out) {
  if (!is_promoted(a, b, out) || !holds(widened(out.datatype), b)) return false;
  if (out.is(kIntegers) && b.integer == 0) return call.fail("an integer is divided by 0");
  return map(call, binary_op(op).with(b), a, out);
}

template <typename Divisor>
bool divide(Call& call, Array a, Divisor b, Output out) {
  return divide_whole(call, call.op(), a, b, out);
}

template <typename Divisor>
bool divide_by_mode(Call& call, Array a, Divisor b, optional<std::string_view> mode, Output out) {
  if (!mode) {
    if constexpr (std::is_same_v<Divisor, Array>)
      return float_binary(call, a, b, out);
    else
      return divide_scalar(call, a, b, out);
  }
  return (mode == "floor" || mode == "trunc") &&
         divide_whole(call, mode == "floor" ? tc_binary_op_floor_divide : tc_binary_op_truncating_divide, a, b, out);
}

// ---- Three inputs

bool choose(Call& call, const Array& condition, const Array& a, const Array& b, Output& out) {
  const Operator op(tc_operator_type_where);
  const auto is_sized = [&](const Array& x) { return x.rank == 0 || x.has_shape(out.shape()); };
  if (!condition.is(kBool)) return false;
  if (condition.has_shape(out.shape()) && is_sized(a) && is_sized(b)) return call.run(op, {condition, a, b}, out);
  return call.apply(op, {condition, a, b}, out);
}

bool where(Call& call, Array condition, Array a, Array b, Output out) {
  promote_equally(a, b);
  return is_promoted(a, b, out) && choose(call, condition, a, b, out);
}

bool masked_fill(Call& call, Array x, Array mask, tc_scalar value, Output out) {
  const Constant constant(value, x.datatype);
  return x.datatype == out.datatype && constant.present() && choose(call, mask, constant, x, out);
}

bool clamp_by_tensors(Call& call, Array x, OptionalArray least, OptionalArray greatest, Output out) {
  const auto suits = [&](const Array& array) { return !array.present() || array.datatype == out.datatype; };
  if (!suits(x) || !suits(least) || !suits(greatest)) return false;
  if (!greatest.present()) return least.present() && combine(call, binary_op(tc_binary_op_maximum), x, least, out);
  if (!least.present()) return combine(call, binary_op(tc_binary_op_minimum), x, greatest, out);
  // The second step reads the output, so its bound must not enlarge it, nor lie in it.
  return greatest.data != out.data && Array(greatest).expand(x.shape()) &&
         combine(call, binary_op(tc_binary_op_maximum), x, least, out) &&
         call.run(binary_op(tc_binary_op_minimum), {out, greatest}, out);
}

constexpr Conversion kConversions[] = {
    {"aten::abs.out", by<unary>, tc_unary_op_abs, kNumbers},
    {"aten::bitwise_not.out", by<unary>, tc_unary_op_bitwise_not, kBool | kIntegers},
    {"aten::ceil.out", by<unary>, tc_unary_op_ceiling, kNumbers},
    {"aten::floor.out", by<unary>, tc_unary_op_floor, kNumbers},
    {"aten::neg.out", by<unary>, tc_unary_op_negate, kNumbers},
    {"aten::relu.out", by<unary>, tc_unary_op_relu, kNumbers},
    {"aten::round.out", by<unary>, tc_unary_op_bankers_rounding, kNumbers},
    {"aten::sign.out", by<unary>, tc_unary_op_sign, kNumbers},
    {"aten::trunc.out", by<unary>, tc_unary_op_truncate, kNumbers},
    {"aten::cos.out", by<to_float>, tc_unary_op_cosine},
    {"aten::erf.out", by<to_float>, tc_unary_op_erf},
    {"aten::exp.out", by<to_float>, tc_unary_op_exp},
    {"aten::expm1.out", by<to_float>, tc_unary_op_exp_minus_one},
    {"aten::log.out", by<to_float>, tc_unary_op_log},
    {"aten::log1p.out", by<to_float>, tc_unary_op_log_one_plus},
    {"aten::reciprocal.out", by<to_float>, tc_unary_op_reciprocal},
    {"aten::rsqrt.out", by<to_float>, tc_unary_op_reciprocal_square_root},
    {"aten::sigmoid.out", by<to_float>, tc_unary_op_sigmoid},
    {"aten::sin.out", by<to_float>, tc_unary_op_sine},
    {"aten::sqrt.out", by<to_float>, tc_unary_op_square_root},
    {"aten::tanh.out", by<to_float>, tc_unary_op_tanh},
    {"aten::isinf.out", by<to_bool>, tc_unary_op_is_infinite},
    {"aten::isnan.out", by<to_bool>, tc_unary_op_is_nan},
    {"aten::logical_not.out", by<to_bool>, tc_unary_op_logical_not},
    {"aten::clamp.out", by<clamp>, 0, kNumbers},
    {"aten::clamp.Tensor_out", by<clamp_by_tensors>},
    {"aten::hardtanh.out", by<clamp>, 0, kNumbers},
    {"aten::elu.out", by<elu>, 0, kFloats},
    {"aten::gelu.out", by<gelu>, 0, kFloats},
    {"aten::glu.out", by<glu>, 0, kFloats},
    {"aten::leaky_relu.out", by<leaky_relu>, 0, kFloats},

    {"aten::add.out", by<add>, tc_binary_op_add, kReal | kComplex},
    {"aten::add.Scalar_out", by<add_scalar>, tc_binary_op_add, kNumbers},
    {"aten::sub.out", by<add>, tc_binary_op_subtract, kNumbers},
    {"aten::sub.Scalar_out", by<add_scalar>, tc_binary_op_subtract, kNumbers},
    {"aten::rsub.Scalar_out", by<subtract_from_scalar>, tc_binary_op_subtract, kNumbers},
    {"aten::mul.out", by<binary>, tc_binary_op_multiply, kReal | kComplex},
    {"aten::mul.Scalar_out", by<binary_scalar>, tc_binary_op_multiply},
    {"aten::div.out", by<float_binary>, tc_binary_op_divide, kReal | kComplex},
    {"aten::div.Scalar_out", by<divide_scalar>},
    {"aten::div.out_mode", by<divide_by_mode<Array>>, tc_binary_op_divide, kNumbers},
    {"aten::div.Scalar_mode_out", by<divide_by_mode<tc_scalar>>, 0, kNumbers},
    {"aten::floor_divide.out", by<divide<Array>>, tc_binary_op_floor_divide, kNumbers},
    {"aten::fmod.Tensor_out", by<divide<Array>>, tc_binary_op_truncating_remainder, kNumbers},
    {"aten::fmod.Scalar_out", by<divide<tc_scalar>>, tc_binary_op_truncating_remainder, kNumbers},
    {"aten::remainder.Tensor_out", by<divide<Array>>, tc_binary_op_floor_remainder, kNumbers},
    {"aten::remainder.Scalar_out", by<divide<tc_scalar>>, tc_binary_op_floor_remainder, kNumbers},
    {"aten::atan2.out", by<float_binary>, tc_binary_op_atan2},
    {"aten::maximum.out", by<binary>, tc_binary_op_maximum},
    {"aten::minimum.out", by<binary>, tc_binary_op_minimum},
    {"aten::pow.Tensor_Tensor_out", by<binary>, tc_binary_op_pow, kNumbers},
    {"aten::pow.Tensor_Scalar_out", by<binary_scalar>, tc_binary_op_pow, kNumbers},
    {"aten::pow.Scalar_out", by<power_of_scalar>, 0, kNumbers},

    {"aten::bitwise_and.Tensor_out", by<binary>, tc_binary_op_bitwise_and, kBool | kIntegers},
    {"aten::bitwise_and.Scalar_out", by<binary_scalar>, tc_binary_op_bitwise_and, kBool | kIntegers},
    {"aten::bitwise_or.Tensor_out", by<binary>, tc_binary_op_bitwise_or, kBool | kIntegers},
    {"aten::bitwise_or.Scalar_out", by<binary_scalar>, tc_binary_op_bitwise_or, kBool | kIntegers},
    {"aten::bitwise_xor.Tensor_out", by<binary>, tc_binary_op_bitwise_xor, kBool | kIntegers},
    {"aten::bitwise_xor.Scalar_out", by<binary_scalar>, tc_binary_op_bitwise_xor, kBool | kIntegers},
    {"aten::bitwise_left_shift.Tensor_out", by<binary>, tc_binary_op_shift_left, kIntegers},
    {"aten::bitwise_left_shift.Tensor_Scalar_out", by<binary_scalar>, tc_binary_op_shift_left, kIntegers},
    {"aten::bitwise_right_shift.Tensor_out", by<binary>, tc_binary_op_shift_right, kIntegers},
    {"aten::bitwise_right_shift.Tensor_Scalar_out", by<binary_scalar>, tc_binary_op_shift_right, kIntegers},
    {"aten::logical_and.out", by<logical>, tc_binary_op_logical_and},
    {"aten::logical_or.out", by<logical>, tc_binary_op_logical_or},
    {"aten::logical_xor.out", by<logical>, tc_binary_op_logical_xor},

    {"aten::eq.Tensor_out", by<compare>, tc_binary_op_equal},
    {"aten::eq.Scalar_out", by<compare_scalar>, tc_binary_op_equal},
    {"aten::ne.Tensor_out", by<compare>, tc_binary_op_not_equal},
    {"aten::ne.Scalar_out", by<compare_scalar>, tc_binary_op_not_equal},
    {"aten::lt.Tensor_out", by<compare>, tc_binary_op_less},
    {"aten::lt.Scalar_out", by<compare_scalar>, tc_binary_op_less},
    {"aten::le.Tensor_out", by<compare>, tc_binary_op_less_equal},
    {"aten::le.Scalar_out", by<compare_scalar>, tc_binary_op_less_equal},
    {"aten::gt.Tensor_out", by<compare>, tc_binary_op_greater},
    {"aten::gt.Scalar_out", by<compare_scalar>, tc_binary_op_greater},
    {"aten::ge.Tensor_out", by<compare>, tc_binary_op_greater_equal},
    {"aten::ge.Scalar_out", by<compare_scalar>, tc_binary_op_greater_equal},

    {"aten::where.self_out", by<where>},
    {"aten::masked_fill.Scalar_out", by<masked_fill>},
};

}  // namespace

Table elementwise_conversions() { return kConversions; }

}  // namespace tensorcore::executorch
