//! Transposes in registers: planes with contiguous rows in the destination and contiguous columns
//! in the source.

use super::axes::Axis;
use super::block::{DST, SRC};
use super::plane::{Plane, copy_elements};
use super::prefetch_far;
use super::register::{LANE, Register, block_starts};

/// How many tiles across the source is prefetched.
const PREFETCH_TILES: usize = 3;
/// Columns that lie a multiple of this apart share one set of the L1 cache.
const EVICTING_STEP: usize = 4096;

/// Transposes the square of `WIDTH` elements a side that each lane of the registers holds.
#[inline(always)]
unsafe fn transpose_lanes<R: Register, const SIZE: usize, const WIDTH: usize>(square: &mut [R; WIDTH]) {
    #[inline(always)]
    unsafe fn riffle<R: Register, const SIZE: usize, const WIDTH: usize>(square: &mut [R; WIDTH]) {
        let before = *square;
        for pair in 0..WIDTH / 2 {
            // SAFETY: the caller runs on a processor that has `R`.
            let [low, high] = unsafe { before[pair].zip::<SIZE>(before[pair + WIDTH / 2]) };
            (square[2 * pair], square[2 * pair + 1]) = (low, high);
        }
    }
    for _ in 0..WIDTH.ilog2() {
        // SAFETY: as above.
        unsafe { riffle::<R, SIZE, WIDTH>(square) };
    }
}

/// Copies a plane with contiguous destination rows, if it is a transpose that fills registers.
#[inline(always)]
pub unsafe fn try_copy<R: Register, const SIZE: usize, const WIDTH: usize>(plane: &Plane) -> bool {
    let Plane { cols, rows, .. } = *plane;
    if rows.strides[SRC] != SIZE || cols.strides[SRC] <= SIZE {
        return false;
    }
    let span = R::LANES * WIDTH;
    // SAFETY: the caller's promise, and each loop gets the lengths that it needs.
    unsafe {
        if cols.len >= span && rows.len >= WIDTH {
            copy_wide::<R, SIZE, WIDTH>(plane, cols.len, WIDTH);
        } else if cols.len > span && 4 * rows.len >= WIDTH {
            // Loads run on into later columns, so the last columns go one by one.
            let safe_cols = cols.len.saturating_sub(LANE.div_ceil(cols.strides[SRC]));
            if safe_cols < span {
                return false;
            }
            copy_wide::<R, SIZE, WIDTH>(plane, safe_cols, rows.len);
            copy_elements::<SIZE>(&plane.skip(0, safe_cols));
        } else if cols.len >= WIDTH && rows.len >= span {
            copy_tall::<R, SIZE, WIDTH>(plane, rows.len, WIDTH);
        } else if cols.len < WIDTH && rows.strides[DST] == cols.len * SIZE && rows.len >= span + WIDTH {
            // Stores run on into later rows, which are written afterwards.
            let safe_rows = rows.len - WIDTH.div_ceil(cols.len);
            copy_tall::<R, SIZE, WIDTH>(plane, safe_rows, cols.len);
            copy_elements::<SIZE>(&plane.skip(safe_rows, 0));
        } else {
            return false;
        }
    }
    true
}

/// Copies the first `num_cols` columns, in tiles of a register's columns by `height` rows.
#[inline(always)]
unsafe fn copy_wide<R: Register, const SIZE: usize, const WIDTH: usize>(
    plane: &Plane,
    num_cols: usize,
    height: usize,
) {
    let (dst_step, src_step) = (plane.rows.strides[DST], plane.cols.strides[SRC]);
    // The inner loop runs along the contiguous axis of the side whose lines lie further apart, so
    // that those lines are used whole before they can evict each other.
    let down = (plane.rows, height);
    let across = (Axis { len: num_cols, ..plane.cols }, R::LANES * WIDTH);
    let ((inner, step), (outer, outer_step)) =
        if src_step >= dst_step { (down, across) } else { (across, down) };
    let whole_steps = if src_step >= dst_step { inner.len / height } else { inner.len / across.1 };
    let passes = [(0, whole_steps), (inner.len - step, usize::from(whole_steps * step < inner.len))];
    for line in block_starts(outer.len, outer_step) {
        // Whole steps, and then one tile that overlaps: the hot loop only adds to its pointers.
        for (start, tiles) in passes {
            let offset = |side: usize| line * outer.strides[side] + start * inner.strides[side];
            let (mut dst, mut src) =
                (plane.dst.wrapping_add(offset(DST)), plane.src.wrapping_add(offset(SRC)));
            for tile in 0..tiles {
                // The columns are too short for the processor to prefetch. Four tiles down use a line of
                // each, so every tile fetches a quarter of some later columns, unless they would evict each other.
                if src_step >= dst_step && !src_step.is_multiple_of(EVICTING_STEP) {
                    for index in 0..(across.1 / 4).max(1) {
                        let col = PREFETCH_TILES * across.1 + (4 * index + tile % 4) % across.1;
                        prefetch_far(src.wrapping_add(col.wrapping_mul(src_step)));
                    }
                }
                // SAFETY: the caller has checked that a lane can be read at each of these columns.
                unsafe {
                    let mut square = [R::load_lanes(src, WIDTH * src_step); WIDTH];
                    for (index, register) in square.iter_mut().enumerate() {
                        *register = R::load_lanes(src.add(index * src_step), WIDTH * src_step);
                    }
                    transpose_lanes::<R, SIZE, WIDTH>(&mut square);
                    for (index, register) in square.iter().enumerate() {
                        if index < height {
                            register.store(dst.add(index * dst_step));
                        }
                    }
                }
                (dst, src) = (
                    dst.wrapping_add(step * inner.strides[DST]),
                    src.wrapping_add(step * inner.strides[SRC]),
                );
            }
        }
    }
}

/// Copies the first `num_rows` rows, in order, in tiles of a register's rows by `width` columns.
#[inline(always)]
unsafe fn copy_tall<R: Register, const SIZE: usize, const WIDTH: usize>(
    plane: &Plane,
    num_rows: usize,
    width: usize,
) {
    let (dst_step, src_step) = (plane.rows.strides[DST], plane.cols.strides[SRC]);
    for row in block_starts(num_rows, R::LANES * WIDTH) {
        for col in block_starts(plane.cols.len, width) {
            let (dst, src) = plane.at(row, col);
            // SAFETY: the caller has checked that a lane can be written at each of these rows.
            unsafe {
                let mut square = [R::load(src); WIDTH];
                for (index, register) in square.iter_mut().enumerate() {
                    if index < width {
                        *register = R::load(src.add(index * src_step));
                    }
                }
                transpose_lanes::<R, SIZE, WIDTH>(&mut square);
                for lane in 0..R::LANES {
                    for (index, register) in square.iter().enumerate() {
                        register.store_lane(lane, dst.add((lane * WIDTH + index) * dst_step));
                    }
                }
            }
        }
    }
}
