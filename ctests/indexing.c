// Known results and refusals of ranges, top-k, indexing, padding and static quantization.
#include <math.h>

#include "arrays.h"
#include "heap.h"

#define AXES(...) .num_axes = COUNT(__VA_ARGS__), .axes = LIST(__VA_ARGS__)
#define PARAMS(...) .num_params = sizeof((tc_scalar[]){__VA_ARGS__}) / sizeof(tc_scalar), .params = (tc_scalar[]){__VA_ARGS__}
#define INT(value) tc_scalar_int(value)
#define SCALAR(value, datatype) ((tc_array){&value, sizeof value, tc_datatype_##datatype, 0, 0, NULL, NULL})
#define VECTOR(type, datatype, ...) \
  ((tc_array){(type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), tc_datatype_##datatype, 0, 1, \
              LIST(sizeof((type[]){__VA_ARGS__}) / sizeof(type)), NULL})
#define REALS(...) VECTOR(float, fp32, __VA_ARGS__)
#define INDICES(...) VECTOR(int64_t, int64, __VA_ARGS__)
#define NOTHING(datatype, ...) ((tc_array){NULL, 0, tc_datatype_##datatype, 0, DIMS(__VA_ARGS__), NULL})
#define QUANTIZE OPERATOR(quantize, .flags = 0)
#define DEQUANTIZE OPERATOR(dequantize, .flags = 0)
#define Y(datatype, ...) ARRAY(y, datatype, __VA_ARGS__)
#define RUN(op, output, ...) run(op, output, ARRAYS(__VA_ARGS__))
#define INFERS(op, datatype, dims, ...) infers(op, tc_datatype_##datatype, DIMS dims, ARRAYS(__VA_ARGS__))

static float rows[6] = {1, 2, 3, 4, 5, 6}, one = 1;
static uint64_t y[16], untouched[16];

// A call that fails must leave `y` as it was.
static tc_status run(const tc_operator* op, tc_array output, size_t num_inputs, const tc_array* inputs) {
  memcpy(y, memset(untouched, 0x5a, sizeof y), sizeof y);
  const tc_status status = tc_run_operator(op, num_inputs, inputs, 1, &output, 0, NULL);
  CHECK(status == tc_status_success || !memcmp(y, untouched, sizeof y));
  return status;
}

static bool infers(const tc_operator* op, tc_datatype expected, size_t num_dims, const int64_t* dims, size_t num_inputs,
                   const tc_array* inputs) {
  tc_datatype datatype = 0;
  tc_shape shape = {0};
  OK(tc_infer_operator(op, num_inputs, inputs, 1, &datatype, &shape));
  return datatype == expected && shape_is(shape, num_dims, dims);
}

TEST(a_range_is_rounded_once) {
  OK(RUN(OPERATOR(range_like, AXIS(0), PARAMS(INT(2049), INT(-1))), Y(fp16, 4), NOTHING(fp16, 4)));
  CHECK(HOLDS(y, uint16_t, 0x6800, 0x6800, 0x67ff, 0x67fe));  // 2048, 2048, 2047, 2046
  OK(RUN(OPERATOR(range_like, AXIS(-2), PARAMS(INT(1), tc_scalar_float(0.5))), Y(fp32, 2, 2), NOTHING(int8, 2, 2)));
  CHECK(HOLDS(y, float, 1, 1, 1.5, 1.5));
  OK(RUN(OPERATOR(range_like, AXIS(0), PARAMS(INT(INT64_MAX - 1), INT(1))), Y(int64, 3), NOTHING(int64, 3)));
  CHECK(HOLDS(y, int64_t, INT64_MAX - 1, INT64_MAX, INT64_MIN));
  OK(RUN(OPERATOR(range_like, AXIS(0), PARAMS(tc_scalar_uint(UINT64_MAX), INT(-1))), Y(fp32, 1), NOTHING(fp32, 1)));
  CHECK(HOLDS(y, float, 0x1p64f));
  REFUSED(RUN(OPERATOR(range_like, AXIS(0), PARAMS(INT(0), tc_scalar_float(0.5))), Y(int32, 4), NOTHING(int32, 4)),
          "fp64 cannot be stored in an output of int32");
  REFUSED(RUN(OPERATOR(range_like, AXIS(0), PARAMS(INT(0), tc_scalar_complex(1, 1))), Y(fp32, 4), NOTHING(fp32, 4)), "params[1]");
  REFUSED(RUN(OPERATOR(range_like, AXIS(1), PARAMS(INT(0), INT(1))), Y(fp32, 4), NOTHING(fp32, 4)), "axis 1 is out of range");
}

