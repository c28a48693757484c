//! Bytes that tensors share: how they are made, grown and rebound.

mod allocator;
mod block;
mod device;
mod handled;
mod shared;
mod usage;

use std::sync::atomic::Ordering;

pub use allocator::{Allocator, Callbacks, MIN_ALIGNMENT};
pub use block::Block;
pub use device::Device;
pub use handled::Handled;
pub use shared::{Pin, State, Storage};

use crate::error::{Error, Result, bad_state};
use crate::fallible::{Arc, try_arc};

/// Up to this size, the built-in allocator puts the bytes in the storage's own allocation.
const MAX_INLINE_SIZE: usize = 1024;

/// What is settled when a storage is made.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Traits {
    pub read_only: bool,
    pub fixed: bool,
    /// The bytes are the caller's, so another storage may have them too.
    pub wrapped: bool,
}

fn check_size(size: u128) -> Result<()> {
    if size > isize::MAX as u128 { Err(Error::size_too_large(size)) } else { Ok(()) }
}

/// Checks that `size` bytes at `data` could exist on the CPU.
pub fn check_range(data: *const u8, size: usize) -> Result<()> {
    Device::CPU.check_range(data, size)
}

/// For an address on the CPU.
#[inline]
pub fn check_alignment(data: *const u8, alignment: usize) -> Result<()> {
    Device::CPU.check_alignment(data, alignment)
}

impl Storage {
    /// The bytes have unspecified values. The caller adopts the allocator once its own work has succeeded.
    #[inline(always)]
    pub fn create(size: usize, allocator: Option<&Arc<Allocator>>, fixed: bool) -> Result<Self> {
        let traits = Traits { fixed, ..Traits::default() };
        if allocator.is_none() && size <= MAX_INLINE_SIZE {
            // SAFETY: the inline bytes live as long as the state that holds the block.
            let inline = |data| Ok(unsafe { Block::existing(data, size, None) });
            return Ok(Self::assemble(size, size, Device::CPU, traits, inline)?);
        }
        check_size(size as u128 + allocator.map_or(0, |allocator| allocator.tail_padding()) as u128)?;
        let device = allocator.map_or(Device::CPU, |allocator| allocator.device());
        Ok(Self::assemble(size, 0, device, traits, |_| Block::new(size, allocator))?)
    }

    /// On success the storage has taken over the bytes and the owner; on failure it has called nothing.
    ///
    /// # Safety
    /// `data` has `size` bytes, valid until they are rebound or given back to `owner`, or, without
    /// an owner, until the storage dies.
    pub unsafe fn wrap(
        data: *mut u8,
        size: usize,
        owner: Option<Allocator>,
        read_only: bool,
        fixed: bool,
    ) -> Result<Self> {
        let device = owner.as_ref().map_or(Device::CPU, Allocator::device);
        device.check_range(data, size)?;
        let fixed = fixed || !owner.as_ref().is_some_and(Allocator::can_reallocate);
        let owner = owner.map(try_arc).transpose()?;
        Ok(Self::assemble(size, 0, device, Traits { read_only, fixed, wrapped: true }, |_| {
            owner.iter().for_each(|owner| owner.adopt());
            // SAFETY: the caller's promise.
            Ok(unsafe { Block::existing(data, size, owner) })
        })?)
    }

    /// A new storage from the same allocator, for one that is not wrapped.
    pub fn create_sibling(&self, size: usize) -> Result<Self> {
        let allocator = self.block.lock().allocator().cloned();
        Self::create(size, allocator.as_ref(), false)
    }

    /// Grows to at least `size`, keeping every byte. Returns the block that the bytes left, if any,
    /// to be dropped when no lock is held.
    #[inline]
    pub fn reserve(&self, size: usize) -> Result<Option<Block>> {
        if size <= self.size() { Ok(None) } else { self.grow(size) }
    }

    /// Why `reserve(needed)` would be refused, whatever memory there is and whoever has pinned it.
    pub fn check_may_grow(&self, needed: usize) -> Result<()> {
        check_size(needed as u128)?;
        let reason = match self.traits {
            _ if needed <= self.size() => return Ok(()),
            Traits { read_only: true, .. } => "it is read-only",
            Traits { fixed: true, wrapped: true, .. } => "it is the caller's memory, and fixed",
            Traits { fixed: true, .. } => "it is fixed",
            _ if self.device.is_cpu()
                || self.block.lock().allocator().is_some_and(|owner| owner.can_reallocate()) =>
            {
                return Ok(());
            }
            _ => "it is not on the CPU, and its allocator has no reallocate",
        };
        Err(bad_state!("the storage of {size} bytes cannot grow to {needed}: {reason}", size = self.size()))
    }

    /// `check_may_grow`, which also looks at who has pinned the storage just now.
    pub fn check_may_grow_now(&self, needed: usize) -> Result<()> {
        self.check_may_grow(needed)?;
        if needed > self.block.lock().capacity() && self.usage.is_pinned() {
            return Err(self.pinned(needed));
        }
        Ok(())
    }

