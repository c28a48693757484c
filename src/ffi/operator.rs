//! Operators as values.

use std::mem::MaybeUninit;

use arrayvec::ArrayVec;

use super::convert::{Growable, borrow, c_enum, check_reserved, decode, read_growable, slice};
use super::datatype::tc_scalar;
use crate::datatype::Scalar;
use crate::error::{Error, Result};
use crate::operator::BinaryOp;
use crate::operators::{Attributes, MAX_PARAMS, OperatorType};
use crate::shape::MAX_DIMS;

c_enum!(OperatorType, "tc_operator_type");

/// An operator and its attributes. Build one on the stack; the library copies what it keeps.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tc_operator {
    pub struct_size: usize,
    pub r#type: MaybeUninit<OperatorType>,
    /// A `tc_unary_op`, `tc_binary_op`, `tc_reduce_op` or `tc_pad_op`, as the type says.
    pub op: u32,
    pub num_axes: usize,
    pub axes: *const i64,
    pub num_params: usize,
    pub params: *const tc_scalar,
    pub flags: u32,
    /// Must be 0.
    pub reserved: u32,
}

// SAFETY: it is as the trait asks.
unsafe impl Growable for tc_operator {}

impl tc_operator {
    /// The op, if this is a valid binary operator of this version, without params.
    #[inline(always)]
    pub(super) unsafe fn as_plain_binary(op: *const Self) -> Option<BinaryOp> {
        // SAFETY: the module's contract.
        let op = unsafe { (*borrow(op.cast::<usize>(), "").ok()? == size_of::<Self>()).then(|| &*op) }?;
        let is_plain = op.num_axes | op.num_params == 0 && op.flags | op.reserved == 0;
        BinaryOp::from_repr(op.op)
            .filter(|_| is_plain && matches!(decode(op.r#type), Ok(OperatorType::Binary)))
    }
}

/// Room for copies of an operator's arrays, which may lie in its output.
#[derive(Default)]
pub(super) struct OperatorCopy {
    axes: ArrayVec<i64, MAX_DIMS>,
    params: ArrayVec<Scalar, MAX_PARAMS>,
}

impl OperatorCopy {
    /// # Safety
    /// The module's contract.
    #[inline(never)]
    pub unsafe fn read(&mut self, op: *const tc_operator) -> Result<Attributes<'_>> {
        if op.is_null() {
            return Err(Error::NullPointer { name: "op" });
        }
        // SAFETY: the caller's promise.
        let op = unsafe { read_growable(op, "op") }?;
        check_reserved(op.reserved)?;
        Error::check_limit("axes", op.num_axes, MAX_DIMS)?;
        Error::check_limit("params", op.num_params, MAX_PARAMS)?;
        // SAFETY: the caller's promise.
        let (axes, params) =
            unsafe { (slice(op.axes, op.num_axes, "axes")?, slice(op.params, op.num_params, "params")?) };
        for &axis in axes {
            self.axes.push(axis);
        }
        for param in params {
            self.params.push(param.decode()?);
        }
        Ok(Attributes {
            kind: decode(op.r#type)?,
            op: op.op,
            axes: &self.axes,
            params: &self.params,
            flags: op.flags,
        })
    }
}
