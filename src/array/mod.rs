//! Elements in memory: the one form in which operators get the caller's arrays, tensors and graph values.
//!
//! Making an array is the one unsafe step, and none can be made from another with a new layout. Elements are
//! reached through raw pointers only, because another thread may be writing them.

mod overlap;

use std::ops::Deref;

pub use overlap::{Footprint, Overlap, greatest_common_divisor, ranges_meet, spoils_run};

use crate::datatype::Datatype;
use crate::error::{Result, Values, cold, invalid};
use crate::shape::{Layout, LayoutRef, Shape};

/// Invariants:
/// - A1: the datatype is not quantized, and `layout.storage_size(datatype)` succeeds.
/// - A2: the bytes from the first element to the end of the last are readable for `'a`, and aligned.
#[derive(Debug, Clone, Copy)]
pub struct Array<'a> {
    /// Where the layout's offset counts from.
    base: *mut u8,
    datatype: Datatype,
    layout: &'a Layout,
}

/// An array that is written. Further invariants:
/// - A3: its bytes are writable, and it does not overlap itself, unless it is only filled.
/// - A4: an array that is read to write it is apart from it, or the same: see `Footprint::overlap`.
///
/// It is `Copy`, and can be read as an `Array`, since every copy is the same as it and so keeps A4.
#[derive(Debug, Clone, Copy)]
pub struct ArrayMut<'a>(Array<'a>);

// SAFETY: an array only describes memory that any thread may use.
unsafe impl Send for Array<'_> {}
// SAFETY: as above.
unsafe impl Sync for Array<'_> {}

/// Checks A1, and that `size` bytes hold the layout.
#[inline(always)]
pub fn check_room(layout: LayoutRef, datatype: Datatype, size: usize) -> Result<()> {
    datatype.check_plain()?;
    let needed = layout.storage_size(datatype)?;
    if needed <= size {
        return Ok(());
    }
    Err(cold(move || {
        let layout = &Layout::from(layout);
        let (shape, strides, offset) = (layout.shape(), Values(layout.strides()), layout.offset());
        invalid!(
            "shape {shape}, strides ({strides}) and offset {offset} need {needed} bytes, but the storage has {size}"
        )
    }))
}

#[inline]
pub fn check_no_self_overlap(layout: &Layout) -> Result<()> {
    if layout.may_overlap_itself() {
        return Err(invalid!(
            "the output, of shape {dims} and strides ({strides}), may overlap itself",
            dims = layout.shape(),
            strides = Values(layout.strides())
        ));
    }
    Ok(())
}

impl<'a> Array<'a> {
    /// # Safety
    /// A1 and A2 hold.
    pub unsafe fn new(base: *const u8, datatype: Datatype, layout: &'a Layout) -> Self {
        Self { base: base.cast_mut(), datatype, layout }
    }

    pub fn datatype(&self) -> Datatype {
        self.datatype
    }

    pub fn layout(&self) -> &'a Layout {
        self.layout
    }

    pub fn shape(&self) -> &'a Shape {
        self.layout.shape()
    }

    /// Where the layout's offset counts from.
    pub fn base(&self) -> *mut u8 {
        self.base
    }

    /// The first element, if there is one.
    pub fn data(&self) -> *const u8 {
        self.base.wrapping_add(self.layout.byte_range(self.datatype).start)
    }

    pub fn footprint(&self) -> Footprint<'a> {
        Footprint::of_layout(self.base.addr(), self.datatype, self.layout)
    }
}

impl<'a> ArrayMut<'a> {
    /// # Safety
    /// A1 to A4 hold.
    pub unsafe fn new(base: *mut u8, datatype: Datatype, layout: &'a Layout) -> Self {
        Self(Array { base, datatype, layout })
    }

    pub fn data_mut(&self) -> *mut u8 {
        self.data().cast_mut()
    }
}

impl<'a> Deref for ArrayMut<'a> {
    type Target = Array<'a>;

    fn deref(&self) -> &Array<'a> {
        &self.0
    }
}
