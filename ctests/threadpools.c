// Threadpools, built in and wrapped.
#include <dirent.h>
#include <sched.h>

#include "tensors.h"

enum { ROWS = 517, COLUMNS = 523 };

static int count_threads(void) {
#ifdef _WIN32
  return 0;
#endif
  DIR* tasks = opendir("/proc/self/task");
  if (!tasks) return 0;
  int count = 0;
  for (struct dirent* entry; (entry = readdir(tasks));) count += entry->d_name[0] != '.';
  closedir(tasks);
  return count;
}

// The kernel lists a thread for a moment after it has been joined.
static bool threads_fall_to(int count) {
  for (int attempt = 0; attempt < 100000 && count_threads() != count; attempt++) sched_yield();
  return count_threads() == count;
}

typedef struct scheduler {
  int num_calls;
  size_t largest_count;
  // Called before the tasks, while the operator is running.
  void (*interrupt)(struct scheduler* self);
  tc_tensor_t tensor;
  tc_threadpool_t pool;
} scheduler;

// One task after another, which works only if they never wait for one another.
static void run_backwards(void* context, size_t count, tc_task_fn task, void* task_context) {
  scheduler* self = context;
  self->num_calls++;
  if (count > self->largest_count) self->largest_count = count;
  if (self->interrupt) self->interrupt(self);
  while (count > 0) task(task_context, --count);
}

static tc_status contiguous_tanh(tc_tensor_t input, tc_tensor_t output, tc_threadpool_t pool) {
  return tc_unary(tc_unary_op_tanh, 0, NULL, input, output, 0, pool);
}

static tc_status transposing_copy(tc_tensor_t input, tc_tensor_t output, tc_threadpool_t pool) {
  OK(tc_set_strided(output, LAYOUT((ROWS, COLUMNS), (1, ROWS), 0)));
  return tc_copy(input, output, 0, pool);
}

static tc_status divide_by_row(tc_tensor_t input, tc_tensor_t output, tc_threadpool_t pool) {
  tc_tensor_t row = view_of(input, DIMS(COLUMNS), LIST(1), 0);
  tc_status status = tc_binary(tc_binary_op_divide, input, row, output, 0, pool);
  DELETE(row);
  return status;
}

static tc_status power(tc_tensor_t input, tc_tensor_t output, tc_threadpool_t pool) {
  return tc_binary_scalar(tc_binary_op_pow, input, tc_scalar_float(1.7), output, 0, pool);
}

static tc_status full_like(tc_tensor_t input, tc_tensor_t output, tc_threadpool_t pool) {
  return tc_full_like(input, tc_scalar_float(1.7), tc_memory_format_default, output, 0, pool);
}

static tc_status fill(tc_tensor_t input, tc_tensor_t output, tc_threadpool_t pool) {
  return (void)input, tc_fill(output, tc_scalar_float(1.7), 0, pool);
}

static tc_status (*const operators[])(tc_tensor_t, tc_tensor_t, tc_threadpool_t) = {
    contiguous_tanh, transposing_copy, divide_by_row, power, full_like, fill};

TEST(no_thread_exists_unless_a_pool_was_asked_for) {
  // An emulator or a sanitizer may have threads of its own.
  int before = count_threads();
  if (before == 0) SKIP("/proc does not list the threads");
  scheduler host = {0};
  tc_tensor_t tensor = counting(DIMS(ROWS, COLUMNS));
  tc_threadpool_t pool = NULL;
  OK(tc_wrap_threadpool(4, run_backwards, &host, 0, &host.pool));
  OK(contiguous_tanh(tensor, tensor, NULL));
  OK(contiguous_tanh(tensor, tensor, host.pool));
  CHECK(count_threads() == before);
  OK(tc_create_threadpool(4, 0, &pool));
  int with_pool = count_threads();
  OK(tc_delete_threadpool(pool));
  CHECK(with_pool >= before + 3 && threads_fall_to(with_pool - 3));
  OK(tc_delete_threadpool(host.pool));
  DELETE(tensor);
}

