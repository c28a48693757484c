//! Quantization with given scales and zero points, and its inverse.

use super::arguments::{bad_input, integer_param};
use super::{Attributes, Family, Flag, Job, OperatorType, Shapes, Signature};
use crate::array::Array;
use crate::datatype::{Category, Datatype};
use crate::error::{Error, Result, invalid};
use crate::kernels::Kernel;
use crate::kernels::quantize::{Scaling, dequantize, quantize};
use crate::shape::{Layout, Shape};

#[derive(Debug, Clone, Copy)]
pub struct Quantization(Kernel);

impl Quantization {
    pub fn select(attributes: &Attributes, signature: &mut Signature) -> Result<Self> {
        let (quantizes, x) = (attributes.kind == OperatorType::Quantize, signature.input(0));
        if x.category() != if quantizes { Category::Float } else { Category::Integer } {
            return Err(Error::no_kernel(attributes.kind.into(), x).of_input(0));
        }
        let scale = signature.input(1);
        if scale.category() != Category::Float {
            return Err(bad_input(attributes, 1, scale, "a scale", "a float"));
        }
        if let Some((zero_point, _)) = signature.inputs.optional(2)
            && zero_point.category() != Category::Integer
        {
            return Err(bad_input(attributes, 2, zero_point, "a zero point", "an integer"));
        }
        if !quantizes {
            let output = signature.result(0, Datatype::Fp32)?;
            return Ok(Self(dequantize(x, output.real() == Datatype::Fp64)));
        }

        let datatype = signature.chosen(0, Datatype::Int8);
        if datatype.category() != Category::Integer || datatype.size() > 4 {
            let expected = "an integer of at most 32 bits";
            return Err(Error::wrong_datatype("output of quantize", datatype, expected).of_output(0));
        }
        let (lowest, highest) = datatype.integer_limits();
        let (mut least, mut greatest) = (lowest as i64, highest as i64);
        if !attributes.params.is_empty() {
            attributes.check_num_params("quantize with bounds", 2..=2)?;
            let held = least..=greatest;
            (least, greatest) = (integer_param(attributes, 0)?, integer_param(attributes, 1)?);
            // The datatype that is inferred only stands in for the caller's choice.
            if least > greatest || !(signature.infers || held.contains(&least) && held.contains(&greatest)) {
                return Err(invalid!(
                    "the levels from {least} to {greatest} are not a range that {datatype} holds"
                ));
            }
        }
        let scaling =
            if attributes.has(Flag::ReciprocalScale) { Scaling::ByReciprocal } else { Scaling::Divide };
        Ok(Self(quantize(datatype, [least, greatest], scaling)))
    }
}

impl Family for Quantization {
    fn works_in_place(&self, _: usize, _: usize) -> bool {
        true
    }

    fn shape(&self, inputs: Shapes, _: usize) -> Result<Shape> {
        let x = inputs.get(0);
        inputs.check_broadcasts(1, "scale", x)?;
        inputs.check_broadcasts(2, "zero point", x)?;
        Ok(*x)
    }

    fn run(&self, job: Job) {
        // A zero point that is absent is 0, and a single one is converted here, which spares the loop its buffers.
        let (given, real) = (job.inputs.optional(2), self.0.inputs[2]);
        let zero_points = given.filter(|array| array.shape().num_elements() != 1);
        let value =
            given.filter(|_| zero_points.is_none()).map_or(0.0, |array| array.only_element().parts().0);
        let single = value as f32;
        let data =
            if real == Datatype::Fp32 { (&raw const single).cast() } else { (&raw const value).cast() };
        // SAFETY: it is one element of that datatype, which outlives the array.
        let zero_points = zero_points.unwrap_or(unsafe { Array::new(data, real, &Layout::SCALAR) });
        job.output().compute(&self.0, &[job.inputs.get(0), job.inputs.get(1), zero_points], job.pool);
    }
}
