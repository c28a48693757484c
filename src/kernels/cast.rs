//! Conversions between datatypes, by `tc_copy`'s rules.

use super::entry::{Entry, moving};
use super::number::{Bf16, Bool, Complex, F16};
use super::scalar_loop::{Formula, ScalarLoop};
use super::simd::{Routine, Simd, Stored, Vector};
use super::staged::CastThroughF32;
use super::streaming::{LINE_SIZE, stream_lines};
use super::vector_loop::{VectorFormula, VectorLoop};
use super::{Params, Run};
use crate::datatype::{Category, Datatype};

/// An element on its way from one type to another. The compiler sees through it.
#[derive(Clone, Copy)]
enum Value {
    Signed(i64),
    Unsigned(u64),
    /// The real and imaginary parts.
    Single(f32, f32),
    Double(f64, f64),
}

use Value::*;

trait Number: Copy {
    fn value(self) -> Value;
    fn from_value(value: Value) -> Self;
}

macro_rules! number {
    ($T:ty, |$this:ident| $value:expr, |$other:ident| $from_value:expr) => {
        impl Number for $T {
            #[inline(always)]
            fn value(self) -> Value {
                let $this = self;
                $value
            }
            #[inline(always)]
            fn from_value($other: Value) -> Self {
                $from_value
            }
        }
    };
}

/// What `$x as $T` gives, in a form that the compiler can vectorise.
macro_rules! saturate {
    ($x:ident: $F:ident => $T:ident) => {{
        let (low, high) = ($T::MIN as $F, $T::MAX as $F);
        let raised = if $x > low { $x } else { low };
        // SAFETY: the converted value is from `low` to `high`, and is `high` only if that is exact.
        unsafe {
            if $T::BITS < $F::MANTISSA_DIGITS {
                let clamped = if raised < high { raised } else { high };
                (if $x.is_nan() { 0.0 } else { clamped }).to_int_unchecked::<$T>()
            } else {
                let below: $T = (if $x < high { raised } else { 0.0 }).to_int_unchecked();
                if $x >= high { $T::MAX } else { below }
            }
        }
    }};
}

macro_rules! integers {
    ($($T:ident $variant:ident),*) => {$(
        number!($T, |x| $variant(x.into()), |value| match value {
            Signed(x) => x as $T,
            Unsigned(x) => x as $T,
            Single(x, _) => saturate!(x: f32 => $T),
            Double(x, _) => saturate!(x: f64 => $T),
        });
    )*};
}
integers!(u8 Signed, u16 Signed, u32 Signed, u64 Unsigned, i8 Signed, i16 Signed, i32 Signed, i64 Signed);

macro_rules! floats {
    ($($T:ident $variant:ident),*) => {$(
        number!($T, |x| $variant(x, 0.0), |value| Complex::<$T>::from_value(value).re);
        number!(Complex<$T>, |z| $variant(z.re, z.im), |value| match value {
            Signed(x) => Complex { re: x as $T, im: 0.0 },
            Unsigned(x) => Complex { re: x as $T, im: 0.0 },
            Single(re, im) => Complex { re: re as $T, im: im as $T },
            Double(re, im) => Complex { re: re as $T, im: im as $T },
        });
    )*};
}
floats!(f32 Single, f64 Double);

number!(Bool, |x| Signed(x.get().into()), |value| Bool::new(match value {
    Signed(x) => x != 0,
    Unsigned(x) => x != 0,
    Single(re, im) => (re != 0.0) | (im != 0.0),
    Double(re, im) => (re != 0.0) | (im != 0.0),
}));

struct Cast;

impl<In: Number, Out: Number> Formula<In, Out> for Cast {
    const NUM_INPUTS: usize = 1;

    #[inline(always)]
    fn apply(x: In, _: In, _: In) -> Out {
        Out::from_value(x.value())
    }
}

/// Casts to fp32 by truncating, and sets the last bit if that lost anything. Rounding the result to
/// a half then equals rounding the original once.
struct RoundToOdd;

impl<In: Number> Formula<In, f32> for RoundToOdd {
    const NUM_INPUTS: usize = 1;

    #[inline(always)]
    fn apply(x: In, _: In, _: In) -> f32 {
        // The same idea first shortens an integer that fp64 cannot hold.
        let shorten = |x: u64| x & !0x7ff | u64::from(x & 0x7ff != 0) << 11;
        let exact = match x.value() {
            Single(x, _) => return x,
            value if size_of::<In>() <= 2 => return f32::from_value(value),
            Signed(x) => (if x.unsigned_abs() >> 53 != 0 { shorten(x as u64) as i64 } else { x }) as f64,
            Unsigned(x) => (if x >> 53 != 0 { shorten(x) } else { x }) as f64,
            Double(x, _) => x,
        };
        let nearest = exact as f32;
        let (rounded, magnitude) = (f64::from(nearest).abs(), exact.abs());
        let (is_above, is_below) = (rounded > magnitude, rounded < magnitude);
        f32::from_bits(nearest.to_bits().wrapping_sub(is_above.into()) | u32::from(is_above | is_below))
    }
}

