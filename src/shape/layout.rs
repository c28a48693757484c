//! Where a shape's elements lie in a storage.

use std::ops::Range;

use super::borrowed::{Packing, addressable, are_equal, may_overlap};
use super::{DimOrder, LayoutRef, MAX_DIMS, MemoryFormat, Shape, ShapeRef, check_rank};
use crate::datatype::Datatype;
use crate::error::{Error, Result, invalid};

/// One stride for each dim of some shape, and then zeros.
pub type Strides = [i64; MAX_DIMS];

/// Invariants:
/// - L1: no stride is negative, nor is the offset.
/// - L2: with elements, the index of the last one is below `isize::MAX`. So only a dim of 1, or a
///   layout without elements, can have a stride whose multiples overflow.
///
/// The fields that a small call reads come first, to share a cache line.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct Layout {
    packing: Packing,
    offset: i64,
    /// From the first element to just past the last; 0 without elements.
    span: i64,
    shape: Shape,
    /// Those past the rank mean nothing.
    strides: [i64; MAX_DIMS],
}

impl PartialEq for Layout {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.is(other.borrowed())
    }
}

impl Eq for Layout {}

impl From<LayoutRef<'_>> for Layout {
    #[inline]
    fn from(source: LayoutRef) -> Self {
        let mut layout = Self::SCALAR;
        layout.assign(source);
        layout
    }
}

impl Layout {
    pub const SCALAR: Self =
        Self { packing: Packing::Contiguous, offset: 0, span: 1, shape: Shape::SCALAR, strides: [0; _] };

    /// `strides` has one value for each dim.
    #[inline]
    pub fn new(shape: &Shape, strides: &[i64], offset: i64) -> Result<Self> {
        LayoutRef::new(shape.borrowed(), strides, offset).map(Self::from)
    }

