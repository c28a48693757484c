//! The elementwise operators on single tensors.

use super::call::{Checked, Tensors};
use super::flat::Flat;
use super::output::{self, OutputRules};
use super::{Work, select};
use crate::datatype::Scalar;
use crate::error::Result;
use crate::operator::{BinaryOp, UnaryOp};
use crate::shape::{Layout, MemoryFormat};
use crate::tensor::{Aftermath, Tensor, TensorHandle};
use crate::threadpool::Pool;

#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// Whether resizing an output that has elements is refused.
    pub strict: bool,
    pub pool: Pool,
}

impl Options {
    pub(super) fn rules<const N: usize>(self, tensors: &Tensors<N>) -> OutputRules {
        OutputRules { strict: self.strict, is_input: (1..N).any(|position| tensors.is_same(position, 0)) }
    }
}

/// `new_layout` checks the shapes, and says what layout the output must take on.
#[inline(always)]
fn run<const N: usize>(
    tensors: Tensors<N>,
    work: &Work,
    pool: Pool,
    new_layout: impl FnOnce(&Tensors<N>) -> Result<Option<Layout>>,
) -> Result<()> {
    let Some(flat) = Flat::pin(&tensors, work) else {
        return run_general(tensors, work, pool, new_layout);
    };
    drop(tensors);
    flat.run(work, pool);
    Ok(())
}

#[inline(never)]
fn run_general<const N: usize>(
    tensors: Tensors<N>,
    work: &Work,
    pool: Pool,
    new_layout: impl FnOnce(&Tensors<N>) -> Result<Option<Layout>>,
) -> Result<()> {
    let mut aftermath = Aftermath::default();
    let mut ready = {
        let mut tensors = tensors;
        Checked::new(&tensors, work, new_layout(&tensors)?)?.commit(&mut tensors, &mut aftermath)?
    };
    ready.run(work, pool);
    Ok(())
}

/// For an output that takes the shape to which the inputs broadcast.
#[inline(always)]
fn run_resizing<const N: usize>(tensors: Tensors<N>, work: &Work, options: Options) -> Result<()> {
    run(tensors, work, options.pool, |tensors| {
        let all: [&Tensor; N] = std::array::from_fn(|position| &**tensors.get(position));
        output::new_layout(all[0], &output::result_shape(&all[1..])?, &all[1..], options.rules(tensors))
    })
}

#[inline]
pub fn fill(tensor: TensorHandle, value: Scalar, pool: Pool) -> Result<()> {
    let tensors = Tensors::lock([tensor])?;
    let work = Work::fill(value, tensors.get(0).datatype())?;
    run(tensors, &work, pool, |_| Ok(None))
}

pub fn full_like(
    input: TensorHandle,
    value: Scalar,
    format: MemoryFormat,
    output: TensorHandle,
    options: Options,
) -> Result<()> {
    let tensors = Tensors::lock([output, input])?;
    let work = Work::fill(value, tensors.get(0).datatype())?;
    run_general(tensors, &work, options.pool, |tensors| {
        let (output, input, rules) = (tensors.get(0), tensors.get(1), options.rules(tensors));
        let layout = match format {
            MemoryFormat::Default => return output::new_layout(output, input.shape(), &[input], rules),
            MemoryFormat::Preserve if input.layout().is_dense() => *input.layout(),
            MemoryFormat::Preserve => input.layout().packed_like(input.shape())?,
            _ => Layout::from_format(input.shape(), format)?,
        };
        output::place(output, layout, rules).map(Some)
    })
}

#[inline]
pub fn copy(input: TensorHandle, output: TensorHandle, pool: Pool) -> Result<()> {
    run(Tensors::lock([output, input])?, &Work::Copy, pool, |tensors| {
        tensors.get(1).shape().check_broadcasts_to(tensors.get(0).shape())?;
        output::check_no_self_overlap(tensors.get(0).layout()).map(|()| None)
    })
}

#[inline]
pub fn unary(
    op: UnaryOp,
    params: &[Scalar],
    input: TensorHandle,
    output: TensorHandle,
    options: Options,
) -> Result<()> {
    let tensors = Tensors::lock([output, input])?;
    let work = Work::unary(op, params, tensors.get(1).datatype(), tensors.get(0).datatype())?;
    run_resizing(tensors, &work, options)
}

#[inline]
pub fn binary(
    op: BinaryOp,
    a: TensorHandle,
    b: TensorHandle,
    output: TensorHandle,
    options: Options,
) -> Result<()> {
    let tensors = Tensors::lock([output, a, b])?;
    let work = Work::binary(op, tensors.get(1), tensors.get(2), tensors.get(0).datatype())?;
    run_resizing(tensors, &work, options)
}

#[inline]
pub fn binary_scalar(
    op: BinaryOp,
    a: TensorHandle,
    b: Scalar,
    output: TensorHandle,
    options: Options,
) -> Result<()> {
    let tensors = Tensors::lock([output, a])?;
    let work =
        Work::compute(select::binary_scalar(op, tensors.get(1).datatype(), b)?, tensors.get(0).datatype())?;
    run_resizing(tensors, &work, options)
}
