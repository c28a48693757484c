// Puts a kernel of ours before each registered one.

#include <executorch/runtime/core/event_tracer_hooks.h>
#include <executorch/runtime/kernel/thread_parallel_interface.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <tensorcore/executorch.hpp>

#include "small_calls.hpp"
#include "table.hpp"

namespace tensorcore::executorch {

namespace runtime = ::executorch::runtime;

namespace {

// A kernel is a bare function, so each needs one of its own. Kernels past this many stay as they are.
constexpr size_t kSlots = 512;

struct Slot {
  runtime::Kernel stock;
  const Conversion* conversion = nullptr;
  SmallCalls small;
};

// By position in the registry, which only grows. Each is written once, before its kernel is handed out.
Slot slots[kSlots];
std::atomic<tc_threadpool_t> threadpool;
thread_local Usage* newest_usage;

Slot slot_for(const runtime::Kernel& kernel) {
  // A keyed kernel was written for its datatypes and dim orders on purpose, and is kept.
  const Conversion* conversion = kernel.kernel_key_.is_fallback() ? find_conversion(kernel.name_) : nullptr;
  return {kernel, conversion, conversion == nullptr ? SmallCalls() : find_small_calls(kernel.name_)};
}

void parallel_for(void*, size_t count, tc_task_fn task, void* task_context) {
  ::executorch::extension::parallel_for(0, count, 1, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; index++) task(task_context, index);
  });
}

// One handle for each size. None is deleted, since a call on another thread may be using it.
tc_threadpool_t borrow_threads() {
  static tc_threadpool_t pools[256];
  const size_t count = std::clamp<int64_t>(::executorch::extension::get_thread_count(), 1, std::size(pools) - 1);
  if (count > 1 && pools[count] == nullptr &&
      tc_wrap_threadpool(count, parallel_for, nullptr, 0, &pools[count]) != tc_status_success) {
    ET_LOG(Error, "tensorcore: running on one thread: %s", tc_get_last_error());
  }
  return pools[count];
}

// Gives a profiler the event and the outputs that the stock kernel would.
bool run_traced(Call& call, runtime::EventTracer* tracer) {
  char event[96];
  std::snprintf(event, sizeof event, "native_call_%s", std::strrchr(call.conversion.name, ':') + 1);
  runtime::internal::EventTracerProfileOpScope scope(tracer, event);
  if (!call.conversion.run(call)) return false;
  runtime::internal::event_tracer_log_evalue(tracer, *call.stack[call.stack.size() - 1]);
  return true;
}

// Says whether the stock kernel was spared.
ET_NOINLINE bool convert(const Slot& slot, KernelRuntimeContext& context, Stack stack) {
  Call call(*slot.conversion, context, stack, threadpool.load(std::memory_order_acquire));
  runtime::EventTracer* tracer = context.internal_event_tracer();
  if ((tracer == nullptr ? call.conversion.run(call) : run_traced(call, tracer)) || call.failed()) return true;
  slot.stock.op_(context, stack);
  if (call.failed()) call.explain();
  return false;
}

// After the stock kernel has failed a small call, so that it ends as a larger one would.
ET_NOINLINE bool retry(const Conversion& conversion, KernelRuntimeContext& context, Stack stack) {
  KernelRuntimeContext fresh;
  Call call(conversion, fresh, stack, nullptr);
  if (conversion.run(call)) {
    context.fail(runtime::Error::Ok);
    return true;
  }
  if (!call.failed()) call.explain();
  return call.failed();
}

// Returns the count that the call belongs to.
ET_INLINE uint64_t OperatorUsage::* serve(const Slot& slot, KernelRuntimeContext& context, Stack stack) {
  if (slot.small.include(stack)) {
    slot.stock.op_(context, stack);
    const bool is_served = context.failure_state() != runtime::Error::Ok && retry(*slot.conversion, context, stack);
    return is_served ? &OperatorUsage::served : &OperatorUsage::too_small;
  }
  if (slot.conversion == nullptr)
    slot.stock.op_(context, stack);
  else if (convert(slot, context, stack))
    return &OperatorUsage::served;
  return &OperatorUsage::fell_back;
}

}  // namespace

const Conversion* find_conversion(const char* name) {
  for (Table table : {elementwise_conversions(), view_conversions(), assembly_conversions(), reduction_conversions(),
                      norm_conversions(), indexing_conversions(), quantization_conversions()}) {
    for (const Conversion& conversion : table) {
      if (std::strcmp(conversion.name, name) == 0) return &conversion;
    }
  }
  return nullptr;
}

struct Dispatcher {
  ET_NOINLINE static void dispatch(KernelRuntimeContext& context, Stack stack, size_t slot) {
    const auto count = serve(slots[slot], context, stack);
    for (Usage* usage = newest_usage; usage != nullptr; usage = usage->older_) {
      OperatorUsage& counts = usage->counts_[slot];
      counts.name = slots[slot].stock.name_;
      ++(counts.*count);
    }
  }

  template <size_t kSlot>
  static void kernel(KernelRuntimeContext& context, Stack stack) {
    dispatch(context, stack, kSlot);
  }

  template <size_t... kAll>
  static constexpr std::array<runtime::OpFunction, kSlots> all_kernels(std::index_sequence<kAll...>) {
    return {kernel<kAll>...};
  }
};

std::vector<runtime::Kernel> kernels() {
  static constexpr auto kKernels = Dispatcher::all_kernels(std::make_index_sequence<kSlots>());
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  threadpool.store(borrow_threads(), std::memory_order_release);
  // The list has every kernel, because ExecuTorch logs an error for each one that it has to look up elsewhere.
  const auto registered = runtime::get_registered_kernels();
  std::vector<runtime::Kernel> list(registered.begin(), registered.end());
  for (size_t index = 0; index < std::min(list.size(), kSlots); index++) {
    if (slots[index].stock.op_ == nullptr) slots[index] = slot_for(list[index]);
    list[index].op_ = kKernels[index];
  }
  return list;
}

void serve_small_calls() {
  for (Slot& slot : slots) slot.small = {};
}

Usage::Usage() : counts_(kSlots), older_(newest_usage) { newest_usage = this; }

Usage::~Usage() {
  Usage** link = &newest_usage;
  while (*link != nullptr && *link != this) link = &(*link)->older_;
  if (*link == this) *link = older_;
}

std::vector<OperatorUsage> Usage::operators() const {
  std::vector<OperatorUsage> called;
  for (const OperatorUsage& counts : counts_) {
    if (counts.name == nullptr) continue;
    auto place = called.begin();
    while (place != called.end() && std::strcmp(place->name, counts.name) < 0) ++place;
    // An operator has several kernels if some are keyed.
    if (place == called.end() || std::strcmp(place->name, counts.name) != 0) {
      place = called.insert(place, {counts.name, 0, 0, 0});
    }
    place->served += counts.served;
    place->too_small += counts.too_small;
    place->fell_back += counts.fell_back;
  }
  return called;
}

}  // namespace tensorcore::executorch
