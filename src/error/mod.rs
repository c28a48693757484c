//! Why a call failed: a status for programs, and the offending values for people.

mod indexing;
mod input;
mod rows;

use std::ffi::CStr;
use std::fmt;

pub use indexing::IndexingError;
pub use input::{InputError, Mismatch};
pub use rows::RowsError;

use crate::datatype::{Datatype, Scalar};
use crate::fallible::OutOfMemory;
use crate::planner::PlanError;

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

/// An error that can be reported through the C interface. Layers that add a place to an `Error`,
/// such as a list's entry or a graph's node, implement it for their own type.
pub trait Failure: fmt::Display {
    fn status(&self) -> Status;
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Dims or strides, copied for a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Values {
    len: u8,
    values: [i64; 16],
}

impl From<&[i64]> for Values {
    #[cold]
    fn from(source: &[i64]) -> Self {
        let mut values = [0; _];
        let len = source.len().min(values.len());
        values[..len].copy_from_slice(&source[..len]);
        Self { len: len as u8, values }
    }
}

impl fmt::Display for Values {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, value) in self.values[..self.len.into()].iter().enumerate() {
            write!(formatter, "{}{value}", if position == 0 { "" } else { ", " })?;
        }
        Ok(())
    }
}

/// The least and the most of something that an operator takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Count(pub usize, pub usize);

