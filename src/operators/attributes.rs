//! An operator as the caller describes it.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use crate::abi::{self, BinaryOp, UnaryOp};
pub use crate::abi::{OperatorType, PadOp, ReduceOp};
use crate::datatype::Scalar;
use crate::error::{Error, Result, invalid};

/// The bits of `Attributes::flags`.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flag {
    KeepDims = abi::TC_FLAG_KEEP_DIMS,
    NegativeIndices = abi::TC_FLAG_NEGATIVE_INDICES,
    Accumulate = abi::TC_FLAG_ACCUMULATE,
    Smallest = abi::TC_FLAG_SMALLEST,
    ReciprocalScale = abi::TC_FLAG_RECIPROCAL_SCALE,
    Causal = abi::TC_FLAG_CAUSAL,
}

#[derive(Debug, Clone, Copy)]
pub struct Attributes<'a> {
    pub kind: OperatorType,
    pub op: u32,
    pub axes: &'a [i64],
    pub params: &'a [Scalar],
    pub flags: u32,
}

#[inline]
pub(super) fn check_count(
    operator: impl Display,
    what: &str,
    found: usize,
    taken: RangeInclusive<usize>,
) -> Result<()> {
    let (least, most) = taken.into_inner();
    if least <= found && found <= most {
        Ok(())
    } else {
        Err(wrong_count(operator, what, found, least, most))
    }
}

#[cold]
#[inline(never)]
fn wrong_count(operator: impl Display, what: &str, found: usize, least: usize, most: usize) -> Error {
    let taken =
        fmt::from_fn(
            |out| if least == most { write!(out, "{least}") } else { write!(out, "{least} to {most}") },
        );
    invalid!("{operator} takes {taken} {what}, but got {found}")
}

impl<'a> Attributes<'a> {
    /// With no op, axes or flags.
    pub fn new(kind: OperatorType, params: &'a [Scalar]) -> Self {
        Self { kind, op: 0, axes: &[], params, flags: 0 }
    }

    pub fn unary(op: UnaryOp, params: &'a [Scalar]) -> Self {
        Self { op: op as u32, ..Self::new(OperatorType::Unary, params) }
    }

    pub fn binary(op: BinaryOp, params: &'a [Scalar]) -> Self {
        Self { op: op as u32, ..Self::new(OperatorType::Binary, params) }
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.flags & flag as u32 != 0
    }

    /// The field `op` as the C enum `name`.
    pub fn op_as<T>(&self, name: &'static str, from_repr: fn(u32) -> Option<T>) -> Result<T> {
        from_repr(self.op).ok_or_else(|| Error::unknown_value(name, self.op))
    }

    /// For a number of params that depends on more than the type.
    pub fn check_num_params(&self, operator: &'static str, taken: RangeInclusive<usize>) -> Result<()> {
        check_count(operator, "params", self.params.len(), taken)
    }
}
