// Dims that are worked out, and what a reshape revisits.
#include "graph_operators.h"

static float six[] = {1, 2, 3, 4, 5, 6};

TEST(a_window_follows_a_position_and_a_length) {
  begin_graph();
  uint32_t table = input(), tokens = input();
  int64_t position = integer(1), end = dim(tc_binary_op_add, position, TC_DIM_OF_AXIS + 0, tokens);
  uint32_t y = slice(0, position, end, table, output());
  OK(tc_set_node_name(graph, y, "window"));
  tc_runtime_t other;
  OK(tc_create_runtime(graph, NULL, &other));
  tc_runtime_t runtime = end_graph();
  float result[6];
  for (int turn = 0; turn < 2; turn++) {
    SET_SHAPE(turn ? other : runtime, table, 6);
    SET_SHAPE(turn ? other : runtime, tokens, 2);
  }
  RUN(runtime, BIND(table, six), BIND(y, result));
  CHECK(HOLDS(result, 2, 3));
  OK(tc_set_integer(runtime, position, 4));
  FAILS(tc_invoke_runtime(runtime, NULL), invalid_state, "dim expression 0 has changed");
  RUN_WITHOUT_SETUP(runtime);
  CHECK(HOLDS(result, 5, 6));
  SET_SHAPE(runtime, tokens, 3);
  REFUSED(tc_reshape_runtime(runtime), "slice node 0 \"window\": bounds 4 and 7 are not in order within 0 to 6, the length of axis 0; "
                                       "it got value 0 of shape [6]");
  OK(tc_set_integer(runtime, position, -1));
  REFUSED(tc_reshape_runtime(runtime), "bounds -1 and 2");
  OK(tc_set_integer(runtime, position, INT64_MAX));
  REFUSED(tc_reshape_runtime(runtime), "\"window\": dim expression 1 has no result in 64 bits: it is the add of 9223372036854775807 and 3");
  CHECK(VALUE_IS(runtime, y, 2));
  OK(tc_set_integer(runtime, position, 3));
  RUN_WITHOUT_SETUP(runtime);
  CHECK(HOLDS(result, 4, 5, 6));
  REFUSED(tc_set_integer(runtime, end, 1), "dim expression 1 is worked out");
  REFUSED(tc_set_integer(runtime, 7, 1), "7 is not a dim that tc_define_integer gave");
  FAILS(tc_set_slice_bounds(runtime, y, 0, end), unsupported_parameter, "dim expression 1");
  RUN(other, BIND(table, six), BIND(y, result));
  CHECK(HOLDS(result, 2, 3));
  OK(tc_delete_runtime(runtime));
  OK(tc_delete_runtime(other));
}

TEST(each_operator_gives_its_dim) {
  const struct {
    tc_binary_op op;
    int64_t a, b, result;
  } cases[] = {
      {tc_binary_op_subtract, 2, 9, -7},         {tc_binary_op_multiply, -2, 3, -6},
      {tc_binary_op_minimum, 2, 9, 2},           {tc_binary_op_maximum, 2, 9, 9},
      {tc_binary_op_floor_divide, -9, 4, -3},    {tc_binary_op_floor_divide, 8, -4, -2},
      {tc_binary_op_floor_remainder, -9, 4, 3},  {tc_binary_op_floor_remainder, 9, -4, -3},
      {tc_binary_op_floor_remainder, INT64_MIN, -1, 0},
  };
  for (size_t index = 0; index < LENGTH(cases); index++) {
    begin_graph();
    uint32_t x = input(), y = output();
    int64_t result = dim(cases[index].op, integer(cases[index].a), cases[index].b, TC_NO_VALUE);
    OK(tc_define_expand(graph, DIMS(dim(tc_binary_op_add, result, 10, TC_NO_VALUE)), x, x, y, 0));
    tc_runtime_t runtime = end_graph();
    SET_SHAPE(runtime, x, 1);
    NEEDS_SETUP(runtime);
    CHECK(VALUE_IS(runtime, y, cases[index].result + 10));
    OK(tc_delete_runtime(runtime));
  }
}

