// ExecuTorch's thread pool, as one that the library can use.

#pragma once

#include "array.hpp"

namespace tensorcore::executorch {

// Of the size that the pool has now. NULL for one thread, and inside one of the pool's tasks.
tc_threadpool_t borrow_threads();

// Asking for the pool takes its lock, which a call that is too small to be shared is spared.
inline tc_threadpool_t threads_for(Arrays inputs, Arrays outputs) {
  constexpr size_t kLeastBytes = 16384;
  size_t bytes = 0;
  for (const tc_array& array : inputs) bytes |= array.size;
  for (const tc_array& array : outputs) bytes |= array.size;
  return bytes < kLeastBytes ? nullptr : borrow_threads();
}

}  // namespace tensorcore::executorch
