// Short ways for a test to describe arrays and operators.
#ifndef ARRAYS_H
#define ARRAYS_H

#include "tensors.h"

#define ARRAY(values, datatype, ...) ((tc_array){values, sizeof values, tc_datatype_##datatype, 0, DIMS(__VA_ARGS__), NULL})
// The two arguments `num_inputs, inputs`, or those for the outputs.
#define ARRAYS(...) sizeof((tc_array[]){__VA_ARGS__}) / sizeof(tc_array), (tc_array[]){__VA_ARGS__}
#define OPERATOR(name, ...) (&(tc_operator){.struct_size = sizeof(tc_operator), .type = tc_operator_type_##name, __VA_ARGS__})
#define AXIS(axis) .num_axes = 1, .axes = LIST(axis)
#define PARAM(scalar) .num_params = 1, .params = (tc_scalar[]){scalar}
#define HOLDS(values, type, ...) (!memcmp(values, (const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__})))

#endif
