// Bad definitions, shapes and bindings: a status, a message that names the place, and nothing changed.
#include "graphs.h"

static float six[] = {1, 2, 3, 4, 5, 6};

TEST(a_bad_definition_is_refused_and_leaves_no_trace) {
  begin_graph();
  uint32_t x = input(), y = output(), whole = value(tc_datatype_int32, 0), q = quantized(0), id = 99;
  REFUSED(tc_define_value(graph, tc_datatype_qdint8, 0, &id), "tc_define_quantized_value");
  REFUSED(tc_define_quantized_value(graph, tc_datatype_int8, 1, 0, &id), "qdint8 or qduint8");
  FAILS(tc_define_quantized_value(graph, tc_datatype_qdint8, 17, 0, &id), unsupported_parameter, "17");
  REFUSED(tc_define_value(graph, tc_datatype_fp32, TC_FLAG_EXTERNAL_INPUT | TC_FLAG_EXTERNAL_OUTPUT, &id), "both");
  REFUSED(tc_define_value(graph, tc_datatype_fp32, 0, NULL), "id_out");
  REFUSED(tc_define_constant(graph, NULL, &id), "tensor");
  CHECK(id == 99);
  REFUSED(tc_define_binary(graph, tc_binary_op_add, x, 4, y, 0), "4 is not the id of a value: the graph has 4");
  REFUSED(tc_define_binary(graph, tc_binary_op_add, x, x, y, 1), "flags");
  REFUSED(tc_define_binary(graph, tc_binary_op_add, y, y, x, 0), "value 0 is an external input");
  REFUSED(tc_define_binary(graph, tc_binary_op_add, x, x, whole, 0), "add node 0: a result of fp32 cannot be stored");
  REFUSED(tc_define_unary(graph, tc_unary_op_clamp, 0, NULL, x, y, 0), "takes 2 params");
  FAILS(tc_define_unary(graph, tc_unary_op_abs, 0, NULL, q, y, 0), unsupported_parameter, "value 3, which is quantized");
  FAILS(tc_define_unary(graph, tc_unary_op_convert, 0, NULL, whole, q, 0), unsupported_parameter, "value 3");
  FAILS(tc_define_permute(graph, DIMS(0), q, y, 0), unsupported_parameter, "value 3");
  REFUSED(tc_define_permute(graph, DIMS(0), x, whole, 0), "value 0 is fp32 and value 2 is int32");
  REFUSED(tc_define_permute(graph, DIMS(0, 0), x, y, 0), "not a permutation");
  REFUSED(tc_define_reshape(graph, DIMS(-2), x, x, y, 0), "dim -2");
  REFUSED(tc_define_expand(graph, DIMS(1), 7, x, y, 0), "7 is not the id");
  REFUSED(tc_define_slice(graph, 0, 0, 1, 0, x, x, y, 0), "step 0");
  REFUSED(tc_define_concatenate(graph, 0, 0, NULL, y, 0), "at least one input");
  REFUSED(tc_define_concatenate(graph, 0, IDS(x, whole), y, 0), "value 2 is int32");
  FAILS(tc_define_concatenate(graph, 0, (size_t)1 << BY_WIDTH(40, 28), &x, y, 0), unsupported_parameter, "limit");
  REFUSED(tc_define_full_like(graph, tc_scalar_float(1e30), x, whole, 0), "int32 cannot hold");
  REFUSED(tc_set_node_name(graph, y, "early"), "value 1 is the output of no node");
  negate(x, y);
  OK(tc_set_node_name(graph, y, "flip"));
  OK(tc_set_value_name(graph, y, "result"));
  REFUSED(tc_define_unary(graph, tc_unary_op_abs, 0, NULL, x, y, 0),
          "value 1 \"result\" is already the output of negate node 0 \"flip\"");
  CHECK(inner() == 4);
  tc_runtime_t runtime = end_graph();
  float result[2];
  SET_SHAPE(runtime, x, 2);
  RUN(runtime, BIND(x, six), BIND(y, result));
  CHECK(HOLDS(result, -1, -2));
  OK(tc_delete_runtime(runtime));
}

TEST(a_missing_producer_and_a_cycle_are_refused) {
  tc_runtime_t runtime = NULL;
  begin_graph();
  uint32_t a = inner(), b = inner(), y = output();
  REFUSED(tc_create_runtime(graph, NULL, &runtime), "value 2 is the output of no node");
  negate(b, y);
  negate(a, b);
  REFUSED(tc_create_runtime(graph, NULL, &runtime), "value 0 is the output of no node");
  add(b, input(), a);
  REFUSED(tc_create_runtime(graph, NULL, &runtime), "add node 2 is in a cycle: its input, value 1,");
  CHECK(runtime == NULL);
  OK(tc_delete_subgraph(graph));
}