TEST(bad_dims_are_refused) {
  begin_graph();
  uint32_t x = input();
  int64_t heads = integer(2), code = 5;
  FAILS(tc_define_dim(graph, tc_binary_op_divide, 1, 2, x, 0, &code), unsupported_parameter, "not divide");
  REFUSED(tc_define_dim(graph, tc_binary_op_add, TC_DIM_OF_AXIS, 2, TC_NO_VALUE, 0, &code), "like_id is TC_NO_VALUE");
  CHECK(code == 5);
  uint32_t y = reshape(DIMS(heads, dim(tc_binary_op_floor_divide, TC_DIM_OF_AXIS + 0, heads, x)), x, output());
  tc_runtime_t runtime = end_graph();
  SET_SHAPE(runtime, x, 6);
  NEEDS_SETUP(runtime);
  CHECK(VALUE_IS(runtime, y, 2, 3));
  OK(tc_set_integer(runtime, heads, 0));
  REFUSED(tc_reshape_runtime(runtime), "reshape node 0: dim expression 1 has no result in 64 bits: it is the floor_divide of 6 and 0");
  OK(tc_set_integer(runtime, heads, -1));
  REFUSED(tc_reshape_runtime(runtime), "reshape node 0: dim expression 0 is -1, but a dim cannot be negative");
  OK(tc_reshape_external_value(runtime, x, 0, NULL));
  REFUSED(tc_reshape_runtime(runtime), "reshape node 0: dim expression 1: axis 0 is out of range for 0 dims");
  OK(tc_delete_runtime(runtime));

  begin_graph();
  x = input(), y = output();
  reshape(DIMS(dim(tc_binary_op_add, TC_DIM_OF_AXIS, 0, y)), x, y);
  REFUSED(tc_create_runtime(graph, NULL, &runtime), "is in a cycle");
  OK(tc_delete_subgraph(graph));
}

TEST(arithmetic_on_codes_is_refused) {
  begin_graph();
  int64_t codes[4];
  for (int index = 0; index < 4; index++) codes[index] = integer(index);
  OK(tc_delete_subgraph(graph));
  begin_graph();
  uint32_t x = input(), y = output();
  int64_t a = integer(1), b = integer(2), c = integer(3), code;
  const int64_t altered[] = {a + 1, a - 1, b - 1, c + 1000000, a + b, 2 * c, a + (c - b), a + (INT64_C(1) << 32)};
  for (size_t index = 0; index < LENGTH(altered); index++) {
    REFUSED(tc_define_slice(graph, 0, a, altered[index], 1, x, x, y, 0), "use tc_define_dim");
    REFUSED(tc_define_reshape(graph, 1, &altered[index], x, x, y, 0), "use tc_define_dim");
    REFUSED(tc_define_dim(graph, tc_binary_op_add, altered[index], 2, x, 0, &code), "use tc_define_dim");
  }
  REFUSED(tc_define_slice(graph, 0, a, codes[3], 1, x, x, y, 0), "dim expression 3 is not of this graph, which has 3");
  slice(0, INT64_MIN, INT64_MAX, x, y);
  tc_runtime_t runtime = end_graph();
  REFUSED(tc_set_integer(runtime, a + 1, 0), "use tc_define_dim");
  REFUSED(tc_set_slice_bounds(runtime, y, 0, a + 1), "use tc_define_dim");
  SET_SHAPE(runtime, x, 6);
  const int64_t clamped[] = {INT64_MAX, INT64_MAX - 1, INT64_MAX / 4, INT64_C(1) << 32, INT32_MAX};
  for (size_t index = 0; index < LENGTH(clamped); index++) {
    OK(tc_set_slice_bounds(runtime, y, -clamped[index], clamped[index]));
    NEEDS_SETUP(runtime);
    CHECK(VALUE_IS(runtime, y, 6));
  }
  OK(tc_delete_runtime(runtime));
}

