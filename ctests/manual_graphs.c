// The excerpts of docs/graphs.md, with what the page says of them.
#include "check.h"

static tc_subgraph_t graph;
static tc_runtime_t runtime;

static uint32_t define(tc_datatype datatype, uint32_t flags) {
  uint32_t id = 0;
  if (!graph) OK(tc_create_subgraph(0, &graph));
  OK(tc_define_value(graph, datatype, flags, &id));
  return id;
}

static uint32_t input(void) { return define(tc_datatype_fp32, TC_FLAG_EXTERNAL_INPUT); }
static uint32_t output(void) { return define(tc_datatype_fp32, TC_FLAG_EXTERNAL_OUTPUT); }

static void create_runtime(void) {
  OK(tc_create_runtime(graph, NULL, &runtime));
  OK(tc_delete_subgraph(graph));
  graph = NULL;
}

static void set_matrix_shape(uint32_t id, int64_t rows, int64_t columns) {
  OK(tc_reshape_external_value(runtime, id, 2, (int64_t[]){rows, columns}));
}

static void reshape(void) { FAILS(tc_reshape_runtime(runtime), reallocation_required, ""); }

TEST(two_outputs_are_the_halves_of_a_matrix) {
  const uint32_t x = input(), left = output(), right = output();
  OK(tc_define_full_like(graph, tc_scalar_float(1), x, left, 0));
  OK(tc_define_full_like(graph, tc_scalar_float(2), x, right, 0));
  create_runtime();
  set_matrix_shape(x, 2, 64);
  reshape();
  float matrix[2 * 128] = {0};
  const size_t size = sizeof matrix;
  const int64_t strides[] = {128, 1};
  const tc_external_value halves[] = {{left, matrix, size, strides},
                                      {right, matrix + 64, size - 64 * sizeof(float), strides}};
  OK(tc_setup_runtime(runtime, 2, halves));
  OK(tc_invoke_runtime(runtime, NULL));
  for (int i = 0; i < 2 * 128; i++) CHECK(matrix[i] == (i % 128 < 64 ? 1 : 2));
  OK(tc_delete_runtime(runtime));
}

TEST(dims_follow_a_value_and_an_integer) {
  const uint32_t x = input(), table = input(), heads = output(), window = output();
  // [batch, tokens, 384] becomes [batch, tokens, 12, 32].
  const int64_t dims[] = {TC_DIM_OF_AXIS + 0, TC_DIM_OF_AXIS + 1, 12, 32};
  OK(tc_define_reshape(graph, 4, dims, /*like_id=*/x, /*input_id=*/x, heads, 0));
  // window = table[position : position + tokens]
  int64_t position, end;
  OK(tc_define_integer(graph, 0, 0, &position));
  OK(tc_define_dim(graph, tc_binary_op_add, position, TC_DIM_OF_AXIS + 1, /*like_id=*/x, 0, &end));
  OK(tc_define_slice(graph, 0, position, end, 1, TC_NO_VALUE, table, window, 0));
  create_runtime();
  OK(tc_reshape_external_value(runtime, x, 3, (int64_t[]){2, 3, 384}));
  set_matrix_shape(table, 128, 64);
  OK(tc_set_integer(runtime, position, 125));
  reshape();
  tc_shape shape;
  OK(tc_get_value_shape(runtime, heads, &shape));
  CHECK(shape.num_dims == 4 && !memcmp(shape.dims, (int64_t[]){2, 3, 12, 32}, sizeof dims));
  OK(tc_get_value_shape(runtime, window, &shape));
  CHECK(shape.dims[0] == 3);
  OK(tc_set_integer(runtime, position, 126));
  REFUSED(tc_reshape_runtime(runtime), "bounds 126 and 129");
  OK(tc_delete_runtime(runtime));
}

