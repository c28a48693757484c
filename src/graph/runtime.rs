//! The cycle of reshape, setup and invoke.
//!
//! A reshape or a setup works on spare copies of the geometry and the bindings, and swaps them in
//! once nothing can fail.

use std::{fmt, mem};

use super::binding::{Bindings, ExternalBuffer, OverlapCheck};
use super::custom::Custom;
use super::error::{GraphError, Result};
use super::execute::Frame;
use super::geometry::{Geometry, Propagation};
use super::memory::Plan;
use super::model::{Id, Op, Role, View};
use super::program::Program;
use super::subgraph::Subgraph;
use super::svg::Picture;
use super::workspace::Workspace;
use crate::error::Status;
use crate::fallible::{Arc, try_arc, try_collect, try_filled, try_with_capacity};
use crate::handle::{Handle, handle_object};
use crate::planner::Effort;
use crate::shape::{Extent, Shape};
use crate::storage::{Allocator, Storage};
use crate::sync::Mutex;
use crate::threadpool::Pool;

/// The call that must come before an invoke, with the value that made it so.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Owed {
    Nothing,
    For(Id),
    /// No one value did.
    Anyway,
}

/// Invariant R1: while nothing is owed, `plan` holds `geometry`, the workspace holds `plan`, and
/// `bindings` suit `geometry`.
pub struct Runtime {
    program: Program,
    customs: Vec<Box<dyn Custom>>,
    effort: Effort,
    /// One for each external value; only inputs have any.
    requested: Vec<Option<Shape>>,
    geometry: Geometry,
    spare_geometry: Geometry,
    has_shapes: bool,
    bindings: Bindings,
    spare_bindings: Bindings,
    overlap_check: OverlapCheck,
    /// The last that was set up. Plans grow from it, so shapes that never ran leave no trace.
    plan: Plan,
    /// The one that the next setup makes room for.
    proposal: Option<Plan>,
    workspace: Workspace,
    /// For each value, the address of the bytes that are its own.
    bases: Vec<*mut u8>,
    /// Where the workspace was when `bases` was worked out.
    workspace_base: *mut u8,
    reshape_owed: Owed,
    setup_owed: Owed,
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
        let Some(mut runtime) = shared.0.try_lock() else { return Err(GraphError::Busy) };
        work(&mut runtime)
    }
}

impl Runtime {
    fn new(subgraph: &Subgraph, allocator: Option<Arc<Allocator>>, effort: Effort) -> Result<Self> {
        let program = Program::new(&subgraph.graph)?;
        let mut customs = try_with_capacity(subgraph.customs.len())?;
        for custom in &subgraph.customs {
            customs.push(custom.try_clone()?);
        }
        let bases = program.graph.values.iter().map(|value| match &value.role {
            Role::Constant(constant) => constant.pin.data(),
            _ => std::ptr::null_mut(),
        });
        Ok(Self {
            customs,
            effort,
            requested: try_filled(None, program.externals.len())?,
            geometry: Geometry::new(&program.graph)?,
            spare_geometry: Geometry::new(&program.graph)?,
            has_shapes: false,
            bindings: Bindings::new(&program)?,
            spare_bindings: Bindings::new(&program)?,
            overlap_check: OverlapCheck::new(&program)?,
            plan: Plan::empty(&program)?,
            proposal: None,
            workspace: Workspace::new(allocator)?,
            bases: try_collect(bases)?,
            workspace_base: std::ptr::null_mut(),
            reshape_owed: Owed::Anyway,
            setup_owed: Owed::Nothing,
            program,
        })
    }

    pub fn request_shape(&mut self, id: Id, dims: &[i64]) -> Result<()> {
        let value = self.program.defined(id)?;
        let Role::Input(position) = value.role else {
            return Err(GraphError::WrongKind(value.label(), value.role.description(), "an external input"));
        };
        let shape = Shape::new(dims)
            .and_then(|shape| Extent::of(&shape, value.datatype, value.num_nonbatch_dims).map(|_| shape))
            .map_err(|error| self.program.graph.blame(id, error))?;
        self.requested[position as usize] = Some(shape);
        self.reshape_owed = Owed::For(id);
        Ok(())
    }

