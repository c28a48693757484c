// Operators as nodes: absent operands, several outputs, scratch, indices and fusion.
#include "graph_operators.h"
#include "heap.h"

TEST(a_cache_grows_in_place_with_no_workspace_and_no_allocation) {
  REQUIRE_HEAP_COUNT();
  begin_graph();
  uint32_t cache = input(), rows = input(), wide = inner();
  int64_t position = integer(0), total = dim(tc_binary_op_add, position, TC_DIM_OF_AXIS + 0, rows);
  OK(tc_define_expand(graph, DIMS(total), rows, slice(0, 0, 1, reshape(DIMS(-1), rows, inner()), inner()), wide, 0));
  uint32_t all = node(OPERATOR(range_like, ALONG(0), WITH(tc_scalar_int(0), tc_scalar_int(1))), IDS(wide), value(tc_datatype_int64, 0));
  uint32_t positions = slice(0, position, total, all, value(tc_datatype_int64, 0));
  uint32_t updated = node(OPERATOR(index_put, ALONG(0)), IDS(cache, rows, positions), state_of(cache));
  uint32_t sums = node(OPERATOR(reduce, .op = tc_reduce_op_sum, ALONG(0)), IDS(slice(0, 0, total, updated, inner())), output());
  tc_runtime_t runtime = end_graph();
  static float keys[8][1000], fresh[2][1000], result[1000];
  count_up(&fresh[0][0], 1000);
  count_up(&fresh[1][0], 1000);
  SET_SHAPE(runtime, cache, 8, 1000);
  SET_SHAPE(runtime, rows, 2, 1000);
  OK(tc_set_integer(runtime, position, 6));
  NEEDS_SETUP(runtime);
  OK(SETUP(runtime, BIND(cache, keys), BIND(rows, fresh), BIND(sums, result)));
  CHECK(workspace_size(runtime) < sizeof keys / 2);
  long num_calls = num_heap_calls;
  for (int at = 0; at < 8; at += 1 + (at == 0)) {
    SET_SHAPE(runtime, rows, 1 + (at == 0), 1000);
    OK(tc_set_integer(runtime, position, at));
    RUN_WITHOUT_SETUP(runtime);
    CHECK(result[999] == 1000 * (at + 1 + (at == 0)) && keys[at][2] == 3 && (at == 7 || keys[7][2] == 0));
  }
  CHECK(num_heap_calls == num_calls);
  OK(tc_set_integer(runtime, position, 8));
  REFUSED(tc_reshape_runtime(runtime), "bounds 0 and 9 are not in order within 0 to 8");
  OK(tc_delete_runtime(runtime));
}

TEST(an_index_out_of_range_fails_the_invoke_before_its_node_writes) {
  begin_graph();
  uint32_t count = input(), cache = input(), values = input(), indices = value(tc_datatype_int32, TC_FLAG_EXTERNAL_INPUT), last = input();
  negate(count, state_of(count));
  uint32_t updated = node(OPERATOR(index_put, ALONG(0)), IDS(cache, values, indices), state_of(cache));
  negate(last, state_of(last));
  OK(tc_set_node_name(graph, updated, "append"));
  tc_runtime_t runtime = end_graph();
  float earlier[] = {1}, kept[] = {1, 2, 3}, fresh[] = {8, 9}, later[] = {1};
  int32_t places[] = {0, 3};
  SET_SHAPE(runtime, count, 1);
  SET_SHAPE(runtime, cache, 3);
  SET_SHAPE(runtime, values, 2);
  SET_SHAPE(runtime, indices, 2);
  SET_SHAPE(runtime, last, 1);
  NEEDS_SETUP(runtime);
  OK(SETUP(runtime, BIND(count, earlier), BIND(cache, kept), BIND(values, fresh), BIND(indices, places), BIND(last, later)));
  REFUSED(tc_invoke_runtime(runtime, NULL), "index_put node 1 \"append\": ");
  CHECK(strstr(tc_get_last_error(), "value 1 of shape [3]") && HOLDS(kept, 1, 2, 3) && earlier[0] == -1 && later[0] == 1);
  places[1] = 2;
  OK(tc_invoke_runtime(runtime, NULL));
  CHECK(HOLDS(kept, 8, 2, 9) && later[0] == -1);
  OK(tc_delete_runtime(runtime));
}