    #[cold]
    fn pinned(&self, needed: usize) -> Error {
        let reason = "it is pinned by a running call, an export, a plan or a graph";
        bad_state!("the storage of {size} bytes cannot grow to {needed}: {reason}", size = self.size())
    }

    fn grow(&self, needed: usize) -> Result<Option<Block>> {
        self.check_may_grow(needed)?;
        let mut block = self.block.lock();
        let size = self.size();
        let mut left_block = None;
        if needed > block.capacity() {
            check_size(needed as u128 + block.allocator().map_or(0, |owner| owner.tail_padding()) as u128)?;
            let _moving = self.usage.begin_move().ok_or_else(|| self.pinned(needed))?;
            // Doubling makes growth amortised O(1); when that much cannot be had, just enough may be.
            let doubled = (2 * block.capacity()).min(isize::MAX as usize);
            // SAFETY: the move excludes every user of the bytes, and `check_may_grow` saw to the device.
            let mut grow = |capacity| unsafe { block.grow(size, capacity) };
            left_block =
                if doubled > needed { grow(doubled).or_else(|_| grow(needed)) } else { grow(needed) }?;
            self.data.store(block.data(), Ordering::Release);
        }
        self.size.store(needed.max(size), Ordering::Release); // B1
        Ok(left_block)
    }

    /// # Safety
    /// The owner has moved the bytes to `data`, which is valid as `wrap` requires.
    pub unsafe fn rebind(&self, data: *mut u8, new_size: usize) -> Result<()> {
        self.device.check_range(data, new_size)?;
        let mut block = self.block.lock();
        let refusal = |reason| {
            bad_state!(
                "the storage of {size} bytes cannot be rebound to {new_size}: {reason}",
                size = self.size()
            )
        };
        if !self.traits.wrapped {
            return Err(refusal("it is not the caller's memory"));
        }
        if new_size < self.size() {
            return Err(refusal("a storage never shrinks")); // B1
        }
        self.device.check_alignment(data, self.element_alignment.load(Ordering::Relaxed).into())?;
        let _moving = self.usage.begin_move().ok_or_else(|| refusal("it is pinned"))?;
        // SAFETY: the caller's promise.
        unsafe { block.rebind(data, new_size) };
        self.data.store(data, Ordering::Release);
        self.size.store(new_size, Ordering::Release);
        Ok(())
    }

    /// Checks that the bytes have this alignment, at most `MIN_ALIGNMENT`, and makes rebindings keep it.
    #[inline]
    pub fn require_alignment(&self, alignment: usize) -> Result<()> {
        let no_rebinding = self.traits.wrapped.then(|| self.block.lock());
        self.check_alignment(alignment)?;
        if no_rebinding.is_some() {
            self.element_alignment.fetch_max(alignment as u8, Ordering::Relaxed);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_and_pins_are_counted_apart() {
        let storage = Storage::create(8, None, false).unwrap();
        let other = storage.clone();
        assert!(other.is(&storage) && !storage.is_unshared() && !storage.usage.is_pinned());
        drop(other);
        assert!(storage.is_unshared());
        let (pin, is_first) = storage.pin_and_tell_if_first();
        assert!(is_first && storage.is_unshared() && storage.usage.is_pinned());
        assert!(!storage.pin_and_tell_if_first().1);
        drop(storage);
        assert!(pin.usage.begin_move().is_none());
        assert!(!pin.usage.add_pin(|| unreachable!()) && !pin.usage.drop_pin());
    }

    #[test]
    fn a_pin_waits_for_a_move_that_has_begun() {
        let storage = Storage::create(8, None, false).unwrap();
        std::thread::scope(|scope| {
            let block = storage.block.lock();
            let moving = storage.usage.begin_move().unwrap();
            let pinning = scope.spawn(|| storage.pin_and_tell_if_first().1);
            std::thread::sleep(std::time::Duration::from_millis(50));
            assert!(!pinning.is_finished());
            drop((moving, block));
            assert!(pinning.join().unwrap());
        });
    }

    #[test]
    fn an_alignment_is_checked_after_a_rebinding_that_has_begun() {
        let mut words = [0u32; 2];
        let data = words.as_mut_ptr().cast::<u8>();
        // SAFETY: the words outlive the storage.
        let storage = unsafe { Storage::wrap(data, 4, None, false, true) }.unwrap();
        std::thread::scope(|scope| {
            let rebinding = storage.block.lock();
            let requirement = scope.spawn(|| storage.require_alignment(4).is_ok());
            std::thread::sleep(std::time::Duration::from_millis(20));
            storage.data.store(data.wrapping_add(1), Ordering::Release);
            drop(rebinding);
            assert!(!requirement.join().unwrap());
        });
    }
}
