// Looks for cliffs: random cases beside libtorch and beside their own neighbours, and graphs fused and not.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "arrays.hpp"
#include "cases.hpp"
#include "options.hpp"
#include "report.hpp"
#include "text.hpp"

namespace {

constexpr size_t least_num_shown = 10;
constexpr int64_t large = 32 << 10;
constexpr Effort glance = {0.2e-3, 0.01, 3, 5}, close_look = {1e-3, 0.1, 7, 15};

// One of the things that a case is compared with.
struct Rival {
  double slowdown;  // the case's time over the rival's
  std::string description;
};

struct Outcome {
  size_t number;
  std::string description;
  int64_t num_elements;
  bool has_hard_values;
  Samples ours;
  std::optional<Rival> libtorch = {}, neighbour = {}, unfused = {};
};
using Outcomes = std::vector<Outcome>;

struct Comparison {
  const char *title, *rival_title;
  std::optional<Rival> Outcome::*rival;
  double most_slowdown;
  bool shows_speedup;

  std::string cell(double slowdown) const { return ratio_cell(shows_speedup ? 1 / slowdown : slowdown); }
  double slowdown(const Outcome& outcome) const { return outcome.*rival ? (outcome.*rival)->slowdown : 0; }
  bool is_missed(const Outcome& outcome) const { return slowdown(outcome) > most_slowdown; }

