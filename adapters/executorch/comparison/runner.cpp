#include "runner.hpp"

#include <array>
#include <chrono>

// Only Method says what an input that is not a tensor was traced with.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace {

namespace runtime = executorch::runtime;
using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

// Those after this many run untimed.
constexpr size_t kMostKernels = 512;
Runner* running;

void run_timed(runtime::KernelRuntimeContext& context, runtime::Span<runtime::EValue*> stack, size_t index) {
  const runtime::Kernel& kernel = running->kernels[index];
  if (!running->checked.empty() && running->checked.count(kernel.name_) != 0) {
    return running->checked[kernel.name_].add_call(running->reference->kernels[index].op_, kernel.op_, context, stack);
  }
  const auto start = Clock::now();
  kernel.op_(context, stack);
  running->kernel_seconds[index] += seconds_since(start);
}

template <size_t... kIndices>
constexpr std::array<runtime::OpFunction, kMostKernels> timed_kernels(std::index_sequence<kIndices...>) {
  return {[](runtime::KernelRuntimeContext& context, runtime::Span<runtime::EValue*> stack) {
    run_timed(context, stack, kIndices);
  }...};
}

}  // namespace

Runner::Runner(const char* side, const std::string& model, const std::vector<std::string>& data_files,
               const std::string& method, std::vector<runtime::Kernel> list)
    : kernels(list), kernel_seconds(list.size()), side_(side), module_(model, data_files) {
  check(module_.load(), "load " + model);
  const auto names = module_.method_names();
  if (names.ok() && names->count(method) == 0) {
    std::string known;
    for (const std::string& name : *names) known += " " + name;
    throw std::runtime_error("there is no method " + method + "; --method takes one of:" + known);
  }
  constexpr auto kTimed = timed_kernels(std::make_index_sequence<kMostKernels>());
  for (size_t index = 0; index < std::min(list.size(), kMostKernels); index++) list[index].op_ = kTimed[index];
  check(module_.load_method(method, nullptr, nullptr, nullptr, list), "load the method " + method);
  method_ = *module_.method(method);

  for (size_t index = 0; index < method_->outputs_size(); index++) {
    const runtime::EValue& output = method_->get_output(index);
    if (!output.isTensor() || output.toTensor().const_data_ptr() != nullptr) continue;
    const auto info = meta().output_tensor_meta(index);
    if (!info.ok() || info->is_memory_planned() || info->nbytes() == 0) continue;
    auto& buffer = output_buffers_.emplace_back(info->nbytes());
    check(method_->set_output_data_ptr(buffer.data(), buffer.size(), index), "give an output its memory");
  }
}

double Runner::run(const Inputs& inputs) {
  auto tensor = inputs.begin();
  for (size_t index = 0; index < method_->inputs_size(); index++) {
    const runtime::EValue& traced = method_->get_input(index);
    check(method_->set_input(traced.isTensor() ? runtime::EValue(**tensor++) : traced, index),
          "set input " + std::to_string(index));
  }
  running = this;
  const auto start = Clock::now();
  const runtime::Error error = method_->execute();
  const double seconds = seconds_since(start);
  check(error, "run the method on " + side_ + " kernels");
  return seconds;
}

std::vector<Result> Runner::results() const {
  std::vector<Result> results;
  for (size_t index = 0; index < method_->outputs_size(); index++) results.emplace_back(method_->get_output(index));
  return results;
}
