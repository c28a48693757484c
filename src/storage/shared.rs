//! A storage's shared state, and the two ways to hold it: a reference and a pin.

use std::alloc::Layout;
use std::ops::Deref;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU8, AtomicUsize, Ordering};

use super::allocator::DEFAULT_ALIGNMENT;
use super::usage::Usage;
use super::{Block, Device, Traits};
use crate::error;
use crate::fallible::OutOfMemory;
use crate::sync::Mutex;

/// Invariants:
/// - B1: `size` never falls, and is at most the block's capacity.
/// - B2: `data` is the block's, and changes only during a `Move`, before `size` rises.
///
/// The fields that pinning reads come first, where a prefetch of the state finds them.
#[repr(C)]
pub struct State {
    pub(super) usage: Usage,
    pub(super) data: AtomicPtr<u8>,
    pub(super) size: AtomicUsize,
    pub(super) device: Device,
    pub(super) traits: Traits,
    /// The most that a tensor on these bytes has needed.
    pub(super) element_alignment: AtomicU8,
    /// The references that are handles, less one for a tensor outside the library.
    pub(super) num_handles: AtomicI32,
    /// Of the allocation that this state heads.
    footprint: u32,
    /// Its lock orders growth and rebinding, and is held throughout a `Move`.
    pub(super) block: Mutex<Block>,
}

/// A counted use of a storage. Dropping the last may call the library through the caller's
/// `deallocate` and `release`, so no lock may be held then.
pub struct User<const PINS: bool>(NonNull<State>);

/// A reference to bytes that tensors share.
pub type Storage = User<false>;
/// Keeps a storage alive and its bytes where they are.
pub type Pin = User<true>;

// SAFETY: `State` is made of atomics, constants and a mutex.
unsafe impl<const PINS: bool> Send for User<PINS> {}
// SAFETY: as above.
unsafe impl<const PINS: bool> Sync for User<PINS> {}

impl Storage {
    /// Allocates the state with `inline_size` aligned bytes behind it, and then asks `block`, given
    /// those bytes, for the storage's block. Nothing fails after `block` succeeds.
    #[inline]
    pub(super) fn assemble(
        size: usize,
        inline_size: usize,
        device: Device,
        traits: Traits,
        block: impl FnOnce(*mut u8) -> Result<Block, OutOfMemory>,
    ) -> Result<Self, OutOfMemory> {
        // Aligning by hand keeps this a plain `malloc`, which is several times quicker than an aligned one.
        let footprint =
            size_of::<State>() + if inline_size == 0 { 0 } else { inline_size + DEFAULT_ALIGNMENT };
        let layout = Self::layout(footprint as u32);
        // SAFETY: the layout is not empty.
        let memory =
            NonNull::new(unsafe { std::alloc::alloc(layout) }).ok_or(OutOfMemory { size: footprint })?;
        let behind = memory.as_ptr().wrapping_add(size_of::<State>());
        let inline = behind.map_addr(|address| address.next_multiple_of(DEFAULT_ALIGNMENT));
        let block = block(if inline_size == 0 { null_mut() } else { inline })
            // SAFETY: allocated just above, and not yet in use.
            .inspect_err(|_| unsafe { std::alloc::dealloc(memory.as_ptr(), layout) })?;
        let state = State {
            usage: Usage::one_reference(),
            data: AtomicPtr::new(block.data()),
            size: AtomicUsize::new(size),
            device,
            traits,
            element_alignment: AtomicU8::new(1),
            num_handles: AtomicI32::new(0),
            footprint: footprint as u32,
            block: Mutex::new(block),
        };
        // SAFETY: the allocation starts with room for a `State`.
        unsafe { memory.cast().write(state) };
        Ok(Self(memory.cast()))
    }

    #[inline]
    fn layout(footprint: u32) -> Layout {
        Layout::from_size_align(footprint as usize, align_of::<State>()).expect("a u32 is a valid size")
    }

    #[inline]
    pub fn pin(&self) -> Pin {
        self.pin_and_tell_if_first().0
    }

    /// Also says whether the storage had no pin, not even one of this thread's.
    #[inline]
    pub fn pin_and_tell_if_first(&self) -> (Pin, bool) {
        let is_first = self.usage.add_pin(|| self.wait_for_move());
        (User(self.0), is_first)
    }

    /// Whether this is the only reference. Growth and rebinding need one, so the bytes then stay
    /// where they are for as long as nothing else can reach this reference.
    #[inline(always)]
    pub fn is_unshared(&self) -> bool {
        self.usage.num_references() == 1
    }

    #[inline]
    pub fn is(&self, other: &Storage) -> bool {
        self.0 == other.0
    }
}

impl<const PINS: bool> Deref for User<PINS> {
    type Target = State;

    #[inline]
    fn deref(&self) -> &State {
        // SAFETY: this user is counted, so the state is alive.
        unsafe { self.0.as_ref() }
    }
}

impl<const PINS: bool> Clone for User<PINS> {
    #[inline]
    fn clone(&self) -> Self {
        if PINS {
            self.usage.add_pin(|| self.wait_for_move());
        } else {
            self.usage.add_reference();
        }
        Self(self.0)
    }
}

impl<const PINS: bool> Drop for User<PINS> {
    #[inline]
    fn drop(&mut self) {
        #[inline(never)]
        fn destroy(state: NonNull<State>) {
            // SAFETY: `assemble` made this allocation, and its last user has let go.
            unsafe {
                let layout = Storage::layout(state.as_ref().footprint);
                state.drop_in_place();
                std::alloc::dealloc(state.as_ptr().cast(), layout);
            }
        }
        let is_last = if PINS { self.usage.drop_pin() } else { self.usage.drop_reference() };
        if is_last {
            destroy(self.0);
        }
    }
}

impl State {
    #[cold]
    #[inline(never)]
    fn wait_for_move(&self) {
        drop(self.block.lock());
    }

    /// May be dereferenced only under a pin. Read after `size`, it has at least that many bytes (B2).
    #[inline]
    pub fn data(&self) -> *mut u8 {
        self.data.load(Ordering::Acquire)
    }

    /// The address of a byte just now; or, where `data` is a handle, that handle.
    #[inline]
    pub fn locate(&self, byte_offset: usize) -> *mut u8 {
        self.data().wrapping_add(if self.device.has_addresses() { byte_offset } else { 0 })
    }

    #[inline]
    pub fn check_alignment(&self, alignment: usize) -> error::Result<()> {
        self.device.check_alignment(self.data(), alignment)
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.size.load(Ordering::Acquire)
    }

    #[inline]
    pub fn device(&self) -> Device {
        self.device
    }

    #[inline]
    pub fn traits(&self) -> Traits {
        self.traits
    }
}
