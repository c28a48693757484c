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
        Self::new()
    }
}

impl Bell {
    pub const fn new() -> Self {
        Self {
            mutex: UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER),
            condition: UnsafeCell::new(libc::PTHREAD_COND_INITIALIZER),
        }
    }

    /// Sleeps once, for at most `limit`. `is_idle` must not panic.
    #[cfg(any(test, not(any(target_os = "linux", target_os = "android"))))]
    pub fn sleep_if(&self, is_idle: impl Fn() -> bool, limit: std::time::Duration) {
        let end = std::time::UNIX_EPOCH.elapsed().unwrap_or_default() + limit;
        // SAFETY: zeros are a time, and the rest is as in `sleep_while`.
        unsafe {
            let mut time: libc::timespec = std::mem::zeroed();
            (time.tv_sec, time.tv_nsec) = (end.as_secs() as _, end.subsec_nanos() as _);
            libc::pthread_mutex_lock(self.mutex.get());
            if is_idle() {
                libc::pthread_cond_timedwait(self.condition.get(), self.mutex.get(), &time);
            }
            libc::pthread_mutex_unlock(self.mutex.get());
        }
    }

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
