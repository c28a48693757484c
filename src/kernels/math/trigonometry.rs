//! Sine and cosine.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use super::coefficients::*;
use super::{either, polynomial, shifter};
use crate::kernels::simd::{Float, Mask, Vector};

/// The sine of `x`, or its cosine.
#[inline(always)]
pub fn sine<V: Vector, const COSINE: bool>(x: V) -> V {
    // |x| = n pi/2 + r, with pi/2 in three parts. A cosine is the sine one quadrant on.
    let (a, shifter) = (x.abs(), shifter::<V>(COSINE.into()));
    let quadrant = a.mul_add(V::constant(FRAC_2_PI), shifter);
    let n = quadrant - shifter;
    let r = n.mul_add(V::constant(-FRAC_PI_2), a);
    let r = n.mul_add(either(4.371_138_828_673_793e-8, -6.123_233_995_736_766e-17), r);
    let r = n.mul_add(either(1.715_124_510_005_881_9e-15, 1.497_384_904_859_169_8e-33), r);

    let square = r * r;
    let sin = (polynomial(square, &SINE_F32, &SINE_F64) * square).mul_add(r, r);
    let cos = polynomial(square, &COSINE_F32, &COSINE_F64).mul_add(square, V::constant(1.0));
    let is_odd = quadrant.shift_left(V::Scalar::BITS - 1).is_negative();
    let half_turns = quadrant.shift_left(V::Scalar::BITS - 2);
    let mut result = V::select(is_odd, cos, sin) ^ if COSINE { half_turns } else { half_turns ^ x }.sign();

    let limit = either(LIMIT_F32.into(), LIMIT_F64);
    if !a.lt(limit).all() {
        let (x, mut copy) = (x, result);
        redo_large::<V::Scalar>(x.lanes(), copy.lanes_mut(), COSINE);
        result = copy;
    }
    result
}

// Up to here, the rounding of 2/pi moves r no further past pi/4 than the polynomials allow.
const LIMIT_F32: f32 = (1 << 17) as f32;
const LIMIT_F64: f64 = (1u64 << 30) as f64;

/// Leaves the arguments that need hundreds of bits of pi to the C maths library.
#[cold]
#[inline(never)]
fn redo_large<T: Float>(arguments: &[T], results: &mut [T], cosine: bool) {
    for (&argument, result) in arguments.iter().zip(results) {
        let x: f64 = argument.into();
        if !x.is_finite() {
            *result = T::nan();
        } else if T::IS_DOUBLE && x.abs() >= LIMIT_F64 {
            *result = T::from_f64(if cosine { x.cos() } else { x.sin() });
        } else if !T::IS_DOUBLE && x.abs() >= LIMIT_F32.into() {
            *result = T::from_f64(if cosine { (x as f32).cos() } else { (x as f32).sin() }.into());
        }
    }
}
