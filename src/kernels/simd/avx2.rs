//! AVX2 with FMA and F16C. A mask is a vector of which only the sign bits count.

use std::arch::x86_64::*;

use super::vector::{methods, operators, round_to_bf16};
use super::{MAX_COLUMNS, Mask, Pair, Routine, Simd, Stored, Vector, partial};
use crate::kernels::unaligned::{read, write};

pub(super) const NEAREST: i32 = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
pub(super) const DOWN: i32 = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;
pub(super) const UP: i32 = _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC;

#[inline(always)]
pub(super) fn shift(count: u32) -> __m128i {
    // SAFETY: every x86-64 processor has SSE2.
    unsafe { _mm_cvtsi32_si128(count as i32) }
}

/// Loads the first `size` bytes, a multiple of 4.
#[inline(always)]
unsafe fn load_masked(from: *const i32, size: usize) -> __m256i {
    // SAFETY: the caller's promise; the other bytes are masked off.
    unsafe {
        let offsets = _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28);
        _mm256_maskload_epi32(from, _mm256_cmpgt_epi32(_mm256_set1_epi32(size as i32), offsets))
    }
}

#[inline]
#[target_feature(enable = "avx")]
fn tied(mut a: __m256i, mut b: __m256i) -> (__m256i, __m256i) {
    // SAFETY: the assembly is only a comment.
    unsafe {
        std::arch::asm!("/* {} {} */", inout(ymm_reg) a, inout(ymm_reg) b, options(pure, nomem, nostack, preserves_flags));
    }
    (a, b)
}

#[inline]
#[target_feature(enable = "avx")]
fn opaque(mut bits: __m256i) -> __m256i {
    // SAFETY: the assembly is only a comment.
    unsafe {
        std::arch::asm!("/* {} */", inout(ymm_reg) bits, options(pure, nomem, nostack, preserves_flags))
    };
    bits
}

/// Stores the first `size` bytes, a multiple of 4. A masked store takes AMD's processors tens of cycles.
#[inline(always)]
unsafe fn store_first(bytes: __m256i, mut to: *mut u8, size: usize) {
    // SAFETY: the caller's promise; each bit of `size` stands for one store.
    unsafe {
        if size & 32 != 0 {
            return write(to, bytes);
        }
        let mut rest = _mm256_castsi256_si128(bytes);
        if size & 16 != 0 {
            write(to, rest);
            (to, rest) = (to.add(16), _mm256_extracti128_si256::<1>(bytes));
        }
        if size & 8 != 0 {
            write(to, _mm_cvtsi128_si64(rest));
            (to, rest) = (to.add(8), _mm_unpackhi_epi64(rest, rest));
        }
        if size & 4 != 0 {
            write(to, _mm_cvtsi128_si32(rest));
        }
    }
}

/// Transposes the four by four words in each 128 bits of four registers.
macro_rules! transposed {
    ($a:ident, $b:ident, $c:ident, $d:ident; $low:ident, $high:ident, $shuffle:ident) => {{
        let (ab, cd) = ([$low($a, $b), $high($a, $b)], [$low($c, $d), $high($c, $d)]);
        [
            $shuffle::<0x44>(ab[0], cd[0]),
            $shuffle::<0xee>(ab[0], cd[0]),
            $shuffle::<0x44>(ab[1], cd[1]),
            $shuffle::<0xee>(ab[1], cd[1]),
        ]
    }};
}
pub(super) use transposed;

pub struct Avx2;

impl Simd for Avx2 {
    type F32 = F32x8;
    type F64 = F64x4;
    type F64x4 = F64x4;
    type Unrolled<V: Vector> = Pair<Pair<V>>;
    const STREAMS: bool = true;
    const REGISTERS: usize = 16;
    const COLUMNS: usize = 8;
    const STAGES_COLUMNS: bool = true;

    #[inline(always)]
    fn compiled<R: Routine>() -> unsafe fn(&R::Data, &R::Params) -> R::Output {
        R::with_avx2
    }

    #[inline(always)]
    unsafe fn store_bytes([a, b, c, d]: [F32x8; 4], flip: u8, to: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe {
            let (low, high) =
                (_mm256_packs_epi32(a.bits(), b.bits()), _mm256_packs_epi32(c.bits(), d.bits()));
            // Each half of a register is packed on its own.
            let order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
            let bytes = _mm256_permutevar8x32_epi32(_mm256_packs_epi16(low, high), order);
            write(to, _mm256_xor_si256(bytes, _mm256_set1_epi8(flip as i8)));
        }
    }

