// The operators' rules for outputs, overlap, promotion and scalars.
#include <math.h>

#include "host.h"
#include "tensors.h"

static tc_status add(tc_tensor_t a, tc_tensor_t b, tc_tensor_t output) {
  return tc_binary(tc_binary_op_add, a, b, output, 0, NULL);
}

static tc_status negate(tc_tensor_t input, tc_tensor_t output) {
  return tc_unary(tc_unary_op_negate, 0, NULL, input, output, 0, NULL);
}

static tc_tensor_t filled(tc_datatype datatype, double value, size_t num_dims, const int64_t* dims) {
  tc_tensor_t tensor = new_tensor(datatype, num_dims, dims);
  OK(tc_fill(tensor, tc_scalar_float(value), 0, NULL));
  return tensor;
}

TEST(every_input_is_read_before_the_first_write) {
  tc_tensor_t base = counting(DIMS(8));
  tc_tensor_t from = view_of(base, DIMS(3), LIST(2), 0), to = view_of(base, DIMS(3), LIST(2), 2);
  OK(tc_copy(from, to, 0, NULL));
  CHECK(STARTS_WITH(base, float, 0, 1, 0, 3, 2, 5, 4, 7));
  DELETE(base, from, to);
}

TEST(overlap_is_seen_across_two_storages_of_the_same_memory) {
  float values[100];
  for (int index = 0; index < 100; index++) values[index] = (float)index;
  tc_tensor_t from = wrapping(values, 99, NULL, 0), to = wrapping(values + 1, 99, NULL, 0);
  OK(negate(from, to));
  for (int index = 1; index < 100; index++) CHECK(values[index] == 1 - index);
  DELETE(from, to);
}

TEST(an_input_is_not_resized_but_a_view_of_it_may_be) {
  tc_tensor_t x = filled(tc_datatype_fp32, 0, DIMS(2)), ones = filled(tc_datatype_fp32, 1, DIMS(2, 2));
  tc_tensor_t view = view_of(x, DIMS(2), LIST(1), 0);
  tc_tensor_info before = info_of(x);
  REFUSED(add(x, ones, x), "also an input");
  CHECK(is_still(x, before) && STARTS_WITH(x, float, 0, 0));
  OK(add(x, ones, view));
  CHECK(HAS_SHAPE(view, 2, 2) && STARTS_WITH(view, float, 1, 1, 1, 1));
  DELETE(x, ones, view);
}

TEST(an_output_with_gaps_is_not_resized) {
  tc_tensor_t base = counting(DIMS(6)), output = view_of(base, DIMS(2), LIST(3), 0), input = counting(DIMS(3));
  REFUSED(negate(input, output), "shape [2] and strides (3)");
  CHECK(HAS_SHAPE(output, 2) && STARTS_WITH(base, float, 0, 1, 2, 3, 4, 5));
  DELETE(base, output, input);
}

TEST(an_output_must_not_overlap_itself) {
  const tc_layout* layouts[] = {LAYOUT((3), (0), 0), LAYOUT((2, 2), (1, 1), 0), LAYOUT((3, 2), (2, 3), 0)};
  const char* strides[] = {"(0)", "(1, 1)", "(2, 3)"};
  for (size_t index = 0; index < 3; index++) {
    tc_tensor_t output = counting(DIMS(8)), input = counting(layouts[index]->shape.num_dims, layouts[index]->shape.dims);
    OK(tc_set_strided(output, layouts[index]));
    REFUSED(add(input, input, output), strides[index]);
    REFUSED(negate(output, output), strides[index]);
    REFUSED(tc_copy(input, output, 0, NULL), strides[index]);
    REFUSED(tc_full_like(input, tc_scalar_int(1), tc_memory_format_default, output, 0, NULL), strides[index]);
    CHECK(STARTS_WITH(output, float, 0, 1, 2, 3, 4, 5, 6, 7));
    DELETE(output, input);
  }
}

