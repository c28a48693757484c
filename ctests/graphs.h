// Short ways for a test to define and run graphs.
#ifndef GRAPHS_H
#define GRAPHS_H

#include "tensors.h"

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define ID_LIST(...) ((const uint32_t[]){__VA_ARGS__})
// The two arguments `num_ids, ids`.
#define IDS(...) LENGTH(ID_LIST(__VA_ARGS__)), ID_LIST(__VA_ARGS__)

// The subgraph that the functions below add to.
static tc_subgraph_t graph;

static inline void begin_graph(void) { OK(tc_create_subgraph(0, &graph)); }

// Deletes the subgraph, so every test also shows that a runtime outlives it.
static inline tc_runtime_t end_graph(void) {
  tc_runtime_t runtime = NULL;
  OK(tc_create_runtime(graph, NULL, &runtime));
  OK(tc_delete_subgraph(graph));
  return runtime;
}

static inline uint32_t value(tc_datatype datatype, uint32_t flags) {
  uint32_t id = UINT32_MAX;
  OK(tc_define_value(graph, datatype, flags, &id));
  return id;
}

static inline uint32_t input(void) { return value(tc_datatype_fp32, TC_FLAG_EXTERNAL_INPUT); }
static inline uint32_t output(void) { return value(tc_datatype_fp32, TC_FLAG_EXTERNAL_OUTPUT); }
static inline uint32_t inner(void) { return value(tc_datatype_fp32, 0); }

static inline uint32_t quantized(uint32_t flags) {
  uint32_t id = UINT32_MAX;
  OK(tc_define_quantized_value(graph, tc_datatype_qdint8, 1, flags, &id));
  return id;
}

static inline uint32_t constant(tc_tensor_t tensor) {
  uint32_t id = UINT32_MAX;
  OK(tc_define_constant(graph, tensor, &id));
  return id;
}

// Each of these defines a node, and returns its output.
static inline uint32_t unary(tc_unary_op op, uint32_t x, uint32_t y) {
  OK(tc_define_unary(graph, op, 0, NULL, x, y, 0));
  return y;
}

static inline uint32_t negate(uint32_t x, uint32_t y) { return unary(tc_unary_op_negate, x, y); }
static inline uint32_t convert(uint32_t x, uint32_t y) { return unary(tc_unary_op_convert, x, y); }

static inline uint32_t add(uint32_t a, uint32_t b, uint32_t y) {
  OK(tc_define_binary(graph, tc_binary_op_add, a, b, y, 0));
  return y;
}

static inline uint32_t reshape(size_t num_dims, const int64_t* dims, uint32_t x, uint32_t y) {
  OK(tc_define_reshape(graph, num_dims, dims, x, x, y, 0));
  return y;
}

static inline uint32_t transpose(uint32_t x, uint32_t y) {
  OK(tc_define_permute(graph, DIMS(1, 0), x, y, 0));
  return y;
}

static inline uint32_t slice(int64_t axis, int64_t start, int64_t end, uint32_t x, uint32_t y) {
  OK(tc_define_slice(graph, axis, start, end, 1, x, x, y, 0));
  return y;
}

// A copy that cannot be fused, so its output has bytes of its own.
static inline uint32_t stored(uint32_t x, uint32_t y) {
  OK(tc_define_concatenate(graph, 0, 1, &x, y, 0));
  return y;
}

#define BIND(id, array) {id, array, sizeof array, NULL}
#define BINDINGS(...) ((const tc_external_value[]){__VA_ARGS__})
#define SETUP(runtime, ...) tc_setup_runtime(runtime, LENGTH(BINDINGS(__VA_ARGS__)), BINDINGS(__VA_ARGS__))
#define NEEDS_SETUP(runtime) FAILS(tc_reshape_runtime(runtime), reallocation_required, "")
// The first reshape, setup and invoke.
#define RUN(runtime, ...) (NEEDS_SETUP(runtime), OK(SETUP(runtime, __VA_ARGS__)), OK(tc_invoke_runtime(runtime, NULL)))
#define RUN_WITHOUT_SETUP(runtime) (OK(tc_reshape_runtime(runtime)), OK(tc_invoke_runtime(runtime, NULL)))
#define SET_SHAPE(runtime, id, ...) OK(tc_reshape_external_value(runtime, id, DIMS(__VA_ARGS__)))
#define HOLDS(array, ...) (!memcmp(array, FLOATS(__VA_ARGS__), sizeof FLOATS(__VA_ARGS__)))

static inline tc_shape value_shape(tc_runtime_t runtime, uint32_t id) {
  tc_shape shape = {TC_MAX_DIMS, {0}};
  OK(tc_get_value_shape(runtime, id, &shape));
  return shape;
}

#define VALUE_IS(runtime, id, ...) shape_is(value_shape(runtime, id), DIMS(__VA_ARGS__))

static inline size_t workspace_size(tc_runtime_t runtime) {
  size_t size = SIZE_MAX;
  OK(tc_get_workspace_size(runtime, &size));
  return size;
}

static inline void count_up(float* values, size_t count) {
  for (size_t index = 0; index < count; index++) values[index] = (float)(index + 1);
}

#endif
