// Random choices, which a fuzzer may make instead.
#ifndef CHOICES_H
#define CHOICES_H

#include <stdint.h>

static uint64_t state;
// The fuzzer makes the small choices, for as long as its bytes last.
static const uint8_t *choices, *end_of_choices;

static inline int below(int limit) {
  if (choices != end_of_choices && limit <= 256) return *choices++ % limit;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (int)((state >> 33) % (uint64_t)limit);
}

#endif