    #[inline(always)]
    unsafe fn load_bytes(from: *const i8) -> F32x8 {
        // SAFETY: the caller's promise.
        unsafe { F32x8(_mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(read(from))))) }
    }

    #[inline(always)]
    unsafe fn load_columns(rows: *const *const u8, offset: usize) -> [F32x8; MAX_COLUMNS] {
        // SAFETY: the caller's promise.
        unsafe {
            let mut columns = [F32x8(_mm256_setzero_ps()); _];
            for first in [0, 4] {
                macro_rules! pair {
                    ($row:literal) => {
                        _mm256_set_m128(
                            read((*rows.add($row + 4)).add(offset + 4 * first)),
                            read((*rows.add($row)).add(offset + 4 * first)),
                        )
                    };
                }
                let (a, b, c, d) = (pair!(0), pair!(1), pair!(2), pair!(3));
                let [a, b, c, d] =
                    transposed!(a, b, c, d; _mm256_unpacklo_ps, _mm256_unpackhi_ps, _mm256_shuffle_ps);
                (columns[first], columns[first + 1]) = (F32x8(a), F32x8(b));
                (columns[first + 2], columns[first + 3]) = (F32x8(c), F32x8(d));
            }
            columns
        }
    }

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "indices keep the arrays in registers")]
    unsafe fn load_half_columns(rows: *const *const u8, offset: usize) -> [F32x8; MAX_COLUMNS] {
        // SAFETY: the caller's promise, and the two types of vector have the same bits.
        unsafe {
            let mut vectors = [_mm256_setzero_si256(); MAX_COLUMNS];
            for row in 0..8 {
                vectors[row] = read((*rows.add(row)).add(offset));
            }
            // Three perfect shuffles transpose each half.
            for _ in 0..3 {
                let old = vectors;
                for row in 0..4 {
                    vectors[2 * row] = opaque(_mm256_unpacklo_epi16(old[row], old[row + 4]));
                    vectors[2 * row + 1] = opaque(_mm256_unpackhi_epi16(old[row], old[row + 4]));
                }
            }
            std::mem::transmute::<[__m256i; MAX_COLUMNS], _>(vectors)
        }
    }

    methods! {
        fn mask_bits(mask: F32x8) -> u32 = _mm256_movemask_ps(mask.0) as u32;
        fn fence() -> () = _mm_sfence();
    }
}

macro_rules! masks {
    ($($V:ident $signs:ident),*) => {$(
        impl Mask for $V {
            methods! {
                fn and(self, other: Self) -> Self = self & other;
                fn or(self, other: Self) -> Self = self | other;
                fn any(self) -> bool = $signs(self.0) != 0;
                fn all(self) -> bool = $signs(self.0) == (1 << Self::LANES) - 1;
            }
        }
    )*};
}
masks!(F32x8 _mm256_movemask_ps, F64x4 _mm256_movemask_pd);

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct F32x8(__m256);

impl F32x8 {
    methods! {
        fn bits(self) -> __m256i = _mm256_castps_si256(self.0);
        fn from_bits(bits: __m256i) -> Self = Self(_mm256_castsi256_ps(bits));
    }

    #[inline(always)]
    fn to_halves<T: Stored>(self) -> __m128i {
        // SAFETY: as for every method.
        unsafe {
            if T::IS_F16 {
                let mut halves = _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(self.0);
                // Keeps the compiler from converting straight to memory, which is a third slower on Zen.
                std::arch::asm!("/* {0} */", inout(xmm_reg) halves, options(pure, nomem, nostack, preserves_flags));
                return halves;
            }
            let words = round_to_bf16(self).bits();
            _mm_packus_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256::<1>(words))
        }
    }
}

operators!(F32x8: _mm256_add_ps, _mm256_sub_ps, _mm256_mul_ps, _mm256_div_ps, _mm256_and_ps, _mm256_or_ps, _mm256_xor_ps);

impl Vector for F32x8 {
    type Scalar = f32;
    type Mask = Self;

