// Resizing along one axis, as a KV cache does.
#include "host.h"
#include "tensors.h"

static float* element(tc_tensor_t tensor, int64_t i, int64_t j, int64_t k) {
  tc_tensor_info info = info_of(tensor);
  return (float*)info.data + i * info.layout.strides[0] + j * info.layout.strides[1] + k * info.layout.strides[2];
}

TEST(growth_of_an_inner_axis_moves_and_leaves_other_views_behind) {
  tc_tensor_t tensor = counting(DIMS(2, 2, 3)), view = view_of(tensor, DIMS(12), LIST(1), 0);
  float* old_data = floats_of(view);
  OK(tc_resize_axis(tensor, 1, 3));
  CHECK(HAS_SHAPE(tensor, 2, 3, 3) && *element(tensor, 1, 1, 2) == 11 && *element(tensor, 1, 0, 0) == 6);
  CHECK(floats_of(view) == old_data && floats_of(tensor) != old_data && old_data[6] == 6);
  DELETE(tensor, view);
}

TEST(growth_of_the_outermost_axis_keeps_strides_and_views) {
  tc_tensor_t tensor = counting(DIMS(2, 3)), view = view_of(tensor, DIMS(6), LIST(1), 0);
  OK(tc_resize_axis(tensor, -2, 5));
  CHECK(HAS_STRIDES(tensor, 3, 1) && info_of(tensor).storage_size == 60 && floats_of(view) == floats_of(tensor));
  CHECK(STARTS_WITH(tensor, float, 0, 1, 2, 3, 4, 5));
  DELETE(tensor, view);
}

TEST(growing_and_shrinking_reserves) {
  tc_tensor_t tensor = counting(DIMS(2, 0, 3));
  OK(tc_resize_axis(tensor, 1, 50));
  tc_tensor_info reserved = info_of(tensor);
  for (int64_t length = 0; length <= 50; length++) OK(tc_resize_axis(tensor, 1, length));
  CHECK(is_still(tensor, reserved));
  DELETE(tensor);
}

TEST(a_cache_that_grows_by_one_keeps_its_elements_and_seldom_moves) {
  ledger record = {0};
  tc_allocator allocator = allocator_for(&record);
  tc_tensor_t cache = tensor_with((tc_tensor_options){.allocator = &allocator}, DIMS(3, 0, 2));
  for (int64_t step = 0; step < 1000; step++) {
    OK(tc_resize_axis(cache, 1, step + 1));
    for (int64_t head = 0; head < 3; head++) *element(cache, head, step, 1) = (float)(step * 3 + head);
  }
  for (int64_t index = 0; index < 3000; index++) CHECK(*element(cache, index % 3, index / 3, 1) == index);
  CHECK(record.allocations <= 11 && record.deallocations == record.allocations - 1 && record.releases == 0);
  DELETE(cache);
  CHECK(is_settled(record));
}

TEST(two_axes_that_grow_in_turn_seldom_move) {
  ledger record = {0};
  tc_allocator allocator = allocator_for(&record);
  tc_tensor_t mask = tensor_with((tc_tensor_options){.allocator = &allocator}, DIMS(2, 1, 1));
  *element(mask, 1, 0, 0) = 7;
  for (int64_t length = 2; length <= 128; length++) {
    OK(tc_resize_axis(mask, 1, length));
    OK(tc_resize_axis(mask, 2, length));
  }
  CHECK(record.allocations <= 16 && *element(mask, 1, 0, 0) == 7);
  CHECK(info_of(mask).storage_size <= 4 * sizeof(float[2][128][128]));
  DELETE(mask);
}

TEST(only_the_librarys_own_cpu_memory_may_move) {
  float values[6];
  tc_tensor_t tensors[] = {tensor_with((tc_tensor_options){.flags = TC_FLAG_FIXED_STORAGE}, DIMS(6)),
                           wrapping(values, 6, NULL, 0), wrapping(DEVICE_ADDRESS, 6, &device_owner, 0)};
  for (size_t index = 0; index < 3; index++) {
    OK(tc_set_strided(tensors[index], LAYOUT((2, 1), (2, 1), 0)));
    OK(tc_resize_axis(tensors[index], 1, 2));
    tc_tensor_info before = info_of(tensors[index]);
    FAILS(tc_resize_axis(tensors[index], 1, 3), invalid_state, "[2, 2] to [2, 3]");
    CHECK(is_still(tensors[index], before));
  }
  delete_tensors(3, tensors);
}

TEST(a_failure_changes_nothing) {
  ledger record = {.size_limit = 24};
  tc_allocator allocator = allocator_for(&record);
  tc_tensor_t tensor = tensor_with((tc_tensor_options){.allocator = &allocator}, DIMS(2, 2));
  tc_tensor_t fixed_shape = tensor_with((tc_tensor_options){.flags = TC_FLAG_STATIC_SHAPE}, DIMS(2));
  tc_tensor_info before = info_of(tensor);
  REFUSED(tc_resize_axis(tensor, 2, 3), "axis 2");
  REFUSED(tc_resize_axis(tensor, 1, -1), "[2, -1]");
  REFUSED(tc_resize_axis(tensor, 1, INT64_MAX), "9223372036854775807");
  FAILS(tc_resize_axis(tensor, 1, 4), out_of_memory, "32 bytes");
  FAILS(tc_resize_axis(fixed_shape, 0, 1), invalid_state, "static shape");
  CHECK(is_still(tensor, before));
  // There is memory for this, though not for room to spare.
  OK(tc_resize_axis(tensor, 1, 3));
  DELETE(tensor, fixed_shape);
  CHECK(is_settled(record));
}
