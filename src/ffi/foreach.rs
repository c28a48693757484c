//! The elementwise operators over lists.

use super::boundary::boundary;
use super::convert::{Count, In, Raw};
use super::datatype::tc_scalar;
use super::lists::{Direct, tc_tensor_list, with_scalars};
use super::ops::read_params;
use super::threadpool::{pool, tc_threadpool_t};
use crate::abi::{BinaryOp, UnaryOp};
use crate::call::lists;
use crate::error::Status;
use crate::kernels::training::ScaledOp;

/// `tc_unary` on each entry, under the rules of `tc_foreach_binary`.
///
/// Returns the statuses of `tc_foreach_binary`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_unary<'n>(
    op: Raw<UnaryOp>,
    num_params: Count<'n>,
    params: In<'n, tc_scalar>,
    inputs: tc_tensor_list,
    outputs: tc_tensor_list,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_unary", || {
        let lists = Direct::resizing(&[("inputs", inputs), ("outputs", outputs)], flags)?;
        let op = op.decode()?;
        let params = read_params(op, num_params, params)?;
        lists::unary(op, &params, lists.source(), pool(threadpool)?)
    })
}

/// `tc_binary` on each entry. Flags: TC_FLAG_MIXED_DATATYPES, TC_FLAG_STRICT_OUTPUT.
///
/// The input lists must pass `tc_foreach_check`, so nothing broadcasts. `outputs` is as long, and may
/// have any datatypes; for work in place, pass an input list. Everything is checked, and every output
/// grown, before the first write. An output is refused if its byte range meets another entry's output
/// or input, or if it must be resized and stands twice in the lists.
///
/// Returns the statuses of `tc_binary`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_binary(
    op: Raw<BinaryOp>,
    a: tc_tensor_list,
    b: tc_tensor_list,
    outputs: tc_tensor_list,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_binary", || {
        let lists = Direct::resizing(&[("a", a), ("b", b), ("outputs", outputs)], flags)?;
        lists::binary(op.decode()?, lists.source(), pool(threadpool)?)
    })
}

/// `tc_binary_scalar` on each entry, under the rules of `tc_foreach_binary`.
///
/// `num_scalars` is 1, or one for each tensor.
///
/// Returns the statuses of `tc_foreach_binary`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_binary_scalar<'n>(
    op: Raw<BinaryOp>,
    a: tc_tensor_list,
    num_scalars: Count<'n>,
    scalars: In<'n, tc_scalar>,
    outputs: tc_tensor_list,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_binary_scalar", || {
        let lists = Direct::resizing(&[("a", a), ("outputs", outputs)], flags)?;
        with_scalars(num_scalars, scalars, "scalars", |scalars| {
            lists::binary_scalar(op.decode()?, lists.source(), scalars, pool(threadpool)?)
        })
    })
}

/// `tc_copy` on each entry, under the rules of `tc_foreach_binary`. Flags: TC_FLAG_MIXED_DATATYPES.
///
/// Each output has its input's shape already, and any datatype.
///
/// Returns the statuses of `tc_foreach_binary`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_copy(
    inputs: tc_tensor_list,
    outputs: tc_tensor_list,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_copy", || {
        let lists = Direct::new(&[("inputs", inputs), ("outputs", outputs)], flags)?;
        lists::copy(lists.source(), pool(threadpool)?)
    })
}

/// `tc_fill` on each tensor. Flags: TC_FLAG_MIXED_DATATYPES.
///
/// `num_values` is 1, or one for each tensor. No two tensors' byte ranges may meet.
///
/// Returns the statuses of `tc_foreach_binary`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_fill<'n>(
    tensors: tc_tensor_list,
    num_values: Count<'n>,
    values: In<'n, tc_scalar>,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_fill", || {
        let lists = Direct::new(&[("tensors", tensors)], flags)?;
        with_scalars(num_values, values, "values", |values| {
            lists::fill(lists.source(), values, pool(threadpool)?)
        })
    })
}

/// `outputs = a + alpha * b`, PyTorch's add with alpha, under the rules of `tc_foreach_binary`.
///
/// `num_alphas` is 1, or one for each tensor. The tensors alone decide the result's datatype, which is
/// not bool. An alpha must be a value that `tc_fill` would take for that datatype (fp32 for fp16 and
/// bf16), and not a float if the datatype is an integer one.
///
/// Returns the statuses of `tc_foreach_binary`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_add_scaled<'n>(
    a: tc_tensor_list,
    b: tc_tensor_list,
    num_alphas: Count<'n>,
    alphas: In<'n, tc_scalar>,
    outputs: tc_tensor_list,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_add_scaled", || {
        let lists = Direct::resizing(&[("a", a), ("b", b), ("outputs", outputs)], flags)?;
        with_scalars(num_alphas, alphas, "alphas", |alphas| {
            lists::scaled(ScaledOp::AddScaled, lists.source(), alphas, pool(threadpool)?)
        })
    })
}

/// `outputs = a + value * b * c`, under the rules of `tc_foreach_add_scaled`.
///
/// Returns the statuses of `tc_foreach_binary`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_addcmul<'n>(
    a: tc_tensor_list,
    b: tc_tensor_list,
    c: tc_tensor_list,
    num_values: Count<'n>,
    values: In<'n, tc_scalar>,
    outputs: tc_tensor_list,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_addcmul", || {
        let lists = Direct::resizing(&[("a", a), ("b", b), ("c", c), ("outputs", outputs)], flags)?;
        with_scalars(num_values, values, "values", |values| {
            lists::scaled(ScaledOp::Addcmul, lists.source(), values, pool(threadpool)?)
        })
    })
}

/// `outputs = a + value * b / c`, under the rules of `tc_foreach_add_scaled`, but not for integers.
///
/// Returns the statuses of `tc_foreach_binary`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_addcdiv<'n>(
    a: tc_tensor_list,
    b: tc_tensor_list,
    c: tc_tensor_list,
    num_values: Count<'n>,
    values: In<'n, tc_scalar>,
    outputs: tc_tensor_list,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_addcdiv", || {
        let lists = Direct::resizing(&[("a", a), ("b", b), ("c", c), ("outputs", outputs)], flags)?;
        with_scalars(num_values, values, "values", |values| {
            lists::scaled(ScaledOp::Addcdiv, lists.source(), values, pool(threadpool)?)
        })
    })
}

/// `outputs = a + weight * (b - a)`, under the rules of `tc_foreach_add_scaled`, but not for integers.
///
/// Weights of 0 and 1 give `a` and `b` exactly, where `b - a` is finite.
///
/// Returns the statuses of `tc_foreach_binary`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_lerp<'n>(
    a: tc_tensor_list,
    b: tc_tensor_list,
    num_weights: Count<'n>,
    weights: In<'n, tc_scalar>,
    outputs: tc_tensor_list,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_lerp", || {
        let lists = Direct::resizing(&[("a", a), ("b", b), ("outputs", outputs)], flags)?;
        with_scalars(num_weights, weights, "weights", |weights| {
            lists::scaled(ScaledOp::Lerp, lists.source(), weights, pool(threadpool)?)
        })
    })
}
