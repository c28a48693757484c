//! Why a call on a graph failed, and at which node or value.

use super::custom::CallbackFailure;
use super::text::Label;
use crate::datatype::Datatype;
use crate::error::{Error, Failure, Status, Values};
use crate::fallible::OutOfMemory;

pub type Result<T, E = GraphError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum GraphError {
    #[error(transparent)]
    General(#[from] Error),
    #[error("{0}: {1}")]
    At(Label, Error),

    // Definitions
    #[error("{id} is not the id of a value: the graph has {count}")]
    UnknownId { id: u32, count: usize },
    #[error("flags makes the value both an external input and an external output")]
    InputAndOutput,
    #[error("{0} is {1}, but must be {2}")]
    WrongKind(Label, &'static str, &'static str),
    #[error("{0} is already the output of {1}")]
    TwoProducers(Label, Label),
    #[error("{0} is among the node's outputs twice")]
    RepeatedOutput(Label),
    #[error("{0} is the output of no node")]
    NoProducer(Label),
    #[error("{0} is in a cycle: its input, {1}, depends on its output")]
    Cycle(Label, Label),
    #[error("{node} needs one datatype, but {input} is {found} and {output} is {expected}")]
    DatatypeMismatch { node: Label, input: Label, found: Datatype, output: Label, expected: Datatype },
    #[error("{0} cannot work on {1}, which is quantized: convert it to or from a float first")]
    Quantized(Label, Label),
    #[error("{0}: dim {1} is not a size, -1, or TC_DIM_OF_AXIS plus an axis")]
    BadDim(Label, i64),
    #[error("{0} needs an input and an output for TC_FLAG_IN_PLACE")]
    NothingInPlace(Label),

    // Runs
    #[error("another call is using this runtime")]
    Busy,
    #[error("{0} has no shape yet: call tc_reshape_external_value")]
    NoInputShape(Label),
    #[error("{0} has no shape: {1}")]
    NoShape(Label, &'static str),
    #[error("{0} is not the output of a slice node, or no output depends on it")]
    NoSlice(Label),
    #[error("the runtime has not been reshaped yet: call tc_reshape_runtime")]
    NeverReshaped,
    #[error("{0} has changed since the last reshape: call tc_reshape_runtime")]
    ReshapeOwed(Label),
    #[error("a setup is owed, for {0}: bind a buffer with tc_setup_runtime")]
    SetupOwedFor(Label),
    #[error("a setup is owed, for the workspace: call tc_setup_runtime")]
    SetupOwed,
    #[error("{0}: {1}")]
    Callback(Label, CallbackFailure),

    // Buffers
    #[error("{0} is bound twice in one call")]
    BoundTwice(Label),
    #[error("{value}, of shape [{dims}], needs {needed} bytes, but its buffer has {size}")]
    ShortBuffer { value: Label, dims: Values, needed: usize, size: usize },
    #[error("{value} has shape [{dims}], but was bound with strides ({strides})")]
    StaleStrides { value: Label, dims: Values, strides: Values },
    #[error("{0} are always contiguous, so strides must be NULL")]
    StridedParams(Label),
    #[error("the buffers of {0} and {1} overlap")]
    Overlap(Label, Label),
    #[error("the buffer of {0} overlaps the workspace")]
    OverlapsWorkspace(Label),
    #[error(
        "the workspace is in use: its storage is pinned by another runtime, a call, an export or a constant"
    )]
    WorkspaceBusy,
    #[error("the workspace's storage is read-only")]
    ReadOnlyWorkspace,
    #[error("the workspace: {0}")]
    Workspace(Error),
    #[error("{0}, of {1} bytes, takes the workspace past PTRDIFF_MAX")]
    WorkspaceTooLarge(Label, usize),
}

impl From<OutOfMemory> for GraphError {
    fn from(error: OutOfMemory) -> Self {
        Self::General(error.into())
    }
}

impl Failure for GraphError {
    fn status(&self) -> Status {
        use GraphError::*;
        match self {
            General(error) | At(_, error) | Workspace(error) => error.status(),
            Callback(_, failure) => failure.status(),
            Quantized(..) => Status::UnsupportedParameter,
            Busy | NoInputShape(_) | NoShape(..) | NeverReshaped | ReshapeOwed(_) | SetupOwedFor(_)
            | SetupOwed | WorkspaceBusy | ReadOnlyWorkspace => Status::InvalidState,
            _ => Status::InvalidParameter,
        }
    }
}
