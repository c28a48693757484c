// Reductions, cumulative sums, softmax and the norms, on the caller's arrays.
#include <fenv.h>
#include <math.h>

#include "tensors.h"

// A contiguous array on a C array, as in `ARRAY(fp32, values, 2, 3)`.
#define ARRAY(type, values, ...) \
  ((tc_array){(void*)(values), sizeof(values), tc_datatype_##type, 0, DIMS(__VA_ARGS__), NULL})
#define SCALAR(type, value) ((tc_array){&(value), sizeof(value), tc_datatype_##type, 0, 0, NULL, NULL})
#define ARRAYS(...) sizeof((tc_array[]){__VA_ARGS__}) / sizeof(tc_array), ((tc_array[]){__VA_ARGS__})
#define ABSENT ((tc_array){0})

#define OPERATOR(name, ...) (&(tc_operator){.struct_size = sizeof(tc_operator), .type = tc_operator_type_##name, __VA_ARGS__})
#define REDUCE(name, ...) OPERATOR(reduce, .op = tc_reduce_op_##name, __VA_ARGS__)
#define AXES(...) .num_axes = COUNT(__VA_ARGS__), .axes = LIST(__VA_ARGS__)
#define ALL_AXES .num_axes = 0
#define PARAM(value) .num_params = 1, .params = ((tc_scalar[]){tc_scalar_float(value)})

#define HOLDS(values, type, ...) (!memcmp(values, (const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__})))

static tc_status run(const tc_operator* op, tc_array x, tc_array y) { return tc_run_operator(op, 1, &x, 1, &y, 0, NULL); }

static bool is_near(double found, double expected) { return fabs(found - expected) <= 1e-6 * fabs(expected); }

// The operator's result on one row of fp32.
static float result[8];
#define ON_ROW(op, ...) on_row(op, sizeof FLOATS(__VA_ARGS__) / sizeof(float), FLOATS(__VA_ARGS__))
static void on_row(const tc_operator* op, int64_t len, const float* values) {
  tc_array x = {(void*)values, (size_t)len * sizeof *values, tc_datatype_fp32, 0, 1, &len, NULL};
  OK(run(op, x, op->type == tc_operator_type_reduce ? SCALAR(fp32, result[0]) : ARRAY(fp32, result, len)));
}

TEST(softmax_of_masked_and_huge_elements) {
  const tc_operator* softmax = OPERATOR(softmax, AXES(-1));
  ON_ROW(softmax, -INFINITY, -INFINITY);
  CHECK(isnan(result[0]) && isnan(result[1]));
  ON_ROW(softmax, 0, INFINITY);
  CHECK(isnan(result[0]) && isnan(result[1]));
  ON_ROW(softmax, 0, 0, 0, 0, 0, NAN, 0, 0);
  CHECK(isnan(result[0]) && isnan(result[7]));
  ON_ROW(softmax, -INFINITY, 0);
  CHECK(HOLDS(result, float, 0, 1));
  ON_ROW(softmax, 1e38f, 1e38f);
  CHECK(HOLDS(result, float, 0.5f, 0.5f));
  ON_ROW(softmax, -3e38f, 3e38f);
  CHECK(HOLDS(result, float, 0, 1));
  ON_ROW(softmax, 0, -100);
  CHECK(HOLDS(result, float, 1, 3.720076e-44f));
  ON_ROW(OPERATOR(log_softmax, AXES(0)), 0, -200, -INFINITY);
  CHECK(result[0] == 0 && result[1] == -200 && result[2] == -INFINITY);
}

TEST(a_large_mean_does_not_swamp_the_spread) {
  ON_ROW(OPERATOR(layer_norm, AXES(0), PARAM(1e-5)), 50000, 50002);
  CHECK(is_near(result[0], -0.999995) && is_near(result[1], 0.999995));
  ON_ROW(REDUCE(variance, PARAM(1)), 50000, 50002);
  CHECK(result[0] == 2);
  ON_ROW(OPERATOR(layer_norm, AXES(0), PARAM(1e-5)), 0.1f, 0.1f, 0.1f);
  CHECK(result[0] == 0 && result[2] == 0);
}

TEST(norms_hold_at_both_ends_of_the_range) {
  const tc_operator* norms[] = {OPERATOR(layer_norm, AXES(0), PARAM(1e-5)), OPERATOR(rms_norm, AXES(0), PARAM(1e-5)),
                                OPERATOR(layer_norm, AXES(0), PARAM(0)), OPERATOR(rms_norm, AXES(0), PARAM(0))};
  for (int norm = 0; norm < 4; norm++) {
    float large = norm < 2 ? 1e30f : 1e-40f;
    ON_ROW(norms[norm], large, -large);
    CHECK(is_near(result[0], 1) && is_near(result[1], -1));
    double wide[] = {norm < 2 ? 1e300 : 1e-300, norm < 2 ? -1e300 : -1e-300};
    OK(run(norms[norm], ARRAY(fp64, wide, 2), ARRAY(fp64, wide, 2)));
    CHECK(is_near(wide[0], 1) && is_near(wide[1], -1));
  }
  ON_ROW(norms[0], 3e38f, -3e38f, -3e38f);
  CHECK(is_near(result[0], sqrt(2)) && is_near(result[1], -sqrt(0.5)));
  ON_ROW(norms[0], 1e30f, 1e30f);
  CHECK(result[0] == 0 && result[1] == 0);
}

TEST(group_norm_is_a_view_of_layer_norm) {
  // Two groups of two channels of two pixels.
  float x[] = {1, 3, 3, 1, 10, 10, 30, 30}, bias[] = {0, 0, 100, 200}, mean[2], inverse[2];
  double weight[] = {1, 2, 3, 4};
  OK(tc_run_operator(OPERATOR(layer_norm, AXES(1, 2), PARAM(0)),
                     ARRAYS(ARRAY(fp32, x, 2, 2, 2), ARRAY(fp64, weight, 2, 2, 1), ARRAY(fp32, bias, 2, 2, 1)),
                     ARRAYS(ARRAY(fp32, x, 2, 2, 2), ARRAY(fp32, mean, 2, 1, 1), ARRAY(fp32, inverse, 2, 1, 1)), 0, NULL));
  CHECK(HOLDS(x, float, -1, 1, 2, -2, 97, 97, 204, 204));
  CHECK(HOLDS(mean, float, 2, 20) && HOLDS(inverse, float, 1, 0.1f));
}

TEST(optional_operands_may_be_absent) {
  float x[] = {0, 4}, bias = 10, y[2], inverse[1];
  OK(tc_run_operator(OPERATOR(layer_norm, AXES(0), PARAM(0)), ARRAYS(ARRAY(fp32, x, 2), ABSENT, SCALAR(fp32, bias)),
                     ARRAYS(ARRAY(fp32, y, 2), ABSENT, ARRAY(fp32, inverse, 1)), 0, NULL));
  CHECK(HOLDS(y, float, 9, 11) && inverse[0] == 0.5f);
}

TEST(long_sums_keep_their_digits) {
  const int64_t len = 20000000;
  size_t size = 2 * (size_t)len * sizeof(float);
  float *values = malloc(size), sums[2];
  for (int64_t index = 0; index < 2 * len; index++) values[index] = 0.1f;
  OK(run(REDUCE(sum, AXES(1)), (tc_array){values, size, tc_datatype_fp32, 0, DIMS(1, len), NULL}, ARRAY(fp32, sums, 1)));
  CHECK(is_near(sums[0], (double)len * 0.1f));
  OK(run(REDUCE(sum, AXES(0)), (tc_array){values, size, tc_datatype_fp32, 0, DIMS(len, 2), NULL}, ARRAY(fp32, sums, 2)));
  CHECK(is_near(sums[0], (double)len * 0.1f) && sums[1] == sums[0]);
  free(values);
}

TEST(results_round_once_to_the_output) {
  uint16_t halves[] = {0x7b53, 0x7b53};  // 60000
  float sum, sums[2];
  OK(run(REDUCE(sum, ALL_AXES), ARRAY(fp16, halves, 2), SCALAR(fp32, sum)));
  CHECK(sum == 120000);
  OK(run(OPERATOR(cumulative_sum, AXES(0)), ARRAY(fp16, halves, 2), ARRAY(fp32, sums, 2)));
  CHECK(HOLDS(sums, float, 60000, 120000));
  OK(run(REDUCE(mean, ALL_AXES), ARRAY(fp16, halves, 2), SCALAR(fp16, halves[0])));
  CHECK(halves[0] == 0x7b53);
  ON_ROW(REDUCE(product, ALL_AXES), 1e30f, 1e-30f, 1e30f, 1e-30f, 1e30f, 1e-30f, 1e30f, 1e-30f);
  CHECK(is_near(result[0], 1));
}

TEST(integers_and_bool_sum_as_int64) {
  int8_t bytes[] = {127, 127, -128, 2};
  int64_t total, totals[4];
  OK(run(REDUCE(product, ALL_AXES), ARRAY(int8, bytes, 4), SCALAR(int64, total)));
  CHECK(total == -127 * 127 * 256);
  OK(run(REDUCE(sum, ALL_AXES), ARRAY(bool, bytes, 4), SCALAR(int64, total)));
  CHECK(total == 4);
  OK(run(OPERATOR(cumulative_sum, AXES(0)), ARRAY(uint8, bytes, 4), ARRAY(int64, totals, 4)));
  CHECK(HOLDS(totals, int64_t, 127, 254, 382, 384));
  uint64_t large[] = {1, UINT64_MAX, INT64_MAX}, largest;
  OK(run(REDUCE(maximum, ALL_AXES), ARRAY(uint64, large, 3), SCALAR(uint64, largest)));
  CHECK(largest == UINT64_MAX);
}

TEST(complex_numbers_sum_and_multiply) {
  float x[] = {1, 2, 3, -4}, y[2];
  OK(run(REDUCE(sum, ALL_AXES), ARRAY(complex64, x, 2), SCALAR(complex64, y)));
  CHECK(HOLDS(y, float, 4, -2));
  OK(run(REDUCE(product, ALL_AXES), ARRAY(complex64, x, 2), SCALAR(complex64, y)));
  CHECK(HOLDS(y, float, 11, 2));
}

TEST(rows_without_elements) {
  tc_array empty = {NULL, 0, tc_datatype_fp32, 0, DIMS(0, 3), NULL};
  float y[] = {7, 7, 7};
  REFUSED(run(REDUCE(maximum, AXES(0)), empty, ARRAY(fp32, y, 3)), "maximum of no elements: axis 0 of shape [0, 3]");
  REFUSED(run(REDUCE(argmin, ALL_AXES), empty, SCALAR(fp32, y[0])), "argmin of no elements");
  OK(run(REDUCE(maximum, AXES(1)), empty, ARRAY(fp32, y, 0)));
  CHECK(HOLDS(y, float, 7, 7, 7));
  OK(run(REDUCE(sum, AXES(0)), empty, ARRAY(fp32, y, 3)));
  CHECK(HOLDS(y, float, 0, 0, 0));
  OK(run(REDUCE(mean, AXES(0)), empty, ARRAY(fp32, y, 3)));
  CHECK(isnan(y[0]) && isnan(y[2]));
  OK(run(REDUCE(product, AXES(0)), empty, ARRAY(fp32, y, 3)));
  CHECK(HOLDS(y, float, 1, 1, 1));
  uint8_t truths[3];
  OK(run(REDUCE(any, AXES(0)), empty, ARRAY(bool, truths, 3)));
  CHECK(HOLDS(truths, uint8_t, 0, 0, 0));
  OK(run(REDUCE(all, AXES(0)), empty, ARRAY(bool, truths, 3)));
  CHECK(HOLDS(truths, uint8_t, 1, 1, 1));
  OK(run(OPERATOR(softmax, AXES(0)), empty, empty));
}

TEST(any_number_of_empty_rows_is_no_work) {
  for (int64_t axis = 0; axis < 2; axis++) {
    const int64_t many = INT64_C(1) << BY_WIDTH(60, 28);
    const tc_array empty = {NULL, 0, tc_datatype_fp32, 0, DIMS(axis * many, (1 - axis) * many), NULL};
    OK(run(OPERATOR(softmax, AXES(axis)), empty, empty));
    OK(run(OPERATOR(log_softmax, AXES(axis)), empty, empty));
    OK(run(OPERATOR(cumulative_sum, AXES(axis)), empty, empty));
    OK(run(OPERATOR(layer_norm, AXES(axis), PARAM(1)), empty, empty));
    OK(run(OPERATOR(rms_norm, AXES(axis), PARAM(1)), empty, empty));
  }
}

// Many such rows take another way through the library than one does.
TEST(a_row_of_one_element_has_the_same_bits_in_any_batch) {
  enum { ROWS = 40 };
  const float values[] = {-0.0f, 0, -NAN, -INFINITY, 1e-40f, -1.5f};
  float x[ROWS];
  for (size_t row = 0; row < ROWS; row++) x[row] = values[row % 6];
  for (uint32_t op = tc_reduce_op_sum; op <= tc_reduce_op_all; op++) {
    if (op == tc_reduce_op_variance) continue;
    uint32_t together[ROWS];
    OK(run(OPERATOR(reduce, .op = op, AXES(1)), ARRAY(fp32, x, ROWS, 1), ARRAY(fp32, together, ROWS)));
    for (size_t row = 0; row < ROWS; row++) {
      ON_ROW(OPERATOR(reduce, .op = op, AXES(0)), x[row]);
      CHECK(!memcmp(result, &together[row], sizeof(float)));
    }
  }
}

TEST(an_array_without_dims_is_one_row) {
  float x = 3, y = 0;
  OK(run(REDUCE(sum, AXES(-1), .flags = TC_FLAG_KEEP_DIMS), SCALAR(fp32, x), SCALAR(fp32, y)));
  CHECK(y == 3);
  OK(run(OPERATOR(softmax, AXES(0)), SCALAR(fp32, x), SCALAR(fp32, y)));
  CHECK(y == 1);
  OK(run(REDUCE(variance, PARAM(1)), SCALAR(fp32, x), SCALAR(fp32, y)));
  CHECK(isnan(y));
}

TEST(argmax_gives_the_first_nan_or_the_first_extreme) {
  const tc_operator* argmax = REDUCE(argmax, ALL_AXES);
  ON_ROW(argmax, 1, 5, 5, 2);
  CHECK(result[0] == 1);
  ON_ROW(argmax, -INFINITY, -INFINITY, -INFINITY);
  CHECK(result[0] == 0);
  ON_ROW(argmax, -0.0f, 0);
  CHECK(result[0] == 0);
  ON_ROW(REDUCE(argmin, ALL_AXES), -INFINITY, 1, NAN, NAN);
  CHECK(result[0] == 2);
  // The index is row-major, whatever the order of the axes or of the memory.
  float x[] = {0, 9, 0, 0, 0, 0};
  tc_array transposed = ARRAY(fp32, x, 2, 3);
  transposed.strides = LIST(1, 2);
  int64_t index;
  OK(run(REDUCE(argmax, AXES(1, 0)), transposed, SCALAR(int64, index)));
  CHECK(index == 3);
}

// Row `n` has its extreme at `n`, and again at every third later place.
TEST(an_extreme_is_found_at_every_place_of_every_length) {
  enum { MAX_LEN = 70 };
  static float singles[MAX_LEN * MAX_LEN];
  static double doubles[MAX_LEN * MAX_LEN];
  for (int64_t len = 1; len <= MAX_LEN; len++) {
    for (int64_t at = 0; at < len * len; at++) {
      const int64_t distance = at % len - at / len;
      singles[at] = distance >= 0 && distance % 3 == 0 ? 2 : 1;
      doubles[at] = -singles[at];
    }
    int64_t largest[MAX_LEN], least[MAX_LEN], num_right = 0;
    OK(run(REDUCE(argmax, AXES(1)), ARRAY(fp32, singles, len, len), ARRAY(int64, largest, len)));
    OK(run(REDUCE(argmin, AXES(1)), ARRAY(fp64, doubles, len, len), ARRAY(int64, least, len)));
    for (int64_t row = 0; row < len; row++) num_right += largest[row] == row && least[row] == row;
    CHECK(num_right == len);
  }
}

TEST(results_have_these_datatypes_and_shapes) {
  tc_array x = {NULL, 0, tc_datatype_fp16, 0, DIMS(2, 3, 4), NULL};
  tc_datatype datatypes[3];
  tc_shape shapes[3];
  OK(tc_infer_operator(REDUCE(argmax, AXES(0, -1), .flags = TC_FLAG_KEEP_DIMS), 1, &x, 1, datatypes, shapes));
  CHECK(datatypes[0] == tc_datatype_int64 && shape_is(shapes[0], DIMS(1, 3, 1)));
  OK(tc_infer_operator(REDUCE(any, AXES(1)), 1, &x, 1, datatypes, shapes));
  CHECK(datatypes[0] == tc_datatype_bool && shape_is(shapes[0], DIMS(2, 4)));
  OK(tc_infer_operator(OPERATOR(layer_norm, AXES(1), PARAM(0)), 1, &x, 3, datatypes, shapes));
  CHECK(datatypes[2] == tc_datatype_fp16 && shape_is(shapes[0], DIMS(2, 3, 4)) && shape_is(shapes[2], DIMS(2, 1, 4)));
}

TEST(bad_input_is_refused_before_the_first_write) {
  float values[] = {1, 2, 3, 4, 5, 6}, output[] = {7, 7, 7, 7, 7, 7};
  tc_array x = ARRAY(fp32, values, 2, 3), y = ARRAY(fp32, output, 2, 3), sums = ARRAY(fp32, output, 2);
  const tc_operator* norm = OPERATOR(rms_norm, AXES(1), PARAM(0));
  REFUSED(run(REDUCE(sum, AXES(2)), x, sums), "axis 2 is out of range for 2 dims");
  REFUSED(run(OPERATOR(softmax, AXES(INT64_MIN)), x, y), "axis -9223372036854775808 is out of range");
  REFUSED(run(OPERATOR(layer_norm, AXES(1, -1), PARAM(0)), x, y), "axes [1, -1] name axis 1 twice");
  REFUSED(run(OPERATOR(reduce, .op = 11, AXES(1)), x, sums), "11 is not a tc_reduce_op");
  REFUSED(run(REDUCE(variance, AXES(1)), x, sums), "variance takes 1 param");
  REFUSED(run(REDUCE(sum, AXES(1), PARAM(1)), x, sums), "sum takes");
  REFUSED(run(REDUCE(sum, AXES(1)), x, ARRAY(int32, output, 2)), "a result of fp32 cannot be stored in an output of int32");
  REFUSED(run(OPERATOR(rms_norm, AXES(1), .num_params = 1, .params = (tc_scalar[]){tc_scalar_complex(1, 2)}), x, y),
          "the epsilon is 1.0+2.0i");
  REFUSED(tc_run_operator(norm, ARRAYS(x, ARRAY(fp32, values, 2)), 1, &y, 0, NULL),
          "inputs[1]: the shape of the weight, [2], does not broadcast to [2, 3]");
  REFUSED(tc_run_operator(norm, ARRAYS(x, ARRAY(int32, values, 3)), 1, &y, 0, NULL), "inputs[1]: the weight is int32");
  FAILS(run(REDUCE(mean, AXES(1)), ARRAY(int32, values, 2, 3), sums), unsupported_parameter, "mean has no meaning for int32");
  FAILS(run(OPERATOR(softmax, AXES(1)), ARRAY(int32, values, 2, 3), y), unsupported_parameter, "softmax has no meaning");
  FAILS(run(REDUCE(maximum, AXES(1)), ARRAY(complex64, values, 1, 3), ARRAY(complex64, output, 1)), unsupported_parameter,
        "maximum has no meaning for complex64");
  CHECK(HOLDS(output, float, 7, 7, 7, 7, 7, 7));
}

TEST(the_unused_lanes_of_a_vector_raise_nothing) {
  enum { ROWS = 3, MAX_LEN = 37 };
  const tc_operator* ops[] = {OPERATOR(softmax, AXES(0)), OPERATOR(log_softmax, AXES(0)), OPERATOR(cumulative_sum, AXES(0)),
                              OPERATOR(layer_norm, AXES(0), PARAM(0)), OPERATOR(rms_norm, AXES(0), PARAM(0))};
  float x[ROWS * MAX_LEN], y[ROWS * MAX_LEN];
  for (int index = 0; index < ROWS * MAX_LEN; index++) x[index] = -1000.0f - 0.125f * (float)index;
  for (int index = 0; index < 5; index++) {
    for (int64_t axis = 0; axis < 2; axis++) {
      for (int64_t len = 2; len <= MAX_LEN; len++) {
        tc_operator op = *ops[index];
        op.axes = &axis;
        feclearexcept(FE_ALL_EXCEPT);
        OK(run(&op, ARRAY(fp32, x, ROWS, len), ARRAY(fp32, y, ROWS, len)));
        CHECK(!fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW));
      }
    }
  }
}

// A few short rows in contiguous arrays take a shorter way, which must check and compute as the other does.
TEST(small_calls_agree_with_strided_ones) {
  const tc_operator* ops[] = {OPERATOR(softmax, AXES(1)), OPERATOR(cumulative_sum, AXES(1)),
                              OPERATOR(layer_norm, AXES(1), PARAM(1e-5)), REDUCE(sum, AXES(1), .flags = TC_FLAG_KEEP_DIMS),
                              REDUCE(variance, AXES(1), PARAM(0), .flags = TC_FLAG_KEEP_DIMS)};
  const int64_t shapes[][3] = {{1, 8, 1}, {2, 4, 1}, {6, 7, 1}, {16, 33, 1}, {1, 1000, 1}, {2, 40, 3}, {1, 250, 4}, {3, 1, 2}};
  static float x[1000], dense[1000], spaced[2000];
  for (int index = 0; index < 1000; index++) x[index] = sinf((float)index) * 3;
  for (int op = 0; op < 5; op++) {
    for (int shape = 0; shape < 8; shape++) {
      int64_t outer = shapes[shape][0], len = shapes[shape][1], inner = shapes[shape][2], kept = op < 3 ? len : 1;
      tc_array strided = ARRAY(fp32, spaced, outer, kept, inner);
      strided.strides = LIST(2 * kept * inner, 2 * inner, 2);
      OK(run(ops[op], ARRAY(fp32, x, outer, len, inner), ARRAY(fp32, dense, outer, kept, inner)));
      OK(run(ops[op], ARRAY(fp32, x, outer, len, inner), strided));
      for (int64_t index = 0; index < outer * kept * inner; index++) CHECK(dense[index] == spaced[2 * index]);
    }
  }
}

TEST(small_calls_check_shapes_room_and_overlap) {
  float x[] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, y[] = {7, 7, 7, 7, 7, 7, 7, 7}, one[1];
  const tc_operator *norm = OPERATOR(layer_norm, AXES(-1), PARAM(0)), *scan = OPERATOR(cumulative_sum, AXES(0));
  REFUSED(run(REDUCE(sum, AXES(1)), ARRAY(fp32, x, 2, 4), ARRAY(fp32, y, 2, 1)), "[2, 1]");
  REFUSED(run(REDUCE(sum, AXES(1), .flags = TC_FLAG_KEEP_DIMS), ARRAY(fp32, x, 2, 4), ARRAY(fp32, y, 2)), "[2, 1]");
  REFUSED(run(norm, ARRAY(fp32, x, 1, 8), ARRAY(fp32, y, 8)), "[1, 8]");
  REFUSED(run(scan, ARRAY(fp32, x, 9), ARRAY(fp32, y, 9)), "36 bytes");
  REFUSED(tc_run_operator(norm, ARRAYS(ARRAY(fp32, x, 8), ARRAY(fp32, one, 8)), ARRAYS(ARRAY(fp32, y, 8)), 0, NULL), "inputs[1]");
  REFUSED(tc_run_operator(norm, ARRAYS(ARRAY(fp32, x, 8), ARRAY(fp32, x, 1, 8)), ARRAYS(ARRAY(fp32, y, 8)), 0, NULL), "[1, 8]");
  REFUSED(tc_run_operator(norm, ARRAYS(ARRAY(fp32, x, 8)), ARRAYS(ARRAY(fp32, y, 8), ARRAY(fp32, y, 1)), 0, NULL), "outputs[1]");
  CHECK(HOLDS(y, float, 7, 7, 7, 7, 7, 7, 7, 7));
  tc_array shifted = {x + 1, 8 * sizeof *x, tc_datatype_fp32, 0, DIMS(8), NULL};
  OK(run(scan, ARRAY(fp32, x, 8), shifted));
  CHECK(HOLDS(x, float, 1, 1, 3, 6, 10, 15, 21, 28, 36));
}
