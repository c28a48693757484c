//! Sleeping on a word, with Linux's own call. It needs no memory and no lock that a fork could leave held,
//! and a thread cannot be cancelled in it.

use std::sync::atomic::AtomicU32;
use std::time::Duration;

/// Sleeps until `wake_all`, for at most `limit`, which is under a second. It may also return for no reason.
pub fn sleep_if_equal(word: &AtomicU32, value: u32, limit: Duration) {
    futex(word, libc::FUTEX_WAIT, value, limit);
}

pub fn wake_all(word: &AtomicU32) {
    futex(word, libc::FUTEX_WAKE, i32::MAX as u32, Duration::ZERO);
}

fn futex(word: &AtomicU32, operation: i32, value: u32, limit: Duration) {
    // The call's own form of a time, whatever the width of the C library's.
    let limit: [libc::c_long; 2] = [0, limit.subsec_nanos() as _];
    let operation = operation | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the kernel only reads the word and the limit.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, value, limit.as_ptr()) };
}
