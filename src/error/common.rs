//! The refusals that several modules share.

use super::{Error, Result, Status, invalid, refusal, unsupported};
use crate::datatype::{Datatype, Scalar};
use crate::fallible::OutOfMemory;
use crate::planner::PlanError;

impl Error {
    #[inline]
    pub fn check_limit(what: &str, count: usize, limit: usize) -> Result<()> {
        if count > limit {
            Err(unsupported!("{count} {what} are more than the limit of {limit}"))
        } else {
            Ok(())
        }
    }

    pub fn null_pointer(name: &str) -> Self {
        invalid!("{name} is NULL")
    }

    pub fn unknown_value(name: &str, value: u32) -> Self {
        invalid!("{value} is not a {name}")
    }

    pub fn quantized_datatype(datatype: Datatype) -> Self {
        invalid!("{datatype} is only for graph values and value extents")
    }

    pub fn wrong_datatype(role: &str, found: Datatype, expected: &str) -> Self {
        invalid!("the {role} is {found}, but must be {expected}")
    }

    pub fn no_promotion(a: Datatype, b: Datatype) -> Self {
        unsupported!("{a} and {b} have no common datatype")
    }

    pub fn no_kernel(operator: &str, datatype: Datatype) -> Self {
        unsupported!("{operator} has no meaning for {datatype}")
    }

    pub fn scalar_out_of_range(value: Scalar, datatype: Datatype) -> Self {
        invalid!("{datatype} cannot hold {value}")
    }

    pub fn axis_out_of_range(axis: i64, rank: usize) -> Self {
        invalid!("axis {axis} is out of range for {rank} dims")
    }

    pub fn step_not_positive(step: i64) -> Self {
        invalid!("step {step} is not positive")
    }

    pub fn nothing_to_preserve() -> Self {
        invalid!("memory format preserve needs a tensor whose dim order it can keep")
    }

    pub fn no_inputs() -> Self {
        invalid!("num_inputs is 0, but at least one input is needed")
    }

    pub fn size_too_large(size: u128) -> Self {
        invalid!("{size} bytes are more than PTRDIFF_MAX")
    }

    pub fn not_on_cpu((kind, index): (i32, i32)) -> Self {
        unsupported!("a tensor is on device ({kind}, {index}), but kernels run on the CPU only")
    }

    pub fn outputs_overlap(other: usize) -> Self {
        invalid!("it overlaps outputs[{other}]")
    }
}

impl From<OutOfMemory> for Error {
    fn from(error: OutOfMemory) -> Self {
        refusal!(Status::OutOfMemory, "{error}")
    }
}

impl From<PlanError> for Error {
    fn from(error: PlanError) -> Self {
        match error {
            PlanError::OutOfMemory(error) => error.into(),
            PlanError::TooManyBuffers { .. } => unsupported!("{error}"),
            _ => invalid!("{error}"),
        }
    }
}
