//! The rules for an operator's output: when it may be resized, and to what layout.

use crate::array::{Footprint, Overlap};
use crate::error::{Result, Values, invalid};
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

/// The layout of an output that is resized to `shape`.
#[inline(never)]
pub fn like_inputs(shape: &Shape, mut inputs: &mut dyn Iterator<Item = &Layout>) -> Layout {
    let model = (&mut inputs).find(|input| input.shape() == shape && !input.strides().contains(&0));
    model.map_or_else(|| Layout::contiguous(shape), |model| Layout::packed(shape, &model.dim_order()))
}

/// Checks that the output may take on `layout`, and returns it at the output's offset.
pub fn place(output: &Tensor, layout: Layout, rules: OutputRules) -> Result<Layout> {
    if output.shape() != layout.shape() {
        let (from, to) = (output.shape().values(), layout.shape().values());
        if rules.is_input {
            return Err(invalid!(
                "the output of shape [{from}] cannot be resized to [{to}], because it is also an input"
            ));
        }
        // Its gaps hold someone else's elements, which the resized output would cover.
        if !output.layout().is_dense() {
            return Err(invalid!(
                "the output of shape [{from}] and strides ({strides}) is not dense, so it cannot be resized to [{to}]",
                strides = Values::from(output.layout().strides())
            ));
        }
        output.check_output_may_become(layout.shape(), rules.strict)?;
    }
    let layout = layout.at_offset(output.layout().offset())?;
    output.storage().check_may_grow(layout.storage_size(output.datatype())?)?;
    Ok(layout)
}

/// How two tensors overlap once they have these layouts, into which they need not have grown yet.
#[inline(always)]
pub fn overlap(a: (&Tensor, &Layout), b: (&Tensor, &Layout)) -> Overlap {
    let (first, second) = (a.0.storage(), b.0.storage());
    let may_share = first.is(second) || first.traits().wrapped || second.traits().wrapped;
    if may_share { overlap_of_shared(a, b) } else { Overlap::Apart }
}

fn overlap_of_shared(a: (&Tensor, &Layout), b: (&Tensor, &Layout)) -> Overlap {
    // Two storages may wrap the same memory, but not bytes that one of them has yet to grow into.
    fn by_address<'a>((tensor, layout): (&Tensor, &'a Layout)) -> Footprint<'a> {
        let (size, base) = (tensor.storage().size(), tensor.storage().data().addr());
        let mut footprint = Footprint::of_layout(base, tensor.datatype(), layout);
        footprint.bytes.end = footprint.bytes.end.min(base + size);
        footprint
    }
    if a.0.storage().is(b.0.storage()) {
        Footprint::of_layout(0, a.0.datatype(), a.1).overlap(&Footprint::of_layout(0, b.0.datatype(), b.1))
    } else {
        by_address(a).overlap(&by_address(b))
    }
}
