//! Runs a program's nodes on memory that has been checked.

pub mod chain;
pub mod hook;
pub mod tile;

use std::mem::MaybeUninit;

use self::chain::Spare;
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
use crate::operators::dynamic_quantization::{dequantize_rows, quantize_rows};
use crate::operators::{Inputs, Job, SCRATCH_ALIGNMENT};
use crate::shape::Layout;
use crate::threadpool::Pool;

/// Everything that an invoke reads. Making one is the unsafe step: it then gives each node its arrays.
pub struct Frame<'a> {
    pub program: &'a Program,
    pub geometry: &'a Geometry,
    pub plan: &'a Plan,
    bases: &'a [*mut u8],
    spare: [*mut u8; 2],
    pub pool: Pool,
}

impl<'a> Frame<'a> {
    /// # Safety
    /// `plan` holds `geometry`, and each base is the address of the bytes that the plan, a checked binding
    /// or a constant gives its value. A node's outputs are then apart from its inputs, unless it works in
    /// place or an output lies in the buffer that it is exported to.
    #[inline]
    pub unsafe fn new(
        program: &'a Program,
        geometry: &'a Geometry,
        plan: &'a Plan,
        bases: &'a [*mut u8],
        spare: &'a mut Spare,
        pool: Pool,
    ) -> Self {
        Self { program, geometry, plan, bases, spare: spare.halves(), pool }
    }

