//! Shape propagation: reshapes the nodes that a change reaches, and no others. It never allocates.

mod broadcasts;
pub mod geometry;
pub mod layouts;
mod lookahead;
pub mod requests;
mod views;

use self::geometry::{Geometry, Placement};
use self::layouts::NO_LAYOUT;
use super::custom::Customs;
use super::setup::binding::Bindings;

use self::requests::Requests;
use super::compile::Program;
use super::compile::schedule::Need;
use super::model::{Id, Node, Origin, Role};
use super::op::{Gathered, Op, Selected};
use super::setup::memory::Plan;
use crate::error::{Error, Result, bad_state, invalid};
use crate::operators::Shapes;
use crate::shape::{Extent, Shape};
use crate::threadpool::Pool;

/// One pass over a program. After a failure the geometry must be undone, and everything made stale.
pub struct Propagation<'a> {
    pub program: &'a Program,
    pub customs: &'a mut Customs,
    pub requests: &'a mut Requests,
    pub bindings: &'a Bindings,
    pub plan: &'a Plan,
    pub geometry: &'a mut Geometry,
}

impl Propagation<'_> {
    pub fn run(mut self) -> Result<()> {
        let graph = &self.program.graph;
        self.requests.known_views.clear();
        while let Some(position) = self.requests.stale_inputs.take_first() {
            self.input(position as usize)?;
        }
        let mut num_visited = 0;
        while let Some(position) = self.requests.stale_nodes.take_first() {
            num_visited += 1;
            if num_visited >= lookahead::MIN_NODES {
                self.note_visit(position, num_visited == lookahead::MIN_NODES);
            }
            let node = &graph.nodes[position as usize];
            let outcome = match &node.op {
                Op::Operator(_) if node.op.as_elementwise().is_some() => {
                    self.elementwise_step(position)?;
                    continue;
                }
                Op::Operator(selected) => self.operator(node, selected),
                Op::View(view, terms) => self.view(node, *view, terms),
                Op::Custom { index, .. } => self.custom(node, position, *index),
                Op::Expression(number) => self.expression(node, *number),
                Op::Quantize | Op::Dequantize | Op::Export => self.like_input(node),
            };
            if let Err(error) = outcome {
                return Err(self.blame(node, error));
            }
        }
        Ok(())
    }

    /// An expression's failure is that of the first node that uses it.
    #[cold]
    pub fn blame(&self, node: &Node, error: Error) -> Error {
        let (graph, mut node) = (&self.program.graph, node);
        while let Op::Expression(_) = node.op {
            node = &graph.nodes[self.program.dependents.of_shape.of(graph.outputs(node)[0])[0] as usize];
        }
        self.geometry.blame(graph, node, error)
    }

    #[inline]
    fn input(&mut self, position: usize) -> Result<()> {
        let id = self.program.externals[position];
        let value = self.program.graph.value(id);
        if let Some(shape) = self.requests.shapes[position] {
            return self.place(id, &shape).map_err(|error| error.within(value.label()));
        }
        let needs_shape = matches!((value.role, value.origin), (Role::Input(_), Origin::Value(_)))
            && self.program.needs[id as usize] != Need::Nothing;
        if needs_shape {
            Err(bad_state!("{} has no shape yet: call tc_reshape_external_value", value.label()))
        } else {
            Ok(())
        }
    }

    #[inline(always)]
    fn make_dependents_stale(&mut self, id: Id) {
        self.program.dependents.of_shape.of(id).iter().for_each(|&node| self.requests.stale_nodes.add(node));
    }

    #[inline(always)]
    pub fn set(&mut self, id: Id, mut placement: Placement) {
        if self.program.needs[id as usize] != Need::Elements {
            placement.size = 0;
        }
        let old = self.geometry.placement(id).layout;
        if !self.geometry.set(id, placement) {
            return;
        }
        // The next link decides whether an optional result is stored.
        if placement.is_optional || self.geometry.layouts.get(old).shape() != self.geometry.shape(id) {
            return self.make_dependents_stale(id);
        }
        self.program.dependents.of_place.of(id).iter().for_each(|&node| self.requests.stale_nodes.add(node));
    }

    /// Gives a value, and its params, bytes of their own or the caller's.
    pub fn place(&mut self, id: Id, shape: &Shape) -> Result<()> {
        let value = self.program.graph.value(id);
        if let Some(params) = value.params {
            let num_nonbatch_dims = value.num_nonbatch_dims.into();
            Extent::of(shape, value.datatype, num_nonbatch_dims)?;
            self.place(params, &Shape::new(&shape.dims()[..shape.rank() - num_nonbatch_dims])?)?;
        }
        let size = shape.size(value.datatype)?;
        let external = value.role.external();
        let placement = if let Some(old) = value.replaces {
            self.check_state(id, shape, old)?;
            *self.geometry.placement(old)
        } else if let Some(position) = external
            && let Some(layout) = &self.bindings.strided_layout(position, shape, value.datatype)
        {
            Placement { stays_contiguous: false, ..Placement::own(id, self.geometry.key_for(id, layout), 0) }
        } else {
            let direct = value.exported_to.and_then(|external| self.direct_home(id, external));
            let size = if external.is_some() || direct.is_some() { 0 } else { size };
            Placement::own(direct.unwrap_or(id), self.geometry.contiguous_key_for(id, shape), size)
        };
        self.set(id, placement);
        Ok(())
    }

    fn check_state(&self, id: Id, shape: &Shape, old: Id) -> Result<()> {
        if shape == self.geometry.shape(old) {
            return Ok(());
        }
        let (to, from) = (shape, self.geometry.shape(old));
        let [new, old] = [id, old].map(|id| self.program.graph.value(id).label());
        Err(invalid!("{new} would have shape {to}, but it is state in the buffer of {old}, of shape {from}"))
    }

    /// The external value in whose buffer a custom node can write `id` directly, so that its export is idle.
    fn direct_home(&self, id: Id, external: Id) -> Option<Id> {
        let graph = &self.program.graph;
        let value = graph.value(id);
        let is_custom = matches!(graph.nodes[value.producer? as usize].op, Op::Custom { .. });
        let home = graph.value(external).replaces.map_or(external, |old| self.geometry.placement(old).home);
        (is_custom && !self.bindings.has_strides(graph.value(home).role.external()?)).then_some(home)
    }

    fn like_input(&mut self, node: &Node) -> Result<()> {
        let graph = &self.program.graph;
        self.place(graph.outputs(node)[0], &{ *self.geometry.shape(graph.inputs(node)[0]) })
    }

    pub fn shape_of(&self, node: &Node, selected: &Selected, output: usize) -> Result<Shape> {
        let inputs = self.program.graph.inputs(node);
        if let Some(concatenate) = selected.as_long_concatenation() {
            return concatenate.shape_of(inputs.iter().map(|&id| self.geometry.shape(id)));
        }
        let list = &mut Gathered::new();
        selected.gather(inputs, |id| self.geometry.outline(&self.program.graph, id), list);
        selected.operator.shape(Shapes::new(list), output)
    }

    #[inline(never)]
    fn operator(&mut self, node: &Node, selected: &Selected) -> Result<()> {
        let (outputs, scratch) = self.program.graph.outputs_and_scratch(node);
        for (position, &output) in selected.outputs.present().zip(outputs) {
            self.place(output, &self.shape_of(node, selected, position)?)?;
        }
        let pool = self.requests.pool.unwrap_or(Pool::NONE);
        let size = self.geometry.scratch_size(&self.program.graph, node, selected, pool)?;
        self.place_scratch(scratch, size)
    }

    fn place_scratch(&mut self, scratch: Id, size: usize) -> Result<()> {
        if size > isize::MAX as usize {
            return Err(self.program.graph.blame(scratch, Error::size_too_large(size as u128)));
        }
        self.set(scratch, Placement::own(scratch, NO_LAYOUT, size));
        Ok(())
    }

    #[inline(never)]
    fn custom(&mut self, node: &Node, position: u32, index: u32) -> Result<()> {
        let graph = &self.program.graph;
        let (custom, room) = self.customs.get(index);
        let reshaped =
            custom.reshape(room, &mut graph.inputs(node).iter().map(|&input| self.geometry.shape(input)))?;
        if reshaped.is_pure {
            self.requests.impure_nodes.remove(position);
        } else {
            self.requests.impure_nodes.add(position);
        }
        let (outputs, scratch) = graph.outputs_and_scratch(node);
        for (at, &output) in outputs.iter().enumerate() {
            let (custom, room) = self.customs.get(index);
            let shape = custom.output_shape(room, at)?;
            self.place(output, &shape)?;
        }
        self.place_scratch(scratch, reshaped.scratch_size)
    }

    #[inline(never)]
    fn expression(&mut self, node: &Node, number: u32) -> Result<()> {
        let graph = &self.program.graph;
        let expression = &graph.expressions[number as usize];
        let like = expression.like().map_or(&Shape::SCALAR, |like| self.geometry.shape(like));
        let result = expression.evaluate(number, like, &self.requests.results)?;
        if std::mem::replace(&mut self.requests.results[number as usize], result) != result {
            self.make_dependents_stale(graph.outputs(node)[0]);
        }
        Ok(())
    }
}
