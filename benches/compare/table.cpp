// Runs the rows beside both peers.
#include <algorithm>
#include <cstring>

#include "options.hpp"
#include "report.hpp"
#include "rows.hpp"
#include "text.hpp"

namespace {

// Against a peer whose results are further from the exact ones.
constexpr double level_with_less_accurate = 0.8;
// Below this, a call's fixed cost hides its copying.
constexpr size_t least_bytes_for_copy = 32 << 10;

const std::vector<Column> columns = {
    {"work", -44},   {"tensorcore", 13}, {"libtorch", 13}, {"ratio", 6}, {"target", -11},
    {"XNNPACK", 13}, {"ratio", 6},       {"target", -11},  {"copy", 5},  {"ULP, ours / XNNPACK", -19}};

// Reads half of the bytes, and writes the other half.
Loop plain_copy(size_t bytes_moved) {
  if (bytes_moved < least_bytes_for_copy) return {};
  Dims dims = {int64_t(bytes_moved / 2)};
  Array from = new_array(tc_datatype_uint8, dims), to = new_array(tc_datatype_uint8, dims);
  return repeat([=] {
    memcpy(to.data, from.data, to.size);
    asm volatile("" ::: "memory");  // or the compiler could drop all repetitions but one
  });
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
  Loop copy = num_threads == 1 ? plain_copy(trial.bytes_moved) : Loop();
  Effort effort = options.is_quick ? Effort{0.3e-3, 0.03, 3, 7} : Effort{1e-3, 0.4, 7, 21};
  auto samples = time_interleaved({trial.ours, trial.libtorch, trial.xnnpack, copy}, effort);

  std::string errors;
  bool is_more_accurate = false;
  if (row.shows_error) {
    double ours = worst_error(trial.ours, *trial.operation);
    double theirs = trial.xnnpack ? worst_error(trial.xnnpack, *trial.operation) : 0;
    is_more_accurate = ours + 0.05 < theirs;
    errors = trial.xnnpack ? text("%.1f / %.1f", ours, theirs) : text("%.1f", ours);
  }
  std::vector<std::string> cells = {row.name, time_cell(samples[0])};
  add_peer(cells, samples[1], samples[0], num_threads == 1 ? row.target : level);
  add_peer(cells, samples[2], samples[0], is_more_accurate ? level_with_less_accurate : level);
  cells.insert(cells.end(), {copy ? text("%.0f%%", 100 * ratio(samples[3], samples[0]).median) : "", errors});
  return cells;
}

bool run_rows(const std::string& title, const std::vector<Row>& rows, int num_threads, const Options& options) {
  Report report(num_threads == 1 ? title : title + text(", %d threads", num_threads), columns);
  bool all_agree = true;
  for (const Row& row : rows) {
    if (!options.selects(row.name) || (num_threads > 1 && !row.is_large)) continue;
    try {
      report.print(measure(row, num_threads, options));
    } catch (const Absent&) {
      report.print({row.name, "absent"});
    } catch (const std::runtime_error& error) {
      report.print({row.name, std::string("FAILED: ") + error.what()});
      all_agree = false;
    }
  }
  return all_agree;
}

}  // namespace

bool run_table(const Options& options) {
  check_that_no_operator_is_missing();
  bool all_agree = true;
  for (int count : options.thread_counts) {
    set_num_threads(count);
    all_agree &= run_rows("Between the matmuls", model_rows(true), count, options);
    all_agree &= run_rows("Tensors, lists and graphs", main_rows(), count, options);
    if (options.is_main_only) continue;
    all_agree &= run_rows("More shapes", model_rows(false), count, options);
    all_agree &= run_rows("Unary and binary operators", operator_rows(), count, options);
    all_agree &= run_rows("Hard inputs", cliff_rows(), count, options);
  }
  return all_agree;
}
