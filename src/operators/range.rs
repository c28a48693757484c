//! `start + step * index` along one axis.

use super::arguments::{accepted_axis, axis_of, bad_param};
use super::select::check_cast;
use super::{Attributes, Family, Job, Shapes, Signature};
use crate::datatype::{Datatype, Scalar};
use crate::error::Result;
use crate::kernels::lookup::progression::Progression;
use crate::loops::indexing::write_progression;
use crate::shape::Shape;

#[derive(Debug, Clone, Copy)]
pub struct Range {
    axis: i64,
    terms: Progression,
    datatype: Datatype,
}

impl Range {
    pub fn select(attributes: &Attributes, signature: &mut Signature) -> Result<Self> {
        let params = attributes.params;
        if let Some(position) = params.iter().position(|param| matches!(param, Scalar::Complex(..))) {
            return Err(bad_param(attributes, position, "real"));
        }
        let integer = |param: Scalar| match param {
            Scalar::Bool(value) => Some(value.into()),
            Scalar::Int(value) => Some(value),
            Scalar::Uint(value) => Some(value as i64),
            _ => None,
        };
        let is_past_int64 = |param: &Scalar| matches!(*param, Scalar::Uint(value) if value > i64::MAX as u64);
        let (terms, datatype) = match (integer(params[0]), integer(params[1])) {
            (Some(start), Some(step)) => {
                let datatype =
                    if params.iter().any(is_past_int64) { Datatype::Uint64 } else { Datatype::Int64 };
                (Progression::Integer { start, step }, datatype)
            }
            _ => {
                (Progression::Real { start: params[0].parts().0, step: params[1].parts().0 }, Datatype::Fp64)
            }
        };
        let output = signature.chosen(0, signature.input(0));
        // The datatype that is inferred only stands in for the caller's choice.
        if !signature.infers {
            check_cast(datatype, output)?;
        }
        Ok(Self { axis: attributes.axes[0], terms, datatype })
    }
}

impl Family for Range {
    fn shape(&self, inputs: Shapes, _: usize) -> Result<Shape> {
        let like = inputs.get(0);
        axis_of(self.axis, like)?;
        Ok(*like)
    }

    fn run(&self, job: Job) {
        let y = job.output();
        write_progression(y, accepted_axis(self.axis, y.shape()), self.terms, self.datatype, job.pool);
    }
}
