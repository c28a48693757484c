//! Linux, Android, Apple's systems and the other POSIX ones.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use super::{MIN_STACK_SIZE, Runnable, uncancelled};

/// Signals that a thread's own instruction raises. Blocked, they kill the process without running the
/// host's handler, which may be a crash reporter or may map the page and go on.
const FAULTS: [i32; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGSYS];

pub struct Thread(libc::pthread_t);

// SAFETY: any thread may join another, though some systems name threads by pointers.
unsafe impl Send for Thread {}
// SAFETY: a shared reference allows nothing.
unsafe impl Sync for Thread {}

impl Thread {
    /// The thread starts with signals blocked, so that those sent to the process reach the host's
    /// threads. The error is the system's number.
    ///
    /// # Safety
    /// `work` outlives the thread.
    pub unsafe fn spawn<T: Runnable>(work: &T) -> Result<Self, i32> {
        extern "C" fn main<T: Runnable>(work: *mut c_void) -> *mut c_void {
            // SAFETY: the promise made to `spawn`.
            unsafe { &*work.cast::<T>() }.run();
            null_mut()
        }
        let (mut all, mut previous) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let (mut attributes, mut thread) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let (attributes, work) = (attributes.as_mut_ptr(), std::ptr::from_ref(work).cast_mut().cast());
        // SAFETY: each of the four values is written by one call before a later one reads it.
        unsafe {
            match libc::pthread_attr_init(attributes) {
                0 => {}
                errno => return Err(errno),
            }
            let mut stack_size = 0;
            libc::pthread_attr_getstacksize(attributes, &mut stack_size);
            if stack_size < MIN_STACK_SIZE {
                libc::pthread_attr_setstacksize(attributes, MIN_STACK_SIZE);
            }
            libc::sigfillset(all.as_mut_ptr());
            for signal in FAULTS {
                libc::sigdelset(all.as_mut_ptr(), signal);
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), previous.as_mut_ptr());
            let errno = libc::pthread_create(thread.as_mut_ptr(), attributes, main::<T>, work);
            libc::pthread_sigmask(libc::SIG_SETMASK, previous.as_ptr(), null_mut());
            libc::pthread_attr_destroy(attributes);
            if errno == 0 { Ok(Self(thread.assume_init())) } else { Err(errno) }
        }
    }

    pub fn join(self) {
        // SAFETY: the thread was started by `spawn` and is joined once.
        uncancelled(|| unsafe { libc::pthread_join(self.0, null_mut()) });
    }
}

/// Differs in the child of a fork.
pub fn process_id() -> u32 {
    std::process::id()
}

/// How many threads this one's affinity and CPU quota let run at once.
pub fn num_cores() -> usize {
    // SAFETY: sysconf has no preconditions.
    let online = || unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize;
    #[cfg(target_os = "linux")]
    let quota = uncancelled(super::quota::cores);
    #[cfg(not(target_os = "linux"))]
    let quota = None;
    allowed_cores().unwrap_or_else(online).min(quota.unwrap_or(usize::MAX))
}

fn allowed_cores() -> Option<usize> {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    {
        let mut allowed = [0u64; 128];
        // SAFETY: the call is given the set's true size.
        if unsafe { libc::sched_getaffinity(0, size_of_val(&allowed), allowed.as_mut_ptr().cast()) } == 0 {
            return Some(allowed.iter().map(|word| word.count_ones() as usize).sum());
        }
    }
    None
}

/// Lends out an environment variable's value. Unlike `std::env`, it does not allocate.
pub fn with_variable<T>(name: &CStr, read: impl FnOnce(Option<&CStr>) -> T) -> T {
    // SAFETY: `getenv` returns NULL or a C string.
    read(unsafe {
        let value = libc::getenv(name.as_ptr());
        (!value.is_null()).then(|| CStr::from_ptr(value))
    })
}

/// A pointer for each thread, null at first, to a block that the system frees when the thread ends.
/// No code of the library's runs then, so it may have been unloaded.
#[cfg(any(keyed_thread_state, test))]
pub mod key {
    use std::ffi::c_void;

    pub fn create() -> Option<usize> {
        let mut key = 0;
        // SAFETY: `free` suits what `allocate` returns.
        (unsafe { libc::pthread_key_create(&mut key, Some(libc::free)) } == 0).then_some(key as usize)
    }

    /// # Safety
    /// `key` came from `create` and is not used again.
    pub unsafe fn delete(key: usize) {
        // SAFETY: the caller's promise.
        unsafe { libc::pthread_key_delete(key as _) };
    }

    /// # Safety
    /// `key` came from `create`.
    pub unsafe fn get(key: usize) -> *mut c_void {
        // SAFETY: the caller's promise.
        unsafe { libc::pthread_getspecific(key as _) }
    }

    /// # Safety
    /// `key` came from `create`. When the thread ends, the value is null or came from `allocate`.
    pub unsafe fn set(key: usize, value: *mut c_void) -> bool {
        // SAFETY: the caller's promise.
        unsafe { libc::pthread_setspecific(key as _, value) == 0 }
    }

    /// Aligned to 8 bytes, or null.
    pub fn allocate(size: usize) -> *mut c_void {
        // SAFETY: malloc has no preconditions.
        unsafe { libc::malloc(size) }
    }

    #[cfg(keyed_thread_state)]
    pub fn this_thread() -> usize {
        // SAFETY: pthread_self has no preconditions.
        unsafe { libc::pthread_self() as usize }
    }
}