TEST(operands_may_be_absent_and_outputs_several) {
  begin_graph();
  uint32_t x = input(), bias = input(), y = output(), inverse_deviation = output();
  const tc_operator* norm = OPERATOR(layer_norm, ALONG(-1), WITH(tc_scalar_float(0)));
  REFUSED(tc_define_operator(graph, norm, IDS(TC_NO_VALUE, x), IDS(y), 0), "layer_norm node 0: ");
  REFUSED(tc_define_operator(graph, norm, IDS(x), IDS(y, y), 0), "value 2 is among the node's outputs twice");
  REFUSED(tc_define_operator(graph, norm, IDS(x), IDS(y, y, y, y), 0), "outputs");
  FAILS(tc_define_operator(graph, norm, IDS(quantized(0)), IDS(y), 0), unsupported_parameter, "which is quantized");
  OK(tc_define_operator(graph, norm, IDS(x, TC_NO_VALUE, bias), IDS(y, TC_NO_VALUE, inverse_deviation), 0));
  tc_runtime_t runtime = end_graph();
  float data[] = {1, 5, 3, 2}, offsets[] = {10, 20}, result[4], statistics[2];
  SET_SHAPE(runtime, x, 2, 2);
  SET_SHAPE(runtime, bias, 2);
  RUN(runtime, BIND(x, data), BIND(bias, offsets), BIND(y, result), BIND(inverse_deviation, statistics));
  CHECK(HOLDS(result, 9, 21, 11, 19) && HOLDS(statistics, 0.5, 2) && VALUE_IS(runtime, inverse_deviation, 2, 1));
  OK(tc_delete_runtime(runtime));
}

TEST(a_sort_has_its_scratch_in_any_workspace) {
  REQUIRE_HEAP_COUNT();
  enum { COUNT = 50000 };
  static float data[4][COUNT];
  static int64_t order[4][COUNT];
  begin_graph();
  uint32_t x = input(), indices = value(tc_datatype_int64, TC_FLAG_EXTERNAL_OUTPUT);
  OK(tc_define_operator(graph, OPERATOR(top_k, ALONG(1)), IDS(x), IDS(TC_NO_VALUE, indices), 0));
  tc_runtime_t runtime = end_graph();
  count_up(&data[0][0], 4 * COUNT);
  SET_SHAPE(runtime, x, 4, COUNT);
  NEEDS_SETUP(runtime);
  size_t size = workspace_size(runtime);
  char* arena = malloc(size + 24);
  tc_storage_t storage;
  tc_threadpool_t pool;
  OK(tc_create_threadpool(2, 0, &pool));
  OK(tc_wrap_storage(arena + (24 - (uintptr_t)arena % 16), size, NULL, 0, &storage));
  OK(tc_set_workspace(runtime, storage));
  OK(SETUP(runtime, BIND(x, data), BIND(indices, order)));
  long num_calls = num_heap_calls;
  for (int turn = 0; turn < 2; turn++) {
    memset(order, 0xff, sizeof order);
    OK(tc_invoke_runtime(runtime, turn ? pool : NULL));
    CHECK(order[0][0] == COUNT - 1 && order[3][COUNT - 1] == 0);
  }
  CHECK(size > 0 && num_heap_calls == num_calls);
  OK(tc_delete_runtime(runtime));
  OK(tc_delete_storage(storage));
  OK(tc_delete_threadpool(pool));
  free(arena);
}

static void run_in_turn(void* most_tasks, size_t count, tc_task_fn task, void* task_context) {
  if (count > *(size_t*)most_tasks) *(size_t*)most_tasks = count;
  while (count > 0) task(task_context, --count);
}

