//! NEON, which every AArch64 processor has.

use std::arch::aarch64::*;
use std::arch::asm;

use super::vector::{methods, operators, round_to_bf16};
use super::{MAX_COLUMNS, Mask, Pair, Routine, Simd, Stored, Vector};
use crate::kernels::unaligned::{Read, Write};

pub struct Neon;

impl Simd for Neon {
    type F32 = F32x4;
    type F64 = F64x2;
    type F64x4 = Pair<F64x2>;
    type Unrolled<V: Vector> = Pair<Pair<V>>;
    const REGISTERS: usize = 32;
    const MULTIPLIES_BY_LANE: bool = true;

    #[inline(always)]
    fn compiled<R: Routine>() -> unsafe fn(&R::Data, &R::Params) -> R::Output {
        R::with_neon
    }

    #[inline(always)]
    unsafe fn store_bytes([a, b, c, d]: [F32x4; 4], flip: u8, to: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe {
            let low = vqmovn_high_s32(vqmovn_s32(vreinterpretq_s32_f32(a.0)), vreinterpretq_s32_f32(b.0));
            let high = vqmovn_high_s32(vqmovn_s32(vreinterpretq_s32_f32(c.0)), vreinterpretq_s32_f32(d.0));
            let bytes = vreinterpretq_u8_s8(vqmovn_high_s16(vqmovn_s16(low), high));
            vst1q_u8(to, veorq_u8(bytes, vdupq_n_u8(flip)));
        }
    }

    #[inline(always)]
    unsafe fn load_bytes(from: *const i8) -> F32x4 {
        // SAFETY: the caller's promise.
        unsafe {
            let bytes = vreinterpret_s8_u32(vdup_n_u32(from.cast::<u32>().get()));
            F32x4(vcvtq_f32_s32(vmovl_s16(vget_low_s16(vmovl_s8(bytes)))))
        }
    }

    #[inline(always)]
    unsafe fn load_columns(rows: *const *const u8, offset: usize) -> [F32x4; MAX_COLUMNS] {
        // SAFETY: the caller's promise.
        unsafe {
            let row = |row: usize| (*rows.add(row)).add(offset).cast::<float32x4_t>().get();
            let (ac, bd) = (vzipq_f32(row(0), row(2)), vzipq_f32(row(1), row(3)));
            let (low, high) = (vzipq_f32(ac.0, bd.0), vzipq_f32(ac.1, bd.1));
            let (a, b, c, d) = (F32x4(low.0), F32x4(low.1), F32x4(high.0), F32x4(high.1));
            [a, b, c, d, a, b, c, d]
        }
    }

    #[inline(always)]
    unsafe fn load_lanes(from: *const f32) -> F32x4 {
        // SAFETY: the caller's promise. The assembly is only a comment, without which the compiler loads each lane apart.
        unsafe {
            let mut lanes = vld1q_f32(from);
            asm!("/* {:v} */", inout(vreg) lanes, options(pure, nomem, nostack, preserves_flags));
            F32x4(lanes)
        }
    }

    methods! {
        fn splat_lane(loaded: F32x4, lane: usize) -> F32x4 = F32x4::splat(loaded.lanes()[lane]);
        fn split_f16(words: F32x4) -> [F32x4; 2] =
            [F32x4(widen_f16(vmovn_u32(words.bits()))), F32x4(widen_f16(vshrn_n_u32::<16>(words.bits())))];
        fn mask_bits(mask: uint32x4_t) -> u32 = vaddvq_u32(vandq_u32(mask, vld1q_u32([1, 2, 4, 8].as_ptr())));
    }
}

macro_rules! bitwise {
    ($V:ident, $function:ident) => {
        |a, b| $V::from_bits($function($V(a).bits(), $V(b).bits())).0
    };
}

// These two are assembly because Rust 1.94 asks for the optional FP16 arithmetic in its intrinsics,
// though the conversions are in the base instruction set.
#[inline(always)]
fn widen_f16(halves: uint16x4_t) -> float32x4_t {
    let singles;
    // SAFETY: the instruction touches only its two registers.
    unsafe {
        asm!("fcvtl {:v}.4s, {:v}.4h", lateout(vreg) singles, in(vreg) halves, options(pure, nomem, nostack))
    };
    singles
}

