//! From an operator and the datatypes of its operands to a kernel.

use super::attributes::check_count;
use crate::abi::{BinaryOp, UnaryOp};
use crate::datatype::{Category, Datatype, Element, Scalar, Strength, promote_operands};
use crate::error::{Error, Result, invalid};
use crate::kernels::training::{self, ScaledOp};
use crate::kernels::{self, Kernel, Params, by_value};

/// The value as a fill would store it.
#[inline]
pub fn fill_element(value: Scalar, datatype: Datatype) -> Result<Element> {
    value.checked_element(datatype).ok_or_else(|| Error::scalar_out_of_range(value, datatype))
}

/// A kernel's constant: checked as for a fill, but held in the datatype of the arithmetic.
#[inline]
pub fn param_element(value: Scalar, datatype: Datatype) -> Result<Element> {
    if !value.fits(datatype) {
        return Err(Error::scalar_out_of_range(value, datatype));
    }
    Ok(value.wrapping_element(datatype.arithmetic()))
}

/// Checks that storing a result in an output drops no category.
#[inline]
pub fn check_cast(result: Datatype, output: Datatype) -> Result<()> {
    check_cast_at(0, result, output)
}

/// As `check_cast`, for the output in that position.
#[inline]
pub(super) fn check_cast_at(position: usize, result: Datatype, output: Datatype) -> Result<()> {
    if result == output || result.category() <= output.category() {
        Ok(())
    } else {
        Err(invalid!("a result of {result} cannot be stored in an output of {output}").of_output(position))
    }
}

#[inline]
pub fn check_num_params(op: UnaryOp, found: usize) -> Result<()> {
    check_count(op, "params", found, op.num_params()..=op.num_params())
}

/// `output` is the datatype in which the result will be stored, if that is known.
#[inline]
pub fn unary(op: UnaryOp, params: &[Scalar], input: Datatype, output: Option<Datatype>) -> Result<Kernel> {
    check_num_params(op, params.len())?;
    let kernel = kernels::unary(op, op.operand_datatype(input), Params::default())
        .ok_or_else(|| no_kernel(op, input).of_input(0))?;
    if params.is_empty() { Ok(kernel) } else { with_params(op, params, kernel.inputs[0], output) }
}

fn with_params(
    op: UnaryOp,
    params: &[Scalar],
    mut datatype: Datatype,
    output: Option<Datatype>,
) -> Result<Kernel> {
    // Rounding keeps order, so clamping in a float output's own datatype rounds the exact result once.
    let real_output = output.unwrap_or(Datatype::Fp32).real();
    if datatype.category() == Category::Integer
        && real_output.category() == Category::Float
        && params.iter().any(|param| param.integer().is_none())
    {
        datatype = real_output;
    }
    let mut elements = Params::default();
    for (index, (element, &param)) in elements.iter_mut().zip(params).enumerate() {
        let param = if op == UnaryOp::Clamp { param.as_bound(datatype, index == 0) } else { param };
        *element = param_element(param, datatype)?;
    }
    kernels::unary(op, datatype, elements).ok_or_else(|| no_kernel(op, datatype).of_input(0))
}

#[cold]
fn no_kernel(op: impl Into<&'static str>, datatype: Datatype) -> Error {
    Error::no_kernel(op.into(), datatype)
}

/// As in PyTorch, a bool cannot be subtracted or subtracted from, even where it would be promoted.
#[inline]
fn check_operands(op: BinaryOp, a: Datatype, b: Datatype) -> Result<()> {
    if op == BinaryOp::Subtract && (a == Datatype::Bool || b == Datatype::Bool) {
        return Err(no_kernel(op, Datatype::Bool));
    }
    Ok(())
}

#[inline(always)]
pub fn promote(a: (Datatype, Strength), b: (Datatype, Strength)) -> Result<Datatype> {
    if a.0 == b.0 {
        Ok(a.0)
    } else {
        promote_operands(a, b).ok_or_else(|| Error::no_promotion(a.0, b.0).of_input(1))
    }
}

#[inline(always)]
pub fn binary(op: BinaryOp, a: (Datatype, Strength), b: (Datatype, Strength)) -> Result<Kernel> {
    check_operands(op, a.0, b.0)?;
    // Each operand counts as `!= 0` in its own datatype, so these need no common one.
    let is_logical = matches!(op, BinaryOp::LogicalAnd | BinaryOp::LogicalOr | BinaryOp::LogicalXor);
    let promoted = if is_logical { Datatype::Bool } else { promote(a, b)? };
    kernels::binary(op, op.operand_datatype(promoted)).ok_or_else(|| no_kernel(op, promoted))
}

