// tensorcore's kernels for ExecuTorch. Link tensorcore::executorch, and pass them when a method is loaded:
//
//   module.load_forward(nullptr, nullptr, nullptr, tensorcore::executorch::kernels());
//
// SPDX-License-Identifier: MIT OR Apache-2.0

#ifndef TENSORCORE_EXECUTORCH_HPP
#define TENSORCORE_EXECUTORCH_HPP

#include <executorch/runtime/kernel/operator_registry.h>

#include <cstdint>
#include <vector>

namespace tensorcore::executorch {

// A kernel for each one that ExecuTorch has registered, in the same order. Each runs on tensorcore where it can,
// and otherwise calls the registered one. Large work is cut up for as many threads as ExecuTorch's pool has now.
// Any thread may call this, and any number of methods may share the kernels.
std::vector<::executorch::runtime::Kernel> kernels();

struct OperatorUsage {
  const char* name;    // such as "aten::add.out"; valid as long as the stock kernel is
  uint64_t served;     // calls that tensorcore ran, or failed
  uint64_t too_small;  // calls that went to the stock kernel, because it is quicker on so few elements
  uint64_t fell_back;  // calls that went to the stock kernel for any other reason
};

// Counts the calls that the thread which made it makes to `kernels()`, for as long as it lives. Delete it on that
// thread. Several may count at once.
class Usage {
 public:
  Usage();
  ~Usage();
  Usage(const Usage&) = delete;
  Usage& operator=(const Usage&) = delete;

  // The operators that were called, by name. What runs inside a delegate is not among them.
  std::vector<OperatorUsage> operators() const;

 private:
  friend struct Dispatcher;
  std::vector<OperatorUsage> counts_;
  Usage* older_;
};

}  // namespace tensorcore::executorch

#endif
