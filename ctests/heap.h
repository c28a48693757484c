// Counts the whole process's heap allocations, by standing in for glibc's functions.
#ifndef HEAP_H
#define HEAP_H

#include <errno.h>

#include "check.h"

static _Atomic long num_heap_calls;

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZER_HAS_THE_HEAP
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZER_HAS_THE_HEAP
#endif

#if defined(__GLIBC__) && !defined(SANITIZER_HAS_THE_HEAP)
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* data, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

static void* counted(void* data) {
  num_heap_calls++;
  return data;
}

void* malloc(size_t size) { return counted(__libc_malloc(size)); }
void* calloc(size_t count, size_t size) { return counted(__libc_calloc(count, size)); }
void* realloc(void* data, size_t size) { return counted(__libc_realloc(data, size)); }

int posix_memalign(void** data_out, size_t alignment, size_t size) {
  *data_out = counted(__libc_memalign(alignment, size));
  return *data_out ? 0 : ENOMEM;
}
#endif

// False under valgrind, a sanitizer or another C library, where the count stays at 0.
static inline bool heap_is_counted(void) {
  long before = num_heap_calls;
  tc_storage_t storage = NULL;
  OK(tc_create_storage(4096, NULL, 0, &storage));
  OK(tc_delete_storage(storage));
  return num_heap_calls > before;
}

#define REQUIRE_HEAP_COUNT() \
  if (!heap_is_counted()) SKIP("malloc cannot be counted here")

#endif