    methods! {
        fn splat(value: f32) -> Self = Self(_mm256_set1_ps(value));
        fn mul_add(self, factor: Self, addend: Self) -> Self = Self(_mm256_fmadd_ps(self.0, factor.0, addend.0));
        fn sqrt(self) -> Self = Self(_mm256_sqrt_ps(self.0));
        fn min(self, other: Self) -> Self = Self(_mm256_min_ps(self.0, other.0));
        fn max(self, other: Self) -> Self = Self(_mm256_max_ps(self.0, other.0));
        fn round(self) -> Self = Self(_mm256_round_ps::<NEAREST>(self.0));
        fn floor(self) -> Self = Self(_mm256_round_ps::<DOWN>(self.0));
        fn ceil(self) -> Self = Self(_mm256_round_ps::<UP>(self.0));
        fn lt(self, other: Self) -> Self::Mask = Self(_mm256_cmp_ps::<_CMP_LT_OQ>(self.0, other.0));
        fn eq(self, other: Self) -> Self::Mask = Self(_mm256_cmp_ps::<_CMP_EQ_OQ>(self.0, other.0));
        fn unordered(self, other: Self) -> Self::Mask = Self(_mm256_cmp_ps::<_CMP_UNORD_Q>(self.0, other.0));
        fn is_negative(self) -> Self::Mask = self;
        fn tied(self, other: Self) -> (Self, Self) = {
            let (a, b) = tied(self.bits(), other.bits());
            (Self::from_bits(a), Self::from_bits(b))
        };
        fn select(mask: Self::Mask, if_true: Self, if_false: Self) -> Self =
            Self(_mm256_blendv_ps(if_false.0, if_true.0, mask.0));
        fn or_nan_of(self, a: Self, b: Self) -> Self = self | a.unordered(b);
        fn swap_lanes(self, distance: usize) -> Self = Self(match distance {
            1 => _mm256_permute_ps::<0b10_11_00_01>(self.0),
            2 => _mm256_permute_ps::<0b01_00_11_10>(self.0),
            _ => _mm256_permute2f128_ps::<1>(self.0, self.0),
        });
        fn permute(self, places: Self) -> Self = Self(_mm256_permutevar8x32_ps(self.0, places.bits()));
        fn add_bits(self, other: Self) -> Self = Self::from_bits(_mm256_add_epi32(self.bits(), other.bits()));
        fn shift_left(self, count: u32) -> Self = Self::from_bits(_mm256_sll_epi32(self.bits(), shift(count)));
        fn shift_right(self, count: u32) -> Self = Self::from_bits(_mm256_srl_epi32(self.bits(), shift(count)));
    }

    #[inline(always)]
    unsafe fn load<T: Stored>(from: *const T) -> Self {
        // SAFETY: the caller's promise; each branch moves `LANES` elements of its size.
        unsafe {
            if T::IS_F16 {
                Self(_mm256_cvtph_ps(read(from)))
            } else if T::IS_BF16 {
                Self::from_bits(_mm256_cvtepu16_epi32(read(from))).shift_left(16)
            } else {
                Self(read(from))
            }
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
        unsafe { write(to, _mm256_cvttps_epi32(self.0)) }
    }

    #[inline(always)]
    unsafe fn truncate_pair(self, other: Self, to: *mut i16) {
        // SAFETY: the caller's promise.
        unsafe {
            let packed = _mm256_packs_epi32(_mm256_cvttps_epi32(self.0), _mm256_cvttps_epi32(other.0));
            write(to, _mm256_permute4x64_epi64::<0b11_01_10_00>(packed))
        }
    }

    #[inline(always)]
    unsafe fn stream<T: Stored>(self, to: *mut T) {
        // SAFETY: the caller's promise; each branch moves `LANES` elements of its size.
        unsafe {
            if const { size_of::<T>() == 4 } {
                _mm256_stream_ps(to.cast(), self.0)
            } else {
                _mm_stream_si128(to.cast(), self.to_halves::<T>())
            }
        }
    }

    #[inline(always)]
    unsafe fn store_part<T: Stored>(self, to: *mut T, count: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            if const { size_of::<T>() == 4 } {
                store_first(self.bits(), to.cast(), 4 * count)
            } else {
                partial::store(self, to, count)
            }
        }
    }

    #[inline(always)]
    unsafe fn load_part<T: Stored>(from: *const T, count: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            if const { size_of::<T>() == 4 } {
                Self::from_bits(load_masked(from.cast(), 4 * count))
            } else {
                partial::load(from, count)
            }
        }
    }
}

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct F64x4(__m256d);

impl F64x4 {
    methods! {
        fn bits(self) -> __m256i = _mm256_castpd_si256(self.0);
        fn from_bits(bits: __m256i) -> Self = Self(_mm256_castsi256_pd(bits));
    }
}

operators!(F64x4: _mm256_add_pd, _mm256_sub_pd, _mm256_mul_pd, _mm256_div_pd, _mm256_and_pd, _mm256_or_pd, _mm256_xor_pd);

impl Vector for F64x4 {
    type Scalar = f64;
    type Mask = Self;

