//! The caller's allocator, or the owner of the caller's memory.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Device;
use crate::datatype::Datatype;
use crate::error::{Error, Result, invalid};
use crate::fallible::{Arc, OutOfMemory, try_arc};
use crate::platform::uncancelled;

pub const DEFAULT_ALIGNMENT: usize = 64;
/// Tensors of any datatype may come onto a storage, and must still be aligned after it has grown.
pub const MIN_ALIGNMENT: usize = Datatype::Complex128.alignment();

/// The fields of `tc_allocator`, which documents them.
#[derive(Clone, Copy)]
pub struct Callbacks {
    pub context: *mut c_void,
    pub allocate: Option<unsafe extern "C" fn(*mut c_void, usize, usize) -> *mut c_void>,
    pub reallocate:
        Option<unsafe extern "C" fn(*mut c_void, *mut c_void, usize, usize, usize) -> *mut c_void>,
    pub deallocate: Option<unsafe extern "C" fn(*mut c_void, *mut c_void, usize, usize)>,
    pub release: Option<unsafe extern "C" fn(*mut c_void)>,
}

pub struct Allocator {
    callbacks: Callbacks,
    device: Device,
    alignment: usize,
    tail_padding: usize,
    /// Whether the call that was given this allocator succeeded, so that `release` is owed.
    adopted: AtomicBool,
}

// SAFETY: `Allocator::new`'s caller promised that any thread may use the callbacks.
unsafe impl Send for Allocator {}
// SAFETY: as above.
unsafe impl Sync for Allocator {}

impl Allocator {
    /// An alignment of 0 is the default.
    ///
    /// # Safety
    /// The callbacks behave as `tc_allocator` says, on any thread, until `release` is called.
    pub unsafe fn new(
        callbacks: Callbacks,
        device: Device,
        alignment: usize,
        tail_padding: usize,
    ) -> Result<Self> {
        let alignment = if alignment == 0 { DEFAULT_ALIGNMENT } else { alignment };
        if !alignment.is_power_of_two() {
            return Err(invalid!("alignment {alignment} is not a power of two"));
        }
        super::check_size(tail_padding as u128)?;
        let alignment = alignment.max(MIN_ALIGNMENT);
        Ok(Self { callbacks, device, alignment, tail_padding, adopted: AtomicBool::new(false) })
    }

    pub fn aligned_to_at_least(mut self, alignment: usize) -> Self {
        self.alignment = self.alignment.max(alignment);
        self
    }

    /// For use as a source of new storages.
    pub fn into_source(self) -> Result<Arc<Self>> {
        if self.callbacks.allocate.is_none() {
            return Err(Error::null_pointer("the allocator's allocate"));
        }
        if self.callbacks.deallocate.is_none() {
            return Err(Error::null_pointer("the allocator's deallocate"));
        }
        Ok(try_arc(self)?)
    }

    /// From now on, dropping the allocator calls `release`. Call it once nothing can fail.
    pub fn adopt(&self) {
        self.adopted.store(true, Ordering::Relaxed);
    }

    pub fn device(&self) -> Device {
        self.device
    }

    pub(super) fn tail_padding(&self) -> usize {
        self.tail_padding
    }

    pub(super) fn can_allocate(&self) -> bool {
        self.callbacks.allocate.is_some()
    }

    pub(super) fn can_reallocate(&self) -> bool {
        self.callbacks.reallocate.is_some()
    }

    /// `size` is not 0.
    pub(super) fn allocate(&self, size: usize) -> Result<NonNull<u8>, OutOfMemory> {
        let allocate = self.callbacks.allocate.ok_or(OutOfMemory { size })?;
        // SAFETY: the promise made to `new`.
        let data = uncancelled(|| unsafe { allocate(self.callbacks.context, size, self.alignment) });
        NonNull::new(data.cast()).ok_or(OutOfMemory { size })
    }

    /// # Safety
    /// `data` is a block of `old_size` bytes that this allocator owns, and nothing is using it.
    pub(super) unsafe fn reallocate(
        &self,
        data: *mut u8,
        old_size: usize,
        size: usize,
    ) -> Result<NonNull<u8>, OutOfMemory> {
        let reallocate = self.callbacks.reallocate.ok_or(OutOfMemory { size })?;
        // SAFETY: the promise above, and the one made to `new`.
        let data = uncancelled(|| unsafe {
            reallocate(self.callbacks.context, data.cast(), old_size, size, self.alignment)
        });
        NonNull::new(data.cast()).ok_or(OutOfMemory { size })
    }

    /// # Safety
    /// `data` is a block of `size` bytes that this allocator owns, and nothing uses it again.
    pub(super) unsafe fn deallocate(&self, data: *mut u8, size: usize) {
        if let Some(deallocate) = self.callbacks.deallocate {
            // SAFETY: the promise above, and the one made to `new`.
            uncancelled(|| unsafe { deallocate(self.callbacks.context, data.cast(), size, self.alignment) });
        }
    }
}

impl Drop for Allocator {
    fn drop(&mut self) {
        if let Some(release) = self.callbacks.release.filter(|_| *self.adopted.get_mut()) {
            // SAFETY: the promise made to `new`; this is the last use of the context.
            uncancelled(|| unsafe { release(self.callbacks.context) });
        }
    }
}
