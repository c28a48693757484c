// The operators that are more than a unary or binary function, each as a way to build a call around a first operand.
#pragma once

#include "arrays.hpp"

// What a table's row or a sweep's case has chosen.
struct Setting {
  tc_datatype datatype;
  Dims dims;
  int64_t axis;  // not negative
  // Lays out each operand.
  std::function<Array(tc_datatype, const Dims&)> make = [](tc_datatype of, const Dims& dims) {
    return new_array(of, dims);
  };
};

struct Recipe {
  enum Datatypes { all, floats, wide_floats, masks };

  const char* name;
  double target;  // libtorch's time over ours, for fp32 at the shapes of models
  Datatypes datatypes;
  bool has_axis;
  std::function<Operation(const Setting&)> build;
};

const std::vector<Recipe>& all_recipes();
const Recipe& recipe_named(const std::string& name);

// Adds the outputs.
Operation completed(Operation work, const Setting& setting);
Array random_indices(const Setting& setting, const Dims& dims, int64_t bound);
