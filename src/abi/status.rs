//! What a call reports.

/// The outcome of a call. The values are XNNPACK's, so a runtime that has `enum xnn_status` can cast.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::FromRepr)]
pub enum Status {
    Success = 0,
    /// An argument is wrong.
    InvalidParameter = 2,
    /// The arguments are right, but an object does not allow the call, or not now.
    InvalidState = 3,
    /// The request makes sense, but is past what the library does.
    UnsupportedParameter = 4,
    OutOfMemory = 6,
    /// Not a failure: the new shapes are in place, and need more memory than they have.
    ReallocationRequired = 7,
    /// A caught panic: always a bug in the library.
    InternalError = 100,
}

/// How serious a logged message is.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LogLevel {
    /// The call succeeded, but did something that is often a mistake.
    Warning = 1,
    /// The call failed; the message is also that of `tc_get_last_error`.
    Error = 2,
}
