//! Ranks short rows side by side: a batch is copied to columns, sorted, and gathered into the outputs.

use std::array::from_fn;
use std::mem::MaybeUninit;

use super::{RankedRows, Ranking};
use crate::datatype::Datatype;
use crate::kernels::lookup::bounds::IndexType;
use crate::kernels::lookup::counting::{LANES, MAX_LEN, sort_columns};
use crate::kernels::lookup::moves::IndexedDim;
use crate::kernels::movement::{Axes, Axis, Mover, push_merged};
use crate::loops::indexing::transfer::{Action, IndexedMove};
use crate::loops::nest::{offsets_at, volume};
use crate::loops::spread;
use crate::threadpool::Pool;

/// The time for an element, in the units of `Kernel::cost`.
const COST: usize = 32;

/// Each index, at that index.
static INDICES: [i64; MAX_LEN] = {
    let (mut indices, mut index) = ([0; _], 0);
    while index < MAX_LEN {
        (indices[index], index) = (index as i64, index + 1);
    }
    indices
};

impl RankedRows<'_> {
    /// Whether they are, and enough of them lie along one loop.
    #[inline(always)]
    pub(super) fn are_short(&self) -> bool {
        self.ranking.len <= MAX_LEN && self.axes.iter().any(|axis| axis.len >= LANES / 2)
    }

    #[inline(never)]
    pub(super) fn rank_side_by_side(&self, pool: Pool) {
        let mut outer: Axes<3> = self.axes.iter().copied().collect();
        let rows = outer.remove(outer.iter().position(|axis| axis.len >= LANES / 2).unwrap_or(0));
        let batches = rows.len.div_ceil(LANES);
        spread(pool, batches * volume(&outer), self.input.shape().num_elements(), COST, &|numbers| {
            for number in numbers {
                let (first, offsets) = (number % batches * LANES, offsets_at(&outer, number / batches));
                let batch = Axis { len: LANES.min(rows.len - first), ..rows };
                // SAFETY: a batch is some of the rows, and no other has them.
                unsafe {
                    self.rank_batch(
                        batch,
                        from_fn(|operand| offsets[operand] + first * rows.strides[operand]),
                    )
                };
            }
        });
    }

    unsafe fn rank_batch(&self, rows: Axis<3>, offsets: [usize; 3]) {
        let Ranking { datatype, len, k, .. } = *self.ranking;
        let mut buffers = MaybeUninit::<[[[i64; LANES]; MAX_LEN]; 2]>::uninit();
        let mut order = MaybeUninit::<[[i32; LANES]; MAX_LEN]>::uninit();
        let (columns, order, size) = (buffers.as_mut_ptr().cast::<u8>(), order.as_mut_ptr(), datatype.size());
        let keys = columns.wrapping_add(size_of_val(&buffers) / 2);
        // SAFETY: the batch lies in each operand, and fits the buffers. The input is read before any output is written.
        unsafe {
            if rows.len < LANES {
                columns.write_bytes(0, len * LANES * size);
            }
            let mut block = Axes::new();
            push_merged(&mut block, Axis { len: rows.len, strides: [size, rows.strides[0]] });
            push_merged(&mut block, Axis { len, strides: [LANES * size, self.stride] });
            Mover::new().copy(size, &mut block, columns, self.input.data().add(offsets[0]), false);
            self.keys.write(columns, len * LANES, keys);
            sort_columns(keys, size == 8, len, k, order.cast());

            // For each output: its table, and that table's strides from row to row and from index to index.
            let tables = [
                (columns, datatype, size, LANES * size),
                (INDICES.as_ptr().cast_mut().cast(), Datatype::Int64, 0, 8),
            ];
            for (position, (data, table, across, stride)) in tables.into_iter().enumerate() {
                let Some(output) = self.outputs[position] else { continue };
                let mut axes = Axes::new();
                push_merged(
                    &mut axes,
                    Axis { len: k, strides: [self.output_strides[position], 0, LANES * size_of::<i32>()] },
                );
                push_merged(
                    &mut axes,
                    Axis { len: rows.len, strides: [rows.strides[1 + position], across, size_of::<i32>()] },
                );
                let dim = IndexedDim { len: len as u64, stride, index_type: IndexType::Int32 };
                let transfer = IndexedMove { action: Action::Take, plain: output.datatype(), table, dim };
                transfer.run(
                    &mut axes,
                    [output.data_mut().add(offsets[1 + position]), data, order.cast()],
                    Pool::NONE,
                );
            }
        }
    }
}
