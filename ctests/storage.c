// Storages, with the built-in allocator, the caller's allocator and the caller's memory.
#define _GNU_SOURCE
#ifdef __linux__
#include <sys/mman.h>
#endif

#include "host.h"
#include "tensors.h"

static tc_storage_t new_storage(size_t size, const tc_allocator* allocator) {
  tc_storage_t storage = NULL;
  OK(tc_create_storage(size, allocator, 0, &storage));
  return storage;
}

static tc_tensor_t tensor_on(tc_storage_t storage, tc_datatype datatype, int64_t count) {
  tc_tensor_t tensor = NULL;
  OK(tc_create_tensor_on_storage(storage, datatype, LAYOUT((count), (1), 0), 0, &tensor));
  return tensor;
}

// The sizes cross from bytes inside the storage's own allocation to the heap, and then to mapped pages.
TEST(the_built_in_allocator_aligns_and_keeps_every_byte) {
  tc_storage_t storage = new_storage(0, NULL);
  size_t old_size = 0;
  for (size_t size = 1; size < 20 << 20; old_size = size, size = size * 5 + 1) {
    OK(tc_reserve_storage(storage, size));
    OK(tc_reserve_storage(storage, size / 2));
    tc_storage_info info = storage_info_of(storage);
    uint8_t* bytes = info.data;
    CHECK(info.size == size && (uintptr_t)bytes % 64 == 0 && info.device.type == TC_DEVICE_CPU && info.flags == 0);
    size_t num_lost = 0;
    for (size_t index = 0; index < old_size; index += 97) num_lost += bytes[index] != index % 251;
    for (size_t index = 0; index < size; index += 97) bytes[index] = index % 251;
    CHECK(num_lost == 0);
  }
  // With 32 bits there may be that much memory.
  if (HAS_64_BITS) FAILS(tc_reserve_storage(storage, PTRDIFF_MAX), out_of_memory, "bytes");
  REFUSED(tc_reserve_storage(storage, SIZE_MAX), BY_WIDTH("18446744073709551615", "4294967295"));
  CHECK(storage_info_of(storage).size == old_size);
  OK(tc_delete_storage(storage));
}

#ifdef __linux__
// Advice on some of its pages, like a lock on them, splits a mapping, which then cannot be remapped.
TEST(a_large_storage_grows_after_the_host_has_advised_on_its_pages) {
  tc_storage_t storage = new_storage(0, NULL);
  OK(tc_reserve_storage(storage, 1 << 20));
  char* bytes = storage_info_of(storage).data;
  bytes[0] = 1, bytes[(1 << 20) - 1] = 2;
  CHECK(madvise(bytes, 1 << 20, MADV_DONTFORK) == 0);
  OK(tc_reserve_storage(storage, 3 << 20));
  bytes = storage_info_of(storage).data;
  CHECK(bytes[0] == 1 && bytes[(1 << 20) - 1] == 2);
  OK(tc_delete_storage(storage));
}
#endif

// As when a model's shape tensor and the tensor that it describes lie in one arena.
TEST(the_new_layout_may_lie_in_the_bytes_that_move) {
  tc_storage_t storage = new_storage(0, NULL);
  OK(tc_reserve_storage(storage, 1 << 20));
  tc_tensor_t tensor = tensor_on(storage, tc_datatype_uint8, 0);
  for (int64_t rows = 3; rows < 100; rows *= 3) {
    int64_t* dims = storage_info_of(storage).data;
    memcpy(dims, (int64_t[]){rows, 1 << 20, 1 << 20, 1}, 4 * sizeof *dims);
    OK(rows == 9 ? tc_resize_strided(tensor, 2, dims, dims + 2) : tc_resize(tensor, 2, dims, tc_memory_format_default));
    CHECK(HAS_SHAPE(tensor, rows, 1 << 20) && HAS_STRIDES(tensor, 1 << 20, 1));
  }
  OK(tc_delete_storage(storage));
  DELETE(tensor);
}

TEST(release_comes_once_after_the_last_user) {
  ledger record = {0};
  tc_allocator allocator = allocator_for(&record);
  tc_storage_t storage = new_storage(16, &allocator), second_handle = NULL;
  memset(&allocator, 0xFF, sizeof allocator);
  tc_tensor_t tensor = tensor_on(storage, tc_datatype_fp32, 4);
  OK(tc_get_tensor_storage(tensor, &second_handle));
  OK(tc_reserve_storage(storage, 100));
  OK(tc_delete_storage(storage));
  DELETE(tensor);
  CHECK(record.allocations == 2 && record.deallocations == 1 && record.releases == 0);
  OK(tc_delete_storage(second_handle));
  CHECK(is_settled(record));
}

