// Counts the whole process's allocations, and fails them on demand, by standing in for the system's functions.
#ifndef HEAP_H
#define HEAP_H

#include <errno.h>
#include <limits.h>

#include "check.h"

static _Atomic long num_heap_calls, num_heap_blocks, num_heap_failures;
// This thread's allocations from the first to the last of these numbers fail.
static _Thread_local long heap_call_number, first_heap_failure, last_heap_failure;
// Larger requests fail.
__attribute__((unused)) static size_t heap_size_limit = SIZE_MAX;
// Makes unspecified bytes the same from run to run.
__attribute__((unused)) static bool heap_is_zeroed;

// The sanitizer's own start calls these, before it can check anything.
#define UNCHECKED __attribute__((no_sanitize_address, unused))

UNCHECKED static bool is_refused(size_t size) {
  num_heap_calls++;
  long number = ++heap_call_number;
  if (size <= heap_size_limit && (number < first_heap_failure || number > last_heap_failure)) return false;
  num_heap_failures++;
  errno = ENOMEM;
  return true;
}

UNCHECKED static void* new_block(void* data, size_t size) {
  num_heap_blocks += data != NULL;
  return data && heap_is_zeroed ? memset(data, 0, size) : data;
}

#ifdef _WIN32
#include "heap_windows.h"
#elif defined(__linux__) && !defined(__ANDROID__) && !defined(__SANITIZE_THREAD__)
#include <sys/syscall.h>

long syscall(long number, ...);

#ifdef __GLIBC__
#ifdef __SANITIZE_ADDRESS__
#define REAL_HEAP(function) __interceptor_##function
#else
#define REAL_HEAP(function) __libc_##function
#endif
void* REAL_HEAP(malloc)(size_t size);
void* REAL_HEAP(calloc)(size_t count, size_t size);
void* REAL_HEAP(realloc)(void* data, size_t size);
void* REAL_HEAP(memalign)(size_t alignment, size_t size);
void REAL_HEAP(free)(void* data);
#else
#include "heap_musl.h"
#endif

#ifdef SYS_mmap2
#undef SYS_mmap
#define SYS_mmap SYS_mmap2
#endif

UNCHECKED void* malloc(size_t size) { return is_refused(size) ? NULL : new_block(REAL_HEAP(malloc)(size), size); }

UNCHECKED void* calloc(size_t count, size_t size) {
  return is_refused(count * size) ? NULL : new_block(REAL_HEAP(calloc)(count, size), 0);
}

UNCHECKED void* realloc(void* data, size_t size) {
  return !data ? malloc(size) : is_refused(size) ? NULL : REAL_HEAP(realloc)(data, size);
}

UNCHECKED int posix_memalign(void** data_out, size_t alignment, size_t size) {
  bool refused = is_refused(size > alignment ? size : alignment);
  *data_out = refused ? NULL : new_block(REAL_HEAP(memalign)(alignment, size), size);
  return *data_out ? 0 : ENOMEM;
}

UNCHECKED void free(void* data) {
  num_heap_blocks -= data != NULL;
  REAL_HEAP(free)(data);
}

// The library maps its large blocks. The C library's own mappings do not come through here.
UNCHECKED void* mmap(void* address, size_t size, int access, int flags, int file, long offset) {
  long mapped = is_refused(size) ? -1 : syscall(SYS_mmap, address, size, (long)access, (long)flags, (long)file, offset);
  num_heap_blocks += mapped != -1;
  return (void*)mapped;
}

UNCHECKED void* mremap(void* address, size_t old_size, size_t size, int flags, ...) {
  return (void*)(is_refused(size) ? -1 : syscall(SYS_mremap, address, old_size, size, (long)flags));
}

UNCHECKED int munmap(void* address, size_t size) {
  num_heap_blocks--;
  return (int)syscall(SYS_munmap, address, size);
}
#endif

// Fails this thread's `number`th allocation from now, and with `for_good` all that follow it.
static inline void fail_allocation(long number, bool for_good) {
  num_heap_failures = 0;
  first_heap_failure = heap_call_number + number;
  last_heap_failure = for_good ? LONG_MAX : first_heap_failure;
}

static inline void stop_failing(void) { last_heap_failure = 0; }

// On some systems a thread's first failure allocates this.
static inline void make_room_for_messages(void) { REFUSED(tc_reserve_storage(NULL, 1), "NULL"); }

// False under valgrind, ThreadSanitizer or another system, where the count stays at 0.
static inline bool heap_is_counted(void) {
  make_room_for_messages();
  long before = num_heap_calls;
  tc_storage_t storage = NULL;
  OK(tc_create_storage(4096, NULL, 0, &storage));
  OK(tc_delete_storage(storage));
  return num_heap_calls > before;
}

#define REQUIRE_HEAP_COUNT() \
  if (!heap_is_counted()) SKIP("malloc cannot be counted here")

#endif
