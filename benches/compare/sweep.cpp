// Looks for cliffs: random cases beside libtorch.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "agreement.hpp"
#include "arrays.hpp"
#include "cases.hpp"
#include "contestants.hpp"
#include "options.hpp"
#include "report.hpp"
#include "text.hpp"

namespace {

constexpr double least_ratio = 0.8, least_mean = 1.5;
constexpr size_t num_worst_shown = 25;
constexpr int64_t large = 32 << 10;
constexpr Effort glance = {0.2e-3, 0.01, 3, 5}, close_look = {1e-3, 0.15, 7, 15};

struct Outcome {
  size_t number;
  std::string description;
  int64_t num_elements;
  Samples ours, libtorch;
  Quartiles speedup;
};

// Nothing if a contestant has no such operator, or if the options leave the case out.
std::optional<Outcome> measure(size_t number, const Effort& effort, const Options& options) try {
  auto [description, work] = random_case(options.seed, number);
  Loop ours = ours::operation(work), libtorch = libtorch::operation(work);
  if (!libtorch || !options.selects(description)) return {};
  try {
    std::string before(static_cast<char*>(work.output.data), work.output.size);
    libtorch(1);
    before.copy(static_cast<char*>(work.output.data), before.size());
  } catch (const Refused&) {
    return {};
  }
  try {
    check_agreement(ours, {libtorch}, results_of(work), tolerance_of(work));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(text("case %zu, %s: %s", number, description.c_str(), error.what()));
  }
  if (options.spin_seconds > 0) spin(ours, options.spin_seconds);
  auto samples = time_interleaved({ours, libtorch}, effort);
  int64_t size = std::max(num_elements(work.output.dims), work.inputs.empty() ? 0 : num_elements(work.inputs[0].dims));
  return {{number, description, size, samples[0], samples[1], ratio(samples[1], samples[0])}};
} catch (const Absent&) {
  return {};
}

void sort_worst_first(std::vector<Outcome>& outcomes) {
  std::ranges::sort(outcomes, {}, [](const Outcome& outcome) { return outcome.speedup.median; });
}

void print_summary(const std::string& title, const std::vector<Outcome>& outcomes) {
  Report report(title, {{"cases", -22}, {"count", 5}, {"geometric mean", 14}, {"target", -10}, {"worst", 6},
                        {"target", -10}, {"below it", 8}});
  auto summarize = [&](const char* name, int64_t least, int64_t bound) {
    std::vector<Quartiles> speedups;
    for (const Outcome& outcome : outcomes) {
      if (outcome.num_elements >= least && outcome.num_elements < bound) speedups.push_back(outcome.speedup);
    }
    if (speedups.empty()) return;
    double log_sum = 0;
    for (Quartiles speedup : speedups) log_sum += std::log(speedup.median);
    double mean = std::exp(log_sum / speedups.size());
    auto num_below = std::ranges::count_if(speedups, [](Quartiles speedup) { return speedup.median < least_ratio; });
    report.print({name, std::to_string(speedups.size()), ratio_cell(mean), at_least(least_mean, {mean, mean, mean}),
                  ratio_cell(speedups[0].median), at_least(least_ratio, speedups[0]), std::to_string(num_below)});
  };
  summarize("all", 0, INT64_MAX);
  summarize("under 32K elements", 0, large);
  summarize("32K elements and more", large, INT64_MAX);
}

void print_worst(const std::vector<Outcome>& outcomes) {
  Report report("Worst cases", {{"case", 5}, {"ratio", 6}, {"tensorcore", 13}, {"libtorch", 13}, {"work", -4}});
  for (size_t i = 0; i < outcomes.size(); i++) {
    const Outcome& outcome = outcomes[i];
    if (i >= num_worst_shown && outcome.speedup.median >= least_ratio) break;
    report.print({std::to_string(outcome.number), ratio_cell(outcome.speedup.median), time_cell(outcome.ours),
                  time_cell(outcome.libtorch), outcome.description});
  }
}

}  // namespace

bool run_sweep(const Options& options) {
  std::vector<size_t> numbers = options.cases;
  bool is_whole = numbers.empty(), all_agree = true;
  if (is_whole) {
    numbers.resize(options.num_cases);
    std::iota(numbers.begin(), numbers.end(), 0);
  }
  for (int num_threads : options.thread_counts) {
    set_num_threads(num_threads);
    std::vector<Outcome> outcomes;
    for (size_t number : numbers) {
      try {
        if (auto outcome = measure(number, is_whole ? glance : close_look, options)) outcomes.push_back(*outcome);
      } catch (const std::runtime_error& error) {
        printf("FAILED: %s\n", error.what());
        all_agree = false;
      }
    }
    sort_worst_first(outcomes);
    if (is_whole && !options.is_quick) {
      // The worst of many short measurements owe something to noise, so their second, longer one counts.
      for (size_t i = 0; i < std::min(outcomes.size(), 2 * num_worst_shown); i++) {
        outcomes[i] = measure(outcomes[i].number, close_look, options).value();
      }
      sort_worst_first(outcomes);
    }
    if (outcomes.empty()) puts("No case was both selected and taken by libtorch.");
    if (is_whole) print_summary(num_threads == 1 ? "Sweep" : text("Sweep, %d threads", num_threads), outcomes);
    print_worst(outcomes);
  }
  return all_agree;
}
