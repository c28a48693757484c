//! Taking a tile's rows through the blocks of keys, to their results.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::ahead::Ahead;
use super::block::{Block, FLOORS, FindBlock, Views};
use super::finish::Finish;
use super::operands::Row;
use super::softmax::{Factors, Fold, FoldSums, GAIN, NO_MAXIMUM};
use super::workspace::Workspace;
use super::{BLOCK, Entry, Geometry, MAX_LANES, MAX_ROWS, Problem, Totals, Vectorized, low_bits, ones};
use crate::datatype::Datatype;

/// The bytes of the first keys and values that are fetched while the queries are read.
const FIRST_FETCH: usize = 16 << 10;

type Rows = ArrayVec<Row, MAX_ROWS>;

/// Consecutive rows of an entry, at most `Geometry::rows`. They are numbered by key head, then by query, and then
/// by head, so that a tile reads few key heads and spans few positions.
///
/// Its methods are unsafe because the entry must be as its type says, `workspace` must be the thread's own
/// memory for `Workspace::new`, and that and all totals must be aligned to 64.
pub struct Tile<'a> {
    pub problem: &'a Problem,
    pub geometry: &'a Geometry,
    pub entry: &'a Entry,
    pub rows: Range<usize>,
    pub workspace: *mut f32,
}

/// Some of a tile's rows, under one reading of the mask.
pub(super) struct Pass<'a> {
    pub tile: &'a Tile<'a>,
    pub space: Workspace,
    pub rows: &'a [Row],
    pub key_heads: Range<usize>,
    /// A bit for the last row of each key head.
    pub head_ends: u64,
    pub views: Views<'a>,
    is_wide: bool,
}

/// The rows of a pass that have no result yet, as bits.
#[derive(Default)]
struct Left {
    /// They see no key.
    blind: u64,
    /// They came out as no finite number.
    spoiled: u64,
}

