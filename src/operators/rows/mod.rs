//! Reductions, cumulative sums, softmax and the norms: see docs/reductions.md.

mod axes;
mod norm;
mod reduce;
mod scan;
mod softmax;

use super::{Attributes, Family, OperatorType, Signature};
use crate::datatype::{Category, Datatype, Scalar};
use crate::error::{Error, Result, invalid};
use crate::kernels::rows::Loop;
use crate::loops::rows::{Batch, Needs, Rows};
use crate::threadpool::Pool;

#[derive(Debug, Clone)]
pub enum Selected {
    Reduce(reduce::Reduce),
    Scan(scan::Scan),
    Softmax(softmax::Softmax),
    Norm(norm::Norm),
}

impl Selected {
    #[inline(always)]
    pub(super) fn family(&self) -> &dyn Family {
        match self {
            Self::Reduce(family) => family,
            Self::Scan(family) => family,
            Self::Softmax(family) => family,
            Self::Norm(family) => family,
        }
    }
}

/// What each family does with a batch of rows.
pub trait OnRows: Sync {
    fn needs(&self) -> Needs;
    fn run_batch(&self, batch: &Batch);
}

#[inline(never)]
fn run_on(operator: &dyn OnRows, rows: &Rows, pool: Pool) {
    rows.for_each_batch(operator.needs(), pool, &|batch| operator.run_batch(batch));
}

/// Calls `work` with the operator, if it is one of these and can be selected. It is for callers that check
/// the shapes themselves.
#[inline(always)]
pub fn try_with_operator(
    attributes: &Attributes,
    signature: &mut Signature,
    work: impl FnOnce(&dyn OnRows) -> Option<()>,
) -> Option<()> {
    attributes.check(signature).ok()?;
    work(match &select(attributes, signature) {
        Ok(Selected::Reduce(operator)) => operator,
        Ok(Selected::Scan(operator)) => operator,
        Ok(Selected::Softmax(operator)) => operator,
        Ok(Selected::Norm(operator)) => operator,
        Err(_) => return None,
    })
}

#[inline(never)]
pub(super) fn select(attributes: &Attributes, signature: &mut Signature) -> Result<Selected> {
    Ok(match attributes.kind {
        OperatorType::Reduce => Selected::Reduce(reduce::Reduce::select(attributes, signature)?),
        OperatorType::CumulativeSum => Selected::Scan(scan::Scan::select(attributes, signature)?),
        OperatorType::LayerNorm | OperatorType::RmsNorm => {
            Selected::Norm(norm::Norm::select(attributes, signature)?)
        }
        _ => Selected::Softmax(softmax::Softmax::select(attributes, signature)?),
    })
}

/// The precision that floats are worked in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Precision {
    Single,
    Double,
}

impl Precision {
    #[inline(always)]
    fn of(input: Datatype, output: Datatype) -> Self {
        if input.real() == Datatype::Fp64 || output.real() == Datatype::Fp64 {
            Self::Double
        } else {
            Self::Single
        }
    }

    #[inline(always)]
    fn datatype(self) -> Datatype {
        if self == Self::Double { Datatype::Fp64 } else { Datatype::Fp32 }
    }

    #[inline(always)]
    fn pick(self, loops: &'static [Loop; 2]) -> &'static Loop {
        &loops[self as usize]
    }
}

#[inline(always)]
fn check_is_float(operator: impl Into<&'static str>, datatype: Datatype) -> Result<()> {
    if datatype.category() == Category::Float {
        Ok(())
    } else {
        Err(Error::no_kernel(operator.into(), datatype).of_input(0))
    }
}

#[inline(always)]
fn real_param(name: &'static str, value: Scalar) -> Result<f64> {
    match value.parts() {
        (real, 0.0) => Ok(real),
        _ => Err(invalid!("the {name} is {value}, but must be real")),
    }
}

/// The passes that an operator which is linear makes over an input: one, or one for each part of a complex number.
#[inline(always)]
fn parts_of(input: Datatype) -> &'static [Option<usize>] {
    if input.category() == Category::Complex { &[Some(0), Some(1)] } else { &[None] }
}
