//! Attention for a tile of queries, in one order of operations whatever the tile and the instruction set.
//!
//! Keys go in blocks of [`BLOCK`], counted from key 0. For one query and one block:
//!
//! 1. Each score is the sum, in order, of a chain of fused multiply-adds for each [`CHAIN`] columns of the scaled
//!    query and the key.
//! 2. Each weight is the exponential of its score less the block's greatest. The weights, and their products
//!    with the values, are summed in the order of the keys.
//! 3. Those sums are folded into the query's totals, each side shrunk to the greater of the two maxima.
//!
//! A hidden key has a weight of exactly 0, so leaving it out changes no bit. The first two steps look at no other
//! block, so threads can share them. `wide` and `narrow` are two ways to lay the same steps over vectors.

mod ahead;
mod block;
mod double;
mod finish;
mod narrow;
mod operands;
mod softmax;
mod tile;
mod wide;
mod widen;
mod workspace;

use std::marker::PhantomData;

pub use operands::{Entry, MAX_COUNT, Matrices, Operand, Problem};
pub use tile::Tile;
pub use workspace::{Geometry, STACK_BYTES, Totals};

use super::isa;
use super::simd::{Compiled, Routine, Simd};

pub const BLOCK: usize = 64;
/// One chain over a wide head would have twice the error.
const CHAIN: usize = 32;
/// The most rows of a tile. A row is one query of one head.
const MAX_ROWS: usize = 48;
/// The most lanes of a vector. Rows of the workspace are padded to this.
const MAX_LANES: usize = 16;

/// A loop with its arguments, compiled for each instruction set.
trait Vectorized: Sized {
    type Output;

    /// # Safety
    /// The processor has the instruction set, and the pointers are as the type's fields say.
    unsafe fn run<S: Simd>(&self) -> Self::Output;

    /// # Safety
    /// The pointers are as the type's fields say.
    #[inline(always)]
    unsafe fn launch(&self) -> Self::Output {
        // SAFETY: the chosen instruction set is available.
        unsafe { const { &Compiled::new::<Launch<Self>>() }.get(isa())(self, &()) }
    }
}

struct Launch<T>(PhantomData<T>);

impl<T: Vectorized> Routine for Launch<T> {
    type Data = T;
    type Params = ();
    type Output = T::Output;

    #[inline(always)]
    unsafe fn run<S: Simd>(arguments: &T, (): &()) -> T::Output {
        // SAFETY: the caller's promise.
        unsafe { arguments.run::<S>() }
    }
}

/// The positions of the set bits, the lowest first.
fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        position
    })
}

/// The bits below `count`, which is at most 64.
#[inline(always)]
fn low_bits(count: usize) -> u64 {
    if count == 0 { 0 } else { u64::MAX >> (64 - count) }
}
