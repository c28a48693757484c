// Runs the rows beside both peers.
#include <algorithm>
#include <cstring>

#include "agreement.hpp"
#include "arrays.hpp"
#include "options.hpp"
#include "report.hpp"
#include "rows.hpp"
#include "text.hpp"

namespace {

constexpr double level = 1;
constexpr size_t beyond_cache = 64 << 20;

const std::vector<Column> columns = {
    {"work", -40},    {"tensorcore", 13}, {"libtorch", 13}, {"ratio", 6},   {"target", -11},
    {"XNNPACK", 13},  {"ratio", 6},       {"target", -8},   {"memcpy", 6},  {"ULP, ours / XNNPACK", -19}};

size_t bytes_moved(const Trial& trial) {
  if (!trial.operation) return 0;
  size_t total = trial.operation->output.size;
  for (const Array& input : trial.operation->inputs) total += input.size;
  return total;
}

Loop memcpy_loop() {
  Array from = new_array(tc_datatype_uint8, {beyond_cache}), to = new_array(tc_datatype_uint8, {beyond_cache});
  return repeat([=] { memcpy(to.data, from.data, to.size); });
}

void add_peer(std::vector<std::string>& cells, const Samples& peer, const Samples& ours, double target) {
  if (peer.empty()) return cells.resize(cells.size() + 3);
  Quartiles speedup = ratio(peer, ours);
  cells.insert(cells.end(), {time_cell(peer), ratio_cell(speedup.median), at_least(target, speedup)});
}

std::vector<std::string> measure(const Row& row, int num_threads, const Options& options) {
  clear_arena();
  Trial trial = row.prepare();
  if (options.spin_seconds > 0) {
    spin(trial.ours, options.spin_seconds);
    return {row.name};
  }
  check_agreement(trial.ours, {trial.libtorch, trial.xnnpack}, trial.results, trial.tolerance);
  Loop copy = bytes_moved(trial) >= beyond_cache ? memcpy_loop() : Loop();
  Effort effort = options.is_quick ? Effort{0.3e-3, 0.03, 3, 7} : Effort{1e-3, 0.4, 7, 21};
  auto samples = time_interleaved({trial.ours, trial.libtorch, trial.xnnpack, copy}, effort);

  std::vector<std::string> cells = {row.name, time_cell(samples[0])};
  add_peer(cells, samples[1], samples[0], num_threads == 1 ? row.target : level);
  add_peer(cells, samples[2], samples[0], level);
  double memcpy_share = copy ? ratio(samples[3], samples[0]).median * bytes_moved(trial) / (2 * beyond_cache) : 0;
  cells.push_back(copy ? text("%.0f%%", 100 * memcpy_share) : "");
  if (row.shows_error && num_threads == 1) {
    cells.push_back(text("%.1f", worst_error(trial.ours, *trial.operation)));
    if (trial.xnnpack) cells.back() += text(" / %.1f", worst_error(trial.xnnpack, *trial.operation));
  }
  return cells;
}

bool run_rows(const std::string& title, const std::vector<Row>& rows, int num_threads, const Options& options) {
  Report report(title, columns);
  bool all_agree = true;
  for (const Row& row : rows) {
    if (!options.selects(row.name) || (num_threads > 1 && !row.is_large)) continue;
    try {
      report.print(measure(row, num_threads, options));
    } catch (const std::runtime_error& error) {
      report.print({row.name, std::string("FAILED: ") + error.what()});
      all_agree = false;
    }
  }
  return all_agree;
}

}  // namespace

bool run_table(const Options& options) {
  bool all_agree = true;
  for (int count : options.thread_counts) {
    set_num_threads(count);
    all_agree &= run_rows(count == 1 ? "One thread" : text("%d threads", count), main_rows(), count, options);
    all_agree &= run_rows("The other operators", operator_rows(), count, options);
  }
  return all_agree;
}
