//! Operators on integers and bools, and those on floats that only touch the sign bit.

use std::marker::PhantomData;
use std::ops::{BitAnd, BitOr, BitXor, Not};

use super::cast::bit_copy;
use super::entry::{BinaryEntry, Entry, Power, moving};
use super::scalar_loop::{ScalarLoop, formulas};
use super::staged::raise;
use crate::abi::{BinaryOp, UnaryOp};
use crate::kernels::number::Bool;
use crate::kernels::simd::{Routine, Simd};
use crate::kernels::unaligned::Read;
use crate::kernels::{Params, Run};

pub trait Integer:
    Copy + Ord + Not<Output = Self> + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
{
    /// Where the sign does not matter, both types of a width share one loop.
    type Unsigned: Integer;
    const IS_SIGNED: bool;
    const ZERO: Self;
    const ONE: Self;
    const TOP_BIT: Self;

    fn add(self, other: Self) -> Self;
    fn subtract(self, other: Self) -> Self;
    fn multiply(self, other: Self) -> Self;
    fn halve(self) -> Self;
    fn to_u64(self) -> u64;
    /// A count below 0 or past the width shifts every bit out.
    fn shift_left(self, count: Self) -> Self;
    fn shift_right(self, count: Self) -> Self;
    /// All bits set, or none.
    fn mask(is_set: bool) -> Self;
}

macro_rules! integers {
    ($($T:ident $Unsigned:ident),*) => {$(
        impl Integer for $T {
            type Unsigned = $Unsigned;
            const IS_SIGNED: bool = $T::MIN != 0;
            const ZERO: Self = 0;
            const ONE: Self = 1;
            const TOP_BIT: Self = 1 << ($T::BITS - 1);

            #[inline(always)]
            fn add(self, other: Self) -> Self {
                self.wrapping_add(other)
            }
            #[inline(always)]
            fn subtract(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }
            #[inline(always)]
            fn multiply(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }
            #[inline(always)]
            fn halve(self) -> Self {
                self >> 1
            }
            #[inline(always)]
            fn to_u64(self) -> u64 {
                self as u64
            }
            #[inline(always)]
            fn shift_left(self, count: Self) -> Self {
                if (count as $Unsigned) < $T::BITS as $Unsigned { self << count } else { 0 }
            }
            #[inline(always)]
            fn shift_right(self, count: Self) -> Self {
                let (count, last) = (count as $Unsigned, $T::BITS as $Unsigned - 1);
                if Self::IS_SIGNED { self >> count.min(last) } else if count <= last { self >> count } else { 0 }
            }
            #[inline(always)]
            fn mask(is_set: bool) -> Self {
                Self::from(is_set).wrapping_neg()
            }
        }
    )*};
}
integers!(u8 u8, u16 u16, u32 u32, u64 u64, i8 u8, i16 u16, i32 u32, i64 u64);

#[inline(always)]
pub fn power<T: Integer>(mut base: T, mut exponent: T) -> T {
    if exponent < T::ZERO {
        // The fraction truncates to 0, unless the base is 1 or -1.
        if base != T::ONE && base != !T::ZERO {
            return T::ZERO;
        }
        exponent = exponent & T::ONE;
    }
    let mut result = T::ONE;
    while exponent != T::ZERO {
        result = result.multiply(if exponent & T::ONE == T::ONE { base } else { T::ONE });
        (base, exponent) = (base.multiply(base), exponent.halve());
    }
    result
}

formulas! {
    tiny: true;
    Abs<T: Integer>(x: T) -> T { if x < T::ZERO { T::ZERO.subtract(x) } else { x } }
    Clamp<T: Integer>(x: T; low, high) -> T { x.max(low).min(high) }
    Negate<T: Integer>(x: T) -> T { T::ZERO.subtract(x) }
    Relu<T: Integer>(x: T) -> T { x.max(T::ZERO) }
    Sign<T: Integer>(x: T) -> T { if T::IS_SIGNED { x.max(!T::ZERO) } else { x }.min(T::ONE) }
    Square<T: Integer>(x: T) -> T { x.multiply(x) }
    Cube<T: Integer>(x: T) -> T { x.multiply(x).multiply(x) }
    One<T: Integer>(_x: T) -> T { T::ONE }

    Add<T: Integer>(x: T, y) -> T { x.add(y) }
    Subtract<T: Integer>(x: T, y) -> T { x.subtract(y) }
    Multiply<T: Integer>(x: T, y) -> T { x.multiply(y) }
    Maximum<T: Integer>(x: T, y) -> T { x.max(y) }
    Minimum<T: Integer>(x: T, y) -> T { x.min(y) }
    SquaredDifference<T: Integer>(x: T, y) -> T { x.subtract(y).multiply(x.subtract(y)) }

    ClearSign<T: Integer>(x: T) -> T { x & !T::TOP_BIT }
    FlipSign<T: Integer>(x: T) -> T { x ^ T::TOP_BIT }
    CopySign<T: Integer>(x: T, y) -> T { x & !T::TOP_BIT | y & T::TOP_BIT }

    And(x: Bool, y) -> Bool { Bool::new(x.get() & y.get()) }
    Or(x: Bool, y) -> Bool { Bool::new(x.get() | y.get()) }
}