TEST(equal_elements_rank_by_their_index_and_nan_is_the_largest) {
  const tc_array absent = {0}, odd = REALS(0, -NAN, -0.0f, INFINITY, NAN, 0);
  OK(tc_run_operator(OPERATOR(top_k, AXIS(0), PARAM(INT(2))), ARRAYS(REALS(2, 5, 5, 5)), ARRAYS(absent, Y(int64, 2)), 0, NULL));
  CHECK(HOLDS(y, int64_t, 1, 2));
  OK(tc_run_operator(OPERATOR(top_k, AXIS(0)), 1, &odd, ARRAYS(absent, Y(int32, 6)), 0, NULL));
  CHECK(HOLDS(y, int32_t, 1, 4, 3, 0, 2, 5));
  OK(RUN(OPERATOR(top_k, AXIS(0), .flags = TC_FLAG_SMALLEST), Y(fp32, 6), odd));
  CHECK(HOLDS(y, float, 0, -0.0f, 0, INFINITY, -NAN, NAN));
}

TEST(k_lies_within_the_dim) {
  const tc_array x = REALS(2, 5, 5, 5);
  REFUSED(RUN(OPERATOR(top_k, AXIS(0), PARAM(INT(5))), Y(fp32, 5), x), "k is 5, but axis 0 of shape [4]");
  REFUSED(RUN(OPERATOR(top_k, AXIS(0), PARAM(INT(-1))), Y(fp32, 0), x), "params[0] of top_k is -1");
  REFUSED(RUN(OPERATOR(top_k, AXIS(0), PARAM(tc_scalar_float(2))), Y(fp32, 2), x), "is 2.0, but must be an integer");
  FAILS(RUN(OPERATOR(top_k, AXIS(0)), Y(complex64, 3), ARRAY(rows, complex64, 3)), unsupported_parameter, "complex64");
  CHECK(INFERS(OPERATOR(top_k, AXIS(0), PARAM(INT(0))), fp32, (0), x));
  CHECK(INFERS(OPERATOR(top_k, AXIS(0), PARAM(INT(0))), fp32, (0), SCALAR(one, fp32)));
  OK(RUN(OPERATOR(top_k, AXIS(-1), PARAM(INT(1))), SCALAR(y, fp32), SCALAR(one, fp32)));
  CHECK(HOLDS(y, float, 1));
}

TEST(an_index_out_of_range_is_refused) {
  const tc_operator *plain = OPERATOR(index, AXIS(0)), *from_end = OPERATOR(index, AXIS(0), .flags = TC_FLAG_NEGATIVE_INDICES);
  const tc_array x = ARRAY(rows, fp32, 3, 2);
  REFUSED(RUN(plain, Y(fp32, 2, 2), x, INDICES(0, 3)), "index 3, at [1] of inputs[1], is out of range for axis 0 of shape [3, 2]");
  REFUSED(RUN(plain, Y(fp32, 1, 2), x, INDICES(-1)), "shape [3, 2] without TC_FLAG_NEGATIVE_INDICES");
  OK(RUN(from_end, Y(fp32, 1, 2), x, INDICES(-1)));
  CHECK(HOLDS(y, float, 5, 6));
  REFUSED(RUN(from_end, Y(fp32, 1, 2), x, INDICES(INT64_MIN)), "index -9223372036854775808");
  REFUSED(RUN(from_end, Y(fp32, 1, 2), x, INDICES(-4)), "index -4");
  REFUSED(RUN(plain, Y(fp32, 2), x, INDICES(2), INDICES(0, 2)), "index 2, at [1] of inputs[2], is out of range for axis 1");
  REFUSED(RUN(plain, Y(fp32, 1, 0), NOTHING(fp32, 3, 0), INDICES(3)), "index 3");
  REFUSED(RUN(from_end, Y(fp32, 1, 2), NOTHING(fp32, 0, 2), INDICES(0)), "index 0");
  REFUSED(RUN(OPERATOR(index_put, AXIS(0)), Y(fp32, 3, 2), x, REALS(9), INDICES(0, 3)), "at [1] of inputs[2]");
}

