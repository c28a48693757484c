// State, and buffers that lie side by side.
#include "graph_operators.h"
#include "heap.h"

TEST(a_sum_accumulates_in_place_and_readers_get_the_old_value) {
  REQUIRE_HEAP_COUNT();
  begin_graph();
  uint32_t x = input(), y = input(), sum = add(x, y, state_of(x));
  uint32_t old = negate(transpose(x, inner()), output()), fresh = negate(sum, output());
  tc_runtime_t runtime = end_graph();
  float total[] = {1, 2, 3, 4}, step[] = {10, 20}, before[4], after[4];
  SET_SHAPE(runtime, x, 2, 2);
  SET_SHAPE(runtime, y, 2);
  RUN(runtime, BIND(x, total), BIND(y, step), BIND(old, before), BIND(fresh, after));
  CHECK(HOLDS(total, 11, 22, 13, 24) && HOLDS(before, -1, -3, -2, -4) && HOLDS(after, -11, -22, -13, -24));
  long num_calls = num_heap_calls;
  OK(tc_invoke_runtime(runtime, NULL));
  CHECK(HOLDS(total, 21, 42, 23, 44) && workspace_size(runtime) == 0 && num_heap_calls == num_calls);
  OK(tc_delete_runtime(runtime));
}

TEST(a_writer_may_read_a_view_of_what_it_overwrites) {
  for (int kind = 0; kind < 3; kind++) {
    begin_graph();
    uint32_t x = input(), y = state_of(x);
    if (kind == 0) add(x, transpose(x, inner()), y);
    if (kind == 1) add(x, scaled(transpose(x, inner()), 1, inner()), y);
    if (kind == 2) transpose(x, y);
    tc_runtime_t runtime = end_graph();
    static float square[100 * 100];
    count_up(square, LENGTH(square));
    SET_SHAPE(runtime, x, 100, 100);
    RUN(runtime, BIND(x, square));
    int num_right = 0;
    for (int at = 0; at < 100 * 100; at++) num_right += square[at] == (kind < 2 ? at + 1 : 0) + at % 100 * 100 + at / 100 + 1;
    CHECK(num_right == 100 * 100);
    OK(tc_delete_runtime(runtime));
  }
}

static tc_status overwrite(void* state, const tc_run_call* call) {
  *(float*)state = 100;
  if (call->num_outputs > 0) *(float*)call->outputs[0]->data = 0;
  return tc_status_success;
}

TEST(fusion_moves_no_read_past_a_custom_node) {
  for (size_t num_outputs = 0; num_outputs < 2; num_outputs++) {
    float state[] = {1}, result[1], unread[1];
    tc_custom_node setter = {.struct_size = sizeof setter, .context = state, .run = overwrite};
    begin_graph();
    uint32_t x = input(), doubled = scaled(x, 2, inner()), y = output(), z = num_outputs ? output() : input();
    OK(tc_define_custom(graph, &setter, 0, NULL, num_outputs, &z, 0));
    OK(tc_define_binary_scalar(graph, tc_binary_op_add, doubled, tc_scalar_int(1), y, 0));
    tc_runtime_t runtime = end_graph();
    SET_SHAPE(runtime, x, 1);
    RUN(runtime, BIND(x, state), BIND(y, result), BIND(z, unread));
    CHECK(result[0] == 3 && state[0] == 100);
    OK(tc_delete_runtime(runtime));
  }
}

TEST(state_that_cannot_be_ordered_is_refused) {
  tc_runtime_t runtime = NULL;
  begin_graph();
  uint32_t x = input(), y = negate(x, state_of(x));
  add(transpose(x, inner()), y, output());
  OK(tc_set_value_name(graph, x, "cache"));
  REFUSED(tc_create_runtime(graph, NULL, &runtime), "negate node 0 overwrites value 0 \"cache\" with value 1, but add node 2 must");
  OK(tc_delete_subgraph(graph));

  begin_graph();
  uint32_t a = input(), b = input();
  convert(b, state_of(a));
  convert(a, state_of(b));
  REFUSED(tc_create_runtime(graph, NULL, &runtime), "convert node 1 overwrites value 1 with value 3, but convert node 0");
  OK(tc_delete_subgraph(graph));
}

