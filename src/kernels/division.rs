//! The divisions that round to an integer, and their remainders. None of them traps.

use std::hint::select_unpredictable;

use super::entry::{BinaryEntry, Entry, moving, with_float, with_integer};
use super::float::{Real, shared_binary, vector_formulas};
use super::integer::Integer;
use super::math;
use super::scalar_loop::{Formula, ScalarLoop};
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

trait Dividend: Integer {
    /// Rounded towards zero.
    ///
    /// # Safety
    /// The divisor is neither 0 nor -1.
    unsafe fn quotient(self, divisor: Self) -> Self;
}

/// No instruction set divides vectors of integers, but a float with bits to spare truncates to the same.
macro_rules! dividends {
    ($($T:ident $(in $Float:ident to $Truncated:ident)?),*) => {$(
        impl Dividend for $T {
            #[inline(always)]
            unsafe fn quotient(self, divisor: Self) -> Self {
                // SAFETY: by the caller's promise, the quotient is a number that the type holds.
                unsafe { dividends!(@divide self, divisor $(, $Float, $Truncated)?) as $T }
            }
        }
    )*};
    (@divide $x:ident, $y:ident) => { $x.checked_div($y).unwrap_unchecked() };
    (@divide $x:ident, $y:ident, $Float:ident, $Truncated:ident) => {
        ($Float::from($x) / $Float::from($y)).to_int_unchecked::<$Truncated>()
    };
}
dividends!(u8 in f32 to i32, i8 in f32 to i32, u16 in f32 to i32, i16 in f32 to i32);
dividends!(u32 in f64 to u32, i32 in f64 to i32, u64, i64);

// The bits of the setting by which one loop serves all four operators.
const ROUNDS_DOWN: u16 = 1;
const GIVES_REMAINDER: u16 = 2;

struct Divide;

impl<T: Dividend> Formula<T> for Divide {
    const NUM_INPUTS: usize = 2;
    const IS_TINY: bool = size_of::<T>() < 8;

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

const fn integer<T: Dividend>(op: BinaryOp) -> Option<BinaryEntry> {
    let setting = match op {
        BinaryOp::FloorDivide => ROUNDS_DOWN,
        BinaryOp::TruncatingDivide => 0,
        BinaryOp::FloorRemainder => ROUNDS_DOWN | GIVES_REMAINDER,
        BinaryOp::TruncatingRemainder => GIVES_REMAINDER,
        _ => return None,
    };
    let entry = match size_of::<T>() {
        8 => Entry::portable::<ScalarLoop<Divide, T>>(24),
        _ => Entry::formula::<Divide, T>(4 * moving::<T>()),
    };
    Some(BinaryEntry::new(entry.with_setting(setting)))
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
        _ => with_integer!(datatype, T => integer::<T>(op)),
    }
}
