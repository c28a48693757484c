//! The caller's buffers, and whether they suit the present shapes. The work is that of the buffers and
//! shapes that change, and a setup's changes can be undone until they are committed.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::memory::OVERREAD_SIZE;
use super::regions::{Region, Regions};
use crate::array::{Footprint, check_no_self_overlap};
use crate::datatype::Datatype;
use crate::error::{Result, Values, invalid};
use crate::fallible::{OutOfMemory, try_collect, try_filled, try_with_capacity};
use crate::graph::compile::Program;
use crate::graph::compile::schedule::Need;
use crate::graph::lists::Worklist;
use crate::graph::model::{Id, Origin, Role, Value};
use crate::graph::reshape::geometry::Geometry;
use crate::shape::{Layout, MAX_DIMS, Shape};
use crate::storage::{check_alignment, check_range};

/// Room that the caller gives an external value, whatever its shape becomes.
#[derive(Clone, Default)]
pub struct Buffer {
    pub data: *mut u8,
    pub size: usize,
    /// One for each dim that the value had when it was bound.
    pub strides: Option<ArrayVec<i64, MAX_DIMS>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Standing {
    /// It has no buffer, and needs none at its present shape.
    #[default]
    Unbound,
    Missing,
    /// Its buffer does not suit its shape, or has not been checked.
    Doubtful,
    /// Its buffer suits, and is among the regions unless it has no room.
    Accepted,
}

#[derive(Clone, Default)]
struct Binding {
    standing: Standing,
    /// The setup that is running has saved what it was.
    is_saved: bool,
    /// Null with a size of 0.
    buffer: Buffer,
}

pub struct Bindings {
    /// One for each external value, by its position.
    bindings: Vec<Binding>,
    num_missing: usize,
    /// Includes all that are doubtful, between calls.
    doubtful: Worklist,
    /// What the running setup has changed, with its position.
    saved: Vec<(u32, Binding)>,
    /// The external values by their positions, and then the constants.
    regions: Regions,
    /// The value of each region.
    owners: Vec<Id>,
}

fn is_written(value: &Value) -> bool {
    value.is_replaced || matches!(value.role, Role::Output(_))
}

/// The positions of the external values among `ids`.
fn positions(program: &Program, ids: impl Iterator<Item = Id>) -> impl Iterator<Item = usize> {
    ids.filter_map(|id| program.graph.value(id).role.external())
}

impl Bindings {
    pub fn new(program: &Program, geometry: &Geometry) -> Result<Self, OutOfMemory> {
        let (graph, count) = (&program.graph, program.externals.len());
        let constants = (0..graph.next_id()).filter(|&id| graph.constant(graph.value(id)).is_some());
        let owners = try_collect(program.externals.iter().copied().chain(constants))?;
        let mut bindings = Self {
            bindings: try_filled(Binding::default(), count)?,
            num_missing: 0,
            doubtful: Worklist::new(count)?,
            saved: try_with_capacity(count)?,
            regions: Regions::new(owners.len())?,
            owners,
        };
        for number in count..bindings.owners.len() {
            let footprint = bindings.footprint(program, geometry, number);
            if !footprint.bytes.is_empty() {
                bindings
                    .regions
                    .insert(number as u32, Region::new(&footprint, footprint.bytes.clone(), false));
            }
        }
        Ok(bindings)
    }

    #[inline]
    pub fn has_strides(&self, position: usize) -> bool {
        self.bindings[position].buffer.strides.is_some()
    }

    /// `None` without strides, and with strides that do not suit the shape, which `check_room` reports.
    #[inline]
    pub fn strided_layout(&self, position: usize, shape: &Shape, datatype: Datatype) -> Option<Layout> {
        let strides = self.bindings[position]
            .buffer
            .strides
            .as_ref()
            .filter(|strides| strides.len() == shape.rank())?;
        Layout::new(shape, strides, 0).ok().filter(|layout| layout.storage_size(datatype).is_ok())
    }

    pub fn are_all_bound(&self) -> bool {
        self.num_missing == 0
    }

    /// The first value that needs another buffer.
    #[cold]
    pub fn first_unsuited(&self) -> Option<Id> {
        let is_unsuited =
            |binding: &Binding| matches!(binding.standing, Standing::Missing | Standing::Doubtful);
        self.bindings.iter().position(is_unsuited).map(|position| self.owners[position])
    }

    pub fn check_apart_from(&self, program: &Program, workspace: &Range<usize>) -> Result<()> {
        let Some(number) = self.regions.any_in(workspace) else { return Ok(()) };
        let value = program.graph.value(self.owners[number as usize]);
        Err(invalid!("the buffer of {} overlaps the workspace", value.label()))
    }