impl Tile<'_> {
    #[inline(always)]
    fn list_rows(&self, rows: &mut Rows) {
        let (&Problem { group, queries, .. }, first) = (self.problem, self.rows.start);
        let (mut key_head, mut query, mut member) =
            (first / group / queries, first / group % queries, first % group);
        for _ in self.rows.clone() {
            rows.push(Row::new(key_head * group + member, query));
            member += 1;
            if member == group {
                (member, query) = (0, query + 1);
            }
            if query == queries {
                (query, key_head) = (0, key_head + 1);
            }
        }
    }

    /// Writes the rows' results.
    ///
    /// # Safety
    /// See the type.
    pub unsafe fn attend(&self) {
        let (lanes, mut all) = (self.geometry.lanes, Rows::new());
        self.list_rows(&mut all);
        // A few rows past a whole number of vectors are not worth another.
        let spare = all.len() % lanes;
        let is_split = all.len() > lanes && spare <= lanes / 4 && self.is_one_key_head(&all);
        let (first, second) = all.split_at(all.len() - if is_split { spare } else { 0 });
        for rows in [first, second].into_iter().filter(|rows| !rows.is_empty()) {
            // SAFETY: the caller's promise.
            unsafe { self.settle(rows, self.try_rows(rows, FLOORS[0])) };
        }
    }

    /// Gives each of the blocks its own totals, `stride` bytes apart, for `fold` to take in order.
    ///
    /// # Safety
    /// See the type.
    #[inline(never)]
    pub unsafe fn sum_blocks(&self, blocks: Range<usize>, partials: *mut u8, stride: usize) {
        let mut rows = Rows::new();
        self.list_rows(&mut rows);
        let pass = Pass::new(self, &rows, FLOORS[0], false);
        let partial = |block: usize| Totals(partials.wrapping_add((block - blocks.start) * stride).cast());
        // SAFETY: the caller's promise.
        unsafe {
            blocks.clone().for_each(|block| *partial(block).seeing() = 0);
            pass.sum(blocks.start * BLOCK..blocks.end * BLOCK, &|block| {
                pass.clear(partial(block));
                partial(block)
            });
        }
    }

    /// Takes what `sum_blocks` made into the totals. These start afresh with the first blocks, and the last ones
    /// give the results.
    ///
    /// # Safety
    /// See the type.
    pub unsafe fn fold(
        &self,
        totals: Totals,
        partials: impl Iterator<Item = Totals>,
        is_first: bool,
        is_last: bool,
    ) {
        let mut rows = Rows::new();
        self.list_rows(&mut rows);
        // SAFETY: the caller's promise.
        unsafe { self.settle(&rows, self.try_fold(&rows, totals, partials, is_first, is_last)) };
    }

    #[inline(never)]
    unsafe fn try_fold(
        &self,
        rows: &[Row],
        totals: Totals,
        partials: impl Iterator<Item = Totals>,
        is_first: bool,
        is_last: bool,
    ) -> Left {
        let (pass, factors) = (Pass::new(self, rows, FLOORS[0], false), &mut { Factors::ZEROS });
        let (rows, pitch) = (rows.len(), self.geometry.value_pitch);
        // SAFETY: the conditions of the type.
        unsafe {
            if is_first {
                pass.clear(totals);
            }
            for partial in partials.filter(|partial| *partial.seeing() != 0) {
                *totals.seeing() |= *partial.seeing();
                Fold { totals, maxima: partial.maxima(), weights: partial.weights(), rows, factors }.launch();
                FoldSums { totals: totals.sums(), block: partial.sums(), rows, pitch, factors }.launch();
            }
            if is_last { pass.finish(totals) } else { Left::default() }
        }
    }

    fn is_one_key_head(&self, rows: &[Row]) -> bool {
        rows[0].head() / self.problem.group == rows[rows.len() - 1].head() / self.problem.group
    }

    #[inline(never)]
    unsafe fn try_rows(&self, rows: &[Row], floor: f32) -> Left {
        let pass =
            Pass::new(self, rows, floor, !self.geometry.is_narrow(rows.len()) && self.is_one_key_head(rows));
        let totals = pass.space.totals;
        // SAFETY: the conditions of the type.
        unsafe {
            pass.clear(totals);
            pass.sum(0..self.entry.length, &|_| totals);
            pass.finish(totals)
        }
    }

    /// Gives a result to the rows that a pass with the first floor has left.
    unsafe fn settle(&self, rows: &[Row], left: Left) {
        // SAFETY: the conditions of the type.
        unsafe {
            ones(left.spoiled).for_each(|index| self.mend(rows[index], FLOORS[0], rows.len() == 1));
            let may_be_faint =
                self.entry.mask.is_some_and(|mask| matches!(mask.datatype, Datatype::Fp32 | Datatype::Bf16));
            let mut blind = left.blind;
            while blind != 0 {
                let first = blind.trailing_zeros() as usize;
                let run = &rows[first..first + (blind >> first).trailing_ones() as usize];
                let all = Left { blind: low_bits(run.len()), spoiled: 0 };
                let left = if may_be_faint { self.try_rows(run, FLOORS[1]) } else { all };
                ones(left.spoiled).for_each(|index| self.mend(run[index], FLOORS[1], run.len() == 1));
                if left.blind != 0 {
                    self.workspace.write_bytes(0, self.geometry.value_pitch);
                    ones(left.blind).for_each(|index| self.write(run[index], self.workspace));
                }
                blind &= !low_bits(first + run.len());
            }
        }
    }

    /// Among others, a row may have multiplied its weight of 0 by a hidden value that is not finite. Alone, it
    /// reads only what it sees.
    #[cold]
    unsafe fn mend(&self, row: Row, floor: f32, was_alone: bool) {
        // SAFETY: the conditions of the type.
        unsafe {
            if was_alone || self.try_rows(&[row], floor).spoiled != 0 {
                self.mend_in_double(row, floor);
            }
        }
    }

    #[inline(never)]
    unsafe fn mend_in_double(&self, row: Row, floor: f32) {
        // SAFETY: the conditions of the type.
        unsafe { self.write(row, Pass::new(self, &[row], floor, false).in_double(&mut { Block::EMPTY })) };
    }

    unsafe fn write(&self, row: Row, result: *const f32) {
        let (output, width, one) = (&self.entry.output, self.problem.value_width, &1.0f32);
        let finish = Finish {
            output,
            width,
            rows: &[row],
            chosen: 1,
            sums: result,
            pitch: 0,
            factors: one,
            weights: one,
            is_final: true,
        };
        // SAFETY: the caller passes a padded row.
        unsafe { finish.launch() };
    }
}

impl<'a> Pass<'a> {
    #[inline(always)]
    fn new(tile: &'a Tile, rows: &'a [Row], floor: f32, is_wide: bool) -> Self {
        let (group, last) = (tile.problem.group, rows.len() - 1);
        let key_heads = rows[0].head() / group..rows[last].head() / group + 1;
        let (mut head_ends, mut next_head) = (1 << last, (key_heads.start + 1) * group);
        for (index, row) in rows.iter().enumerate() {
            if row.head() >= next_head {
                (head_ends, next_head) = (head_ends | 1 << (index - 1), next_head + group);
            }
        }
        let (space, views) = (
            Workspace::new(tile.geometry, tile.workspace),
            Views::new(tile.problem, tile.entry, rows, floor),
        );
        Self { tile, space, rows, key_heads, head_ends, views, is_wide }
    }

