//! The columns of a table that a call works on, as that call numbers and names them.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::list::{ListName, ListSet, MAX_LISTS, Place};
use super::table::{Row, Table};
use crate::datatype::{Datatype, Scalar};
use crate::error::{Result, invalid};
use crate::loops::{Access, Operand, Role, Walk, WalkOptions};
use crate::shape::Layout;
use crate::threadpool::Pool;

pub struct View<'a> {
    pub table: &'a Table,
    /// For each of the call's lists, its column and its name.
    pub lists: ArrayVec<(usize, ListName), MAX_LISTS>,
    /// The column in which a NULL skips the entry.
    pub optional: Option<usize>,
}

impl View<'_> {
    #[inline]
    pub fn length(&self) -> usize {
        self.table.rows().len()
    }

    /// `None` if the entry is skipped.
    #[inline(always)]
    pub fn entry(&self, index: usize) -> Option<Entry<'_>> {
        self.entry_with(index, &self.table.rows()[index])
    }

    #[inline(always)]
    fn entry_with<'a>(&'a self, index: usize, row: &'a Row) -> Option<Entry<'a>> {
        match self.optional {
            Some(column) if !row.datatypes.has(column) => None,
            _ => Some(Entry { view: self, index, row }),
        }
    }

    #[inline]
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.table.rows().iter().enumerate().filter_map(|(index, row)| self.entry_with(index, row))
    }

    /// The entries that do not have the datatypes of the one before.
    #[inline]
    pub fn unlike_entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let (mut last, count) = (None, if self.table.summary.is_uniform() { 1 } else { usize::MAX });
        self.entries()
            .take(count)
            .filter(move |entry| last.replace(entry.row.datatypes) != Some(entry.row.datatypes))
    }
}

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    view: &'a View<'a>,
    pub index: usize,
    pub row: &'a Row,
}

impl<'a> Entry<'a> {
    #[inline]
    pub fn num_lists(&self) -> usize {
        self.view.lists.len()
    }

    pub fn place(&self, list: usize) -> Place {
        Place(self.view.lists[list].1, self.index)
    }

    /// `None` for a NULL, which only a plan holds.
    #[inline]
    pub fn datatype_if_present(&self, list: usize) -> Option<Datatype> {
        self.row.datatypes.get(self.view.lists[list].0)
    }

    #[inline]
    pub fn datatype(&self, list: usize) -> Datatype {
        self.datatype_if_present(list).expect("a call that needs this tensor has refused a NULL")
    }

    /// Checks that a kernel's constant is still finite in the arithmetic of the first list.
    pub fn check_constant(&self, name: &'static str, value: f64) -> Result<()> {
        let datatype = self.datatype(0).arithmetic();
        if value.is_infinite() || !Scalar::Float(value).fits(datatype) {
            return Err(invalid!(
                "{name} is {value:?}, which overflows {datatype}, in which entry {index} is computed",
                index = self.index
            ));
        }
        Ok(())
    }

    /// For an entry that is not flat.
    #[inline]
    pub fn dims(&self) -> &'a [i64] {
        self.view.table.dims(self.row)
    }

    #[inline]
    pub fn operand(&self, list: usize) -> Operand<'a> {
        let column = self.view.lists[list].0;
        let strides = if self.row.is_flat() { &[1] } else { self.view.table.strides(self.row, column) };
        Operand { datatype: self.datatype(list), strides }
    }

    #[inline(always)]
    pub fn data(&self, list: usize) -> *mut u8 {
        self.view.table.data(self.index)[self.view.lists[list].0]
    }
}

/// Some elements of an entry: a range of a flat one, or all of another. Never empty.
pub struct Part<'a> {
    pub entry: Entry<'a>,
    pub range: Range<usize>,
    /// The threads that this part may use.
    pub pool: Pool,
}

/// How a body wants to see the tensors of a part.
pub struct Presentation {
    /// For each list; `None` for a NULL.
    pub datatypes: [Option<Datatype>; MAX_LISTS],
    pub written: ListSet,
    pub options: WalkOptions,
}

impl Presentation {
    /// Each tensor in its own datatype.
    pub fn as_stored(entry: &Entry, written: ListSet, options: WalkOptions) -> Self {
        let datatype = |list: usize| (list < entry.num_lists()).then(|| entry.datatype_if_present(list))?;
        Self { datatypes: std::array::from_fn(datatype), written, options }
    }
}

impl Part<'_> {
    #[inline(always)]
    pub fn data(&self, list: usize) -> *mut u8 {
        let skipped =
            if self.range.start == 0 { 0 } else { self.range.start * self.entry.datatype(list).size() };
        self.entry.data(list).wrapping_add(skipped)
    }

    /// That of `data`.
    pub fn layout(&self, list: usize) -> Layout {
        let Entry { view, row, .. } = self.entry;
        let mut part = *row;
        part.len = self.range.len();
        view.table.layout(&part, view.lists[list].0)
    }

    /// Calls `work` with the dims that go with `Entry::operand`.
    #[inline]
    pub fn with_dims<T>(&self, work: impl FnOnce(&[i64]) -> T) -> T {
        if self.entry.row.is_flat() { work(&[self.range.len() as i64]) } else { work(self.entry.dims()) }
    }

    /// Calls `body`, perhaps from several threads, with a length and an array for each list, until it
    /// has seen every element once. What it writes to the written lists reaches their tensors.
    ///
    /// # Safety
    /// The call has checked the written lists for overlap, and no other thread has this part.
    pub unsafe fn for_each_run(
        &self,
        presentation: &Presentation,
        body: &(dyn Fn(usize, &[*mut u8; MAX_LISTS]) + Sync),
    ) {
        let Presentation { datatypes, written, options } = presentation;
        // A walk follows the memory order of its first role, which should be one that is written.
        let read_only = ListSet(!written.0).members();
        let (mut lists, mut roles, mut data) = (
            ArrayVec::<_, MAX_LISTS>::new(),
            ArrayVec::<_, MAX_LISTS>::new(),
            [std::ptr::null_mut(); MAX_LISTS],
        );
        for list in written.members().chain(read_only) {
            if let Some(presented) = datatypes[list] {
                let access = if written.has(list) { Access::ReadWrite } else { Access::Read };
                data[lists.len()] = self.data(list);
                roles.push(Role { operand: self.entry.operand(list), presented, access });
                lists.push(list);
            }
        }
        let walk = self.with_dims(|dims| Walk::new(dims, &roles, *options));
        // SAFETY: the table's invariants and the caller's promise make up the operands' contract.
        unsafe {
            walk.run(&data, self.pool, &|span| {
                let mut arrays = [std::ptr::null_mut(); MAX_LISTS];
                lists.iter().zip(span.data).for_each(|(&list, array)| arrays[list] = array);
                body(span.len, &arrays);
            });
        }
    }
}
