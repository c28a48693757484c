//! Reading the entries that are flat and faultless, which is most of what a list of small tensors costs.
//!
//! No lock is waited for. Whatever is in the way is left to the general reader.

use arrayvec::ArrayVec;

use super::list::{List, ListSet, MAX_LISTS};
use super::table::{Datatypes, Table};
use crate::handle::Guard;
use crate::kernels::movement::{CACHE_LINE, prefetch};
use crate::tensor::{Tensor, TensorHandle};

/// An atomic operation that misses the cache stalls until its line arrives. So a tensor's storage is
/// prefetched this many entries early, and its slot, which tells where that is, twice as early.
const AHEAD: usize = 8;
const MAX_DISTINCT: usize = 5;

/// A call's lists, with those that have the same handles, as in place, taken as one.
pub struct DistinctLists<'a> {
    /// Each with the columns that it fills.
    lists: ArrayVec<(&'a [TensorHandle], ListSet), MAX_LISTS>,
    written: ListSet,
}

impl<'a> DistinctLists<'a> {
    #[inline]
    pub fn new(all: &[List<'a>], written: ListSet) -> Self {
        let mut lists = ArrayVec::<(&[TensorHandle], ListSet), MAX_LISTS>::new();
        for (column, &List { tensors, .. }) in all.iter().enumerate() {
            // A list that is written twice stays two, and so fails to lock.
            let twin = lists.iter_mut().find(|(earlier, columns)| {
                !(written.has(column) && columns.meets(written))
                    && (std::ptr::eq(*earlier, tensors) || *earlier == tensors)
            });
            match twin {
                Some((_, columns)) => *columns = columns.with(column),
                None => lists.push((tensors, ListSet::only(column))),
            }
        }
        Self { lists, written }
    }
}

impl Table {
    /// Adds rows until it comes to an entry that is not plain.
    #[inline]
    pub fn read_plain_entries(&mut self, lists: &DistinctLists) {
        match lists.lists.len() {
            1 => self.read_plain::<1>(lists),
            2 => self.read_plain::<2>(lists),
            3 => self.read_plain::<3>(lists),
            4 => self.read_plain::<4>(lists),
            MAX_DISTINCT => self.read_plain::<MAX_DISTINCT>(lists),
            _ => {}
        }
    }

    #[inline(never)]
    fn read_plain<const N: usize>(&mut self, distinct: &DistinctLists) {
        let (length, width) = (distinct.lists[0].0.len(), self.width);
        let (mut lists, mut is_written) = ([distinct.lists[0].0; N], [false; N]);
        // For each list a 1 in the datatype of each of its columns; for each column, its list.
        let (mut spreads, mut sources) = ([Datatypes::default(); N], [0; MAX_LISTS]);
        for list in 0..N {
            let (tensors, columns) = distinct.lists[list];
            (lists[list], is_written[list]) = (&tensors[..length], columns.meets(distinct.written));
            spreads[list] = Datatypes::spread(columns);
            columns.members().for_each(|column| sources[column] = list);
        }
        let sources = &sources[..width];
        let (mut rows, mut addresses, mut pins) = self.arrays.appenders();
        let mut summary = self.summary;
        'entries: for index in rows.len()..length {
            if index + 2 * AHEAD < length {
                for list in lists {
                    let (slot, storage) =
                        (list[index + 2 * AHEAD].address(), list[index + AHEAD].companion());
                    prefetch(slot);
                    prefetch(slot.wrapping_add(CACHE_LINE));
                    prefetch(storage);
                    prefetch(storage.wrapping_add(CACHE_LINE / 2));
                }
            }
            let mut guards: [Option<Guard<Tensor>>; N] = [const { None }; N];
            for list in 0..N {
                guards[list] = lists[list][index].try_lock();
            }
            let Some(first) = guards[0].as_deref().filter(|first| first.layout().is_dense()) else { break };
            let mut tensors = [first; N];
            for list in 0..N {
                let Some(tensor) = guards[list].as_deref() else { break 'entries };
                let storage = tensor.storage();
                if !storage.device().is_cpu()
                    || is_written[list] && storage.traits().read_only
                    || list > 0 && !tensor.layout().is_arranged_like(first.layout())
                {
                    break 'entries;
                }
                tensors[list] = tensor;
            }
            let (mut datatypes, mut data) = (Datatypes::default(), [std::ptr::null_mut(); MAX_LISTS]);
            for list in 0..N {
                pins.push(summary.pin(tensors[list].storage()));
                data[list] = tensors[list].data();
                datatypes = datatypes.with_spread(spreads[list], tensors[list].datatype());
            }
            sources.iter().for_each(|&list| addresses.push(data[list % MAX_LISTS]));
            rows.push(summary.count_row(first.shape(), datatypes, 0));
        }
        self.summary = summary;
    }
}
