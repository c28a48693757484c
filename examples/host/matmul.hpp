// The host's one kernel, and the rule for its output's shape. Both throw on input that does not suit them.
#pragma once

#include <chrono>
#include <tensorcore.hpp>

// Inputs: x as [..., inputs], and a weight as [outputs, inputs]. The output is [..., outputs].
void reshape_matmul(tc_reshape_call& call);
void run_matmul(const tensorcore::RunCall& call);

// A thread for each core. The matmul runs on it too, since threads of OpenBLAS's own would fight the library's.
tensorcore::Threadpool create_threadpool();

// How long this thread has spent in `run_matmul`.
inline thread_local std::chrono::nanoseconds time_in_matmul;
