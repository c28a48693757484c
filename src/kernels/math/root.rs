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
    // Halving and negating the bits does the same to the logarithm, which is right within 3.5%.
    let guess = (x.shift_right(1) ^ V::with_bits(u64::MAX)).add_bits(V::with_bits(0x5f37_6430));
    let error = (x * guess).negate().mul_add(guess, one);
    let result = polynomial(error, &INVERSE_ROOT_F32, &[]).mul_add(guess * error, guess);

    // Moving the exponent down by one, or else up by one, sets the sign of all but positive normals.
    let step = u64::from(f32::MIN_POSITIVE.to_bits());
    if !(x.add_bits(V::with_bits(step.wrapping_neg())) | x.add_bits(V::with_bits(step))).is_negative().any() {
        return result;
    }
    let is_normal = V::constant(f32::MIN_POSITIVE.next_down().into()).lt(x).and(x.is_finite());
    V::select(is_normal, result, (one / x.sqrt()).canonical())
}
