//! Statuses, messages, flags and facts about the library.

use std::ffi::{c_char, c_void};

use super::convert::{Raw, c_enum};
use crate::error::Status;
use crate::log::{self, LogLevel};
use crate::operators::Flag;

/// Wrapping bytes, where the function lists it: writes and growth are invalid_state.
pub const TC_FLAG_READ_ONLY: u32 = 0x01;
/// Making a storage: growth is invalid_state.
pub const TC_FLAG_FIXED_STORAGE: u32 = 0x02;
/// Making a tensor: a new shape is invalid_state. Views do not inherit it.
pub const TC_FLAG_STATIC_SHAPE: u32 = 0x04;
/// Calls that may resize an output: resizing one that has elements is invalid_parameter.
pub const TC_FLAG_STRICT_OUTPUT: u32 = 0x08;
/// Foreach: lists may mix datatypes.
pub const TC_FLAG_MIXED_DATATYPES: u32 = 0x10;
/// Defining a value: the caller gives its shape and its data.
pub const TC_FLAG_EXTERNAL_INPUT: u32 = 0x20;
/// Defining a value: it is written to the caller's buffer.
pub const TC_FLAG_EXTERNAL_OUTPUT: u32 = 0x40;
/// Planner and runtime: search for a smaller arena, within a fixed number of steps.
pub const TC_FLAG_THOROUGH: u32 = 0x80;
/// `tc_define_custom`: the node takes inputs with any strides, 0 included.
pub const TC_FLAG_STRIDED_INPUTS: u32 = 0x100;
/// `tc_define_custom`: the node is right even when its first output lies over its first input.
pub const TC_FLAG_IN_PLACE: u32 = 0x200;
/// The operator reduce: the reduced dims become 1.
pub const TC_FLAG_KEEP_DIMS: u32 = 0x400;
/// Operators that take indices: those from -dim to -1 count from the end. Otherwise they are refused.
pub const TC_FLAG_NEGATIVE_INDICES: u32 = 0x800;
/// The operators index_put and scatter: add instead of replacing.
pub const TC_FLAG_ACCUMULATE: u32 = 0x1000;
/// The operator top_k: the smallest, ascending.
pub const TC_FLAG_SMALLEST: u32 = 0x2000;
/// The operator quantize: `x * (1 / scale)`, as PyTorch has it. Otherwise it divides, as ONNX does.
pub const TC_FLAG_RECIPROCAL_SCALE: u32 = 0x4000;
const _: () = assert!(
    TC_FLAG_KEEP_DIMS == Flag::KeepDims as u32
        && TC_FLAG_NEGATIVE_INDICES == Flag::NegativeIndices as u32
        && TC_FLAG_ACCUMULATE == Flag::Accumulate as u32
        && TC_FLAG_SMALLEST == Flag::Smallest as u32
        && TC_FLAG_RECIPROCAL_SCALE == Flag::ReciprocalScale as u32
);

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
