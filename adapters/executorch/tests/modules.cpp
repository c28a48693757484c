// A model as users load it: several modules on several threads, beside ExecuTorch's pool, and under its profiler.
//   modules MODEL.pte

#include <executorch/devtools/etdump/etdump_flatcc.h>
#include <executorch/extension/module/module.h>
#include <executorch/runtime/platform/runtime.h>

#include <cstdio>
#include <future>
#include <tensorcore/executorch.hpp>

#include "../comparison/inputs.hpp"
#include "../comparison/threads.hpp"

using executorch::extension::Module;

namespace {

std::vector<double> run_calls(Module& module, const std::vector<Inputs>& calls) {
  std::vector<double> numbers;
  for (const Inputs& inputs : calls) {
    const auto outputs = module.forward(std::vector<executorch::runtime::EValue>(inputs.begin(), inputs.end()));
    check(outputs.error(), "run the model");
    for (double number : numbers_of(outputs->at(0))) numbers.push_back(number);
  }
  return numbers;
}

// Lists the kernels' events, and the kinds of the values that they log.
struct Profiler : executorch::etdump::ETDumpGen {
  Profiler() { set_event_tracer_debug_level(executorch::runtime::EventTracerDebugLogLevel::kIntermediateOutputs); }
  executorch::runtime::Result<bool> log_evalue(const executorch::runtime::EValue& value,
                                               executorch::runtime::LoggedEValueType) override {
    events.push_back(value.isTensor() ? "a tensor of " + std::to_string(value.toTensor().numel()) : "another value");
    return true;
  }
  executorch::runtime::EventTracerEntry start_profiling(const char* name, executorch::runtime::ChainID chain,
                                                        executorch::runtime::DebugHandle handle) override {
    events.push_back(name);
    return ETDumpGen::start_profiling(name, chain, handle);
  }
  std::vector<std::string> events;
};

uint64_t count_served(const tensorcore::executorch::Usage& usage) {
  uint64_t served = 0;
  for (const auto& op : usage.operators()) served += op.served;
  return served;
}

void expect(bool condition, const char* what) {
  if (!condition) throw std::runtime_error(std::string("wrong: ") + what);
}

}  // namespace

int main(int, char** words) {
  executorch::runtime::runtime_init();
  const std::string path = words[1];
  Module stock(path);
  const auto calls = make_calls(*stock.method_meta("forward"), {});
  const auto run_ours = [&](int rounds, Profiler* profiler) {
    Module module(path);
    check(module.load_forward(nullptr, profiler, nullptr, tensorcore::executorch::kernels()), "load the model");
    const tensorcore::executorch::Usage usage;
    const auto first = run_calls(module, calls);
    while (--rounds > 0) expect(run_calls(module, calls) == first, "each round gives the same bits");
    expect(count_served(usage) != 0, "some calls are served");
    return first;
  };

  set_thread_count(2);
  Profiler stock_events, our_events;
  check(stock.load_forward(nullptr, &stock_events), "load the model");
  run_calls(stock, calls);
  const auto alone = run_ours(1, &our_events);
  expect(!our_events.events.empty() && our_events.events == stock_events.events,
         "a profiler sees the stock kernels' events");

  std::vector<std::future<std::vector<double>>> threads;
  for (int thread = 0; thread < 4; thread++) threads.push_back(std::async(std::launch::async, run_ours, 3, nullptr));
  for (auto& thread : threads) expect(thread.get() == alone, "each thread gives the bits of one alone");

  // From here on no module is given the kernels.
  tensorcore::executorch::install();
  Module module(path);
  for (int load = 0; load < 2; load++) {
    const tensorcore::executorch::Usage usage;
    expect(run_calls(module, calls) == alone && count_served(usage) != 0, "a module that loads itself is served");
    module.unload_forward();
  }
  std::printf("modules: ok\n");
}
