// The table's rows.
#pragma once

#include <optional>
#include <string>

#include "agreement.hpp"
#include "operators.hpp"

constexpr tc_datatype fp32 = tc_datatype_fp32, fp16 = tc_datatype_fp16, bf16 = tc_datatype_bf16;
// The least ratio that counts as being as fast as a peer.
constexpr double level = 0.95;

struct Trial {
  Loop ours, libtorch = {}, xnnpack = {};
  Arrays results = {};  // what the contestants write, and must agree on
  Tolerance tolerance = {};
  std::optional<Operation> operation = {};
  size_t bytes_moved = 0;  // read and written, where a plain copy is a fair measure
};

struct Row {
  std::string name;
  double target;  // libtorch's time over ours, on one thread
  bool is_large;  // also run with more threads
  std::function<Trial()> prepare;
  bool shows_error = false;
};

std::vector<Row> main_rows();
// Every operator with a recipe, at several shapes: the few main rows, or all the others.
std::vector<Row> model_rows(bool are_main);
// Every unary and binary operator.
std::vector<Row> operator_rows();
// Values and layouts that leave the quick paths.
std::vector<Row> cliff_rows();

Array input(tc_datatype datatype, const Dims& dims, const Dims& strides = {}, Range range = {-8, 8});
Trial trial_of(const Operation& work);
Trial apply(const Operator& op, tc_datatype datatype, const Dims& dims);
// The name, and the datatype unless it is fp32.
std::string with_datatype(const std::string& name, tc_datatype datatype);