TEST(index_arrays_broadcast_and_replace_their_dims) {
  int32_t down[2] = {1, 0};
  const tc_array x = ARRAY(rows, fp32, 2, 3);
  OK(RUN(OPERATOR(index, AXIS(0)), Y(fp32, 2, 2), x, ARRAY(down, int32, 2, 1), INDICES(2, 0)));
  CHECK(HOLDS(y, float, 6, 4, 3, 1));
  OK(RUN(OPERATOR(index, AXIS(-1)), Y(fp64, 2), x, SCALAR(down[0], int32)));
  CHECK(HOLDS(y, double, 2, 5));
  OK(RUN(OPERATOR(index, AXIS(0)), Y(fp32, 2), SCALAR(one, fp32), INDICES(0, 0)));
  CHECK(HOLDS(y, float, 1, 1));
  CHECK(INFERS(OPERATOR(index, AXIS(1)), fp16, (2, 7, 8, 5), NOTHING(fp16, 2, 3, 4, 5), NOTHING(int32, 7, 1), NOTHING(int64, 8)));
  REFUSED(RUN(OPERATOR(index, AXIS(1)), Y(fp32, 2, 1), x, INDICES(0), INDICES(0)), "2 index arrays from axis 1 on");
  REFUSED(RUN(OPERATOR(index, AXIS(0)), Y(fp32, 3), x, INDICES(0, 0), INDICES(0, 0, 0)), "[2] and [3] do not broadcast");
  REFUSED(RUN(OPERATOR(index, AXIS(0)), Y(fp32, 1, 3), x, REALS(0)), "inputs[1] of index is fp32, but indices must be int32 or int64");
  REFUSED(RUN(OPERATOR(index, AXIS(0)), Y(int32, 1, 3), x, INDICES(0)), "fp32 cannot be stored in an output of int32");
  FAILS(RUN(OPERATOR(index, AXIS(0)), Y(fp32, 1), x, ARRAY(down, int32, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)),
        unsupported_parameter, "17 dims");
}

TEST(repeated_indices_apply_in_order) {
  for (tc_operator_type type = tc_operator_type_index_put; type <= tc_operator_type_scatter; type += 2) {
    tc_operator op = {.struct_size = sizeof op, .type = type, AXIS(0)};
    OK(RUN(&op, Y(fp32, 2), REALS(0, 0), REALS(1, 2), INDICES(0, 0)));
    CHECK(HOLDS(y, float, 2, 0));
    op.flags = TC_FLAG_ACCUMULATE;
    OK(RUN(&op, Y(fp32, 2), REALS(0, 0), REALS(1, 2), INDICES(0, 0)));
    CHECK(HOLDS(y, float, 3, 0));
    OK(RUN(&op, Y(fp32, 1), REALS(0), REALS(1, 1e30f, -1e30f, 2), INDICES(0, 0, 0, 0)));
    CHECK(HOLDS(y, float, 2));
    OK(RUN(&op, Y(int32, 1), VECTOR(int8_t, int8, 100), VECTOR(int8_t, int8, 100, 100), INDICES(0, 0)));
    CHECK(HOLDS(y, int32_t, 300));
    REFUSED(RUN(&op, Y(fp32, 1), REALS(0), INDICES(1), INDICES(0)), "are int64, but must have x's datatype, fp32");
  }
}

