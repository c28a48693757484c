// Runs a method on the stock kernels and on tensorcore's, and prints how they differ in results and in time.
// compare.py loads this as a library, since only a Python process can load the wheel's language-model kernels.

#include <executorch/runtime/platform/runtime.h>
#include <tensorcore.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "../src/table.hpp"
#include "threads.hpp"
#include "trial.hpp"

// compare.py has the same struct, and says what each field means.
struct Options {
  const char *model, *method;
  const char* const* data_files;
  size_t num_data_files;
  const GivenArray* arrays;
  size_t num_arrays;
  size_t threads, runs, prompt, tokens;
  bool generates, checks_operators;
  double tolerance, operator_tolerance;
};

namespace {

using Kernels = std::vector<executorch::runtime::Kernel>;

// Both lists in one order. Ours stand in where ExecuTorch has none. Those that may be served come first, to be timed.
std::pair<Kernels, Kernels> both_sides() {
  const auto registered = executorch::runtime::get_registered_kernels();
  const Kernels all = tensorcore::executorch::kernels();
  Kernels stock, ours;
  for (const bool is_in_table : {true, false}) {
    for (size_t index = 0; index < all.size(); index++) {
      if ((tensorcore::executorch::find_conversion(all[index].name_) != nullptr) != is_in_table) continue;
      stock.push_back(index < registered.size() ? registered[index] : all[index]);
      ours.push_back(all[index]);
    }
  }
  return {stock, ours};
}

bool is_registered(const std::string& name) {
  const auto registered = executorch::runtime::get_registered_kernels();
  return std::any_of(registered.begin(), registered.end(), [&](const auto& kernel) { return kernel.name_ == name; });
}

void compare(const Options& options) {
  set_thread_count(options.threads);
  const std::vector<std::string> data_files(options.data_files, options.data_files + options.num_data_files);
  const std::vector<GivenArray> arrays(options.arrays, options.arrays + options.num_arrays);
  const auto [stock_kernels, our_kernels] = both_sides();
  Runner stock("the stock", options.model, data_files, options.method, stock_kernels);
  Runner ours("tensorcore's", options.model, data_files, options.method, our_kernels);
  const auto trial = options.generates ? make_generation_trial(stock, ours, arrays, options.prompt, options.tokens)
                                       : make_calls_trial(stock, ours, arrays);

  size_t runs = 0;
  for (double seconds = 0; options.runs != 0 ? runs < options.runs : runs < 3 || (runs < 200 && seconds < 5); runs++) {
    seconds += trial->run();
  }

  std::map<std::string, Difference> served;
  for (const Table* table : trial->tables()) {
    for (const auto& usage : table->operators) {
      if (usage.served != 0) served[usage.name];
    }
  }
  if (options.checks_operators) {
    ours.reference = &stock;
    ours.checked = served;
    trial->replay();
  }

  trial->print(ours.checked);
  for (const auto& [name, unused] : served) {
    if (!is_registered(name)) std::printf("There is no stock %s here, so ours ran on both sides.\n", name.c_str());
  }
  const Difference& difference = trial->difference;
  std::printf("Medians of %zu run(s), the two sides in turn, on %zu thread(s), with %s.\n", runs, options.threads,
              tc_get_isa());
  std::printf("The largest difference is %.3g, which is %.3g of that output's largest magnitude.\n",
              difference.absolute, difference.relative);
  if (difference.not_finite != 0) std::printf("%zu stock results are not finite.\n", difference.not_finite);
  if (difference.relative > options.tolerance) throw std::runtime_error("an output is past the tolerance");
  for (const auto& [name, own] : ours.checked) {
    if (own.relative > options.operator_tolerance) throw std::runtime_error(name + " is past the tolerance");
  }
}

}  // namespace

// Returns the exit status.
extern "C" int tensorcore_compare(const Options* options) {
  executorch::runtime::runtime_init();
  try {
    compare(*options);
    return std::fflush(stdout) != 0;
  } catch (const std::exception& error) {
    std::fflush(stdout);
    std::fprintf(stderr, "compare: %s\n", error.what());
    return 1;
  }
}

extern "C" int tensorcore_has_stock_attention() { return is_registered("llama::custom_sdpa.out"); }
