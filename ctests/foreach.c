// The restrictions, the route test and the elementwise operators over lists.
#include "lists.h"

static tc_status add(tc_tensor_list a, tc_tensor_list b, tc_tensor_list outputs, uint32_t flags) {
  return tc_foreach_binary(tc_binary_op_add, a, b, outputs, flags, NULL);
}

static tc_status negate(tc_tensor_list inputs, tc_tensor_list outputs, uint32_t flags) {
  return tc_foreach_unary(tc_unary_op_negate, 0, NULL, inputs, outputs, flags, NULL);
}

static bool is_fast(size_t num_lists, const tc_tensor_list* lists, const tc_scalar* scalar) {
  bool result = false;
  OK(tc_foreach_can_use_fast_route(num_lists, lists, scalar, &result));
  return result;
}

static bool is_fast_with(tc_datatype datatype, tc_scalar scalar) {
  tc_tensor_t tensor = new_tensor(datatype, DIMS(2));
  bool result = is_fast(LISTS(TENSORS(tensor)), &scalar);
  DELETE(tensor);
  return result;
}

TEST(restrictions_name_the_list_and_the_entry) {
  tc_tensor_t one = counting(DIMS(1)), two = counting(DIMS(2)), three = counting(DIMS(3));
  tc_tensor_t half = filled(tc_datatype_fp16, DIMS(2), 1);
  OK(tc_foreach_check(LISTS(TENSORS(two, three), TENSORS(two, three)), 0));
  REFUSED(tc_foreach_check(0, NULL, 0), "num_lists is 0");
  REFUSED(tc_foreach_check(LISTS(NO_TENSORS), 0), "lists[0] is empty");
  REFUSED(tc_foreach_check(LISTS(TENSORS(two, two), TENSORS(two, two, two)), 0),
          "lists[1] has 3 tensors, but lists[0] has 2");
  REFUSED(tc_foreach_check(LISTS(TENSORS(two, two), TENSORS(two, three)), 0),
          "lists[1][1] has shape [3], but lists[0][1] has [2]");
  REFUSED(tc_foreach_check(LISTS(TENSORS(two), TENSORS(half)), 0), "lists[1][0] is fp16, but lists[0][0] is fp32");
  REFUSED(tc_foreach_check(LISTS(TENSORS(two, half)), 0), "lists[0][1] is fp16");
  OK(tc_foreach_check(LISTS(TENSORS(two), TENSORS(half)), MIXED));
  REFUSED(tc_foreach_check(LISTS(TENSORS(two, NULL)), 0), "lists[0][1]: a tensor handle is NULL");

  REFUSED(add(NO_TENSORS, NO_TENSORS, NO_TENSORS, 0), "a is empty");
  REFUSED(add(TENSORS(two), TENSORS(two), TENSORS(two, three), 0), "outputs has 2 tensors, but a has 1");
  REFUSED(add(TENSORS(two), TENSORS(one), TENSORS(two), 0), "b[0] has shape [1], but a[0] has [2]");
  REFUSED(add(TENSORS(three, two), TENSORS(three, half), TENSORS(three, two), 0), "b[1] is fp16, but a[0] is fp32");
  REFUSED(add(TENSORS(three, two), TENSORS(three, NULL), TENSORS(three, two), 0), "b[1]: a tensor handle is NULL");
  CHECK(HOLDS(three, 0, 1, 2));
  OK(add(TENSORS(three, two), TENSORS(three, half), TENSORS(three, two), MIXED));
  CHECK(HOLDS(three, 0, 2, 4) && HOLDS(two, 1, 2));
  DELETE(one, two, three, half);
}

TEST(lists_past_the_limits_are_refused_unread) {
  tc_tensor_t tensor = counting(DIMS(1));
  tc_tensor_list too_long = {(1 << 24) + 1, &tensor}, missing = {1, NULL};
  FAILS(negate(too_long, too_long, 0), unsupported_parameter, "inputs: 16777217 tensors are more than the limit");
  FAILS(tc_foreach_check(1, &too_long, 0), unsupported_parameter, "lists[0]: 16777217 tensors");
  FAILS(tc_foreach_check(65, &too_long, 0), unsupported_parameter, "65 lists");
  REFUSED(negate(TENSORS(tensor), missing, 0), "outputs: tensors is NULL");
  DELETE(tensor);
}

