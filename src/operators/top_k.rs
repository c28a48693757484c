//! The largest or smallest elements along an axis, sorted.

use super::arguments::{accepted_axis, axis_of, bad_param, dims_of, integer_param};
use super::{Attributes, Family, Flag, Job, Shapes, Signature};
use crate::datatype::{Category, Datatype};
use crate::error::{Error, Result, invalid};
use crate::fallible::OutOfMemory;
use crate::loops::indexing::Ranking;
use crate::shape::Shape;
use crate::threadpool::Pool;

#[derive(Debug, Clone, Copy)]
pub struct TopK {
    axis: i64,
    /// `None` sorts the whole axis.
    k: Option<i64>,
    ascending: bool,
    datatype: Datatype,
}

impl TopK {
    pub fn select(attributes: &Attributes, signature: &mut Signature) -> Result<Self> {
        let datatype = signature.input(0);
        if datatype.category() == Category::Complex {
            return Err(Error::no_kernel(attributes.kind.into(), datatype).of_input(0));
        }
        let k = if attributes.params.is_empty() { None } else { Some(integer_param(attributes, 0)?) };
        if k.is_some_and(i64::is_negative) {
            return Err(bad_param(attributes, 0, "at least 0"));
        }
        signature.result(0, datatype)?;
        signature.result(1, Datatype::Int64)?;
        Ok(Self { axis: attributes.axes[0], k, ascending: attributes.has(Flag::Smallest), datatype })
    }

    fn ranking(&self, x: &Shape) -> Ranking {
        let len = dims_of(x)[accepted_axis(self.axis, x)];
        let (datatype, ascending) = (self.datatype, self.ascending);
        Ranking { datatype, len: len as usize, k: self.k.unwrap_or(len) as usize, ascending }
    }
}

impl Family for TopK {
    fn works_in_place(&self, _: usize, _: usize) -> bool {
        true
    }

    fn shape(&self, inputs: Shapes, _: usize) -> Result<Shape> {
        let x = inputs.get(0);
        let axis = axis_of(self.axis, x)?;
        let len = dims_of(x)[axis];
        match self.k.unwrap_or(len) {
            k if k > len => Err(invalid!("k is {k}, but axis {axis} of shape {x} has fewer elements")),
            k if k == len => Ok(*x),
            k if x.rank() == 0 => Shape::new(&[k]),
            k => x.with_dim(axis, k),
        }
    }

    fn scratch_size(&self, inputs: Shapes, pool: Pool) -> Result<usize> {
        let x = inputs.get(0);
        let ranking = self.ranking(x);
        let size = ranking.scratch_size(x.num_elements(), pool);
        if isize::try_from(size).is_ok() { Ok(size) } else { Err(OutOfMemory { size }.into()) }
    }

    fn run(&self, job: Job) {
        let (x, outputs) = (job.inputs.get(0), [job.outputs[0], job.outputs[1]]);
        self.ranking(x.shape()).run(x, accepted_axis(self.axis, x.shape()), outputs, job.scratch, job.pool);
    }
}
