//! AVX-512 with the F, BW, DQ and VL subsets.

use std::arch::x86_64::*;

use super::avx2::{DOWN, NEAREST, UP, shift, transposed};
use super::vector::{methods, operators, round_to_bf16};
use super::{MAX_COLUMNS, Mask, Pair, Routine, Simd, Stored, Vector};
use crate::kernels::unaligned::{read, write};

pub struct Avx512;

impl Simd for Avx512 {
    type F32 = F32x16;
    type F64 = F64x8;
    type F64x4 = super::avx2::F64x4;
    type Unrolled<V: Vector> = Pair<V>;
    const STREAMS: bool = true;
    const REGISTERS: usize = 32;
    const COLUMNS: usize = 8;

    #[inline(always)]
    fn compiled<R: Routine>() -> unsafe fn(&R::Data, &R::Params) -> R::Output {
        R::with_avx512
    }

    #[inline(always)]
    unsafe fn store_bytes([a, b, c, d]: [F32x16; 4], flip: u8, to: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe {
            let (low, high) =
                (_mm512_packs_epi32(a.bits(), b.bits()), _mm512_packs_epi32(c.bits(), d.bits()));
            // Each quarter of a register is packed on its own.
            let order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
            let bytes = _mm512_permutexvar_epi32(order, _mm512_packs_epi16(low, high));
            write(to, _mm512_xor_si512(bytes, _mm512_set1_epi8(flip as i8)));
        }
    }

    #[inline(always)]
    unsafe fn load_bytes(from: *const i8) -> F32x16 {
        // SAFETY: the caller's promise.
        unsafe { F32x16(_mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(read(from)))) }
    }

    #[inline(always)]
    unsafe fn load_columns(rows: *const *const u8, offset: usize) -> [F32x16; MAX_COLUMNS] {
        // SAFETY: the caller's promise.
        unsafe {
            let ([a, b, c, d], [e, f, g, h]) = (eight_rows(rows, offset), eight_rows(rows.add(8), offset));
            macro_rules! quarters {
                ($($order:literal),*) => {[$(
                    F32x16(_mm512_shuffle_f32x4::<$order>(a, e)), F32x16(_mm512_shuffle_f32x4::<$order>(b, f)),
                    F32x16(_mm512_shuffle_f32x4::<$order>(c, g)), F32x16(_mm512_shuffle_f32x4::<$order>(d, h)),
                )*]};
            }
            quarters!(0b10_00_10_00, 0b11_01_11_01)
        }
    }

    methods! {
        fn split_f16(words: F32x16) -> [F32x16; 2] = {
            let order = _mm512_set_epi16(
                31, 29, 27, 25, 23, 21, 19, 17, 15, 13, 11, 9, 7, 5, 3, 1, 30, 28, 26, 24, 22, 20, 18, 16, 14, 12, 10, 8, 6, 4, 2, 0,
            );
            let sorted = _mm512_permutexvar_epi16(order, words.bits());
            let (low, high) = (_mm512_castsi512_si256(sorted), _mm512_extracti64x4_epi64::<1>(sorted));
            [F32x16(_mm512_cvtph_ps(low)), F32x16(_mm512_cvtph_ps(high))]
        };
        fn mask_bits(mask: __mmask16) -> u32 = mask.into();
        fn fence() -> () = _mm_sfence();
    }
}

/// Eight words of eight rows, with each block of four by four transposed.
#[inline(always)]
unsafe fn eight_rows(rows: *const *const u8, offset: usize) -> [__m512; 4] {
    // SAFETY: the promise made to `load_columns`.
    unsafe {
        macro_rules! pair {
            ($row:literal) => {{
                let low = _mm512_castps256_ps512(read((*rows.add($row)).add(offset)));
                _mm512_insertf32x8::<1>(low, read((*rows.add($row + 4)).add(offset)))
            }};
        }
        let (a, b, c, d) = (pair!(0), pair!(1), pair!(2), pair!(3));
        transposed!(a, b, c, d; _mm512_unpacklo_ps, _mm512_unpackhi_ps, _mm512_shuffle_ps)
    }
}

