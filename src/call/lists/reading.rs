//! Reading lists into a table: any entry, with every check and its message.

use arrayvec::ArrayVec;

use super::list::{List, ListSet, MAX_LISTS, Usage};
use super::plain::DistinctLists;
use super::restrictions::check_same_shape;
use super::table::{Datatypes, Table};
use crate::array::check_no_self_overlap;
use crate::call::resizes::{Resizes, like_inputs};
use crate::error::{Error, Result};
use crate::fallible::reserve;
use crate::handle::{Guard, LockSet, Revision};
use crate::shape::{Layout, Shape};
use crate::tensor::Tensor;

/// The tensors of one entry, locked. A column that is not present repeats the first that is.
struct Locked {
    present: ListSet,
    locks: LockSet<Tensor>,
}

impl Locked {
    /// `present` is not empty.
    #[inline(never)]
    fn new(lists: &[List], index: usize, present: ListSet) -> Result<Self> {
        let (handle, mut locks) = (|column: usize| lists[column].tensors[index], LockSet::default());
        let blame = |column: usize, error: Error| error.within(lists[column].place(index));
        if let Some(column) = present.members().find(|&column| handle(column).is_null()) {
            handle(column).check().map_err(|error| blame(column, error))?;
        }
        locks.lock(lists.len(), handle).map_err(|(column, error)| match column {
            Some(column) => blame(column, error),
            None => error,
        })?;
        Ok(Self { present, locks })
    }

    #[inline]
    fn get(&self, column: usize) -> &Guard<Tensor> {
        self.locks.get(column).or(self.locks.get(self.present.lowest())).expect("a column is present")
    }
}

impl Table {
    /// Reads equally long lists into an empty table. An output that needs another shape enters as
    /// it will be, and `resizes` gets what it takes to make it so.
    pub fn read(&mut self, lists: &[List], usage: &Usage, resizes: &mut Resizes) -> Result<()> {
        let length = lists[0].tensors.len();
        self.make_room(lists.len(), length)?;
        let distinct = DistinctLists::new(lists, usage.written);
        loop {
            self.read_plain_entries(&distinct);
            let index = self.rows().len();
            if index == length {
                return Ok(());
            } else if usage.optional.is_some_and(|column| lists[column].tensors[index].is_null()) {
                self.add_skipped();
            } else {
                self.add(lists, &Locked::new(lists, index, ListSet::first(lists.len()))?, usage, resizes)?;
            }
        }
    }

    /// As `read`, for lists in which any handle may be NULL, and which are not resized. `seen` is
    /// told each tensor's row, column and revision.
    pub fn read_sparse(
        &mut self,
        lists: &[List],
        written: ListSet,
        mut seen: impl FnMut(usize, usize, Revision),
    ) -> Result<()> {
        let (length, usage) = (lists[0].tensors.len(), Usage { written, ..Usage::default() });
        self.make_room(lists.len(), length)?;
        for index in 0..length {
            let present: ListSet =
                (0..lists.len()).filter(|&column| !lists[column].tensors[index].is_null()).collect();
            if present.is_empty() {
                self.add_skipped();
                continue;
            }
            let locked = Locked::new(lists, index, present)?;
            self.add(lists, &locked, &usage, &mut Resizes::default())?;
            present.members().for_each(|column| seen(index, column, locked.get(column).revision()));
        }
        Ok(())
    }

    fn add_skipped(&mut self) {
        let (mut rows, mut addresses, _) = self.arrays.appenders();
        rows.push(self.summary.count_row(&Shape::SCALAR, Datatypes::default(), 0));
        (0..self.width).for_each(|_| addresses.push(std::ptr::null_mut()));
    }

    fn add(&mut self, lists: &[List], locked: &Locked, usage: &Usage, resizes: &mut Resizes) -> Result<()> {
        let (index, last) = (self.rows().len(), lists.len() - 1);
        let tensors: ArrayVec<&Tensor, MAX_LISTS> = (0..=last).map(|column| &**locked.get(column)).collect();
        let mut layouts: ArrayVec<&Layout, MAX_LISTS> =
            tensors.iter().map(|tensor| tensor.layout()).collect();
        let (first, first_place) = (layouts[0], lists[locked.present.lowest()].place(index));
        let is_resized = usage.resizes_last && layouts[last].shape() != first.shape();
        let (mut datatypes, mut data) = (Datatypes::default(), [std::ptr::null_mut(); MAX_LISTS]);
        for column in locked.present.members() {
            let (tensor, place, is_written) =
                (tensors[column], lists[column].place(index), usage.written.has(column));
            let access = if is_written { tensor.check_writable() } else { tensor.check_on_cpu() };
            access.map_err(|error| error.within(place))?;
            if !(is_resized && column == last) {
                check_same_shape(place, tensor.layout(), first_place, first)?;
                if is_written && !usage.only_fills {
                    check_no_self_overlap(tensor.layout()).map_err(|error| error.within(place))?;
                }
            }
            let is_twin = |&earlier: &usize| earlier < column && std::ptr::eq(tensors[earlier], tensor);
            let twins: ListSet = locked.present.members().filter(is_twin).collect();
            if twins.is_empty() {
                let (.., mut pins) = self.arrays.appenders();
                pins.push(self.summary.pin(tensor.storage()));
            }
            self.summary.may_overlap |= is_written && twins.meets(usage.written);
            (datatypes, data[column]) = (datatypes.with(column, tensor.datatype()), tensor.data());
        }
        if is_resized {
            let layout = like_inputs(first.shape(), &mut layouts[..last].iter().copied());
            let resize = resizes
                .add(index, locked.get(last), &layout)
                .map_err(|error| error.within(lists[last].place(index)))?;
            (layouts[last], data[last]) = (&resize.layout, resize.data());
        }

        let is_flat = first.is_dense() && layouts.iter().all(|layout| layout.is_arranged_like(first));
        let mut axes = 0;
        if !is_flat && !first.shape().is_empty() {
            reserve(&mut self.axes, 1 + first.shape().rank() * (1 + layouts.len()))?;
            self.axes.push(first.shape().rank() as i64);
            axes = self.axes.len();
            self.axes.extend_from_slice(first.dims());
            layouts.iter().for_each(|layout| self.axes.extend_from_slice(layout.strides()));
        }
        let (mut rows, mut addresses, _) = self.arrays.appenders();
        rows.push(self.summary.count_row(first.shape(), datatypes, axes));
        data[..=last].iter().for_each(|&address| addresses.push(address));
        Ok(())
    }
}
