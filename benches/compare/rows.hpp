// The table's rows.
#pragma once

#include <optional>
#include <string>

#include "work.hpp"

struct Trial {
  Loop ours, libtorch = {}, xnnpack = {};
  Arrays results = {};  // what the contestants write, and must agree on
  double tolerance = 0;
  std::optional<Operation> operation = {};
};

struct Row {
  std::string name;
  double target;  // libtorch's time over ours, on one thread
  bool is_large;  // also run with more threads
  std::function<Trial()> prepare;
  bool shows_error = false;
};

std::vector<Row> main_rows();
// Every operator once more, for the comparison with XNNPACK.
std::vector<Row> operator_rows();
