//! The comparisons and the tests of one operand, which give bool.
//!
//! Few loops serve them all: `a > b` is `b < a`, and among integers `a <= b` is not `b < a`.

use super::entry::{BinaryEntry, Entry, moving, with_integer};
use super::integer::Integer;
use super::scalar_loop::{Formula, ScalarLoop, formulas};
use crate::abi::{BinaryOp, UnaryOp};
use crate::datatype::Datatype;
use crate::kernels::number::{Bool, Complex};
use crate::kernels::simd::Float;

/// The setting that gives a comparison's opposite.
const OPPOSITE: u16 = 0x0101;

/// The bits of infinity, which are all that tells the halves apart in a comparison.
const fn half_infinity(datatype: Datatype) -> u16 {
    if matches!(datatype, Datatype::Fp16) { 0x7c00 } else { 0x7f80 }
}

/// Integers in the order of two halves, and whether neither is NaN.
#[inline(always)]
fn half_keys(x: i16, y: i16, infinity: i16) -> (i16, i16, bool) {
    let (a, b) = (x & i16::MAX, y & i16::MAX);
    let (x, y) = (if x < 0 { a.wrapping_neg() } else { a }, if y < 0 { b.wrapping_neg() } else { b });
    (x, y, a.max(b) <= infinity)
}

formulas! {
    tiny: true;
    // `flip` is 0, or 1 for the opposite.
    Equal<T: Integer>(x: T, y; flip) -> Bool { Bool(u8::from(x == y) ^ flip.to_u64() as u8) }
    Less<T: Integer>(x: T, y; flip) -> Bool { Bool(u8::from(x < y) ^ flip.to_u64() as u8) }
    BoolEqual(x: Bool, y; flip) -> Bool { Bool(u8::from(x.get() == y.get()) ^ flip.0) }
    BoolLess(x: Bool, y; flip) -> Bool { Bool(u8::from(!x.get() & y.get()) ^ flip.0) }

    FloatEqual<T: Float>(x: T, y) -> Bool { Bool::new(x == y) }
    FloatNotEqual<T: Float>(x: T, y) -> Bool { Bool::new(x != y) }
    FloatLess<T: Float>(x: T, y) -> Bool { Bool::new(x < y) }
    FloatLessEqual<T: Float>(x: T, y) -> Bool { Bool::new(x <= y) }

    HalfEqual(x: i16, y; infinity) -> Bool {
        Bool::new((x == y) & (x & i16::MAX <= infinity) | ((x | y) & i16::MAX == 0))
    }
    HalfNotEqual(x: i16, y; infinity) -> Bool { Bool(HalfEqual::apply(x, y, infinity).0 ^ 1) }
    HalfLess(x: i16, y; infinity) -> Bool {
        let (x, y, are_numbers) = half_keys(x, y, infinity);
        Bool::new((x < y) & are_numbers)
    }
    HalfLessEqual(x: i16, y; infinity) -> Bool {
        let (x, y, are_numbers) = half_keys(x, y, infinity);
        Bool::new((x <= y) & are_numbers)
    }

    ComplexEqual<T: Float>(z: Complex<T>, w) -> Bool { Bool::new((z.re == w.re) & (z.im == w.im)) }
    ComplexNotEqual<T: Float>(z: Complex<T>, w) -> Bool { Bool::new((z.re != w.re) | (z.im != w.im)) }
}

#[inline(always)]
fn is_nan<T: Float>(x: T) -> bool {
    x.partial_cmp(&x).is_none()
}

#[inline(always)]
fn is_infinite<T: Float>(x: T) -> bool {
    (x == T::from_f64(f64::INFINITY)) | (x == T::from_f64(f64::NEG_INFINITY))
}

formulas! {
    tiny: true;
    IsNan<T: Float>(x: T) -> Bool { Bool::new(is_nan(x)) }
    IsInfinite<T: Float>(x: T) -> Bool { Bool::new(is_infinite(x)) }
    HalfIsNan(x: i16; _unused, infinity) -> Bool { Bool::new(x & i16::MAX > infinity) }
    HalfIsInfinite(x: i16; _unused, infinity) -> Bool { Bool::new(x & i16::MAX == infinity) }
    HasNan<T: Float>(z: Complex<T>) -> Bool { Bool::new(is_nan(z.re) | is_nan(z.im)) }
    HasInfinity<T: Float>(z: Complex<T>) -> Bool { Bool::new(is_infinite(z.re) | is_infinite(z.im)) }
}

const fn test<F: Formula<T, Bool>, T: Copy>() -> Entry {
    Entry::conversion::<F, T, Bool>(moving::<T>())
}

const fn wide_test<F: Formula<T, Bool>, T: Copy>() -> Entry {
    Entry::widely_vectorised::<ScalarLoop<F, T, Bool>>(1).taking_rows(true)
}

