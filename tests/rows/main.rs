//! Holds reductions, cumulative sums, softmax and the norms against plain loops in fp64, on seeded layouts,
//! and checks that no pool, batch or instruction set changes a bit.

mod bits;
mod call;
#[expect(dead_code, reason = "only its layouts and its guarded memory are used here")]
#[path = "../loops/fixture.rs"]
mod fixture;
mod random;
mod reference;
