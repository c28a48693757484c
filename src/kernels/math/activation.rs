//! The activation functions that rest on an exponential, and erf.

use std::f64::consts::{FRAC_2_SQRT_PI, SQRT_2};

use super::coefficients::*;
use super::exponential::{Exponent, ORDINARY, decay, limited, ordinary_limit, split};
use super::{
    TINY, all_below, all_normal_and_below, either, lifted, long_polynomial, normal_square, polynomial,
};
use crate::kernels::simd::{Float, Mask, Vector};
use crate::kernels::steps::keep_rolled;

#[inline(always)]
fn tanh_of_magnitude<V: Vector>(a: V) -> V {
    let rise = decay::<V, 2>(a);
    rise / (V::constant(1.0) - rise)
}

#[inline(always)]
pub fn tanh<V: Vector>(x: V) -> V {
    const LIMIT: [f64; 2] = [ORDINARY[0] / 2.0, ORDINARY[1] / 2.0];
    let a = x.abs();
    if all_normal_and_below(x, LIMIT) {
        return tanh_of_magnitude(a) | x.sign();
    }
    let magnitude = tanh_of_magnitude(either::<V>(LIMIT[0], LIMIT[1]).min(lifted(a)));
    (V::select(a.lt(either(TINY[0], TINY[1])), a, magnitude) | x.sign()).canonical()
}

#[inline(always)]
pub fn elu<V: Vector>(x: V, alpha: V) -> V {
    let a = x.abs().min(ordinary_limit());
    let negative = decay::<V, 1>(lifted(a)).min(a) * alpha.negate();
    V::select(x.lt(V::constant(0.0)), negative, x).canonical()
}

#[inline(always)]
fn ordinary_times_sigmoid<V: Vector>(factor: V, x: V) -> V {
    let (near_one, exponent) = split(x, -1.0, &EXP_F32);
    factor / near_one.mul_add(exponent.power(), V::constant(1.0))
}

/// `factor / (1 + e^-x)`.
#[inline(always)]
pub fn times_sigmoid<V: Vector>(factor: V, x: V) -> V {
    let x = lifted(x);
    if all_below(x.abs(), ORDINARY) {
        return ordinary_times_sigmoid(factor, x);
    }
    // Far below zero, the 1 is lost beside e^-x, and the result is `factor * e^x`. Far above, e^-x is lost.
    let (zero, one, is_ordinary) = (V::constant(0.0), V::constant(1.0), x.abs().lt(ordinary_limit()));
    let (near_one, exponent) = split(V::select(is_ordinary, x, limited(x).negate()), -1.0, &EXP_F32);
    let result = factor / near_one.mul_add(V::select(is_ordinary, exponent.power(), zero), one);
    // Lanes that need no tiny product get a zero, which is quicker.
    let is_low = V::select(is_ordinary, zero, x).lt(zero);
    let near_one = V::select(is_low.and(limited(x).eq(x)), near_one, zero);
    let small = exponent.scale(limited(factor) * near_one);
    V::select(is_low, small, result).canonical()
}

/// `x Phi(x)`, given `Phi(-|x|)` for a symmetric distribution. Nothing cancels in this form.
#[inline(always)]
fn gate<V: Vector>(x: V, tail: V) -> V {
    (x | V::constant(-0.0)).mul_add(tail, V::constant(-0.0).max(x))
}

/// `x Phi(x)`, given `Phi(-a)` as an expression in `a`, which is `|x|` up to `$limit`. From there on the
/// result is `x` or -0, and the expression could overflow.
macro_rules! gated {
    ($x:ident, $limit:expr, |$a:ident| $tail:expr) => {{
        let mut magnitude = $x.abs();
        let are_near = all_below(magnitude, $limit);
        if !are_near {
            // Keeps this a branch, which is cheaper than a minimum in every lane.
            keep_rolled();
            magnitude = magnitude.min(either($limit[0], $limit[1]));
        }
        let $a = lifted(magnitude);
        let result = gate($x, $tail);
        if are_near {
            result
        } else {
            let far = V::constant(-0.0).max($x).canonical();
            V::select($x.abs().lt(either($limit[0], $limit[1])), result, far)
        }
    }};
}

/// `Phi(-a)` in fp64, for `a` from 0 to 37.5.
#[inline(always)]
fn normal_tail<V: Vector>(a: V) -> V {
    let inverse = V::constant(1.0) / (a + V::constant(4.0));
    let scaled = long_polynomial((a - V::constant(4.0)) * inverse, &SCALED_TAIL_F64) * inverse;
    // The exponential would magnify the rounding of the square, so that is put back.
    let half = a * V::constant(0.5);
    let (near_one, exponent) = split(half * a, -1.0, &[]);
    scaled * near_one.mul_add(half.negate().mul_add(a, half * a), near_one) * exponent.power()
}

#[inline(always)]
pub fn erf<V: Vector, const FOR_F32: bool>(x: V) -> V {
    // From 4 on it rounds to 1 in fp32, and from 6 on in fp64.
    if FOR_F32 {
        let cut = V::constant(4.0).min(V::constant(-4.0).max(x));
        return (cut * long_polynomial(cut.mul_add(cut, V::constant(-8.0)), &ERF_F64_SHORT)).canonical();
    }
    let (a, one) = (V::constant(6.0).min(x.abs()), V::constant(1.0));
    let small = polynomial(normal_square(a), &[], &SMALL_ERF_F64).mul_add(a, a);
    let large = normal_tail(a * V::constant(SQRT_2)).mul_add(V::constant(-2.0), one);
    (V::select(a.lt(one), small, large) | x.sign()).canonical()
}

#[inline(always)]
pub fn gelu<V: Vector>(x: V) -> V {
    const LIMIT: [f64; 2] = [12.9, 37.5];
    gated!(x, LIMIT, |a| if V::Scalar::IS_DOUBLE {
        normal_tail(a)
    } else {
        let log_tail = polynomial(a, &LOG_TAIL_F32, &[]);
        let exponent = Exponent::nearest(a, log_tail);
        let r = a.mul_add(log_tail, exponent.value().negate());
        polynomial(r, &HALF_EXP2_F32, &[]).mul_add(r, V::constant(0.5)) * exponent.power()
    })
}

/// `x (1 + tanh u) / 2`, which is `x / (1 + e^-2u)`.
#[inline(always)]
pub fn approxgelu<V: Vector>(x: V) -> V {
    const SLOPE: f64 = FRAC_2_SQRT_PI * SQRT_2;
    const LIMIT: [f64; 2] = [9.98, 21.1];
    gated!(x, LIMIT, |a| {
        let twice_u = a * normal_square(a).mul_add(V::constant(0.044715 * SLOPE), V::constant(SLOPE));
        ordinary_times_sigmoid(V::constant(1.0), twice_u.negate())
    })
}
