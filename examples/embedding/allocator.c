// Tensors on the host's allocator, with room behind them for kernels that read past the end.
#include "../check.h"

typedef struct heap {
  _Atomic size_t bytes_in_use;  // any thread may allocate or free
} heap;

static void* allocate(void* context, size_t size, size_t alignment) {
  void* data;
  if (posix_memalign(&data, alignment, size)) return NULL;
  ((heap*)context)->bytes_in_use += size;
  return data;
}

static void deallocate(void* context, void* data, size_t size, size_t alignment) {
  (void)alignment;
  ((heap*)context)->bytes_in_use -= size;
  free(data);
}

int main(void) {
  heap heap = {0};
  tc_allocator allocator = {
      .struct_size = sizeof allocator,
      .context = &heap,
      .allocate = allocate,
      .deallocate = deallocate,
      .tail_padding = 16,
  };
  tc_tensor_options options = {.struct_size = sizeof options, .allocator = &allocator};
  tc_tensor_t tensor;
  check(tc_create_tensor(tc_datatype_fp32, 2, (int64_t[]){4, 8}, &options, &tensor));
  check(tc_fill(tensor, tc_scalar_float(1.5), 0, NULL));
  EXPECT(heap.bytes_in_use == 4 * 8 * sizeof(float) + 16);

  // Growth goes back to the same allocator, and keeps the values.
  check(tc_resize(tensor, 2, (int64_t[]){100, 8}, tc_memory_format_default));
  EXPECT(heap.bytes_in_use >= 100 * 8 * sizeof(float) + 16 && ((float*)describe(tensor).data)[31] == 1.5f);

  check(tc_delete_tensor(tensor));
  EXPECT(heap.bytes_in_use == 0);
  return EXIT_SUCCESS;
}
