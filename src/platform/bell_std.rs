//! Where idle threads sleep. On Windows `std`'s mutex and condition variable are a word each, with no heap.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

#[derive(Default)]
pub struct Bell {
    mutex: Mutex<()>,
    condition: Condvar,
}

impl Bell {
    pub const fn new() -> Self {
        Self { mutex: Mutex::new(()), condition: Condvar::new() }
    }

    /// Sleeps once, for at most `limit`.
    pub fn sleep_if(&self, is_idle: impl Fn() -> bool, limit: Duration) {
        let held = self.mutex.lock().unwrap_or_else(PoisonError::into_inner);
        if is_idle() {
            drop(self.condition.wait_timeout(held, limit));
        }
    }

    /// Whoever makes `is_idle` false rings afterwards.
    pub fn sleep_while(&self, is_idle: impl Fn() -> bool) {
        let held = self.mutex.lock().unwrap_or_else(PoisonError::into_inner);
        drop(self.condition.wait_while(held, |()| is_idle()));
    }

    /// Wakes this many sleepers, or for `None` all.
    pub fn ring(&self, count: Option<usize>) {
        // A sleeper holds the mutex from its last look until it waits, so none misses the call.
        drop(self.mutex.lock());
        match count {
            Some(count) => (0..count).for_each(|_| self.condition.notify_one()),
            None => self.condition.notify_all(),
        }
    }
}
