#include "tensors.h"

#include "dlpack_types.h"

#define ARRAY(...) ((int64_t[]){__VA_ARGS__})

static float values[8] = {0, 1, 2, 3, 4, 5, 6, 7};
static int num_deletions;

static void count_deletion(DLManagedTensorVersioned* self) { (void)self, num_deletions++; }
static void count_unversioned_deletion(DLManagedTensor* self) { (void)self, num_deletions++; }

// fp32 on `values`. Starts the count of deletions again.
static DLManagedTensorVersioned produce(int32_t ndim, int64_t* shape, int64_t* strides) {
  num_deletions = 0;
  DLTensor tensor = {values, {kDLCPU, 0}, ndim, {kDLFloat, 32, 1}, shape, strides, 0};
  return (DLManagedTensorVersioned){{1, 0}, NULL, count_deletion, 0, tensor};
}

static tc_tensor_t imported(DLManagedTensorVersioned* managed) {
  tc_tensor_t tensor = NULL;
  OK(tc_from_dlpack(managed, 0, &tensor));
  return tensor;
}

static DLManagedTensorVersioned* exported(tc_tensor_t tensor) {
  DLManagedTensorVersioned* managed = NULL;
  OK(tc_to_dlpack(tensor, 0, &managed));
  return managed;
}

TEST(a_byte_offset_and_null_strides) {
  DLManagedTensorVersioned managed = produce(1, ARRAY(3), NULL);
  managed.dl_tensor.byte_offset = 8;
  tc_tensor_t tensor = imported(&managed);
  CHECK(floats_of(tensor) == values + 2 && STARTS_WITH(tensor, float, 2, 3, 4) && HAS_STRIDES(tensor, 1));
  FAILS(tc_resize(tensor, DIMS(4), tc_memory_format_default), invalid_state, "fixed");
  DELETE(tensor);
}

TEST(an_operator_does_not_resize_an_imported_column_over_the_producers_other_elements) {
  float matrix[] = {7, 7, 7, 7, 7, 7};
  DLManagedTensorVersioned managed = produce(1, ARRAY(3), ARRAY(2));
  managed.dl_tensor.data = matrix;
  tc_tensor_t column = imported(&managed), input = counting(DIMS(3));
  REFUSED(tc_full_like(input, tc_scalar_int(2), tc_memory_format_contiguous, column, 0, NULL), "another tensor");
  CHECK(HAS_STRIDES(column, 2) && matrix[1] == 7 && matrix[3] == 7);
  DELETE(column, input);
}

TEST(the_deleter_runs_once_after_the_last_view) {
  DLManagedTensorVersioned managed = produce(2, ARRAY(2, 4), NULL);
  managed.version.minor = 99;
  managed.flags = DLPACK_FLAG_BITMASK_IS_COPIED;
  tc_tensor_t tensor = imported(&managed), view = view_of(tensor, DIMS(2), LIST(4), 1);
  CHECK(HAS_STRIDES(tensor, 4, 1));
  DELETE(tensor);
  CHECK(num_deletions == 0);
  DELETE(view);
  CHECK(num_deletions == 1);
}

TEST(empty_tensors_scalars_and_null_deleters) {
  DLManagedTensorVersioned managed = produce(1, ARRAY(0), ARRAY(1));
  managed.dl_tensor.data = NULL;
  tc_tensor_t tensor = imported(&managed);
  DLManagedTensorVersioned* out = exported(tensor);
  CHECK(HAS_SHAPE(tensor, 0) && out->dl_tensor.data == NULL && out->dl_tensor.shape[0] == 0);
  out->deleter(out);
  CHECK(num_deletions == 0);
  DELETE(tensor);
  CHECK(num_deletions == 1);

  managed = produce(0, NULL, NULL);
  managed.deleter = NULL;
  tensor = imported(&managed);
  CHECK(info_of(tensor).num_elements == 1 && floats_of(tensor) == values);
  DELETE(tensor);
  CHECK(num_deletions == 0);
}

