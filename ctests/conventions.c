// What holds for every function: handles, flags, NULL and struct_size.
#include "host.h"
#include "tensors.h"

TEST(a_stale_handle_stays_stale_when_its_slot_is_reused) {
  tc_tensor_t stale = counting(DIMS(1));
  DELETE(stale);
  for (int round = 0; round < 100; round++) {
    tc_tensor_t fresh = counting(DIMS(2));
    REFUSED(tc_resize(stale, DIMS(3), tc_memory_format_default), "not a live tensor handle");
    REFUSED(tc_delete_tensor(stale), "not a live tensor handle");
    CHECK(fresh != stale && HAS_SHAPE(fresh, 2));
    DELETE(fresh);
  }
}

TEST(a_handle_of_another_kind_or_of_none_is_refused) {
  tc_tensor_t tensor = counting(DIMS(1));
  tc_storage_t storage = NULL;
  OK(tc_get_tensor_storage(tensor, &storage));
  REFUSED(tc_delete_tensor((tc_tensor_t)storage), "storage");
  REFUSED(tc_delete_storage((tc_storage_t)tensor), "tensor");
  REFUSED(tc_delete_threadpool((tc_threadpool_t)tensor), "tensor");
  REFUSED(tc_delete_tensor((tc_tensor_t)&tensor), "handle");
  REFUSED(tc_resize(NULL, DIMS(1), tc_memory_format_default), "NULL");
  for (int bit = 0; bit < BY_WIDTH(64, 32); bit++) {
    REFUSED(tc_delete_tensor((tc_tensor_t)((uintptr_t)tensor ^ (uintptr_t)1 << bit)), "handle");
  }
  OK(tc_delete_storage(storage));
  DELETE(tensor);
}

TEST(deleting_null_succeeds) {
  OK(tc_delete_tensor(NULL));
  OK(tc_delete_storage(NULL));
  OK(tc_delete_threadpool(NULL));
}

TEST(a_pointer_may_be_null_only_when_its_count_is_zero) {
  tc_tensor_t tensor = new_tensor(tc_datatype_fp32, 0, NULL);
  tc_storage_t storage = NULL;
  CHECK(info_of(tensor).num_elements == 1 && info_of(tensor).storage_size == 4);
  OK(tc_resize_strided(tensor, 0, NULL, NULL));
  OK(tc_wrap_storage(NULL, 0, NULL, 0, &storage));
  REFUSED(tc_resize(tensor, 1, NULL, tc_memory_format_default), "dims is NULL");
  REFUSED(tc_resize_strided(tensor, DIMS(1), NULL), "strides is NULL");
  FAILS(tc_resize(tensor, SIZE_MAX, LIST(1), tc_memory_format_default), unsupported_parameter, "limit of 16");
  OK(tc_delete_storage(storage));
  DELETE(tensor);
}

static void check_flag(tc_status status, uint32_t flag, uint32_t taken) {
  CHECK(status == (flag & taken ? tc_status_success : tc_status_invalid_parameter));
}

TEST(each_flag_is_taken_where_the_header_says_and_nowhere_else) {
  float value;
  tc_tensor_t base = counting(DIMS(1));
  tc_storage_t shared = NULL;
  OK(tc_get_tensor_storage(base, &shared));
  const tc_layout* layout = LAYOUT((1), (1), 0);
  for (uint32_t flag = 1; flag; flag <<= 1) {
    tc_storage_t made = NULL, wrapped = NULL;
    tc_tensor_t tensor = NULL, placed = NULL, view = NULL;
    tc_threadpool_t pool = NULL;
    tc_tensor_options options = {.struct_size = sizeof options, .flags = flag};
    check_flag(tc_create_storage(4, NULL, flag, &made), flag, TC_FLAG_FIXED_STORAGE);
    check_flag(tc_wrap_storage(&value, 4, NULL, flag, &wrapped), flag, TC_FLAG_FIXED_STORAGE | TC_FLAG_READ_ONLY);
    check_flag(tc_create_tensor(tc_datatype_fp32, DIMS(1), &options, &tensor), flag,
               TC_FLAG_FIXED_STORAGE | TC_FLAG_STATIC_SHAPE);
    check_flag(tc_create_tensor_on_storage(shared, tc_datatype_fp32, layout, flag, &placed), flag,
               TC_FLAG_STATIC_SHAPE);
    check_flag(tc_create_view(base, layout, flag, &view), flag, TC_FLAG_STATIC_SHAPE);
    check_flag(tc_resize_output(base, DIMS(1), flag), flag, TC_FLAG_STRICT_OUTPUT);
    check_flag(tc_create_threadpool(1, flag, &pool), flag, 0);
    OK(tc_delete_storage(made));
    OK(tc_delete_storage(wrapped));
    DELETE(tensor, placed, view);
  }
  OK(tc_delete_storage(shared));
  DELETE(base);
}

TEST(a_longer_input_struct_passes_only_with_zeros_behind) {
  ledger record = {0};
  struct {
    tc_allocator known;
    char later[8];
  } allocator = {allocator_for(&record), {0, 0, 0, 0, 0, 0, 0, 1}};
  struct {
    tc_tensor_options known;
    char later[8];
  } options = {{.struct_size = sizeof options, .allocator = &allocator.known}, {1}};
  allocator.known.struct_size = sizeof allocator;
  tc_tensor_t tensor = NULL;
  FAILS(tc_create_tensor(tc_datatype_fp32, DIMS(1), &options.known, &tensor), unsupported_parameter, "options");
  options.later[0] = 0;
  FAILS(tc_create_tensor(tc_datatype_fp32, DIMS(1), &options.known, &tensor), unsupported_parameter, "allocator");
  allocator.later[7] = 0;
  OK(tc_create_tensor(tc_datatype_fp32, DIMS(1), &options.known, &tensor));
  DELETE(tensor);
  CHECK(is_settled(record));
}

TEST(a_longer_output_struct_is_zeroed_behind_and_no_further) {
  tc_tensor_t tensor = counting(DIMS(3));
  struct {
    tc_tensor_info known;
    int64_t later, beyond;
  } info = {{.struct_size = sizeof(tc_tensor_info) + 8}, -1, -1};
  OK(tc_get_tensor_info(tensor, &info.known));
  CHECK(info.known.struct_size == sizeof(tc_tensor_info) + 8 && info.known.num_elements == 3);
  CHECK(info.later == 0 && info.beyond == -1);
  DELETE(tensor);
}

TEST(a_short_struct_is_refused) {
  tc_tensor_t tensor = counting(DIMS(3));
  tc_storage_t storage = NULL;
  OK(tc_get_tensor_storage(tensor, &storage));
  tc_tensor_info info = {.struct_size = sizeof info - 1};
  char short_size[32];
  snprintf(short_size, sizeof short_size, "struct_size %d", (int)sizeof info - 1);
  CHECK(sizeof info == 320 || !HAS_64_BITS);
  REFUSED(tc_get_tensor_info(tensor, &info), short_size);
  REFUSED(tc_get_storage_info(storage, &(tc_storage_info){0}), "struct_size 0");
  REFUSED(tc_create_storage(1, &(tc_allocator){.struct_size = 8}, 0, &storage), "struct_size 8");
  REFUSED(tc_create_tensor(tc_datatype_fp32, DIMS(1), &(tc_tensor_options){0}, &tensor), "struct_size 0");
  CHECK(info.num_elements == 0);
  OK(tc_delete_storage(storage));
  DELETE(tensor);
}
