//! What a call does to each element, with the datatypes already checked.

use super::select;
use crate::datatype::{Datatype, Element, Scalar, Strength};
use crate::engine::{self, Operand};
use crate::error::Result;
use crate::kernels::{self, Kernel, MAX_INPUTS};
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
        Self::compute(select::unary(op, params, input, Some(output))?, output)
    }

    /// The kernel may have one input, with the value that `b` holds now as its constant.
    #[inline(always)]
    pub fn binary(op: BinaryOp, a: &Tensor, b: &Tensor, output: Datatype) -> Result<Self> {
        let operand = |tensor: &Tensor| (tensor.datatype(), Strength::of_rank(tensor.shape().rank()));
        let mut kernel = select::binary(op, operand(a), operand(b))?;
        if takes_scale_factor(op, &kernel, b.datatype()) && b.shape().rank() == 0 {
            b.check_on_cpu()?;
            let (data, _pin) = b.pin();
            // SAFETY: a tensor without dims has one element, and it is pinned.
            kernel = unsafe { with_scale_factor(op, &kernel, b.datatype(), data) }?;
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

    /// Whether `run_flat` takes tensors of these datatypes: no kernel's operand needs a cast.
    #[inline(always)]
    pub fn is_direct(&self, output: Datatype, mut inputs: impl Iterator<Item = Datatype>) -> bool {
        match self {
            Self::Compute(kernel) => kernel.output == output && inputs.all(|input| input == kernel.inputs[0]),
            Self::Fill(_) => true,
            Self::Copy => inputs.all(|input| input == output),
        }
    }

    /// A copy between unlike datatypes as the kernel that casts, which is direct.
    #[inline(always)]
    pub fn copy(input: Datatype, output: Datatype) -> Self {
        if input == output { Self::Copy } else { Self::Compute(kernels::cast(input, output)) }
    }

    /// Runs `len` consecutive elements of each operand. `datatype` is the output's.
    ///
    /// # Safety
    /// The work is direct for the operands, and each input is apart from the output or coincides with it.
    #[inline(always)]
    pub unsafe fn run_flat(
        &self,
        datatype: Datatype,
        len: usize,
        output: *mut u8,
        inputs: [*const u8; MAX_INPUTS],
        pool: Pool,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Fill(value) => engine::fill_flat(datatype, len, output, value, pool),
                Self::Copy => engine::copy_flat(datatype, len, output, inputs[0], pool),
                Self::Compute(kernel) => engine::run_flat(kernel, len, output, inputs, pool),
            }
        }
    }

    /// An element's time, in the units of `Kernel::cost`.
    #[inline(always)]
    pub fn cost(&self) -> usize {
        if let Self::Compute(kernel) = self { kernel.cost.into() } else { 1 }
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
#[inline(always)]
pub fn takes_scale_factor(op: BinaryOp, kernel: &Kernel, b: Datatype) -> bool {
    kernel.inputs[0] != b && kernel.inputs[0].is_half() && matches!(op, BinaryOp::Multiply | BinaryOp::Divide)
}

/// The kernel of one input that stands in for `kernel` when `takes_scale_factor` holds.
///
/// # Safety
/// One element of `b` is readable at `data`.
pub unsafe fn with_scale_factor(
    op: BinaryOp,
    kernel: &Kernel,
    b: Datatype,
    data: *const u8,
) -> Result<Kernel> {
    let widen = kernels::cast(b, Datatype::Fp64);
    let mut value = 0f64;
    // SAFETY: the caller's promise, and `value` is one fp64 apart from it.
    unsafe { engine::run_flat(&widen, 1, (&raw mut value).cast(), [data; _], Pool::NONE) };
    select::binary_scalar(op, kernel.inputs[0], Scalar::Float(value))
}