TEST(the_limit_on_values_is_refused_at_once) {
  begin_graph();
  uint32_t id = 0;
  while (tc_define_value(graph, tc_datatype_fp32, 0, &id) == tc_status_success) continue;
  CHECK(id == (1 << 21) - 1);
  FAILS(tc_define_value(graph, tc_datatype_fp32, 0, &id), unsupported_parameter, "limit of 2097152");
  OK(tc_delete_subgraph(graph));
}

TEST(a_reshape_that_fails_at_a_middle_node_changes_no_shape) {
  begin_graph();
  uint32_t a = input(), b = input(), first = negate(a, inner()), sum = add(first, b, inner()), y = negate(sum, output());
  OK(tc_set_node_name(graph, sum, "middle"));
  tc_runtime_t runtime = end_graph();
  float result[6];
  SET_SHAPE(runtime, a, 2, 3);
  SET_SHAPE(runtime, b, 3);
  RUN(runtime, BIND(a, six), BIND(b, six), BIND(y, result));
  SET_SHAPE(runtime, a, 3, 2);
  REFUSED(tc_reshape_runtime(runtime), "add node 1 \"middle\": shapes [3, 2] and [3] do not broadcast");
  CHECK(VALUE_IS(runtime, a, 2, 3) && VALUE_IS(runtime, first, 2, 3) && VALUE_IS(runtime, y, 2, 3));
  FAILS(tc_invoke_runtime(runtime, NULL), invalid_state, "value 0 has changed since the last reshape");
  SET_SHAPE(runtime, b, 2);
  RUN_WITHOUT_SETUP(runtime);
  CHECK(VALUE_IS(runtime, y, 3, 2) && HOLDS(result, -0.0f, -0.0f, 2, 2, 4, 4));
  OK(tc_delete_runtime(runtime));
}

TEST(shapes_whose_bytes_overflow_are_refused) {
  begin_graph();
  uint32_t x = input(), a = stored(x, inner()), y = add(stored(a, inner()), stored(a, inner()), output());
  tc_runtime_t runtime = end_graph();
  REFUSED(tc_reshape_external_value(runtime, x, DIMS(INT64_C(1) << BY_WIDTH(61, 29))), "value 0: shape");
  SET_SHAPE(runtime, x, INT64_C(1) << BY_WIDTH(60, 28));
  REFUSED(tc_reshape_runtime(runtime), "takes the workspace past PTRDIFF_MAX");
  float result[6];
  SET_SHAPE(runtime, x, 6);
  RUN(runtime, BIND(x, six), BIND(y, result));
  OK(tc_delete_runtime(runtime));
}

TEST(calls_out_of_order_are_invalid_state) {
  begin_graph();
  uint32_t x = input(), y = negate(x, output());
  tc_runtime_t runtime = end_graph();
  float result[4];
  tc_shape shape;
  FAILS(tc_invoke_runtime(runtime, NULL), invalid_state, "not been reshaped");
  FAILS(SETUP(runtime, BIND(x, six)), invalid_state, "not been reshaped");
  FAILS(tc_get_value_shape(runtime, y, &shape), invalid_state, "value 1 has no shape");
  FAILS(tc_reshape_runtime(runtime), invalid_state, "value 0 has no shape yet");
  REFUSED(tc_reshape_external_value(runtime, y, DIMS(4)), "value 1 is an external output");
  REFUSED(tc_reshape_external_value(runtime, 2, DIMS(4)), "2 is not the id");
  SET_SHAPE(runtime, x, 4);
  RUN(runtime, BIND(x, six), BIND(y, result));
  SET_SHAPE(runtime, x, 5);
  FAILS(SETUP(runtime, BIND(x, six)), invalid_state, "tc_reshape_runtime");
  NEEDS_SETUP(runtime);
  FAILS(tc_invoke_runtime(runtime, NULL), invalid_state, "a setup is owed, for value 1");
  SET_SHAPE(runtime, x, 2);
  NEEDS_SETUP(runtime);
  OK(tc_setup_runtime(runtime, 0, NULL));
  RUN_WITHOUT_SETUP(runtime);
  OK(tc_delete_runtime(runtime));
}

