//! Cumulative sums.

use super::rows::{Precision, RowAxes};
use super::{Attributes, Family, Job, Shapes, Signature};
use crate::datatype::{Category, Datatype};
use crate::error::Result;
use crate::kernels::rows::{INTEGER_SCAN, Loop, SCAN};
use crate::loops::rows::{Needs, Rows};
use crate::shape::Shape;

#[derive(Debug, Clone)]
pub struct Scan {
    axes: RowAxes,
    code: &'static Loop,
    working: Datatype,
}

impl Scan {
    pub fn select(attributes: &Attributes, signature: &mut Signature) -> Result<Self> {
        let (input, axes) = (signature.input(0), RowAxes::new(attributes.axes));
        if input.category() <= Category::Integer {
            signature.result(0, Datatype::Int64)?;
            return Ok(Self { axes, code: &INTEGER_SCAN, working: Datatype::Int64 });
        }
        let precision = Precision::of(input, signature.result(0, input)?);
        Ok(Self { axes, code: precision.pick(&SCAN), working: precision.datatype() })
    }
}

impl Family for Scan {
    fn works_in_place(&self, _: usize, _: usize) -> bool {
        true
    }

    fn shape(&self, inputs: Shapes, _: usize) -> Result<Shape> {
        self.axes.check(inputs.get(0)).map(|_| *inputs.get(0))
    }

    fn run(&self, job: Job) {
        let (x, needs) = (job.inputs.get(0), Needs { cost: 3, scans: true, ..Needs::new(self.working) });
        let splits_complex = x.datatype().category() == Category::Complex;
        let rows = Rows { y: job.outputs[0], splits_complex, ..Rows::of(x, self.axes.mask(x.shape())) };
        rows.for_each_batch(needs, job.pool, &|batch| batch.scan(self.code));
    }
}
