//! The passes over a batch that takes buffers or several tiles, and how threads share its rows.

use std::ops::Range;

use super::batch::Pass;
use super::plan::Plan;
use super::worker::{Band, Worker};
use crate::kernels::rows::Table;
use crate::loops::split::spread;
use crate::threadpool::Pool;

#[derive(Clone, Copy)]
pub enum Crew<'a> {
    Alone(&'a Worker<'a>),
    /// The threads take pieces of the rows, each with a worker of its own.
    Shared(Pool),
}

pub struct Tiled<'a> {
    pub plan: &'a Plan<'a>,
    pub band: Band,
    /// The args, and then the totals.
    pub table: Table<'a>,
    pub crew: Crew<'a>,
}

impl<'a> Tiled<'a> {
    /// The totals at a level of the pairwise merge, or of a piece.
    #[inline(always)]
    fn totals<'b>(&self, table: Table<'b>, index: usize) -> Table<'b> {
        table.skip(usize::from(self.plan.needs.num_args) + index * usize::from(self.plan.needs.num_totals))
    }

    pub fn map(&self, pass: &Pass) {
        self.for_each_piece(self.plan.num_tiles, |worker, tile| {
            worker.run(pass, &self.band, tile, self.table, self.totals(worker.table(self.band.num_rows), 0));
        });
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
        let count = self.band.num_rows * self.plan.nest.len;
        // SAFETY: pieces write different elements and different totals, and only read the args.
        unsafe { spread(pool, num_pieces, count, self.plan.needs.cost.into(), &run) };
    }

    /// Leaves the totals in the table's first level.
    pub fn fold(&self, pass: &Pass) {
        match self.crew {
            Crew::Alone(worker) if self.plan.num_tiles == 1 => {
                worker.run(pass, &self.band, 0, self.table, self.totals(self.table, 0));
            }
            Crew::Alone(worker) => self.fold_tiles(worker, pass, 0..self.plan.num_tiles),
            Crew::Shared(pool) => self.fold_pieces(pool, pass),
        }
    }

    /// Leaves the totals in the worker's first level. Neighbours merge as soon as they cover equally many
    /// tiles, and what is left merges from the end.
    #[inline(never)]
    fn fold_tiles(&self, worker: &Worker, pass: &Pass, tiles: Range<usize>) {
        let merge = pass.loops[pass.loops.len() - 1].merge;
        let level = |index: usize| self.totals(worker.table(self.band.num_rows), index);
        let mut depth = 0;
        for (done, tile) in tiles.clone().enumerate() {
            worker.run(pass, &self.band, tile, self.table, level(depth));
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
