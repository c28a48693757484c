//! Quicker loops for the common case of quantization: bytes, with one scale for a row.
//!
//! They give the bits of the general loops, and leave to those whatever they are not sure of. An input and
//! an output of different sizes are apart, so the last step may overlap the one before.

use super::{Rule, Scaling, Step};
use crate::kernels::caches::stores_ahead;
use crate::kernels::movement::{AHEAD, CACHE_LINE, prefetch_lines};
use crate::kernels::rows::NARROWED_BYTES;
use crate::kernels::simd::{Float, Mask, Pair, Simd, Vector};
use crate::kernels::steps::keep_rolled;
use crate::kernels::unaligned::Read;

/// Adding this to a magnitude below 2^22 rounds it to an integer, ties to even, and adds that to its bits.
pub const SHIFTER: f32 = 1.5 * (1 << 23) as f32;
/// With a zero point up to this, sums with `SHIFTER` are exact, and what is too large for it saturates anyway.
const MAX_ZERO_POINT: f32 = (1 << 20) as f32;
/// Between this and its inverse, a scale's remainders are normal numbers wherever they matter.
const MAX_DIVISOR: f32 = (1u64 << 60) as f32;

/// Runs `$body` for steps that cover `0..len`, of which the last may overlap the one before. The second
/// starts `$skew` elements early.
macro_rules! for_each_step {
    ($len:expr, $step:expr, $skew:expr, |$start:ident| $body:expr) => {{
        let (mut $start, mut advance, last) = (0, $step - $skew, $len - $step);
        loop {
            while $start <= last {
                $body;
                ($start, advance) = ($start + advance, $step);
                keep_rolled();
            }
            if $start == $len {
                break;
            }
            $start = last;
        }
    }};
}

/// Stores levels to which `SHIFTER` was added, plus `zero_point`, saturated.
///
/// # Safety
/// The step's bytes are writable.
#[inline(always)]
pub(super) unsafe fn store_step<S: Simd>(
    shifted: Step<S::F32>,
    zero_point: i32,
    output: *mut u8,
    rule: &Rule,
) {
    let bias = ((zero_point - i32::from(rule.flip)) as u32).wrapping_sub(SHIFTER.to_bits());
    let Pair(Pair(a, b), Pair(c, d)) = shifted.add_bits(Vector::with_bits(bias.into()));
    // SAFETY: the caller's promise.
    unsafe { S::store_bytes([a, b, c, d], rule.flip, output) }
}

#[inline(always)]
unsafe fn scale_and_zero_point([_, _, scale, zero_point]: [*mut u8; 4]) -> (f32, f32) {
    // SAFETY: the caller's promise.
    unsafe { (scale.cast_const().cast::<f32>().get(), zero_point.cast_const().cast::<f32>().get()) }
}

/// Returns how many elements it has done, which is 0 if the scale or the zero point does not suit it.
///
/// # Safety
/// `data` is a row of `len` elements, which is at least a step.
#[inline(always)]
pub(super) unsafe fn quantize_steps<S: Simd>(len: usize, data: [*mut u8; 4], rule: &Rule) -> usize {
    // Only a piece is tried without care, so that little is done twice.
    const PIECE: usize = 4096;
    // SAFETY: the caller's promise.
    let (scale, zero_point) = unsafe { scale_and_zero_point(data) };
    if zero_point.abs() > MAX_ZERO_POINT || !(1.0 / MAX_DIVISOR..MAX_DIVISOR).contains(&scale) {
        return 0;
    }
    let (multiplies, clamps) = (rule.scaling != Scaling::Divide, rule.greatest - rule.least < 255.0);
    let piece = if len < 2 * PIECE { len } else { PIECE };
    // SAFETY: as above.
    unsafe {
        let all_bits = match (multiplies, clamps) {
            (true, false) => quantize_row::<S, true, false, false>(piece, data, rule),
            (false, false) => quantize_row::<S, false, false, false>(piece, data, rule),
            (true, true) => quantize_row::<S, true, true, false>(piece, data, rule),
            (false, true) => quantize_row::<S, false, true, false>(piece, data, rule),
        };
        // A sum's bits rise with the quotient unless it is negative or NaN, which sets bit 31 or bit 29.
        if !(all_bits | all_bits.shift_left(2)).is_negative().any() {
            return piece;
        } else if multiplies {
            quantize_row::<S, true, true, true>(len, data, rule);
        } else {
            quantize_row::<S, false, true, true>(len, data, rule);
        }
    }
    len
}

