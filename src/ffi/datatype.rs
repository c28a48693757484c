//! Datatypes and scalars.

use super::boundary::boundary;
use super::convert::{Out, Raw, c_enum};
use crate::datatype::{Datatype, Scalar, ScalarKind};
use crate::error::{Error, Result, Status};

c_enum!(Datatype, "tc_datatype");
c_enum!(ScalarKind, "tc_scalar_kind");

/// A number of any kind, passed by value. Make one with a `tc_scalar_` function.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tc_scalar {
    pub kind: Raw<ScalarKind>,
    pub integer: i64,
    pub real: f64,
    pub imag: f64,
}

impl tc_scalar {
    fn new(kind: ScalarKind, integer: i64, real: f64, imag: f64) -> Self {
        Self { kind: Raw::new(kind), integer, real, imag }
    }

    #[inline]
    pub(super) fn decode(&self) -> Result<Scalar> {
        Ok(match self.kind.decode()? {
            ScalarKind::Bool => Scalar::Bool(self.integer != 0),
            ScalarKind::Int => Scalar::Int(self.integer),
            ScalarKind::Uint => Scalar::Uint(self.integer.cast_unsigned()),
            ScalarKind::Float => Scalar::Float(self.real),
            ScalarKind::Complex => Scalar::Complex(self.real, self.imag),
        })
    }
}

/// A scalar that promotes as a bool.
#[unsafe(no_mangle)]
pub extern "C" fn tc_scalar_bool(value: bool) -> tc_scalar {
    tc_scalar::new(ScalarKind::Bool, value.into(), 0.0, 0.0)
}

/// A scalar that promotes as an integer: it turns a bool tensor into int64.
#[unsafe(no_mangle)]
pub extern "C" fn tc_scalar_int(value: i64) -> tc_scalar {
    tc_scalar::new(ScalarKind::Int, value, 0.0, 0.0)
}

/// As `tc_scalar_int`, for values up to UINT64_MAX.
#[unsafe(no_mangle)]
pub extern "C" fn tc_scalar_uint(value: u64) -> tc_scalar {
    tc_scalar::new(ScalarKind::Uint, value.cast_signed(), 0.0, 0.0)
}

/// A scalar that promotes as a float: it turns a bool or integer tensor into fp32.
#[unsafe(no_mangle)]
pub extern "C" fn tc_scalar_float(value: f64) -> tc_scalar {
    tc_scalar::new(ScalarKind::Float, 0, value, 0.0)
}

/// A scalar that promotes as a complex number: it turns fp64 into complex128, and any other real
/// tensor into complex64.
#[unsafe(no_mangle)]
pub extern "C" fn tc_scalar_complex(real: f64, imag: f64) -> tc_scalar {
    tc_scalar::new(ScalarKind::Complex, 0, real, imag)
}

/// The bytes of one element.
///
/// Returns success or invalid_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_get_element_size(datatype: Raw<Datatype>, size_out: Out<usize>) -> Status {
    boundary("tc_get_element_size", || size_out.place("size_out")?.put(datatype.decode()?.size()))
}

/// The datatype in which tensors of datatypes `a` and `b` meet, by PyTorch's table.
///
/// Returns success, invalid_parameter, or unsupported_parameter for a pair that the table leaves
/// out: uint16, uint32 or uint64 with anything but itself or a real float, and the quantized datatypes.
#[unsafe(no_mangle)]
pub extern "C" fn tc_promote_datatypes(
    a: Raw<Datatype>,
    b: Raw<Datatype>,
    datatype_out: Out<Datatype>,
) -> Status {
    boundary("tc_promote_datatypes", || {
        let out = datatype_out.place("datatype_out")?;
        let (a, b) = (a.decode()?, b.decode()?);
        out.put(a.promote(b).ok_or_else(|| Error::no_promotion(a, b))?)
    })
}
