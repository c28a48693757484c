// The host's one kernel, and the rule for its output's shape. Both throw on input that does not suit them.
#pragma once

#include <tensorcore.hpp>

// Inputs: two stacks of matrices, which broadcast. They may be strided, so a transposed view costs nothing.
void reshape_matmul(tc_reshape_call& call);
void run_matmul(const tensorcore::RunCall& call);
