#include "operators.hpp"

#include <algorithm>

#include "contestants.hpp"
#include "text.hpp"

const std::vector<Operator>& all_operators() {
  constexpr Range any{-8, 8}, positive{1, 8};
  using enum Operator::Datatypes;
  using enum Operator::Result;
#define UNARY(name) #name, Kind::unary, tc_unary_op_##name
#define BINARY(name) #name, Kind::binary, tc_binary_op_##name
  static const std::vector<Operator> operators = {
      {UNARY(abs), numbers, exact, any},
      {UNARY(approxgelu), floats, approximate, {-3, 3}},
      {UNARY(bankers_rounding), floats, exact, any},
      {UNARY(ceiling), floats, exact, any},
      {UNARY(clamp), numbers, exact, any, {tc_scalar_int(1), tc_scalar_int(6)}},
      {UNARY(cosine), floats, approximate, any},
      {UNARY(elu), floats, approximate, any, {tc_scalar_float(1)}},
      {UNARY(exp), floats, approximate, any},
      {UNARY(floor), floats, exact, any},
      {UNARY(gelu), floats, approximate, {-3, 3}},
      {UNARY(hardswish), floats, approximate, any},
      {UNARY(leaky_relu), floats, exact, any, {tc_scalar_float(0.125)}},
      {UNARY(log), floats, approximate, positive},
      {UNARY(negate), numbers, exact, any},
      {UNARY(reciprocal), floats, exact, positive},
      {UNARY(reciprocal_square_root), floats, approximate, positive},
      {UNARY(relu), numbers, exact, any},
      {UNARY(sigmoid), floats, approximate, any},
      {UNARY(silu), floats, approximate, any},
      {UNARY(sine), floats, approximate, any},
      {UNARY(square), numbers, exact, any},
      {UNARY(square_root), floats, approximate, positive},
      {UNARY(tanh), floats, approximate, any},
      {UNARY(erf), floats, approximate, {-3, 3}},
      {UNARY(exp_minus_one), floats, approximate, any},
      {UNARY(log_one_plus), floats, approximate, {0, 8}},
      {UNARY(truncate), floats, exact, any},
      {UNARY(sign), numbers, exact, any},
      {UNARY(logical_not), numbers, boolean, any},
      {UNARY(bitwise_not), integers, exact, any},
      {UNARY(is_nan), floats, boolean, any},
      {UNARY(is_infinite), floats, boolean, any},
      {BINARY(add), numbers, exact, any},
      {BINARY(subtract), numbers, exact, any},
      {BINARY(multiply), numbers, exact, any},
      {BINARY(divide), numbers, exact, positive},
      {BINARY(maximum), numbers, exact, any},
      {BINARY(minimum), numbers, exact, any},
      {BINARY(copysign), floats, exact, any},
      {BINARY(squared_difference), floats, exact, any},
      {BINARY(prelu), floats, exact, any},
      {BINARY(pow), numbers, approximate, {1, 4}},
      {BINARY(equal), numbers, boolean, any},
      {BINARY(not_equal), numbers, boolean, any},
      {BINARY(less), numbers, boolean, any},
      {BINARY(less_equal), numbers, boolean, any},
      {BINARY(greater), numbers, boolean, any},
      {BINARY(greater_equal), numbers, boolean, any},
      {BINARY(logical_and), numbers, boolean, any},
      {BINARY(logical_or), numbers, boolean, any},
      {BINARY(logical_xor), numbers, boolean, any},
      {BINARY(bitwise_and), integers, exact, any},
      {BINARY(bitwise_or), integers, exact, any},
      {BINARY(bitwise_xor), integers, exact, any},
      {BINARY(shift_left), integers, exact, {0, 7}},
      {BINARY(shift_right), integers, exact, {0, 7}},
      {BINARY(floor_divide), numbers, exact, {1, 100}},
      {BINARY(truncating_divide), numbers, exact, {1, 100}},
      {BINARY(floor_remainder), numbers, exact, {1, 100}},
      {BINARY(truncating_remainder), numbers, exact, {1, 100}},
      {BINARY(atan2), floats, approximate, any},
  };
  return operators;
}

const Operator& operator_named(const std::string& name) {
  for (const Operator& candidate : all_operators()) {
    if (name == candidate.name) return candidate;
  }
  throw std::logic_error("no operator is named " + name);
}

tc_datatype result_datatype(const Operator& op, const Arrays& inputs) {
  if (op.result == Operator::boolean) return tc_datatype_bool;
  tc_datatype result = inputs[0].datatype;
  check(tc_promote_datatypes(result, inputs.back().datatype, &result));
  if (op.kind == Kind::unary && op.op == tc_unary_op_square && result == tc_datatype_bool) return tc_datatype_int64;
  if (op.kind == Kind::unary || result >= tc_datatype_fp16) return result;
  bool has_float_scalar = !op.params.empty() && op.params[0].kind == tc_scalar_kind_float;
  if (op.op == tc_binary_op_divide || has_float_scalar) return tc_datatype_fp32;
  return result == tc_datatype_bool && op.kind == Kind::binary_scalar ? tc_datatype_int64 : result;
}

void check_that_no_operator_is_missing() {
  constexpr uint32_t bound = 256;
  for (Kind kind : {Kind::unary, Kind::binary}) {
    for (uint32_t op = 0; op < bound; op++) {
      bool is_listed =
          std::ranges::any_of(all_operators(), [&](auto& row) { return row.kind == kind && row.op == op; });
      bool is_copy = kind == Kind::unary && op == tc_unary_op_convert;
      if (is_listed || is_copy || !ours::has_operator(kind, op)) continue;
      throw std::logic_error(text("operators.cpp lacks %s operator %u", kind == Kind::unary ? "unary" : "binary", op));
    }
  }
}
