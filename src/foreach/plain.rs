//! Reading the entries that are flat and faultless, which is most of what a list of small tensors costs.
//!
//! An atomic operation that misses the cache stalls until its line arrives. So entries are taken in
//! batches: all are locked, which gives the addresses of their storages to prefetch, and then pinned.
//! No lock is waited for. Whatever is in the way is left to the general reader.

use arrayvec::ArrayVec;

use super::list::{List, ListSet};
use super::table::{Datatypes, Table};
use crate::handle::Guard;
use crate::kernels::movement::{CACHE_LINE, prefetch};
use crate::storage::State;
use crate::tensor::{Tensor, TensorHandle};

const BATCH: usize = 8;
const MAX_WIDTH: usize = 5;

type Guards = ArrayVec<Guard<Tensor>, { BATCH * MAX_WIDTH }>;

/// For each column, which guard of the batch has its tensor.
type Positions<const N: usize> = [u8; N];

/// Locks a flat entry. After a failure, `guards` may hold some of its tensors.
#[inline(always)]
fn lock_entry<const N: usize>(
    handles: &[TensorHandle; N],
    written: ListSet,
    guards: &mut Guards,
    positions: &mut Positions<N>,
) -> Option<()> {
    let first = guards.len();
    for column in 0..N {
        let mut twin = None;
        for earlier in 0..column {
            if handles[earlier] == handles[column] {
                if written.has(earlier) & written.has(column) {
                    return None;
                }
                twin = Some(positions[earlier]);
            }
        }
        if let Some(twin) = twin {
            positions[column] = twin;
            continue;
        }
        let tensor = handles[column].try_lock()?;
        let state = std::ptr::from_ref::<State>(tensor.storage()).cast::<u8>();
        prefetch(state);
        prefetch(state.wrapping_add(CACHE_LINE / 2));
        let layout = tensor.layout();
        if !(if column == 0 { layout.is_dense() } else { layout.is_arranged_like(guards[first].layout()) }) {
            return None;
        }
        positions[column] = guards.len() as u8;
        guards.push(tensor);
    }
    Some(())
}

impl Table {
    /// Adds rows until it comes to an entry that is not plain.
    #[inline]
    pub fn read_plain_entries(&mut self, lists: &[List], written: ListSet) {
        match lists.len() {
            1 => self.read_plain::<1>(lists, written),
            2 => self.read_plain::<2>(lists, written),
            3 => self.read_plain::<3>(lists, written),
            4 => self.read_plain::<4>(lists, written),
            MAX_WIDTH => self.read_plain::<MAX_WIDTH>(lists, written),
            _ => {}
        }
    }

    #[inline(never)]
    fn read_plain<const N: usize>(&mut self, lists: &[List], written: ListSet) {
        let length = lists[0].tensors.len();
        let mut columns = [lists[0].tensors; N];
        for column in 0..N {
            columns[column] = &lists[column].tensors[..length];
        }
        let (mut rows, mut data, mut pins) = self.arrays.appenders();
        let (mut summary, mut guards) = (self.summary, Guards::new());
        'batches: loop {
            let (mut batch, mut count) = ([[0; N]; BATCH], 0);
            while count < BATCH && rows.len() + count < length {
                let (index, mut handles) = (rows.len() + count, [TensorHandle::NULL; N]);
                for column in 0..N {
                    handles[column] = columns[column][index];
                    if let Some(later) = columns[column].get(index + BATCH) {
                        prefetch(later.address());
                        prefetch(later.address().wrapping_add(CACHE_LINE));
                    }
                }
                if lock_entry(&handles, written, &mut guards, &mut batch[count]).is_none() {
                    break;
                }
                count += 1;
            }
            if count == 0 {
                break;
            }
            for positions in &batch[..count] {
                let mut tensors: [&Tensor; N] = [&guards[0]; N];
                for column in 0..N {
                    tensors[column] = &guards[usize::from(positions[column])];
                    let storage = tensors[column].storage();
                    if !storage.device().is_cpu() | (written.has(column) & storage.traits().read_only) {
                        break 'batches;
                    }
                }
                let (mut datatypes, mut unpinned) = (Datatypes::default(), positions[0]);
                for column in 0..N {
                    if positions[column] == unpinned {
                        pins.push(summary.pin(tensors[column].storage()));
                        unpinned += 1;
                    }
                    data.push(tensors[column].data());
                    datatypes = datatypes.with(column, tensors[column].datatype());
                }
                rows.push(summary.count_row(tensors[0].shape(), datatypes, 0));
            }
            guards.clear();
        }
        self.summary = summary;
    }
}
