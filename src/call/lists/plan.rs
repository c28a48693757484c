//! Lists that were read and checked once, to be run many times.

use super::call::{check_one_datatype, whole_view};
use super::list::{List, ListName, ListSet, Place, Usage};
use super::overlap;
use super::table::Table;
use super::view::View;
use crate::call::resizes::Resizes;
use crate::error::{Result, bad_state, invalid};
use crate::fallible::{Arc, try_arc, try_filled};
use crate::handle::{Revision, handle_object};

/// It never changes, so any number of calls may use it at once.
pub struct Plan {
    table: Table,
    num_lists: usize,
    written: ListSet,
    /// List by list, each tensor as it was read; `None` for a NULL.
    revisions: Vec<Option<Revision>>,
}

/// A running call holds a clone, so deleting the handle does not unpin the tensors under it.
#[derive(Clone)]
pub struct SharedPlan(pub Arc<Plan>);

handle_object!(SharedPlan, Plan);

impl Plan {
    /// There are at most `MAX_LISTS` lists. Bit `i` of `written` lets calls write to list `i`.
    pub fn create(lists: &[List], written: u32, may_mix: bool) -> Result<SharedPlan> {
        let (first, num_lists) = (
            lists.first().ok_or_else(|| invalid!("num_lists is 0, but at least one list is needed"))?,
            lists.len(),
        );
        if written >> num_lists != 0 {
            return Err(invalid!("written_lists {written:#x} has a bit past the plan's {num_lists} lists"));
        }
        lists.iter().try_for_each(|list| list.check_as_long_as(first))?;
        let (length, written) = (first.tensors.len(), ListSet(written as u8));
        let (mut table, mut revisions) = (Table::default(), try_filled(None, num_lists * length)?);
        table.read_sparse(lists, written, |index, column, revision| {
            revisions[column * length + index] = Some(revision);
        })?;
        if !may_mix {
            check_one_datatype(&whole_view(&table, lists, None), ListSet::first(num_lists))?;
        }
        // A copy of the input would have to be allocated for each run.
        overlap::check(&table, lists, written, &Resizes::default(), &mut |index, input, output| {
            Err(overlap::clash(lists[output].place(index), lists[input].place(index)))
        })?;
        Ok(SharedPlan(try_arc(Self { table, num_lists, written, revisions })?))
    }

    pub(super) fn written(&self) -> ListSet {
        self.written
    }

    /// The view of some lists for an operation, which takes no NULL in an entry that it does not skip.
    pub(super) fn open(&self, lists: &[(usize, ListName)], usage: &Usage) -> Result<View<'_>> {
        for (position, &(list, name)) in lists.iter().enumerate() {
            if list >= self.num_lists {
                return Err(invalid!(
                    "{name} is list {list}, but the plan has {num_lists} lists",
                    num_lists = self.num_lists
                ));
            }
            if !usage.written.has(position) {
                continue;
            }
            if !self.written.has(list) {
                return Err(invalid!("{name} is list {list}, which the plan's written_lists leaves out"));
            }
            if let Some(other) =
                (0..position).find(|&other| usage.written.has(other) && lists[other].0 == list)
            {
                return Err(invalid!(
                    "{name} and {other} are both list {list}, and both are written",
                    other = lists[other].1
                ));
            }
        }
        let view =
            self.view(lists.iter().map(|&(list, _)| list), usage.optional.map(|list| lists[list].0))?;
        for entry in view.unlike_entries() {
            if let Some(list) = (0..lists.len()).find(|&list| entry.datatype_if_present(list).is_none()) {
                return Err(invalid!("a tensor handle is NULL").within(entry.place(list)));
            }
        }
        Ok(view)
    }

    /// The view of every list, NULLs and all.
    pub(super) fn open_all(&self) -> Result<View<'_>> {
        self.view(0..self.num_lists, None)
    }

    /// Checks that the tensors of these lists are still as they were read.
    fn view(&self, lists: impl Iterator<Item = usize> + Clone, optional: Option<usize>) -> Result<View<'_>> {
        let length = self.table.rows().len();
        let used: ListSet = lists.clone().collect();
        for list in used.members() {
            let is_stale = |revision: &Option<Revision>| revision.is_some_and(|seen| !seen.is_current());
            if let Some(index) = self.revisions[list * length..][..length].iter().position(is_stale) {
                return Err(bad_state!(
                    "{found} was deleted, or given another layout or storage, after the plan was made",
                    found = Place(ListName::Numbered(list), index)
                ));
            }
        }
        let lists = lists.map(|list| (list, ListName::Numbered(list))).collect();
        Ok(View { table: &self.table, lists, optional })
    }
}
