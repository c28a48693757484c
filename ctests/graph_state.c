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
  (void)call;
  *(float*)state = 100;
  return tc_status_success;
}

TEST(fusion_moves_no_read_past_a_custom_node) {
  // The node has an output or none, and x is an input, a view of one or a constant.
  for (int form = 0; form < 6; form++) {
    float state[] = {1}, result[1], unused[1];
    const size_t num_outputs = form % 2;
    tc_custom_node setter = {.struct_size = sizeof setter, .context = state, .run = overwrite};
    tc_storage_t storage;
    tc_tensor_t tensor;
    OK(tc_wrap_storage(state, sizeof state, NULL, 0, &storage));
    OK(tc_create_tensor_on_storage(storage, tc_datatype_fp32, &(tc_layout){{1, {1}}, {1}, 0}, 0, &tensor));
    begin_graph();
    uint32_t x = form < 4 ? input() : constant(tensor), y = output(), side = num_outputs ? output() : 0;
    uint32_t doubled = scaled(form / 2 == 1 ? slice(0, 0, 1, x, inner()) : x, 2, inner());
    OK(tc_define_custom(graph, &setter, 0, NULL, num_outputs, &side, 0));
    OK(tc_define_binary_scalar(graph, tc_binary_op_add, doubled, tc_scalar_int(1), y, 0));
    tc_runtime_t runtime = end_graph();
    if (form < 4) SET_SHAPE(runtime, x, 1);
    NEEDS_SETUP(runtime);
    if (form < 4) OK(SETUP(runtime, BIND(x, state)));
    if (num_outputs) OK(SETUP(runtime, BIND(side, unused)));
    RUN(runtime, BIND(y, result));
    CHECK(result[0] == 3 && state[0] == 100);
    OK(tc_delete_runtime(runtime));
    OK(tc_delete_tensor(tensor));
    OK(tc_delete_storage(storage));
  }
}

// Adds 1 to each element, and tells whether it did so in place.
static tc_status increment(void* is_in_place, const tc_run_call* call) {
  const float* from = call->inputs[0]->data;
  float* to = call->outputs[0]->data;
  *(bool*)is_in_place = from == to;
  for (int64_t at = 0; at < call->outputs[0]->num_elements; at++) to[at] = from[at] + 1;
  return tc_status_success;
}

static uint32_t incremented(bool* is_in_place, uint32_t x, uint32_t y) {
  tc_custom_node node = {.struct_size = sizeof node, .context = is_in_place, .run = increment};
  OK(tc_define_custom(graph, &node, IDS(x), IDS(y), TC_FLAG_IN_PLACE));
  return y;
}

static tc_status note_longest(void* longest, const tc_node_event* event) {
  if (event->num_nodes > *(uint32_t*)longest) *(uint32_t*)longest = event->num_nodes;
  return tc_status_success;
}

TEST(a_chain_goes_on_past_other_state_and_with_internal_inputs_past_a_custom_node) {
  for (int has_custom = 0; has_custom < 2; has_custom++) {
    bool is_in_place;
    begin_graph();
    uint32_t x = input(), other = input(), doubled = scaled(has_custom ? stored(x, inner()) : x, 2, inner());
    negate(other, state_of(other));
    uint32_t y = add(doubled, has_custom ? incremented(&is_in_place, x, inner()) : x, output());
    tc_runtime_t runtime = end_graph();
    uint32_t longest = 0;
    OK(tc_set_node_hook(runtime, &(tc_node_hook){.struct_size = sizeof(tc_node_hook), .context = &longest, .after = note_longest}, 0));
    float values[] = {1, 2}, state[] = {5}, result[2];
    SET_SHAPE(runtime, x, 2);
    SET_SHAPE(runtime, other, 1);
    RUN(runtime, BIND(x, values), BIND(other, state), BIND(y, result));
    CHECK(HOLDS(result, 3.0f + has_custom, 6.0f + has_custom) && state[0] == -5 && longest == 2);
    OK(tc_delete_runtime(runtime));
  }
}

