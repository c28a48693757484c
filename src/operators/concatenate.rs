//! Joining arrays along an axis, which is a copy into each part of the output.

use super::{Attributes, Family, Job, Shapes, Signature};
use crate::array::{Array, ArrayMut};
use crate::error::{Error, Result};
use crate::loops::join;
use crate::shape::{Shape, resolve_axis, rules};
use crate::threadpool::Pool;

#[derive(Debug, Clone, Copy)]
pub struct Concatenate {
    pub axis: i64,
}

impl Concatenate {
    pub(super) fn select(attributes: &Attributes, signature: &mut Signature) -> Result<Self> {
        let mut promoted = signature.input(0);
        for (position, (next, _)) in (1..).zip(signature.inputs.from(1)) {
            promoted = promoted
                .promote(next)
                .ok_or_else(|| Error::no_promotion(promoted, next).of_input(position))?;
        }
        signature.result(0, promoted)?;
        Ok(Self { axis: attributes.axes[0] })
    }

    pub fn shape_of<'a>(&self, inputs: impl Iterator<Item = &'a Shape> + Clone) -> Result<Shape> {
        rules::concatenate_past_placeholders(inputs.map(Shape::with_an_axis), self.axis)
    }

    /// Copies an input to the output from index `start` on, and returns where the next one starts.
    pub fn place(&self, input: Array, output: ArrayMut, start: i64, pool: Pool) -> Result<i64> {
        if input.shape().is_empty() {
            return Ok(start);
        }
        Ok(join(output, resolve_axis(self.axis, output.shape().rank())?, start, [input].into_iter(), pool))
    }
}

impl Family for Concatenate {
    /// An input that is the same as the output has all its elements.
    fn works_in_place(&self, _: usize, _: usize) -> bool {
        true
    }

    fn shape(&self, inputs: Shapes, _: usize) -> Result<Shape> {
        self.shape_of(inputs.from(0))
    }

    fn run(&self, job: Job) {
        if !job.output().shape().is_empty() {
            let axis = resolve_axis(self.axis, job.output().shape().rank()).expect("the shape was checked");
            join(job.output(), axis, 0, job.inputs.from(0), job.pool);
        }
    }
}
