//! Padding and cropping.

use arrayvec::ArrayVec;

use super::arguments::{accepted_axis, dims_of, integer_param};
use super::select::fill_element;
use super::{Attributes, Family, Job, PadOp, Shapes, Signature};
use crate::datatype::{Datatype, Element};
use crate::error::{Result, invalid};
use crate::loops::indexing::{Border, pad};
use crate::shape::{MAX_DIMS, Shape, rules};

#[derive(Debug, Clone)]
pub struct Pad {
    border: Border,
    /// Before and after, for each of the axes.
    amounts: ArrayVec<[i64; 2], MAX_DIMS>,
    axes: ArrayVec<i64, MAX_DIMS>,
}

impl Pad {
    #[inline]
    pub fn select(attributes: &Attributes, signature: &mut Signature) -> Result<Self> {
        let op = attributes.op_as("tc_pad_op", PadOp::from_repr)?;
        let num_amounts = 2 * attributes.axes.len();
        attributes.check_num_params("pad", num_amounts..=num_amounts + usize::from(op == PadOp::Constant))?;
        let output = signature.result(0, signature.input(0))?;
        // The caller has yet to choose the datatype, so any value may turn out to fit.
        let output = if signature.infers { Datatype::Complex128 } else { output };
        let border = match (op, attributes.params.get(num_amounts)) {
            (PadOp::Constant, Some(&value)) => Border::Constant(fill_element(value, output)?),
            (PadOp::Constant, None) => Border::Constant(Element::default()),
            (PadOp::Reflect, _) => Border::Reflect,
            (PadOp::Replicate, _) => Border::Replicate,
        };
        let mut pad = Self { border, amounts: ArrayVec::new(), axes: ArrayVec::new() };
        for (position, &axis) in attributes.axes.iter().enumerate() {
            pad.amounts.push([
                integer_param(attributes, 2 * position)?,
                integer_param(attributes, 2 * position + 1)?,
            ]);
            pad.axes.push(axis);
        }
        Ok(pad)
    }

    /// The border is made first, and then the result is cropped.
    fn padded(&self, dim: i64, [before, after]: [i64; 2]) -> Result<i64, &'static str> {
        let [dim, before, after] = [dim, before, after].map(i128::from);
        let (padded, longest) = (dim + before + after, before.max(after));
        match self.border {
            _ if padded < 0 => Err("that crops more than there is"),
            Border::Reflect if longest >= dim.max(1) => Err("a reflection must be shorter than the dim"),
            Border::Replicate if dim == 0 && padded != 0 => Err("there is no element to replicate"),
            _ => padded.try_into().map_err(|_| "the result would be too long"),
        }
    }
}

impl Family for Pad {
    fn works_in_place(&self, _: usize, _: usize) -> bool {
        self.amounts.iter().all(|&amounts| amounts == [0; 2])
    }

    fn shape(&self, inputs: Shapes, _: usize) -> Result<Shape> {
        let x = inputs.get(0);
        if self.amounts.is_empty() {
            return Ok(*x);
        }
        let mut dims: ArrayVec<i64, MAX_DIMS> = dims_of(x).iter().copied().collect();
        rules::axis_mask(&self.axes, x.rank())?;
        for (&axis, &[before, after]) in self.axes.iter().zip(&self.amounts) {
            let axis = accepted_axis(axis, x);
            let refusal = |reason| {
                invalid!(
                    "axis {axis} of shape {x} cannot be padded by {before} before and {after} after: {reason}"
                )
            };
            dims[axis] = self.padded(dims[axis], [before, after]).map_err(refusal)?;
        }
        Shape::new(&dims)
    }

    fn run(&self, job: Job) {
        let (x, y) = (job.inputs.get(0), job.output());
        if self.works_in_place(0, 0) {
            return y.copy_from(x, job.pool);
        }
        let mut before = [0; MAX_DIMS];
        for (&axis, amounts) in self.axes.iter().zip(&self.amounts) {
            before[accepted_axis(axis, x.shape())] = amounts[0];
        }
        pad(y, x, &before, &self.border, job.pool);
    }
}
