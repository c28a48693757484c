// The times of both sides by operator, and the table that shows them.

#pragma once

#include <map>
#include <string>
#include <tensorcore/executorch.hpp>

#include "runner.hpp"

// One side's seconds, with a sample for each run.
class Times {
 public:
  // Runs the calls as one sample, and returns its seconds.
  double add(Runner& runner, const std::vector<Inputs>& calls);
  double median(const std::string& row) const;

 private:
  std::map<std::string, std::vector<double>> rows_;
};

struct Table {
  Times stock, ours;
  // The calls of one sample.
  std::vector<tensorcore::executorch::OperatorUsage> operators;

  // Times a sample on each side, and returns the seconds of both. A method may write to its inputs, so each has its
  // own.
  double add(Runner& stock_runner, const std::vector<Inputs>& stock_calls, Runner& our_runner,
             const std::vector<Inputs>& our_calls);
  void print(const std::map<std::string, Difference>& differences) const;
};
