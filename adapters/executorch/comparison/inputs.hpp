// A method's inputs, from NumPy files or made up, and its outputs as numbers. Failures are exceptions.

#pragma once

#include <executorch/extension/tensor/tensor_ptr.h>
#include <executorch/runtime/core/evalue.h>
#include <executorch/runtime/executor/method_meta.h>

#include <stdexcept>
#include <string>
#include <vector>

// For each tensor among the method's inputs, in order.
using Inputs = std::vector<executorch::extension::TensorPtr>;

// The inputs of each call. The files are those of the first call, then those of the second, and so on.
// Without files there is one call, at the largest shapes.
std::vector<Inputs> make_calls(const executorch::runtime::MethodMeta& method, const std::vector<std::string>& files);

// A tensor's elements as they lie in memory, or a number.
std::vector<double> numbers_of(const executorch::runtime::EValue& value);

inline void check(executorch::runtime::Error error, const std::string& what) {
  if (error != executorch::runtime::Error::Ok) {
    throw std::runtime_error("cannot " + what + ": " + executorch::runtime::to_string(error));
  }
}
