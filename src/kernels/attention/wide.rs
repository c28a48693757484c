//! A tile of many rows of one key head. The lanes are rows, and each number of a key or a value is broadcast.

use std::ops::Range;

use super::ahead::Ahead;
use super::block::{Block, Views};
use super::softmax::{Cap, Factors, NO_MAXIMUM, weigh};
use super::tile::Pass;
use super::widen::{Transpose, Widen};
use super::workspace::STAGE;
use super::{BLOCK, CHAIN, MAX_LANES, MAX_ROWS, Matrices, Operand, Vectorized};
use crate::kernels::simd::{Simd, Vector};
use crate::kernels::steps::keep_portable_rolled;

/// Keys are staged a few at a time in long rows, and values all at once in short ones.
const STAGED_KEYS: usize = 8;
const KEY_PITCH: usize = STAGE / STAGED_KEYS;
const VALUE_PITCH: usize = STAGE / BLOCK;

/// `results[i][lane]` from the sum over `k` of `stage[i][k] * factors[k][lane]`, or of `stage[k][i]` for values.
/// The rows of both matrices are `pitch` floats, a whole number of vectors.
struct Product<'a, const OF_VALUES: bool> {
    stage: *const f32,
    factors: *const f32,
    results: *mut f32,
    pitch: usize,
    /// The range of `i`. The stage and the results have room to round it up to 8.
    count: usize,
    /// The range of `k`.
    depth: usize,
    /// For scores: whether the results hold earlier columns' sums.
    continues: bool,
    /// For values: how the sums are folded into the results.
    fold: &'a Factors,
}

impl<const OF_VALUES: bool> Product<'_, OF_VALUES> {
    /// `M` results of `N` vectors, held in registers.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "indices keep the arrays in registers")]
    unsafe fn in_registers<S: Simd, const M: usize, const N: usize>(&self, first: usize, lane: usize) {
        let (across, along) = if OF_VALUES { (1, VALUE_PITCH) } else { (KEY_PITCH, 1) };
        // How many values of `k`, and of `i`, one load from the stage serves.
        let (deep, broad) = match (S::MULTIPLIES_BY_LANE, OF_VALUES) {
            (false, _) => (1, 1),
            (true, false) => (4, 1),
            (true, true) => (1, 4),
        };
        let (lanes, zero) = (S::F32::LANES, S::F32::constant(0.0));
        let (pitch, depth, mut done) = (self.pitch, self.depth, 0);
        // SAFETY: the fields' conditions.
        unsafe {
            let results = self.results.add(first * pitch + lane);
            let (mut stage, mut factors) = (self.stage.add(first * across), self.factors.add(lane));
            loop {
                let (mut sums, length) =
                    ([[zero; N]; M], if OF_VALUES { depth } else { CHAIN.min(depth - done) });
                // The last columns take zeros with them, from the padding of both matrices.
                for _ in 0..length.div_ceil(deep) {
                    keep_portable_rolled::<S>();
                    let mut vectors = [[zero; N]; 4];
                    for k in 0..deep {
                        for v in 0..N {
                            vectors[k][v] = S::F32::load(factors.add(k * pitch + v * lanes));
                        }
                    }
                    let mut loaded = zero;
                    for i in 0..M {
                        if M == 4 && deep == 1 {
                            // With no register to spare, a load that the compiler moved up would spill a sum.
                            std::hint::black_box(());
                        }
                        if i % broad == 0 {
                            loaded = S::load_lanes(stage.add(i * across));
                        }
                        for k in 0..deep {
                            let number = S::splat_lane(loaded, k + i % broad);
                            for v in 0..N {
                                sums[i][v] = number.mul_add(vectors[k][v], sums[i][v]);
                            }
                        }
                    }
                    (stage, factors) = (stage.wrapping_add(deep * along), factors.wrapping_add(deep * pitch));
                }
                if OF_VALUES || self.continues || done != 0 {
                    for v in 0..N {
                        let at = lane + v * lanes;
                        let fold = [
                            S::F32::load(self.fold.totals.as_ptr().add(at)),
                            S::F32::load(self.fold.block.as_ptr().add(at)),
                        ];
                        for i in 0..M {
                            let old = S::F32::load(results.add(i * pitch + v * lanes));
                            sums[i][v] = if OF_VALUES {
                                Factors::apply(old, sums[i][v], fold)
                            } else {
                                old + sums[i][v]
                            };
                        }
                    }
                }
                for i in 0..M {
                    for v in 0..N {
                        sums[i][v].store(results.add(i * pitch + v * lanes));
                    }
                }
                done += length;
                if done == depth {
                    return;
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn vectors<S: Simd, const N: usize>(&self, lane: usize) {
        let mut first = 0;
        // SAFETY: the fields' conditions.
        unsafe {
            while first < self.count {
                if !OF_VALUES && self.count - first <= 2 {
                    return self.in_registers::<S, 2, N>(first, lane);
                } else if const { 8 * N + N < S::REGISTERS && (OF_VALUES || !S::MULTIPLIES_BY_LANE) } {
                    self.in_registers::<S, 8, N>(first, lane);
                    first += 8;
                } else {
                    self.in_registers::<S, 4, N>(first, lane);
                    first += 4;
                }
            }
        }
    }
}

impl<const OF_VALUES: bool> Vectorized for Product<'_, OF_VALUES> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&self) {
        let mut lane = 0;
        while lane < self.pitch {
            let left = (self.pitch - lane) / S::F32::LANES;
            let taken = if left == 4 { 2 } else { left.min(3) };
            // SAFETY: the fields' conditions.
            unsafe {
                match taken {
                    1 => self.vectors::<S, 1>(lane),
                    2 => self.vectors::<S, 2>(lane),
                    _ => self.vectors::<S, 3>(lane),
                }
            }
            lane += taken * S::F32::LANES;
        }
    }
}

/// Turns the scores of a block, in rows of `pitch` floats, into weights.
struct Weigh<'a> {
    scores: *mut f32,
    pitch: usize,
    block: &'a Block,
    views: &'a Views<'a>,
    /// Gets the maxima and the sums.
    factors: *mut Factors,
}

