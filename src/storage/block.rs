//! A block of bytes that knows how to grow, and to whom it goes back.

use std::alloc::Layout;
use std::ptr::{NonNull, null_mut};

use super::allocator::{Allocator, DEFAULT_ALIGNMENT};
use crate::fallible::{Arc, OutOfMemory};
use crate::platform::pages;

/// Below this `malloc` recycles freed blocks, which beats faulting in new pages.
const NEW_BLOCK_MAPPED_FROM: usize = 32 << 20;
/// A block that has grown tends to grow again, and a mapping does so without a copy.
const GROWN_BLOCK_MAPPED_FROM: usize = 1 << 20;

enum Owner {
    /// Lent by the caller, part of the storage's own allocation, or empty.
    Nobody,
    Heap,
    Pages,
    Caller(Arc<Allocator>),
}

pub struct Block {
    data: *mut u8,
    /// As its owner counts it.
    size: usize,
    /// What a storage may use: `size` without the tail padding.
    capacity: usize,
    owner: Owner,
}

// SAFETY: the bytes belong to no thread, and an `Allocator` may be used from any.
unsafe impl Send for Block {}

impl Block {
    /// # Safety
    /// `data` has `size` bytes that stay valid while the block lives, and `owner`, if any, owns them.
    #[inline]
    pub(super) unsafe fn existing(data: *mut u8, size: usize, owner: Option<Arc<Allocator>>) -> Self {
        Self { data, size, capacity: size, owner: owner.map_or(Owner::Nobody, Owner::Caller) }
    }

    /// `capacity` is at most `isize::MAX`.
    pub(super) fn new(capacity: usize, allocator: Option<&Arc<Allocator>>) -> Result<Self, OutOfMemory> {
        match allocator {
            Some(allocator) => Self::from_caller(capacity, allocator),
            None => Self::built_in(capacity, NEW_BLOCK_MAPPED_FROM),
        }
    }

    fn from_caller(capacity: usize, allocator: &Arc<Allocator>) -> Result<Self, OutOfMemory> {
        let size = if capacity == 0 { 0 } else { padded(capacity, allocator)? };
        let data = if size == 0 { null_mut() } else { allocator.allocate(size)?.as_ptr() };
        Ok(Self { data, size, capacity, owner: Owner::Caller(allocator.clone()) })
    }

    fn built_in(size: usize, mapped_from: usize) -> Result<Self, OutOfMemory> {
        if pages::CAN_REMAP && size >= mapped_from {
            let size = pages::rounded(size);
            let data = pages::map(size).ok_or(OutOfMemory { size })?;
            return Ok(Self { data: data.as_ptr(), size, capacity: size, owner: Owner::Pages });
        }
        let layout =
            Layout::from_size_align(size.max(1), DEFAULT_ALIGNMENT).map_err(|_| OutOfMemory { size })?;
        // SAFETY: the layout is not empty.
        let data = NonNull::new(unsafe { std::alloc::alloc(layout) }).ok_or(OutOfMemory { size })?;
        Ok(Self { data: data.as_ptr(), size: layout.size(), capacity: size, owner: Owner::Heap })
    }

    #[inline]
    pub(super) fn data(&self) -> *mut u8 {
        self.data
    }

    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    pub(super) fn allocator(&self) -> Option<&Arc<Allocator>> {
        if let Owner::Caller(allocator) = &self.owner { Some(allocator) } else { None }
    }

    /// Grows to `capacity`, keeping the first `used` bytes. If they were copied, returns the old block.
    ///
    /// # Safety
    /// Nothing is using the bytes, and they are on the CPU unless their owner can reallocate.
    pub(super) unsafe fn grow(&mut self, used: usize, capacity: usize) -> Result<Option<Block>, OutOfMemory> {
        let grown = match &self.owner {
            Owner::Pages => {
                let size = pages::rounded(capacity);
                // SAFETY: this block's mapping, unused by the caller's promise.
                if let Some(data) = unsafe { pages::remap(self.data, self.size, size) } {
                    (self.data, self.size, self.capacity) = (data.as_ptr(), size, size);
                    return Ok(None);
                }
                Self::built_in(capacity, GROWN_BLOCK_MAPPED_FROM)?
            }
            Owner::Caller(owner)
                if owner.can_reallocate() && !(self.data.is_null() && owner.can_allocate()) =>
            {
                let size = padded(capacity, owner)?;
                // SAFETY: the owner's block, unused by the caller's promise.
                self.data = unsafe { owner.reallocate(self.data, self.size, size) }?.as_ptr();
                (self.size, self.capacity) = (size, capacity);
                return Ok(None);
            }
            Owner::Caller(allocator) => Self::from_caller(capacity, allocator)?,
            Owner::Nobody | Owner::Heap => Self::built_in(capacity, GROWN_BLOCK_MAPPED_FROM)?,
        };
        if used > 0 {
            // SAFETY: two live blocks on the CPU, each of at least `used` bytes.
            unsafe { grown.data.copy_from_nonoverlapping(self.data, used) };
        }
        Ok(Some(std::mem::replace(self, grown)))
    }

    /// # Safety
    /// The block's owner has moved it to these `size` bytes.
    pub(super) unsafe fn rebind(&mut self, data: *mut u8, size: usize) {
        (self.data, self.size, self.capacity) = (data, size, size);
    }
}

fn padded(capacity: usize, allocator: &Allocator) -> Result<usize, OutOfMemory> {
    let size = capacity + allocator.tail_padding();
    if size <= isize::MAX as usize { Ok(size) } else { Err(OutOfMemory { size }) }
}

impl Drop for Block {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: each owner gets back the block that it gave, with the size that it knows it by.
        unsafe {
            match &self.owner {
                Owner::Nobody => {}
                Owner::Heap => {
                    std::alloc::dealloc(
                        self.data,
                        Layout::from_size_align_unchecked(self.size, DEFAULT_ALIGNMENT),
                    );
                }
                Owner::Pages => pages::unmap(self.data, self.size),
                Owner::Caller(_) if self.data.is_null() => {}
                Owner::Caller(allocator) => allocator.deallocate(self.data, self.size),
            }
        }
    }
}
