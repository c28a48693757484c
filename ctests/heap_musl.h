// Part of heap.h. musl has no second name for its allocator, and wants it replaced as a whole or not
// at all. This one keeps a list of free blocks for each power of two.
#include <stdatomic.h>

#define REAL_HEAP(function) binned_##function

typedef struct binned_block {
  struct binned_block* next;
  size_t bin, size;
} binned_block;

static binned_block* free_blocks[64];
static atomic_flag bins_are_held = ATOMIC_FLAG_INIT;

static void hold_bins(void) {
  while (atomic_flag_test_and_set(&bins_are_held)) syscall(SYS_sched_yield);
}

static binned_block* binned_block_of(void* data) { return ((binned_block**)data)[-1]; }

static void* binned_memalign(size_t alignment, size_t size) {
  enum { OVERHEAD = sizeof(binned_block) + sizeof(void*), READ_WRITE = 3, PRIVATE_ANONYMOUS = 0x22 };
  if (size > SIZE_MAX / 4 || alignment > SIZE_MAX / 8) return NULL;
  size_t bin = 12;
  while ((size_t)1 << bin < size + alignment + OVERHEAD) bin++;
  hold_bins();
  binned_block* block = free_blocks[bin];
  if (block) free_blocks[bin] = block->next;
  atomic_flag_clear(&bins_are_held);
  if (!block) block = (void*)syscall(SYS_mmap, 0L, (size_t)1 << bin, (long)READ_WRITE, (long)PRIVATE_ANONYMOUS, -1L, 0L);
  if (block == (void*)-1) return NULL;
  *block = (binned_block){NULL, bin, size};
  binned_block** data = (void*)(((uintptr_t)block + OVERHEAD + alignment - 1) & -alignment);
  data[-1] = block;
  return data;
}

static void binned_free(void* data) {
  if (!data) return;
  binned_block* block = binned_block_of(data);
  hold_bins();
  block->next = free_blocks[block->bin];
  free_blocks[block->bin] = block;
  atomic_flag_clear(&bins_are_held);
}

static void* binned_malloc(size_t size) { return binned_memalign(16, size); }

static void* binned_calloc(size_t count, size_t size) {
  void* data = binned_malloc(count * size);
  return data ? memset(data, 0, count * size) : NULL;
}

static void* binned_realloc(void* data, size_t size) {
  size_t old_size = binned_block_of(data)->size;
  void* moved = binned_malloc(size);
  if (!moved) return NULL;
  memcpy(moved, data, old_size < size ? old_size : size);
  binned_free(data);
  return moved;
}