macro_rules! masks {
    ($($M:ty),*) => {$(
        impl Mask for $M {
            methods! {
                fn and(self, other: Self) -> Self = self & other;
                fn or(self, other: Self) -> Self = self | other;
                fn any(self) -> bool = self != 0;
                fn all(self) -> bool = self == Self::MAX;
            }
        }
    )*};
}
masks!(__mmask16, __mmask8);

/// The mask of the first `count` lanes, up to 16.
#[inline(always)]
fn first(count: usize) -> __mmask16 {
    ((1u32 << count) - 1) as __mmask16
}

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct F32x16(__m512);

impl F32x16 {
    methods! {
        fn bits(self) -> __m512i = _mm512_castps_si512(self.0);
        fn from_bits(bits: __m512i) -> Self = Self(_mm512_castsi512_ps(bits));
    }

    #[inline(always)]
    fn from_halves<T: Stored>(halves: __m256i) -> Self {
        // SAFETY: as for every method.
        unsafe {
            if T::IS_F16 {
                Self(_mm512_cvtph_ps(halves))
            } else {
                Self::from_bits(_mm512_cvtepu16_epi32(halves)).shift_left(16)
            }
        }
    }

    // The instruction for bf16 is not used: it flushes subnormals to zero.
    #[inline(always)]
    fn to_halves<T: Stored>(self) -> __m256i {
        // SAFETY: as for every method.
        unsafe {
            if T::IS_F16 {
                _mm512_cvtps_ph::<NEAREST>(self.0)
            } else {
                _mm512_cvtepi32_epi16(round_to_bf16(self).bits())
            }
        }
    }
}

operators!(F32x16: _mm512_add_ps, _mm512_sub_ps, _mm512_mul_ps, _mm512_div_ps, _mm512_and_ps, _mm512_or_ps, _mm512_xor_ps);

impl Vector for F32x16 {
    type Scalar = f32;
    type Mask = __mmask16;

