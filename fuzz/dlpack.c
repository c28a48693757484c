// Any DLPack struct: what is accepted spans just the bytes that the struct describes, comes back
// the same from an export, and has its deleter called once.
#include "../ctests/dlpack_types.h"
#include "fuzz.h"

enum { MAX_RANK = TC_MAX_DIMS + 1, MAX_TOUCHED = 4096 };

static int num_deletions;

static void count_deletion(DLManagedTensorVersioned* managed) {
  (void)managed;
  num_deletions++;
}

// Exact for any tensor that could be accepted.
static unsigned __int128 extent_of(const DLTensor* source) {
  unsigned __int128 last = 0, count = 1;
  for (int axis = source->ndim; axis-- > 0; count *= (uint64_t)source->shape[axis]) {
    last += (uint64_t)(source->shape[axis] - 1) * (source->strides ? (uint64_t)source->strides[axis] : count);
  }
  return count == 0 ? 0 : (last + 1) * source->dtype.bits / 8;
}

static void check_export(tc_tensor_t tensor, const DLTensor* source, bool has_elements) {
  DLManagedTensorVersioned* lent = NULL;
  OK(tc_to_dlpack(tensor, 0, &lent));
  const DLTensor* back = &lent->dl_tensor;
  CHECK(back->ndim == source->ndim && !memcmp(&back->dtype, &source->dtype, sizeof back->dtype));
  CHECK(!has_elements || (uintptr_t)back->data + back->byte_offset == (uintptr_t)source->data + source->byte_offset);
  for (int axis = 0; axis < back->ndim; axis++) {
    CHECK(back->shape[axis] == source->shape[axis]);
    CHECK(!has_elements || !source->strides || back->shape[axis] == 1 || back->strides[axis] == source->strides[axis]);
  }
  OK(tc_delete_tensor(tensor));
  CHECK(num_deletions == 0);
  lent->deleter(lent);
}

static void try_input(void) {
  int64_t dims[MAX_RANK], strides[MAX_RANK];
  DLManagedTensorVersioned managed = {.deleter = count_deletion};
  DLTensor* source = &managed.dl_tensor;
  managed.version.major = 1 ^ next_byte() / 64;
  managed.flags = next_byte();
  source->device.device_type = 1 ^ (int32_t)next_integer();
  source->device.device_id = (int32_t)next_integer();
  source->dtype.code = next_byte() % 20;
  source->dtype.bits = 8 ^ next_byte();
  source->dtype.lanes = 1 ^ next_byte() / 64;
  source->byte_offset = next_integer();
  source->shape = next_byte() == 255 ? NULL : dims;
  source->strides = next_byte() % 4 == 3 ? NULL : strides;
  source->ndim = (int32_t)next_integer();
  for (int axis = 0; axis < MAX_RANK; axis++) {
    dims[axis] = (int64_t)(1 ^ next_integer());
    strides[axis] = (int64_t)next_integer();
  }
  bool is_readable = source->shape && source->ndim <= MAX_RANK;
  unsigned __int128 extent = is_readable ? extent_of(source) : source->dtype.bits / 8;
  // Small tensors get exactly their bytes, so the sanitizer sees any access beside them.
  bool is_real = extent <= MAX_TOUCHED && source->byte_offset <= MAX_TOUCHED;
  source->data = is_real ? malloc(source->byte_offset + (size_t)extent) : (void*)(uintptr_t)next_integer();

  tc_tensor_t tensor = NULL;
  num_deletions = 0;
  tc_status status = tc_from_dlpack(&managed, 0, &tensor);
  if (status == tc_status_success) {
    tc_tensor_info info = {.struct_size = sizeof info};
    OK(tc_get_tensor_info(tensor, &info));
    CHECK(info.storage_size == extent + (uint64_t)info.layout.offset * (source->dtype.bits / 8));
    CHECK(!!(info.flags & TC_FLAG_READ_ONLY) == (managed.flags & DLPACK_FLAG_BITMASK_READ_ONLY));
    if (is_real && info.num_elements <= MAX_TOUCHED) {
      tc_tensor_t copy = NULL;
      OK(tc_create_tensor(tc_datatype_fp32, (size_t)source->ndim, dims, NULL, &copy));
      CHECK(tc_copy(tensor, copy, 0, NULL) != tc_status_internal_error);
      CHECK(tc_fill(tensor, tc_scalar_int(1), 0, NULL) != tc_status_internal_error);
      OK(tc_delete_tensor(copy));
    }
    check_export(tensor, source, info.num_elements > 0);
  } else {
    CHECK(!tensor && (status == tc_status_invalid_parameter || status == tc_status_unsupported_parameter));
  }
  CHECK(num_deletions == (status == tc_status_success));
  if (is_real) free(source->data);
}
