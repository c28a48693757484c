//! A tensor on a producer's bytes.

use std::ffi::c_void;
use std::ptr::null_mut;

use super::{DLManagedTensor, DLManagedTensorVersioned, DLTensor};
use crate::datatype::Datatype;
use crate::error::{Error, Result, invalid};
use crate::shape::{Layout, Shape, Strides};
use crate::storage::{Allocator, Callbacks, Device, Storage};
use crate::tensor::Tensor;

/// Whom to tell when nothing uses the bytes any more.
#[derive(Clone, Copy)]
pub enum Producer {
    Versioned(*mut DLManagedTensorVersioned),
    Unversioned(*mut DLManagedTensor),
    Nobody,
}

unsafe extern "C" fn release_versioned(context: *mut c_void) {
    let managed = context.cast::<DLManagedTensorVersioned>();
    // SAFETY: the storage took the struct over, and this is its last use.
    unsafe { (*managed).deleter.map(|deleter| deleter(managed)) };
}

unsafe extern "C" fn release_unversioned(context: *mut c_void) {
    let managed = context.cast::<DLManagedTensor>();
    // SAFETY: as above.
    unsafe { (*managed).deleter.map(|deleter| deleter(managed)) };
}

impl Producer {
    fn callbacks(self) -> Callbacks {
        let (context, release) = match self {
            Self::Versioned(managed) => (managed.cast(), Some(release_versioned as _)),
            Self::Unversioned(managed) => (managed.cast(), Some(release_unversioned as _)),
            Self::Nobody => (null_mut(), None),
        };
        Callbacks { context, allocate: None, reallocate: None, deallocate: None, release }
    }
}

/// No strides means contiguous. So does a negative stride that is never stepped along.
fn read_layout(shape: &Shape, strides: Option<&[i64]>) -> Result<Layout> {
    let contiguous = Layout::contiguous(shape);
    let Some(given) = strides else { return Ok(contiguous) };
    let mut strides = Strides::default();
    for (axis, ((dim, usual), &stride)) in contiguous.axes().zip(given).enumerate() {
        strides[axis] = if stride < 0 && (dim == 1 || shape.is_empty()) { usual } else { stride };
    }
    Layout::new(shape, &strides[..shape.rank()], 0)
}

/// A `DLTensor` that has passed every check: `layout` lies in `size` bytes at the aligned `data`.
pub struct Import {
    data: *mut u8,
    size: usize,
    device: Device,
    datatype: Datatype,
    layout: Layout,
}

impl Import {
    /// `dims` and `strides` are the arrays that `source` points to.
    pub fn check(source: &DLTensor, dims: &[i64], strides: Option<&[i64]>) -> Result<Self> {
        let datatype = source.dtype.decode()?;
        let device = Device::new(source.device.device_type, source.device.device_id)?;
        let shape = Shape::new(dims)?;
        let layout = read_layout(&shape, strides)?;
        let size = layout.storage_size(datatype)?;
        if shape.is_empty() {
            return Ok(Self { data: null_mut(), size, device, datatype, layout });
        }
        let data = source.data.cast::<u8>();
        let byte_offset = usize::try_from(source.byte_offset)
            .map_err(|_| Error::size_too_large(source.byte_offset.into()))?;
        device.check_range(data, byte_offset)?;
        device.check_range(data, byte_offset.saturating_add(size))?;
        let (data, layout) = if device.has_addresses() {
            (data.wrapping_add(byte_offset), layout)
        } else if byte_offset.is_multiple_of(datatype.size()) {
            (data, layout.at_offset((byte_offset / datatype.size()) as i64)?)
        } else {
            return Err(invalid!("byte_offset {byte_offset} is not a whole number of {datatype} elements"));
        };
        device.check_alignment(data, datatype.alignment())?;
        Ok(Self { data, size: layout.storage_size(datatype)?, device, datatype, layout })
    }

    /// On success the tensor's storage owes `producer` its deleter; on failure nothing was called.
    ///
    /// # Safety
    /// The bytes stay valid until the producer is told, or without one until the storage dies.
    pub unsafe fn into_tensor(
        self,
        producer: Producer,
        read_only: bool,
        static_shape: bool,
    ) -> Result<Tensor> {
        // SAFETY: the caller's promise; DLPack lets any thread call a deleter.
        let storage = unsafe {
            let owner = Allocator::new(producer.callbacks(), self.device, 0, 0)?;
            Storage::wrap(self.data, self.size, Some(owner), read_only, true)?
        };
        // This cannot fail, which would run the deleter: `check` saw to bounds and alignment.
        let tensor = Tensor::on_storage(&storage, self.datatype, &self.layout, static_shape)?;
        // The producer has a tensor on these bytes too, whose elements may lie in the layout's gaps.
        storage.add_outside_tensor();
        Ok(tensor)
    }
}
