//! The elementwise operators.

use arrayvec::ArrayVec;

use super::boundary::boundary;
use super::convert::{Count, In, Raw, c_enum, handle, take_flags};
use super::datatype::tc_scalar;
use super::tensor::tc_tensor_t;
use super::threadpool::{pool, tc_threadpool_t};
use crate::abi::TC_FLAG_STRICT_OUTPUT;
use crate::abi::{BinaryOp, UnaryOp};
use crate::call::{Options, Sizing, apply_elementwise};
use crate::datatype::Scalar;
use crate::error::{Result, Status};
use crate::operators::{Attributes, OperatorType};
use crate::shape::MemoryFormat;

c_enum!(UnaryOp, "tc_unary_op");
c_enum!(BinaryOp, "tc_binary_op");

#[inline]
pub(super) fn options(flags: u32, threadpool: tc_threadpool_t) -> Result<Options> {
    let [strict] = take_flags(flags, [TC_FLAG_STRICT_OUTPUT])?;
    Ok(Options { strict, pool: pool(threadpool)? })
}

/// The params of a unary operator.
#[inline]
pub(super) fn read_params<'n>(
    op: UnaryOp,
    num_params: Count<'n>,
    params: In<'n, tc_scalar>,
) -> Result<ArrayVec<Scalar, 2>> {
    crate::operators::select::check_num_params(op, *num_params)?;
    params.slice(num_params, "params")?.iter().map(tc_scalar::decode).collect()
}

/// Sets every element to `value`. The tensor may overlap itself. It takes no flags.
///
/// A value that the datatype cannot hold is refused. A float for an integer datatype must be in
/// range, and is truncated. A negative integer wraps into an unsigned datatype if its magnitude
/// fits. A finite value above a float datatype's largest is refused, but infinities and NaN pass.
/// A real datatype needs an imaginary part of 0. For bool the value is `!= 0`.
///
/// Returns success, invalid_parameter, invalid_state for a read-only storage, or
/// unsupported_parameter for one that is not on the CPU.
#[unsafe(no_mangle)]
pub extern "C" fn tc_fill(
    tensor: tc_tensor_t,
    value: tc_scalar,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_fill", || {
        take_flags(flags, [])?;
        let params = [value.decode()?];
        let attributes = Attributes::new(OperatorType::FullLike, &params);
        apply_elementwise(&attributes, [handle(tensor); 2], Sizing::Kept, options(0, threadpool)?)
    })
}

/// Gives `output` the shape of `input`, whose elements are not read, and fills it as `tc_fill` does.
///
/// With the default format the output is sized as in `tc_binary`. Any other format also restrides
/// it, under the same rule; preserve takes the input's dim order. Flags: TC_FLAG_STRICT_OUTPUT.
///
/// Returns the statuses of `tc_binary`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_full_like(
    input: tc_tensor_t,
    value: tc_scalar,
    format: Raw<MemoryFormat>,
    output: tc_tensor_t,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_full_like", || {
        let (params, sizing) = (
            [value.decode()?],
            match format.decode()? {
                MemoryFormat::Default => Sizing::OfResult,
                format => Sizing::InFormat(format),
            },
        );
        let attributes = Attributes::new(OperatorType::FullLike, &params);
        apply_elementwise(&attributes, [output, input].map(handle), sizing, options(flags, threadpool)?)
    })
}

/// Copies `input`, broadcast to the shape of `output`, which is never resized. It takes no flags.
///
/// It casts between any two datatypes. Floats round once, to nearest even; float to integer
/// truncates and saturates, NaN giving 0; integer to integer wraps; complex to real keeps the real
/// part; to bool is `!= 0`. The two may overlap, as in `tc_binary`.
///
/// Returns the statuses of `tc_binary`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_copy(
    input: tc_tensor_t,
    output: tc_tensor_t,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_copy", || {
        take_flags(flags, [])?;
        apply_elementwise(
            &Attributes::unary(UnaryOp::Convert, &[]),
            [output, input].map(handle),
            Sizing::Kept,
            options(0, threadpool)?,
        )
    })
}

/// `output = op(input)`, under the rules of `tc_binary`; convert alone may drop a category.
///
/// `params` are those that the operator lists, and each must be a value that `tc_fill` would take
/// for the input's datatype, except that clamp's bounds saturate. Flags: TC_FLAG_STRICT_OUTPUT.
///
/// Returns the statuses of `tc_binary`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_unary<'n>(
    op: Raw<UnaryOp>,
    num_params: Count<'n>,
    params: In<'n, tc_scalar>,
    input: tc_tensor_t,
    output: tc_tensor_t,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_unary", || {
        let op = op.decode()?;
        let params = read_params(op, num_params, params)?;
        let attributes = Attributes::unary(op, &params);
        apply_elementwise(
            &attributes,
            [output, input].map(handle),
            Sizing::OfResult,
            options(flags, threadpool)?,
        )
    })
}

/// `output = op(a, b)`. Flags: TC_FLAG_STRICT_OUTPUT.
///
/// Inputs take any layout, broadcast, and promote as in PyTorch. The result is rounded to the
/// promoted datatype and then cast to the output's; a cast that would drop a category (complex >
/// float > integer > bool) is refused. Integers wrap.
///
/// An output of the right shape keeps its strides. Any other is resized as by `tc_resize_output`,
/// in the dim order of the first input with the result's shape and no zero stride, else contiguous;
/// that is refused if it is also an input, or has elements and is not dense. While another tensor is
/// on its storage, it may take only bytes that it has covered before, and those past the storage's end.
///
/// The output may overlap the inputs: the result is as if every input were read first, which may
/// allocate unless the two coincide. It must not overlap itself: with its dims above 1 sorted by
/// stride, each stride exceeds the largest offset that those before it reach.
///
/// Returns success, invalid_parameter, out_of_memory, invalid_state when the output is read-only or
/// cannot be resized, or unsupported_parameter when the operator has no meaning for the datatypes
/// or a tensor is not on the CPU.
#[unsafe(no_mangle)]
pub extern "C" fn tc_binary(
    op: Raw<BinaryOp>,
    a: tc_tensor_t,
    b: tc_tensor_t,
    output: tc_tensor_t,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_binary", || {
        let attributes = Attributes::binary(op.decode()?, &[]);
        apply_elementwise(
            &attributes,
            [output, a, b].map(handle),
            Sizing::OfResult,
            options(flags, threadpool)?,
        )
    })
}

/// `tc_binary` with a scalar for `b`, which can raise only the category of the result.
///
/// The scalar is a number, which `a`'s datatype need not hold: uint8 200 modulo 256 is 200, and its minimum
/// with 300 is 200. An integer result wraps: uint8 0 minus the integer 128 is 128, even in an fp32
/// output, while minus the float 128 it is -128. Beside fp16 and bf16 the scalar is held in fp32.
/// Raising integers to a negative integer scalar is refused.
///
/// Returns the statuses of `tc_binary`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_binary_scalar(
    op: Raw<BinaryOp>,
    a: tc_tensor_t,
    b: tc_scalar,
    output: tc_tensor_t,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_binary_scalar", || {
        let (op, params) = (op.decode()?, [b.decode()?]);
        let attributes = Attributes::binary(op, &params);
        apply_elementwise(&attributes, [output, a].map(handle), Sizing::OfResult, options(flags, threadpool)?)
    })
}
