//! What a call does to each element, with the datatypes already checked.

use super::select;
use crate::datatype::{Datatype, Element, Scalar, Strength};
use crate::engine::{self, Operand};
use crate::error::Result;
use crate::kernels::{self, Kernel};
use crate::operator::{BinaryOp, UnaryOp};
use crate::tensor::Tensor;
use crate::threadpool::Pool;

#[derive(Debug, Clone, Copy)]
pub enum Work {
    /// The element is of the output's datatype.
    Fill(Element),
    /// With any cast.
    Copy,
    Compute(Kernel),
}

impl Work {
    #[inline]
    pub fn fill(value: Scalar, output: Datatype) -> Result<Self> {
        select::fill_element(value, output).map(Self::Fill)
    }

    #[inline]
    pub fn compute(kernel: Kernel, output: Datatype) -> Result<Self> {
        select::check_cast(kernel.output, output).map(|()| Self::Compute(kernel))
    }

    #[inline]
    pub fn unary(op: UnaryOp, params: &[Scalar], input: Datatype, output: Datatype) -> Result<Self> {
        if op == UnaryOp::Convert {
            return select::check_num_params(op, params.len()).map(|()| Self::Copy);
        }
        Self::compute(select::unary(op, params, input)?, output)
    }

    /// The kernel may have one input, with the value that `b` holds now as its constant.
    #[inline(always)]
    pub fn binary(op: BinaryOp, a: &Tensor, b: &Tensor, output: Datatype) -> Result<Self> {
        let operand = |tensor: &Tensor| (tensor.datatype(), Strength::of_rank(tensor.shape().rank()));
        let mut kernel = select::binary(op, operand(a), operand(b))?;
        if kernel.input != b.datatype() && is_scale_factor(op, kernel.input, b) {
            kernel = select::binary_scalar(op, kernel.input, read_real(b)?)?;
        }
        Self::compute(kernel, output)
    }

    /// # Safety
    /// The engine's contract for operands, and there are `num_inputs` inputs.
    #[inline]
    pub unsafe fn run(
        &self,
        dims: &[i64],
        output: Operand,
        output_data: *mut u8,
        inputs: &[Operand],
        input_data: &[*const u8],
        pool: Pool,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Fill(value) => engine::fill(dims, output, output_data, value, pool),
                Self::Copy => engine::copy(dims, output, output_data, inputs[0], input_data[0], pool),
                Self::Compute(kernel) => {
                    engine::apply(kernel, dims, output, output_data, inputs, input_data, pool)
                }
            }
        }
    }

    /// How many of a call's inputs are read.
    #[inline]
    pub fn num_inputs(&self) -> usize {
        match self {
            Self::Fill(_) => 0,
            Self::Copy => 1,
            Self::Compute(kernel) => kernel.num_inputs.into(),
        }
    }
}

/// As in PyTorch, a number without dims scales half-precision values at fp32 precision, like a
/// scalar: a loss scale of 65536 must not become infinite on the way.
fn is_scale_factor(op: BinaryOp, result: Datatype, b: &Tensor) -> bool {
    matches!(op, BinaryOp::Multiply | BinaryOp::Divide) && result.is_half() && b.shape().rank() == 0
}

/// The one element of a real tensor without dims.
fn read_real(tensor: &Tensor) -> Result<Scalar> {
    tensor.check_on_cpu()?;
    let (data, _pin) = tensor.pin();
    let widen = kernels::cast(tensor.datatype(), Datatype::Fp64);
    let mut value = 0f64;
    // SAFETY: the pinned element is readable, and `value` is one fp64 apart from it.
    unsafe { engine::run_flat(&widen, 1, (&raw mut value).cast(), [data.cast_const(); _], Pool::NONE) };
    Ok(Scalar::Float(value))
}
