//! The reciprocal square root.

use super::coefficients::INVERSE_ROOT_F32;
use super::polynomial;
use crate::kernels::simd::{Float, Mask, Vector};

/// The processors' own estimates are avoided: their bits differ from one maker to the next.
#[inline(always)]
pub fn reciprocal_square_root<V: Vector>(x: V) -> V {
    let one = V::constant(1.0);
    if V::Scalar::IS_DOUBLE {
        return (one / x.sqrt()).canonical();
    }
    // Moving the exponent down by one, or else up by one, sets the sign of all but positive normals.
    let step = u64::from(f32::MIN_POSITIVE.to_bits());
    let is_unusual =
        (x.add_bits(V::with_bits(step.wrapping_neg())) | x.add_bits(V::with_bits(step))).is_negative();
    if !is_unusual.any() {
        return of_normal(x);
    }
    let others = if is_unusual.all() { x } else { of_normal(V::select(is_unusual, one, x)) };
    V::select(is_unusual, (one / x.sqrt()).canonical(), others)
}

#[inline(always)]
fn of_normal<V: Vector>(x: V) -> V {
    // Halving and negating the bits does the same to the logarithm, which is right within 3.5%.
    let guess = (x.shift_right(1) ^ V::with_bits(u64::MAX)).add_bits(V::with_bits(0x5f37_6430));
    let error = (x * guess).negate().mul_add(guess, V::constant(1.0));
    polynomial(error, &INVERSE_ROOT_F32, &[]).mul_add(guess * error, guess)
}
