//! Layer norm and RMS norm.

use super::axes::RowAxes;
use super::moments::{CENTRED, Method, Moments, UNCENTRED};
use super::{Precision, canonical, check_is_float, real_param};
use crate::datatype::{Category, Datatype};
use crate::engine::rows::{Batch, Needs, Rows, Source};
use crate::error::{Error, Result, RowsError};
use crate::kernels::rows::AFFINE;
use crate::operators::{Attributes, Family, Job, OperatorType, Shapes, Signature};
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
    #[inline(always)]
    pub fn select(attributes: &Attributes, signature: &mut Signature) -> Result<Self> {
        let input = signature.input(0);
        check_is_float(attributes.kind, input)?;
        for (position, role) in FACTORS {
            if let Some((found, _)) = signature.inputs.optional(position)
                && found.category() != Category::Float
            {
                return Err(Error::WrongDatatype { role, found, expected: "a real float" });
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

    /// One over the deviation of the scaled elements, and of the elements themselves.
    #[inline(always)]
    fn inverse_deviations(&self, Moments { scale, spread, .. }: Moments, share: f64) -> (f64, f64) {
        if spread == 0.0 && scale != 1.0 {
            let inverse = self.inverse_of_equal_elements();
            return (inverse, inverse);
        }
        let inverse = 1.0 / (spread * share + self.epsilon * scale * scale).sqrt();
        (inverse, inverse * scale)
    }

    /// Scaling could lose epsilon, which is all that such a row has. Inlined, the division would be
    /// made for every row, and raise an exception where epsilon is 0.
    #[cold]
    #[inline(never)]
    fn inverse_of_equal_elements(&self) -> f64 {
        1.0 / self.epsilon.sqrt()
    }

    fn run_batch(&self, batch: &Batch) {
        let (args, measured) = (batch.args(), self.method.measure(batch, self.epsilon));
        let (factors, terms) = (args.field(2), args.field(3));
        for result in (0..2).filter(|&result| batch.has_result(result)) {
            for (row, value) in factors.iter().enumerate() {
                let moments = measured.row(row);
                value.set(canonical(match result {
                    0 => (moments.mean - moments.offset) / moments.scale,
                    _ if batch.row_len() == 0 => f64::NAN,
                    _ => self.inverse_deviations(moments, measured.share).1,
                }));
            }
            batch.put(result, factors, Datatype::Fp64);
        }
        let largest = if self.precision == Precision::Single { f32::MAX.into() } else { f64::MAX };
        for (row, (factor, term)) in factors.iter().zip(terms).enumerate() {
            let moments = measured.row(row);
            let (inverse, _) = self.inverse_deviations(moments, measured.share);
            // Only a row of equal elements gets so large a factor, and then it multiplies zeros.
            factor.set(if inverse > largest && inverse.is_finite() { largest } else { inverse });
            term.set(-(moments.mean * inverse));
        }
        batch.map(&[self.precision.pick(&AFFINE)], Source::X);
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
            if let Some(shape) = inputs.optional(position)
                && !shape.broadcasts_to(x)
            {
                return Err(RowsError::NoBroadcast { role, dims: shape.values(), x: x.values() }.into());
            }
        }
        if output == 0 { Ok(*x) } else { rules::reduce(x, self.axes.values(), true) }
    }

    fn run(&self, job: Job) {
        let (x, [y, mean, inverse_deviation]) = (job.inputs.get(0), job.outputs);
        let needs = Needs {
            working: self.precision.datatype(),
            num_args: 4,
            num_totals: 2,
            cost: 3,
            rereads: true,
            scans: false,
        };
        let rows = Rows {
            weight: job.inputs.optional(1),
            bias: job.inputs.optional(2),
            y,
            results: [mean, inverse_deviation],
            ..Rows::of(x, self.axes.mask(x.shape()))
        };
        rows.for_each_batch(needs, job.pool, &|batch| self.run_batch(batch));
    }
}
