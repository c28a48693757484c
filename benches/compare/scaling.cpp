// Measures of tensorcore against itself.
#include <malloc.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "arrays.hpp"
#include "contestants.hpp"
#include "options.hpp"
#include "random.hpp"
#include "report.hpp"
#include "text.hpp"

namespace {

using Cells = std::pair<std::string, std::string>;  // the figure and the verdict
constexpr tc_datatype fp32 = tc_datatype_fp32;

Quartiles time_ratio(const Loop& numerator, const Loop& denominator, const Effort& effort) {
  auto samples = time_interleaved({numerator, denominator}, effort);
  return ratio(samples[0], samples[1]);
}

Operation small_add() {
  auto operand = [] { return randomized(new_owned_array(fp32, {16}), {-8, 8}); };
  return {Kind::binary, tc_binary_op_add, {}, {operand(), operand()}, operand()};
}

Cells pool_overhead(const Effort& effort) {
  Operation work = small_add();
  ours::set_num_threads(2);
  Loop with_pool = ours::operation(work);
  ours::set_num_threads(1);
  Quartiles slowdown = time_ratio(with_pool, ours::operation(work), effort);
  return {ratio_cell(slowdown.median), at_most(1.1, slowdown)};
}

// Each caller makes its own tensors, as a host's threads would.
Cells two_callers(const std::function<Loop()>& prepare, const Effort& effort) {
  Loop first = prepare(), second;
  std::thread([&] { second = prepare(); }).join();
  constexpr size_t num_calls = 200'000;  // enough to hide the start of a thread
  Loop in_turn = repeat([&] { first(num_calls), second(num_calls); });
  Loop at_once = repeat([&] {
    std::jthread other(second, num_calls);
    first(num_calls);
  });
  Quartiles speedup = time_ratio(in_turn, at_once, effort);
  return {ratio_cell(speedup.median), at_least(1.7, speedup)};
}

// Shuffled, the lists' order has nothing to do with their tensors' addresses or handles.
Loop foreach_add(size_t num_tensors, bool is_wrapped, bool is_shuffled) {
  Arrays arrays;
  for (size_t i = 0; i < 2 * num_tensors; i++) {
    arrays.push_back(randomized(is_wrapped ? new_array(fp32, {16}) : new_owned_array(fp32, {16}), {-8, 8}));
  }
  if (is_shuffled) Random(1).shuffle(arrays);
  auto middle = arrays.begin() + num_tensors;
  return ours::foreach_add({arrays.begin(), middle}, {middle, arrays.end()});
}

Cells foreach_scaling(bool is_wrapped, bool is_shuffled, const Effort& effort) {
  Loop few = foreach_add(10'000, is_wrapped, is_shuffled), many = foreach_add(100'000, is_wrapped, is_shuffled);
  Quartiles growth = time_ratio(many, few, effort);
  return {ratio_cell(growth.median), at_most(15, growth)};
}

double resident_bytes() {
  double total_pages, resident_pages;
  std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

Cells bytes_per_view() {
  Array base = new_owned_array(fp32, {4, 4, 4, 4});
  tc_layout layout = layout_of({4, 4, 4, 2}, base.strides);
  std::vector<tc_tensor_t> views(1'000'000);
  malloc_trim(0);  // or the views would fill freed memory unseen
  double before = resident_bytes();
  for (tc_tensor_t& view : views) check(tc_create_view(base.tensor.get(), &layout, 0, &view));
  double each = (resident_bytes() - before) / views.size();
  for (tc_tensor_t view : views) check(tc_delete_tensor(view));
  return {text("%.0f bytes", each), at_most(400, {each, each, each})};
}

}  // namespace

void run_scaling(const Options& options) {
  if (options.spin_seconds > 0) return;
  set_num_threads(1);
  Effort effort = options.is_quick ? Effort{1e-3, 0.1, 3, 7} : Effort{3e-3, 0.6, 7, 21};
  Report report("Scaling", {{"measure", -72}, {"found", 9}, {"target", -12}});
  auto measure = [&](const std::string& name, auto cells_of) {
    if (!options.selects(name)) return;
    clear_arena();
    auto [found, verdict] = cells_of();
    report.print({name, found, verdict});
  };
  measure("time of a small add with a pool, over without", [&] { return pool_overhead(effort); });
  measure("throughput of two callers over one: small adds",
          [&] { return two_callers([] { return ours::operation(small_add()); }, effort); });
  measure("throughput of two callers over one: making small tensors",
          [&] { return two_callers([] { return ours::create_and_delete({4, 4}); }, effort); });
  measure("memory for each of a million live 4-D views", bytes_per_view);
  for (bool is_shuffled : {false, true}) {
    for (bool is_wrapped : {false, true}) {
      measure(text("foreach add, time of 100,000 tensors over 10,000: %s, %s", is_wrapped ? "wrapped" : "owned",
                   is_shuffled ? "shuffled" : "in order"),
              [&] { return foreach_scaling(is_wrapped, is_shuffled, effort); });
    }
  }
}