TEST(a_resized_output_takes_the_dim_order_of_the_first_whole_input) {
  transcript log = {0};
  tc_tensor_t base = counting(DIMS(2, 3)), transposed = view_of(base, DIMS(2, 3), LIST(1, 2), 0);
  tc_tensor_t expanded = view_of(base, DIMS(2, 3), LIST(0, 1), 0), first = counting(DIMS(0)), second = counting(DIMS(1));
  REFUSED(tc_binary(tc_binary_op_add, base, base, second, TC_FLAG_STRICT_OUTPUT, NULL), "[1]");
  OK(tc_set_log_callback(record_message, &log));
  OK(add(expanded, transposed, first));
  CHECK(HAS_STRIDES(first, 1, 2) && STARTS_WITH(first, float, 0, 1, 3, 4, 6, 7) && log.warnings == 0);
  OK(add(base, transposed, second));
  CHECK(HAS_STRIDES(second, 3, 1) && log.warnings == 1);
  OK(add(base, base, first));
  CHECK(HAS_STRIDES(first, 1, 2) && log.warnings == 1);
  OK(tc_set_log_callback(NULL, NULL));
  DELETE(base, transposed, expanded, first, second);
}

TEST(copy_broadcasts_and_never_resizes) {
  tc_tensor_t row = counting(DIMS(2)), matrix = counting(DIMS(2, 2)), empty = counting(DIMS(0));
  OK(tc_copy(row, matrix, 0, NULL));
  CHECK(STARTS_WITH(matrix, float, 0, 1, 0, 1));
  REFUSED(tc_copy(matrix, row, 0, NULL), "[2, 2] does not broadcast to [2]");
  REFUSED(tc_copy(row, empty, 0, NULL), "[2] does not broadcast to [0]");
  REFUSED(tc_copy(row, row, TC_FLAG_STRICT_OUTPUT, NULL), "flags");
  DELETE(row, matrix, empty);
}

TEST(the_result_is_rounded_to_the_promoted_datatype_first) {
  tc_tensor_t half = filled(tc_datatype_fp16, 300, DIMS(1)), byte = filled(tc_datatype_uint8, 0, DIMS(1));
  tc_tensor_t output = counting(DIMS(1));
  OK(tc_binary(tc_binary_op_multiply, half, half, output, 0, NULL));
  CHECK(STARTS_WITH(output, float, INFINITY));
  OK(tc_binary_scalar(tc_binary_op_subtract, byte, tc_scalar_int(128), output, 0, NULL));
  CHECK(STARTS_WITH(output, float, 128));
  OK(tc_binary_scalar(tc_binary_op_subtract, byte, tc_scalar_float(128), output, 0, NULL));
  CHECK(STARTS_WITH(output, float, -128));
  DELETE(half, byte, output);
}

TEST(a_cast_may_not_drop_a_category) {
  tc_tensor_t integers = filled(tc_datatype_int32, 2, DIMS(1)), output = counting(DIMS(0));
  REFUSED(tc_binary_scalar(tc_binary_op_add, integers, tc_scalar_float(0.5), integers, 0, NULL), "fp32 cannot be");
  REFUSED(tc_binary_scalar(tc_binary_op_add, integers, tc_scalar_complex(0, 1), output, 0, NULL), "complex64");
  CHECK(HAS_SHAPE(output, 0));
  OK(tc_binary_scalar(tc_binary_op_add, integers, tc_scalar_float(0.5), output, 0, NULL));
  CHECK(STARTS_WITH(output, float, 2.5));
  DELETE(integers, output);
}

TEST(a_scale_for_halves_is_held_in_fp32) {
  tc_tensor_t small = filled(tc_datatype_fp16, 0.01, DIMS(35)), output = counting(DIMS(35));
  OK(tc_binary_scalar(tc_binary_op_multiply, small, tc_scalar_int(65536), output, 0, NULL));
  CHECK(floats_of(output)[0] == 655.5 && floats_of(output)[34] == 655.5);
  const tc_datatype datatypes[] = {tc_datatype_fp32, tc_datatype_int64};
  for (size_t index = 0; index < 2; index++) {
    tc_tensor_t scale = filled(datatypes[index], 65536, 0, NULL);
    OK(tc_binary(tc_binary_op_multiply, small, scale, output, 0, NULL));
    CHECK(floats_of(output)[34] == 655.5);
    DELETE(scale);
  }
  DELETE(small, output);
}