TEST(a_sort_has_scratch_for_every_thread_of_the_pool) {
  REQUIRE_HEAP_COUNT();
  enum { ROWS = 8, COUNT = 20000 };
  static float data[ROWS][COUNT], sorted[ROWS][COUNT];
  begin_graph();
  uint32_t x = input(), y = output();
  OK(tc_define_operator(graph, OPERATOR(top_k, ALONG(1)), IDS(x), IDS(y), 0));
  tc_runtime_t runtime = end_graph();
  count_up(&data[0][0], ROWS * COUNT);
  SET_SHAPE(runtime, x, ROWS, COUNT);
  // The second pool is made after the first reshape, so its scratch comes with a new plan.
  for (size_t turn = 0; turn < 3; turn++) {
    size_t most_tasks = 0;
    tc_threadpool_t pool;
    OK(tc_wrap_threadpool(turn ? 7 : 5, run_in_turn, &most_tasks, 0, &pool));
    if (turn == 2) OK(tc_reset_plan(runtime, 0));
    if (turn != 1) RUN(runtime, BIND(x, data), BIND(y, sorted));
    memset(sorted, 0, sizeof sorted);
    long num_calls = num_heap_calls;
    SET_SHAPE(runtime, x, ROWS - turn % 2, COUNT);
    OK(tc_reshape_runtime(runtime));
    OK(tc_invoke_runtime(runtime, pool));
    CHECK(most_tasks == (turn == 2 ? 7 : 5) && num_heap_calls == num_calls);
    CHECK(sorted[0][0] == COUNT && sorted[6][COUNT - 1] == 6 * COUNT + 1);
    OK(tc_delete_threadpool(pool));
  }
  OK(tc_delete_runtime(runtime));
}

TEST(a_chain_that_was_planned_at_full_shapes_broadcasts_one_result_after_another) {
  enum { SIDE = 20, COUNT = SIDE * SIDE * SIDE };
  static float data[COUNT], result[COUNT];
  begin_graph();
  uint32_t row = input(), plane = input(), cube = input();
  uint32_t y = add(negate(add(negate(row, inner()), plane, inner()), inner()), cube, output());
  tc_runtime_t runtime = end_graph();
  count_up(data, COUNT);
  for (uint32_t id = row; id <= cube; id++) SET_SHAPE(runtime, id, SIDE, SIDE, SIDE);
  RUN(runtime, BIND(row, data), BIND(plane, data), BIND(cube, data), BIND(y, result));
  SET_SHAPE(runtime, row, SIDE);
  SET_SHAPE(runtime, plane, SIDE, SIDE);
  RUN_WITHOUT_SETUP(runtime);
  int num_right = 0;
  for (int at = 0; at < COUNT; at++) num_right += result[at] == data[at % SIDE] - data[at % (SIDE * SIDE)] + data[at];
  CHECK(num_right == COUNT && workspace_size(runtime) == 0);
  OK(tc_delete_runtime(runtime));
}

TEST(a_comparison_a_where_and_an_add_scaled_fuse) {
  enum { COUNT = 3000 };
  begin_graph();
  uint32_t x = input(), limit = value(tc_datatype_int32, TC_FLAG_EXTERNAL_INPUT), other = value(tc_datatype_int8, TC_FLAG_EXTERNAL_INPUT);
  uint32_t is_less = node(OPERATOR(binary, .op = tc_binary_op_less), IDS(x, limit), value(tc_datatype_bool, 0));
  uint32_t chosen = node(OPERATOR(where), IDS(is_less, other, x), inner());
  uint32_t y = node(OPERATOR(add_scaled, WITH(tc_scalar_int(2))), IDS(x, chosen), output());
  tc_runtime_t runtime = end_graph();
  static float data[COUNT], result[COUNT];
  int32_t bound[] = {3};
  int8_t replacement[] = {-5};
  count_up(data, COUNT);
  SET_SHAPE(runtime, limit, 1);
  SET_SHAPE(runtime, other, 1);
  for (int count = COUNT; count > 0; count /= 30) {
    SET_SHAPE(runtime, x, count);
    replan(runtime);
    OK(SETUP(runtime, BIND(x, data), BIND(limit, bound), BIND(other, replacement), BIND(y, result)));
    memset(result, 0, sizeof result);
    OK(tc_invoke_runtime(runtime, NULL));
    CHECK(HOLDS(result, -9, -8, 9) && result[count - 1] == 3 * count && workspace_size(runtime) == 0);
  }
  OK(tc_delete_runtime(runtime));
}
