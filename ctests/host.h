// What a host gives the library, keeping a record of its use: an allocator and a log.
#ifndef HOST_H
#define HOST_H

#include "check.h"

typedef struct ledger {
  int allocations, reallocations, deallocations, releases;
  size_t live_size, last_size, last_alignment;
  // Larger requests fail; 0 is no limit.
  size_t size_limit;
} ledger;

// A block is aligned as asked and no better, and remembers its size.
typedef struct block_header {
  void* start;
  size_t size;
} block_header;

static inline void* take_block(ledger* record, size_t size, size_t alignment) {
  CHECK(size > 0 && record->releases == 0);
  record->last_size = size;
  record->last_alignment = alignment;
  if (record->size_limit && size > record->size_limit) return NULL;
  block_header header = {malloc(sizeof header + 2 * alignment + size), size};
  char* data = (char*)header.start + sizeof header;
  while ((uintptr_t)data % (2 * alignment) != alignment) data++;
  memcpy(data - sizeof header, &header, sizeof header);
  record->live_size += size;
  return data;
}

static inline void give_back_block(ledger* record, void* data, size_t size) {
  block_header header;
  memcpy(&header, (char*)data - sizeof header, sizeof header);
  CHECK(size == header.size && record->releases == 0);
  record->live_size -= size;
  free(header.start);
}

static inline void* ledger_allocate(void* context, size_t size, size_t alignment) {
  ((ledger*)context)->allocations++;
  return take_block(context, size, alignment);
}

// It always moves the bytes.
static inline void* ledger_reallocate(void* context, void* data, size_t old_size, size_t size, size_t alignment) {
  ((ledger*)context)->reallocations++;
  void* moved = take_block(context, size, alignment);
  if (moved) {
    memcpy(moved, data, old_size);
    give_back_block(context, data, old_size);
  }
  return moved;
}

static inline void ledger_deallocate(void* context, void* data, size_t size, size_t alignment) {
  (void)alignment;
  ((ledger*)context)->deallocations++;
  give_back_block(context, data, size);
}

static inline void ledger_release(void* context) { ((ledger*)context)->releases++; }

// It has no `reallocate` until the test sets one.
static inline tc_allocator allocator_for(ledger* record) {
  return (tc_allocator){.struct_size = sizeof(tc_allocator),
                        .context = record,
                        .allocate = ledger_allocate,
                        .deallocate = ledger_deallocate,
                        .release = ledger_release};
}

static inline bool is_settled(ledger record) { return record.live_size == 0 && record.releases == 1; }

// The owner of memory on DLPack's device type 2, which is CUDA.
static const tc_allocator device_owner = {.struct_size = sizeof(tc_allocator), .device = {2, 0}};
// Touching it crashes the test.
#define DEVICE_ADDRESS ((void*)0x1000)

typedef struct transcript {
  int warnings, errors;
  char last[512];
} transcript;

static inline void record_message(void* context, tc_log_level level, const char* message) {
  transcript* log = context;
  log->warnings += level == tc_log_level_warning;
  log->errors += level == tc_log_level_error;
  snprintf(log->last, sizeof log->last, "%s", message);
}

#endif
