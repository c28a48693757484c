// Hooks around each step of an invoke.
#include <math.h>
#include <time.h>

#include "graph_operators.h"
#include "heap.h"

static char trace[512];

static tc_status note_step(void* context, const tc_node_event* event) {
  (void)context;
  char* end = trace + strlen(trace);
  end += sprintf(end, "%s %u '%s' x%u:", event->kind, (unsigned)event->number, event->name, (unsigned)event->num_nodes);
  for (size_t index = 0; index < event->num_inputs; index++) {
    end += sprintf(end, " %u=%g", (unsigned)event->input_ids[index], *(float*)event->inputs[index]->data);
  }
  CHECK(event->struct_size == sizeof *event && event->nanoseconds == 0 && !event->outputs[0]->data);
  return tc_status_success;
}

static tc_status note_result(void* context, const tc_node_event* event) {
  (void)context;
  sprintf(trace + strlen(trace), " > %u=%g; ", (unsigned)event->output_ids[0], *(float*)event->outputs[0]->data);
  CHECK(event->num_outputs == 1 && !event->inputs[0]->data && event->inputs[0]->num_elements == 4);
  return tc_status_success;
}

TEST(a_hook_sees_each_step_and_without_fusion_each_node) {
  REQUIRE_HEAP_COUNT();
  begin_graph();
  uint32_t x = input(), doubled = scaled(x, 2, inner()), sum = add(doubled, x, inner()), y = transpose(sum, output());
  OK(tc_set_node_name(graph, sum, "sum"));
  tc_runtime_t runtime = end_graph();
  float data[] = {1, 2, 3, 4}, result[4];
  tc_node_hook hook = {.struct_size = sizeof hook, .before = note_step, .after = note_result};
  SET_SHAPE(runtime, x, 2, 2);
  RUN(runtime, BIND(x, data), BIND(y, result));
  OK(tc_set_node_hook(runtime, &hook, 0));
  long num_calls = num_heap_calls;
  OK(tc_invoke_runtime(runtime, NULL));
  CHECK(!strcmp(trace, "add 1 'sum' x2: 0=1 > 2=3; permute 2 '' x1: 2=3 > 3=3; copy 2 '' x1: 3=3 > 3=3; "));
  CHECK(num_heap_calls == num_calls);
  trace[0] = 0;
  OK(tc_set_node_hook(runtime, &hook, TC_FLAG_NO_FUSION));
  CHECK(replan(runtime));
  OK(tc_invoke_runtime(runtime, NULL));
  CHECK(strstr(trace, "multiply 0 '' x1: 0=1 > 1=2; add 1 'sum' x1: 1=2 0=1 > 2=3; permute") == trace);
  trace[0] = 0;
  OK(tc_set_node_hook(runtime, NULL, 0));
  CHECK(replan(runtime));
  OK(tc_invoke_runtime(runtime, NULL));
  CHECK(trace[0] == 0 && HOLDS(result, 3, 9, 6, 12));
  OK(tc_delete_runtime(runtime));
}

static tc_status stop_at_nan(void* context, const tc_node_event* event) {
  FAILS(tc_reshape_runtime(context), invalid_state, "another call");
  if (!isnan(*(float*)event->outputs[0]->data)) return tc_status_success;
  snprintf(event->message, event->message_size, "NaN");
  return tc_status_invalid_parameter;
}

TEST(a_hook_stops_the_invoke_at_the_first_wrong_value) {
  begin_graph();
  uint32_t x = input(), y = negate(unary(tc_unary_op_log, negate(x, inner()), inner()), output());
  tc_runtime_t runtime = end_graph();
  float data[] = {1}, result[] = {7};
  OK(tc_set_node_hook(runtime, &(tc_node_hook){sizeof(tc_node_hook), runtime, NULL, stop_at_nan, NULL}, TC_FLAG_NO_FUSION));
  SET_SHAPE(runtime, x, 1);
  NEEDS_SETUP(runtime);
  OK(SETUP(runtime, BIND(x, data), BIND(y, result)));
  REFUSED(tc_invoke_runtime(runtime, NULL), "log node 1: its hook's after callback returned invalid_parameter: NaN; it got value");
  CHECK(result[0] == 7);
  OK(tc_delete_runtime(runtime));
}

static tc_status dawdle(void* status, const tc_run_call* call) {
  (void)call;
  clock_t start = clock();
  while (clock() - start < CLOCKS_PER_SEC / 50) continue;
  return *(tc_status*)status;
}

static tc_status keep_time(void* nanoseconds, const tc_node_event* event) {
  *(uint64_t*)nanoseconds = event->nanoseconds;
  return tc_status_success;
}

TEST(a_hook_is_told_the_time_of_a_step_that_succeeds) {
  tc_status status = tc_status_success;
  uint64_t nanoseconds = 0;
  begin_graph();
  OK(tc_define_custom(graph, &(tc_custom_node){sizeof(tc_custom_node), &status, NULL, NULL, dawdle, NULL}, 0, NULL, 0, NULL, 0));
  tc_runtime_t runtime = end_graph();
  OK(tc_set_node_hook(runtime, &(tc_node_hook){sizeof(tc_node_hook), &nanoseconds, NULL, keep_time, NULL}, 0));
  RUN_WITHOUT_SETUP(runtime);
  CHECK(nanoseconds > 1000000);
  // XNNPACK's statuses that this library lacks.
  const int foreign[] = {1, 5, 8};
  for (size_t index = 0; index < LENGTH(foreign); index++) {
    char message[32];
    status = (tc_status)foreign[index], nanoseconds = 0;
    snprintf(message, sizeof message, "returned status %d", foreign[index]);
    FAILS(tc_invoke_runtime(runtime, NULL), invalid_state, message);
    CHECK(nanoseconds == 0);
  }
  OK(tc_delete_runtime(runtime));
}

typedef struct holder {
  tc_runtime_t runtime;
  int num_releases;
} holder;

static void count_release(void* context) {
  holder* own = context;
  if (own->num_releases++ == 0) OK(tc_reshape_runtime(own->runtime));
}

TEST(a_hook_is_released_once_with_its_runtime_unlocked) {
  begin_graph();
  holder own = {end_graph(), 0};
  tc_node_hook hook = {.struct_size = sizeof hook, .context = &own, .release = count_release};
  REFUSED(tc_set_node_hook(NULL, &hook, 0), "runtime");
  OK(tc_set_node_hook(own.runtime, &hook, 0));
  CHECK(own.num_releases == 0);
  OK(tc_set_node_hook(own.runtime, &hook, 0));
  CHECK(own.num_releases == 1);
  OK(tc_delete_runtime(own.runtime));
  CHECK(own.num_releases == 2);
}
