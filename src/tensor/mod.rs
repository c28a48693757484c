//! Tensors: a datatype and a layout that always lies inside its storage.

mod aftermath;
mod resize;

use std::ops::Range;

pub use aftermath::Aftermath;
pub use resize::{resize, resize_output, resize_strided, set_storage, set_strided};

use crate::datatype::Datatype;
use crate::error::{Error, Result};
use crate::fallible::Arc;
use crate::handle::{Handle, handle_object};
use crate::shape::{Layout, Shape};
use crate::storage::{Allocator, Pin, Storage, check_alignment};

/// Invariants:
/// - T1: the datatype is not quantized.
/// - T2: `layout.storage_size(datatype)` succeeds, and is at most the storage's size, which never falls.
#[repr(C)]
pub struct Tensor {
    storage: Storage,
    datatype: Datatype,
    static_shape: bool,
    layout: Layout,
}

handle_object!(Tensor, Tensor);

pub type TensorHandle = Handle<Tensor>;

#[inline]
fn check_plain(datatype: Datatype) -> Result<()> {
    if datatype.is_quantized() { Err(Error::QuantizedDatatype(datatype)) } else { Ok(()) }
}

#[inline]
fn check_in_bounds(storage: &Storage, datatype: Datatype, layout: &Layout) -> Result<()> {
    let (needed, size) = (layout.storage_size(datatype)?, storage.size());
    if needed <= size {
        return Ok(());
    }
    let (dims, strides) = (layout.shape().values(), layout.strides().into());
    Err(Error::OutOfBounds { dims, strides, offset: layout.offset(), needed, size })
}

impl Tensor {
    /// On a new storage of just the size that `layout` needs.
    #[inline]
    pub fn create(
        datatype: Datatype,
        layout: &Layout,
        allocator: Option<&Arc<Allocator>>,
        fixed_storage: bool,
        static_shape: bool,
    ) -> Result<Self> {
        check_plain(datatype)?;
        let storage = Storage::create(layout.storage_size(datatype)?, allocator, fixed_storage)?;
        check_alignment(storage.data(), datatype.alignment())?;
        allocator.iter().for_each(|allocator| allocator.adopt());
        Ok(Self { storage, datatype, static_shape, layout: *layout })
    }

    #[inline]
    pub fn on_storage(
        storage: &Storage,
        datatype: Datatype,
        layout: &Layout,
        static_shape: bool,
    ) -> Result<Self> {
        check_plain(datatype)?;
        check_in_bounds(storage, datatype, layout)?;
        check_alignment(storage.data(), datatype.alignment())?;
        storage.require_alignment(datatype.alignment());
        Ok(Self { storage: storage.clone(), datatype, static_shape, layout: *layout })
    }

    #[inline]
    pub fn view(&self, layout: &Layout, static_shape: bool) -> Result<Self> {
        check_in_bounds(&self.storage, self.datatype, layout)?;
        Ok(Self { storage: self.storage.clone(), datatype: self.datatype, static_shape, layout: *layout })
    }

    #[inline]
    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    #[inline]
    pub fn datatype(&self) -> Datatype {
        self.datatype
    }

    #[inline]
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    #[inline]
    pub fn shape(&self) -> &Shape {
        self.layout.shape()
    }

    #[inline]
    pub fn has_static_shape(&self) -> bool {
        self.static_shape
    }

    /// Within the storage, from the first element to the end of the last.
    #[inline]
    pub fn byte_range(&self) -> Range<usize> {
        self.layout.byte_range(self.datatype)
    }

    /// Where the first element is just now; null without elements.
    #[inline]
    pub fn data(&self) -> *mut u8 {
        if self.shape().is_empty() {
            return std::ptr::null_mut();
        }
        self.storage.data().wrapping_add(self.byte_range().start)
    }

    /// The first element, and the pin that keeps every element of the present layout valid.
    #[inline]
    pub fn pin(&self) -> (*mut u8, Pin) {
        let pin = self.storage.pin();
        (self.data(), pin)
    }

    #[inline]
    pub fn check_on_cpu(&self) -> Result<()> {
        let device = self.storage.device();
        if device.is_cpu() { Ok(()) } else { Err(Error::NotOnCpu(device.kind_and_index())) }
    }

    /// Checks that a kernel may write to the storage.
    #[inline]
    pub fn check_writable(&self) -> Result<()> {
        self.check_on_cpu()?;
        if self.storage.traits().read_only { Err(Error::ReadOnly(self.shape().values())) } else { Ok(()) }
    }

    #[inline]
    pub fn check_may_become(&self, shape: &Shape) -> Result<()> {
        if self.static_shape && shape != self.shape() {
            return Err(Error::StaticShape { from: self.shape().values(), to: shape.values() });
        }
        Ok(())
    }
}
