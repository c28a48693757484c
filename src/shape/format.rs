//! Memory formats, and the orders of dims that they stand for.

use super::{MAX_DIMS, Shape, check_rank, resolve_axis};
pub use crate::abi::MemoryFormat;
use crate::error::{Error, Result, invalid};

/// A permutation of axes, from the outermost in memory to the innermost.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DimOrder {
    rank: usize,
    axes: [u8; MAX_DIMS],
}

impl DimOrder {
    #[inline]
    pub fn contiguous(shape: &Shape) -> Self {
        Self::identity(shape.rank())
    }

    #[inline]
    fn identity(rank: usize) -> Self {
        Self { rank, axes: std::array::from_fn(|axis| axis as u8) }
    }

    /// Checks that `axes`, which may count from the end, name each of `rank` dims once.
    pub fn from_axes(axes: &[i64], rank: usize) -> Result<Self> {
        check_rank(axes.len())?;
        let mut order = Self::identity(rank);
        let mut seen = 0u32;
        for (slot, &axis) in order.axes.iter_mut().zip(axes) {
            *slot = resolve_axis(axis, rank)? as u8;
            seen |= 1 << *slot;
        }
        if axes.len() != rank || seen.count_ones() as usize != rank {
            return Err(invalid!("axes {axes:?} are not a permutation of {rank} dims"));
        }
        Ok(order)
    }

    /// `default` is contiguous.
    pub(super) fn of_format(shape: &Shape, format: MemoryFormat) -> Result<Self> {
        let mut order = Self::contiguous(shape);
        let needed = match format {
            MemoryFormat::Default | MemoryFormat::Contiguous => return Ok(order),
            MemoryFormat::Preserve => return Err(Error::nothing_to_preserve()),
            MemoryFormat::ChannelsLast => 4,
            MemoryFormat::ChannelsLast_3d => 5,
        };
        if shape.rank() != needed {
            return Err(invalid!(
                "memory format {format} needs {needed} dims, but the shape is {shape}",
                format = <&str>::from(format)
            ));
        }
        order.axes[1..needed].rotate_left(1);
        Ok(order)
    }

    /// By falling stride. Of two equal strides the longer dim is the outer, and a stride of 0 says
    /// nothing, so such a dim stays where it is.
    pub(super) fn of_strides(shape: &Shape, strides: &[i64]) -> Self {
        let mut order = Self::contiguous(shape);
        let weight = |axis: u8| (strides[axis as usize], shape.dims()[axis as usize].max(1));
        for start in (0..shape.rank()).rev().filter(|&axis| strides[axis] != 0) {
            let mut position = start;
            for inner in start + 1..shape.rank() {
                if weight(order.axes[inner]) > weight(order.axes[position]) {
                    order.axes.swap(position, inner);
                    position = inner;
                }
            }
        }
        order
    }

    #[inline]
    pub fn axes(&self) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator {
        self.axes[..self.rank].iter().map(|&axis| axis.into())
    }
}