impl Weigh<'_> {
    #[inline(always)]
    unsafe fn hide<V: Vector<Scalar = f32>>(&self) {
        let mut words = [[0u32; MAX_ROWS]; 2];
        for (row, &view) in self.views.of_row.iter().enumerate() {
            let visible = self.block.visible[usize::from(view)];
            (words[0][row], words[1][row]) = (visible as u32, (visible >> 32) as u32);
        }
        for (index, key) in super::ones(self.block.seen).enumerate() {
            for lane in (0..self.pitch).step_by(V::LANES) {
                // SAFETY: there is a word for each lane, and a row of scores for each key that is seen.
                unsafe {
                    let word = V::load(words[key / 32 % 2].as_ptr().add(lane).cast::<f32>());
                    let is_visible = word.shift_left(31 - key as u32 % 32).is_negative();
                    let score = self.scores.add(index * self.pitch + lane);
                    V::select(is_visible, V::load(score), V::splat(f32::NEG_INFINITY)).store(score);
                }
            }
        }
    }
}

impl Vectorized for Weigh<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&self) {
        let (pitch, count) = (self.pitch, self.block.count);
        // SAFETY: the fields' conditions.
        unsafe {
            if !self.block.is_uniform {
                self.hide::<S::F32>();
            }
            for lane in (0..pitch).step_by(S::F32::LANES) {
                let (scores, mut maxima) = (self.scores.add(lane), [S::F32::splat(NO_MAXIMUM); 4]);
                for first in (0..count / 4).map(|four| 4 * four) {
                    for (key, maximum) in maxima.iter_mut().enumerate() {
                        *maximum = S::F32::load(scores.add((first + key) * pitch)).max(*maximum);
                    }
                }
                let mut maximum = maxima[0].max(maxima[1]).max(maxima[2].max(maxima[3]));
                for key in count / 4 * 4..count {
                    maximum = S::F32::load(scores.add(key * pitch)).max(maximum);
                }
                let sum = weigh(scores, pitch, count, maximum);
                maximum.store((&raw mut (*self.factors).totals).cast::<f32>().add(lane));
                sum.store((&raw mut (*self.factors).block).cast::<f32>().add(lane));
            }
        }
    }
}

