// No tensor stays locked during work that grows with the data. Each test stops such work at a page that cannot be
// read, and has another thread ask for the tensor meanwhile.
#define _GNU_SOURCE
#include "arrays.h"
#include "host.h"

#ifndef __linux__
TEST(no_tensor_is_locked_during_long_work) { SKIP("it needs to resume after a fault"); }
#else
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum { LEN = 1 << 17 };

static tc_tensor_t asked;
static pthread_t asker;
static void* page;
static size_t page_size;
static atomic_bool is_stopped, is_answered, was_answered_in_time;

static void* ask(void* unused) {
  while (!is_stopped) usleep(200);
  info_of(asked);
  is_answered = true;
  return unused;
}

static void wait_for_answer(int number) {
  (void)number;
  is_stopped = true;
  for (int turn = 0; turn < 5000 && !is_answered; turn++) usleep(1000);
  was_answered_in_time = is_answered;
  mprotect(page, page_size, PROT_READ | PROT_WRITE);
}

static void stop_within(tc_tensor_t read, tc_tensor_t wanted) {
  page_size = (size_t)sysconf(_SC_PAGESIZE);
  page = (void*)(((uintptr_t)info_of(read).data + page_size) & -page_size);
  asked = wanted, is_stopped = is_answered = was_answered_in_time = false;
  signal(SIGSEGV, wait_for_answer);
  CHECK(!pthread_create(&asker, NULL, ask, NULL) && !mprotect(page, page_size, PROT_NONE));
}

static bool was_free(void) {
  is_stopped = true;
  CHECK(!pthread_join(asker, NULL));
  signal(SIGSEGV, SIG_DFL);
  return was_answered_in_time;
}

TEST(indices_are_checked_with_no_lock_held) {
  if (is_instrumented()) SKIP("the tool takes faults itself");
  tc_tensor_t table = counting(DIMS(4)), indices = new_tensor(tc_datatype_int32, DIMS(LEN)), output = counting(DIMS(0));
  OK(tc_fill(indices, tc_scalar_int(3), 0, NULL));
  // The first call resizes the output, and the second does not.
  for (int call = 0; call < 2; call++) {
    stop_within(indices, table);
    OK(tc_apply_operator(OPERATOR(index, AXIS(0)), 2, (tc_tensor_t[]){table, indices}, 1, &output, 0, NULL));
    CHECK(was_free() && floats_of(output)[LEN - 1] == 3);
  }
  DELETE(table, indices, output);
}

TEST(elements_move_along_an_axis_with_no_lock_held) {
  if (is_instrumented()) SKIP("the tool takes faults itself");
  tc_tensor_t cache = counting(DIMS(2, LEN));
  stop_within(cache, cache);
  OK(tc_resize_axis(cache, 1, LEN + 1));
  CHECK(was_free() && floats_of(cache)[info_of(cache).layout.strides[0]] == LEN);
  DELETE(cache);
}

TEST(a_storage_grows_with_no_tensor_locked) {
  if (is_instrumented()) SKIP("the tool takes faults itself");
  for (int call = 0; call < 2; call++) {
    ledger record = {0};
    tc_allocator allocator = allocator_for(&record);
    allocator.reallocate = NULL;
    tc_tensor_t growing = tensor_with((tc_tensor_options){.allocator = &allocator}, DIMS(LEN)), input = counting(DIMS(2 * LEN));
    stop_within(growing, growing);
    OK(call ? tc_unary(tc_unary_op_negate, 0, NULL, input, growing, 0, NULL) : tc_resize(growing, DIMS(2 * LEN), tc_memory_format_default));
    CHECK(was_free() && HAS_SHAPE(growing, 2 * LEN));
    DELETE(growing, input);
  }
}
#endif
