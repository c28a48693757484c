//! What every elementwise kernel looks like to its callers.

use super::movement::Axis;
use crate::datatype::{Datatype, Element};

pub const MAX_INPUTS: usize = 3;

/// A kernel's constants, each in the arithmetic datatype of its inputs.
pub type Params = [Element; 2];

/// Consecutive elements for a kernel to work on. No pointer needs to be aligned.
#[derive(Debug, Clone, Copy)]
pub struct Run {
    pub len: usize,
    pub output: *mut u8,
    pub inputs: [*const u8; MAX_INPUTS],
    /// Bit `i` says that input `i` is one element, to be used `len` times. Only kernels with
    /// exactly two inputs take it, and for one input at most.
    pub repeated: u8,
    /// A hint that the output will leave the cache before it is read, so stores should bypass it.
    /// A kernel that follows the hint fences its stores before it returns.
    pub stream: bool,
    /// Further runs like this one, by the strides of the output and the first two inputs. Only a
    /// kernel that [`Kernel::takes_rows`] may be given more than one.
    pub rows: Axis<3>,
}

impl Run {
    /// One run through the cache, in which no input is repeated.
    #[inline(always)]
    pub const fn new(len: usize, output: *mut u8, inputs: [*const u8; MAX_INPUTS]) -> Self {
        Self { len, output, inputs, repeated: 0, stream: false, rows: Axis::ONCE }
    }

    /// Visits each of the rows as a run of its own.
    #[inline(always)]
    pub fn for_each_row(&self, mut visit: impl FnMut(&Run)) {
        let [to, a, b] = self.rows.strides;
        for row in 0..self.rows.len {
            let (output, [x, y, z]) = (self.output.wrapping_add(row * to), self.inputs);
            let inputs = [x.wrapping_add(row * a), y.wrapping_add(row * b), z];
            visit(&Run { output, inputs, rows: Axis::ONCE, ..*self });
        }
    }

    /// The `len` elements from `start`, to be written to `output` through the cache.
    #[inline(always)]
    pub(super) fn part(&self, start: usize, len: usize, input_size: usize, output: *mut u8) -> Run {
        let input = |i: usize| {
            self.inputs[i].wrapping_add(if self.repeated >> i & 1 == 1 { 0 } else { start * input_size })
        };
        Run { repeated: self.repeated, ..Run::new(len, output, [input(0), input(1), input(2)]) }
    }
}

pub type Function = unsafe fn(&Run, &Params);

/// An elementwise loop, chosen for an operator, a datatype and this processor.
#[derive(Debug, Clone, Copy)]
pub struct Kernel {
    pub function: Function,
    pub params: Params,
    /// The datatype of each input. Those past `num_inputs` repeat the last.
    pub inputs: [Datatype; MAX_INPUTS],
    pub output: Datatype,
    pub num_inputs: u8,
    /// The time that an element takes, roughly, where a cached fp32 add takes 1.
    pub cost: u8,
    /// Whether it loops over [`Run::rows`], which spares short runs a call each.
    pub takes_rows: bool,
}

impl Kernel {
    /// # Safety
    /// The first `num_inputs` inputs are readable, and the output is writable, for `len` elements
    /// (one, for a repeated input). The output is apart from each input, or coincides with it
    /// element for element.
    #[inline]
    pub unsafe fn run(&self, run: &Run) {
        // SAFETY: the caller's promise, and `function` was chosen for this processor.
        unsafe { (self.function)(run, &self.params) }
    }
}
