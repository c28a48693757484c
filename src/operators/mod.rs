//! Every operator, described once for the calls on arrays, on tensors, on lists and in graphs.
//!
//! An operator takes three steps, which a graph takes at different times: `select` it from the
//! datatypes, find each output's `shape`, and `run`. All that can fail comes before the first write.

mod arguments;
mod attention;
mod attributes;
mod concatenate;
pub mod dynamic_quantization;
mod elementwise;
mod half_sums;
mod index;
mod norm;
mod operands;
mod pad;
mod quantize;
mod range;
mod reduce;
mod rows;
mod scan;
pub mod select;
mod softmax;
mod table;
mod top_k;
mod work;

pub use attributes::{Attributes, Flag, OperatorType, PadOp, ReduceOp};
pub use concatenate::Concatenate;
pub use elementwise::{Elementwise, Formula};
pub use operands::{Inputs, Job, Outline, Shapes, Signature};
pub use table::{MAX_FIXED_INPUTS, MAX_OUTPUTS, MAX_PARAMS};
pub use work::Work;

use crate::error::Result;
use crate::shape::Shape;
use crate::threadpool::Pool;

/// The alignment of a job's scratch.
pub const SCRATCH_ALIGNMENT: usize = 16;

/// Operators that share their checks and their loops. Each has a `select` that makes it.
pub(crate) trait Family {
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

/// Lists the families. Each gets a function `operator`, for its rows of the table.
macro_rules! families {
    ($($module:ident::$Family:ident),*) => {
        #[derive(Debug, Clone)]
        enum Selected {
            $($Family($module::$Family),)*
        }

        impl Operator {
            #[inline]
            pub(crate) fn family(&self) -> &dyn Family {
                match &self.0 {
                    $(Selected::$Family(family) => family,)*
                }
            }
        }

        $(impl $module::$Family {
            fn operator(attributes: &Attributes, signature: &mut Signature) -> Result<Operator> {
                Self::select(attributes, signature).map(|family| Operator(Selected::$Family(family)))
            }
        })*
    };
}

families!(
    attention::Attention,
    concatenate::Concatenate,
    elementwise::Elementwise,
    index::Indexed,
    norm::Norm,
    pad::Pad,
    quantize::Quantization,
    range::Range,
    reduce::Reduce,
    scan::Scan,
    softmax::Softmax,
    top_k::TopK
);

impl Operator {
    /// For a graph, which may join more inputs than it has room to list.
    pub fn as_concatenate(&self) -> Option<&Concatenate> {
        if let Selected::Concatenate(concatenate) = &self.0 { Some(concatenate) } else { None }
    }

    /// For a graph, which fuses these.
    pub fn as_elementwise(&self) -> Option<&Elementwise> {
        if let Selected::Elementwise(elementwise) = &self.0 { Some(elementwise) } else { None }
    }

    /// Whether the output may be the same as the input. Otherwise the two must be apart.
    pub fn works_in_place(&self, input: usize, output: usize) -> bool {
        self.family().works_in_place(input, output)
    }

    pub fn shape(&self, inputs: Shapes, output: usize) -> Result<Shape> {
        self.family().shape(inputs, output)
    }

    /// For shapes that `shape` has accepted.
    pub fn scratch_size(&self, inputs: Shapes, pool: Pool) -> Result<usize> {
        self.family().scratch_size(inputs, pool)
    }

    /// Checks the elements, such as indices.
    ///
    /// # Safety
    /// The inputs have the datatypes that it was selected for, and shapes that `shape` has accepted.
    pub unsafe fn check(&self, inputs: Inputs, pool: Pool) -> Result<()> {
        self.family().check(inputs, pool)
    }

    /// # Safety
    /// As for `check`. The outputs have the selected datatypes and the shapes that `shape` gives, and are
    /// apart from one another. The scratch has `SCRATCH_ALIGNMENT`, and the `scratch_size` of some pool: the
    /// operator uses as many threads as that serves.
    pub unsafe fn run(&self, job: Job) {
        self.family().run(job);
    }
}
