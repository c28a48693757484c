#include "operators.hpp"

const std::vector<Operator>& all_operators() {
  constexpr Range any{-8, 8}, positive{1, 8};
  enum : bool { floats, integers };
  enum : bool { exact, approximate };
#define UNARY(name) #name, Kind::unary, tc_unary_op_##name
#define BINARY(name) #name, Kind::binary, tc_binary_op_##name
  static const std::vector<Operator> operators = {
      {UNARY(abs), integers, exact, any, {}},
      {UNARY(approxgelu), floats, approximate, {-3, 3}, {}},
      {UNARY(bankers_rounding), floats, exact, any, {}},
      {UNARY(ceiling), floats, exact, any, {}},
      {UNARY(clamp), integers, exact, any, {tc_scalar_int(1), tc_scalar_int(6)}},
      {UNARY(cosine), floats, approximate, any, {}},
      {UNARY(elu), floats, approximate, any, {tc_scalar_float(1)}},
      {UNARY(exp), floats, approximate, any, {}},
      {UNARY(floor), floats, exact, any, {}},
      {UNARY(gelu), floats, approximate, {-3, 3}, {}},
      {UNARY(hardswish), floats, approximate, any, {}},
      {UNARY(leaky_relu), floats, exact, any, {tc_scalar_float(0.125)}},
      {UNARY(log), floats, approximate, positive, {}},
      {UNARY(negate), integers, exact, any, {}},
      {UNARY(reciprocal), floats, exact, positive, {}},
      {UNARY(reciprocal_square_root), floats, approximate, positive, {}},
      {UNARY(relu), integers, exact, any, {}},
      {UNARY(sigmoid), floats, approximate, any, {}},
      {UNARY(silu), floats, approximate, any, {}},
      {UNARY(sine), floats, approximate, any, {}},
      {UNARY(square), integers, exact, any, {}},
      {UNARY(square_root), floats, approximate, positive, {}},
      {UNARY(tanh), floats, approximate, any, {}},
      {BINARY(add), integers, exact, any, {}},
      {BINARY(subtract), integers, exact, any, {}},
      {BINARY(multiply), integers, exact, any, {}},
      {BINARY(divide), integers, exact, positive, {}},
      {BINARY(maximum), integers, exact, any, {}},
      {BINARY(minimum), integers, exact, any, {}},
      {BINARY(copysign), floats, exact, any, {}},
      {BINARY(squared_difference), floats, exact, any, {}},
      {BINARY(prelu), floats, exact, any, {}},
      {BINARY(pow), integers, approximate, {1, 4}, {}},
  };
  return operators;
}

const Operator& operator_named(const std::string& name) {
  for (const Operator& candidate : all_operators()) {
    if (name == candidate.name) return candidate;
  }
  throw std::logic_error("no operator is named " + name);
}