TEST(negative_zero_is_below_zero_at_every_position) {
  tc_tensor_t zeros[] = {filled(tc_datatype_fp32, 0.0, DIMS(35)), filled(tc_datatype_fp32, -0.0, DIMS(35))};
  tc_tensor_t output = counting(DIMS(35));
  for (int first = 0; first < 2; first++) {
    OK(tc_binary(tc_binary_op_minimum, zeros[first], zeros[!first], output, 0, NULL));
    CHECK(!memcmp(floats_of(output), floats_of(zeros[1]), 35 * sizeof(float)));
    OK(tc_binary(tc_binary_op_maximum, zeros[first], zeros[!first], output, 0, NULL));
    CHECK(!memcmp(floats_of(output), floats_of(zeros[0]), 35 * sizeof(float)));
  }
  DELETE(zeros[0], zeros[1], output);
}

TEST(a_refused_operator_leaves_the_output_alone) {
  tc_tensor_t integers = filled(tc_datatype_int8, 1, DIMS(3)), pair = counting(DIMS(2)), output = counting(DIMS(4));
  tc_tensor_t wide = filled(tc_datatype_uint32, 1, DIMS(3));
  tc_tensor_info before = info_of(output);
  const tc_scalar bounds[] = {tc_scalar_int(0), tc_scalar_float(NAN)};
  REFUSED(tc_unary(tc_unary_op_clamp, 1, bounds, integers, output, 0, NULL), "clamp takes 2 params, but got 1");
  REFUSED(tc_unary(tc_unary_op_clamp, 2, bounds, integers, integers, 0, NULL), "int8 cannot hold NaN");
  REFUSED(tc_unary(tc_unary_op_clamp, 2, NULL, integers, output, 0, NULL), "params is NULL");
  REFUSED(tc_unary(999, 0, NULL, integers, output, 0, NULL), "999 is not a tc_unary_op");
  REFUSED(tc_binary_scalar(tc_binary_op_add, integers, (tc_scalar){0}, output, 0, NULL), "0 is not a tc_scalar_kind");
  REFUSED(tc_binary_scalar(tc_binary_op_pow, integers, tc_scalar_int(-2), output, 0, NULL), "integer power -2");
  REFUSED(add(integers, pair, output), "[3] and [2]");
  FAILS(tc_unary(tc_unary_op_gelu, 0, NULL, integers, output, 0, NULL), unsupported_parameter, "int8");
  FAILS(add(integers, wide, output), unsupported_parameter, "int8 and uint32");
  CHECK(is_still(output, before) && STARTS_WITH(output, float, 0, 1, 2, 3));
  DELETE(integers, pair, wide, output);
}

TEST(kernels_need_writable_memory_on_the_cpu) {
  float values[] = {1, 2};
  tc_tensor_t read_only = wrapping(values, 2, NULL, TC_FLAG_READ_ONLY), output = counting(DIMS(0));
  tc_tensor_t elsewhere = wrapping(DEVICE_ADDRESS, 2, &device_owner, 0);
  FAILS(tc_fill(read_only, tc_scalar_int(0), 0, NULL), invalid_state, "read-only");
  FAILS(negate(read_only, read_only), invalid_state, "read-only");
  FAILS(tc_fill(elsewhere, tc_scalar_int(0), 0, NULL), unsupported_parameter, "(2, 0)");
  FAILS(tc_copy(read_only, elsewhere, 0, NULL), unsupported_parameter, "(2, 0)");
  FAILS(add(read_only, elsewhere, output), unsupported_parameter, "(2, 0)");
  CHECK(HAS_SHAPE(output, 0));
  OK(negate(read_only, output));
  CHECK(STARTS_WITH(output, float, -1, -2));
  DELETE(read_only, elsewhere, output);
}

TEST(an_output_that_cannot_grow_keeps_its_shape_and_bytes) {
  ledger record = {.size_limit = 4};
  tc_allocator allocator = allocator_for(&record);
  const tc_tensor_options options[] = {
      {.flags = TC_FLAG_FIXED_STORAGE}, {.flags = TC_FLAG_STATIC_SHAPE}, {.allocator = &allocator}};
  const tc_status statuses[] = {tc_status_invalid_state, tc_status_invalid_state, tc_status_out_of_memory};
  for (size_t index = 0; index < 3; index++) {
    tc_tensor_t input = counting(DIMS(2)), output = tensor_with(options[index], DIMS(1));
    tc_tensor_info before = info_of(output);
    *floats_of(output) = 9;
    CHECK(negate(input, output) == statuses[index]);
    CHECK(is_still(output, before) && STARTS_WITH(output, float, 9));
    DELETE(input, output);
  }
}
