//! Remainders, and the division that goes with them. The remainder of a truncating division is exact.

use crate::kernels::simd::{Float, Mask, Vector};
use crate::kernels::steps::keep_rolled;

#[inline(always)]
pub fn truncate<V: Vector>(x: V) -> V {
    x.abs().floor() | x.sign()
}

/// C's `fmod`.
#[inline(always)]
pub fn truncating_remainder<V: Vector>(x: V, y: V) -> V {
    let (a, b, zero) = (x.abs(), y.abs(), V::constant(0.0));
    // While every integer is a float, rounding makes the quotient too large by one at most.
    let is_exact =
        (a * V::constant(1.0 / (2u64 << V::Scalar::MANTISSA_BITS) as f64)).lt(b).and(b.is_finite());
    let mut dividend = a;
    if !is_exact.all() {
        // A branch, so that no ordinary division waits for the test. The others could overflow.
        keep_rolled();
        dividend = V::select(is_exact, a, zero);
    }
    let quotient = (dividend / b).floor();
    let rest = quotient.negate().mul_add(b, a);
    let mut result = (rest + V::select(rest.lt(zero), b, zero)) | x.sign();
    if !is_exact.all() {
        let (x, y, mut copy) = (x, y, V::select(is_exact, result, V::nan()));
        redo_nans::<V::Scalar>(x.lanes(), y.lanes(), copy.lanes_mut());
        result = copy;
    }
    result
}

#[cold]
#[inline(never)]
fn redo_nans<T: Float>(dividends: &[T], divisors: &[T], results: &mut [T]) {
    for ((&x, &y), result) in dividends.iter().zip(divisors).zip(results) {
        if (*result).into().is_nan() {
            let rest = x.into() % y.into();
            *result = if rest.is_nan() { T::nan() } else { T::from_f64(rest) };
        }
    }
}

/// Where the remainder of a truncating division has the wrong sign for a division that rounds down.
#[inline(always)]
fn overshoots<V: Vector>(rest: V, y: V) -> V::Mask {
    (rest ^ y.sign()).lt(V::constant(0.0))
}

#[inline(always)]
pub fn floor_remainder<V: Vector>(x: V, y: V) -> V {
    let rest = truncating_remainder(x, y);
    V::select(overshoots(rest, y), rest + y, rest)
}

/// As in Python, this agrees with the remainder: 1 by 0.1 is 9, though 1 / 0.1 rounds to 10.
#[inline(always)]
pub fn floor_divide<V: Vector>(x: V, y: V) -> V {
    let (rest, zero, one) = (truncating_remainder(x, y), V::constant(0.0), V::constant(1.0));
    let by_zero = y.eq(zero);
    let near = (x - V::select(by_zero, zero, rest)) / y - V::select(overshoots(rest, y), one, zero);
    let whole = near.floor() + V::select(V::constant(0.5).lt(near - near.floor()), one, zero);
    (whole.abs() | (x ^ y).sign()).canonical()
}
