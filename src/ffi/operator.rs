//! Operators as values.

use arrayvec::ArrayVec;

use super::convert::{Count, Growable, In, Raw, c_enum, check_reserved};
use super::datatype::tc_scalar;
use crate::datatype::Scalar;
use crate::error::{Error, Result};
use crate::operators::{Attributes, MAX_PARAMS, OperatorType};
use crate::shape::MAX_DIMS;

c_enum!(OperatorType, "tc_operator_type");

/// An operator and its attributes. Build one on the stack; the library copies what it keeps.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tc_operator<'n, 'm> {
    pub struct_size: usize,
    pub r#type: Raw<OperatorType>,
    /// A `tc_unary_op`, `tc_binary_op`, `tc_reduce_op` or `tc_pad_op`, as the type says.
    pub op: u32,
    pub num_axes: Count<'n>,
    pub axes: In<'n, i64>,
    pub num_params: Count<'m>,
    pub params: In<'m, tc_scalar>,
    pub flags: u32,
    /// Must be 0.
    pub reserved: u32,
}

// SAFETY: it is as the trait asks.
unsafe impl Growable for tc_operator<'_, '_> {}

/// Room for copies of an operator's arrays, which may lie in its output.
#[derive(Default)]
pub(super) struct OperatorCopy {
    axes: ArrayVec<i64, MAX_DIMS>,
    params: ArrayVec<Scalar, MAX_PARAMS>,
}

impl OperatorCopy {
    #[inline(always)]
    pub fn read(&mut self, op: In<tc_operator>) -> Result<Attributes<'_>> {
        let op = op.read("op")?;
        check_reserved(op.reserved)?;
        Error::check_limit("axes", *op.num_axes, MAX_DIMS)?;
        Error::check_limit("params", *op.num_params, MAX_PARAMS)?;
        let (axes, params) = (op.axes.slice(op.num_axes, "axes")?, op.params.slice(op.num_params, "params")?);
        for &axis in axes {
            self.axes.push(axis);
        }
        for param in params {
            self.params.push(param.decode()?);
        }
        Ok(Attributes {
            kind: op.r#type.decode()?,
            op: op.op,
            axes: &self.axes,
            params: &self.params,
            flags: op.flags,
        })
    }
}
