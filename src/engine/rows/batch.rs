//! Batches of rows, the passes over them, and how threads share both.

use std::cell::Cell;
use std::ops::Range;

use super::nest::{Nest, RESULT, Rows, Y};
use super::plan::{MAX_SEGMENTS, Needs, Plan, SHARED_BYTES};
use super::worker::{Band, Pass, Worker, with_stack};
use crate::datatype::Datatype;
use crate::engine::split::{is_small, spread};
use crate::kernels::rows::{Key, Loop, Table};
use crate::threadpool::Pool;

/// The fewest tiles in a segment of a cumulative sum.
const MIN_SEGMENT_TILES: usize = 8;

/// Where a pass takes its elements from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    X,
    /// What the pass before wrote: see [`Batch::keeps_y`].
    Y,
}

impl Rows<'_> {
    /// Calls `work` on batches that together have each row once, perhaps on several threads at once.
    pub fn for_each_batch(&self, needs: Needs, pool: Pool, work: &(dyn Fn(&Batch) + Sync)) {
        let mut nest = Nest::empty();
        nest.describe(self);
        if nest.num_rows == 0 {
            return;
        }
        let (count, cost) = (nest.num_rows * nest.len.max(1), usize::from(needs.cost));
        let num_threads = if is_small(count, cost) { 1 } else { pool.num_threads() };
        let plan = &Plan::new(&mut nest, needs, num_threads);
        let inner = plan.nest.across[0].len;
        let (bands, num_batches) = if plan.width == plan.nest.num_rows {
            (1, 1)
        } else {
            (inner.div_ceil(plan.width), inner.div_ceil(plan.width) * (plan.nest.num_rows / inner))
        };
        let run = |batches: Range<usize>, cells: &[Cell<f64>], crew: Crew| {
            for index in batches {
                let (outer, band) = if index < bands { (0, index) } else { (index / bands, index % bands) };
                let (first, num_rows) = (band * plan.width, plan.width.min(inner - band * plan.width));
                let band = Band { origin: plan.nest.origin(first, outer), num_rows };
                work(&Batch { plan, band, table: Table { cells, pitch: plan.pitch, num_rows }, crew });
            }
        };
        let run_alone = |batches: Range<usize>| {
            Worker::with(plan, |worker| run(batches.clone(), worker.table(0).cells, Crew::Alone(worker)));
        };
        if num_threads == 1 {
            run_alone(0..num_batches);
        } else if plan.max_pieces == 0 {
            // SAFETY: batches write different elements, and each thread has a scratch of its own.
            unsafe { spread(pool, num_batches, count, cost, &run_alone) };
        } else {
            let len = plan.num_shared_fields() * plan.pitch;
            with_stack::<SHARED_BYTES>(len, &|cells, _| run(0..num_batches, cells, Crew::Shared(pool)));
        }
    }
}

#[derive(Clone, Copy)]
enum Crew<'a> {
    Alone(&'a Worker<'a>),
    /// The threads take pieces of the rows, each with a worker of its own.
    Shared(Pool),
}

/// Some rows, with a table of args for the loops and one of their totals.
pub struct Batch<'a> {
    plan: &'a Plan<'a>,
    band: Band,
    table: Table<'a>,
    crew: Crew<'a>,
}

impl<'a> Batch<'a> {
    /// The elements in each row.
    #[inline(always)]
    pub fn row_len(&self) -> usize {
        self.plan.nest.len
    }