#[inline(always)]
fn narrow_f16(singles: float32x4_t) -> uint16x4_t {
    let halves;
    // SAFETY: the instruction touches only its two registers.
    unsafe {
        asm!("fcvtn {:v}.4h, {:v}.4s", lateout(vreg) halves, in(vreg) singles, options(pure, nomem, nostack))
    };
    halves
}

impl Mask for uint32x4_t {
    methods! {
        fn and(self, other: Self) -> Self = vandq_u32(self, other);
        fn or(self, other: Self) -> Self = vorrq_u32(self, other);
        fn any(self) -> bool = vmaxvq_u32(self) != 0;
        fn all(self) -> bool = vminvq_u32(self) != 0;
    }
}

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct F32x4(float32x4_t);

impl F32x4 {
    methods! {
        fn bits(self) -> uint32x4_t = vreinterpretq_u32_f32(self.0);
        fn from_bits(bits: uint32x4_t) -> Self = Self(vreinterpretq_f32_u32(bits));
    }
}

operators!(F32x4: vaddq_f32, vsubq_f32, vmulq_f32, vdivq_f32,
    bitwise!(F32x4, vandq_u32), bitwise!(F32x4, vorrq_u32), bitwise!(F32x4, veorq_u32));

impl Vector for F32x4 {
    type Scalar = f32;
    type Mask = uint32x4_t;

    methods! {
        fn splat(value: f32) -> Self = Self(vdupq_n_f32(value));
        fn mul_add(self, factor: Self, addend: Self) -> Self = Self(vfmaq_f32(addend.0, self.0, factor.0));
        fn sqrt(self) -> Self = Self(vsqrtq_f32(self.0));
        fn round(self) -> Self = Self(vrndnq_f32(self.0));
        fn floor(self) -> Self = Self(vrndmq_f32(self.0));
        fn ceil(self) -> Self = Self(vrndpq_f32(self.0));
        fn min(self, other: Self) -> Self = Self::select(self.lt(other), self, other);
        fn max(self, other: Self) -> Self = Self::select(other.lt(self), self, other);
        fn lt(self, other: Self) -> Self::Mask = vcltq_f32(self.0, other.0);
        fn eq(self, other: Self) -> Self::Mask = vceqq_f32(self.0, other.0);
        fn unordered(self, other: Self) -> Self::Mask = vceqzq_u32(self.eq(self).and(other.eq(other)));
        fn is_negative(self) -> Self::Mask = vcltzq_s32(vreinterpretq_s32_f32(self.0));
        fn select(mask: Self::Mask, if_true: Self, if_false: Self) -> Self =
            Self(vbslq_f32(mask, if_true.0, if_false.0));
        fn canonical(self) -> Self = Self::select(self.eq(self), self, Self::nan());
        fn swap_lanes(self, distance: usize) -> Self =
            Self(if distance == 1 { vrev64q_f32(self.0) } else { vextq_f32::<2>(self.0, self.0) });
        fn add_bits(self, other: Self) -> Self = Self::from_bits(vaddq_u32(self.bits(), other.bits()));
        fn shift_left(self, count: u32) -> Self =
            Self::from_bits(vshlq_u32(self.bits(), vdupq_n_s32(count as i32)));
        fn shift_right(self, count: u32) -> Self =
            Self::from_bits(vshlq_u32(self.bits(), vdupq_n_s32(-(count as i32))));
    }

    #[inline(always)]
    unsafe fn load<T: Stored>(from: *const T) -> Self {
        // SAFETY: the caller's promise; each branch moves `LANES` elements of its size.
        unsafe {
            if T::IS_F16 {
                Self(widen_f16(from.cast::<uint16x4_t>().get()))
            } else if T::IS_BF16 {
                Self::from_bits(vshll_n_u16::<16>(from.cast::<uint16x4_t>().get()))
            } else {
                Self(from.cast::<float32x4_t>().get())
            }
        }
    }

