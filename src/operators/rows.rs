//! What reductions, cumulative sums, softmax and the norms share: see docs/operators.md.

use arrayvec::ArrayVec;

use crate::datatype::{Category, Datatype, Scalar};
use crate::error::{Error, Result, invalid};
use crate::kernels::rows::Loop;
use crate::shape::{MAX_DIMS, Shape, rules};

/// The precision that floats are worked in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    Single,
    Double,
}

impl Precision {
    pub fn of(input: Datatype, output: Datatype) -> Self {
        if input.real() == Datatype::Fp64 || output.real() == Datatype::Fp64 {
            Self::Double
        } else {
            Self::Single
        }
    }

    pub fn datatype(self) -> Datatype {
        if self == Self::Double { Datatype::Fp64 } else { Datatype::Fp32 }
    }

    pub fn pick(self, loops: &'static [Loop; 2]) -> &'static Loop {
        &loops[self as usize]
    }
}

pub fn check_is_float(operator: impl Into<&'static str>, datatype: Datatype) -> Result<()> {
    if datatype.category() == Category::Float {
        Ok(())
    } else {
        Err(Error::no_kernel(operator.into(), datatype).of_input(0))
    }
}

pub fn real_param(name: &'static str, value: Scalar) -> Result<f64> {
    match value.parts() {
        (real, 0.0) => Ok(real),
        _ => Err(invalid!("the {name} is {value}, but must be real")),
    }
}

/// The axes that the rows run along, which an operator is given before it knows the rank.
#[derive(Debug, Clone)]
pub struct RowAxes(pub ArrayVec<i64, MAX_DIMS>);

impl RowAxes {
    pub fn new(axes: &[i64]) -> Self {
        Self(axes.iter().copied().collect())
    }

    /// A bit for each axis of the shape that is named. No axes name them all.
    pub fn check(&self, shape: &Shape) -> Result<u32> {
        rules::axis_mask(&self.0, shape.rank())
    }

    /// For a shape that `check` has accepted.
    pub fn mask(&self, shape: &Shape) -> u32 {
        let rank = shape.with_an_axis().rank() as i64;
        let bit = |&axis: &i64| 1 << if axis < 0 { axis + rank } else { axis };
        if self.0.is_empty() { u32::MAX } else { self.0.iter().map(bit).sum() }
    }
}
