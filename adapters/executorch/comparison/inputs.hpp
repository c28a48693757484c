// A method's inputs, given or made up, and its outputs as numbers. Failures are exceptions.

#pragma once

#include <executorch/extension/tensor/tensor_ptr.h>
#include <executorch/runtime/core/evalue.h>
#include <executorch/runtime/executor/method_meta.h>

#include <stdexcept>
#include <string>
#include <vector>

// For each tensor among the method's inputs, in order.
using Inputs = std::vector<executorch::extension::TensorPtr>;

// An array that NumPy has read. compare.py has the same struct.
struct GivenArray {
  const char* name;
  const char* datatype;  // NumPy's name for it
  size_t rank;
  const int64_t* dims;
  const long double* numbers;  // row-major; a complex element is two
};

// The inputs of each call. The arrays are those of the first call, then those of the second, and so on.
// Without arrays there is one call, at the largest shapes.
std::vector<Inputs> make_calls(const executorch::runtime::MethodMeta& method, const std::vector<GivenArray>& arrays);

// A tensor's elements as they lie in memory, or a number.
std::vector<double> numbers_of(const executorch::runtime::EValue& value);

inline void check(executorch::runtime::Error error, const std::string& what) {
  if (error != executorch::runtime::Error::Ok) {
    throw std::runtime_error("cannot " + what + ": " + executorch::runtime::to_string(error));
  }
}
