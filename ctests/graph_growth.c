// How a workspace grows without a reserve, and shrinks again.
#include "graph_operators.h"
#include "host.h"

enum { STEPS = 2048 };
static float xs[4 * STEPS], ys[4 * STEPS];

// Values 0 and 1 are the input and its negative. Between them lie two copies and, with `has_square`, a
// value whose size is the square of theirs.
static void define_context(bool has_square) {
  begin_graph();
  uint32_t x = input(), y = output(), last = stored(stored(x, inner()), inner());
  if (has_square) last = slice(1, 0, 1, stored(add(last, transpose(last, inner()), inner()), inner()), inner());
  negate(last, y);
}

static tc_runtime_t bound(tc_runtime_t runtime) {
  SET_SHAPE(runtime, 0, 1, 1);
  NEEDS_SETUP(runtime);
  OK(SETUP(runtime, BIND(0, xs), BIND(1, ys)));
  return runtime;
}

static tc_runtime_t runtime_with(const tc_allocator* allocator) {
  tc_runtime_t runtime = NULL;
  OK(tc_create_runtime(graph, &(tc_runtime_options){sizeof(tc_runtime_options), allocator, 0, 0}, &runtime));
  OK(tc_delete_subgraph(graph));
  return bound(runtime);
}

TEST(a_context_that_grows_by_one_row_takes_a_few_dozen_plans) {
  for (int has_square = 0; has_square < 2; has_square++) {
    ledger record = {0};
    tc_allocator allocator = allocator_for(&record);
    define_context(has_square);
    tc_runtime_t runtime = runtime_with(&allocator);
    int num_plans = 0;
    for (int rows = 1; rows <= STEPS; rows++) {
      SET_SHAPE(runtime, 0, rows, has_square ? 1 : 4);
      num_plans += replan(runtime);
      if (!has_square || rows < 100) OK(tc_invoke_runtime(runtime, NULL));
    }
    CHECK(num_plans < (has_square ? 48 : 24) && record.allocations <= num_plans + 1);
    size_t grown = workspace_size(runtime);
    OK(tc_reset_plan(runtime, 0));
    CHECK(record.live_size == 0 && workspace_size(runtime) == 0);
    FAILS(tc_invoke_runtime(runtime, NULL), invalid_state, "the plan has been reset");
    CHECK(replan(runtime) && record.live_size <= grown && grown <= record.live_size * 3 / 2 + 256);
    OK(tc_delete_runtime(runtime));
  }
}

TEST(a_workspace_of_the_callers_needs_no_room_for_headroom) {
  static _Alignas(64) char arena[2 * 16 * STEPS];
  for (int first_shared = 1; first_shared <= STEPS; first_shared += STEPS - 1) {
    define_context(false);
    tc_runtime_t runtime = runtime_with(NULL);
    tc_storage_t storage;
    OK(tc_wrap_storage(arena, sizeof arena, NULL, 0, &storage));
    count_up(xs, LENGTH(xs));
    int num_plans = 0;
    for (int rows = 1; rows <= STEPS; rows++) {
      if (rows == first_shared) OK(tc_set_workspace(runtime, storage));
      SET_SHAPE(runtime, 0, rows, 4);
      num_plans += replan(runtime);
      OK(tc_invoke_runtime(runtime, NULL));
    }
    CHECK(num_plans < 48 && workspace_size(runtime) == sizeof arena && ys[4 * STEPS - 1] == -4 * STEPS);
    OK(tc_delete_storage(storage));
    OK(tc_delete_runtime(runtime));
  }
}

TEST(shapes_that_ran_in_the_headroom_stay_reserved) {
  static _Alignas(64) char arena[2 * 16 * 120];
  define_context(false);
  tc_runtime_t runtime = runtime_with(NULL);
  const int rows[] = {100, 104, 120, 8};
  for (size_t turn = 0; turn < LENGTH(rows); turn++) {
    SET_SHAPE(runtime, 0, rows[turn], 4);
    CHECK(replan(runtime) == (turn < 2));
    OK(tc_invoke_runtime(runtime, NULL));
  }
  tc_storage_t storage;
  OK(tc_wrap_storage(arena, sizeof arena, NULL, 0, &storage));
  OK(tc_set_workspace(runtime, storage));
  OK(tc_setup_runtime(runtime, 0, NULL));
  SET_SHAPE(runtime, 0, 120, 4);
  RUN_WITHOUT_SETUP(runtime);
  OK(tc_delete_storage(storage));
  OK(tc_delete_runtime(runtime));
}

static size_t budget;

static void* allocate_within_budget(void* context, size_t size, size_t alignment) {
  return ((ledger*)context)->live_size + size <= budget ? ledger_allocate(context, size, alignment) : NULL;
}

TEST(growth_needs_no_memory_for_the_old_workspace_or_for_headroom) {
  const size_t row = 2 * 16, budgets[] = {500 * row, 304 * row};
  for (size_t turn = 0; turn < LENGTH(budgets); turn++) {
    ledger record = {0};
    tc_allocator allocator = allocator_for(&record);
    allocator.allocate = allocate_within_budget;
    budget = budgets[turn];
    define_context(false);
    tc_runtime_t runtime = runtime_with(&allocator);
    for (int rows = 300; rows <= 301; rows++) {
      SET_SHAPE(runtime, 0, rows, 4);
      CHECK(replan(runtime));
      OK(tc_invoke_runtime(runtime, NULL));
    }
    size_t size = record.live_size;
    SET_SHAPE(runtime, 0, 501, 4);
    NEEDS_SETUP(runtime);
    FAILS(tc_setup_runtime(runtime, 0, NULL), out_of_memory, "the workspace");
    CHECK(record.live_size == size);
    SET_SHAPE(runtime, 0, 301, 4);
    replan(runtime);
    OK(tc_invoke_runtime(runtime, NULL));
    OK(tc_delete_runtime(runtime));
    CHECK(is_settled(record));
  }
}