/// For a type without NaNs.
const fn total(op: BinaryOp, equal: Entry, less: Entry) -> Option<Entry> {
    Some(match op {
        BinaryOp::Equal => equal,
        BinaryOp::NotEqual => equal.with_setting(OPPOSITE),
        BinaryOp::Less => less,
        BinaryOp::LessEqual => less.swapped().with_setting(OPPOSITE),
        BinaryOp::Greater => less.swapped(),
        BinaryOp::GreaterEqual => less.with_setting(OPPOSITE),
        _ => return None,
    })
}

const fn partial(op: BinaryOp, [equal, not_equal, less, less_equal]: [Entry; 4]) -> Option<Entry> {
    Some(match op {
        BinaryOp::Equal => equal,
        BinaryOp::NotEqual => not_equal,
        BinaryOp::Less => less,
        BinaryOp::LessEqual => less_equal,
        BinaryOp::Greater => less.swapped(),
        BinaryOp::GreaterEqual => less_equal.swapped(),
        _ => return None,
    })
}

const fn half(op: BinaryOp, infinity: u16) -> Option<Entry> {
    let (equal, not_equal) = (wide_test::<HalfEqual, i16>(), wide_test::<HalfNotEqual, i16>());
    match partial(op, [equal, not_equal, wide_test::<HalfLess, i16>(), wide_test::<HalfLessEqual, i16>()]) {
        Some(entry) => Some(entry.with_setting(infinity)),
        None => None,
    }
}

const fn single(op: BinaryOp) -> Option<Entry> {
    let (equal, not_equal) = (wide_test::<FloatEqual, f32>(), wide_test::<FloatNotEqual, f32>());
    partial(op, [equal, not_equal, wide_test::<FloatLess, f32>(), wide_test::<FloatLessEqual, f32>()])
}

const fn double(op: BinaryOp) -> Option<Entry> {
    let (equal, not_equal) = (test::<FloatEqual, f64>(), test::<FloatNotEqual, f64>());
    partial(op, [equal, not_equal, test::<FloatLess, f64>(), test::<FloatLessEqual, f64>()])
}

const fn complex<T: Float>(op: BinaryOp) -> Option<Entry> {
    match op {
        BinaryOp::Equal => Some(test::<ComplexEqual, Complex<T>>()),
        BinaryOp::NotEqual => Some(test::<ComplexNotEqual, Complex<T>>()),
        _ => None,
    }
}

const fn compare(op: BinaryOp, datatype: Datatype) -> Option<Entry> {
    match datatype {
        Datatype::Bool => total(op, test::<BoolEqual, Bool>(), test::<BoolLess, Bool>()),
        Datatype::Fp16 | Datatype::Bf16 => half(op, half_infinity(datatype)),
        Datatype::Fp32 => single(op),
        Datatype::Fp64 => double(op),
        Datatype::Complex64 => complex::<f32>(op),
        Datatype::Complex128 => complex::<f64>(op),
        _ => {
            with_integer!(datatype, T => total(op, test::<Equal, <T as Integer>::Unsigned>(), test::<Less, T>()))
        }
    }
}

/// The tests for NaN and for infinity.
const fn classifiers(datatype: Datatype) -> Option<[Entry; 2]> {
    let infinity = half_infinity(datatype);
    Some(match datatype {
        Datatype::Fp16 | Datatype::Bf16 => [
            test::<HalfIsNan, i16>().with_setting(infinity),
            test::<HalfIsInfinite, i16>().with_setting(infinity),
        ],
        Datatype::Fp32 => [test::<IsNan, f32>(), test::<IsInfinite, f32>()],
        Datatype::Fp64 => [test::<IsNan, f64>(), test::<IsInfinite, f64>()],
        Datatype::Complex64 => [test::<HasNan, Complex<f32>>(), test::<HasInfinity, Complex<f32>>()],
        Datatype::Complex128 => [test::<HasNan, Complex<f64>>(), test::<HasInfinity, Complex<f64>>()],
        // No unsigned integer is below zero.
        Datatype::Bool => [test::<Less, u8>().with_param(); 2],
        _ => {
            return with_integer!(datatype, T => Some([test::<Less, <T as Integer>::Unsigned>().with_param(); 2]));
        }
    })
}

/// The first param of an operator that has none is zero.
pub const fn unary(op: UnaryOp, datatype: Datatype) -> Option<Entry> {
    match (op, compare(BinaryOp::Equal, datatype), classifiers(datatype)) {
        (UnaryOp::LogicalNot, Some(equal), _) => Some(equal.with_param()),
        (UnaryOp::IsNan, _, Some([entry, _])) | (UnaryOp::IsInfinite, _, Some([_, entry])) => Some(entry),
        _ => None,
    }
}

pub const fn binary(op: BinaryOp, datatype: Datatype) -> Option<BinaryEntry> {
    match compare(op, datatype) {
        Some(entry) => Some(BinaryEntry::new(entry)),
        None => None,
    }
}
