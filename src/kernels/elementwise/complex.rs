//! Operators on complex numbers. The transcendental ones come from the C maths library.

use super::entry::{BinaryEntry, Entry, Power, moving};
use super::scalar_loop::{Formula, ScalarLoop, formulas};
use crate::abi::{BinaryOp, UnaryOp};
use crate::kernels::number::Complex;
use crate::kernels::simd::Float;
use crate::platform::complex::{self, Parts};

type Function<T> = fn(Complex<T>) -> Complex<T>;

/// The type of a complex number's parts.
pub trait Component: Float {
    const COS: Function<Self>;
    const EXP: Function<Self>;
    const LOG: Function<Self>;
    const SIN: Function<Self>;
    const SQRT: Function<Self>;
    const TANH: Function<Self>;
    const POW: fn(Complex<Self>, Complex<Self>) -> Complex<Self>;

    fn abs(self) -> Self;
    fn canonical(self) -> Self;
}

#[inline(always)]
fn from_parts<T>(Parts(re, im): Parts<T>) -> Complex<T> {
    Complex { re, im }
}

macro_rules! parts {
    ($($T:ident: $($constant:ident $name:ident),*; $pow:ident;)*) => {$(
        impl Component for $T {
            $(const $constant: Function<$T> = |z| from_parts(complex::$name(Parts(z.re, z.im)));)*
            const POW: fn(Complex<$T>, Complex<$T>) -> Complex<$T> =
                |z, w| from_parts(complex::$pow(Parts(z.re, z.im), Parts(w.re, w.im)));

            #[inline(always)]
            fn abs(self) -> Self {
                $T::abs(self)
            }
            #[inline(always)]
            fn canonical(self) -> Self {
                if self.is_nan() { $T::NAN } else { self }
            }
        }
    )*};
}
parts! {
    f32: COS ccosf, EXP cexpf, LOG clogf, SIN csinf, SQRT csqrtf, TANH ctanhf; cpowf;
    f64: COS ccos, EXP cexp, LOG clog, SIN csin, SQRT csqrt, TANH ctanh; cpow;
}

impl<T: Component> Complex<T> {
    #[inline(always)]
    fn one() -> Self {
        Self { re: T::from_f64(1.0), im: T::from_f64(0.0) }
    }

    #[inline(always)]
    fn canonical(self) -> Self {
        Self { re: self.re.canonical(), im: self.im.canonical() }
    }

    #[inline(always)]
    fn negated(self) -> Self {
        Self { re: -self.re, im: -self.im }
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self { re: self.re * other.re - self.im * other.im, im: self.re * other.im + self.im * other.re }
    }

    #[inline(always)]
    fn squared(self) -> Self {
        self.times(self)
    }

    /// Smith's division, which squares nothing that could overflow, written without branches.
    #[inline(always)]
    fn over(self, divisor: Self) -> Self {
        // Turn both by -i if that makes the divisor's real part the larger.
        let turn = divisor.re.abs() < divisor.im.abs();
        let (a, b) = if turn { (self.im, -self.re) } else { (self.re, self.im) };
        let (c, d) = if turn { (divisor.im, -divisor.re) } else { (divisor.re, divisor.im) };
        let zero = T::from_f64(0.0);
        let ratio = if c == zero { d } else { d / c };
        // Halving large operands keeps the sums below finite.
        let scale = T::from_f64(if c.abs() > T::from_f64(1e30) { 0.5 } else { 1.0 });
        let (a, b, denominator) = (a * scale, b * scale, c * scale + d * scale * ratio);
        let by_zero = (c == zero) & (d == zero);
        let (re, im) = if by_zero { (a, b) } else { (a + b * ratio, b - a * ratio) };
        let denominator = if by_zero { zero } else { denominator };
        Self { re: re / denominator, im: im / denominator }
    }

    #[inline(always)]
    fn magnitude(self) -> T {
        let (re, im): (f64, f64) = (self.re.abs().into(), self.im.abs().into());
        // Powers of two bring the squares into range. Those of fp32 parts always are.
        const LARGE: f64 = f64::from_bits((1023 + 600) << 52);
        let (before, after) = match re + im {
            sum if T::IS_DOUBLE && sum > 1e150 => (1.0 / LARGE, LARGE),
            sum if T::IS_DOUBLE && sum < 1e-140 => (LARGE, 1.0 / LARGE),
            _ => (1.0, 1.0),
        };
        let root = ((re * before) * (re * before) + (im * before) * (im * before)).sqrt() * after;
        T::from_f64(if (re == f64::INFINITY) | (im == f64::INFINITY) { f64::INFINITY } else { root })
    }

    #[inline(always)]
    fn times_sigmoid(self, z: Self) -> Self {
        self.over(Self::one().plus(T::EXP(z.negated())))
    }

    /// `cos y - 1` is written as `-2 sin^2 (y / 2)`, which does not cancel.
    #[inline(always)]
    fn exp_minus_one(self) -> Self {
        let (x, y): (f64, f64) = (self.re.into(), self.im.into());
        let re = x.exp_m1() * y.cos() - 2.0 * (y / 2.0).sin() * (y / 2.0).sin();
        Self { re: T::from_f64(re), im: T::from_f64(if y == 0.0 { y } else { x.exp() * y.sin() }) }
    }

