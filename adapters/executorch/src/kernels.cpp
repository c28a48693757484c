// Puts a kernel of ours before each registered one.

#include <executorch/runtime/core/event_tracer_hooks.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <tensorcore/executorch.hpp>

#include "routing.hpp"
#include "table.hpp"

namespace tensorcore::executorch {

namespace runtime = ::executorch::runtime;

namespace {

// A kernel is a bare function, so each needs one of its own. Kernels outside the table get one only to be counted,
// and leave room for all that are in it.
constexpr size_t kSlots = 1024, kSlotsForCounting = 768;

struct Slot {
  runtime::Kernel stock;  // without a function, if we supply the operator
  const Conversion* conversion = nullptr;
  Routing routing;
};

// Each is written once, under the mutex, before its kernel is handed out.
Slot slots[kSlots];
size_t num_slots;
std::mutex mutex;
thread_local Usage* newest_usage;

// Whether it is an operator of language models, whose stock kernels are not generated as the others are.
bool is_custom(const char* name) { return std::strncmp(name, "llama::", 7) == 0; }

// Gives a profiler the event and the outputs that the stock kernel would.
bool run_traced(Call& call, runtime::EventTracer* tracer) {
  const char* name = call.conversion.name;
  char event[96];
  std::snprintf(event, sizeof event, "native_call_%s", std::strrchr(name, ':') + 1);
  runtime::internal::EventTracerProfileOpScope scope(tracer, is_custom(name) ? name : event);
  if (!call.conversion.run(call)) return false;
  // Several outputs are the last arguments. One, or a list, is the returned value.
  const size_t end = call.stack.size() - (call.num_outputs > 1);
  for (size_t place = end - std::max<size_t>(call.num_outputs, 1); place < end; place++) {
    runtime::internal::event_tracer_log_evalue(tracer, *call.stack[place]);
  }
  return true;
}

// Says whether the stock kernel was spared.
ET_NOINLINE bool convert(const Slot& slot, KernelRuntimeContext& context, Stack stack) {
  Call call(*slot.conversion, context, stack);
  runtime::EventTracer* tracer = context.internal_event_tracer();
  if ((tracer == nullptr ? call.conversion.run(call) : run_traced(call, tracer)) || call.failed()) return true;
  if (slot.stock.op_ == nullptr) {
    call.fail_for_arguments();
    return true;
  }
  slot.stock.op_(context, stack);
  if (call.failed()) call.explain();
  return false;
}

// Returns the count that the call belongs to.
ET_INLINE uint64_t OperatorUsage::*serve(const Slot& slot, KernelRuntimeContext& context, Stack stack) {
  if (slot.conversion == nullptr) {
    slot.stock.op_(context, stack);
    return &OperatorUsage::fell_back;
  }
  const Route route = slot.routing.route(stack);
  if (route == Route::kConvert)
    return convert(slot, context, stack) ? &OperatorUsage::served : &OperatorUsage::fell_back;
  if (route == Route::kRefusedDimOrder && is_custom(slot.conversion->name)) {
    Call(*slot.conversion, context, stack).fail("every tensor must be in the default dim order");
    return &OperatorUsage::served;
  }
  slot.stock.op_(context, stack);
  return route == Route::kTooSmall ? &OperatorUsage::too_small : &OperatorUsage::fell_back;
}

}  // namespace

const Conversion* find_conversion(const char* name) {
  for (Table table :
       {elementwise_conversions(), view_conversions(), assembly_conversions(), reduction_conversions(),
        norm_conversions(), indexing_conversions(), quantization_conversions(), attention_conversions()}) {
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

namespace {

// Our function for a kernel, which after `install` may be ours already.
runtime::OpFunction stand_in_for(const runtime::Kernel& kernel) {
  static constexpr auto kFunctions = Dispatcher::all_kernels(std::make_index_sequence<kSlots>());
  for (size_t index = 0; index < num_slots; index++) {
    const runtime::Kernel& stock = slots[index].stock;
    const bool is_same =
        stock.op_ == kernel.op_ && stock.name_ == kernel.name_ && stock.kernel_key_ == kernel.kernel_key_;
    if (is_same || kFunctions[index] == kernel.op_) return kFunctions[index];
  }
  // A keyed kernel was written for its datatypes and dim orders on purpose, and is kept.
  const Conversion* conversion = kernel.kernel_key_.is_fallback() ? find_conversion(kernel.name_) : nullptr;
  if (num_slots >= (conversion == nullptr ? kSlotsForCounting : kSlots)) return kernel.op_;
  slots[num_slots] = {kernel, conversion, find_routing(kernel.name_)};
  return kFunctions[num_slots++];
}

// The registry's kernels in its order, and then those that it lacks.
std::vector<runtime::Kernel> stand_ins() {
  const auto registered = runtime::get_registered_kernels();
  std::vector<runtime::Kernel> list(registered.begin(), registered.end());
  for (const Conversion& conversion : attention_conversions()) {
    const auto is_it = [&](const runtime::Kernel& kernel) {
      return kernel.kernel_key_.is_fallback() && std::strcmp(kernel.name_, conversion.name) == 0;
    };
    if (std::none_of(registered.begin(), registered.end(), is_it)) list.emplace_back(conversion.name, nullptr);
  }
  for (runtime::Kernel& kernel : list) kernel.op_ = stand_in_for(kernel);
  return list;
}

}  // namespace

// The list has every kernel, because ExecuTorch logs an error for each one that it has to look up elsewhere.
std::vector<runtime::Kernel> kernels() {
  borrow_threads();  // now, so that the first large call need not allocate the handle
  const std::lock_guard lock(mutex);
  return stand_ins();
}

void install(MissingKernels missing) {
  borrow_threads();
  const std::lock_guard lock(mutex);
  const auto registered = runtime::get_registered_kernels();
  const std::vector<runtime::Kernel> list = stand_ins();
  // ExecuTorch has no call that replaces a kernel, but the table behind this view is not const.
  for (size_t index = 0; index < registered.size(); index++) {
    const_cast<runtime::Kernel&>(registered[index]).op_ = list[index].op_;
  }
  if (missing == MissingKernels::kSupply && list.size() > registered.size()) {
    // It aborts where it fails.
    (void)runtime::register_kernels({&list[registered.size()], list.size() - registered.size()});
  }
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
