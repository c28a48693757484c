// Shapes, views, bounds and growth for memory on an accelerator, whose bytes the library never reads.
#include "../check.h"

enum { DEVICE_CUDA = 2 };  // DLPack's number

// Stands in for a driver. Its addresses are not mapped, so reading one would crash.
typedef struct driver {
  uintptr_t next_address;
  int num_blocks;
} driver;

static void* allocate(void* context, size_t size, size_t alignment) {
  driver* driver = context;
  uintptr_t address = (driver->next_address + alignment - 1) & ~(alignment - 1);
  driver->next_address = address + size;
  driver->num_blocks++;
  return (void*)address;
}

static void deallocate(void* context, void* data, size_t size, size_t alignment) {
  (void)data, (void)size, (void)alignment;
  ((driver*)context)->num_blocks--;
}

// Only the host can copy on the device, so growth needs this function.
static void* reallocate(void* context, void* data, size_t old_size, size_t new_size, size_t alignment) {
  void* grown = allocate(context, new_size, alignment);
  // A real one copies `old_size` bytes from `data` to `grown` here.
  deallocate(context, data, old_size, alignment);
  return grown;
}

int main(void) {
  driver driver = {.next_address = 0x1000};
  tc_allocator allocator = {
      .struct_size = sizeof allocator,
      .context = &driver,
      .allocate = allocate,
      .reallocate = reallocate,
      .deallocate = deallocate,
      .device = {DEVICE_CUDA, 0},
      .alignment = 256,
  };
  tc_tensor_options options = {.struct_size = sizeof options, .allocator = &allocator};
  tc_tensor_t matrix, row;
  check(tc_create_tensor(tc_datatype_fp16, 2, (int64_t[]){4, 64}, &options, &matrix));
  tc_layout layout = describe(matrix).layout;
  check(tc_layout_select(&layout, 0, 3, &layout));
  check(tc_create_view(matrix, &layout, 0, &row));

  // The view follows the growth. Its address and strides are what the host's kernel launch needs.
  check(tc_resize(matrix, 2, (int64_t[]){32, 64}, tc_memory_format_default));
  EXPECT((uintptr_t)describe(row).data == (uintptr_t)describe(matrix).data + 3 * 64 * 2);
  EXPECT(tc_fill(row, tc_scalar_int(0), 0, NULL) == tc_status_unsupported_parameter);

  check(tc_delete_tensor(row));
  check(tc_delete_tensor(matrix));
  EXPECT(driver.num_blocks == 0);
  return EXIT_SUCCESS;
}
