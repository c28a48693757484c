//! Each thread's state, where the system sets it aside when the thread starts.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::LocalKey;

/// A value of its own for each thread. Make one with `per_thread!`. `T` needs no destructor.
pub struct PerThread<T: 'static>(pub &'static LocalKey<T>);

/// The `PerThread` whose values start as the constant `$initial`.
macro_rules! per_thread {
    ($type:ty, $initial:expr) => {{
        thread_local!(static VALUE: $type = const { $initial });
        $crate::platform::PerThread(&VALUE)
    }};
}
pub(crate) use per_thread;

impl<T> PerThread<T> {
    /// `None`, without calling `work`, if the system has no room for the value. Here it always has.
    #[inline]
    pub fn with<R>(&self, work: impl FnOnce(&T) -> R) -> Option<R> {
        Some(self.0.with(work))
    }

    /// `with` that never allocates, and so may be `None` while the thread has its initial value.
    #[inline]
    pub fn peek<R>(&self, read: impl FnOnce(&T) -> R) -> Option<R> {
        self.with(read)
    }
}

/// Constant for a thread. Its low bits seldom agree between threads.
#[inline]
pub fn thread_number() -> usize {
    static NUM_THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static NUMBER: Cell<usize> = const { Cell::new(0) });
    NUMBER.with(|number| {
        if number.get() == 0 {
            number.set(NUM_THREADS.fetch_add(1, Ordering::Relaxed).wrapping_add(1));
        }
        number.get()
    })
}
