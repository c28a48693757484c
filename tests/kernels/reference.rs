//! What each operator should give, one element at a time.

use tensorcore::abi::{BinaryOp, UnaryOp};
use tensorcore::datatype::{Category, Datatype};

use crate::real::{self, error, ulp};
use crate::value::Value::{self, Float, Integer};

#[derive(Debug)]
pub enum Expected {
    /// This value, cast to the output's datatype.
    Exactly(Value),
    /// A real number within this distance.
    Near(f64, f64),
    /// A complex number, to a relative error that grows with this condition number.
    Roughly(Complex, f64),
    /// Complex operands that are huge, tiny or not finite; `cases` has those that we promise.
    Anything,
}

use Expected::*;

impl Expected {
    pub fn admits(&self, actual: Value, datatype: Datatype) -> bool {
        let (re, im) = actual.parts();
        match *self {
            Exactly(value) => match value.cast(datatype) {
                Float(a, b) => error(re, a, 1e-320, datatype) + error(im, b, 1e-320, datatype) == 0.0,
                integer => integer == actual,
            },
            Near(exact, distance) => error(re, exact, distance, datatype) <= 1.0,
            Roughly(z, condition) => {
                !(1e-15..1e15).contains(&z.abs())
                    || Complex(re - z.0, im - z.1).abs() <= 16.0 * condition * ulp(z.abs(), datatype)
            }
            Anything => true,
        }
    }
}

/// Within `ulps` of `scale` in the arithmetic datatype, and then rounded once.
fn near(exact: f64, scale: f64, ulps: f64, datatype: Datatype) -> Expected {
    let afterwards = match datatype {
        Datatype::Fp32 => 0.0,
        // The reference is no better than we are.
        Datatype::Fp64 => 2.0 * ulp(scale, datatype),
        _ => 0.5 * ulp(exact, datatype),
    };
    Near(exact, ulps * ulp(scale, datatype.arithmetic()) + afterwards)
}

/// Rounded to the arithmetic datatype, and from there to the output's.
fn rounded(exact: f64, datatype: Datatype) -> Expected {
    Exactly(Value::real(exact).cast(datatype.arithmetic()))
}

fn truth(holds: bool) -> Expected {
    Exactly(Integer(holds.into()))
}

/// PyTorch's steps, each rounded to `datatype`.
fn floor_divide(x: f64, y: f64, datatype: Datatype) -> f64 {
    let round = |x: f64| Value::real(x).cast(datatype).parts().0;
    let rest = x % y;
    let overshoots = rest != 0.0 && (rest < 0.0) != (y < 0.0);
    match round(round(round(x - rest) / y) - f64::from(overshoots)) {
        _ if y == 0.0 => x / y,
        0.0 => 0f64.copysign(x / y),
        near => near.floor() + f64::from(near - near.floor() > 0.5),
    }
}

pub fn unary(op: UnaryOp, datatype: Datatype, x: Value, params: [Value; 2]) -> Expected {
    use UnaryOp::*;
    match (x, params) {
        _ if op == Convert => Exactly(x),
        _ if op == LogicalNot || op == BitwiseNot && datatype == Datatype::Bool => {
            truth(x.parts() == (0.0, 0.0))
        }
        _ if op == IsNan => truth(x.parts().0.is_nan() || x.parts().1.is_nan()),
        _ if op == IsInfinite => truth(x.parts().0.is_infinite() || x.parts().1.is_infinite()),
        (Integer(x), [Integer(low), Integer(high)]) => Exactly(Integer(match op {
            Abs => x.abs(),
            BankersRounding | Ceiling | Floor | Truncate => x,
            BitwiseNot => !x,
            Sign => x.signum(),
            Clamp => x.max(low).min(high),
            Negate => -x,
            Relu => x.max(0),
            Square => x.wrapping_mul(x),
            _ => panic!("{op} has no meaning for integers"),
        })),
        (Float(re, im), _) if datatype.category() == Category::Complex => {
            complex_unary(op, Complex(re, im), datatype)
        }
        _ => {
            let x = x.parts().0;
            let exact = real::unary(op, x, params.map(|param| param.parts().0));
            match real::bound(op) {
                0.5 => rounded(exact, datatype),
                ulps => near(exact, if real::is_gelu(op) { x } else { exact }, ulps, datatype),
            }
        }
    }
}

