//! Where idle threads sleep. On Apple's systems `std`'s mutex and condition variable allocate.

use std::cell::UnsafeCell;

/// It must not move once it has been used, as is so inside an `Arc`.
pub struct Bell {
    mutex: UnsafeCell<libc::pthread_mutex_t>,
    condition: UnsafeCell<libc::pthread_cond_t>,
}

// SAFETY: both fields are made to be shared by threads.
unsafe impl Send for Bell {}
// SAFETY: as above.
unsafe impl Sync for Bell {}

impl Default for Bell {
    fn default() -> Self {
        Self {
            mutex: UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER),
            condition: UnsafeCell::new(libc::PTHREAD_COND_INITIALIZER),
        }
    }
}

impl Bell {
    /// Whoever makes `is_idle` false rings afterwards. It must not panic.
    pub fn sleep_while(&self, is_idle: impl Fn() -> bool) {
        // SAFETY: both are initialised, and this thread holds the mutex when it waits and unlocks.
        unsafe {
            libc::pthread_mutex_lock(self.mutex.get());
            while is_idle() {
                libc::pthread_cond_wait(self.condition.get(), self.mutex.get());
            }
            libc::pthread_mutex_unlock(self.mutex.get());
        }
    }

    /// Wakes this many sleepers, or for `None` all.
    pub fn ring(&self, count: Option<usize>) {
        // SAFETY: both are initialised.
        unsafe {
            // A sleeper holds the mutex from its last look until it waits, so none misses the call.
            libc::pthread_mutex_lock(self.mutex.get());
            libc::pthread_mutex_unlock(self.mutex.get());
            match count {
                Some(count) => (0..count).for_each(|_| _ = libc::pthread_cond_signal(self.condition.get())),
                None => _ = libc::pthread_cond_broadcast(self.condition.get()),
            }
        }
    }
}

impl Drop for Bell {
    fn drop(&mut self) {
        // SAFETY: both are initialised, and no other thread has them.
        unsafe {
            libc::pthread_cond_destroy(self.condition.get());
            libc::pthread_mutex_destroy(self.mutex.get());
        }
    }
}
