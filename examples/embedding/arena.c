// The host's own arena: plan the offsets once, then put every tensor on one wrapped storage.
#include "../check.h"

enum { NUM_VALUES = 4, LENGTH = 1024, SIZE = LENGTH * sizeof(float) };

static _Alignas(64) unsigned char arena[2 * SIZE];

int main(void) {
  // A chain: step i writes value i, and step i + 1 reads it.
  tc_buffer_request requests[NUM_VALUES];
  for (uint32_t step = 0; step < NUM_VALUES; step++) {
    requests[step] = (tc_buffer_request){.size = SIZE, .alignment = 64, .first_use = step, .last_use = step + 1};
  }
  size_t offsets[NUM_VALUES], arena_size;
  check(tc_plan_memory(NUM_VALUES, requests, 0, offsets, &arena_size));
  EXPECT(arena_size <= sizeof arena);

  tc_storage_t storage;
  tc_tensor_t values[NUM_VALUES];
  check(tc_wrap_storage(arena, arena_size, NULL, 0, &storage));
  for (int step = 0; step < NUM_VALUES; step++) {
    tc_layout layout = {.shape = {1, {LENGTH}}, .strides = {1}, .offset = offsets[step] / sizeof(float)};
    // The storage's bounds are the whole arena's; a static shape keeps a value out of its neighbour's bytes.
    check(tc_create_tensor_on_storage(storage, tc_datatype_fp32, &layout, TC_FLAG_STATIC_SHAPE, &values[step]));
  }
  check(tc_delete_storage(storage));

  check(tc_fill(values[0], tc_scalar_int(1), 0, NULL));
  for (int step = 1; step < NUM_VALUES; step++) {
    check(tc_binary(tc_binary_op_add, values[step - 1], values[step - 1], values[step], 0, NULL));
  }
  EXPECT(((float*)describe(values[3]).data)[LENGTH - 1] == 8);
  EXPECT(tc_resize(values[0], 1, (int64_t[]){LENGTH + 1}, tc_memory_format_default) == tc_status_invalid_state);

  for (int step = 0; step < NUM_VALUES; step++) check(tc_delete_tensor(values[step]));
  return EXIT_SUCCESS;
}
