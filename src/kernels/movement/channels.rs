//! Interleaves and separates two to four channels with byte shuffles. A short step through the
//! source is the same work, with one channel kept.

use super::block::{DST, SRC};
use super::plane::Plane;
use super::register::{LANE, NO_BYTE, Register, block_starts};
use super::rows::move_bytes;
use super::{AHEAD, CACHE_LINE, prefetch};

/// `picks[output][input]` holds the bytes that one output lane takes from one input lane.
type Picks<const CHANNELS: usize> = [[[u8; LANE]; CHANNELS]; CHANNELS];

const fn picks<const CHANNELS: usize>(size: usize, interleave: bool) -> Picks<CHANNELS> {
    let mut picks = [[[NO_BYTE; LANE]; CHANNELS]; CHANNELS];
    let mut packed = 0;
    while packed < CHANNELS * LANE {
        let element = packed / size;
        let planar = element % CHANNELS * LANE + element / CHANNELS * size + packed % size;
        let (to, from) = if interleave { (packed, planar) } else { (planar, packed) };
        picks[to / LANE][from / LANE][to % LANE] = (from % LANE) as u8;
        packed += 1;
    }
    picks
}

#[inline(always)]
unsafe fn combine<R: Register, const CHANNELS: usize>(
    inputs: &[R; CHANNELS],
    picks: &[[u8; LANE]; CHANNELS],
) -> R {
    // SAFETY: the caller runs on a processor that has `R`.
    unsafe {
        let mut output = inputs[0].pick(&picks[0]);
        for input in 1..CHANNELS {
            output = output.or(inputs[input].pick(&picks[input]));
        }
        output
    }
}

/// Copies a plane with contiguous destination rows, if one side has a few interleaved channels.
#[inline(always)]
pub unsafe fn try_copy<R: Register, const SIZE: usize>(plane: &Plane) -> bool {
    // SAFETY: the caller's promise.
    SIZE < LANE
        && unsafe {
            try_channels::<R, SIZE, 2>(plane)
                || try_channels::<R, SIZE, 3>(plane)
                || try_channels::<R, SIZE, 4>(plane)
        }
}

#[inline(always)]
unsafe fn try_channels<R: Register, const SIZE: usize, const CHANNELS: usize>(plane: &Plane) -> bool {
    let Plane { cols, rows, .. } = *plane;
    let pixels = R::BYTES / SIZE;
    if cols.len == CHANNELS && rows.strides == [CHANNELS * SIZE, SIZE] && rows.len >= pixels {
        // SAFETY: the layout is as just tested.
        unsafe { interleave::<R, SIZE, CHANNELS>(plane) };
    } else if cols.strides[SRC] == CHANNELS * SIZE && cols.len > pixels {
        let kept = if rows.strides[SRC] == SIZE && rows.len <= CHANNELS { rows.len } else { 1 };
        let row_bytes = cols.len * CHANNELS * SIZE;
        let is_one_stream = row_bytes >= AHEAD / 2 || rows.len == kept;
        let ahead = if is_one_stream { AHEAD } else { plane.rows_ahead(row_bytes)[SRC] };
        let mut part = *plane;
        part.rows.len = kept;
        for row in 0..rows.len / kept {
            (part.dst, part.src) = plane.at(row, 0);
            // SAFETY: `part` is all of the plane, or one row of it.
            unsafe { separate::<R, SIZE, CHANNELS>(&part, ahead) };
        }
    } else {
        return false;
    }
    true
}

/// Each row is a pixel, and each column a channel.
#[inline(always)]
unsafe fn interleave<R: Register, const SIZE: usize, const CHANNELS: usize>(plane: &Plane) {
    let picks = const { &picks::<CHANNELS>(SIZE, true) };
    for pixel in block_starts(plane.rows.len, R::BYTES / SIZE) {
        // SAFETY: the block's pixels are the plane's, and lie next to each other in the destination.
        unsafe {
            let (dst, src) = (plane.dst.add(pixel * CHANNELS * SIZE), plane.src.add(pixel * SIZE));
            let mut inputs = [R::load(src); CHANNELS];
            for (channel, input) in inputs.iter_mut().enumerate() {
                *input = R::load(src.add(channel * plane.cols.strides[SRC]));
            }
            let mut outputs = inputs;
            for (output, picks) in outputs.iter_mut().zip(picks) {
                *output = combine(&inputs, picks);
            }
            for lane in 0..R::LANES {
                for (part, output) in outputs.iter().enumerate() {
                    output.store_lane(lane, dst.add((lane * CHANNELS + part) * LANE));
                }
            }
        }
    }
}

/// Each column is a pixel, and the rows are its first channels.
#[inline(always)]
unsafe fn separate<R: Register, const SIZE: usize, const CHANNELS: usize>(plane: &Plane, ahead: usize) {
    let picks = const { &picks::<CHANNELS>(SIZE, false) };
    let kept = plane.rows.len;
    // The last pixel's other channels lie beyond the source.
    let whole_pixels = plane.cols.len - usize::from(kept < CHANNELS);
    for pixel in block_starts(whole_pixels, R::BYTES / SIZE) {
        // SAFETY: whole pixels lie within the source, and the stores are to the plane's elements.
        unsafe {
            let (dst, src) = (plane.dst.add(pixel * SIZE), plane.src.add(pixel * CHANNELS * SIZE));
            for line in 0..(CHANNELS * R::BYTES).div_ceil(CACHE_LINE) {
                prefetch(src.wrapping_add(ahead).wrapping_add(line * CACHE_LINE));
            }
            let mut inputs = [R::load_lanes(src, CHANNELS * LANE); CHANNELS];
            for (part, input) in inputs.iter_mut().enumerate() {
                *input = R::load_lanes(src.add(part * LANE), CHANNELS * LANE);
            }
            for (channel, picks) in picks.iter().enumerate() {
                if channel < kept {
                    combine(&inputs, picks).store(dst.add(channel * plane.rows.strides[DST]));
                }
            }
        }
    }
    for channel in (0..CHANNELS - 1).filter(|&channel| channel < kept) {
        let (dst, src) = plane.at(channel, plane.cols.len - 1);
        // SAFETY: an element of the plane.
        unsafe { move_bytes::<SIZE>(dst, src) };
    }
}
