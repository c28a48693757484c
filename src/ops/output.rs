//! The rules for an operator's output: when it may be resized, and to what layout.

use crate::error::{Error, Result};
use crate::shape::{Layout, Shape};
use crate::tensor::Tensor;

/// What a call knows about its output apart from the tensor itself.
#[derive(Debug, Clone, Copy)]
pub struct OutputRules {
    /// Whether resizing an output that has elements is refused.
    pub strict: bool,
    /// Whether the same handle is among the inputs.
    pub is_input: bool,
}

#[inline]
pub fn check_no_self_overlap(layout: &Layout) -> Result<()> {
    if layout.may_overlap_itself() {
        return Err(Error::SelfOverlap { dims: layout.shape().values(), strides: layout.strides().into() });
    }
    Ok(())
}

/// The shape to which the inputs broadcast.
#[inline(never)]
pub fn result_shape(inputs: &[&Tensor]) -> Result<Shape> {
    inputs[1..].iter().try_fold(*inputs[0].shape(), |shape, input| shape.broadcast(input.shape()))
}

/// True only if `result_shape` is the output's. It builds no shape, and sees the usual case.
#[inline(always)]
pub fn plainly_has_result_shape(output: &Tensor, inputs: &[&Tensor]) -> bool {
    inputs.iter().all(|input| input.shape().broadcasts_to(output.shape()))
        && inputs.iter().any(|input| input.shape() == output.shape())
}

/// The layout that the output must take on to hold a result of `shape`; `None` if it has that shape.
#[inline(never)]
pub fn new_layout(
    output: &Tensor,
    shape: &Shape,
    inputs: &[&Tensor],
    rules: OutputRules,
) -> Result<Option<Layout>> {
    if output.shape() == shape {
        return check_no_self_overlap(output.layout()).map(|()| None);
    }
    let model = inputs
        .iter()
        .map(|input| input.layout())
        .find(|input| input.shape() == shape && !input.strides().contains(&0));
    let layout =
        model.map_or_else(|| Layout::contiguous(shape), |model| Layout::packed(shape, &model.dim_order()));
    place(output, layout, rules).map(Some)
}

/// Checks that the output may take on `layout`, and returns it at the output's offset.
pub fn place(output: &Tensor, layout: Layout, rules: OutputRules) -> Result<Layout> {
    if output.shape() != layout.shape() {
        let (from, to) = (output.shape().values(), layout.shape().values());
        if rules.is_input {
            return Err(Error::ResizedInput { from, to });
        }
        // Its gaps hold someone else's elements, which the resized output would cover.
        if !output.layout().is_dense() {
            return Err(Error::ResizedSparseOutput { from, strides: output.layout().strides().into(), to });
        }
        output.check_output_may_become(layout.shape(), rules.strict)?;
    }
    let layout = layout.at_offset(output.layout().offset())?;
    output.storage().check_may_grow(layout.storage_size(output.datatype())?)?;
    Ok(layout)
}
