//! Why a call on lists failed, and at which entry of which list.

use std::fmt;

use super::list::ListName;
use crate::datatype::{Datatype, Scalar};
use crate::error::{Error, Failure, Status, Values};
use crate::fallible::OutOfMemory;

pub type Result<T, E = ForeachError> = std::result::Result<T, E>;

/// One item of a list.
#[derive(Debug, Clone, Copy)]
pub struct Place(pub ListName, pub usize);

impl Place {
    #[cold]
    pub fn blame(self, error: Error) -> ForeachError {
        ForeachError::At(self, error)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}[{}]", self.0, self.1)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ForeachError {
    #[error(transparent)]
    Call(#[from] Error),
    #[error("{0}: {1}")]
    InList(ListName, Error),
    #[error("{0}: {1}")]
    At(Place, Error),

    // Lists
    #[error("num_lists is 0, but at least one list is needed")]
    NoLists,
    #[error("{0} is empty, but a list needs at least one tensor")]
    EmptyList(ListName),
    #[error("{list} has {length} tensors, but {first} has {first_length}")]
    UnequalLengths { list: ListName, length: usize, first: ListName, first_length: usize },
    #[error("{place} has shape [{dims}], but {first} has [{first_dims}]")]
    UnequalShapes { place: Place, dims: Values, first: Place, first_dims: Values },
    #[error("{place} is {datatype}, but {first} is {first_datatype} and TC_FLAG_MIXED_DATATYPES is not set")]
    MixedDatatypes { place: Place, datatype: Datatype, first: Place, first_datatype: Datatype },
    #[error("{written} is written, and its byte range meets that of {other}")]
    Overlap { written: Place, other: Place },
    #[error("{output} must be resized, but it is the same tensor as {other}")]
    ResizedTwin { output: Place, other: Place },

    // Scalars and options
    #[error("{name} has {count} values, but it needs one, or one for each of the {length} tensors")]
    ScalarCount { name: &'static str, count: usize, length: usize },
    #[error("{place} is {scalar}, but the tensors of entry {index} meet in {datatype}, a lower category")]
    ScalarCategory { place: Place, scalar: Scalar, index: usize, datatype: Datatype },
    #[error("{name} is {value:?}, but must be {expected}")]
    BadOption { name: &'static str, value: f64, expected: &'static str },
    #[error("{name} is {value:?}, which overflows {datatype}, in which entry {index} is computed")]
    OverflowingOption { name: &'static str, value: f64, datatype: Datatype, index: usize },
    #[error("steps has {count} values, but there are {length} parameters")]
    StepCount { count: usize, length: usize },
    #[error("steps[{index}] is {step}, but must be at least 0 and below INT64_MAX")]
    BadStep { index: usize, step: i64 },
    #[error("{place} is {datatype}, which does not go with a parameter of {parameter}")]
    UnlikeParameter { place: Place, datatype: Datatype, parameter: Datatype },
    #[error("norms_out has room for {count} norms, but there are {length} tensors")]
    TooFewNorms { count: usize, length: usize },

    // Plans
    #[error("written_lists {mask:#x} has a bit past the plan's {num_lists} lists")]
    WrittenMask { mask: u32, num_lists: usize },
    #[error("{name} is list {list}, but the plan has {num_lists} lists")]
    NoSuchList { name: ListName, list: usize, num_lists: usize },
    #[error("{name} is list {list}, which the plan's written_lists leaves out")]
    NotWritten { name: ListName, list: usize },
    #[error("{name} and {other} are both list {list}, and both are written")]
    WrittenTwice { name: ListName, other: ListName, list: usize },
    #[error("{0} was deleted, or given another layout or storage, after the plan was made")]
    StalePlan(Place),
    #[error("the kernel returned {} for entry {index}", Status::describe(*value))]
    KernelFailed { value: u32, index: usize },
}

impl ForeachError {
    pub(super) fn check_option(
        name: &'static str,
        value: f64,
        holds: bool,
        expected: &'static str,
    ) -> Result<()> {
        if holds { Ok(()) } else { Err(Self::BadOption { name, value, expected }) }
    }
}

impl From<OutOfMemory> for ForeachError {
    fn from(error: OutOfMemory) -> Self {
        Self::Call(error.into())
    }
}

impl Failure for ForeachError {
    fn status(&self) -> Status {
        match self {
            Self::Call(error) | Self::InList(_, error) | Self::At(_, error) => error.status(),
            Self::StalePlan(_) => Status::InvalidState,
            Self::KernelFailed { value, .. } => Status::after_callback(*value),
            _ => Status::InvalidParameter,
        }
    }
}
