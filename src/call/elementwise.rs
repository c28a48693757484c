//! The elementwise operators that have calls of their own.

use super::quick::{self, Sizing};
use super::tensors::{Options, Tensors, apply, with_tensors};
use crate::array::check_no_self_overlap;
use crate::datatype::{Datatype, Scalar};
use crate::error::Result;
use crate::operator::{BinaryOp, UnaryOp};
use crate::operators::{Attributes, Elementwise, Job, OperatorType};
use crate::shape::MemoryFormat;
use crate::tensor::TensorHandle;
use crate::threadpool::Pool;

/// These calls have no absent operands, and their messages have no lists to point to.
fn on_present(handles: &[TensorHandle], call: impl FnOnce() -> Result<()>) -> Result<()> {
    handles.iter().filter(|handle| handle.is_null()).try_for_each(|handle| handle.check())?;
    call()
}

/// `handles` are the output, and then the inputs.
#[inline(never)]
fn apply_to(
    kind: OperatorType,
    op: u32,
    params: &[Scalar],
    handles: &[TensorHandle],
    options: Options,
) -> Result<()> {
    let attributes = Attributes { op, ..Attributes::new(kind, params) };
    on_present(handles, || apply(&attributes, &handles[1..], &handles[..1], options))
}

/// For a call with a rule of its own for the output's shape. `handles` are as for `apply_to`.
#[inline(never)]
pub(super) fn with_own_rule(
    handles: &[TensorHandle],
    work: &mut dyn FnMut(&mut Tensors) -> Result<()>,
) -> Result<()> {
    on_present(handles, || with_tensors(&handles[1..], &handles[..1], work))
}

fn run(elementwise: Elementwise, tensors: &mut Tensors, pool: Pool) -> Result<()> {
    let run = &mut |job: Job| elementwise.run_on(job.output(), job.inputs.optional(0).as_slice(), pool);
    tensors.run(elementwise.work.num_inputs(), pool, run)
}

#[inline(always)]
pub fn fill(tensor: TensorHandle, value: Scalar, pool: Pool) -> Result<()> {
    if quick::try_run([tensor], Sizing::Kept, pool, |[(datatype, _)]| Elementwise::fill(value, datatype).ok())
        .is_some()
    {
        return Ok(());
    }
    with_own_rule(&[tensor], &mut |tensors| {
        run(Elementwise::fill(value, tensors.get(0).datatype())?, tensors, pool)
    })
}

pub fn full_like(
    input: TensorHandle,
    value: Scalar,
    format: MemoryFormat,
    output: TensorHandle,
    options: Options,
) -> Result<()> {
    if format == MemoryFormat::Default {
        return apply_to(OperatorType::FullLike, 0, &[value], &[output, input], options);
    }
    with_own_rule(&[output, input], &mut |tensors| {
        let (fill, input) = (Elementwise::fill(value, tensors.get(0).datatype())?, tensors.get(1).layout());
        let layout = match format {
            MemoryFormat::Preserve if input.is_dense() => *input,
            _ => input.reformatted(input.shape(), format)?,
        };
        tensors.relay_output(0, layout, options.strict)?;
        run(fill, tensors, options.pool)
    })
}

#[inline(always)]
pub fn copy(input: TensorHandle, output: TensorHandle, pool: Pool) -> Result<()> {
    if quick::try_run([output, input], Sizing::Kept, pool, |_| Some(Elementwise::COPY)).is_some() {
        return Ok(());
    }
    with_own_rule(&[output, input], &mut |tensors| {
        tensors.get(1).shape().check_broadcasts_to(tensors.get(0).shape())?;
        check_no_self_overlap(tensors.get(0).layout())?;
        run(Elementwise::COPY, tensors, pool)
    })
}

#[inline(always)]
pub fn unary(
    op: UnaryOp,
    params: &[Scalar],
    input: TensorHandle,
    output: TensorHandle,
    options: Options,
) -> Result<()> {
    let select =
        |[output, input]: [(Datatype, _); 2]| Elementwise::unary(op, params, input.0, Some(output.0)).ok();
    if quick::try_run([output, input], Sizing::OfResult, options.pool, select).is_some() {
        return Ok(());
    }
    apply_to(OperatorType::Unary, op as u32, params, &[output, input], options)
}

#[inline(always)]
pub fn binary(
    op: BinaryOp,
    a: TensorHandle,
    b: TensorHandle,
    output: TensorHandle,
    options: Options,
) -> Result<()> {
    if quick::try_run(
        [output, a, b],
        Sizing::OfResult,
        options.pool,
        #[inline(always)]
        |[_, a, b]| Elementwise::binary(op, a, b).ok(),
    )
    .is_some()
    {
        return Ok(());
    }
    apply_to(OperatorType::Binary, op as u32, &[], &[output, a, b], options)
}

#[inline(always)]
pub fn binary_scalar(
    op: BinaryOp,
    a: TensorHandle,
    b: Scalar,
    output: TensorHandle,
    options: Options,
) -> Result<()> {
    if quick::try_run([output, a], Sizing::OfResult, options.pool, |[_, a]| {
        Elementwise::binary_scalar(op, a.0, b).ok()
    })
    .is_some()
    {
        return Ok(());
    }
    apply_to(OperatorType::Binary, op as u32, &[b], &[output, a], options)
}