// After `change` to a good tensor the import fails, and the producer still owns it.
#define IMPORT_FAILS(change, status, message)                                 \
  do {                                                                        \
    DLManagedTensorVersioned managed = produce(2, ARRAY(2, 3), ARRAY(3, 1)); \
    DLTensor* source = &managed.dl_tensor;                                    \
    tc_tensor_t tensor = NULL;                                                \
    (void)source, change;                                                     \
    FAILS(tc_from_dlpack(&managed, 0, &tensor), status, message);             \
    CHECK(tensor == NULL && num_deletions == 0);                              \
  } while (0)

TEST(bad_tensors_stay_with_their_producer) {
  IMPORT_FAILS(managed.version.major = 2, unsupported_parameter, "version 2.0");
  IMPORT_FAILS(source->dtype.lanes = 4, unsupported_parameter, "4 lanes");
  IMPORT_FAILS(source->dtype.code = kDLOpaqueHandle, unsupported_parameter, "code 3");
  IMPORT_FAILS(source->dtype.bits = 128, unsupported_parameter, "128 bits");
  IMPORT_FAILS(source->strides[1] = -1, unsupported_parameter, "(3, -1)");
  IMPORT_FAILS(source->ndim = 17, unsupported_parameter, "17");
  IMPORT_FAILS(source->ndim = -1, invalid_parameter, "ndim -1");
  IMPORT_FAILS(source->shape = NULL, invalid_parameter, "shape is NULL");
  IMPORT_FAILS(source->shape[0] = -2, invalid_parameter, "[-2, 3]");
  IMPORT_FAILS(source->shape[0] = INT64_MAX, invalid_parameter, "PTRDIFF_MAX");
  IMPORT_FAILS(source->strides[0] = INT64_MAX / 2, invalid_parameter, "PTRDIFF_MAX");
  IMPORT_FAILS(source->byte_offset = UINT64_MAX - 3, invalid_parameter, "PTRDIFF_MAX");
  IMPORT_FAILS(source->byte_offset = INT64_MAX - 3, invalid_parameter, "PTRDIFF_MAX");
  IMPORT_FAILS(source->data = (void*)(UINTPTR_MAX - 7), invalid_parameter, "address space");
  IMPORT_FAILS(source->data = NULL, invalid_parameter, "data is NULL");
  IMPORT_FAILS((source->data = NULL, source->byte_offset = 8), invalid_parameter, "data is NULL");
  IMPORT_FAILS(source->data = (char*)values + 1, invalid_parameter, "not aligned");
  IMPORT_FAILS(source->byte_offset = 2, invalid_parameter, "not aligned");
  IMPORT_FAILS((source->device.device_type = kDLOpenCL, source->byte_offset = 2), invalid_parameter, "byte_offset 2");
  IMPORT_FAILS(source->device.device_id = -1, invalid_parameter, "(1, -1)");
}

TEST(only_the_version_of_a_later_struct_is_read) {
  DLPackVersion* version = malloc(sizeof *version);
  *version = (DLPackVersion){2, 0};
  tc_tensor_t tensor;
  FAILS(tc_from_dlpack((DLManagedTensorVersioned*)version, 0, &tensor), unsupported_parameter, "2.0");
  free(version);
}

TEST(bad_arguments) {
  DLManagedTensorVersioned managed = produce(1, ARRAY(3), NULL), *out = NULL;
  tc_tensor_t tensor = counting(DIMS(3));
  REFUSED(tc_from_dlpack(NULL, 0, &tensor), "managed is NULL");
  REFUSED(tc_from_dlpack_unversioned(NULL, 0, &tensor), "managed is NULL");
  REFUSED(tc_wrap_dltensor(NULL, 0, &tensor), "dl_tensor is NULL");
  REFUSED(tc_from_dlpack(&managed, 0, NULL), "tensor_out is NULL");
  REFUSED(tc_from_dlpack(&managed, TC_FLAG_THOROUGH, &tensor), "flags");
  REFUSED(tc_to_dlpack(tensor, 1, &out), "flags");
  REFUSED(tc_to_dlpack(tensor, 0, NULL), "managed_out is NULL");
  DELETE(tensor);
  REFUSED(tc_to_dlpack(tensor, 0, &out), "deleted");
  CHECK(num_deletions == 0 && out == NULL);
}

