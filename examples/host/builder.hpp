// Lets a model be written as expressions: each function adds a node to a graph, and returns the value that it gives.
#pragma once

#include <map>
#include <string>
#include <tensorcore.hpp>

#include "matmul.hpp"
#include "weights.hpp"

namespace tc = tensorcore;

class Builder {
 public:
  using Id = uint32_t;
  using Op = tc::Operator;
  using Dims = tc::Span<const int64_t>;

  // In the dims and bounds below, `TC_DIM_OF_AXIS + axis` is a dim of `tokens`, the model's input.
  Builder(const tc::Subgraph& subgraph, const std::filesystem::path& folder)
      : graph(subgraph), weights_(folder / "model.safetensors") {
    tokens = input("tokens", tc_datatype_int64);
  }

  const tc::Subgraph& graph;
  Id tokens;

  // Values.

  Id value(tc_datatype datatype = tc_datatype_fp32, uint32_t flags = 0) {
    const Id id = graph.define_value(datatype, flags).value();
    datatypes_[id] = datatype;
    return id;
  }
  Id input(const std::string& name, tc_datatype datatype = tc_datatype_fp32) {
    return named(name, value(datatype, TC_FLAG_EXTERNAL_INPUT));
  }
  Id output(const std::string& name, tc_datatype datatype = tc_datatype_fp32) {
    return named(name, value(datatype, TC_FLAG_EXTERNAL_OUTPUT));
  }
  Id constant(const tc::Tensor& tensor) {
    const Id id = graph.define_constant(tensor).value();
    datatypes_[id] = tensor.info().value().datatype;
    return id;
  }
  Id weight(const std::string& name) { return named(name, constant(weights_[name])); }
  // For messages, hooks and pictures.
  Id named(const std::string& name, Id id) {
    graph.set_value_name(id, name.c_str()).check();
    return id;
  }

  // Operators. Without a `y` to write, the result is a new fp32 value.

  Id apply(const Op& op, tc::Span<const Id> inputs, Id y) {
    graph.define_operator(op, inputs, {y}).check();
    return y;
  }
  Id apply(const Op& op, tc::Span<const Id> inputs) { return apply(op, inputs, value()); }
  Id add(Id a, Id b) { return apply(Op::binary(tc_binary_op_add), {a, b}); }
  Id multiply(Id a, Id b) { return apply(Op::binary(tc_binary_op_multiply), {a, b}); }
  Id unary(tc_unary_op op, Id x) { return apply(Op::unary(op), {x}); }

  // Views.

  Id reshape(Id x, Dims dims) {
    const Id y = value(datatypes_.at(x));
    graph.define_reshape(dims, tokens, x, y).check();
    return y;
  }
  Id expand(Id x, Dims dims) {
    const Id y = value(datatypes_.at(x));
    graph.define_expand(dims, tokens, x, y).check();
    return y;
  }
  Id permute(Id x, Dims axes) {
    const Id y = value(datatypes_.at(x));
    graph.define_permute(axes, x, y).check();
    return y;
  }
  Id slice(Id x, int64_t axis, int64_t start, int64_t end = INT64_MAX) {
    const Id y = value(datatypes_.at(x));
    graph.define_slice(axis, start, end, 1, tokens, x, y).check();
    return y;
  }

  // The host's own node.

  Id matmul(const std::string& name, Id x, Id weight, Id y) {
    graph.define_custom(name.c_str(), reshape_matmul, run_matmul, {x, weight}, {y}).check();
    return y;
  }
  Id project(const std::string& name, Id x, const std::string& path) {
    return matmul(name, x, weight(path + ".weight"), named(name, value()));
  }

 private:
  Weights weights_;
  std::map<Id, tc_datatype> datatypes_;
};
