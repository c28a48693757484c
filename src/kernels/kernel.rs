//! What every elementwise kernel looks like to its callers.

use std::ops::Deref;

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
    /// Bit `i` says that input `i` is one element, to be used `len` times. At most
    /// [`Kernel::max_repeated`] bits are set.
    pub repeated: u8,
    /// A hint that the output will leave the cache before it is read, so stores should bypass it.
    /// A kernel that follows the hint fences its stores before it returns.
    pub stream: bool,
    /// Further runs like this one, by the strides of the output and the inputs. Only a
    /// kernel that [`Kernel::takes_rows`] may be given more than one.
    pub rows: Axis<4>,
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
        let [to, a, b, c] = self.rows.strides;
        for row in 0..self.rows.len {
            let (output, [x, y, z]) = (self.output.wrapping_add(row * to), self.inputs);
            let inputs = [x.wrapping_add(row * a), y.wrapping_add(row * b), z.wrapping_add(row * c)];
            visit(&Run { output, inputs, rows: Axis::ONCE, ..*self });
        }
    }

    /// With `constant` as a second input, which is repeated.
    #[inline(always)]
    pub(super) fn with_constant(&self, constant: &Element) -> Run {
        let ([to, a, ..], inputs) =
            (self.rows.strides, [self.inputs[0], constant.as_ptr(), std::ptr::null()]);
        Run { inputs, repeated: 0b10, rows: Axis { strides: [to, a, 0, 0], ..self.rows }, ..*self }
    }

    #[inline(always)]
    fn swapped(mut self) -> Run {
        self.inputs.swap(0, 1);
        self.rows.strides.swap(1, 2);
        Run { repeated: self.repeated >> 1 | (self.repeated & 1) << 1, ..self }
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

/// How a loop of two inputs gets them from a run, so that one loop serves several kernels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arguments {
    AsGiven,
    Swapped,
    /// The run's only input, and the first param.
    InputAndParam,
    ParamAndInput,
}

/// An elementwise loop, chosen for an operator, a datatype and this processor.
///
/// Its facts can be read but not changed, so safe code may trust them.
#[derive(Debug, Clone, Copy)]
pub struct Kernel(pub(super) KernelFacts);

impl Deref for Kernel {
    type Target = KernelFacts;

    #[inline(always)]
    fn deref(&self) -> &KernelFacts {
        &self.0
    }
}

#[derive(Debug, Clone, Copy)]
pub struct KernelFacts {
    pub function: Function,
    pub params: Params,
    pub arguments: Arguments,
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
    /// The function runs on this processor, and touches only the elements that the other facts describe.
    pub unsafe fn new(facts: KernelFacts) -> Self {
        Self(facts)
    }

    /// How many inputs of a run may be repeated. Of the kernels with three, those that take rows take any.
    #[inline]
    pub fn max_repeated(&self) -> usize {
        match self.num_inputs {
            2 => 1,
            3 if self.takes_rows => 3,
            _ => 0,
        }
    }

    /// # Safety
    /// The first `num_inputs` inputs are readable, and the output is writable, for `len` elements
    /// (one, for a repeated input). The output is apart from each input, or coincides with it
    /// element for element.
    #[inline]
    pub unsafe fn run(&self, run: &Run) {
        // SAFETY: the caller's promise, and `function` was chosen for this processor.
        unsafe {
            if self.arguments == Arguments::AsGiven {
                (self.function)(run, &self.params)
            } else {
                self.run_rearranged(run)
            }
        }
    }

    /// As `run`, with any number of rows.
    ///
    /// # Safety
    /// As for `run`, in each row.
    #[inline(always)]
    pub unsafe fn run_rows(&self, run: &Run) {
        // SAFETY: the caller's promise.
        unsafe { if self.takes_rows { self.run(run) } else { run.for_each_row(|row| self.run(row)) } }
    }

    #[inline(never)]
    unsafe fn run_rearranged(&self, run: &Run) {
        let run = match self.arguments {
            Arguments::AsGiven => *run,
            Arguments::Swapped => run.swapped(),
            Arguments::InputAndParam => run.with_constant(&self.params[0]),
            Arguments::ParamAndInput => run.with_constant(&self.params[0]).swapped(),
        };
        // SAFETY: as in `run`, and the param is one element of the inputs' datatype.
        unsafe { (self.function)(&run, &self.params) }
    }
}
