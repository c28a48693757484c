// Sequences of any calls with any arguments, with allocations that fail and callbacks that call back in.
#include "../ctests/calls.h"

#include "../ctests/heap.h"
#include "../ctests/snapshot.h"
#include "fuzz.h"

enum { MAX_CALLS = 48, MAX_ELEMENTS = 4096 };

static int num_made;

// Anything but a lie about the host's memory.
static uint64_t choose(argument offered) {
  uint8_t choice = next_byte();
  if (choice < 128) return offered.valid;
  switch (offered.role) {
    case ROLE_HANDLE:
    case ROLE_OPTIONAL_HANDLE: return choice == 255 ? 0 : (uintptr_t)objects[offered.bound][choice % num_slots[offered.bound]];
    case ROLE_POINTER: return choice == 255 ? 0 : offered.valid;
    case ROLE_OPTIONAL_POINTER: return choice > 192 ? 0 : offered.valid;
    case ROLE_ENUM: return choice % (offered.bound + 2);
    case ROLE_FLAGS: return choice == 255 ? next_integer() : next_byte() * 0x101 & offered.bound;
    case ROLE_INDEX: return choice % (offered.bound + 8) | (choice > 224 ? TC_ID_PARAMS : 0);
    case ROLE_COUNT: return choice % (offered.bound + 1);
    case ROLE_ROOM: return next_integer() % (offered.bound + 1);
    case ROLE_INPUT_SIZE:
    case ROLE_OUTPUT_SIZE: return choice > 240 ? offered.valid + 256 - choice : offered.valid;
    case ROLE_INTEGER: return next_integer();
    case ROLE_REAL: return choice < 192 ? bits_of((double)(int64_t)next_integer() / 4) : (uint64_t)next_byte() << 56 | (uint64_t)choice << 52;
    default: return offered.valid;
  }
}

// A stride of 0 makes any amount of work out of a few bytes.
static void delete_large_tensors(void) {
  for (size_t slot = 0; slot < num_slots[TENSORS]; slot++) {
    tc_tensor_info info = {.struct_size = sizeof info};
    tc_tensor_t tensor = objects[TENSORS][slot];
    if (!tensor || (!tc_get_tensor_info(tensor, &info) && info.num_elements <= MAX_ELEMENTS)) continue;
    objects[TENSORS][slot] = NULL;
    tc_delete_tensor(tensor);
  }
}

static tc_status make_call(const call* next) {
  uint8_t failure = next_byte(), slot = next_byte();
  frame room;
  num_made++;
  stop_failing();
  begin_call(&room);
  if (failure >= 192) fail_allocation(1 + failure / 2 % 32, failure % 2);
  tc_status status = next->run();
  stop_failing();
  end_call(next, status, slot);
  delete_large_tensors();
  return status;
}

static void maybe_call_back_in(void) {
  if (num_made < MAX_CALLS && next_byte() >= 128) make_call(&calls[next_byte() % num_calls]);
}

static void try_input(void) {
  build_world();
  heap_size_limit = 1 << 18;
  num_made = 0;
  uint8_t mode = next_byte() % 4;
  if (mode == 1) call_back_in = maybe_call_back_in;
  while (has_input() && num_made < MAX_CALLS) {
    const call* next = &calls[next_byte() % num_calls];
    snapshot before = mode == 2 ? take_snapshot() : (snapshot){0};
    tc_status status = make_call(next);
    if (mode != 2 || is_success(status)) continue;
    snapshot after = take_snapshot();
    if (status == tc_status_out_of_memory) after.places = before.places;
    if (!memcmp(&after, &before, sizeof after)) continue;
    printf("%s failed with %s, and changed something\n", next->function, tc_status_name(status));
    num_failed_checks++;
  }
  heap_size_limit = SIZE_MAX;
  destroy_world();
}
