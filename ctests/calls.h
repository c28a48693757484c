// A valid call of every function of the header, on the objects of world.h. The tests of arguments,
// allocation failure and races, and the fuzzer, all work from this table.
#ifndef CALLS_H
#define CALLS_H

#include "call.h"
#include "operator_names.h"

#define STORAGE(slot) HANDLE(STORAGES, slot)
#define TENSOR(slot) HANDLE(TENSORS, slot)
#define RUNTIME(slot) HANDLE(RUNTIMES, slot)
#define PLAN HANDLE(PLANS, ONLY)
#define GRAPH HANDLE(SUBGRAPHS, ONLY)
#define POOL OPTIONAL_HANDLE(POOLS, ONLY)
#define NO_FLAGS FLAGS(0, 0)
#define STRICT FLAGS(0, TC_FLAG_STRICT_OUTPUT)
#define STATIC FLAGS(0, TC_FLAG_STATIC_SHAPE)
#define MIXED FLAGS(0, TC_FLAG_MIXED_DATATYPES)
#define MIXED_OR_STRICT FLAGS(0, TC_FLAG_MIXED_DATATYPES | TC_FLAG_STRICT_OUTPUT)
#define DATATYPE(name) ENUM(tc_datatype_##name, tc_datatype_qduint8)
#define FORMAT(name) ENUM(tc_memory_format_##name, tc_memory_format_preserve)
#define UNARY(name) ENUM(tc_unary_op_##name, last_op(tc_operator_type_unary))
#define BINARY(name) ENUM(tc_binary_op_##name, last_op(tc_operator_type_binary))
#define NORM ENUM(tc_norm_two, tc_norm_infinity)
#define SCALAR(value) ((tc_scalar){ENUM(tc_scalar_kind_float, tc_scalar_kind_complex), INTEGER(value), REAL(value), REAL(0)})
#define SCALARS(value) ARRAY(tc_scalar, SCALAR(value))
#define CLAMP UNARY(clamp), ARRAY(tc_scalar, SCALAR(1), SCALAR(9))
#define MATRIX LAYOUT((2, 3), (3, 1))

// Asking is a call that fails, so it must not happen in the middle of another.
__attribute__((constructor)) static void count_ops(void) { last_op(tc_operator_type_unary), last_op(tc_operator_type_binary); }

// Diagnostics and datatypes

static inline void host_log(void* context, tc_log_level level, const char* message) {
  (void)context;
  CHECK((level == tc_log_level_warning || level == tc_log_level_error) && strlen(message) > 0);
  in_callback();
}

QUERY(tc_status_name, (tc_status)INTEGER(0))
QUERY(tc_get_last_error, )
QUERY(tc_get_version, )
QUERY(tc_get_isa, )
QUERY(tc_scalar_bool, INTEGER(1))
QUERY(tc_scalar_int, INTEGER(1))
QUERY(tc_scalar_uint, INTEGER(1))
QUERY(tc_scalar_float, REAL(1))
QUERY(tc_scalar_complex, REAL(1), REAL(1))
CALL(tc_set_log_callback, CALLBACK(ROLE_OPTIONAL_POINTER, host_log), OPTIONAL_BYTES(&host))
CALL(tc_get_element_size, DATATYPE(fp16), OUT(size_t))
CALL(tc_promote_datatypes, DATATYPE(int8), DATATYPE(fp16), OUT(tc_datatype))

// Shapes and layouts

#define SHAPES ARRAY(tc_shape, SHAPE_VALUE(2, 3), SHAPE_VALUE(1, 3))
#define WINDOW(step, padding) \
  .strides = {INTEGER(step)}, .dilations = {INTEGER(1)}, .padding_before = {INTEGER(padding)}, .padding_after = {INTEGER(padding)}
#define CONVOLUTION OPTIONAL_OPTIONS(tc_convolution_options, .groups = INTEGER(1), .output_padding = {INTEGER(0)}, WINDOW(2, 1))

