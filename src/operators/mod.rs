//! Every operator, described once for the calls on arrays, on tensors, on lists and in graphs.
//!
//! An operator takes three steps, which a graph takes at different times: `select` it from the
//! datatypes, find each output's `shape`, and `run`. All that can fail comes before the first write.

mod attributes;
pub mod concatenate;
mod elementwise;
mod indexing;
mod operands;
pub mod rows;
pub mod select;
mod work;

pub use attributes::{
    Attributes, Flag, MAX_FIXED_INPUTS, MAX_OUTPUTS, MAX_PARAMS, OperatorType, PadOp, ReduceOp,
};
pub use elementwise::{Elementwise, Formula};
pub use operands::{Inputs, Job, Operands, Shapes, Signature};
pub use work::Work;

use crate::error::Result;
use crate::shape::Shape;
use crate::threadpool::Pool;

/// The alignment of a job's scratch.
pub const SCRATCH_ALIGNMENT: usize = 16;

/// Operators that share their checks and their loops. Each has a `select` that makes it.
trait Family {
    /// Whether it reads the input's elements, and not only its shape.
    fn reads(&self, _input: usize) -> bool {
        true
    }

    /// Whether it is right when the output is the same as the input. If not, it gets a copy of the input.
    fn works_in_place(&self, _input: usize, _output: usize) -> bool {
        false
    }

    /// Checks the inputs' shapes, whichever output is asked for.
    fn shape(&self, inputs: Shapes, output: usize) -> Result<Shape>;

    /// The bytes that a run needs, for shapes that `shape` has accepted.
    fn scratch_size(&self, _inputs: Shapes, _pool: Pool) -> Result<usize> {
        Ok(0)
    }

    /// Checks the inputs' elements, for shapes that `shape` has accepted.
    fn check(&self, _inputs: Inputs, _pool: Pool) -> Result<()> {
        Ok(())
    }

    /// The job has the selected datatypes, the right shapes and the scratch. Its elements may have
    /// changed since `check`, which may give wrong values but no access out of bounds.
    fn run(&self, job: Job);
}

/// An operator that has been selected for its datatypes.
#[derive(Debug, Clone)]
pub struct Operator(Selected);

#[derive(Debug, Clone)]
enum Selected {
    Elementwise(Elementwise),
    Concatenate(concatenate::Concatenate),
    Rows(rows::Selected),
    Indexing(indexing::Selected),
}

impl From<Elementwise> for Operator {
    #[inline(always)]
    fn from(elementwise: Elementwise) -> Self {
        Self(Selected::Elementwise(elementwise))
    }
}

impl Operator {
    /// Checks the attributes and the operands' number and datatypes. It gives `signature` the datatypes
    /// of the outputs that are to be inferred.
    #[inline(never)]
    pub fn select(attributes: &Attributes, signature: &mut Signature) -> Result<Self> {
        use OperatorType::*;
        attributes.check(signature)?;
        Ok(Self(match attributes.kind {
            Unary | Binary | AddScaled | Where | FullLike => {
                Selected::Elementwise(Elementwise::select(attributes, signature)?)
            }
            Concatenate => Selected::Concatenate(concatenate::Concatenate::select(attributes, signature)?),
            Reduce | CumulativeSum | Softmax | LogSoftmax | LayerNorm | RmsNorm => {
                Selected::Rows(rows::select(attributes, signature)?)
            }
            RangeLike | TopK | Index | IndexPut | Gather | Scatter | Pad | Quantize | Dequantize => {
                return indexing::select(attributes, signature);
            }
        }))
    }

    #[inline(always)]
    fn family(&self) -> &dyn Family {
        match &self.0 {
            Selected::Elementwise(family) => family,
            Selected::Concatenate(family) => family,
            Selected::Rows(selected) => selected.family(),
            Selected::Indexing(selected) => selected.family(),
        }
    }

    /// For a graph, which fuses these.
    #[inline(always)]
    pub fn as_elementwise(&self) -> Option<&Elementwise> {
        if let Selected::Elementwise(elementwise) = &self.0 { Some(elementwise) } else { None }
    }

    /// Whether it reads the input's elements. One that lends only its shape is absent from `Inputs`.
    #[inline(always)]
    pub fn reads(&self, input: usize) -> bool {
        self.family().reads(input)
    }

    /// Whether the output may be the same as the input. Otherwise the two must be apart.
    #[inline(always)]
    pub fn works_in_place(&self, input: usize, output: usize) -> bool {
        self.family().works_in_place(input, output)
    }

    #[inline(always)]
    pub fn shape(&self, inputs: Shapes, output: usize) -> Result<Shape> {
        self.family().shape(inputs, output)
    }

    /// For shapes that `shape` has accepted.
    #[inline(always)]
    pub fn scratch_size(&self, inputs: Shapes, pool: Pool) -> Result<usize> {
        self.family().scratch_size(inputs, pool)
    }

    /// Checks the elements, such as indices.
    ///
    /// # Safety
    /// The inputs have the datatypes that it was selected for, and shapes that `shape` has accepted.
    #[inline(always)]
    pub unsafe fn check(&self, inputs: Inputs, pool: Pool) -> Result<()> {
        self.family().check(inputs, pool)
    }

    /// # Safety
    /// As for `check`. The outputs have the selected datatypes and the shapes that `shape` gives, and are
    /// apart from one another. The scratch has `SCRATCH_ALIGNMENT`, and the `scratch_size` of some pool: the
    /// operator uses as many threads as that serves.
    #[inline(always)]
    pub unsafe fn run(&self, job: Job) {
        self.family().run(job);
    }
}