TEST(every_operator_uses_the_pool_and_gives_the_same_bits_on_any) {
  scheduler host = {0};
  tc_threadpool_t pools[4] = {NULL};
  OK(tc_create_threadpool(0, 0, &pools[0]));
  OK(tc_create_threadpool(1, 0, &pools[1]));
  OK(tc_create_threadpool(3, 0, &pools[2]));
  OK(tc_wrap_threadpool(3, run_backwards, &host, 0, &pools[3]));
  tc_tensor_t input = counting(DIMS(ROWS, COLUMNS));
  OK(tc_binary_scalar(tc_binary_op_multiply, input, tc_scalar_float(1e-5), input, 0, NULL));
  for (size_t index = 0; index < sizeof operators / sizeof *operators; index++) {
    tc_tensor_t alone = new_tensor(tc_datatype_fp32, DIMS(ROWS, COLUMNS));
    OK(operators[index](input, alone, NULL));
    host.num_calls = 0;
    for (size_t pool = 0; pool < 4; pool++) {
      tc_tensor_t shared = new_tensor(tc_datatype_fp32, DIMS(ROWS, COLUMNS));
      memset(floats_of(shared), 0xAB, sizeof(float[ROWS][COLUMNS]));
      OK(operators[index](input, shared, pools[pool]));
      CHECK(!memcmp(floats_of(shared), floats_of(alone), sizeof(float[ROWS][COLUMNS])));
      DELETE(shared);
    }
    CHECK(host.num_calls > 0 && host.largest_count <= 3);
    DELETE(alone);
  }
  for (size_t pool = 0; pool < 4; pool++) OK(tc_delete_threadpool(pools[pool]));
  DELETE(input);
}

TEST(small_work_stays_on_the_calling_thread) {
  scheduler host = {0};
  OK(tc_wrap_threadpool(8, run_backwards, &host, 0, &host.pool));
  tc_tensor_t input = counting(DIMS(2, COLUMNS)), output = counting(DIMS(0));
  OK(contiguous_tanh(input, output, host.pool));
  OK(divide_by_row(input, output, host.pool));
  OK(fill(input, output, host.pool));
  CHECK(host.num_calls == 0);
  OK(tc_delete_threadpool(host.pool));
  REFUSED(fill(input, output, host.pool), "not a live threadpool");
  DELETE(input, output);
}

static void grow_and_delete(scheduler* self) {
  self->interrupt = NULL;
  FAILS(tc_resize(self->tensor, DIMS(9 * ROWS, COLUMNS), tc_memory_format_default), invalid_state, "pinned");
  OK(tc_resize(self->tensor, DIMS(1), tc_memory_format_default));
  OK(tc_delete_tensor(self->tensor));
  OK(tc_delete_threadpool(self->pool));
}

TEST(a_running_call_pins_its_storages_and_survives_their_deletion) {
  scheduler host = {.interrupt = grow_and_delete, .tensor = counting(DIMS(ROWS, COLUMNS))};
  OK(tc_wrap_threadpool(2, run_backwards, &host, 0, &host.pool));
  tc_tensor_t output = counting(DIMS(0));
  OK(tc_unary(tc_unary_op_negate, 0, NULL, host.tensor, output, 0, host.pool));
  CHECK(host.interrupt == NULL && floats_of(output)[ROWS * COLUMNS - 1] == 1 - ROWS * COLUMNS);
  OK(tc_resize(output, DIMS(9 * ROWS, COLUMNS), tc_memory_format_default));
  DELETE(output);
}

TEST(a_pool_must_make_sense) {
  tc_threadpool_t pool = NULL;
  REFUSED(tc_wrap_threadpool(0, run_backwards, NULL, 0, &pool), "num_threads is 0");
  REFUSED(tc_wrap_threadpool(2, NULL, NULL, 0, &pool), "parallel_for is NULL");
  FAILS(tc_create_threadpool(SIZE_MAX, 0, &pool), unsupported_parameter, "limit of 1024");
  CHECK(pool == NULL);
}

static void visit(void* visits, size_t index) { ((_Atomic int*)visits)[index]++; }

TEST(the_callers_own_tasks_run_once_each_on_any_pool) {
  scheduler host = {0};
  tc_threadpool_t pools[3] = {NULL};
  OK(tc_create_threadpool(2, 0, &pools[1]));
  OK(tc_wrap_threadpool(3, run_backwards, &host, 0, &pools[2]));
  for (size_t index = 0; index < 3; index++) {
    _Atomic int visits[ROWS + 1] = {0};
    size_t num_threads = 0;
    OK(tc_get_num_threads(pools[index], &num_threads));
    CHECK(num_threads == index + 1);
    OK(tc_parallel_for(0, visit, visits, 0, pools[index]));
    OK(tc_parallel_for(ROWS, visit, visits, 0, pools[index]));
    for (size_t row = 0; row <= ROWS; row++) CHECK(visits[row] == (row < ROWS));
    OK(tc_delete_threadpool(pools[index]));
  }
  CHECK(host.num_calls == 1 && host.largest_count == 3);
}