    /// The bytes that count in the check for overlap: with strides the elements that an invoke touches,
    /// and otherwise all the room.
    fn footprint<'a>(&self, program: &Program, geometry: &'a Geometry, number: usize) -> Footprint<'a> {
        let id = self.owners[number];
        let value = program.graph.value(id);
        let flat = |data: &*mut u8, size| Footprint {
            bytes: data.addr()..data.addr() + size,
            element_size: size,
            dims: &[],
            strides: &[],
        };
        let base = match program.graph.constant(value) {
            Some(constant) => constant.pin.data(),
            None => match &self.bindings[number].buffer {
                Buffer { data, size, strides: None } => return flat(data, *size),
                Buffer { data, .. } if program.needs[id as usize] != Need::Elements => return flat(data, 0),
                Buffer { data, .. } => *data,
            },
        };
        Footprint::of_layout(base.addr(), value.datatype, geometry.layout(id))
    }

    /// Keeps the count of missing buffers, and takes one that is no longer accepted out of the regions.
    fn set_standing(&mut self, position: usize, standing: Standing) {
        let binding = &mut self.bindings[position];
        let old = std::mem::replace(&mut binding.standing, standing);
        if old == Standing::Accepted && binding.buffer.size > 0 {
            self.regions.remove(position as u32);
        }
        self.num_missing += usize::from(standing == Standing::Missing);
        self.num_missing -= usize::from(old == Standing::Missing);
    }

    /// Checks that a buffer that an invoke would touch holds its value.
    #[inline]
    fn check_room(&self, program: &Program, geometry: &Geometry, position: usize) -> Result<()> {
        let (id, Buffer { size, strides, .. }) = (self.owners[position], &self.bindings[position].buffer);
        if program.needs[id as usize] != Need::Elements {
            return Ok(());
        }
        let (value, layout) = (program.graph.value(id), geometry.layout(id));
        let (shape, blame) = (layout.shape(), |error| program.graph.blame(id, error));
        if let Some(strides) = strides.as_deref() {
            if strides.len() != shape.rank() {
                let (value, strides) = (value.label(), Values(strides));
                return Err(invalid!("{value} has shape {shape}, but was bound with strides ({strides})"));
            }
            Layout::new(shape, strides, 0)
                .and_then(|layout| layout.storage_size(value.datatype))
                .map_err(blame)?;
            if is_written(value) {
                check_no_self_overlap(layout).map_err(blame)?;
            }
        }
        let own = layout.storage_size(value.datatype).map_err(blame)?;
        let is_overread = own > 0 && program.overread.binary_search(&id).is_ok();
        let (needed, reason) = if is_overread {
            (own + OVERREAD_SIZE, ", as a custom node may read 15 more params")
        } else {
            (own, "")
        };
        if needed <= *size {
            return Ok(());
        }
        Err(invalid!(
            "{}, of shape {shape}, needs {needed} bytes{reason}, but its buffer has {size}",
            value.label()
        ))
    }

    /// Accepts a doubtful buffer, unless it is short or overlaps an accepted one.
    #[inline(never)]
    fn accept(&mut self, program: &Program, geometry: &Geometry, position: usize) -> Result<()> {
        self.check_room(program, geometry, position)?;
        let (id, Buffer { data, size, .. }) = (self.owners[position], &self.bindings[position].buffer);
        if *size > 0 {
            let footprint = self.footprint(program, geometry, position);
            let room = data.addr()..data.addr() + size;
            let region = Region::new(&footprint, room, is_written(program.graph.value(id)));
            let meets =
                |other: u32| footprint.shares_a_byte(&self.footprint(program, geometry, other as usize));
            if let Some(number) = self.regions.find(&region, &|other| meets(other) != Some(false)) {
                let other = self.owners[number as usize];
                let [first, second] =
                    [id.min(other), id.max(other)].map(|id| program.graph.value(id).label());
                let doubt = "may overlap: their strides are too entangled to rule it out";
                let verdict = if meets(number).is_some() { "overlap" } else { doubt };
                return Err(invalid!("the buffers of {first} and {second} {verdict}"));
            }
            self.regions.insert(position as u32, region);
        }
        self.bindings[position].standing = Standing::Accepted;
        Ok(())
    }

    /// Says whether a value without a buffer needs one at its present shape.
    fn review_unbound(&mut self, program: &Program, geometry: &Geometry, position: usize) {
        let id = self.owners[position];
        let value = program.graph.value(id);
        let is_optional = matches!((value.role, value.origin), (Role::Output(_), Origin::Params(_)));
        let is_touched = program.needs[id as usize] == Need::Elements && !geometry.shape(id).is_empty();
        let is_missing = is_touched && !is_optional && value.replaces.is_none();
        self.set_standing(position, if is_missing { Standing::Missing } else { Standing::Unbound });
    }

    /// Reviews the buffers of the values that have `changed`, and returns whether they suit and none is missing.
    #[inline]
    pub fn follow(
        &mut self,
        program: &Program,
        geometry: &Geometry,
        changed: impl Iterator<Item = Id>,
    ) -> bool {
        let mut has_doubts = false;
        for position in positions(program, changed) {
            match self.bindings[position].standing {
                Standing::Unbound | Standing::Missing => self.review_unbound(program, geometry, position),
                // Without strides, the bytes that count for overlap stay as they are.
                Standing::Accepted
                    if !self.has_strides(position)
                        && self.check_room(program, geometry, position).is_ok() => {}
                _ => {
                    self.set_standing(position, Standing::Doubtful);
                    self.doubtful.add(position as u32);
                    has_doubts = true;
                }
            }
        }
        (!has_doubts || self.accept_doubtful(program, geometry).is_ok()) && self.are_all_bound()
    }

    /// Stops at the first that does not suit.
    fn accept_doubtful(&mut self, program: &Program, geometry: &Geometry) -> Result<()> {
        while let Some(position) = self.doubtful.take_first() {
            if self.bindings[position as usize].standing == Standing::Doubtful {
                self.accept(program, geometry, position as usize)
                    .inspect_err(|_| self.doubtful.add(position))?;
            }
        }
        Ok(())
    }

    /// Part of a setup. Returns whether the strides changed.
    pub fn bind(&mut self, program: &Program, id: Id, mut buffer: Buffer) -> Result<bool> {
        let (graph, value) = (&program.graph, program.graph.value(id));
        let Some(position) = value.role.external() else {
            return Err(value.wrong_role("external, to be bound"));
        };
        if let Some(input) = std::iter::successors(value.replaces, |&old| graph.value(old).replaces).last() {
            let (value, input) = (value.label(), graph.value(input).label());
            return Err(invalid!(
                "{value} is state, and has no buffer of its own: it lies in that of {input}"
            ));
        }
        if self.bindings[position].is_saved {
            return Err(invalid!("{} is bound twice in one call", value.label()));
        }
        check_range(buffer.data, buffer.size).map_err(|error| graph.blame(id, error))?;
        if buffer.size == 0 {
            buffer.data = std::ptr::null_mut();
        }
        check_alignment(buffer.data, value.datatype.alignment()).map_err(|error| graph.blame(id, error))?;
        if let (Some(_), Origin::Params(_)) = (&buffer.strides, value.origin) {
            return Err(invalid!("{} are always contiguous, so strides must be NULL", value.label()));
        }
        let binding = &mut self.bindings[position];
        self.saved.push((position as u32, binding.clone()));
        binding.is_saved = true;
        let old = &binding.buffer;
        let is_restrided = old.strides != buffer.strides;
        if binding.standing != Standing::Accepted
            || is_restrided
            || (old.data, old.size) != (buffer.data, buffer.size)
        {
            self.set_standing(position, Standing::Doubtful);
            self.doubtful.add(position as u32);
            self.bindings[position].buffer = buffer;
        }
        Ok(is_restrided)
    }

    /// Ends a setup's checks, once the geometry has the strides that it bound.
    pub fn check(&mut self, program: &Program, geometry: &Geometry) -> Result<()> {
        self.follow(program, geometry, geometry.changed());
        self.accept_doubtful(program, geometry)
    }

    /// Ends a setup that has succeeded, and gives each value that it bound its address.
    pub fn commit(&mut self, bases: &mut [*mut u8]) {
        for (position, _) in self.saved.drain(..) {
            let binding = &mut self.bindings[position as usize];
            binding.is_saved = false;
            bases[self.owners[position as usize] as usize] = binding.buffer.data;
        }
    }

    /// Ends a setup or a reshape that has failed, once the geometry is as it was. Only the buffers that the
    /// setup bound need a review, unless shapes had changed.
    #[cold]
    pub fn undo(&mut self, program: &Program, geometry: &Geometry, had_shapes_changed: bool) {
        while let Some((position, old)) = self.saved.pop() {
            let is_bound = matches!(old.standing, Standing::Doubtful | Standing::Accepted);
            let standing = if is_bound { Standing::Doubtful } else { old.standing };
            self.set_standing(position as usize, standing);
            self.bindings[position as usize] = Binding { standing, ..old };
            self.doubtful.add(position);
        }
        if had_shapes_changed {
            self.follow(
                program,
                geometry,
                program.externals.iter().copied().filter(|&id| geometry.is_placed(id)),
            );
        }
        // Any that is still doubtful was so before, and a setup is owed for it.
        drop(self.accept_doubtful(program, geometry));
    }
}
