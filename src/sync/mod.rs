//! The primitives that threads meet on, in one place so that a model checker can replace them.

mod waiters;

#[cfg(target_has_atomic = "64")]
pub use std::sync::atomic::AtomicU64;
pub use std::sync::atomic::Ordering;
use std::sync::atomic::{AtomicBool, AtomicU32, fence};

#[cfg(not(target_has_atomic = "64"))]
pub use portable_atomic::AtomicU64;
pub use waiters::Waiters;

use crate::platform::futex::{sleep_if_equal, wake_all};

/// How often a waiter looks, after pauses that double, before it sleeps: about what a sleep costs.
const SPINS: u32 = 7;

/// Keeps the compiler, though not the processor, from moving a load before a store. See `Waiters::wake`.
#[inline(always)]
fn light_fence() {
    std::sync::atomic::compiler_fence(Ordering::SeqCst);
}

/// A mutex that never allocates, as `std`'s does on Apple's systems and parking_lot's when it waits.
pub type Mutex<T> = lock_api::Mutex<RawMutex, T>;

pub struct RawMutex {
    is_locked: AtomicBool,
    waiters: Waiters,
}

impl RawMutex {
    #[inline]
    fn take(&self) -> bool {
        !self.is_locked.swap(true, Ordering::Acquire)
    }
}

// SAFETY: only the thread whose swap found the flag clear has the lock, until it clears the flag.
unsafe impl lock_api::RawMutex for RawMutex {
    const INIT: Self = Self { is_locked: AtomicBool::new(false), waiters: Waiters(AtomicU32::new(0)) };
    type GuardMarker = lock_api::GuardSend;

    #[inline]
    fn lock(&self) {
        if !self.try_lock() {
            self.waiters.take_turn(&mut || self.take());
        }
    }

    #[inline]
    fn try_lock(&self) -> bool {
        !self.waiters.is_turn_claimed() && self.take()
    }

    #[inline]
    unsafe fn unlock(&self) {
        self.is_locked.store(false, Ordering::Release);
        self.waiters.wake();
    }
}
