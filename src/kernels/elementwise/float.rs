//! Operators on fp16, bf16, fp32 and fp64.

use super::cast::{Narrow, Widen};
use super::entry::{BinaryEntry, Entry, Power, moving};
use super::integer::{ClearSign, CopySign, FlipSign, Integer};
use super::staged::{In32Bits, Loop};
use super::vector_loop::{VectorFormula, VectorLoop};
use crate::abi::{BinaryOp, UnaryOp};
use crate::kernels::math;
use crate::kernels::number::{Bf16, F16};
use crate::kernels::simd::{Mask, Stored, Vector};

/// Defines operators as [`VectorFormula`]s that share the given constants.
macro_rules! vector_formulas {
    ($(const $($constant:ident),+)?; $($name:ident($($argument:ident),+) $body:block)*) => {
        vector_formulas!(@each { $($(const $constant: bool = true;)+)? } $($name($($argument),+) $body)*);
    };
    (@each $constants:tt $($name:ident($($argument:ident),+) $body:block)*) => {
        $(vector_formulas!(@one $constants $name($($argument),+) $body);)*
    };
    (@one { $($constants:tt)* } $name:ident($($argument:ident),+) $body:block) => {
        pub struct $name;
        impl VectorFormula for $name {
            $($constants)*
            #[inline(always)]
            fn apply<V: Vector>(x: V, y: V, z: V) -> V {
                let ($($argument,)+ ..) = (x, y, z);
                $body
            }
        }
    };
}
pub(in crate::kernels) use vector_formulas;

vector_formulas! {;
    Hardswish(x) {
        let x = V::constant(-3.0).max(x);
        let gate = (x + V::constant(3.0)).min(V::constant(6.0));
        x * (gate * V::constant(1.0 / 6.0))
    }
    Reciprocal(x) { V::constant(1.0) / x }
    SquareRoot(x) { x.sqrt() }
    One(_x) { V::constant(1.0) }
    Cube(x) { x * x * x }
    InverseSquare(x) { Square::apply(V::constant(1.0) / x, x, x) }

    Divide(x, y) { x / y }
    SquaredDifference(x, y) { (x - y) * (x - y) }
    // The compiler cannot see the NaN's bits. Given a plain 1, it would multiply by the slope in every lane, and
    // a product that is dropped could overflow.
    Prelu(x, slope) { x * V::select(V::constant(0.0).lt(x), V::constant(1.0) & V::nan(), slope) }
}

vector_formulas! { const IS_COMMON;
    Add(x, y) { x + y }
    Subtract(x, y) { x - y }
    Multiply(x, y) { x * y }
}

// In these, a NaN has only one way through.
vector_formulas! { const KEEPS_NANS;
    Round(x) { x.round() }
    Ceiling(x) { x.ceil() }
    Floor(x) { x.floor() }
    Truncate(x) { math::truncate(x) }
    Sign(x) { V::select(V::constant(0.0).lt(x.abs()), V::constant(1.0) | x.sign(), V::constant(0.0)) }
    Clamp(x, low, high) { if low.unordered(high).any() { V::nan() } else { high.min(low.max(x)) } }
    // The test is made once for the whole loop, since the slope is a param.
    LeakyRelu(x, slope) {
        if V::constant(0.0).lt(slope).and(slope.lt(V::constant(1.0))).all() {
            (x * slope).max(x)
        } else {
            Prelu::apply(x, slope, slope).canonical()
        }
    }
    Relu(x) { V::constant(0.0).max(x) }
    Square(x) { x * x }
    // The two orders differ only for zeros of unlike sign, and then in the sign bit.
    Maximum(x, y) { V::select(x.unordered(y), V::nan(), x.max(y) & y.max(x)) }
    Minimum(x, y) { V::select(x.unordered(y), V::nan(), x.min(y) | y.min(x)) }
}

vector_formulas! { const IS_LONG, UNROLLS_AGAIN;
    Exp(x) { math::exp(x) }
    Gelu(x) { math::gelu(x) }
}

vector_formulas! { const IS_LONG;
    Approxgelu(x) { math::approxgelu(x) }
    Cosine(x) { math::sine::<V, true>(x) }
    Elu(x, alpha) { math::elu(x, alpha) }
    Log(x) { math::log(x) }
    ReciprocalSquareRoot(x) { math::reciprocal_square_root(x) }
    Sigmoid(x) { math::times_sigmoid(V::constant(1.0), x) }
    Silu(x) { math::times_sigmoid(x, x) }
    Sine(x) { math::sine::<V, false>(x) }
    Tanh(x) { math::tanh(x) }
}

/// A floating-point datatype.
pub trait Real: Stored {
    type Bits: Integer;
    /// The loop for a rare or large formula, where the halves borrow that of fp32. A half's may be `BINARY`
    /// and yet have one input, if the second operand is a scalar.
    type Shared<F: VectorFormula, const BINARY: bool, const INPUTS: usize>: Loop;
}

macro_rules! reals {
    ($($T:ident: $Bits:ty, $Shared:ty;)*) => {$(
        impl Real for $T {
            type Bits = $Bits;
            type Shared<F: VectorFormula, const BINARY: bool, const INPUTS: usize> = $Shared;
        }
    )*};
}

