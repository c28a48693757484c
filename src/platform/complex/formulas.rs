//! The complex functions from the real ones, with the infinities, NaNs and signed zeros of C's Annex G.

use std::f64::consts::LN_2;

use super::Parts;

type Complex = Parts<f64>;

/// Above this `exp` overflows, though its product with a sine may not.
const LARGEST_EXPONENT: f64 = 709.0;
/// 2^54, which makes any subnormal normal.
const LIFT: f64 = (1u64 << 54) as f64;

fn times_exp(factor: f64, x: f64) -> f64 {
    if x <= LARGEST_EXPONENT {
        return factor * x.exp();
    }
    let root = (x / 4.0).exp();
    factor * root * root * root * root
}

pub fn exp(Parts(x, y): Complex) -> Complex {
    match x {
        _ if y == 0.0 => Parts(x.exp(), y),
        f64::NEG_INFINITY if !y.is_finite() => Parts(0.0, 0f64.copysign(y)),
        f64::INFINITY if !y.is_finite() => Parts(x, f64::NAN),
        _ => Parts(times_exp(y.cos(), x), times_exp(y.sin(), x)),
    }
}

/// A zero stays one, whatever `y` is.
fn times_cosh(factor: f64, y: f64) -> f64 {
    match y.abs() {
        _ if factor == 0.0 => factor,
        size if size > LARGEST_EXPONENT => {
            let root = (size / 4.0).exp();
            factor * root * root * (root / 2.0) * root
        }
        _ => factor * y.cosh(),
    }
}

fn times_sinh(factor: f64, y: f64) -> f64 {
    match y.abs() {
        0.0 if factor.is_nan() => y,
        size if size <= LARGEST_EXPONENT => factor * y.sinh(),
        _ => times_cosh(factor, y) * 1f64.copysign(y),
    }
}

pub fn sin(Parts(x, y): Complex) -> Complex {
    if !x.is_finite() && y.is_infinite() {
        return Parts(f64::NAN, y);
    }
    Parts(times_cosh(x.sin(), y), times_sinh(x.cos(), y))
}

pub fn cos(Parts(x, y): Complex) -> Complex {
    if !x.is_finite() && y.is_infinite() {
        return Parts(f64::INFINITY, f64::NAN);
    }
    Parts(times_cosh(x.cos(), y), -times_sinh(x.sin(), y))
}

pub fn tanh(Parts(x, y): Complex) -> Complex {
    let (sine, cosine) = (y.sin(), y.cos());
    match x.abs() {
        f64::INFINITY if !y.is_finite() => Parts(x.signum(), 0f64.copysign(y)),
        0.0 if !y.is_finite() => Parts(x, f64::NAN),
        size if size.is_nan() && y == 0.0 => Parts(x, y),
        // The real part has reached 1, and the squares below would soon overflow.
        size if size > 22.0 && y.is_finite() => Parts(x.signum(), 4.0 * sine * cosine * (-2.0 * size).exp()),
        _ => {
            let denominator = x.sinh() * x.sinh() + cosine * cosine;
            Parts(x.sinh() * x.cosh() / denominator, sine * cosine / denominator)
        }
    }
}

pub fn log(Parts(x, y): Complex) -> Complex {
    let (large, small) = if x.abs() < y.abs() { (y, x) } else { (x, y) };
    let real = match x.hypot(y) {
        0.71..1.4 => {
            // |z|^2 - 1 cancels here, so what the two squares lose to rounding is added back.
            let (large_square, small_square) = (large * large, small * small);
            let lost = large.mul_add(large, -large_square) + small.mul_add(small, -small_square);
            ((large_square - 1.0) + small_square + lost).ln_1p() / 2.0
        }
        ..f64::MIN_POSITIVE => (x * LIFT).hypot(y * LIFT).ln() - 54.0 * LN_2,
        f64::INFINITY => (x / 2.0).hypot(y / 2.0).ln() + LN_2,
        magnitude => magnitude.ln(),
    };
    Parts(real, y.atan2(x))
}

pub fn sqrt(Parts(x, y): Complex) -> Complex {
    if y.is_infinite() {
        return Parts(f64::INFINITY, y);
    }
    let scale = match x.abs().max(y.abs()) {
        0.0 if x == y => return Parts(0.0, y),
        ..1e-300 => LIFT,
        1e300.. => 0.5,
        _ => 1.0,
    };
    let (scaled_x, scaled_y) = (x * scale * scale, y * scale * scale);
    // The larger part comes from a sum that cannot cancel, and the smaller from it.
    let large = ((scaled_x.abs() + scaled_x.hypot(scaled_y)) / 2.0).sqrt() / scale;
    let small = y.abs() / (2.0 * large);
    if x < 0.0 { Parts(small, large.copysign(y)) } else { Parts(large, small.copysign(y)) }
}

pub fn pow(z: Complex, Parts(a, b): Complex) -> Complex {
    let Parts(x, y) = log(z);
    exp(Parts(a * x - b * y, a * y + b * x))
}
