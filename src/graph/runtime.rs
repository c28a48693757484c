//! The cycle of reshape, setup and invoke.
//!
//! A reshape or a setup changes the geometry and the bindings where they are, and undoes that if it fails.

use std::fmt;

use super::compile::Program;
use super::compile::fusion::MAX_LEAVES;
use super::custom::Customs;
use super::define::{External, Subgraph};
use super::model::{Id, Role};
use super::pictures::svg::Picture;
use super::reshape::Propagation;
use super::reshape::geometry::Geometry;
use super::reshape::requests::Requests;
use super::run::chain::Spare;
use super::run::hook::Hook;
use super::run::kept::Kept;
use super::run::{Equipment, Frame, Values};
use super::setup::binding::Bindings;
use super::setup::memory::{Headroom, Plan};
use super::setup::workspace::Workspace;
use crate::datatype::Datatype;
use crate::error::{Error, Result, Status, bad_state};
use crate::fallible::{Arc, OutOfMemory, try_arc, try_collect};
use crate::handle::{Handle, handle_object};
use crate::planner::Effort;
use crate::platform::uncancelled_if;
use crate::shape::Shape;
use crate::storage::Allocator;
use crate::sync::Mutex;
use crate::threadpool::Pool;

/// Whether a reshape must come before a setup or an invoke, with the value that made it so.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owed {
    Nothing,
    For(Id),
    /// No one value did.
    Anyway,
}

/// What a value's definition has settled.
pub struct Description {
    pub datatype: Datatype,
    pub external: External,
    pub is_read_only: bool,
}

/// Invariant R1: while nothing is owed, `plan` holds `geometry`, the workspace holds `plan`, and
/// `bindings` suit `geometry`.
pub struct Runtime {
    pub(super) program: Program,
    pub(super) equipment: Equipment,
    hook: Option<Box<dyn Hook>>,
    is_fused: bool,

    pub(super) effort: Effort,
    pub(super) requests: Requests,
    pub(super) geometry: Geometry,
    has_shapes: bool,
    pub(super) bindings: Bindings,
    /// The last that was set up. Plans grow from it, so shapes that never ran leave no trace.
    pub(super) plan: Plan,
    /// The plan has not recorded the sizes of the last reshape.
    has_new_sizes: bool,
    /// The one that the next setup makes room for.
    pub(super) proposal: Option<Plan>,
    /// Strides have outdated the proposal. It is made anew when all buffers are bound or it is asked about,
    /// and not for each buffer.
    pub(super) is_proposal_stale: bool,
    pub(super) workspace: Workspace,
    /// For each value, the address of the bytes that are its own.
    pub(super) bases: Vec<*mut u8>,
    /// Where the workspace was when `bases` was worked out.
    pub(super) workspace_base: *mut u8,
    pub(super) reshape_owed: Owed,
    pub(super) is_setup_owed: bool,
}

// SAFETY: the pointers are to the workspace, to constants and to the caller's buffers, which belong to no thread.
unsafe impl Send for Runtime {}

/// What a handle stands for. A running call holds a reference, so the handle may be deleted under it.
#[derive(Clone)]
pub struct SharedRuntime(Arc<Mutex<Runtime>>);

handle_object!(SharedRuntime, Runtime);

impl SharedRuntime {
    pub fn new(subgraph: &Subgraph, allocator: Option<&Arc<Allocator>>, effort: Effort) -> Result<Self> {
        let shared = try_arc(Mutex::new(Runtime::new(subgraph, allocator.cloned(), effort)?))?;
        allocator.iter().for_each(|allocator| allocator.adopt());
        Ok(Self(shared))
    }
}

impl Handle<SharedRuntime> {
    /// Never waits, so a callback that calls its own runtime is refused instead of hanging.
    #[inline]
    pub fn with<T>(self, work: impl FnOnce(&mut Runtime) -> Result<T>) -> Result<T> {
        let shared = self.lock()?.clone();
        let Some(mut runtime) = shared.0.try_lock() else {
            return Err(bad_state!("another call is using this runtime"));
        };
        work(&mut runtime)
    }
}

