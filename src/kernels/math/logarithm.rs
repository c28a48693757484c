//! The logarithm, and powers.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::coefficients::*;
use super::exponential::Exponent;
use super::{by_precision, either, polynomial, shifter};
use crate::kernels::simd::{Float, Mask, Vector};

/// `log(x / 2^shift)`, for a positive normal `x`. `double` is the polynomial for fp64.
#[inline(always)]
fn log_of_normal<V: Vector>(x: V, shift: V, double: &[f64]) -> V {
    // x = 2^n m, where m is between sqrt(1/2) and sqrt(2).
    let mantissa_bits = V::Scalar::MANTISSA_BITS;
    let low = by_precision::<V, _>((FRAC_1_SQRT_2 as f32).to_bits().into(), FRAC_1_SQRT_2.to_bits());
    let raised = x.add_bits(V::with_bits((V::Scalar::EXPONENT_BIAS << mantissa_bits) - low));
    let n =
        (raised.shift_right(mantissa_bits) | shifter(0)) - (shifter::<V>(V::Scalar::EXPONENT_BIAS) + shift);
    let m = (raised & V::with_bits((1 << mantissa_bits) - 1)).add_bits(V::with_bits(low));
    // log m = 2 atanh(s), and 2s = f - f s, in which the exact f leads.
    let f = m - V::constant(1.0);
    let s = f / (m + V::constant(1.0));
    let log_m = polynomial(s * s, &LOG_F32, double).mul_add(s * s, f.negate()).mul_add(s, f);
    n.mul_add(V::constant(LN_2), log_m)
}

#[inline(always)]
fn is_positive_and_finite<V: Vector>(x: V, above: V) -> V::Mask {
    above.lt(x).and(x.lt(V::constant(f64::INFINITY)))
}

/// `log`, with the logarithms of zero, infinity, NaN and negative numbers put right.
#[inline(always)]
fn with_log_limits<V: Vector>(x: V, log: V) -> V {
    let zero = V::constant(0.0);
    let limit = V::select(x.eq(zero), V::constant(f64::NEG_INFINITY), V::select(zero.lt(x), x, V::nan()));
    V::select(is_positive_and_finite(x, zero), log, limit)
}

#[inline(always)]
pub fn log<V: Vector>(x: V) -> V {
    let least_normal = either(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE);
    if is_positive_and_finite(x, least_normal).all() {
        return log_of_normal(x, V::constant(0.0), &LOG_F64);
    }
    let is_subnormal = x.lt(least_normal);
    let normal = V::select(is_subnormal, x * V::constant((1u64 << 60) as f64), x);
    let shift = V::select(is_subnormal, V::constant(60.0), V::constant(0.0));
    with_log_limits(x, log_of_normal(normal, shift, &LOG_F64))
}

/// C's `powf`, for fp32 values in lanes of `f64`. The error before the last rounding is below 2^-28.
#[inline(always)]
pub fn pow_f32<V: Vector>(x: V, y: V) -> V {
    let (zero, one) = (V::constant(0.0), V::constant(1.0));
    let is_ordinary = is_positive_and_finite(x, zero).and(y.is_finite()).all();
    let log = log_of_normal(x.abs(), zero, &LOG_F64_SHORT);
    let log = if is_ordinary { log } else { with_log_limits(x.abs(), log) };

    let product = V::constant(120.0).min(V::constant(-120.0).max(y * log));
    let exponent = Exponent::nearest(product, V::constant(LOG2_E));
    let r = exponent.value().mul_add(V::constant(-LN_2), product);
    let magnitude = polynomial(r, &[], &EXP_F64_SHORT).mul_add(r, one) * exponent.power();
    if is_ordinary {
        return magnitude;
    }

    let half = y * V::constant(0.5);
    let signed = V::select(half.round().eq(half), magnitude, magnitude | x.sign());
    let of_fraction = V::select(is_positive_and_finite(x.negate(), zero), V::nan(), magnitude);
    let is_one = y.eq(zero).or(x.eq(one)).or(x.eq(one.negate()).and(y.abs().eq(V::constant(f64::INFINITY))));
    V::select(is_one, one, V::select(y.round().eq(y), signed, of_fraction)).canonical()
}
