// A loaded method whose kernels are timed. Only one may run at a time.

#pragma once

#include <executorch/extension/module/module.h>

#include <map>

#include "difference.hpp"
#include "inputs.hpp"

class Runner {
 public:
  // `side` names the kernels in messages.
  Runner(const char* side, const std::string& model, const std::vector<std::string>& data_files,
         const std::string& method, std::vector<executorch::runtime::Kernel> kernels);

  executorch::runtime::MethodMeta meta() const { return method_->method_meta(); }
  // Returns the seconds of the whole call, and adds those of each kernel to `kernel_seconds`.
  double run(const Inputs& inputs);
  std::vector<Result> results() const;

  const std::vector<executorch::runtime::Kernel> kernels;
  std::vector<double> kernel_seconds;
  // The operators that are here run on the reference's kernel too, with the same arguments.
  const Runner* reference = nullptr;
  std::map<std::string, Difference> checked;

 private:
  const std::string side_;
  executorch::extension::Module module_;
  executorch::runtime::Method* method_;
  std::vector<std::vector<char>> output_buffers_;
};
