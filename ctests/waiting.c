// A thread that must wait for another's lock sleeps, needs no memory for that, and gets its turn.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "heap.h"
#include "host.h"
#include "tensors.h"

#ifndef __linux__
TEST(waiters_sleep_and_get_their_turn) { SKIP("it needs Linux's affinity and counts of context switches"); }
#else
#include <sys/resource.h>
#include <sys/wait.h>

static tc_tensor_t x, w, copy_of_w;
static atomic_long num_products;
static atomic_bool is_over;

static void* multiply_in_a_loop(void* unused) {
  for (; !is_over; num_products++) OK(tc_binary(tc_binary_op_multiply, x, w, x, 0, NULL));
  return unused;
}

static void ask_for_info(void) { info_of(w); }
static void lock_three_tensors(void) { OK(tc_binary(tc_binary_op_add, w, x, copy_of_w, 0, NULL)); }

// The scheduler may stop the asker for its own reasons, so a few asks may be late.
static bool is_seldom_overtaken(void (*ask)(void)) {
  int num_late = 0;
  for (int round = 0; round < 100; round++) {
    usleep(200);
    long before = num_products;
    ask();
    num_late += num_products - before > 4;
  }
  if (num_late > 25) printf("%d of 100 asks were overtaken\n", num_late);
  return num_late <= 25;
}

TEST(on_one_core_a_waiter_is_not_overtaken_by_a_thread_that_locks_in_a_loop) {
  if (is_instrumented()) SKIP("the tool has a scheduler of its own");
  cpu_set_t allowed, one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  CHECK(!sched_getaffinity(0, sizeof allowed, &allowed) && !sched_setaffinity(0, sizeof one, &one));
  x = counting(DIMS(768)), w = counting(DIMS(768)), copy_of_w = counting(DIMS(768));
  OK(tc_fill(w, tc_scalar_int(1), 0, NULL));
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, multiply_in_a_loop, NULL));
  while (num_products == 0) usleep(200);
  CHECK(is_seldom_overtaken(ask_for_info));
  CHECK(is_seldom_overtaken(lock_three_tensors));
  is_over = true;
  CHECK(!pthread_join(thread, NULL) && !sched_setaffinity(0, sizeof allowed, &allowed));
  DELETE(x, w, copy_of_w);
}

enum { NUM_WAITERS = 8 };

typedef struct queue {
  ledger record;
  tc_storage_t storage;
  pthread_t waiters[NUM_WAITERS];
  atomic_int num_arrived;
  atomic_long most_sleeps;
  void (*meanwhile)(void);
} queue;

static void* wait_without_memory(void* context) {
  queue* line = context;
  struct rusage before, after;
  getrusage(RUSAGE_THREAD, &before);
  fail_allocation(1, true);
  line->num_arrived++;
  OK(tc_reserve_storage(line->storage, 16));
  stop_failing();
  getrusage(RUSAGE_THREAD, &after);
  if (after.ru_nvcsw - before.ru_nvcsw > line->most_sleeps) line->most_sleeps = after.ru_nvcsw - before.ru_nvcsw;
  return NULL;
}

// The storage is locked while this runs.
static void* allocate_slowly(void* context, size_t size, size_t alignment) {
  queue* line = context;
  for (int index = 0; index < NUM_WAITERS; index++) {
    CHECK(!pthread_create(&line->waiters[index], NULL, wait_without_memory, line));
  }
  while (line->num_arrived < NUM_WAITERS) usleep(200);
  usleep(50000);
  if (line->meanwhile) line->meanwhile();
  return ledger_allocate(&line->record, size, alignment);
}

// Returns how often a waiter woke.
static long keep_threads_waiting(void (*meanwhile)(void)) {
  queue line = {.meanwhile = meanwhile};
  tc_allocator allocator = allocator_for(&line.record);
  allocator.allocate = allocate_slowly;
  OK(tc_create_storage(0, &allocator, 0, &line.storage));
  OK(tc_reserve_storage(line.storage, 16));
  for (int index = 0; index < NUM_WAITERS; index++) CHECK(!pthread_join(line.waiters[index], NULL));
  OK(tc_delete_storage(line.storage));
  return line.most_sleeps;
}

TEST(waiters_sleep_and_need_no_memory) {
  long num_sleeps = keep_threads_waiting(NULL);
  // Polling every 50 microseconds makes it several hundred.
  CHECK(is_instrumented() || num_sleeps < 150);
}

static void wait_in_a_child(void) {
  int status = -1;
  pid_t child = fork();
  if (child == 0) {
    set_deadline(60);
    keep_threads_waiting(NULL);
    _exit(num_failed_checks != 0);
  }
  CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

TEST(threads_wait_for_each_other_in_the_child_of_a_fork_that_left_waiters_behind) {
#if defined(__x86_64__) || defined(__i386__)
  if (is_instrumented()) SKIP("the tool cannot start threads in the child");
  keep_threads_waiting(wait_in_a_child);
#else
  (void)wait_in_a_child;
  SKIP("QEMU cannot start threads in the child");
#endif
}
#endif
