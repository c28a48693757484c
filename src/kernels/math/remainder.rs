//! Remainders, and the division that goes with them. The remainder of a truncating division is exact.

use std::marker::PhantomData;

use crate::kernels::isa;
use crate::kernels::simd::{Compiled, Float, Mask, Routine, Simd, Vector};
use crate::kernels::steps::keep_rolled;

#[inline(always)]
pub fn truncate<V: Vector>(x: V) -> V {
    x.abs().floor() | x.sign()
}

/// The remainder of two magnitudes. While every integer is a float, rounding makes the quotient too large by one at most.
#[inline(always)]
fn of_small_quotient<V: Vector>(a: V, b: V) -> V {
    let (rest, zero) = ((a / b).floor().negate().mul_add(b, a), V::constant(0.0));
    rest + V::select(rest.lt(zero), b, zero)
}

/// C's `fmod`.
#[inline(always)]
pub fn truncating_remainder<V: Vector>(x: V, y: V) -> V {
    let (a, b) = (x.abs(), y.abs());
    if (a * V::constant(0.5 / integer_range::<V>())).lt(b).and(b.is_finite()).all() {
        // A branch, so that no ordinary division waits for the test. The others could overflow.
        keep_rolled();
        return of_small_quotient(a, b) | x.sign();
    }
    let (mut results, divisors) = (x, y);
    any_remainders(results.lanes_mut(), divisors.lanes());
    results
}

/// From here on, every float is an integer.
#[inline(always)]
fn integer_range<V: Vector>() -> f64 {
    (1u64 << V::Scalar::MANTISSA_BITS) as f64
}

/// Replaces each dividend by its remainder.
#[cold]
#[inline(never)]
fn any_remainders<T: Float>(dividends: &mut [T], divisors: &[T]) {
    let operands = (dividends.as_mut_ptr(), divisors.as_ptr(), dividends.len().min(divisors.len()));
    // SAFETY: both slices have that many elements.
    unsafe { const { Compiled::new::<LongDivision<T>>() }.get(isa())(&operands, &()) }
}

/// Each step divides by the divisor times a power of two that keeps the quotient small, and so takes a mantissa's
/// worth of bits off the dividend.
struct LongDivision<T>(PhantomData<T>);

impl<T: Float> Routine for LongDivision<T> {
    type Data = (*mut T, *const T, usize);
    type Params = ();
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&(dividends, divisors, len): &Self::Data, _: &()) {
        let mut start = 0;
        while start < len {
            let count = <T::Vector<S>>::LANES.min(len - start);
            // SAFETY: these elements lie in both operands.
            unsafe {
                let x = <T::Vector<S>>::load_part(dividends.add(start), count);
                let y = Vector::load_part(divisors.add(start), count);
                long_remainder(x, y).store_part(dividends.add(start), count);
            }
            start += count;
        }
    }
}

#[inline(always)]
fn long_remainder<V: Vector>(x: V, y: V) -> V {
    let (zero, one, range) = (V::constant(0.0), V::constant(1.0), integer_range::<V>());
    let is_number = x.is_finite().and(zero.lt(y.abs()));
    let divides = is_number.and(y.is_finite());
    let (mut rest, divisor) = (V::select(divides, x.abs(), zero), V::select(divides, y.abs(), one));
    let least_normal = V::with_bits(1 << V::Scalar::MANTISSA_BITS);
    let normal = V::select(divisor.lt(least_normal), divisor.min(least_normal) * V::constant(range), divisor);
    let mantissa = normal & V::with_bits((1 << V::Scalar::MANTISSA_BITS) - 1) | one;
    loop {
        let power = rest & V::constant(f64::INFINITY);
        let multiple = (power * (mantissa * V::constant(1.0 / range))).max(divisor);
        rest = of_small_quotient(rest, multiple);
        if rest.lt(divisor).all() {
            return V::select(is_number, V::select(divides, rest | x.sign(), x), V::nan());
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
