// How far our results are from the stock ones.

#pragma once

#include <executorch/runtime/kernel/kernel_runtime_context.h>
#include <executorch/runtime/kernel/operator_registry.h>

#include <vector>

struct Result {
  explicit Result(const executorch::runtime::EValue& value);
  std::vector<int32_t> shape;
  std::vector<double> numbers;
};

// Keeps the difference that is the largest share of its own result's largest magnitude.
struct Difference {
  double absolute = 0, relative = 0;
  size_t not_finite = 0;  // among the stock numbers

  void add(const Result& stock, const Result& ours);
  // Runs both kernels on the same arguments, and leaves our results in them.
  void add_call(executorch::runtime::OpFunction stock, executorch::runtime::OpFunction ours,
                executorch::runtime::KernelRuntimeContext& context,
                executorch::runtime::Span<executorch::runtime::EValue*> stack);
};
