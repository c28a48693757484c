// A call whose every argument, down to the fields and items behind its pointers, has a role and a
// valid value. The test that includes this decides, in `choose`, what is passed instead.
#ifndef CALL_H
#define CALL_H

#include "world.h"

// What `bound` means stands with each role.
typedef enum role {
  ROLE_HANDLE,            // its kind
  ROLE_OPTIONAL_HANDLE,   // its kind
  ROLE_POINTER,           // its alignment
  ROLE_OPTIONAL_POINTER,  // its alignment
  ROLE_ENUM,              // the last value
  ROLE_FLAGS,             // those that are taken
  ROLE_INDEX,             // the first that does not exist
  ROLE_COUNT,             // the items that are there to be read
  ROLE_ROOM,              // the items or bytes that are there to be used
  ROLE_INPUT_SIZE,        // a `struct_size`, behind which come 8 zero bytes and 8 others
  ROLE_OUTPUT_SIZE,       // the same, of an `_out` struct
  ROLE_INTEGER,
  ROLE_REAL,     // the value is the bits of a double
  ROLE_TRUSTED,  // an integer that describes the host's memory, which the library cannot check
} role;

typedef struct argument {
  role role;
  uint64_t valid, bound;
} argument;

static uint64_t choose(argument offered);

typedef struct call {
  const char* function;
  int line;
  tc_status (*run)(void);
} call;

static call calls[256];
static size_t num_calls;

#define DEFINE_CALL(number, function, status)                       \
  static tc_status call_##number(void) { return status; }           \
  __attribute__((constructor)) static void add_call_##number(void) { \
    calls[num_calls++] = (call){function, __LINE__, call_##number}; \
  }
#define NUMBERED_CALL(number, function, status) DEFINE_CALL(number, function, status)
#define CALL(function, ...) NUMBERED_CALL(__COUNTER__, #function, function(__VA_ARGS__))
// For a function that returns a string or a scalar, and no status.
#define QUERY(function, ...) NUMBERED_CALL(__COUNTER__, #function, ((void)function(__VA_ARGS__), tc_status_success))

// What one call's arguments point to.
typedef struct frame {
  struct frame* outer;
  // The `_out` arguments, and what they held before the call.
  _Alignas(16) unsigned char outputs[2048], outputs_before[2048];
  size_t outputs_size;
  object_kind made_kind;
  void* made;
  // A successful call takes this block as a DLPack struct, or owes a call of `release`.
  void* managed;
  bool lends_managed, owes_release;
} frame;

static _Thread_local frame* this_call;
#define UNTOUCHED ((void*)&this_call)

static inline void begin_call(frame* next) {
  next->outer = this_call;
  next->outputs_size = 0;
  next->made = UNTOUCHED;
  next->managed = malloc(sizeof(DLManagedTensorVersioned));
  next->lends_managed = next->owes_release = false;
  this_call = next;
}

static inline bool is_success(tc_status status) {
  return status == tc_status_success || status == tc_status_reallocation_required;
}

// Checks what holds for any call. An object that it made takes the place of the one in `slot`.
static inline void end_call(const call* ended, tc_status status, size_t slot) {
  frame* last = this_call;
  this_call = last->outer;
  int failed_before = num_failed_checks;
  CHECK(status != tc_status_internal_error && strcmp(tc_status_name(status), "unknown"));
  if (!is_success(status)) {
    CHECK(!strncmp(tc_get_last_error(), ended->function, strlen(ended->function)));
    CHECK(last->made == UNTOUCHED && !memcmp(last->outputs, last->outputs_before, last->outputs_size));
  }
  if (num_failed_checks != failed_before) printf("  after %s: %s\n", ended->function, tc_get_last_error());
  if (!is_success(status) || !last->lends_managed) free(last->managed);
  if (!is_success(status)) return;
  num_owed += last->lends_managed + last->owes_release;
  if (last->made == UNTOUCHED) return;
  object_kind kind = last->made_kind;
  delete_object(kind, atomic_exchange(&objects[kind][slot % num_slots[kind]], last->made));
}

static inline uint64_t pass(role as, uint64_t valid, uint64_t bound) { return choose((argument){as, valid, bound}); }

static inline void* pass_pointer(role as, const void* valid, uint64_t bound) {
  return (void*)(uintptr_t)pass(as, (uintptr_t)valid, bound);
}

static inline uint64_t bits_of(double value) { return (union { double value; uint64_t bits; }){value}.bits; }

static inline double pass_real(double valid) {
  return (union { uint64_t bits; double value; }){pass(ROLE_REAL, bits_of(valid), 0)}.value;
}

