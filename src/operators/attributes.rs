//! The types of operators, and the attributes and operands that each one takes.

use std::ops::RangeInclusive;

use super::Signature;
use crate::abi;
pub use crate::abi::{OperatorType, PadOp, ReduceOp};
use crate::datatype::Scalar;
use crate::error::{Error, Result, invalid};
use crate::shape::MAX_DIMS;

/// The most inputs of any operator but concatenate: index_put's, with indices for every dim.
pub const MAX_FIXED_INPUTS: usize = 2 + MAX_DIMS;
pub const MAX_OUTPUTS: usize = 3;
/// Those of a constant pad on every axis.
pub const MAX_PARAMS: usize = 2 * MAX_DIMS + 1;
const MAX_CONCATENATED: usize = 1 << 23;

/// The bits of `Attributes::flags`.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flag {
    KeepDims = abi::TC_FLAG_KEEP_DIMS,
    NegativeIndices = abi::TC_FLAG_NEGATIVE_INDICES,
    Accumulate = abi::TC_FLAG_ACCUMULATE,
    Smallest = abi::TC_FLAG_SMALLEST,
    ReciprocalScale = abi::TC_FLAG_RECIPROCAL_SCALE,
}

/// An operator as the caller describes it.
#[derive(Debug, Clone, Copy)]
pub struct Attributes<'a> {
    pub kind: OperatorType,
    pub op: u32,
    pub axes: &'a [i64],
    pub params: &'a [Scalar],
    pub flags: u32,
}

/// What a type takes. Its family checks what depends on `op`.
struct Form {
    /// Those past the least number may be absent, unless they are a list.
    inputs: RangeInclusive<usize>,
    outputs: usize,
    axes: RangeInclusive<usize>,
    params: RangeInclusive<usize>,
    flags: u32,
}

impl OperatorType {
    #[inline(always)]
    fn form(self) -> Form {
        use OperatorType::*;
        const INDEXED: u32 = Flag::NegativeIndices as u32;
        const PUT: u32 = INDEXED | Flag::Accumulate as u32;
        let (inputs, outputs, axes, params, flags) = match self {
            Unary => (1..=1, 1, 0..=0, 0..=MAX_PARAMS, 0),
            Binary => (1..=2, 1, 0..=0, 0..=MAX_PARAMS, 0),
            AddScaled => (2..=2, 1, 0..=0, 1..=1, 0),
            Where => (3..=3, 1, 0..=0, 0..=0, 0),
            FullLike => (1..=1, 1, 0..=0, 1..=1, 0),
            RangeLike => (1..=1, 1, 1..=1, 2..=2, 0),
            Reduce => (1..=1, 1, 0..=MAX_DIMS, 0..=MAX_PARAMS, Flag::KeepDims as u32),
            CumulativeSum | Softmax | LogSoftmax => (1..=1, 1, 1..=1, 0..=0, 0),
            LayerNorm => (1..=3, 3, 1..=MAX_DIMS, 1..=1, 0),
            RmsNorm => (1..=2, 1, 1..=MAX_DIMS, 1..=1, 0),
            TopK => (1..=1, 2, 1..=1, 0..=1, Flag::Smallest as u32),
            Index => (2..=1 + MAX_DIMS, 1, 1..=1, 0..=0, INDEXED),
            IndexPut => (3..=MAX_FIXED_INPUTS, 1, 1..=1, 0..=0, PUT),
            Gather => (2..=2, 1, 1..=1, 0..=0, INDEXED),
            Scatter => (3..=3, 1, 1..=1, 0..=0, PUT),
            Concatenate => (1..=MAX_CONCATENATED, 1, 1..=1, 0..=0, 0),
            Pad => (1..=1, 1, 0..=MAX_DIMS, 0..=MAX_PARAMS, 0),
            Quantize => (2..=3, 1, 0..=0, 0..=2, Flag::ReciprocalScale as u32),
            Dequantize => (2..=3, 1, 0..=0, 0..=0, 0),
        };
        Form { inputs, outputs, axes, params, flags }
    }

    /// Callers check this before they look at any operand.
    #[inline]
    pub fn check_num_operands(self, num_inputs: usize, num_outputs: usize) -> Result<()> {
        let form = self.form();
        if self == Self::Concatenate {
            Error::check_limit("inputs", num_inputs, MAX_CONCATENATED)?;
        }
        check_count(self.into(), "inputs", num_inputs, form.inputs)?;
        check_count(self.into(), "outputs", num_outputs, 1..=form.outputs)
    }
}

#[inline]
pub(super) fn check_count(
    operator: &str,
    what: &str,
    found: usize,
    taken: RangeInclusive<usize>,
) -> Result<()> {
    match taken.into_inner() {
        (least, most) if least <= found && found <= most => Ok(()),
        (least, most) if least == most => Err(invalid!("{operator} takes {least} {what}, but got {found}")),
        (least, most) => Err(invalid!("{operator} takes {least} to {most} {what}, but got {found}")),
    }
}

impl<'a> Attributes<'a> {
    /// With no op, axes or flags.
    #[inline(always)]
    pub fn new(kind: OperatorType, params: &'a [Scalar]) -> Self {
        Self { kind, op: 0, axes: &[], params, flags: 0 }
    }

    #[inline(always)]
    pub fn has(&self, flag: Flag) -> bool {
        self.flags & flag as u32 != 0
    }

    /// The field `op` as the C enum `name`.
    #[inline(always)]
    pub fn op_as<T>(&self, name: &'static str, from_repr: fn(u32) -> Option<T>) -> Result<T> {
        from_repr(self.op).ok_or_else(|| Error::unknown_value(name, self.op))
    }

    /// For a number of params that depends on more than the type.
    #[inline(always)]
    pub fn check_num_params(&self, operator: &'static str, taken: RangeInclusive<usize>) -> Result<()> {
        check_count(operator, "params", self.params.len(), taken)
    }

    #[inline(always)]
    pub(super) fn check(&self, signature: &Signature) -> Result<()> {
        use OperatorType::*;
        let (kind, form, inputs) = (self.kind, self.kind.form(), &signature.inputs);
        kind.check_num_operands(inputs.len(), signature.num_outputs)?;
        check_count(kind.into(), "axes", self.axes.len(), form.axes)?;
        check_count(kind.into(), "params", self.params.len(), form.params)?;
        if self.op != 0 && !matches!(kind, Unary | Binary | Reduce | Pad) {
            return Err(invalid!("the field `op` is {op}, but must be 0 for {kind}", op = self.op));
        }
        if self.flags & !form.flags != 0 {
            let (flags, allowed) = (self.flags, form.flags);
            return Err(invalid!(
                "the field `flags`, {flags:#x}, has {:#x}, which {kind} does not take",
                flags & !allowed
            ));
        }
        let absent = |list, position| Err(invalid!("{kind} needs {list}[{position}], which is absent"));
        let has_optional_inputs = matches!(kind, LayerNorm | RmsNorm | Quantize | Dequantize);
        let num_needed = if has_optional_inputs { *form.inputs.start() } else { inputs.len() };
        if let Some(position) = (0..num_needed).find(|&position| inputs.optional(position).is_none()) {
            return absent("inputs", position);
        }
        if signature.has_output(0) || kind == TopK && signature.has_output(1) {
            Ok(())
        } else {
            absent("outputs", 0)
        }
    }
}
