//! Who is using a storage, in one word: a pin both keeps the bytes alive and keeps them in place.

use crate::sync::{AtomicU64, Ordering};

// From the low bits up: 28 bits of references, which the limit on handles bounds; 35 bits of pins,
// each of which lives in an object far larger than a byte; and MOVING.
const REFERENCE: u64 = 1;
const PIN: u64 = 1 << 28;
const MOVING: u64 = 1 << 63;

pub struct Usage(AtomicU64);

/// Excludes pins while it lives.
pub struct Move<'a>(&'a Usage);

impl Usage {
    #[inline]
    pub fn one_reference() -> Self {
        Self(AtomicU64::new(REFERENCE))
    }

    #[inline]
    pub fn add_reference(&self) {
        self.0.fetch_add(REFERENCE, Ordering::Relaxed);
    }

    /// True for the last user, who must free the storage.
    #[inline]
    pub fn drop_reference(&self) -> bool {
        // The only user has nobody to race with.
        self.0.load(Ordering::Acquire) == REFERENCE
            || self.0.fetch_sub(REFERENCE, Ordering::AcqRel) == REFERENCE
    }

    /// `wait_for_move` is called if one has begun. True if there was no other pin.
    #[inline]
    pub fn add_pin(&self, wait_for_move: impl FnOnce()) -> bool {
        let before = self.0.fetch_add(PIN, Ordering::Acquire);
        if before & MOVING != 0 {
            wait_for_move();
        }
        before & !MOVING < PIN
    }

    /// True for the last user, who must free the storage.
    #[inline]
    pub fn drop_pin(&self) -> bool {
        self.0.fetch_sub(PIN, Ordering::AcqRel) == PIN
    }

    #[inline(always)]
    pub fn num_references(&self) -> u64 {
        self.0.load(Ordering::Acquire) % PIN
    }

    pub fn is_pinned(&self) -> bool {
        self.0.load(Ordering::Relaxed) & !MOVING >= PIN
    }

    /// `None` while the storage is pinned or moving.
    pub fn begin_move(&self) -> Option<Move<'_>> {
        let unpinned = |word| (word < PIN).then_some(word | MOVING);
        self.0.fetch_update(Ordering::Acquire, Ordering::Relaxed, unpinned).ok().map(|_| Move(self))
    }
}

impl Drop for Move<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_and(!MOVING, Ordering::Release);
    }
}
