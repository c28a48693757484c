// Runs a method on the stock kernels and on tensorcore's, and prints how they differ in results and in time.

#include <dlfcn.h>
#include <executorch/runtime/platform/runtime.h>
#include <tensorcore.h>

#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <map>
#include <optional>
#include <tensorcore/executorch.hpp>
#include <utility>

#include "runner.hpp"
#include "threads.hpp"

namespace {

constexpr const char* kHelp = R"(usage: compare MODEL.pte [DATA.ptd ...] [INPUT.npy ...] [option ...]

The inputs are the tensors of one call, or of several calls in turn. Without them, floats are random and integers are
0 or 1, at the largest shapes.

An operator's difference is between its two kernels on the same arguments, over the result's largest magnitude.

  --method NAME             the method to run; forward by default
  --threads N               the size of ExecuTorch's thread pool; 1 by default
  --runs N                  how often to time each side; by default for about 5 seconds, from 3 to 200 times
  --tolerance X             fail if an output or an operator differs by more than X times its largest magnitude
  --operator-tolerance X    another X for the operators
  --load FILE               a shared library that registers more kernels or a backend
)";

struct Options {
  std::string model, method = "forward";
  std::vector<std::string> data_files, input_files;
  int threads = 1;
  std::optional<int> runs;
  double tolerance = INFINITY;
  std::optional<double> operator_tolerance;
};

double parse_number(const std::string& option, const std::string& text, double least, double greatest) {
  char* end;
  const double number = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != 0 || !(number >= least && number <= greatest)) {
    throw std::runtime_error(option + " cannot be " + text);
  }
  return number;
}

