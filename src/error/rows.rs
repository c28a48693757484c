//! Why a reduction, a softmax or a norm was refused.

use super::{Failure, Status, Values};
use crate::datatype::Scalar;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum RowsError {
    #[error("there is no {operator} of no elements: axis {axis} of shape [{dims}] is empty")]
    NoElements { operator: &'static str, axis: usize, dims: Values },
    #[error("the {name} is {value}, but must be real")]
    ComplexParam { name: &'static str, value: Scalar },
}

impl Failure for RowsError {
    fn status(&self) -> Status {
        Status::InvalidParameter
    }
}
