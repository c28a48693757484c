//! Picks the loop that copies a two-dimensional block.
//!
//! Every function that takes a `Plane` is unsafe under the contract of `Mover::copy`. `SIZE` is an
//! element's bytes, and `WIDTH` the elements in a lane.

use super::axes::Axis;
use super::block::{DST, SRC};
use super::register::Register;
use super::rows::{self, move_bytes};
use super::{AHEAD, CACHE_LINE, channels, prefetch_far, transpose};

#[derive(Debug, Clone, Copy)]
pub struct Plane {
    /// The axis along which the destination is closest together.
    pub cols: Axis<2>,
    pub rows: Axis<2>,
    pub dst: *mut u8,
    pub src: *const u8,
    pub stream: bool,
}

impl Plane {
    /// The destination and the source of an element.
    #[inline(always)]
    pub fn at(&self, row: usize, col: usize) -> (*mut u8, *const u8) {
        let offset = |side: usize| row * self.rows.strides[side] + col * self.cols.strides[side];
        (self.dst.wrapping_add(offset(DST)), self.src.wrapping_add(offset(SRC)))
    }

    /// On each side, the bytes from a row to one that is worth prefetching meanwhile.
    #[inline(always)]
    pub fn rows_ahead(&self, row_bytes: usize) -> [usize; 2] {
        let rows = ((AHEAD / 2) >> row_bytes.ilog2()).clamp(1, 32);
        self.rows.strides.map(|stride| stride.wrapping_mul(rows))
    }

    /// What is left without the first rows and columns.
    #[inline(always)]
    pub fn skip(mut self, rows: usize, cols: usize) -> Self {
        (self.dst, self.src) = self.at(rows, cols);
        self.rows.len -= rows;
        self.cols.len -= cols;
        self
    }
}

/// A loop for each element size, by its logarithm.
pub type PlaneCopies = [unsafe fn(&Plane); 5];

pub static PORTABLE: PlaneCopies =
    [copy_portably::<1>, copy_portably::<2>, copy_portably::<4>, copy_portably::<8>, copy_portably::<16>];

unsafe fn copy_portably<const SIZE: usize>(plane: &Plane) {
    // SAFETY: the caller's promise.
    unsafe { copy_plainly::<SIZE>(plane, rows::copy_portably) }
}

#[inline(always)]
pub unsafe fn copy_with<R: Register, const SIZE: usize, const WIDTH: usize>(plane: &Plane) {
    // A local copy, which no store can be taken to change. Field by field, as the caller just wrote it.
    let axis = |axis: &Axis<2>| Axis { len: axis.len, strides: [axis.strides[DST], axis.strides[SRC]] };
    let plane = Plane { cols: axis(&plane.cols), rows: axis(&plane.rows), ..*plane };
    // SAFETY: the caller's promise; each loop checks that the layout is one that it takes.
    unsafe {
        let done = plane.cols.strides[DST] == SIZE
            && (rows::try_long::<R, SIZE>(&plane)
                || channels::try_copy::<R, SIZE>(&plane)
                || transpose::try_copy::<R, SIZE, WIDTH>(&plane));
        if !done {
            copy_plainly::<SIZE>(&plane, R::COPY_ROWS);
        }
    }
}

/// Copies any plane, without shuffles.
#[inline(always)]
unsafe fn copy_plainly<const SIZE: usize>(plane: &Plane, copy_rows: rows::CopyRows) {
    // SAFETY: the caller's promise, and each loop gets the strides that it expects.
    unsafe {
        match plane.cols.strides {
            [to, from] if to == SIZE && from == SIZE => copy_rows(plane, plane.cols.len * SIZE),
            [to, 0] if to == SIZE => rows::fill::<SIZE>(plane),
            _ => copy_elements::<SIZE>(plane),
        }
    }
}

/// Copies any plane, even an empty one, an element at a time.
#[inline(never)]
pub unsafe fn copy_elements<const SIZE: usize>(plane: &Plane) {
    // SAFETY: the caller's promise, and each loop gets the columns that it expects.
    unsafe {
        match plane.cols.len {
            2 => copy_narrow::<SIZE, 2>(plane),
            3 => copy_narrow::<SIZE, 3>(plane),
            4 => copy_narrow::<SIZE, 4>(plane),
            _ => copy_lines::<SIZE>(plane),
        }
    }
}

#[inline(always)]
unsafe fn copy_narrow<const SIZE: usize, const COLS: usize>(plane: &Plane) {
    let plane = *plane;
    for row in 0..plane.rows.len {
        for col in 0..COLS {
            let (dst, src) = plane.at(row, col);
            // SAFETY: an element of the plane.
            unsafe { move_bytes::<SIZE>(dst, src) };
        }
    }
}

/// Copies row by row, or column by column if the rows are short.
#[inline(always)]
unsafe fn copy_lines<const SIZE: usize>(plane: &Plane) {
    const UNROLL: usize = 4;
    let Plane { cols, rows, dst, src, .. } = *plane;
    let (inner, outer) =
        if cols.len < 4 * UNROLL && rows.len > 2 * cols.len { (rows, cols) } else { (cols, rows) };
    let [to, from] = inner.strides;
    // Only the side whose elements lie further apart is prefetched.
    let side = if to > from { DST } else { SRC };
    let step = inner.strides[side];
    // Stores a short step apart are foreseen, and go faster alone.
    let prefetches = side == SRC || step > CACHE_LINE;
    let ahead = if step > CACHE_LINE {
        // Each turn uses a little of many lines, and fetches some of those that come after them.
        2 * CACHE_LINE
    } else if inner.len * step >= AHEAD / 2 || outer.len == 1 {
        AHEAD
    } else {
        Plane { rows: outer, ..*plane }.rows_ahead((inner.len * step).max(1))[side]
    };
    for turn in 0..outer.len {
        let mut dst = dst.wrapping_add(turn * outer.strides[DST]);
        let mut src = src.wrapping_add(turn * outer.strides[SRC]);
        let mut later = [dst.cast_const(), src][side].wrapping_add(ahead).wrapping_add(turn % UNROLL * step);
        for _ in 0..inner.len / UNROLL {
            if prefetches {
                prefetch_far(later);
                if SIZE >= 8 {
                    prefetch_far(later.wrapping_add(UNROLL / 2 * step));
                }
            }
            later = later.wrapping_add(UNROLL * step);
            for step in 0..UNROLL {
                // SAFETY: an element of the plane.
                unsafe { move_bytes::<SIZE>(dst.add(step * to), src.add(step * from)) };
            }
            (dst, src) = (dst.wrapping_add(UNROLL * to), src.wrapping_add(UNROLL * from));
        }
        for step in 0..inner.len % UNROLL {
            // SAFETY: an element of the plane.
            unsafe { move_bytes::<SIZE>(dst.add(step * to), src.add(step * from)) };
        }
    }
}
