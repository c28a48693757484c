//! Transcendental functions on vectors of `f32` or `f64`.
//!
//! Each has a short path for ordinary arguments. A vector with any other lane takes a longer path
//! that gives the ordinary lanes the same bits, so no element depends on its neighbours. NaN
//! results are canonical. Those with `FOR_F32` take lanes of `f64`, and with it set hold fp32 values.

mod activation;
mod coefficients;
mod exponential;
mod logarithm;
mod power;
mod remainder;
mod root;
mod trigonometry;

pub use activation::{approxgelu, elu, erf, gelu, tanh, times_sigmoid};
pub use coefficients::EXP_F32;
pub use exponential::{exp, exp_minus_one, exp_of_negative, split};
pub use logarithm::{log, log_one_plus};
pub use power::{pow_f32, pow_f64};
pub use remainder::{floor_divide, floor_remainder, truncate, truncating_remainder};
pub use root::reciprocal_square_root;
pub use trigonometry::{atan2, sine};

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

/// `x`, but never subnormal: Intel's processors add those at full speed, and take a hundred times as long to
/// multiply them. Only magnitudes below [`TINY`] change, and those stay below twice that.
#[inline(always)]
fn lifted<V: Vector>(x: V) -> V {
    x + either(1e-18, 1e-60)
}

/// A magnitude that is lost beside 1, in fp32 and in fp64.
const TINY: [f64; 2] = [1e-10, 1e-40];

/// `x * x`, but never subnormal. For a square that is lost beside 1 if it is that small.
#[inline(always)]
fn normal_square<V: Vector>(x: V) -> V {
    x.mul_add(x, either(1e-30, 1e-290))
}

/// Horner's rule, with the coefficients for the precision of `V`'s lanes.
#[inline(always)]
fn polynomial<V: Vector>(x: V, single: &[f64], double: &[f64]) -> V {
    let coefficients = by_precision::<V, _>(single, double);
    let mut power = coefficients.len() - 1;
    let mut sum = V::constant(coefficients[power]);
    while power > 0 {
        power -= 1;
        sum = sum.mul_add(x, V::constant(coefficients[power])).in_step();
    }
    sum
}

/// As `polynomial` in fp64, for one so long that its chain of steps would leave the processor idle. The even
/// and the odd terms are summed side by side, but for the first two, whose rounding matters most.
#[inline(always)]
fn long_polynomial<V: Vector>(x: V, coefficients: &[f64]) -> V {
    let (square, mut power) = (x * x, coefficients.len() - 2);
    let (mut leading, mut other) = (V::constant(coefficients[power + 1]), V::constant(coefficients[power]));
    while power > 2 {
        power -= 1;
        (leading, other) = (other, leading.mul_add(square, V::constant(coefficients[power])).in_step());
    }
    let rest = leading.mul_add(x, other);
    rest.mul_add(x, V::constant(coefficients[1])).mul_add(x, V::constant(coefficients[0]))
}

/// Whether every lane of `magnitude`, whose sign is clear, is below a limit and not NaN. Comparing
/// the bits as integers leaves the floating-point units free.
#[inline(always)]
fn all_below<V: Vector>(magnitude: V, limit: [f64; 2]) -> bool {
    let offset = (1 << (V::Scalar::BITS - 1)) - bits_of::<V>(limit);
    !magnitude.add_bits(V::with_bits(offset)).is_negative().any()
}

/// As `all_below`, for lanes of either sign and a limit of at least 4. It is also false for 0, for subnormals
/// and for the least normal numbers.
#[inline(always)]
fn all_normal_and_below<V: Vector>(x: V, limit: [f64; 2]) -> bool {
    // Doubling the bits drops the sign, and puts half of all exponents on either side of the limit.
    x.add_bits(x).add_bits(V::with_bits((2 * bits_of::<V>(limit)).wrapping_neg())).is_negative().all()
}

#[inline(always)]
fn bits_of<V: Vector>([single, double]: [f64; 2]) -> u64 {
    by_precision::<V, _>((single as f32).to_bits().into(), double.to_bits())
}

/// Adding this to a small number rounds it, and leaves the integer plus `bias` in the lowest bits.
#[inline(always)]
fn shifter<V: Vector>(bias: u64) -> V {
    V::constant(((3 << (V::Scalar::MANTISSA_BITS - 1)) + bias) as f64)
}
