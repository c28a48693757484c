//! The exponential function, and the pieces that others build from.

use std::f64::consts::{LN_2, LOG2_E};

use super::coefficients::*;
use super::{all_below, either, lifted, polynomial, shifter};
use crate::kernels::simd::{Float, Vector};

/// What fp64 lacks of ln 2.
pub const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;

/// An integer `n`, in the forms that are needed to scale by `2^n`.
#[derive(Clone, Copy)]
pub struct Exponent<V> {
    shifted: V,
}

impl<V: Vector> Exponent<V> {
    /// The integer nearest to `x * factor`.
    #[inline(always)]
    pub fn nearest(x: V, factor: V) -> Self {
        Self { shifted: x.mul_add(factor, shifter(V::Scalar::EXPONENT_BIAS)) }
    }

    #[inline(always)]
    pub fn value(self) -> V {
        self.shifted - shifter(V::Scalar::EXPONENT_BIAS)
    }

    /// `2^n`, if that is a normal number.
    #[inline(always)]
    pub fn power(self) -> V {
        self.shifted.shift_left(V::Scalar::MANTISSA_BITS)
    }

    /// `x * 2^n`, for twice the range of [`Self::power`]. Only the second product rounds.
    #[inline(always)]
    pub fn scale(self, x: V) -> V {
        let half = Self::nearest(self.value(), V::constant(0.5));
        x * half.power() * Self { shifted: self.shifted - half.value() }.power()
    }
}

/// Below this magnitude, `e^x` and its reciprocal are normal numbers: in fp32, and in fp64.
pub const ORDINARY: [f64; 2] = [87.0, 708.0];

#[inline(always)]
pub fn ordinary_limit<V: Vector>() -> V {
    either(ORDINARY[0], ORDINARY[1])
}

/// Brings `x` into the range of [`Exponent::scale`]. At its ends, `x e^x` is 0 or infinite.
#[inline(always)]
pub fn limited<V: Vector>(x: V) -> V {
    either::<V>(120.0, 800.0).min(either::<V>(-120.0, -800.0).max(x))
}

/// Splits `e^(sign * x)` into a factor near 1 and a power of two. `sign` is 1 or -1, and `single`
/// is the polynomial for fp32.
#[inline(always)]
pub fn split<V: Vector>(x: V, sign: f64, single: &[f64]) -> (V, Exponent<V>) {
    let exponent = Exponent::nearest(x, V::constant(sign * LOG2_E));
    let n = exponent.value();
    // ln 2 in two parts, since one leaves an error that grows with n.
    let r = n.mul_add(V::constant(-LN_2), if sign < 0.0 { x.negate() } else { x });
    let r = n.mul_add(either(LN_2 as f32 as f64 - LN_2, -LN_2_REST), r);
    (polynomial(r, single, &EXP_F64).mul_add(r, V::constant(1.0)), exponent)
}

#[inline(always)]
pub fn exp<V: Vector>(x: V) -> V {
    let x = lifted(x);
    if all_below(x.abs(), ORDINARY) {
        let (factor, exponent) = split(x, 1.0, &EXP_F32_SHORT);
        factor * exponent.power()
    } else {
        let (factor, exponent) = split(limited(x), 1.0, &EXP_F32_SHORT);
        exponent.scale(factor).canonical()
    }
}

/// `gain * e^x`, for fp32 lanes that are at most 0, and exactly 0 below -87.7. `gain` is a power of two. It
/// spares the second part of ln 2, whose error grows only as the result fades.
#[inline(always)]
pub fn exp_of_negative<V: Vector>(x: V, gain: f64) -> V {
    // At this limit the bits of the power are those of 0.
    let x = V::constant(-88.0).max(x);
    let exponent = Exponent::nearest(x, V::constant(LOG2_E));
    let r = exponent.value().mul_add(V::constant(-LN_2), x);
    let [a, b, c, d, e] = EXP_F32_SHORT;
    polynomial(r, &[gain, gain * a, gain * b, gain * c, gain * d, gain * e], &[]) * exponent.power()
}

/// The coefficients of `rate P(rate r)`.
const fn stretched<const N: usize>(mut coefficients: [f64; N], rate: u32) -> [f64; N] {
    let mut power = 0;
    while power < N {
        coefficients[power] *= rate.pow(power as u32 + 1) as f64;
        power += 1;
    }
    coefficients
}

/// `(1 - e^(-RATE x)) / RATE`, for `RATE x` from 0 to [`ordinary_limit`], without cancellation near 0. `RATE`
/// is a power of two.
#[inline(always)]
pub fn decay<V: Vector, const RATE: u32>(x: V) -> V {
    let rate = f64::from(RATE);
    let exponent = Exponent::nearest(x, V::constant(-rate * LOG2_E));
    // One part of ln 2 is enough: as its error grows, the exponential fades beside the 1.
    let r = exponent.value().mul_add(V::constant(LN_2 / rate), x);
    let (power, limit) = (exponent.power(), V::constant(1.0 / rate));
    let curve = polynomial(r, const { &stretched(DECAY_F32, RATE) }, const { &stretched(DECAY_F64, RATE) });
    let start = if RATE == 1 { limit - power } else { power.mul_add(limit.negate(), limit) };
    // In this order no product of a tiny `r` is subnormal.
    (curve * r).mul_add(r, r).mul_add(power, start)
}

#[inline(always)]
pub fn exp_minus_one<V: Vector, const FOR_F32: bool>(x: V) -> V {
    let one = V::constant(1.0);
    let cut = V::constant(if FOR_F32 { 90.0 } else { 710.0 }).min(V::constant(-40.0).max(x));
    let exponent = Exponent::nearest(cut, V::constant(LOG2_E));
    let (n, power) = (exponent.value(), exponent.power());
    let r = n.mul_add(V::constant(-LN_2), cut);
    let result = if FOR_F32 {
        (polynomial(r, &[], &EXP_F64_SHORT) * r).mul_add(power, power - one)
    } else {
        let curve = polynomial(r.negate(), &[], &DECAY_F64) * r.negate() * r;
        let rest = (n * V::constant(-LN_2_REST)).mul_add(one + r + curve, curve);
        // The greatest power of two is too large by itself, so a factor of two is held back.
        let held = V::select(V::constant(700.0).lt(x), one, V::constant(0.0));
        let power = Exponent::nearest(n - held, one).power();
        rest.mul_add(power, r.mul_add(power, power - one)) * (one + held)
    };
    (result | x.sign()).canonical()
}