TEST(gather_and_scatter_have_pytorchs_shapes) {
  int64_t at[4] = {2, 0, 1, 1};
  const tc_array x = ARRAY(rows, fp32, 2, 3);
  const tc_operator *gather = OPERATOR(gather, AXIS(1)), *scatter = OPERATOR(scatter, AXIS(1));
  OK(RUN(gather, Y(fp32, 2, 2), x, ARRAY(at, int64, 2, 2)));
  CHECK(HOLDS(y, float, 3, 1, 5, 5));
  OK(RUN(scatter, Y(fp32, 2, 3), x, x, ARRAY(at, int64, 1, 2)));
  CHECK(HOLDS(y, float, 2, 2, 1, 4, 5, 6));
  OK(RUN(scatter, Y(fp32, 2, 3), x, SCALAR(one, fp32), ARRAY(at, int64, 2, 2)));
  CHECK(HOLDS(y, float, 1, 2, 1, 4, 1, 6));
  CHECK(INFERS(gather, fp32, (0), x, NOTHING(int64, 0)));
  REFUSED(RUN(gather, Y(fp32, 4), x, ARRAY(at, int64, 4)), "[4] do not suit x, of shape [2, 3]: they need as many dims");
  REFUSED(RUN(gather, Y(fp32, 4, 1), x, ARRAY(at, int64, 4, 1)), "longer only on the axis");
  REFUSED(RUN(scatter, Y(fp32, 2, 3), x, x, ARRAY(at, int64, 1, 4)), "the values, of shape [2, 3]: they may be longer on no axis");
  REFUSED(RUN(OPERATOR(index_put, AXIS(0)), Y(fp32, 2, 3), x, REALS(1, 2), INDICES(0)), "inputs[1]: the shape of the values, [2], does not broadcast to [1, 3]");
}

TEST(an_output_may_lie_over_any_input) {
  int64_t both[4] = {3, 2, 1, 0};
  const tc_array same = ARRAY(both, int64, 4);
  OK(tc_run_operator(OPERATOR(index, AXIS(0)), ARRAYS(same, INDICES(3, 2, 1, 0)), 1, &same, 0, NULL));
  CHECK(HOLDS(both, int64_t, 0, 1, 2, 3));
  OK(tc_run_operator(OPERATOR(gather, AXIS(0)), ARRAYS(INDICES(1, 2, 3, 0), same), 1, &same, 0, NULL));
  CHECK(HOLDS(both, int64_t, 1, 2, 3, 0));
  OK(tc_run_operator(OPERATOR(scatter, AXIS(0)), ARRAYS(same, same, same), 1, &same, 0, NULL));
  CHECK(HOLDS(both, int64_t, 0, 1, 2, 3));
  OK(tc_run_operator(OPERATOR(pad, .op = tc_pad_op_reflect, AXIS(0), PARAMS(INT(2), INT(-2))), 1, &same, 1, &same, 0, NULL));
  CHECK(HOLDS(both, int64_t, 2, 1, 0, 1));
  OK(tc_run_operator(OPERATOR(top_k, AXIS(0), .flags = TC_FLAG_SMALLEST), 1, &same, ARRAYS(Y(int64, 4), same), 0, NULL));
  CHECK(HOLDS(y, int64_t, 0, 1, 1, 2) && HOLDS(both, int64_t, 2, 1, 3, 0));
}

static tc_status pad(tc_pad_op op, int64_t before, int64_t after, int64_t len) {
  return RUN(OPERATOR(pad, .op = op, AXIS(0), PARAMS(INT(before), INT(after))), Y(fp32, len), REALS(1, 2, 3));
}

TEST(a_constant_pad_pads_before_it_crops) {
  OK(RUN(OPERATOR(pad, .op = tc_pad_op_constant, AXIS(0), PARAMS(INT(-4), INT(2), INT(9))), Y(fp32, 1), REALS(1, 2, 3)));
  CHECK(HOLDS(y, float, 9));
  OK(RUN(OPERATOR(pad, .op = tc_pad_op_constant, AXIS(0), PARAMS(INT(INT64_MAX), INT(-INT64_MAX), INT(8))), Y(fp32, 3), REALS(1, 2, 3)));
  CHECK(HOLDS(y, float, 8, 8, 8));
}

