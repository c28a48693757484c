//! Shape propagation: gives every value a layout and says whose bytes it lies in. It never allocates.

use super::binding::Bindings;
use super::custom::Custom;
use super::error::{GraphError, Result};
use super::fusion::Membership;
use super::memory::Plan;
use super::model::{Dims, Graph, Id, Node, Op, Origin, Role, View, referred_axis};
use super::program::Program;
use super::schedule::Need;
use crate::error::Error;
use crate::fallible::{OutOfMemory, try_filled, try_with_capacity};
use crate::shape::{Extent, Layout, Shape, resolve_axis, rules};

const NO_LAYOUT: u32 = u32::MAX;

#[derive(Debug, Clone, Copy, Default)]
pub struct Placement {
    /// A position in `Geometry::layouts`. Values share one where they can, so that most nodes copy no layout.
    layout: u32,
    /// The value in whose bytes this one lies: often itself.
    pub home: Id,
    /// The bytes of workspace to set aside for this value.
    pub size: usize,
    /// The value can do without those bytes, at some cost in time.
    pub is_optional: bool,
    /// Contiguous at smaller shapes too, and not by luck.
    stays_contiguous: bool,
}

pub struct Geometry {
    /// Those of the constants come first, and stay. There is room for all that a pass can add.
    layouts: Vec<Layout>,
    num_constants: usize,
    /// One for each value.
    pub placements: Vec<Placement>,
}

impl Geometry {
    pub fn new(graph: &Graph) -> Result<Self, OutOfMemory> {
        // An external value may have a contiguous layout and a strided one.
        let mut layouts = try_with_capacity(graph.values.len() + graph.num_externals as usize)?;
        let mut placements = try_filled(Placement::default(), graph.values.len())?;
        for ((placement, value), id) in placements.iter_mut().zip(&graph.values).zip(0..) {
            (placement.home, placement.layout) = (id, NO_LAYOUT);
            if let Role::Constant(constant) = &value.role {
                (placement.layout, placement.stays_contiguous) =
                    (layouts.len() as u32, constant.layout.is_contiguous());
                layouts.push(constant.layout);
            }
        }
        Ok(Self { num_constants: layouts.len(), layouts, placements })
    }

    #[inline]
    pub fn placement(&self, id: Id) -> &Placement {
        &self.placements[id as usize]
    }

    /// False for a value that no propagation has reached.
    pub fn is_placed(&self, id: Id) -> bool {
        self.placement(id).layout != NO_LAYOUT
    }

    #[inline]
    pub fn layout(&self, id: Id) -> &Layout {
        &self.layouts[self.placement(id).layout as usize]
    }

    #[inline]
    pub fn shape(&self, id: Id) -> &Shape {
        self.layout(id).shape()
    }

    #[inline]
    fn push(&mut self, layout: Layout) -> u32 {
        debug_assert!(self.layouts.len() < self.layouts.capacity());
        self.layouts.push(layout);
        self.layouts.len() as u32 - 1
    }
}

/// One pass over a program. After a failure, `geometry` means nothing.
pub struct Propagation<'a> {
    pub program: &'a Program,
    pub customs: &'a mut [Box<dyn Custom>],
    /// One for each external value.
    pub requested: &'a [Option<Shape>],
    pub bindings: &'a Bindings,
    pub plan: &'a Plan,
    pub geometry: &'a mut Geometry,
}

