// The C tests' harness. Each file includes it once, defines TESTs, and is a program of its own.
#ifndef CHECK_H
#define CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensorcore.h>
#ifdef _WIN32
#include <malloc.h>
#else
#include <unistd.h>
#endif

#define HAS_64_BITS (SIZE_MAX > UINT32_MAX)
// The one of two values, or texts of a message, that suits the width of a pointer.
#if HAS_64_BITS
#define BY_WIDTH(for_64_bits, for_32_bits) for_64_bits
#else
#define BY_WIDTH(for_64_bits, for_32_bits) for_32_bits
#endif

#ifdef _WIN32
static inline void* aligned_block(size_t size, size_t alignment) { return _aligned_malloc(size, alignment); }
static inline void free_aligned_block(void* data) { _aligned_free(data); }
#else
#ifndef __cplusplus
int posix_memalign(void** data_out, size_t alignment, size_t size);
#endif
static inline void* aligned_block(size_t size, size_t alignment) {
  void* data = NULL;
  return posix_memalign(&data, alignment, size) ? NULL : data;
}
static inline void free_aligned_block(void* data) { free(data); }
#endif

// In every field. On 32-bit Arm a shape has padding, whose bytes may be anything.
static inline bool are_same_layouts(const tc_layout* a, const tc_layout* b) {
  return a->shape.num_dims == b->shape.num_dims && !memcmp(a->shape.dims, b->shape.dims, sizeof a->shape.dims) &&
         !memcmp(a->strides, b->strides, sizeof a->strides) && a->offset == b->offset;
}

// Whether a sanitizer or valgrind is watching, which changes the use of memory and of the stack.
static inline bool is_instrumented(void) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  return true;
#else
  return getenv("LD_PRELOAD") && strstr(getenv("LD_PRELOAD"), "vgpreload");
#endif
}

// Ends a test that hangs, unless it is called again with 0. On Windows that is left to ctest.
static inline void set_deadline(unsigned seconds) {
#ifdef _WIN32
  (void)seconds;
#else
  alarm(seconds);
#endif
}

#ifdef __cplusplus
#include <atomic>
#define ATOMIC_INT std::atomic<int>
#else
#define ATOMIC_INT _Atomic int
#endif

typedef struct test {
  const char* name;
  void (*run)(void);
  struct test* next;
} test;

static test* first_test;
__attribute__((unused)) static test** last_test = &first_test;
static ATOMIC_INT num_failed_checks;
__attribute__((unused)) static const char* reason_to_skip;

#define TEST(name)                                                  \
  static void name(void);                                           \
  __attribute__((constructor)) static void register_##name(void) { \
    static test entry = {#name, name, NULL};                        \
    *last_test = &entry;                                            \
    last_test = &entry.next;                                        \
  }                                                                 \
  static void name(void)

static inline void check_at(const char* file, int line, const char* text, bool holds) {
  if (holds) return;
  printf("%s:%d: not true: %s\n", file, line, text);
  num_failed_checks++;
}

static inline void check_status_at(const char* file, int line, const char* call, tc_status status,
                                   tc_status expected, const char* message) {
  if (status == expected && strstr(tc_get_last_error(), message)) return;
  printf("%s:%d: %s\n  gave %s, not %s with \"%s\"\n  last error: %s\n", file, line, call,
         tc_status_name(status), tc_status_name(expected), message, tc_get_last_error());
  num_failed_checks++;
}

#define CHECK(...) check_at(__FILE__, __LINE__, #__VA_ARGS__, (__VA_ARGS__))
// The call returns tc_status_<status>, and the last error contains `message`.
#define FAILS(call, status, message) check_status_at(__FILE__, __LINE__, #call, call, tc_status_##status, message)
#define REFUSED(call, message) check_status_at(__FILE__, __LINE__, #call, call, tc_status_invalid_parameter, message)
#define OK(call) check_status_at(__FILE__, __LINE__, #call, call, tc_status_success, "")
// Ends a test that cannot work here, and says so.
#define SKIP(reason)         \
  do {                       \
    reason_to_skip = reason; \
    return;                  \
  } while (0)

#ifndef FUZZING
// With an argument, runs only the tests whose names contain it.
int main(int argc, char** argv) {
  int passed = 0, failed = 0, skipped = 0;
  setvbuf(stdout, NULL, _IONBF, 0);
  for (test* entry = first_test; entry; entry = entry->next) {
    if (argc > 1 && !strstr(entry->name, argv[1])) continue;
    int before = num_failed_checks;
    reason_to_skip = NULL;
    entry->run();
    if (num_failed_checks != before) {
      printf("FAILED %s\n", entry->name);
      failed++;
    } else if (reason_to_skip) {
      printf("SKIPPED %s: %s\n", entry->name, reason_to_skip);
      skipped++;
    } else {
      passed++;
    }
  }
  printf("%d passed, %d failed, %d skipped\n", passed, failed, skipped);
  return failed == 0 && passed + skipped > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
#endif

#endif
