//! Runs a program's nodes on memory that has been checked.

pub mod chain;
pub mod hook;
pub mod kept;
mod tile;

use std::mem::MaybeUninit;

use self::chain::Spare;
use self::kept::{Basis, Kept, Loop};
use super::compile::Program;
use super::compile::fusion::Membership;
use super::custom::{Argument, Customs};
use super::model::{Id, Node};
use super::op::{Gathered, Op, Selected};
use super::reshape::geometry::Geometry;
use super::setup::memory::Plan;
use crate::array::{Array, ArrayMut};
use crate::datatype::Datatype;
use crate::error::{Error, Result};
use crate::kernels::QuantizationParams;
use crate::loops::{Operand, Transfer};
use crate::operators::dynamic_quantization::{dequantize_rows, quantize_rows};
use crate::operators::{Inputs, Job, Outline, SCRATCH_ALIGNMENT};
use crate::shape::{Layout, Strides};
use crate::threadpool::Pool;

/// Where the values lie. An address promises nothing: only a node that is due may use those of its operands.
#[derive(Clone, Copy)]
pub struct Values<'a> {
    pub program: &'a Program,
    pub geometry: &'a Geometry,
    pub bases: &'a [*mut u8],
}

#[derive(Clone, Copy)]
struct Located<'a> {
    /// A quantized value's elements are plain integers.
    datatype: Datatype,
    layout: &'a Layout,
    /// Where the layout's offset counts from, and the first element.
    base: *mut u8,
    data: *mut u8,
}

impl<'a> Located<'a> {
    fn operand(&self) -> Operand<'a> {
        Operand { datatype: self.datatype, strides: self.layout.strides() }
    }

    /// For a loop over the dims of `output`, to which it broadcasts.
    fn operand_for<'b>(&self, output: &Layout, strides: &'b mut Strides) -> Operand<'b> {
        Operand { datatype: self.datatype, strides: self.layout.broadcast_into(output.shape(), strides) }
    }

    fn data_or_null(&self) -> *mut u8 {
        if self.layout.shape().is_empty() { std::ptr::null_mut() } else { self.data }
    }
}

impl<'a> Values<'a> {
    /// The layout, base and first element of a value whose elements have this size.
    #[inline(always)]
    fn address(&self, id: Id, size: usize) -> (&'a Layout, *mut u8, *mut u8) {
        let (base, layout) =
            (self.bases[self.geometry.placement(id).home as usize], self.geometry.layout(id));
        (layout, base, base.wrapping_add((layout.offset() as usize).wrapping_mul(size)))
    }

    fn locate(&self, id: Id) -> Located<'a> {
        let datatype = match self.program.graph.value(id).datatype {
            Datatype::Qdint8 => Datatype::Int8,
            Datatype::Qduint8 => Datatype::Uint8,
            plain => plain,
        };
        let (layout, base, data) = self.address(id, datatype.size());
        Located { datatype, layout, base, data }
    }

    fn params(&self, id: Id) -> *mut QuantizationParams {
        let params = self.program.graph.value(id).params;
        params.map_or(std::ptr::null_mut(), |params| self.locate(params).data_or_null().cast())
    }

    fn argument(&self, id: Id) -> Argument<'a> {
        let value = self.program.graph.value(id);
        Argument {
            datatype: value.datatype,
            layout: self.geometry.layout(id),
            data: self.locate(id).data_or_null(),
            params: self.params(id),
            num_nonbatch_dims: value.num_nonbatch_dims.into(),
        }
    }

    /// Null without any bytes.
    fn scratch(&self, id: Id) -> *mut [u8] {
        let size = self.geometry.placement(id).size;
        std::ptr::slice_from_raw_parts_mut(
            if size == 0 { std::ptr::null_mut() } else { self.bases[id as usize] },
            size,
        )
    }

    /// Whether a view or an export has to move elements.
    fn copies(&self, node: &Node) -> bool {
        let graph = &self.program.graph;
        let (input, output) = (graph.inputs(node)[0], graph.outputs(node)[0]);
        let home = self.geometry.placement(output).home;
        // An output's params need not be bound.
        home != self.geometry.placement(input).home && !self.bases[home as usize].is_null()
    }
}

/// What a runtime keeps for its invokes to work with.
pub struct Equipment {
    pub customs: Customs,
    pub kept: Kept,
    pub spare: Spare,
}

/// One invoke. Making it is the unsafe step: any step may then be run.
pub struct Frame<'a> {
    values: Values<'a>,
    plan: &'a Plan,
    equipment: &'a mut Equipment,
    pool: Pool,
}

impl<'a> Frame<'a> {
    /// # Safety
    /// `plan` holds the geometry, and each base is the address of the bytes that the plan, a checked binding
    /// or a constant gives its value. A node's outputs are then apart from its inputs, unless it works in
    /// place or an output lies in the buffer that it is exported to. The loops were kept under this plan.
    #[inline]
    pub unsafe fn new(values: Values<'a>, plan: &'a Plan, equipment: &'a mut Equipment, pool: Pool) -> Self {
        Self { values, plan, equipment, pool }
    }

    #[inline]
    pub fn run(&mut self) -> Result<()> {
        let num_nodes = self.values.program.graph.nodes.len();
        (0..num_nodes)
            .try_for_each(|position| self.step(position).map_err(|error| self.blame(position, error)))
    }

