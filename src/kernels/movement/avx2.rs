//! Movement with AVX2. It serves AVX-512 processors too: these loops wait for memory.

use std::arch::x86_64::*;

use super::plane::{self, Plane, PlaneCopies};
use super::register::{LANE, Register};
use super::rows::{self, CopyRows};

pub static COPIES: PlaneCopies = [copy::<1, 16>, copy::<2, 8>, copy::<4, 4>, copy::<8, 2>, copy::<16, 1>];

#[target_feature(enable = "avx2")]
unsafe fn copy<const SIZE: usize, const WIDTH: usize>(plane: &Plane) {
    // SAFETY: the caller's promise about the plane, and AVX2 is enabled.
    unsafe { plane::copy_with::<__m256i, SIZE, WIDTH>(plane) }
}

#[inline(never)]
#[target_feature(enable = "avx2")]
unsafe fn copy_rows(plane: &Plane, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe { rows::copy(plane, bytes) }
}

#[expect(unsafe_op_in_unsafe_fn, reason = "each body is intrinsics under the trait's own contract")]
impl Register for __m256i {
    const LANES: usize = 2;
    const COPY_ROWS: CopyRows = copy_rows;

    #[inline(always)]
    unsafe fn load(src: *const u8) -> Self {
        _mm256_loadu_si256(src.cast())
    }

    #[inline(always)]
    unsafe fn store(self, dst: *mut u8) {
        _mm256_storeu_si256(dst.cast(), self);
    }

    #[inline(always)]
    unsafe fn stream(self, dst: *mut u8) {
        _mm256_stream_si256(dst.cast(), self);
    }

    #[inline(always)]
    unsafe fn load_lanes(src: *const u8, step: usize) -> Self {
        _mm256_loadu2_m128i(src.add(step).cast(), src.cast())
    }

    #[inline(always)]
    unsafe fn store_lane(self, lane: usize, dst: *mut u8) {
        let half = if lane == 0 { _mm256_castsi256_si128(self) } else { _mm256_extracti128_si256::<1>(self) };
        _mm_storeu_si128(dst.cast(), half);
    }

    #[inline(always)]
    unsafe fn zip<const SIZE: usize>(self, other: Self) -> [Self; 2] {
        match SIZE {
            1 => [_mm256_unpacklo_epi8(self, other), _mm256_unpackhi_epi8(self, other)],
            2 => [_mm256_unpacklo_epi16(self, other), _mm256_unpackhi_epi16(self, other)],
            4 => [_mm256_unpacklo_epi32(self, other), _mm256_unpackhi_epi32(self, other)],
            8 => [_mm256_unpacklo_epi64(self, other), _mm256_unpackhi_epi64(self, other)],
            _ => [self, other],
        }
    }

    #[inline(always)]
    unsafe fn pick(self, indices: &[u8; LANE]) -> Self {
        _mm256_shuffle_epi8(self, _mm256_broadcastsi128_si256(_mm_loadu_si128(indices.as_ptr().cast())))
    }

    #[inline(always)]
    unsafe fn or(self, other: Self) -> Self {
        _mm256_or_si256(self, other)
    }
}