    unsafe fn clear(&self, totals: Totals) {
        let rows = if self.is_wide { self.pitch() } else { self.rows.len() };
        // SAFETY: the totals have room for the pass's rows.
        unsafe {
            for row in (0..rows).step_by(MAX_LANES) {
                *totals.maxima().add(row).cast() = [NO_MAXIMUM; MAX_LANES];
                *totals.weights().add(row).cast() = [0.0f32; MAX_LANES];
            }
            *totals.seeing() = 0;
            totals.sums().write_bytes(0, rows * self.tile.geometry.value_pitch);
        }
    }

    /// Folds each block among `keys` into the totals that `totals_of` gives for its number.
    #[inline(never)]
    unsafe fn sum(&self, keys: Range<usize>, totals_of: &dyn Fn(usize) -> Totals) {
        let (problem, entry, views, rows) =
            (self.tile.problem, self.tile.entry, &self.views, self.rows.len());
        let (block, factors) = (&mut { Block::EMPTY }, &mut { Factors::ZEROS });
        // SAFETY: the conditions of the tile.
        unsafe {
            FindBlock { entry, views, keys: keys.clone(), block }.launch();
            if block.count == 0 {
                return;
            }
            let ahead =
                &mut Ahead::new(problem, entry, self.key_heads.clone(), self.space.prefetch_list(rows));
            ahead.restart(block.span());
            ahead.fetch(FIRST_FETCH);
            if self.is_wide {
                self.load_wide_queries()
            } else {
                self.load_narrow_queries()
            }
            while block.count != 0 {
                let totals = totals_of(block.start / BLOCK);
                *totals.seeing() |= self.seeing(block);
                let next = block.start + BLOCK;
                let likely = next..keys.end.min(views.reach.end).min(next + BLOCK);

                ahead.restart(likely);
                if self.is_wide {
                    self.weigh_wide(block, ahead, factors)
                } else {
                    self.weigh_narrow(block, ahead, factors)
                }
                let own = &raw mut *factors;
                let (maxima, weights) = ((&raw const (*own).totals).cast(), (&raw const (*own).block).cast());
                Fold { totals, maxima, weights, rows, factors: own }.launch();
                if self.is_wide {
                    self.sum_wide(block, ahead, factors)
                } else {
                    self.sum_narrow(block, ahead, factors, totals)
                }
                FindBlock { entry, views, keys: next..keys.end, block }.launch();
            }
        }
    }

    /// The rows that see a key of the block.
    fn seeing(&self, block: &Block) -> u64 {
        if block.is_uniform {
            return low_bits(self.rows.len());
        }
        let views = self.views.of_row[..self.rows.len()].iter().rev();
        views.fold(0, |bits, &view| bits << 1 | u64::from(block.visible[usize::from(view)] != 0))
    }

    #[inline(never)]
    unsafe fn finish(&self, totals: Totals) -> Left {
        let (entry, rows) = (self.tile.entry, self.rows);
        let mut factors = Factors { totals: [1.0; _], block: [GAIN as f32; _] };
        // SAFETY: the conditions of the tile.
        unsafe {
            let mut seeing = *totals.seeing();
            let blind = !seeing & low_bits(rows.len());
            // Scores that all overflowed to -infinity leave no weight, which a sink would hide.
            let weightless = ones(seeing)
                .filter(|&row| *totals.weights().add(row) == 0.0)
                .fold(0, |bits, row| bits | 1 << row);
            seeing &= !weightless;
            if let Some(sinks) = &entry.sinks {
                for (maximum, row) in factors.totals.iter_mut().zip(rows) {
                    *maximum = sinks.read(sinks.at(row.head(), 0, 0));
                }
                let own = &raw mut factors;
                let (maxima, weights) = ((&raw const (*own).totals).cast(), (&raw const (*own).block).cast());
                Fold { totals, maxima, weights, rows: rows.len(), factors: own }.launch();
            }
            let finish = Finish {
                output: &entry.output,
                width: self.tile.problem.value_width,
                rows,
                chosen: seeing,
                sums: if self.is_wide { self.wide_sums() } else { totals.sums() },
                pitch: self.tile.geometry.value_pitch,
                factors: factors.totals.as_ptr(),
                weights: totals.weights(),
                is_final: false,
            };
            Left { blind, spoiled: finish.launch() | weightless }
        }
    }
}
