//! Cuts the rows into batches, and gives those to the threads.

use std::cell::Cell;
use std::ops::Range;

use super::batch::{Batch, Whole};
use super::nest::{NUM_OPERANDS, Nest, RESULT, Rows};
use super::plan::{Needs, Plan, SHARED_BYTES, STAGED_SHARED_BYTES};
use super::small::Small;
use super::tiled::{Crew, Tiled};
use super::worker::{Band, Worker, with_table};
use crate::kernels::rows::Table;
use crate::loops::split::{is_small, spread};
use crate::threadpool::Pool;

impl Rows<'_> {
    /// Calls `work` on batches that together have each row once, perhaps on several threads at once.
    pub fn for_each_batch(&self, needs: Needs, pool: Pool, work: &(dyn Fn(&Batch) + Sync)) {
        assert!(needs.rereads || needs.scans || self.y.is_none());
        if self.try_small(needs, work).is_none() {
            self.plan_and_run(needs, pool, work);
        }
    }

    #[inline(always)]
    fn try_small(&self, needs: Needs, work: &dyn Fn(&Batch)) -> Option<()> {
        let (mut dims, mut data, mut datatypes) = ([None; _], [std::ptr::null_mut(); _], [None; _]);
        for place in 0..NUM_OPERANDS {
            if let Some(array) = self.operand(place) {
                array.layout().is_contiguous().then_some(())?;
                (dims[place], datatypes[place]) = (Some(array.shape().dims()), Some(array.datatype()));
                data[place] = array.data().cast_mut();
            }
        }
        let keeps_dims = dims[RESULT].is_none_or(|result| result.len() == self.x.shape().rank());
        let small = Small::new(&dims, self.axes, keeps_dims).filter(|_| self.part.is_none())?;
        // SAFETY: the arrays are contiguous and have those dims, and their invariants say how they overlap.
        unsafe { small.try_run(&data, &datatypes, needs, work) }
    }

    #[inline(never)]
    fn plan_and_run(&self, needs: Needs, pool: Pool, work: &dyn Fn(&Batch)) {
        let mut nest = Nest::empty();
        nest.describe(self);
        // There may be any number of empty rows, and only a result has an element for each.
        if nest.num_rows == 0 || nest.len == 0 && self.results.iter().all(Option::is_none) {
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
        let is_whole = plan.is_whole();
        let run = |batches: Range<usize>, cells: &[Cell<f64>], crew: Crew| {
            for index in batches {
                let (outer, band) = if index < bands { (0, index) } else { (index / bands, index % bands) };
                let (first, num_rows) = (band * plan.width, plan.width.min(inner - band * plan.width));
                let band = Band { origin: plan.nest.origin(first, outer), num_rows };
                let table = Table { cells, pitch: plan.pitch, num_rows };
                if is_whole {
                    let strides = |place: usize| plan.nest.between_lines(plan.form).strides[place];
                    // SAFETY: the band's rows lie in the arrays, as the plan has found, and it pads the table.
                    work(
                        &unsafe {
                            Whole::new(
                                plan.form,
                                plan.nest.len,
                                &band.origin,
                                &plan.nest.datatypes,
                                strides,
                                table,
                            )
                        }
                        .batch(needs),
                    );
                } else {
                    work(&Batch::tiled(&Tiled { plan, band, table, crew }));
                }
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
            let with_table = if plan.shares_staged_rows() {
                with_table::<STAGED_SHARED_BYTES>
            } else {
                with_table::<SHARED_BYTES>
            };
            with_table(len, &|cells, _| run(0..num_batches, cells, Crew::Shared(pool)));
        }
    }
}
