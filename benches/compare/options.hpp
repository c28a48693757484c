#pragma once

#include <optional>
#include <string>
#include <vector>

struct Options {
  std::vector<std::string> filters;
  std::vector<int> thread_counts;
  bool is_quick = false, is_sweep = false, is_main_only = false, is_attention = false, is_alone = false;
  size_t seed = 1, num_cases = 3000;
  std::vector<size_t> cases;
  double spin_seconds = 0;

  bool is_table() const { return !is_sweep && !is_attention; }
  bool selects(const std::string& name) const;
};

// Each returns whether all results agreed.
bool run_table(const Options& options);
bool run_sweep(const Options& options);
bool run_attention(const Options& options);
void run_scaling(const Options& options);

void set_num_threads(int count);
