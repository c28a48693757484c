// The host's own kernels, each with the rule for its output's shape. All throw on input that does not suit them.
#pragma once

#include <tensorcore.hpp>

// Inputs: int64 ids of any shape, and a table of [rows, width].
void reshape_embedding(tc_reshape_call& call);
void run_embedding(const tensorcore::RunCall& call);

// Inputs: two stacks of matrices, which broadcast. They may be strided, so a transposed view costs nothing.
void reshape_matmul(tc_reshape_call& call);
void run_matmul(const tensorcore::RunCall& call);

// Over the last dim of one input.
void reshape_softmax(tc_reshape_call& call);
void run_softmax(const tensorcore::RunCall& call);

// Over the last dim of the first input. The others are the scale and the shift.
void reshape_layer_norm(tc_reshape_call& call);
void run_layer_norm(const tensorcore::RunCall& call, double epsilon);
