//! The activation functions that rest on an exponential.

use std::f64::consts::{FRAC_2_SQRT_PI, SQRT_2};

use super::coefficients::*;
use super::exponential::{Exponent, decay, limited, ordinary_limit, split};
use super::polynomial;
use crate::kernels::simd::{Float, Mask, Vector};

#[inline(always)]
pub fn tanh<V: Vector>(x: V) -> V {
    let doubled = x.abs() + x.abs();
    let is_ordinary = doubled.lt(ordinary_limit());
    let rise = decay(doubled);
    let result = (rise / (V::constant(2.0) - rise)) | x.sign();
    if is_ordinary.all() {
        return result;
    }
    V::select(is_ordinary, result, V::select(x.unordered(x), V::nan(), V::constant(1.0) | x.sign()))
}

#[inline(always)]
pub fn elu<V: Vector>(x: V, alpha: V) -> V {
    let negative = decay(x.abs().min(ordinary_limit())) * alpha.negate();
    V::select(x.lt(V::constant(0.0)), negative, x).canonical()
}

/// `factor / (1 + e^-x)`.
#[inline(always)]
pub fn times_sigmoid<V: Vector>(factor: V, x: V) -> V {
    let is_ordinary = x.abs().lt(ordinary_limit());
    let (near_one, exponent) = split(x, -1.0, &EXP_F32);
    let result = factor / near_one.mul_add(exponent.power(), V::constant(1.0));
    if is_ordinary.all() {
        return result;
    }
    // Far below zero, the 1 is lost beside e^-x, and the result is `factor * e^x`. An infinite
    // factor there gives NaN, as the formula does.
    let (near_one, exponent) = split(limited(x), 1.0, &EXP_F32);
    let small = exponent.scale(limited(factor) * near_one) - factor.abs() * V::constant(0.0);
    V::select(is_ordinary, result, V::select(V::constant(0.0).lt(x), factor, small).canonical())
}

/// `x Phi(x)`, given `Phi(-|x|)` for a symmetric distribution. Nothing cancels in this form.
#[inline(always)]
fn gate<V: Vector>(x: V, tail: V) -> V {
    (x | V::constant(-0.0)).mul_add(tail, V::constant(-0.0).max(x))
}

/// Replaces the lanes that are not ordinary by the limits of a gelu. At negative infinity that is
/// NaN, as the formula gives.
#[inline(always)]
fn with_gelu_limits<V: Vector>(x: V, result: V, is_ordinary: V::Mask) -> V {
    if is_ordinary.all() {
        return result;
    }
    V::select(is_ordinary, result, V::select(x.is_negative(), x * V::constant(0.0), x).canonical())
}

#[inline(always)]
pub fn gelu<V: Vector>(x: V) -> V {
    let (a, one) = (x.abs(), V::constant(1.0));
    if V::Scalar::IS_DOUBLE {
        let inverse = one / (a + V::constant(4.0));
        let scaled = polynomial(inverse.mul_add(V::constant(-8.0), one), &[], &SCALED_TAIL_F64) * inverse;
        // The exponential would magnify the rounding of the square, so that is put back.
        let (half, square) = (a * V::constant(0.5), a * a * V::constant(0.5));
        let (near_one, exponent) = split(square, -1.0, &[]);
        let near_one = near_one.mul_add(half.negate().mul_add(a, square), near_one);
        with_gelu_limits(x, gate(x, scaled * near_one * exponent.power()), a.lt(V::constant(37.5)))
    } else {
        let log_tail = polynomial(a, &LOG_TAIL_F32, &[]);
        let exponent = Exponent::nearest(a, log_tail);
        let r = a.mul_add(log_tail, exponent.value().negate());
        let tail = polynomial(r, &HALF_EXP2_F32, &[]).mul_add(r, V::constant(0.5)) * exponent.power();
        with_gelu_limits(x, gate(x, tail), a.lt(V::constant(12.9)))
    }
}

/// `x (1 + tanh u) / 2`, which is `x / (1 + e^-2u)`.
#[inline(always)]
pub fn approxgelu<V: Vector>(x: V) -> V {
    const SLOPE: f64 = FRAC_2_SQRT_PI * SQRT_2;
    let twice_u = x.abs() * (x * x).mul_add(V::constant(0.044715 * SLOPE), V::constant(SLOPE));
    let (near_one, exponent) = split(twice_u, 1.0, &EXP_F32);
    let tail = V::constant(1.0) / near_one.mul_add(exponent.power(), V::constant(1.0));
    with_gelu_limits(x, gate(x, tail), twice_u.lt(ordinary_limit()))
}
