//! Which operand of a call is at fault.

use std::fmt;

use crate::error::{Error, Failure, IndexingError, Status};
use crate::fallible::OutOfMemory;
use crate::operators::OperatorType;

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

/// For an error from selecting an operator of this type, or from finding its shapes.
#[cold]
#[inline(never)]
pub(super) fn refusal(kind: OperatorType, error: &Error) -> OperandError {
    use OperatorType::*;
    let operand = match (error, kind) {
        (Error::Input(error), _) => Some((INPUTS, error.position)),
        (&Error::CategoryDropped { position, .. }, _) => Some((OUTPUTS, position)),
        (Error::WrongDatatype { .. }, Quantize) => Some((OUTPUTS, 0)),
        // These two look for a kernel of the promoted datatype, which may be neither input's.
        (Error::NoKernel { .. }, Binary | AddScaled) => None,
        (Error::NoKernel { .. }, _) => Some((INPUTS, 0)),
        (Error::NoPromotion(..), Where) | (Error::Indexing(IndexingError::IndicesShape { .. }), Scatter) => {
            Some((INPUTS, 2))
        }
        (
            Error::NoPromotion(..)
            | Error::Indexing(IndexingError::IndicesShape { .. } | IndexingError::ValuesDatatype { .. }),
            _,
        ) => Some((INPUTS, 1)),
        _ => None,
    };
    OperandError { operand, error: error.clone() }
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
