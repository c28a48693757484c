// Every argument of every function, made wrong in each way that its role allows. A call that
// refuses one must leave the whole world, and its `_out` arguments, as they were.
#include <float.h>
#include <math.h>

#include "calls.h"
#include "heap.h"
#include "snapshot.h"

// Sets of statuses.
enum {
  SUCCESS = 1 << tc_status_success | 1 << tc_status_reallocation_required,
  INVALID = 1 << tc_status_invalid_parameter,
  UNSUPPORTED = 1 << tc_status_unsupported_parameter,
  ANY = SUCCESS | INVALID | UNSUPPORTED | 1 << tc_status_invalid_state | 1 << tc_status_out_of_memory,
};

typedef struct trial {
  uint64_t value;
  unsigned statuses;
} trial;

typedef struct trials {
  size_t count;
  trial items[40];
} trials;

static argument offered_arguments[256];
static size_t num_offered, changed_position, num_trials;
static uint64_t changed_value;
static void* stale_handles[NUM_KINDS];

// A pointer's valid value differs from call to call, so this stands for one byte past it.
enum { MISALIGNED = 1 };

static uint64_t choose(argument offered) {
  offered_arguments[num_offered] = offered;
  if (num_offered++ != changed_position) return offered.valid;
  bool is_pointer = offered.role == ROLE_POINTER || offered.role == ROLE_OPTIONAL_POINTER;
  return is_pointer && changed_value == MISALIGNED ? offered.valid + 1 : changed_value;
}

static void add_trials(trials* all, unsigned statuses, size_t count, const uint64_t* values) {
  for (size_t index = 0; index < count; index++) all->items[all->count++] = (trial){values[index], statuses};
}

#define TRY(statuses, ...) add_trials(&all, statuses, ITEMS(uint64_t, __VA_ARGS__))

static trials trials_for(argument target) {
  trials all = {0};
  switch (target.role) {
    case ROLE_HANDLE:
    case ROLE_OPTIONAL_HANDLE:
      TRY(target.role == ROLE_HANDLE ? INVALID : SUCCESS, 0);
      TRY(INVALID, (uintptr_t)stale_handles[target.bound], (uintptr_t)&host, UINT64_MAX);
      for (object_kind kind = 0; kind <= RUNTIMES; kind++) {
        if (kind != target.bound) TRY(INVALID, (uintptr_t)objects[kind][ONLY]);
      }
      break;
    case ROLE_POINTER:
    case ROLE_OPTIONAL_POINTER:
      TRY(target.role == ROLE_POINTER ? INVALID : SUCCESS, 0);
      if (target.bound > 1) TRY(INVALID, MISALIGNED);
      break;
    case ROLE_ENUM:
      TRY(INVALID, target.bound + 1, target.valid + 256, target.valid + (1u << 31), UINT32_MAX);
      for (uint64_t value = 0; value <= target.bound; value++) TRY(SUCCESS | INVALID | UNSUPPORTED, value);
      break;
    case ROLE_FLAGS:
      for (uint32_t flag = 1; flag; flag <<= 1) TRY(flag & target.bound ? ANY : INVALID, target.valid | flag);
      break;
    case ROLE_INDEX:
      TRY(INVALID, target.bound, INT32_MAX, UINT64_MAX);
      for (uint64_t index = 0; index < target.bound; index++) TRY(ANY, index);
      break;
    case ROLE_COUNT:
      TRY(INVALID | UNSUPPORTED, SIZE_MAX, SIZE_MAX / 2 + 1 + target.valid, SIZE_MAX / 4 + 1 + target.valid);
      TRY(ANY, 0, target.valid - 1, target.bound);
      break;
    case ROLE_ROOM:
      TRY(ANY, 0, 1, target.valid - 1, SIZE_MAX, SIZE_MAX / 2 + 1);
      break;
    case ROLE_INPUT_SIZE:
    case ROLE_OUTPUT_SIZE:
      TRY(INVALID, 0, 8, target.valid - 1);
      TRY(SUCCESS, target.valid + 1, target.valid + 8);
      TRY(target.role == ROLE_INPUT_SIZE ? UNSUPPORTED : SUCCESS, target.valid + 16);
      TRY(UNSUPPORTED, 4097, SIZE_MAX);
      break;
    case ROLE_INTEGER:
    case ROLE_TRUSTED:
      TRY(ANY, 0, -1, INT32_MAX, 1ull << 32, 1ull << 62, INT64_MAX - 1, INT64_MAX, INT64_MIN);
      break;
    case ROLE_REAL:
      TRY(ANY, bits_of(NAN), bits_of(INFINITY), bits_of(-INFINITY), bits_of(-DBL_MAX), bits_of(DBL_TRUE_MIN));
      break;
  }
  return all;
}

static tc_status start(const call* next, frame* room, size_t position, uint64_t value) {
  num_offered = 0;
  changed_position = position;
  changed_value = value;
  begin_call(room);
  return next->run();
}

// Ends the world too.
static uint64_t valid_outcome(const call* next) {
  frame room;
  tc_status status = start(next, &room, SIZE_MAX, 0);
  if (!is_success(status)) printf("line %d: %s\n", next->line, tc_get_last_error());
  CHECK(is_success(status));
  uint64_t outcome = outcome_of(next, status);
  destroy_world();
  return outcome;
}

static void try_each_argument(const call* next) {
  build_world();
  uint64_t expected = valid_outcome(next);
  size_t num_arguments = num_offered;
  build_world();
  snapshot before = take_snapshot();
  for (size_t position = 0; position < num_arguments; position++) {
    for (size_t index = 0; index < trials_for(offered_arguments[position]).count; index++) {
      trial attempt = trials_for(offered_arguments[position]).items[index];
      int failed_before = num_failed_checks;
      frame room;
      num_trials++;
      tc_status status = start(next, &room, position, attempt.value);
      char message[200];
      snprintf(message, sizeof message, "%s", is_success(status) ? "" : tc_get_last_error());
      end_call(next, status, MADE);
      CHECK(status < 32 && attempt.statuses >> status & 1);
      if (is_success(status)) {
        destroy_world();
        build_world();
      }
      snapshot after = take_snapshot();
      CHECK(is_success(status) || !memcmp(&after, &before, sizeof after));
      before = after;
      if (num_failed_checks == failed_before) continue;
      printf("  %s at line %d gave %s when argument %zu, of role %d, was %#llx: %s\n", next->function, next->line,
             tc_status_name(status), position, offered_arguments[position].role, (unsigned long long)attempt.value, message);
    }
  }
  CHECK(valid_outcome(next) == expected);
}

TEST(every_argument_of_every_function) {
  REQUIRE_HEAP_COUNT();
  heap_is_zeroed = true;
  heap_size_limit = 1 << 24;
  build_world();
  for (object_kind kind = 0; kind <= RUNTIMES; kind++) stale_handles[kind] = objects[kind][ONLY];
  destroy_world();
  for (size_t index = 0; index < num_calls; index++) try_each_argument(&calls[index]);
  printf("%zu trials; ", num_trials);
}
