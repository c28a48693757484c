// Resizing and restriding: what is kept, what grows, and what is out of bounds.
#include "host.h"
#include "tensors.h"

TEST(shrinking_and_growing_keeps_every_byte) {
  tc_tensor_t tensor = counting(DIMS(6));
  OK(tc_resize(tensor, DIMS(2), tc_memory_format_default));
  OK(tc_resize(tensor, DIMS(8), tc_memory_format_default));
  CHECK(STARTS_WITH(tensor, float, 0, 1, 2, 3, 4, 5));
  CHECK(info_of(tensor).storage_size == 32);
  DELETE(tensor);
}

TEST(a_view_grows_the_storage_that_it_shares) {
  tc_tensor_t base = counting(DIMS(4)), view = view_of(base, DIMS(2), LIST(1), 2);
  OK(tc_resize(view, DIMS(4), tc_memory_format_default));
  CHECK(info_of(view).storage_size == 24 && info_of(base).storage_size == 24);
  CHECK(STARTS_WITH(view, float, 2, 3) && floats_of(view) == floats_of(base) + 2);
  DELETE(base, view);
}

TEST(a_shape_without_elements_needs_no_bytes_at_any_offset) {
  tc_tensor_t base = counting(DIMS(2)), view = view_of(base, DIMS(0, 3), LIST(3, 1), 5);
  OK(tc_resize(view, DIMS(0), tc_memory_format_default));
  tc_tensor_info info = info_of(view);
  CHECK(info.storage_size == 8 && info.layout.offset == 5 && info.data == NULL && info.num_elements == 0);
  DELETE(base, view);
}

TEST(lent_bytes_cannot_grow) {
  float values[] = {1, 2, 3};
  tc_tensor_t tensor = wrapping(values, 3, NULL, 0);
  tc_tensor_info before = info_of(tensor);
  FAILS(tc_resize(tensor, DIMS(2, 4), tc_memory_format_default), invalid_state, "12 bytes cannot grow to 32");
  CHECK(is_still(tensor, before));
  DELETE(tensor);
}

TEST(an_owner_with_reallocate_is_asked_once) {
  ledger record = {0};
  tc_allocator owner = allocator_for(&record);
  owner.reallocate = ledger_reallocate;
  tc_tensor_t tensor = wrapping(memcpy(take_block(&record, 12, 64), FLOATS(1, 2, 3), 12), 3, &owner, 0);
  OK(tc_resize(tensor, DIMS(2, 4), tc_memory_format_default));
  CHECK(record.reallocations == 1 && record.allocations == 0 && STARTS_WITH(tensor, float, 1, 2, 3));
  DELETE(tensor);
  CHECK(is_settled(record));
}

TEST(a_resize_without_memory_changes_nothing) {
  for (int has_reallocate = 0; has_reallocate < 2; has_reallocate++) {
    ledger record = {.size_limit = 16};
    tc_allocator allocator = allocator_for(&record);
    allocator.reallocate = has_reallocate ? ledger_reallocate : NULL;
    tc_tensor_t tensor = tensor_with((tc_tensor_options){.allocator = &allocator}, DIMS(4));
    memcpy(floats_of(tensor), FLOATS(1, 2, 3, 4), 16);
    tc_tensor_info before = info_of(tensor);
    FAILS(tc_resize(tensor, DIMS(5), tc_memory_format_default), out_of_memory, "20 bytes");
    CHECK(is_still(tensor, before) && STARTS_WITH(tensor, float, 1, 2, 3, 4));
    DELETE(tensor);
    CHECK(is_settled(record));
  }
}

TEST(a_format_restrides_the_same_shape_and_grows_its_storage) {
  tc_tensor_t base = counting(DIMS(1)), tensor = view_of(base, DIMS(4, 4), LIST(0, 0), 0);
  OK(tc_resize(tensor, DIMS(4, 4), tc_memory_format_contiguous));
  CHECK(HAS_STRIDES(tensor, 4, 1) && info_of(tensor).storage_size == 64);
  OK(tc_set_strided(tensor, LAYOUT((4, 4), (1, 4), 0)));
  OK(tc_resize(tensor, DIMS(4, 4), tc_memory_format_contiguous));
  CHECK(HAS_STRIDES(tensor, 4, 1));
  DELETE(base, tensor);
}

