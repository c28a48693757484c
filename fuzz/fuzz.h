// What the fuzz targets share. Each defines `try_input`, and reads the fuzzer's bytes in it.
#ifndef FUZZ_H
#define FUZZ_H

#include "../ctests/check.h"

static const uint8_t *next_input, *end_of_input;

static void try_input(void);

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  next_input = data;
  end_of_input = data + size;
  try_input();
  if (num_failed_checks == 0) return 0;
  fflush(stdout);
  abort();
}

static inline bool has_input(void) { return next_input != end_of_input; }

// 0 once the bytes are used up.
static inline uint8_t next_byte(void) { return has_input() ? *next_input++ : 0; }

// Mostly small, and otherwise near a power of two of either sign.
static inline uint64_t next_integer(void) {
  uint8_t first = next_byte();
  if (first < 128) return first % 16;
  if (first < 160) return -(uint64_t)(first % 8);
  if (first < 176) return next_byte();
  if (first < 184) return (uint64_t)(TC_DIM_OF_AXIS + first % 8 - 4);
  uint64_t near_power = (1ull << next_byte() % 64) + first % 3 - 1;
  return first < 240 ? near_power : -near_power;
}

#endif
