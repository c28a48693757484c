//! Shapes and layouts that are checked where they lie, in the caller's arrays or in a `Layout`.
//!
//! An owned layout has room for every dim, and copying it about would cost more than the rest of a
//! resize. These keep the same invariants in a few words.

use super::{Layout, check_rank};
use crate::datatype::Datatype;
use crate::error::{Error, Result, Values, cold, invalid, unsupported};

/// `count`, unless it has overflowed or is past what the target can address.
#[inline(always)]
pub(super) fn addressable(count: Option<i64>) -> Option<i64> {
    count.filter(|&count| isize::try_from(count).is_ok())
}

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
        let (mut product, mut smallest) = (1i64, 1);
        for &dim in dims {
            product = addressable(product.checked_mul(dim.max(1))).ok_or_else(|| Self::refusal(dims))?;
            smallest = smallest.min(dim);
        }
        if smallest < 0 {
            Err(Self::refusal(dims))
        } else {
            Ok(Self { dims, num_elements: product * smallest })
        }
    }

    #[cold]
    fn refusal(dims: &[i64]) -> Error {
        if dims.iter().any(|&dim| dim < 0) {
            invalid!("shape {dims:?} has a negative dim")
        } else {
            invalid!("the product of the non-zero dims of {dims:?} passes PTRDIFF_MAX")
        }
    }

    #[inline(always)]
    pub fn dims(self) -> &'a [i64] {
        self.dims
    }

    #[inline(always)]
    pub fn num_elements(self) -> usize {
        self.num_elements as usize
    }

    /// The bytes that the elements take side by side.
    #[inline(always)]
    pub fn size(self, datatype: Datatype) -> Result<usize> {
        match addressable(self.num_elements.checked_mul(datatype.size() as i64)) {
            Some(size) => Ok(size as usize),
            None => Err(invalid!(
                "shape {dims:?} of {datatype} needs more than PTRDIFF_MAX bytes",
                dims = self.dims
            )),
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
#[repr(u8)]
pub(super) enum Packing {
    /// Zero, so that zeroed memory is a valid `Layout`.
    Contiguous = 0,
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
        let (mut span, mut inner_elements, mut is_contiguous) = (Some(1i64), 1, true);
        for (&dim, &stride) in shape.dims.iter().zip(strides).rev() {
            if stride < 0 {
                return Err(Self::refusal(shape.dims, strides, offset));
            }
            is_contiguous &= dim == 1 || stride == inner_elements;
            inner_elements *= dim; // S2
        }
        let mut layout = Self { strides: Some(strides), ..Self::contiguous(shape) };
        if !is_contiguous && shape.num_elements != 0 {
            for (&dim, &stride) in shape.dims.iter().zip(strides) {
                span = span.and_then(|span| span.checked_add(stride.checked_mul(dim - 1)?));
            }
            layout.span = span.ok_or_else(|| Self::refusal(shape.dims, strides, offset))?;
            let is_dense = layout.span == shape.num_elements && !may_overlap(shape.dims, strides);
            layout.packing = if is_dense { Packing::Dense } else { Packing::Other };
        }
        layout.at_offset(offset)
    }

    /// Why these make no layout, or one whose bytes cannot be counted.
    #[cold]
    pub(super) fn refusal(dims: &[i64], strides: &[i64], offset: i64) -> Error {
        if strides.iter().any(|&stride| stride < 0) {
            unsupported!("strides ({}) has a negative stride", Values(strides))
        } else if offset < 0 {
            invalid!("offset {offset} is negative")
        } else {
            invalid!(
                "shape {dims:?}, strides ({strides}) and offset {offset} reach past PTRDIFF_MAX",
                strides = Values(strides)
            )
        }
    }

    /// At offset 0.
    #[inline(always)]
    pub fn contiguous(shape: ShapeRef<'a>) -> Self {
        Self { shape, strides: None, offset: 0, span: shape.num_elements, packing: Packing::Contiguous }
    }

    #[inline(always)]
    pub fn at_offset(self, offset: i64) -> Result<Self> {
        if offset >= 0 && (addressable(offset.checked_add(self.span)).is_some() || self.span == 0) {
            return Ok(Self { offset, ..self });
        }
        Err(self.refusal_at(offset))
    }

    #[inline(always)]
    fn refusal_at(self, offset: i64) -> Error {
        cold(move || Layout::from(Self { offset, ..self }).too_large())
    }

    #[inline(always)]
    pub fn shape(self) -> ShapeRef<'a> {
        self.shape
    }

    /// Whether some permutation of it is contiguous.
    #[inline(always)]
    pub fn is_dense(self) -> bool {
        self.packing != Packing::Other
    }

    /// The bytes that a storage needs to hold the layout, offset included; 0 without elements.
    #[inline(always)]
    pub fn storage_size(self, datatype: Datatype) -> Result<usize> {
        if self.shape.size(datatype)? == 0 {
            return Ok(0);
        }
        match addressable((self.offset + self.span).checked_mul(datatype.size() as i64)) {
            Some(size) => Ok(size as usize),
            None => Err(self.refusal_at(self.offset)),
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