    /// Near zero, the ratio of `z` to what the sum kept of it makes up for the sum's rounding.
    #[inline(always)]
    fn log_one_plus(self) -> Self {
        let (one, zero) = (T::from_f64(1.0), T::from_f64(0.0));
        let sum = Self { re: self.re + one, ..self };
        let kept = Self { re: sum.re - one, ..self };
        if kept.re == zero && kept.im == zero {
            self
        } else if kept.re != self.re && self.magnitude() < one {
            T::LOG(sum).times(self.over(kept))
        } else {
            T::LOG(sum)
        }
    }

    #[inline(always)]
    fn pow(self, exponent: Self) -> Self {
        let zero = T::from_f64(0.0);
        if exponent.re == zero && exponent.im == zero { Self::one() } else { T::POW(self, exponent) }
    }
}

formulas! {
    tiny: false;
    Abs<T: Component>(z: Complex<T>) -> T { z.magnitude().canonical() }
}

formulas! {
    tiny: true;
    Negate<T: Component>(z: Complex<T>) -> Complex<T> { z.negated() }
}

/// Formulas from complex numbers to one, whose NaNs are made canonical.
macro_rules! arithmetic {
    (tiny: $tiny:literal; $($name:ident($z:ident $(, $w:ident)?) $body:block)*) => {
        formulas! { tiny: $tiny; $($name<T: Component>($z: Complex<T> $(, $w)?) -> Complex<T> { Complex::<T>::canonical($body) })* }
    };
}

arithmetic! {
    tiny: true;
    Add(z, w) { z.plus(w) }
    Subtract(z, w) { z.minus(w) }
    Multiply(z, w) { z.times(w) }
}

arithmetic! {
    tiny: false;
    Cosine(z) { T::COS(z) }
    Exp(z) { T::EXP(z) }
    ExpMinusOne(z) { z.exp_minus_one() }
    Log(z) { T::LOG(z) }
    LogOnePlus(z) { z.log_one_plus() }
    Reciprocal(z) { Complex::one().over(z) }
    ReciprocalSquareRoot(z) { Complex::one().over(T::SQRT(z)) }
    Sigmoid(z) { Complex::one().times_sigmoid(z) }
    Silu(z) { z.times_sigmoid(z) }
    Sine(z) { T::SIN(z) }
    Square(z) { z.squared() }
    SquareRoot(z) { T::SQRT(z) }
    Tanh(z) { T::TANH(z) }
    One(_z) { Complex::one() }
    Cube(z) { z.squared().times(z) }
    InverseSquare(z) { Complex::one().over(z).squared() }

    Divide(z, w) { z.over(w) }
    SquaredDifference(z, w) { z.minus(w).squared() }
    Pow(z, w) { z.pow(w) }
}

const fn library<F: Formula<Complex<T>>, T: Component>() -> Entry {
    Entry::portable::<ScalarLoop<F, Complex<T>>>(200)
}

pub const fn unary<T: Component>(op: UnaryOp) -> Option<Entry> {
    use UnaryOp as Op;
    let cost = moving::<Complex<T>>();
    Some(match op {
        Op::Abs => Entry::vectorised::<ScalarLoop<Abs, Complex<T>, T>>(4 * cost),
        Op::Negate => Entry::formula::<Negate, Complex<T>>(cost),
        Op::Reciprocal => Entry::formula::<Reciprocal, Complex<T>>(4 * cost),
        Op::Square => Entry::formula::<Square, Complex<T>>(cost),
        Op::Cosine => library::<Cosine, T>(),
        Op::Exp => library::<Exp, T>(),
        Op::ExpMinusOne => library::<ExpMinusOne, T>(),
        Op::Log => library::<Log, T>(),
        Op::LogOnePlus => library::<LogOnePlus, T>(),
        Op::ReciprocalSquareRoot => library::<ReciprocalSquareRoot, T>(),
        Op::Sigmoid => library::<Sigmoid, T>(),
        Op::Silu => library::<Silu, T>(),
        Op::Sine => library::<Sine, T>(),
        Op::SquareRoot => library::<SquareRoot, T>(),
        Op::Tanh => library::<Tanh, T>(),
        _ => return None,
    })
}

pub const fn binary<T: Component>(op: BinaryOp) -> Option<BinaryEntry> {
    use BinaryOp as Op;
    let cost = moving::<Complex<T>>();
    Some(match op {
        Op::Add => BinaryEntry::formula::<Add, Complex<T>>(cost),
        Op::Subtract => BinaryEntry::formula::<Subtract, Complex<T>>(cost),
        Op::Multiply => BinaryEntry::formula::<Multiply, Complex<T>>(cost),
        Op::Divide => BinaryEntry::formula::<Divide, Complex<T>>(4 * cost),
        Op::SquaredDifference => BinaryEntry::formula::<SquaredDifference, Complex<T>>(cost),
        Op::Pow => BinaryEntry::portable_formula::<Pow, Complex<T>>(u8::MAX),
        _ => return None,
    })
}

pub const fn special_power<T: Component>(power: Power) -> Option<Entry> {
    let cost = moving::<Complex<T>>();
    Some(match power {
        Power::Zero => Entry::portable::<ScalarLoop<One, Complex<T>>>(cost),
        Power::Cube => Entry::formula::<Cube, Complex<T>>(2 * cost),
        Power::InverseSquare => Entry::formula::<InverseSquare, Complex<T>>(4 * cost),
    })
}
