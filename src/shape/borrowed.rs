//! Shapes and layouts that are checked where they lie, in the caller's arrays or in a `Layout`.
//!
//! An owned layout has room for every dim, and copying it about would cost more than the rest of a
//! resize. These keep the same invariants in a few words.

use super::check_rank;
use crate::datatype::Datatype;
use crate::error::{Error, Result};

/// Dims that keep S1 and S2.
#[derive(Debug, Clone, Copy)]
pub struct ShapeRef<'a> {
    pub(super) dims: &'a [i64],
    pub(super) num_elements: i64,
}

impl<'a> ShapeRef<'a> {
    #[inline(always)]
    pub fn new(dims: &'a [i64]) -> Result<Self> {
        check_rank(dims.len())?;
        let (mut product, mut smallest, mut overflowed) = (1i64, 1, false);
        for &dim in dims {
            let (next, overflow) = product.overflowing_mul(dim.max(1));
            (product, smallest, overflowed) = (next, smallest.min(dim), overflowed | overflow);
        }
        if smallest < 0 {
            Err(Error::NegativeDim(dims.into()))
        } else if overflowed {
            Err(Error::TooManyElements(dims.into()))
        } else {
            Ok(Self { dims, num_elements: product * smallest })
        }
    }

    #[inline(always)]
    pub fn dims(self) -> &'a [i64] {
        self.dims
    }

    /// The bytes that the elements take side by side.
    #[inline(always)]
    pub fn size(self, datatype: Datatype) -> Result<usize> {
        match self.num_elements.checked_mul(datatype.size() as i64) {
            Some(size) => Ok(size as usize),
            None => Err(Error::TooManyBytes { dims: self.dims.into(), datatype }),
        }
    }
}

/// A loop, since slices would call `memcmp` for what is seldom more than four numbers.
#[inline(always)]
pub(super) fn are_equal(a: &[i64], b: &[i64]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a == b)
}

impl PartialEq for ShapeRef<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        are_equal(self.dims, other.dims)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Packing {
    Contiguous,
    /// Contiguous after a permutation.
    Dense,
    Other,
}

/// A layout that keeps L1 and L2.
#[derive(Debug, Clone, Copy)]
pub struct LayoutRef<'a> {
    pub(super) shape: ShapeRef<'a>,
    /// `None` stands for the contiguous ones.
    pub(super) strides: Option<&'a [i64]>,
    pub(super) offset: i64,
    /// From the first element to just past the last; 0 without elements.
    pub(super) span: i64,
    pub(super) packing: Packing,
}

impl<'a> LayoutRef<'a> {
    /// `strides` has one value for each dim.
    #[inline(always)]
    pub fn new(shape: ShapeRef<'a>, strides: &'a [i64], offset: i64) -> Result<Self> {
        assert_eq!(strides.len(), shape.dims.len());
        let (mut span, mut inner_elements) = (1i64, 1);
        let (mut is_negative, mut overflowed, mut is_contiguous) = (false, false, true);
        for (&dim, &stride) in shape.dims.iter().zip(strides).rev() {
            let (reach, reach_overflowed) = stride.overflowing_mul(dim - 1);
            let (sum, sum_overflowed) = span.overflowing_add(reach);
            is_negative |= stride < 0;
            overflowed |= reach_overflowed | sum_overflowed;
            is_contiguous &= dim == 1 || stride == inner_elements;
            (span, inner_elements) = (sum, inner_elements * dim); // S2
        }
        let mut layout = Self { shape, strides: Some(strides), offset, span, packing: Packing::Contiguous };
        if is_negative {
            return Err(Error::NegativeStride(strides.into()));
        } else if shape.num_elements == 0 {
            layout.span = 0;
        } else if overflowed {
            return Err(layout.too_large());
        } else if !is_contiguous {
            let is_dense = span == shape.num_elements && !may_overlap(shape.dims, strides);
            layout.packing = if is_dense { Packing::Dense } else { Packing::Other };
        }
        layout.at_offset(offset)
    }

    /// At offset 0.
    #[inline(always)]
    pub fn contiguous(shape: ShapeRef<'a>) -> Self {
        Self { shape, strides: None, offset: 0, span: shape.num_elements, packing: Packing::Contiguous }
    }

    #[inline(always)]
    pub fn at_offset(self, offset: i64) -> Result<Self> {
        let layout = Self { offset, ..self };
        if offset < 0 {
            Err(Error::NegativeOffset(offset))
        } else if offset.checked_add(self.span).is_none() {
            Err(layout.too_large())
        } else {
            Ok(layout)
        }
    }

    #[inline(always)]
    pub fn shape(self) -> ShapeRef<'a> {
        self.shape
    }

    /// The bytes that a storage needs to hold the layout, offset included; 0 without elements.
    #[inline(always)]
    pub fn storage_size(self, datatype: Datatype) -> Result<usize> {
        if self.shape.size(datatype)? == 0 {
            return Ok(0);
        }
        match (self.offset + self.span).checked_mul(datatype.size() as i64) {
            Some(size) => Ok(size as usize),
            None => Err(self.too_large()),
        }
    }
}

/// For a layout with elements: see `Layout::may_overlap_itself`.
#[inline]
pub(super) fn may_overlap(dims: &[i64], strides: &[i64]) -> bool {
    let strides = &strides[..dims.len()];
    (0..dims.len()).any(|axis| {
        let mut reach = 0;
        for other in 0..dims.len() {
            if (strides[other], other) < (strides[axis], axis) {
                reach += (dims[other] - 1) * strides[other]; // L2
            }
        }
        dims[axis] > 1 && strides[axis] <= reach
    })
}