TEST(a_code_is_refused_where_only_a_number_can_stand) {
  begin_graph();
  uint32_t x = input(), y = value(tc_datatype_int64, TC_FLAG_EXTERNAL_OUTPUT), z = inner();
  int64_t position = integer(1), code;
  const tc_scalar one = tc_scalar_int(1);
  const tc_scalar codes[] = {tc_scalar_int(position), tc_scalar_int(position + 1), tc_scalar_int(2 * position),
                             tc_scalar_uint((uint64_t)position), tc_scalar_float((double)position), tc_scalar_int(TC_DIM_OF_AXIS + 1)};
  tc_operator range = {.struct_size = sizeof range, .type = tc_operator_type_range_like, .num_axes = 1, .axes = (int64_t[]){0}, .num_params = 2};
  for (size_t index = 0; index < LENGTH(codes); index++) {
    const tc_scalar params[] = {codes[index], one, codes[index]};
    for (range.params = params; range.params < params + 2; range.params++) {
      REFUSED(tc_define_operator(graph, &range, IDS(x), IDS(y), 0), "the code of a dim");
    }
    REFUSED(tc_define_binary_scalar(graph, tc_binary_op_add, x, codes[index], z, 0), "the code of a dim");
    REFUSED(tc_define_unary(graph, tc_unary_op_clamp, 2, params, x, z, 0), "the code of a dim");
    REFUSED(tc_define_full_like(graph, codes[index], x, z, 0), "the code of a dim");
  }
  REFUSED(tc_define_integer(graph, position, 0, &code), "the code of a dim");
  // A number among the codes that this graph does not have is a number.
  const int64_t far = TC_DIM_OF_AXIS + (INT64_C(1) << 50);
  OK(tc_define_full_like(graph, tc_scalar_int(far), x, y, 0));
  tc_runtime_t runtime = end_graph();
  REFUSED(tc_set_integer(runtime, position, position), "the code of a dim");
  int64_t result[1];
  SET_SHAPE(runtime, x, 1);
  RUN(runtime, BIND(y, result));
  CHECK(result[0] == far);
  OK(tc_delete_runtime(runtime));

  begin_graph();
  x = input(), z = inner();
  REFUSED(tc_define_slice(graph, 0, position, 4, 1, x, x, z, 0), "dim expression 0 is not of this graph, which has 0");
  REFUSED(tc_define_full_like(graph, tc_scalar_int(position), x, z, 0), "the code of a dim");
  OK(tc_delete_subgraph(graph));
}

TEST(a_view_needs_like_id_only_for_a_dim_of_it) {
  begin_graph();
  uint32_t x = input(), y = output();
  REFUSED(tc_define_slice(graph, 0, 0, TC_DIM_OF_AXIS, 1, TC_NO_VALUE, x, y, 0), "slice node 0: like_id is TC_NO_VALUE");
  REFUSED(tc_define_reshape(graph, DIMS(-1), 7, x, y, 0), "like_id: 7 is not the id of a value");
  OK(tc_define_slice(graph, 0, 1, 3, 1, TC_NO_VALUE, x, y, 0));
  tc_runtime_t runtime = end_graph();
  float values[] = {1, 2, 3, 4}, result[2];
  SET_SHAPE(runtime, x, 4);
  RUN(runtime, BIND(x, values), BIND(y, result));
  CHECK(HOLDS(result, 2, 3));
  OK(tc_delete_runtime(runtime));
}

TEST(a_bound_that_is_worked_out_is_in_order_with_a_plain_one) {
  // The position is 6 of 10. A length of -1 stands for a refusal.
  const struct {
    bool is_start;
    int64_t other, length;
  } cases[] = {{true, -5, -1}, {true, 5, -1},  {true, INT64_MIN, -1}, {true, -4, 0},  {true, 20, 4},
               {false, -2, -1}, {false, 7, -1}, {false, 20, -1},       {false, -4, 0}, {false, -20, 6}};
  for (size_t index = 0; index < LENGTH(cases); index++) {
    begin_graph();
    uint32_t x = input(), y = output();
    int64_t bounds[] = {cases[index].other, cases[index].other};
    bounds[!cases[index].is_start] = integer(6);
    slice(0, bounds[0], bounds[1], x, y);
    tc_runtime_t runtime = end_graph();
    SET_SHAPE(runtime, x, 10);
    if (cases[index].length < 0) {
      REFUSED(tc_reshape_runtime(runtime), "are not in order within 0 to 10");
    } else {
      NEEDS_SETUP(runtime);
      CHECK(VALUE_IS(runtime, y, cases[index].length));
    }
    OK(tc_delete_runtime(runtime));
  }
}

