// DLPack's devices: those whose `data` is a handle, and those whose memory is the CPU's.
#include "dlpack_types.h"
#include "tensors.h"

enum { CUDA_HOST = 3, ROCM = 10, ROCM_HOST = 11, CUDA_MANAGED = 13, WEBGPU = 15 };

static DLTensor four_floats(void* data, int32_t device_type, uint64_t byte_offset) {
  static int64_t shape[] = {4};
  return (DLTensor){data, {device_type, 0}, 1, {kDLFloat, 32, 1}, shape, NULL, byte_offset};
}

TEST(an_opaque_handle_is_neither_checked_nor_added_to) {
  const uintptr_t handles[] = {5, 8, UINTPTR_MAX};
  for (size_t index = 0; index < 3; index++) {
    void* handle = (void*)handles[index];
    DLTensor source = four_floats(handle, WEBGPU, 16);
    tc_tensor_t tensor = NULL;
    DLManagedTensorVersioned* managed = NULL;
    OK(tc_wrap_dltensor(&source, 0, &tensor));
    CHECK(info_of(tensor).data == handle && info_of(tensor).layout.offset == 4);
    tc_tensor_t view = view_of(tensor, DIMS(2), LIST(1), 6);
    OK(tc_to_dlpack(view, 0, &managed));
    CHECK(managed->dl_tensor.data == handle && managed->dl_tensor.byte_offset == 24);
    managed->deleter(managed);
    DELETE(tensor, view);
  }
}

TEST(a_storage_may_be_an_opaque_handle_too) {
  tc_allocator owner = {.struct_size = sizeof owner, .device = {WEBGPU, 0}};
  tc_tensor_t tensor = wrapping((float*)(uintptr_t)5, 4, &owner, 0);
  tc_storage_t storage = NULL;
  OK(tc_get_tensor_storage(tensor, &storage));
  OK(tc_rebind_storage(storage, (void*)7, 16));
  CHECK(info_of(tensor).data == (void*)7);
  OK(tc_delete_storage(storage));
  DELETE(tensor);
}

TEST(a_devices_address_is_still_checked) {
  DLTensor source = four_floats((void*)5, kDLCUDA, 0);
  tc_tensor_t tensor = NULL;
  REFUSED(tc_wrap_dltensor(&source, 0, &tensor), "align");
}

TEST(a_gpus_host_memory_is_computed_on_and_its_own_is_not) {
  const int32_t types[] = {CUDA_HOST, ROCM_HOST, kDLCUDA, ROCM, CUDA_MANAGED};
  for (size_t index = 0; index < 5; index++) {
    float values[4] = {0};
    DLTensor source = four_floats(values, types[index], 0);
    tc_tensor_t tensor = NULL;
    OK(tc_wrap_dltensor(&source, 0, &tensor));
    bool is_host = index < 2;
    CHECK(tc_fill(tensor, tc_scalar_int(3), 0, NULL) == (is_host ? tc_status_success : tc_status_unsupported_parameter));
    CHECK(values[3] == 3 * is_host && info_of(tensor).device.type == types[index]);
    DELETE(tensor);
  }
}