impl Propagation<'_> {
    pub fn run(mut self) -> Result<()> {
        let Program { graph, externals, runs, fusion, .. } = self.program;
        self.geometry.layouts.truncate(self.geometry.num_constants);
        for (&id, requested) in externals.iter().zip(self.requested) {
            let value = graph.value(id);
            match requested {
                Some(shape) => self.place_with_params(id, shape).map_err(|error| graph.blame(id, error))?,
                None if matches!((&value.role, value.origin), (Role::Input(_), Origin::Value(_)))
                    && self.program.needs[id as usize] != Need::Nothing =>
                {
                    return Err(GraphError::NoInputShape(value.label()));
                }
                None => {}
            }
        }
        for ((node, &runs), &membership) in graph.nodes.iter().zip(runs).zip(&fusion.memberships) {
            match node.op {
                Op::Elementwise(..) => {
                    self.elementwise(node, membership).map_err(|error| node.title.blame(error))?
                }
                Op::Custom { index, .. } => self.custom(node, index)?,
                _ => self.other(node).map_err(|error| node.title.blame(error))?,
            }
            if !runs {
                graph
                    .with_params(graph.outputs(node))
                    .for_each(|id| self.geometry.placements[id as usize].size = 0);
            }
        }
        Ok(())
    }

    /// Gives a value bytes of its own. `contiguous` is the position of its shape's plain layout.
    #[inline(always)]
    fn place_at(&mut self, id: Id, contiguous: u32) -> Result<(), Error> {
        let value = self.program.graph.value(id);
        let shape = self.geometry.layouts[contiguous as usize].shape();
        let size = shape.size(value.datatype)?;
        let mut placement =
            Placement { layout: contiguous, home: id, size, is_optional: false, stays_contiguous: true };
        if let Some(position) = value.role.external() {
            placement.size = 0;
            if let Some(layout) = self.bindings.strided_layout(position, shape, value.datatype) {
                (placement.layout, placement.stays_contiguous) = (self.geometry.push(layout), false);
            }
        }
        self.geometry.placements[id as usize] = placement;
        Ok(())
    }

    fn place(&mut self, id: Id, shape: &Shape) -> Result<(), Error> {
        let contiguous = self.geometry.push(Layout::contiguous(shape));
        self.place_at(id, contiguous)
    }

    fn place_with_params(&mut self, id: Id, shape: &Shape) -> Result<(), Error> {
        let value = self.program.graph.value(id);
        if let Some(params) = value.params {
            Extent::of(shape, value.datatype, value.num_nonbatch_dims)?;
            self.place(params, &Shape::new(&shape.dims()[..shape.rank() - value.num_nonbatch_dims])?)?;
        }
        self.place(id, shape)
    }

    #[inline(always)]
    fn elementwise(&mut self, node: &Node, membership: Membership) -> Result<(), Error> {
        let (graph, geometry) = (&self.program.graph, &mut *self.geometry);
        let (inputs, output) = (graph.inputs(node), graph.outputs(node)[0]);
        let inputs = [inputs[0], inputs[inputs.len() - 1]];
        let [a, b] = inputs.map(|input| geometry.placement(input).layout);
        let serves = |own: u32, other: u32| {
            let (layout, other_layout) = (&geometry.layouts[own as usize], &geometry.layouts[other as usize]);
            let is_plain = layout.is_contiguous() && layout.offset() == 0;
            is_plain && (own == other || other_layout.shape().broadcasts_to(layout.shape()))
        };
        let layout = if serves(a, b) {
            a
        } else if serves(b, a) {
            b
        } else {
            geometry
                .push(Layout::contiguous(&geometry.shape(inputs[0]).broadcast(geometry.shape(inputs[1]))?))
        };
        if membership != Membership::None {
            // A chain would work out a broadcast result over and over, so it had better be stored.
            let count = geometry.layouts[layout as usize].shape().num_elements();
            for (input, own) in inputs.into_iter().zip([a, b]) {
                if own != layout && geometry.placement(input).is_optional {
                    let shape = geometry.shape(input);
                    if (2..count).contains(&shape.num_elements()) {
                        geometry.placements[input as usize].size = shape.size(graph.value(input).datatype)?;
                    }
                }
            }
        }
        self.place_at(output, layout)?;
        if let Membership::Before(_) = membership {
            let placement = &mut self.geometry.placements[output as usize];
            (placement.size, placement.is_optional) = (0, true);
        }
        Ok(())
    }

    fn custom(&mut self, node: &Node, index: usize) -> Result<()> {
        let graph = &self.program.graph;
        let scratch_size = self.customs[index]
            .reshape(&mut graph.inputs(node).iter().map(|&input| self.geometry.shape(input)))
            .map_err(|failure| GraphError::Callback(node.title.label(), failure))?;
        let (&scratch, outputs) = graph.outputs(node).split_last().expect("a custom node has a scratch");
        for (position, &output) in outputs.iter().enumerate() {
            self.customs[index]
                .output_shape(position)
                .and_then(|shape| self.place_with_params(output, &shape))
                .map_err(|error| node.title.blame(error))?;
            if let Some(external) = graph.value(output).exported_to
                && !graph
                    .value(external)
                    .role
                    .external()
                    .is_some_and(|position| self.bindings.has_strides(position))
            {
                let placement = &mut self.geometry.placements[output as usize];
                (placement.home, placement.size) = (external, 0);
            }
        }
        let size = i64::try_from(scratch_size).map_err(|_| Error::SizeTooLarge(scratch_size as u128));
        size.and_then(|size| self.place(scratch, &Shape::new(&[size])?))
            .map_err(|error| graph.blame(scratch, error))
    }

    fn other(&mut self, node: &Node) -> Result<(), Error> {
        let graph = &self.program.graph;
        let (inputs, output) = (graph.inputs(node), graph.outputs(node)[0]);
        let shapes = inputs.iter().map(|&input| *self.geometry.shape(input));
        let shape = match node.op {
            Op::View(ref view) => return self.view(view, inputs, output),
            Op::Concatenate { axis } => rules::concatenate_past_placeholders(shapes, axis)?,
            _ => *self.geometry.shape(inputs[0]),
        };
        if let Op::Quantize = node.op {
            self.place_with_params(output, &shape)
        } else {
            self.place(output, &shape)
        }
    }

    fn view(&mut self, view: &View, inputs: &[Id], output: Id) -> Result<(), Error> {
        let source = *self.geometry.placement(inputs[0]);
        let layout = self.geometry.layout(inputs[0]);
        let like = self.geometry.shape(inputs[inputs.len() - 1]);
        let may_share = !self.plan.always_copies(output);
        // A view that smaller shapes may turn into a copy is fragile: it gets the bytes for one now.
        let (viewed, stays_contiguous, is_fragile) = match *view {
            View::Permute(ref axes) => (layout.permute(axes)?, false, false),
            View::Expand(ref dims) => (layout.expand(&resolve_dims(dims, like)?)?, false, false),
            View::Slice { axis, start, end, step } => {
                let sliced = layout.slice(axis, resolve_dim(start, like)?, resolve_dim(end, like)?, step)?;
                let takes_rows = step == 1 && resolve_axis(axis, layout.shape().rank())? == 0;
                (sliced, source.stays_contiguous && takes_rows, false)
            }
            View::Contiguous if may_share && layout.is_contiguous() => {
                (*layout, true, !source.stays_contiguous)
            }
            View::Contiguous => return self.place(output, &{ *layout.shape() }),
            View::Reshape(ref dims) => {
                let shape = layout.shape().reshape(&resolve_dims(dims, like)?)?;
                let Some(viewed) = layout.reshape(shape.dims()).ok().filter(|_| may_share) else {
                    return self.place(output, &shape);
                };
                (
                    viewed,
                    source.stays_contiguous,
                    !source.stays_contiguous && !only_splits(layout.shape(), &shape),
                )
            }
        };
        let size = viewed.shape().size(self.program.graph.value(output).datatype)?;
        self.geometry.placements[output as usize] = Placement {
            layout: self.geometry.push(viewed),
            home: source.home,
            size: if is_fragile { size } else { 0 },
            is_optional: false,
            stays_contiguous,
        };
        Ok(())
    }
}

fn resolve_dim(dim: i64, like: &Shape) -> Result<i64, Error> {
    referred_axis(dim).map_or(Ok(dim), |axis| Ok(like.dims()[resolve_axis(axis, like.rank())?]))
}

fn resolve_dims(dims: &Dims, like: &Shape) -> Result<Dims, Error> {
    dims.iter().map(|&dim| resolve_dim(dim, like)).collect()
}

/// Whether a reshape joins no dims, and so is a view whatever the strides are.
fn only_splits(from: &Shape, to: &Shape) -> bool {
    fn boundaries(shape: &Shape) -> impl Iterator<Item = i64> {
        shape.dims().iter().scan(1, |product, dim| {
            *product *= dim; // S2
            Some(*product)
        })
    }
    boundaries(from).all(|boundary| boundary == 1 || boundaries(to).any(|other| other == boundary))
}
