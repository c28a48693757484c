//! Operands that are dense and alike, and so need no plan.

use std::ops::Range;

use super::split::{is_small, outgrows_cache, spread};
use crate::datatype::{Datatype, Element};
use crate::kernels::movement::{Axis, CACHE_LINE, Mover, fence};
use crate::kernels::{Kernel, MAX_INPUTS, Run, copy_bytes};
use crate::threadpool::Pool;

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
    let run = Run::new(len, output, inputs);
    // SAFETY: the caller's promise.
    unsafe {
        if is_small(len, kernel.cost.into()) { kernel.run(&run) } else { run_large(kernel, &run, pool) }
    }
}

unsafe fn run_large(kernel: &Kernel, whole: &Run, pool: Pool) {
    let (input_sizes, output_size) = (kernel.inputs.map(Datatype::size), kernel.output.size());
    let in_place = whole.inputs[..kernel.num_inputs.into()].contains(&whole.output.cast_const());
    // A wider input pushes the output out of the cache sooner.
    let size = output_size.max(output_size.midpoint(input_sizes[0]));
    let stream = outgrows_cache(whole.len, size) && !in_place;
    // SAFETY: each range is a part of the caller's operands that no other range has.
    unsafe {
        spread_row(pool, whole.output, whole.len, output_size, kernel.cost.into(), |range| {
            let output = whole.output.add(range.start * output_size);
            let inputs = std::array::from_fn(|i| whole.inputs[i].wrapping_add(range.start * input_sizes[i]));
            kernel.run(&Run { stream, ..Run::new(range.len(), output, inputs) });
        });
    }
}

/// Sets `len` consecutive elements to `value`.
///
/// # Safety
/// `data` is writable for `len` elements.
#[inline]
pub unsafe fn fill_flat(datatype: Datatype, len: usize, data: *mut u8, value: &Element, pool: Pool) {
    let size = datatype.size();
    let stream = outgrows_cache(len, size);
    // SAFETY: each range is a part of the caller's elements that no other range has.
    unsafe {
        move_row(pool, data, len, size, |range| {
            let row = [Axis { len: range.len(), strides: [size, 0] }];
            Mover::new().copy_in_order(size, &row, data.add(range.start * size), value.as_ptr(), stream);
        });
    }
}

/// Copies `len` consecutive elements.
///
/// # Safety
/// Both pointers are valid for `len` elements, and are equal or do not overlap.
#[inline]
pub unsafe fn copy_flat(datatype: Datatype, len: usize, output: *mut u8, input: *const u8, pool: Pool) {
    let size = datatype.size();
    if output.cast_const() == input {
        return;
    }
    // SAFETY: each range is a part of the caller's elements that no other range has.
    unsafe {
        move_row(pool, output, len, size, |range| {
            let (dst, src) = (output.add(range.start * size), input.add(range.start * size));
            if outgrows_cache(len, size) {
                let row = [Axis { len: range.len(), strides: [size; 2] }];
                Mover::new().copy_in_order(size, &row, dst, src, true);
            } else {
                copy_bytes(dst, src, range.len() * size);
            }
        });
    }
}

/// `spread_row` for work that only moves bytes, and so costs by their number.
#[inline(always)]
unsafe fn move_row(pool: Pool, output: *mut u8, len: usize, size: usize, work: impl Fn(Range<usize>)) {
    let words = len * size / size_of::<f32>();
    if len == 0 {
    } else if is_small(words, 1) {
        work(0..len);
    } else {
        // SAFETY: the caller's promise.
        unsafe {
            spread_row(pool, output, len, size, size.div_ceil(size_of::<f32>()), |range| {
                work(range);
                if outgrows_cache(len, size) {
                    fence();
                }
            });
        }
    }
}

/// Spreads a row over the pool in ranges, none empty, that share no cache line of `output`.
#[inline(always)]
pub(super) unsafe fn spread_row(
    pool: Pool,
    output: *mut u8,
    len: usize,
    size: usize,
    cost: usize,
    work: impl Fn(Range<usize>),
) {
    // This many elements of any size are whole cache lines.
    const PIECE: usize = CACHE_LINE;
    let lead = output.addr() % CACHE_LINE / size;
    let start = |piece: usize| (piece * PIECE).saturating_sub(lead).min(len);
    // SAFETY: the caller's promise.
    unsafe {
        spread(pool, (lead + len).div_ceil(PIECE), len, cost, &|pieces| {
            work(start(pieces.start)..start(pieces.end))
        })
    }
}
