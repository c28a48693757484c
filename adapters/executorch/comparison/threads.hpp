// The size of ExecuTorch's thread pool. The wheel exports these functions, but has no header for them.

#pragma once

#include <cstdint>

#if __has_include(<executorch/extension/threadpool/threadpool.h>)
#include <executorch/extension/threadpool/threadpool.h>
#else
namespace executorch::extension::threadpool {
class ThreadPool {
 public:
  bool _unsafe_reset_threadpool(uint32_t count);
};
ThreadPool* get_threadpool();
}  // namespace executorch::extension::threadpool
#endif

// Only before a method is loaded: a delegate keeps the pool that it finds.
inline void set_thread_count(uint32_t count) {
  executorch::extension::threadpool::get_threadpool()->_unsafe_reset_threadpool(count);
}
