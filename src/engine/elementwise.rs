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
        debug_assert_eq!(inputs.len(), kernel.num_inputs.into());
        let mut roles = [Role { operand: output, presented: kernel.output, access: Access::Write }; OPERANDS];
        for (role, &operand) in roles[1..].iter_mut().zip(inputs) {
            *role = Role { operand, presented: kernel.input, access: Access::Read };
        }
        let max_repeated = usize::from(inputs.len() == 2);
        let options = WalkOptions { cost: kernel.cost.into(), max_repeated, ..WalkOptions::default() };
        Self { kernel, walk: Walk::new(dims, &roles[..=inputs.len()], options) }
    }

    /// # Safety
    /// The addresses are those of the planned operands, under the operands' contract.
    #[inline]
    pub unsafe fn run(&self, output: *mut u8, inputs: &[*const u8], pool: Pool) {
        let mut data = [output; OPERANDS];
        data[1..].iter_mut().zip(inputs).for_each(|(address, input)| *address = input.cast_mut());
        // SAFETY: the caller's promise, and a span is what the kernel takes.
        unsafe {
            self.walk.run(&data, pool, |&Span { len, data: [output, inputs @ ..], repeated, stream }| {
                let inputs = inputs.map(<*mut u8>::cast_const);
                self.kernel.run(&Run { len, output, inputs, repeated: (repeated >> 1) as u8, stream });
            });
        }
    }
}