TEST(a_pad_fills_reflects_replicates_and_crops) {
  OK(pad(tc_pad_op_constant, -1, 2, 4));
  CHECK(HOLDS(y, float, 2, 3, 0, 0));
  OK(pad(tc_pad_op_constant, 0, 0, 3));
  CHECK(HOLDS(y, float, 1, 2, 3));
  OK(pad(tc_pad_op_reflect, -2, 2, 3));
  CHECK(HOLDS(y, float, 3, 2, 1));
  OK(pad(tc_pad_op_replicate, 2, 1, 6));
  CHECK(HOLDS(y, float, 1, 1, 1, 2, 3, 3));
  OK(pad(tc_pad_op_replicate, INT64_MIN, INT64_MAX, 2));
  CHECK(HOLDS(y, float, 3, 3));
  OK(pad(tc_pad_op_replicate, INT64_MAX, INT64_MIN, 2));
  CHECK(HOLDS(y, float, 1, 1));
  OK(RUN(OPERATOR(pad, .op = tc_pad_op_constant, AXES(-1, 0), PARAMS(INT(0), INT(-1), INT(1), INT(0), INT(9))), Y(fp32, 3, 2),
         ARRAY(rows, fp32, 2, 3)));
  CHECK(HOLDS(y, float, 9, 9, 1, 2, 4, 5));
  OK(RUN(OPERATOR(pad, .op = tc_pad_op_constant, AXIS(0), PARAMS(INT(1), INT(0))), Y(fp32, 2), SCALAR(one, fp32)));
  CHECK(HOLDS(y, float, 0, 1));
}

TEST(a_pad_value_need_only_fit_the_output) {
  const tc_operator* pad = OPERATOR(pad, .op = tc_pad_op_constant, AXIS(0), PARAMS(INT(1), INT(0), INT(300)));
  const tc_array x = VECTOR(uint8_t, uint8, 7);
  CHECK(INFERS(pad, uint8, (2), x));
  OK(RUN(pad, Y(fp32, 2), x));
  CHECK(HOLDS(y, float, 300, 7));
  REFUSED(RUN(pad, Y(uint8, 2), x), "uint8 cannot hold 300");
}

TEST(a_pad_that_has_no_meaning_is_refused) {
  const tc_scalar ones[5] = {INT(1), INT(1), INT(1), INT(1), INT(300)};
  tc_operator op = *OPERATOR(pad, .op = tc_pad_op_constant, AXES(0, -1), .num_params = 4, .params = ones);
  REFUSED(pad(tc_pad_op_constant, 2, -6, 1), "axis 0 of shape [3] cannot be padded by 2 before and -6 after");
  REFUSED(pad(tc_pad_op_reflect, 3, 0, 6), "a reflection must be shorter than the dim");
  REFUSED(pad(tc_pad_op_replicate, -2, -2, 0), "crops more than there is");
  REFUSED(pad(tc_pad_op_constant, INT64_MAX, 1, 0), "too long");
  REFUSED(pad(4, 0, 0, 3), "4 is not a tc_pad_op");
  REFUSED(RUN(&op, Y(fp32, 7), REALS(1, 2, 3)), "axes [0, -1] name axis 0 twice");
  op.axes = LIST(0, 256);
  REFUSED(RUN(&op, Y(fp32, 7), REALS(1, 2, 3)), "axis 256 is out of range for 1 dims");
  op.axes = LIST(0, 1), op.num_params = 5;
  REFUSED(RUN(&op, Y(uint8, 3, 3), ARRAY(rows, uint8, 1, 1)), "uint8 cannot hold 300");
  op.op = tc_pad_op_replicate;
  REFUSED(RUN(&op, Y(uint8, 3, 3), ARRAY(rows, uint8, 1, 1)), "pad takes 4 params, but got 5");
  op.num_params = 4;
  REFUSED(RUN(&op, Y(uint8, 3, 2), NOTHING(uint8, 1, 0)), "no element to replicate");
}

