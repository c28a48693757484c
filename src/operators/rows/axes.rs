//! The axes that an operator's rows run along, which it is given before it knows the rank.

use crate::error::Result;
use crate::shape::{MAX_DIMS, Shape, rules};

#[derive(Debug, Clone)]
pub struct RowAxes {
    /// As the caller gave them, for messages. Those past the number mean nothing.
    values: [i64; MAX_DIMS],
    count: usize,
}

impl RowAxes {
    #[inline(always)]
    pub fn new(axes: &[i64]) -> Self {
        let mut values = [0; _];
        match axes {
            &[axis] => values[0] = axis,
            _ => values[..axes.len()].copy_from_slice(axes),
        }
        Self { values, count: axes.len() }
    }

    #[inline(always)]
    pub fn values(&self) -> &[i64] {
        &self.values[..self.count]
    }

    /// A bit for each axis of the shape that is named. No axes name them all.
    #[inline(always)]
    pub fn check(&self, shape: &Shape) -> Result<u32> {
        rules::axis_mask(self.values(), shape.rank())
    }

    /// For a shape that `check` has accepted.
    #[inline(always)]
    pub fn mask(&self, shape: &Shape) -> u32 {
        let rank = shape.with_an_axis().rank() as i64;
        let bit = |&axis: &i64| 1 << if axis < 0 { axis + rank } else { axis };
        if self.count == 0 { u32::MAX } else { self.values().iter().map(bit).sum() }
    }
}
