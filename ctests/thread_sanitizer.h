// What tools/test-c puts in front of a test that runs under ThreadSanitizer.
#include <string.h>

// Rust's code calls these, which GCC's runtime knows only by their plain names.
void* __tsan_memcpy(void* to, const void* from, size_t size) { return memcpy(to, from, size); }
void* __tsan_memmove(void* to, const void* from, size_t size) { return memmove(to, from, size); }
void* __tsan_memset(void* to, int byte, size_t size) { return memset(to, byte, size); }

const char* __tsan_default_suppressions(void) {
  // Element values are the caller's to synchronise, and races.c does not, on purpose.
  return "race:src/kernels/\nrace:src/loops/flat.rs\nrace:host_kernel\nrace:host_run\n"
         // The last drop of an Arc is ordered by a fence, and the sanitizer does not see fences.
         "race:drop_slow\n";
}
