// Interleaved timing: each round takes one sample of every loop.
#pragma once

#include "work.hpp"

struct Effort {
  double sample_seconds;  // the least that a sample lasts
  double total_seconds;   // rounds stop after this, within the two bounds
  size_t min_rounds, max_rounds;
};

struct Quartiles {
  double lower, median, upper;
};

// Seconds for one repetition, round by round.
using Samples = std::vector<double>;

// An empty loop gets no samples.
std::vector<Samples> time_interleaved(const std::vector<Loop>& loops, const Effort& effort);
Quartiles quartiles(Samples samples);
// Of the ratios within each round, which cancels drift in the machine's speed.
Quartiles ratio(const Samples& numerators, const Samples& denominators);
// The shortest repetition of those that fit in about that long, or else the time of one.
double least_seconds(const Loop& loop, double seconds);
// Runs the loop for that long, for a profiler to watch.
void spin(const Loop& loop, double seconds);
