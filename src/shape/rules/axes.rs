//! Rules that drop or insert dims.

use super::shape_of;
use crate::error::{Error, Result, invalid};
use crate::shape::{Layout, Shape, check_rank, resolve_axis};

/// A bit for each position that `axes` names; no axes name them all. A shape without dims takes the axes of
/// one with one.
#[inline]
pub fn axis_mask(axes: &[i64], rank: usize) -> Result<u32> {
    check_rank(axes.len())?;
    let mut bits = if axes.is_empty() { u32::MAX } else { 0 };
    for &axis in axes {
        let position = resolve_axis(axis, rank.max(1)).map_err(|_| Error::axis_out_of_range(axis, rank))?;
        if bits >> position & 1 == 1 {
            return Err(invalid!("axes {axes:?} name axis {position} twice"));
        }
        bits |= 1 << position;
    }
    Ok(bits)
}

fn chosen(axes: &[i64], rank: usize) -> Result<impl Fn(usize) -> bool + use<>> {
    axis_mask(axes, rank).map(|bits| move |position| bits >> position & 1 == 1)
}

/// Drops the dims that `axes` names, or with `keep_dims` makes them 1.
pub fn reduce(shape: &Shape, axes: &[i64], keep_dims: bool) -> Result<Shape> {
    let is_reduced = chosen(axes, shape.rank())?;
    let reduced = |(axis, &dim)| if is_reduced(axis) { keep_dims.then_some(1) } else { Some(dim) };
    shape_of(shape.dims().iter().enumerate().filter_map(reduced).map(Ok))
}

pub fn squeeze(shape: &Shape, axes: &[i64]) -> Result<Shape> {
    Ok(*Layout::contiguous(shape).squeeze(axes)?.shape())
}

pub fn unsqueeze(shape: &Shape, axis: i64) -> Result<Shape> {
    Ok(*Layout::contiguous(shape).unsqueeze(axis)?.shape())
}

impl Layout {
    /// Drops the dims of 1 among those that `axes` names.
    pub fn squeeze(&self, axes: &[i64]) -> Result<Self> {
        let is_named = chosen(axes, self.shape().rank())?;
        let kept = self.axes().enumerate().filter(|&(axis, (dim, _))| dim != 1 || !is_named(axis));
        Self::from_axes(kept.map(|(_, own)| own), self.offset())
    }

    /// Inserts a dim of 1, which is `axis` of the result.
    pub fn unsqueeze(&self, axis: i64) -> Result<Self> {
        let axis = resolve_axis(axis, self.shape().rank() + 1)?;
        let stride = self.axes().nth(axis).map_or(1, |(dim, stride)| dim.saturating_mul(stride));
        Self::from_axes(
            self.axes().take(axis).chain([(1, stride)]).chain(self.axes().skip(axis)),
            self.offset(),
        )
    }
}
