//! The output shapes of operators whose kernels are the caller's, by PyTorch's rules.

mod axes;
mod window;

use std::borrow::Borrow;

pub use axes::{axis_mask, reduce, squeeze, unsqueeze};
pub use window::{Window, convolution, pooling, transposed_convolution};

use super::{DimOrder, Layout, MAX_DIMS, MemoryFormat, Shape, check_rank, resolve_axis};
use crate::error::{Result, invalid};

/// No rule gives more dims than its largest operand has.
#[inline(always)]
fn shape_of(dims: impl IntoIterator<Item = Result<i64>>) -> Result<Shape> {
    collect_shape(&mut dims.into_iter())
}

#[inline(never)]
fn collect_shape(dims: &mut dyn Iterator<Item = Result<i64>>) -> Result<Shape> {
    let (mut all, mut rank) = ([0; MAX_DIMS], 0);
    for dim in dims {
        (all[rank], rank) = (dim?, rank + 1);
    }
    Shape::new(&all[..rank])
}

/// Narrows a dim that was computed in a type too wide to overflow.
fn narrow(dim: i128, axis: usize) -> Result<i64> {
    i64::try_from(dim)
        .ok()
        .filter(|&dim| dim >= 0)
        .ok_or_else(|| invalid!("axis {axis} of the result would have {dim} elements"))
}

/// A vector stands for a matrix of one row on the left and of one column on the right, and that dim
/// is left out of the result. The dims before the last two broadcast.
pub fn matmul(a: &Shape, b: &Shape) -> Result<Shape> {
    let refusal = |reason| invalid!("shapes {a} and {b} cannot be multiplied: {reason}");
    let (a_batch, a_matrix) = a.dims().split_at(a.rank().saturating_sub(2));
    let (b_batch, b_matrix) = b.dims().split_at(b.rank().saturating_sub(2));
    let (Some((a_inner, rows)), Some((b_inner, columns))) = (a_matrix.split_last(), b_matrix.split_first())
    else {
        return Err(refusal("each needs at least one dim"));
    };
    if a_inner != b_inner {
        return Err(refusal("the inner dims differ"));
    }
    if a_batch.iter().rev().zip(b_batch.iter().rev()).any(|(&a, &b)| a != b && a != 1 && b != 1) {
        return Err(refusal("the batch dims do not broadcast"));
    }
    let batch = Shape::new(a_batch)?.broadcast(&Shape::new(b_batch)?)?;
    shape_of(batch.dims().iter().chain(rows).chain(columns).copied().map(Ok))
}

/// The shapes side by side along `axis`. There is at least one, and they differ in no other dim.
pub fn concatenate(shapes: impl IntoIterator<Item = impl Borrow<Shape>>, axis: i64) -> Result<Shape> {
    join(shapes.into_iter().enumerate(), axis)
}

/// Each shape comes with its position among the inputs.
fn join(mut shapes: impl Iterator<Item = (usize, impl Borrow<Shape>)>, axis: i64) -> Result<Shape> {
    let (_, first) = shapes.next().ok_or_else(|| invalid!("there are no shapes to concatenate"))?;
    let first: &Shape = first.borrow();
    let axis = resolve_axis(axis, first.rank())?;
    let mut total = i128::from(first.dims()[axis]);
    for (input, other) in shapes {
        let other: &Shape = other.borrow();
        let differs = |position| position != axis && first.dims()[position] != other.dims()[position];
        if other.rank() != first.rank() || (0..first.rank()).any(differs) {
            return Err(invalid!(
                "shapes {first} and {other} cannot be concatenated: they may differ only on axis {axis}"
            )
            .of_input(input));
        }
        total += i128::from(other.dims()[axis]);
    }
    first.with_dim(axis, narrow(total, axis)?)
}

/// As `concatenate`, but the shape `[0]`, with which PyTorch programs start a cache, goes with any other.
pub fn concatenate_past_placeholders<S: Borrow<Shape>>(
    shapes: impl Iterator<Item = S> + Clone,
    axis: i64,
) -> Result<Shape> {
    let is_real = |shape: &S| shape.borrow().dims() != [0];
    let has_real = shapes.clone().any(|shape| is_real(&shape));
    join(shapes.enumerate().filter(|(_, shape)| is_real(shape) || !has_real), if has_real { axis } else { 0 })
}

/// Pads the last dims, one for each pair of amounts. A negative amount crops.
pub fn pad(shape: &Shape, before: &[i64], after: &[i64]) -> Result<Shape> {
    let refusal = |reason| {
        invalid!("shape {shape} cannot be padded by {before:?} before and {after:?} after: {reason}")
    };
    let first = shape.rank().checked_sub(before.len()).ok_or_else(|| refusal("it has too few dims"))?;
    let (kept, changed) = shape.dims().split_at(first);
    let padded =
        changed.iter().zip(before).zip(after).zip(first..).map(|(((&dim, &before), &after), axis)| {
            let [dim, before, after] = [dim, before, after].map(i128::from);
            if dim + before.min(0) + after.min(0) < 0 {
                return Err(refusal("that crops more than there is"));
            }
            narrow(dim + before + after, axis)
        });
    shape_of(kept.iter().copied().map(Ok).chain(padded))
}

impl Layout {
    /// Without gaps, at offset 0. `order` names each axis once, the outermost in memory first.
    pub fn from_dim_order(shape: &Shape, order: &[u8]) -> Result<Self> {
        check_rank(order.len())?;
        let axes: [i64; MAX_DIMS] =
            std::array::from_fn(|position| order.get(position).map_or(0, |&axis| axis.into()));
        Ok(Self::packed(shape, &DimOrder::from_axes(&axes[..order.len()], shape.rank())?))
    }

    /// PyTorch's `Tensor.dim_order`, which ExecuTorch records: a layout in just one of the contiguous and
    /// channels-last formats has that format's order, whatever the strides of its dims of 1.
    pub fn reported_dim_order(&self) -> Result<DimOrder> {
        match (self.is_contiguous(), self.is_in_format(MemoryFormat::ChannelsLast)?) {
            (true, false) => Ok(DimOrder::contiguous(self.shape())),
            (false, true) => DimOrder::of_format(self.shape(), MemoryFormat::ChannelsLast),
            _ => Ok(self.dim_order()),
        }
    }
}
