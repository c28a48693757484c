// Each way to call an operator. A way gets a sample that has been run, repeats the call, and checks that it gives the
// same bits, or else fails with the outputs as they were.
#ifndef OPERATOR_WAYS_H
#define OPERATOR_WAYS_H

#include "operator_table.h"

typedef tc_status way(const sample* it, tc_threadpool_t pool);

static inline void do_nothing(void) {}

// These surround the library's part of a way.
static void (*before_call)(void) = do_nothing, (*after_call)(void) = do_nothing;

static inline bool is_untouched(const tc_array* array) {
  const unsigned char* bytes = array->data;
  return !array->size || (bytes[0] == GAP && !memcmp(bytes, bytes + 1, array->size - 1));
}

static inline void copy_outputs(const sample* it, tc_array* outputs) {
  for (size_t index = 0; index < it->num_outputs; index++) {
    outputs[index] = it->outputs[index];
    if (outputs[index].size) outputs[index].data = memset(malloc(outputs[index].size), GAP, outputs[index].size);
  }
}

// No gap may have been written either.
static inline tc_status check_outputs(const sample* it, tc_array* outputs, tc_status status) {
  for (size_t index = 0; index < it->num_outputs; index++) {
    const tc_array *output = &outputs[index], *expected = &it->outputs[index];
    if (status != tc_status_success) CHECK(is_untouched(output));
    else if (getenv("EXCUSE_SIGNS_OF_ZERO")) CHECK(have_same_bits(output, expected));
    else CHECK(!output->size || !memcmp(output->data, expected->data, output->size));
    free(output->data);
  }
  return status;
}

static inline tc_status on_arrays(const sample* it, tc_threadpool_t pool) {
  tc_array outputs[3];
  copy_outputs(it, outputs);
  return check_outputs(it, outputs, tc_run_operator(&it->op, it->num_inputs, it->inputs, it->num_outputs, outputs, 0, pool));
}

// NULL for an absent array.
static inline tc_tensor_t tensor_on(const tc_array* array, const tc_layout* layout) {
  tc_storage_t storage = NULL;
  tc_tensor_t tensor = NULL;
  if (!array->datatype) return NULL;
  OK(tc_wrap_storage(array->data, array->size, NULL, 0, &storage));
  OK(tc_create_tensor_on_storage(storage, array->datatype, layout, 0, &tensor));
  OK(tc_delete_storage(storage));
  return tensor;
}

static inline tc_status apply_to(const sample* it, const tc_tensor_t* outputs, tc_threadpool_t pool) {
  tc_tensor_t inputs[MAX_OPERANDS];
  for (size_t index = 0; index < it->num_inputs; index++) inputs[index] = tensor_on(&it->inputs[index], &it->layouts[3 + index]);
  before_call();
  const tc_status status = tc_apply_operator(&it->op, it->num_inputs, inputs, it->num_outputs, outputs, TC_FLAG_STRICT_OUTPUT, pool);
  after_call();
  for (size_t index = 0; index < it->num_inputs; index++) OK(tc_delete_tensor(inputs[index]));
  return status;
}

static inline tc_status on_tensors(const sample* it, tc_threadpool_t pool) {
  tc_array outputs[3];
  tc_tensor_t tensors[3] = {NULL};
  copy_outputs(it, outputs);
  for (size_t index = 0; index < it->num_outputs; index++) tensors[index] = tensor_on(&outputs[index], &it->layouts[index]);
  const tc_status status = apply_to(it, tensors, pool);
  for (size_t index = 0; index < it->num_outputs; index++) OK(tc_delete_tensor(tensors[index]));
  return check_outputs(it, outputs, status);
}

static inline tc_status on_tensors_that_grow(const sample* it, tc_threadpool_t pool) {
  tc_tensor_t tensors[3] = {NULL};
  for (size_t index = 0; index < it->num_outputs; index++) {
    const tc_datatype datatype = it->outputs[index].datatype;
    if (datatype) OK(tc_create_tensor(datatype, 1, (int64_t[]){0}, NULL, &tensors[index]));
  }
  const tc_status status = apply_to(it, tensors, pool);
  for (size_t index = 0; index < it->num_outputs; index++) {
    tc_tensor_info info = {.struct_size = sizeof info};
    if (!tensors[index]) continue;
    OK(tc_get_tensor_info(tensors[index], &info));
    const tc_shape* shape = &info.layout.shape;
    const tc_array grown = {info.data, 0, info.datatype, 0, shape->num_dims, shape->dims, info.layout.strides};
    CHECK(status == tc_status_success ? have_same_bits(&grown, &it->outputs[index]) : shape->num_dims == 1 && !shape->dims[0]);
    OK(tc_delete_tensor(tensors[index]));
  }
  return status;
}

