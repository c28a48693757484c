// Lifetimes, plans and workspaces.
#include "graphs.h"
#include "heap.h"
#include "host.h"

enum { ELEMENTS = 4096, BYTES = ELEMENTS * sizeof(float) };
static float xs[ELEMENTS], ys[ELEMENTS], result[ELEMENTS];

TEST(a_view_keeps_its_source_alive_past_the_last_direct_use) {
  begin_graph();
  uint32_t x = input(), source = stored(x, inner()), view = transpose(transpose(source, inner()), inner());
  uint32_t other = stored(stored(negate(source, inner()), inner()), inner());
  uint32_t y = output();
  OK(tc_define_binary(graph, tc_binary_op_subtract, view, other, y, 0));
  tc_runtime_t runtime = end_graph();
  count_up(xs, ELEMENTS);
  SET_SHAPE(runtime, x, 2, 2);
  RUN(runtime, BIND(x, xs), BIND(y, result));
  CHECK(HOLDS(result, 2, 4, 6, 8));
  OK(tc_delete_runtime(runtime));
}

TEST(work_in_place_is_still_right_when_its_input_shrinks_and_broadcasts) {
  for (int fused = 0; fused < 2; fused++) {
    begin_graph();
    uint32_t a = input(), b = input(), sum = add(stored(a, inner()), b, inner());
    uint32_t y = stored(fused ? unary(tc_unary_op_abs, sum, inner()) : sum, output());
    tc_runtime_t runtime = end_graph();
    count_up(xs, ELEMENTS);
    count_up(ys, ELEMENTS);
    SET_SHAPE(runtime, a, 64, 64);
    SET_SHAPE(runtime, b, 64, 64);
    RUN(runtime, BIND(a, xs), BIND(b, ys), BIND(y, result));
    CHECK(workspace_size(runtime) == BYTES);
    const int64_t shapes[][2] = {{1, 1}, {1, 64}, {64, 1}};
    for (int side = 64; side > 0; side -= 61) {
      for (size_t index = 0; index < LENGTH(shapes); index++) {
        int rows = shapes[index][0] > 1 ? side : 1, columns = shapes[index][1] > 1 ? side : 1, wrong = 0;
        SET_SHAPE(runtime, a, rows, columns);
        SET_SHAPE(runtime, b, side, side);
        RUN_WITHOUT_SETUP(runtime);
        for (int at = 0; at < side * side; at++) wrong += result[at] != xs[at / side % rows * columns + at % columns] + ys[at];
        CHECK(wrong == 0);
      }
    }
    OK(tc_delete_runtime(runtime));
  }
}

TEST(a_value_is_not_overwritten_while_its_transpose_is_read) {
  begin_graph();
  uint32_t x = input(), a = stored(x, inner()), y = stored(add(a, transpose(a, inner()), inner()), output());
  tc_runtime_t runtime = end_graph();
  count_up(xs, ELEMENTS);
  SET_SHAPE(runtime, x, 64, 64);
  RUN(runtime, BIND(x, xs), BIND(y, result));
  CHECK(workspace_size(runtime) == 2 * BYTES && result[1] == 67 && result[64] == 67);
  OK(tc_delete_runtime(runtime));
}

TEST(a_fused_chain_stores_only_what_it_broadcasts) {
  begin_graph();
  uint32_t row = input(), x = input(), small = negate(unary(tc_unary_op_square, row, inner()), inner());
  uint32_t y = negate(add(add(small, x, inner()), x, inner()), output());
  tc_runtime_t runtime = end_graph();
  count_up(xs, ELEMENTS);
  SET_SHAPE(runtime, row, 64, 64);
  SET_SHAPE(runtime, x, 64, 64);
  RUN(runtime, BIND(row, xs), BIND(x, xs), BIND(y, result));
  CHECK(workspace_size(runtime) == 0 && result[66] == 67 * 67 - 2 * 67);
  SET_SHAPE(runtime, row, 64);
  RUN_WITHOUT_SETUP(runtime);
  CHECK(workspace_size(runtime) == 0 && result[66] == 3 * 3 - 2 * 67);
  OK(tc_set_workspace(runtime, NULL));
  result[66] = 0;
  RUN(runtime, BIND(y, result));
  CHECK(workspace_size(runtime) == 64 * sizeof(float) && result[66] == 3 * 3 - 2 * 67);
  OK(tc_delete_runtime(runtime));
}

