//! The memory of a runtime's internal values: its own, or a storage that the caller shares out.

use super::error::{GraphError, Result};
use crate::error::Error;
use crate::fallible::Arc;
use crate::storage::{Allocator, Device, MIN_ALIGNMENT, Pin, Storage};

/// Of every value's offset and capacity: a cache line.
pub const ALIGNMENT: usize = 64;

pub struct Workspace {
    allocator: Option<Arc<Allocator>>,
    storage: Option<Storage>,
    is_shared: bool,
}

fn check_on_cpu(device: Device) -> Result<()> {
    if device.is_cpu() {
        Ok(())
    } else {
        Err(GraphError::Workspace(Error::NotOnCpu(device.kind_and_index())))
    }
}

impl Workspace {
    pub fn new(allocator: Option<Arc<Allocator>>) -> Result<Self> {
        allocator.iter().try_for_each(|allocator| check_on_cpu(allocator.device()))?;
        Ok(Self { allocator, storage: None, is_shared: false })
    }

    /// `None` goes back to memory of the runtime's own.
    pub fn share(&mut self, storage: Option<Storage>) -> Result<()> {
        if let Some(storage) = &storage {
            check_on_cpu(storage.device())?;
            if storage.traits().read_only {
                return Err(GraphError::ReadOnlyWorkspace);
            }
            storage.require_alignment(MIN_ALIGNMENT).map_err(GraphError::Workspace)?;
        }
        (self.is_shared, self.storage) = (storage.is_some(), storage);
        Ok(())
    }

    /// The bytes are not kept.
    pub fn reserve(&mut self, size: usize) -> Result<(), Error> {
        match &self.storage {
            Some(storage) if self.is_shared => drop(storage.reserve(size)?),
            own if size > own.as_ref().map_or(0, |storage| storage.size()) => {
                let storage = Storage::create(size, self.allocator.as_ref(), true)?;
                storage.require_alignment(MIN_ALIGNMENT)?;
                self.storage = Some(storage);
            }
            _ => {}
        }
        Ok(())
    }

    /// Where `size` bytes lie, if `reserve` would not have to find new ones.
    pub fn base_if_it_holds(&self, size: usize) -> Option<*mut u8> {
        self.storage.as_ref().filter(|storage| size <= storage.size()).map(|storage| storage.data())
    }

    /// A shared storage may move whenever it is not claimed.
    #[inline]
    pub fn data(&self) -> *mut u8 {
        self.storage.as_ref().map_or(std::ptr::null_mut(), |storage| storage.data())
    }

    /// Keeps a shared storage in place, and other runtimes out of it.
    #[inline]
    pub fn claim(&self) -> Result<Option<Pin>> {
        match self.storage.as_ref().filter(|_| self.is_shared).map(Storage::pin_and_tell_if_first) {
            Some((_, false)) => Err(GraphError::WorkspaceBusy),
            claim => Ok(claim.map(|(pin, _)| pin)),
        }
    }
}
