//! Conversions between datatypes, by `tc_copy`'s rules.

use super::entry::{Entry, moving};
use super::scalar_loop::{Formula, ScalarLoop};
use super::staged::{CastThroughF32, Loop};
use super::streaming::{LINE_SIZE, copy_lines};
use super::truncation::Truncation;
use super::vector_loop::{VectorFormula, VectorLoop};
use crate::datatype::{Category, Datatype, round_to_odd};
use crate::kernels::number::{Bf16, Bool, Complex, F16};
use crate::kernels::simd::{Float, Routine, Simd, Stored, Vector};
use crate::kernels::{Params, Run};

/// An element on its way from one type to another. The compiler sees through it.
#[derive(Clone, Copy)]
enum Value {
    Small(i32),
    Signed(i64),
    Unsigned(u64),
    /// The real and imaginary parts.
    Single(f32, f32),
    Double(f64, f64),
}

use Value::*;

trait Number: Copy {
    /// The least and greatest values of an integer type.
    const LIMITS: Option<(i128, i128)> = None;
    const IS_FLOAT: bool = false;
    const IS_COMPLEX: bool = false;

    fn value(self) -> Value;
    fn from_value(value: Value) -> Self;
}

macro_rules! number {
    ($T:ty, |$this:ident| $value:expr, |$other:ident| $from_value:expr $(, $($constant:item)+)?) => {
        impl Number for $T {
            $($($constant)+)?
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

macro_rules! integers {
    ($($T:ident $variant:ident),*) => {$(
        number!($T, |x| $variant(x.into()), |value| match value {
            Small(x) => x as $T,
            Signed(x) => x as $T,
            Unsigned(x) => x as $T,
            Single(x, _) => x as $T,
            Double(x, _) => x as $T,
        }, const LIMITS: Option<(i128, i128)> = Some(($T::MIN as i128, $T::MAX as i128)););
    )*};
}
integers!(u8 Small, u16 Small, u32 Signed, u64 Unsigned, i8 Small, i16 Small, i32 Small, i64 Signed);

macro_rules! floats {
    ($($T:ident $variant:ident),*) => {$(
        number!($T, |x| $variant(x, 0.0), |value| Complex::<$T>::from_value(value).re,
            const IS_FLOAT: bool = true;);
        number!(Complex<$T>, |z| $variant(z.re, z.im), |value| match value {
            Small(x) => Complex { re: x as $T, im: 0.0 },
            Signed(x) => Complex { re: x as $T, im: 0.0 },
            Unsigned(x) => Complex { re: x as $T, im: 0.0 },
            Single(re, im) => Complex { re: re as $T, im: im as $T },
            Double(re, im) => Complex { re: re as $T, im: im as $T },
        }, const IS_FLOAT: bool = true; const IS_COMPLEX: bool = true;);
    )*};
}
floats!(f32 Single, f64 Double);

number!(Bool, |x| Small(x.get().into()), |value| Bool::new(match value {
    Small(x) => x != 0,
    Signed(x) => x != 0,
    Unsigned(x) => x != 0,
    Single(re, im) => (re != 0.0) | (im != 0.0),
    Double(re, im) => (re != 0.0) | (im != 0.0),
}));

// Only as a source: `RoundToOdd` and `IntegerToBf16` lead the other way.
number!(Bf16, |x| Single(x.to_f32(), 0.0), |_value| unreachable!(), const IS_FLOAT: bool = true;);

pub struct Cast;

/// The low half of a 64-bit integer, and 0 if that is all of it.
#[inline(always)]
fn narrowed(value: Value) -> (i32, u32) {
    match value {
        Signed(x) => (x as i32, (x.wrapping_add(1 << 31) >> 32) as u32),
        Unsigned(x) => (x as i32, (x >> 32) as u32 | x as u32 >> 31),
        _ => unreachable!(),
    }
}

impl<In: Number, Out: Number> Formula<In, Out> for Cast {
    const NUM_INPUTS: usize = 1;
    const HAS_SHORTCUT: bool = In::IS_FLOAT && Out::LIMITS.is_some()
        || In::LIMITS.is_some() && size_of::<In>() == 8 && Out::IS_FLOAT;
    // Only a loop has its real and imaginary parts interleaved in registers.
    const IS_TINY: bool = !<Self as Formula<In, Out>>::HAS_SHORTCUT && (In::IS_COMPLEX || !Out::IS_COMPLEX);

    #[inline(always)]
    fn apply(x: In, _: In, _: In) -> Out {
        Out::from_value(x.value())
    }

    /// Every instruction set converts vectors to and from int32.
    #[inline(always)]
    fn shortcut(x: In) -> (Out, u32) {
        if const { In::LIMITS.is_some() } {
            let (low, doubt) = narrowed(x.value());
            return (Out::from_value(Small(low)), doubt);
        }
        macro_rules! truncate {
            ($x:ident) => {{
                let (fits, exceeds) = ($x.abs() < 2_147_483_648.0, $x.abs() >= 2_147_483_648.0);
                // Masking the bits, unlike a choice of floats, is never turned into a branch.
                let $x = Float::with_bits(u64::from($x.to_bits()) & u64::from(fits).wrapping_neg());
                ($x, exceeds)
            }};
        }
        // SAFETY: the value fits, or was replaced by 0, which is right for NaN.
        let (integer, exceeds) = unsafe {
            match x.value() {
                Single(x, _) => {
                    let (x, exceeds) = truncate!(x);
                    (f32::to_int_unchecked::<i32>(x), exceeds)
                }
                Double(x, _) => {
                    let (x, exceeds) = truncate!(x);
                    (f64::to_int_unchecked::<i32>(x), exceeds)
                }
                _ => unreachable!(),
            }
        };
        (Saturate::apply(integer, 0, 0), u32::from(exceeds).wrapping_neg())
    }
}

/// To an integer, without wrapping.
struct Saturate;

impl<In: Number, Out: Number> Formula<In, Out> for Saturate {
    const NUM_INPUTS: usize = 1;

    #[inline(always)]
    fn apply(x: In, _: In, _: In) -> Out {
        Out::from_value(match (x.value(), Out::LIMITS) {
            (Small(x), Some((least, most))) => {
                Small(x.max(least.max(i32::MIN.into()) as i32).min(most.min(i32::MAX.into()) as i32))
            }
            (float, _) => float,
        })
    }
}

/// The first half of a cast to fp16 or bf16.
struct RoundToOdd;

impl<In: Number> Formula<In, f32> for RoundToOdd {
    const NUM_INPUTS: usize = 1;
    const HAS_SHORTCUT: bool = In::LIMITS.is_some() && size_of::<In>() == 8;

    #[inline(always)]
    fn apply(x: In, _: In, _: In) -> f32 {
        round_to_odd::from_f64(match x.value() {
            Single(x, _) => return x,
            Small(x) => return round_to_odd::from_i32(x),
            Signed(x) if size_of::<In>() == 4 => return round_to_odd::from_u32(x as u32),
            Signed(x) => round_to_odd::from_i64(x),
            Unsigned(x) => round_to_odd::from_u64(x),
            Double(x, _) => x,
        })
    }

    #[inline(always)]
    fn shortcut(x: In) -> (f32, u32) {
        let (low, doubt) = narrowed(x.value());
        (round_to_odd::from_i32(low), doubt)
    }
}

/// 0 only if fp32 holds `x` exactly.
#[inline(always)]
fn exceeds_f32(x: i32) -> u32 {
    (x as u32).wrapping_add(1 << 24) & !0 << 25
}

/// Casts an integer that fits int32 to bf16 in one pass, which need not look for NaNs.
struct IntegerToBf16;

impl<In: Number> Formula<In, Bf16> for IntegerToBf16 {
    const NUM_INPUTS: usize = 1;
    const HAS_SHORTCUT: bool = size_of::<In>() == 4;
    const IS_TINY: bool = size_of::<In>() < 4;

    #[inline(always)]
    fn apply(x: In, _: In, _: In) -> Bf16 {
        Bf16::from_number(RoundToOdd::apply(x, x, x))
    }

    #[inline(always)]
    fn shortcut(x: In) -> (Bf16, u32) {
        let x = i32::from_value(x.value());
        (Bf16::from_number(x as f32), exceeds_f32(x))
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
            // The C library is quickest for short copies, but turns to string instructions, which on
            // some processors are ten times slower at some distances between the two addresses.
            if const { !S::STREAMS } || size < 2048 {
                return to.copy_from_nonoverlapping(from, size);
            }
            let head = to.addr().wrapping_neg() % LINE_SIZE;
            let end = size - (size - head) % LINE_SIZE;
            to.copy_from_nonoverlapping(from, LINE_SIZE);
            to.add(size - LINE_SIZE).copy_from_nonoverlapping(from.add(size - LINE_SIZE), LINE_SIZE);
            copy_lines::<S>(from.add(head), to.add(head), end - head, run.stream);
        }
        if run.stream {
            S::fence();
        }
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
type Widened<Half, Out> = CastThroughF32<Half, Widen<Half>, ScalarLoop<Cast, f32, Out>, Out>;

const fn from_half<Half: Stored>(to: Datatype) -> Entry {
    match to {
        Datatype::Fp32 => Entry::new::<Widen<Half>>(1).taking_rows(true),
        Datatype::Fp16 => Entry::up_to_avx2::<VectorLoop<Identity, Half, F16, false>>(1).taking_rows(true),
        Datatype::Bf16 => Entry::up_to_avx2::<VectorLoop<Identity, Half, Bf16, false>>(1).taking_rows(true),
        Datatype::Fp64 if Half::IS_BF16 => Entry::conversion::<Cast, Bf16, f64>(2),
        _ => with_type!(to, Out => Entry::up_to_avx2::<Widened<Half, Out>>(1 + moving::<Out>())),
    }
}

/// From a float to an integer, for the pairs that are common enough to repay a second loop.
const fn truncation(from: Datatype, to: Datatype, cost: u8) -> Entry {
    const fn entry<Exact: Loop, In: Stored, Out: Number>(cost: u8) -> Entry {
        Entry::up_to_avx2::<Truncation<Saturate, Exact, In, Out>>(cost).taking_rows(true)
    }
    with_type!(to, Out, match from {
        Datatype::Bf16 => entry::<Widened<Bf16, Out>, Bf16, Out>(cost),
        Datatype::Fp32 => entry::<ScalarLoop<Cast, f32, Out>, f32, Out>(cost),
        _ => entry::<ScalarLoop<Cast, f64, Out>, f64, Out>(cost),
    }; Uint8 u8, Int8 i8, Int16 i16, Int32 i32, Int64 i64)
}

const fn to_half<Half: Stored>(from: Datatype) -> Entry {
    match from {
        Datatype::Fp32 => Entry::new::<Narrow<Half>>(1).taking_rows(true),
        Datatype::Uint8 if Half::IS_BF16 => Entry::conversion::<IntegerToBf16, u8, Bf16>(1),
        Datatype::Int8 if Half::IS_BF16 => Entry::conversion::<IntegerToBf16, i8, Bf16>(1),
        Datatype::Int16 if Half::IS_BF16 => Entry::conversion::<IntegerToBf16, i16, Bf16>(1),
        Datatype::Int32 if Half::IS_BF16 => Entry::up_to_avx2::<ScalarLoop<IntegerToBf16, i32, Bf16>>(2),
        // What fp32 would round is infinite in fp16.
        Datatype::Int32 => {
            Entry::up_to_avx2::<CastThroughF32<i32, ScalarLoop<Cast, i32, f32>, Narrow<Half>, Half>>(2)
        }
        _ => with_type!(from, In =>
            Entry::up_to_avx2::<CastThroughF32<In, ScalarLoop<RoundToOdd, In, f32>, Narrow<Half>, Half>>(2 * moving::<In>())),
    }
}

const fn unsigned(datatype: Datatype) -> Datatype {
    match datatype {
        Datatype::Int8 => Datatype::Uint8,
        Datatype::Int16 => Datatype::Uint16,
        Datatype::Int32 => Datatype::Uint32,
        Datatype::Int64 => Datatype::Uint64,
        _ => datatype,
    }
}

pub const fn cast(from: Datatype, to: Datatype) -> Entry {
    let are_integers = matches!((from.category(), to.category()), (Category::Integer, Category::Integer));
    let cost = (from.size() + to.size()).div_ceil(8) as u8;
    match (from, to) {
        _ if from as u32 == to as u32 || are_integers && from.size() == to.size() => bit_copy(to.size()),
        (
            Datatype::Bf16 | Datatype::Fp32 | Datatype::Fp64,
            Datatype::Uint8 | Datatype::Int8 | Datatype::Int16 | Datatype::Int32 | Datatype::Int64,
        ) => truncation(from, to, cost),
        (Datatype::Fp16, _) => from_half::<F16>(to),
        (Datatype::Bf16, _) => from_half::<Bf16>(to),
        (_, Datatype::Fp16) => to_half::<F16>(from),
        (_, Datatype::Bf16) => to_half::<Bf16>(from),
        _ => {
            // Where the sign makes no difference, both signs share a loop.
            let keeps_low_bits = are_integers && to.size() < from.size();
            let from = if keeps_low_bits || matches!(to, Datatype::Bool) { unsigned(from) } else { from };
            let to = if are_integers || matches!(from, Datatype::Bool) { unsigned(to) } else { to };
            with_type!(from, In => with_type!(to, Out => Entry::conversion::<Cast, In, Out>(cost)))
        }
    }
}