TEST(more_rows_need_more_params_though_the_data_is_no_larger) {
  begin_graph();
  uint32_t x = input(), y = convert(convert(x, quantized(0)), output());
  tc_runtime_t runtime = end_graph();
  SET_SHAPE(runtime, x, 2, 100);
  RUN(runtime, BIND(x, xs), BIND(y, result));
  size_t before = workspace_size(runtime);
  SET_SHAPE(runtime, x, 100, 2);
  NEEDS_SETUP(runtime);
  FAILS(tc_invoke_runtime(runtime, NULL), invalid_state, "a setup is owed");
  RUN(runtime, BIND(x, xs));
  CHECK(workspace_size(runtime) >= 1000 && before < 400);
  SET_SHAPE(runtime, x, 2, 100);
  RUN_WITHOUT_SETUP(runtime);
  OK(tc_delete_runtime(runtime));
}

static tc_status ask_for_scratch(void* context, tc_reshape_call* call) {
  (void)context;
  call->scratch_size = (size_t)call->inputs[0].dims[0] * 8;
  return tc_status_success;
}

static tc_status copy_floats(void* context, const tc_run_call* call) {
  (void)context;
  const int64_t* dims = call->inputs[0]->layout.shape.dims;
  if (call->scratch) memset(call->scratch, 0xff, call->scratch_size);
  if (call->outputs[0]->data) memcpy(call->outputs[0]->data, call->inputs[0]->data, (size_t)(dims[0] * dims[1]) * sizeof(float));
  return tc_status_success;
}

TEST(a_thousand_smaller_shapes_run_with_no_allocation) {
  REQUIRE_HEAP_COUNT();
  begin_graph();
  uint32_t x = input(), bias = input(), copied = inner(), joined = inner();
  uint32_t sum = unary(tc_unary_op_tanh, add(stored(x, inner()), negate(bias, inner()), inner()), inner());
  uint32_t part = slice(1, 0, INT64_MAX, convert(convert(sum, quantized(0)), inner()), inner());
  tc_custom_node node = {sizeof node, NULL, "copy", ask_for_scratch, copy_floats, NULL};
  OK(tc_define_custom(graph, &node, 1, &part, 1, &copied, 0));
  OK(tc_define_concatenate(graph, 0, IDS(reshape(DIMS(-1), transpose(copied, inner()), inner()), reshape(DIMS(-1), part, inner())), joined, 0));
  uint32_t y = negate(joined, output());
  tc_runtime_t runtime = end_graph();
  SET_SHAPE(runtime, x, 40, 50);
  SET_SHAPE(runtime, bias, 40, 50);
  RUN(runtime, BIND(x, xs), BIND(bias, ys), BIND(y, result));
  long before = num_heap_calls;
  for (int run = 0; run < 1000; run++) {
    int rows = run % 41, columns = run * 7 % 51;
    SET_SHAPE(runtime, x, run % 5 ? rows : 1, columns);
    SET_SHAPE(runtime, bias, run % 3 ? rows : 1, run % 4 ? columns : 1);
    OK(tc_set_slice_bounds(runtime, part, run % 2, 50 - run % 11));
    RUN_WITHOUT_SETUP(runtime);
    OK(SETUP(runtime, BIND(x, xs), BIND(y, result)));
  }
  CHECK(num_heap_calls == before);
  OK(tc_delete_runtime(runtime));
}

// Values 0 and 1 are the input and the output, which is its negative. It needs two values' bytes.
static void define_two_stores(void) {
  begin_graph();
  uint32_t x = input(), y = output();
  negate(stored(stored(x, inner()), inner()), y);
}

TEST(the_workspace_comes_from_the_callers_allocator) {
  ledger record = {.size_limit = 2 * BYTES};
  tc_allocator allocator = allocator_for(&record);
  tc_runtime_options options = {sizeof options, &allocator, TC_FLAG_THOROUGH, 0};
  tc_runtime_t runtime;
  REFUSED(tc_create_runtime(NULL, &options, &runtime), "subgraph");
  define_two_stores();
  OK(tc_create_runtime(graph, &options, &runtime));
  OK(tc_delete_subgraph(graph));
  static float large[2][2 * ELEMENTS];
  SET_SHAPE(runtime, 0, 2 * ELEMENTS);
  NEEDS_SETUP(runtime);
  FAILS(SETUP(runtime, BIND(0, large[0]), BIND(1, large[1])), out_of_memory, "the workspace");
  // The shapes that failed leave no trace in the plan.
  SET_SHAPE(runtime, 0, ELEMENTS);
  RUN(runtime, BIND(0, xs), BIND(1, result));
  size_t bound = 0;
  OK(tc_get_workspace_lower_bound(runtime, &bound));
  CHECK(record.live_size == 2 * BYTES && workspace_size(runtime) == 2 * BYTES && bound == 2 * BYTES);
  OK(tc_delete_runtime(runtime));
  CHECK(is_settled(record));
}

