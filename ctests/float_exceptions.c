// Finite operands with a finite result raise no exception that a host would trap.
#include <fenv.h>
#include <math.h>

#include "arrays.h"

enum { TRAPPED = FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO, LEN = 67 };

static const double magnitudes[] = {0, 1e-310, 1e-200, 1e-42, 1e-30, 1e-5, 0.5, 1, 2, 3, 13, 43, 88, 100, 700, 1e3, 1e5,
                                    1e10, 1e19, 1e30, 3e38, 1e100, 1e200, 1.7e308};
enum { NUM_VALUES = 2 * sizeof magnitudes / sizeof *magnitudes };

static double value_at(int index) { return index % 2 ? -magnitudes[index / 2] : magnitudes[index / 2]; }

// Whether the operator raises something, although its operands and its result are finite.
static bool raises(tc_operator_type type, uint32_t op, bool is_double, double a, double b) {
  union { float singles[LEN]; double doubles[LEN]; } data[3];
  tc_array arrays[3];
  const int64_t len = LEN;
  if (!is_double && fmax(fabs(a), fabs(b)) > 3e38) return false;
  for (int array = 0; array < 3; array++) {
    arrays[array] = (tc_array){data + array, sizeof *data, is_double ? tc_datatype_fp64 : tc_datatype_fp32, 0, 1, &len, NULL};
    for (int index = 0; index < LEN; index++) {
      if (is_double) data[array].doubles[index] = array ? b : a;
      else data[array].singles[index] = (float)(array ? b : a);
    }
  }
  const bool is_unary = type == tc_operator_type_unary;
  const size_t num_params = !is_unary ? 0 : op == tc_unary_op_clamp ? 2 : op == tc_unary_op_elu || op == tc_unary_op_leaky_relu;
  const tc_scalar params[] = {tc_scalar_float(0.5), tc_scalar_float(6)};
  const tc_operator tried = {.struct_size = sizeof tried, .type = type, .op = op, .num_params = num_params, .params = params};
  feclearexcept(FE_ALL_EXCEPT);
  const tc_status status = tc_run_operator(&tried, is_unary ? 1 : 2, arrays, 1, arrays + 2, 0, NULL);
  const int raised = fetestexcept(TRAPPED);
  CHECK(status == tc_status_success || status == tc_status_unsupported_parameter);
  if (!raised || !isfinite(is_double ? data[2].doubles[0] : data[2].singles[0])) return false;
  printf("%s %u of %s %g, %g raises %#x\n", is_unary ? "unary" : "binary", op, is_double ? "fp64" : "fp32", a, b, raised);
  return true;
}

TEST(unary_operators_raise_nothing) {
  for (uint32_t op = tc_unary_op_abs; op <= tc_unary_op_is_infinite; op++) {
    for (int turn = 0; turn < 2 * NUM_VALUES; turn++) CHECK(!raises(tc_operator_type_unary, op, turn % 2, value_at(turn / 2), 0));
  }
}

TEST(binary_operators_raise_nothing) {
  for (uint32_t op = tc_binary_op_add; op <= tc_binary_op_atan2; op++) {
    for (int turn = 0; turn < 2 * NUM_VALUES * NUM_VALUES; turn++) {
      CHECK(!raises(tc_operator_type_binary, op, turn % 2, value_at(turn / 2 % NUM_VALUES), value_at(turn / 2 / NUM_VALUES)));
    }
  }
}

TEST(an_activation_of_negative_infinity_is_its_limit) {
  const tc_unary_op ops[] = {tc_unary_op_gelu, tc_unary_op_approxgelu, tc_unary_op_silu, tc_unary_op_hardswish};
  for (int index = 0; index < 4; index++) {
    float x[] = {-INFINITY, INFINITY, NAN};
    OK(tc_run_operator(OPERATOR(unary, .op = ops[index]), ARRAYS(ARRAY(x, fp32, 3)), ARRAYS(ARRAY(x, fp32, 3)), 0, NULL));
    CHECK(HOLDS(x, float, -0.0f, INFINITY) && isnan(x[2]));
  }
}
