//! A batch of rows, the passes that an operator can make over it, and how threads share them.

use std::cell::Cell;
use std::ops::Range;

use super::batching::{Batching, Needs, SHARED_BYTES, STAGED_SHARED_BYTES, tiling};
use super::nest::{RESULT, RowNest, Rows, Y};
use super::worker::{Band, Origin, Pass, Worker, zeroed};
use crate::datatype::Datatype;
use crate::kernels::movement::Axes;
use crate::kernels::rows::{Form, Key, Loop, Table};
use crate::loops::split::{is_small, spread};
use crate::loops::stack::with_stack;
use crate::loops::stage::{Direction, Stage, push_dense};
use crate::threadpool::Pool;

impl Rows<'_> {
    /// Calls `work` on batches that together have each row once, perhaps on several threads at once.
    #[inline(always)]
    pub fn for_each_batch(&self, needs: Needs, pool: Pool, work: &(dyn Fn(&Batch) + Sync)) {
        if self.run_part(false, &needs, pool, work) && self.splits_complex {
            self.run_part(true, &needs, pool, work);
        }
    }

    /// Gives whether that left out the imaginary parts of complex operands.
    #[inline(never)]
    fn run_part(
        &self,
        is_imaginary: bool,
        needs: &Needs,
        pool: Pool,
        work: &(dyn Fn(&Batch) + Sync),
    ) -> bool {
        assert!(needs.rereads || needs.scans || self.y.is_none());
        let mut nest = RowNest::empty();
        nest.describe(self);
        // There may be any number of empty rows, and only a result has an element for each.
        if nest.num_rows == 0 || nest.len == 0 && self.results.iter().all(Option::is_none) {
            return false;
        }
        // The tiles are those of the real parts alone, whether or not the imaginary ones join them.
        let tiling = tiling(&nest, *needs);
        let has_both =
            self.splits_complex && (tiling.0 == Form::Columns || nest.num_rows == 1) && nest.join_parts();
        if is_imaginary {
            assert!(self.splits_complex && !has_both);
            nest.move_to_imaginary_parts();
        }
        run_batches(&mut nest, needs, tiling, pool, work);
        !has_both
    }
}

#[inline(always)]
fn run_batches(
    nest: &mut RowNest,
    needs: &Needs,
    tiling: (Form, usize),
    pool: Pool,
    work: &(dyn Fn(&Batch) + Sync),
) {
    let (count, cost) = (nest.num_rows * nest.len.max(1), usize::from(needs.cost));
    let num_threads = if is_small(count, cost) { 1 } else { pool.num_threads() };
    let plan = &mut Batching::new(nest, *needs, tiling);
    plan.lay_out(num_threads);
    let plan = &*plan;
    let run = |batches: Range<usize>, cells: &[Cell<f64>], crew: Crew| {
        for index in batches {
            let band = &Band::new(plan, index);
            work(&Batch { band, table: band.table(cells), crew });
        }
    };
    if plan.max_pieces == 0 {
        return spread(pool, plan.num_batches, count, cost, &|batches| {
            Worker::with(plan, &|worker| run(batches.clone(), worker.cells, Crew::Alone(worker)))
        });
    }
    let with_stack =
        if plan.staged != 0 { with_stack::<u8, STAGED_SHARED_BYTES> } else { with_stack::<u8, SHARED_BYTES> };
    with_stack(&mut |stack| {
        run(0..plan.num_batches, zeroed(stack, plan.num_shared_fields() * plan.pitch), Crew::Shared(pool))
    });
}

#[derive(Clone, Copy)]
enum Crew<'a> {
    Alone(&'a Worker<'a>),
    /// The threads take pieces of the rows, each with a worker of its own.
    Shared(Pool),
}

/// Some rows, with a table of args for the loops and one of their totals.
pub struct Batch<'a> {
    band: &'a Band<'a>,
    /// The args, and then the totals at each level of the pairwise merge, or of each piece.
    table: Table<'a>,
    crew: Crew<'a>,
}

impl<'a> Batch<'a> {
    /// The elements in each row.
    #[inline(always)]
    pub fn row_len(&self) -> usize {
        self.band.plan().nest.len
    }

