// Asks the library which operators it has, so that no test can miss a new one.
#ifndef OPERATOR_NAMES_H
#define OPERATOR_NAMES_H

#include "check.h"

// Tries an operator on one fp32 input.
static inline tc_status probe(tc_operator_type type, uint32_t op, size_t num_params) {
  const tc_scalar params[] = {tc_scalar_int(1), tc_scalar_int(1)};
  const tc_operator probed = {sizeof probed, type, op, 0, NULL, num_params, params, 0, 0};
  return tc_infer_operator(&probed, 1, &(tc_array){.datatype = tc_datatype_fp32}, 1, NULL, NULL);
}

static inline bool is_known(tc_operator_type type, uint32_t op) {
  return probe(type, op, 0) == tc_status_success || !strstr(tc_get_last_error(), "is not a tc_");
}

// The ops of a type count from 1. A type without ops has 0 of them.
static inline uint32_t last_op(tc_operator_type type) {
  static uint32_t found[256];
  if (!found[type]) {
    found[type] = 1;
    while (!is_known(type, 0) && is_known(type, found[type])) found[type]++;
  }
  return found[type] - 1;
}

static inline tc_operator_type last_type(void) {
  tc_operator_type type = tc_operator_type_dequantize;
  while (is_known(type + 1, 1)) type++;
  return type;
}

static inline size_t num_unary_params(tc_unary_op op) {
  size_t count = 0;
  while (count < 2 && probe(tc_operator_type_unary, op, count) == tc_status_invalid_parameter) count++;
  return count;
}

#define FOR_EACH_OPERATOR(type, op)                              \
  for (tc_operator_type type = 1; type <= last_type(); type++) \
    for (uint32_t op = last_op(type) > 0; op <= last_op(type); op++)

#endif
