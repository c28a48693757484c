//! Reading the axes, the params and the inputs of the operators that index, sort, pad and quantize.

use super::Attributes;
use crate::datatype::{Datatype, Scalar};
use crate::error::{Error, Result, invalid};
use crate::shape::{Shape, resolve_axis};

/// The dims of a shape, where one without any counts as `[1]`.
pub fn dims_of(shape: &Shape) -> &[i64] {
    shape.with_an_axis().dims()
}

/// The position of an axis among `dims_of(shape)`.
pub fn axis_of(axis: i64, shape: &Shape) -> Result<usize> {
    resolve_axis(axis, dims_of(shape).len()).map_err(|_| Error::axis_out_of_range(axis, shape.rank()))
}

/// `axis_of`, for a shape that has been accepted.
pub fn accepted_axis(axis: i64, shape: &Shape) -> usize {
    (if axis < 0 { axis + dims_of(shape).len() as i64 } else { axis }) as usize
}

#[cold]
pub fn bad_param(attributes: &Attributes, position: usize, expected: &'static str) -> Error {
    invalid!(
        "params[{position}] of {operator} is {value}, but must be {expected}",
        operator = attributes.kind,
        value = attributes.params[position]
    )
}

pub fn integer_param(attributes: &Attributes, position: usize) -> Result<i64> {
    match attributes.params[position] {
        Scalar::Int(value) => Ok(value),
        Scalar::Uint(value) if value <= i64::MAX as u64 => Ok(value as i64),
        _ => Err(bad_param(attributes, position, "an integer that fits int64")),
    }
}

#[cold]
pub fn bad_input(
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
