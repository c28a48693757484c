//! Why an operator that indexes, sorts, pads or quantizes was refused.

use super::{Failure, Status, Values};
use crate::datatype::Datatype;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum IndexingError {
    #[error(
        "index {index}, at [{position}] of inputs[{input}], is out of range for axis {axis} of shape [{dims}]{}",
        if *lacks_flag { " without TC_FLAG_NEGATIVE_INDICES" } else { "" }
    )]
    IndexOutOfRange {
        index: i64,
        position: Values,
        input: usize,
        axis: usize,
        dims: Values,
        lacks_flag: bool,
    },
    #[error("inputs[{input}] of {operator} is {found}, but {role} must be {expected}")]
    InputDatatype {
        operator: &'static str,
        input: usize,
        found: Datatype,
        role: &'static str,
        expected: &'static str,
    },
    #[error("the values of {operator} are {values}, but must have x's datatype, {x}")]
    ValuesDatatype { operator: &'static str, values: Datatype, x: Datatype },
    #[error("{count} index arrays from axis {axis} on are too many for shape [{dims}]")]
    TooManyIndexArrays { count: usize, axis: usize, dims: Values },
    #[error("indices of shape [{indices}] do not suit {role}, of shape [{dims}]: {reason}")]
    IndicesShape { indices: Values, role: &'static str, dims: Values, reason: &'static str },
    #[error("k is {k}, but axis {axis} of shape [{dims}] has fewer elements")]
    KPastDim { k: i64, axis: usize, dims: Values },
    #[error("axis {axis} of shape [{dims}] cannot be padded by {before} before and {after} after: {reason}")]
    NoPadding { axis: usize, dims: Values, before: i64, after: i64, reason: &'static str },
    #[error("the levels from {least} to {greatest} are not a range that {datatype} holds")]
    Levels { least: i64, greatest: i64, datatype: Datatype },
}

impl Failure for IndexingError {
    fn status(&self) -> Status {
        Status::InvalidParameter
    }
}
