//! Fetches the next tile while this one is streamed out. A transposing tile touches a few lines in each
//! of many pages, which is a pattern that the processor does not foresee.

use super::tiling::Tile;
use crate::kernels::movement::{Axis, CACHE_LINE, SRC, prefetch_far};

/// A tile's work is cut into this many slices, each with its share of the fetching: a burst of
/// prefetches would stall like the loads that it is meant to spare.
const SLICES: usize = 16;

/// The source's part of the next tile, as pieces that are each close together in memory.
#[derive(Debug, Clone, Copy, Default)]
pub struct Lookahead {
    start: *const u8,
    piece_bytes: usize,
    num_pieces: usize,
    step: usize,
}

impl Lookahead {
    /// For the tile of the source that starts at `data`, when tiles follow one another along loop `lead`.
    pub fn new(axes: &[Axis<2>], tile: &Tile, lead: usize, data: *const u8) -> Self {
        let axis = |index: usize| (tile.turns[index].len(), axes[index].strides[SRC]);
        let innermost = innermost_in_source(axes);
        let ((lead_len, lead_stride), (len, stride)) = (axis(lead), axis(innermost));
        if lead_stride == 0 || stride > CACHE_LINE {
            return Self::default();
        }
        let others = (0..axes.len()).filter(|&index| index != innermost).map(axis);
        let (num_pieces, step) = others.filter(|&(_, step)| step != 0).max().unwrap_or((1, 0));
        // Pieces that follow each other closely are a stream, which the processor foresees.
        if step <= CACHE_LINE.max(len * stride) {
            return Self::default();
        }
        let start = data.wrapping_add(lead_len * lead_stride);
        Self { start, piece_bytes: len * stride, num_pieces, step }
    }

    fn fetch(&self, slice: usize) {
        for piece in slice * self.num_pieces / SLICES..(slice + 1) * self.num_pieces / SLICES {
            for offset in (0..self.piece_bytes).step_by(CACHE_LINE) {
                prefetch_far(self.start.wrapping_add(piece * self.step + offset));
            }
        }
    }
}

/// Calls `work(start, len)` on slices of `0..len`, none empty, and fetches between them.
#[inline(always)]
pub fn in_slices(len: usize, lookahead: &Lookahead, mut work: impl FnMut(usize, usize)) {
    for slice in 0..SLICES {
        lookahead.fetch(slice);
        let (start, end) = (slice * len / SLICES, (slice + 1) * len / SLICES);
        if start < end {
            work(start, end - start);
        }
    }
}

/// The loop along which the source is closest together.
pub fn innermost_in_source(axes: &[Axis<2>]) -> usize {
    (0..axes.len()).min_by_key(|&axis| axes[axis].strides[SRC].wrapping_sub(1)).unwrap_or(0)
}