/// The formula of the casts between fp32 and the halves, whose loads and stores do the work.
pub struct Identity;

impl VectorFormula for Identity {
    const KEEPS_NANS: bool = true;

    #[inline(always)]
    fn apply<V: Vector>(x: V, _: V, _: V) -> V {
        x
    }
}

struct BitCopy<const SIZE: usize>;

impl<const SIZE: usize> Routine for BitCopy<SIZE> {
    type Data = Run;
    type Params = Params;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(run: &Run, _: &Params) {
        let (from, to, size) = (run.inputs[0], run.output, run.len * SIZE);
        if from == to || size == 0 {
            return;
        }
        // SAFETY: `Kernel::run`'s conditions. Runs that do not coincide are apart.
        unsafe {
            if !(S::STREAMS && run.stream) {
                return to.copy_from_nonoverlapping(from, size);
            }
            let head = to.align_offset(LINE_SIZE).min(size);
            let end = size - (size - head) % LINE_SIZE;
            to.copy_from_nonoverlapping(from, head);
            stream_lines::<S>(from.add(head), to.add(head), end - head);
            to.add(end).copy_from_nonoverlapping(from.add(end), size - end);
        }
        S::fence();
    }
}

pub const fn bit_copy(element_size: usize) -> Entry {
    match element_size {
        1 => Entry::new::<BitCopy<1>>(1),
        2 => Entry::new::<BitCopy<2>>(1),
        4 => Entry::new::<BitCopy<4>>(1),
        8 => Entry::new::<BitCopy<8>>(2),
        _ => Entry::new::<BitCopy<16>>(4),
    }
}

/// Evaluates `$entry` with `$T` as the type of `$datatype`, which is not a half.
macro_rules! with_type {
    ($datatype:expr, $T:ident => $entry:expr) => {
        with_type!($datatype, $T, $entry; Bool Bool, Uint8 u8, Uint16 u16, Uint32 u32, Uint64 u64,
            Int8 i8, Int16 i16, Int32 i32, Int64 i64, Fp32 f32, Fp64 f64,
            Complex64 Complex<f32>, Complex128 Complex<f64>)
    };
    ($datatype:expr, $T:ident, $entry:expr; $($variant:ident $type:ty),*) => {
        match $datatype {
            $(Datatype::$variant => {
                type $T = $type;
                $entry
            })*
            _ => unreachable!(),
        }
    };
}

pub type Widen<Half> = VectorLoop<Identity, Half, f32, false>;
pub type Narrow<Half> = VectorLoop<Identity, f32, Half, false>;

const fn from_half<Half: Stored>(to: Datatype) -> Entry {
    match to {
        Datatype::Fp32 => Entry::new::<Widen<Half>>(1),
        Datatype::Fp16 => Entry::new::<VectorLoop<Identity, Half, F16, false>>(1),
        Datatype::Bf16 => Entry::new::<VectorLoop<Identity, Half, Bf16, false>>(1),
        _ => with_type!(to, Out =>
            Entry::new::<CastThroughF32<Half, Widen<Half>, ScalarLoop<Cast, f32, Out>, Out>>(1 + moving::<Out>())),
    }
}

const fn to_half<Half: Stored>(from: Datatype) -> Entry {
    match from {
        Datatype::Fp32 => Entry::new::<Narrow<Half>>(1),
        _ => with_type!(from, In =>
            Entry::new::<CastThroughF32<In, ScalarLoop<RoundToOdd, In, f32>, Narrow<Half>, Half>>(2 * moving::<In>())),
    }
}

pub const fn cast(from: Datatype, to: Datatype) -> Entry {
    let are_integers = matches!((from.category(), to.category()), (Category::Integer, Category::Integer));
    let cost = (from.size() + to.size()).div_ceil(8) as u8;
    match (from, to) {
        _ if from as u32 == to as u32 || are_integers && from.size() == to.size() => bit_copy(to.size()),
        (Datatype::Fp16, _) => from_half::<F16>(to),
        (Datatype::Bf16, _) => from_half::<Bf16>(to),
        (_, Datatype::Fp16) => to_half::<F16>(from),
        (_, Datatype::Bf16) => to_half::<Bf16>(from),
        _ => {
            // Wrapping does not depend on the target's sign, so both signs share a loop.
            let to = match to {
                Datatype::Int8 if are_integers => Datatype::Uint8,
                Datatype::Int16 if are_integers => Datatype::Uint16,
                Datatype::Int32 if are_integers => Datatype::Uint32,
                Datatype::Int64 if are_integers => Datatype::Uint64,
                _ => to,
            };
            with_type!(from, In => with_type!(to, Out => Entry::vectorised::<ScalarLoop<Cast, In, Out>>(cost)))
        }
    }
}
