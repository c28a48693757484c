//! Logarithms.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use super::coefficients::*;
use super::exponential::Exponent;
use super::{by_precision, either, polynomial, shifter};
use crate::kernels::simd::{Float, Mask, Vector};

/// The `n` and `m` of `x / 2^shift = 2^n m`, for a positive normal `x`. `m` is between sqrt(1/2) and sqrt(2).
#[inline(always)]
pub fn split_binade<V: Vector>(x: V, shift: V) -> (V, V) {
    let mantissa_bits = V::Scalar::MANTISSA_BITS;
    let low = by_precision::<V, _>((FRAC_1_SQRT_2 as f32).to_bits().into(), FRAC_1_SQRT_2.to_bits());
    let raised = x.add_bits(V::with_bits((V::Scalar::EXPONENT_BIAS << mantissa_bits) - low));
    let n =
        (raised.shift_right(mantissa_bits) | shifter(0)) - (shifter::<V>(V::Scalar::EXPONENT_BIAS) + shift);
    (n, (raised & V::with_bits((1 << mantissa_bits) - 1)).add_bits(V::with_bits(low)))
}

/// Two factors whose product `log m` has beyond `f = m - 1`. `double` is the polynomial for fp64.
#[inline(always)]
fn beyond_line<V: Vector>(f: V, m_plus_one: V, double: &[f64]) -> (V, V) {
    // log m = 2 atanh(s), and 2s = f - f s, in which the exact f leads.
    let s = f / m_plus_one;
    (polynomial(s * s, &LOG_F32, double).mul_add(s * s, f.negate()), s)
}

/// `log(x / 2^shift)`, for a positive normal `x`.
#[inline(always)]
pub fn log_of_normal<V: Vector>(x: V, shift: V, double: &[f64]) -> V {
    let ((n, m), one) = (split_binade(x, shift), V::constant(1.0));
    let (t, s) = beyond_line(m - one, m + one, double);
    n.mul_add(V::constant(LN_2), t.mul_add(s, m - one))
}

#[inline(always)]
pub fn is_positive_and_finite<V: Vector>(x: V, above: V) -> V::Mask {
    above.lt(x).and(x.lt(V::constant(f64::INFINITY)))
}

/// `log`, with the logarithms of zero, infinity, NaN and negative numbers put right.
#[inline(always)]
pub fn with_log_limits<V: Vector>(x: V, log: V) -> V {
    let zero = V::constant(0.0);
    let limit = V::select(x.eq(zero), V::constant(f64::NEG_INFINITY), V::select(zero.lt(x), x, V::nan()));
    V::select(is_positive_and_finite(x, zero), log, limit)
}

/// `x` times a power of two that makes it normal, and that power's exponent.
#[inline(always)]
pub fn normalised<V: Vector>(x: V) -> (V, V) {
    const FACTOR: f64 = (1u64 << 60) as f64;
    let (least, zero) = (either::<V>(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE), V::constant(0.0));
    // Lending it an exponent, and taking that off again, spares a slow multiplication.
    let (is_subnormal, lent) = (x.lt(least), least * V::constant(FACTOR));
    let lent = V::select(is_subnormal, lent, zero);
    ((x | lent) - lent, V::select(is_subnormal, V::constant(60.0), zero))
}

#[inline(always)]
pub fn log<V: Vector>(x: V) -> V {
    let least_normal = either(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE);
    if is_positive_and_finite(x, least_normal).all() {
        return log_of_normal(x, V::constant(0.0), &LOG_F64);
    }
    let (normal, shift) = normalised(x);
    with_log_limits(x, log_of_normal(normal, shift, &LOG_F64))
}

#[inline(always)]
pub fn log_one_plus<V: Vector, const FOR_F32: bool>(x: V) -> V {
    let (zero, one) = (V::constant(0.0), V::constant(1.0));
    let sum = x + one;
    let (n, m) = split_binade(sum, zero);
    let log_m = if FOR_F32 {
        // This is m - 1, with the bits of x that the sum has lost.
        let scale = Exponent::nearest(n, one.negate()).power();
        let f = x.mul_add(scale, scale - one);
        let (t, s) = beyond_line(f, f + V::constant(2.0), &LOG_F64_SHORT);
        t.mul_add(s, f)
    } else {
        let (t, s) = beyond_line(m - one, m + one, &LOG_F64);
        (m - one) + t.mul_add(s, (x - (sum - one)) / sum)
    };
    let log = n.mul_add(V::constant(LN_2), log_m) | x.sign();
    if is_positive_and_finite(sum, zero).all() { log } else { with_log_limits(sum, log) }
}
