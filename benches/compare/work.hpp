// What the contestants are asked to do, in terms that belong to none of them.
#pragma once

#include <tensorcore.h>

#include <functional>
#include <memory>
#include <stdexcept>
#include <vector>

using Dims = std::vector<int64_t>;

// Memory that every contestant reads or writes, so that all get the same alignment and pages.
struct Array {
  tc_datatype datatype;
  Dims dims, strides;
  void* data;
  size_t size;
  std::shared_ptr<tc_tensor> tensor;  // tensorcore's handle on that memory
};
using Arrays = std::vector<Array>;

enum class Kind { fill, copy, unary, binary, binary_scalar };

struct Operation {
  Kind kind;
  uint32_t op;  // a tc_unary_op or a tc_binary_op
  std::vector<tc_scalar> scalars;
  Arrays inputs;
  Array output;
};

// One operator of a chain, applied to the result so far. A binary one also takes an input of the chain.
struct Link {
  Kind kind;
  uint32_t op;
  size_t input;
};

// Starts from the first input. The first link is binary.
struct Chain {
  std::vector<Link> links;
  Arrays inputs;
  Array output;
  std::vector<Dims> shapes;  // if any, a graph is reshaped to the next of these before each run
};

struct AdamW {
  static constexpr double learning_rate = 1e-3, beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8, weight_decay = 0.01;
  Arrays parameters, gradients, averages, square_averages;
};

// A table of fp32 rows, appended one at a time. `firsts` receives the first value of each at the end.
struct Growth {
  Array row, firsts;
};

// Does a piece of work that many times. Empty when the contestant has no such operator.
using Loop = std::function<void(size_t repetitions)>;

template <class Work>
Loop repeat(Work work) {
  return [work](size_t repetitions) mutable {
    for (size_t i = 0; i < repetitions; i++) work();
  };
}

// A contestant does not take these arguments.
struct Refused : std::runtime_error {
  using std::runtime_error::runtime_error;
};
