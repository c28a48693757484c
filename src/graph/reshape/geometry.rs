//! Each value's layout, and whose bytes it lies in. Changes can be undone until they are committed.

use std::fmt;

use super::layouts::{Key, Layouts, NO_LAYOUT};
use crate::graph::model::{Graph, Id, Node};
use crate::graph::op::{Gathered, Selected};

use crate::error::{Error, Result};
use crate::fallible::{OutOfMemory, try_collect, try_with_capacity};
use crate::operators::{Outline, SCRATCH_ALIGNMENT, Shapes};
use crate::shape::{Layout, Shape};
use crate::threadpool::Pool;

/// The inputs of a node that a message shows.
const MAX_BLAMED: usize = 12;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Placement {
    pub layout: Key,
    /// The value in whose bytes this one lies: often itself.
    pub home: Id,
    /// The bytes of workspace to set aside for this value.
    pub size: usize,
    /// The value can do without those bytes, at some cost in time.
    pub is_optional: bool,
    /// Contiguous at smaller shapes too, and not by luck.
    pub stays_contiguous: bool,
}

impl Placement {
    /// Contiguous, in bytes of its own.
    #[inline]
    pub fn own(id: Id, layout: Key, size: usize) -> Self {
        Self { layout, home: id, size, is_optional: false, stays_contiguous: true }
    }
}

/// What a value had before a change.
pub struct Change {
    pub old: Placement,
    pub id: Id,
}

pub struct Geometry {
    pub layouts: Layouts,
    /// One for each value, with the time of its last change.
    placements: Vec<(Placement, u64)>,
    /// Counts the changes.
    clock: u64,
    /// What the changes since the last commit replaced. There is room for two changes to each value.
    replaced: Vec<Change>,
}

impl Geometry {
    pub fn new(graph: &Graph) -> Result<Self, OutOfMemory> {
        let mut geometry = Self {
            layouts: Layouts::new(graph.values.len())?,
            placements: try_collect((0..graph.next_id()).map(|id| (Placement::own(id, NO_LAYOUT, 0), 0)))?,
            clock: 0,
            replaced: try_with_capacity(2 * graph.values.len())?,
        };
        for (value, id) in graph.values.iter().zip(0..) {
            if let Some(constant) = graph.constant(value) {
                let own = Placement::own(id, geometry.key_for(id, &constant.layout), 0);
                geometry.set(id, Placement { stays_contiguous: constant.layout.is_contiguous(), ..own });
            }
        }
        geometry.commit();
        Ok(geometry)
    }

    #[inline]
    pub fn placement(&self, id: Id) -> &Placement {
        &self.placements[id as usize].0
    }

    /// Of the value's last change, even if that was undone. Any later change has a later time than all before.
    #[inline]
    pub fn time(&self, id: Id) -> u64 {
        self.placements[id as usize].1
    }

    /// False for a value that no propagation has reached.
    pub fn is_placed(&self, id: Id) -> bool {
        self.placement(id).layout != NO_LAYOUT
    }

    #[inline]
    pub fn layout(&self, id: Id) -> &Layout {
        self.layouts.get(self.placement(id).layout)
    }

    #[inline]
    pub fn shape(&self, id: Id) -> &Shape {
        self.layout(id).shape()
    }

    /// The key of a layout that the value is about to be given.
    pub fn key_for(&mut self, id: Id, layout: &Layout) -> Key {
        self.layouts.any(layout, self.placement(id).layout)
    }

    /// As `key_for`, for a shape's plain layout.
    #[inline]
    pub fn contiguous_key_for(&mut self, id: Id, shape: &Shape) -> Key {
        self.layouts.contiguous(shape, self.placement(id).layout)
    }

    /// Without an address.
    pub fn outline(&self, graph: &Graph, id: Id) -> Outline<'_> {
        Outline { layout: self.layout(id), ..Outline::of_type(graph.value(id).datatype) }
    }

    /// What an operator's node needs at its inputs' present shapes, with room to align it in any workspace.
    pub fn scratch_size(&self, graph: &Graph, node: &Node, selected: &Selected, pool: Pool) -> Result<usize> {
        if selected.as_long_concatenation().is_some() {
            return Ok(0);
        }
        let list = &mut Gathered::new();
        selected.gather(graph.inputs(node), |id| self.outline(graph, id), list);
        let size = selected.operator.scratch_size(Shapes::new(list), pool)?;
        Ok(if size == 0 { 0 } else { size.saturating_add(SCRATCH_ALIGNMENT) })
    }

    /// Returns whether that changes anything.
    #[inline(always)]
    pub fn set(&mut self, id: Id, placement: Placement) -> bool {
        let (own, time) = &mut self.placements[id as usize];
        let is_change = *own != placement;
        if is_change {
            debug_assert!(self.replaced.len() < self.replaced.capacity());
            self.replaced.push(Change { old: *own, id });
            self.clock += 1;
            (*own, *time) = (placement, self.clock);
            self.layouts.retain(placement.layout);
        }
        is_change
    }

    /// The values that have changed since the last commit, each with what it had before.
    #[inline]
    pub fn changes(&self) -> &[Change] {
        &self.replaced
    }

    /// Those values, but for results within chains, which need no room and no buffer.
    #[inline]
    pub fn changed(&self) -> impl Iterator<Item = Id> + Clone {
        self.replaced.iter().map(|change| change.id).filter(|&id| !self.placement(id).is_optional)
    }

    #[inline]
    pub fn commit(&mut self) {
        self.replaced.iter().for_each(|change| self.layouts.release(change.old.layout));
        self.replaced.clear();
    }

    #[cold]
    pub fn undo(&mut self) {
        while let Some(Change { old, id }) = self.replaced.pop() {
            self.layouts.release(std::mem::replace(&mut self.placements[id as usize].0, old).layout);
        }
    }

    /// A failure with the node's name, and its inputs and their present shapes.
    #[cold]
    #[inline(never)]
    pub fn blame(&self, graph: &Graph, node: &Node, error: Error) -> Error {
        let inputs = fmt::from_fn(|formatter| {
            let mut previous = None;
            // A view's input usually lends it its shape too.
            for &id in graph.inputs(node).iter().filter(|&&id| self.is_placed(id)).take(MAX_BLAMED) {
                let separator = if previous.is_none() { "; it got" } else { " and" };
                if previous.replace(id) != Some(id) {
                    write!(formatter, "{separator} {} of shape {}", graph.value(id).label(), self.shape(id))?;
                }
            }
            formatter.write_str(if graph.inputs(node).len() > MAX_BLAMED { "..." } else { "" })
        });
        error.within(node.label()).followed_by(inputs)
    }
}
