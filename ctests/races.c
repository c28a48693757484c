// Threads that make any calls on the same objects, with callbacks that call back in. The seed fixes
// each thread's calls, and the scheduler their order. RACE_ROUNDS and RACE_SEED give the long form.
#include <pthread.h>
#include <sched.h>

#include "calls.h"

enum { NUM_THREADS = 4, CALLS_PER_THREAD = 150, DEADLOCK_SECONDS = 120, LARGE = 1 << 17 };

static _Thread_local uint64_t random_state;

static size_t random_below(size_t count) {
  random_state = random_state * 6364136223846793005 + 1442695040888963407;
  return (random_state >> 33) % count;
}

static uint64_t choose(argument offered) {
  bool is_handle = offered.role == ROLE_HANDLE || offered.role == ROLE_OPTIONAL_HANDLE;
  if (!is_handle || random_below(5)) return offered.valid;
  return (uintptr_t)objects[offered.bound][random_below(num_slots[offered.bound])];
}

static long setting(const char* variable, long otherwise) { return getenv(variable) ? atol(getenv(variable)) : otherwise; }

static void run_threads(void* (*work)(void* seed), uintptr_t round) {
  pthread_t threads[NUM_THREADS];
  set_deadline(DEADLOCK_SECONDS);
  for (uintptr_t index = 0; index < NUM_THREADS; index++) {
    CHECK(!pthread_create(&threads[index], NULL, work, (void*)(round * NUM_THREADS + index)));
  }
  for (size_t index = 0; index < NUM_THREADS; index++) pthread_join(threads[index], NULL);
  set_deadline(0);
}

static void run_rounds(long quick_rounds, void (*prepare)(void), void* (*work)(void* seed)) {
  long first = setting("RACE_SEED", 0), failed_before = num_failed_checks;
  for (long round = first; round < first + setting("RACE_ROUNDS", quick_rounds); round++) {
    build_world();
    prepare();
    run_threads(work, (uintptr_t)round);
    destroy_world();
    if (num_failed_checks == failed_before) continue;
    printf("  with RACE_SEED=%ld\n", round);
    return;
  }
}

// A tensor may be deleted at any moment, but is never seen half changed.
static tc_tensor_info checked_info(tc_tensor_t tensor) {
  tc_tensor_info info = {.struct_size = sizeof info};
  size_t size = 0;
  int64_t count = 0;
  if (tc_get_tensor_info(tensor, &info) != tc_status_success) return info;
  OK(tc_layout_storage_size(&info.layout, info.datatype, &size));
  OK(tc_shape_num_elements(&info.layout.shape, &count));
  CHECK(size <= info.storage_size && count == info.num_elements && (count > 0) == (info.data != NULL));
  return info;
}

// Work that is large enough to be shared, and to be overtaken by other calls.
CALL(tc_resize, TENSOR(MADE), DIMS(LARGE), tc_memory_format_default)
CALL(tc_unary, tc_unary_op_tanh, 0, NULL, TENSOR(MADE), TENSOR(HOSTED), 0, POOL)
CALL(tc_foreach_norm, tc_norm_two, (tc_tensor_list){ITEMS(tc_tensor_t, TENSOR(MADE))}, 0, NULL, NULL, 0, POOL)

static void make_any_call(void) {
  if (this_call && this_call->outer) return;
  // With few cores, this is what lets other threads in while a call is under way.
  if (this_call && random_below(2)) sched_yield();
  const call* next = &calls[random_below(num_calls)];
  frame room;
  begin_call(&room);
  tc_status status = next->run();
  end_call(next, status, random_below(2) ? MADE : random_below(MAX_SLOTS));
  checked_info(objects[TENSORS][random_below(num_slots[TENSORS])]);
}

static void* make_any_calls(void* seed) {
  random_state = (uintptr_t)seed;
  for (int count = 0; count < CALLS_PER_THREAD; count++) make_any_call();
  return NULL;
}

static void use_real_threads(void) {
  OK(tc_delete_threadpool(objects[POOLS][ONLY]));
  MAKE(POOLS, ONLY, tc_create_threadpool, 2, 0);
  MAKE(TENSORS, MADE, tc_create_tensor, tc_datatype_fp32, ITEMS(int64_t, LARGE), NULL);
  OK(tc_fill(objects[TENSORS][MADE], tc_scalar_int(1), 0, NULL));
}

static void let_callbacks_call(void) {
  use_real_threads();
  call_back_in = make_any_call;
}

TEST(any_calls_on_the_same_objects) { run_rounds(60, let_callbacks_call, make_any_calls); }

// One tensor is only ever a cube, and its first element, which nothing writes, must follow its storage.
static void* resize_and_read(void* seed) {
  random_state = (uintptr_t)seed;
  tc_tensor_t cube = objects[TENSORS][HOSTED], mine = NULL;
  OK(tc_create_tensor(tc_datatype_fp32, 0, NULL, NULL, &mine));
  for (int64_t step = 0; step < 200; step++) {
    int64_t side = 1 + (int64_t)random_below((size_t)step / 8 + 1);
    tc_status status = tc_resize(cube, ITEMS(int64_t, side, side, side), tc_memory_format_contiguous);
    CHECK(status == tc_status_success || status == tc_status_invalid_state);
    OK(tc_unary(tc_unary_op_negate, 0, NULL, cube, mine, 0, objects[POOLS][ONLY]));
    DLManagedTensorVersioned* lent = NULL;
    OK(tc_to_dlpack(cube, 0, &lent));
    if (step % 16 == 0) sched_yield();
    CHECK(*(float*)lent->dl_tensor.data == HOSTED && lent->dl_tensor.strides[1] == lent->dl_tensor.shape[0]);
    lent->deleter(lent);
    tc_tensor_info infos[] = {checked_info(cube), checked_info(mine)};
    CHECK(*(float*)infos[1].data == -HOSTED);
    for (size_t index = 0; index < LENGTH(infos); index++) {
      side = infos[index].layout.shape.dims[0];
      CHECK(are_same_layouts(&infos[index].layout, &(tc_layout){{3, {side, side, side}}, {side * side, side, 1}, 0}));
    }
  }
  OK(tc_delete_tensor(mine));
  return NULL;
}

TEST(a_layout_is_never_torn_and_pinned_bytes_never_move) { run_rounds(10, use_real_threads, resize_and_read); }

static atomic_long num_deletions;

static void* delete_everything(void* seed) {
  for (object_kind kind = 0; kind <= RUNTIMES; kind++) {
    for (size_t slot = ONLY; slot < num_slots[kind]; slot++) {
      num_deletions -= delete_object(kind, objects[kind][slot]) == tc_status_success;
      if ((uintptr_t)seed % NUM_THREADS == 0) num_deletions++;
    }
  }
  return NULL;
}

static void yield(void) { sched_yield(); }
static void let_callbacks_yield(void) { call_back_in = yield; }

TEST(of_racing_deletions_exactly_one_succeeds) {
  run_rounds(30, let_callbacks_yield, delete_everything);
  CHECK(num_deletions == 0);
}
