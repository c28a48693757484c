//! Planes whose destination rows are contiguous, and whose source rows are too or are one element.

use std::mem::MaybeUninit;
use std::ptr;

use super::block::SRC;
use super::plane::Plane;
use super::register::{Register, block_starts};
use super::{AHEAD, CACHE_LINE, prefetch};
use crate::kernels::copy_bytes;

/// The widest move that is written without a `Register`; the compiler splits it where it must.
const WIDE: usize = 32;
/// From here on, a row repays a call to `copy_bytes`, or streaming.
const LONG_ROW: usize = 256;
/// From here on, a fill repays the work of aligning its stores.
const MIN_ALIGNED_FILL: usize = 1024;

/// Gaps between elements, which some loops read, may be uninitialized.
type Bytes<const N: usize> = MaybeUninit<[u8; N]>;

#[inline(always)]
pub unsafe fn move_bytes<const N: usize>(dst: *mut u8, src: *const u8) {
    // SAFETY: the caller passes `N` valid bytes on each side, and `Bytes` needs no alignment.
    unsafe { dst.cast::<Bytes<N>>().write(src.cast::<Bytes<N>>().read()) }
}

/// Copies rows of `bytes` each. The length is tested once, and a short row is two moves that overlap.
#[inline(always)]
pub unsafe fn copy(plane: &Plane, bytes: usize) {
    #[inline(always)]
    unsafe fn copy_short<const N: usize>(plane: &Plane, bytes: usize) {
        for row in 0..plane.rows.len {
            let (dst, src) = plane.at(row, 0);
            // SAFETY: `N <= bytes`, so both moves lie in the row.
            unsafe {
                move_bytes::<N>(dst, src);
                move_bytes::<N>(dst.add(bytes - N), src.add(bytes - N));
            }
        }
    }

    // SAFETY: every move lies within a row.
    unsafe {
        match bytes {
            0 => {}
            1 => copy_short::<1>(plane, bytes),
            2..4 => copy_short::<2>(plane, bytes),
            4..8 => copy_short::<4>(plane, bytes),
            8..16 => copy_short::<8>(plane, bytes),
            16..32 => copy_short::<16>(plane, bytes),
            32..=64 => copy_short::<32>(plane, bytes),
            65..=128 => copy_short::<64>(plane, bytes),
            129..=LONG_ROW => copy_short::<128>(plane, bytes),
            _ => {
                for row in 0..plane.rows.len {
                    let (dst, src) = plane.at(row, 0);
                    copy_bytes(dst, src, bytes);
                }
            }
        }
    }
}

/// `N` bytes of the element at `src`, over and over.
#[inline(always)]
unsafe fn splat<const SIZE: usize, const N: usize>(src: *const u8) -> [u8; N] {
    #[inline(always)]
    unsafe fn splat_as<T: Copy, const N: usize>(src: *const u8) -> [u8; N] {
        // SAFETY: the caller passes one element, and `N <= WIDE`.
        unsafe { [src.cast::<T>().read_unaligned(); WIDE].as_ptr().cast::<[u8; N]>().read() }
    }
    // SAFETY: each type has `SIZE` bytes.
    unsafe {
        match SIZE {
            1 => splat_as::<u8, N>(src),
            2 => splat_as::<u16, N>(src),
            4 => splat_as::<u32, N>(src),
            8 => splat_as::<u64, N>(src),
            _ => splat_as::<[u64; 2], N>(src),
        }
    }
}

/// Sets each row to its own element of the source.
#[inline(always)]
pub unsafe fn fill<const SIZE: usize>(plane: &Plane) {
    #[inline(always)]
    unsafe fn fill_short<const SIZE: usize, const N: usize>(plane: &Plane, bytes: usize) {
        for row in 0..plane.rows.len {
            let (dst, src) = plane.at(row, 0);
            // SAFETY: `N <= bytes`, and both are multiples of `SIZE`.
            unsafe {
                let pattern = splat::<SIZE, N>(src);
                dst.cast::<[u8; N]>().write(pattern);
                dst.add(bytes - N).cast::<[u8; N]>().write(pattern);
            }
        }
    }

    let bytes = plane.cols.len * SIZE;
    // SAFETY: every store lies within a row, at a multiple of `SIZE`.
    unsafe {
        match bytes {
            0 => {}
            1 if SIZE == 1 => fill_short::<SIZE, 1>(plane, bytes),
            2..4 if SIZE <= 2 => fill_short::<SIZE, 2>(plane, bytes),
            4..8 if SIZE <= 4 => fill_short::<SIZE, 4>(plane, bytes),
            8..16 if SIZE <= 8 => fill_short::<SIZE, 8>(plane, bytes),
            16..WIDE => fill_short::<SIZE, 16>(plane, bytes),
            WIDE..=64 => fill_short::<SIZE, WIDE>(plane, bytes),
            _ => {
                for row in 0..plane.rows.len {
                    let (dst, src) = plane.at(row, 0);
                    let pattern = splat::<SIZE, WIDE>(src);
                    for start in block_starts(bytes, 2 * WIDE) {
                        dst.add(start).cast::<[[u8; WIDE]; 2]>().write([pattern; 2]);
                    }
                }
            }
        }
    }
}

