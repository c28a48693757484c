// A set of live objects of every kind and in every state, for the calls of calls.h to work on.
#ifndef WORLD_H
#define WORLD_H

#include <stdatomic.h>

#include "check.h"
#include "dlpack_types.h"

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define ITEMS(type, ...) LENGTH(((type[]){__VA_ARGS__})), (type[]){__VA_ARGS__}

typedef enum { STORAGES, TENSORS, POOLS, PLANS, SUBGRAPHS, RUNTIMES, EXPORTS, OLD_EXPORTS, NUM_KINDS } object_kind;

// The slots of each kind. The first is empty, and gets what a call makes.
enum { MADE, ONLY };
enum { OWN_BYTES = 1, HOSTED_BYTES, WRAPPED_BYTES };
enum { HOSTED = 1, SQUARE, TRANSPOSED, INT8S, WEIGHTS, A, B, C, D, E, EMPTY };
enum { FRESH = 1, SHAPED, PLANNED, READY, RESHAPED, OUTGROWN };
// A to EMPTY are the first entries of six lists.
enum { NUM_LISTS = 6, MAX_LIST_LENGTH = 70, MAX_SLOTS = A + NUM_LISTS * MAX_LIST_LENGTH };
// The subgraph's values. No node writes UNWRITTEN.
enum { X, Y, Z, CONSTANT, QUANTIZED, SUM, GELU, TURNED, FLAT, SLICED, RESTORED, CUSTOM, EXPANDED, ONES, UNWRITTEN };

static size_t list_length = 2;
static size_t num_slots[NUM_KINDS];
static _Atomic(void*) objects[NUM_KINDS][MAX_SLOTS];
// The host's bytes, which the library wraps or binds.
static _Alignas(64) struct { float lent[256], moved[512], x[256], y[768], z[256]; } host;
// Blocks of the host's allocator, and calls of `release` or of a deleter, that the library still owes.
static atomic_long num_owed;
// If set, every callback that may call the library calls this.
static void (*_Atomic call_back_in)(void);
// If set, it is called when building the world runs out of memory, and the step is tried again.
static void (*recover)(void);

static inline void in_callback(void) {
  void (*hook)(void) = call_back_in;
  if (hook) hook();
}

static inline void host_release(void* context) {
  (void)context;
  num_owed--;
  in_callback();
}

static inline void* host_allocate(void* context, size_t size, size_t alignment) {
  (void)context;
  void* data = aligned_block(size, alignment);
  if (!data) return NULL;
  num_owed++;
  return data;
}

static inline void* host_reallocate(void* context, void* data, size_t old_size, size_t size, size_t alignment) {
  void* moved = host_allocate(context, size, alignment);
  if (!moved) return NULL;
  memcpy(moved, data, old_size);
  free_aligned_block(data);
  num_owed--;
  return moved;
}

static inline void host_deallocate(void* context, void* data, size_t size, size_t alignment) {
  CHECK(size > 0 && (uintptr_t)data % alignment == 0);
  free_aligned_block(data);
  host_release(context);
}

static inline void host_parallel_for(void* context, size_t count, tc_task_fn task, void* task_context) {
  (void)context;
  in_callback();
  while (count--) task(task_context, count);
}

static inline tc_status host_reshape(void* context, tc_reshape_call* call) {
  (void)context;
  in_callback();
  call->scratch_size = 100;
  return tc_status_success;
}

static inline tc_status host_run(void* context, const tc_run_call* call) {
  (void)context;
  in_callback();
  memset(call->scratch, 1, call->scratch_size);
  for (size_t index = 0; index < call->num_outputs; index++) {
    const tc_node_value* output = call->outputs[index];
    size_t size = 0;
    if (output->params) continue;
    if (output->data) OK(tc_layout_storage_size(&output->layout, output->datatype, &size));
    if (size) memset(output->data, 0x3c, size);
  }
  return tc_status_success;
}

static const tc_allocator host_allocator = {.struct_size = sizeof(tc_allocator),
                                            .allocate = host_allocate,
                                            .deallocate = host_deallocate,
                                            .release = host_release};