impl fmt::Display for Count {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(least, most) = self;
        if least == most { write!(formatter, "{least}") } else { write!(formatter, "{least} to {most}") }
    }
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    // Arguments
    #[error("{name} is NULL")]
    NullPointer { name: &'static str },
    #[error("{name} at {address:#x} is not aligned to {alignment} bytes")]
    MisalignedPointer { name: &'static str, address: usize, alignment: usize },
    #[error("{name} cannot have {count} items")]
    ImpossibleCount { name: &'static str, count: usize },
    #[error("{value} is not a {name}")]
    UnknownValue { name: &'static str, value: u32 },
    #[error("flags {flags:#x} has {:#x}, which this function does not take", flags & !allowed)]
    UnknownFlags { flags: u32, allowed: u32 },
    #[error("{name} has struct_size {size}, but the least is {least}: set it to the struct's sizeof")]
    ShortStruct { name: &'static str, size: usize, least: usize },
    #[error(
        "{name} has struct_size {size} and sets a field that this version, which knows {known} bytes, lacks"
    )]
    UnknownField { name: &'static str, size: usize, known: usize },
    #[error("the field `reserved` is {0}, but must be 0 in this version of the library")]
    ReservedField(u32),
    #[error("{count} {what} are more than the limit of {limit}")]
    PastLimit { what: &'static str, count: usize, limit: usize },
    #[error(transparent)]
    OutOfMemory(#[from] OutOfMemory),

    // Handles
    #[error("a {expected} handle is NULL")]
    NullHandle { expected: &'static str },
    #[error("{handle:#x} is not a live {expected} handle: it was deleted, or never made")]
    StaleHandle { handle: u64, expected: &'static str },
    #[error("{handle:#x} is not a {expected} handle; it has the tag of a {found}")]
    WrongHandle { handle: u64, expected: &'static str, found: &'static str },
    #[error("all {limit} {kind} handles are in use")]
    TooManyHandles { kind: &'static str, limit: usize },

    // Datatypes
    #[error("{0} is only for graph values and value extents")]
    QuantizedDatatype(Datatype),
    #[error("{0} and {1} have no common datatype")]
    NoPromotion(Datatype, Datatype),
    #[error("{datatype} cannot hold {value}")]
    ScalarOutOfRange { value: Scalar, datatype: Datatype },

    // Shapes and layouts
    #[error("shape [{0}] has a negative dim")]
    NegativeDim(Values),
    #[error("the product of the non-zero dims of [{0}] passes PTRDIFF_MAX")]
    TooManyElements(Values),
    #[error("shape [{dims}] of {datatype} needs more than PTRDIFF_MAX bytes")]
    TooManyBytes { dims: Values, datatype: Datatype },
    #[error("strides ({0}) has a negative stride")]
    NegativeStride(Values),
    #[error("offset {0} is negative")]
    NegativeOffset(i64),
    #[error("shape [{dims}], strides ({strides}) and offset {offset} reach past PTRDIFF_MAX")]
    LayoutTooLarge { dims: Values, strides: Values, offset: i64 },
    #[error("shapes [{0}] and [{1}] do not broadcast")]
    NoBroadcast(Values, Values),
    #[error("shape [{from}] does not broadcast to [{to}]")]
    NoExpansion { from: Values, to: Values },
    #[error("axis {axis} is out of range for {rank} dims")]
    AxisOutOfRange { axis: i64, rank: usize },
    #[error("index {index} is out of range for axis {axis} of shape [{dims}]")]
    IndexOutOfRange { index: i64, axis: usize, dims: Values },
    #[error("axes [{axes}] are not a permutation of {rank} dims")]
    NotAPermutation { axes: Values, rank: usize },
    #[error("step {0} is not positive")]
    StepNotPositive(i64),
    #[error("shape [{from}] cannot be reshaped to [{to}]: {reason}")]
    NoReshape { from: Values, to: Values, reason: &'static str },
    #[error("shape [{dims}] with strides ({strides}) cannot be viewed as [{to}] without a copy")]
    ReshapeNeedsCopy { dims: Values, strides: Values, to: Values },
    #[error("memory format {format} needs {needed} dims, but the shape is [{dims}]")]
    FormatRank { format: &'static str, needed: usize, dims: Values },
    #[error("memory format preserve needs a tensor whose dim order it can keep")]
    NothingToPreserve,
    #[error("num_inputs is 0, but at least one input is needed")]
    NoInputs,
    #[error("shape [{dims}] has fewer than {num_nonbatch_dims} dims, which is num_nonbatch_dims")]
    NonbatchDims { dims: Values, num_nonbatch_dims: usize },

    // Shape rules
    #[error("axis {axis} of the result would have {dim} elements")]
    ImpossibleDim { axis: usize, dim: i128 },
    #[error("axes [{axes}] name axis {axis} twice")]
    RepeatedAxis { axes: Values, axis: usize },
    #[error("shapes [{a}] and [{b}] cannot be multiplied: {reason}")]
    NoMatmul { a: Values, b: Values, reason: &'static str },
    #[error("there are no shapes to concatenate")]
    NoShapes,
    #[error("shapes [{first}] and [{other}] cannot be concatenated: they may differ only on axis {axis}")]
    NoConcatenation { first: Values, other: Values, axis: usize },
    #[error("shape [{dims}] cannot be padded by [{before}] before and [{after}] after: {reason}")]
    NoPadding { dims: Values, before: Values, after: Values, reason: &'static str },
    #[error("input [{input}], weight [{weight}] and groups {groups} make no convolution: {reason}")]
    NoConvolution { input: Values, weight: Values, groups: i64, reason: &'static str },
    #[error("input [{input}] cannot be pooled with window [{kernel}]: {reason}")]
    NoPooling { input: Values, kernel: Values, reason: &'static str },
    #[error("{name}[{index}] is {value}, but {rule}")]
    WindowOption { name: &'static str, index: usize, value: i64, rule: &'static str },
    #[error("on axis {axis} the window spans {reach} elements, but the padded input has {padded}")]
    WindowTooLarge { axis: usize, reach: i128, padded: i128 },
    #[error("num_dims is {num_dims}, which is too few for shape [{dims}]")]
    TooFewDims { dims: Values, num_dims: usize },

    // Memory planning
    #[error(transparent)]
    Plan(#[from] PlanError),

    // Storage
    #[error("{0} bytes are more than PTRDIFF_MAX")]
    SizeTooLarge(u128),
    #[error("{size} bytes at {address:#x} pass the end of the address space")]
    AddressOverflow { address: usize, size: usize },
    #[error("alignment {0} is not a power of two")]
    BadAlignment(usize),
    #[error("device ({kind}, {index}) has a negative field")]
    BadDevice { kind: i32, index: i32 },
    #[error("the storage of {size} bytes cannot grow to {needed}: {reason}")]
    CannotGrow { size: usize, needed: usize, reason: &'static str },
    #[error("the storage of {size} bytes cannot be rebound to {new_size}: {reason}")]
    CannotRebind { size: usize, new_size: usize, reason: &'static str },
    #[error("data at {address:#x} is not aligned to the {alignment} bytes that its elements need")]
    MisalignedData { address: usize, alignment: usize },

    // Tensors
    #[error(
        "shape [{dims}], strides ({strides}) and offset {offset} need {needed} bytes, but the storage has {size}"
    )]
    OutOfBounds { dims: Values, strides: Values, offset: i64, needed: usize, size: usize },
    #[error("the tensor has the static shape [{from}], and cannot become [{to}]")]
    StaticShape { from: Values, to: Values },
    #[error("the tensor is on device {tensor:?}, but the storage is on {storage:?}")]
    DeviceMismatch { tensor: (i32, i32), storage: (i32, i32) },
    #[error("growing [{from}] to [{to}] must move the elements to a new storage, but {reason}")]
    CannotMove { from: Values, to: Values, reason: &'static str },
    #[error("the output has shape [{from}], but the result has [{to}] and TC_FLAG_STRICT_OUTPUT is set")]
    StrictOutput { from: Values, to: Values },

    // DLPack
    #[error("DLPack version {major}.{minor} is not supported; the major version must be 1")]
    DlpackVersion { major: u32, minor: u32 },
    #[error("no datatype has DLPack's code {code}, {bits} bits and {lanes} lanes")]
    DlpackDatatype { code: u8, bits: u8, lanes: u16 },
    #[error("ndim {0} is negative")]
    DlpackRank(i32),
    #[error("byte_offset {byte_offset} is not a whole number of {datatype} elements")]
    DlpackOffset { byte_offset: usize, datatype: Datatype },
    #[error("the tensor of shape [{0}] is read-only, which the unversioned DLPack struct cannot say")]
    DlpackReadOnly(Values),

    // Threads
    #[error("num_threads is 0, but a wrapped threadpool needs at least 1")]
    NoThreads,
    #[error("only {started} of {count} threads could be started (errno {errno})")]
    ThreadStart { started: usize, count: usize, errno: i32 },

    // Operators
    #[error("{operator} has no meaning for {datatype}")]
    NoKernel { operator: &'static str, datatype: Datatype },
    #[error("{operator} takes {taken} {what}, but got {found}")]
    WrongCount { operator: &'static str, what: &'static str, taken: Count, found: usize },
    #[error("{operator} needs {list}[{position}], which is absent")]
    AbsentOperand { operator: &'static str, list: &'static str, position: usize },
    #[error("the field `op` is {op}, but must be 0 for {operator}")]
    UnreadOp { operator: &'static str, op: u32 },
    #[error("the field `flags`, {flags:#x}, has {:#x}, which {operator} does not take", flags & !allowed)]
    UnreadFlags { operator: &'static str, flags: u32, allowed: u32 },
    #[error("params[{position}] of {operator} is {value}, but must be {expected}")]
    BadParam { operator: &'static str, position: usize, value: Scalar, expected: &'static str },
    #[error("the scalar is {scalar}, but the tensors meet in {datatype}, a lower category")]
    ScalarCategory { scalar: Scalar, datatype: Datatype },
    #[error("it has shape [{found}], but the result has [{expected}]")]
    OutputShape { found: Values, expected: Values },
    #[error("it overlaps outputs[{0}]")]
    OutputsOverlap(usize),
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Rows(#[from] RowsError),
    #[error(transparent)]
    Indexing(#[from] IndexingError),
    #[error("{datatype} cannot be raised to the negative integer power {exponent}")]
    NegativePower { datatype: Datatype, exponent: i64 },
    #[error("a result of {result} cannot be stored in an output of {output}")]
    CategoryDropped { position: usize, result: Datatype, output: Datatype },
    #[error("a tensor is on device {0:?}, but kernels run on the CPU only")]
    NotOnCpu((i32, i32)),
    #[error("the output of shape [{0}] is on a read-only storage")]
    ReadOnly(Values),
    #[error("the output, of shape [{dims}] and strides ({strides}), may overlap itself")]
    SelfOverlap { dims: Values, strides: Values },
    #[error("the output of shape [{from}] cannot be resized to [{to}], because it is also an input")]
    ResizedInput { from: Values, to: Values },
    #[error(
        "the output of shape [{from}] and strides ({strides}) is not dense, so it cannot be resized to [{to}]"
    )]
    ResizedSparseOutput { from: Values, strides: Values, to: Values },
    #[error("the {role} is {found}, but must be {expected}")]
    WrongDatatype { role: &'static str, found: Datatype, expected: &'static str },
    #[error("shape [{dims}] has {num_rows} rows, but num_params is {num_params}")]
    TooFewParams { dims: Values, num_rows: usize, num_params: usize },
}

impl Error {
    #[inline]
    pub fn check_limit(what: &'static str, count: usize, limit: usize) -> Result<()> {
        if count > limit { Err(Self::PastLimit { what, count, limit }) } else { Ok(()) }
    }
}

impl Failure for Error {
    fn status(&self) -> Status {
        use Error::*;
        match self {
            Input(error) => error.status(),
            Rows(error) => error.status(),
            Indexing(error) => error.status(),
            Plan(PlanError::OutOfMemory(_)) => Status::OutOfMemory,
            Plan(PlanError::TooManyBuffers { .. }) => Status::UnsupportedParameter,
            OutOfMemory(_) | TooManyHandles { .. } | ThreadStart { .. } => Status::OutOfMemory,
            CannotGrow { .. }
            | CannotRebind { .. }
            | CannotMove { .. }
            | DlpackReadOnly(_)
            | StaticShape { .. }
            | ReadOnly(_) => Status::InvalidState,
            UnknownField { .. }
            | ReservedField(_)
            | PastLimit { .. }
            | DlpackVersion { .. }
            | DlpackDatatype { .. }
            | NoPromotion(..)
            | NegativeStride(_)
            | ReshapeNeedsCopy { .. }
            | NoKernel { .. }
            | NotOnCpu(_) => Status::UnsupportedParameter,
            _ => Status::InvalidParameter,
        }
    }
}
