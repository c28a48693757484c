//! Planes whose destination rows are contiguous, and whose source rows are too or are one element.

use std::mem::MaybeUninit;
use std::ptr;

use super::block::{DST, SRC};
use super::plane::{Plane, copy_elements};
use super::register::{Register, block_starts};
use super::{AHEAD, CACHE_LINE, prefetch};
use crate::kernels::caches::stores_ahead;
use crate::kernels::copy_bytes;
use crate::kernels::steps::keep_rolled;

/// The widest move that is written without a `Register`; the compiler splits it where it must.
pub const WIDE: usize = 32;
/// From here on, a row repays streaming.
const LONG_ROW: usize = 256;
/// From here on, the processor prefetches a row by itself, and it repays a call to `copy_bytes`.
const MIN_CALLED_ROW: usize = 2048;
/// From here on, a fill repays the work of aligning its stores.
const MIN_ALIGNED_FILL: usize = 1024;

/// Gaps between elements, which some loops read, may be uninitialized.
type Bytes<const N: usize> = MaybeUninit<[u8; N]>;

#[inline(always)]
pub unsafe fn move_bytes<const N: usize>(dst: *mut u8, src: *const u8) {
    // SAFETY: the caller passes `N` valid bytes on each side, and `Bytes` needs no alignment.
    unsafe { dst.cast::<Bytes<N>>().write(src.cast::<Bytes<N>>().read()) }
}

/// Copies a cache line or more, and prefetches as many bytes from `later` on. The last line may overlap the one before.
#[inline(always)]
pub unsafe fn copy_row(dst: *mut u8, src: *const u8, bytes: usize, later: *const u8) {
    let copy_line = |start: usize| {
        prefetch(later.wrapping_add(start));
        for part in [start, start + WIDE] {
            // SAFETY: the caller passes `bytes` on each side, and the line lies in them.
            unsafe { move_bytes::<WIDE>(dst.add(part), src.add(part)) };
        }
    };
    let (mut start, last) = (0, bytes - CACHE_LINE);
    while start < last {
        keep_rolled();
        copy_line(start);
        start += CACHE_LINE;
    }
    copy_line(last);
}

/// [`copy`] for one instruction set. It is the same for every element size.
pub type CopyRows = unsafe fn(&Plane, usize);

#[inline(never)]
pub unsafe fn copy_portably(plane: &Plane, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe { copy(plane, bytes) }
}

/// Copies rows of `bytes` each. The length is tested once, and a short row is two moves that overlap.
#[inline(always)]
pub unsafe fn copy(plane: &Plane, bytes: usize) {
    #[inline(always)]
    unsafe fn copy_short<const N: usize>(plane: &Plane, bytes: usize) {
        let ahead = plane.rows_ahead(bytes);
        for row in 0..plane.rows.len {
            let (dst, src) = plane.at(row, 0);
            if N >= 16 {
                prefetch(dst.wrapping_add(ahead[DST]));
                prefetch(src.wrapping_add(ahead[SRC]));
            }
            // SAFETY: `N <= bytes`, so both moves lie in the row.
            unsafe {
                move_bytes::<N>(dst, src);
                move_bytes::<N>(dst.add(bytes - N), src.add(bytes - N));
            }
        }
    }

    #[inline(always)]
    unsafe fn copy_by_lines(plane: &Plane, bytes: usize) {
        let side = if plane.rows.strides[DST] > plane.rows.strides[SRC] { DST } else { SRC };
        let ahead = plane.rows_ahead(bytes)[side];
        for row in 0..plane.rows.len {
            let (dst, src) = plane.at(row, 0);
            // SAFETY: a row of the plane, longer than a line.
            unsafe { copy_row(dst, src, bytes, [dst.cast_const(), src][side].wrapping_add(ahead)) };
        }
    }

    let plane = &{ *plane };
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
            65..MIN_CALLED_ROW => copy_by_lines(plane, bytes),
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

    /// Stores `N` bytes at a time, a line in each turn, and then the row's last line.
    #[inline(always)]
    unsafe fn fill_long<const SIZE: usize, const N: usize>(plane: &Plane, bytes: usize) {
        let ahead = plane.rows_ahead(bytes)[DST];
        for row in 0..plane.rows.len {
            let (dst, src) = plane.at(row, 0);
            // SAFETY: each block lies in the row, at a multiple of `SIZE`.
            unsafe {
                let pattern = splat::<SIZE, N>(src);
                for start in block_starts(bytes, CACHE_LINE) {
                    prefetch(dst.wrapping_add(ahead).wrapping_add(start));
                    for part in 0..CACHE_LINE / N {
                        dst.add(start + part * N).cast::<[u8; N]>().write(pattern);
                    }
                }
            }
        }
    }

    let bytes = plane.cols.len * SIZE;
    // SAFETY: every store lies within a row, at a multiple of `SIZE`.
    unsafe {
        match bytes {
            0 => {}
            // Two of the widest elements would meet on the stack, and stall there.
            _ if SIZE == 16 && bytes >= CACHE_LINE => fill_long::<SIZE, 16>(plane, bytes),
            _ if SIZE == 16 => copy_elements::<SIZE>(plane),
            1 if SIZE == 1 => fill_short::<SIZE, 1>(plane, bytes),
            2..4 if SIZE <= 2 => fill_short::<SIZE, 2>(plane, bytes),
            4..8 if SIZE <= 4 => fill_short::<SIZE, 4>(plane, bytes),
            8..16 => fill_short::<SIZE, 8>(plane, bytes),
            16..WIDE => fill_short::<SIZE, 16>(plane, bytes),
            WIDE..=CACHE_LINE => fill_short::<SIZE, WIDE>(plane, bytes),
            _ => fill_long::<SIZE, WIDE>(plane, bytes),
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
        let ahead = head + stores_ahead();
        for line in 0..lines {
            if !STREAM {
                prefetch(dst.wrapping_add(line * CACHE_LINE + ahead));
            }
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