  // Those that have this rival.
  Outcomes worst_first(Outcomes outcomes) const {
    std::erase_if(outcomes, [&](const Outcome& outcome) { return !(outcome.*rival); });
    std::ranges::sort(outcomes, std::greater(), [&](const Outcome& outcome) { return slowdown(outcome); });
    return outcomes;
  }
};

const Comparison with_libtorch = {"Worst cases beside libtorch", "libtorch", &Outcome::libtorch, 1 / 0.7, true},
                 with_neighbour = {"Worst cases beside a neighbour", "neighbour", &Outcome::neighbour, 3, false},
                 with_unfused = {"Worst cases of fusion", "unfused", &Outcome::unfused, 1.1, false};
const Comparison comparisons[] = {with_libtorch, with_neighbour, with_unfused};

// Runs the loop once, and puts the results back as they were.
bool is_taken(const Loop& loop, const Arrays& results) try {
  if (!loop) return false;
  std::string before(static_cast<char*>(results[0].data), results[0].size);
  loop(1);
  before.copy(static_cast<char*>(results[0].data), before.size());
  return true;
} catch (const Refused&) {
  return false;
}

// The neighbour that takes the least time for each element.
std::optional<Rival> quickest_neighbour(const Outcome& outcome, const Effort& effort, const Options& options) {
  std::optional<Rival> quickest;
  for (Variation variation : all_variations()) {
    auto neighbour = random_case(options.seed, outcome.number, variation);
    if (!neighbour) continue;
    double seconds = quartiles(time_interleaved({neighbour->ours}, effort)[0]).median;
    double slowdown = quartiles(outcome.ours).median / outcome.num_elements / (seconds / neighbour->num_elements);
    if (!quickest || slowdown > quickest->slowdown) {
      std::string name = variation.has_plain_values ? "plain values" : bracketed(neighbour->dims);
      quickest = {slowdown, duration(seconds) + " for " + name};
    }
  }
  return quickest;
}

// Nothing if tensorcore has no such operator, or if the options leave the case out.
std::optional<Outcome> measure(size_t number, const Effort& effort, const Options& options) {
  std::optional<Case> drawn;
  try {
    drawn = random_case(options.seed, number);
  } catch (const Refused&) {
  } catch (const Absent&) {
  }
  if (!drawn || !options.selects(drawn->description)) return {};
  if (!is_taken(drawn->libtorch, drawn->results)) drawn->libtorch = {};
  if (!drawn->libtorch && !is_taken(drawn->ours, drawn->results)) return {};
  try {
    // On hard values libtorch is no judge: its remainders of large quotients, for one, are not exact.
    if (!drawn->has_hard_values) {
      check_agreement(drawn->ours, {drawn->libtorch, drawn->unfused}, drawn->results, drawn->tolerance);
    }
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(text("case %zu, %s: %s", number, drawn->description.c_str(), error.what()));
  }
  if (options.spin_seconds > 0) spin(drawn->ours, options.spin_seconds);
  auto samples = time_interleaved({drawn->ours, drawn->libtorch, drawn->unfused}, effort);
  auto rival = [&](const Samples& theirs) -> std::optional<Rival> {
    if (theirs.empty()) return {};
    return {{ratio(samples[0], theirs).median, time_cell(theirs)}};
  };
  Outcome outcome = {number, drawn->description, drawn->num_elements, drawn->has_hard_values, samples[0]};
  outcome.libtorch = rival(samples[1]);
  outcome.unfused = rival(samples[2]);
  drawn.reset();
  outcome.neighbour = quickest_neighbour(outcome, effort, options);
  return outcome;
}

// The worst of many short measurements owe something to noise, so their second, longer one counts.
void look_again(Outcomes& outcomes, const Options& options) {
  for (Outcome& outcome : outcomes) {
    auto is_near_limit = [&](const Comparison& with) { return with.slowdown(outcome) > 0.95 * with.most_slowdown; };
    if (std::ranges::any_of(comparisons, is_near_limit)) outcome = measure(outcome.number, close_look, options).value();
  }
}

void print_summary(const std::string& title, const Outcomes& all) {
  Report report(title, {{"cases", -22}, {"count", 5}, {"geometric mean", 14}, {"worst", 6}, {"under 0.7x libtorch", 19},
                        {"over 3x a neighbour", 19}, {"worst fused over unfused", 24}});
  auto summarize = [&](const char* name, auto belongs) {
    Outcomes outcomes;
    std::ranges::copy_if(all, back_inserter(outcomes), belongs);
    Outcomes beside_libtorch = with_libtorch.worst_first(outcomes);
    if (beside_libtorch.empty()) return;
    double log_sum = 0;
    for (const Outcome& outcome : beside_libtorch) log_sum += std::log(with_libtorch.slowdown(outcome));
    auto worst = [&](const Comparison& with) {
      Outcomes sorted = with.worst_first(outcomes);
      return sorted.empty() ? "" : with.cell(with.slowdown(sorted[0]));
    };
    auto num_missed = [&](const Comparison& with) {
      return std::to_string(std::ranges::count_if(outcomes, [&](auto& outcome) { return with.is_missed(outcome); }));
    };
    report.print({name, std::to_string(outcomes.size()), with_libtorch.cell(std::exp(log_sum / beside_libtorch.size())),
                  worst(with_libtorch), num_missed(with_libtorch), num_missed(with_neighbour), worst(with_unfused)});
  };
  summarize("all", [](const Outcome&) { return true; });
  summarize("under 32K elements", [](const Outcome& outcome) { return outcome.num_elements < large; });
  summarize("32K elements and more", [](const Outcome& outcome) { return outcome.num_elements >= large; });
  summarize("hard values", [](const Outcome& outcome) { return outcome.has_hard_values; });
  summarize("graphs", [](const Outcome& outcome) { return outcome.unfused.has_value(); });
}

void print_worst(const Comparison& with, const Outcomes& outcomes) {
  Report report(with.title, {{"case", 5}, {"ratio", 6}, {"tensorcore", 13}, {with.rival_title, 13}, {"work", -4}});
  size_t num_shown = 0;
  for (const Outcome& outcome : with.worst_first(outcomes)) {
    if (num_shown++ >= least_num_shown && !with.is_missed(outcome)) break;
    report.print({std::to_string(outcome.number), with.cell(with.slowdown(outcome)), time_cell(outcome.ours),
                  (outcome.*with.rival)->description, outcome.description});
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
    Outcomes outcomes;
    for (size_t number : numbers) {
      try {
        if (auto outcome = measure(number, is_whole ? glance : close_look, options)) outcomes.push_back(*outcome);
      } catch (const std::runtime_error& error) {
        printf("FAILED: %s\n", error.what());
        all_agree = false;
      }
    }
    if (is_whole && !options.is_quick) look_again(outcomes, options);
    if (outcomes.empty()) puts("No case was both selected and taken by tensorcore.");
    if (is_whole) print_summary(num_threads == 1 ? "Sweep" : text("Sweep, %d threads", num_threads), outcomes);
    for (const Comparison& with : comparisons) print_worst(with, outcomes);
  }
  return all_agree;
}