TEST(a_cache_is_updated_in_its_own_buffer) {
  const uint32_t rows = input(), positions = define(tc_datatype_int32, TC_FLAG_EXTERNAL_INPUT);
  uint32_t cache, updated;
  // cache[positions] = rows
  OK(tc_define_value(graph, tc_datatype_fp32, TC_FLAG_EXTERNAL_INPUT, &cache));
  OK(tc_define_value(graph, tc_datatype_fp32, TC_FLAG_EXTERNAL_OUTPUT, &updated));
  OK(tc_define_state(graph, cache, updated, 0));
  const tc_operator put = {.struct_size = sizeof put, .type = tc_operator_type_index_put,
                           .num_axes = 1, .axes = (int64_t[]){0}};
  OK(tc_define_operator(graph, &put, 3, (uint32_t[]){cache, rows, positions}, 1, &updated, 0));
  create_runtime();
  set_matrix_shape(cache, 2, 2);
  set_matrix_shape(rows, 1, 2);
  OK(tc_reshape_external_value(runtime, positions, 1, (int64_t[]){1}));
  reshape();
  float state[] = {1, 2, 3, 4}, row[] = {5, 6};
  int32_t position = 1;
  const tc_external_value buffers[] = {
      {cache, state, sizeof state, NULL}, {rows, row, sizeof row, NULL}, {positions, &position, sizeof position, NULL}};
  OK(tc_setup_runtime(runtime, 3, buffers));
  OK(tc_invoke_runtime(runtime, NULL));
  CHECK(!memcmp(state, (float[]){1, 2, 5, 6}, sizeof state));
  OK(tc_delete_runtime(runtime));
}

static void multiply(const tc_node_value* a, const tc_node_value* b, float* product) {
  const int64_t depth = b->layout.shape.dims[0], columns = b->layout.shape.dims[1];
  const float *left = a->data, *right = b->data;
  for (int64_t i = 0; i < a->layout.shape.dims[0] * columns; i++) {
    product[i] = 0;
    for (int64_t k = 0; k < depth; k++) product[i] += left[i / columns * depth + k] * right[k * columns + i % columns];
  }
}

static tc_status matmul_shape(void* context, tc_reshape_call* call) {
  (void)context;
  call->is_pure = true;  // Ask again only when an input's shape changes.
  return tc_shape_matmul(&call->inputs[0], &call->inputs[1], &call->outputs[0]);
}

static tc_status matmul_run(void* context, const tc_run_call* call) {
  (void)context;
  multiply(call->inputs[0], call->inputs[1], call->outputs[0]->data);
  return tc_status_success;
}

static tc_status add_time(void* totals, const tc_node_event* event) {
  ((uint64_t*)totals)[event->number] += event->nanoseconds;
  return tc_status_success;
}

TEST(a_custom_node_runs_and_is_timed) {
  // Large enough for a coarse clock to see.
  enum { size = 64 };
  static float ones[size * size], product[size * size];
  for (int i = 0; i < size * size; i++) ones[i] = 1;
  const uint32_t x = input(), weights = input(), query = output();
  const tc_custom_node node = {.struct_size = sizeof node, .reshape = matmul_shape, .run = matmul_run};
  OK(tc_define_custom(graph, &node, 2, (uint32_t[]){x, weights}, 1, &query, 0));
  create_runtime();
  uint64_t totals[1] = {0};
  const tc_node_hook hook = {.struct_size = sizeof hook, .context = totals, .after = add_time};
  OK(tc_set_node_hook(runtime, &hook, 0));
  set_matrix_shape(x, size, size);
  set_matrix_shape(weights, size, size);
  reshape();
  const tc_external_value buffers[] = {
      {x, ones, sizeof ones, NULL}, {weights, ones, sizeof ones, NULL}, {query, product, sizeof product, NULL}};
  OK(tc_setup_runtime(runtime, 3, buffers));
  OK(tc_invoke_runtime(runtime, NULL));
  for (int i = 0; i < size * size; i++) CHECK(product[i] == size);
  CHECK(totals[0] > 0);
  OK(tc_delete_runtime(runtime));
}
