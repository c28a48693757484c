// Which of the host's signal handlers run on the built-in pool's threads.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

#include "lists.h"

#ifdef _WIN32
TEST(workers_take_their_own_faults_and_no_other_signal) { SKIP("Windows has no signal masks"); }
#else
typedef struct probe {
  pthread_t caller;
  atomic_flag is_claimed;
  atomic_bool has_mask;
  sigset_t mask;
} probe;

// The caller stays in its first chunk, so that a worker must take another.
static tc_status read_a_workers_mask(void* context, const tc_chunk* chunk) {
  probe* seen = context;
  (void)chunk;
  if (!pthread_equal(pthread_self(), seen->caller) && !atomic_flag_test_and_set(&seen->is_claimed)) {
    pthread_sigmask(SIG_SETMASK, NULL, &seen->mask);
    seen->has_mask = true;
  }
  while (!seen->has_mask) sched_yield();
  return tc_status_success;
}

TEST(workers_take_their_own_faults_and_no_other_signal) {
  tc_tensor_t tensor = new_tensor(tc_datatype_uint8, DIMS(1 << 20));
  tc_threadpool_t pool = NULL;
  tc_foreach_plan_t plan = NULL;
  probe seen = {.caller = pthread_self(), .is_claimed = ATOMIC_FLAG_INIT};
  OK(tc_create_threadpool(2, 0, &pool));
  OK(tc_create_foreach_plan(LISTS(TENSORS(tensor)), 0, 0, &plan));
  OK(tc_foreach_plan_run(plan, read_a_workers_mask, &seen, 0, 0, pool));
  CHECK(!sigismember(&seen.mask, SIGSEGV) && !sigismember(&seen.mask, SIGBUS) && !sigismember(&seen.mask, SIGFPE));
  CHECK(sigismember(&seen.mask, SIGINT) && sigismember(&seen.mask, SIGTERM) && sigismember(&seen.mask, SIGCHLD));
  OK(tc_delete_foreach_plan(plan));
  OK(tc_delete_threadpool(pool));
  DELETE(tensor);
}
#endif
