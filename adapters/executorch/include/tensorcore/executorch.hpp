// tensorcore's kernels for ExecuTorch. Link tensorcore::executorch, and call this before any method is loaded:
//
//   tensorcore::executorch::install();
//
// SPDX-License-Identifier: MIT OR Apache-2.0

#ifndef TENSORCORE_EXECUTORCH_HPP
#define TENSORCORE_EXECUTORCH_HPP

#include <executorch/runtime/kernel/operator_registry.h>

#include <cstdint>
#include <vector>

namespace tensorcore::executorch {

// What to do about the attention and cache operators of language models, where ExecuTorch has not registered them.
enum class MissingKernels { kSupply, kLeaveOut };

// Serves every method that is loaded from now on, whoever loads it. Each registered kernel is replaced by one that
// runs on tensorcore where it can, and otherwise calls the registered one.
//
// Call it while no other thread is loading a method, and after loading the libraries that register kernels. It may be
// called again. ExecuTorch aborts when a kernel is registered twice or its table is full, so pass kLeaveOut if you load
// its language-model kernels later, or if a selective build has left no room for five more.
void install(MissingKernels missing = MissingKernels::kSupply);

// The same kernels for one method alone, as the last argument of `load_forward` or `load_method`. They are in the
// registry's order, followed by those that it lacks. Any thread may call this, and any number of methods may share
// them.
std::vector<::executorch::runtime::Kernel> kernels();

struct OperatorUsage {
  const char* name;    // such as "aten::add.out"; valid as long as the stock kernel is
  uint64_t served;     // calls that tensorcore ran, or failed
  uint64_t too_small;  // calls that went to the stock kernel, which copies so few elements sooner
  uint64_t fell_back;  // calls that went to the stock kernel for any other reason
};

// Counts the calls that the thread which made it makes to these kernels, for as long as it lives. Delete it on that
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
