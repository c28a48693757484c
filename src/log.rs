//! Messages for the host: the log callback, and each thread's latest failure.

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::fmt;
use std::io::{Cursor, Write};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

pub use crate::abi::LogLevel;
use crate::platform::{PerThread, per_thread, uncancelled};
use crate::sync::Mutex;

pub type LogFn = unsafe extern "C" fn(context: *mut c_void, level: LogLevel, message: *const c_char);

/// The callback and its context. A reader never waits for a writer, who may be missing after a fork:
/// the writer fills the pair that is not in use, and then counts a new version.
struct Sink {
    pairs: [[AtomicPtr<c_void>; 2]; 2],
    version: AtomicUsize,
    writing: Mutex<()>,
}

static SINK: Sink = Sink {
    pairs: [const { [const { AtomicPtr::new(null_mut()) }; _] }; _],
    version: AtomicUsize::new(0),
    writing: Mutex::new(()),
};

impl Sink {
    fn get(&self) -> Option<(LogFn, *mut c_void)> {
        loop {
            let version = self.version.load(Ordering::Acquire);
            let [callback, context] =
                self.pairs[version % 2].each_ref().map(|half| half.load(Ordering::Acquire));
            if self.version.load(Ordering::Relaxed) == version {
                // SAFETY: `set_callback` stored a `LogFn` or null.
                let callback = unsafe { std::mem::transmute::<*mut c_void, Option<LogFn>>(callback) };
                return Some((callback?, context));
            }
        }
    }
}

/// # Safety
/// Any thread may call `callback` with `context` until it is replaced and the calls then running have ended.
pub unsafe fn set_callback(callback: Option<LogFn>, context: *mut c_void) {
    let _writing = SINK.writing.lock();
    let version = SINK.version.load(Ordering::Relaxed).wrapping_add(1);
    let pair = &SINK.pairs[version % 2];
    pair[0].store(callback.map_or(null_mut(), |callback| callback as *mut c_void), Ordering::Release);
    pair[1].store(context, Ordering::Release);
    SINK.version.store(version, Ordering::Release);
}

/// NUL-terminated. Its size is fixed, so that it works when memory has run out, and needs no destructor.
pub type Message = [u8; 2048];

struct Journal {
    last_error: Cell<Message>,
    num_failures: Cell<u64>,
    in_callback: Cell<bool>,
}

static JOURNAL: PerThread<Journal> = per_thread!(
    Journal,
    Journal { last_error: Cell::new([0; _]), num_failures: Cell::new(0), in_callback: Cell::new(false) }
);

pub fn compose(text: fmt::Arguments) -> Message {
    let mut message: Message = [0; _];
    let room = message.len() - 1;
    if Cursor::new(&mut message[..room]).write_fmt(text).is_err() {
        let whole_characters = message[..room].utf8_chunks().next().map_or(0, |chunk| chunk.valid().len());
        message[whole_characters] = 0;
    }
    message
}

impl Journal {
    /// Calls made by the callback itself are not logged, or one that fails would never return.
    fn emit(&self, level: LogLevel, message: &Message) {
        if let Some((callback, context)) = SINK.get()
            && !self.in_callback.replace(true)
        {
            // SAFETY: the promise made to `set_callback`.
            uncancelled(|| unsafe { callback(context, level, message.as_ptr().cast()) });
            self.in_callback.set(false);
        }
    }
}

/// The caller holds no lock, since the callback may call the library.
#[cold]
pub fn warn(text: fmt::Arguments) {
    if SINK.get().is_some() {
        JOURNAL.with(|journal| journal.emit(LogLevel::Warning, &compose(text)));
    }
}

#[cold]
pub fn record_failure(text: fmt::Arguments) {
    let message = compose(text);
    JOURNAL.with(|journal| {
        journal.num_failures.update(|count| count + 1);
        journal.last_error.set(message);
        journal.emit(LogLevel::Error, &message);
        // Again, in case a call made by the callback failed too.
        journal.last_error.set(message);
    });
}

/// How many calls have failed on this thread.
pub fn num_failures() -> u64 {
    JOURNAL.peek(|journal| journal.num_failures.get()).unwrap_or(0)
}

pub fn last_message() -> Message {
    JOURNAL.peek(|journal| journal.last_error.get()).unwrap_or([0; _])
}

/// Valid for as long as this thread lives.
pub fn last_error() -> *const c_char {
    JOURNAL.peek(|journal| journal.last_error.as_ptr().cast_const().cast()).unwrap_or(c"".as_ptr())
}
