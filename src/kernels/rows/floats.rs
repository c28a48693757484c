//! The folds of floats. Each static holds the loop for fp32, and then that for fp64.

use std::f64::consts::LN_2;

use super::fold::{Constants, Fold, Folding};
use super::tile::both_forms;
use super::{CACHED_BYTES, Loop, Table};
use crate::kernels::math::{EXP_F32, split};
use crate::kernels::number::{Bf16, F16};
use crate::kernels::simd::{Float, Vector};

macro_rules! fold {
    ($compile:ident, $F:ty, $T:ty, $Precision:ty, $merge:expr) => {
        Loop {
            code: both_forms!($compile, Folding<$F, $T, $Precision>),
            element_size: size_of::<$T>(),
            num_args: <$F>::NUM_ARGS,
            num_totals: <$F>::NUM_TOTALS,
            merge: $merge,
        }
    };
    ($F:ty, $merge:expr) => {
        [fold!(new, $F, f32, f32, $merge), fold!(up_to_avx2, $F, f64, f64, $merge)]
    };
}

pub static SUM: [Loop; 2] = fold!(Sum, add);
/// Of fp16 and of bf16 as they are, in fp32.
pub static HALF_SUM: [Loop; 2] = [fold!(new, Sum, F16, f32, add), fold!(new, Sum, Bf16, f32, add)];
/// For rows whose sum has overflowed: of bf16, fp32 and fp64, in fp64, and over `SHRINKAGE`.
pub static SHRUNK_SUM: [Loop; 3] = [
    fold!(portable, ShrunkSum, Bf16, f64, add),
    fold!(up_to_avx2, ShrunkSum, f32, f64, add),
    fold!(portable, ShrunkSum, f64, f64, add),
];
/// More than any row has elements.
pub const SHRINKAGE: f64 = (1u128 << 64) as f64;
/// In fp64 for both, so that the order of the lanes makes no product of fp32 overflow that need not. A product
/// that was subnormal on the way has lost bits, and comes out as 0, as if it had vanished.
pub static PRODUCT: [Loop; 2] =
    [fold!(new, Product, f32, f64, multiply), fold!(up_to_avx2, Product, f64, f64, multiply)];
/// Of the elements, with the key's flip.
pub static MAXIMUM: [Loop; 2] = fold!(Maximum<{ usize::MAX }>, keep_maximum);
/// Of fp16 as it is. Which zero wins depends on the blocks, which are as long as a tile of other halves.
pub static FP16_MAXIMUM: Loop = fold!(up_to_avx2, Maximum<{ CACHED_BYTES / 4 }>, F16, f32, keep_maximum);
/// A quicker maximum, which passes over NaNs and may give either zero.
pub static LARGEST: [Loop; 2] =
    fold!(Largest, |totals, later| totals.merge_field(later, 0, |a, b| if a > b { a } else { b }));
/// The sums of `d` and of `d²`, where `d` is `x * args[0] + args[1]`.
pub static DEVIATIONS: [Loop; 2] = fold!(Deviations<256>, add_both);
/// The same for fp32, in fp64.
pub static WIDE_DEVIATIONS: Loop = fold!(new, Deviations<{ usize::MAX }>, f32, f64, add_both);
/// The sum of `(x * args[0])²`.
pub static SQUARES: [Loop; 2] = fold!(Squares, add);
/// The only arg of `EXPONENTIALS`.
pub const EXPONENT_SHIFT: usize = 0;
/// The sum of `exponential_boost * e^(x + shift)`, whose terms go to y. No exponent may be positive.
pub static EXPONENTIALS: [Loop; 2] = fold!(Exponentials, add);

fn add(totals: Table, later: Table) {
    totals.merge_field(later, 0, |a, b| a + b);
}

fn add_both(totals: Table, later: Table) {
    add(totals, later);
    add(totals.skip(1), later.skip(1));
}

fn multiply(totals: Table, later: Table) {
    totals.merge_field(later, 0, |a, b| if (a * b).is_subnormal() { a * b * 0.0 } else { a * b });
}

fn keep_maximum(totals: Table, later: Table) {
    totals.merge_field(later, 0, |a, b| match () {
        () if a == b => f64::from_bits(a.to_bits() & b.to_bits()),
        () if a > b || a.is_nan() => a,
        () => b,
    });
}

struct Sum;

impl Fold for Sum {}

struct ShrunkSum;

impl Fold for ShrunkSum {
    const BLOCK_LEN: usize = usize::MAX;

    #[inline(always)]
    fn term<V: Vector>(x: V, _: Constants<V>) -> V {
        x * V::constant(1.0 / SHRINKAGE)
    }
}

struct Product;

impl Fold for Product {
    const IDENTITY: f64 = 1.0;
    const BLOCK_LEN: usize = usize::MAX;

