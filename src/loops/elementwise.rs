//! One kernel over operands of any layout and datatype.

use std::mem::MaybeUninit;

use super::nest::Operand;
use super::walk::{Access, Role, Span, Starts, Walk, WalkOptions};
use crate::datatype::Element;
use crate::kernels::movement::{Axis, Mover, fence};
use crate::kernels::{Isa, Kernel, MAX_INPUTS, Run, isa};
use crate::threadpool::Pool;

/// The output, then the inputs.
const OPERANDS: usize = 1 + MAX_INPUTS;
/// A unary kernel runs once for a constant row of this much work, which repays starting a fill.
const MIN_FILLED_WORK: usize = 32;

/// A plan that casts the inputs to the kernel's datatype, runs it, and casts its result to the
/// output's datatype.
#[derive(Debug, Clone)]
pub struct Elementwise {
    kernel: Kernel,
    walk: Walk<OPERANDS>,
}

impl Elementwise {
    #[inline]
    pub fn new(kernel: Kernel, dims: &[i64], output: Operand, inputs: &[Operand]) -> Self {
        let mut elementwise = Self { kernel, walk: Walk::empty() };
        plan(&mut elementwise.walk, &kernel, dims, output, inputs);
        elementwise
    }

    /// # Safety
    /// The addresses are those of the planned operands, under the operands' contract.
    #[inline]
    pub unsafe fn run(&self, output: *mut u8, inputs: &[*const u8], pool: Pool) {
        // SAFETY: the caller's promise.
        unsafe { run(&self.walk, &self.kernel, output, inputs, pool) }
    }
}

/// Plans and runs an `Elementwise`, which is faster than keeping one to run once.
///
/// # Safety
/// The operands' contract.
#[inline]
pub unsafe fn apply(
    kernel: &Kernel,
    dims: &[i64],
    output: Operand,
    output_data: *mut u8,
    inputs: &[Operand],
    input_data: &[*const u8],
    pool: Pool,
) {
    let mut walk = Walk::empty();
    plan(&mut walk, kernel, dims, output, inputs);
    // SAFETY: the caller's promise.
    unsafe { run(&walk, kernel, output_data, input_data, pool) }
}

fn plan(walk: &mut Walk<OPERANDS>, kernel: &Kernel, dims: &[i64], output: Operand, inputs: &[Operand]) {
    debug_assert_eq!(inputs.len(), kernel.num_inputs.into());
    let role = |index: usize| match index {
        0 => Some(Role { operand: output, presented: kernel.output, access: Access::Write }),
        _ => Some(Role {
            operand: *inputs.get(index - 1)?,
            presented: kernel.inputs[index - 1],
            access: Access::Read,
        }),
    };
    let options = WalkOptions { cost: kernel.cost.into(), ..WalkOptions::default() };
    let max_repeated = match inputs {
        [input] => {
            (constant_row_len(dims, output, *input).saturating_mul(options.cost) >= MIN_FILLED_WORK).into()
        }
        _ => kernel.max_repeated(),
    };
    walk.plan(dims, role, WalkOptions { max_repeated, ..options }, starts(kernel));
}

fn starts(kernel: &Kernel) -> Starts {
    // A kernel that takes rows is quick if they hold a step of its loop, which is a cache line at most.
    let step_size = match isa() {
        Isa::Portable => None,
        Isa::Neon => Some(32),
        Isa::Avx2 | Isa::Avx512 => Some(64),
    };
    let input = kernel.inputs[MAX_INPUTS - 1];
    let narrowest = input.size().min(kernel.output.size());
    let cheap_len = step_size.filter(|_| kernel.takes_rows).map(|size| size >> narrowest.ilog2());
    Starts { cheap_len, casts: input != kernel.output }
}

/// The elements in the output's innermost dims along which the input stays in place.
#[inline(always)]
fn constant_row_len(dims: &[i64], output: Operand, input: Operand) -> usize {
    if !input.strides.contains(&0) {
        return 1;
    }
    let all = || dims.iter().zip(output.strides).zip(input.strides).filter(|&((&len, _), _)| len > 1);
    let first_moving = all().filter(|&(_, &stride)| stride != 0).map(|((_, &stride), _)| stride).min();
    let inner = all().filter(|&((_, &stride), _)| first_moving.is_none_or(|moving| stride < moving));
    inner.fold(1, |count, ((&len, _), _)| count.saturating_mul(len as usize))
}

unsafe fn run(walk: &Walk<OPERANDS>, kernel: &Kernel, output: *mut u8, inputs: &[*const u8], pool: Pool) {
    let data: [_; OPERANDS] = std::array::from_fn(|index| {
        inputs.get(index.wrapping_sub(1)).map_or(output, |input| input.cast_mut())
    });
    // SAFETY: the caller's promise, and a span is what the kernel takes.
    unsafe {
        walk.run_by_rows(&data, pool, |first, rows| {
            let run_of = |&Span { len, data: [output, a, b, c], repeated, stream }: &Span<OPERANDS>| Run {
                repeated: (repeated >> 1) as u8,
                stream,
                ..Run::new(len, output, [a, b, c])
            };
            let all_rows = || Run { rows: *rows, ..run_of(first) };
            if first.repeated != 0 && kernel.num_inputs == 1 {
                run_once_and_fill(kernel, &all_rows())
            } else if kernel.takes_rows {
                kernel.run(&all_rows())
            } else {
                first.for_each_row(rows, |span| kernel.run(&run_of(span)))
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