    methods! {
        fn splat(value: f32) -> Self = Self(_mm512_set1_ps(value));
        fn mul_add(self, factor: Self, addend: Self) -> Self = Self(_mm512_fmadd_ps(self.0, factor.0, addend.0));
        fn sqrt(self) -> Self = Self(_mm512_sqrt_ps(self.0));
        fn min(self, other: Self) -> Self = Self(_mm512_min_ps(self.0, other.0));
        fn max(self, other: Self) -> Self = Self(_mm512_max_ps(self.0, other.0));
        fn round(self) -> Self = Self(_mm512_roundscale_ps::<NEAREST>(self.0));
        fn floor(self) -> Self = Self(_mm512_roundscale_ps::<DOWN>(self.0));
        fn ceil(self) -> Self = Self(_mm512_roundscale_ps::<UP>(self.0));
        fn lt(self, other: Self) -> Self::Mask = _mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, other.0);
        fn eq(self, other: Self) -> Self::Mask = _mm512_cmp_ps_mask::<_CMP_EQ_OQ>(self.0, other.0);
        fn unordered(self, other: Self) -> Self::Mask = _mm512_cmp_ps_mask::<_CMP_UNORD_Q>(self.0, other.0);
        fn is_negative(self) -> Self::Mask = _mm512_movepi32_mask(self.bits());
        fn select(mask: Self::Mask, if_true: Self, if_false: Self) -> Self =
            Self(_mm512_mask_blend_ps(mask, if_false.0, if_true.0));
        fn swap_lanes(self, distance: usize) -> Self = Self(match distance {
            1 => _mm512_permute_ps::<0b10_11_00_01>(self.0),
            2 => _mm512_permute_ps::<0b01_00_11_10>(self.0),
            4 => _mm512_shuffle_f32x4::<0b10_11_00_01>(self.0, self.0),
            _ => _mm512_shuffle_f32x4::<0b01_00_11_10>(self.0, self.0),
        });
        fn permute(self, places: Self) -> Self = Self(_mm512_permutexvar_ps(places.bits(), self.0));
        fn add_bits(self, other: Self) -> Self = Self::from_bits(_mm512_add_epi32(self.bits(), other.bits()));
        fn shift_left(self, count: u32) -> Self = Self::from_bits(_mm512_sll_epi32(self.bits(), shift(count)));
        fn shift_right(self, count: u32) -> Self = Self::from_bits(_mm512_srl_epi32(self.bits(), shift(count)));
    }

    #[inline(always)]
    unsafe fn load<T: Stored>(from: *const T) -> Self {
        // SAFETY: the caller's promise; each branch moves `LANES` elements of its size.
        unsafe {
            if const { size_of::<T>() == 4 } { Self(read(from)) } else { Self::from_halves::<T>(read(from)) }
        }
    }

    #[inline(always)]
    unsafe fn store<T: Stored>(self, to: *mut T) {
        // SAFETY: the caller's promise; each branch moves `LANES` elements of its size.
        unsafe {
            if const { size_of::<T>() == 4 } { write(to, self.0) } else { write(to, self.to_halves::<T>()) }
        }
    }

    #[inline(always)]
    unsafe fn truncate(self, to: *mut i32) {
        // SAFETY: the caller's promise.
        unsafe { write(to, _mm512_cvttps_epi32(self.0)) }
    }

    #[inline(always)]
    unsafe fn stream<T: Stored>(self, to: *mut T) {
        // SAFETY: the caller's promise; each branch moves `LANES` elements of its size.
        unsafe {
            if const { size_of::<T>() == 4 } {
                _mm512_stream_ps(to.cast(), self.0)
            } else {
                _mm256_stream_si256(to.cast(), self.to_halves::<T>())
            }
        }
    }

    #[inline(always)]
    unsafe fn load_part<T: Stored>(from: *const T, count: usize) -> Self {
        // SAFETY: the caller's promise; the mask keeps the access to `count` elements.
        unsafe {
            if const { size_of::<T>() == 4 } {
                Self(_mm512_maskz_loadu_ps(first(count), from.cast()))
            } else {
                Self::from_halves::<T>(_mm256_maskz_loadu_epi16(first(count), from.cast()))
            }
        }
    }

    #[inline(always)]
    unsafe fn store_part<T: Stored>(self, to: *mut T, count: usize) {
        // SAFETY: the caller's promise; the mask keeps the access to `count` elements.
        unsafe {
            if const { size_of::<T>() == 4 } {
                _mm512_mask_storeu_ps(to.cast(), first(count), self.0)
            } else {
                _mm256_mask_storeu_epi16(to.cast(), first(count), self.to_halves::<T>())
            }
        }
    }
}

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct F64x8(__m512d);

impl F64x8 {
    methods! {
        fn bits(self) -> __m512i = _mm512_castpd_si512(self.0);
        fn from_bits(bits: __m512i) -> Self = Self(_mm512_castsi512_pd(bits));
    }
}

operators!(F64x8: _mm512_add_pd, _mm512_sub_pd, _mm512_mul_pd, _mm512_div_pd, _mm512_and_pd, _mm512_or_pd, _mm512_xor_pd);

impl Vector for F64x8 {
    type Scalar = f64;
    type Mask = __mmask8;

