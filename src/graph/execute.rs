//! Runs a program's nodes on memory that has been checked.

use super::custom::{Argument, Custom};
use super::error::{GraphError, Result};
use super::fusion::Membership;
use super::geometry::Geometry;
use super::memory::Plan;
use super::model::{Id, Node, Op};
use super::program::Program;
use crate::datatype::Datatype;
use crate::engine::{self, Operand};
use crate::kernels::QuantizationParams;
use crate::ops::quantize::{RawTensor, dequantize_rows, quantize_rows};
use crate::shape::{Layout, resolve_axis};
use crate::threadpool::Pool;

/// Everything that an invoke reads.
///
/// # The frame's contract
/// Every `unsafe fn` here asks that `plan` holds `geometry`, and that each base is the address of
/// the bytes that the plan, a checked binding or a constant gives its value. A node's output is then
/// apart from its inputs, unless it is planned in place or lies in the buffer that it is exported to.
pub struct Frame<'a> {
    pub program: &'a Program,
    pub geometry: &'a Geometry,
    pub plan: &'a Plan,
    pub bases: &'a [*mut u8],
    pub pool: Pool,
}

impl Frame<'_> {
    #[inline]
    pub fn datatype(&self, id: Id) -> Datatype {
        self.program.graph.value(id).datatype
    }

    /// The first element, for a value that has any.
    #[inline]
    pub fn data(&self, id: Id) -> *mut u8 {
        let offset = self.geometry.layout(id).byte_range(self.datatype(id)).start;
        self.bases[self.geometry.placement(id).home as usize].wrapping_add(offset)
    }

    fn data_or_null(&self, id: Id) -> *mut u8 {
        if self.geometry.shape(id).is_empty() { std::ptr::null_mut() } else { self.data(id) }
    }

    fn params(&self, id: Id) -> *mut QuantizationParams {
        self.program
            .graph
            .value(id)
            .params
            .map_or(std::ptr::null_mut(), |params| self.data_or_null(params).cast())
    }

    /// As the engine takes it, which knows no quantized datatype.
    fn operand(&self, id: Id) -> Operand<'_> {
        let datatype = match self.datatype(id) {
            Datatype::Qdint8 => Datatype::Int8,
            Datatype::Qduint8 => Datatype::Uint8,
            plain => plain,
        };
        Operand { datatype, strides: self.geometry.layout(id).strides() }
    }

    /// # Safety
    /// The frame's contract.
    pub unsafe fn run(&self, customs: &mut [Box<dyn Custom>]) -> Result<()> {
        let Program { graph, runs, fusion, .. } = self.program;
        for (position, membership) in fusion.memberships.iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe {
                match *membership {
                    Membership::Last(chain) => self.run_chain(&fusion.chains[chain as usize]),
                    Membership::None if runs[position] => self.run_node(&graph.nodes[position], customs)?,
                    _ => {}
                }
            }
        }
        Ok(())
    }

    unsafe fn run_node(&self, node: &Node, customs: &mut [Box<dyn Custom>]) -> Result<()> {
        let (graph, pool) = (&self.program.graph, self.pool);
        let (inputs, output) = (graph.inputs(node), graph.outputs(node)[0]);
        let shape = self.geometry.shape(output);
        let raw = |id| RawTensor { operand: self.operand(id), data: self.data(id) };
        let num_nonbatch_dims = |id| graph.value(id).num_nonbatch_dims;
        // SAFETY: the frame's contract.
        unsafe {
            match node.op {
                Op::Custom { index, .. } => return self.run_custom(node, &mut *customs[index]),
                // Rows without elements still have params.
                Op::Quantize => {
                    let params = self.params(output);
                    quantize_rows(
                        shape,
                        num_nonbatch_dims(output),
                        raw(inputs[0]),
                        raw(output),
                        params,
                        pool,
                    );
                }
                _ if shape.is_empty() => {}
                Op::Dequantize => {
                    let input = inputs[0];
                    dequantize_rows(
                        shape,
                        num_nonbatch_dims(input),
                        raw(input),
                        raw(output),
                        self.params(input),
                        pool,
                    );
                }
                Op::FullLike(ref element) => {
                    engine::fill(shape.dims(), self.operand(output), self.data(output), element, pool);
                }
                Op::Concatenate { axis } => self.concatenate(axis, inputs, output),
                Op::View(_) if self.geometry.placement(output).home == output => {
                    let packed = Layout::contiguous(self.geometry.shape(inputs[0]));
                    let target = Operand { strides: packed.strides(), ..self.operand(output) };
                    self.copy(inputs[0], target, self.data(output));
                }
                // An output's params need not be bound.
                Op::Export if !self.bases[output as usize].is_null() => {
                    self.copy(inputs[0], self.operand(output), self.data(output));
                }
                Op::View(_) | Op::Export | Op::Elementwise(..) => {}
            }
        }
        Ok(())
    }

    unsafe fn copy(&self, input: Id, target: Operand, data: *mut u8) {
        let dims = self.geometry.shape(input).dims();
        // SAFETY: the frame's contract, and the target has room for the input's shape.
        unsafe { engine::copy(dims, target, data, self.operand(input), self.data(input), self.pool) }
    }

    unsafe fn concatenate(&self, axis: i64, inputs: &[Id], output: Id) {
        let target = self.operand(output);
        let axis = resolve_axis(axis, target.strides.len()).expect("propagation checked the axis");
        let step = (target.strides[axis] as usize).wrapping_mul(target.datatype.size());
        let mut data = self.data(output);
        for &input in inputs.iter().filter(|&&input| !self.geometry.shape(input).is_empty()) {
            // SAFETY: the frame's contract; the inputs' dims along the axis add up to the output's.
            unsafe { self.copy(input, target, data) };
            data = data.wrapping_add(step.wrapping_mul(self.geometry.shape(input).dims()[axis] as usize));
        }
    }

    unsafe fn run_custom(&self, node: &Node, custom: &mut dyn Custom) -> Result<()> {
        let graph = &self.program.graph;
        let (&scratch, outputs) = graph.outputs(node).split_last().expect("a custom node has a scratch");
        let mut arguments = graph.inputs(node).iter().chain(outputs).map(|&id| Argument {
            datatype: self.datatype(id),
            layout: self.geometry.layout(id),
            data: self.data_or_null(id),
            params: self.params(id),
            num_nonbatch_dims: graph.value(id).num_nonbatch_dims,
        });
        let scratch_size = self.geometry.shape(scratch).num_elements();
        let scratch = std::ptr::slice_from_raw_parts_mut(self.data_or_null(scratch), scratch_size);
        // SAFETY: the frame's contract.
        unsafe { custom.run(&mut arguments, scratch, self.pool) }
            .map_err(|failure| GraphError::Callback(node.title.label(), failure))
    }
}
