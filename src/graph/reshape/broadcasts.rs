//! Propagation through elementwise nodes, a chain at a time where that can be done.

use super::Propagation;
use super::geometry::Placement;
use super::layouts::Key;
use crate::error::Result;
use crate::graph::compile::fusion::{Chain, Membership};
use crate::graph::model::{Id, Role};
use crate::graph::op::Op;
use crate::shape::Layout;

fn is_plain(layout: &Layout) -> bool {
    layout.is_contiguous() && layout.offset() == 0
}

impl Propagation<'_> {
    /// Does what is due at the position of an elementwise node.
    #[inline]
    pub fn elementwise_step(&mut self, position: u32) -> Result<()> {
        let fusion = &self.program.fusion;
        match fusion.sealed_chain(position) {
            None => self.elementwise(position),
            Some((_, last)) if last != position => Ok(()),
            Some((chain, _)) => {
                let links = &fusion.links[chain.links.clone()];
                let num_done = if links.len() > 1 && self.place_alike(chain) { links.len() - 1 } else { 0 };
                links[num_done..].iter().try_for_each(|link| self.elementwise(link.node))
            }
        }
    }

    /// Where all the leaves have one plain layout, gives it to the results within the chain.
    #[inline]
    fn place_alike(&mut self, chain: &Chain) -> bool {
        let key = self.geometry.placement(chain.leaves[0]).layout;
        let layout = self.geometry.layouts.get(key);
        let are_alike = is_plain(layout)
            && layout.shape().num_elements().saturating_mul(chain.widest) <= isize::MAX as usize
            && chain.leaves.iter().all(|&leaf| self.geometry.placement(leaf).layout == key);
        if are_alike {
            let links = &self.program.fusion.links[chain.links.start..chain.links.end - 1];
            let within = |id| Placement { is_optional: true, ..Placement::own(id, key, 0) };
            links.iter().for_each(|link| _ = self.geometry.set(link.output, within(link.output)));
        }
        are_alike
    }

    #[inline(never)]
    fn elementwise(&mut self, position: u32) -> Result<()> {
        self.broadcast(position)
            .map_err(|error| self.blame(&self.program.graph.nodes[position as usize], error))
    }

    /// The layout of an input, if that is the plain one of the shape to which they all broadcast.
    #[inline(always)]
    fn common_layout(&self, inputs: &[Id]) -> Option<Key> {
        let layouts = &self.geometry.layouts;
        let mut common = self.geometry.placement(inputs[0]).layout;
        for key in inputs[1..].iter().map(|&input| self.geometry.placement(input).layout) {
            let (own, other) = (layouts.get(common), layouts.get(key));
            if key != common && !(is_plain(own) && other.shape().broadcasts_to(own.shape())) {
                common = own.shape().broadcasts_to(other.shape()).then_some(key)?;
            }
        }
        is_plain(layouts.get(common)).then_some(common)
    }

    #[inline(always)]
    fn broadcast(&mut self, position: u32) -> Result<()> {
        let graph = &self.program.graph;
        let (node, membership) =
            (&graph.nodes[position as usize], self.program.fusion.memberships[position as usize]);
        let (inputs, output) = (graph.inputs(node), graph.outputs(node)[0]);
        let value = graph.value(output);
        let is_contiguous = |position| value.replaces.is_none() && !self.bindings.has_strides(position);
        let is_optional = matches!(membership, Membership::Before(_));
        let mut layout =
            self.common_layout(inputs).filter(|_| value.role.external().is_none_or(is_contiguous));
        if layout.is_none()
            && let Op::Operator(selected) = &node.op
        {
            let shape = self.shape_of(node, selected, 0)?;
            if is_optional {
                shape.size(value.datatype)?;
                layout = Some(self.geometry.contiguous_key_for(output, &shape));
            } else {
                self.place(output, &shape)?;
            }
        }
        if let Some(layout) = layout {
            let size = self.geometry.layouts.get(layout).shape().size(value.datatype)?;
            let size = if is_optional || value.role != Role::Internal { 0 } else { size };
            self.set(output, Placement { is_optional, ..Placement::own(output, layout, size) });
        }
        // A chain would work out a broadcast result over and over, so it had better be stored.
        for &input in inputs {
            let placement = *self.geometry.placement(input);
            if placement.is_optional && membership != Membership::None {
                let (shape, count) = (self.geometry.shape(input), self.geometry.shape(output).num_elements());
                let is_stored = (2..count).contains(&shape.num_elements());
                let size = if is_stored { shape.size(graph.value(input).datatype)? } else { 0 };
                self.geometry.set(input, Placement { size, ..placement });
            }
        }
        Ok(())
    }
}
