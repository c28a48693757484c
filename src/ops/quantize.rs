//! Dynamic quantization of tensors, and its inverse.

use super::call::{Call, Tensors};
use super::output;
pub use super::quantize_rows::{RawTensor, dequantize_rows, quantize_rows};
use super::{Options, select};
use crate::datatype::{Category, Datatype};
use crate::error::{Error, Result};
use crate::kernels::QuantizationParams;
use crate::shape::Shape;
use crate::tensor::TensorHandle;

/// The caller's params. They stay a raw pointer, since nothing keeps them apart from the tensors.
#[derive(Clone, Copy)]
pub struct ParamsArray {
    pub data: *mut QuantizationParams,
    pub len: usize,
}

fn check_is_8_bit(role: &'static str, found: Datatype) -> Result<()> {
    match found {
        Datatype::Int8 | Datatype::Uint8 => Ok(()),
        _ => Err(Error::WrongDatatype { role, found, expected: "int8 or uint8" }),
    }
}

/// Checks a call and sizes its output, and then calls `run` with the shape, the input and the output.
fn run_on_rows(
    [output, input]: [TensorHandle; 2],
    num_nonbatch_dims: usize,
    num_params: usize,
    options: Options,
    check_datatypes: impl FnOnce(Datatype, Datatype) -> Result<()>,
    run: impl FnOnce(&Shape, RawTensor, RawTensor),
) -> Result<()> {
    let mut call = Call::new();
    {
        let mut tensors = Tensors::lock([output, input])?;
        let (output, input) = (tensors.get(0), tensors.get(1));
        check_datatypes(input.datatype(), output.datatype())?;
        let num_rows = input.shape().num_rows(num_nonbatch_dims)?;
        if num_params < num_rows {
            return Err(Error::TooFewParams { dims: input.shape().values(), num_rows, num_params });
        }
        let new_layout = output::new_layout(output, input.shape(), &[input], options.rules(&tensors))?;
        call.commit(&mut tensors, 1, new_layout.as_ref())?;
    }
    let (shape, operands) = (&call.shape(), call.operands(options.pool));
    let [output, input] =
        operands.each_ref().map(|it| RawTensor { operand: it.operand(shape.rank()), data: it.data });
    run(shape, input, output);
    Ok(())
}

/// # Safety
/// The params are writable.
pub unsafe fn quantize(
    input: TensorHandle,
    num_nonbatch_dims: usize,
    output: TensorHandle,
    params: ParamsArray,
    options: Options,
) -> Result<()> {
    let check_datatypes = |input: Datatype, output| match input.category() {
        Category::Float => check_is_8_bit("output", output),
        _ => Err(Error::NoKernel { operator: "dynamic quantization", datatype: input }),
    };
    run_on_rows(
        [output, input],
        num_nonbatch_dims,
        params.len,
        options,
        check_datatypes,
        |shape, input, output| {
            // SAFETY: the call was checked, its tensors are pinned and apart, and there are params for each row.
            unsafe { quantize_rows(shape, num_nonbatch_dims, input, output, params.data, options.pool) }
        },
    )
}

/// # Safety
/// The params are readable.
pub unsafe fn dequantize(
    input: TensorHandle,
    num_nonbatch_dims: usize,
    params: ParamsArray,
    output: TensorHandle,
    options: Options,
) -> Result<()> {
    let check_datatypes =
        |input, output| check_is_8_bit("input", input).and(select::check_cast(Datatype::Fp32, output));
    run_on_rows(
        [output, input],
        num_nonbatch_dims,
        params.len,
        options,
        check_datatypes,
        |shape, input, output| {
            // SAFETY: the call was checked, its tensors are pinned and apart, and there are params for each row.
            unsafe { dequantize_rows(shape, num_nonbatch_dims, input, output, params.data, options.pool) }
        },
    )
}
