//! Sine, cosine and the arctangent.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, PI};

use super::coefficients::*;
use super::logarithm::is_positive_and_finite;
use super::{either, lifted, normal_square, polynomial, shifter};
use crate::kernels::simd::{Float, Mask, Vector};

/// The sine of `x`, or its cosine.
#[inline(always)]
pub fn sine<V: Vector, const COSINE: bool>(x: V) -> V {
    // |x| = n pi/2 + r, with pi/2 in three parts. A cosine is the sine one quadrant on.
    let (a, shifter) = (lifted(x.abs()), shifter::<V>(COSINE.into()));
    let mut quadrant = a.mul_add(V::constant(FRAC_2_PI), shifter);
    let n = quadrant - shifter;
    let r = n.mul_add(V::constant(-FRAC_PI_2), a);
    let r = n.mul_add(either(4.371_138_828_673_793e-8, -6.123_233_995_736_766e-17), r);
    let mut r = n.mul_add(either(1.715_124_510_005_881_9e-15, 1.497_384_904_859_169_8e-33), r);
    let is_ordinary = a.lt(either(LIMIT_F32.into(), LIMIT_F64)).all();
    if !is_ordinary && !V::Scalar::IS_DOUBLE {
        let (a, mut quadrants, mut rests) = (a, quadrant, r);
        reduce_large::<V::Scalar>(a.lanes(), quadrants.lanes_mut(), rests.lanes_mut(), COSINE);
        (quadrant, r) = (quadrants, rests);
    } else if !is_ordinary {
        // The polynomials would overflow in the lanes that are done again.
        r = V::select(a.lt(V::constant(LIMIT_F64)), r, V::constant(0.0));
    }

    let square = normal_square(r);
    let sin = (polynomial(square, &SINE_F32, &SINE_F64) * square).mul_add(r, r);
    let cos = polynomial(square, &COSINE_F32, &COSINE_F64).mul_add(square, V::constant(1.0));
    let is_odd = quadrant.shift_left(V::Scalar::BITS - 1).is_negative();
    let half_turns = quadrant.shift_left(V::Scalar::BITS - 2);
    let value = V::select(is_odd, cos, sin);
    // No sine exceeds its argument, so the minimum only undoes the lift.
    let mut result =
        if COSINE { value ^ half_turns.sign() } else { value.min(x.abs()) ^ (half_turns ^ x).sign() };

    if !is_ordinary {
        result = V::select(a.is_finite(), result, V::nan());
        if V::Scalar::IS_DOUBLE {
            let (x, mut copy) = (x, result);
            redo_large::<V::Scalar>(x.lanes(), copy.lanes_mut(), COSINE);
            result = copy;
        }
    }
    result
}

// Up to here, the rounding of 2/pi moves r no further past pi/4 than the polynomials allow.
const LIMIT_F32: f32 = (1 << 17) as f32;
const LIMIT_F64: f64 = (1u64 << 30) as f64;

/// Finds the quadrant, in the lowest bits, and the rest of each fp32 magnitude from the limit on.
#[cold]
#[inline(never)]
fn reduce_large<T: Float>(magnitudes: &[T], quadrants: &mut [T], rests: &mut [T], cosine: bool) {
    for ((&magnitude, quadrant), rest) in magnitudes.iter().zip(quadrants).zip(rests) {
        let bits = (magnitude.into() as f32).to_bits();
        let Some(above) = bits.checked_sub(LIMIT_F32.to_bits()) else { continue };
        // The magnitude is an integer times 2^(8 byte - 6). Earlier digits of 2/pi add only whole turns,
        // so the product is the quarter turns modulo 4, with 126 bits after the point.
        let (byte, shift) = (above as usize >> 26, above >> 23 & 7);
        let Some(digits) = TWO_OVER_PI.get(byte..).and_then(|digits| digits.first_chunk()) else { continue };
        let integer = (bits & 0x7f_ffff | 1 << 23) << shift;
        let turns = (u128::from_be_bytes(*digits).wrapping_mul(integer.into()) >> 64) as u64;
        *quadrant = T::with_bits((turns.wrapping_add(1 << 61) >> 62) + u64::from(cosine));
        *rest = T::from_f64((turns << 2) as i64 as f64 * (FRAC_PI_2 / (1u128 << 64) as f64));
    }
}

/// Leaves the fp64 arguments that need a thousand bits of pi to the C maths library.
#[cold]
#[inline(never)]
fn redo_large<T: Float>(arguments: &[T], results: &mut [T], cosine: bool) {
    for (&argument, result) in arguments.iter().zip(results) {
        let x: f64 = argument.into();
        if x.is_finite() && x.abs() >= LIMIT_F64 {
            *result = T::from_f64(if cosine { x.cos() } else { x.sin() });
        }
    }
}

/// C's `atan2`.
#[inline(always)]
pub fn atan2<V: Vector, const FOR_F32: bool>(y: V, x: V) -> V {
    // What fp64 lacks of pi.
    const PI_REST: f64 = 1.224_646_799_147_353_2e-16;
    let (a, b, zero, one) = (y.abs(), x.abs(), V::constant(0.0), V::constant(1.0));
    let (mut small, mut large) = (a.min(b), b.max(a));
    let is_ordinary = is_positive_and_finite(large, zero).and(small.eq(small)).all();
    if !is_ordinary {
        // Two zeros lie along the x axis, and two infinities on a diagonal.
        let is_diagonal = small.eq(V::constant(f64::INFINITY));
        small = V::select(is_diagonal, one, small);
        large = V::select(is_diagonal.or(large.eq(zero)), one, large);
    }
    let t = small / large;
    let square = normal_square(t);
    let terms = polynomial(square - V::constant(0.5), &[], if FOR_F32 { &ATAN_F64_SHORT } else { &ATAN_F64 });
    let angle = (terms * square).mul_add(t, t);

    // The angle is measured from the nearest half axis, which lies at 0, 1/2 or 1 times pi.
    let is_steep = b.lt(a);
    let axis = V::select(is_steep, V::constant(0.5), V::select(x.is_negative(), one, zero));
    let angle = angle ^ x.sign() ^ V::select(is_steep, V::constant(-0.0), zero);
    let angle = if FOR_F32 { angle } else { axis.mul_add(V::constant(PI_REST), angle) };
    let result = axis.mul_add(V::constant(PI), angle) | y.sign();
    if is_ordinary { result } else { V::select(x.unordered(y), V::nan(), result) }
}
