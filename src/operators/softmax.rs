//! Softmax and its logarithm.

use super::rows::{Precision, RowAxes, check_is_float};
use super::{Attributes, Family, Job, OperatorType, Shapes, Signature};
use crate::error::Result;
use crate::kernels::rows::{AFFINE, EXPONENTIALS, Key, LARGEST, SCALING, Shifted};
use crate::loops::rows::{Batch, Needs, Origin, Rows};
use crate::shape::Shape;

#[derive(Debug, Clone)]
pub struct Softmax {
    axes: RowAxes,
    precision: Precision,
    is_log: bool,
}

impl Softmax {
    pub fn select(attributes: &Attributes, signature: &mut Signature) -> Result<Self> {
        let input = signature.input(0);
        check_is_float(attributes.kind, input)?;
        let precision = Precision::of(input, signature.result(0, input)?);
        Ok(Self {
            axes: RowAxes::new(attributes.axes),
            precision,
            is_log: attributes.kind == OperatorType::LogSoftmax,
        })
    }

    fn needs(&self) -> Needs {
        Needs { num_args: Shifted::NUM_ARGS, cost: 6, rereads: true, ..Needs::new(self.precision.datatype()) }
    }

    fn run_batch(&self, batch: &Batch) {
        let (exponentials, scaling) = (self.precision.pick(&EXPONENTIALS), self.precision.pick(&SCALING));
        let shifted =
            Shifted::new(batch.args(), batch.fold(&[self.precision.pick(&LARGEST)], Key::default()));
        let keeps_terms = !self.is_log && batch.keeps_y();
        let sums = if keeps_terms {
            batch.fold_into_y(exponentials)
        } else {
            batch.fold(&[exponentials], Key::default())
        };
        if self.is_log {
            shifted.subtract_logarithms_of(sums, self.precision == Precision::Double);
            return batch.map(&[self.precision.pick(&AFFINE)], Origin::X);
        }
        shifted.divide_by(sums);
        if keeps_terms {
            batch.map(&[scaling], Origin::Y)
        } else {
            batch.map(&[exponentials, scaling], Origin::X)
        }
    }
}

impl Family for Softmax {
    fn works_in_place(&self, _: usize, _: usize) -> bool {
        true
    }

    fn shape(&self, inputs: Shapes, _: usize) -> Result<Shape> {
        self.axes.check(inputs.get(0)).map(|_| *inputs.get(0))
    }

    fn run(&self, job: Job) {
        let x = job.inputs.get(0);
        let rows = Rows { y: job.outputs[0], ..Rows::of(x, self.axes.mask(x.shape())) };
        rows.for_each_batch(self.needs(), job.pool, &|batch| self.run_batch(batch));
    }
}