pub fn compare(op: BinaryOp, x: Value, y: Value) -> bool {
    match op {
        BinaryOp::Equal => x == y,
        BinaryOp::NotEqual => x != y,
        BinaryOp::Less => x < y,
        BinaryOp::LessEqual => x <= y,
        BinaryOp::Greater => x > y,
        BinaryOp::GreaterEqual => x >= y,
        _ => panic!("{op} is no comparison"),
    }
}

pub fn binary(op: BinaryOp, datatype: Datatype, x: Value, y: Value) -> Expected {
    use BinaryOp::*;
    if op.is_comparison() {
        return truth(compare(op, x, y));
    }
    if let (Integer(x), Integer(y)) = (x, y) {
        return Exactly(Integer(match op {
            Add => x + y,
            Subtract => x - y,
            Multiply => x.wrapping_mul(y),
            Maximum => x.max(y),
            Minimum => x.min(y),
            SquaredDifference => (x - y).wrapping_mul(x - y),
            BitwiseAnd | LogicalAnd => x & y,
            BitwiseOr | LogicalOr => x | y,
            BitwiseXor | LogicalXor => x ^ y,
            ShiftLeft => x << if (0..64).contains(&y) { y } else { 64 },
            ShiftRight => x >> if (0..64).contains(&y) { y } else { 64 },
            FloorDivide | TruncatingDivide | FloorRemainder | TruncatingRemainder if y == 0 => 0,
            FloorDivide => (x * y.signum()).div_euclid(y.abs()),
            TruncatingDivide => x / y,
            FloorRemainder => (x * y.signum()).rem_euclid(y.abs()) * y.signum(),
            TruncatingRemainder => x % y,
            Pow if y < 0 => {
                if x.abs() == 1 {
                    x.pow((y & 1) as u32)
                } else {
                    0
                }
            }
            Pow => x
                .wrapping_pow(y as u32)
                .wrapping_mul(x.wrapping_pow(1 << 16).wrapping_pow(1 << 16).wrapping_pow((y >> 32) as u32)),
            _ => panic!("{op} has no meaning for integers"),
        }));
    }
    let ((x, x_im), (y, y_im)) = (x.parts(), y.parts());
    if datatype.category() == Category::Complex {
        return complex_binary(op, Complex(x, x_im), Complex(y, y_im));
    }
    let exact = match op {
        Add => x + y,
        Subtract => x - y,
        Multiply => x * y,
        Divide => x / y,
        Maximum | Minimum if x.is_nan() || y.is_nan() => f64::NAN,
        Maximum => std::cmp::max_by(x, y, f64::total_cmp),
        Minimum => std::cmp::min_by(x, y, f64::total_cmp),
        Copysign => x.copysign(y),
        SquaredDifference => Value::real(x - y).cast(datatype.arithmetic()).parts().0.powi(2),
        Prelu => {
            if x > 0.0 {
                x
            } else {
                x * y
            }
        }
        FloorDivide => floor_divide(x, y, datatype.arithmetic()),
        TruncatingDivide => Value::real(x / y).cast(datatype.arithmetic()).parts().0.trunc(),
        FloorRemainder if x % y != 0.0 && (x % y < 0.0) != (y < 0.0) => x % y + y,
        FloorRemainder | TruncatingRemainder => x % y,
        Atan2 => return near(x.atan2(y), x.atan2(y), real::PRECISE_BOUND, datatype),
        Pow => return near(x.powf(y), x.powf(y), real::PRECISE_BOUND, datatype),
        _ => panic!("{op} has no meaning for floats"),
    };
    rounded(exact, datatype)
}

