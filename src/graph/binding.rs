//! The caller's buffers, and whether they suit the present shapes.

use std::ops::Range;

use super::error::{GraphError, Result};
use super::geometry::Geometry;
use super::model::{Dims, Id, Origin, Role};
use super::program::Program;
use super::schedule::Need;
use crate::array::ranges_meet;
use crate::datatype::Datatype;
use crate::error::Error;
use crate::fallible::{OutOfMemory, try_collect, try_filled, try_with_capacity};
use crate::shape::{Layout, Shape};
use crate::storage::{check_alignment, check_range};

/// One buffer that the caller binds.
pub struct ExternalBuffer<'a> {
    pub data: *mut u8,
    pub size: usize,
    /// One for each dim that the value has now.
    pub strides: Option<&'a [i64]>,
}

#[derive(Clone, Default)]
struct Binding {
    /// Null with a size of 0.
    data: *mut u8,
    size: usize,
    strides: Option<Dims>,
    is_bound: bool,
    /// The setup that is running has bound it.
    is_new: bool,
}

impl Binding {
    fn addresses(&self) -> Range<usize> {
        self.data.addr()..self.data.addr() + self.size
    }
}

/// One for each external value, by its position.
pub struct Bindings(Vec<Binding>);

impl Bindings {
    pub fn new(program: &Program) -> Result<Self, OutOfMemory> {
        Ok(Self(try_filled(Binding::default(), program.externals.len())?))
    }

    /// Begins a setup, which binds here so that its failure leaves `current` alone.
    pub fn start_from(&mut self, current: &Self) {
        for (binding, current) in self.0.iter_mut().zip(&current.0) {
            *binding = Binding { is_new: false, ..current.clone() };
        }
    }

    /// Returns whether the strides changed.
    pub fn bind(&mut self, program: &Program, id: Id, buffer: ExternalBuffer) -> Result<bool> {
        let (graph, ExternalBuffer { data, size, strides }) = (&program.graph, buffer);
        let value = graph.value(id);
        let Some(binding) = value.role.external().map(|position| &mut self.0[position]) else {
            return Err(GraphError::WrongKind(
                value.label(),
                value.role.description(),
                "external, to be bound",
            ));
        };
        if binding.is_new {
            return Err(GraphError::BoundTwice(value.label()));
        }
        check_range(data, size).map_err(|error| graph.blame(id, error))?;
        let data = if size == 0 { std::ptr::null_mut() } else { data };
        check_alignment(data, value.datatype.alignment()).map_err(|error| graph.blame(id, error))?;
        if let (Some(_), Origin::Params(_)) = (strides, value.origin) {
            return Err(GraphError::StridedParams(value.label()));
        }
        let is_restrided = binding.strides.as_deref() != strides;
        let strides = strides.map(|strides| strides.iter().copied().collect());
        *binding = Binding { data, size, strides, is_bound: true, is_new: true };
        Ok(is_restrided)
    }

    pub fn data(&self, position: usize) -> *mut u8 {
        self.0[position].data
    }

    #[inline]
    pub fn has_strides(&self, position: usize) -> bool {
        self.0[position].strides.is_some()
    }

    /// `None` without strides, and with strides that do not suit the shape, which `check` reports.
    #[inline]
    pub fn strided_layout(&self, position: usize, shape: &Shape, datatype: Datatype) -> Option<Layout> {
        let strides = self.0[position].strides.as_ref().filter(|strides| strides.len() == shape.rank())?;
        Layout::new(shape, strides, 0).ok().filter(|layout| layout.storage_size(datatype).is_ok())
    }

    /// Checks that each bound buffer that an invoke would touch holds its value, and returns the first
    /// value that still needs one.
    pub fn check(&self, program: &Program, geometry: &Geometry) -> Result<Option<Id>, (Id, GraphError)> {
        let mut unbound = None;
        for (binding, &id) in self.0.iter().zip(&program.externals) {
            if program.needs[id as usize] != Need::Elements {
                continue;
            }
            let value = program.graph.value(id);
            let is_optional = matches!((&value.role, value.origin), (Role::Output(_), Origin::Params(_)));
            if binding.is_bound {
                binding.check(program, id, geometry.layout(id)).map_err(|error| (id, error))?;
            } else if !is_optional && !geometry.shape(id).is_empty() {
                unbound = unbound.or(Some(id));
            }
        }
        Ok(unbound)
    }