    pub fn request_slice(&mut self, id: Id, new_start: i64, new_end: i64) -> Result<()> {
        let (value, graph) = (self.program.defined(id)?, &self.program.graph);
        let mut producer = value.producer.map(|position| position as usize);
        if let Some(node) = producer.map(|position| &graph.nodes[position])
            && let Op::Export = node.op
        {
            producer = graph.value(graph.inputs(node)[0]).producer.map(|position| position as usize);
        }
        let Some(Op::View(View::Slice { start, end, .. })) =
            producer.map(|position| &mut self.program.graph.nodes[position].op)
        else {
            return Err(GraphError::NoSlice(self.program.graph.value(id).label()));
        };
        (*start, *end) = (new_start, new_end);
        self.reshape_owed = Owed::For(id);
        Ok(())
    }

    /// Into the spare geometry.
    fn propagate(&mut self, with_spare_bindings: bool) -> Result<()> {
        let Self { program, customs, requested, plan, spare_geometry: geometry, .. } = self;
        let bindings = if with_spare_bindings { &self.spare_bindings } else { &self.bindings };
        Propagation { program, customs, requested, bindings, plan, geometry }.run()
    }

    /// A plan for the spare geometry, unless the present one will do.
    fn propose(&self, even_for_optional: bool) -> Result<Option<Plan>> {
        let is_outgrown = !self.plan.holds(&self.spare_geometry, even_for_optional);
        is_outgrown.then(|| self.plan.grown(&self.program, &self.spare_geometry, self.effort)).transpose()
    }

    pub fn reshape(&mut self) -> Result<Status> {
        self.propagate(false)?;
        let unsuited =
            self.bindings.check(&self.program, &self.spare_geometry).unwrap_or_else(|(id, _)| Some(id));
        let mut setup_owed = unsuited.map_or(self.setup_owed, Owed::For);
        self.proposal = self.propose(setup_owed != Owed::Nothing)?;
        if self.proposal.is_some() && setup_owed == Owed::Nothing {
            setup_owed = Owed::Anyway;
        }
        mem::swap(&mut self.geometry, &mut self.spare_geometry);
        (self.has_shapes, self.reshape_owed, self.setup_owed) = (true, Owed::Nothing, setup_owed);
        Ok(if setup_owed == Owed::Nothing { Status::Success } else { Status::ReallocationRequired })
    }

    #[inline]
    fn check_reshaped(&self) -> Result<()> {
        match self.reshape_owed {
            Owed::Nothing => Ok(()),
            Owed::For(id) => Err(GraphError::ReshapeOwed(self.program.graph.value(id).label())),
            Owed::Anyway => Err(GraphError::NeverReshaped),
        }
    }

    /// `id` may have `PARAMS_BIT`.
    pub fn shape(&self, id: Id) -> Result<&Shape> {
        let id = self.program.resolve(id)?;
        if self.geometry.is_placed(id) {
            return Ok(self.geometry.shape(id));
        }
        let reason = if self.has_shapes { "no output depends on it" } else { "no reshape has succeeded yet" };
        Err(GraphError::NoShape(self.program.graph.value(id).label(), reason))
    }

    /// That of the last reshape.
    fn latest_plan(&self) -> &Plan {
        self.proposal.as_ref().unwrap_or(&self.plan)
    }

    pub fn workspace_size(&self) -> usize {
        self.latest_plan().size
    }

    pub fn workspace_lower_bound(&self) -> usize {
        self.latest_plan().lower_bound
    }

    pub fn picture(&self) -> Result<impl fmt::Display> {
        if !self.has_shapes {
            return Err(GraphError::NeverReshaped);
        }
        Ok(Picture { graph: &self.program.graph, plan: self.latest_plan() })
    }