/// As [`binary`], but for the scalar exponents that stand for other operators.
pub fn binary_scalar(op: BinaryOp, datatype: Datatype, x: Value, y: Value) -> Expected {
    match (op, y) {
        (BinaryOp::Pow, Float(0.5, 0.0)) => unary(UnaryOp::SquareRoot, datatype, x, [y; 2]),
        (BinaryOp::Pow, Float(-0.5, 0.0)) => unary(UnaryOp::ReciprocalSquareRoot, datatype, x, [y; 2]),
        (BinaryOp::Pow, Float(y @ (3.0 | -2.0), _)) if datatype.category() == Category::Float => {
            let exact = x.parts().0.powf(y);
            near(exact, exact, 3.0, datatype)
        }
        _ => binary(op, datatype, x, y),
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Complex(f64, f64);

impl Complex {
    fn abs(self) -> f64 {
        self.0.hypot(self.1)
    }

    fn is_everyday(self) -> bool {
        (1e-3..30.0).contains(&self.abs())
    }

    fn plus(self, re: f64, im: f64) -> Self {
        Self(self.0 + re, self.1 + im)
    }

    fn times(self, other: Self) -> Self {
        Self(self.0 * other.0 - self.1 * other.1, self.0 * other.1 + self.1 * other.0)
    }

    fn inverse(self) -> Self {
        Self(self.0 / self.abs().powi(2), -self.1 / self.abs().powi(2))
    }

    fn exp(self) -> Self {
        Self(self.0.exp() * self.1.cos(), self.0.exp() * self.1.sin())
    }

    fn log(self) -> Self {
        Self(self.abs().ln(), self.1.atan2(self.0))
    }

    fn pow(self, exponent: Self) -> Self {
        self.log().times(exponent).exp()
    }
}

fn complex_unary(op: UnaryOp, z: Complex, datatype: Datatype) -> Expected {
    use UnaryOp::*;
    let Complex(x, y) = z;
    let sigmoid = Complex(-x, -y).exp().plus(1.0, 0.0).inverse();
    let (exact, condition) = match op {
        Abs => return near(z.abs(), z.abs(), 1.0, datatype.real()),
        Negate => return Exactly(Float(-x, -y)),
        _ if !z.is_everyday() => return Anything,
        Cosine => (Complex(x.cos() * y.cosh(), -x.sin() * y.sinh()), 1.0),
        Exp => (z.exp(), 1.0),
        Log => (z.log(), 1.0 + 1.0 / z.log().abs()),
        ExpMinusOne => (z.exp().plus(-1.0, 0.0), 1.0 + 1.0 / z.exp().plus(-1.0, 0.0).abs()),
        LogOnePlus => (z.plus(1.0, -0.0).log(), 1.0 + 1.0 / z.plus(1.0, -0.0).log().abs()),
        Reciprocal => (z.inverse(), 1.0),
        ReciprocalSquareRoot => (z.pow(Complex(-0.5, 0.0)), 1.0),
        Sigmoid => (sigmoid, 1.0 + sigmoid.abs()),
        Silu => (z.times(sigmoid), 1.0 + sigmoid.abs()),
        Sine => (Complex(x.sin() * y.cosh(), x.cos() * y.sinh()), 1.0),
        Square => (z.times(z), 1.0),
        SquareRoot => (z.pow(Complex(0.5, 0.0)), 1.0),
        Tanh => (Complex(x.tanh(), y.tan()).times(Complex(1.0, x.tanh() * y.tan()).inverse()), 1.0),
        _ => panic!("{op} has no meaning for complex numbers"),
    };
    Roughly(exact, condition)
}

fn complex_binary(op: BinaryOp, z: Complex, w: Complex) -> Expected {
    use BinaryOp::*;
    match op {
        Add => Exactly(Float(z.0 + w.0, z.1 + w.1)),
        Subtract => Exactly(Float(z.0 - w.0, z.1 - w.1)),
        Pow if w.abs() == 0.0 => Exactly(Float(1.0, 0.0)),
        _ if !z.is_everyday() || !w.is_everyday() => Anything,
        Multiply => Roughly(z.times(w), 1.0),
        Divide => Roughly(z.times(w.inverse()), 1.0),
        SquaredDifference => Roughly(z.plus(-w.0, -w.1).times(z.plus(-w.0, -w.1)), 1.0),
        Pow => Roughly(z.pow(w), 1.0 + w.abs() * (1.0 + z.log().abs())),
        _ => panic!("{op} has no meaning for complex numbers"),
    }
}
