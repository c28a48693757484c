//! Each thread's state, where `thread_local!` would allocate it and abort on failure: Android,
//! Apple's systems and MinGW. The interface is that of `native`.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::system::key;

const NO_KEY: usize = usize::MAX;

/// Invariant: under `key`, each thread has null or the address of its live `T`.
pub struct PerThread<T> {
    key: AtomicUsize,
    initial: fn() -> T,
}

#[cfg(keyed_thread_state)]
macro_rules! per_thread {
    ($type:ty, $initial:expr) => {
        $crate::platform::PerThread::<$type>::new(|| $initial)
    };
}
#[cfg(keyed_thread_state)]
pub(crate) use per_thread;

/// Takes a value on the stack out of its key, even in a panic.
struct Lent(usize);

impl Drop for Lent {
    fn drop(&mut self) {
        // SAFETY: the key is live.
        unsafe { key::set(self.0, null_mut()) };
    }
}

impl<T> PerThread<T> {
    pub const fn new(initial: fn() -> T) -> Self {
        const { assert!(!std::mem::needs_drop::<T>() && align_of::<T>() <= 8) };
        Self { key: AtomicUsize::new(NO_KEY), initial }
    }

    #[inline]
    fn existing(&self) -> Option<&T> {
        let key = self.key.load(Ordering::Acquire);
        // SAFETY: the invariant.
        (key != NO_KEY).then(|| unsafe { key::get(key).cast::<T>().as_ref() })?
    }

    /// Without memory the value lasts only for this call and those inside it. `None` without a key.
    pub fn with<R>(&self, work: impl FnOnce(&T) -> R) -> Option<R> {
        match self.existing() {
            Some(value) => Some(work(value)),
            None => self.with_new(key::allocate, work),
        }
    }

    #[inline]
    pub fn peek<R>(&self, read: impl FnOnce(&T) -> R) -> Option<R> {
        self.existing().map(read)
    }

    #[cold]
    #[inline(never)]
    fn with_new<R>(
        &self,
        allocate: fn(usize) -> *mut std::ffi::c_void,
        work: impl FnOnce(&T) -> R,
    ) -> Option<R> {
        let key = self.key()?;
        let mut on_stack = (self.initial)();
        let mut value = &raw mut on_stack;
        // SAFETY: the key holds `on_stack` only while `lent` lives. The block is fresh and fits a `T`.
        // Setting a key may need memory the first time only, so the second cannot fail.
        unsafe {
            let lent = key::set(key, value.cast()).then(|| Lent(key))?;
            let block = allocate(size_of::<T>()).cast::<T>();
            if !block.is_null() {
                block.write(value.read());
                value = block;
                key::set(key, block.cast());
                std::mem::forget(lent);
            }
            Some(work(&*value))
        }
    }

    /// No thread waits for another here, which the child of a fork could do for ever.
    fn key(&self) -> Option<usize> {
        let known = self.key.load(Ordering::Acquire);
        if known != NO_KEY {
            return Some(known);
        }
        let created = key::create()?;
        let raced = self.key.compare_exchange(NO_KEY, created, Ordering::AcqRel, Ordering::Acquire).err();
        // SAFETY: another thread's key won, so nothing has seen this one.
        Some(raced.inspect(|_| unsafe { key::delete(created) }).unwrap_or(created))
    }
}

#[cfg(keyed_thread_state)]
#[inline]
pub fn thread_number() -> usize {
    // Fibonacci hashing, since threads' addresses differ only in their middle bits.
    ((key::this_thread() as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 48) as usize
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn each_thread_keeps_its_own_value() {
        let counter = PerThread::new(|| Cell::new(5));
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    assert_eq!(counter.peek(Cell::get), None);
                    (5..9)
                        .for_each(|old| assert_eq!(counter.with(|value| value.replace(old + 1)), Some(old)));
                    assert_eq!(counter.peek(Cell::get), Some(9));
                });
            }
        });
    }

    #[test]
    fn without_memory_a_value_lasts_for_the_calls_inside_one() {
        let counter = PerThread::new(|| Cell::new(5));
        let seen_inside = counter.with_new(
            |_| null_mut(),
            |value| {
                value.set(6);
                counter.with(Cell::get)
            },
        );
        assert_eq!(seen_inside, Some(Some(6)));
        assert_eq!(counter.peek(Cell::get), None);
        assert_eq!(counter.with(Cell::get), Some(5));
    }
}