TEST(by_default_only_a_new_shape_gets_new_strides) {
  tc_tensor_t base = counting(DIMS(6)), tensor = view_of(base, DIMS(2, 3), LIST(1, 2), 0);
  OK(tc_resize(tensor, DIMS(2, 3), tc_memory_format_default));
  CHECK(HAS_STRIDES(tensor, 1, 2));
  OK(tc_resize(tensor, DIMS(3, 2), tc_memory_format_default));
  CHECK(HAS_STRIDES(tensor, 2, 1));
  DELETE(base, tensor);
}

TEST(preserve_keeps_the_dim_order_within_one_rank) {
  tc_tensor_t tensor =
      tensor_with((tc_tensor_options){.memory_format = tc_memory_format_channels_last}, DIMS(2, 3, 4, 5));
  OK(tc_resize(tensor, DIMS(1, 3, 2, 2), tc_memory_format_preserve));
  REFUSED(tc_resize(tensor, DIMS(3, 2, 2), tc_memory_format_preserve), "[3, 2, 2]");
  CHECK(HAS_STRIDES(tensor, 12, 1, 6, 3));
  DELETE(tensor);
}

TEST(the_callers_strides_decide_the_storage) {
  tc_tensor_t tensor = counting(DIMS(3));
  OK(tc_resize_strided(tensor, DIMS(2, 3), LIST(10, 2)));
  FAILS(tc_resize_strided(tensor, DIMS(2, 3), LIST(3, -1)), unsupported_parameter, "(3, -1)");
  CHECK(HAS_STRIDES(tensor, 10, 2) && info_of(tensor).storage_size == 60 && STARTS_WITH(tensor, float, 0, 1, 2));
  DELETE(tensor);
}

TEST(a_fixed_storage_never_moves) {
  tc_tensor_t tensor = tensor_with((tc_tensor_options){.flags = TC_FLAG_FIXED_STORAGE}, DIMS(4, 4));
  float* data = floats_of(tensor);
  OK(tc_resize(tensor, DIMS(2, 3), tc_memory_format_default));
  OK(tc_resize(tensor, DIMS(16), tc_memory_format_default));
  FAILS(tc_resize(tensor, DIMS(17), tc_memory_format_default), invalid_state, "64 bytes cannot grow to 68");
  CHECK(floats_of(tensor) == data && HAS_SHAPE(tensor, 16) && info_of(tensor).flags == TC_FLAG_FIXED_STORAGE);
  DELETE(tensor);
}

TEST(a_static_shape_binds_every_call_but_not_views) {
  tc_tensor_t tensor = tensor_with((tc_tensor_options){.flags = TC_FLAG_STATIC_SHAPE}, DIMS(2, 3));
  tc_tensor_info before = info_of(tensor);
  tc_storage_t storage = NULL;
  OK(tc_create_storage(0, NULL, 0, &storage));
  FAILS(tc_resize(tensor, DIMS(6), tc_memory_format_default), invalid_state, "static shape [2, 3]");
  FAILS(tc_resize_strided(tensor, DIMS(9), LIST(1)), invalid_state, "[9]");
  FAILS(tc_resize_output(tensor, DIMS(0), 0), invalid_state, "static shape");
  FAILS(tc_set_strided(tensor, LAYOUT((3, 2), (2, 1), 0)), invalid_state, "static shape");
  FAILS(tc_set_storage(tensor, storage, LAYOUT((6), (1), 0)), invalid_state, "static shape");
  CHECK(is_still(tensor, before) && before.flags == TC_FLAG_STATIC_SHAPE && storage_info_of(storage).size == 0);
  OK(tc_set_strided(tensor, LAYOUT((2, 3), (1, 2), 0)));
  tc_tensor_t view = view_of(tensor, DIMS(6), LIST(1), 0);
  OK(tc_resize(view, DIMS(7), tc_memory_format_default));
  OK(tc_delete_storage(storage));
  DELETE(tensor, view);
}

