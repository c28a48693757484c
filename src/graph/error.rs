//! Why a call on a graph failed, and at which node or value.

use super::custom::CallbackFailure;
use super::text::{Excerpt, Label};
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
    /// With the node's inputs and their shapes.
    #[error("{0}: {1}{2}")]
    Node(Label, NodeError, Excerpt<640>),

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
    #[error("{0}: dim {1} is not a size, -1, TC_DIM_OF_AXIS plus an axis, or one of the graph's dims")]
    BadDim(Label, i64),
    #[error("{0} needs an input and an output for TC_FLAG_IN_PLACE")]
    NothingInPlace(Label),
    #[error("{0} is {1}, so {2}, which is {3}, cannot lie in its buffer")]
    StateDatatype(Label, Datatype, Label, Datatype),
    #[error("{0} is quantized, so it cannot be state")]
    QuantizedState(Label),
    #[error("{writer} overwrites {old} with {new}, but {other} must come first and depends on that write")]
    UnorderedState { writer: Label, old: Label, new: Label, other: Label },
    #[error("dim expression {number} is not of this graph, which has {count}")]
    UnknownExpression { number: u32, count: usize },
    #[error("{0} comes from arithmetic on the code of a dim, which is no number: use tc_define_dim")]
    AlteredCode(i64),
    #[error(
        "a dim takes add, subtract, multiply, minimum, maximum, floor_divide or floor_remainder, not {0}"
    )]
    NoDimOperator(&'static str),

    // Runs
    #[error("another call is using this runtime")]
    Busy,
    #[error("{0} has no shape yet: call tc_reshape_external_value")]
    NoInputShape(Label),
    #[error("{0} has no shape: {1}")]
    NoShape(Label, &'static str),
    #[error("{0} is not the output of a slice node, or no output depends on it")]
    NoSlice(Label),
    #[error("{0} cannot become a slice's bound after its definition: define the slice with it")]
    LateExpression(Label),
    #[error("{0} is not a dim that tc_define_integer gave for this graph")]
    NoInteger(i64),
    #[error("the plan has been reset: call tc_reshape_runtime")]
    PlanReset,
    #[error("the runtime has not been reshaped yet: call tc_reshape_runtime")]
    NeverReshaped,
    #[error("{0} has changed since the last reshape: call tc_reshape_runtime")]
    ReshapeOwed(Label),
    #[error("a setup is owed, for {0}: bind a buffer with tc_setup_runtime")]
    SetupOwedFor(Label),
    #[error("a setup is owed, for the workspace: call tc_setup_runtime")]
    SetupOwed,

    // Buffers
    #[error("{0} is bound twice in one call")]
    BoundTwice(Label),
    #[error("{0} is state, and has no buffer of its own: it lies in that of {1}")]
    BoundState(Label, Label),
    #[error("{value}, of shape [{dims}], needs {needed} bytes, but its buffer has {size}")]
    ShortBuffer { value: Label, dims: Values, needed: usize, size: usize },
    #[error("{value} has shape [{dims}], but was bound with strides ({strides})")]
    StaleStrides { value: Label, dims: Values, strides: Values },
    #[error("{0} are always contiguous, so strides must be NULL")]
    StridedParams(Label),
    #[error("the buffers of {0} and {1} overlap")]
    Overlap(Label, Label),
    #[error("the buffers of {0} and {1} may overlap: their strides are too entangled to rule it out")]
    Entangled(Label, Label),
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

/// Why a node could not be reshaped or run.
#[derive(Debug, thiserror::Error)]
pub enum NodeError {
    #[error(transparent)]
    General(#[from] Error),
    #[error("{0}: {1}")]
    At(Label, Error),
    #[error("{0}")]
    Callback(CallbackFailure),
    #[error("dim expression {number} has no result in 64 bits: it is the {op} of {a} and {b}")]
    NoResult { number: u32, op: &'static str, a: i64, b: i64 },
    #[error("dim expression {number} is {dim}, but a dim cannot be negative")]
    NegativeDim { number: u32, dim: i64 },
    #[error("bounds {start} and {end} are not in order within 0 to {dim}, the length of axis {axis}")]
    Bounds { start: i64, end: i64, axis: usize, dim: i64 },
    #[error("{new} would have shape [{to}], but it is state in the buffer of {old}, of shape [{from}]")]
    StateShape { new: Label, to: Values, old: Label, from: Values },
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
            Node(_, NodeError::General(error) | NodeError::At(_, error), _) => error.status(),
            Node(_, NodeError::Callback(failure), _) => failure.status(),
            Quantized(..) | QuantizedState(_) | NoDimOperator(_) | LateExpression(_) => {
                Status::UnsupportedParameter
            }
            Busy | NoInputShape(_) | NoShape(..) | NeverReshaped | PlanReset | ReshapeOwed(_)
            | SetupOwedFor(_) | SetupOwed | WorkspaceBusy | ReadOnlyWorkspace => Status::InvalidState,
            _ => Status::InvalidParameter,
        }
    }
}