impl Runtime {
    fn new(subgraph: &Subgraph, allocator: Option<Arc<Allocator>>, effort: Effort) -> Result<Self> {
        let program = Program::new(&subgraph.graph)?;
        let (graph, geometry) = (&program.graph, Geometry::new(&program.graph)?);
        let base = |value| graph.constant(value).map_or(std::ptr::null_mut(), |constant| constant.pin.data());
        Ok(Self {
            equipment: Equipment {
                customs: Customs::new(&subgraph.customs)?,
                kept: Kept::new(graph.nodes.len())?,
                spare: Spare::new(&program.fusion)?,
            },
            hook: None,
            is_fused: true,
            effort,
            requests: Requests::new(&program)?,
            has_shapes: false,
            bindings: Bindings::new(&program, &geometry)?,
            geometry,
            plan: Plan::empty(&program)?,
            has_new_sizes: false,
            proposal: None,
            is_proposal_stale: false,
            workspace: Workspace::new(allocator)?,
            bases: try_collect(graph.values.iter().map(base))?,
            workspace_base: std::ptr::null_mut(),
            reshape_owed: Owed::Anyway,
            is_setup_owed: false,
            program,
        })
    }

    #[inline]
    pub(super) fn propagate(&mut self) -> Result<()> {
        let Self {
            program, equipment: Equipment { customs, .. }, requests, bindings, plan, geometry, ..
        } = self;
        uncancelled_if(!customs.is_empty(), || {
            Propagation { program, customs, requests, bindings, plan, geometry }.run()
        })
    }

    /// Takes back what a failed reshape or setup has done.
    #[cold]
    pub(super) fn undo(&mut self, has_propagated: bool) {
        self.geometry.undo();
        self.bindings.undo(&self.program, &self.geometry, has_propagated);
        if has_propagated {
            self.requests.make_all_stale();
        }
    }

    pub fn reshape(&mut self) -> Result<Status> {
        self.requests.pool.get_or_insert_with(Pool::largest);
        self.requests.stale_nodes.add_those_of(&self.requests.impure_nodes);
        self.reshape_and_propose().inspect_err(|_| self.undo(true))?;
        self.geometry.commit();
        (self.has_shapes, self.has_new_sizes, self.reshape_owed) = (true, true, Owed::Nothing);
        Ok(if self.is_setup_owed { Status::ReallocationRequired } else { Status::Success })
    }

