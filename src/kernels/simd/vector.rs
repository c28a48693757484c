//! What a vector of floats can do.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Sub};

use super::{Simd, partial};
use crate::kernels::number::{Bf16, F16};

/// `black_box` without its trip through memory, which would stay inside a loop.
#[cfg(any(target_arch = "x86_64", target_arch = "x86", target_arch = "aarch64", target_arch = "arm"))]
#[inline(always)]
pub fn hidden(mut value: usize) -> usize {
    // SAFETY: the assembly is only a comment.
    unsafe { std::arch::asm!("/* {} */", inout(reg) value, options(pure, nomem, nostack, preserves_flags)) };
    value
}
#[cfg(not(any(
    target_arch = "x86_64",
    target_arch = "x86",
    target_arch = "aarch64",
    target_arch = "arm"
)))]
pub use std::hint::black_box as hidden;

/// The type of a vector's lanes: `f32` or `f64`.
pub trait Float:
    Stored
    + PartialOrd
    + Into<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const BITS: u32 = 8 * size_of::<Self>() as u32;
    const IS_DOUBLE: bool = Self::BITS == 64;
    /// The stored bits of the significand.
    const MANTISSA_BITS: u32 = if Self::IS_DOUBLE { 52 } else { 23 };
    const EXPONENT_BIAS: u64 = if Self::IS_DOUBLE { 1023 } else { 127 };

    fn from_f64(value: f64) -> Self;
    fn with_bits(bits: u64) -> Self;

    /// The canonical NaN: positive and quiet, with no payload. Its bits are hidden from the compiler,
    /// which holds all NaNs equal and would drop a choice between this one and another.
    #[inline(always)]
    fn nan() -> Self {
        let upper_word = hidden(if Self::IS_DOUBLE { 0x7ff8_0000 } else { 0x7fc0_0000 });
        Self::with_bits((upper_word as u64) << (Self::BITS - 32))
    }
}

/// A float as it lies in memory.
pub trait Stored: Copy {
    /// The vector that it is computed in.
    type Vector<S: Simd>: Vector;
    const IS_F16: bool = false;
    const IS_BF16: bool = false;
}

macro_rules! floats {
    ($($T:ident $Vector:ident),*) => {$(
        impl Float for $T {
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as $T
            }
            #[inline(always)]
            fn with_bits(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }
        }
        impl Stored for $T {
            type Vector<S: Simd> = S::$Vector;
        }
    )*};
}
floats!(f32 F32, f64 F64);

impl Stored for F16 {
    type Vector<S: Simd> = S::F32;
    const IS_F16: bool = true;
}

impl Stored for Bf16 {
    type Vector<S: Simd> = S::F32;
    const IS_BF16: bool = true;
}

/// A truth value for each lane.
pub trait Mask: Copy {
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn any(self) -> bool;
    fn all(self) -> bool;
}

/// Lanes of floats, laid out as an array. `&`, `|` and `^` act on their bits.
///
/// Lanes of `f32` load from and store to `f32`, [`F16`] and [`Bf16`]; lanes of `f64`, `f64` and
/// `f32`. No pointer needs alignment, except in [`Vector::stream`].
pub trait Vector:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
{
    type Scalar: Float;
    type Mask: Mask;
    const LANES: usize = size_of::<Self>() / size_of::<Self::Scalar>();

    fn splat(value: Self::Scalar) -> Self;

    /// `self * factor + addend`, rounded once.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    fn sqrt(self) -> Self;
    /// To the nearest integer, ties to even.
    fn round(self) -> Self;
    fn floor(self) -> Self;
    fn ceil(self) -> Self;
    /// `if self < other { self } else { other }`: a NaN in `other` passes.
    fn min(self, other: Self) -> Self;
    /// `if self > other { self } else { other }`: a NaN in `other` passes.
    fn max(self, other: Self) -> Self;

