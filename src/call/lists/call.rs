//! The course of a call: read the lists, check everything, grow and resize the outputs, and run.

use arrayvec::ArrayVec;

use super::list::{List, ListName, ListSet, MAX_LISTS, Usage};
use super::operation::{self, Operation};
use super::overlap;
use super::plan::Plan;
use super::restrictions::OneDatatype;
use super::table::Table;
use super::view::View;
use crate::call::resizes::Resizes;
use crate::call::snapshot::Snapshot;
use crate::error::Result;
use crate::fallible::TryGrow;
use crate::threadpool::Pool;

/// A call's lists, in the order in which its operation takes them.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Direct {
        lists: &'a [List<'a>],
        may_mix: bool,
        /// Whether resizing an output that has elements is refused.
        strict: bool,
    },
    /// Lists of a plan, by number, each with the name of the argument that chose it.
    Planned { plan: &'a Plan, lists: &'a [(usize, ListName)] },
}

/// What a call on lists of its own keeps until it ends.
#[derive(Default)]
pub struct Holdings {
    table: Table,
    /// Copies of the inputs that their entry would overwrite, each with its row and column.
    snapshots: Vec<(usize, usize, Snapshot)>,
}

impl<'a> Source<'a> {
    pub(super) fn num_lists(&self) -> usize {
        match self {
            Self::Direct { lists, .. } => lists.len(),
            Self::Planned { lists, .. } => lists.len(),
        }
    }

    /// Checks and runs an operation.
    pub(super) fn run(self, usage: &Usage, operation: &impl Operation, pool: Pool) -> Result<()> {
        self.run_in(&mut Holdings::default(), usage, operation, pool).map(drop)
    }

    /// As `run`, for a caller that goes on to look at the lists.
    pub(super) fn run_in(
        self,
        holdings: &'a mut Holdings,
        usage: &Usage,
        operation: &impl Operation,
        pool: Pool,
    ) -> Result<View<'a>> {
        let mut cost = 1;
        let mut check = |view: &View| operation::check(view, operation).map(|highest| cost = highest);
        let view = self.open(holdings, usage, &mut check, pool)?;
        // SAFETY: the view was opened and checked just above.
        unsafe { operation::run(&view, operation, cost, pool) };
        Ok(view)
    }

    /// Makes the lists ready to be used as `usage` says, if they and `check` allow it. A written
    /// tensor then shares no element with another, unless that is an input of its entry and the two coincide.
    pub(super) fn open(
        self,
        holdings: &'a mut Holdings,
        usage: &Usage,
        check: &mut dyn FnMut(&View) -> Result<()>,
        pool: Pool,
    ) -> Result<View<'a>> {
        match self {
            Self::Planned { plan, lists } => {
                let view = plan.open(lists, usage)?;
                check(&view)?;
                Ok(view)
            }
            Self::Direct { lists, may_mix, strict } => {
                lists.iter().try_for_each(|list| list.check_as_long_as(&lists[0]))?;
                let mut check = |view: &View| {
                    check_one_datatype(view, if may_mix { ListSet::default() } else { usage.alike })?;
                    check(view)
                };
                holdings.acquire(lists, usage, Resizes { strict, ..Resizes::default() }, &mut check, pool)?;
                Ok(whole_view(&holdings.table, lists, usage.optional))
            }
        }
    }
}

pub fn whole_view<'a>(table: &'a Table, lists: &[List], optional: Option<usize>) -> View<'a> {
    let lists: ArrayVec<_, MAX_LISTS> = lists.iter().map(|list| list.name).enumerate().collect();
    View { table, lists, optional }
}

pub fn check_one_datatype(view: &View, lists: ListSet) -> Result<()> {
    let mut one_datatype = OneDatatype::default();
    for entry in view.unlike_entries() {
        for list in lists.members() {
            if let Some(datatype) = entry.datatype_if_present(list) {
                one_datatype.check(entry.place(list), datatype)?;
            }
        }
    }
    Ok(())
}

impl Holdings {
    fn acquire(
        &mut self,
        lists: &[List],
        usage: &Usage,
        mut resizes: Resizes,
        check: &mut dyn FnMut(&View) -> Result<()>,
        pool: Pool,
    ) -> Result<()> {
        let mut hazards = Vec::new();
        // Growth may move bytes that the table has pinned, so the lists are read again after it.
        loop {
            self.table.read(lists, usage, &mut resizes)?;
            check(&whole_view(&self.table, lists, usage.optional))?;
            if !resizes.all.is_empty() {
                overlap::check_unique(&resizes, lists)?;
            }
            let mut note = |index, column, _| Ok(hazards.try_push((index, column))?);
            overlap::check(&self.table, lists, usage.written, &resizes, &mut note)?;
            if !resizes.need_growth() {
                break;
            }
            self.table = Table::default();
            hazards.clear();
            let place = |index| lists[lists.len() - 1].place(index);
            resizes.grow(&|error, index| error.within(place(index)), &|a, b| {
                overlap::clash(place(a), place(b))
            })?;
            resizes.all.clear();
        }
        hazards.dedup();
        for (index, column) in hazards {
            let row = &self.table.rows()[index];
            let datatype = row.datatypes.get(column).expect("a NULL overlaps nothing");
            self.snapshots.try_push((
                index,
                column,
                Snapshot::allocate(datatype, &self.table.layout(row, column))?,
            ))?;
        }
        resizes.commit()?;
        for &(index, column, ref snapshot) in &self.snapshots {
            // SAFETY: the table's tensors are pinned, and the snapshot is of this one, and lives as long as the table.
            unsafe { self.table.divert(index, column, snapshot.take(self.table.data(index)[column], pool)) };
        }
        Ok(())
    }
}
