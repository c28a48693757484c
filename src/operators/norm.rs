//! Layer norm and RMS norm.

use super::rows::{Precision, RowAxes, check_is_float, real_param};
use super::{Attributes, Family, Job, OperatorType, Shapes, Signature};
use crate::datatype::{Category, Datatype};
use crate::error::{Error, Result};
use crate::kernels::rows::{AFFINE, CENTRED, Key, Method, UNCENTRED};
use crate::loops::rows::{Batch, Needs, Origin, Rows};
use crate::shape::{Shape, rules};

/// The inputs after x.
const FACTORS: [(usize, &str); 2] = [(1, "weight"), (2, "bias")];

#[derive(Debug, Clone)]
pub struct Norm {
    axes: RowAxes,
    precision: Precision,
    method: &'static Method,
    epsilon: f64,
}

impl Norm {
    pub fn select(attributes: &Attributes, signature: &mut Signature) -> Result<Self> {
        let input = signature.input(0);
        check_is_float(attributes.kind, input)?;
        for (position, role) in FACTORS {
            if let Some((found, _)) = signature.inputs.optional(position)
                && found.category() != Category::Float
            {
                return Err(Error::wrong_datatype(role, found, "a real float").of_input(position));
            }
        }
        let mut precision = Precision::Single;
        for output in 0..signature.num_outputs {
            if Precision::of(input, signature.result(output, input)?) == Precision::Double {
                precision = Precision::Double;
            }
        }
        let methods = if attributes.kind == OperatorType::LayerNorm { &CENTRED } else { &UNCENTRED };
        let (axes, epsilon) = (RowAxes::new(attributes.axes), real_param("epsilon", attributes.params[0])?);
        Ok(Self { axes, precision, method: &methods[precision as usize], epsilon })
    }

    fn needs(&self) -> Needs {
        Needs { num_args: 4, num_totals: 2, cost: 3, rereads: true, ..Needs::new(self.precision.datatype()) }
    }

    fn run_batch(&self, batch: &Batch) {
        let moments = self
            .method
            .measure(batch.args(), batch.row_len(), self.epsilon, |code| batch.fold(&[code], Key::default()));
        let statistics = moments.into_normalizers(batch.has_result(0) || batch.has_result(1));
        if batch.row_len() == 0 {
            statistics.fill(1, f64::NAN);
        }
        for result in (0..2).filter(|&result| batch.has_result(result)) {
            batch.put(result, statistics.field(result), Datatype::Fp64);
        }
        batch.map(&[self.precision.pick(&AFFINE)], Origin::X);
    }
}

impl Family for Norm {
    fn works_in_place(&self, _: usize, output: usize) -> bool {
        output == 0
    }

    fn shape(&self, inputs: Shapes, output: usize) -> Result<Shape> {
        let x = inputs.get(0);
        self.axes.check(x)?;
        for (position, role) in FACTORS {
            inputs.check_broadcasts(position, role, x)?;
        }
        if output == 0 { Ok(*x) } else { rules::reduce(x, &self.axes.0, true) }
    }

    fn run(&self, job: Job) {
        let (x, [y, mean, inverse_deviation]) = (job.inputs.get(0), job.outputs);
        let rows = Rows {
            weight: job.inputs.optional(1),
            bias: job.inputs.optional(2),
            y,
            results: [mean, inverse_deviation],
            ..Rows::of(x, self.axes.mask(x.shape()))
        };
        rows.for_each_batch(self.needs(), job.pool, &|batch| self.run_batch(batch));
    }
}