Options parse(const std::vector<std::string>& words) {
  Options options;
  for (size_t index = 0; index < words.size(); index++) {
    const std::string& word = words[index];
    const std::string suffix = word.substr(word.size() - std::min<size_t>(word.size(), 4));
    if (word.rfind("--", 0) != 0) {
      if (suffix == ".npy")
        options.input_files.push_back(word);
      else if (suffix == ".ptd")
        options.data_files.push_back(word);
      else if (options.model.empty())
        options.model = word;
      else
        throw std::runtime_error("there is a second model, " + word);
      continue;
    }
    if (++index == words.size()) throw std::runtime_error(word + " needs a value; see --help");
    const std::string& value = words[index];
    if (word == "--method")
      options.method = value;
    else if (word == "--threads")
      options.threads = parse_number(word, value, 1, 255);
    else if (word == "--runs")
      options.runs = parse_number(word, value, 1, 1e6);
    else if (word == "--tolerance")
      options.tolerance = parse_number(word, value, 0, INFINITY);
    else if (word == "--operator-tolerance")
      options.operator_tolerance = parse_number(word, value, 0, INFINITY);
    else if (word != "--load")
      throw std::runtime_error("there is no option " + word + "; see --help");
    else if (dlopen(value.c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr)
      throw std::runtime_error(dlerror());
  }
  if (options.model.empty()) throw std::runtime_error("there is no model; see --help");
  return options;
}

constexpr const char* kKernels = "outside delegates";
constexpr const char* kRest = "delegates and the interpreter";
constexpr const char* kWhole = "whole run";

// The seconds of each run, by row of the table.
using Times = std::map<std::string, std::vector<double>>;

double time_calls(Runner& runner, const std::vector<Inputs>& calls, Times& times) {
  std::fill(runner.kernel_seconds.begin(), runner.kernel_seconds.end(), 0);
  std::map<std::string, double> rows;
  for (const Inputs& inputs : calls) rows[kWhole] += runner.run(inputs);
  for (size_t index = 0; index < runner.kernels.size(); index++) {
    rows[runner.kernels[index].name_] += runner.kernel_seconds[index];
    rows[kKernels] += runner.kernel_seconds[index];
  }
  rows[kRest] = rows[kWhole] - rows[kKernels];
  for (const auto& [name, seconds] : rows) times[name].push_back(seconds);
  return rows[kWhole];
}

double median(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  return (samples[samples.size() / 2] + samples[(samples.size() - 1) / 2]) / 2;
}

void print_table(std::vector<tensorcore::executorch::OperatorUsage> operators,
                 const std::map<std::string, Difference>& differences, Times& stock, Times& ours) {
  std::sort(operators.begin(), operators.end(),
            [&](const auto& a, const auto& b) { return median(stock[a.name]) > median(stock[b.name]); });
  const auto print_times = [&](const char* name) {
    const double before = median(stock[name]), after = median(ours[name]);
    std::printf(" %9.3f %9.3f %8.2f", before * 1e3, after * 1e3, after > 0 ? before / after : 1);
  };
  int width = 30;
  for (const auto& usage : operators) width = std::max<int>(width, std::strlen(usage.name));
  std::printf("%-*s served too small fell back  stock ms   ours ms speed-up difference\n", width, "operator");
  for (const auto& usage : operators) {
    std::printf("%-*s %6" PRIu64 " %9" PRIu64 " %9" PRIu64, width, usage.name, usage.served, usage.too_small,
                usage.fell_back);
    print_times(usage.name);
    if (usage.served != 0) std::printf(" %10.2g", differences.at(usage.name).relative);
    std::printf("\n");
  }
  std::printf("\n");
  for (const char* name : {kKernels, kRest, kWhole}) {
    std::printf("%-*s", width + 27, name);
    print_times(name);
    std::printf("\n");
  }
}

int compare(const Options& options) {
  set_thread_count(options.threads);
  const auto registered = executorch::runtime::get_registered_kernels();
  Runner stock("the stock", options.model, options.data_files, options.method, {registered.begin(), registered.end()});
  Runner ours("tensorcore's", options.model, options.data_files, options.method, tensorcore::executorch::kernels());
  // A method may write to its inputs, so each side has its own.
  const auto stock_calls = make_calls(stock.meta(), options.input_files);
  const auto our_calls = make_calls(ours.meta(), options.input_files);

  Difference difference;
  std::vector<tensorcore::executorch::OperatorUsage> operators;
  {
    const tensorcore::executorch::Usage usage;
    for (size_t call = 0; call < stock_calls.size(); call++) {
      stock.run(stock_calls[call]);
      ours.run(our_calls[call]);
      const auto expected = stock.results(), actual = ours.results();
      for (size_t index = 0; index < expected.size(); index++) difference.add(expected[index], actual[index]);
    }
    operators = usage.operators();
  }

  for (const auto& usage : operators) {
    if (usage.served != 0) ours.checked[usage.name];
  }
  for (const Inputs& inputs : our_calls) ours.run(inputs);
  const auto by_operator = std::exchange(ours.checked, {});

  Times stock_times, our_times;
  int runs = 0;
  for (double seconds = 0; options.runs ? runs < *options.runs : runs < 3 || (runs < 200 && seconds < 5); runs++) {
    seconds += time_calls(stock, stock_calls, stock_times);
    seconds += time_calls(ours, our_calls, our_times);
  }

  print_table(operators, by_operator, stock_times, our_times);
  std::printf("\nMedians of %d runs of %zu call(s), the two sides in turn, on %d thread(s), with %s.\n", runs,
              stock_calls.size(), options.threads, tc_get_isa());
  std::printf("The largest difference is %.3g, which is %.3g of that output's largest magnitude.\n",
              difference.absolute, difference.relative);
  if (difference.not_finite != 0) std::printf("%zu stock results are not finite.\n", difference.not_finite);
  if (difference.relative > options.tolerance) throw std::runtime_error("an output is past the tolerance");
  for (const auto& [name, own] : by_operator) {
    if (own.relative > options.operator_tolerance.value_or(options.tolerance))
      throw std::runtime_error(name + " is past the tolerance");
  }
  return 0;
}

}  // namespace

int main(int count, char** arguments) {
  const std::vector<std::string> words(arguments + 1, arguments + count);
  if (std::find(words.begin(), words.end(), "--help") != words.end()) return std::fputs(kHelp, stdout) < 0;
  executorch::runtime::runtime_init();
  try {
    return compare(parse(words));
  } catch (const std::exception& error) {
    std::fflush(stdout);
    std::fprintf(stderr, "compare: %s\n", error.what());
    return 1;
  }
}