#define HANDLE(kind, slot) pass_pointer(ROLE_HANDLE, objects[kind][slot], kind)
#define OPTIONAL_HANDLE(kind, slot) pass_pointer(ROLE_OPTIONAL_HANDLE, objects[kind][slot], kind)
#define POINTER(valid) pass_pointer(ROLE_POINTER, valid, _Alignof(__typeof__(*(valid))))
#define BYTES(valid) pass_pointer(ROLE_POINTER, valid, 1)
#define OPTIONAL_BYTES(valid) pass_pointer(ROLE_OPTIONAL_POINTER, valid, 1)
#define CALLBACK(as, function) ((__typeof__(&function))(uintptr_t)pass(as, (uintptr_t)function, 1))
#define ENUM(valid, last) ((uint32_t)pass(ROLE_ENUM, valid, last))
#define FLAGS(valid, taken) ((uint32_t)pass(ROLE_FLAGS, valid, taken))
#define INDEX(valid, count) pass(ROLE_INDEX, valid, count)
#define COUNT(valid) pass(ROLE_COUNT, valid, valid)
#define ROOM(valid) pass(ROLE_ROOM, valid, valid)
#define INTEGER(valid) ((int64_t)pass(ROLE_INTEGER, (uint64_t)(valid), 0))
#define TRUSTED(valid) ((int64_t)pass(ROLE_TRUSTED, valid, 0))
#define REAL(valid) pass_real(valid)
// The two arguments `num_items, items`.
#define ARRAY(type, ...) COUNT(LENGTH(((type[]){__VA_ARGS__}))), POINTER(((type[]){__VA_ARGS__}))

// Fills `values` up with ones. A few of those are arguments too, since a count may be chosen to reach them.
static inline int64_t* pass_integers(int64_t* values, size_t count, const int64_t* valid) {
  for (size_t index = 0; index < TC_MAX_DIMS; index++) {
    values[index] = index < count ? INTEGER(valid[index]) : index < 5 ? INTEGER(1) : 1;
  }
  return values;
}

static inline tc_shape pass_shape(size_t count, const int64_t* dims) {
  tc_shape shape = {pass(ROLE_COUNT, count, TC_MAX_DIMS), {0}};
  pass_integers(shape.dims, count, dims);
  return shape;
}

static inline tc_layout pass_layout(size_t count, const int64_t* dims, const int64_t* strides) {
  tc_layout layout = {pass_shape(count, dims), {0}, INTEGER(0)};
  pass_integers(layout.strides, count, strides);
  return layout;
}

#define UNWRAP(...) __VA_ARGS__
#define INTEGERS(...) POINTER(pass_integers((int64_t[TC_MAX_DIMS]){0}, ITEMS(int64_t, __VA_ARGS__)))
#define DIMS(...) pass(ROLE_COUNT, LENGTH(((int64_t[]){__VA_ARGS__})), TC_MAX_DIMS), INTEGERS(__VA_ARGS__)
#define SHAPE_VALUE(...) pass_shape(ITEMS(int64_t, __VA_ARGS__))
#define SHAPE(...) POINTER((tc_shape[]){SHAPE_VALUE(__VA_ARGS__)})
#define LAYOUT(dims, strides) POINTER((tc_layout[]){pass_layout(ITEMS(int64_t, UNWRAP dims), (int64_t[]){UNWRAP strides})})

// Room among the call's outputs, which starts as a copy of `initial` or else as a pattern.
static inline void* output_room(size_t size, const void* initial) {
  unsigned char* room = this_call->outputs + this_call->outputs_size;
  size_t padded = (size + 31) / 16 * 16;
  memset(room, 0xa5, padded);
  if (initial) memcpy(room, initial, size);
  memcpy(this_call->outputs_before + this_call->outputs_size, room, padded);
  this_call->outputs_size += padded;
  return room;
}

static inline void* pass_new(object_kind kind) {
  this_call->made_kind = kind;
  return POINTER(&this_call->made);
}

#define OUTS(type, count) POINTER((type*)output_room(sizeof(type) * (count), NULL))
#define OUT(type) OUTS(type, 1)
#define OPTIONAL_OUT(type) pass_pointer(ROLE_OPTIONAL_POINTER, output_room(sizeof(type), NULL), _Alignof(type))
#define IN_OUT(type, ...) POINTER((type*)output_room(sizeof(type), &(type){__VA_ARGS__}))
#define NEW(kind) pass_new(kind)

static inline void* pass_growable(role as, bool has_release, size_t size, void* known) {
  *(size_t*)known = pass(ROLE_INPUT_SIZE, size, 0);
  void* chosen = pass_pointer(as, known, _Alignof(size_t));
  this_call->owes_release = chosen && (this_call->owes_release || has_release);
  return chosen;
}

#define LONGER(type, ...) sizeof(type), &(struct { type known; uint64_t later[2]; }){{__VA_ARGS__}, {0, 1}}
#define OPTIONS(type, ...) pass_growable(ROLE_POINTER, false, LONGER(type, __VA_ARGS__))
#define OPTIONAL_OPTIONS(type, ...) pass_growable(ROLE_OPTIONAL_POINTER, false, LONGER(type, __VA_ARGS__))
#define RELEASED(as, type, ...) pass_growable(as, true, LONGER(type, .release = host_release, __VA_ARGS__))
// An `_out` struct that may grow.
#define INFO(type) \
  POINTER((type*)output_room(sizeof(type) + 16, (size_t[(sizeof(type) + 16) / sizeof(size_t)]){pass(ROLE_OUTPUT_SIZE, sizeof(type), 0)}))

#endif
