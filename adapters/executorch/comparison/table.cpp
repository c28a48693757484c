#include "table.hpp"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <optional>

constexpr const char* kKernels = "outside delegates";
constexpr const char* kRest = "delegates and the interpreter";
constexpr const char* kWhole = "whole run";

double Times::add(Runner& runner, const std::vector<Inputs>& calls) {
  std::fill(runner.kernel_seconds.begin(), runner.kernel_seconds.end(), 0);
  double whole = 0;
  for (const Inputs& inputs : calls) whole += runner.run(inputs);
  std::map<std::string, double> sample{{kWhole, whole}, {kKernels, 0}};
  for (size_t index = 0; index < runner.kernels.size(); index++) {
    if (runner.kernel_seconds[index] == 0) continue;
    sample[runner.kernels[index].name_] += runner.kernel_seconds[index];
    sample[kKernels] += runner.kernel_seconds[index];
  }
  sample[kRest] = whole - sample[kKernels];
  for (const auto& [name, seconds] : sample) rows_[name].push_back(seconds);
  return whole;
}

double Times::median(const std::string& row) const {
  if (rows_.count(row) == 0) return 0;
  std::vector<double> samples = rows_.at(row);
  std::sort(samples.begin(), samples.end());
  return (samples[samples.size() / 2] + samples[(samples.size() - 1) / 2]) / 2;
}

double Table::add(Runner& stock_runner, const std::vector<Inputs>& stock_calls, Runner& our_runner,
                  const std::vector<Inputs>& our_calls) {
  const double stock_seconds = stock.add(stock_runner, stock_calls);
  std::optional<tensorcore::executorch::Usage> usage;
  if (operators.empty()) usage.emplace();
  const double our_seconds = ours.add(our_runner, our_calls);
  if (usage) operators = usage->operators();
  return stock_seconds + our_seconds;
}

void Table::print(const std::map<std::string, Difference>& differences) const {
  auto rows = operators;
  std::sort(rows.begin(), rows.end(), [&](auto& a, auto& b) { return stock.median(a.name) > stock.median(b.name); });
  const auto print_times = [&](const char* name) {
    const double before = stock.median(name), after = ours.median(name);
    std::printf(" %9.3f %9.3f %8.2f", before * 1e3, after * 1e3, after > 0 ? before / after : 1);
  };
  int width = 30;
  for (const auto& usage : rows) width = std::max<int>(width, std::strlen(usage.name));
  std::printf("%-*s served too small fell back  stock ms   ours ms speed-up difference\n", width, "operator");
  for (const auto& usage : rows) {
    std::printf("%-*s %6" PRIu64 " %9" PRIu64 " %9" PRIu64, width, usage.name, usage.served, usage.too_small,
                usage.fell_back);
    print_times(usage.name);
    if (usage.served != 0 && differences.count(usage.name) != 0) {
      std::printf(" %10.2g", differences.at(usage.name).relative);
    }
    std::printf("\n");
  }
  std::printf("\n");
  for (const char* name : {kKernels, kRest, kWhole}) {
    std::printf("%-*s", width + 27, name);
    print_times(name);
    std::printf("\n");
  }
  std::printf("\n");
}