    pub fn share_workspace(&mut self, storage: Option<Storage>) -> Result<()> {
        self.workspace.share(storage)?;
        self.setup_owed = Owed::Anyway;
        Ok(())
    }

    /// `read(index, rank)` gives the buffer for the `index`th id, whose value has `rank` dims.
    ///
    /// # Safety
    /// Each buffer is valid during every invoke until its value is bound again.
    pub unsafe fn setup<'a>(
        &mut self,
        ids: impl Iterator<Item = Id>,
        read: impl Fn(usize, usize) -> Result<ExternalBuffer<'a>>,
    ) -> Result<()> {
        self.check_reshaped()?;
        self.spare_bindings.start_from(&self.bindings);
        let mut is_restrided = false;
        for (index, given) in ids.enumerate() {
            let id = self.program.resolve(given)?;
            let rank = if self.geometry.is_placed(id) { self.geometry.shape(id).rank() } else { 0 };
            is_restrided |= self.spare_bindings.bind(&self.program, id, read(index, rank)?)?;
        }
        // Strides decide where a view is a copy, and so how large the workspace is.
        if is_restrided {
            self.propagate(true)?;
        }
        let geometry = if is_restrided { &self.spare_geometry } else { &self.geometry };
        let unbound = self.spare_bindings.check(&self.program, geometry).map_err(|(_, error)| error)?;
        self.overlap_check.run(&self.program, &self.spare_bindings)?;
        let new_proposal = if is_restrided { self.propose(true)? } else { None };
        let size =
            if is_restrided { &new_proposal } else { &self.proposal }.as_ref().unwrap_or(&self.plan).size;
        if let Some(base) = self.workspace.base_if_it_holds(size) {
            self.check_workspace_apart(&self.spare_bindings, base, size)?;
        }
        self.workspace.reserve(size).map_err(GraphError::Workspace)?;

        if is_restrided {
            mem::swap(&mut self.geometry, &mut self.spare_geometry);
            self.proposal = new_proposal;
        }
        mem::swap(&mut self.bindings, &mut self.spare_bindings);
        for (position, &id) in self.program.externals.iter().enumerate() {
            self.bases[id as usize] = self.bindings.data(position);
        }
        if let Some(plan) = self.proposal.take() {
            (self.plan, self.workspace_base) = (plan, std::ptr::null_mut());
        }
        self.setup_owed = unbound.map_or(Owed::Nothing, Owed::For);
        Ok(())
    }

    fn check_workspace_apart(&self, bindings: &Bindings, base: *mut u8, size: usize) -> Result<()> {
        let addresses = base.addr()..base.addr() + size;
        if let Some(constant) = self.overlap_check.constant_in(&addresses) {
            return Err(GraphError::OverlapsWorkspace(self.program.graph.value(constant).label()));
        }
        bindings.check_apart_from(&self.program, &addresses)
    }

    /// Works out the addresses in the workspace, which is claimed.
    #[cold]
    fn follow_workspace(&mut self) -> Result<()> {
        let base = self.workspace.data();
        self.check_workspace_apart(&self.bindings, base, self.plan.size)?;
        for (address, slot) in
            self.bases.iter_mut().zip(&self.plan.slots).filter(|(_, slot)| slot.capacity > 0)
        {
            *address = base.wrapping_add(slot.offset);
        }
        self.workspace_base = base;
        Ok(())
    }

    pub fn invoke(&mut self, pool: Pool) -> Result<()> {
        self.check_reshaped()?;
        match self.setup_owed {
            Owed::Nothing => {}
            Owed::For(id) => return Err(GraphError::SetupOwedFor(self.program.graph.value(id).label())),
            Owed::Anyway => return Err(GraphError::SetupOwed),
        }
        let _claim = self.workspace.claim()?;
        if self.workspace.data() != self.workspace_base {
            self.follow_workspace()?;
        }
        let Self { program, geometry, plan, bases, .. } = self;
        // SAFETY: R1 and the claim, and the promise made to `setup`.
        unsafe { Frame { program, geometry, plan, bases, pool }.run(&mut self.customs) }
    }
}
