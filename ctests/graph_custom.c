// The caller's own nodes.
#include "graphs.h"

typedef struct probe {
  int runs, releases;
  tc_status status;
  tc_runtime_t runtime, other;
  tc_node_value first_input;
} probe;

static float six[] = {1, 2, 3, 4, 5, 6};

static void count_release(void* context) { ((probe*)context)->releases++; }

static tc_status record(void* context, const tc_run_call* call) {
  probe* seen = context;
  seen->runs++;
  if (call->num_inputs > 0) seen->first_input = *call->inputs[0];
  if (seen->status != tc_status_success) snprintf(call->message, call->message_size, "out of\npaper");
  return seen->status;
}

typedef tc_status reshape_fn(void*, tc_reshape_call*);
typedef tc_status run_fn(void*, const tc_run_call*);

static tc_custom_node node_for(probe* seen, reshape_fn* reshape, run_fn* run) {
  return (tc_custom_node){sizeof(tc_custom_node), seen, "mine", reshape, run, count_release};
}

static tc_status size_scratch(void* context, tc_reshape_call* call) {
  (void)context;
  call->scratch_size = (size_t)call->inputs[0].dims[0] * sizeof(float);
  return tc_status_success;
}

static tc_status double_and_triple(void* context, const tc_run_call* call) {
  (void)context;
  float *x = call->inputs[0]->data, *doubled = call->outputs[0]->data, *tripled = call->outputs[1]->data;
  size_t count = call->scratch_size / sizeof(float);
  CHECK(call->outputs[1]->struct_size == sizeof(tc_node_value) && call->outputs[1]->num_elements == (int64_t)count);
  CHECK(call->struct_size == sizeof *call && (uintptr_t)call->scratch % 64 == 0);
  for (size_t at = 0; at < count; at++) doubled[at] = 2 * x[at];
  memset(call->scratch, 0xff, call->scratch_size);
  for (size_t at = 0; at < count; at++) tripled[at] = 3 * x[at];
  for (size_t at = 0; at < count; at++) CHECK(tripled[at] == 1.5f * doubled[at]);
  return tc_status_success;
}

TEST(an_output_that_is_never_read_has_bytes_of_its_own) {
  probe seen = {0};
  tc_custom_node node = node_for(&seen, size_scratch, double_and_triple);
  begin_graph();
  uint32_t x = input(), doubled = inner();
  OK(tc_define_custom(graph, &node, IDS(stored(x, inner())), IDS(doubled, inner()), 0));
  uint32_t y = negate(doubled, output());
  tc_runtime_t runtime = end_graph();
  float result[6];
  SET_SHAPE(runtime, x, 6);
  RUN(runtime, BIND(x, six), BIND(y, result));
  CHECK(HOLDS(result, -2, -4, -6, -8, -10, -12) && workspace_size(runtime) == 4 * 64);
  OK(tc_delete_runtime(runtime));
}

TEST(an_external_output_is_written_directly_unless_it_has_strides) {
  probe seen = {0};
  tc_custom_node node = node_for(&seen, size_scratch, double_and_triple);
  begin_graph();
  uint32_t x = input(), y = output(), z = output();
  OK(tc_define_custom(graph, &node, IDS(x), IDS(y, z), 0));
  tc_runtime_t runtime = end_graph();
  float doubled[3], gapped[5] = {0};
  SET_SHAPE(runtime, x, 3);
  NEEDS_SETUP(runtime);
  CHECK(workspace_size(runtime) == 64);
  RUN(runtime, BIND(x, six), BIND(y, doubled), {z, gapped, sizeof gapped, LIST(2)});
  CHECK(HOLDS(doubled, 2, 4, 6) && HOLDS(gapped, 3, 0, 6, 0, 9) && workspace_size(runtime) == 128);
  OK(tc_delete_runtime(runtime));
}

