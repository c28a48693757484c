// The unary and binary operators, with arguments that keep their results finite.
#pragma once

#include "arrays.hpp"

struct Operator {
  enum Datatypes { floats, numbers, integers };
  // Contestants may round an approximate result differently.
  enum Result { exact, approximate, boolean };

  const char* name;
  Kind kind;
  uint32_t op;
  Datatypes datatypes;
  Result result;
  Range range;
  std::vector<tc_scalar> params = {};
};

const std::vector<Operator>& all_operators();
const Operator& operator_named(const std::string& name);
tc_datatype result_datatype(const Operator& op, const Arrays& inputs);

// Throws if the library has an operator that the table lacks.
void check_that_no_operator_is_missing();
