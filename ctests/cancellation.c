// A pthread_cancel stays pending for as long as its thread is inside the library, callbacks included.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>

#include "host.h"
#include "lists.h"

#if defined(_WIN32) || defined(__ANDROID__)
TEST(a_cancellation_stays_pending) { SKIP("the system cancels no thread"); }
#else
static void (*scene)(void);
static atomic_bool has_finished;
static atomic_int num_chances;

static void* play_while_cancelled(void* unused) {
  pthread_cancel(pthread_self());
  scene();
  has_finished = true;
  pthread_testcancel();
  return unused;
}

// The thread must get through `work`, in which a callback could cancel it so often, and be cancelled then.
static void survive(void (*work)(void), int least_chances) {
  pthread_t thread;
  void* result = NULL;
  scene = work;
  has_finished = false;
  num_chances = 0;
  CHECK(!pthread_create(&thread, NULL, play_while_cancelled, NULL) && !pthread_join(thread, &result));
  CHECK(has_finished && result == PTHREAD_CANCELED && num_chances >= least_chances);
}

static void give_a_chance(void* unused) {
  (void)unused;
  num_chances++;
  pthread_testcancel();
}

static void make_and_delete_pools(void) {
  for (size_t num_threads = 0; num_threads < 4; num_threads++) {
    tc_threadpool_t pool = NULL;
    OK(tc_create_threadpool(num_threads, 0, &pool));
    OK(tc_delete_threadpool(pool));
  }
}

TEST(while_a_pool_counts_cores_and_joins_its_threads) { survive(make_and_delete_pools, 0); }

static pthread_t caller;
static atomic_bool has_worker_started;

static void keep_the_caller_waiting(void* unused, size_t index) {
  (void)unused, (void)index;
  if (!pthread_equal(pthread_self(), caller)) {
    has_worker_started = true;
    usleep(50000);
  }
  while (!has_worker_started) sched_yield();
}

static void wait_for_a_worker(void) {
  tc_threadpool_t pool = NULL;
  caller = pthread_self();
  OK(tc_create_threadpool(2, 0, &pool));
  OK(tc_parallel_for(2, keep_the_caller_waiting, NULL, 0, pool));
  OK(tc_delete_threadpool(pool));
}

TEST(while_it_waits_for_a_worker) { survive(wait_for_a_worker, 0); }

static void log_it(void* context, tc_log_level level, const char* message) {
  (void)level, (void)message;
  give_a_chance(context);
}

static void fail_with_a_log(void) {
  OK(tc_set_log_callback(log_it, NULL));
  REFUSED(tc_reserve_storage(NULL, 1), "");
  OK(tc_set_log_callback(NULL, NULL));
}

TEST(in_the_log_callback) { survive(fail_with_a_log, 1); }

static void* allocate(void* context, size_t size, size_t alignment) {
  give_a_chance(NULL);
  return ledger_allocate(context, size, alignment);
}

static void* reallocate(void* context, void* data, size_t old_size, size_t size, size_t alignment) {
  give_a_chance(NULL);
  return ledger_reallocate(context, data, old_size, size, alignment);
}

static void deallocate(void* context, void* data, size_t size, size_t alignment) {
  give_a_chance(NULL);
  ledger_deallocate(context, data, size, alignment);
}

static void use_an_allocator(void) {
  ledger record = {0};
  tc_allocator allocator = allocator_for(&record);
  allocator.allocate = allocate, allocator.reallocate = reallocate;
  allocator.deallocate = deallocate, allocator.release = give_a_chance;
  tc_storage_t storage = NULL;
  OK(tc_create_storage(8, &allocator, 0, &storage));
  OK(tc_reserve_storage(storage, 4096));
  OK(tc_delete_storage(storage));
}

TEST(in_an_allocator) { survive(use_an_allocator, 4); }

static void task(void* context, size_t index) {
  (void)index;
  give_a_chance(context);
}

static void parallel_for(void* context, size_t count, tc_task_fn run, void* task_context) {
  give_a_chance(context);
  for (size_t index = 0; index < count; index++) run(task_context, index);
}

static tc_status chunk_kernel(void* context, const tc_chunk* chunk) {
  (void)chunk;
  give_a_chance(context);
  return tc_status_success;
}

static void run_tasks(void) {
  tc_tensor_t tensor = new_tensor(tc_datatype_fp32, DIMS(1 << 19));
  tc_threadpool_t pool = NULL;
  tc_foreach_plan_t plan = NULL;
  OK(tc_parallel_for(1, task, NULL, 0, NULL));
  OK(tc_wrap_threadpool(2, parallel_for, NULL, 0, &pool));
  OK(tc_fill(tensor, tc_scalar_int(1), 0, pool));
  OK(tc_create_foreach_plan(LISTS(TENSORS(tensor)), 0, 0, &plan));
  OK(tc_foreach_plan_run(plan, chunk_kernel, NULL, 0, 0, NULL));
  OK(tc_delete_foreach_plan(plan));
  OK(tc_delete_threadpool(pool));
  DELETE(tensor);
}

TEST(in_tasks_and_in_the_hosts_pool) { survive(run_tasks, 3); }

static tc_status reshape_node(void* context, tc_reshape_call* call) { return (void)call, chunk_kernel(context, NULL); }
static tc_status run_node(void* context, const tc_run_call* call) { return (void)call, chunk_kernel(context, NULL); }
static tc_status see_node(void* context, const tc_node_event* event) { return (void)event, chunk_kernel(context, NULL); }

static void run_a_graph(void) {
  tc_subgraph_t subgraph = NULL;
  tc_runtime_t runtime = NULL;
  uint32_t x = 0;
  float value = 1;
  tc_custom_node node = {.struct_size = sizeof node, .reshape = reshape_node, .run = run_node, .release = give_a_chance};
  tc_node_hook hook = {.struct_size = sizeof hook, .before = see_node, .after = see_node, .release = give_a_chance};
  OK(tc_create_subgraph(0, &subgraph));
  OK(tc_define_value(subgraph, tc_datatype_fp32, TC_FLAG_EXTERNAL_INPUT, &x));
  OK(tc_define_custom(subgraph, &node, 1, &x, 0, NULL, 0));
  OK(tc_create_runtime(subgraph, NULL, &runtime));
  OK(tc_set_node_hook(runtime, &hook, 0));
  OK(tc_reshape_external_value(runtime, x, DIMS(1)));
  CHECK(tc_reshape_runtime(runtime) == tc_status_reallocation_required);
  OK(tc_setup_runtime(runtime, 1, &(tc_external_value){x, &value, sizeof value, NULL}));
  OK(tc_invoke_runtime(runtime, NULL));
  OK(tc_delete_runtime(runtime));
  OK(tc_delete_subgraph(subgraph));
}

TEST(in_custom_nodes_and_hooks) { survive(run_a_graph, 6); }
#endif
