// Shape propagation for a runtime that keeps its own graph, in place of XNNPACK-style reshape helpers.
#include "../check.h"

typedef struct node {
  size_t num_inputs;
  int inputs[2], output;
  size_t workspace_size;
} node;

// `workspace_size` is what the node's operator needs for the new shapes.
static tc_status reshape_node(node* node, tc_value_extent* values, size_t workspace_size) {
  tc_shape shapes[2];
  for (size_t index = 0; index < node->num_inputs; index++) shapes[index] = values[node->inputs[index]].shape;
  tc_status status =
      tc_propagate_elementwise(node->num_inputs, shapes, node->workspace_size, workspace_size, &values[node->output]);
  if (status == tc_status_reallocation_required && workspace_size > node->workspace_size) {
    node->workspace_size = workspace_size;
  }
  return status;
}

enum { INPUT, BIAS, SUM, QUANTIZED, NUM_VALUES };

// quantize(input + bias)
static node nodes[] = {{2, {INPUT, BIAS}, SUM, 0}, {1, {SUM}, QUANTIZED, 0}};
static tc_value_extent values[NUM_VALUES] = {
    [INPUT] = {.datatype = tc_datatype_fp32},
    [BIAS] = {.datatype = tc_datatype_fp32, .shape = {1, {64}}},
    [SUM] = {.datatype = tc_datatype_fp32},
    [QUANTIZED] = {.datatype = tc_datatype_qdint8, .num_nonbatch_dims = 1},
};

static tc_status reshape_graph(int64_t rows, int64_t columns) {
  values[INPUT].shape = (tc_shape){2, {rows, columns}};
  tc_status result = tc_status_success;
  for (size_t index = 0; index < sizeof nodes / sizeof *nodes; index++) {
    tc_status status = reshape_node(&nodes[index], values, 0);
    if (status == tc_status_reallocation_required) {
      result = status;
    } else if (status != tc_status_success) {
      return status;
    }
  }
  return result;
}

int main(void) {
  EXPECT(reshape_graph(8, 64) == tc_status_reallocation_required);
  EXPECT(values[SUM].size == 8 * 64 * sizeof(float));
  EXPECT(values[QUANTIZED].params_size == 8 * sizeof(tc_quantization_params));

  // Sizes never fall, so anything up to the largest shape so far runs on the same memory.
  EXPECT(reshape_graph(1, 64) == tc_status_success && reshape_graph(6, 64) == tc_status_success);
  EXPECT(reshape_graph(9, 64) == tc_status_reallocation_required);

  EXPECT(reshape_graph(9, 65) == tc_status_invalid_parameter);
  puts(tc_get_last_error());
  return EXIT_SUCCESS;
}
