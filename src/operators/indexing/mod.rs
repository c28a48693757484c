//! Ranges, sorting, indexing, padding and static quantization.

mod half_sums;
mod lookup;
mod pad;
mod quantize;
mod range;
mod top_k;

use super::{Attributes, Family, Operator, OperatorType, Signature};
use crate::datatype::{Datatype, Scalar};
use crate::error::{Error, Result, invalid};
use crate::shape::{Shape, resolve_axis};

#[derive(Debug, Clone)]
pub enum Selected {
    Range(range::Range),
    TopK(top_k::TopK),
    Lookup(lookup::Indexed),
    Pad(pad::Pad),
    Quantization(quantize::Quantization),
}

impl Selected {
    #[inline(always)]
    pub(super) fn family(&self) -> &dyn Family {
        match self {
            Self::Range(family) => family,
            Self::TopK(family) => family,
            Self::Lookup(family) => family,
            Self::Pad(family) => family,
            Self::Quantization(family) => family,
        }
    }
}

/// Each family goes straight into the result, since a move of a `Selected` is as long as that of a pad.
#[inline(always)]
pub(super) fn select(attributes: &Attributes, signature: &mut Signature) -> Result<Operator> {
    use OperatorType::*;
    macro_rules! selected {
        ($Variant:ident, $Family:ty) => {
            match <$Family>::select(attributes, signature) {
                Ok(family) => Ok(Operator(super::Selected::Indexing(Selected::$Variant(family)))),
                Err(error) => Err(error),
            }
        };
    }
    match attributes.kind {
        RangeLike => selected!(Range, range::Range),
        TopK => selected!(TopK, top_k::TopK),
        Pad => selected!(Pad, pad::Pad),
        Quantize | Dequantize => selected!(Quantization, quantize::Quantization),
        _ => selected!(Lookup, lookup::Indexed),
    }
}

/// The dims of a shape, where one without any counts as `[1]`.
#[inline(always)]
fn dims_of(shape: &Shape) -> &[i64] {
    shape.with_an_axis().dims()
}

/// The position of an axis among `dims_of(shape)`.
#[inline(always)]
fn axis_of(axis: i64, shape: &Shape) -> Result<usize> {
    resolve_axis(axis, dims_of(shape).len()).map_err(|_| Error::axis_out_of_range(axis, shape.rank()))
}

/// `axis_of`, for a shape that has been accepted.
#[inline(always)]
fn accepted_axis(axis: i64, shape: &Shape) -> usize {
    (if axis < 0 { axis + dims_of(shape).len() as i64 } else { axis }) as usize
}

#[cold]
fn bad_param(attributes: &Attributes, position: usize, expected: &'static str) -> Error {
    invalid!(
        "params[{position}] of {operator} is {value}, but must be {expected}",
        operator = attributes.kind,
        value = attributes.params[position]
    )
}

#[inline(always)]
fn integer_param(attributes: &Attributes, position: usize) -> Result<i64> {
    match attributes.params[position] {
        Scalar::Int(value) => Ok(value),
        Scalar::Uint(value) if value <= i64::MAX as u64 => Ok(value as i64),
        _ => Err(bad_param(attributes, position, "an integer that fits int64")),
    }
}

#[cold]
fn bad_input(
    attributes: &Attributes,
    input: usize,
    found: Datatype,
    role: &'static str,
    expected: &'static str,
) -> Error {
    invalid!(
        "inputs[{input}] of {operator} is {found}, but {role} must be {expected}",
        operator = attributes.kind
    )
}
