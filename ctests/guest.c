// The library as a guest in the host's process: its floating-point mode, its forks and its memory.
#define _GNU_SOURCE
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#ifdef __linux__
#include <sys/wait.h>
#endif

#include "lists.h"

// Flips the bit that flushes subnormal results to zero. False on a processor that this does not know.
static bool toggle_flushing(void) {
#if defined(__SSE__)
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() ^ 1 << 15);
#elif defined(__aarch64__)
  uint64_t word;
  __asm__ volatile("mrs %0, fpcr\n eor %0, %0, 1 << 24\n msr fpcr, %0" : "=r"(word));
#elif defined(__ARM_PCS_VFP)
  uint32_t word;
  __asm__ volatile("vmrs %0, fpscr\n eor %0, %0, #1 << 24\n vmsr fpscr, %0" : "=r"(word));
#else
  return false;
#endif
  return true;
}

static bool is_flushing(void) {
  volatile float small = 1e-30f, smaller = 1e-10f, product = small * smaller;
  return product == 0;
}

static bool rounds_up(void) {
  volatile float one = 1, small = 1e-20f, sum = one + small;
  return sum > 1;
}

typedef struct modes {
  atomic_int num_arrived, num_flushing, num_rounding_up;
} modes;

// Neither task ends before the other starts, so a worker must take one.
static void note_mode(void* context, size_t index) {
  modes* seen = context;
  (void)index;
  seen->num_flushing += is_flushing();
  seen->num_rounding_up += rounds_up();
  for (seen->num_arrived++; seen->num_arrived < 2;) sched_yield();
}

static bool both_threads_have(tc_threadpool_t pool, bool flushing, bool rounding_up) {
  modes seen = {0};
  OK(tc_parallel_for(2, note_mode, &seen, 0, pool));
  return seen.num_flushing == 2 * flushing && seen.num_rounding_up == 2 * rounding_up;
}

#define REQUIRE_FLUSHING()                                      \
  bool can_flush = toggle_flushing() && is_flushing();          \
  toggle_flushing();                                            \
  if (!can_flush) SKIP("subnormals cannot be flushed here")

TEST(a_pool_works_in_the_mode_of_each_call_and_not_that_of_its_making) {
  REQUIRE_FLUSHING();
  for (int made_flushing = 0; made_flushing < 2; made_flushing++) {
    tc_threadpool_t pool = NULL;
    if (made_flushing) toggle_flushing();
    OK(tc_create_threadpool(2, 0, &pool));
    if (!made_flushing) toggle_flushing();
    CHECK(both_threads_have(pool, true, false));
    toggle_flushing();
    CHECK(both_threads_have(pool, false, false));
    fesetround(FE_UPWARD);
    CHECK(both_threads_have(pool, false, true));
    fesetround(FE_TONEAREST);
    OK(tc_delete_threadpool(pool));
  }
}

typedef struct errand {
  tc_task_fn task;
  void* task_context;
  bool flushes;
} errand;

static void* run_errand(void* context) {
  errand* given = context;
  if (is_flushing() != given->flushes) toggle_flushing();
  given->task(given->task_context, 0);
  CHECK(is_flushing() == given->flushes);
  return NULL;
}

// All the work is done by a thread of the host's whose mode is not the caller's.
static void run_in_other_mode(void* context, size_t count, tc_task_fn task, void* task_context) {
  (void)context, (void)count;
  pthread_t thread;
  errand work = {task, task_context, !is_flushing()};
  CHECK(!pthread_create(&thread, NULL, run_errand, &work) && !pthread_join(thread, NULL));
}

TEST(subnormal_products_have_the_bits_of_the_call_without_a_pool) {
  REQUIRE_FLUSHING();
  enum { LENGTH = 1 << 18 };
  tc_threadpool_t pool = NULL;
  OK(tc_wrap_threadpool(2, run_in_other_mode, NULL, 0, &pool));
  tc_tensor_t a = filled(tc_datatype_fp32, DIMS(LENGTH), 1e-30), b = filled(tc_datatype_fp32, DIMS(LENGTH), 1e-10);
  tc_tensor_t alone = counting(DIMS(0)), shared = counting(DIMS(0));
  for (int flushing = 0; flushing < 2; flushing++, toggle_flushing()) {
    OK(tc_binary(tc_binary_op_multiply, a, b, alone, 0, NULL));
    OK(tc_binary(tc_binary_op_multiply, a, b, shared, 0, pool));
    CHECK(STARTS_WITH(alone, float, 0) == flushing);
    CHECK(!memcmp(floats_of(alone), floats_of(shared), LENGTH * sizeof(float)));
  }
  OK(tc_delete_threadpool(pool));
  DELETE(a, b, alone, shared);
}

#ifdef __linux__
static atomic_bool is_over;

// More tensors than a thread keeps slots for, so that it takes those of others too.
static bool make_and_delete_tensors(void) {
  tc_tensor_t tensors[100];
  bool worked = tc_delete_tensor((tc_tensor_t)4) == tc_status_invalid_parameter;
  for (size_t index = 0; index < 100; index++) worked &= !tc_create_tensor(tc_datatype_fp32, DIMS(0), NULL, &tensors[index]);
  for (size_t index = 0; index < 100; index++) worked &= !tc_delete_tensor(tensors[index]);
  return worked;
}

static void* churn(void* unused) {
  while (!is_over) CHECK(make_and_delete_tensors());
  return unused;
}

TEST(the_child_of_a_fork_makes_tensors_whatever_other_threads_were_doing) {
  if (is_instrumented()) SKIP("the tool's own allocator may hang in the child");
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, churn, NULL));
  int status = 0;
  for (int round = 0; round < 200 && status == 0; round++) {
    pid_t child = fork();
    if (child == 0) {
      set_deadline(20);
      tc_tensor_t tensor;
      bool worked = make_and_delete_tensors();
      for (int count = 0; count < 500; count++) worked &= !tc_create_tensor(tc_datatype_fp32, DIMS(0), NULL, &tensor);
      _exit(!worked);
    }
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
  }
  is_over = true;
  pthread_join(thread, NULL);
}

static long resident_mib(void) {
  long num_pages = 0;
  FILE* file = fopen("/proc/self/statm", "r");
  CHECK(file && fscanf(file, "%*d %ld", &num_pages) == 1 && !fclose(file));
  return num_pages * (sysconf(_SC_PAGESIZE) / 1024) / 1024;
}

TEST(tensors_that_have_grown_keep_about_their_size_resident) {
  if (is_instrumented()) SKIP("the tool's own memory would count");
  tc_tensor_t tensors[100];
  long before = resident_mib();
  for (size_t index = 0; index < 100; index++) {
    tensors[index] = new_tensor(tc_datatype_uint8, DIMS(1));
    OK(tc_resize(tensors[index], DIMS(1 << 20), tc_memory_format_default));
    memset(info_of(tensors[index]).data, 1, 1 << 20);
  }
  long growth = resident_mib() - before;
  CHECK(growth >= 90 && growth <= 115);
  delete_tensors(100, tensors);
}
#endif