TEST(route_depends_on_the_scalar) {
  CHECK(!is_fast_with(tc_datatype_int32, tc_scalar_float(0.5)));
  CHECK(!is_fast_with(tc_datatype_bool, tc_scalar_int(1)));
  CHECK(!is_fast_with(tc_datatype_fp32, tc_scalar_complex(0, 1)));
  CHECK(is_fast_with(tc_datatype_fp32, tc_scalar_int(2)));
}

TEST(route_depends_on_strides_datatypes_and_devices) {
  float memory[2] = {0};
  tc_tensor_t base = counting(DIMS(12)), plain = counting(DIMS(2, 3)), half = new_tensor(tc_datatype_fp16, DIMS(2, 3));
  tc_tensor_t a = view_of(base, DIMS(2, 1, 3), LIST(3, 3, 1), 0), b = view_of(base, DIMS(2, 1, 3), LIST(3, 1, 1), 0);
  tc_tensor_t transposed = view_of(base, DIMS(2, 3), LIST(1, 2), 0), gaps = view_of(base, DIMS(2, 3), LIST(6, 1), 0);
  tc_tensor_t here = lent(memory, 2, TC_DEVICE_CPU, 0), there = lent(memory, 2, 2, 0);
  CHECK(is_fast(LISTS(TENSORS(a), TENSORS(b)), NULL));
  CHECK(is_fast(LISTS(TENSORS(transposed), TENSORS(transposed)), NULL));
  CHECK(!is_fast(LISTS(TENSORS(transposed), TENSORS(plain)), NULL));
  CHECK(!is_fast(LISTS(TENSORS(gaps), TENSORS(gaps)), NULL));
  CHECK(!is_fast(LISTS(TENSORS(plain, half)), NULL));
  CHECK(!is_fast(LISTS(TENSORS(here), TENSORS(there)), NULL));
  CHECK(is_fast(LISTS(TENSORS(there), TENSORS(there)), NULL));
  bool untouched = true;
  REFUSED(tc_foreach_can_use_fast_route(LISTS(TENSORS(gaps, a), TENSORS(gaps, plain)), NULL, &untouched), "[1]");
  CHECK(untouched);
  FAILS(negate(TENSORS(there), TENSORS(here), 0), unsupported_parameter, "inputs[0]: a tensor is on device");
  DELETE(base, plain, half, a, b, transposed, gaps, here, there);
}

TEST(a_bad_last_entry_changes_nothing) {
  float memory[2] = {5, 6};
  tc_tensor_t real = VECTOR(1, 2), whole = filled(tc_datatype_int32, DIMS(2), 3), fresh = counting(DIMS(0));
  tc_tensor_t read_only = lent(memory, 2, 0, TC_FLAG_READ_ONLY), fixed = lent(memory, 1, 0, 0);
  tc_tensor_t folded = view_of(real, DIMS(2), LIST(0), 0), other = VECTOR(7, 8);
  REFUSED(tc_foreach_binary_scalar(tc_binary_op_add, TENSORS(real, whole), SCALARS(tc_scalar_float(0.5)),
                                   TENSORS(real, whole), MIXED, NULL),
          "outputs[1]: a result of fp32 cannot be stored in an output of int32");
  FAILS(negate(TENSORS(real, other), TENSORS(fresh, read_only), 0), invalid_state, "outputs[1]: the output");
  FAILS(negate(TENSORS(real, other), TENSORS(fresh, fixed), 0), invalid_state, "outputs[1]: the storage");
  REFUSED(negate(TENSORS(other, other), TENSORS(fresh, folded), 0), "outputs[1]: the output, of shape [2]");
  REFUSED(negate(TENSORS(real, other), TENSORS(fresh, fixed), TC_FLAG_STRICT_OUTPUT), "STRICT_OUTPUT");
  REFUSED(tc_foreach_fill(TENSORS(real, whole), SCALARS(tc_scalar_float(1e10)), MIXED, NULL),
          "tensors[1]: int32 cannot hold");
  REFUSED(tc_foreach_fill(TENSORS(real, other), 0, NULL, 0, NULL), "values has 0 values");
  CHECK(HOLDS(real, 1, 2) && HAS_SHAPE(fresh, 0) && info_of(fresh).storage_size == 0);
  DELETE(real, whole, fresh, read_only, fixed, folded, other);
}

