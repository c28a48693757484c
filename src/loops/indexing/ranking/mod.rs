//! The first k elements of each row, in order.

mod scan;
mod short_rows;

use std::mem::MaybeUninit;

use crate::array::{Array, ArrayMut};
use crate::datatype::Datatype;
use crate::kernels::lookup::keys::Keys;
use crate::kernels::movement::{Axes, Axis, push_merged};
use crate::loops::nest;
use crate::threadpool::Pool;

/// The largest k that needs no scratch.
const MAX_K_ON_STACK: usize = 1024;
/// The elements that become keys at once.
const BLOCK: usize = 256;
/// The time to sort an item, in the units of `Kernel::cost`.
const SORT_COST: usize = 128;

/// What is asked of each row, which has `len` elements.
#[derive(Debug, Clone, Copy)]
pub struct Ranking {
    pub datatype: Datatype,
    pub len: usize,
    /// At most `len`.
    pub k: usize,
    pub ascending: bool,
}

impl Ranking {
    fn has_wide_items(&self) -> bool {
        self.datatype.size() == 8 || u32::try_from(self.len).is_err()
    }

    /// The items that a thread would like room for. A whole row goes back and forth between two halves.
    fn capacity(&self) -> usize {
        if self.k == self.len && !matches!(self.datatype, Datatype::Fp64) {
            return self.len.saturating_mul(2);
        }
        self.len.min(self.k.saturating_mul(2).saturating_add(BLOCK))
    }

    fn cost(&self) -> usize {
        self.k.saturating_mul(SORT_COST).saturating_add(self.len.saturating_mul(2))
    }

    /// The bytes of scratch for an input of `count` elements. The result saturates.
    pub fn scratch_size(&self, count: usize, pool: Pool) -> usize {
        if self.k <= MAX_K_ON_STACK {
            return 0;
        }
        let item_size = if self.has_wide_items() { size_of::<i128>() } else { size_of::<i64>() };
        self.capacity().saturating_mul(item_size).saturating_mul((count / self.len).min(pool.num_threads()))
    }

    /// Writes the values and the indices, which have the input's shape with `k` on `axis`. The scratch is
    /// that of any pool, and is aligned for an `i128`.
    pub fn run(
        &self,
        input: Array,
        axis: usize,
        outputs: [Option<ArrayMut>; 2],
        scratch: &mut [MaybeUninit<u8>],
        pool: Pool,
    ) {
        if input.shape().is_empty() || self.k == 0 {
            return;
        }
        let (ranked, mut axes) = (input.num_places() - 1 - axis, Axes::new());
        let strides =
            |place, len| outputs.map(|output| output.map_or(0, |output| output.stride_for(place, len)));
        for place in (0..input.num_places()).filter(|&place| place != ranked) {
            let (len, stride) = input.loop_at(place);
            let [values, indices] = strides(place, len);
            push_merged(&mut axes, Axis { len, strides: [stride, values, indices] });
        }
        nest::arrange(&mut axes, 0);
        assert!(self.k <= self.len && self.datatype == input.datatype());
        let rows = RankedRows {
            ranking: self,
            keys: Keys::new(self.datatype, self.ascending),
            axes: &axes,
            input,
            outputs: &outputs,
            stride: input.stride_for(ranked, self.len),
            output_strides: strides(ranked, self.k),
        };
        if rows.are_short() {
            rows.rank_side_by_side(pool)
        } else if self.has_wide_items() {
            rows.run::<i128>(scratch, pool)
        } else {
            rows.run::<i64>(scratch, pool)
        }
    }
}

struct RankedRows<'a> {
    ranking: &'a Ranking,
    keys: Keys,
    /// The loops from row to row, over the input and the two outputs.
    axes: &'a [Axis<3>],
    input: Array<'a>,
    outputs: &'a [Option<ArrayMut<'a>>; 2],
    /// Within a row.
    stride: usize,
    output_strides: [usize; 2],
}