type Staged<T, F, const BINARY: bool, const INPUTS: usize> =
    In32Bits<T, Widen<T>, VectorLoop<F, f32, f32, BINARY>, Narrow<T>, INPUTS>;

reals! {
    F16: u16, Staged<F16, F, BINARY, INPUTS>;
    Bf16: u16, Staged<Bf16, F, BINARY, INPUTS>;
    f32: u32, VectorLoop<F, f32, f32, BINARY>;
    f64: u64, VectorLoop<F, f64, f64, BINARY>;
}

/// In fp64, only a long formula gets a copy for AVX-512.
const fn vector_entry<F: VectorFormula, T: Real, R: Loop>(cost: u8) -> Entry {
    let cost = cost * moving::<T>();
    if F::IS_LONG || size_of::<T>() < 8 { Entry::new::<R>(cost) } else { Entry::up_to_avx2::<R>(cost) }
}

const fn direct<F: VectorFormula, T: Real>(cost: u8) -> Entry {
    vector_entry::<F, T, VectorLoop<F, T, T, false>>(cost).taking_rows(!F::IS_LONG)
}

pub const fn shared<F: VectorFormula, T: Real>(cost: u8) -> Entry {
    vector_entry::<F, T, T::Shared<F, false, 1>>(cost)
}

pub const fn shared_binary<F: VectorFormula, T: Real>(cost: u8) -> BinaryEntry {
    BinaryEntry {
        tensors: vector_entry::<F, T, T::Shared<F, true, 2>>(cost),
        scalar: if size_of::<T>() == 2 {
            Some(vector_entry::<F, T, T::Shared<F, true, 1>>(cost))
        } else {
            None
        },
    }
}

/// A half needs a loop of its own for a scalar, which is fp32. In a common operator, that also spares a load.
pub const fn direct_binary<F: VectorFormula, T: Real>(cost: u8) -> BinaryEntry {
    BinaryEntry {
        tensors: vector_entry::<F, T, VectorLoop<F, T, T, true>>(cost).taking_rows(!F::IS_LONG),
        scalar: if size_of::<T>() == 2 || size_of::<T>() == 4 && F::IS_COMMON {
            Some(direct::<F, T>(cost))
        } else {
            None
        },
    }
}

pub const fn unary<T: Real>(op: UnaryOp) -> Option<Entry> {
    use UnaryOp as Op;
    Some(match op {
        Op::Abs => Entry::formula::<ClearSign, T::Bits>(moving::<T>()),
        Op::Approxgelu => direct::<Approxgelu, T>(4),
        Op::BankersRounding => direct::<Round, T>(1),
        Op::Ceiling => direct::<Ceiling, T>(1),
        Op::Clamp => direct::<Clamp, T>(1),
        Op::Cosine => shared::<Cosine, T>(4),
        Op::Elu => direct::<Elu, T>(3),
        Op::Exp => direct::<Exp, T>(2),
        Op::Floor => direct::<Floor, T>(1),
        Op::Gelu => direct::<Gelu, T>(4),
        Op::Hardswish => direct::<Hardswish, T>(2),
        // The others wait for memory, and gain nothing from a loop of their own.
        Op::LeakyRelu if T::IS_F16 => direct::<LeakyRelu, T>(1),
        Op::LeakyRelu => direct::<Prelu, T>(1),
        Op::Log => direct::<Log, T>(3),
        Op::Negate => Entry::formula::<FlipSign, T::Bits>(moving::<T>()),
        Op::Reciprocal => direct::<Reciprocal, T>(2),
        Op::ReciprocalSquareRoot => direct::<ReciprocalSquareRoot, T>(3),
        Op::Relu => direct::<Relu, T>(1),
        Op::Sigmoid => direct::<Sigmoid, T>(3),
        Op::Sign => direct::<Sign, T>(1),
        Op::Silu => direct::<Silu, T>(3),
        Op::Sine => shared::<Sine, T>(4),
        Op::Square => direct::<Square, T>(1),
        Op::SquareRoot => direct::<SquareRoot, T>(2),
        Op::Tanh => direct::<Tanh, T>(3),
        Op::Truncate => direct::<Truncate, T>(1),
        _ => return None,
    })
}

pub const fn binary<T: Real>(op: BinaryOp) -> Option<BinaryEntry> {
    use BinaryOp as Op;
    Some(match op {
        Op::Add => direct_binary::<Add, T>(1),
        Op::Subtract => direct_binary::<Subtract, T>(1),
        Op::Multiply => direct_binary::<Multiply, T>(1),
        Op::Divide => direct_binary::<Divide, T>(2),
        Op::Maximum => direct_binary::<Maximum, T>(1),
        Op::Minimum => direct_binary::<Minimum, T>(1),
        Op::Copysign => BinaryEntry::formula::<CopySign, T::Bits>(moving::<T>()),
        Op::SquaredDifference => direct_binary::<SquaredDifference, T>(1),
        Op::Prelu => direct_binary::<Prelu, T>(1),
        _ => return None,
    })
}

pub const fn special_power<T: Real>(power: Power) -> Option<Entry> {
    Some(match power {
        Power::Zero => shared::<One, T>(1),
        Power::Cube => shared::<Cube, T>(1),
        Power::InverseSquare => shared::<InverseSquare, T>(2),
    })
}
