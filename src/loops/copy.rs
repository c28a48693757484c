//! Copies between any two layouts and datatypes, and fills, which are copies from one element.

use std::mem::MaybeUninit;

use super::elementwise::Elementwise;
use super::moves::Move;
use super::nest::{Operand, describe, for_each_box};
use crate::datatype::Element;
use crate::kernels::cast;
use crate::kernels::movement::{Axes, Mover};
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
            plan.plan(dims, output, (dims, input));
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
    unsafe { Transfer::new(dims, output, input).run(output_data, input_data, pool) }
}

/// Sets every element of `output`, which may overlap itself, to `value`.
///
/// # Safety
/// The operands' contract.
pub unsafe fn fill(dims: &[i64], output: Operand, data: *mut u8, value: &Element, pool: Pool) {
    let mut plan = Move::empty(output.datatype);
    // Threads must not race, even to write the same bytes.
    let pool = if plan.plan_fill(dims, output) { Pool::NONE } else { pool };
    // SAFETY: the caller's promise.
    unsafe { plan.run(data, value.as_ptr(), pool) }
}

/// Turns an input at the output's address into its broadcast to the output. No element moves towards the start,
/// so going backwards overwrites only what has been read.
///
/// # Safety
/// Both are contiguous, and have elements of one size. The output is writable.
#[cold]
pub unsafe fn broadcast_in_place(dims: &[i64], output: Operand, input: Operand, data: *mut u8) {
    const BLOCK: usize = 128;
    let (mut axes, mut buffer) = (Axes::new(), MaybeUninit::<[Element; BLOCK]>::uninit());
    let (buffer, size) = (buffer.as_mut_ptr().cast::<u8>(), output.datatype.size());
    let count = describe(&mut axes, dims, output, (dims, input));
    for start in (0..count).step_by(BLOCK).rev() {
        let block = start..count.min(start + BLOCK);
        // SAFETY: the caller's promise, and the buffer holds a block, which is read whole before it is written.
        unsafe {
            for_each_box(&axes, block.clone(), |[to, from], part| {
                Mover::new().copy(size, part, buffer.add(to - start * size), data.add(from), false)
            });
            data.add(start * size).copy_from_nonoverlapping(buffer, block.len() * size);
        }
    }
}