TEST(runtimes_share_a_workspace_and_follow_it_when_it_grows) {
  ledger record = {0};
  tc_allocator allocator = allocator_for(&record);
  tc_storage_t storage;
  OK(tc_create_storage(0, &allocator, 0, &storage));
  define_two_stores();
  tc_runtime_t small, large;
  OK(tc_create_runtime(graph, NULL, &small));
  large = end_graph();
  OK(tc_set_workspace(small, storage));
  OK(tc_set_workspace(large, storage));
  OK(tc_delete_storage(storage));
  count_up(xs, ELEMENTS);
  SET_SHAPE(small, 0, 3);
  SET_SHAPE(large, 0, ELEMENTS);
  RUN(small, BIND(0, xs), BIND(1, ys));
  RUN(large, BIND(0, xs), BIND(1, result));
  xs[0] = 9;
  OK(tc_invoke_runtime(small, NULL));
  CHECK(HOLDS(ys, -9, -2, -3) && result[ELEMENTS - 1] == -ELEMENTS && record.live_size == 2 * BYTES);
  OK(tc_delete_runtime(large));
  OK(tc_set_workspace(small, NULL));
  CHECK(is_settled(record));
  FAILS(tc_invoke_runtime(small, NULL), invalid_state, "a setup is owed");
  RUN(small, BIND(1, result));
  CHECK(HOLDS(result, -9, -2, -3));
  OK(tc_delete_runtime(small));
}

static tc_status set_wrapped_workspace(tc_runtime_t runtime, void* data, size_t size, const tc_allocator* owner, uint32_t flags) {
  tc_storage_t storage;
  OK(tc_wrap_storage(data, size, owner, flags, &storage));
  tc_status status = tc_set_workspace(runtime, storage);
  OK(tc_delete_storage(storage));
  return status;
}

TEST(the_callers_own_bytes_are_checked) {
  static _Alignas(64) float arena[32];
  define_two_stores();
  tc_runtime_t runtime = end_graph();
  REFUSED(set_wrapped_workspace(runtime, arena + 1, 64, NULL, 0), "not aligned");
  FAILS(set_wrapped_workspace(runtime, arena, 64, NULL, TC_FLAG_READ_ONLY), invalid_state, "read-only");
  FAILS(set_wrapped_workspace(runtime, DEVICE_ADDRESS, 64, &device_owner, 0), unsupported_parameter, "CPU");
  OK(set_wrapped_workspace(runtime, arena, sizeof arena, NULL, 0));
  count_up(xs, ELEMENTS);
  SET_SHAPE(runtime, 0, 17);
  NEEDS_SETUP(runtime);
  FAILS(SETUP(runtime, BIND(0, xs), BIND(1, result)), invalid_state, "128 bytes cannot grow to 256");
  SET_SHAPE(runtime, 0, 16);
  NEEDS_SETUP(runtime);
  REFUSED(SETUP(runtime, BIND(0, arena), BIND(1, result)), "value 0 overlaps the workspace");
  RUN(runtime, BIND(0, xs), BIND(1, result));
  CHECK(HOLDS(arena, 1, 2, 3) && HOLDS(result, -1, -2, -3));
  OK(tc_delete_runtime(runtime));
}

// A storage from an allocator whose alignment is 8 may lie at any such address.
TEST(a_workspace_needs_no_more_alignment_than_an_element) {
  static _Alignas(64) float arena[34];
  define_two_stores();
  tc_runtime_t runtime = end_graph();
  OK(set_wrapped_workspace(runtime, arena + 2, 128, NULL, 0));
  count_up(xs, ELEMENTS);
  SET_SHAPE(runtime, 0, 16);
  RUN(runtime, BIND(0, xs), BIND(1, result));
  CHECK(HOLDS(result, -1, -2, -3));
  OK(tc_delete_runtime(runtime));
}

TEST(a_hundred_thousand_nodes_need_no_deep_stack) {
  enum { NUM_NODES = 100000 };
  for (int kind = 0; kind < 3; kind++) {
    begin_graph();
    uint32_t x = input();
    for (int id = 1; id < NUM_NODES; id++) inner();
    uint32_t y = output();
    // From the end, so that ordering them walks the whole depth.
    for (uint32_t id = NUM_NODES; id > 0; id--) {
      if (kind == 0 || (kind == 1 && id % 2)) {
        OK(tc_define_binary_scalar(graph, tc_binary_op_add, id - 1, tc_scalar_int(kind + 1), id, 0));
      } else {
        kind == 1 ? stored(id - 1, id) : reshape(DIMS(-1), id - 1, id);
      }
    }
    tc_runtime_t runtime = end_graph();
    count_up(xs, ELEMENTS);
    SET_SHAPE(runtime, x, 16);
    RUN(runtime, BIND(x, xs), BIND(y, result));
    CHECK(result[15] == (kind == 2 ? 16 : 16 + NUM_NODES) && workspace_size(runtime) == (kind == 1 ? 128 : 0));
    OK(tc_delete_runtime(runtime));
  }
}