    #[inline(always)]
    pub fn borrowed(&self) -> LayoutRef<'_> {
        let Self { packing, offset, span, .. } = *self;
        LayoutRef { shape: self.shape.borrowed(), strides: Some(self.strides()), offset, span, packing }
    }

    /// Writes only the dims that `source` has.
    #[inline(always)]
    pub fn assign(&mut self, source: LayoutRef) {
        let dims = source.shape.dims;
        (self.packing, self.offset, self.span) = (source.packing, source.offset, source.span);
        (self.shape.rank, self.shape.num_elements) = (dims.len(), source.shape.num_elements);
        let mut contiguous_stride = 1;
        for axis in (0..dims.len()).rev() {
            self.shape.dims[axis] = dims[axis];
            self.strides[axis] = source.strides.map_or(contiguous_stride, |strides| strides[axis]);
            contiguous_stride *= dims[axis].max(1); // S2
        }
    }

    /// Takes on dims and strides, contiguous if `None`, that another thread may be changing: it checks its own
    /// copy of them. After a failure it is the scalar layout.
    #[inline(always)]
    pub fn copy_and_check(&mut self, dims: &[i64], strides: Option<&[i64]>) -> Result<()> {
        let rank = dims.len();
        check_rank(rank)?;
        let strides = strides.map(|strides| &strides[..rank]);
        let (mut inner_elements, mut flaws) = (1i64, 0);
        for axis in (0..rank).rev() {
            let (dim, stride) = (dims[axis], strides.map_or(inner_elements, |strides| strides[axis]));
            (self.shape.dims[axis], self.strides[axis]) = (dim, stride);
            flaws |= stride ^ inner_elements;
            match addressable(inner_elements.checked_mul(dim)) {
                Some(count) if dim > 0 => inner_elements = count,
                _ => flaws = 1,
            }
        }
        // Most layouts have elements and are contiguous, and need no second look.
        if flaws != 0 {
            return self.check_in_place(rank, 0);
        }
        (self.packing, self.offset, self.span) = (Packing::Contiguous, 0, inner_elements);
        (self.shape.rank, self.shape.num_elements) = (rank, inner_elements);
        Ok(())
    }

    /// With another dim and stride on one axis, at `offset`.
    #[inline]
    pub(super) fn with_axis(&self, axis: usize, (dim, stride): (i64, i64), offset: i64) -> Result<Self> {
        let mut layout = *self;
        (layout.shape.dims[axis], layout.strides[axis]) = (dim, stride);
        layout.check_in_place(self.shape.rank, offset).map(|()| layout)
    }

    /// Checks dims and strides that have been written, and derives the other fields from them.
    fn check_in_place(&mut self, rank: usize, offset: i64) -> Result<()> {
        let (dims, strides) = (&self.shape.dims[..rank], &self.strides[..rank]);
        let checked = ShapeRef::new(dims).and_then(|shape| LayoutRef::new(shape, strides, offset));
        let checked = checked.map(|layout| (layout.packing, layout.span, layout.shape.num_elements));
        (self.packing, self.span, self.shape.num_elements) = checked.inspect_err(|_| *self = Self::SCALAR)?;
        (self.offset, self.shape.rank) = (offset, rank);
        Ok(())
    }

    /// Whether `assign` would change nothing.
    #[inline(always)]
    pub fn is(&self, other: LayoutRef) -> bool {
        self.shape.borrowed() == other.shape
            && self.offset == other.offset
            && match other.strides {
                Some(strides) => are_equal(self.strides(), strides),
                None => self.strides() == Self::from(other).strides(),
            }
    }

    #[cold]
    pub(super) fn too_large(&self) -> Error {
        LayoutRef::refusal(self.dims(), self.strides(), self.offset)
    }

    #[inline]
    pub fn contiguous(shape: &Shape) -> Self {
        LayoutRef::contiguous(shape.borrowed()).into()
    }

    /// Without gaps, at offset 0. `order` has the shape's rank. A dim of 0 counts as 1 in the strides.
    #[inline]
    pub fn packed(shape: &Shape, order: &DimOrder) -> Self {
        let span = shape.num_elements() as i64;
        let mut layout =
            Self { packing: Packing::Contiguous, offset: 0, span, shape: *shape, strides: [0; _] };
        let (mut stride, mut last_long_axis) = (1, MAX_DIMS);
        for axis in order.axes().rev() {
            layout.strides[axis] = stride;
            let dim = shape.dims()[axis];
            if dim > 1 {
                stride *= dim; // S2
                if axis > last_long_axis && span != 0 {
                    layout.packing = Packing::Dense;
                }
                last_long_axis = axis;
            }
        }
        layout
    }

    /// At offset 0. `default` is contiguous.
    #[inline]
    pub fn from_format(shape: &Shape, format: MemoryFormat) -> Result<Self> {
        if matches!(format, MemoryFormat::Default | MemoryFormat::Contiguous) {
            return Ok(Self::contiguous(shape));
        }
        let order = DimOrder::of_format(shape, format)?;
        let mut layout = Self::packed(shape, &order);
        // In PyTorch's channels-last formats, unlike its contiguous one, a dim of 0 zeroes the strides outside it.
        for axis in order.axes().rev().skip_while(|&axis| shape.dims()[axis] != 0).skip(1) {
            layout.strides[axis] = 0;
        }
        Ok(layout)
    }

    /// `from_format`, where preserve is this layout's dim order.
    pub fn reformatted(&self, shape: &Shape, format: MemoryFormat) -> Result<Self> {
        if format == MemoryFormat::Preserve {
            self.packed_like(shape)
        } else {
            Self::from_format(shape, format)
        }
    }

    /// `shape` without gaps in this layout's dim order, at offset 0.
    pub fn packed_like(&self, shape: &Shape) -> Result<Self> {
        if shape.rank() != self.shape.rank() {
            return Err(invalid!(
                "memory format preserve needs {needed} dims, but the shape is {shape}",
                needed = self.shape.rank()
            ));
        }
        Ok(Self::packed(shape, &self.dim_order()))
    }

    #[inline]
    pub fn at_offset(mut self, offset: i64) -> Result<Self> {
        self.offset = self.borrowed().at_offset(offset)?.offset;
        Ok(self)
    }

    #[inline]
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    #[inline]
    pub fn dims(&self) -> &[i64] {
        self.shape.dims()
    }

    #[inline]
    pub fn strides(&self) -> &[i64] {
        &self.strides[..self.shape.rank()]
    }

    #[inline]
    pub fn offset(&self) -> i64 {
        self.offset
    }

    /// Each dim with its stride.
    #[inline]
    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (i64, i64)> + ExactSizeIterator + Clone {
        self.dims().iter().copied().zip(self.strides().iter().copied())
    }

    pub fn dim_order(&self) -> DimOrder {
        DimOrder::of_strides(&self.shape, self.strides())
    }

    #[inline]
    fn is_packed_in(&self, order: &DimOrder) -> bool {
        let mut expected = 1;
        order.axes().rev().all(|axis| {
            let dim = self.dims()[axis];
            let fits = dim == 1 || self.strides[axis] == expected;
            expected *= dim; // S2
            fits
        })
    }

    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.packing == Packing::Contiguous
    }

    /// `default` is contiguous. A layout of another rank than the format's is not in it.
    pub fn is_in_format(&self, format: MemoryFormat) -> Result<bool> {
        match format {
            MemoryFormat::Default | MemoryFormat::Contiguous => Ok(self.is_contiguous()),
            MemoryFormat::Preserve => Err(Error::nothing_to_preserve()),
            MemoryFormat::ChannelsLast if self.shape.rank() != 4 => Ok(false),
            MemoryFormat::ChannelsLast_3d if self.shape.rank() != 5 => Ok(false),
            _ => Ok(self.is_packed_in(&DimOrder::of_format(&self.shape, format)?)),
        }
    }

    /// Whether some permutation of it is contiguous.
    #[inline]
    pub fn is_dense(&self) -> bool {
        self.packing != Packing::Other
    }

    /// False when, with the dims above 1 sorted by stride, each stride exceeds the largest offset
    /// that those before it reach. That proves the elements distinct; the exact question is NP-hard.
    #[inline]
    pub fn may_overlap_itself(&self) -> bool {
        !self.is_dense() && may_overlap(self.dims(), self.strides())
    }

    /// Whether the shapes are equal, and the strides too, those of dims of 1 aside.
    #[inline(always)]
    pub fn is_arranged_like(&self, other: &Layout) -> bool {
        self.shape == other.shape
            && (self.is_contiguous() && other.is_contiguous()
                || self.axes().zip(&other.strides).all(|((dim, stride), &other)| dim == 1 || stride == other))
    }

    /// The strides that read this layout as a shape of `rank` dims to which it broadcasts.
    #[inline]
    pub fn broadcast_strides(&self, rank: usize) -> Strides {
        let mut strides = [0; _];
        self.write_broadcast_strides(&mut strides[..rank]);
        strides
    }

    /// `broadcast_strides` into zeros, one for each dim.
    #[inline(always)]
    pub fn write_broadcast_strides(&self, strides: &mut [i64]) {
        for (slot, (dim, stride)) in strides.iter_mut().rev().zip(self.axes().rev()) {
            *slot = if dim == 1 { 0 } else { stride };
        }
    }

    /// `write_broadcast_strides` for a shape to which the layout must broadcast.
    #[inline(always)]
    pub fn broadcast_into<'a>(&self, target: &Shape, strides: &'a mut Strides) -> &'a [i64] {
        let num_new = target.rank() - self.shape.rank();
        for (axis, (dim, stride)) in self.axes().enumerate() {
            assert!(dim == 1 || dim == target.dims[num_new + axis]);
            strides[num_new + axis] = if dim == 1 { 0 } else { stride };
        }
        &strides[..target.rank()]
    }

    /// The larger of its span and its number of elements.
    pub fn extent(&self) -> usize {
        self.span.max(self.shape.num_elements) as usize
    }

    /// The bytes that a storage needs to hold the layout, offset included; 0 without elements.
    #[inline]
    pub fn storage_size(&self, datatype: Datatype) -> Result<usize> {
        self.borrowed().storage_size(datatype)
    }

    /// The bytes from the first element to the end of the last, for a datatype for which
    /// `storage_size` succeeds; `0..0` without elements.
    #[inline]
    pub fn byte_range(&self, datatype: Datatype) -> Range<usize> {
        if self.span == 0 {
            return 0..0;
        }
        self.offset as usize * datatype.size()..(self.offset + self.span) as usize * datatype.size()
    }
}