/// Returns the bits that are set in any sum of a quotient and `SHIFTER`. Unless it is `CAREFUL`, its levels are wrong
/// for a NaN or a huge quotient.
#[inline(always)]
unsafe fn quantize_row<S: Simd, const MULTIPLIES: bool, const CLAMPS: bool, const CAREFUL: bool>(
    len: usize,
    data: [*mut u8; 4],
    rule: &Rule,
) -> S::F32 {
    // SAFETY: the caller's promise.
    let (scale, zero_point) = unsafe { scale_and_zero_point(data) };
    let reciprocal = if rule.scaling == Scaling::Multiply { scale } else { 1.0 / scale };
    let saturating = <Step<S::F32>>::splat(2.0 * MAX_ZERO_POINT / reciprocal);
    let (reciprocal, negated) = (Vector::splat(reciprocal), Vector::splat(-scale));
    let (least, greatest) =
        (rule.least as f32 - zero_point + SHIFTER, rule.greatest as f32 - zero_point + SHIFTER);
    let zero_point = (zero_point + SHIFTER).to_bits() as i32 - SHIFTER.to_bits() as i32;
    // Dynamic quantization has these rows in the cache already, so memory is free to bring the next batch.
    let ahead = if rule.scaling == Scaling::Multiply { NARROWED_BYTES } else { AHEAD };
    let mut all_bits = S::F32::splat(0.0);
    for_each_step!(len, <Step<S::F32>>::LANES, 0, |start| {
        prefetch_lines(data[1], start * size_of::<f32>() + ahead, size_of::<Step<S::F32>>());
        // SAFETY: the step lies in the row.
        let mut x = unsafe { <Step<S::F32>>::load(data[1].cast_const().cast::<f32>().add(start)) };
        if CAREFUL {
            x = Vector::select(x.eq(x), x, Vector::splat(0.0)).max(saturating.negate()).min(saturating);
        }
        let mut ratio = x * reciprocal;
        if !MULTIPLIES {
            // One correction by the remainder gives the correctly rounded quotient, sooner than a division.
            ratio = ratio.mul_add(negated, x).mul_add(reciprocal, ratio);
            // The divider would be idle, and with so few lanes it keeps up with half of the step.
            if S::F32::LANES == 8 {
                ratio.0 = x.0 / Vector::splat(scale);
            }
        }
        let mut shifted = ratio + Vector::splat(SHIFTER);
        all_bits = all_bits | (shifted.0.0 | shifted.0.1 | (shifted.1.0 | shifted.1.1));
        if CLAMPS {
            shifted = shifted.max(Vector::splat(least)).min(Vector::splat(greatest));
        }
        // SAFETY: as above.
        unsafe { store_step::<S>(shifted, zero_point, data[0].add(start), rule) };
    });
    all_bits
}

/// What [`shifted_levels`] gives for the level 0.
#[inline(always)]
pub(super) fn shifted_zero(rule: &Rule) -> f32 {
    SHIFTER + f32::from(rule.flip ^ 0x80)
}

/// A byte in the low bits of `SHIFTER` is added to it. An int8 first becomes a uint8 that is 128 more.
///
/// # Safety
/// The lanes are of fp32, and a byte for each is readable.
#[inline(always)]
pub(super) unsafe fn shifted_levels<V: Vector>(input: *const u8, rule: &Rule) -> V {
    let upper_bits = V::with_bits((SHIFTER.to_bits() | u32::from(rule.flip ^ 0x80)).into());
    let mut bytes = upper_bits;
    for lane in 0..V::LANES {
        // SAFETY: the caller's promise.
        bytes.lanes_mut()[lane] = Float::with_bits(unsafe { input.add(lane).read() }.into());
    }
    bytes ^ upper_bits
}

/// Returns false, and does nothing, if a result could be NaN.
///
/// # Safety
/// `data` is a row of `len` elements, which is at least a vector.
#[inline(always)]
pub(super) unsafe fn dequantize_steps<S: Simd>(
    len: usize,
    data: [*mut u8; 4],
    stream: bool,
    rule: &Rule,
) -> bool {
    // SAFETY: the caller's promise.
    let (scale, zero_point) = unsafe { scale_and_zero_point(data) };
    if zero_point.abs() > MAX_ZERO_POINT || !scale.is_finite() {
        return false;
    }
    let (lanes, zero, scale) =
        (S::F32::LANES, S::F32::splat(shifted_zero(rule) + zero_point), S::F32::splat(scale));
    let (output, ahead) = (data[0].cast::<f32>(), stores_ahead());
    macro_rules! reals {
        ($first:expr) => {
            (shifted_levels::<S::F32>(data[1].add($first), rule) - zero) * scale
        };
    }
    if len < 4 * lanes {
        // SAFETY: each vector lies in the row.
        for_each_step!(len, lanes, 0, |start| unsafe { reals!(start).store(output.add(start)) });
        return true;
    }
    let misalignment = |start: usize| output.wrapping_add(start).addr() % CACHE_LINE;
    let skew = if len >= 8 * lanes { misalignment(0) / size_of::<f32>() % (4 * lanes) } else { 0 };
    for_each_step!(len, 4 * lanes, skew, |start| {
        // A line that is written both through the cache and past it takes far longer, so the ends are not streamed.
        let streams = S::STREAMS
            && stream
            && misalignment(start) == 0
            && start >= 4 * lanes
            && start + 8 * lanes <= len;
        if S::FILLS_LINE && !stream && ahead != 0 {
            prefetch_lines(output.wrapping_add(start), ahead, 4 * size_of::<S::F32>());
        }
        // SAFETY: the step lies in the row.
        unsafe {
            let (low, high) = (
                Pair(reals!(start), reals!(start + lanes)),
                Pair(reals!(start + 2 * lanes), reals!(start + 3 * lanes)),
            );
            let step = Pair(low, high);
            if streams { step.stream(output.add(start)) } else { step.store(output.add(start)) }
        }
    });
    true
}
