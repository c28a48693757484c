// What each kind of node computes.
#include "graphs.h"

static float six[] = {1, 2, 3, 4, 5, 6};

TEST(nodes_may_be_defined_in_any_order) {
  begin_graph();
  uint32_t x = input(), a = inner(), b = inner(), y = output();
  add(a, b, y);
  negate(a, b);
  add(x, x, a);
  uint32_t z = add(y, a, output());
  tc_runtime_t runtime = end_graph();
  float zeros[6], doubled[6];
  SET_SHAPE(runtime, x, 2, 3);
  RUN(runtime, BIND(x, six), BIND(y, zeros), BIND(z, doubled));
  CHECK(HOLDS(zeros, 0, 0, 0, 0, 0, 0) && HOLDS(doubled, 2, 4, 6, 8, 10, 12));
  CHECK(VALUE_IS(runtime, b, 2, 3));
  OK(tc_delete_runtime(runtime));
}

TEST(rank_never_affects_promotion) {
  begin_graph();
  uint32_t a = value(tc_datatype_uint8, TC_FLAG_EXTERNAL_INPUT), b = value(tc_datatype_int32, TC_FLAG_EXTERNAL_INPUT);
  uint32_t y = add(a, b, output());
  tc_runtime_t runtime = end_graph();
  uint8_t bytes[] = {200, 1};
  int32_t hundred[] = {100};
  float result[2];
  SET_SHAPE(runtime, a, 2);
  OK(tc_reshape_external_value(runtime, b, 0, NULL));
  RUN(runtime, BIND(a, bytes), BIND(b, hundred), BIND(y, result));
  CHECK(HOLDS(result, 300, 101));
  OK(tc_delete_runtime(runtime));
}

TEST(a_constant_shares_and_pins_its_storage) {
  tc_tensor_t base = counting(DIMS(6)), odd = view_of(base, DIMS(3), LIST(2), 1);
  begin_graph();
  uint32_t y = negate(constant(odd), output());
  tc_runtime_t runtime = end_graph();
  FAILS(tc_resize(base, DIMS(100000), tc_memory_format_default), invalid_state, "pinned");
  floats_of(base)[3] = 30;
  DELETE(base, odd);
  float result[3];
  RUN(runtime, BIND(y, result));
  CHECK(HOLDS(result, -1, -30, -5));
  OK(tc_delete_runtime(runtime));
}

TEST(views_take_no_workspace) {
  begin_graph();
  uint32_t x = input(), rows = reshape(DIMS(-1, 3), x, inner()), wide = inner();
  uint32_t column = slice(1, 1, 2, transpose(rows, inner()), inner());
  OK(tc_define_expand(graph, DIMS(-1, TC_DIM_OF_AXIS + 0), rows, column, wide, 0));
  uint32_t y = reshape(DIMS(TC_DIM_OF_AXIS + 0, 1, TC_DIM_OF_AXIS - 1), wide, output());
  tc_runtime_t runtime = end_graph();
  float result[6];
  SET_SHAPE(runtime, x, 6);
  RUN(runtime, BIND(x, six), BIND(y, result));
  CHECK(HOLDS(result, 4, 4, 5, 5, 6, 6) && VALUE_IS(runtime, y, 3, 1, 2) && workspace_size(runtime) == 0);
  OK(tc_delete_runtime(runtime));
}

TEST(a_reshape_copies_where_a_view_cannot_do) {
  begin_graph();
  uint32_t x = input(), y = negate(reshape(DIMS(-1), transpose(x, inner()), inner()), output());
  tc_runtime_t runtime = end_graph();
  float result[6];
  SET_SHAPE(runtime, x, 2, 3);
  RUN(runtime, BIND(x, six), BIND(y, result));
  CHECK(HOLDS(result, -1, -4, -2, -5, -3, -6));
  SET_SHAPE(runtime, x, 1, 3);
  RUN_WITHOUT_SETUP(runtime);
  CHECK(HOLDS(result, -1, -2, -3));
  OK(tc_delete_runtime(runtime));
}

