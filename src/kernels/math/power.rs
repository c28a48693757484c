//! C's `pow`, in lanes of `f64`.

use std::f64::consts::{LN_2, LOG2_E};

use super::coefficients::*;
use super::exponential::{Exponent, LN_2_REST, limited};
use super::logarithm::{is_positive_and_finite, log_of_normal, normalised, split_binade, with_log_limits};
use super::polynomial;
use crate::kernels::simd::{Mask, Vector};

/// Turns the power of `|x|` into that of `x`, with C's special cases.
#[inline(always)]
fn with_special_cases<V: Vector>(x: V, y: V, magnitude: V) -> V {
    let (zero, one) = (V::constant(0.0), V::constant(1.0));
    let half = y * V::constant(0.5);
    let signed = V::select(half.round().eq(half), magnitude, magnitude | x.sign());
    let of_fraction = V::select(is_positive_and_finite(x.negate(), zero), V::nan(), magnitude);
    let is_one = y.eq(zero).or(x.eq(one));
    V::select(is_one, one, V::select(y.round().eq(y), signed, of_fraction)).canonical()
}

/// An exponent from which every power is 0, 1 or infinite, and whose product with a logarithm is finite.
const HUGE: f64 = 1e300;

/// The exponent and the logarithm of any base, changed so that their product raises no exception.
#[inline(always)]
fn tamed<V: Vector>(x: V, y: V, log: V) -> (V, V) {
    let log = V::select(y.eq(V::constant(0.0)), y, with_log_limits(x.abs(), log));
    (V::constant(HUGE).min(V::constant(-HUGE).max(y)), log)
}

/// For fp32 values. The error before the last rounding is below 2^-28.
#[inline(always)]
pub fn pow_f32<V: Vector>(x: V, y: V) -> V {
    let zero = V::constant(0.0);
    let is_ordinary = is_positive_and_finite(x, zero).and(y.is_finite()).all();
    let log = log_of_normal(x.abs(), zero, &LOG_F64_SHORT);
    let (y, log) = if is_ordinary { (y, log) } else { tamed(x, y, log) };

    let product = V::constant(120.0).min(V::constant(-120.0).max(y * log));
    let exponent = Exponent::nearest(product, V::constant(LOG2_E));
    let r = exponent.value().mul_add(V::constant(-LN_2), product);
    let magnitude = polynomial(r, &[], &EXP_F64_SHORT).mul_add(r, V::constant(1.0)) * exponent.power();
    if is_ordinary { magnitude } else { with_special_cases(x, y, magnitude) }
}

/// The rounded product, and what it lacks.
#[inline(always)]
fn exact_product<V: Vector>(a: V, b: V) -> (V, V) {
    (a * b, a.mul_add(b, (a * b).negate()))
}

/// The rounded sum, and what it lacks. `large` is 0, or has no smaller an exponent than `small`.
#[inline(always)]
fn exact_sum<V: Vector>(large: V, small: V) -> (V, V) {
    (large + small, (large - (large + small)) + small)
}

/// `log(x / 2^shift)` as a sum of two, to 64 bits, since a power magnifies its error up to 745 times.
#[inline(always)]
fn long_log<V: Vector>(x: V, shift: V) -> (V, V) {
    // With its last eleven bits clear, this times any exponent is exact.
    const LN_2_HEAD: f64 = f64::from_bits(LN_2.to_bits() & !0x7ff);
    const TWO_THIRDS_REST: f64 = f64::EPSILON / 6.0;
    let (one, two_thirds) = (V::constant(1.0), V::constant(2.0 / 3.0));
    let (n, m) = split_binade(x, shift);

    // log m = 2 atanh(s), where s = (m - 1) / (m + 1).
    let (f, (sum, sum_rest)) = (m - one, exact_sum(one, m));
    let inverse = one / sum;
    let s = f * inverse;
    let s_rest = s.negate().mul_add(sum_rest, s.negate().mul_add(sum, f)) * inverse;
    let (square, square_rest) = exact_product(s, s);
    let (cube, cube_rest) = exact_product(square, s);
    let (term, rest) = exact_product(cube, two_thirds);
    let rest = square_rest.mul_add(s, cube_rest).mul_add(two_thirds, rest);
    let rest = square.mul_add(square, square + one).mul_add(s_rest + s_rest, rest);
    let higher = polynomial(square, &[], &LOG_REST_F64).mul_add(square, V::constant(TWO_THIRDS_REST));

    let (log_m, log_m_rest) = exact_sum(s + s, term);
    let (log, log_rest) = exact_sum(n * V::constant(LN_2_HEAD), log_m);
    let rest = n.mul_add(V::constant(LN_2 - LN_2_HEAD + LN_2_REST), rest) + (log_m_rest + log_rest);
    exact_sum(log, cube.mul_add(higher, rest))
}

#[inline(always)]
pub fn pow_f64<V: Vector>(x: V, y: V) -> V {
    let is_ordinary =
        is_positive_and_finite(x, V::constant(f64::MIN_POSITIVE)).and(y.abs().lt(V::constant(HUGE))).all();
    let (normal, shift) = if is_ordinary { (x, V::constant(0.0)) } else { normalised(x.abs()) };
    let (log, log_rest) = long_log(normal, shift);
    let (y, log) = if is_ordinary { (y, log) } else { tamed(x, y, log) };

    // Where the product is cut short, the power is 0 or infinite, and the rest is of no use.
    let product = limited(y * log);
    let rest = y.mul_add(log_rest, y.mul_add(log, product.negate()));
    let rest = V::select(rest.abs().lt(V::constant(1e-9)), rest, V::constant(0.0));
    let exponent = Exponent::nearest(product, V::constant(LOG2_E));
    let r = exponent.value().mul_add(V::constant(-LN_2), product);
    let r_rest = exponent.value().mul_add(V::constant(-LN_2_REST), rest);
    let curve = polynomial(r.negate(), &[], &DECAY_F64) * r.negate() * r;
    let (line, line_rest) = exact_sum(V::constant(1.0), r);
    let magnitude = exponent.scale(line + (r_rest.mul_add(line + curve, line_rest) + curve));
    if is_ordinary { magnitude } else { with_special_cases(x, y, magnitude) }
}