    fn lt(self, other: Self) -> Self::Mask;
    fn eq(self, other: Self) -> Self::Mask;
    /// Where either is NaN.
    fn unordered(self, other: Self) -> Self::Mask;
    /// Where the sign bit is set.
    fn is_negative(self) -> Self::Mask;
    fn select(mask: Self::Mask, if_true: Self, if_false: Self) -> Self;

    /// Adds the lanes' bits as integers, wrapping.
    fn add_bits(self, other: Self) -> Self;
    fn shift_left(self, count: u32) -> Self;
    /// Shifts zeros in.
    fn shift_right(self, count: u32) -> Self;

    /// Lane `i` takes the value of lane `i ^ distance`, where `distance` is a power of two below `LANES`.
    fn swap_lanes(self, distance: usize) -> Self;

    /// Lane `i` takes the value of the lane that the lowest bits of `places[i]`, a normal number, name. Only a register of
    /// eight or more lanes of `f32` does this quickly.
    #[inline(always)]
    fn permute(self, mut places: Self) -> Self {
        for lane in places.lanes_mut() {
            // Widening puts zeros below the bits of an `f32`.
            let place = Into::<f64>::into(*lane).to_bits() >> (52 - Self::Scalar::MANTISSA_BITS);
            *lane = self.lanes()[place as usize % Self::LANES];
        }
        places
    }

    #[inline(always)]
    fn has_nan(self) -> bool {
        self.unordered(self).any()
    }

    /// Makes a lane some NaN where `a` or `b` is one.
    #[inline(always)]
    fn or_nan_of(self, a: Self, b: Self) -> Self {
        Self::select(a.unordered(b), Self::nan(), self)
    }

    /// # Safety
    /// `LANES` elements are readable.
    unsafe fn load<T: Stored>(from: *const T) -> Self;

    /// Rounds to nearest even.
    ///
    /// # Safety
    /// `LANES` elements are writable.
    unsafe fn store<T: Stored>(self, to: *mut T);

    /// Stores past the cache, where that is possible. [`Simd::fence`] must follow the last one.
    ///
    /// # Safety
    /// `LANES` elements are writable, and `to` is aligned to their size or to 64 bytes.
    #[inline(always)]
    unsafe fn stream<T: Stored>(self, to: *mut T) {
        // SAFETY: the caller's promise.
        unsafe { self.store(to) }
    }

    /// Stores the lanes as int32, rounded towards zero. One that does not fit, or is NaN, gives `i32::MIN`.
    ///
    /// # Safety
    /// `LANES` integers are writable, and `to` is aligned for one.
    #[inline(always)]
    unsafe fn truncate(self, to: *mut i32) {
        for lane in 0..Self::LANES {
            let x: f64 = self.lanes()[lane].into();
            // SAFETY: the caller's promise.
            unsafe { *to.add(lane) = if x.abs() < 2_147_483_648.0 { x as i32 } else { i32::MIN } };
        }
    }

    /// As [`Vector::truncate`], for the lanes of `self` and then `other`, saturated to int16.
    ///
    /// # Safety
    /// Twice `LANES` integers are writable, and `to` is aligned for one.
    #[inline(always)]
    unsafe fn truncate_pair(self, other: Self, to: *mut i16) {
        let mut wide = [0; 32];
        // SAFETY: `wide` holds two of the longest vectors; the rest is the caller's promise.
        unsafe {
            self.truncate(wide.as_mut_ptr());
            other.truncate(wide[Self::LANES..].as_mut_ptr());
            for (lane, integer) in wide[..2 * Self::LANES].iter().enumerate() {
                *to.add(lane) = (*integer).clamp(i16::MIN.into(), i16::MAX.into()) as i16;
            }
        }
    }

    /// Loads the first `count` lanes. The others are zero.
    ///
    /// # Safety
    /// `count` elements are readable, and `count <= LANES`.
    #[inline(always)]
    unsafe fn load_part<T: Stored>(from: *const T, count: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe { partial::load(from, count) }
    }

