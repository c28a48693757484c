//! The elementwise operators on single tensors.

use super::call::{Call, Tensors};
use super::output::{self, OutputRules};
use super::{Work, flat, select};
use crate::datatype::{Scalar, Strength};
use crate::error::Result;
use crate::operator::{BinaryOp, UnaryOp};
use crate::shape::{Layout, MemoryFormat};
use crate::tensor::{Tensor, TensorHandle};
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

/// The general path. `choose` checks the datatypes; `check_shapes` does the rest, and sets the
/// layout that the output must take on, if it must.
#[inline(never)]
fn run<const N: usize>(
    handles: [TensorHandle; N],
    pool: Pool,
    choose: impl FnOnce(&Tensors<N>) -> Result<Work>,
    check_shapes: impl FnOnce(&Tensors<N>, &mut Option<Layout>) -> Result<()>,
) -> Result<()> {
    let (mut call, mut new_layout) = (Call::new(), None);
    let mut tensors = Tensors::lock(handles)?;
    let work = choose(&tensors)?;
    check_shapes(&tensors, &mut new_layout)?;
    call.commit(&mut tensors, work.num_inputs(), new_layout.as_ref())?;
    drop(tensors);
    call.run(&work, pool);
    Ok(())
}

/// For an output that takes the shape to which the inputs broadcast.
#[inline(always)]
fn run_resizing<const N: usize>(
    handles: [TensorHandle; N],
    options: Options,
    choose: impl FnOnce(&Tensors<N>) -> Result<Work>,
) -> Result<()> {
    run(handles, options.pool, choose, |tensors, new_layout| {
        let all: [&Tensor; N] = std::array::from_fn(|position| &**tensors.get(position));
        let (output, inputs) = (all[0], &all[1..]);
        if output::plainly_has_result_shape(output, inputs) {
            return output::check_no_self_overlap(output.layout());
        }
        *new_layout =
            output::new_layout(output, &output::result_shape(inputs)?, inputs, options.rules(tensors))?;
        Ok(())
    })
}

#[inline(always)]
pub fn fill(tensor: TensorHandle, value: Scalar, pool: Pool) -> Result<()> {
    if flat::try_run([tensor], pool, |[datatype]| value.checked_element(datatype).map(Work::Fill)).is_some() {
        return Ok(());
    }
    run([tensor], pool, |tensors| Work::fill(value, tensors.get(0).datatype()), |_, _| Ok(()))
}

pub fn full_like(
    input: TensorHandle,
    value: Scalar,
    format: MemoryFormat,
    output: TensorHandle,
    options: Options,
) -> Result<()> {
    let choose = |tensors: &Tensors<2>| Work::fill(value, tensors.get(0).datatype());
    run([output, input], options.pool, choose, |tensors, new_layout| {
        let (output, input, rules) = (tensors.get(0), tensors.get(1), options.rules(tensors));
        *new_layout = match format {
            MemoryFormat::Default => output::new_layout(output, input.shape(), &[input], rules)?,
            MemoryFormat::Preserve if input.layout().is_dense() => {
                Some(output::place(output, *input.layout(), rules)?)
            }
            _ => Some(output::place(output, input.layout().reformatted(input.shape(), format)?, rules)?),
        };
        Ok(())
    })
}

#[inline(always)]
pub fn copy(input: TensorHandle, output: TensorHandle, pool: Pool) -> Result<()> {
    if flat::try_run([output, input], pool, |_| Some(Work::Copy)).is_some() {
        return Ok(());
    }
    let check_shapes = |tensors: &Tensors<2>, _: &mut _| {
        tensors.get(1).shape().check_broadcasts_to(tensors.get(0).shape())?;
        output::check_no_self_overlap(tensors.get(0).layout())
    };
    run([output, input], pool, |_| Ok(Work::Copy), check_shapes)
}

#[inline(always)]
pub fn unary(
    op: UnaryOp,
    params: &[Scalar],
    input: TensorHandle,
    output: TensorHandle,
    options: Options,
) -> Result<()> {
    let choose = |[output, input]: [_; 2]| Work::unary(op, params, input, output);
    if flat::try_run([output, input], options.pool, |datatypes| choose(datatypes).ok()).is_some() {
        return Ok(());
    }
    run_resizing([output, input], options, |tensors| {
        choose([0, 1].map(|position| tensors.get(position).datatype()))
    })
}

#[inline(always)]
pub fn binary(
    op: BinaryOp,
    a: TensorHandle,
    b: TensorHandle,
    output: TensorHandle,
    options: Options,
) -> Result<()> {
    // A flat call casts nothing, so there is nothing to promote.
    let choose = |[_, a, _]: [_; 3]| {
        select::binary(op, (a, Strength::Dimensioned), (a, Strength::Dimensioned)).ok().map(Work::Compute)
    };
    if flat::try_run([output, a, b], options.pool, choose).is_some() {
        return Ok(());
    }
    run_resizing([output, a, b], options, |tensors| {
        Work::binary(op, tensors.get(1), tensors.get(2), tensors.get(0).datatype())
    })
}

#[inline(always)]
pub fn binary_scalar(
    op: BinaryOp,
    a: TensorHandle,
    b: Scalar,
    output: TensorHandle,
    options: Options,
) -> Result<()> {
    let choose = |[output, a]: [_; 2]| Work::compute(select::binary_scalar(op, a, b)?, output);
    if flat::try_run([output, a], options.pool, |datatypes| choose(datatypes).ok()).is_some() {
        return Ok(());
    }
    run_resizing([output, a], options, |tensors| {
        choose([0, 1].map(|position| tensors.get(position).datatype()))
    })
}
