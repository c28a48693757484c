//! One kernel over operands of any layout and datatype.

use std::mem::MaybeUninit;

use super::nest::Operand;
use super::walk::{Access, MAX_OPERANDS, Role, Walk, WalkOptions};
use crate::datatype::Element;
use crate::kernels::movement::{Axis, Mover, fence};
use crate::kernels::{Isa, Kernel, MAX_INPUTS, Run, isa};
use crate::threadpool::Pool;

/// A unary kernel runs once for a constant row of this much work, which repays starting a fill.
const MIN_FILLED_WORK: u8 = 32;

/// A plan that casts the inputs to the kernel's datatype, runs it, and casts its result to the
/// output's datatype.
#[derive(Debug, Clone)]
pub struct Elementwise {
    kernel: Kernel,
    walk: Walk,
}

impl Elementwise {
    #[inline(never)]
    pub fn new(kernel: Kernel, dims: &[i64], output: Operand, inputs: &[Operand]) -> Self {
        let mut elementwise = Self { kernel, walk: Walk::empty() };
        plan(&mut elementwise.walk, &kernel, dims, output, inputs.iter().map(|&input| (dims, input)));
        elementwise
    }

    /// As `new`, where the plan lies. Moving one costs more than making it.
    #[inline]
    pub fn plan_again(&mut self, kernel: Kernel, dims: &[i64], output: Operand, inputs: &[Operand]) {
        self.kernel = kernel;
        self.walk = Walk::empty();
        plan(&mut self.walk, &kernel, dims, output, inputs.iter().map(|&input| (dims, input)));
    }

    /// # Safety
    /// The addresses are those of the planned operands, under the operands' contract.
    #[inline]
    pub unsafe fn run(&self, output: *mut u8, inputs: &[*const u8], pool: Pool) {
        // SAFETY: the caller's promise.
        unsafe { run(&self.walk, &self.kernel, output, inputs, pool) }
    }
}

/// As `WalkOptions::cheap_len`.
#[inline(always)]
pub fn cheap_len(kernel: &Kernel) -> Option<usize> {
    // A kernel that takes rows is quick if they hold a step of its loop, which is a cache line at most.
    let step_size = match isa() {
        Isa::Portable => None,
        Isa::Neon => Some(32),
        Isa::Avx2 | Isa::Avx512 => Some(64),
    };
    // A step of three inputs is a vector of the last, whatever the output is.
    let input = kernel.inputs[MAX_INPUTS - 1].size();
    let narrowest = if kernel.num_inputs == 3 { input } else { input.min(kernel.output.size()) };
    step_size.filter(|_| kernel.takes_rows).map(|size| size >> narrowest.trailing_zeros())
}

/// Each input comes with its own dims, which broadcast to `dims`.
#[inline(always)]
pub(super) fn plan<'a>(
    walk: &mut Walk,
    kernel: &Kernel,
    dims: &[i64],
    output: Operand,
    inputs: impl ExactSizeIterator<Item = (&'a [i64], Operand<'a>)>,
) {
    assert!(inputs.len() == kernel.num_inputs.into() && inputs.len() <= MAX_INPUTS);
    walk.start(dims);
    walk.add(0, dims, dims, Role { operand: output, presented: kernel.output, access: Access::Write });
    for (index, (own_dims, operand)) in inputs.enumerate() {
        walk.add(
            1 + index,
            dims,
            own_dims,
            Role { operand, presented: kernel.inputs[index], access: Access::Read },
        );
    }
    let (max_repeated, min_repeated_len) = match kernel.num_inputs {
        1 => (1, MIN_FILLED_WORK.div_ceil(kernel.cost.max(1)).into()),
        _ => (kernel.max_repeated(), 0),
    };
    let options =
        WalkOptions { cost: kernel.cost.into(), max_repeated, min_repeated_len, ..WalkOptions::default() };
    if walk.classify(&options) {
        let starts = 1 + usize::from(kernel.inputs[MAX_INPUTS - 1] != kernel.output);
        walk.choose_runs(&WalkOptions { starts, cheap_len: cheap_len(kernel), ..options });
    }
}

/// # Safety
/// As for `Elementwise::run`.
#[inline(always)]
pub(super) unsafe fn run(walk: &Walk, kernel: &Kernel, output: *mut u8, inputs: &[*const u8], pool: Pool) {
    let mut data = [output; MAX_OPERANDS];
    for operand in 0..MAX_INPUTS {
        data[1 + operand] = inputs.get(operand).map_or(output, |input| input.cast_mut());
    }
    // SAFETY: the caller's promise, and a span is what the kernel takes.
    unsafe {
        walk.run_by_rows(data, pool, &|first, rows| {
            let ([output, a, b, c, ..], [to, x, y, z, ..]) = (first.data, rows.strides);
            let (repeated, rows) =
                ((first.repeated >> 1) as u8, Axis { len: rows.len, strides: [to, x, y, z] });
            let run = Run { len: first.len, output, inputs: [a, b, c], repeated, stream: first.stream, rows };
            if run.repeated != 0 && kernel.num_inputs == 1 {
                run_once_and_fill(kernel, &run)
            } else {
                kernel.run_rows(&run)
            }
        });
    }
}

/// Stands in for a kernel whose only input is one repeated element in each row.
#[inline(never)]
unsafe fn run_once_and_fill(kernel: &Kernel, run: &Run) {
    const BATCH: usize = 64;
    let (input_size, size) = (kernel.inputs[0].size(), kernel.output.size());
    let mut buffers = MaybeUninit::<[[Element; BATCH]; 2]>::uninit();
    let values = buffers.as_mut_ptr().cast::<u8>();
    let results = values.wrapping_add(BATCH * size_of::<Element>());
    let [to, from, ..] = run.rows.strides;
    for start in (0..run.rows.len).step_by(BATCH) {
        let len = BATCH.min(run.rows.len - start);
        // SAFETY: the caller's promise about the rows, and each buffer holds a batch of any datatype.
        unsafe {
            let column = [Axis { len, strides: [input_size, from] }];
            Mover::new().copy_in_order(input_size, &column, values, run.inputs[0].add(start * from), false);
            kernel.run(&Run::new(len, results, [values.cast_const(); MAX_INPUTS]));
            let rows = [Axis { len: run.len, strides: [size, 0] }, Axis { len, strides: [to, size] }];
            Mover::new().copy_in_order(size, &rows, run.output.add(start * to), results, run.stream);
        }
    }
    if run.stream {
        fence();
    }
}
