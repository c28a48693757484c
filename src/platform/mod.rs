//! All that differs between operating systems: threads, pages, each thread's state, the floating-point
//! mode and complex functions. Nothing here aborts when memory runs out, as parts of `std` do.

#[cfg(all(unix, not(target_os = "android")))]
mod cancellation;
pub mod complex;
mod float_mode;
pub mod pages;
#[cfg(target_os = "linux")]
mod quota;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(any(unix, windows)), path = "threadless.rs")]
mod system;

#[cfg_attr(unix, path = "bell_posix.rs")]
#[cfg_attr(not(unix), path = "bell_std.rs")]
mod bell;

#[cfg_attr(not(any(target_os = "linux", target_os = "android")), path = "futex_bells.rs")]
pub mod futex;
#[cfg(all(test, target_os = "linux"))]
mod futex_bells;
#[cfg(any(windows, test))]
mod groups;

// build.rs says where `thread_local!` allocates.
#[cfg(any(keyed_thread_state, all(test, unix)))]
mod keyed;
#[cfg(not(keyed_thread_state))]
mod native;

pub use bell::Bell;
pub use float_mode::FloatMode;
#[cfg(keyed_thread_state)]
pub(crate) use keyed::{PerThread, per_thread, thread_number};
#[cfg(not(keyed_thread_state))]
pub(crate) use native::{PerThread, per_thread, thread_number};
pub use system::{Thread, num_cores, process_id, with_variable};

/// Keeps a `pthread_cancel` pending while `work` runs. Whatever may reach a cancellation point runs in
/// here: files, sleeps and the host's callbacks.
#[inline]
pub fn uncancelled<T>(work: impl FnOnce() -> T) -> T {
    uncancelled_if(true, work)
}

/// For work that seldom has callbacks, since a deferral costs two atomic operations.
#[inline(always)]
pub fn uncancelled_if<T>(_is_needed: bool, work: impl FnOnce() -> T) -> T {
    #[cfg(all(unix, not(target_os = "android")))]
    let _deferral = _is_needed.then(cancellation::Deferral::begin);
    work()
}

/// What a `Thread` does.
pub trait Runnable: Sync {
    fn run(&self);
}

/// A host's tasks run on the library's threads too, and musl would give them only 128 KB.
#[cfg(any(unix, windows))]
const MIN_STACK_SIZE: usize = 1 << 20;
