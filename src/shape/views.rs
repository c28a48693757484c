//! Other layouts of the same elements, by PyTorch's rules.

use super::{DimOrder, Layout, MAX_DIMS, Shape, check_rank, resolve_axis};
use crate::error::{Error, Result, Values, invalid, unsupported};

impl Layout {
    /// From each dim with its stride.
    pub(super) fn from_axes(axes: impl Iterator<Item = (i64, i64)>, offset: i64) -> Result<Self> {
        let (mut dims, mut strides, mut rank) = ([0; MAX_DIMS], [0; MAX_DIMS], 0);
        for (dim, stride) in axes {
            check_rank(rank + 1)?;
            (dims[rank], strides[rank], rank) = (dim, stride, rank + 1);
        }
        Self::new(&Shape::new(&dims[..rank])?, &strides[..rank], offset)
    }

    fn offset_at(&self, axis: usize, index: i64) -> Result<i64> {
        let distance = self.strides()[axis].checked_mul(index);
        distance.and_then(|distance| distance.checked_add(self.offset())).ok_or_else(|| self.too_large())
    }

    pub fn permute(&self, axes: &[i64]) -> Result<Self> {
        let order = DimOrder::from_axes(axes, self.shape().rank())?;
        Self::from_axes(order.axes().map(|axis| (self.dims()[axis], self.strides()[axis])), self.offset())
    }

    /// Clamps `start` and `end` as Python does.
    pub fn slice(&self, axis: i64, start: i64, end: i64, step: i64) -> Result<Self> {
        let axis = resolve_axis(axis, self.shape().rank())?;
        if step <= 0 {
            return Err(Error::step_not_positive(step));
        }
        let (dim, stride) = (self.dims()[axis], self.strides()[axis]);
        let clamp = |bound: i64| if bound < 0 { (bound + dim).max(0) } else { bound.min(dim) };
        let start = clamp(start);
        let len = ((clamp(end) - start).max(0) as u64).div_ceil(step as u64) as i64;
        // By L2, a stride that overflows is never stepped along, so any value serves.
        let sliced = (len, stride.checked_mul(step).unwrap_or(stride));
        self.with_axis(axis, sliced, self.offset_at(axis, start)?)
    }

    pub fn select(&self, axis: i64, index: i64) -> Result<Self> {
        let axis = resolve_axis(axis, self.shape().rank())?;
        let dim = self.dims()[axis];
        if !(-dim..dim).contains(&index) {
            return Err(invalid!(
                "index {index} is out of range for axis {axis} of shape {dims}",
                dims = self.shape()
            ));
        }
        let others = self.axes().take(axis).chain(self.axes().skip(axis + 1));
        Self::from_axes(others, self.offset_at(axis, index.rem_euclid(dim))?)
    }

    /// A dim given as -1 is kept.
    pub fn expand(&self, dims: &[i64]) -> Result<Self> {
        check_rank(dims.len())?;
        let refusal = || invalid!("shape {from} does not broadcast to {dims:?}", from = self.shape());
        let num_new = dims.len().checked_sub(self.shape().rank()).ok_or_else(refusal)?;
        let mut axes = [(0i64, 0i64); MAX_DIMS + 1];
        for (position, &wanted) in dims.iter().enumerate().rev() {
            let (inner_dim, inner_stride) = axes[position + 1];
            let own = position.checked_sub(num_new).map(|axis| (self.dims()[axis], self.strides()[axis]));
            axes[position] = match own {
                Some((dim, stride)) if wanted == dim || wanted == -1 => (dim, stride),
                None if wanted == 1 => (1, inner_dim.saturating_mul(inner_stride)),
                Some((1, _)) | None if wanted >= 0 => (wanted, 0),
                _ => return Err(refusal()),
            };
        }
        Self::from_axes(axes.into_iter().take(dims.len()), self.offset())
    }

    /// Infers one dim given as -1.
    pub fn reshape(&self, dims: &[i64]) -> Result<Self> {
        let (from, to) = (self.shape(), &self.shape().reshape(dims)?);
        self.view_as(to).ok_or_else(|| {
            unsupported!(
                "shape {from} with strides ({}) cannot be viewed as {to} without a copy",
                Values(self.strides())
            )
        })
    }

    /// For a shape with as many elements. `None` if that takes a copy.
    pub fn view_as(&self, shape: &Shape) -> Option<Self> {
        if shape.is_empty() && shape == self.shape() {
            return Some(*self);
        }
        if shape.is_empty() || self.shape().rank() == 0 {
            return Self::contiguous(shape).at_offset(self.offset()).ok();
        }
        // Each run of old dims that is contiguous within itself must be split among new dims exactly.
        let mut strides = [0; MAX_DIMS];
        let mut new_axes = shape.dims().iter().zip(&mut strides).rev().peekable();
        let mut old_axes = self.axes().rev().peekable();
        while let Some((mut run_len, unit)) = old_axes.next() {
            while let Some((dim, _)) =
                old_axes.next_if(|&(dim, stride)| dim == 1 || unit.checked_mul(run_len) == Some(stride))
            {
                run_len *= dim; // S2
            }
            let mut covered = 1;
            while let Some((dim, stride)) = new_axes.next_if(|&(&dim, _)| covered < run_len || dim == 1) {
                *stride = unit.saturating_mul(covered);
                covered *= dim; // S2
            }
            if covered != run_len {
                return None;
            }
        }
        Self::new(shape, &strides[..shape.rank()], self.offset()).ok()
    }
}

impl Shape {
    /// A shape with as many elements as this one; infers one dim given as -1.
    pub fn reshape(&self, dims: &[i64]) -> Result<Self> {
        check_rank(dims.len())?;
        let refusal = |reason| invalid!("shape {from} cannot be reshaped to {dims:?}: {reason}", from = self);
        let inferred = dims.iter().position(|&dim| dim == -1);
        let mut known = [1; MAX_DIMS];
        for (axis, &dim) in dims.iter().enumerate().filter(|&(axis, _)| Some(axis) != inferred) {
            known[axis] =
                if dim < 0 { Err(refusal("only one dim may be negative, as -1")) } else { Ok(dim) }?;
        }
        let known = Shape::new(&known[..dims.len()])?;
        let (count, known_count) = (self.num_elements(), known.num_elements());
        match inferred {
            None if known_count == count => Ok(known),
            Some(_) if known_count == 0 && count == 0 => {
                Err(refusal("the -1 is ambiguous beside a dim of 0"))
            }
            Some(axis) if count.is_multiple_of(known_count) => {
                known.with_dim(axis, (count / known_count) as i64)
            }
            _ => Err(refusal("the numbers of elements differ")),
        }
    }
}
