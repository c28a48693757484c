//! Dynamic quantization of tensors, and its inverse.

use super::checked::{FEW, with_call};
use super::tensors::{Options, Sizing, check_present};
use crate::array::{Array, ArrayMut};
use crate::datatype::{Category, Datatype};
use crate::error::{Error, Result, invalid};
use crate::handle::LockSet;
use crate::kernels::QuantizationParams;
use crate::operators::dynamic_quantization::{dequantize_rows, quantize_rows};
use crate::operators::{Family, Job, Shapes, select};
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
        _ => Err(Error::wrong_datatype(role, found, "int8 or uint8")),
    }
}

struct OnRows<'a> {
    num_nonbatch_dims: usize,
    num_params: usize,
    run: &'a dyn Fn(Array, ArrayMut),
}

impl Family for OnRows<'_> {
    fn works_in_place(&self, _: usize, _: usize) -> bool {
        true
    }

    fn shape(&self, inputs: Shapes, _: usize) -> Result<Shape> {
        let (shape, num_params) = (inputs.get(0), self.num_params);
        match shape.num_rows(self.num_nonbatch_dims)? {
            num_rows if num_params < num_rows => {
                Err(invalid!("shape {shape} has {num_rows} rows, but num_params is {num_params}"))
            }
            _ => Ok(*shape),
        }
    }

    fn run(&self, job: Job) {
        (self.run)(job.inputs.get(0), job.output());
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
    check_present(&[output, input])?;
    with_call::<FEW>(1, 1, &mut |mut call| {
        let locks = &mut LockSet::default();
        call.lock(locks, &[input], &[output])?;
        let [from, to] =
            [call.inputs[0], call.outputs[0]].map(|tensor| tensor.expect("it is present").datatype);
        check_datatypes(from, to)?;
        let operator = OnRows { num_nonbatch_dims, num_params, run: &run };
        // SAFETY: the datatypes were just checked.
        unsafe { call.run_on_tensors(locks, &operator, true, Sizing::OfResult, options) }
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
    let check_datatypes = |input, output| {
        check_is_8_bit("input", input).and_then(|()| select::check_cast(Datatype::Fp32, output))
    };
    run_on_rows([output, input], num_nonbatch_dims, params.len, options, check_datatypes, |input, output| {
        // SAFETY: the call was checked, its tensors are pinned and apart, and there are params for each row.
        unsafe { dequantize_rows(num_nonbatch_dims, input, output, params.data, options.pool) }
    })
}
