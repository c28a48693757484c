//! Which operand of a call is at fault.

use std::fmt;

use crate::error::{Error, Failure, Status};
use crate::fallible::OutOfMemory;

pub(super) const INPUTS: &str = "inputs";
pub(super) const OUTPUTS: &str = "outputs";

pub(super) type Result<T, E = OperandError> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct OperandError {
    /// The list and the position, if one operand alone is at fault.
    operand: Option<(&'static str, usize)>,
    pub error: Error,
}

#[inline(always)]
pub(super) fn blame(list: &'static str, position: usize) -> impl Fn(Error) -> OperandError {
    move |error| OperandError { operand: Some((list, position)), error }
}

impl From<Error> for OperandError {
    #[cold]
    fn from(error: Error) -> Self {
        Self { operand: None, error }
    }
}

impl From<OutOfMemory> for OperandError {
    fn from(error: OutOfMemory) -> Self {
        Error::from(error).into()
    }
}

impl fmt::Display for OperandError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((list, position)) = self.operand {
            write!(formatter, "{list}[{position}]: ")?;
        }
        self.error.fmt(formatter)
    }
}

impl Failure for OperandError {
    fn status(&self) -> Status {
        self.error.status()
    }
}
