//! Calling any operator, on the caller's arrays or on tensors.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use super::boundary::boundary;
use super::convert::{Count, In, Out, Raw, check_pointer, check_reserved, take_flags};
use super::operator::{OperatorCopy, tc_operator};
use super::ops::options;
use super::shape::tc_shape;
use super::tensor::tc_tensor_t;
use super::threadpool::{pool, tc_threadpool_t};
use crate::call::{self, Describe, Loan};
use crate::datatype::Datatype;
use crate::error::{Error, Result, Status};
use crate::shape::{MAX_DIMS, check_rank};

/// Elements in the caller's memory, on the CPU: no handle, no lock and nothing to delete. A call checks an
/// array as it would a tensor, and keeps nothing of it. A zeroed array is an absent operand.
#[repr(C)]
pub struct tc_array {
    /// The first element, aligned for the datatype. It may be NULL without elements.
    data: *mut c_void,
    /// The bytes of room at `data`. A layout that needs more is refused.
    size: usize,
    datatype: Raw<Datatype>,
    /// Must be 0.
    reserved: u32,
    num_dims: usize,
    dims: *const i64,
    /// NULL is contiguous.
    strides: *const i64,
}

// SAFETY: the module's contract.
unsafe impl Describe for tc_array {
    #[inline(always)]
    fn loan(&self, needs_memory: bool) -> Option<Loan<'_>> {
        let &Self { data, size, datatype, reserved: 0, num_dims: rank @ ..=MAX_DIMS, dims, strides } = self
        else {
            return None;
        };
        let datatype = *Datatype::PLAIN.get(datatype.number().wrapping_sub(1) as usize)?;
        let (data, size, strides) =
            if needs_memory { (data.cast(), size, strides) } else { (null_mut(), 0, null()) };
        if rank == 0 {
            return Some(Loan { data, size, datatype, dims: &[], strides: None });
        }
        (!dims.is_null() && (dims.addr() | strides.addr()) % align_of::<i64>() == 0).then_some(())?;
        // SAFETY: only C makes an array, and it passes that many dims and strides.
        let per_dim = |values| unsafe { std::slice::from_raw_parts(values, rank) };
        Some(Loan {
            data,
            size,
            datatype,
            dims: per_dim(dims),
            strides: (!strides.is_null()).then(|| per_dim(strides)),
        })
    }

    #[inline(never)]
    fn check_absent(&self, needs_memory: bool) -> Result<()> {
        check_reserved(self.reserved)?;
        let lends = needs_memory && self.size | self.data.addr() | self.strides.addr() != 0;
        if self.datatype.number() == 0 && self.num_dims == 0 && self.dims.is_null() && !lends {
            return Ok(());
        }
        self.datatype.decode()?.check_plain()?;
        check_rank(self.num_dims)?;
        check_pointer(self.dims, "dims")?;
        check_pointer(self.strides, "strides")
    }
}

#[inline(always)]
fn operator_boundary(function: &'static str, body: impl FnOnce() -> Result<()>) -> Status {
    boundary(function, || body().map_err(Error::naming_operand))
}

/// The datatypes and shapes of the first `num_outputs` outputs. It is pure: the inputs' `data`, `size` and
/// `strides` are not looked at. Either `_out` array may be NULL.
///
/// Where the datatype is the caller's to choose, it gives the first input's, int8 for quantize, and fp32
/// for dequantize.
///
/// Returns success, invalid_parameter, or unsupported_parameter when the operator has no meaning for the datatypes.
#[unsafe(no_mangle)]
pub extern "C" fn tc_infer_operator<'n, 'm>(
    op: In<tc_operator>,
    num_inputs: Count<'n>,
    inputs: In<'n, tc_array>,
    num_outputs: Count<'m>,
    datatypes_out: Out<'m, Datatype>,
    shapes_out: Out<'m, tc_shape>,
) -> Status {
    operator_boundary("tc_infer_operator", || {
        let mut copy = OperatorCopy::default();
        let attributes = copy.read(op)?;
        attributes.kind.check_num_operands(*num_inputs, *num_outputs)?;
        let datatypes = datatypes_out.optional_places(num_outputs, "datatypes_out")?;
        let shapes = shapes_out.optional_places(num_outputs, "shapes_out")?;
        call::infer(
            &attributes,
            inputs.slice(num_inputs, "inputs")?,
            *num_outputs,
            |output, datatype, shape| {
                datatypes.set(output, datatype);
                shapes.set(output, shape.into());
            },
        )
    })
}

/// Runs an operator on arrays. Each output has the inferred shape already. It takes no flags.
///
/// An elementwise result is cast to the output as in `tc_binary`. Reductions, scans, softmax and norms work
/// in fp32 or wider (int64 for integers) and round once, so a sum of fp16 into fp32 does not overflow. No cast
/// may drop a category, except in convert and quantize.
///
/// Outputs may overlap inputs as in `tc_binary`, but not one another. The call allocates only for a top_k of
/// more than 1024, for more than 18 inputs, for attention on several threads or at a width above 128, to
/// accumulate into fp16 or bf16, and to copy an input that an output overlaps. An x with the first output's
/// address and layout needs no copy, except in index, gather and pad; nor does any such input of an elementwise
/// operator.
///
/// The call takes no lock, except that work large enough to share among threads briefly locks the pool's handle.
///
/// On the same layouts an operator gives the same bits here, on tensors and in a graph, on any pool and any
/// instruction set. An input that is copied has the copy's layout, without gaps, unless it overlaps itself.
/// In a graph, an operand without dims promotes like any other, which may change the result. Over the last axes
/// of a contiguous input, a row's bits do not depend on the other rows, their number or its address: a batch of 1
/// and a batch of 64 agree.
///
/// Returns the statuses of `tc_infer_operator`, or out_of_memory. A message names the operand, as in `inputs[1]`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_run_operator<'n, 'm>(
    op: In<tc_operator>,
    num_inputs: Count<'n>,
    inputs: In<'n, tc_array>,
    num_outputs: Count<'m>,
    outputs: In<'m, tc_array>,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    operator_boundary("tc_run_operator", || {
        take_flags(flags, [])?;
        let mut copy = OperatorCopy::default();
        let attributes = copy.read(op)?;
        let (inputs, outputs) = (inputs.slice(num_inputs, "inputs")?, outputs.slice(num_outputs, "outputs")?);
        call::run(&attributes, inputs, outputs, pool(threadpool)?)
    })
}

/// As `tc_run_operator`, on tensors, and it sizes the outputs as `tc_binary` does. A NULL tensor is an absent
/// operand. Flags: TC_FLAG_STRICT_OUTPUT.
///
/// Returns the statuses of `tc_binary`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_apply_operator<'n, 'm>(
    op: In<tc_operator>,
    num_inputs: Count<'n>,
    inputs: In<'n, tc_tensor_t>,
    num_outputs: Count<'m>,
    outputs: In<'m, tc_tensor_t>,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    operator_boundary("tc_apply_operator", || {
        let mut copy = OperatorCopy::default();
        let attributes = copy.read(op)?;
        attributes.kind.check_num_operands(*num_inputs, *num_outputs)?;
        let inputs = inputs.handles(num_inputs, "inputs")?;
        call::apply(
            &attributes,
            inputs,
            outputs.handles(num_outputs, "outputs")?,
            options(flags, threadpool)?,
        )
    })
}