    #[cold]
    fn blame(&self, position: usize, error: Error) -> Error {
        let graph = &self.values.program.graph;
        self.values.geometry.blame(graph, &graph.nodes[position], error)
    }

    /// Does the work that is due at a node's position, if any.
    #[inline(always)]
    fn step(&mut self, position: usize) -> Result<()> {
        let Program { runs, fusion, .. } = self.values.program;
        match fusion.memberships[position] {
            Membership::Last(chain) => self.run_chain(&fusion.chains[chain as usize]),
            Membership::None if runs[position] => return self.run_node(position),
            _ => {}
        }
        Ok(())
    }

    #[inline(never)]
    fn run_node(&mut self, position: usize) -> Result<()> {
        let (values, graph, pool) = (self.values, &self.values.program.graph, self.pool);
        let node = &graph.nodes[position];
        // SAFETY: the promise made to `new`, and the node runs.
        unsafe {
            match &node.op {
                Op::Operator(selected) => return values.run_operator(node, selected, pool),
                Op::Custom { index, .. } => {
                    let ((outputs, scratch), (custom, room)) =
                        (graph.outputs_and_scratch(node), self.equipment.customs.get(*index));
                    let mut arguments =
                        graph.inputs(node).iter().chain(outputs).map(|&id| values.argument(id));
                    return custom.run(room, &mut arguments, values.scratch(scratch), pool);
                }
                Op::Quantize | Op::Dequantize => {
                    values.convert(graph.inputs(node)[0], graph.outputs(node)[0], pool)
                }
                Op::View(..) | Op::Export if values.copies(node) => {
                    let (input, output) = (graph.inputs(node)[0], graph.outputs(node)[0]);
                    let (from, to) = (values.locate(input), values.locate(output));
                    let time = values.geometry.time(input).max(values.geometry.time(output));
                    let plan = |kept: &mut Loop| {
                        // A view's copy has the input's elements in order, whatever its own dims are.
                        let layout = if let Op::Export = node.op {
                            to.layout
                        } else {
                            &Layout::contiguous(from.layout.shape())
                        };
                        *kept = Loop::Copy(Transfer::new(
                            layout.dims(),
                            Located { layout, ..to }.operand(),
                            from.operand(),
                        ));
                    };
                    let Loop::Copy(copy) = self.equipment.kept.get(position, Basis { time, spread: 0 }, plan)
                    else {
                        unreachable!("the node keeps a copy")
                    };
                    copy.run(to.data, from.data, pool);
                }
                Op::View(..) | Op::Export | Op::Expression(_) => {}
            }
        }
        Ok(())
    }
}

/// Each of these asks for the promise of `Frame::new`, and for a node that runs.
impl Values<'_> {
    /// Quantizes or dequantizes. Rows without elements still get params.
    #[inline(never)]
    unsafe fn convert(&self, input: Id, output: Id, pool: Pool) {
        let graph = &self.program.graph;
        let quantized = if graph.value(output).params.is_some() { output } else { input };
        let (params, num_nonbatch_dims) =
            (self.params(quantized), graph.value(quantized).num_nonbatch_dims.into());
        let [from, to] = [input, output].map(|id| self.locate(id));
        // SAFETY: the caller's promise, and the params have one for each row.
        unsafe {
            let (from, to) = (
                Array::new(from.base, from.datatype, from.layout),
                ArrayMut::new(to.base, to.datatype, to.layout),
            );
            if quantized == output {
                quantize_rows(num_nonbatch_dims, from, to, params, pool);
            } else if !to.shape().is_empty() {
                dequantize_rows(num_nonbatch_dims, from, to, params, pool);
            }
        }
    }

    #[inline(never)]
    unsafe fn run_operator(&self, node: &Node, selected: &Selected, pool: Pool) -> Result<()> {
        let graph = &self.program.graph;
        let (read, mut outputs, mut scratch) = (graph.read_inputs(node), graph.outputs(node), &mut [][..]);
        // SAFETY: the caller's promise. The operator was selected for these values and gave the outputs their shapes.
        // The scratch is planned at a size that it asked for, apart from everything else.
        unsafe {
            if node.op.has_scratch() {
                let id;
                (outputs, id) = graph.outputs_and_scratch(node);
                let room = (self.scratch(id) as *mut [MaybeUninit<u8>]).as_mut().unwrap_or_default();
                scratch = room.split_at_mut(room.as_ptr().align_offset(SCRATCH_ALIGNMENT).min(room.len())).1;
            }
            let output = |position| {
                let Located { base, datatype, layout, .. } =
                    self.locate(selected.outputs.pick(outputs, position)?);
                Some(ArrayMut::new(base, datatype, layout))
            };
            let outputs = std::array::from_fn(output);
            if let (Some(concatenate), Some(output)) = (selected.as_long_concatenation(), outputs[0]) {
                let mut inputs = read
                    .iter()
                    .map(|&id| self.locate(id))
                    .map(|it| Array::new(it.base, it.datatype, it.layout));
                return inputs
                    .try_fold(0, |start, input| concatenate.place(input, output, start, pool))
                    .map(drop);
            }
            let list = &mut Gathered::new();
            let outline = |Located { datatype, layout, base, .. }| Outline {
                layout,
                base,
                ..Outline::of_type(datatype)
            };
            selected.gather(read, |id| outline(self.locate(id)), list);
            let inputs = Inputs::new(list);
            selected.operator.check(inputs, pool)?;
            selected.operator.run(Job { inputs, outputs, scratch, pool });
        }
        Ok(())
    }
}
