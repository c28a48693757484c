// The sweep's random operations.
#pragma once

#include <string>

#include "work.hpp"

struct Case {
  std::string description;
  Operation work;
};

// The same seed and number always give the same case. Clears the arena.
Case random_case(uint64_t seed, size_t number);
