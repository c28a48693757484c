// Shape propagation for a runtime that keeps its own graph.
#include "tensors.h"

#define GROWS(call) FAILS(call, reallocation_required, "")

TEST(quantization_params_may_grow_while_the_data_does_not) {
  tc_value_extent extent = {.datatype = tc_datatype_qdint8, .num_nonbatch_dims = 1};
  GROWS(tc_propagate_elementwise(1, SHAPE(2, 100), 0, 0, &extent));
  CHECK(extent.size == 200 && extent.params_size == 16);
  GROWS(tc_propagate_elementwise(1, SHAPE(100, 2), 0, 0, &extent));
  CHECK(extent.size == 200 && extent.params_size == 800 && shape_is(extent.shape, DIMS(100, 2)));
}

TEST(the_params_of_rows_without_elements_must_fit_too) {
  const int64_t most_rows = PTRDIFF_MAX / 8;
  tc_value_extent extent = {.datatype = tc_datatype_qdint8, .num_nonbatch_dims = 1};
  REFUSED(tc_propagate_elementwise(1, SHAPE(most_rows + 1, 0), 0, 0, &extent), BY_WIDTH("[1152921504606846976, 0]", "[268435456, 0]"));
  GROWS(tc_propagate_elementwise(1, SHAPE(most_rows, 0), 0, 0, &extent));
  CHECK(extent.size == 0 && extent.params_size == PTRDIFF_MAX - 7);
}

TEST(sizes_remember_the_largest_shape) {
  tc_value_extent extent = {.datatype = tc_datatype_fp32};
  GROWS(tc_propagate_elementwise(1, SHAPE(8, 4), 0, 0, &extent));
  OK(tc_propagate_elementwise(1, SHAPE(1, 4), 0, 0, &extent));
  OK(tc_propagate_elementwise(1, SHAPE(6, 4), 0, 0, &extent));
  CHECK(extent.size == 128 && extent.params_size == 0 && shape_is(extent.shape, DIMS(6, 4)));
}

TEST(only_a_larger_workspace_needs_reallocation) {
  tc_shape inputs[] = {*SHAPE(2, 1), *SHAPE(3)};
  tc_value_extent extent = {.datatype = tc_datatype_fp32, .size = 24};
  GROWS(tc_propagate_elementwise(2, inputs, 64, 128, &extent));
  OK(tc_propagate_elementwise(2, inputs, 128, 64, &extent));
  OK(tc_propagate_elementwise(2, inputs, 64, 64, &extent));
  CHECK(shape_is(extent.shape, DIMS(2, 3)));
}

TEST(a_refusal_leaves_the_extent_untouched) {
  tc_value_extent extent = {.datatype = tc_datatype_qduint8, .num_nonbatch_dims = 2, .shape = *SHAPE(5, 5), .size = 1};
  REFUSED(tc_propagate_elementwise(2, (tc_shape[]){*SHAPE(2, 3), *SHAPE(4, 3)}, 0, 0, &extent), "[2, 3] and [4, 3]");
  REFUSED(tc_propagate_elementwise(1, SHAPE(9), 0, 0, &extent), "fewer than 2 dims");
  REFUSED(tc_propagate_elementwise(0, NULL, 0, 0, &extent), "num_inputs");
  CHECK(shape_is(extent.shape, DIMS(5, 5)) && extent.size == 1 && extent.params_size == 0);
}

TEST(the_input_may_be_the_extents_own_shape) {
  tc_value_extent extent = {.datatype = tc_datatype_fp16, .shape = *SHAPE(3, 5)};
  GROWS(tc_propagate_elementwise(1, &extent.shape, 0, 0, &extent));
  CHECK(extent.size == 30 && shape_is(extent.shape, DIMS(3, 5)));
}