TEST(a_slice_moves_between_runs_even_where_its_reshape_becomes_a_copy) {
  begin_graph();
  uint32_t x = input(), part = slice(1, 0, INT64_MAX, x, inner()), y = reshape(DIMS(-1), part, output());
  uint32_t z = slice(0, 0, 2, x, output());
  tc_runtime_t runtime = end_graph();
  float flat[6], row[6];
  SET_SHAPE(runtime, x, 2, 3);
  RUN(runtime, BIND(x, six), BIND(y, flat), BIND(z, row));
  CHECK(HOLDS(flat, 1, 2, 3, 4, 5, 6));
  OK(tc_set_slice_bounds(runtime, part, -2, 3));
  OK(tc_set_slice_bounds(runtime, z, 1, 2));
  FAILS(tc_invoke_runtime(runtime, NULL), invalid_state, "tc_reshape_runtime");
  RUN_WITHOUT_SETUP(runtime);
  CHECK(VALUE_IS(runtime, y, 4) && HOLDS(flat, 2, 3, 5, 6) && HOLDS(row, 4, 5, 6));
  REFUSED(tc_set_slice_bounds(runtime, y, 0, 1), "not the output of a slice node");
  REFUSED(tc_set_slice_bounds(runtime, x, 0, 1), "value 0");
  OK(tc_delete_runtime(runtime));
}

TEST(a_slices_bounds_follow_another_values_dims) {
  begin_graph();
  uint32_t x = input(), like = input(), y = output();
  OK(tc_define_slice(graph, 0, TC_DIM_OF_AXIS + 0, TC_DIM_OF_AXIS - 1, 1, like, x, y, 0));
  tc_runtime_t runtime = end_graph();
  float part[6];
  SET_SHAPE(runtime, x, 6);
  SET_SHAPE(runtime, like, 1, 3);
  RUN(runtime, BIND(x, six), BIND(y, part));
  CHECK(VALUE_IS(runtime, y, 2) && HOLDS(part, 2, 3));
  SET_SHAPE(runtime, like, 3, 9);
  RUN_WITHOUT_SETUP(runtime);
  CHECK(VALUE_IS(runtime, y, 3) && HOLDS(part, 4, 5, 6));
  OK(tc_set_slice_bounds(runtime, y, -1000, TC_DIM_OF_AXIS + 0));
  RUN_WITHOUT_SETUP(runtime);
  CHECK(VALUE_IS(runtime, y, 3) && HOLDS(part, 1, 2, 3));
  OK(tc_set_slice_bounds(runtime, y, 0, TC_DIM_OF_AXIS + 2));
  REFUSED(tc_reshape_runtime(runtime), "slice node 0: axis 2");
  OK(tc_delete_runtime(runtime));
}

TEST(concatenation_joins_strided_and_empty_inputs) {
  begin_graph();
  uint32_t a = input(), b = input(), y = output();
  OK(tc_define_concatenate(graph, -1, IDS(transpose(a, inner()), b, slice(1, 0, 1, transpose(a, inner()), inner())), y, 0));
  tc_runtime_t runtime = end_graph();
  float result[9];
  SET_SHAPE(runtime, a, 2, 3);
  SET_SHAPE(runtime, b, 3, 0);
  RUN(runtime, BIND(a, six), BIND(y, result));
  CHECK(HOLDS(result, 1, 4, 1, 2, 5, 2, 3, 6, 3));
  SET_SHAPE(runtime, b, 2, 1);
  REFUSED(tc_reshape_runtime(runtime), "concatenate node");
  OK(tc_delete_runtime(runtime));
}

TEST(a_value_that_only_lends_its_shape_needs_no_bytes) {
  begin_graph();
  uint32_t x = input(), y = output();
  OK(tc_define_full_like(graph, tc_scalar_float(2.5), stored(transpose(x, inner()), inner()), y, 0));
  tc_runtime_t runtime = end_graph();
  float result[3];
  SET_SHAPE(runtime, x, 1, 3);
  RUN(runtime, BIND(y, result));
  CHECK(HOLDS(result, 2.5, 2.5, 2.5) && VALUE_IS(runtime, y, 3, 1) && workspace_size(runtime) == 0);
  OK(tc_delete_runtime(runtime));
}

TEST(nodes_that_nothing_needs_are_dropped) {
  begin_graph();
  uint32_t x = input(), unused = input(), dead = stored(add(x, unused, inner()), inner()), y = negate(x, output());
  tc_runtime_t runtime = end_graph();
  float result[6];
  tc_shape shape;
  SET_SHAPE(runtime, x, 6);
  RUN(runtime, BIND(x, six), BIND(y, result));
  CHECK(workspace_size(runtime) == 0);
  FAILS(tc_get_value_shape(runtime, dead, &shape), invalid_state, "no output depends on it");
  SET_SHAPE(runtime, unused, 5);
  RUN_WITHOUT_SETUP(runtime);
  OK(tc_delete_runtime(runtime));
}

