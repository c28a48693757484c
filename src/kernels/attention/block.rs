//! Which keys of a block the rows of a tile see.

use std::ops::Range;

use super::operands::Row;
use super::widen::{Element, with_element};
use super::{BLOCK, Entry, MAX_LANES, MAX_ROWS, Matrices, Problem, Vectorized, low_bits, ones};
use crate::datatype::Datatype;
use crate::kernels::movement::prefetch_lines;
use crate::kernels::simd::{Mask, Simd, Vector};
use crate::kernels::steps::keep_rolled;

/// A mask below this hides its key. The second is for a row that the first leaves without any.
pub const FLOORS: [f32; 2] = [-1e38, f32::MIN];

/// The rules for a tile's rows. Neighbours that have the same position and mask share a view.
pub struct Views<'a> {
    problem: &'a Problem,
    rows: &'a [Row],
    /// A bit for the first row of each view.
    firsts: u64,
    pub of_row: [u8; MAX_ROWS],
    /// The keys that the length, causality and the window leave to some row, and to every row.
    pub reach: Range<usize>,
    common: Range<usize>,
    floor: f32,
}

impl<'a> Views<'a> {
    #[inline(always)]
    pub fn new(problem: &'a Problem, entry: &Entry, rows: &'a [Row], floor: f32) -> Self {
        let (mut firsts, mut of_row, mut count) = (0, [0; _], 0);
        let (mut last, mut least, mut greatest) = (None, usize::MAX, 0);
        let has_positions = problem.is_causal || problem.window != 0;
        for (index, &row) in rows.iter().enumerate() {
            let view = Some((
                entry.mask.as_ref().map_or(0, |mask| mask.offset(row)),
                if has_positions { row.query() } else { 0 },
            ));
            if view != last {
                (last, firsts, count) = (view, firsts | 1 << index, count + 1);
                (least, greatest) = (least.min(row.query()), greatest.max(row.query()));
            }
            of_row[index] = count - 1;
        }
        // Both ends of a query's reach only rise with its position.
        let [early, late] = [least, greatest].map(|query| problem.reach(entry.length, query));
        Self {
            problem,
            rows,
            firsts,
            of_row,
            reach: early.start..late.end,
            common: late.start..early.end,
            floor,
        }
    }
}

/// The keys of one block that some row sees. Only those are read.
pub struct Block {
    /// The block's first key, whether or not it is seen.
    pub start: usize,
    /// Bit `i` stands for key `start + i`, here and in `visible`.
    pub seen: u64,
    pub count: usize,
    /// Where the caches hold the seen keys. The last is repeated to the end.
    pub rows: [usize; BLOCK],
    /// For each view, unless every row sees all of `seen`.
    pub visible: [u64; MAX_ROWS],
    pub is_uniform: bool,
    /// Whether the mask adds anything but 0 to a score that is seen.
    pub has_bias: bool,
}

impl Block {
    pub const EMPTY: Self = Self {
        start: 0,
        seen: 0,
        count: 0,
        rows: [0; _],
        visible: [0; _],
        is_uniform: true,
        has_bias: false,
    };

    pub fn cache_rows(&self) -> &[usize] {
        &self.rows[..self.count]
    }

    /// The keys from the first that is seen to the last.
    pub fn span(&self) -> Range<usize> {
        self.start + self.seen.trailing_zeros() as usize
            ..self.start + BLOCK - self.seen.leading_zeros() as usize
    }

    /// Closes the gaps in a float for each key of the span.
    ///
    /// # Safety
    /// `floats` has those.
    pub unsafe fn compact(&self, floats: *mut f32) {
        if self.span().len() != self.count {
            for (to, from) in ones(self.seen >> self.seen.trailing_zeros()).enumerate() {
                // SAFETY: the caller's promise.
                unsafe { *floats.add(to) = *floats.add(from) };
            }
        }
    }
}

/// Finds the first block among `keys` in which a key is seen. If there is none, its count is 0.
pub struct FindBlock<'a> {
    pub entry: &'a Entry,
    pub views: &'a Views<'a>,
    /// From a multiple of `BLOCK`.
    pub keys: Range<usize>,
    pub block: *mut Block,
}

