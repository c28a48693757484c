// Loops that run at the core's limits, to be timed beside the work that they bound.
#pragma once

#include "work.hpp"

struct Peak {
  Loop loop;
  double flops;  // of one repetition
};

// Independent fp32 FMAs in registers, as wide as the instruction set that tensorcore uses.
Peak fma_peak();
// Reads two stretches of memory side by side, with the widest loads that the processor has.
void read_both(const void* first, const void* second, size_t size);
