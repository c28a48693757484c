//! Transcendental functions on vectors of `f32` or `f64`.
//!
//! Each has a short path for ordinary arguments. A vector with any other lane takes a longer path
//! that gives the ordinary lanes the same bits, so no element depends on its neighbours. NaN
//! results are canonical.

mod activation;
mod coefficients;
mod exponential;
mod logarithm;
mod root;
mod trigonometry;

pub use activation::{approxgelu, elu, gelu, tanh, times_sigmoid};
pub use coefficients::EXP_F32;
pub use exponential::{exp, split};
pub use logarithm::{log, pow_f32};
pub use root::reciprocal_square_root;
pub use trigonometry::sine;

use super::simd::{Float, Mask, Vector};

/// Picks by the precision of `V`'s lanes.
#[inline(always)]
fn by_precision<V: Vector, T>(single: T, double: T) -> T {
    if V::Scalar::IS_DOUBLE { double } else { single }
}

/// A constant that differs between the precisions.
#[inline(always)]
fn either<V: Vector>(single: f64, double: f64) -> V {
    V::constant(by_precision::<V, _>(single, double))
}

/// Horner's rule, with the coefficients for the precision of `V`'s lanes.
#[inline(always)]
fn polynomial<V: Vector>(x: V, single: &[f64], double: &[f64]) -> V {
    let coefficients = by_precision::<V, _>(single, double);
    let mut power = coefficients.len() - 1;
    let mut sum = V::constant(coefficients[power]);
    while power > 0 {
        power -= 1;
        sum = sum.mul_add(x, V::constant(coefficients[power]));
    }
    sum
}

/// Whether every lane of `magnitude`, whose sign is clear, is below a limit and not NaN. Comparing
/// the bits as integers leaves the floating-point units free.
#[inline(always)]
fn all_below<V: Vector>(magnitude: V, [single, double]: [f64; 2]) -> bool {
    let limit = by_precision::<V, _>((single as f32).to_bits().into(), double.to_bits());
    !magnitude.add_bits(V::with_bits((1 << (V::Scalar::BITS - 1)) - limit)).is_negative().any()
}

/// Adding this to a small number rounds it, and leaves the integer plus `bias` in the lowest bits.
#[inline(always)]
fn shifter<V: Vector>(bias: u64) -> V {
    V::constant(((3 << (V::Scalar::MANTISSA_BITS - 1)) + bias) as f64)
}