TEST(a_reset_gives_back_what_inputs_that_took_turns_left_behind) {
  enum { COUNT = 16 };
  uint32_t inputs[COUNT], copies[COUNT];
  tc_external_value buffers[COUNT + 1];
  begin_graph();
  for (int index = 0; index < COUNT; index++) {
    copies[index] = stored(inputs[index] = input(), inner());
    buffers[index] = (tc_external_value)BIND(inputs[index], xs);
  }
  buffers[COUNT] = (tc_external_value)BIND(output(), ys);
  OK(tc_define_concatenate(graph, 0, COUNT, copies, buffers[COUNT].id, 0));
  tc_runtime_t runtime = end_graph();
  for (int turn = 0; turn < COUNT; turn++) {
    for (int index = 0; index < COUNT; index++) SET_SHAPE(runtime, inputs[index], index == turn ? 1024 : 0);
    NEEDS_SETUP(runtime);
    OK(tc_setup_runtime(runtime, COUNT + 1, buffers));
  }
  CHECK(workspace_size(runtime) == COUNT * 4096);
  OK(tc_reset_plan(runtime, 0));
  CHECK(replan(runtime) && workspace_size(runtime) == 4096);
  count_up(xs, 1024);
  OK(tc_invoke_runtime(runtime, NULL));
  CHECK(ys[1023] == 1024);
  OK(tc_delete_runtime(runtime));
}

static tc_status find_params(void* end, const tc_run_call* call) {
  *(tc_quantization_params**)end = call->inputs[0]->params + call->inputs[0]->layout.shape.dims[0];
  return tc_status_success;
}

TEST(a_custom_node_may_read_fifteen_params_past_the_last) {
  tc_quantization_params* end = NULL;
  tc_custom_node reader = {.struct_size = sizeof reader, .context = &end, .run = find_params};
  begin_graph();
  uint32_t x = input();
  OK(tc_define_custom(graph, &reader, IDS(convert(x, quantized(0))), 0, NULL, 0));
  tc_runtime_t runtime = end_graph();
  tc_storage_t storage;
  OK(tc_create_storage(0, NULL, 0, &storage));
  OK(tc_set_workspace(runtime, storage));
  SET_SHAPE(runtime, x, 8, 64);
  RUN(runtime, BIND(x, xs));
  tc_storage_info info = {.struct_size = sizeof info};
  OK(tc_get_storage_info(storage, &info));
  CHECK((uintptr_t)(end + 15) <= (uintptr_t)info.data + info.size && info.size == workspace_size(runtime));
  OK(tc_delete_storage(storage));
  static _Alignas(64) char arena[8 * 64 + 64 + 128];
  CHECK(workspace_size(runtime) == sizeof arena);
  for (size_t lack = 128;; lack /= 128) {
    OK(tc_wrap_storage(arena, sizeof arena - lack, NULL, 0, &storage));
    OK(tc_set_workspace(runtime, storage));
    OK(tc_delete_storage(storage));
    if (lack == 0) break;
    FAILS(SETUP(runtime, BIND(x, xs)), invalid_state, "704");
  }
  RUN(runtime, BIND(x, xs));
  OK(tc_delete_runtime(runtime));
}

TEST(params_that_are_bound_for_a_custom_node_need_that_room_too) {
  tc_quantization_params params[2 + 15], *end = NULL;
  tc_custom_node reader = {.struct_size = sizeof reader, .context = &end, .run = find_params};
  begin_graph();
  uint32_t q = quantized(TC_FLAG_EXTERNAL_INPUT);
  OK(tc_define_custom(graph, &reader, IDS(q), 0, NULL, 0));
  tc_runtime_t runtime = end_graph();
  SET_SHAPE(runtime, q, 2, 4);
  NEEDS_SETUP(runtime);
  REFUSED(SETUP(runtime, BIND(q, xs), {q | TC_ID_PARAMS, params, sizeof params - 1, NULL}), "needs 136 bytes, as a custom node may read 15 more");
  RUN(runtime, BIND(q, xs), BIND(q | TC_ID_PARAMS, params));
  CHECK(end == params + 2);
  SET_SHAPE(runtime, q, 3, 4);
  NEEDS_SETUP(runtime);
  OK(tc_delete_runtime(runtime));
}

TEST(strides_that_are_bound_one_at_a_time_are_all_planned_for) {
  begin_graph();
  uint32_t a = input(), b = input(), y = add(reshape(DIMS(-1), a, inner()), reshape(DIMS(-1), b, inner()), output());
  tc_runtime_t runtime = end_graph();
  count_up(xs, 4);
  SET_SHAPE(runtime, a, 2, 2);
  SET_SHAPE(runtime, b, 2, 2);
  NEEDS_SETUP(runtime);
  OK(SETUP(runtime, {a, xs, 16, LIST(1, 2)}));
  CHECK(workspace_size(runtime) == 64);
  OK(SETUP(runtime, {b, xs, 16, LIST(1, 2)}));
  OK(SETUP(runtime, BIND(y, ys)));
  OK(tc_invoke_runtime(runtime, NULL));
  CHECK(workspace_size(runtime) == 128 && HOLDS(ys, 2, 6, 4, 8));
  OK(tc_delete_runtime(runtime));
}