TEST(state_that_loses_its_strides_is_updated_in_place) {
  bool is_in_place[2];
  begin_graph();
  uint32_t x = input(), first = incremented(&is_in_place[0], x, state_of(x)), second = negate(first, state_of(first));
  incremented(&is_in_place[1], second, state_of(second));
  tc_runtime_t runtime = end_graph();
  float state[] = {1, 2, 3, 4};
  SET_SHAPE(runtime, x, 2);
  RUN(runtime, {x, state, sizeof state, LIST(1)});
  SET_SHAPE(runtime, x, 2, 2);
  RUN(runtime, BIND(x, state));
  CHECK(is_in_place[0] && is_in_place[1] && HOLDS(state, 1, 2, -3, -4));
  OK(tc_delete_runtime(runtime));
}

static tc_status count_down(void* calls_left, const tc_node_event* event) {
  (void)event;
  return (*(int*)calls_left)-- == 0 ? tc_status_invalid_state : tc_status_success;
}

TEST(state_is_new_when_a_hook_fails_after_its_writer) {
  // The callbacks come before and after the writer, and then before and after its copy to the buffer.
  for (int turn = 0; turn < 8; turn++) {
    bool is_in_place, is_view = turn >= 4;
    int calls_left = turn % 4;
    begin_graph();
    uint32_t x = input(), source = input();
    is_view ? reshape(DIMS(-1), source, state_of(x)) : incremented(&is_in_place, source, state_of(x));
    tc_runtime_t runtime = end_graph();
    float state[] = {0, 0, 0}, values[] = {1, 2};
    SET_SHAPE(runtime, x, 2);
    SET_SHAPE(runtime, source, 2);
    NEEDS_SETUP(runtime);
    OK(SETUP(runtime, {x, state, sizeof state, LIST(2)}, BIND(source, values)));
    OK(tc_set_node_hook(runtime, &(tc_node_hook){sizeof(tc_node_hook), &calls_left, count_down, count_down, NULL}, 0));
    FAILS(tc_invoke_runtime(runtime, NULL), invalid_state, "hook's");
    CHECK(turn % 4 == 0 ? HOLDS(state, 0, 0, 0) : is_view ? HOLDS(state, 1, 0, 2) : HOLDS(state, 2, 0, 3));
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

TEST(slices_with_steps_lie_side_by_side) {
  begin_graph();
  uint32_t a = input(), b = input(), even = negate(a, output()), odd = scaled(b, 2, output());
  tc_runtime_t runtime = end_graph();
  float values[] = {1, 2, 3, 4, 5, 6}, matrix[10];
  SET_SHAPE(runtime, a, 2, 3);
  SET_SHAPE(runtime, b, 2, 2);
  RUN(runtime, BIND(a, values), BIND(b, values), {even, matrix, 40, LIST(5, 2)}, {odd, matrix + 1, 36, LIST(5, 2)});
  CHECK(HOLDS(matrix, -1, 2, -2, 4, -3, -4, 6, -5, 8, -6));
  REFUSED(SETUP(runtime, {odd, matrix + 1, 36, LIST(6, 2)}), "value 2 and value 3 overlap");

  // Every second and every third row of five columns take a step of the search for each row of the latter.
  enum { ROWS = 70000 };
  static float tall[3 * ROWS * 5];
  for (int64_t rows = 1000; rows <= ROWS; rows *= 70) {
    SET_SHAPE(runtime, a, rows * 3 / 2, 3);
    SET_SHAPE(runtime, b, rows, 2);
    NEEDS_SETUP(runtime);
    const tc_external_value slices[] = {{a, values, 4, LIST(0, 0)},
                                        {b, values, 4, LIST(0, 0)},
                                        {even, tall, sizeof tall, LIST(10, 2)},
                                        {odd, tall + 1, sizeof tall - 4, LIST(15, 2)}};
    if (rows < ROWS) OK(tc_setup_runtime(runtime, 4, slices));
    if (rows == ROWS) REFUSED(tc_setup_runtime(runtime, 4, slices), "value 2 and value 3 may overlap");
  }
  OK(tc_delete_runtime(runtime));
}
