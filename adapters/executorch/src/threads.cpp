#include "threads.hpp"

#ifdef ET_USE_THREADPOOL

#include <executorch/extension/threadpool/threadpool_guard.h>
#include <executorch/runtime/kernel/thread_parallel_interface.h>
#include <executorch/runtime/platform/log.h>

#include <algorithm>
#include <atomic>

// A build from source has this header. The wheels that lack it, from 1.5 on, have get_thread_count.
#if __has_include(<executorch/extension/threadpool/threadpool.h>)
#include <executorch/extension/threadpool/threadpool.h>
static size_t thread_count() { return executorch::extension::threadpool::get_threadpool()->get_thread_count(); }
#else
static size_t thread_count() { return executorch::extension::get_thread_count(); }
#endif

namespace tensorcore::executorch {

static void parallel_for(void*, size_t count, tc_task_fn task, void* task_context) {
  ::executorch::extension::parallel_for(0, count, 1, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; index++) task(task_context, index);
  });
}

tc_threadpool_t borrow_threads() {
  // The pool is locked while its tasks run, so a task must not even ask for its size.
  if (::executorch::extension::threadpool::NoThreadPoolGuard::is_enabled()) return nullptr;
  // One handle for each size. None is deleted, since a call on another thread may be using it.
  static std::atomic<tc_threadpool_t> pools[256];
  const size_t count = std::min(thread_count(), std::size(pools) - 1);
  tc_threadpool_t pool = pools[count].load(std::memory_order_acquire), made = nullptr;
  if (count <= 1 || pool != nullptr) return pool;
  if (tc_wrap_threadpool(count, parallel_for, nullptr, 0, &made) != tc_status_success) {
    ET_LOG(Error, "tensorcore: running on one thread: %s", tc_get_last_error());
    return nullptr;
  }
  if (pools[count].compare_exchange_strong(pool, made)) return made;
  tc_delete_threadpool(made);
  return pool;
}

}  // namespace tensorcore::executorch

#else

tc_threadpool_t tensorcore::executorch::borrow_threads() { return nullptr; }

#endif