    methods! {
        fn splat(value: f64) -> Self = Self(_mm512_set1_pd(value));
        fn mul_add(self, factor: Self, addend: Self) -> Self = Self(_mm512_fmadd_pd(self.0, factor.0, addend.0));
        fn sqrt(self) -> Self = Self(_mm512_sqrt_pd(self.0));
        fn min(self, other: Self) -> Self = Self(_mm512_min_pd(self.0, other.0));
        fn max(self, other: Self) -> Self = Self(_mm512_max_pd(self.0, other.0));
        fn round(self) -> Self = Self(_mm512_roundscale_pd::<NEAREST>(self.0));
        fn floor(self) -> Self = Self(_mm512_roundscale_pd::<DOWN>(self.0));
        fn ceil(self) -> Self = Self(_mm512_roundscale_pd::<UP>(self.0));
        fn lt(self, other: Self) -> Self::Mask = _mm512_cmp_pd_mask::<_CMP_LT_OQ>(self.0, other.0);
        fn eq(self, other: Self) -> Self::Mask = _mm512_cmp_pd_mask::<_CMP_EQ_OQ>(self.0, other.0);
        fn unordered(self, other: Self) -> Self::Mask = _mm512_cmp_pd_mask::<_CMP_UNORD_Q>(self.0, other.0);
        fn is_negative(self) -> Self::Mask = _mm512_movepi64_mask(self.bits());
        fn select(mask: Self::Mask, if_true: Self, if_false: Self) -> Self =
            Self(_mm512_mask_blend_pd(mask, if_false.0, if_true.0));
        fn swap_lanes(self, distance: usize) -> Self = Self(match distance {
            1 => _mm512_permute_pd::<0b0101_0101>(self.0),
            2 => _mm512_shuffle_f64x2::<0b10_11_00_01>(self.0, self.0),
            _ => _mm512_shuffle_f64x2::<0b01_00_11_10>(self.0, self.0),
        });
        fn add_bits(self, other: Self) -> Self = Self::from_bits(_mm512_add_epi64(self.bits(), other.bits()));
        fn shift_left(self, count: u32) -> Self = Self::from_bits(_mm512_sll_epi64(self.bits(), shift(count)));
        fn shift_right(self, count: u32) -> Self = Self::from_bits(_mm512_srl_epi64(self.bits(), shift(count)));
    }

    #[inline(always)]
    unsafe fn load<T: Stored>(from: *const T) -> Self {
        // SAFETY: the caller's promise; each branch moves `LANES` elements of its size.
        unsafe { Self(if const { size_of::<T>() == 4 } { _mm512_cvtps_pd(read(from)) } else { read(from) }) }
    }

    #[inline(always)]
    unsafe fn store<T: Stored>(self, to: *mut T) {
        // SAFETY: the caller's promise; each branch moves `LANES` elements of its size.
        unsafe {
            if const { size_of::<T>() == 4 } { write(to, _mm512_cvtpd_ps(self.0)) } else { write(to, self.0) }
        }
    }

    #[inline(always)]
    unsafe fn truncate(self, to: *mut i32) {
        // SAFETY: the caller's promise.
        unsafe { write(to, _mm512_cvttpd_epi32(self.0)) }
    }

    #[inline(always)]
    unsafe fn stream<T: Stored>(self, to: *mut T) {
        // SAFETY: the caller's promise; each branch moves `LANES` elements of its size.
        unsafe {
            if const { size_of::<T>() == 4 } {
                _mm256_stream_ps(to.cast(), _mm512_cvtpd_ps(self.0))
            } else {
                _mm512_stream_pd(to.cast(), self.0)
            }
        }
    }

    #[inline(always)]
    unsafe fn load_part<T: Stored>(from: *const T, count: usize) -> Self {
        // SAFETY: the caller's promise; the mask keeps the access to `count` elements.
        unsafe {
            let mask = first(count) as __mmask8;
            Self(if const { size_of::<T>() == 4 } {
                _mm512_cvtps_pd(_mm256_maskz_loadu_ps(mask, from.cast()))
            } else {
                _mm512_maskz_loadu_pd(mask, from.cast())
            })
        }
    }

    #[inline(always)]
    unsafe fn store_part<T: Stored>(self, to: *mut T, count: usize) {
        // SAFETY: the caller's promise; the mask keeps the access to `count` elements.
        unsafe {
            let mask = first(count) as __mmask8;
            if const { size_of::<T>() == 4 } {
                _mm256_mask_storeu_ps(to.cast(), mask, _mm512_cvtpd_ps(self.0))
            } else {
                _mm512_mask_storeu_pd(to.cast(), mask, self.0)
            }
        }
    }
}