TEST(every_datatype_has_dlpacks_code_and_comes_back) {
  const uint8_t codes[] = {kDLBool, kDLUInt,  kDLUInt,   kDLUInt,  kDLUInt,  kDLInt,     kDLInt,    kDLInt,
                           kDLInt,  kDLFloat, kDLBfloat, kDLFloat, kDLFloat, kDLComplex, kDLComplex};
  for (tc_datatype datatype = tc_datatype_bool; datatype <= tc_datatype_complex128; datatype++) {
    tc_tensor_t tensor = new_tensor(datatype, DIMS(1));
    DLManagedTensorVersioned* managed = exported(tensor);
    DLDataType dtype = managed->dl_tensor.dtype;
    CHECK(dtype.code == codes[datatype - 1] && dtype.bits == 8 * info_of(tensor).storage_size && dtype.lanes == 1);
    tc_tensor_t back = imported(managed);
    CHECK(info_of(back).datatype == datatype);
    DELETE(tensor, back);
  }
}

TEST(strides_survive_the_way_out_and_in) {
  tc_tensor_t base = counting(DIMS(8)), view = view_of(base, DIMS(1, 3), LIST(7, 1), 2);
  DLManagedTensorVersioned* managed = exported(view);
  CHECK(managed->version.major == 1 && managed->flags == 0);
  CHECK(managed->dl_tensor.data == floats_of(base) + 2 && managed->dl_tensor.byte_offset == 0);
  DELETE(base, view);
  tc_tensor_t back = imported(managed);
  CHECK(HAS_SHAPE(back, 1, 3) && HAS_STRIDES(back, 7, 1) && STARTS_WITH(back, float, 2, 3, 4));
  DELETE(back);
}

TEST(a_negative_stride_is_taken_where_it_is_never_stepped_along) {
  DLManagedTensorVersioned row = produce(2, ARRAY(1, 3), ARRAY(-3, 2)), empty = produce(2, ARRAY(0, 3), ARRAY(3, -1));
  DLManagedTensorVersioned mirrored = produce(2, ARRAY(1, 3), ARRAY(-3, -1));
  tc_tensor_t one = imported(&row), none = imported(&empty), refused = NULL;
  CHECK(HAS_SHAPE(one, 1, 3) && HAS_STRIDES(one, 3, 2) && HAS_SHAPE(none, 0, 3) && HAS_STRIDES(none, 3, 1));
  FAILS(tc_from_dlpack(&mirrored, 0, &refused), unsupported_parameter, "negative stride");
  DELETE(one, none);
}

TEST(an_export_pins_the_bytes_and_keeps_its_own_layout) {
  tc_tensor_t tensor = counting(DIMS(2, 3));
  DLManagedTensorVersioned* managed = exported(tensor);
  FAILS(tc_resize(tensor, DIMS(100000), tc_memory_format_default), invalid_state, "pinned");
  OK(tc_resize(tensor, DIMS(4), tc_memory_format_default));
  CHECK(managed->dl_tensor.ndim == 2 && managed->dl_tensor.shape[1] == 3 && managed->dl_tensor.strides[0] == 3);
  managed->deleter(managed);
  OK(tc_resize(tensor, DIMS(100000), tc_memory_format_default));
  DELETE(tensor);
}

