// What the contestants are asked to do, in terms that belong to none of them.
#pragma once

#include <tensorcore.h>

#include <functional>
#include <memory>
#include <optional>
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

enum class Kind : uint32_t {
  unary = tc_operator_type_unary,
  binary = tc_operator_type_binary,
  add_scaled = tc_operator_type_add_scaled,
  where = tc_operator_type_where,
  range = tc_operator_type_range_like,
  reduce = tc_operator_type_reduce,
  cumulative_sum = tc_operator_type_cumulative_sum,
  softmax = tc_operator_type_softmax,
  log_softmax = tc_operator_type_log_softmax,
  layer_norm = tc_operator_type_layer_norm,
  rms_norm = tc_operator_type_rms_norm,
  top_k = tc_operator_type_top_k,
  index = tc_operator_type_index,
  index_put = tc_operator_type_index_put,
  gather = tc_operator_type_gather,
  scatter = tc_operator_type_scatter,
  concatenate = tc_operator_type_concatenate,
  pad = tc_operator_type_pad,
  quantize = tc_operator_type_quantize,
  dequantize = tc_operator_type_dequantize,
  attention = tc_operator_type_attention,
  // These have calls of their own on tensors.
  fill = 100,
  copy,
  binary_scalar,
};

// The fields are those of a tc_operator, and its operands.
struct Operation {
  Kind kind;
  uint32_t op;
  std::vector<tc_scalar> scalars;
  Arrays inputs;
  Array output;
  Dims axes = {};
  uint32_t flags = 0;
  std::optional<Array> positions = {};  // top_k's second output

  // Whether it is more than a fill, a copy, or a unary or binary function.
  bool is_general() const { return kind >= Kind::add_scaled && kind < Kind::fill; }
};

// One operator of a chain, applied to the result so far. A binary one also takes an input of the chain.
struct Link {
  Kind kind;
  uint32_t op;
  size_t input;
};

// Starts from the first input, which has the output's dims. The first link is binary.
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
// Given 0, a contestant that allocated its last result copies that to the output, for checking.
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

// The library that is being timed is a release from before this call or operator.
struct Absent {};