TEST(quantize_rounds_to_even_and_saturates) {
  const tc_array unit = SCALAR(one, fp32), x = REALS(-300, 0.5, 1.5, 2.5, NAN);
  OK(RUN(QUANTIZE, Y(int8, 5), x, unit));
  CHECK(HOLDS(y, int8_t, -128, 0, 2, 2, 0));
  OK(RUN(OPERATOR(quantize, PARAMS(INT(0), INT(4))), Y(uint8, 5), x, unit, INDICES(3)));
  CHECK(HOLDS(y, uint8_t, 0, 3, 4, 4, 3));
  OK(RUN(QUANTIZE, Y(int32, 3), REALS(INFINITY, -3e9f, 0), REALS(1, 1, 0)));
  CHECK(HOLDS(y, int32_t, INT32_MAX, INT32_MIN, 0));
  // 1.55 / 0.1 is just below a half in fp32, and 1.55 * 10 is one.
  OK(RUN(QUANTIZE, Y(int8, 1), REALS(1.55f), REALS(0.1f)));
  CHECK(HOLDS(y, int8_t, 15));
  OK(RUN(OPERATOR(quantize, .flags = TC_FLAG_RECIPROCAL_SCALE), Y(int8, 1), REALS(1.55f), REALS(0.1f)));
  CHECK(HOLDS(y, int8_t, 16));
  CHECK(INFERS(OPERATOR(quantize, PARAMS(INT(0), INT(255))), int8, (5), x, unit));
}

TEST(levels_and_zero_points_of_32_bits_are_not_rounded) {
  const tc_array unit = SCALAR(one, fp32);
  OK(RUN(DEQUANTIZE, Y(fp32, 2), VECTOR(int32_t, int32, (1 << 24) + 1, INT32_MAX), unit, INDICES(1 << 24, INT32_MAX - 99)));
  CHECK(HOLDS(y, float, 1, 99));
  OK(RUN(DEQUANTIZE, Y(fp32, 2), VECTOR(uint32_t, uint32, 0x80000005, 0x7ffffffb), unit, INDICES(0x80000000)));
  CHECK(HOLDS(y, float, 5, -5));
  OK(RUN(QUANTIZE, Y(int32, 2), REALS(NAN, 2), unit, INDICES((1 << 24) + 1)));
  CHECK(HOLDS(y, int32_t, (1 << 24) + 1, (1 << 24) + 3));
  OK(RUN(QUANTIZE, Y(uint32, 3), REALS(NAN, -5, 5), unit, INDICES(0x80000001, 0x80000000, UINT32_MAX - 1)));
  CHECK(HOLDS(y, uint32_t, 0x80000001, 0x7ffffffb, UINT32_MAX));
}

TEST(scales_and_zero_points_broadcast) {
  float scales[2] = {0.5, 2};
  uint8_t levels[6] = {12, 14, 16, 202, 202, 203}, zero_points[2] = {10, 200};
  const tc_array by_row[2] = {ARRAY(scales, fp32, 2, 1), ARRAY(zero_points, uint8, 2, 1)};
  OK(RUN(QUANTIZE, Y(uint8, 2, 3), ARRAY(rows, fp32, 2, 3), by_row[0], by_row[1]));
  CHECK(!memcmp(y, levels, sizeof levels));
  OK(RUN(DEQUANTIZE, Y(fp32, 2, 3), ARRAY(levels, uint8, 2, 3), by_row[0], by_row[1]));
  CHECK(HOLDS(y, float, 1, 2, 3, 4, 4, 6));
  OK(RUN(DEQUANTIZE, Y(fp64, 1), VECTOR(int32_t, int32, INT32_MAX), REALS(1), (tc_array){0}));
  CHECK(HOLDS(y, double, INT32_MAX));
  CHECK(INFERS(DEQUANTIZE, fp32, (2, 3), NOTHING(int8, 2, 3), NOTHING(fp16, 3)));
}

