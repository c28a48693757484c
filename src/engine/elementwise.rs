//! One kernel over operands of any layout and datatype.

use super::nest::Operand;
use super::walk::{Access, Role, Span, Walk, WalkOptions};
use crate::kernels::{Kernel, MAX_INPUTS, Run};
use crate::threadpool::Pool;

/// The output, then the inputs.
const OPERANDS: usize = 1 + MAX_INPUTS;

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
        _ => Some(Role { operand: *inputs.get(index - 1)?, presented: kernel.input, access: Access::Read }),
    };
    let max_repeated = usize::from(inputs.len() == 2);
    let options = WalkOptions { cost: kernel.cost.into(), max_repeated, ..WalkOptions::default() };
    walk.plan(dims, role, options);
}

unsafe fn run(walk: &Walk<OPERANDS>, kernel: &Kernel, output: *mut u8, inputs: &[*const u8], pool: Pool) {
    let data: [_; OPERANDS] = std::array::from_fn(|index| {
        inputs.get(index.wrapping_sub(1)).map_or(output, |input| input.cast_mut())
    });
    // SAFETY: the caller's promise, and a span is what the kernel takes.
    unsafe {
        walk.run(&data, pool, |&Span { len, data: [output, inputs @ ..], repeated, stream }| {
            let inputs = inputs.map(<*mut u8>::cast_const);
            kernel.run(&Run { len, output, inputs, repeated: (repeated >> 1) as u8, stream });
        });
    }
}
