// Short ways for a test to define operators, state and dims in a graph.
#ifndef GRAPH_OPERATORS_H
#define GRAPH_OPERATORS_H

#include "graphs.h"

#define OPERATOR(kind, ...) (&(tc_operator){.struct_size = sizeof(tc_operator), .type = tc_operator_type_##kind, __VA_ARGS__})
#define ALONG(axis) .num_axes = 1, .axes = LIST(axis)
#define WITH(...) .num_params = LENGTH(((tc_scalar[]){__VA_ARGS__})), .params = (tc_scalar[]){__VA_ARGS__}

// Each of these returns the output, or the dim, that it defines.
static inline uint32_t node(const tc_operator* op, size_t num_inputs, const uint32_t* inputs, uint32_t y) {
  OK(tc_define_operator(graph, op, num_inputs, inputs, 1, &y, 0));
  return y;
}

static inline uint32_t scaled(uint32_t x, double factor, uint32_t y) {
  OK(tc_define_binary_scalar(graph, tc_binary_op_multiply, x, tc_scalar_float(factor), y, 0));
  return y;
}

static inline uint32_t state_of(uint32_t old) {
  uint32_t y = output();
  OK(tc_define_state(graph, old, y, 0));
  return y;
}

static inline int64_t integer(int64_t initial) {
  int64_t code = 0;
  OK(tc_define_integer(graph, initial, 0, &code));
  return code;
}

static inline int64_t dim(tc_binary_op op, int64_t a, int64_t b, uint32_t like) {
  int64_t code = 0;
  OK(tc_define_dim(graph, op, a, b, like, 0, &code));
  return code;
}

// A reshape, and a setup that binds nothing if it asks for one. Returns whether it did.
static inline bool replan(tc_runtime_t runtime) {
  tc_status status = tc_reshape_runtime(runtime);
  OK(status == tc_status_reallocation_required ? tc_setup_runtime(runtime, 0, NULL) : status);
  return status != tc_status_success;
}

#endif
