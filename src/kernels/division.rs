//! The divisions that round to an integer, and their remainders. None of them traps.

use std::hint::select_unpredictable;

use super::entry::{BinaryEntry, Entry, with_float, with_listed};
use super::float::{Real, shared_binary, vector_formulas};
use super::integer::Integer;
use super::math;
use super::scalar_loop::{Formula, formulas};
use super::simd::Vector;
use super::vector_loop::VectorFormula;
use crate::datatype::{Category, Datatype};
use crate::operator::BinaryOp;

vector_formulas! {;
    TruncatingDivide(x, y) { math::truncate(x / y) }
}

vector_formulas! { const IS_LONG;
    FloorDivide(x, y) { math::floor_divide(x, y) }
    FloorRemainder(x, y) { math::floor_remainder(x, y) }
    TruncatingRemainder(x, y) { math::truncating_remainder(x, y) }
}

/// An integer of at most 32 bits. No instruction set divides vectors of those, but a float with bits to
/// spare truncates to the same quotient.
trait Dividend: Integer {
    /// # Safety
    /// The divisor is neither 0 nor -1.
    unsafe fn quotient(self, divisor: Self) -> Self;
}

macro_rules! dividends {
    ($($T:ident in $Float:ident to $Truncated:ident),*) => {$(
        impl Dividend for $T {
            #[inline(always)]
            unsafe fn quotient(self, divisor: Self) -> Self {
                // SAFETY: by the caller's promise, the quotient is a number that the type holds.
                unsafe { ($Float::from(self) / $Float::from(divisor)).to_int_unchecked::<$Truncated>() as $T }
            }
        }
    )*};
}
dividends!(u8 in f32 to i32, i8 in f32 to i32, u16 in f32 to i32, i16 in f32 to i32);
dividends!(u32 in f64 to u32, i32 in f64 to i32);

// The bits of the setting by which one loop serves all four operators.
const ROUNDS_DOWN: u16 = 1;
const GIVES_REMAINDER: u16 = 2;

struct Divide;

impl<T: Dividend> Formula<T> for Divide {
    const NUM_INPUTS: usize = 2;
    const IS_TINY: bool = true;

    #[inline(always)]
    fn apply(x: T, y: T, setting: T) -> T {
        let is_set = |bit: u16| setting.to_u64() as u16 & bit != 0;
        let (by_zero, by_minus_one) = (y == T::ZERO, T::IS_SIGNED && y == !T::ZERO);
        let x = select_unpredictable(by_minus_one, T::ZERO.subtract(x), x) & T::mask(!by_zero);
        let divisor = select_unpredictable(by_zero | by_minus_one, T::ONE, y);
        // SAFETY: 1 has replaced those two divisors.
        let quotient = unsafe { x.quotient(divisor) };
        let rest = x.subtract(quotient.multiply(divisor));
        let borrow = T::mask(is_set(ROUNDS_DOWN) & (rest != T::ZERO) & (rest ^ y < T::ZERO));
        let wanted = T::mask(is_set(GIVES_REMAINDER));
        rest.add(y & borrow) & wanted | quotient.add(borrow) & !wanted
    }
}

// The processor divides 64 bits an element at a time, and there a predictable branch is free.
formulas! {
    tiny: false;
    Quotient(x: i64, y) -> i64 { if y == 0 { 0 } else { x.wrapping_div(y) } }
    Remainder(x: i64, y) -> i64 { x.checked_rem(y).unwrap_or(0) }
    FloorQuotient(x: i64, y) -> i64 {
        // The two divisors that can fail, 0 and -1, give the product.
        let (Some(quotient), Some(rest)) = (x.checked_div(y), x.checked_rem(y)) else { return x.wrapping_mul(y) };
        quotient + (overshoot(rest, y) >> 63)
    }
    FloorRest(x: i64, y) -> i64 {
        let rest = Remainder::apply(x, y, y);
        rest + (overshoot(rest, y) >> 63 & y)
    }
    UnsignedQuotient(x: u64, y) -> u64 { x.checked_div(y).unwrap_or(0) }
    UnsignedRemainder(x: u64, y) -> u64 { x.checked_rem(y).unwrap_or(0) }
}

/// Negative if the remainder of a truncating division is not 0, and lacks the divisor's sign.
#[inline(always)]
fn overshoot(rest: i64, divisor: i64) -> i64 {
    (rest ^ divisor) & (rest | rest.wrapping_neg())
}

const fn integer(op: BinaryOp, datatype: Datatype) -> Option<BinaryEntry> {
    const COST: u8 = 16;
    let (setting, of_int64) = match op {
        BinaryOp::FloorDivide => (ROUNDS_DOWN, BinaryEntry::portable_formula::<FloorQuotient, i64>(COST)),
        BinaryOp::TruncatingDivide => (0, BinaryEntry::portable_formula::<Quotient, i64>(COST)),
        BinaryOp::FloorRemainder => {
            (ROUNDS_DOWN | GIVES_REMAINDER, BinaryEntry::portable_formula::<FloorRest, i64>(COST))
        }
        BinaryOp::TruncatingRemainder => {
            (GIVES_REMAINDER, BinaryEntry::portable_formula::<Remainder, i64>(COST))
        }
        _ => return None,
    };
    match (datatype, setting & GIVES_REMAINDER) {
        (Datatype::Int64, _) => Some(of_int64),
        (Datatype::Uint64, 0) => Some(BinaryEntry::portable_formula::<UnsignedQuotient, u64>(COST)),
        (Datatype::Uint64, _) => Some(BinaryEntry::portable_formula::<UnsignedRemainder, u64>(COST)),
        _ => {
            with_listed!(datatype, T, Some(BinaryEntry::new(Entry::formula::<Divide, T>(4).with_setting(setting)));
            Uint8 u8, Uint16 u16, Uint32 u32, Int8 i8, Int16 i16, Int32 i32)
        }
    }
}

const fn real<T: Real>(op: BinaryOp) -> Option<BinaryEntry> {
    Some(match op {
        BinaryOp::FloorDivide => shared_binary::<FloorDivide, T>(6),
        BinaryOp::TruncatingDivide => shared_binary::<TruncatingDivide, T>(2),
        BinaryOp::FloorRemainder => shared_binary::<FloorRemainder, T>(4),
        BinaryOp::TruncatingRemainder => shared_binary::<TruncatingRemainder, T>(3),
        _ => return None,
    })
}

pub const fn binary(op: BinaryOp, datatype: Datatype) -> Option<BinaryEntry> {
    match datatype.category() {
        Category::Float => with_float!(datatype, T => real::<T>(op)),
        _ => integer(op, datatype),
    }
}
