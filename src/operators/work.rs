//! What an elementwise operator does to each element, with the datatypes already checked.

use crate::datatype::{Datatype, Element};
use crate::kernels::{self, Kernel, Run};
use crate::loops;
use crate::threadpool::Pool;

#[derive(Debug, Clone, Copy)]
pub enum Work {
    /// The element is of the output's datatype.
    Fill(Element),
    /// With any cast.
    Copy,
    Compute(Kernel),
}

impl Work {
    /// The same work in a form that `run_flat` takes for these datatypes, if no operand needs a cast.
    #[inline(always)]
    pub fn direct(self, output: Datatype, inputs: &[Datatype]) -> Option<Self> {
        match self {
            Self::Compute(kernel) => {
                let takes_inputs = inputs.iter().zip(kernel.inputs).all(|(&input, taken)| input == taken);
                (kernel.output == output && takes_inputs).then_some(self)
            }
            Self::Copy => match inputs {
                &[input] if input != output => Some(Self::Compute(kernels::cast(input, output))),
                _ => Some(self),
            },
            Self::Fill(_) => Some(self),
        }
    }

    /// Runs one row, in which no input is repeated. `datatype` is the output's.
    ///
    /// # Safety
    /// The work is direct for the operands, and each input is apart from the output or the same.
    #[inline(never)]
    pub unsafe fn run_flat(&self, datatype: Datatype, run: &Run, pool: Pool) {
        let &Run { len, output, inputs, .. } = run;
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Fill(value) => loops::fill_flat(datatype, len, output, value, pool),
                Self::Copy => loops::copy_flat(datatype, len, output, inputs[0], pool),
                Self::Compute(kernel) => loops::run_flat(kernel, len, output, inputs, pool),
            }
        }
    }

    /// An element's time, in the units of `Kernel::cost`.
    #[inline(always)]
    pub fn cost(&self) -> usize {
        if let Self::Compute(kernel) = self { kernel.cost.into() } else { 1 }
    }
}