    /// The second total is the least magnitude that the first has had.
    #[inline(always)]
    fn take<V: Vector>([total, least]: [V; 2], term: V) -> [V; 2] {
        let total = total * term;
        [total, total.abs().min(least)]
    }

    #[inline(always)]
    fn join<V: Vector>([a, of_a]: [V; 2], [b, of_b]: [V; 2]) -> [V; 2] {
        Self::take([a, of_a.min(of_b)], b)
    }

    #[inline(always)]
    fn settle<V: Vector>([total, least]: [V; 2]) -> [V; 2] {
        let is_spoiled = least.lt(V::constant(f64::MIN_POSITIVE));
        [total * V::select(is_spoiled, V::constant(0.0), V::constant(1.0)), least]
    }

    #[inline(always)]
    fn merge<V: Vector>(a: V, b: V) -> V {
        let product = a * b;
        V::select(product.abs().lt(V::constant(f64::MIN_POSITIVE)), product.sign(), product)
    }
}

struct Maximum<const BLOCK_LEN: usize>;

impl<const BLOCK_LEN: usize> Fold for Maximum<BLOCK_LEN> {
    const IDENTITY: f64 = f64::NEG_INFINITY;
    const BLOCK_LEN: usize = BLOCK_LEN;
    const IS_EXTREME: bool = true;

    #[inline(always)]
    fn term<V: Vector>(x: V, constants: Constants<V>) -> V {
        x ^ constants.flip
    }

    /// The second total turns NaN with the first NaN, and stays so.
    #[inline(always)]
    fn take<V: Vector>([total, witness]: [V; 2], term: V) -> [V; 2] {
        [term.max(total), witness.or_nan_of(term, term)]
    }

    #[inline(always)]
    fn join<V: Vector>([a, of_a]: [V; 2], [b, of_b]: [V; 2]) -> [V; 2] {
        [a.max(b) & b.max(a), V::constant(0.0).or_nan_of(of_a, of_b)]
    }

    #[inline(always)]
    fn settle<V: Vector>([total, witness]: [V; 2]) -> [V; 2] {
        [total.or_nan_of(witness, witness), witness]
    }

    /// Of two zeros, the positive one.
    #[inline(always)]
    fn merge<V: Vector>(a: V, b: V) -> V {
        (a.max(b) & b.max(a)).or_nan_of(a, b)
    }
}

struct Largest;

impl Fold for Largest {
    const IDENTITY: f64 = f64::NEG_INFINITY;
    const BLOCK_LEN: usize = usize::MAX;
    const IS_EXTREME: bool = true;

    #[inline(always)]
    fn merge<V: Vector>(a: V, b: V) -> V {
        b.max(a)
    }
}

struct Deviations<const BLOCK_LEN: usize>;

impl<const BLOCK_LEN: usize> Fold for Deviations<BLOCK_LEN> {
    const NUM_ARGS: usize = 2;
    const NUM_TOTALS: usize = 2;
    const BLOCK_LEN: usize = BLOCK_LEN;

    #[inline(always)]
    fn term<V: Vector>(x: V, constants: Constants<V>) -> V {
        x.mul_add(constants.args[0], constants.args[1])
    }

    #[inline(always)]
    fn take<V: Vector>([sum, squares]: [V; 2], term: V) -> [V; 2] {
        [sum + term, term.mul_add(term, squares)]
    }
}

struct Squares;

impl Fold for Squares {
    const NUM_ARGS: usize = 1;

    #[inline(always)]
    fn term<V: Vector>(x: V, constants: Constants<V>) -> V {
        x * constants.args[0]
    }

    #[inline(always)]
    fn take<V: Vector>([squares, unused]: [V; 2], term: V) -> [V; 2] {
        [term.mul_add(term, squares), unused]
    }
}

/// Exponentials are raised by this power of two. That keeps them normal wherever their share of a sum is
/// not zero, so they need no slow path for tiny results, and masked elements cost no more than others.
#[inline(always)]
const fn boost_exponent(is_double: bool) -> u64 {
    if is_double { 60 } else { 32 }
}

#[inline(always)]
pub const fn exponential_boost(is_double: bool) -> f64 {
    (1u64 << boost_exponent(is_double)) as f64
}

struct Exponentials;

impl Fold for Exponentials {
    const NUM_ARGS: usize = 1;
    const WRITES: bool = true;
    const PADDING: f64 = f64::NEG_INFINITY;

    #[inline(always)]
    fn term<V: Vector>(x: V, constants: Constants<V>) -> V {
        let boost = boost_exponent(V::Scalar::IS_DOUBLE);
        // Here the boosted power of two has the exponent field 0, and so is zero.
        let least = V::constant(-LN_2 * (V::Scalar::EXPONENT_BIAS + boost) as f64);
        let (factor, exponent) = split(least.max(x + constants.args[0]), 1.0, &EXP_F32);
        factor * exponent.power().add_bits(V::with_bits(boost << V::Scalar::MANTISSA_BITS))
    }
}