TEST(bad_state_is_refused_and_changes_nothing) {
  begin_graph();
  uint32_t x = input(), y = input(), sum = output(), other = output(), half = value(tc_datatype_fp16, TC_FLAG_EXTERNAL_INPUT);
  REFUSED(tc_define_state(graph, other, sum, 0), "value 3 is an external output");
  REFUSED(tc_define_state(graph, x, y, 0), "value 1 is an external input");
  REFUSED(tc_define_state(graph, half, sum, 0), "value 4 is fp16, so value 2, which is fp32,");
  FAILS(tc_define_state(graph, quantized(TC_FLAG_EXTERNAL_INPUT), convert(x, quantized(TC_FLAG_EXTERNAL_OUTPUT)), 0),
        unsupported_parameter, "quantized");
  OK(tc_delete_subgraph(graph));

  begin_graph();
  x = input(), y = input(), sum = add(x, y, state_of(x)), other = negate(y, output());
  REFUSED(tc_define_state(graph, x, other, 0), "value 0 is overwritten already");
  REFUSED(tc_define_state(graph, y, sum, 0), "value 2 is state already");
  REFUSED(tc_define_state(graph, sum, sum, 0), "value 2 is state already");
  tc_runtime_t runtime = end_graph();
  float total[] = {1, 2}, step[] = {1, 1, 1, 1}, result[4];
  SET_SHAPE(runtime, x, 2);
  SET_SHAPE(runtime, y, 2, 2);
  REFUSED(tc_reshape_runtime(runtime), "add node 0: value 2 would have shape [2, 2], but it is state in the buffer of value 0, of shape [2]");
  SET_SHAPE(runtime, y, 2);
  RUN(runtime, BIND(x, total), BIND(y, step), BIND(other, result));
  REFUSED(SETUP(runtime, BIND(sum, total)), "value 2 is state, and has no buffer of its own: it lies in that of value 0");
  REFUSED(SETUP(runtime, BIND(y, total)), "value 0 and value 1 overlap");
  REFUSED(SETUP(runtime, {x, total, sizeof total, LIST(0)}), "may overlap itself");
  REFUSED(SETUP(runtime, {x, total, 4, NULL}), "value 0, of shape [2], needs 8 bytes");
  OK(tc_invoke_runtime(runtime, NULL));
  CHECK(HOLDS(total, 3, 4));
  OK(tc_delete_runtime(runtime));
}

TEST(an_input_is_read_only_unless_it_is_state) {
  begin_graph();
  uint32_t x = input(), y = value(tc_datatype_int8, TC_FLAG_EXTERNAL_INPUT);
  negate(add(x, y, inner()), state_of(x));
  tc_runtime_t runtime = end_graph();
  tc_value_info info = {.struct_size = sizeof info};
  const uint32_t flags[] = {TC_FLAG_EXTERNAL_INPUT, TC_FLAG_EXTERNAL_INPUT | TC_FLAG_READ_ONLY};
  for (uint32_t id = x; id <= y; id++) {
    OK(tc_get_value_info(runtime, id, &info));
    CHECK(info.flags == flags[id] && info.datatype == (id == y ? tc_datatype_int8 : tc_datatype_fp32));
  }
  OK(tc_delete_runtime(runtime));
}

TEST(slices_of_one_buffer_lie_side_by_side_until_they_meet) {
  begin_graph();
  uint32_t x = input(), left = negate(x, output()), right = scaled(x, 2, output());
  tc_runtime_t runtime = end_graph();
  float matrix[2][6] = {{1, 2}, {3, 4}};
  const tc_external_value columns[] = {
      {x, &matrix[0][0], 48, LIST(6, 1)}, {left, &matrix[0][2], 40, LIST(6, 1)}, {right, &matrix[0][4], 32, LIST(6, 1)}};
  SET_SHAPE(runtime, x, 2, 2);
  NEEDS_SETUP(runtime);
  OK(tc_setup_runtime(runtime, 3, columns));
  OK(tc_invoke_runtime(runtime, NULL));
  CHECK(HOLDS(matrix, 1, 2, -1, -2, 2, 4, 3, 4, -3, -4, 6, 8));
  REFUSED(SETUP(runtime, {right, &matrix[0][3], 36, LIST(6, 1)}), "value 1 and value 2 overlap");
  REFUSED(SETUP(runtime, {right, &matrix[0][4], 32, NULL}), "and value 2 overlap");
  SET_SHAPE(runtime, x, 2, 1);
  RUN_WITHOUT_SETUP(runtime);
  SET_SHAPE(runtime, x, 1, 3);
  NEEDS_SETUP(runtime);
  FAILS(tc_invoke_runtime(runtime, NULL), invalid_state, "a setup is owed, for value 1");
  REFUSED(tc_setup_runtime(runtime, 0, NULL), "value 0 and value 1 overlap");
  SET_SHAPE(runtime, x, 2, 2);
  CHECK(replan(runtime));
  OK(tc_invoke_runtime(runtime, NULL));
  CHECK(HOLDS(matrix, 1, 2, -1, -2, 2, 4, 3, 4, -3, -4, 6, 8));
  OK(tc_delete_runtime(runtime));
}