CALL(tc_shape_num_elements, SHAPE(2, 3), OUT(int64_t))
CALL(tc_shape_broadcast, SHAPES, OUT(tc_shape))
CALL(tc_shape_matmul, SHAPE(4, 2, 3), SHAPE(3, 5), OUT(tc_shape))
CALL(tc_shape_reduce, SHAPE(2, 3), DIMS(1), INTEGER(1), OUT(tc_shape))
CALL(tc_shape_concatenate, SHAPES, INTEGER(0), OUT(tc_shape))
CALL(tc_shape_pad, SHAPE(2, 3), DIMS(1), INTEGERS(2), OUT(tc_shape))
CALL(tc_shape_convolution, SHAPE(1, 4, 9), SHAPE(4, 4, 3), CONVOLUTION, OUT(tc_shape))
CALL(tc_shape_transposed_convolution, SHAPE(1, 4, 9), SHAPE(4, 4, 3), CONVOLUTION, OUT(tc_shape))
CALL(tc_shape_pooling, SHAPE(1, 4, 9), DIMS(3), OPTIONAL_OPTIONS(tc_pooling_options, .ceil_mode = INTEGER(1), WINDOW(2, 1)),
     OUT(tc_shape))
CALL(tc_shape_squeeze, SHAPE(1, 3), DIMS(0), OUT(tc_shape))
CALL(tc_shape_unsqueeze, SHAPE(2, 3), INTEGER(-1), OUT(tc_shape))
CALL(tc_propagate_elementwise, SHAPES, INTEGER(0), INTEGER(0),
     IN_OUT(tc_value_extent, .datatype = DATATYPE(qdint8), .num_nonbatch_dims = INTEGER(1), .size = INTEGER(0)))
CALL(tc_layout_from_format, SHAPE(2, 3, 4, 5), FORMAT(channels_last), OUT(tc_layout))
CALL(tc_layout_from_dim_order, SHAPE(2, 3), ARRAY(uint8_t, INDEX(1, 2), INDEX(0, 2)), OUT(tc_layout))
CALL(tc_layout_dim_order, MATRIX, ROOM(TC_MAX_DIMS), OUTS(uint8_t, TC_MAX_DIMS))
CALL(tc_layout_is_contiguous, MATRIX, FORMAT(contiguous), OUT(bool))
CALL(tc_layout_is_dense, MATRIX, OUT(bool))
CALL(tc_layout_storage_size, MATRIX, DATATYPE(fp32), OUT(size_t))
CALL(tc_layout_permute, MATRIX, DIMS(1, 0), OUT(tc_layout))
CALL(tc_layout_slice, MATRIX, INTEGER(0), INTEGER(1), INTEGER(2), INTEGER(1), OUT(tc_layout))
CALL(tc_layout_select, MATRIX, INTEGER(0), INTEGER(1), OUT(tc_layout))
CALL(tc_layout_expand, MATRIX, DIMS(4, -1, 3), OUT(tc_layout))
CALL(tc_layout_reshape, MATRIX, DIMS(3, -1), OUT(tc_layout))
CALL(tc_layout_squeeze, MATRIX, DIMS(0), OUT(tc_layout))
CALL(tc_layout_unsqueeze, MATRIX, INTEGER(0), OUT(tc_layout))

// Storages, tensors and threadpools

static inline void host_task(void* context, size_t index) {
  (void)context;
  CHECK(index < 4);
  in_callback();
}

#define DEVICE .device = {(int32_t)TRUSTED(TC_DEVICE_CPU), (int32_t)INTEGER(0)}
#define ALLOCATOR                                                                                   \
  RELEASED(ROLE_OPTIONAL_POINTER, tc_allocator, .allocate = CALLBACK(ROLE_POINTER, host_allocate), \
           .reallocate = CALLBACK(ROLE_OPTIONAL_POINTER, host_reallocate),                          \
           .deallocate = CALLBACK(ROLE_POINTER, host_deallocate), DEVICE, .alignment = INTEGER(32), \
           .tail_padding = INTEGER(16))

CALL(tc_create_storage, INTEGER(2000), ALLOCATOR, FLAGS(0, TC_FLAG_FIXED_STORAGE), NEW(STORAGES))
CALL(tc_create_storage, INTEGER(2000), NULL, FLAGS(0, TC_FLAG_FIXED_STORAGE), NEW(STORAGES))
CALL(tc_wrap_storage, BYTES(host.lent), ROOM(sizeof host.lent),
     RELEASED(ROLE_OPTIONAL_POINTER, tc_allocator, .device = {(int32_t)INTEGER(TC_DEVICE_CPU), 0}),
     FLAGS(0, TC_FLAG_READ_ONLY | TC_FLAG_FIXED_STORAGE), NEW(STORAGES))
