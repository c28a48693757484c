//! Holds reductions, cumulative sums, softmax and the norms against plain loops in fp64, on seeded layouts,
//! and checks that no pool, batch or instruction set changes a bit.

mod bits;
mod call;
#[path = "../common/mod.rs"]
mod common;
mod narrow;
mod random;
mod reference;