formulas! {
    tiny: false;
    Pow<T: Integer>(x: T, y) -> T { power(x, y) }
}

/// Raises to the power of the first param.
struct ConstantPower<T>(PhantomData<T>);

impl<T: Integer> Routine for ConstantPower<T> {
    type Data = Run;
    type Params = Params;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(run: &Run, params: &Params) {
        // SAFETY: the caller's promise, and the param is a `T`.
        unsafe {
            let exponent = params[0].as_ptr().cast::<T>().get();
            if exponent <= T::ONE {
                return ScalarLoop::<Pow, T>::with_portable(&run.with_constant(&params[0]), params);
            }
            let multiply = S::compiled::<ScalarLoop<Multiply, T::Unsigned>>();
            raise(run, size_of::<T>(), exponent.to_u64(), multiply);
        }
    }
}

pub const fn unary<T: Integer>(op: UnaryOp) -> Option<Entry> {
    use UnaryOp as Op;
    let cost = moving::<T>();
    Some(match op {
        Op::Abs if T::IS_SIGNED => Entry::formula::<Abs, T>(cost),
        Op::Relu if T::IS_SIGNED => Entry::formula::<Relu, T>(cost),
        Op::Abs | Op::Relu | Op::BankersRounding | Op::Ceiling | Op::Floor | Op::Truncate => {
            bit_copy(size_of::<T>())
        }
        Op::Clamp => Entry::formula::<Clamp, T>(cost),
        Op::Negate => Entry::formula::<Negate, T::Unsigned>(cost),
        Op::Sign => Entry::formula::<Sign, T>(cost),
        Op::Square => Entry::formula::<Square, T::Unsigned>(cost),
        _ => return None,
    })
}

pub const fn binary<T: Integer>(op: BinaryOp) -> Option<BinaryEntry> {
    use BinaryOp as Op;
    let cost = moving::<T>();
    Some(match op {
        Op::Add => BinaryEntry::formula::<Add, T::Unsigned>(cost),
        Op::Subtract => BinaryEntry::formula::<Subtract, T::Unsigned>(cost),
        Op::Multiply => BinaryEntry::formula::<Multiply, T::Unsigned>(cost),
        Op::SquaredDifference => BinaryEntry::formula::<SquaredDifference, T::Unsigned>(cost),
        Op::Maximum => BinaryEntry::formula::<Maximum, T>(cost),
        Op::Minimum => BinaryEntry::formula::<Minimum, T>(cost),
        Op::Pow => BinaryEntry {
            tensors: Entry::portable::<ScalarLoop<Pow, T>>(30),
            scalar: Some(Entry::vectorised::<ConstantPower<T>>(4 * cost)),
        },
        _ => return None,
    })
}

pub const fn special_power<T: Integer>(power: Power) -> Option<Entry> {
    match power {
        Power::Zero => Some(Entry::formula::<One, T::Unsigned>(moving::<T>())),
        Power::Cube => Some(Entry::formula::<Cube, T::Unsigned>(moving::<T>())),
        Power::InverseSquare => None,
    }
}

pub const fn bool_unary(op: UnaryOp) -> Option<Entry> {
    match op {
        UnaryOp::Sign => Some(Entry::formula::<Sign, u8>(1)),
        _ => None,
    }
}

pub const fn bool_binary(op: BinaryOp) -> Option<BinaryEntry> {
    match op {
        BinaryOp::Add | BinaryOp::Maximum => Some(BinaryEntry::formula::<Or, Bool>(1)),
        BinaryOp::Multiply | BinaryOp::Minimum => Some(BinaryEntry::formula::<And, Bool>(1)),
        _ => None,
    }
}