TEST(buffers_may_be_bound_one_at_a_time) {
  begin_graph();
  uint32_t x = input(), copy = stored(x, inner()), y = negate(copy, output());
  tc_runtime_t runtime = end_graph();
  float result[4];
  SET_SHAPE(runtime, x, 4);
  NEEDS_SETUP(runtime);
  OK(tc_setup_runtime(runtime, 0, NULL));
  FAILS(tc_invoke_runtime(runtime, NULL), invalid_state, "a setup is owed, for value 0");
  REFUSED(SETUP(runtime, {y, result, 15, NULL}), "needs 16 bytes");
  OK(SETUP(runtime, BIND(x, six)));
  NEEDS_SETUP(runtime);
  FAILS(tc_invoke_runtime(runtime, NULL), invalid_state, "a setup is owed, for value 2");
  OK(SETUP(runtime, BIND(y, result)));
  OK(tc_invoke_runtime(runtime, NULL));
  CHECK(HOLDS(result, -1, -2, -3, -4));
  SET_SHAPE(runtime, x, 5);
  NEEDS_SETUP(runtime);
  REFUSED(SETUP(runtime, BIND(x, six)), "value 2, of shape [5], needs 20 bytes, but its buffer has 16");
  OK(tc_delete_runtime(runtime));
}

TEST(a_value_without_elements_needs_no_address_whatever_its_size) {
  begin_graph();
  uint32_t x = input(), y = negate(x, output());
  tc_runtime_t runtime = end_graph();
  SET_SHAPE(runtime, x, 0, 3);
  OK(tc_reshape_runtime(runtime));
  OK(SETUP(runtime, {x, NULL, 48, NULL}, {y, NULL, 48, NULL}));
  OK(tc_invoke_runtime(runtime, NULL));
  SET_SHAPE(runtime, x, 1, 3);
  NEEDS_SETUP(runtime);
  REFUSED(SETUP(runtime, {x, NULL, 48, NULL}), "data is NULL");
  OK(tc_delete_runtime(runtime));
}

TEST(a_bad_binding_is_refused_and_the_old_ones_stay) {
  tc_tensor_t weights = counting(DIMS(4));
  begin_graph();
  uint32_t a = input(), b = input(), sum = add(a, b, inner()), y = add(sum, constant(weights), output());
  uint32_t z = negate(a, output());
  tc_runtime_t runtime = end_graph();
  float result[4], second[4], room[9] = {0};
  SET_SHAPE(runtime, a, 4);
  SET_SHAPE(runtime, b, 4);
  NEEDS_SETUP(runtime);
  RUN(runtime, BIND(a, six), BIND(b, six), BIND(y, result), BIND(z, second));
  REFUSED(SETUP(runtime, BIND(a, room), {b, six, 15, NULL}), "value 1, of shape [4], needs 16 bytes, but its buffer has 15");
  REFUSED(SETUP(runtime, {a, room, 24, LIST(2)}), "needs 28 bytes");
  REFUSED(SETUP(runtime, {a, (char*)room + 1, 16, NULL}), "value 0: data at");
  REFUSED(SETUP(runtime, {a, NULL, 16, NULL}), "value 0: data is NULL");
  FAILS(SETUP(runtime, {a, room, 16, LIST(-1)}), unsupported_parameter, "negative stride");
  REFUSED(SETUP(runtime, {a, room, 16, LIST(INT64_MAX)}), "past PTRDIFF_MAX");
  REFUSED(SETUP(runtime, {y, room, 16, LIST(0)}), "may overlap itself");
  REFUSED(SETUP(runtime, BIND(y, six)), "overlap");
  REFUSED(SETUP(runtime, BIND(a, room), {b, room + 1, 16, NULL}, {z, room + 5, 16, NULL}), "value 0 and value 5 overlap");
  REFUSED(SETUP(runtime, {y, room, 16, NULL}, {z, room + 3, 16, NULL}), "and value 5 overlap");
  REFUSED(SETUP(runtime, {z, floats_of(weights), 16, NULL}), "and value 5 overlap");
  REFUSED(SETUP(runtime, BIND(sum, room)), "value 2 is internal");
  REFUSED(SETUP(runtime, BIND(a, room), BIND(a, room)), "value 0 is bound twice");
  REFUSED(SETUP(runtime, BIND(6, room)), "6 is not the id");
  memset(result, 0, sizeof result);
  OK(tc_invoke_runtime(runtime, NULL));
  CHECK(HOLDS(result, 2, 5, 8, 11));
  OK(SETUP(runtime, {y, room, 16, NULL}, {z, room + 4, 16, NULL}));
  OK(tc_delete_runtime(runtime));
  DELETE(weights);
}