impl FindBlock<'_> {
    /// The keys that `count` entries of a mask leave, and those to whose scores they add something.
    #[inline(always)]
    unsafe fn read_mask<S: Simd, T: Element>(
        &self,
        from: *const u8,
        stride: usize,
        count: usize,
    ) -> (u64, u64) {
        let (lanes, zero, floor) = (S::F32::LANES, S::F32::constant(0.0), S::F32::splat(self.views.floor));
        let (mut hidden, mut zeros) = (0, 0);
        macro_rules! note {
            ($key:ident, $entries:expr) => {{
                // SAFETY: the mask has `count` entries here.
                let entries = unsafe { $entries };
                zeros |= u64::from(S::mask_bits(entries.eq(zero))) << $key;
                hidden |= u64::from(S::mask_bits(entries.lt(floor))) << $key;
            }};
        }
        if lanes > 1 && count == BLOCK && stride == size_of::<T>() {
            prefetch_lines(from, 2 * BLOCK * size_of::<T>(), BLOCK * size_of::<T>());
            if lanes < MAX_LANES {
                // Bits are slow to collect from short vectors, and most blocks are all of one kind.
                let (mut all_zero, mut all_hidden, mut any_zero) =
                    (zero.eq(zero), zero.eq(zero), zero.lt(zero));
                for vector in 0..BLOCK / lanes {
                    // SAFETY: as above.
                    let entries = unsafe { T::load::<S>(from.add(vector * lanes * stride)) };
                    (all_zero, any_zero) = (all_zero.and(entries.eq(zero)), any_zero.or(entries.eq(zero)));
                    all_hidden = all_hidden.and(entries.lt(floor));
                }
                if all_zero.all() {
                    return (if T::IS_LEVEL { 0 } else { u64::MAX }, 0);
                } else if T::IS_LEVEL && !any_zero.any() || !T::IS_LEVEL && all_hidden.all() {
                    return (if T::IS_LEVEL { u64::MAX } else { 0 }, 0);
                }
            }
            for vector in 0..BLOCK / lanes {
                let key = vector * lanes;
                note!(key, T::load::<S>(from.add(key * stride)));
            }
        } else if count >= lanes && stride == size_of::<T>() {
            // The last vector overlaps the one before.
            for vector in 0..count.div_ceil(lanes) {
                keep_rolled();
                let key = (vector * lanes).min(count - lanes);
                note!(key, T::load::<S>(from.add(key * stride)));
            }
        } else {
            for key in (0..count).step_by(lanes) {
                keep_rolled();
                note!(key, T::gather::<S>(from.add(key * stride), stride, lanes.min(count - key)));
            }
        }
        if T::IS_LEVEL { (!zeros, 0) } else { (!hidden, !zeros) }
    }

    #[inline(always)]
    unsafe fn look<S: Simd>(&self, start: usize, block: &mut Block) {
        let count = BLOCK.min(self.entry.length - start);
        let (mut seen, mut shared, mut biased) = (0, u64::MAX, 0);
        let is_common = self.views.common.start <= start && start + count <= self.views.common.end;
        if is_common && self.entry.mask.is_none() {
            (seen, shared) = (low_bits(count), low_bits(count));
        } else {
            let (mut last_offset, mut unmasked, mut nonzero) = (usize::MAX, u64::MAX, 0);
            for (first, visible) in ones(self.views.firsts).zip(&mut block.visible) {
                let row = self.views.rows[first];
                *visible = low_bits(count);
                if !is_common {
                    let keys = self.views.problem.reach(self.entry.length, row.query());
                    let below = |key: usize| low_bits(key.saturating_sub(start).min(count));
                    *visible = below(keys.end) & !below(keys.start);
                }
                if let Some(mask @ Matrices { datatype, column, .. }) = &self.entry.mask
                    && *visible != 0
                    && mask.offset(row) != last_offset
                {
                    let from = mask.at(0, 0, start).wrapping_add(mask.offset(row));
                    // SAFETY: the mask has an entry for each key.
                    (unmasked, nonzero) =
                        unsafe { with_element!(datatype, T => self.read_mask::<S, T>(from, *column, count)) };
                    last_offset = mask.offset(row);
                }
                *visible &= unmasked;
                (seen, shared, biased) = (seen | *visible, shared & *visible, biased | *visible & nonzero);
            }
        }
        (block.start, block.seen, block.count) = (start, seen, seen.count_ones() as usize);
        (block.is_uniform, block.has_bias) = (shared == seen, biased != 0);
    }

    #[inline(always)]
    unsafe fn list_rows(&self, block: &mut Block) {
        let span = block.span();
        if span.len() == block.count {
            for (index, row) in block.rows.iter_mut().enumerate() {
                *row = (span.start + index).min(span.end - 1);
            }
        } else {
            block.rows.fill(span.end - 1);
            for (row, key) in block.rows.iter_mut().zip(ones(block.seen)) {
                *row = block.start + key;
            }
        }
        if self.entry.slots.is_some() {
            let entry = *self.entry;
            for row in &mut block.rows {
                // SAFETY: a key that is seen is below the length.
                *row = unsafe { entry.cache_row(*row) };
            }
        }
    }
}

impl Vectorized for FindBlock<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&self) {
        // SAFETY: the block is the caller's to write, and the keys in reach are below the length.
        unsafe {
            let (block, reach) = (&mut *self.block, &self.views.reach);
            let mut start = self.keys.start.max(reach.start / BLOCK * BLOCK);
            block.count = 0;
            while start < self.keys.end.min(reach.end) {
                self.look::<S>(start, block);
                if block.count != 0 {
                    return self.list_rows(block);
                }
                start += BLOCK;
            }
        }
    }
}