// One input and the last output lie in one buffer: as the same elements where they can, or a little apart.
static inline tc_status over_an_input(const sample* it, tc_threadpool_t pool) {
  tc_array inputs[MAX_OPERANDS], outputs[3];
  memcpy(inputs, it->inputs, sizeof inputs);
  copy_outputs(it, outputs);
  const size_t last = it->num_outputs - 1, position = below(2) ? 0 : below(it->num_inputs);
  tc_array *input = &inputs[position], *output = &outputs[last];
  void* const own_data = output->data;
  const size_t size = input->size * 16 + output->size + 32;
  unsigned char* buffer = memset(malloc(size), GAP, size);
  if (input->size) input->data = memcpy(buffer + (below(4) ? 0 : 16), input->data, input->size);
  output->data = buffer + (below(4) ? 0 : 16);
  output->size = size - 16;
  bool is_dense = false;
  if (input->datatype) OK(tc_layout_is_dense(&it->layouts[3 + position], &is_dense));
  const tc_shape *shape = &it->layouts[last].shape, *input_shape = &it->layouts[3 + position].shape;
  if (is_dense && !memcmp(shape, input_shape, sizeof shape->num_dims) && !memcmp(shape->dims, input_shape->dims, 8 * shape->num_dims)) {
    output->strides = input->strides;
  }
  before_call();
  const tc_status status = tc_run_operator(&it->op, it->num_inputs, inputs, it->num_outputs, outputs, 0, pool);
  after_call();
  for (size_t index = 0; index <= last; index++) {
    if (status == tc_status_success) CHECK(have_same_bits(&outputs[index], &it->outputs[index]));
    free(index == last ? own_data : outputs[index].data);
  }
  if (status != tc_status_success && input->size) CHECK(!memcmp(input->data, it->inputs[position].data, input->size));
  free(buffer);
  return status;
}

// In a graph, an operand without dims has as much say in promotion as any other.
static inline bool promotes_by_rank(const sample* it) {
  const tc_operator_type type = it->op.type;
  if (type < tc_operator_type_binary || type > tc_operator_type_where || it->num_inputs == 1) return false;
  const tc_array* last = &it->inputs[it->num_inputs - 1];
  return last->datatype != last[-1].datatype && (!last->num_dims || !last[-1].num_dims);
}

#define TRY_STEP(call) \
  if (status == tc_status_success || status == tc_status_reallocation_required) status = (call)

static inline tc_status in_a_graph(const sample* it, tc_threadpool_t pool) {
  if (promotes_by_rank(it)) return tc_status_success;
  tc_array arrays[MAX_OPERANDS + 3], *outputs = arrays + it->num_inputs;
  memcpy(arrays, it->inputs, sizeof it->inputs);
  copy_outputs(it, outputs);
  uint32_t ids[MAX_OPERANDS + 3];
  tc_external_value bindings[MAX_OPERANDS + 3];
  size_t num_bindings = 0;
  tc_subgraph_t subgraph = NULL;
  tc_runtime_t runtime = NULL;
  OK(tc_create_subgraph(0, &subgraph));
  for (size_t index = 0; index < it->num_inputs + it->num_outputs; index++) {
    const tc_array* array = &arrays[index];
    ids[index] = TC_NO_VALUE;
    if (!array->datatype) continue;
    OK(tc_define_value(subgraph, array->datatype, array < outputs ? TC_FLAG_EXTERNAL_INPUT : TC_FLAG_EXTERNAL_OUTPUT, &ids[index]));
    bindings[num_bindings++] = (tc_external_value){ids[index], array->data, array->size, array->strides};
  }
  before_call();
  tc_status status = tc_define_operator(subgraph, &it->op, it->num_inputs, ids, it->num_outputs, ids + it->num_inputs, 0);
  TRY_STEP(tc_create_runtime(subgraph, NULL, &runtime));
  for (size_t index = 0; index < it->num_inputs; index++) {
    if (ids[index] == TC_NO_VALUE) continue;
    TRY_STEP(tc_reshape_external_value(runtime, ids[index], arrays[index].num_dims, arrays[index].dims));
  }
  TRY_STEP(tc_reshape_runtime(runtime));
  TRY_STEP(tc_setup_runtime(runtime, num_bindings, bindings));
  if (status == tc_status_success) OK(tc_invoke_runtime(runtime, pool));
  after_call();
  OK(tc_delete_runtime(runtime));
  OK(tc_delete_subgraph(subgraph));
  return check_outputs(it, outputs, status);
}

static inline void try_every_way(sample* it, tc_threadpool_t pool) {
  OK(on_arrays(it, pool));
  OK(on_tensors(it, below(2) ? pool : NULL));
  OK(on_tensors_that_grow(it, NULL));
  OK(over_an_input(it, below(2) ? pool : NULL));
  OK(in_a_graph(it, below(2) ? pool : NULL));
}

#endif
