// Checking that contestants compute the same thing.
#pragma once

#include "work.hpp"

// How far two right results may differ: integers by `amount`, floats by that share of `floor` plus their magnitude.
struct Tolerance {
  double amount = 0, floor = 1;
};

Tolerance tolerance_of(const Operation& work);
// What the contestants must agree on.
Arrays results_of(const Operation& work);

// Runs each loop once from the same starting values, and throws if a peer leaves other `results` than
// ours, or if ours leaves them as they were.
void check_agreement(const Loop& ours, const std::vector<Loop>& peers, const Arrays& results, Tolerance tolerance);

// The worst error of a loop that does this fp32 or fp16 work, in ULP of that datatype, against libtorch's fp64 result.
double worst_error(const Loop& loop, const Operation& work);