TEST(a_failed_reshape_names_the_values_and_the_shapes_that_the_node_got) {
  begin_graph();
  uint32_t a = input(), b = input(), turned = transpose(a, inner());
  add(turned, b, output());
  OK(tc_set_value_name(graph, turned, "keys"));
  tc_runtime_t runtime = end_graph();
  SET_SHAPE(runtime, a, 2, 3);
  SET_SHAPE(runtime, b, 3);
  REFUSED(tc_reshape_runtime(runtime), "do not broadcast; it got value 2 \"keys\" of shape [3, 2] and value 1 of shape [3]");
  OK(tc_delete_runtime(runtime));
}

TEST(a_result_within_a_chain_lends_its_shape_to_an_earlier_node) {
  begin_graph();
  uint32_t x = input(), flat = input(), within = negate(x, inner()), folded = inner();
  OK(tc_define_reshape(graph, DIMS(TC_DIM_OF_AXIS + 0, -1), within, flat, folded, 0));
  uint32_t y = add(within, folded, output());
  tc_runtime_t runtime = end_graph();
  float result[6];
  SET_SHAPE(runtime, x, 2, 3);
  SET_SHAPE(runtime, flat, 6);
  RUN(runtime, BIND(x, six), BIND(flat, six), BIND(y, result));
  SET_SHAPE(runtime, x, 3, 1);
  RUN_WITHOUT_SETUP(runtime);
  CHECK(VALUE_IS(runtime, folded, 3, 2) && HOLDS(result, 0, 1, 1, 2, 2, 3) && workspace_size(runtime) == 0);
  OK(tc_delete_runtime(runtime));
}

typedef struct counter {
  bool is_pure;
  int num_reshapes;
  int64_t length;
} counter;

static tc_status count_reshape(void* context, tc_reshape_call* call) {
  counter* own = context;
  own->num_reshapes++;
  call->is_pure = own->is_pure;
  if (own->length != 0) call->outputs[0].dims[0] = own->length;
  return tc_status_success;
}

static tc_status fill_ones(void* context, const tc_run_call* call) {
  (void)context;
  for (int64_t at = 0; at < call->outputs[0]->num_elements; at++) ((float*)call->outputs[0]->data)[at] = 1;
  return tc_status_success;
}

TEST(a_reshape_skips_only_pure_callbacks_whose_inputs_stay) {
  counter pure = {.is_pure = true}, impure = {0};
  tc_custom_node nodes[] = {{sizeof *nodes, &pure, NULL, count_reshape, fill_ones, NULL}, {sizeof *nodes, &impure, NULL, count_reshape, fill_ones, NULL}};
  begin_graph();
  uint32_t x = input(), other = input(), a = output(), b = inner(), y = negate(b, output());
  OK(tc_define_custom(graph, &nodes[0], IDS(x), IDS(a), 0));
  OK(tc_define_custom(graph, &nodes[1], IDS(x), IDS(b), 0));
  tc_runtime_t runtime = end_graph();
  float first[6], second[6];
  SET_SHAPE(runtime, x, 6);
  RUN(runtime, BIND(x, six), BIND(a, first), BIND(y, second));
  impure.length = 2;
  SET_SHAPE(runtime, other, 5);
  SET_SHAPE(runtime, x, 6);
  RUN_WITHOUT_SETUP(runtime);
  CHECK(pure.num_reshapes == 1 && impure.num_reshapes == 2 && VALUE_IS(runtime, y, 2));
  SET_SHAPE(runtime, x, 4);
  RUN_WITHOUT_SETUP(runtime);
  CHECK(pure.num_reshapes == 2 && VALUE_IS(runtime, a, 4));
  // Nothing was owed, so the runtime still runs at the old shapes.
  impure.length = -1;
  REFUSED(tc_reshape_runtime(runtime), "negative dim");
  OK(tc_invoke_runtime(runtime, NULL));
  CHECK(VALUE_IS(runtime, y, 2) && HOLDS(second, -1, -1));
  OK(tc_delete_runtime(runtime));
}