    #[inline(always)]
    pub fn args(&self) -> Table<'a> {
        self.table
    }

    #[inline(always)]
    fn totals<'b>(&self, table: Table<'b>, level: usize) -> Table<'b> {
        let needs = &self.band.plan().needs;
        table.skip(usize::from(needs.num_args) + level * usize::from(needs.num_totals))
    }

    /// Whether what `fold_into_y` writes is there for the next pass, at full precision.
    #[inline(always)]
    pub fn keeps_y(&self) -> bool {
        self.band.plan().num_tiles == 1 || !self.band.plan().is_staged(Y)
    }

    /// The totals of each row. The loops run in turn on each tile, and the last one's merge joins the tiles.
    #[inline(always)]
    pub fn fold(&self, loops: &[&Loop], key: Key) -> Table<'a> {
        self.run(&Pass { loops, key, origin: Origin::X, writes: false, is_last: false });
        self.totals(self.table, 0)
    }

    /// As `fold`, for a loop that writes its terms to y.
    #[inline(always)]
    pub fn fold_into_y(&self, code: &Loop) -> Table<'a> {
        self.run(&Pass {
            loops: &[code],
            key: Key::default(),
            origin: Origin::X,
            writes: true,
            is_last: false,
        });
        self.totals(self.table, 0)
    }

    /// Computes y by loops of which each takes what the one before gave. Their totals are dropped.
    #[inline(always)]
    pub fn map(&self, loops: &[&Loop], origin: Origin) {
        assert!(origin == Origin::X || self.keeps_y());
        self.run(&Pass { loops, key: Key::default(), origin, writes: true, is_last: true });
    }

    /// Computes y by a cumulative loop.
    #[inline(always)]
    pub fn scan(&self, code: &Loop) {
        self.totals(self.table, 0).fill(0, 0.0);
        self.map(&[code], Origin::X);
    }

    /// Leaves the totals in the table's first level.
    #[inline(never)]
    fn run(&self, pass: &Pass) {
        match (self.crew, self.band.plan().num_tiles) {
            (Crew::Alone(worker), 1) => {
                worker.run(pass, self.band, 0, self.table, self.totals(self.table, 0))
            }
            (Crew::Alone(worker), num_tiles) => self.run_tiles(worker, pass, 0..num_tiles),
            (Crew::Shared(pool), _) => self.run_pieces(pool, pass),
        }
    }

    /// Leaves the totals in the worker's first level. Neighbours merge as soon as they cover equally many
    /// tiles, and what is left merges from the end.
    #[inline(never)]
    fn run_tiles(&self, worker: &Worker, pass: &Pass, tiles: Range<usize>) {
        let merge = pass.loops[pass.loops.len() - 1].merge;
        let level = |index: usize| self.totals(self.band.table(worker.cells), index);
        let mut depth = 0;
        for (done, tile) in tiles.clone().enumerate() {
            worker.run(pass, self.band, tile, self.table, level(depth));
            if !pass.is_last {
                for _ in 0..if tile + 1 == tiles.end { depth } else { done.trailing_ones() as usize } {
                    depth -= 1;
                    merge(level(depth), level(depth + 1));
                }
                depth += 1;
            }
        }
    }

    /// A piece of a fold has a power of two of tiles, so it is a subtree of the merges that `run_tiles` would make.
    #[inline(never)]
    fn run_pieces(&self, pool: Pool, pass: &Pass) {
        struct Lent<'a>(&'a Batch<'a>);
        // SAFETY: threads only read the args, and each piece has totals and elements of y of its own.
        unsafe impl Sync for Lent<'_> {}

        let (plan, code, lent) = (self.band.plan(), pass.loops[pass.loops.len() - 1], &Lent(self));
        let piece_len =
            if pass.is_last { 1 } else { plan.num_tiles.div_ceil(plan.max_pieces).next_power_of_two() };
        let num_pieces = plan.num_tiles.div_ceil(piece_len);
        spread(pool, num_pieces, self.table.num_rows * plan.nest.len, plan.needs.cost.into(), &|pieces| {
            let Lent(batch) = &{ lent };
            Worker::with(plan, &|worker| {
                for piece in pieces.clone() {
                    batch.run_tiles(
                        worker,
                        pass,
                        piece * piece_len..plan.num_tiles.min((piece + 1) * piece_len),
                    );
                    let own = batch.totals(batch.band.table(worker.cells), 0);
                    for field in 0..if pass.is_last { 0 } else { code.num_totals } {
                        batch.totals(batch.table, piece).derive(field, own.field(field), |total| total);
                    }
                }
            })
        });
        let num_levels = if pass.is_last { 0 } else { num_pieces.next_power_of_two().ilog2() };
        for gap in (0..num_levels).map(|level| 1 << level) {
            for piece in (gap..num_pieces).step_by(2 * gap) {
                (code.merge)(self.totals(self.table, piece - gap), self.totals(self.table, piece));
            }
        }
    }

    #[inline(always)]
    pub fn has_result(&self, result: usize) -> bool {
        self.band.plan().nest.datatypes[RESULT + result].is_some()
    }

    /// Casts a value of `datatype` for each row into one of the results.
    #[inline(never)]
    pub fn put(&self, result: usize, values: &[Cell<f64>], datatype: Datatype) {
        let (nest, place, num_rows) = (self.band.plan().nest, RESULT + result, self.table.num_rows);
        let (to, stored) = (self.band.origin()[place], nest.datatypes[place].expect("the result is present"));
        assert!(num_rows * datatype.size() <= size_of_val(values));
        // SAFETY: there is a value for each row, and the rows lie in the result.
        unsafe {
            // A cast's vector would wait for the narrower store that has just written the value.
            if (num_rows, datatype, stored) == (1, Datatype::Fp64, Datatype::Fp32) {
                return to.cast::<f32>().write_unaligned(values[0].get() as f32);
            }
            let mut axes = Axes::new();
            push_dense(&mut axes, datatype.size(), [(num_rows, nest.across[0].strides[place])].into_iter());
            Stage::new(Direction::ToMemory, [values.as_ptr().cast_mut().cast(), to], [datatype, stored])
                .run(&mut axes)
        }
    }
}
