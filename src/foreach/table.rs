//! Lists read into pinned addresses: all that running them needs, with no lock.

use std::ops::Range;

use arrayvec::ArrayVec;
use smallvec::{Array, SmallVec};

use super::error::{ForeachError, Result};
use super::list::{List, ListSet, MAX_LISTS, Usage};
use super::resize::Resizes;
use super::restrictions::check_same_shape;
use crate::datatype::Datatype;
use crate::fallible::OutOfMemory;
use crate::handle::LockSet;
use crate::ops::output::check_no_self_overlap;
use crate::shape::Layout;
use crate::storage::Pin;
use crate::tensor::{Tensor, TensorHandle};

/// Work is shared out in pieces of this many elements, which are whole cache lines in any datatype.
pub const PIECE: usize = 64;
/// An entry this long has the pool to itself, and the engine cuts it up.
const MIN_SOLO_FLAT: usize = 1 << 21;
const MIN_SOLO_STRIDED: usize = 1 << 15;

/// A byte for each tensor of an entry: its datatype, or 0 for a NULL.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Datatypes(u64);

impl Datatypes {
    #[inline]
    pub fn has(self, column: usize) -> bool {
        (self.0 >> (8 * column)) as u8 != 0
    }

    #[inline]
    pub fn get(self, column: usize) -> Option<Datatype> {
        Datatype::from_repr(((self.0 >> (8 * column)) as u8).into())
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Row {
    /// The elements in each tensor.
    pub len: usize,
    pub datatypes: Datatypes,
    /// The pieces of this row and all before it.
    pub end_piece: usize,
    /// Where the row's dims start in `Table::axes`; 0 for a flat row.
    axes: usize,
}

impl Row {
    /// Whether its tensors are dense and arranged alike, and so can be run as plain arrays.
    #[inline]
    pub fn is_flat(&self) -> bool {
        self.axes == 0
    }

    #[inline]
    pub fn is_solo(&self) -> bool {
        self.len >= if self.is_flat() { MIN_SOLO_FLAT } else { MIN_SOLO_STRIDED }
    }
}

/// A row for each entry, and a column for each list. Up to 16 entries of 3 lists need no heap.
///
/// Every tensor is on the CPU and pinned; one that is written is writable and, unless it is only
/// filled, does not overlap itself.
#[derive(Default)]
pub struct Table {
    width: usize,
    pub rows: SmallVec<[Row; 16]>,
    data: SmallVec<[*mut u8; 48]>,
    /// For each row that is not flat: its rank, its dims, and the strides of each column.
    axes: SmallVec<[i64; 48]>,
    pins: SmallVec<[Pin; 48]>,
    pub num_pieces: usize,
    /// The elements of one column, in the rows that are not solo.
    pub num_shared_elements: usize,
    pub has_solo_rows: bool,
    /// False when no two tensors can share bytes, except as one handle, within a row, written at most once.
    pub may_overlap: bool,
}

// SAFETY: the addresses are of pinned bytes, which any thread may use; a shared table is only read.
unsafe impl Send for Table {}
// SAFETY: as above.
unsafe impl Sync for Table {}

pub fn reserve<A: Array>(items: &mut SmallVec<A>, additional: usize) -> Result<(), OutOfMemory> {
    let size = additional.saturating_mul(size_of::<A::Item>());
    if items.is_empty() { items.try_reserve_exact(additional) } else { items.try_reserve(additional) }
        .map_err(|_| OutOfMemory { size })
}

impl Table {
    /// Reads equally long lists into an empty table. An output that needs another shape enters as
    /// it will be, and `resizes` gets what it takes to make it so.
    pub fn read(&mut self, lists: &[List], usage: &Usage, resizes: &mut Resizes) -> Result<()> {
        match lists.len() {
            1 => self.read_fixed::<1>(lists, usage, resizes),
            2 => self.read_fixed::<2>(lists, usage, resizes),
            3 => self.read_fixed::<3>(lists, usage, resizes),
            4 => self.read_fixed::<4>(lists, usage, resizes),
            _ => self.read_fixed::<5>(lists, usage, resizes),
        }
    }

    #[inline(never)]
    fn read_fixed<const N: usize>(
        &mut self,
        lists: &[List],
        usage: &Usage,
        resizes: &mut Resizes,
    ) -> Result<()> {
        let lists: &[List; N] = lists.try_into().expect("no operation has more than five lists");
        self.make_room(N, lists[0].tensors.len())?;
        for index in 0..lists[0].tensors.len() {
            let handles = std::array::from_fn(|column| lists[column].tensors[index]);
            if usage.optional.is_some_and(|column| handles[column].is_null()) {
                self.push_row(0, Datatypes::default(), 0, &[std::ptr::null_mut(); N]);
                continue;
            }
            let tensors = LockSet::lock(handles)
                .map_err(|error| blame_handle(lists, index, ListSet::first(N), error))?;
            self.add::<N>(lists, &handles, &tensors, ListSet::first(N), usage, resizes)?;
        }
        Ok(())
    }

    /// As `read`, for lists in which any handle may be NULL, and which are not resized. `seen` is
    /// told each tensor's row, column and revision.
    pub fn read_sparse(
        &mut self,
        lists: &[List],
        written: ListSet,
        mut seen: impl FnMut(usize, usize, u64),
    ) -> Result<()> {
        self.make_room(MAX_LISTS, lists[0].tensors.len())?;
        for index in 0..lists[0].tensors.len() {
            let handle = |column: usize| {
                lists.get(column).map(|list| list.tensors[index]).filter(|handle| !handle.is_null())
            };
            let present =
                ListSet((0..MAX_LISTS).map(|column| u8::from(handle(column).is_some()) << column).sum());
            let Some(stand_in) = (0..MAX_LISTS).find_map(handle) else {
                self.push_row(0, Datatypes::default(), 0, &[std::ptr::null_mut(); MAX_LISTS]);
                continue;
            };
            let handles = std::array::from_fn(|column| handle(column).unwrap_or(stand_in));
            let tensors =
                LockSet::lock(handles).map_err(|error| blame_handle(lists, index, present, error))?;
            let usage = Usage { written: ListSet(written.0 & present.0), ..Usage::default() };
            self.add::<MAX_LISTS>(lists, &handles, &tensors, present, &usage, &mut Resizes::default())?;
            present.members().for_each(|column| seen(index, column, tensors.get(column).revision()));
        }
        Ok(())
    }

    fn make_room(&mut self, width: usize, length: usize) -> Result<(), OutOfMemory> {
        self.width = width;
        reserve(&mut self.rows, length)?;
        reserve(&mut self.data, width * length)?;
        reserve(&mut self.pins, width * length)
    }

    /// Adds the next row. A column that is not `present` repeats the first that is.
    #[inline(always)]
    fn add<const N: usize>(
        &mut self,
        lists: &[List],
        handles: &[TensorHandle; N],
        locks: &LockSet<Tensor, N>,
        present: ListSet,
        usage: &Usage,
        resizes: &mut Resizes,
    ) -> Result<()> {
        let tensors: [&Tensor; N] = std::array::from_fn(|column| &**locks.get(column));
        let first = tensors[0].layout();
        let (mut is_plain, mut datatypes) = (first.is_dense(), 0);
        let mut data = [std::ptr::null_mut(); N];
        for column in 0..N {
            let (tensor, is_written) = (tensors[column], usage.written.has(column));
            let storage = tensor.storage();
            let mut twins = (0..column).filter(|&earlier| handles[earlier] == handles[column]);
            if let Some(twin) = twins.next() {
                data[column] = data[twin];
                self.may_overlap |= is_written && (usage.written.has(twin) || twins.next().is_some());
            } else {
                let (pin, is_first) = storage.pin_and_tell_if_first();
                self.pins.push(pin);
                data[column] = tensor.data();
                self.may_overlap |= !is_first | storage.traits().wrapped;
                is_plain &=
                    storage.device().is_cpu() && (column == 0 || tensor.layout().is_arranged_like(first));
            }
            is_plain &= !(is_written & storage.traits().read_only);
            if present.has(column) {
                datatypes |= (tensor.datatype() as u64) << (8 * column);
            }
        }
        let mut axes = 0;
        if !is_plain {
            let revision = locks.get(N - 1).revision();
            let mut moved = data;
            axes = self.add_irregular(lists, &tensors, present, usage, (resizes, revision), &mut moved)?;
            data = moved;
        }
        self.push_row(first.shape().num_elements(), Datatypes(datatypes), axes, &data);
        Ok(())
    }

    /// The checks and layouts for a row that is strided, needs resizing or is wrong. Returns `Row::axes`.
    #[inline(never)]
    fn add_irregular(
        &mut self,
        lists: &[List],
        tensors: &[&Tensor],
        present: ListSet,
        usage: &Usage,
        (resizes, last_revision): (&mut Resizes, u64),
        data: &mut [*mut u8],
    ) -> Result<usize> {
        let (index, first) = (self.rows.len(), tensors[0].layout());
        let first_place = lists[present.members().next().unwrap_or(0)].place(index);
        let mut layouts: ArrayVec<&Layout, MAX_LISTS> =
            tensors.iter().map(|tensor| tensor.layout()).collect();
        let resized = (usage.resizes_last && tensors[tensors.len() - 1].shape() != first.shape())
            .then(|| tensors.len() - 1);
        for column in present.members() {
            let (tensor, place) = (tensors[column], lists[column].place(index));
            let is_written = usage.written.has(column);
            if is_written { tensor.check_writable() } else { tensor.check_on_cpu() }
                .map_err(|error| place.blame(error))?;
            if Some(column) != resized {
                check_same_shape(place, tensor.layout(), first_place, first)?;
                if is_written && !usage.only_fills {
                    check_no_self_overlap(tensor.layout()).map_err(|error| place.blame(error))?;
                }
            }
        }
        if let Some(column) = resized {
            let resize = resizes.add(&lists[column], index, tensors, last_revision)?;
            (layouts[column], data[column]) = (&resize.layout, resize.data());
        }
        if first.shape().is_empty()
            || first.is_dense() && layouts.iter().all(|layout| layout.is_arranged_like(first))
        {
            return Ok(0);
        }
        let rank = first.shape().rank();
        reserve(&mut self.axes, 1 + rank * (1 + layouts.len()))?;
        self.axes.push(rank as i64);
        let start = self.axes.len();
        self.axes.extend_from_slice(first.dims());
        layouts.iter().for_each(|layout| self.axes.extend_from_slice(layout.strides()));
        Ok(start)
    }

    #[inline(always)]
    fn push_row<const N: usize>(
        &mut self,
        len: usize,
        datatypes: Datatypes,
        axes: usize,
        data: &[*mut u8; N],
    ) {
        let mut row = Row { len, datatypes, end_piece: 0, axes };
        let shared = if row.is_solo() { 0 } else { len };
        self.has_solo_rows |= row.is_solo();
        self.num_shared_elements += shared;
        // The extra piece holds the last elements, and stands for the cost of starting a row.
        self.num_pieces += shared / PIECE + 1;
        row.end_piece = self.num_pieces;
        self.rows.push(row);
        data.iter().for_each(|&address| self.data.push(address));
    }

    /// The address of each column's first element.
    #[inline]
    pub fn data(&self, index: usize) -> &[*mut u8] {
        &self.data[index * self.width..][..self.width]
    }

    /// For a row that is not flat.
    #[inline]
    pub fn dims(&self, row: &Row) -> &[i64] {
        &self.axes[row.axes..][..self.axes[row.axes - 1] as usize]
    }

    fn strides_range(&self, row: &Row, column: usize) -> Range<usize> {
        let rank = self.dims(row).len();
        row.axes + (1 + column) * rank..row.axes + (2 + column) * rank
    }

    /// For a row that is not flat.
    #[inline]
    pub fn strides(&self, row: &Row, column: usize) -> &[i64] {
        &self.axes[self.strides_range(row, column)]
    }

    /// The addresses from a tensor's first element to the end of its last; empty without any.
    #[inline]
    pub fn byte_range(&self, index: usize, column: usize) -> Range<usize> {
        let row = &self.rows[index];
        let span = if row.is_flat() {
            row.len
        } else {
            let axes = self.dims(row).iter().zip(self.strides(row, column));
            1 + axes.map(|(&dim, &stride)| ((dim - 1) * stride) as usize).sum::<usize>()
        };
        let start = self.data(index)[column].addr();
        start..start.saturating_add(span * row.datatypes.get(column).map_or(0, Datatype::size))
    }

    /// Points a tensor at a copy of its elements. `strides` is ignored in a flat row.
    pub fn divert(&mut self, index: usize, column: usize, data: *mut u8, strides: &[i64]) {
        self.data[index * self.width + column] = data;
        let row = self.rows[index];
        if !row.is_flat() {
            let range = self.strides_range(&row, column);
            self.axes[range].copy_from_slice(strides);
        }
    }
}

/// Finds the handle that kept an entry from being locked. Handles never come back to life.
#[cold]
fn blame_handle(lists: &[List], index: usize, present: ListSet, error: crate::error::Error) -> ForeachError {
    let fault = |column: usize| {
        lists[column].tensors[index].check().err().map(|error| lists[column].place(index).blame(error))
    };
    present.members().find_map(fault).unwrap_or(error.into())
}