    methods! {
        fn splat(value: f64) -> Self = Self(_mm256_set1_pd(value));
        fn mul_add(self, factor: Self, addend: Self) -> Self = Self(_mm256_fmadd_pd(self.0, factor.0, addend.0));
        fn sqrt(self) -> Self = Self(_mm256_sqrt_pd(self.0));
        fn min(self, other: Self) -> Self = Self(_mm256_min_pd(self.0, other.0));
        fn max(self, other: Self) -> Self = Self(_mm256_max_pd(self.0, other.0));
        fn round(self) -> Self = Self(_mm256_round_pd::<NEAREST>(self.0));
        fn floor(self) -> Self = Self(_mm256_round_pd::<DOWN>(self.0));
        fn ceil(self) -> Self = Self(_mm256_round_pd::<UP>(self.0));
        fn lt(self, other: Self) -> Self::Mask = Self(_mm256_cmp_pd::<_CMP_LT_OQ>(self.0, other.0));
        fn eq(self, other: Self) -> Self::Mask = Self(_mm256_cmp_pd::<_CMP_EQ_OQ>(self.0, other.0));
        fn unordered(self, other: Self) -> Self::Mask = Self(_mm256_cmp_pd::<_CMP_UNORD_Q>(self.0, other.0));
        fn is_negative(self) -> Self::Mask = self;
        fn tied(self, other: Self) -> (Self, Self) = {
            let (a, b) = tied(self.bits(), other.bits());
            (Self::from_bits(a), Self::from_bits(b))
        };
        fn select(mask: Self::Mask, if_true: Self, if_false: Self) -> Self =
            Self(_mm256_blendv_pd(if_false.0, if_true.0, mask.0));
        fn or_nan_of(self, a: Self, b: Self) -> Self = self | a.unordered(b);
        fn swap_lanes(self, distance: usize) -> Self = Self(match distance {
            1 => _mm256_permute_pd::<0b0101>(self.0),
            _ => _mm256_permute2f128_pd::<1>(self.0, self.0),
        });
        fn add_bits(self, other: Self) -> Self = Self::from_bits(_mm256_add_epi64(self.bits(), other.bits()));
        fn shift_left(self, count: u32) -> Self = Self::from_bits(_mm256_sll_epi64(self.bits(), shift(count)));
        fn shift_right(self, count: u32) -> Self = Self::from_bits(_mm256_srl_epi64(self.bits(), shift(count)));
    }

    #[inline(always)]
    unsafe fn load<T: Stored>(from: *const T) -> Self {
        // SAFETY: the caller's promise; each branch moves `LANES` elements of its size.
        unsafe { Self(if const { size_of::<T>() == 4 } { _mm256_cvtps_pd(read(from)) } else { read(from) }) }
    }

    #[inline(always)]
    unsafe fn store<T: Stored>(self, to: *mut T) {
        // SAFETY: the caller's promise; each branch moves `LANES` elements of its size.
        unsafe {
            if const { size_of::<T>() == 4 } { write(to, _mm256_cvtpd_ps(self.0)) } else { write(to, self.0) }
        }
    }

    #[inline(always)]
    unsafe fn truncate(self, to: *mut i32) {
        // SAFETY: the caller's promise.
        unsafe { write(to, _mm256_cvttpd_epi32(self.0)) }
    }

    #[inline(always)]
    unsafe fn truncate_pair(self, other: Self, to: *mut i16) {
        // SAFETY: the caller's promise.
        unsafe { write(to, _mm_packs_epi32(_mm256_cvttpd_epi32(self.0), _mm256_cvttpd_epi32(other.0))) }
    }

    #[inline(always)]
    unsafe fn stream<T: Stored>(self, to: *mut T) {
        // SAFETY: the caller's promise; each branch moves `LANES` elements of its size.
        unsafe {
            if const { size_of::<T>() == 4 } {
                _mm_stream_ps(to.cast(), _mm256_cvtpd_ps(self.0))
            } else {
                _mm256_stream_pd(to.cast(), self.0)
            }
        }
    }

    #[inline(always)]
    unsafe fn load_part<T: Stored>(from: *const T, count: usize) -> Self {
        // SAFETY: the caller's promise, and `bytes` holds a whole vector.
        unsafe {
            let bytes = load_masked(from.cast(), count * size_of::<T>());
            Self::load((&raw const bytes).cast::<T>())
        }
    }

    #[inline(always)]
    unsafe fn store_part<T: Stored>(self, to: *mut T, count: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            let narrow = const { size_of::<T>() == 4 };
            let bytes = if narrow {
                _mm256_zextsi128_si256(_mm_castps_si128(_mm256_cvtpd_ps(self.0)))
            } else {
                self.bits()
            };
            store_first(bytes, to.cast(), count * size_of::<T>())
        }
    }
}
