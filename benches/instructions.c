// Small calls, for benches/instructions to count. Each row prints its name, after the number of calls that callgrind has counted.
#include <stdio.h>
#include <stdlib.h>
#include <tensorcore.h>

enum { NUM_CALLS = 100, NUM_NODES = 50, NUM_ENTRIES = 100 };

#define LIST(...) ((const int64_t[]){__VA_ARGS__})
#define OPERATOR(name, ...) (&(tc_operator){.struct_size = sizeof(tc_operator), .type = tc_operator_type_##name, __VA_ARGS__})
#define AXIS(axis) .num_axes = 1, .axes = LIST(axis)

static _Alignas(64) float memory[3 + NUM_NODES][32];

static void check(tc_status status) {
  if (status == tc_status_success || status == tc_status_reallocation_required) return;
  fprintf(stderr, "%s\n", tc_get_last_error());
  exit(EXIT_FAILURE);
}

// Callgrind forgets what came before `begin_row`, and writes its count after `end_row`.
void begin_row(void) {}
void end_row(void) {}

// The first call is not counted, since it finds the processor's instructions. A call does `units` of what the row names.
#define ROW(name, units, call)                                  \
  do {                                                          \
    check(call);                                                \
    begin_row();                                                \
    for (int turn = 0; turn < NUM_CALLS; turn++) check(call);   \
    end_row();                                                  \
    printf("%d %s\n", NUM_CALLS * (units), name);               \
  } while (0)

static tc_array array(int buffer, size_t num_dims, const int64_t* dims, const int64_t* strides) {
  return (tc_array){memory[buffer], sizeof memory[buffer], tc_datatype_fp32, 0, num_dims, dims, strides};
}

static tc_status run(const tc_operator* op, size_t num_inputs, tc_array first, tc_array second, tc_array output) {
  return tc_run_operator(op, num_inputs, (tc_array[]){first, second}, 1, &output, 0, NULL);
}

static void on_arrays(void) {
  const int64_t dims[] = {2, 8}, strides[] = {8, 1}, eight[] = {8}, one[] = {1};
  int64_t indices[] = {1, 0};
  const tc_array a = array(0, 2, dims, strides), b = array(1, 2, dims, strides), y = array(2, 2, dims, strides);
  const tc_array bias = array(1, 1, eight, one), rows = {indices, sizeof indices, tc_datatype_int64, 0, 1, dims, one};
  const tc_operator* add = OPERATOR(binary, .op = tc_binary_op_add);
  ROW("add, strides NULL", 1, run(add, 2, array(0, 2, dims, NULL), array(1, 2, dims, NULL), array(2, 2, dims, NULL)));
  ROW("add, strides given", 1, run(add, 2, a, b, y));
  ROW("add of a bias", 1, run(add, 2, a, bias, y));
  ROW("a copy with gaps", 1, run(OPERATOR(unary, .op = tc_unary_op_convert), 1, array(0, 2, dims, LIST(16, 1)), b, y));
  ROW("concatenate", 1, run(OPERATOR(concatenate, AXIS(1)), 2, a, b, array(2, 2, LIST(2, 16), LIST(16, 1))));
  ROW("index", 1, run(OPERATOR(index, AXIS(0)), 2, a, rows, y));
  ROW("softmax", 1, run(OPERATOR(softmax, AXIS(1)), 1, a, b, y));
}

static tc_tensor_t tensor(size_t num_dims, const int64_t* dims) {
  tc_tensor_t made;
  check(tc_create_tensor(tc_datatype_fp32, num_dims, dims, NULL, &made));
  check(tc_fill(made, tc_scalar_int(1), 0, NULL));
  return made;
}

static void on_tensors(void) {
  tc_tensor_t all[3][NUM_ENTRIES], bias = tensor(1, LIST(8));
  for (int index = 0; index < 3 * NUM_ENTRIES; index++) all[index % 3][index / 3] = tensor(2, LIST(2, 8));
  const tc_tensor_t a = all[0][0], b = all[1][0], y = all[2][0];
  const tc_tensor_list as = {NUM_ENTRIES, all[0]}, bs = {NUM_ENTRIES, all[1]}, ys = {NUM_ENTRIES, all[2]};
  ROW("`tc_binary` add", 1, tc_binary(tc_binary_op_add, a, b, y, 0, NULL));
  ROW("`tc_apply_operator` add", 1, tc_apply_operator(OPERATOR(binary, .op = tc_binary_op_add), 2, (tc_tensor_t[]){a, b}, 1, &y, 0, NULL));
  ROW("`tc_binary` add of a bias", 1, tc_binary(tc_binary_op_add, a, bias, y, 0, NULL));
  ROW("an entry of `tc_foreach_binary` add", NUM_ENTRIES, tc_foreach_binary(tc_binary_op_add, as, bs, ys, 0, NULL));
}

// Each node has an output of its own, so none is fused with another.
static void in_a_graph(void) {
  tc_subgraph_t graph;
  tc_runtime_t runtime;
  tc_external_value values[2 + NUM_NODES];
  check(tc_create_subgraph(0, &graph));
  for (int index = 0; index < 2 + NUM_NODES; index++) {
    values[index] = (tc_external_value){.data = memory[index], .size = sizeof memory[index]};
    check(tc_define_value(graph, tc_datatype_fp32, index < 2 ? TC_FLAG_EXTERNAL_INPUT : TC_FLAG_EXTERNAL_OUTPUT, &values[index].id));
    if (index >= 2) check(tc_define_binary(graph, tc_binary_op_add, values[0].id, values[1].id, values[index].id, 0));
  }
  check(tc_create_runtime(graph, NULL, &runtime));
  check(tc_reshape_external_value(runtime, values[0].id, 2, LIST(2, 8)));
  check(tc_reshape_external_value(runtime, values[1].id, 1, LIST(8)));
  check(tc_reshape_runtime(runtime));
  check(tc_setup_runtime(runtime, 2 + NUM_NODES, values));
  ROW("a graph node that adds a bias", NUM_NODES, tc_invoke_runtime(runtime, NULL));
}

int main(void) {
  on_arrays();
  on_tensors();
  in_a_graph();
}
