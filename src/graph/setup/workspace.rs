//! The memory of a runtime's internal values: its own, or a storage that the caller shares out.

use crate::error::{Error, Result, Status, bad_state};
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
        Err(Error::not_on_cpu(device.kind_and_index()).within("the workspace"))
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
                return Err(bad_state!("the workspace's storage is read-only"));
            }
            storage.require_alignment(MIN_ALIGNMENT).map_err(|error| error.within("the workspace"))?;
        }
        (self.is_shared, self.storage) = (storage.is_some(), storage);
        Ok(())
    }

    /// Frees memory of the runtime's own.
    pub fn release(&mut self) {
        self.storage.take_if(|_| !self.is_shared);
    }

    /// The size of a storage that the caller has laid out, and that headroom alone must not outgrow.
    pub fn allowance(&self) -> Option<usize> {
        let is_callers = |storage: &&Storage| storage.traits().wrapped || storage.traits().fixed;
        self.storage.as_ref().filter(|_| self.is_shared).filter(is_callers).map(|storage| storage.size())
    }

    /// Makes room; the bytes are not kept. If the present ones `are_spare`, they are given up
    /// when there is no memory for both, and may be gone after a failure.
    pub fn reserve(&mut self, size: usize, are_spare: bool) -> Result<()> {
        let old_size = self.storage.as_ref().map_or(0, |storage| storage.size());
        if size <= old_size {
            return Ok(());
        }
        if let Some(storage) = self.storage.as_ref().filter(|_| self.is_shared) {
            return storage.reserve(size).map(drop);
        }
        match self.replace(size) {
            Err(error) if error.status() == Status::OutOfMemory && are_spare && old_size > 0 => {
                self.storage = None;
                // The old size is taken back if it can be, so that the old shapes still find their bytes.
                self.replace(size).inspect_err(|_| drop(self.replace(old_size)))
            }
            result => result,
        }
    }

    fn replace(&mut self, size: usize) -> Result<()> {
        let storage = Storage::create(size, self.allocator.as_ref(), true)?;
        storage.require_alignment(MIN_ALIGNMENT)?;
        self.storage = Some(storage);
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
            Some((_, false)) => Err(bad_state!(
                "the workspace is in use: its storage is pinned by another runtime, a call, an export or a constant"
            )),
            claim => Ok(claim.map(|(pin, _)| pin)),
        }
    }
}
