//! One entry of a handle table: an object, the key that opens it, and its lock.
//!
//! The key and the lock share a word, so one compare-and-swap both validates a handle and locks its
//! object, and a plain store unlocks it. A general mutex would double the atomic operations, which
//! are most of what a small call costs.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Deref;

use crate::sync::{AtomicU64, Ordering, Waiters};

/// A key's tag is not zero, and has the `LOCKED` bit clear.
pub const TAG_MASK: u64 = 0xF;
const LOCKED: u64 = 1;

/// All zeros is a vacant slot. The alignment keeps threads on separate objects off each other's cache lines.
#[repr(C, align(64))]
pub struct Slot<T> {
    /// The key, with `LOCKED` while it is held; when vacant, the last key without its tag.
    word: AtomicU64,
    /// Counts the modifications and deletions of the objects that have lived here.
    revision: AtomicU64,
    /// While vacant, the free list's link; while filled, the address of the object's companion.
    pub link: AtomicU64,
    waiters: Waiters,
    object: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: the object is reached only through a `Guard`, of which there is one at a time.
unsafe impl<T: Send> Sync for Slot<T> {}

#[derive(Debug, PartialEq, Eq)]
enum Refusal {
    Stale,
    Locked,
}

impl<T> Slot<T> {
    /// For the model checker, whose atomics cannot be zeroed.
    #[cfg(test)]
    #[allow(dead_code)]
    pub fn vacant() -> Self {
        let object = UnsafeCell::new(MaybeUninit::uninit());
        let [word, revision, link] = [0; 3].map(AtomicU64::new);
        Self { word, revision, link, waiters: Waiters::default(), object }
    }

    /// The key that last opened this vacant slot, without its tag; 0 if there was none.
    #[inline]
    pub fn last_key(&self) -> u64 {
        self.word.load(Ordering::Relaxed)
    }

    /// `write` gets the object's place, which holds zeros or the bytes of an earlier object.
    ///
    /// # Safety
    /// The slot is vacant, its `vacate` has returned, no other thread may fill it, and `write` leaves an
    /// object in the place.
    #[inline(always)]
    pub unsafe fn fill(&self, key: u64, write: impl FnOnce(*mut T)) {
        write(self.object.get().cast());
        self.waiters.forget_claim();
        self.word.store(key, Ordering::Release);
    }

    #[inline]
    pub fn holds(&self, key: u64) -> bool {
        self.word.load(Ordering::Acquire) & !LOCKED == key
    }

    /// `None` if the key is stale, or the lock is held or promised to a waiter.
    #[inline]
    pub fn try_lock(&self, key: u64) -> Option<Guard<'_, T>> {
        if self.waiters.is_turn_claimed() { None } else { self.take(key).ok() }
    }

    #[inline]
    fn take(&self, key: u64) -> Result<Guard<'_, T>, Refusal> {
        if key & TAG_MASK == 0 || key & LOCKED != 0 {
            return Err(Refusal::Stale);
        }
        match self.word.compare_exchange(key, key | LOCKED, Ordering::Acquire, Ordering::Relaxed) {
            Ok(_) => Ok(Guard { slot: self, key, object: PhantomData }),
            Err(word) if word == key | LOCKED => Err(Refusal::Locked),
            Err(_) => Err(Refusal::Stale),
        }
    }

    /// `None` if the key is stale.
    #[inline]
    pub fn lock(&self, key: u64) -> Option<Guard<'_, T>> {
        if self.try_lock(key).map(std::mem::forget).is_none() && !self.wait_and_take(key) {
            return None;
        }
        Some(Guard { slot: self, key, object: PhantomData })
    }

    /// Leaves the slot locked, unless the key is stale.
    #[cold]
    #[inline(never)]
    fn wait_and_take(&self, key: u64) -> bool {
        if !self.holds(key) {
            return false;
        }
        let mut outcome = Err(Refusal::Locked);
        self.waiters.take_turn(&mut || {
            outcome = self.take(key).map(std::mem::forget);
            outcome != Err(Refusal::Locked)
        });
        outcome.inspect_err(|_| self.waiters.wake()).is_ok()
    }
}

/// An object as it was at one time.
#[derive(Clone, Copy)]
pub struct Revision<'a> {
    counter: &'a AtomicU64,
    count: u64,
}

impl Revision<'_> {
    /// Whether the object has been neither modified nor deleted since. It takes no lock.
    #[inline(always)]
    pub fn is_current(&self) -> bool {
        self.counter.load(Ordering::Acquire) == self.count
    }
}

/// Exclusive access to an object. Hold it briefly, and never across a callback
/// that may call the library.
pub struct Guard<'a, T> {
    slot: &'a Slot<T>,
    key: u64,
    /// Lets threads share a guard only if they may share the object, which a slot does not ask.
    object: PhantomData<&'a mut T>,
}

impl<'a, T> Guard<'a, T> {
    #[inline(always)]
    pub fn key(&self) -> u64 {
        self.key
    }

    #[inline]
    pub fn revision(&self) -> Revision<'a> {
        Revision { counter: &self.slot.revision, count: self.slot.revision.load(Ordering::Relaxed) }
    }

    /// Mutable access, which counts as a new revision.
    #[inline]
    pub fn modify(&mut self) -> &mut T {
        self.slot.revision.store(self.revision().count + 1, Ordering::Release);
        // SAFETY: the slot is filled, and this guard is the only way to it.
        unsafe { (*self.slot.object.get()).assume_init_mut() }
    }

    /// Leaves the slot vacant, and then drops the object where it lies, with no lock held.
    #[inline]
    pub fn vacate(mut self) {
        // Unlocking stores the key, and a key without its tag marks the slot as vacant.
        self.key &= !TAG_MASK;
        let object = std::ptr::from_mut(self.modify());
        drop(self);
        // SAFETY: no key opens the slot, and nobody fills it before this returns.
        unsafe { object.drop_in_place() };
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the slot is filled, and this guard is the only way to it.
        unsafe { (*self.slot.object.get()).assume_init_ref() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.slot.word.store(self.key, Ordering::Release);
        self.slot.waiters.wake();
    }
}