static inline tc_status delete_object(object_kind kind, void* object) {
  switch (kind) {
    case STORAGES: return tc_delete_storage(object);
    case TENSORS: return tc_delete_tensor(object);
    case POOLS: return tc_delete_threadpool(object);
    case PLANS: return tc_delete_foreach_plan(object);
    case SUBGRAPHS: return tc_delete_subgraph(object);
    case RUNTIMES: return tc_delete_runtime(object);
    case EXPORTS:
      if (object) ((DLManagedTensorVersioned*)object)->deleter(object);
      return tc_status_success;
    default:
      if (object) ((DLManagedTensor*)object)->deleter(object);
      return tc_status_success;
  }
}

#define EXPECT(call, expected)                                         \
  do {                                                                 \
    tc_status status = call;                                           \
    if (status == tc_status_out_of_memory && recover) {                \
      recover();                                                       \
      status = call;                                                   \
    }                                                                  \
    check_status_at(__FILE__, __LINE__, #call, status, expected, ""); \
  } while (0)
#define STEP(call) EXPECT(call, tc_status_success)
// The call's last argument is the slot.
#define MAKE(kind, slot, function, ...)        \
  do {                                         \
    void* made = NULL;                         \
    STEP(function(__VA_ARGS__, (void*)&made)); \
    objects[kind][slot] = made;                \
  } while (0)

static inline void make_tensor(size_t slot, tc_datatype datatype, int64_t rows, int64_t columns, bool hosted) {
  tc_tensor_options options = {.struct_size = sizeof options, .allocator = hosted ? &host_allocator : NULL};
  MAKE(TENSORS, slot, tc_create_tensor, datatype, ITEMS(int64_t, rows, columns), &options);
  num_owed += hosted;
  tc_tensor_info info = {.struct_size = sizeof info};
  OK(tc_get_tensor_info(objects[TENSORS][slot], &info));
  for (size_t index = 0; index < info.storage_size / 4; index++) ((float*)info.data)[index] = (float)(slot + index);
}

static inline void build_tensors(void) {
  make_tensor(HOSTED, tc_datatype_fp32, 2, 3, true);
  make_tensor(SQUARE, tc_datatype_fp32, 17, 17, false);
  MAKE(TENSORS, TRANSPOSED, tc_create_view, objects[TENSORS][SQUARE], &(tc_layout){{2, {17, 17}}, {1, 17}, 0}, 0);
  make_tensor(INT8S, tc_datatype_int8, 2, 4, false);
  make_tensor(WEIGHTS, tc_datatype_fp32, 1, 3, false);
  tc_tensor_t entries[NUM_LISTS][MAX_LIST_LENGTH];
  tc_tensor_list lists[NUM_LISTS];
  for (size_t list = 0; list < NUM_LISTS; list++) {
    for (size_t entry = 0; entry < list_length; entry++) {
      size_t slot = A + entry * NUM_LISTS + list;
      make_tensor(slot, tc_datatype_fp32, A + list == EMPTY ? 0 : 2, 3, entry % 2);
      entries[list][entry] = objects[TENSORS][slot];
    }
    lists[list] = (tc_tensor_list){list_length, entries[list]};
  }
  STEP(tc_resize_strided(entries[1][1], ITEMS(int64_t, 2, 3), (int64_t[]){1, 2}));
  MAKE(PLANS, ONLY, tc_create_foreach_plan, 5, lists, 0x1d, 0);
}

// Stands for an integer of the subgraph.
static int64_t slice_start;

static inline void build_subgraph(void) {
  MAKE(SUBGRAPHS, ONLY, tc_create_subgraph, 0);
  tc_subgraph_t graph = objects[SUBGRAPHS][ONLY];
  for (uint32_t value = X, id = 0; value <= UNWRITTEN; value++) {
    uint32_t flags = value == X ? TC_FLAG_EXTERNAL_INPUT : value <= Z ? TC_FLAG_EXTERNAL_OUTPUT : 0;
    if (value == CONSTANT) STEP(tc_define_constant(graph, objects[TENSORS][WEIGHTS], &id));
    else if (value == QUANTIZED) STEP(tc_define_quantized_value(graph, tc_datatype_qdint8, 1, 0, &id));
    else STEP(tc_define_value(graph, tc_datatype_fp32, flags, &id));
    CHECK(id == value);
  }
  tc_custom_node node = {sizeof node, NULL, "custom", host_reshape, host_run, host_release};
  STEP(tc_define_binary(graph, tc_binary_op_add, X, CONSTANT, SUM, 0));
  STEP(tc_define_unary(graph, tc_unary_op_gelu, 0, NULL, SUM, GELU, 0));
  STEP(tc_define_permute(graph, ITEMS(int64_t, 1, 0), GELU, TURNED, 0));
  STEP(tc_define_reshape(graph, ITEMS(int64_t, -1), TURNED, TURNED, FLAT, 0));
  STEP(tc_define_integer(graph, 1, 0, &slice_start));
  STEP(tc_define_slice(graph, 0, slice_start, INT64_MAX, 1, FLAT, FLAT, SLICED, 0));
  STEP(tc_define_binary_scalar(graph, tc_binary_op_multiply, SLICED, tc_scalar_int(2), Z, 0));
  STEP(tc_define_unary(graph, tc_unary_op_convert, 0, NULL, X, QUANTIZED, 0));
  STEP(tc_define_unary(graph, tc_unary_op_convert, 0, NULL, QUANTIZED, RESTORED, 0));
  STEP(tc_define_expand(graph, ITEMS(int64_t, TC_DIM_OF_AXIS, -1), X, CONSTANT, EXPANDED, 0));
  STEP(tc_define_custom(graph, &node, ITEMS(uint32_t, EXPANDED), ITEMS(uint32_t, CUSTOM), 0));
  num_owed++;
  STEP(tc_define_full_like(graph, tc_scalar_int(1), X, ONES, 0));
  STEP(tc_define_concatenate(graph, 0, ITEMS(uint32_t, RESTORED, CUSTOM, ONES), Y, 0));
  STEP(tc_set_value_name(graph, X, "x"));
}

// Each runtime goes one step further than the one before it.
static inline void build_runtime(size_t state) {
  MAKE(RUNTIMES, state, tc_create_runtime, objects[SUBGRAPHS][ONLY], NULL);
  tc_runtime_t runtime = objects[RUNTIMES][state];
  const tc_external_value buffers[] = {
      {X, host.x, sizeof host.x, NULL}, {Y, host.y, sizeof host.y, NULL}, {Z, host.z, sizeof host.z, NULL}};
  if (state >= SHAPED) STEP(tc_reshape_external_value(runtime, X, ITEMS(int64_t, 2, 3)));
  if (state >= PLANNED) EXPECT(tc_reshape_runtime(runtime), tc_status_reallocation_required);
  if (state >= READY) STEP(tc_setup_runtime(runtime, LENGTH(buffers), buffers));
  if (state >= RESHAPED) STEP(tc_reshape_external_value(runtime, X, ITEMS(int64_t, 80, 3)));
  if (state >= OUTGROWN) EXPECT(tc_reshape_runtime(runtime), tc_status_reallocation_required);
}

static inline void build_world(void) {
  memset(&host, 0, sizeof host);
  for (size_t index = 0; index < LENGTH(host.x); index++) host.x[index] = (float)index;
  for (object_kind kind = 0; kind < NUM_KINDS; kind++) num_slots[kind] = ONLY + 1;
  num_slots[STORAGES] = WRAPPED_BYTES + 1;
  num_slots[TENSORS] = A + NUM_LISTS * list_length;
  num_slots[RUNTIMES] = OUTGROWN + 1;
  build_tensors();
  MAKE(STORAGES, OWN_BYTES, tc_get_tensor_storage, objects[TENSORS][SQUARE]);
  MAKE(STORAGES, HOSTED_BYTES, tc_get_tensor_storage, objects[TENSORS][HOSTED]);
  MAKE(STORAGES, WRAPPED_BYTES, tc_wrap_storage, host.lent, sizeof host.lent, NULL, 0);
  MAKE(POOLS, ONLY, tc_wrap_threadpool, 3, host_parallel_for, NULL, 0);
  MAKE(EXPORTS, ONLY, tc_to_dlpack, objects[TENSORS][INT8S], 0);
  MAKE(OLD_EXPORTS, ONLY, tc_to_dlpack_unversioned, objects[TENSORS][INT8S], 0);
  build_subgraph();
  for (size_t state = FRESH; state <= OUTGROWN; state++) build_runtime(state);
}

// Calls may have deleted some objects already.
static inline void destroy_world(void) {
  call_back_in = NULL;
  OK(tc_set_log_callback(NULL, NULL));
  for (object_kind kind = 0; kind < NUM_KINDS; kind++) {
    for (size_t slot = 0; slot < num_slots[kind]; slot++) delete_object(kind, atomic_exchange(&objects[kind][slot], NULL));
  }
  CHECK(atomic_exchange(&num_owed, 0) == 0);
}

#endif
