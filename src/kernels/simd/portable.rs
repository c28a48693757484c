//! Vectors of one lane, in plain Rust.

use std::ops::{Add, Div, Mul, Sub};

use super::vector::{methods, operators};
use super::{MAX_COLUMNS, Mask, Pair, Routine, Simd, Stored, Vector};
use crate::kernels::number::{Bf16, F16};
use crate::kernels::unaligned::{Read, Write};

pub struct Portable;

impl Simd for Portable {
    type F32 = One<f32>;
    type F64 = One<f64>;
    type F64x4 = Pair<Pair<One<f64>>>;
    type Unrolled<V: Vector> = V;
    const REGISTERS: usize = 16;
    const COLUMNS: usize = 1;

    #[inline(always)]
    fn compiled<R: Routine>() -> unsafe fn(&R::Data, &R::Params) -> R::Output {
        R::with_portable
    }

    #[inline(always)]
    unsafe fn store_bytes(vectors: [One<f32>; 4], flip: u8, to: *mut u8) {
        let bytes = vectors.map(|lane| (lane.0.to_bits() as i32).clamp(-128, 127) as u8 ^ flip);
        // SAFETY: the caller's promise.
        unsafe { to.cast::<[u8; 4]>().write(bytes) }
    }

    #[inline(always)]
    unsafe fn load_bytes(from: *const i8) -> One<f32> {
        // SAFETY: the caller's promise.
        One(unsafe { from.get() }.into())
    }

    #[inline(always)]
    unsafe fn load_columns(rows: *const *const u8, offset: usize) -> [One<f32>; MAX_COLUMNS] {
        // SAFETY: the caller's promise.
        [One(unsafe { (*rows).add(offset).cast::<f32>().get() }); _]
    }

    methods! {
        fn split_f16(words: One<f32>) -> [One<f32>; 2] =
            [0, 16].map(|shift| One(F16((words.0.to_bits() >> shift) as u16).to_f32()));
        fn mask_bits(mask: bool) -> u32 = mask.into();
    }
}

impl Mask for bool {
    methods! {
        fn and(self, other: Self) -> Self = self & other;
        fn or(self, other: Self) -> Self = self | other;
        fn any(self) -> bool = self;
        fn all(self) -> bool = self;
    }
}

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct One<T>(T);

macro_rules! one_lane {
    ($($T:ident),*) => {$(
        operators!(One<$T>: Add::add, Sub::sub, Mul::mul, Div::div,
            |a: $T, b: $T| $T::from_bits(a.to_bits() & b.to_bits()),
            |a: $T, b: $T| $T::from_bits(a.to_bits() | b.to_bits()),
            |a: $T, b: $T| $T::from_bits(a.to_bits() ^ b.to_bits()));

        impl One<$T> {
            /// Makes a NaN quiet, as the rounding instructions do and the library's functions may not.
            #[inline(always)]
            fn rounded(self, result: $T) -> Self {
                if self.0.is_nan() { self | Self::nan() } else { Self(result) }
            }
        }

        impl Vector for One<$T> {
            type Scalar = $T;
            type Mask = bool;

            methods! {
                fn splat(value: $T) -> Self = Self(value);
                fn mul_add(self, factor: Self, addend: Self) -> Self = Self(self.0.mul_add(factor.0, addend.0));
                fn sqrt(self) -> Self = Self(self.0.sqrt());
                fn round(self) -> Self = self.rounded(self.0.round_ties_even());
                fn floor(self) -> Self = self.rounded(self.0.floor());
                fn ceil(self) -> Self = self.rounded(self.0.ceil());
                fn min(self, other: Self) -> Self = if self.0 < other.0 { self } else { other };
                fn max(self, other: Self) -> Self = if self.0 > other.0 { self } else { other };
                fn lt(self, other: Self) -> bool = self.0 < other.0;
                fn eq(self, other: Self) -> bool = self.0 == other.0;
                fn unordered(self, other: Self) -> bool = self.0.is_nan() | other.0.is_nan();
                fn is_negative(self) -> bool = self.0.is_sign_negative();
                fn select(mask: bool, if_true: Self, if_false: Self) -> Self = if mask { if_true } else { if_false };
                fn swap_lanes(self, _distance: usize) -> Self = self;
                fn add_bits(self, other: Self) -> Self =
                    Self($T::from_bits(self.0.to_bits().wrapping_add(other.0.to_bits())));
                fn shift_left(self, count: u32) -> Self = Self($T::from_bits(self.0.to_bits() << count));
                fn shift_right(self, count: u32) -> Self = Self($T::from_bits(self.0.to_bits() >> count));
            }

            #[inline(always)]
            unsafe fn load<T: Stored>(from: *const T) -> Self {
                // SAFETY: one element is readable, and each branch reads its type.
                Self(unsafe {
                    if T::IS_F16 {
                        from.cast::<F16>().get().to_f32() as $T
                    } else if T::IS_BF16 {
                        from.cast::<Bf16>().get().to_f32() as $T
                    } else if const { size_of::<T>() == 4 } {
                        from.cast::<f32>().get() as $T
                    } else {
                        from.cast::<$T>().get()
                    }
                })
            }

            #[inline(always)]
            unsafe fn load_part<T: Stored>(from: *const T, count: usize) -> Self {
                // SAFETY: `count` elements are readable.
                if count == 0 { Self(0.0) } else { unsafe { Self::load(from) } }
            }

            #[inline(always)]
            unsafe fn store_part<T: Stored>(self, to: *mut T, count: usize) {
                if count != 0 {
                    // SAFETY: `count` elements are writable.
                    unsafe { self.store(to) }
                }
            }

            #[inline(always)]
            unsafe fn store<T: Stored>(self, to: *mut T) {
                // SAFETY: one element is writable, and each branch writes its type.
                unsafe {
                    if T::IS_F16 {
                        to.cast::<F16>().set(F16::from_f32(self.0 as f32))
                    } else if T::IS_BF16 {
                        to.cast::<Bf16>().set(Bf16::from_f32(self.0 as f32))
                    } else if const { size_of::<T>() == 4 } {
                        to.cast::<f32>().set(self.0 as f32)
                    } else {
                        to.cast::<$T>().set(self.0)
                    }
                }
            }
        }
    )*};
}
one_lane!(f32, f64);