TEST(an_empty_storage_asks_for_nothing_but_still_releases) {
  ledger record = {0};
  tc_allocator allocator = allocator_for(&record);
  allocator.tail_padding = 16;
  DELETE(tensor_with((tc_tensor_options){.allocator = &allocator}, DIMS(3, 0)));
  CHECK(record.allocations == 0 && record.deallocations == 0 && record.releases == 1);
}

TEST(a_failed_call_never_releases) {
  ledger record = {.size_limit = 1};
  tc_allocator allocator = allocator_for(&record);
  tc_tensor_options options = {.struct_size = sizeof options, .allocator = &allocator};
  tc_storage_t storage = NULL;
  tc_tensor_t tensor = NULL;
  FAILS(tc_create_storage(2, &allocator, 0, &storage), out_of_memory, "2 bytes");
  FAILS(tc_create_tensor(tc_datatype_fp32, DIMS(2), &options, &tensor), out_of_memory, "8 bytes");
  REFUSED(tc_create_tensor(tc_datatype_qdint8, DIMS(1), &options, &tensor), "qdint8");
  REFUSED(tc_wrap_storage(NULL, 8, &allocator, 0, &storage), "data is NULL");
  REFUSED(tc_wrap_storage(&record, 8, &allocator, 0, NULL), "storage_out");
  CHECK(record.releases == 0 && record.deallocations == 0 && storage == NULL && tensor == NULL);
}

TEST(an_allocator_must_make_sense) {
  ledger record = {0};
  tc_allocator good = allocator_for(&record), bad[] = {good, good, good, good, good};
  const char* causes[] = {"allocate is NULL", "deallocate is NULL", "alignment 48", "PTRDIFF_MAX", "(-1, 0)"};
  bad[0].allocate = NULL;
  bad[1].deallocate = NULL;
  bad[2].alignment = 48;
  bad[3].tail_padding = PTRDIFF_MAX;
  bad[4].device.type = -1;
  tc_storage_t storage = NULL;
  for (size_t index = 0; index < 5; index++) REFUSED(tc_create_storage(8, &bad[index], 0, &storage), causes[index]);
  CHECK(record.allocations == 0 && record.releases == 0);
}

TEST(a_size_must_fit_with_its_padding) {
  ledger record = {0};
  tc_allocator allocator = allocator_for(&record);
  allocator.tail_padding = 1;
  tc_storage_t storage = new_storage(0, &allocator), refused = NULL;
  REFUSED(tc_create_storage((size_t)PTRDIFF_MAX + 1, NULL, 0, &refused), BY_WIDTH("9223372036854775808", "2147483648"));
  REFUSED(tc_reserve_storage(storage, PTRDIFF_MAX), BY_WIDTH("9223372036854775808", "2147483648"));
  CHECK(record.allocations == 0);
  OK(tc_delete_storage(storage));
}

TEST(padding_and_alignment_hold_through_growth) {
  for (int has_reallocate = 0; has_reallocate < 2; has_reallocate++) {
    ledger record = {0};
    tc_allocator allocator = allocator_for(&record);
    allocator.reallocate = has_reallocate ? ledger_reallocate : NULL;
    allocator.alignment = 256;
    allocator.tail_padding = 16;
    tc_storage_t storage = new_storage(0, &allocator);
    for (size_t size = 1; size < 300; size++) {
      OK(tc_reserve_storage(storage, size));
      CHECK(storage_info_of(storage).size == size && record.live_size >= size + 16 && record.last_alignment == 256);
    }
    CHECK(has_reallocate ? record.allocations == 1 && record.deallocations == 0 : record.reallocations == 0);
    OK(tc_delete_storage(storage));
    CHECK(is_settled(record));
  }
}

TEST(growth_never_misaligns_a_tensor) {
  ledger record = {0};
  tc_allocator allocator = allocator_for(&record);
  allocator.alignment = 1;
  tc_storage_t storage = new_storage(0, &allocator);
  tc_tensor_t tensor = tensor_on(storage, tc_datatype_fp64, 0);
  OK(tc_resize(tensor, DIMS(3), tc_memory_format_default));
  CHECK((uintptr_t)info_of(tensor).data % sizeof(double) == 0);
  OK(tc_delete_storage(storage));
  DELETE(tensor);
}

