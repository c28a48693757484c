//! The elementwise operators that have calls of their own.

use super::output;
use super::tensors::{Call, Locked, Options, apply};
use super::{OperandError, flat};
use crate::array::check_no_self_overlap;
use crate::datatype::Scalar;
use crate::error::Result;
use crate::operator::{BinaryOp, UnaryOp};
use crate::operators::{Attributes, Elementwise, Job, OperatorType};
use crate::shape::MemoryFormat;
use crate::tensor::{Tensor, TensorHandle};
use crate::threadpool::Pool;

/// These calls have no absent operands, and their messages have no lists to point to.
fn on_present(handles: &[TensorHandle], call: impl FnOnce() -> Result<(), OperandError>) -> Result<()> {
    handles.iter().filter(|handle| handle.is_null()).try_for_each(|handle| handle.check())?;
    call().map_err(|failure| failure.error)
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

/// For a call with a rule of its own for the output's shape.
#[inline(never)]
pub(super) fn with_own_rule<T>(
    handles: &[TensorHandle],
    num_read: usize,
    pool: Pool,
    prepare: &dyn Fn(&mut Locked) -> Result<T>,
    run: impl FnOnce(T, Job),
) -> Result<()> {
    on_present(handles, || {
        let mut call = Call::default();
        let mut tensors = Call::lock(&handles[1..], &handles[..1])?;
        let prepared = prepare(&mut tensors)?;
        call.commit(&mut tensors, &|input| input < num_read, &|_, _| true)?;
        drop(tensors);
        call.with_job(pool, |job| run(prepared, job));
        Ok(())
    })
}

fn run_elementwise(elementwise: Elementwise, job: Job) {
    elementwise.run_on(job.output(), job.inputs.optional(0).as_slice(), job.pool);
}

impl Locked {
    /// For a call that has one of each.
    pub(super) fn output_and_input(&self) -> (&Tensor, &Tensor) {
        self.output(0).zip(self.input(0)).expect("both are present")
    }
}

#[inline(always)]
pub fn fill(tensor: TensorHandle, value: Scalar, pool: Pool) -> Result<()> {
    if flat::try_tensors([tensor], pool, |[datatype]| Elementwise::fill(value, datatype).ok()).is_some() {
        return Ok(());
    }
    let prepare =
        |tensors: &mut Locked| Elementwise::fill(value, tensors.output(0).expect("it is present").datatype());
    with_own_rule(&[tensor], 0, pool, &prepare, run_elementwise)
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
    let prepare = |tensors: &mut Locked| {
        let (output, input) = tensors.output_and_input();
        let fill = Elementwise::fill(value, output.datatype())?;
        let layout = match format {
            MemoryFormat::Preserve if input.layout().is_dense() => *input.layout(),
            _ => input.layout().reformatted(input.shape(), format)?,
        };
        tensors.new_layouts[0] = Some(output::place(output, layout, tensors.rules(0, options.strict))?);
        Ok(fill)
    };
    with_own_rule(&[output, input], 0, options.pool, &prepare, run_elementwise)
}

#[inline(always)]
pub fn copy(input: TensorHandle, output: TensorHandle, pool: Pool) -> Result<()> {
    if flat::try_tensors([output, input], pool, |_| Some(Elementwise::COPY)).is_some() {
        return Ok(());
    }
    let prepare = |tensors: &mut Locked| {
        let (output, input) = tensors.output_and_input();
        input.shape().check_broadcasts_to(output.shape())?;
        check_no_self_overlap(output.layout()).map(|()| Elementwise::COPY)
    };
    with_own_rule(&[output, input], 1, pool, &prepare, run_elementwise)
}

#[inline(always)]
pub fn unary(
    op: UnaryOp,
    params: &[Scalar],
    input: TensorHandle,
    output: TensorHandle,
    options: Options,
) -> Result<()> {
    let select = |[output, input]: [_; 2]| Elementwise::unary(op, params, input, Some(output)).ok();
    if flat::try_tensors([output, input], options.pool, select).is_some() {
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
    if flat::try_tensors([output, a, b], options.pool, |datatypes| flat::select_binary(op, datatypes))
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
    if flat::try_tensors([output, a], options.pool, |[_, a]| Elementwise::binary_scalar(op, a, b).ok())
        .is_some()
    {
        return Ok(());
    }
    apply_to(OperatorType::Binary, op as u32, &[b], &[output, a], options)
}
