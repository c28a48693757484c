// A hash of all that can be seen of the world.
#ifndef SNAPSHOT_H
#define SNAPSHOT_H

#include "call.h"

typedef struct snapshot {
  // The same for two worlds that were given the same calls.
  uint64_t contents, strides;
  // The addresses and sizes of the storages, and what the library owes the host.
  uint64_t places;
} snapshot;

static inline void mix(uint64_t* hash, const void* data, size_t size) {
  for (size_t done = 0; done < size; done += 8) {
    uint64_t word = 0;
    if (size - done >= 8) memcpy(&word, (const char*)data + done, 8);
    else memcpy(&word, (const char*)data + done, size - done);
    *hash = (*hash << 27 | *hash >> 37) * 0x9e3779b97f4a7c15 + word + 1;
  }
}

// Only so much of a large tensor or storage is looked at.
static inline size_t sample_size(size_t size) { return size < 4096 ? size : 4096; }

static inline void add_tensor(snapshot* seen, tc_tensor_t tensor) {
  tc_tensor_info info = {.struct_size = sizeof info};
  size_t element_size = 0;
  if (tc_get_tensor_info(tensor, &info) != tc_status_success) return;
  OK(tc_get_element_size(info.datatype, &element_size));
  const tc_layout* layout = &info.layout;
  for (size_t index = 0; index < sample_size((size_t)info.num_elements); index++) {
    size_t offset = 0, rest = index;
    for (size_t axis = layout->shape.num_dims; axis--; rest /= (size_t)layout->shape.dims[axis]) {
      offset += rest % (size_t)layout->shape.dims[axis] * (size_t)layout->strides[axis];
    }
    mix(&seen->contents, (char*)info.data + offset * element_size, element_size);
  }
  mix(&seen->contents, &layout->shape, sizeof layout->shape);
  mix(&seen->contents, (int64_t[]){layout->offset, info.datatype, info.flags}, 3 * sizeof(int64_t));
  mix(&seen->strides, layout->strides, sizeof layout->strides);
  mix(&seen->places, (uintptr_t[]){(uintptr_t)info.data, info.storage_size}, 2 * sizeof(uintptr_t));
}

static inline void add_storage(snapshot* seen, tc_storage_t storage) {
  tc_storage_info info = {.struct_size = sizeof info};
  if (tc_get_storage_info(storage, &info) != tc_status_success) return;
  mix(&seen->places, &info, sizeof info);
  mix(&seen->contents, info.data, sample_size(info.size));
}

static inline void add_runtime(snapshot* seen, tc_runtime_t runtime) {
  tc_shape shape;
  size_t size;
  if (tc_get_workspace_size(runtime, &size) == tc_status_success) mix(&seen->contents, &size, sizeof size);
  for (uint32_t id = X; id <= Z; id++) {
    if (tc_get_value_shape(runtime, id, &shape) == tc_status_success) mix(&seen->contents, &shape, sizeof shape);
  }
}

static inline void add_subgraph(snapshot* seen, tc_subgraph_t subgraph) {
  char text[8192];
  size_t length;
  if (tc_write_subgraph_dot(subgraph, 0, text, sizeof text, &length) != tc_status_success) return;
  CHECK(length < sizeof text);
  mix(&seen->contents, text, strlen(text));
}

static inline snapshot take_snapshot(void) {
  snapshot seen = {.places = (uint64_t)num_owed};
  mix(&seen.contents, &host, sizeof host);
  for (size_t slot = 0; slot < num_slots[TENSORS]; slot++) add_tensor(&seen, objects[TENSORS][slot]);
  for (size_t slot = 0; slot < num_slots[STORAGES]; slot++) add_storage(&seen, objects[STORAGES][slot]);
  for (size_t slot = 0; slot < num_slots[RUNTIMES]; slot++) add_runtime(&seen, objects[RUNTIMES][slot]);
  for (size_t slot = 0; slot < num_slots[SUBGRAPHS]; slot++) add_subgraph(&seen, objects[SUBGRAPHS][slot]);
  return seen;
}

// What a snapshot cannot see of the plan, the pool and the runtimes shows when they are used.
static inline uint64_t use_world(void) {
  tc_threadpool_t pool = objects[POOLS][ONLY];
  uint64_t hash = tc_foreach_plan_copy(objects[PLANS][ONLY], 1, 4, 0, pool);
  for (size_t slot = 0; slot < num_slots[RUNTIMES]; slot++) {
    mix(&hash, &(tc_status){tc_invoke_runtime(objects[RUNTIMES][slot], pool)}, sizeof(tc_status));
    mix(&hash, &host, sizeof host);
  }
  return hash ^ take_snapshot().contents;
}

// Ends a call that succeeded, and hashes its results with the world that it leaves.
static inline uint64_t outcome_of(const call* ended, tc_status status) {
  uint64_t hash = status;
  mix(&hash, this_call->outputs, this_call->outputs_size);
  end_call(ended, status, MADE);
  // That function leaves less room to spare when memory is short.
  if (strcmp(ended->function, "tc_resize_axis")) hash ^= take_snapshot().strides;
  return hash ^ use_world();
}

#endif
