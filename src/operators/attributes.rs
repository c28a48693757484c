//! The types of operators, and the attributes and operands that each one takes.

use std::ops::RangeInclusive;

use super::Signature;
use crate::datatype::Scalar;
use crate::error::{Error, Result, invalid};
use crate::shape::MAX_DIMS;

/// The most inputs of any operator but concatenate: index_put's, with indices for every dim.
pub const MAX_FIXED_INPUTS: usize = 2 + MAX_DIMS;
pub const MAX_OUTPUTS: usize = 3;
/// Those of a constant pad on every axis.
pub const MAX_PARAMS: usize = 2 * MAX_DIMS + 1;
const MAX_CONCATENATED: usize = 1 << 23;

/// What a `tc_operator` does. Each comment gives `inputs -> outputs`, and then the fields that the type reads;
/// any other field must be 0. An operand with `?` may be absent or, at the end, left out.
///
/// Every operand may have any strides. Indices are int32 or int64, and all are checked before the first
/// write. Where an axis is asked for, an operand without dims counts as `[1]`.
#[repr(u32)]
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    strum::Display,
    strum::IntoStaticStr,
    strum::FromRepr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum OperatorType {
    /// x -> y. op: a `tc_unary_op`; params. As `tc_unary`. With strides on x, convert is every view's
    /// copy: permute, expand, slice, select, repeat, clone.
    Unary = 1,
    /// a, b -> y. op: a `tc_binary_op`. As `tc_binary`; with one input and one param, as `tc_binary_scalar`.
    Binary = 2,
    /// a, b -> a + alpha * b. params: alpha. As `tc_foreach_add_scaled`, but it broadcasts.
    AddScaled = 3,
    /// condition, a, b -> y. The condition is bool; all three broadcast; a and b promote.
    Where = 4,
    /// like -> y, of its shape. params: the value. As `tc_full_like`. An array `like` needs no data.
    FullLike = 5,
    /// like -> y, of its shape: `start + step * index` along one axis, in int64 or fp64 by the params'
    /// kinds, rounded once. params: start, step. An array `like` needs no data.
    RangeLike = 6,
    /// x -> y. op: a `tc_reduce_op`; axes, of which none is all; TC_FLAG_KEEP_DIMS.
    Reduce = 7,
    /// x -> y. One axis. Of bool and integers: int64.
    CumulativeSum = 8,
    /// x -> y. One axis. Floats. A row with NaN or +infinity, or with nothing but -infinity, gives NaN.
    Softmax = 9,
    /// The logarithm of softmax, under its rules.
    LogSoftmax = 10,
    /// x, weight?, bias? -> y, mean?, inverse_deviation?. One or more axes; params: epsilon. Weight and
    /// bias have any float datatype and broadcast to x, so group and instance norm are views of this.
    /// The two statistics have x's datatype, and its shape with the axes at 1.
    LayerNorm = 11,
    /// x, weight? -> y. As layer_norm, with the mean square and no centring.
    RmsNorm = 12,
    /// x -> values?, indices?. One axis; params: k, or none to sort the whole axis; TC_FLAG_SMALLEST.
    /// Sorted, equal elements by their index, NaN as the largest. The indices are int64.
    TopK = 13,
    /// x, indices... -> y. One axis; TC_FLAG_NEGATIVE_INDICES. The n index arrays broadcast together,
    /// and their shape replaces the n dims from the axis on: `x[:, i, j, :]`. With one index array it is
    /// index_select and embedding.
    Index = 14,
    /// x, values, indices... -> y: x, with the elements that index would read replaced by `values`,
    /// which broadcast to index's shape. One axis; TC_FLAG_NEGATIVE_INDICES, TC_FLAG_ACCUMULATE. Repeated
    /// indices apply in row-major order. Where y coincides with x, the time is that of the values alone.
    IndexPut = 15,
    /// x, indices -> y, of the indices' shape. One axis; TC_FLAG_NEGATIVE_INDICES. As `torch.gather`.
    Gather = 16,
    /// x, values, indices -> y. One axis; flags and order as for index_put. As `torch.scatter`.
    Scatter = 17,
    /// x... -> y. One axis. The inputs, at most 2^23, promote, and join by the rule of `tc_shape_concatenate`.
    Concatenate = 18,
    /// x -> y. op: a `tc_pad_op`; axes; params: the amounts before and after each axis in turn, and
    /// for constant an optional value. A negative amount crops.
    Pad = 19,
    /// x, scale, zero_point? -> `clamp(round_even(x / scale) + zero_point)`, in fp32, as an integer
    /// datatype of at most 32 bits; NaN gives the zero point. Scale and zero point broadcast to x, so
    /// per tensor, channel, token and block are one operator. params: none, or the least and the greatest;
    /// TC_FLAG_RECIPROCAL_SCALE.
    Quantize = 20,
    /// q, scale, zero_point? -> `(q - zero_point) * scale`.
    Dequantize = 21,
}

/// What a reduce operator makes of the elements along its axes.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::FromRepr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum ReduceOp {
    /// Of bool and integers: int64.
    Sum = 1,
    /// Of bool and integers: int64.
    Product = 2,
    /// Floats and complex numbers; NaN of no elements.
    Mean = 3,
    /// Floats. Params: the correction, which is taken off the count.
    Variance = 4,
    /// This and the next three are refused over no elements. NaN propagates.
    Maximum = 5,
    Minimum = 6,
    /// int64: the row-major index, within the reduced dims, of the first NaN, or else of the first maximum.
    Argmax = 7,
    /// As argmax, for the minimum.
    Argmin = 8,
    /// Gives bool, as does all.
    Any = 9,
    All = 10,
}

/// What a pad operator puts beyond the edges.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::FromRepr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum PadOp {
    /// One value, by default 0.
    Constant = 1,
    /// The mirror image, without the edge itself: 1, 2, 3 continues with 2, 1.
    Reflect = 2,
    /// The element at the edge.
    Replicate = 3,
}

/// The bits of `Attributes::flags`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flag {
    KeepDims = 0x400,
    NegativeIndices = 0x800,
    Accumulate = 0x1000,
    Smallest = 0x2000,
    ReciprocalScale = 0x4000,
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