TEST(read_only_is_kept_and_passed_on) {
  DLManagedTensorVersioned managed = produce(1, ARRAY(8), NULL);
  managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  tc_tensor_t tensor = imported(&managed);
  CHECK(info_of(tensor).flags & TC_FLAG_READ_ONLY);
  FAILS(tc_fill(tensor, tc_scalar_int(9), 0, NULL), invalid_state, "read-only");
  DLManagedTensorVersioned* out = exported(tensor);
  CHECK(out->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
  out->deleter(out);
  DLManagedTensor* unversioned = NULL;
  FAILS(tc_to_dlpack_unversioned(tensor, 0, &unversioned), invalid_state, "read-only");
  DELETE(tensor);
  CHECK(num_deletions == 1 && unversioned == NULL);
}

TEST(other_devices_are_described_and_never_read) {
  DLManagedTensorVersioned managed = produce(1, ARRAY(3), NULL);
  managed.dl_tensor.data = (void*)0x1000;
  managed.dl_tensor.byte_offset = 16;
  for (int is_handle = 0; is_handle < 2; is_handle++) {
    managed.dl_tensor.device = (DLDevice){is_handle ? kDLOpenCL : kDLCUDA, 5};
    tc_tensor_t tensor = imported(&managed);
    FAILS(tc_fill(tensor, tc_scalar_int(9), 0, NULL), unsupported_parameter, "CPU");
    DLManagedTensorVersioned* out = exported(tensor);
    CHECK(out->dl_tensor.device.device_type == managed.dl_tensor.device.device_type);
    CHECK(out->dl_tensor.device.device_id == 5);
    CHECK(out->dl_tensor.data == (void*)(uintptr_t)(is_handle ? 0x1000 : 0x1010));
    CHECK(out->dl_tensor.byte_offset == (is_handle ? 16 : 0));
    out->deleter(out);
    DELETE(tensor);
  }
}

TEST(the_unversioned_struct_goes_in_and_out) {
  DLManagedTensor managed = {produce(2, ARRAY(2, 2), ARRAY(1, 4)).dl_tensor, NULL, count_unversioned_deletion};
  DLManagedTensor* out = NULL;
  tc_tensor_t tensor = NULL;
  OK(tc_from_dlpack_unversioned(&managed, TC_FLAG_STATIC_SHAPE, &tensor));
  FAILS(tc_resize(tensor, DIMS(1), tc_memory_format_default), invalid_state, "static");
  OK(tc_to_dlpack_unversioned(tensor, 0, &out));
  DELETE(tensor);
  CHECK(out->dl_tensor.data == values && out->dl_tensor.strides[1] == 4 && num_deletions == 0);
  out->deleter(out);
  CHECK(num_deletions == 1);
}

TEST(a_borrowed_dltensor_is_copied_but_its_bytes_are_not) {
  DLTensor source = produce(1, ARRAY(4), ARRAY(2)).dl_tensor;
  tc_tensor_t tensor = NULL;
  OK(tc_wrap_dltensor(&source, TC_FLAG_READ_ONLY, &tensor));
  source.shape[0] = source.strides[0] = -1;
  CHECK(floats_of(tensor) == values && HAS_SHAPE(tensor, 4) && HAS_STRIDES(tensor, 2));
  CHECK(info_of(tensor).storage_size == 28 && (info_of(tensor).flags & TC_FLAG_READ_ONLY));
  DELETE(tensor);
}

static void delete_context_tensor(DLManagedTensorVersioned* self) {
  DELETE(self->manager_ctx, counting(DIMS(2)));
  num_deletions++;
}

TEST(a_deleter_may_call_the_library) {
  for (int by_set_storage = 0; by_set_storage < 2; by_set_storage++) {
    DLManagedTensorVersioned managed = produce(1, ARRAY(3), NULL);
    managed.deleter = delete_context_tensor;
    managed.manager_ctx = counting(DIMS(3));
    tc_tensor_t tensor = imported(&managed);
    if (by_set_storage) {
      // The deleter deletes the very tensor that this call is changing.
      DELETE(managed.manager_ctx);
      managed.manager_ctx = tensor;
      tc_storage_t storage = NULL;
      tc_layout layout = info_of(tensor).layout;
      OK(tc_create_storage(12, NULL, 0, &storage));
      OK(tc_set_storage(tensor, storage, &layout));
      OK(tc_delete_storage(storage));
    } else {
      DELETE(tensor);
    }
    CHECK(num_deletions == 1);
  }
}

TEST(a_long_chain_of_exchanges_unwinds_in_a_bounded_stack) {
  DLManagedTensorVersioned managed = produce(1, ARRAY(8), NULL);
  tc_tensor_t tensor = imported(&managed);
  for (int round = 0; round < 100000; round++) {
    tc_tensor_t next = imported(exported(tensor));
    DELETE(tensor);
    tensor = next;
  }
  CHECK(floats_of(tensor) == values && num_deletions == 0);
  DELETE(tensor);
  CHECK(num_deletions == 1);
}
