// The sweep's random operations and graphs.
#pragma once

#include <string>

#include "agreement.hpp"

struct Case {
  std::string description;
  Dims dims;             // as drawn, for the first input
  int64_t num_elements;  // of the output or the first input, whichever has more
  Loop ours, libtorch;
  Arrays results;
  Tolerance tolerance;
  Loop unfused = {};  // of a graph
  bool has_hard_values = false;
};

// How a neighbour differs from its case. In all else they are alike.
struct Variation {
  std::optional<size_t> nudged_axis = {};  // it gets a dim near its own, and the longest other one makes up for that
  bool has_plain_values = false;
};

// The same seed and number always give the same case. Nothing if the variation does not apply to it. Throws `Refused`
// or `Absent` if tensorcore has no such operator. Clears the arena.
std::optional<Case> random_case(uint64_t seed, size_t number, Variation variation = {});
std::vector<Variation> all_variations();
