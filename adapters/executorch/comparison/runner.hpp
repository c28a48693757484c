// A loaded method whose kernels are timed. Only one may run at a time.

#pragma once

#include <executorch/extension/module/module.h>

#include "inputs.hpp"

struct Result {
  std::vector<int32_t> shape;
  std::vector<double> numbers;
};

class Runner {
 public:
  Runner(const std::string& model, const std::vector<std::string>& data_files, const std::string& method,
         std::vector<executorch::runtime::Kernel> kernels);

  executorch::runtime::MethodMeta meta() const { return method_->method_meta(); }
  // Returns the seconds of the whole call, and adds those of each kernel to `kernel_seconds`.
  double run(const Inputs& inputs);
  std::vector<Result> results() const;

  const std::vector<executorch::runtime::Kernel> kernels;
  std::vector<double> kernel_seconds;

 private:
  executorch::extension::Module module_;
  executorch::runtime::Method* method_;
  std::vector<std::vector<char>> output_buffers_;
};
