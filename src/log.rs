//! Messages for the host: the log callback, and each thread's latest failure.

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::fmt;
use std::io::{Cursor, Write};

use crate::sync::Mutex;

/// How serious a logged message is.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LogLevel {
    /// The call succeeded, but did something that is often a mistake.
    Warning = 1,
    /// The call failed; the message is also that of `tc_get_last_error`.
    Error = 2,
}

pub type LogFn = unsafe extern "C" fn(context: *mut c_void, level: LogLevel, message: *const c_char);

#[derive(Clone, Copy)]
struct Sink {
    callback: LogFn,
    context: *mut c_void,
}

// SAFETY: `set_callback`'s caller promised that any thread may use it.
unsafe impl Send for Sink {}

/// NUL-terminated. Its size is fixed, so that it works when memory has run out, and needs no destructor.
type Message = [u8; 2048];

static SINK: Mutex<Option<Sink>> = Mutex::new(None);

thread_local! {
    static LAST_ERROR: Cell<Message> = const { Cell::new([0; _]) };
    static NUM_FAILURES: Cell<u64> = const { Cell::new(0) };
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// # Safety
/// Any thread may call `callback` with `context` until it is replaced and the calls then running have ended.
pub unsafe fn set_callback(callback: Option<LogFn>, context: *mut c_void) {
    *SINK.lock() = callback.map(|callback| Sink { callback, context });
}

fn compose(text: fmt::Arguments) -> Message {
    let mut message: Message = [0; _];
    let room = message.len() - 1;
    if Cursor::new(&mut message[..room]).write_fmt(text).is_err() {
        let whole_characters = message[..room].utf8_chunks().next().map_or(0, |chunk| chunk.valid().len());
        message[whole_characters] = 0;
    }
    message
}

/// Calls made by the callback itself are not logged, or one that fails would never return.
fn emit(level: LogLevel, message: &Message) {
    let sink = *SINK.lock();
    if let Some(sink) = sink
        && !IN_CALLBACK.replace(true)
    {
        // SAFETY: the promise made to `set_callback`.
        unsafe { (sink.callback)(sink.context, level, message.as_ptr().cast()) };
        IN_CALLBACK.set(false);
    }
}

/// The caller holds no lock, since the callback may call the library.
#[cold]
pub fn warn(text: fmt::Arguments) {
    emit(LogLevel::Warning, &compose(text));
}

#[cold]
pub fn record_failure(text: fmt::Arguments) {
    let message = compose(text);
    NUM_FAILURES.set(NUM_FAILURES.get() + 1);
    LAST_ERROR.set(message);
    emit(LogLevel::Error, &message);
    // Again, in case a call made by the callback failed too.
    LAST_ERROR.set(message);
}

/// How many calls have failed on this thread.
pub fn num_failures() -> u64 {
    NUM_FAILURES.get()
}

/// Valid for as long as this thread lives.
pub fn last_error() -> *const c_char {
    LAST_ERROR.with(|message| message.as_ptr().cast_const().cast())
}