    /// Stores the first `count` lanes.
    ///
    /// # Safety
    /// `count` elements are writable, and `count <= LANES`.
    #[inline(always)]
    unsafe fn store_part<T: Stored>(self, to: *mut T, count: usize) {
        // SAFETY: the caller's promise.
        unsafe { partial::store(self, to, count) }
    }

    /// Both unchanged, but to the compiler each now depends on the other.
    #[inline(always)]
    fn tied(self, other: Self) -> (Self, Self) {
        (self, other)
    }

    /// Unchanged, but the registers of an unrolled vector all get this far before any goes on. Left alone, the
    /// compiler finishes one's chain of steps before it starts the next, and the processor sees too little to
    /// overlap them.
    #[inline(always)]
    fn in_step(self) -> Self {
        self
    }

    /// `value`, rounded to the lanes' type.
    #[inline(always)]
    fn constant(value: f64) -> Self {
        Self::splat(Float::from_f64(value))
    }

    #[inline(always)]
    fn with_bits(bits: u64) -> Self {
        Self::splat(Float::with_bits(bits))
    }

    /// The canonical NaN.
    #[inline(always)]
    fn nan() -> Self {
        Self::splat(Float::nan())
    }

    /// The sign bit alone.
    #[inline(always)]
    fn sign(self) -> Self {
        self & Self::constant(-0.0)
    }

    #[inline(always)]
    fn negate(self) -> Self {
        self ^ Self::constant(-0.0)
    }

    #[inline(always)]
    fn abs(self) -> Self {
        self & Self::with_bits(u64::MAX >> (65 - Self::Scalar::BITS))
    }

    #[inline(always)]
    fn is_finite(self) -> Self::Mask {
        self.abs().lt(Self::constant(f64::INFINITY))
    }

    /// Replaces every NaN by the canonical one. Which NaN an operation gives depends on the
    /// processor, and on the order in which the compiler happened to put the operands.
    #[inline(always)]
    fn canonical(self) -> Self {
        Self::select(self.unordered(self), Self::nan(), self)
    }

    #[inline(always)]
    fn lanes(&self) -> &[Self::Scalar] {
        // SAFETY: a vector is laid out as an array of its lanes.
        unsafe { std::slice::from_raw_parts((&raw const *self).cast(), Self::LANES) }
    }

    #[inline(always)]
    fn lanes_mut(&mut self) -> &mut [Self::Scalar] {
        // SAFETY: a vector is laid out as an array of its lanes.
        unsafe { std::slice::from_raw_parts_mut((&raw mut *self).cast(), Self::LANES) }
    }
}

/// Rounds lanes of `f32` to bf16, as [`Bf16::from_f32`] does, into the low bits of each.
#[inline(always)]
pub(super) fn round_to_bf16<V: Vector>(vector: V) -> V {
    let vector = vector.canonical();
    let is_odd = vector.shift_right(16) & V::with_bits(1);
    vector.add_bits(V::with_bits(0x7fff)).add_bits(is_odd).shift_right(16)
}

/// Defines methods that are always inlined, and whose bodies may use the set's intrinsics.
macro_rules! methods {
    ($(fn $name:ident($($arguments:tt)*) -> $Result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        #[allow(unused_unsafe)]
        fn $name($($arguments)*) -> $Result {
            // SAFETY: only a routine that runs on this instruction set can name the type.
            unsafe { $body }
        }
    )*};
}
pub(super) use methods;

/// Implements the operators of a type that wraps a register, from a function for each.
macro_rules! operators {
    ($V:ty: $add:expr, $sub:expr, $mul:expr, $div:expr, $and:expr, $or:expr, $xor:expr) => {
        operators!($V: Add add $add, Sub sub $sub, Mul mul $mul, Div div $div,
            BitAnd bitand $and, BitOr bitor $or, BitXor bitxor $xor;);
    };
    ($V:ty: $($Trait:ident $name:ident $function:expr),*;) => {$(
        impl std::ops::$Trait for $V {
            type Output = Self;
            methods! { fn $name(self, other: Self) -> Self = Self($function(self.0, other.0)); }
        }
    )*};
}
pub(super) use operators;