    #[inline(always)]
    unsafe fn store<T: Stored>(self, to: *mut T) {
        // SAFETY: the caller's promise; each branch moves `LANES` elements of its size.
        unsafe {
            if T::IS_F16 {
                to.cast::<uint16x4_t>().set(narrow_f16(self.0))
            } else if T::IS_BF16 {
                to.cast::<uint16x4_t>().set(vmovn_u32(round_to_bf16(self).bits()))
            } else {
                to.cast::<float32x4_t>().set(self.0)
            }
        }
    }
}

impl Mask for uint64x2_t {
    methods! {
        fn and(self, other: Self) -> Self = vandq_u64(self, other);
        fn or(self, other: Self) -> Self = vorrq_u64(self, other);
        fn any(self) -> bool = vmaxvq_u32(vreinterpretq_u32_u64(self)) != 0;
        fn all(self) -> bool = vminvq_u32(vreinterpretq_u32_u64(self)) != 0;
    }
}

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct F64x2(float64x2_t);

impl F64x2 {
    methods! {
        fn bits(self) -> uint64x2_t = vreinterpretq_u64_f64(self.0);
        fn from_bits(bits: uint64x2_t) -> Self = Self(vreinterpretq_f64_u64(bits));
    }
}

operators!(F64x2: vaddq_f64, vsubq_f64, vmulq_f64, vdivq_f64,
    bitwise!(F64x2, vandq_u64), bitwise!(F64x2, vorrq_u64), bitwise!(F64x2, veorq_u64));

impl Vector for F64x2 {
    type Scalar = f64;
    type Mask = uint64x2_t;

    methods! {
        fn splat(value: f64) -> Self = Self(vdupq_n_f64(value));
        fn mul_add(self, factor: Self, addend: Self) -> Self = Self(vfmaq_f64(addend.0, self.0, factor.0));
        fn sqrt(self) -> Self = Self(vsqrtq_f64(self.0));
        fn round(self) -> Self = Self(vrndnq_f64(self.0));
        fn floor(self) -> Self = Self(vrndmq_f64(self.0));
        fn ceil(self) -> Self = Self(vrndpq_f64(self.0));
        fn min(self, other: Self) -> Self = Self::select(self.lt(other), self, other);
        fn max(self, other: Self) -> Self = Self::select(other.lt(self), self, other);
        fn lt(self, other: Self) -> Self::Mask = vcltq_f64(self.0, other.0);
        fn eq(self, other: Self) -> Self::Mask = vceqq_f64(self.0, other.0);
        fn unordered(self, other: Self) -> Self::Mask = vceqzq_u64(self.eq(self).and(other.eq(other)));
        fn is_negative(self) -> Self::Mask = vcltzq_s64(vreinterpretq_s64_f64(self.0));
        fn select(mask: Self::Mask, if_true: Self, if_false: Self) -> Self =
            Self(vbslq_f64(mask, if_true.0, if_false.0));
        fn canonical(self) -> Self = Self::select(self.eq(self), self, Self::nan());
        fn swap_lanes(self, _distance: usize) -> Self = Self(vextq_f64::<1>(self.0, self.0));
        fn add_bits(self, other: Self) -> Self = Self::from_bits(vaddq_u64(self.bits(), other.bits()));
        fn shift_left(self, count: u32) -> Self =
            Self::from_bits(vshlq_u64(self.bits(), vdupq_n_s64(count as i64)));
        fn shift_right(self, count: u32) -> Self =
            Self::from_bits(vshlq_u64(self.bits(), vdupq_n_s64(-(count as i64))));
    }

    #[inline(always)]
    unsafe fn load<T: Stored>(from: *const T) -> Self {
        // SAFETY: the caller's promise; each branch moves `LANES` elements of its size.
        unsafe {
            Self(if const { size_of::<T>() == 4 } {
                vcvt_f64_f32(from.cast::<float32x2_t>().get())
            } else {
                from.cast::<float64x2_t>().get()
            })
        }
    }

    #[inline(always)]
    unsafe fn store<T: Stored>(self, to: *mut T) {
        // SAFETY: the caller's promise; each branch moves `LANES` elements of its size.
        unsafe {
            if const { size_of::<T>() == 4 } {
                to.cast::<float32x2_t>().set(vcvt_f32_f64(self.0))
            } else {
                to.cast::<float64x2_t>().set(self.0)
            }
        }
    }
}
