//! The loops of: Reductions, cumulative sums, softmax and the norms.
