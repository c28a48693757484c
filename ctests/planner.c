#include "check.h"

// Largest first puts both 4s at the bottom, and then needs 10 bytes where 7 do.
static const tc_buffer_request staircase[] = {{4, 1, 0, 0}, {3, 1, 0, 1}, {3, 1, 1, 2}, {4, 1, 2, 2}};

TEST(the_search_finds_what_largest_first_misses) {
  size_t offsets[4], size, bound;
  OK(tc_plan_memory_lower_bound(4, staircase, &bound));
  CHECK(bound == 7);
  OK(tc_plan_memory(4, staircase, 0, offsets, &size));
  CHECK(size == 10);
  OK(tc_plan_memory(4, staircase, TC_FLAG_THOROUGH, offsets, &size));
  CHECK(size == 7);
  for (int i = 0; i < 3; i++) {
    CHECK(offsets[i] + staircase[i].size <= offsets[i + 1] || offsets[i + 1] + staircase[i + 1].size <= offsets[i]);
  }
}

TEST(last_use_is_inclusive_and_offsets_are_aligned) {
  tc_buffer_request buffers[] = {{100, 0, 0, 5}, {10, 64, 5, UINT32_MAX}, {0, 8, 0, 9}, {20, 1, 6, 6}};
  size_t offsets[4], size;
  OK(tc_plan_memory(4, buffers, 0, offsets, &size));
  CHECK(offsets[0] == 0 && offsets[1] == 128 && offsets[2] == 0 && offsets[3] == 0 && size == 138);
}

TEST(no_buffers_need_no_arena) {
  size_t size = 1, bound = 1;
  OK(tc_plan_memory(0, NULL, TC_FLAG_THOROUGH, NULL, &size));
  OK(tc_plan_memory_lower_bound(0, NULL, &bound));
  CHECK(size == 0 && bound == 0);
}

TEST(a_refused_plan_writes_nothing) {
  size_t offsets[2] = {77, 77}, size = 77;
  tc_buffer_request buffers[] = {{8, 8, 0, 1}, {8, 12, 0, 1}};
  REFUSED(tc_plan_memory(2, buffers, 0, offsets, &size), "buffer 1 has alignment 12");
  buffers[1] = (tc_buffer_request){8, 8, 3, 2};
  REFUSED(tc_plan_memory_lower_bound(2, buffers, &size), "buffer 1 has first_use 3 after last_use 2");
  buffers[1] = (tc_buffer_request){PTRDIFF_MAX, 1, 1, 1};
  REFUSED(tc_plan_memory(2, buffers, 0, offsets, &size), "buffer 1, of " BY_WIDTH("9223372036854775807", "2147483647") " bytes");
  REFUSED(tc_plan_memory(1, buffers, TC_FLAG_READ_ONLY, offsets, &size), "flags 0x1");
  REFUSED(tc_plan_memory(1, NULL, 0, offsets, &size), "buffers is NULL");
  REFUSED(tc_plan_memory(1, buffers, 0, NULL, &size), "offsets_out is NULL");
  REFUSED(tc_plan_memory(1, buffers, 0, offsets, NULL), "arena_size_out is NULL");
  FAILS(tc_plan_memory((1 << 24) + 1, buffers, 0, offsets, &size), unsupported_parameter, "16777217 buffers");
  CHECK(offsets[0] == 77 && offsets[1] == 77 && size == 77);
}