TEST(quantized_outputs_and_inputs_bind_their_params) {
  begin_graph();
  uint32_t x = input(), q = convert(x, quantized(TC_FLAG_EXTERNAL_OUTPUT));
  tc_runtime_t runtime = end_graph();
  float rows[] = {-1, 0, 0.5, 2, 0, 0, 0, 0}, restored[8];
  int8_t bytes[8];
  tc_quantization_params params[2], too_few[1];
  SET_SHAPE(runtime, x, 2, 4);
  RUN(runtime, BIND(x, rows), BIND(q, bytes));
  CHECK(!memcmp(bytes, (int8_t[]){-128, -43, -1, 127}, 4) && VALUE_IS(runtime, q | TC_ID_PARAMS, 2));
  REFUSED(SETUP(runtime, BIND(q | TC_ID_PARAMS, too_few)), "the params of value 1, of shape [2], needs 16 bytes");
  REFUSED(SETUP(runtime, BIND(x | TC_ID_PARAMS, params)), "must be quantized");
  REFUSED(SETUP(runtime, {q | TC_ID_PARAMS, params, sizeof params, LIST(1)}), "strides must be NULL");
  OK(SETUP(runtime, BIND(q | TC_ID_PARAMS, params)));
  OK(tc_invoke_runtime(runtime, NULL));
  CHECK(params[0].zero_point == -43 && params[1].zero_point == 127 && params[1].scale == 1);
  OK(tc_delete_runtime(runtime));

  begin_graph();
  q = quantized(TC_FLAG_EXTERNAL_INPUT);
  uint32_t y = convert(q, output());
  runtime = end_graph();
  REFUSED(tc_reshape_external_value(runtime, q, 0, NULL), "value 0: shape [] has fewer than 1 dims");
  SET_SHAPE(runtime, q, 2, 4);
  NEEDS_SETUP(runtime);
  OK(SETUP(runtime, BIND(q, bytes), BIND(y, restored)));
  FAILS(tc_invoke_runtime(runtime, NULL), invalid_state, "a setup is owed, for the params of value 0");
  RUN(runtime, BIND(q, bytes), BIND(q | TC_ID_PARAMS, params), BIND(y, restored));
  float scale = params[0].scale;
  CHECK(HOLDS(restored, -85 * scale, 0, 42 * scale, 170 * scale, 0, 0, 0, 0));
  OK(tc_delete_runtime(runtime));
}

TEST(strides_hold_until_a_value_is_bound_again) {
  begin_graph();
  uint32_t x = input(), y = negate(x, output()), z = reshape(DIMS(-1), x, output());
  tc_runtime_t runtime = end_graph();
  float gapped[12] = {0}, flat[6];
  SET_SHAPE(runtime, x, 3, 2);
  RUN(runtime, {x, six, sizeof six, LIST(1, 3)}, {y, gapped, sizeof gapped, LIST(4, 1)}, BIND(z, flat));
  CHECK(HOLDS(gapped, -1, -4, 0, 0, -2, -5, 0, 0, -3, -6) && HOLDS(flat, 1, 4, 2, 5, 3, 6));
  SET_SHAPE(runtime, x, 2, 2);
  RUN_WITHOUT_SETUP(runtime);
  CHECK(HOLDS(flat, 1, 4, 2, 5));
  SET_SHAPE(runtime, x, 1, 5);
  NEEDS_SETUP(runtime);
  REFUSED(SETUP(runtime, BIND(y, gapped)), "value 0, of shape [1, 5], needs 52 bytes, but its buffer has 24");
  SET_SHAPE(runtime, x, 6);
  NEEDS_SETUP(runtime);
  REFUSED(SETUP(runtime, BIND(x, six)), "value 1 has shape [6], but was bound with strides (4, 1)");
  RUN(runtime, BIND(x, six), BIND(y, gapped));
  CHECK(HOLDS(gapped, -1, -2, -3, -4, -5, -6));
  OK(tc_delete_runtime(runtime));
}