/// Writes long rows a whole cache line at a time, if the plane has such rows to fill or to stream.
#[inline(always)]
pub unsafe fn try_long<R: Register, const SIZE: usize>(plane: &Plane) -> bool {
    let bytes = plane.cols.len * SIZE;
    let is_fill = plane.cols.strides[SRC] == 0;
    let streams = plane.stream && bytes >= LONG_ROW && (is_fill || plane.cols.strides[SRC] == SIZE);
    if !(streams || is_fill && bytes >= MIN_ALIGNED_FILL) {
        return false;
    }
    for row in 0..plane.rows.len {
        let (dst, src) = plane.at(row, 0);
        // SAFETY: a row of the plane, longer than two cache lines.
        unsafe {
            match (is_fill, plane.stream) {
                (true, true) => fill_lines::<R, SIZE, true>(dst, src, bytes),
                (true, false) => fill_lines::<R, SIZE, false>(dst, src, bytes),
                (false, _) => stream_lines::<R>(dst, src, bytes),
            }
        }
    }
    true
}

/// The bytes of a row that lie before its first whole cache line, and its number of whole lines.
#[inline(always)]
fn whole_lines(dst: *mut u8, bytes: usize) -> (usize, usize) {
    let head = dst.addr().wrapping_neg() % CACHE_LINE;
    (head, (bytes - head) / CACHE_LINE)
}

#[inline(always)]
unsafe fn fill_lines<R: Register, const SIZE: usize, const STREAM: bool>(
    dst: *mut u8,
    value: *const u8,
    bytes: usize,
) {
    let (head, lines) = whole_lines(dst, bytes);
    // SAFETY: every store lies within the row. Streaming stores are aligned, and come after the two
    // ends that overlap them, since nothing may touch their bytes before the fence.
    unsafe {
        let pattern = [splat::<SIZE, WIDE>(value); CACHE_LINE / WIDE];
        let pattern = pattern.as_ptr().cast::<u8>();
        // A misaligned row's lines begin in the middle of an element.
        let register = R::load(if head % SIZE == 0 { pattern } else { pattern.add(head % SIZE) });
        if head != 0 {
            move_bytes::<CACHE_LINE>(dst, pattern);
        }
        if head + lines * CACHE_LINE != bytes {
            move_bytes::<CACHE_LINE>(dst.add(bytes - CACHE_LINE), pattern);
        }
        for line in 0..lines {
            for part in 0..CACHE_LINE / R::BYTES {
                let dst = dst.add(head + line * CACHE_LINE + part * R::BYTES);
                if STREAM { register.stream(dst) } else { register.store(dst) }
            }
        }
    }
}

/// Copies a row of a cache line or more, and stores its whole lines past the cache.
#[inline(always)]
unsafe fn stream_lines<R: Register>(dst: *mut u8, src: *const u8, bytes: usize) {
    let (head, lines) = whole_lines(dst, bytes);
    let tail = head + lines * CACHE_LINE;
    // SAFETY: every access lies within the row, and streaming stores are aligned.
    unsafe {
        if head != 0 {
            ptr::copy_nonoverlapping(src, dst, head);
        }
        for line in 0..lines {
            if bytes >= AHEAD {
                prefetch(src.wrapping_add(line * CACHE_LINE + AHEAD));
            }
            for part in 0..CACHE_LINE / R::BYTES {
                let offset = head + line * CACHE_LINE + part * R::BYTES;
                R::load(src.add(offset)).stream(dst.add(offset));
            }
        }
        if tail != bytes {
            ptr::copy_nonoverlapping(src.add(tail), dst.add(tail), bytes - tail);
        }
    }
}
