//! The real functions in fp64, and the measure of an error. The sweep shares this file.

use tensorcore::abi::UnaryOp;
use tensorcore::datatype::Datatype;

unsafe extern "C" {
    safe fn erf(x: f64) -> f64;
    safe fn erfc(x: f64) -> f64;
}

/// The stored bits of the significand, and the exponent of the least normal number.
pub fn format(datatype: Datatype) -> (i32, i32) {
    match datatype.real() {
        Datatype::Fp16 => (10, -14),
        Datatype::Bf16 => (7, -126),
        Datatype::Fp32 => (23, -126),
        _ => (52, -1022),
    }
}

pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(if exponent < -1022 { 1 << (exponent + 1074) } else { ((exponent + 1023) as u64) << 52 })
}

/// The spacing of `datatype` at `x`.
#[inline]
pub fn ulp(x: f64, datatype: Datatype) -> f64 {
    let (bits, least) = format(datatype);
    let exponent = (x.abs().to_bits() >> 52) as i32 - 1023;
    power_of_two(exponent.clamp(least, 1 - least) - bits)
}

/// How far `actual` is from `exact`, in units of `unit`. A wrong NaN or sign is infinitely far, and
/// infinity stands at the first power of two past the largest number.
#[inline]
pub fn error(actual: f64, exact: f64, unit: f64, datatype: Datatype) -> f64 {
    if actual.is_nan() || exact.is_nan() {
        return if actual.is_nan() == exact.is_nan() { 0.0 } else { f64::INFINITY };
    }
    if actual.is_sign_negative() != exact.is_sign_negative() {
        return f64::INFINITY;
    }
    let beyond = power_of_two(2 - format(datatype).1);
    let (actual, exact) = (actual.abs().min(beyond), exact.abs().min(beyond));
    if actual == exact { 0.0 } else { (actual - exact).abs() / unit }
}

pub fn is_gelu(op: UnaryOp) -> bool {
    matches!(op, UnaryOp::Gelu | UnaryOp::Approxgelu)
}

/// The most that `op` may be off in fp32: in ULPs of the result, or of the input for a gelu.
pub fn bound(op: UnaryOp) -> f64 {
    use UnaryOp::*;
    match op {
        Approxgelu => 1.5,
        Gelu => 1.7,
        Erf | ExpMinusOne | LogOnePlus => PRECISE_BOUND,
        Cosine | Elu | Exp | Hardswish | Log | ReciprocalSquareRoot | Sigmoid | Silu | Sine | Tanh => 3.0,
        _ => 0.5,
    }
}

/// For the functions that are computed in fp64.
pub const PRECISE_BOUND: f64 = 0.6;

fn times_sigmoid(factor: f64, x: f64) -> f64 {
    // The exponential is split so that it cannot underflow before the product does.
    if x < -40.0 { factor * (x / 2.0).exp() * (x / 2.0).exp() } else { factor / (1.0 + (-x).exp()) }
}

#[inline]
pub fn unary(op: UnaryOp, x: f64, [first, second]: [f64; 2]) -> f64 {
    use UnaryOp::*;
    match op {
        Abs => x.abs(),
        Approxgelu | Gelu | Hardswish | Silu if x == f64::NEG_INFINITY => -0.0,
        Approxgelu => times_sigmoid(x, (8.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x * x * x)),
        BankersRounding => x.round_ties_even(),
        Ceiling => x.ceil(),
        Clamp if first.is_nan() || second.is_nan() => f64::NAN,
        Clamp => {
            let raised = if x < first { first } else { x };
            if raised > second { second } else { raised }
        }
        Convert => x,
        Cosine => x.cos(),
        Elu if x < 0.0 => first * x.exp_m1(),
        Erf => erf(x),
        Exp => x.exp(),
        ExpMinusOne => x.exp_m1(),
        Floor => x.floor(),
        Gelu => x * (0.5 * erfc(-x / std::f64::consts::SQRT_2)),
        Hardswish => x * ((x + 3.0).clamp(0.0, 6.0) / 6.0),
        LeakyRelu if x <= 0.0 => x * first,
        Log => x.ln(),
        LogOnePlus => x.ln_1p(),
        Negate => -x,
        Reciprocal => 1.0 / x,
        ReciprocalSquareRoot => 1.0 / x.sqrt(),
        Relu if x < 0.0 => 0.0,
        Elu | LeakyRelu | Relu => x,
        Sigmoid => times_sigmoid(1.0, x),
        Sign => f64::from(i8::from(x > 0.0) - i8::from(x < 0.0)),
        Silu => times_sigmoid(x, x),
        Sine => x.sin(),
        Square => x * x,
        SquareRoot => x.sqrt(),
        Tanh => x.tanh(),
        Truncate => x.trunc(),
        BitwiseNot | IsInfinite | IsNan | LogicalNot => panic!("{op} gives no float"),
    }
}

/// A base of any magnitude or near 1, with an exponent that spreads the power over fp32's range.
pub fn pow_sample(rng: &mut fastrand::Rng) -> (f32, f32) {
    let base = match rng.bool() {
        true => f32::from_bits(rng.u32(1..f32::INFINITY.to_bits())),
        false => 1.0 + (rng.f32() - 0.5) / (1 << rng.u32(..22)) as f32,
    };
    let exponent = (rng.f32() * 195.0 - 105.0) / base.ln();
    if rng.u8(..16) == 0 { (-base, exponent.round()) } else { (base, exponent) }
}

/// A point at any angle, and at any distance that leaves its coordinates finite.
pub fn atan2_sample(rng: &mut fastrand::Rng) -> (f32, f32) {
    let scale = power_of_two(rng.i32(-140..127));
    let [y, x] = [(); 2].map(|()| (rng.f64() * 2.0 - 1.0) * scale / power_of_two(rng.i32(-20..30).max(0)));
    (y as f32, x as f32)
}

/// As `pow_sample`, over fp64's range.
pub fn wide_pow_sample(rng: &mut fastrand::Rng) -> (f64, f64) {
    let base = match rng.bool() {
        true => f64::from_bits(rng.u64(1..f64::INFINITY.to_bits())),
        false => 1.0 + (rng.f64() - 0.5) / power_of_two(rng.i32(-20..50).max(0)),
    };
    (base, (rng.f64() * 1460.0 - 748.0) / base.ln())
}