CALL(tc_rebind_storage, STORAGE(WRAPPED_BYTES), BYTES(host.moved), ROOM(sizeof host.moved))
CALL(tc_reserve_storage, STORAGE(OWN_BYTES), INTEGER(5000))
CALL(tc_reserve_storage, STORAGE(HOSTED_BYTES), INTEGER(40))
CALL(tc_get_storage_info, STORAGE(WRAPPED_BYTES), INFO(tc_storage_info))
CALL(tc_delete_storage, OPTIONAL_HANDLE(STORAGES, OWN_BYTES))
CALL(tc_create_tensor, DATATYPE(fp32), DIMS(2, 3),
     OPTIONAL_OPTIONS(tc_tensor_options, .allocator = ALLOCATOR, .memory_format = FORMAT(contiguous),
                      .flags = FLAGS(0, TC_FLAG_FIXED_STORAGE | TC_FLAG_STATIC_SHAPE)),
     NEW(TENSORS))
CALL(tc_create_tensor, DATATYPE(fp32), DIMS(17, 17), NULL, NEW(TENSORS))
CALL(tc_create_tensor_on_storage, STORAGE(OWN_BYTES), DATATYPE(fp32), MATRIX, STATIC, NEW(TENSORS))
CALL(tc_create_view, TENSOR(SQUARE), MATRIX, STATIC, NEW(TENSORS))
CALL(tc_get_tensor_info, TENSOR(EMPTY), INFO(tc_tensor_info))
CALL(tc_get_tensor_storage, TENSOR(A), NEW(STORAGES))
CALL(tc_delete_tensor, OPTIONAL_HANDLE(TENSORS, HOSTED))
CALL(tc_resize, TENSOR(SQUARE), DIMS(20, 20), FORMAT(default))
CALL(tc_resize_strided, TENSOR(HOSTED), DIMS(2, 3), INTEGERS(4, 1))
CALL(tc_resize_output, TENSOR(EMPTY), DIMS(20, 20), STRICT)
CALL(tc_resize_axis, TENSOR(HOSTED), INTEGER(0), INTEGER(5))
CALL(tc_resize_axis, TENSOR(HOSTED), INTEGER(1), INTEGER(5))
CALL(tc_resize_axis, TENSOR(SQUARE), INTEGER(1), INTEGER(20))
CALL(tc_set_strided, TENSOR(SQUARE), MATRIX)
CALL(tc_set_storage, TENSOR(SQUARE), STORAGE(HOSTED_BYTES), LAYOUT((4, 3), (3, 1)))
CALL(tc_create_threadpool, INTEGER(3), NO_FLAGS, NEW(POOLS))
CALL(tc_wrap_threadpool, INTEGER(3), CALLBACK(ROLE_POINTER, host_parallel_for), OPTIONAL_BYTES(&host), NO_FLAGS, NEW(POOLS))
CALL(tc_get_num_threads, POOL, OUT(size_t))
CALL(tc_parallel_for, COUNT(4), CALLBACK(ROLE_POINTER, host_task), OPTIONAL_BYTES(&host), NO_FLAGS, POOL)
CALL(tc_delete_threadpool, POOL)

// Operators: into an output that must grow, and into one that overlaps an input

#define PARAMS(zero_point) {(int32_t)INTEGER(zero_point), (float)REAL(0.5)}

CALL(tc_fill, TENSOR(TRANSPOSED), SCALAR(2), NO_FLAGS, POOL)
CALL(tc_full_like, TENSOR(TRANSPOSED), SCALAR(2), FORMAT(preserve), TENSOR(EMPTY), STRICT, POOL)
CALL(tc_copy, TENSOR(TRANSPOSED), TENSOR(SQUARE), NO_FLAGS, POOL)
CALL(tc_unary, CLAMP, TENSOR(SQUARE), TENSOR(EMPTY), STRICT, POOL)
CALL(tc_unary, UNARY(exp), 0, NULL, TENSOR(SQUARE), TENSOR(TRANSPOSED), STRICT, POOL)
CALL(tc_binary, BINARY(add), TENSOR(A), TENSOR(WEIGHTS), TENSOR(EMPTY), STRICT, POOL)
CALL(tc_binary, BINARY(add), TENSOR(TRANSPOSED), TENSOR(TRANSPOSED), TENSOR(SQUARE), STRICT, POOL)
CALL(tc_binary_scalar, BINARY(pow), TENSOR(SQUARE), SCALAR(2), TENSOR(HOSTED), STRICT, POOL)
CALL(tc_quantize_dynamic, TENSOR(B), INTEGER(1), TENSOR(INT8S), ROOM(17), OUTS(tc_quantization_params, 17), STRICT, POOL)
CALL(tc_dequantize_dynamic, TENSOR(INT8S), INTEGER(1), ROOM(2), POINTER(((tc_quantization_params[]){PARAMS(1), PARAMS(2)})),
     TENSOR(EMPTY), STRICT, POOL)