TEST(growth_to_64_mb_in_4_kb_steps_seldom_allocates) {
  ledger record = {0};
  tc_allocator allocator = allocator_for(&record);
  tc_tensor_t tensor = tensor_with((tc_tensor_options){.allocator = &allocator}, DIMS(0, 1024));
  for (int64_t rows = 1; rows <= 16384; rows++) OK(tc_resize(tensor, DIMS(rows, 1024), tc_memory_format_default));
  CHECK(info_of(tensor).storage_size == 64 << 20 && record.last_alignment == 64);
  CHECK(record.allocations + record.deallocations < 40);
  DELETE(tensor);
}

TEST(growth_does_without_spare_capacity_when_memory_is_short) {
  ledger record = {.size_limit = 101};
  tc_allocator allocator = allocator_for(&record);
  tc_storage_t storage = new_storage(100, &allocator);
  OK(tc_reserve_storage(storage, 101));
  OK(tc_delete_storage(storage));
  CHECK(is_settled(record));
}

TEST(an_allocator_is_not_asked_again_for_what_it_has_just_refused) {
  ledger record = {.size_limit = 100};
  tc_allocator allocator = allocator_for(&record);
  tc_storage_t storage = new_storage(100, &allocator);
  FAILS(tc_reserve_storage(storage, 200), out_of_memory, "200 bytes");
  CHECK(record.allocations == 2);
  OK(tc_delete_storage(storage));
}

TEST(spare_capacity_is_out_of_bounds) {
  tc_tensor_t tensor = counting(DIMS(100));
  OK(tc_resize(tensor, DIMS(101), tc_memory_format_default));
  REFUSED(tc_set_strided(tensor, LAYOUT((102), (1), 0)), "the storage has 404");
  DELETE(tensor);
}

TEST(wrapped_bytes_go_back_to_their_owner_and_are_fixed_without_reallocate) {
  ledger record = {0};
  tc_allocator owner = allocator_for(&record);
  tc_tensor_t tensor = wrapping(take_block(&record, 12, 64), 3, &owner, 0);
  FAILS(tc_resize(tensor, DIMS(4), tc_memory_format_default), invalid_state, "the caller's memory, and fixed");
  CHECK(info_of(tensor).flags == TC_FLAG_FIXED_STORAGE && record.allocations == 0);
  DELETE(tensor);
  CHECK(is_settled(record));
}

static void* hand_out_the_context(void* context, void* data, size_t old_size, size_t size, size_t alignment) {
  CHECK(data == NULL && old_size == 0 && size == 16);
  return (void)alignment, context;
}

TEST(an_owner_without_allocate_grows_no_bytes_by_reallocate) {
  _Alignas(64) float values[4];
  tc_allocator owner = {.struct_size = sizeof owner, .context = values, .reallocate = hand_out_the_context};
  tc_tensor_t tensor = wrapping(NULL, 0, &owner, 0);
  OK(tc_resize(tensor, DIMS(4), tc_memory_format_default));
  CHECK(floats_of(tensor) == values);
  DELETE(tensor);
}

TEST(flags_stop_an_owner_that_could_reallocate) {
  const uint32_t flags[] = {TC_FLAG_READ_ONLY, TC_FLAG_FIXED_STORAGE};
  for (size_t index = 0; index < 2; index++) {
    ledger record = {0};
    tc_allocator owner = {.struct_size = sizeof owner, .context = &record, .reallocate = ledger_reallocate};
    float values[3];
    tc_tensor_t tensor = wrapping(values, 3, &owner, flags[index]);
    FAILS(tc_resize(tensor, DIMS(4), tc_memory_format_default), invalid_state, "cannot grow to 16");
    CHECK(info_of(tensor).flags == flags[index] && record.reallocations == 0);
    DELETE(tensor);
  }
}

TEST(misaligned_data_is_refused) {
  double aligned[3];
  tc_storage_t storage = NULL;
  tc_tensor_t tensor = NULL, floats = counting(DIMS(2));
  OK(tc_wrap_storage((char*)aligned + 1, 16, NULL, 0, &storage));
  REFUSED(tc_create_tensor_on_storage(storage, tc_datatype_fp32, LAYOUT((2), (1), 0), 0, &tensor), "not aligned");
  REFUSED(tc_set_storage(floats, storage, LAYOUT((2), (1), 0)), "not aligned");
  DELETE(floats, tensor_on(storage, tc_datatype_uint8, 16));
  OK(tc_delete_storage(storage));
}

