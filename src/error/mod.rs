//! Why a call failed: a status for programs, and the offending values for people.
//!
//! An error is worded where it happens, out of line, into a draft of the thread's own. A `Result` carries one byte.

mod common;
mod draft;

use std::ffi::CStr;
use std::fmt;

pub use common::flag_names;
pub use draft::{Error, cold};

pub use crate::abi::Status;

impl Status {
    pub fn name(self) -> &'static CStr {
        match self {
            Self::Success => c"success",
            Self::InvalidParameter => c"invalid_parameter",
            Self::InvalidState => c"invalid_state",
            Self::UnsupportedParameter => c"unsupported_parameter",
            Self::OutOfMemory => c"out_of_memory",
            Self::ReallocationRequired => c"reallocation_required",
            Self::InternalError => c"internal_error",
        }
    }

    /// What a callback returned, which may be any number, as a message gives it.
    pub fn describe(value: u32) -> impl fmt::Display {
        fmt::from_fn(move |formatter| match Self::from_repr(value).map(|status| status.name().to_str()) {
            Some(Ok(name)) => formatter.write_str(name),
            _ => write!(formatter, "status {value}"),
        })
    }

    /// Of a call that a callback ended by returning `value`. The work is not done, so this is always a failure.
    pub fn after_callback(value: u32) -> Self {
        let is_failure = |status: &Self| !matches!(status, Self::Success | Self::ReallocationRequired);
        Self::from_repr(value).filter(is_failure).unwrap_or(Self::InvalidState)
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Dims or strides in a message, without brackets.
pub struct Values<'a>(pub &'a [i64]);

impl fmt::Display for Values<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, value) in self.0.iter().enumerate() {
            write!(formatter, "{}{value}", if position == 0 { "" } else { ", " })?;
        }
        Ok(())
    }
}

/// An `Error` with a status and a message. It costs a few hundred ns, so no call that succeeds should make one.
macro_rules! refusal {
    ($status:expr, $($words:tt)*) => {
        $crate::error::cold(move || $crate::error::Error::new($status, format_args!($($words)*)))
    };
}

macro_rules! invalid {
    ($($words:tt)*) => { $crate::error::refusal!($crate::error::Status::InvalidParameter, $($words)*) };
}

macro_rules! unsupported {
    ($($words:tt)*) => { $crate::error::refusal!($crate::error::Status::UnsupportedParameter, $($words)*) };
}

macro_rules! bad_state {
    ($($words:tt)*) => { $crate::error::refusal!($crate::error::Status::InvalidState, $($words)*) };
}

/// `?` for a variable whose value is large: it is borrowed where it lies, and not moved.
macro_rules! lent {
    ($result:ident) => {
        match $result {
            Ok(ref value) => value,
            Err(error) => return Err(error),
        }
    };
}

pub(crate) use {bad_state, invalid, lent, refusal, unsupported};
