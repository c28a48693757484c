// Any buffers: the plan is valid and no smaller than the lower bound, and a search never makes it worse.
#include "fuzz.h"

// A search over more may use all of its steps, which takes minutes under the sanitizer.
enum { MAX_BUFFERS = 200, MAX_SEARCHED = 9 };

static tc_buffer_request buffers[MAX_BUFFERS];

// The arena's size, or SIZE_MAX for buffers that are refused.
static size_t checked_plan(size_t count, uint32_t flags) {
  size_t offsets[MAX_BUFFERS], arena = SIZE_MAX, bound = 0, end = 0, peak = 0;
  tc_status status = tc_plan_memory(count, buffers, flags, offsets, &arena);
  if (status == tc_status_invalid_parameter) return arena;
  OK(status);
  OK(tc_plan_memory_lower_bound(count, buffers, &bound));
  for (size_t index = 0; index < count; index++) {
    tc_buffer_request one = buffers[index];
    size_t alive = 0;
    CHECK((one.alignment == 0 || offsets[index] % one.alignment == 0) && (one.size > 0 || offsets[index] == 0));
    for (size_t other = 0; other < count; other++) {
      if (buffers[other].first_use > one.first_use || buffers[other].last_use < one.first_use) continue;
      alive += buffers[other].size;
      if (other == index || one.size == 0 || buffers[other].size == 0) continue;
      CHECK(offsets[index] + one.size <= offsets[other] || offsets[other] + buffers[other].size <= offsets[index]);
    }
    if (alive > peak) peak = alive;
    if (offsets[index] + one.size > end) end = offsets[index] + one.size;
  }
  CHECK(arena == end && arena <= PTRDIFF_MAX && bound == peak);
  return arena;
}

static void try_input(void) {
  size_t count = 0;
  while (has_input() && count < MAX_BUFFERS) {
    tc_buffer_request* buffer = &buffers[count++];
    uint8_t alignment = next_byte();
    buffer->alignment = alignment < 240 ? (size_t)1 << alignment % 8 : next_integer();
    buffer->size = next_integer() << next_byte() % 8;
    buffer->first_use = (uint32_t)next_integer();
    buffer->last_use = buffer->first_use + (uint32_t)next_integer();
  }
  size_t quick = checked_plan(count, 0);
  if (count <= MAX_SEARCHED) CHECK(checked_plan(count, TC_FLAG_THOROUGH) <= quick);
}