TEST(resizing_an_output_that_has_elements_warns) {
  transcript log = {0};
  tc_tensor_t empty = counting(DIMS(0)), pair = counting(DIMS(2));
  REFUSED(tc_resize_output(pair, DIMS(3), TC_FLAG_STRICT_OUTPUT), "shape [2], but the result has [3]");
  OK(tc_set_log_callback(record_message, &log));
  OK(tc_resize_output(empty, DIMS(3), TC_FLAG_STRICT_OUTPUT));
  CHECK(log.warnings == 0 && HAS_SHAPE(empty, 3) && HAS_SHAPE(pair, 2));
  OK(tc_resize_output(pair, DIMS(3), 0));
  CHECK(log.warnings == 1 && strstr(log.last, "[2]") && strstr(log.last, "[3]") && HAS_SHAPE(pair, 3));
  OK(tc_resize_output(pair, DIMS(3), TC_FLAG_STRICT_OUTPUT));
  CHECK(log.warnings == 1 && log.errors == 0);
  OK(tc_set_log_callback(NULL, NULL));
  DELETE(empty, pair);
}

TEST(set_strided_stays_in_bounds) {
  tc_tensor_t tensor = counting(DIMS(6)), view = NULL;
  OK(tc_set_strided(tensor, LAYOUT((2, 3), (3, 1), 0)));
  tc_tensor_info before = info_of(tensor);
  REFUSED(tc_set_strided(tensor, LAYOUT((2, 3), (3, 1), 1)),
          "tc_set_strided: shape [2, 3], strides (3, 1) and offset 1 need 28 bytes, but the storage has 24");
  REFUSED(tc_set_strided(tensor, LAYOUT((2, 3), (3, 1), -1)), "offset -1");
  REFUSED(tc_create_view(tensor, LAYOUT((7), (1), 0), 0, &view), "need 28 bytes");
  CHECK(is_still(tensor, before) && view == NULL);
  OK(tc_set_strided(tensor, LAYOUT((0, 4), (4, 1), 1000)));
  CHECK(info_of(tensor).layout.offset == 1000 && info_of(tensor).storage_size == 24);
  DELETE(tensor);
}

TEST(bounds_do_not_wrap_around) {
  tc_tensor_t tensor = new_tensor(tc_datatype_int64, DIMS(10));
  REFUSED(tc_set_strided(tensor, LAYOUT((5), (2), 1LL << 61)), "2305843009213693952");
  REFUSED(tc_set_strided(tensor, LAYOUT((5), (1LL << 62), 0)), "4611686018427387904");
  OK(tc_set_strided(tensor, LAYOUT((0), (1), INT64_MAX)));
  REFUSED(tc_resize(tensor, DIMS(1), tc_memory_format_default), "9223372036854775807");
  CHECK(HAS_SHAPE(tensor, 0));
  DELETE(tensor);
}

TEST(set_storage_grows_the_new_storage_and_lets_go_of_the_old) {
  ledger record = {0};
  tc_allocator allocator = allocator_for(&record);
  tc_tensor_t tensor = tensor_with((tc_tensor_options){.allocator = &allocator}, DIMS(9)), other = counting(DIMS(3));
  tc_storage_t storage = NULL;
  OK(tc_get_tensor_storage(other, &storage));
  OK(tc_set_storage(tensor, storage, LAYOUT((2, 2), (2, 1), 1)));
  CHECK(is_settled(record) && storage_info_of(storage).size == 20 && floats_of(tensor) == floats_of(other) + 1);
  OK(tc_delete_storage(storage));
  DELETE(other);
  CHECK(STARTS_WITH(tensor, float, 1, 2));
  DELETE(tensor);
}

TEST(set_storage_refuses_another_device) {
  tc_tensor_t tensor = counting(DIMS(2));
  tc_tensor_info before = info_of(tensor);
  tc_storage_t storage = NULL;
  OK(tc_wrap_storage(DEVICE_ADDRESS, 64, &device_owner, 0, &storage));
  REFUSED(tc_set_storage(tensor, storage, LAYOUT((2), (1), 0)), "(2, 0)");
  CHECK(is_still(tensor, before));
  OK(tc_delete_storage(storage));
  DELETE(tensor);
}