    /// For a value that a running node reads or writes, at its own base or in a spare half that holds it,
    /// in a layout of as many elements. A quantized value's are plain integers.
    #[inline(always)]
    fn array<'b>(&self, id: Id, base: *mut u8, layout: &'b Layout) -> ArrayMut<'b> {
        let datatype = match self.program.graph.value(id).datatype {
            Datatype::Qdint8 => Datatype::Int8,
            Datatype::Qduint8 => Datatype::Uint8,
            plain => plain,
        };
        // SAFETY: the promise made to `new`. Only the node that makes a value gets it to write.
        unsafe { ArrayMut::new(base, datatype, layout) }
    }

    /// For the node that makes the value.
    #[inline(always)]
    pub(super) fn output(&self, id: Id) -> ArrayMut<'a> {
        self.array(id, self.bases[self.geometry.placement(id).home as usize], self.geometry.layout(id))
    }

    /// For a broadcast result within a chain. It takes the other half than the one before it.
    pub(super) fn spare_output(&self, id: Id, turn: usize) -> ArrayMut<'a> {
        assert!((1..=Spare::HALF_SIZE).contains(&self.geometry.placement(id).size));
        self.array(id, self.spare[turn % 2], self.geometry.layout(id))
    }

    #[inline(always)]
    pub(super) fn input(&self, id: Id) -> Array<'a> {
        *self.output(id)
    }

    fn data_or_null(&self, id: Id) -> *mut u8 {
        if self.geometry.shape(id).is_empty() { std::ptr::null_mut() } else { self.output(id).data_mut() }
    }

    fn params(&self, id: Id) -> *mut QuantizationParams {
        let params = self.program.graph.value(id).params;
        params.map_or(std::ptr::null_mut(), |params| self.data_or_null(params).cast())
    }

    pub(super) fn argument(&self, id: Id) -> Argument<'a> {
        let value = self.program.graph.value(id);
        Argument {
            datatype: value.datatype,
            layout: self.geometry.layout(id),
            data: self.data_or_null(id),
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

    #[inline]
    pub fn run(&self, customs: &mut Customs) -> Result<()> {
        for position in 0..self.program.graph.nodes.len() {
            if let Err(error) = self.step(position, customs) {
                return Err(self.blame(position, error));
            }
        }
        Ok(())
    }

    #[cold]
    pub(super) fn blame(&self, position: usize, error: Error) -> Error {
        self.geometry.blame(&self.program.graph, &self.program.graph.nodes[position], error)
    }

    /// Does the work that is due at a node's position, if any.
    #[inline(always)]
    pub(super) fn step(&self, position: usize, customs: &mut Customs) -> Result<()> {
        let Program { graph, runs, fusion, .. } = self.program;
        match fusion.memberships[position] {
            Membership::Last(chain) => self.run_chain(&fusion.chains[chain as usize]),
            Membership::None if runs[position] => return self.run_node(&graph.nodes[position], customs),
            _ => {}
        }
        Ok(())
    }

    /// Whether a view or an export has to move elements.
    pub(super) fn copies(&self, node: &Node) -> bool {
        let graph = &self.program.graph;
        let (input, output) = (graph.inputs(node)[0], graph.outputs(node)[0]);
        let home = self.geometry.placement(output).home;
        // An output's params need not be bound.
        home != self.geometry.placement(input).home && !self.bases[home as usize].is_null()
    }

    #[inline(never)]
    fn run_node(&self, node: &Node, customs: &mut Customs) -> Result<()> {
        let graph = &self.program.graph;
        let (inputs, output) = (graph.inputs(node), graph.outputs(node)[0]);
        match &node.op {
            Op::Operator(selected) => return self.run_operator(node, selected),
            Op::Custom { index, .. } => return self.run_custom(node, customs, *index),
            Op::Quantize | Op::Dequantize => self.convert(inputs[0], output),
            Op::View(..) | Op::Export if !self.copies(node) => {}
            Op::View(..) => {
                let input = self.input(inputs[0]);
                self.array(output, self.bases[output as usize], &Layout::contiguous(input.shape()))
                    .copy_from(input, self.pool);
            }
            Op::Export => self.output(output).copy_from(self.input(inputs[0]), self.pool),
            Op::Expression(_) => {}
        }
        Ok(())
    }

    /// Quantizes or dequantizes. Rows without elements still get params.
    #[inline(never)]
    fn convert(&self, input: Id, output: Id) {
        let graph = &self.program.graph;
        let quantized = if graph.value(output).params.is_some() { output } else { input };
        let (params, num_nonbatch_dims) =
            (self.params(quantized), graph.value(quantized).num_nonbatch_dims.into());
        let [from, to] = [input, output].map(|id| self.output(id));
        // SAFETY: the promise made to `new`, and the params have one for each row.
        unsafe {
            if quantized == output {
                quantize_rows(num_nonbatch_dims, *from, to, params, self.pool);
            } else if !to.shape().is_empty() {
                dequantize_rows(num_nonbatch_dims, *from, to, params, self.pool);
            }
        }
    }

    #[inline(never)]
    fn run_operator(&self, node: &Node, selected: &Selected) -> Result<()> {
        let graph = &self.program.graph;
        let (mut outputs, mut scratch, pool) = (graph.outputs(node), None, self.pool);
        if node.op.has_scratch() {
            let (own, id) = graph.outputs_and_scratch(node);
            let room = self.scratch(id);
            (outputs, scratch) = (own, Some(room).filter(|room| !room.is_null()));
        }
        let read = graph.read_inputs(node);
        if let Some(concatenate) = selected.as_long_concatenation() {
            let place = |start, &id| concatenate.place(self.input(id), self.output(outputs[0]), start, pool);
            return read.iter().try_fold(0, place).map(drop);
        }
        let list = &mut Gathered::new();
        selected.gather(read, |id| self.input(id).into(), list);
        let outputs =
            std::array::from_fn(|position| Some(self.output(selected.outputs.pick(outputs, position)?)));
        // SAFETY: the operator was selected for these values and gave the outputs their shapes. The scratch
        // is planned at the size that it asked for, apart from everything else.
        unsafe {
            let inputs = Inputs::new(list);
            selected.operator.check(inputs, self.pool)?;
            let scratch = scratch.map_or(&mut [][..], |room| &mut *(room as *mut [MaybeUninit<u8>]));
            let (_, scratch) =
                scratch.split_at_mut(scratch.as_ptr().align_offset(SCRATCH_ALIGNMENT).min(scratch.len()));
            selected.operator.run(Job { inputs, outputs, scratch, pool });
        }
        Ok(())
    }

    #[inline(never)]
    fn run_custom(&self, node: &Node, customs: &mut Customs, index: u32) -> Result<()> {
        let graph = &self.program.graph;
        let ((outputs, scratch), (custom, room)) = (graph.outputs_and_scratch(node), customs.get(index));
        let mut arguments = graph.inputs(node).iter().chain(outputs).map(|&id| self.argument(id));
        // SAFETY: the promise made to `new`.
        unsafe { custom.run(room, &mut arguments, self.scratch(scratch), self.pool) }
    }
}
