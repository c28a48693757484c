//! Shapes and layouts that are checked where they lie, in the caller's arrays or in a `Layout`.
//!
//! An owned layout has room for every dim, and copying it about would cost more than the rest of a
//! resize. These keep the same invariants in a few words. The `try_` constructors leave them in
//! registers; a `Result` shares their place with a large error, and so goes through memory.

use super::{Layout, MAX_DIMS, check_rank};
use crate::datatype::Datatype;
use crate::error::{Error, Result, Values, invalid, unsupported};

/// `count`, unless it has overflowed or is past what the target can address.
#[inline(always)]
fn addressable(count: Option<i64>) -> Option<i64> {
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
        Self::try_new(dims).ok_or_else(|| Self::refusal(dims))
    }

    #[inline(always)]
    pub fn try_new(dims: &'a [i64]) -> Option<Self> {
        if dims.len() > MAX_DIMS {
            return None;
        }
        let (mut product, mut smallest) = (1i64, 1);
        for &dim in dims {
            (product, smallest) = (addressable(product.checked_mul(dim.max(1)))?, smallest.min(dim));
        }
        (smallest >= 0).then(|| Self { dims, num_elements: product * smallest })
    }

    /// Why `try_new` failed.
    #[cold]
    pub fn refusal(dims: &[i64]) -> Error {
        match check_rank(dims.len()) {
            Err(error) => error,
            Ok(()) if dims.iter().any(|&dim| dim < 0) => invalid!("shape {dims:?} has a negative dim"),
            Ok(()) => invalid!("the product of the non-zero dims of {dims:?} passes PTRDIFF_MAX"),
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
        Self::try_new(shape, strides, offset).ok_or_else(|| Self::refusal(shape.dims, strides, offset))
    }

    #[inline(always)]
    pub fn try_new(shape: ShapeRef<'a>, strides: &'a [i64], offset: i64) -> Option<Self> {
        assert_eq!(strides.len(), shape.dims.len());
        let mut layout =
            Self { shape, strides: Some(strides), offset, span: 0, packing: Packing::Contiguous };
        if strides.iter().any(|&stride| stride < 0) {
            return None;
        }
        if shape.num_elements != 0 {
            let (mut span, mut inner_elements, mut is_contiguous) = (1i64, 1, true);
            for (&dim, &stride) in shape.dims.iter().zip(strides).rev() {
                span = span.checked_add(stride.checked_mul(dim - 1)?)?;
                is_contiguous &= dim == 1 || stride == inner_elements;
                inner_elements *= dim; // S2
            }
            layout.span = span;
            if !is_contiguous {
                let is_dense = span == shape.num_elements && !may_overlap(shape.dims, strides);
                layout.packing = if is_dense { Packing::Dense } else { Packing::Other };
            }
        }
        layout.try_at_offset(offset)
    }

    /// Why `try_new` or `try_at_offset` failed, or why the bytes cannot be counted.
    #[cold]
    pub fn refusal(dims: &[i64], strides: &[i64], offset: i64) -> Error {
        if strides.iter().any(|&stride| stride < 0) {
            unsupported!("strides ({found}) has a negative stride", found = Values::from(strides))
        } else if offset < 0 {
            invalid!("offset {offset} is negative")
        } else {
            invalid!(
                "shape {dims:?}, strides ({strides}) and offset {offset} reach past PTRDIFF_MAX",
                strides = Values::from(strides)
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
        self.try_at_offset(offset).ok_or_else(|| self.refusal_at(offset))
    }

    #[inline(always)]
    pub fn try_at_offset(self, offset: i64) -> Option<Self> {
        (offset >= 0 && (addressable(offset.checked_add(self.span)).is_some() || self.span == 0))
            .then_some(Self { offset, ..self })
    }

    /// Why `try_at_offset` failed.
    #[inline(always)]
    pub fn refusal_at(self, offset: i64) -> Error {
        self.explain(|layout| Self::refusal(layout.dims(), layout.strides(), offset))
    }

    /// Makes an error from an owned copy, out of line. The fields go one by one, since passing
    /// the whole would keep it in memory on the path that succeeds, too.
    #[inline(always)]
    pub fn explain(self, error: impl FnOnce(&Layout) -> Error) -> Error {
        #[cold]
        #[inline(never)]
        fn owned(
            dims: &[i64],
            num_elements: i64,
            strides: Option<&[i64]>,
            offset: i64,
            span: i64,
            packing: Packing,
        ) -> Layout {
            LayoutRef { shape: ShapeRef { dims, num_elements }, strides, offset, span, packing }.into()
        }
        let Self { shape, strides, offset, span, packing } = self;
        error(&owned(shape.dims, shape.num_elements, strides, offset, span, packing))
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

    /// Whether these dims and strides, contiguous if `None`, are valid and arrange the elements as this layout does.
    #[inline(always)]
    pub fn is_arranged_as(self, dims: &[i64], strides: Option<&[i64]>) -> bool {
        let Some(strides) = strides else {
            return are_equal(self.shape.dims, dims) && self.packing == Packing::Contiguous;
        };
        let mut inner_elements = 1i64;
        dims.len() == self.shape.dims.len()
            && (0..dims.len()).rev().all(|axis| {
                let (dim, own) =
                    (self.shape.dims[axis], self.strides.map_or(inner_elements, |own| own[axis]));
                inner_elements *= dim; // S2
                dims[axis] == dim && (strides[axis] == own || dim == 1 && strides[axis] >= 0)
            })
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