    pub fn check_apart_from(&self, program: &Program, workspace: &Range<usize>) -> Result<()> {
        match self.0.iter().position(|binding| ranges_meet(&binding.addresses(), workspace)) {
            Some(position) => {
                Err(GraphError::OverlapsWorkspace(program.graph.value(program.externals[position]).label()))
            }
            None => Ok(()),
        }
    }
}

impl Binding {
    #[inline]
    fn check(&self, program: &Program, id: Id, layout: &Layout) -> Result<()> {
        let (value, shape) = (program.graph.value(id), layout.shape());
        let blame = |error| program.graph.blame(id, error);
        if let Some(strides) = self.strides.as_deref() {
            let (dims, values) = (shape.values(), strides.into());
            if strides.len() != shape.rank() {
                return Err(GraphError::StaleStrides { value: value.label(), dims, strides: values });
            }
            Layout::new(shape, strides, 0)
                .and_then(|layout| layout.storage_size(value.datatype))
                .map_err(blame)?;
            if matches!(value.role, Role::Output(_)) && layout.may_overlap_itself() {
                return Err(blame(Error::SelfOverlap { dims, strides: values }));
            }
        }
        match layout.storage_size(value.datatype).map_err(blame)? {
            needed if needed <= self.size => Ok(()),
            needed => Err(GraphError::ShortBuffer {
                value: value.label(),
                dims: shape.values(),
                needed,
                size: self.size,
            }),
        }
    }
}

#[derive(Clone)]
struct Region {
    addresses: Range<usize>,
    id: Id,
}

/// Finds outputs that overlap other buffers or constants, in O(n log n) and without allocating.
pub struct OverlapCheck {
    /// Sorted, and none lies within another, so their ends are sorted too.
    constants: Vec<Region>,
    buffers: Vec<Region>,
}

impl OverlapCheck {
    pub fn new(program: &Program) -> Result<Self, OutOfMemory> {
        let regions = program.graph.values.iter().zip(0..).filter_map(|(value, id)| {
            let Role::Constant(constant) = &value.role else { return None };
            let (base, bytes) = (constant.pin.data().addr(), constant.layout.byte_range(value.datatype));
            (!bytes.is_empty()).then_some(Region { addresses: base + bytes.start..base + bytes.end, id })
        });
        let mut constants = try_collect(regions)?;
        constants.sort_unstable_by_key(|region| region.addresses.start);
        constants.dedup_by(|next, kept| next.addresses.end <= kept.addresses.end);
        Ok(Self { constants, buffers: try_with_capacity(program.externals.len())? })
    }

    pub fn constant_in(&self, addresses: &Range<usize>) -> Option<Id> {
        let first = self.constants.partition_point(|constant| constant.addresses.end <= addresses.start);
        self.constants
            .get(first)
            .filter(|constant| ranges_meet(&constant.addresses, addresses))
            .map(|constant| constant.id)
    }

    pub fn run(&mut self, program: &Program, bindings: &Bindings) -> Result<()> {
        let graph = &program.graph;
        self.buffers.clear();
        let bound = bindings.0.iter().zip(&program.externals).filter(|(binding, _)| binding.size > 0);
        self.buffers.extend(bound.map(|(binding, &id)| Region { addresses: binding.addresses(), id }));
        self.buffers.sort_unstable_by_key(|region| (region.addresses.start, region.id));
        // Of the buffers so far and of the outputs among them, the one that ends last.
        let (mut furthest, mut last_output): (Option<&Region>, Option<&Region>) = (None, None);
        for region in &self.buffers {
            let is_output = matches!(graph.value(region.id).role, Role::Output(_));
            let rival = if is_output { furthest } else { last_output };
            let rival =
                rival.filter(|rival| ranges_meet(&rival.addresses, &region.addresses)).map(|rival| rival.id);
            if let Some(rival) = rival.or_else(|| self.constant_in(&region.addresses).filter(|_| is_output)) {
                return Err(GraphError::Overlap(graph.value(rival).label(), graph.value(region.id).label()));
            }
            if furthest.is_none_or(|furthest| furthest.addresses.end < region.addresses.end) {
                furthest = Some(region);
            }
            if is_output {
                last_output = Some(region);
            }
        }
        Ok(())
    }
}
