//! A runtime's setup: it binds buffers, and finds a plan for which there is room.

pub mod binding;
pub mod memory;
mod regions;
pub mod workspace;

use self::binding::Buffer;
use self::memory::{Headroom, Plan};
use super::model::Id;
use super::reshape::geometry::Change;
use super::runtime::Runtime;
use crate::error::Result;
use crate::storage::Storage;

impl Runtime {
    pub fn share_workspace(&mut self, storage: Option<Storage>) -> Result<()> {
        self.workspace.share(storage)?;
        self.is_setup_owed = true;
        Ok(())
    }

    /// A plan for the present geometry, unless the one that is set up will do.
    #[inline(never)]
    pub(super) fn propose(&self) -> Result<Option<Plan>> {
        let is_held = (0..self.program.graph.next_id()).all(|id| self.plan.holds(&self.geometry, id, true));
        (!is_held).then(|| self.plan_within(Headroom::Half)).transpose()
    }

    /// With the most headroom, up to this much, that the caller's workspace allows.
    fn plan_within(&self, mut headroom: Headroom) -> Result<Plan> {
        let allowance = self.workspace.allowance().unwrap_or(usize::MAX);
        loop {
            if let Some(plan) =
                self.plan.grown(&self.program, &self.geometry, self.effort, headroom, allowance)?
            {
                return Ok(plan);
            }
            headroom = headroom.less();
        }
    }

    /// `read(index, rank)` gives the buffer for the `index`th id, whose value has `rank` dims.
    ///
    /// # Safety
    /// Each buffer is valid during every invoke until its value is bound again.
    pub unsafe fn setup(
        &mut self,
        ids: &mut dyn Iterator<Item = Id>,
        read: &dyn Fn(usize, usize) -> Result<Buffer>,
    ) -> Result<()> {
        self.check_reshaped()?;
        let is_restrided = self.bind(ids, read).inspect_err(|_| self.undo(false))?;
        self.check_and_make_room(is_restrided).inspect_err(|_| self.undo(is_restrided))?;
        if !self.is_proposal_stale {
            self.record_sizes();
            self.plan.record(&self.geometry, self.geometry.changed());
        }
        self.geometry.commit();
        self.bindings.commit(&mut self.bases);
        self.is_setup_owed = !self.bindings.are_all_bound();
        Ok(())
    }

    /// Returns whether any strides changed.
    fn bind(
        &mut self,
        ids: &mut dyn Iterator<Item = Id>,
        read: &dyn Fn(usize, usize) -> Result<Buffer>,
    ) -> Result<bool> {
        let mut is_restrided = false;
        for (index, given) in ids.enumerate() {
            let id = self.program.resolve(given)?;
            let shape = self.geometry.shape(id);
            let mut buffer = read(index, shape.rank())?;
            // An empty slice of a larger tensor may come without an address, but with that tensor's size.
            if buffer.data.is_null() && shape.is_empty() {
                buffer.size = 0;
            }
            if self.bindings.bind(&self.program, id, buffer)? {
                self.requests.restride(&self.program, id);
                is_restrided = true;
            }
        }
        Ok(is_restrided)
    }

    /// Whether the changes of strides call for another plan than the latest.
    fn is_outdated(&self) -> bool {
        self.geometry.changes().iter().any(|&Change { old, id }| {
            let new = self.geometry.placement(id);
            match self.proposal {
                Some(_) => new.size != old.size || (new.home == id) != (old.home == id),
                None => !self.plan.holds(&self.geometry, id, true),
            }
        })
    }

    /// On success the plan is the one for the present geometry, unless the proposal is stale.
    fn check_and_make_room(&mut self, is_restrided: bool) -> Result<()> {
        // Strides decide where a view is a copy, and so how large the workspace is.
        if is_restrided {
            self.propagate()?;
        }
        self.bindings.check(&self.program, &self.geometry)?;
        let is_stale = self.is_proposal_stale || self.is_outdated();
        if is_stale && !self.bindings.are_all_bound() {
            self.is_proposal_stale = true;
            return Ok(());
        }
        let mut fresh = if is_stale { self.propose()? } else { None };
        loop {
            let proposal = self.proposal.as_ref().filter(|_| !is_stale);
            let plan = fresh.as_ref().or(proposal).unwrap_or(&self.plan);
            let base = self.workspace.base_if_it_holds(plan.size).map(<*mut u8>::addr);
            let outcome = base
                .map_or(Ok(()), |base| {
                    self.bindings.check_apart_from(&self.program, &(base..base + plan.size))
                })
                .and_then(|()| {
                    self.workspace
                        .reserve(plan.size, self.is_setup_owed)
                        .map_err(|error| error.within("the workspace"))
                });
            match outcome {
                Ok(()) => break,
                Err(error) if plan.headroom == Headroom::None => return Err(error),
                Err(_) => fresh = Some(self.plan_within(plan.headroom.less())?),
            }
        }
        if let Some(plan) = fresh.or(self.proposal.take().filter(|_| !is_stale)) {
            (self.plan, self.workspace_base) = (plan, std::ptr::null_mut());
            self.equipment.kept.clear();
        }
        self.is_proposal_stale = false;
        Ok(())
    }
}
