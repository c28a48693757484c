// Fails the first, the second, ... allocation of every call, once and for good, be it the library's
// own or the host allocator's. Only the right answer will do, or out_of_memory with nothing changed.
#include <pthread.h>

#include "calls.h"
#include "heap.h"
#include "snapshot.h"

static uint64_t choose(argument offered) { return offered.valid; }

// Blocks large enough to be mapped.
CALL(tc_create_tensor, tc_datatype_uint8, DIMS(32 << 20), NULL, NEW(TENSORS))
CALL(tc_resize, TENSOR(SQUARE), DIMS(1 << 20), tc_memory_format_default)

// The largest first does not reach the lower bound of these, so the planner searches.
static const tc_buffer_request* awkward_buffers(void) {
  static tc_buffer_request buffers[40];
  for (uint32_t index = 0; index < LENGTH(buffers); index++) {
    buffers[index] = (tc_buffer_request){(index * 37 % 11 + 1) * 64, 64, index, index + index * index % 11};
  }
  return buffers;
}

CALL(tc_plan_memory, 40, awkward_buffers(), 0, OUTS(size_t, 40), OUT(size_t))
CALL(tc_plan_memory, 40, awkward_buffers(), TC_FLAG_THOROUGH, OUTS(size_t, 40), OUT(size_t))

TEST(the_planner_searches_for_the_awkward_buffers) {
  size_t offsets[40], quick = 0, thorough = 0;
  OK(tc_plan_memory(40, awkward_buffers(), 0, offsets, &quick));
  OK(tc_plan_memory(40, awkward_buffers(), TC_FLAG_THOROUGH, offsets, &thorough));
  CHECK(thorough < quick);
}

// After out_of_memory the call is made again. With `number` 0 nothing fails.
static uint64_t outcome_when_failing(const call* next, long number, bool for_good) {
  build_world();
  snapshot before = take_snapshot();
  frame room;
  begin_call(&room);
  fail_allocation(number, for_good);
  tc_status status = next->run();
  stop_failing();
  if (status == tc_status_out_of_memory) {
    end_call(next, status, MADE);
    snapshot after = take_snapshot();
    bool has_several_outputs = strstr(next->function, "tc_foreach_");
    CHECK(num_heap_failures > 0 && after.contents == before.contents && after.strides == before.strides);
    CHECK(has_several_outputs || after.places == before.places);
    begin_call(&room);
    status = next->run();
  }
  CHECK(is_success(status));
  uint64_t outcome = outcome_of(next, status);
  destroy_world();
  return outcome;
}

static void fail_each_allocation(const call* next) {
  uint64_t expected = outcome_when_failing(next, 0, false);
  long num_blocks = num_heap_blocks;
  for (int for_good = 0; for_good < 2; for_good++) {
    long number = 0;
    do {
      int failed_before = num_failed_checks;
      CHECK(outcome_when_failing(next, ++number, for_good) == expected);
      CHECK(num_heap_blocks == num_blocks);
      if (num_failed_checks == failed_before) continue;
      printf("  %s at line %d, when allocation %ld failed\n", next->function, next->line, number);
      return;
    } while (num_heap_failures > 0);
  }
}

TEST(every_call) {
  REQUIRE_HEAP_COUNT();
  heap_is_zeroed = true;
  for (size_t index = 0; index < num_calls; index++) fail_each_allocation(&calls[index]);
}

TEST(every_call_on_long_lists) {
  REQUIRE_HEAP_COUNT();
  heap_is_zeroed = true;
  list_length = MAX_LIST_LENGTH;
  for (size_t index = 0; index < num_calls; index++) {
    if (strstr(calls[index].function, "foreach")) fail_each_allocation(&calls[index]);
  }
  list_length = 2;
}

// This reaches the growth of tables, which a single call may not need.
TEST(building_the_world) {
  REQUIRE_HEAP_COUNT();
  heap_is_zeroed = true;
  recover = stop_failing;
  build_world();
  uint64_t expected = use_world();
  destroy_world();
  long num_blocks = num_heap_blocks, turn = 0, failed_before = num_failed_checks;
  do {
    fail_allocation(turn / 2 + 1, turn % 2);
    build_world();
    stop_failing();
    CHECK(use_world() == expected);
    destroy_world();
    CHECK(num_heap_blocks == num_blocks);
    turn++;
  } while (num_heap_failures > 0 && num_failed_checks == failed_before);
  CHECK(turn > 100);
}

TEST(a_table_of_handles_that_cannot_grow) {
  REQUIRE_HEAP_COUNT();
  static tc_threadpool_t pools[2048];
  size_t count = 0;
  fail_allocation(1, true);
  while (count < LENGTH(pools) - 1 && !tc_wrap_threadpool(2, host_parallel_for, NULL, 0, &pools[count])) count++;
  FAILS(tc_wrap_threadpool(2, host_parallel_for, NULL, 0, &pools[count]), out_of_memory, "could not allocate");
  stop_failing();
  CHECK(pools[count] == NULL);
  OK(tc_wrap_threadpool(2, host_parallel_for, NULL, 0, &pools[count]));
  for (size_t index = 0; index <= count; index++) OK(tc_delete_threadpool(pools[index]));
}

TEST(a_mapped_block_that_cannot_grow_keeps_its_bytes) {
  REQUIRE_HEAP_COUNT();
  tc_storage_t storage = NULL;
  tc_storage_info before = {.struct_size = sizeof before}, after = before;
  OK(tc_create_storage(32 << 20, NULL, 0, &storage));
  OK(tc_get_storage_info(storage, &before));
  strcpy(before.data, "kept");
  fail_allocation(1, true);
  FAILS(tc_reserve_storage(storage, 40 << 20), out_of_memory, "could not allocate");
  OK(tc_get_storage_info(storage, &after));
  CHECK(after.data == before.data && after.size == before.size);
  // Without room to spare, it takes just what it needs.
  fail_allocation(1, false);
  OK(tc_reserve_storage(storage, 40 << 20));
  OK(tc_get_storage_info(storage, &after));
  CHECK(num_heap_failures == 1 && after.size == 40 << 20 && !strcmp(after.data, "kept"));
  OK(tc_delete_storage(storage));
}

static void* contend(void* unused) {
  char text[8];
  size_t length;
  make_room_for_messages();
  fail_allocation(1, true);
  for (int round = 0; round < 1000; round++) {
    OK(tc_write_subgraph_dot(objects[SUBGRAPHS][ONLY], 0, text, sizeof text, &length));
    REFUSED(tc_reserve_storage(NULL, 1), "NULL");
  }
  stop_failing();
  return unused;
}

TEST(waiting_for_a_lock_needs_no_memory) {
  REQUIRE_HEAP_COUNT();
  pthread_t threads[4];
  build_world();
  for (size_t index = 0; index < LENGTH(threads); index++) CHECK(!pthread_create(&threads[index], NULL, contend, NULL));
  for (size_t index = 0; index < LENGTH(threads); index++) pthread_join(threads[index], NULL);
  CHECK(num_heap_failures == 0);
  destroy_world();
}