    #[inline(always)]
    pub fn args(&self) -> Table<'a> {
        self.table
    }

    /// The totals at a level of the pairwise merge, or of a piece.
    #[inline(always)]
    fn totals<'b>(&self, table: Table<'b>, index: usize) -> Table<'b> {
        table.skip(usize::from(self.plan.needs.num_args) + index * usize::from(self.plan.needs.num_totals))
    }

    /// Whether what `fold_into_y` writes is there for the next pass, at full precision.
    #[inline(always)]
    pub fn keeps_y(&self) -> bool {
        self.plan.num_tiles == 1 || self.plan.is_direct(Y)
    }

    /// The totals of each row. The loops run in turn on each tile, and the last one's merge joins the tiles.
    #[inline(always)]
    pub fn fold(&self, loops: &[&Loop], key: Key) -> Table<'a> {
        self.fold_pass(&Pass { loops, key, source: Source::X, writes: false, is_last: false })
    }

    /// As `fold`, for a loop that writes its terms to y.
    #[inline(always)]
    pub fn fold_into_y(&self, code: &Loop) -> Table<'a> {
        self.fold_pass(&Pass {
            loops: &[code],
            key: Key::default(),
            source: Source::X,
            writes: true,
            is_last: false,
        })
    }

    /// Computes y by loops of which each takes what the one before gave. Their totals are dropped.
    pub fn map(&self, loops: &[&Loop], source: Source) {
        assert!(source == Source::X || self.keeps_y());
        let pass = &Pass { loops, key: Key::default(), source, writes: true, is_last: true };
        self.for_each_piece(self.plan.num_tiles, |worker, tile| {
            worker.run(pass, &self.band, tile, self.args(), self.totals(worker.table(self.band.num_rows), 0));
        });
    }

    /// Computes y by a cumulative loop. A row is cut into segments by its length alone, and an element is
    /// the sum of the segments before its own, plus the running total within that.
    pub fn scan(&self, code: &Loop) {
        let num_tiles = self.plan.num_tiles;
        let segment_len = num_tiles.div_ceil(MAX_SEGMENTS).max(MIN_SEGMENT_TILES);
        let num_segments = if num_tiles <= segment_len { 1 } else { num_tiles.div_ceil(segment_len) };
        let scan_segment = |worker: &Worker, segment: usize, writes: bool, offsets: Table, totals: Table| {
            let pass =
                &Pass { loops: &[code], key: Key::default(), source: Source::X, writes, is_last: writes };
            totals.fill(0, 0.0);
            for tile in segment * segment_len..num_tiles.min((segment + 1) * segment_len) {
                worker.run(pass, &self.band, tile, offsets, totals);
            }
        };
        let totals = |index: usize| self.totals(self.table, index);
        if let Crew::Alone(worker) = self.crew {
            self.args().fill(0, 0.0);
            for segment in 0..num_segments {
                scan_segment(worker, segment, true, self.args(), totals(0));
                (code.merge)(self.args(), totals(0));
            }
            return;
        }
        let own_totals = |worker: &Worker, segment: usize, writes: bool, offsets: Table| {
            let own = self.totals(worker.table(self.band.num_rows), 0);
            scan_segment(worker, segment, writes, offsets, own);
            if !writes {
                totals(segment + 1).derive(0, own.field(0), |total| total);
            }
        };
        totals(0).fill(0, 0.0);
        self.for_each_piece(num_segments - 1, |worker, segment| {
            own_totals(worker, segment, false, totals(0))
        });
        (1..num_segments).for_each(|segment| (code.merge)(totals(segment), totals(segment - 1)));
        self.for_each_piece(num_segments, |worker, segment| {
            own_totals(worker, segment, true, totals(segment))
        });
    }

    pub fn has_result(&self, result: usize) -> bool {
        self.plan.nest.datatypes[RESULT + result].is_some()
    }

    /// Casts a value of `datatype` for each row into one of the results.
    #[inline(always)]
    pub fn put(&self, result: usize, values: &[Cell<f64>], datatype: Datatype) {
        self.band.put(self.plan, result, values, datatype);
    }

    #[inline(always)]
    fn for_each_piece(&self, num_pieces: usize, work: impl Fn(&Worker, usize)) {
        match self.crew {
            Crew::Alone(worker) => (0..num_pieces).for_each(|piece| work(worker, piece)),
            Crew::Shared(pool) => self.spread_pieces(pool, num_pieces, &work),
        }
    }

    #[inline(never)]
    fn spread_pieces(&self, pool: Pool, num_pieces: usize, work: &dyn Fn(&Worker, usize)) {
        let run = |pieces: Range<usize>| {
            Worker::with(self.plan, |worker| pieces.clone().for_each(|piece| work(worker, piece)))
        };
        let count = self.band.num_rows * self.row_len();
        // SAFETY: pieces write different elements and different totals, and only read the args.
        unsafe { spread(pool, num_pieces, count, self.plan.needs.cost.into(), &run) };
    }

    fn fold_pass(&self, pass: &Pass) -> Table<'a> {
        match self.crew {
            Crew::Alone(worker) if self.plan.num_tiles == 1 => {
                worker.run(pass, &self.band, 0, self.args(), self.totals(self.table, 0));
            }
            Crew::Alone(worker) => self.fold_tiles(worker, pass, 0..self.plan.num_tiles),
            Crew::Shared(pool) => self.fold_pieces(pool, pass),
        }
        self.totals(self.table, 0)
    }

    /// Leaves the totals in the worker's first level. Neighbours merge as soon as they cover equally many
    /// tiles, and what is left merges from the end.
    #[inline(never)]
    fn fold_tiles(&self, worker: &Worker, pass: &Pass, tiles: Range<usize>) {
        let merge = pass.loops[pass.loops.len() - 1].merge;
        let level = |index: usize| self.totals(worker.table(self.band.num_rows), index);
        let mut depth = 0;
        for (done, tile) in tiles.clone().enumerate() {
            worker.run(pass, &self.band, tile, self.args(), level(depth));
            let num_merges = if tile + 1 == tiles.end { depth } else { done.trailing_ones() as usize };
            for _ in 0..num_merges {
                depth -= 1;
                merge(level(depth), level(depth + 1));
            }
            depth += 1;
        }
    }

    /// A piece has a power of two of tiles, so it is a subtree of the merges that `fold_tiles` would make.
    #[inline(never)]
    fn fold_pieces(&self, pool: Pool, pass: &Pass) {
        let (code, num_tiles) = (pass.loops[pass.loops.len() - 1], self.plan.num_tiles);
        let piece_len = num_tiles.div_ceil(self.plan.max_pieces).next_power_of_two();
        let num_pieces = num_tiles.div_ceil(piece_len);
        let totals = |piece: usize| self.totals(self.table, piece);
        self.spread_pieces(pool, num_pieces, &|worker, piece| {
            self.fold_tiles(worker, pass, piece * piece_len..num_tiles.min((piece + 1) * piece_len));
            let own = self.totals(worker.table(self.band.num_rows), 0);
            (0..code.num_totals)
                .for_each(|field| totals(piece).derive(field, own.field(field), |total| total));
        });
        for gap in (0..num_pieces.next_power_of_two().ilog2()).map(|level| 1 << level) {
            (gap..num_pieces)
                .step_by(2 * gap)
                .for_each(|piece| (code.merge)(totals(piece - gap), totals(piece)));
        }
    }
}