TEST(a_quantization_that_has_no_meaning_is_refused) {
  const tc_array x = REALS(1, 2), unit = REALS(1);
  REFUSED(RUN(QUANTIZE, Y(int64, 2), x, unit), "is int64, but must be an integer of at most 32 bits");
  REFUSED(RUN(QUANTIZE, Y(int8, 2), x, REALS(1, 1, 1)), "inputs[1]: the shape of the scale, [3], does not broadcast to [2]");
  REFUSED(RUN(QUANTIZE, Y(int8, 2), x, INDICES(1)), "inputs[1] of quantize is int64");
  REFUSED(RUN(QUANTIZE, Y(int8, 2), x, unit, unit), "inputs[2] of quantize is fp32");
  REFUSED(RUN(OPERATOR(quantize, PARAM(INT(0))), Y(int8, 2), x, unit), "takes 2 params, but got 1");
  REFUSED(RUN(OPERATOR(quantize, PARAMS(INT(0), INT(255))), Y(int8, 2), x, unit), "from 0 to 255 are not a range that int8 holds");
  REFUSED(RUN(OPERATOR(quantize, PARAMS(INT(1), INT(0))), Y(int8, 2), x, unit), "from 1 to 0");
  REFUSED(RUN(DEQUANTIZE, Y(int32, 1), INDICES(1), unit), "fp32 cannot be stored in an output of int32");
  FAILS(RUN(QUANTIZE, Y(int8, 1), INDICES(1), unit), unsupported_parameter, "quantize has no meaning for int64");
  FAILS(RUN(DEQUANTIZE, Y(fp32, 2), x, unit), unsupported_parameter, "dequantize has no meaning for fp32");
}

TEST(only_a_top_k_of_more_than_1024_allocates) {
  REQUIRE_HEAP_COUNT();
  static double many[5000], best[1025];
  for (int index = 0; index < 5000; index++) many[index] = index * 77 % 5000;
  const tc_array x = ARRAY(many, fp64, 5000);
  fail_allocation(1, true);
  FAILS(tc_run_operator(OPERATOR(top_k, AXIS(0), PARAM(INT(1025))), 1, &x, ARRAYS(ARRAY(best, fp64, 1025)), 0, NULL), out_of_memory, "");
  CHECK(best[0] == 0);
  OK(tc_run_operator(OPERATOR(top_k, AXIS(0), PARAM(INT(1024))), 1, &x, ARRAYS(ARRAY(best, fp64, 1024)), 0, NULL));
  OK(tc_run_operator(OPERATOR(top_k, AXIS(0)), ARRAYS(ARRAY(best, fp64, 1024)), ARRAYS(ARRAY(best, fp64, 1024)), 0, NULL));
  stop_failing();
  CHECK(best[0] == 4999 && best[1023] == 3976);
}

// The widths are those of single elements, of short and long rows, and of rows too long to share a block.
TEST(contiguous_inputs_are_joined_in_any_number_of_rows) {
  tc_threadpool_t pool = NULL;
  OK(tc_create_threadpool(2, 0, &pool));
  const int64_t cases[][4] = {{1, 70000, 3, 70001}, {9001, 1, 4, 8}, {2731, 3, 0, 37}, {67, 1100, 1, 300},
                              {777, 32, 33, 127},   {41, 64, 999, 47}, {3, 9000, 9000, 1}};
  for (size_t number = 0; number < sizeof cases / sizeof *cases; number++) {
    const int64_t num_rows = cases[number][0], *widths = cases[number] + 1, width = widths[0] + widths[1] + widths[2];
    const int64_t dims[][2] = {{num_rows, widths[0]}, {num_rows, widths[1]}, {num_rows, widths[2]}, {num_rows, width}};
    tc_array arrays[4];
    for (size_t part = 0; part < 4; part++) {
      const size_t size = (size_t)(num_rows * dims[part][1]) * sizeof(uint16_t);
      arrays[part] = (tc_array){calloc(size + 1, 1), size, tc_datatype_uint16, 0, 2, dims[part], NULL};
    }
    uint16_t *next[] = {arrays[0].data, arrays[1].data, arrays[2].data}, *joined = arrays[3].data, count = 0;
    for (int64_t run = 0; run < 3 * num_rows; run++) {
      for (int64_t column = 0; column < widths[run % 3]; column++) *next[run % 3]++ = ++count;
    }
    OK(tc_run_operator(OPERATOR(concatenate, AXIS(-1)), 3, arrays, 1, arrays + 3, 0, pool));
    int64_t num_right = 0;
    for (int64_t index = 0; index < num_rows * width; index++) num_right += joined[index] == (uint16_t)(index + 1);
    CHECK(num_right == num_rows * width);
    for (size_t part = 0; part < 4; part++) free(arrays[part].data);
  }
  OK(tc_delete_threadpool(pool));
}
