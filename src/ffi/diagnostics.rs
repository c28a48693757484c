//! Statuses, messages and facts about the library.

use std::ffi::{c_char, c_void};

use super::convert::{Raw, c_enum};
use crate::error::Status;
use crate::log::{self, LogLevel};

c_enum!(Status, "tc_status");

/// Receives warnings and failures, on the thread of the call that caused them. `message` is valid
/// until it returns. It may call the library; those calls are not logged.
pub type tc_log_fn =
    Option<unsafe extern "C" fn(context: *mut c_void, level: LogLevel, message: *const c_char)>;

/// The status's name without its prefix, such as "invalid_parameter", or "unknown". A static string.
#[unsafe(no_mangle)]
pub extern "C" fn tc_status_name(status: Raw<Status>) -> *const c_char {
    status.decode().map_or(c"unknown", Status::name).as_ptr()
}

/// This thread's latest failure, naming the function and the offending values; "" before the first.
///
/// Never NULL. The library owns the text, which a success leaves alone and the next failure replaces.
#[unsafe(no_mangle)]
pub extern "C" fn tc_get_last_error() -> *const c_char {
    log::last_error()
}

/// Sends every thread's warnings and failures to `callback`. NULL, the default, discards them.
///
/// A call that is running on another thread may still reach the old callback and context.
///
/// Returns success.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_set_log_callback(callback: tc_log_fn, context: *mut c_void) -> Status {
    // SAFETY: the callback behaves as documented.
    unsafe { log::set_callback(callback, context) };
    Status::Success
}

/// The library's version, as "major.minor.patch". A static string.
#[unsafe(no_mangle)]
pub extern "C" fn tc_get_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The instruction set of the kernels: "avx512", "avx2", "neon" or "portable". A static string.
///
/// It is the best that the processor has, unless the variable TENSORCORE_ISA, which is read once,
/// names a lower one.
#[unsafe(no_mangle)]
pub extern "C" fn tc_get_isa() -> *const c_char {
    crate::kernels::isa().name().as_ptr()
}