/// The kernel has one input.
#[inline]
pub fn binary_scalar(op: BinaryOp, a: Datatype, b: Scalar) -> Result<Kernel> {
    check_operands(op, a, b.kind().default_datatype())?;
    let promoted = a.promote_with_scalar(b.kind());
    let datatype = op.operand_datatype(promoted);
    // As in PyTorch and NumPy: nearly every result would truncate to 0.
    if let (BinaryOp::Pow, Category::Integer, Scalar::Int(exponent @ ..0)) = (op, datatype.category(), b) {
        return Err(invalid!("{datatype} cannot be raised to the negative integer power {exponent}"));
    }
    with_scalar(op, datatype, b).ok_or_else(|| no_kernel(op, promoted))
}

/// For operands of `datatype`.
#[inline(always)]
pub(super) fn with_scalar(op: BinaryOp, datatype: Datatype, b: Scalar) -> Option<Kernel> {
    let held = op.scalar_datatype(datatype);
    if stands_in(op, held, b) {
        kernels::binary_scalar(op, datatype, b.wrapping_element(held))
    } else {
        with_outsider(op, datatype, b, false)
    }
}

/// Whether `op` gives the same, but for rounding, with `value` as an element of `datatype`.
#[inline(always)]
pub(super) fn stands_in(op: BinaryOp, datatype: Datatype, value: Scalar) -> bool {
    use BinaryOp::*;
    match (op, datatype.category()) {
        // The result wraps as the operand does.
        (
            Add | Subtract | Multiply | SquaredDifference | BitwiseAnd | BitwiseOr | BitwiseXor,
            Category::Integer,
        ) => true,
        // Rounding would make an odd exponent even.
        (Pow, Category::Float | Category::Complex) if value.parts().0.abs() > 256.0 => {
            let digits = match datatype.real() {
                Datatype::Bf16 => 8,
                Datatype::Fp16 => 11,
                Datatype::Fp32 => 24,
                _ => 53,
            };
            value.parts().0.abs() < (1u64 << digits) as f64 && value.is_within(datatype)
        }
        _ => value.is_within(datatype),
    }
}

/// The kernel of one input for a value that no element of `datatype` stands in for. The value is the first
/// operand if it `leads`, and else the second.
#[cold]
pub(super) fn with_outsider(op: BinaryOp, datatype: Datatype, value: Scalar, leads: bool) -> Option<Kernel> {
    use BinaryOp::*;
    let Some(number) = value.integer().filter(|_| datatype.category() == Category::Integer) else {
        return by_value::kernel(op, datatype, value, leads);
    };
    let exceeds_unsigned = !leads && number > 0 && datatype.is_unsigned();
    let (op, number) = match op {
        Maximum | Minimum => (op, number),
        ShiftLeft | ShiftRight if !leads => (op, 64),
        FloorDivide | TruncatingDivide if exceeds_unsigned => (Multiply, 0),
        FloorRemainder | TruncatingRemainder if exceeds_unsigned => (Add, 0),
        // Every element compares with it as 0 does, and none is greater than the greatest.
        _ if op.is_comparison() => {
            let (a, b) = if leads { (number, 0) } else { (0, number) };
            (if by_value::on_integers(op, a, b) == 1 { LessEqual } else { Greater }, i128::MAX)
        }
        _ => return by_value::kernel(op, datatype, value, leads),
    };
    kernels::binary_scalar(op, datatype, Scalar::saturated(number, datatype).wrapping_element(datatype))
}

/// For operands that have promoted to `datatype`.
pub fn scaled(op: ScaledOp, datatype: Datatype, scalar: Scalar) -> Result<Kernel> {
    let select = |element| training::scaled(op, datatype, element).ok_or_else(|| no_kernel(op, datatype));
    select(Element::default())?;
    if is_above(scalar, datatype) {
        return Err(invalid!("the scalar is {scalar}, but the tensors meet in {datatype}, a lower category"));
    }
    select(fill_element(scalar, datatype.arithmetic())?)
}

/// Truncating a float would silently change the result; a complex value is checked as in a fill.
pub fn is_above(scalar: Scalar, datatype: Datatype) -> bool {
    datatype.category() == Category::Integer
        && scalar.kind().default_datatype().category() > Category::Integer
}

/// The kernel of `where`.
pub fn choose(condition: Datatype, a: (Datatype, Strength), b: (Datatype, Strength)) -> Result<Kernel> {
    if condition != Datatype::Bool {
        return Err(no_kernel("the condition of where", condition).of_input(0));
    }
    Ok(kernels::choose(promote(a, b).map_err(|error| error.of_input(2))?))
}
