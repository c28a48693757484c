//! The divisions that round to an integer, and their remainders. None of them traps.

use std::hint::select_unpredictable;

use super::cast::Cast;
use super::entry::{BinaryEntry, Entry, with_float};
use super::float::{Real, direct_binary, shared_binary, vector_formulas};
use super::integer::Integer;
use super::one_divisor::Division;
use super::scalar_loop::{Formula, ScalarLoop, formulas};
use super::staged::In32Bits;
use super::vector_loop::VectorFormula;
use crate::abi::BinaryOp;
use crate::datatype::{Category, Datatype};
use crate::kernels::math;
use crate::kernels::simd::Vector;

vector_formulas! {;
    TruncatingDivide(x, y) { math::truncate(x / y) }
}

vector_formulas! { const IS_LONG;
    FloorDivide(x, y) { math::floor_divide(x, y) }
    FloorRemainder(x, y) { math::floor_remainder(x, y) }
    TruncatingRemainder(x, y) { math::truncating_remainder(x, y) }
}

/// An integer of 32 bits. No instruction set divides vectors of those, but fp64 has bits to spare, and
/// truncates to the same quotient.
trait Dividend: Integer {
    /// # Safety
    /// The divisor is neither 0 nor -1.
    unsafe fn quotient(self, divisor: Self) -> Self;
}

macro_rules! dividends {
    ($($T:ident),*) => {$(
        impl Dividend for $T {
            #[inline(always)]
            unsafe fn quotient(self, divisor: Self) -> Self {
                // SAFETY: by the caller's promise, the quotient is a number that the type holds.
                unsafe { (f64::from(self) / f64::from(divisor)).to_int_unchecked() }
            }
        }
    )*};
}
dividends!(u32, i32);

// The bits of the setting by which one loop serves all four operators.
pub(super) const ROUNDS_DOWN: u16 = 0x0101;
pub(super) const GIVES_REMAINDER: u16 = 0x0202;
pub(super) const IS_SIGNED: u16 = 0x0404;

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

/// Narrower integers borrow the loop of int32. Casts between integers are compiled for the unsigned target.
type Narrow<T, Unsigned> = Division<
    Unsigned,
    In32Bits<T, ScalarLoop<Cast, T, u32>, ScalarLoop<Divide, i32>, ScalarLoop<Cast, u32, Unsigned>, 2>,
>;
type Of32Bits<T> = Division<u32, ScalarLoop<Divide, T>>;

/// The quotient towards zero and its remainder. Many processors divide fp64 several times as fast as int64.
#[inline(always)]
fn divide_int64(x: i64, y: i64) -> (i64, i64) {
    if y == 0 {
        return (0, 0);
    }
    // SAFETY: the quotient is no larger than `x`.
    let small = || unsafe { (x as f64 / y as f64).to_int_unchecked() };
    let quotient = if (1 - (1 << 53)..1 << 53).contains(&x) { small() } else { x.wrapping_div(y) };
    (quotient, x.wrapping_sub(quotient.wrapping_mul(y)))
}

formulas! {
    tiny: false;
    Quotient(x: i64, y) -> i64 { divide_int64(x, y).0 }
    Remainder(x: i64, y) -> i64 { divide_int64(x, y).1 }
    FloorQuotient(x: i64, y) -> i64 {
        let (quotient, rest) = divide_int64(x, y);
        quotient + (overshoot(rest, y) >> 63)
    }
    FloorRest(x: i64, y) -> i64 {
        let rest = divide_int64(x, y).1;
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

const fn of_64_bits<F: Formula<T>, T: Copy>() -> Entry {
    Entry::widely_vectorised::<Division<u64, ScalarLoop<F, T>>>(16)
}

const fn integer(op: BinaryOp, datatype: Datatype) -> Option<BinaryEntry> {
    let (setting, of_int64) = match op {
        BinaryOp::FloorDivide => (ROUNDS_DOWN, of_64_bits::<FloorQuotient, i64>()),
        BinaryOp::TruncatingDivide => (0, of_64_bits::<Quotient, i64>()),
        BinaryOp::FloorRemainder => (ROUNDS_DOWN | GIVES_REMAINDER, of_64_bits::<FloorRest, i64>()),
        BinaryOp::TruncatingRemainder => (GIVES_REMAINDER, of_64_bits::<Remainder, i64>()),
        _ => return None,
    };
    let entry = match datatype {
        Datatype::Int64 => of_int64,
        Datatype::Uint64 if setting & GIVES_REMAINDER == 0 => of_64_bits::<UnsignedQuotient, u64>(),
        Datatype::Uint64 => of_64_bits::<UnsignedRemainder, u64>(),
        Datatype::Int32 => Entry::vectorised::<Of32Bits<i32>>(4).taking_rows(true),
        Datatype::Uint32 => Entry::vectorised::<Of32Bits<u32>>(4).taking_rows(true),
        Datatype::Int16 => Entry::vectorised::<Narrow<i16, u16>>(5),
        Datatype::Uint16 => Entry::vectorised::<Narrow<u16, u16>>(5),
        Datatype::Int8 => Entry::vectorised::<Narrow<i8, u8>>(5),
        Datatype::Uint8 => Entry::vectorised::<Narrow<u8, u8>>(5),
        _ => return None,
    };
    Some(BinaryEntry::new(entry.with_setting(if datatype.is_unsigned() {
        setting
    } else {
        setting | IS_SIGNED
    })))
}

const fn real<T: Real>(op: BinaryOp) -> Option<BinaryEntry> {
    Some(match op {
        BinaryOp::FloorDivide => shared_binary::<FloorDivide, T>(6),
        BinaryOp::TruncatingDivide => direct_binary::<TruncatingDivide, T>(2),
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
