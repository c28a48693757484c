//! From the sizes of values to their places in the workspace.

use super::workspace::ALIGNMENT;
use crate::error::{Result, invalid};
use crate::fallible::{OutOfMemory, TryGrow, try_collect, try_filled};
use crate::graph::compile::Program;
use crate::graph::compile::fusion::{MAX_LEAVES, Membership};
use crate::graph::model::{Id, Role};
use crate::graph::op::{Op, View};
use crate::graph::reshape::geometry::Geometry;
use crate::kernels::QuantizationParams;
use crate::planner::{self, BufferRequest, Effort, PlanError};

/// A custom node may read 15 params past a value's last, as XNNPACK's kernels do.
pub const OVERREAD_SIZE: usize = 15 * size_of::<QuantizationParams>();

/// A value that grows gets this fraction more than it has needed before, so that steady growth takes a
/// logarithmic number of plans.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Headroom {
    Half,
    Sixteenth,
    Sliver,
    None,
}

impl Headroom {
    /// What to try when a plan with this much does not fit.
    pub fn less(self) -> Self {
        match self {
            Self::Half => Self::Sixteenth,
            Self::Sixteenth => Self::Sliver,
            _ => Self::None,
        }
    }

    fn added_to(self, size: usize) -> usize {
        let extra = match self {
            Self::Half => size / 2,
            Self::Sixteenth => size / 16,
            Self::Sliver => size / 128,
            Self::None => 0,
        };
        (size + extra).min(isize::MAX as usize)
    }
}

/// A value's part in a plan. Time counts the program's nodes.
#[derive(Debug, Clone, Copy, Default)]
pub struct Slot {
    pub offset: usize,
    pub capacity: usize,
    /// The most bytes of any shapes that were set up or run: the capacity without its headroom.
    needed: usize,
    pub first_use: u32,
    /// Its views' uses count too.
    pub last_use: u32,
    /// It takes over the bytes of an input of its chain or its custom node.
    pub is_in_place: bool,
    /// Another value does so with its bytes.
    pub is_taken_over: bool,
    /// A view that was a copy when it was planned. Its source does not live long enough to be shared.
    always_copies: bool,
}

impl Slot {
    /// For the next plan, in which the value has `size` bytes.
    fn grown(&self, size: usize, headroom: Headroom) -> Self {
        let needed = self.needed.max(size);
        // A leap gets no headroom: it is amortised as it is, and is often a reserve.
        let wanted = if size > self.needed {
            headroom.added_to(self.needed.next_multiple_of(ALIGNMENT).min(isize::MAX as usize))
        } else {
            self.capacity
        };
        let capacity = wanted.clamp(needed, headroom.added_to(needed)).next_multiple_of(ALIGNMENT);
        Self { capacity, needed, first_use: u32::MAX, ..Self::default() }
    }
}

/// Valid for any geometry that was propagated under it and that it `holds`.
pub struct Plan {
    /// One for each value.
    pub slots: Vec<Slot>,
    /// With what custom nodes may read past the last value.
    pub size: usize,
    pub lower_bound: usize,
    /// `None` if no value got any.
    pub headroom: Headroom,
}

impl Plan {
    pub fn empty(program: &Program) -> Result<Self, OutOfMemory> {
        let slots = try_filled(Slot::default(), program.graph.values.len())?;
        Ok(Self { slots, size: 0, lower_bound: 0, headroom: Headroom::None })
    }

    pub fn clear(&mut self) {
        self.slots.fill(Slot::default());
        (self.size, self.lower_bound, self.headroom) = (0, 0, Headroom::None);
    }

    #[inline]
    pub fn always_copies(&self, id: Id) -> bool {
        self.slots[id as usize].always_copies
    }

    /// Whether the value has its bytes, or else can do without and is not `even_optional`.
    #[inline]
    pub fn holds(&self, geometry: &Geometry, id: Id, even_optional: bool) -> bool {
        let placement = geometry.placement(id);
        placement.size == 0
            || placement.size <= self.slots[id as usize].capacity
            || placement.is_optional && !even_optional
    }

    /// Notes what these values take of their headroom, which no later plan may deny them.
    pub fn record(&mut self, geometry: &Geometry, ids: impl Iterator<Item = Id>) {
        for id in ids.filter(|&id| !geometry.placement(id).is_optional) {
            let slot = &mut self.slots[id as usize];
            slot.needed = slot.needed.max(geometry.placement(id).size);
        }
    }