TEST(an_output_may_not_meet_another_entry) {
  tc_tensor_t matrix = counting(DIMS(2, 4)), input = counting(DIMS(2, 2)), output = counting(DIMS(2, 2));
  tc_tensor_t left = view_of(matrix, DIMS(2, 2), LIST(4, 1), 0), right = view_of(matrix, DIMS(2, 2), LIST(4, 1), 2);
  tc_tensor_t top = view_of(matrix, DIMS(2, 2), LIST(2, 1), 0), bottom = view_of(matrix, DIMS(2, 2), LIST(2, 1), 4);
  REFUSED(negate(TENSORS(input, input), TENSORS(output, output), 0), "its byte range meets that of outputs[");
  REFUSED(negate(TENSORS(input, input), TENSORS(left, right), 0),
          "outputs[1] is written, and its byte range meets that of outputs[0]");
  REFUSED(negate(TENSORS(input, output), TENSORS(output, top), 0),
          "outputs[0] is written, and its byte range meets that of inputs[1]");
  CHECK(HOLDS(matrix, 0, 1, 2, 3, 4, 5, 6, 7) && HOLDS(output, 0, 1, 2, 3));
  OK(add(TENSORS(input, input), TENSORS(bottom, top), TENSORS(bottom, top), 0));
  CHECK(HOLDS(matrix, 0, 2, 4, 6, 4, 6, 8, 10));
  DELETE(matrix, input, output, left, right, top, bottom);
}

TEST(separate_storages_on_the_same_memory_overlap_too) {
  tc_tensor_t own = counting(DIMS(4)), input = counting(DIMS(2));
  tc_tensor_t tail = lent(floats_of(own) + 2, 2, 0, 0);
  REFUSED(negate(TENSORS(own, input), TENSORS(own, tail), 0), "meets");
  DELETE(tail, own, input);
}

TEST(an_input_that_its_own_output_overlaps_is_read_first) {
  tc_tensor_t flat = counting(DIMS(200)), strided = counting(DIMS(8));
  tc_tensor_t from = view_of(flat, DIMS(199), LIST(1), 0), to = view_of(flat, DIMS(199), LIST(1), 1);
  tc_tensor_t even = view_of(strided, DIMS(3), LIST(2), 0), later = view_of(strided, DIMS(3), LIST(2), 2);
  OK(add(TENSORS(from, even), TENSORS(from, even), TENSORS(to, later), 0));
  for (int index = 1; index < 200; index++) CHECK(floats_of(flat)[index] == 2 * (index - 1));
  CHECK(HOLDS(strided, 0, 1, 0, 3, 4, 5, 8, 7));
  DELETE(flat, strided, from, to, even, later);
}

TEST(outputs_grow_even_on_an_inputs_storage) {
  tc_tensor_t a = counting(DIMS(2, 3)), b = VECTOR(1, 2), transposed = view_of(a, DIMS(3, 2), LIST(1, 3), 0);
  tc_tensor_t fresh = counting(DIMS(0)), behind = view_of(a, DIMS(0), LIST(1), 1000);
  OK(negate(TENSORS(transposed, b), TENSORS(fresh, behind), 0));
  CHECK(HAS_SHAPE(fresh, 3, 2) && HAS_STRIDES(fresh, 1, 3) && HOLDS(fresh, -0.0f, -1, -2, -3, -4, -5));
  CHECK(HOLDS(behind, -1, -2) && info_of(a).storage_size == 4008);
  DELETE(a, b, transposed, fresh, behind);
}

TEST(outputs_are_checked_as_they_will_be_before_any_grows) {
  tc_tensor_t input = VECTOR(1, 2), base = counting(DIMS(1)), fresh = counting(DIMS(0)), spare = counting(DIMS(0));
  tc_tensor_t first = view_of(base, DIMS(0), LIST(1), 5), second = view_of(base, DIMS(0), LIST(1), 6);
  REFUSED(negate(TENSORS(input, input), TENSORS(first, second), 0), "outputs[1] is written, and its byte range meets");
  REFUSED(negate(TENSORS(input, input), TENSORS(fresh, fresh), 0), "must be resized, but it is the same tensor as");
  REFUSED(negate(TENSORS(input, fresh), TENSORS(fresh, spare), 0), "the same tensor as inputs[1]");
  tc_foreach_plan_t pin = NULL;
  OK(tc_create_foreach_plan(LISTS(TENSORS(base)), 0, 0, &pin));
  FAILS(negate(TENSORS(input, input, input), TENSORS(fresh, first, spare), 0), invalid_state, "outputs[1]");
  OK(tc_delete_foreach_plan(pin));
  CHECK(info_of(base).storage_size == 4 && info_of(fresh).storage_size == 0 && info_of(spare).storage_size == 0);
  CHECK(HAS_SHAPE(first, 0) && HAS_SHAPE(fresh, 0));
  DELETE(input, base, fresh, spare, first, second);
}

