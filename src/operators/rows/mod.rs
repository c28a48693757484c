//! Reductions, cumulative sums, softmax and the norms: see docs/reductions.md.

mod axes;
mod norm;
mod reduce;
mod scan;
mod softmax;

pub use norm::Norm;
pub use reduce::Reduce;
pub use scan::Scan;
pub use softmax::Softmax;

use crate::datatype::{Category, Datatype, Scalar};
use crate::error::{Error, Result, invalid};
use crate::kernels::rows::Loop;
use crate::loops::rows::{Batch, Needs, Rows};
use crate::threadpool::Pool;

/// What each family does with a batch of rows.
trait OnRows: Sync {
    fn needs(&self) -> Needs;
    fn run_batch(&self, batch: &Batch);
}

#[inline(never)]
fn run_on(operator: &dyn OnRows, rows: &Rows, pool: Pool) {
    rows.for_each_batch(operator.needs(), pool, &|batch| operator.run_batch(batch));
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
