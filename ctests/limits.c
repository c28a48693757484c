// The limits of docs/tensors.md. One past each is refused at once: without an allocation, and
// without reading the items, which lie on a page that cannot be read.
#include "graphs.h"
#include "heap.h"

// Reading it crashes the test.
#define UNREADABLE ((void*)0x1000)

#define PAST_LIMIT(call, limit) PAST_EXPANDED_LIMIT(call, limit)
#define PAST_EXPANDED_LIMIT(call, limit)                         \
  do {                                                           \
    make_room_for_messages();                                    \
    long before = num_heap_calls;                                \
    set_deadline(60);                                            \
    FAILS(call, unsupported_parameter, #limit);                  \
    set_deadline(0);                                             \
    CHECK(num_heap_calls == before);                             \
  } while (0)

TEST(dims_and_threads) {
  tc_tensor_t tensor = new_tensor(tc_datatype_fp32, DIMS(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1));
  tc_threadpool_t pool = NULL;
  PAST_LIMIT(tc_resize(tensor, 17, UNREADABLE, tc_memory_format_default), 16);
  PAST_LIMIT(tc_create_threadpool(1025, 0, &pool), 1024);
  PAST_LIMIT(tc_parallel_for(((size_t)1 << BY_WIDTH(32, 30)) + 1, NULL, NULL, 0, NULL), BY_WIDTH(4294967296, 1073741824));
  DELETE(tensor);
}

TEST(lists) {
  tc_tensor_t tensor = counting(DIMS(1));
  tc_tensor_list lists[64], too_long = {(1 << 24) + 1, UNREADABLE};
  tc_foreach_plan_t plan = NULL;
  for (size_t index = 0; index < LENGTH(lists); index++) lists[index] = (tc_tensor_list){1, &tensor};
  PAST_LIMIT(tc_foreach_copy(too_long, too_long, 0, NULL), BY_WIDTH(16777216, 262144));
  PAST_LIMIT(tc_create_foreach_plan(1, &too_long, 0, 0, &plan), BY_WIDTH(16777216, 262144));
  PAST_LIMIT(tc_foreach_check(65, UNREADABLE, 0), 64);
  PAST_LIMIT(tc_create_foreach_plan(9, UNREADABLE, 0, 0, &plan), 8);
  OK(tc_foreach_check(64, lists, 0));
  OK(tc_create_foreach_plan(8, lists, 0, 0, &plan));
  OK(tc_delete_foreach_plan(plan));
  DELETE(tensor);
}

TEST(planner_buffers) {
  size_t size;
  PAST_LIMIT(tc_plan_memory((1 << 24) + 1, UNREADABLE, TC_FLAG_THOROUGH, UNREADABLE, &size), 16777216);
  PAST_LIMIT(tc_plan_memory_lower_bound((1 << 24) + 1, UNREADABLE, &size), 16777216);
}

TEST(operands_and_names) {
  static char name[4098];
  begin_graph();
  uint32_t x = input();
  PAST_LIMIT(tc_define_concatenate(graph, 0, (1 << 23) + 1, UNREADABLE, x, 0), 8388608);
  OK(tc_set_value_name(graph, x, memset(name, 'x', 4096)));
  PAST_LIMIT(tc_set_value_name(graph, x, memset(name, 'x', 4097)), 4096);
  OK(tc_delete_subgraph(graph));
}
