//! Accumulates whole rows of halves. Sorting the indices brings together the rows that go into one sum, so no sum
//! needs a place in memory.

use std::mem::MaybeUninit;

use crate::datatype::Datatype;
use crate::kernels::lookup::half_rows::{HalfRows, add_half_rows};
use crate::kernels::lookup::moves::{INDICES, IndexedDim, PLAIN, TABLE, advanced};
use crate::kernels::lookup::ranking::{Item, sort_with_spare};
use crate::kernels::movement::{Axis, for_each_offset};
use crate::loops::nest::volume;
use crate::loops::split::Shared;
use crate::loops::spread;
use crate::threadpool::Pool;

/// A shorter row does not repay sorting its index.
const MIN_LEN: usize = 32;

/// Returns false, and does nothing, unless the first loop is a long dense row, the second is the only one over the
/// indices, and the scratch holds two items for each of those.
///
/// # Safety
/// As for `IndexedMove::run`, with both operands of `datatype`.
pub(super) unsafe fn add(
    datatype: Datatype,
    dim: IndexedDim,
    axes: &[Axis<3>],
    data: [*mut u8; 3],
    scratch: &mut [MaybeUninit<u8>],
    pool: Pool,
) -> bool {
    let [row, positions, ref outer @ ..] = *axes else { return false };
    // SAFETY: room for bytes is room for items.
    let (_, room, _) = unsafe { scratch.align_to_mut::<MaybeUninit<i64>>() };
    let suits = row.len >= MIN_LEN
        && row.strides == [datatype.size(), datatype.size(), 0]
        && positions.strides[TABLE] == 0
        && outer.iter().all(|axis| axis.strides[TABLE] != 0)
        && positions.len <= room.len() / 2
        && i32::try_from(dim.len.max(positions.len as u64)).is_ok();
    if !suits {
        return false;
    }
    let (items, spare) = room.split_at_mut(positions.len);
    for (position, item) in items.iter_mut().enumerate() {
        // SAFETY: the caller's promise.
        let index = unsafe { dim.index_type.read(data[INDICES].add(position * positions.strides[INDICES])) };
        item.write(Item::new(IndexedDim { stride: 1, ..dim }.offset(index) as i32, position));
    }
    // SAFETY: each has just been written.
    let items = unsafe { items.assume_init_mut() };
    sort_with_spare(items, spare);
    let items = &*items;
    let (data, table_stride, values_stride) = (Shared(data), dim.stride, positions.strides[PLAIN]);
    spread(pool, items.len(), volume(axes), 1, &|share| {
        // The items of one row go to the share in which they start.
        let end_of_row = |end: usize| {
            end.checked_sub(1)
                .map_or(0, |last| items.partition_point(|item| item.bits() <= items[last].bits()))
        };
        let own = &items[end_of_row(share.start)..end_of_row(share.end)];
        for_each_offset(outer, |offsets| {
            let [values, table, _] = advanced(data.get(), offsets, 1);
            let rows = HalfRows { len: row.len, table, table_stride, values, values_stride };
            // SAFETY: the caller's promise, and no other share has these rows of the table.
            unsafe { add_half_rows(datatype, &rows, own) }
        });
    });
    true
}
