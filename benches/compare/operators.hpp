// The operators, with arguments that keep their results finite.
#pragma once

#include "arrays.hpp"

struct Operator {
  const char* name;
  Kind kind;
  uint32_t op;
  bool takes_integers;
  bool is_approximate;  // contestants may round it differently
  Range range;
  std::vector<tc_scalar> params;
};

const std::vector<Operator>& all_operators();
const Operator& operator_named(const std::string& name);