TEST(only_a_node_that_accepts_strides_gets_them) {
  probe plain = {0}, strided = {0}, dead = {0};
  tc_custom_node nodes[] = {node_for(&plain, NULL, record), node_for(&strided, NULL, record), node_for(&dead, NULL, record)};
  begin_graph();
  uint32_t x = input(), view = slice(0, 1, 3, transpose(x, inner()), inner());
  OK(tc_define_custom(graph, &nodes[0], IDS(view), 0, NULL, 0));
  OK(tc_define_custom(graph, &nodes[1], IDS(view), 0, NULL, TC_FLAG_STRIDED_INPUTS));
  OK(tc_define_custom(graph, &nodes[2], IDS(view), IDS(inner()), 0));
  tc_runtime_t runtime = end_graph();
  SET_SHAPE(runtime, x, 2, 3);
  RUN(runtime, BIND(x, six));
  CHECK(strides_are(plain.first_input.layout, DIMS(2, 1)) && HOLDS(plain.first_input.data, 2, 5, 3, 6));
  CHECK(strides_are(strided.first_input.layout, DIMS(1, 3)) && strided.first_input.layout.offset == 0);
  CHECK(strided.first_input.data == six + 1 && dead.runs == 0);
  SET_SHAPE(runtime, x, 0, 3);
  RUN_WITHOUT_SETUP(runtime);
  CHECK(plain.runs == 2 && plain.first_input.data == NULL);
  OK(tc_delete_runtime(runtime));
}

static tc_status add_one(void* is_in_place, const tc_run_call* call) {
  float *x = call->inputs[0]->data, *y = call->outputs[0]->data;
  *(bool*)is_in_place = x == y;
  for (int64_t at = 0; at < call->outputs[0]->num_elements; at++) y[at] = x[at] + 1;
  return tc_status_success;
}

TEST(a_node_works_in_place_only_over_a_first_input_that_nothing_else_reads) {
  enum { EXTERNAL, DYING, UNFLAGGED, TWICE, READ_LATER, NUM_NODES };
  bool is_in_place[NUM_NODES];
  tc_custom_node node = {.struct_size = sizeof node, .run = add_one};
  begin_graph();
  uint32_t x = input(), last = x, before = x;
  REFUSED(tc_define_custom(graph, &node, IDS(x), 0, NULL, TC_FLAG_IN_PLACE), "needs an input and an output");
  for (int index = 0; index < NUM_NODES; index++) {
    before = last;
    last = inner();
    node.context = &is_in_place[index];
    uint32_t flags = index == UNFLAGGED ? 0 : TC_FLAG_IN_PLACE;
    OK(tc_define_custom(graph, &node, index == TWICE ? 2 : 1, ID_LIST(before, before), IDS(last), flags));
  }
  uint32_t y = add(before, last, output());
  tc_runtime_t runtime = end_graph();
  float result[3];
  SET_SHAPE(runtime, x, 3);
  RUN(runtime, BIND(x, six), BIND(y, result));
  CHECK(HOLDS(result, 11, 13, 15));
  for (int index = 0; index < NUM_NODES; index++) CHECK(is_in_place[index] == (index == DYING));
  OK(tc_delete_runtime(runtime));
}

TEST(a_node_sees_a_quantized_values_params) {
  probe seen = {0};
  tc_custom_node node = node_for(&seen, NULL, record);
  begin_graph();
  uint32_t x = input();
  OK(tc_define_custom(graph, &node, IDS(convert(x, quantized(0))), 0, NULL, 0));
  tc_runtime_t runtime = end_graph();
  float rows[] = {0, 0, 0, 0, -1, 0, 0.5, 2};
  SET_SHAPE(runtime, x, 2, 4);
  RUN(runtime, BIND(x, rows));
  tc_node_value q = seen.first_input;
  CHECK(q.datatype == tc_datatype_qdint8 && q.num_nonbatch_dims == 1 && q.params[1].zero_point == -43);
  CHECK(((int8_t*)q.data)[7] == 127);
  OK(tc_delete_runtime(runtime));
}

TEST(the_context_is_released_once_by_its_last_user_and_never_by_a_failure) {
  probe seen = {0};
  tc_custom_node node = node_for(&seen, NULL, record), without_run = node_for(&seen, NULL, NULL);
  begin_graph();
  uint32_t y = output();
  REFUSED(tc_define_custom(graph, NULL, 0, NULL, IDS(y), 0), "node is NULL");
  REFUSED(tc_define_custom(graph, &without_run, 0, NULL, IDS(y), 0), "run is NULL");
  REFUSED(tc_define_custom(graph, &node, IDS(9), IDS(y), 0), "9 is not the id of a value");
  REFUSED(tc_define_custom(graph, &node, 0, NULL, IDS(y, y), 0), "value 0 is among the node's outputs twice");
  REFUSED(tc_define_custom(NULL, &node, 0, NULL, IDS(y), 0), "subgraph");
  OK(tc_define_custom(graph, &node, 0, NULL, IDS(y), 0));
  tc_runtime_t first, second;
  OK(tc_create_runtime(graph, NULL, &first));
  second = end_graph();
  OK(tc_delete_runtime(first));
  CHECK(seen.releases == 0);
  OK(tc_delete_runtime(second));
  CHECK(seen.releases == 1);
}