TEST(a_scalar_beside_halves_is_held_in_fp32) {
  tc_tensor_t half = filled(tc_datatype_fp16, DIMS(3), 0.01), wide = counting(DIMS(3));
  OK(tc_foreach_binary_scalar(tc_binary_op_multiply, TENSORS(half), SCALARS(tc_scalar_int(65536)), TENSORS(wide), 0,
                              NULL));
  CHECK(HOLDS(wide, 655.5f, 655.5f, 655.5f));
  DELETE(half, wide);
}

TEST(so_is_a_factor_without_dims) {
  tc_tensor_t half = filled(tc_datatype_fp16, 0, NULL, 0.01), factor = filled(tc_datatype_int32, 0, NULL, 65536);
  tc_tensor_t wide = counting(0, NULL);
  OK(tc_foreach_binary(tc_binary_op_multiply, TENSORS(half), TENSORS(factor), TENSORS(wide), MIXED, NULL));
  CHECK(HOLDS(wide, 655.5f));
  DELETE(half, factor, wide);
}

TEST(copy_casts_each_entry_and_fill_takes_a_value_for_each) {
  tc_tensor_t input = VECTOR(1.5f, -300), bytes = new_tensor(tc_datatype_int8, DIMS(2));
  tc_tensor_t doubles = new_tensor(tc_datatype_fp64, DIMS(2)), folded = view_of(input, DIMS(3), LIST(0), 1);
  OK(tc_foreach_copy(TENSORS(input, input), TENSORS(bytes, doubles), 0, NULL));
  CHECK(STARTS_WITH(bytes, int8_t, 1, -128) && STARTS_WITH(doubles, double, 1.5, -300));
  REFUSED(tc_foreach_copy(TENSORS(folded), TENSORS(bytes), 0, NULL), "outputs[0] has shape [2]");
  OK(tc_foreach_fill(TENSORS(bytes, folded), SCALARS(tc_scalar_int(7), tc_scalar_float(0.25)), MIXED, NULL));
  CHECK(STARTS_WITH(bytes, int8_t, 7, 7) && HOLDS(input, 1.5f, 0.25f));
  DELETE(input, bytes, doubles, folded);
}

TEST(scaled_operators) {
  tc_tensor_t a = VECTOR(1, 2), b = VECTOR(3, 6), c = VECTOR(2, 4), out = counting(DIMS(0));
  tc_tensor_t whole = filled(tc_datatype_int8, DIMS(2), 100);
  tc_tensor_list wholes = TENSORS(whole);
  OK(tc_foreach_add_scaled(TENSORS(a), TENSORS(b), SCALARS(tc_scalar_float(-0.5)), TENSORS(out), 0, NULL));
  CHECK(HOLDS(out, -0.5f, -1));
  OK(tc_foreach_addcmul(TENSORS(a), TENSORS(b), TENSORS(c), SCALARS(tc_scalar_int(2)), TENSORS(out), 0, NULL));
  CHECK(HOLDS(out, 13, 50));
  OK(tc_foreach_addcdiv(TENSORS(a), TENSORS(b), TENSORS(c), SCALARS(tc_scalar_int(2)), TENSORS(out), 0, NULL));
  CHECK(HOLDS(out, 4, 5));
  OK(tc_foreach_lerp(TENSORS(a), TENSORS(b), SCALARS(tc_scalar_float(0.75)), TENSORS(out), 0, NULL));
  CHECK(HOLDS(out, 2.5f, 5));
  OK(tc_foreach_add_scaled(wholes, wholes, SCALARS(tc_scalar_int(2)), wholes, 0, NULL));
  CHECK(STARTS_WITH(whole, int8_t, 44, 44));
  REFUSED(tc_foreach_add_scaled(wholes, wholes, SCALARS(tc_scalar_float(0.5)), wholes, 0, NULL), "alphas[0] is 0.5");
  REFUSED(tc_foreach_add_scaled(wholes, wholes, SCALARS(tc_scalar_int(128)), wholes, 0, NULL), "cannot hold 128");
  FAILS(tc_foreach_lerp(wholes, wholes, SCALARS(tc_scalar_float(0.5)), wholes, 0, NULL), unsupported_parameter,
        "a[0]: lerp has no meaning for int8");
  DELETE(a, b, c, out, whole);
}
