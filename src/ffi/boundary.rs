//! The one place where errors and panics become statuses.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Error, Result, Status};
use crate::log::record_failure;
use crate::platform::with_variable;

/// Runs an entry point's body.
#[inline(always)]
pub fn boundary(function: &'static str, body: impl FnOnce() -> Result<()>) -> Status {
    boundary_with(function, || body().map(|()| Status::Success))
}

/// `boundary` for a body with more than one way to succeed.
#[inline(always)]
pub fn boundary_with(function: &'static str, body: impl FnOnce() -> Result<Status>) -> Status {
    if !PANICS_ARE_SILENCED.load(Ordering::Relaxed) {
        silence_panics();
    }
    panic::catch_unwind(AssertUnwindSafe(|| match body() {
        Ok(status) => status,
        Err(failure) => report(function, failure),
    }))
    .unwrap_or_else(|payload| report_panic(function, &*payload))
}

/// Not a `Once`, whose waiters allocate on some systems, and wait for ever in the child of a fork.
static PANICS_ARE_SILENCED: AtomicBool = AtomicBool::new(false);

/// The hook is private to the library, which carries its own copy of Rust's runtime.
#[cold]
fn silence_panics() {
    if !PANICS_ARE_SILENCED.swap(true, Ordering::Relaxed)
        && with_variable(c"TENSORCORE_PRINT_PANICS", |value| value.is_none())
    {
        panic::set_hook(Box::new(|_| {}));
    }
}

#[cold]
fn report(function: &str, failure: Error) -> Status {
    record_failure(format_args!("{function}: {failure}"));
    failure.status()
}

#[cold]
fn report_panic(function: &str, payload: &(dyn Any + Send)) -> Status {
    let text =
        payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    record_failure(format_args!("{function}: a bug in tensorcore: {}", text.unwrap_or("a panic")));
    Status::InternalError
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_internal_error_with_its_message() {
        assert_eq!(boundary("tc_example", || panic!("index {}", 7)), Status::InternalError);
        // SAFETY: the last error is always NUL-terminated.
        let message = unsafe { std::ffi::CStr::from_ptr(crate::log::last_error()) };
        assert_eq!(message, c"tc_example: a bug in tensorcore: index 7");
    }
}
