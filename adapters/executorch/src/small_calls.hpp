// A call into the library has a fixed cost, which the checks of its arrays make higher than that of a stock kernel
// that is a bare loop or a memcpy. Calls that are too small to win it back go straight to the stock kernel.

#pragma once

#include "call.hpp"

namespace tensorcore::executorch {

// Where a call's elements are counted. A dynamic output still has the shape of the call before, so it counts alone
// only where the inputs say nothing, and where both kernels give the same bits.
enum class Counted : uint8_t { kInput, kValues, kOutput, kAll };

struct SmallCalls {
  // A call is small with fewer elements than this.
  int32_t limit = 0;
  Counted counted = Counted::kInput;
  // A further condition, as for stock kernels that abort on what they do not take.
  bool (*suits_stock)(Stack) = nullptr;

  ET_INLINE bool include(Stack stack) const {
    if (limit == 0 || stack.size() < 3) return false;
    // Some stock kernels abort without elements, too.
    const auto is_small = [&](const EValue* value) {
      return !value->isTensor() ||
             static_cast<size_t>(value->payload.as_tensor.numel() - 1) < static_cast<size_t>(limit - 1);
    };
    switch (counted) {
      case Counted::kInput: return is_small(stack[0]) && (suits_stock == nullptr || suits_stock(stack));
      case Counted::kValues: return is_small(stack[2]);
      case Counted::kOutput: return is_small(stack[stack.size() - 2]);
      default: return is_small(stack[stack.size() - 2]) && is_small(stack[0]) && is_small(stack[1]);
    }
  }
};

SmallCalls find_small_calls(const char* name);

// For the tests and the benchmark, after `kernels()`: from now on no call is small.
void serve_small_calls();

}  // namespace tensorcore::executorch
