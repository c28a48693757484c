//! The primitives that threads meet on, in one place so that a model checker can replace them.

#[cfg(target_has_atomic = "64")]
pub use std::sync::atomic::AtomicU64;
pub use std::sync::atomic::Ordering;
use std::time::Duration;

#[cfg(not(target_has_atomic = "64"))]
pub use portable_atomic::AtomicU64;
use spin::mutex::{SpinMutex, SpinMutexGuard};

/// A mutex whose waiters back off and never park: parking allocates, and aborts if it cannot.
#[derive(Default)]
pub struct Mutex<T>(SpinMutex<T>);

impl<T> Mutex<T> {
    #[inline]
    pub const fn new(value: T) -> Self {
        Self(SpinMutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> SpinMutexGuard<'_, T> {
        let mut backoff = Backoff::default();
        loop {
            match self.try_lock() {
                Some(guard) => return guard,
                None => backoff.wait(),
            }
        }
    }

    #[inline]
    pub fn try_lock(&self) -> Option<SpinMutexGuard<'_, T>> {
        self.0.try_lock()
    }

    #[inline]
    pub fn into_inner(self) -> T {
        self.0.into_inner()
    }
}

/// Waits for another thread that is expected to be quick, without starving it when it is not.
#[derive(Default)]
pub struct Backoff {
    rounds: u32,
}

impl Backoff {
    #[cold]
    pub fn wait(&mut self) {
        match self.rounds {
            0..8 => (0..1 << self.rounds).for_each(|_| std::hint::spin_loop()),
            8..256 => std::thread::yield_now(),
            // Yielding never runs a thread of lower priority; sleeping does.
            _ => std::thread::sleep(Duration::from_micros(50)),
        }
        self.rounds = self.rounds.saturating_add(1);
    }
}
