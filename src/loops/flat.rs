//! Operands that are dense and alike. Small ones need no plan.

use super::split::is_small;
use super::{Elementwise, Operand, copy, fill};
use crate::datatype::{Datatype, Element};
use crate::kernels::movement::{Axis, Mover};
use crate::kernels::{Kernel, MAX_INPUTS, Run, copy_bytes};
use crate::threadpool::Pool;

const fn row(datatype: Datatype) -> Operand<'static> {
    Operand { datatype, strides: &[1] }
}

/// Runs `kernel` over `len` consecutive elements that are already in its datatypes.
///
/// # Safety
/// As for `Kernel::run`.
#[inline(always)]
pub unsafe fn run_flat(
    kernel: &Kernel,
    len: usize,
    output: *mut u8,
    inputs: [*const u8; MAX_INPUTS],
    pool: Pool,
) {
    #[inline(never)]
    unsafe fn run_large(kernel: &Kernel, run: &Run, pool: Pool) {
        let inputs = &kernel.inputs.map(row)[..kernel.num_inputs.into()];
        let plan = Elementwise::new(*kernel, &[run.len as i64], row(kernel.output), inputs);
        // SAFETY: the caller's promise.
        unsafe { plan.run(run.output, &run.inputs, pool) }
    }
    let run = Run::new(len, output, inputs);
    // SAFETY: the caller's promise.
    unsafe {
        if is_small(len, kernel.cost.into()) { kernel.run(&run) } else { run_large(kernel, &run, pool) }
    }
}

/// Sets `len` consecutive elements to `value`.
///
/// # Safety
/// `data` is writable for `len` elements.
#[inline]
pub unsafe fn fill_flat(datatype: Datatype, len: usize, data: *mut u8, value: &Element, pool: Pool) {
    let size = datatype.size();
    // SAFETY: the caller's promise.
    unsafe {
        if len != 0 && is_small(len * size / size_of::<f32>(), 1) {
            Mover::new().copy_in_order(size, &[Axis { len, strides: [size, 0] }], data, value.as_ptr(), false)
        } else {
            fill(&[len as i64], row(datatype), data, value, pool)
        }
    }
}

/// Copies `len` consecutive elements.
///
/// # Safety
/// Both pointers are valid for `len` elements, and are equal or do not overlap.
#[inline]
pub unsafe fn copy_flat(datatype: Datatype, len: usize, output: *mut u8, input: *const u8, pool: Pool) {
    let bytes = len * datatype.size();
    // SAFETY: the caller's promise.
    unsafe {
        if output.cast_const() != input && is_small(bytes / size_of::<f32>(), 1) {
            copy_bytes(output, input, bytes)
        } else {
            copy(&[len as i64], row(datatype), output, row(datatype), input, pool)
        }
    }
}