    #[inline]
    fn reshape_and_propose(&mut self) -> Result<()> {
        self.propagate()?;
        let Self { program, geometry, plan, .. } = self;
        let is_setup_owed =
            !self.bindings.follow(program, geometry, geometry.changed()) || self.is_setup_owed;
        // By R1 the plan holds all that has not changed.
        if is_setup_owed || !geometry.changed().all(|id| plan.holds(geometry, id, false)) {
            (self.proposal, self.is_proposal_stale, self.is_setup_owed) = (self.propose()?, false, true);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn check_reshaped(&self) -> Result<()> {
        let cause = fmt::from_fn(|formatter| match self.reshape_owed {
            Owed::For(id) => write!(
                formatter,
                "{} has changed since the last reshape",
                self.program.graph.value(id).label()
            ),
            _ if self.has_shapes => write!(formatter, "the plan has been reset"),
            _ => write!(formatter, "the runtime has not been reshaped yet"),
        });
        if self.reshape_owed == Owed::Nothing {
            Ok(())
        } else {
            Err(bad_state!("{cause}: call tc_reshape_runtime"))
        }
    }

    pub fn describe(&self, id: Id) -> Result<Description> {
        let value = self.program.defined(id)?;
        let external = match value.role {
            Role::Input(_) => External::Input,
            Role::Output(_) => External::Output,
            _ => External::No,
        };
        let is_read_only = matches!(value.role, Role::Input(_) | Role::Constant(_)) && !value.is_replaced;
        Ok(Description { datatype: value.datatype, external, is_read_only })
    }

    /// `id` may have `TC_ID_PARAMS`.
    pub fn shape(&self, id: Id) -> Result<&Shape> {
        let id = self.program.resolve(id)?;
        if self.geometry.is_placed(id) {
            return Ok(self.geometry.shape(id));
        }
        let reason = if self.has_shapes { "no output depends on it" } else { "no reshape has succeeded yet" };
        Err(bad_state!("{} has no shape: {reason}", self.program.graph.value(id).label()))
    }

    /// That of the last reshape, with the strides that have been bound since.
    fn latest_plan(&mut self) -> Result<&Plan> {
        if self.is_proposal_stale {
            (self.proposal, self.is_proposal_stale) = (self.propose()?, false);
        }
        Ok(self.proposal.as_ref().unwrap_or(&self.plan))
    }

    pub fn workspace_size(&mut self) -> Result<usize> {
        Ok(self.latest_plan()?.size)
    }

    pub fn workspace_lower_bound(&mut self) -> Result<usize> {
        Ok(self.latest_plan()?.lower_bound)
    }

    pub fn picture(&mut self) -> Result<impl fmt::Display> {
        if !self.has_shapes {
            return Err(bad_state!("the runtime has not been reshaped yet: call tc_reshape_runtime"));
        }
        self.latest_plan()?;
        Ok(Picture { graph: &self.program.graph, plan: self.proposal.as_ref().unwrap_or(&self.plan) })
    }

    pub fn reset_plan(&mut self) {
        self.plan.clear();
        self.equipment.kept.clear();
        self.requests.pool = None;
        self.requests.make_all_stale();
        (self.proposal, self.is_proposal_stale) = (None, false);
        (self.reshape_owed, self.is_setup_owed) = (Owed::Anyway, true);
        self.workspace.release();
    }

    /// `make` is given the most inputs and outputs that one event has. Returns the old hook, to be dropped
    /// when the runtime is no longer locked.
    pub fn set_hook(
        &mut self,
        make: impl FnOnce(usize) -> Result<Option<Box<dyn Hook>>, OutOfMemory>,
        is_fused: bool,
    ) -> Result<Option<Box<dyn Hook>>> {
        let counts = self.program.graph.nodes.iter().map(|node| node.inputs.len() + node.outputs.len());
        let mut hook = make(counts.fold(MAX_LEAVES + 1, usize::max))?;
        if is_fused != self.is_fused {
            self.program.fuse_again(is_fused)?;
            self.reset_plan();
        }
        hook.iter_mut().for_each(|hook| hook.adopt());
        self.is_fused = is_fused;
        Ok(std::mem::replace(&mut self.hook, hook))
    }

    /// Lets the plan know how much of its headroom the shapes of the last reshape take.
    #[inline]
    pub(super) fn record_sizes(&mut self) {
        if std::mem::take(&mut self.has_new_sizes) && self.plan.headroom != Headroom::None {
            self.plan.record(&self.geometry, 0..self.program.graph.next_id());
        }
    }

    /// Works out the addresses in the workspace, which is claimed.
    #[cold]
    fn follow_workspace(&mut self) -> Result<()> {
        let base = self.workspace.data();
        self.bindings.check_apart_from(&self.program, &(base.addr()..base.addr() + self.plan.size))?;
        for (address, slot) in
            self.bases.iter_mut().zip(&self.plan.slots).filter(|(_, slot)| slot.capacity > 0)
        {
            *address = base.wrapping_add(slot.offset);
        }
        self.workspace_base = base;
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn setup_owed(&self) -> Error {
        match self.bindings.first_unsuited().map(|id| self.program.graph.value(id).label()) {
            Some(value) => bad_state!("a setup is owed, for {value}: bind a buffer with tc_setup_runtime"),
            None => bad_state!("a setup is owed, for the workspace: call tc_setup_runtime"),
        }
    }

    pub fn invoke(&mut self, pool: Pool) -> Result<()> {
        self.check_reshaped()?;
        if self.is_setup_owed {
            return Err(self.setup_owed());
        }
        let _claim = self.workspace.claim()?;
        if self.workspace.data() != self.workspace_base {
            self.follow_workspace()?;
        }
        self.record_sizes();
        let has_callbacks = self.hook.is_some() || !self.equipment.customs.is_empty();
        let values = Values { program: &self.program, geometry: &self.geometry, bases: &self.bases };
        // SAFETY: R1 and the claim, and the promise made to `setup`.
        let mut frame = unsafe { Frame::new(values, &self.plan, &mut self.equipment, pool) };
        uncancelled_if(has_callbacks, || match &mut self.hook {
            None => frame.run(),
            Some(hook) => frame.run_with_hook(&mut **hook),
        })
    }
}
