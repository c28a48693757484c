//! Dynamic quantization of tensors, and its inverse.

use super::Options;
use super::elementwise::with_own_rule;
pub use super::quantize_rows::{dequantize_rows, quantize_rows};
use crate::array::{Array, ArrayMut};
use crate::datatype::{Category, Datatype};
use crate::error::{Error, Result, invalid};
use crate::kernels::QuantizationParams;
use crate::operators::select;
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
        _ => Err(Error::wrong_datatype(role, found, "int8 or uint8")),
    }
}

/// Checks a call and sizes its output, and then calls `run` with the input and the output.
fn run_on_rows(
    [output, input]: [TensorHandle; 2],
    num_nonbatch_dims: usize,
    num_params: usize,
    options: Options,
    check_datatypes: impl Fn(Datatype, Datatype) -> Result<()>,
    run: impl Fn(Array, ArrayMut),
) -> Result<()> {
    with_own_rule(&[output, input], &mut |tensors| {
        let (output, input) = (tensors.get(0), tensors.get(1));
        check_datatypes(input.datatype(), output.datatype())?;
        let (shape, num_rows) = (*input.shape(), input.shape().num_rows(num_nonbatch_dims)?);
        if num_params < num_rows {
            Err(invalid!("shape {shape} has {num_rows} rows, but num_params is {num_params}"))?;
        }
        tensors.size_output(0, &shape, options.strict)?;
        tensors.run(1, options.pool, &mut |job| run(job.inputs.get(0), job.output()))
    })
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
        _ => Err(Error::no_kernel("dynamic quantization", input)),
    };
    run_on_rows([output, input], num_nonbatch_dims, params.len, options, check_datatypes, |input, output| {
        // SAFETY: the call was checked, its tensors are pinned and apart, and there are params for each row.
        unsafe { quantize_rows(num_nonbatch_dims, input, output, params.data, options.pool) }
    })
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
    run_on_rows([output, input], num_nonbatch_dims, params.len, options, check_datatypes, |input, output| {
        // SAFETY: the call was checked, its tensors are pinned and apart, and there are params for each row.
        unsafe { dequantize_rows(num_nonbatch_dims, input, output, params.data, options.pool) }
    })
}
