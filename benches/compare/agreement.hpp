// Checking that contestants compute the same thing.
#pragma once

#include "work.hpp"

// How far two right results may differ: floats as a share of one plus their magnitude, integers in steps.
double tolerance_of(const Operation& work);

// Runs each loop once from the same starting values, and throws if a peer leaves other `results` than
// ours, or if ours leaves them as they were.
void check_agreement(const Loop& ours, const std::vector<Loop>& peers, const Arrays& results, double tolerance);

// The worst error of a loop that does this fp32 or fp16 work, in ULP of that datatype, against libtorch's fp64 result.
double worst_error(const Loop& loop, const Operation& work);