    /// A plan for `geometry` in which no value has fewer bytes than it has needed in this one, so that
    /// shapes that take turns stop asking for new plans. `None` if it has headroom and exceeds the `allowance`.
    pub fn grown(
        &self,
        program: &Program,
        geometry: &Geometry,
        effort: Effort,
        headroom: Headroom,
        allowance: usize,
    ) -> Result<Option<Self>> {
        let grown = |(slot, id): (&Slot, Id)| slot.grown(geometry.placement(id).size, headroom);
        let mut slots = try_collect(self.slots.iter().zip(0..program.graph.next_id()).map(grown))?;
        find_lifetimes(program, geometry, &mut slots);
        let owners = share_in_place(program, &mut slots)?;

        let (mut requests, mut requesters) = (Vec::new(), Vec::new());
        let mut request_of = try_filled(0, slots.len())?;
        for (id, slot) in slots.iter().enumerate().filter(|(_, slot)| slot.capacity > 0 && !slot.is_in_place)
        {
            request_of[id] = requests.len();
            let Slot { capacity: size, first_use, last_use, .. } = *slot;
            requests.try_push(BufferRequest { size, alignment: ALIGNMENT, first_use, last_use })?;
            requesters.try_push(id as Id)?;
        }
        for (id, slot) in slots.iter().enumerate().filter(|(_, slot)| slot.is_in_place) {
            request_of[id] = request_of[owners[id] as usize];
            let request = &mut requests[request_of[id]];
            request.last_use = request.last_use.max(slot.last_use);
        }

        let has_headroom = slots.iter().any(|slot| slot.capacity > slot.needed.next_multiple_of(ALIGNMENT));
        let planned = planner::lower_bound(&requests).and_then(|bound| {
            let may_fit = !has_headroom || bound <= allowance;
            Ok(may_fit.then(|| planner::plan(&requests, effort)).transpose()?.zip(Some(bound)))
        });
        let (plan, lower_bound) = match planned {
            Ok(Some(planned)) => planned,
            Err(PlanError::ArenaTooLarge { index, size }) if !has_headroom => {
                let value = program.graph.value(requesters[index]).label();
                return Err(invalid!("{value}, of {size} bytes, takes the workspace past PTRDIFF_MAX"));
            }
            Ok(None) | Err(PlanError::ArenaTooLarge { .. }) => return Ok(None),
            Err(error) => return Err(error.into()),
        };

        for (slot, request) in slots.iter_mut().zip(request_of).filter(|(slot, _)| slot.capacity > 0) {
            slot.offset = plan.offsets[request];
        }
        // What a custom node reads past the last params may be another value's bytes, but must be the workspace's.
        let overread =
            program.overread.iter().map(|&id| &slots[id as usize]).filter(|slot| slot.capacity > 0);
        let ends =
            overread.map(|slot| (slot.offset + slot.capacity + OVERREAD_SIZE).next_multiple_of(ALIGNMENT));
        let size = ends.fold(plan.arena_size, usize::max);
        let headroom = if has_headroom { headroom } else { Headroom::None };
        Ok((!has_headroom || size <= allowance).then_some(Self { slots, size, lower_bound, headroom }))
    }
}

/// Goes backwards, so that a view's last use is known when its source inherits it.
fn find_lifetimes(program: &Program, geometry: &Geometry, slots: &mut [Slot]) {
    let graph = &program.graph;
    for (position, node) in
        graph.nodes.iter().enumerate().rev().filter(|&(position, _)| program.runs[position])
    {
        let time = match program.fusion.memberships[position] {
            Membership::Before(last) => last,
            _ => position as u32,
        };
        for output in graph.with_params(graph.outputs(node)) {
            let slot = &mut slots[output as usize];
            (slot.first_use, slot.last_use) = (slot.first_use.min(time), slot.last_use.max(time));
        }
        let mut read_until = time;
        if let Op::View(..) = node.op {
            let output = graph.outputs(node)[0];
            let slot = &mut slots[output as usize];
            slot.always_copies = geometry.placement(output).home == output;
            read_until = if slot.always_copies { time } else { slot.last_use };
        }
        for input in graph.with_params(graph.read_inputs(node)) {
            slots[input as usize].last_use = slots[input as usize].last_use.max(read_until);
        }
    }
}

/// For each value, the one whose bytes it is planned over: itself, unless it is worked out in place.
fn share_in_place(program: &Program, slots: &mut [Slot]) -> Result<Vec<Id>, OutOfMemory> {
    let graph = &program.graph;
    let is_internal =
        |id| matches!(graph.value(id).role, Role::Internal) && graph.value(id).exported_to.is_none();
    // What each value may be a view of, and whether it is all of that, in order, at every shape.
    let mut roots = try_collect((0..graph.next_id()).map(|id| (id, is_internal(id))))?;
    let mut owners = try_collect(0..graph.next_id())?;
    for (position, node) in graph.nodes.iter().enumerate() {
        let Some(&output) = graph.outputs(node).first() else { continue };
        let slot = slots[output as usize];
        // What the node reads while it writes, and how many of those, from the first, it may write over.
        let (read, num_candidates) = match (&node.op, program.fusion.memberships[position]) {
            (Op::View(view, _), _) if !slot.always_copies => {
                let (root, is_whole) = roots[graph.inputs(node)[0] as usize];
                roots[output as usize] = (root, is_whole && matches!(view, View::Reshape | View::Contiguous));
                continue;
            }
            (_, Membership::Last(chain)) => (&program.fusion.chains[chain as usize].leaves[..], MAX_LEAVES),
            (Op::Custom { traits, .. }, _) if traits.works_in_place => (graph.inputs(node), 1),
            _ => continue,
        };
        let read_roots = || read.iter().map(|&input| roots[input as usize]);
        let donor = read_roots().take(num_candidates).find(|&(root, is_whole)| {
            is_whole
                && slots[root as usize].last_use == position as u32
                && (1..=slots[root as usize].capacity).contains(&slot.capacity)
                && graph.value(root).datatype.size() == graph.value(output).datatype.size()
                && read_roots().filter(|&(other, _)| other == root).count() == 1
        });
        if let Some((root, _)) = donor {
            owners[output as usize] = owners[root as usize];
            slots[output as usize].is_in_place = true;
            slots[root as usize].is_taken_over = true;
        }
    }
    Ok(owners)
}
