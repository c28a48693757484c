//! Dynamic quantization: a reduction to each row's range, and then the kernels with given scales.
//!
//! A row is one index of the dims before the last `num_nonbatch_dims`.

use std::mem::offset_of;

use crate::abi::QuantizationParams;
use crate::array::{Array, ArrayMut};
use crate::datatype::Datatype;
use crate::kernels::quantize::dequantize;
use crate::kernels::quantize::dynamic::{LEVELS, NUM_ARGS, RANGE, choose_params};
use crate::kernels::rows::Key;
use crate::loops::rows::{Needs, Origin, Rows};
use crate::shape::{Layout, MAX_DIMS, Shape, Strides};
use crate::threadpool::Pool;

/// A row's params are copied as one element of this datatype, which has their size and their alignment.
const BOTH_PARAMS: Datatype = Datatype::Complex64;

/// An element for each row of `shape`, and `step` elements from one to the next. `None` if there are no rows.
fn one_for_each_row(shape: &Shape, num_nonbatch_dims: usize, step: i64) -> Option<Layout> {
    let (rank, mut dims, mut strides, mut next) = (shape.rank(), [1; MAX_DIMS], Strides::default(), step);
    for axis in (0..rank - num_nonbatch_dims).rev() {
        (dims[axis], strides[axis]) = (shape.dims()[axis], next);
        next = next.wrapping_mul(dims[axis]);
    }
    let layout = || Layout::new(&Shape::new(&dims[..rank])?, &strides[..rank], 0);
    (!dims.contains(&0)).then(|| layout().expect("the params are in memory"))
}

/// From real floats to int8 or uint8.
///
/// # Safety
/// `params` is aligned, and writable for each row.
pub unsafe fn quantize_rows(
    num_nonbatch_dims: usize,
    input: Array,
    output: ArrayMut,
    params: *mut QuantizationParams,
    pool: Pool,
) {
    let Some(layout) = &one_for_each_row(input.shape(), num_nonbatch_dims, 1) else { return };
    // SAFETY: the caller's promise.
    let params = unsafe { ArrayMut::new(params.cast(), BOTH_PARAMS, layout) };
    let axes = ((1 << num_nonbatch_dims) - 1) << (input.shape().rank() - num_nonbatch_dims);
    let rows = Rows { y: Some(output), results: [Some(params), None], ..Rows::of(input, axes) };
    let (datatype, is_unsigned) = (output.datatype(), output.datatype() == Datatype::Uint8);
    let needs = Needs {
        num_args: NUM_ARGS,
        cost: 2,
        narrows_to: Some(datatype),
        rereads: true,
        ..Needs::new(Datatype::Fp32)
    };
    rows.for_each_batch(needs, pool, &|batch| {
        let params = choose_params(batch.fold(&[&RANGE], Key::default()), batch.args(), is_unsigned);
        batch.put(0, params, BOTH_PARAMS);
        batch.map(&[&LEVELS[usize::from(is_unsigned)]], Origin::X);
    });
}

/// From int8 or uint8, through fp32, to the output's datatype.
///
/// # Safety
/// `params` is aligned, and readable for each row.
pub unsafe fn dequantize_rows(
    num_nonbatch_dims: usize,
    input: Array,
    output: ArrayMut,
    params: *const QuantizationParams,
    pool: Pool,
) {
    let Some(layout) = &one_for_each_row(input.shape(), num_nonbatch_dims, 2) else { return };
    // SAFETY: the caller's promise.
    let field = |offset, datatype| unsafe { Array::new(params.byte_add(offset).cast(), datatype, layout) };
    let scales = field(offset_of!(QuantizationParams, scale), Datatype::Fp32);
    let zero_points = field(offset_of!(QuantizationParams, zero_point), Datatype::Int32);
    output.compute(&dequantize(input.datatype(), false), &[input, scales, zero_points], pool);
}
