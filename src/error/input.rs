//! Why one input does not go with the others.

use super::{Error, Failure, Status, Values};
use crate::datatype::Datatype;

/// The text leaves out the position, which only the calls that take a list of inputs have a use for.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{mismatch}")]
pub struct InputError {
    pub position: usize,
    mismatch: Mismatch,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Mismatch {
    #[error("the {role} is {found}, but must be a real float")]
    NotFloat { role: &'static str, found: Datatype },
    #[error("the shape of the {role}, [{dims}], does not broadcast to [{to}]")]
    Expansion { role: &'static str, dims: Values, to: Values },
    #[error("{}", Error::NoPromotion(*.0, *.1))]
    Promotion(Datatype, Datatype),
    #[error("{}", Error::NoBroadcast(*.0, *.1))]
    Broadcast(Values, Values),
    #[error("{}", Error::NoConcatenation { first: *.0, other: *.1, axis: *.2 })]
    Concatenation(Values, Values, usize),
}

impl Mismatch {
    #[cold]
    pub fn at(self, position: usize) -> Error {
        InputError { position, mismatch: self }.into()
    }
}

impl Failure for InputError {
    fn status(&self) -> Status {
        match self.mismatch {
            Mismatch::Promotion(a, b) => Error::NoPromotion(a, b).status(),
            _ => Status::InvalidParameter,
        }
    }
}
