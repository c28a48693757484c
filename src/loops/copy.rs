//! Copies between any two layouts and datatypes.

use super::elementwise::{Elementwise, apply};
use super::moves::Move;
use super::nest::Operand;
use crate::kernels::cast;
use crate::threadpool::Pool;

/// A planned copy, which casts if the datatypes differ.
#[derive(Debug, Clone)]
pub struct Transfer(Route);

#[derive(Debug, Clone)]
#[allow(clippy::large_enum_variant)]
enum Route {
    Move(Move),
    Cast(Elementwise),
}

impl Transfer {
    #[inline]
    pub fn new(dims: &[i64], output: Operand, input: Operand) -> Self {
        Self(if output.datatype == input.datatype {
            let mut plan = Move::empty(output.datatype);
            plan.plan(dims, output, input);
            Route::Move(plan)
        } else {
            Route::Cast(Elementwise::new(cast(input.datatype, output.datatype), dims, output, &[input]))
        })
    }

    /// # Safety
    /// The addresses are those of the planned operands, under the operands' contract.
    #[inline]
    pub unsafe fn run(&self, output: *mut u8, input: *const u8, pool: Pool) {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.0 {
                Route::Move(plan) => plan.run(output, input, pool),
                Route::Cast(plan) => plan.run(output, &[input], pool),
            }
        }
    }
}

/// Plans and runs a `Transfer`.
///
/// # Safety
/// The operands' contract.
pub unsafe fn copy(
    dims: &[i64],
    output: Operand,
    output_data: *mut u8,
    input: Operand,
    input_data: *const u8,
    pool: Pool,
) {
    // SAFETY: the caller's promise.
    unsafe {
        if output.datatype == input.datatype {
            let mut plan = Move::empty(output.datatype);
            plan.plan(dims, output, input);
            plan.run(output_data, input_data, pool);
        } else {
            let kernel = cast(input.datatype, output.datatype);
            apply(&kernel, dims, output, output_data, &[input], &[input_data], pool);
        }
    }
}
