//! The refusals that several modules share.

use std::fmt;

use super::{Error, Result, Status, invalid, refusal, unsupported};
use crate::abi;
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

    #[cold]
    pub fn untaken_flags(flags: u32) -> Self {
        let operators = abi::TC_FLAG_KEEP_DIMS..2 * abi::TC_FLAG_RECIPROCAL_SCALE;
        let advice =
            if operators.contains(&flags) { ": put it in the field `flags` of the tc_operator" } else { "" };
        invalid!("the argument `flags` has {}, which this function does not take{advice}", flag_names(flags))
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

impl Datatype {
    /// Checks that a tensor or an array may have it.
    #[inline]
    pub fn check_plain(self) -> Result<()> {
        if self.is_quantized() {
            Err(invalid!("{self} is only for graph values and value extents"))
        } else {
            Ok(())
        }
    }
}

/// Flags by the header's names, and then as a number.
pub fn flag_names(flags: u32) -> impl fmt::Display {
    // From the lowest bit up.
    const NAMES: &str = "READ_ONLY FIXED_STORAGE STATIC_SHAPE STRICT_OUTPUT MIXED_DATATYPES EXTERNAL_INPUT \
        EXTERNAL_OUTPUT THOROUGH STRIDED_INPUTS IN_PLACE KEEP_DIMS NEGATIVE_INDICES ACCUMULATE SMALLEST \
        RECIPROCAL_SCALE NO_FUSION CAUSAL";
    fmt::from_fn(move |formatter| {
        let mut left = flags;
        for (name, bit) in NAMES.split(' ').zip(0..).filter(|&(_, bit)| flags >> bit & 1 != 0) {
            left ^= 1 << bit;
            write!(formatter, "TC_FLAG_{name} {} ", if left == 0 { '=' } else { '|' })?;
        }
        write!(formatter, "{:#x}", if left == 0 { flags } else { left })
    })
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