TEST(tensors_follow_a_rebinding) {
  float first[2], second[4];
  tc_tensor_t tensor = wrapping(first, 2, NULL, 0), view = view_of(tensor, DIMS(1), LIST(1), 1);
  tc_storage_t storage = NULL, own = new_storage(8, NULL);
  OK(tc_get_tensor_storage(tensor, &storage));
  FAILS(tc_rebind_storage(storage, second, 4), invalid_state, "8 bytes cannot be rebound to 4");
  FAILS(tc_rebind_storage(own, second, 16), invalid_state, "not the caller's memory");
  REFUSED(tc_rebind_storage(storage, (char*)second + 2, 8), "not aligned");
  CHECK(floats_of(tensor) == first);
  OK(tc_rebind_storage(storage, second, 16));
  OK(tc_resize(tensor, DIMS(4), tc_memory_format_default));
  CHECK(floats_of(tensor) == second && floats_of(view) == second + 1);
  OK(tc_delete_storage(storage));
  OK(tc_delete_storage(own));
  DELETE(tensor, view);
}

static void* allocate_on_device(void* context, size_t size, size_t alignment) {
  return (void)context, (void)size, (void)alignment, DEVICE_ADDRESS;
}

static void* reallocate_on_device(void* context, void* data, size_t old_size, size_t size, size_t alignment) {
  return (void)context, (void)old_size, (void)size, (char*)data + alignment;
}

static void count_deallocation(void* context, void* data, size_t size, size_t alignment) {
  (void)data, (void)size, (void)alignment, ++*(int*)context;
}

TEST(device_memory_is_never_touched_and_grows_only_by_reallocate) {
  int deallocations = 0;
  tc_allocator allocator = {.struct_size = sizeof allocator,
                            .context = &deallocations,
                            .allocate = allocate_on_device,
                            .deallocate = count_deallocation,
                            .device = {2, 1}};
  tc_tensor_t stuck = tensor_with((tc_tensor_options){.allocator = &allocator}, DIMS(4));
  allocator.reallocate = reallocate_on_device;
  tc_tensor_t growing = tensor_with((tc_tensor_options){.allocator = &allocator}, DIMS(4));
  FAILS(tc_resize(stuck, DIMS(5), tc_memory_format_default), invalid_state, "reallocate");
  OK(tc_resize(growing, DIMS(5), tc_memory_format_default));
  OK(tc_set_strided(growing, LAYOUT((2), (2), 1)));
  tc_tensor_info info = info_of(growing);
  CHECK(info.data == (char*)DEVICE_ADDRESS + 64 + 4 && info.device.type == 2 && info.device.index == 1);
  DELETE(stuck, growing);
  CHECK(deallocations == 2);
}

typedef struct meddler {
  ledger record;
  tc_tensor_t inspected, owned;
  int64_t elements_seen;
} meddler;

static void deallocate_and_inspect(void* context, void* data, size_t size, size_t alignment) {
  meddler* self = context;
  ledger_deallocate(context, data, size, alignment);
  self->elements_seen = info_of(self->inspected).num_elements;
  OK(tc_resize_output(self->inspected, DIMS(self->elements_seen), 0));
}

static void release_and_delete(void* context) {
  ledger_release(context);
  DELETE(((meddler*)context)->owned);
}

TEST(deallocate_and_release_may_call_the_library) {
  meddler self = {.owned = counting(DIMS(1))};
  tc_allocator allocator = allocator_for(&self.record);
  allocator.deallocate = deallocate_and_inspect;
  allocator.release = release_and_delete;
  tc_storage_t other = new_storage(0, NULL);
  self.inspected = tensor_with((tc_tensor_options){.allocator = &allocator}, DIMS(2));
  OK(tc_resize(self.inspected, DIMS(50), tc_memory_format_default));
  CHECK(self.elements_seen == 50);
  OK(tc_set_storage(self.inspected, other, LAYOUT((7), (1), 0)));
  CHECK(self.elements_seen == 7 && is_settled(self.record));
  REFUSED(tc_delete_tensor(self.owned), "not a live tensor");
  OK(tc_delete_storage(other));
  DELETE(self.inspected);
}