impl Pass<'_> {
    /// The floats in a row of the wide workspace.
    pub(super) fn pitch(&self) -> usize {
        self.rows.len().next_multiple_of(self.tile.geometry.lanes)
    }

    /// Stages up to `BLOCK` columns of the query or the mask for a vector of rows, of which the last is repeated.
    unsafe fn stage_rows(&self, matrices: &Matrices, first: usize, columns: Range<usize>) {
        let (lanes, mut offsets) = (self.tile.geometry.lanes, [0; MAX_LANES]);
        for (lane, offset) in offsets[..lanes].iter_mut().enumerate() {
            *offset = matrices.offset(self.rows[(first + lane).min(self.rows.len() - 1)]);
        }
        let (operand, to) = (&Operand::by_offset(*matrices), self.space.stage);
        // SAFETY: the caller passes columns that the rows have, and the stage holds them.
        unsafe { Widen { operand, head: 0, rows: &offsets[..lanes], columns, to, pitch: BLOCK }.launch() };
    }

    /// From the stage's rows to lanes.
    unsafe fn unstage_rows(&self, columns: usize, to: *mut f32, factor: f32, adds: bool) {
        let (from, to_pitch, rows) = (self.space.stage, self.pitch(), self.tile.geometry.lanes);
        // SAFETY: the stage's rows are padded to whole vectors, and the caller has room for as many columns.
        unsafe { Transpose { from, from_pitch: BLOCK, to, to_pitch, rows, columns, factor, adds }.launch() };
    }

    #[inline(never)]
    pub(super) unsafe fn load_wide_queries(&self) {
        let (problem, pitch) = (self.tile.problem, self.pitch());
        for first in (0..pitch).step_by(self.tile.geometry.lanes) {
            for column in (0..problem.width).step_by(BLOCK) {
                let columns = column..problem.width.min(column + BLOCK);
                // SAFETY: the entry has these queries, and the workspace has room for them, padded.
                unsafe {
                    self.stage_rows(&self.tile.entry.query, first, columns.clone());
                    self.unstage_rows(
                        columns.len(),
                        self.space.queries.add(column * pitch + first),
                        problem.scale,
                        false,
                    );
                }
            }
        }
    }

    #[inline(never)]
    pub(super) unsafe fn weigh_wide(&self, block: &Block, ahead: &mut Ahead, factors: &mut Factors) {
        let (problem, entry, space, pitch) = (self.tile.problem, self.tile.entry, self.space, self.pitch());
        let (head, bytes) = (self.key_heads.start, problem.width * entry.key.elements.datatype.size());
        // SAFETY: the block's rows are the cache's, and the workspace was laid out for this pitch.
        unsafe {
            for first in (0..block.count).step_by(STAGED_KEYS) {
                for column in (0..problem.width.max(1)).step_by(KEY_PITCH) {
                    let (rows, columns) = (
                        &block.rows[first..first + STAGED_KEYS],
                        column..problem.width.min(column + KEY_PITCH),
                    );
                    let (depth, stage) = (columns.len(), space.stage);
                    Widen { operand: &entry.key, head, rows, columns, to: stage, pitch: KEY_PITCH }.launch();
                    ahead.fetch(if column == 0 { STAGED_KEYS * bytes } else { 0 });
                    Product::<false> {
                        stage,
                        factors: space.queries.add(column * pitch),
                        results: space.scores.add(first * pitch),
                        pitch,
                        count: STAGED_KEYS.min(block.count - first),
                        depth,
                        continues: column != 0,
                        fold: factors,
                    }
                    .launch();
                }
            }
            if problem.cap != 0.0 {
                Cap { scores: space.scores, count: block.count * pitch, cap: problem.cap }.launch();
            }
            if let Some(mask) = entry.mask.as_ref().filter(|_| block.has_bias) {
                for first in (0..pitch).step_by(self.tile.geometry.lanes) {
                    self.stage_rows(mask, first, block.span());
                    (0..self.tile.geometry.lanes)
                        .for_each(|lane| block.compact(space.stage.add(lane * BLOCK)));
                    self.unstage_rows(block.count, space.scores.add(first), 1.0, true);
                }
            }
            Weigh { scores: space.scores, pitch, block, views: &self.views, factors }.launch();
        }
    }

    #[inline(never)]
    pub(super) unsafe fn sum_wide(&self, block: &Block, ahead: &mut Ahead, factors: &Factors) {
        let (problem, entry, space, pitch) = (self.tile.problem, self.tile.entry, self.space, self.pitch());
        for column in (0..problem.value_width).step_by(VALUE_PITCH) {
            let (rows, columns) = (block.cache_rows(), column..problem.value_width.min(column + VALUE_PITCH));
            let (head, count, stage) = (self.key_heads.start, columns.len(), space.stage);
            // SAFETY: as in `weigh_wide`.
            unsafe {
                Widen { operand: &entry.value, head, rows, columns, to: stage, pitch: VALUE_PITCH }.launch();
                ahead.fetch(STAGE * entry.value.elements.datatype.size());
                let (results, depth) = (space.totals.sums().add(column * pitch), block.count);
                Product::<true> {
                    stage,
                    factors: space.scores,
                    results,
                    pitch,
                    count,
                    depth,
                    continues: false,
                    fold: factors,
                }
                .launch();
            }
        }
    }

    /// The sums with the rows first, in the place of the queries.
    pub(super) unsafe fn wide_sums(&self) -> *mut f32 {
        let (from, to, to_pitch) =
            (self.space.totals.sums(), self.space.queries, self.tile.geometry.value_pitch);
        let (from_pitch, columns) = (self.pitch(), self.pitch());
        // SAFETY: both have room for the padded rows and the padded width.
        unsafe {
            Transpose { from, from_pitch, to, to_pitch, rows: to_pitch, columns, factor: 1.0, adds: false }
                .launch()
        };
        to
    }
}
