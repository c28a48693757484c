//! The functions that are computed in lanes of `f64` whatever the datatype, which leaves fp32 little more
//! than the error of its own rounding.

use std::marker::PhantomData;

use super::entry::{BinaryEntry, Entry, with_float};
use super::float::{Real, shared, shared_binary};
use super::vector_loop::VectorFormula;
use crate::abi::{BinaryOp, UnaryOp};
use crate::datatype::Datatype;
use crate::kernels::math;
use crate::kernels::simd::Vector;

/// With `FOR_F32`, the operands are fp32 values, and shorter polynomials will do.
struct InDoubles<F, const FOR_F32: bool>(PhantomData<F>);

macro_rules! precise_formulas {
    ($($name:ident<$FOR_F32:ident>($($argument:ident),+) $body:block)*) => {$(
        struct $name;
        impl<const $FOR_F32: bool> VectorFormula for InDoubles<$name, $FOR_F32> {
            const IS_LONG: bool = true;
            const NEEDS_DOUBLES: bool = true;

            #[inline(always)]
            fn apply<V: Vector>(x: V, y: V, _: V) -> V {
                let ($($argument,)+ ..) = (x, y);
                $body
            }
        }
    )*};
}

precise_formulas! {
    Atan2<FOR_F32>(y, x) { math::atan2::<V, FOR_F32>(y, x) }
    Erf<FOR_F32>(x) { math::erf::<V, FOR_F32>(x) }
    ExpMinusOne<FOR_F32>(x) { math::exp_minus_one::<V, FOR_F32>(x) }
    LogOnePlus<FOR_F32>(x) { math::log_one_plus::<V, FOR_F32>(x) }
    Pow<FOR_F32>(x, y) { if FOR_F32 { math::pow_f32(x, y) } else { math::pow_f64(x, y) } }
}

/// `$entry::<F, T>(cost)` for the form of the formula that suits `T`.
macro_rules! in_doubles {
    ($entry:ident::<$F:ident, $T:ident>($cost:literal)) => {
        if size_of::<$T>() == 8 {
            $entry::<InDoubles<$F, false>, f64>($cost)
        } else {
            $entry::<InDoubles<$F, true>, $T>($cost)
        }
    };
}

const fn real_unary<T: Real>(op: UnaryOp) -> Option<Entry> {
    Some(match op {
        UnaryOp::Erf => in_doubles!(shared::<Erf, T>(8)),
        UnaryOp::ExpMinusOne => in_doubles!(shared::<ExpMinusOne, T>(6)),
        UnaryOp::LogOnePlus => in_doubles!(shared::<LogOnePlus, T>(8)),
        _ => return None,
    })
}

const fn real_binary<T: Real>(op: BinaryOp) -> Option<BinaryEntry> {
    Some(match op {
        BinaryOp::Atan2 => in_doubles!(shared_binary::<Atan2, T>(12)),
        BinaryOp::Pow => in_doubles!(shared_binary::<Pow, T>(16)),
        _ => return None,
    })
}

pub const fn unary(op: UnaryOp, datatype: Datatype) -> Option<Entry> {
    with_float!(datatype, T => real_unary::<T>(op))
}

pub const fn binary(op: BinaryOp, datatype: Datatype) -> Option<BinaryEntry> {
    with_float!(datatype, T => real_binary::<T>(op))
}
