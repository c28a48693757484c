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
  REFUSED(tc_plan_memory(1, buffers, TC_FLAG_READ_ONLY, offsets, &size), "TC_FLAG_READ_ONLY = 0x1");
  REFUSED(tc_plan_memory(1, NULL, 0, offsets, &size), "buffers is NULL");
  REFUSED(tc_plan_memory(1, buffers, 0, NULL, &size), "offsets_out is NULL");
  REFUSED(tc_plan_memory(1, buffers, 0, offsets, NULL), "arena_size_out is NULL");
  FAILS(tc_plan_memory((1 << 24) + 1, buffers, 0, offsets, &size), unsupported_parameter, "16777217 buffers");
  CHECK(offsets[0] == 77 && offsets[1] == 77 && size == 77);
}

enum { CROWD = 3445 };
static tc_buffer_request crowd[CROWD];

// The arena of `crowd`, whose sizes are 8, 4, 2 and 1, by the plain rule.
static size_t largest_first(void) {
  static struct {
    size_t offset;
    const tc_buffer_request* buffer;
  } placed[CROWD];
  size_t count = 0, top = 0;
  for (size_t size = 8; size > 0; size /= 2) {
    for (const tc_buffer_request* own = crowd; own < crowd + CROWD; own++) {
      if (own->size != size) continue;
      size_t end = 0, offset = 0, tightest = SIZE_MAX, at;
      for (at = 0; at < count; at++) {
        const tc_buffer_request* other = placed[at].buffer;
        size_t start = placed[at].offset;
        if (other->first_use > own->last_use || other->last_use < own->first_use) continue;
        if (start >= end + size && start - end < tightest) tightest = start - end, offset = end;
        if (start + other->size > end) end = start + other->size;
      }
      if (tightest == SIZE_MAX) offset = end;
      for (at = count++; at > 0 && placed[at - 1].offset > offset; at--) placed[at] = placed[at - 1];
      placed[at].offset = offset, placed[at].buffer = own;
      if (offset + size > top) top = offset + size;
    }
  }
  return top;
}

TEST(a_crowded_plan_is_no_worse_than_largest_first) {
  uint32_t state = 48;
  for (size_t index = 0; index < CROWD; index++) {
    uint32_t draws[3];
    for (int at = 0; at < 3; at++) draws[at] = (state = state * 1664525 + 1013904223) >> 16;
    uint32_t first = draws[0] % CROWD;
    crowd[index] = (tc_buffer_request){(size_t)1 << draws[1] % 4, 1, first, first + (draws[2] % 4 ? 1 : CROWD / 4)};
  }
  static size_t offsets[CROWD];
  size_t size;
  OK(tc_plan_memory(CROWD, crowd, 0, offsets, &size));
  CHECK(size <= largest_first());
}