// Operators as values: in place, into an array that overlaps an input, and into tensors that must grow

#define OPERATOR(name, ...) \
  OPTIONS(tc_operator, .type = ENUM(tc_operator_type_##name, tc_operator_type_dequantize), __VA_ARGS__)
#define WITH_AXIS(axis) .num_axes = COUNT(1), .axes = POINTER((int64_t[]){INTEGER(axis)})
#define WITH_PARAM(value) .num_params = COUNT(1), .params = POINTER((tc_scalar[]){SCALAR(value)})
// At most 64 floats of the host's.
#define FLOATS_AT(start, layout, ...) \
  ((tc_array){POINTER(host.y + (start)), ROOM(256), DATATYPE(fp32), 0, DIMS(__VA_ARGS__), layout})
#define STRIDES(...) pass_pointer(ROLE_OPTIONAL_POINTER, pass_integers((int64_t[TC_MAX_DIMS]){0}, ITEMS(int64_t, __VA_ARGS__)), 8)

CALL(tc_infer_operator, OPERATOR(concatenate, WITH_AXIS(0)), ARRAY(tc_array, {.datatype = DATATYPE(fp16), 0, DIMS(2, 3)}),
     COUNT(1), OPTIONAL_OUT(tc_datatype), OPTIONAL_OUT(tc_shape))
CALL(tc_run_operator, OPERATOR(binary, .op = BINARY(add)), ARRAY(tc_array, FLOATS_AT(0, NULL, 2, 3), FLOATS_AT(64, NULL, 2, 3)),
     ARRAY(tc_array, FLOATS_AT(0, NULL, 2, 3)), NO_FLAGS, POOL)
CALL(tc_run_operator, OPERATOR(add_scaled, WITH_PARAM(2)),
     ARRAY(tc_array, FLOATS_AT(0, STRIDES(1, 2), 2, 3), FLOATS_AT(64, STRIDES(2), 3)),
     ARRAY(tc_array, FLOATS_AT(2, STRIDES(4, 1), 2, 3)), NO_FLAGS, POOL)
CALL(tc_apply_operator, OPERATOR(concatenate, WITH_AXIS(0)), ARRAY(tc_tensor_t, TENSOR(SQUARE), TENSOR(TRANSPOSED)),
     ARRAY(tc_tensor_t, TENSOR(EMPTY)), STRICT, POOL)

// Lists, and plans over the lists A to E

static inline tc_tensor_list pass_list(role as, size_t first, tc_tensor_t* tensors) {
  for (size_t entry = 0; entry < list_length; entry++) {
    tensors[entry] = pass_pointer(as, objects[TENSORS][first + entry * NUM_LISTS], TENSORS);
  }
  return (tc_tensor_list){COUNT(list_length), POINTER(tensors)};
}

static inline tc_status host_kernel(void* context, const tc_chunk* chunk) {
  (void)context;
  in_callback();
  for (size_t list = 0; list < chunk->num_lists; list++) {
    size_t size = 0;
    if (!chunk->data[list]) continue;
    OK(tc_get_element_size(chunk->datatypes[list], &size));
    (void)((volatile char*)chunk->data[list])[chunk->num_elements * size - 1];
  }
  return tc_status_success;
}

#define LIST(first) pass_list(ROLE_HANDLE, first, (tc_tensor_t[MAX_LIST_LENGTH]){0})
#define SPARSE_LIST(first) pass_list(ROLE_OPTIONAL_HANDLE, first, (tc_tensor_t[MAX_LIST_LENGTH]){0})
#define OF_PLAN(list) INDEX(list - A, 5)
#define NORMS ROOM(list_length), OUTS(double, list_length), OPTIONAL_OUT(double)
#define STEPS ROOM(list_length), POINTER((int64_t*)output_room(8 * list_length, (int64_t[MAX_LIST_LENGTH]){INTEGER(1)}))
#define SGD                                                                                            \
  OPTIONS(tc_sgd_options, .learning_rate = REAL(0.1), .momentum = REAL(0.9), .dampening = REAL(0), \
          .weight_decay = REAL(0.1), .nesterov = INTEGER(1), .maximize = INTEGER(0))
#define ADAM                                                                                                       \
  OPTIONS(tc_adam_options, .learning_rate = REAL(0.1), .beta1 = REAL(0), .beta2 = REAL(0), .epsilon = REAL(0), \
          .weight_decay = REAL(0.1), .decoupled_weight_decay = INTEGER(1), .amsgrad = INTEGER(1),                  \
          .maximize = INTEGER(0), .no_defaults = INTEGER(0))

CALL(tc_foreach_check, ARRAY(tc_tensor_list, LIST(A), LIST(B)), MIXED)
CALL(tc_foreach_can_use_fast_route, ARRAY(tc_tensor_list, LIST(A), LIST(B)),
     pass_pointer(ROLE_OPTIONAL_POINTER, &SCALAR(2), _Alignof(tc_scalar)), OUT(bool))
CALL(tc_foreach_unary, CLAMP, LIST(A), LIST(EMPTY), MIXED_OR_STRICT, POOL)
CALL(tc_foreach_binary, BINARY(add), LIST(A), LIST(B), LIST(EMPTY), MIXED_OR_STRICT, POOL)
CALL(tc_foreach_binary, BINARY(add), LIST(A), LIST(B), LIST(A), MIXED_OR_STRICT, POOL)
CALL(tc_foreach_binary_scalar, BINARY(add), LIST(A), SCALARS(2), LIST(EMPTY), MIXED_OR_STRICT, POOL)
CALL(tc_foreach_copy, LIST(A), LIST(B), MIXED, POOL)
CALL(tc_foreach_fill, LIST(B), SCALARS(2), MIXED, POOL)
CALL(tc_foreach_add_scaled, LIST(A), LIST(B), SCALARS(2), LIST(EMPTY), MIXED_OR_STRICT, POOL)
CALL(tc_foreach_addcmul, LIST(A), LIST(B), LIST(C), SCALARS(2), LIST(EMPTY), MIXED_OR_STRICT, POOL)
CALL(tc_foreach_addcdiv, LIST(A), LIST(B), LIST(C), SCALARS(2), LIST(D), MIXED_OR_STRICT, POOL)
CALL(tc_foreach_lerp, LIST(A), LIST(B), SCALARS(2), LIST(A), MIXED_OR_STRICT, POOL)
CALL(tc_foreach_norm, NORM, SPARSE_LIST(B), NORMS, MIXED, POOL)
CALL(tc_foreach_clip_norm, NORM, SPARSE_LIST(B), REAL(1), OPTIONAL_OUT(double), MIXED, POOL)
CALL(tc_foreach_unscale, SPARSE_LIST(B), REAL(0.5), OPTIONAL_OUT(bool), MIXED, POOL)
CALL(tc_foreach_sgd, SGD, LIST(A), SPARSE_LIST(B), LIST(C), STEPS, MIXED, POOL)
CALL(tc_foreach_adam, ADAM, LIST(A), SPARSE_LIST(B), LIST(C), LIST(D), LIST(E), STEPS, MIXED, POOL)
CALL(tc_create_foreach_plan,
     ARRAY(tc_tensor_list, SPARSE_LIST(A), SPARSE_LIST(B), SPARSE_LIST(C), SPARSE_LIST(D), SPARSE_LIST(E)),
     FLAGS(0x1d, 0x1f), MIXED, NEW(PLANS))
CALL(tc_delete_foreach_plan, OPTIONAL_HANDLE(PLANS, ONLY))
CALL(tc_foreach_plan_run, PLAN, CALLBACK(ROLE_POINTER, host_kernel), OPTIONAL_BYTES(&host), INTEGER(4), NO_FLAGS, POOL)
CALL(tc_foreach_plan_unary, PLAN, CLAMP, OF_PLAN(B), OF_PLAN(C), NO_FLAGS, POOL)
CALL(tc_foreach_plan_binary, PLAN, BINARY(add), OF_PLAN(A), OF_PLAN(B), OF_PLAN(C), NO_FLAGS, POOL)
CALL(tc_foreach_plan_binary_scalar, PLAN, BINARY(add), OF_PLAN(B), SCALARS(2), OF_PLAN(C), NO_FLAGS, POOL)
CALL(tc_foreach_plan_copy, PLAN, OF_PLAN(B), OF_PLAN(C), NO_FLAGS, POOL)
CALL(tc_foreach_plan_fill, PLAN, OF_PLAN(C), SCALARS(2), NO_FLAGS, POOL)
CALL(tc_foreach_plan_add_scaled, PLAN, OF_PLAN(A), OF_PLAN(B), SCALARS(2), OF_PLAN(A), NO_FLAGS, POOL)
CALL(tc_foreach_plan_addcmul, PLAN, OF_PLAN(A), OF_PLAN(B), OF_PLAN(C), SCALARS(2), OF_PLAN(D), NO_FLAGS, POOL)
CALL(tc_foreach_plan_addcdiv, PLAN, OF_PLAN(A), OF_PLAN(B), OF_PLAN(C), SCALARS(2), OF_PLAN(D), NO_FLAGS, POOL)
CALL(tc_foreach_plan_lerp, PLAN, OF_PLAN(A), OF_PLAN(B), SCALARS(2), OF_PLAN(C), NO_FLAGS, POOL)
CALL(tc_foreach_plan_norm, PLAN, NORM, OF_PLAN(B), NORMS, NO_FLAGS, POOL)
CALL(tc_foreach_plan_clip_norm, PLAN, NORM, OF_PLAN(A), REAL(1), OPTIONAL_OUT(double), NO_FLAGS, POOL)
CALL(tc_foreach_plan_unscale, PLAN, OF_PLAN(A), REAL(0.5), OPTIONAL_OUT(bool), NO_FLAGS, POOL)
CALL(tc_foreach_plan_sgd, PLAN, SGD, OF_PLAN(A), OF_PLAN(B), OF_PLAN(C), STEPS, NO_FLAGS, POOL)
CALL(tc_foreach_plan_adam, PLAN, ADAM, OF_PLAN(A), OF_PLAN(B), OF_PLAN(C), OF_PLAN(D), OF_PLAN(E), STEPS, NO_FLAGS, POOL)

// DLPack

static inline void delete_versioned(DLManagedTensorVersioned* managed) {
  free(managed);
  host_release(NULL);
}

static inline void delete_unversioned(DLManagedTensor* managed) {
  free(managed);
  host_release(NULL);
}

static inline void* pass_managed(size_t size, const void* managed) {
  this_call->lends_managed = true;
  return pass_pointer(ROLE_POINTER, memcpy(this_call->managed, managed, size), _Alignof(DLTensor));
}

#define MANAGED(type, ...) pass_managed(sizeof(type), &(type){__VA_ARGS__})
#define TRUSTED_PAIR(first, second) ((int64_t[TC_MAX_DIMS]){TRUSTED(first), TRUSTED(second)})
#define DL_TENSOR                                                                                      \
  {pass_pointer(ROLE_POINTER, host.lent, sizeof(float)), {(int32_t)INTEGER(kDLCPU), (int32_t)INTEGER(0)}, \
   (int32_t)TRUSTED(2), {(uint8_t)INTEGER(kDLFloat), (uint8_t)INTEGER(32), (uint16_t)INTEGER(1)},      \
   POINTER(TRUSTED_PAIR(2, 3)), pass_pointer(ROLE_OPTIONAL_POINTER, TRUSTED_PAIR(1, 2), 8), (uint64_t)TRUSTED(8)}
#define IMPORT_FLAGS(more) FLAGS(0, TC_FLAG_STATIC_SHAPE | TC_FLAG_FIXED_STORAGE | (more))

CALL(tc_from_dlpack,
     MANAGED(DLManagedTensorVersioned, {(uint32_t)INTEGER(1), (uint32_t)INTEGER(0)}, NULL, delete_versioned,
             (uint64_t)INTEGER(0), DL_TENSOR),
     IMPORT_FLAGS(0), NEW(TENSORS))
CALL(tc_from_dlpack_unversioned, MANAGED(DLManagedTensor, DL_TENSOR, NULL, delete_unversioned),
     IMPORT_FLAGS(TC_FLAG_READ_ONLY), NEW(TENSORS))
CALL(tc_wrap_dltensor, POINTER(&((DLTensor)DL_TENSOR)), IMPORT_FLAGS(TC_FLAG_READ_ONLY), NEW(TENSORS))
CALL(tc_to_dlpack, TENSOR(SQUARE), NO_FLAGS, NEW(EXPORTS))
CALL(tc_to_dlpack_unversioned, TENSOR(HOSTED), NO_FLAGS, NEW(OLD_EXPORTS))

// The planner

#define BUFFER(size, first, last) {INTEGER(size), INTEGER(8), (uint32_t)INTEGER(first), (uint32_t)INTEGER(last)}
#define BUFFERS ARRAY(tc_buffer_request, BUFFER(64, 0, 1), BUFFER(40, 1, 2), BUFFER(48, 2, 3))

CALL(tc_plan_memory, BUFFERS, FLAGS(0, TC_FLAG_THOROUGH), OUTS(size_t, 3), OUT(size_t))
CALL(tc_plan_memory_lower_bound, BUFFERS, OUT(size_t))

// Graphs

#define ID(value) ((uint32_t)INDEX(value, UNWRITTEN + 1))
#define EXTERNAL FLAGS(0, TC_FLAG_EXTERNAL_INPUT | TC_FLAG_EXTERNAL_OUTPUT)
#define BOUND(id, array, strides) {ID(id), pass_pointer(ROLE_POINTER, array, sizeof(float)), ROOM(sizeof array), strides}
#define STRIDES(...) pass_pointer(ROLE_OPTIONAL_POINTER, pass_integers((int64_t[TC_MAX_DIMS]){0}, ITEMS(int64_t, __VA_ARGS__)), 8)
#define TEXT NO_FLAGS, OUTS(char, 600), ROOM(600), OUT(size_t)

static tc_status watch_node(void* context, const tc_node_event* event) {
  CHECK(!context && strlen(event->kind) > 0);
  return tc_status_success;
}

CALL(tc_create_subgraph, NO_FLAGS, NEW(SUBGRAPHS))
CALL(tc_define_value, GRAPH, DATATYPE(fp32), EXTERNAL, OUT(uint32_t))
CALL(tc_define_quantized_value, GRAPH, DATATYPE(qdint8), INTEGER(1), EXTERNAL, OUT(uint32_t))
CALL(tc_define_constant, GRAPH, TENSOR(HOSTED), OUT(uint32_t))
CALL(tc_define_unary, GRAPH, CLAMP, ID(X), ID(UNWRITTEN), NO_FLAGS)
CALL(tc_define_binary, GRAPH, BINARY(add), ID(X), ID(SUM), ID(UNWRITTEN), NO_FLAGS)
CALL(tc_define_binary_scalar, GRAPH, BINARY(add), ID(X), SCALAR(2), ID(UNWRITTEN), NO_FLAGS)
CALL(tc_define_reshape, GRAPH, DIMS(TC_DIM_OF_AXIS, -1), ID(X), ID(X), ID(UNWRITTEN), NO_FLAGS)
CALL(tc_define_expand, GRAPH, DIMS(TC_DIM_OF_AXIS, -1, -1), ID(X), ID(X), ID(UNWRITTEN), NO_FLAGS)
CALL(tc_define_permute, GRAPH, DIMS(1, 0), ID(X), ID(UNWRITTEN), NO_FLAGS)
CALL(tc_define_slice, GRAPH, INTEGER(0), INTEGER(0), INTEGER(TC_DIM_OF_AXIS), INTEGER(1), ID(X), ID(X), ID(UNWRITTEN), NO_FLAGS)
CALL(tc_define_concatenate, GRAPH, INTEGER(0), ARRAY(uint32_t, ID(X), ID(SUM)), ID(UNWRITTEN), NO_FLAGS)
CALL(tc_define_full_like, GRAPH, SCALAR(2), ID(X), ID(UNWRITTEN), NO_FLAGS)
CALL(tc_define_custom, GRAPH,
     RELEASED(ROLE_POINTER, tc_custom_node, .name = OPTIONAL_BYTES("node"), .reshape = host_reshape,
              .run = CALLBACK(ROLE_POINTER, host_run)),
     ARRAY(uint32_t, ID(X), ID(TURNED)), ARRAY(uint32_t, ID(UNWRITTEN)), FLAGS(0, TC_FLAG_STRIDED_INPUTS | TC_FLAG_IN_PLACE))
CALL(tc_define_operator, GRAPH,
     OPTIONS(tc_operator, .type = tc_operator_type_concatenate, .num_axes = COUNT(1), .axes = POINTER((int64_t[]){INTEGER(0)})),
     ARRAY(uint32_t, ID(X), ID(SUM)), ARRAY(uint32_t, ID(UNWRITTEN)), NO_FLAGS)
CALL(tc_define_state, GRAPH, ID(X), ID(Z), NO_FLAGS)
CALL(tc_define_integer, GRAPH, INTEGER(3), NO_FLAGS, OUT(int64_t))
CALL(tc_define_dim, GRAPH, BINARY(add), INTEGER(slice_start), TC_DIM_OF_AXIS, ID(X), NO_FLAGS, OUT(int64_t))
CALL(tc_set_value_name, GRAPH, ID(X), OPTIONAL_BYTES("input"))
CALL(tc_set_node_name, GRAPH, ID(SUM), OPTIONAL_BYTES("bias"))
CALL(tc_write_subgraph_dot, GRAPH, TEXT)
CALL(tc_delete_subgraph, OPTIONAL_HANDLE(SUBGRAPHS, ONLY))
CALL(tc_create_runtime, GRAPH,
     OPTIONAL_OPTIONS(tc_runtime_options, .allocator = ALLOCATOR, .flags = FLAGS(TC_FLAG_THOROUGH, TC_FLAG_THOROUGH)),
     NEW(RUNTIMES))
CALL(tc_reshape_external_value, RUNTIME(READY), ID(X), DIMS(4, 3))
CALL(tc_set_slice_bounds, RUNTIME(READY), ID(SLICED), INTEGER(2), INTEGER(4))
CALL(tc_set_integer, RUNTIME(READY), INTEGER(slice_start), INTEGER(2))
CALL(tc_reset_plan, RUNTIME(READY), NO_FLAGS)
CALL(tc_set_node_hook, RUNTIME(READY), OPTIONAL_OPTIONS(tc_node_hook, .after = watch_node), FLAGS(TC_FLAG_NO_FUSION, TC_FLAG_NO_FUSION))
CALL(tc_set_node_hook, RUNTIME(READY), OPTIONAL_OPTIONS(tc_node_hook, .before = watch_node), FLAGS(0, TC_FLAG_NO_FUSION))
CALL(tc_reshape_runtime, RUNTIME(SHAPED))
CALL(tc_reshape_runtime, RUNTIME(READY))
CALL(tc_reshape_runtime, RUNTIME(RESHAPED))
CALL(tc_get_value_info, RUNTIME(FRESH), ID(X), INFO(tc_value_info))
CALL(tc_get_value_shape, RUNTIME(READY), ID(FLAT), OUT(tc_shape))
CALL(tc_get_workspace_size, RUNTIME(READY), OUT(size_t))
CALL(tc_get_workspace_lower_bound, RUNTIME(READY), OUT(size_t))
CALL(tc_set_workspace, RUNTIME(READY), OPTIONAL_HANDLE(STORAGES, OWN_BYTES))
CALL(tc_setup_runtime, RUNTIME(PLANNED),
     ARRAY(tc_external_value, BOUND(X, host.x, STRIDES(1, 2)), BOUND(Y, host.y, STRIDES(4, 1)), BOUND(Z, host.z, NULL)))
CALL(tc_setup_runtime, RUNTIME(READY), ARRAY(tc_external_value, BOUND(X, host.lent, STRIDES(0, 1))))
CALL(tc_setup_runtime, RUNTIME(OUTGROWN), ARRAY(tc_external_value, BOUND(Z, host.moved, NULL)))
CALL(tc_invoke_runtime, RUNTIME(READY), POOL)
CALL(tc_write_workspace_svg, RUNTIME(READY), TEXT)
CALL(tc_delete_runtime, OPTIONAL_HANDLE(RUNTIMES, READY))

#endif