static tc_status broadcast_inputs(void* context, tc_reshape_call* call) {
  (void)context;
  tc_status status = tc_shape_broadcast(call->num_inputs, call->inputs, &call->outputs[0]);
  if (call->inputs[0].dims[0] == 5) call->outputs[0].dims[0] = -5;
  if (call->inputs[0].dims[0] == 4) call->scratch_size = SIZE_MAX;
  return status;
}

TEST(a_failure_reaches_the_caller_with_the_nodes_name) {
  probe seen = {.status = tc_status_out_of_memory};
  tc_custom_node node = node_for(&seen, broadcast_inputs, record);
  begin_graph();
  uint32_t a = input(), b = input(), y = output();
  OK(tc_define_custom(graph, &node, IDS(a, b), IDS(y), 0));
  tc_runtime_t runtime = end_graph();
  SET_SHAPE(runtime, a, 2);
  SET_SHAPE(runtime, b, 3);
  REFUSED(tc_reshape_runtime(runtime), "custom node 0 \"mine\": its reshape callback returned invalid_parameter: "
                                       "tc_shape_broadcast: shapes [2] and [3] do not broadcast");
  SET_SHAPE(runtime, b, 1);
  SET_SHAPE(runtime, a, 5);
  REFUSED(tc_reshape_runtime(runtime), "\"mine\": shape [-5] has a negative dim");
  SET_SHAPE(runtime, a, 4);
  REFUSED(tc_reshape_runtime(runtime), "the scratch of node 0 \"mine\"");
  SET_SHAPE(runtime, a, 3);
  float result[3];
  NEEDS_SETUP(runtime);
  OK(SETUP(runtime, BIND(a, six), BIND(b, six), BIND(y, result)));
  FAILS(tc_invoke_runtime(runtime, NULL), out_of_memory, "\"mine\": its run callback returned out_of_memory: out of\\x0apaper");
  seen.status = tc_status_reallocation_required;
  FAILS(tc_invoke_runtime(runtime, NULL), invalid_state, "returned reallocation_required");
  seen.status = (tc_status)77;
  FAILS(tc_invoke_runtime(runtime, NULL), invalid_state, "status 77");
  seen.status = tc_status_success;
  OK(tc_invoke_runtime(runtime, NULL));
  OK(tc_delete_runtime(runtime));
}

static tc_status meddle(void* context, const tc_run_call* call) {
  probe* seen = context;
  FAILS(tc_invoke_runtime(seen->runtime, NULL), invalid_state, "another call is using this runtime");
  FAILS(tc_reshape_runtime(seen->runtime), invalid_state, "another call");
  FAILS(tc_invoke_runtime(seen->other, NULL), invalid_state, "the workspace is in use");
  OK(tc_delete_runtime(seen->runtime));
  OK(tc_delete_runtime(seen->other));
  CHECK(seen->releases == 0);
  memcpy(call->outputs[0]->data, call->inputs[0]->data, sizeof six);
  return tc_status_success;
}

TEST(a_callback_cannot_reenter_its_runtime_but_may_delete_it) {
  probe seen = {0};
  tc_custom_node node = node_for(&seen, NULL, meddle);
  begin_graph();
  uint32_t x = input(), copy = inner(), y = negate(copy, output());
  OK(tc_define_custom(graph, &node, IDS(x), IDS(copy), 0));
  OK(tc_create_runtime(graph, NULL, &seen.other));
  seen.runtime = end_graph();
  tc_storage_t storage;
  OK(tc_create_storage(0, NULL, 0, &storage));
  float result[6];
  for (int index = 0; index < 2; index++) {
    tc_runtime_t runtime = index ? seen.other : seen.runtime;
    OK(tc_set_workspace(runtime, storage));
    SET_SHAPE(runtime, x, 6);
    NEEDS_SETUP(runtime);
    OK(SETUP(runtime, BIND(x, six), BIND(y, result)));
  }
  OK(tc_delete_storage(storage));
  OK(tc_invoke_runtime(seen.runtime, NULL));
  CHECK(HOLDS(result, -1, -2, -3, -4, -5, -6) && seen.releases == 1);
  REFUSED(tc_invoke_runtime(seen.runtime, NULL), "not a live runtime handle");
}
