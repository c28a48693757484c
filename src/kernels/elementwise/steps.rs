//! The loop of the cheap kernels, whose time on short rows is in starting and ending them.
//!
//! It takes many rows in one call, and ends each with a whole step that overlaps the one before it.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;

use super::streaming::{Buffered, Inner, LINE_SIZE, Line, STREAMED_UNIT, stream_whole_lines};
use crate::kernels::caches::stores_ahead;
use crate::kernels::kernel::Function;
use crate::kernels::movement::{Axis, INPUT_AHEAD, prefetch_lines};
use crate::kernels::simd::{Compiled, Simd, Vector};
use crate::kernels::unaligned::{Read, Write};
use crate::kernels::{Params, Run, isa};

/// The most bytes that a step may take from an input.
pub const MAX_STEP_SIZE: usize = 4 * size_of::<Line>();

/// The bytes by which prefetches run ahead of each of two inputs.
const BINARY_AHEAD: usize = 512;

/// A row of fewer steps does not repay one more.
const MIN_ALIGNED_STEPS: usize = 8;

/// Room for one step of an operand.
pub type StepBuffer = MaybeUninit<[Line; MAX_STEP_SIZE / size_of::<Line>()]>;

/// An operator on a fixed number of elements. `b` means nothing unless it is binary.
pub trait Step {
    type In: Copy;
    type Out;
    type Results;
    const LEN: usize;
    const IS_BINARY: bool;
    const STREAMS: bool = false;
    /// Whether `run_one` is quick. If so, rows of one element are as quick as a plain strided loop.
    const HAS_SCALAR_FORM: bool;

    /// # Safety
    /// `LEN` elements of each input are readable.
    unsafe fn compute(&self, a: *const Self::In, b: *const Self::In) -> Self::Results;

    /// # Safety
    /// `LEN` elements are writable.
    unsafe fn store(results: Self::Results, output: *mut Self::Out);

    /// As `store`, past the cache. Only a step that `STREAMS` is asked to.
    ///
    /// # Safety
    /// `LEN` elements are writable, and lie a whole number of steps from the start of a cache line.
    #[inline(always)]
    unsafe fn stream(results: Self::Results, output: *mut Self::Out) {
        // SAFETY: the caller's promise.
        unsafe { Self::store(results, output) }
    }

    /// # Safety
    /// Each operand has an element.
    unsafe fn run_one(&self, output: *mut Self::Out, a: *const Self::In, b: *const Self::In);

    /// Does the work of fewer than `LEN` elements.
    ///
    /// # Safety
    /// Each operand has `len` elements.
    unsafe fn run_part(&self, len: usize, output: *mut Self::Out, a: *const Self::In, b: *const Self::In);
}

/// Keeps the compiler from unrolling or vectorising a loop, which would only make it longer to start.
#[inline(always)]
pub fn keep_rolled() {
    // SAFETY: the assembly is empty.
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    unsafe {
        std::arch::asm!("", options(nomem, nostack, preserves_flags));
    }
}

/// Keeps a long loop small in its portable form, where the compiler would vectorise it at great length.
#[inline(always)]
pub fn keep_portable_rolled<S: Simd>() {
    if const { S::F32::LANES == 1 } {
        keep_rolled();
    }
}

/// The body of the kernel `function`.
///
/// # Safety
/// As for `Kernel::run`.
#[inline(always)]
pub unsafe fn run_steps<S: Simd, T: Step>(run: &Run, params: &Params, function: Function, step: &T) {
    const {
        assert!(T::LEN * size_of::<T::In>() <= MAX_STEP_SIZE && T::LEN * size_of::<T::Out>() <= MAX_STEP_SIZE)
    };
    // So that a step which fills a line of the output reaches the next line of an input too.
    const { assert!(!T::IS_BINARY || size_of::<T::In>() >= size_of::<T::Out>()) };
    const { assert!(STREAMED_UNIT.is_multiple_of(T::LEN)) };
    if const { S::F32::LANES == 1 } {
        // SAFETY: the caller's promise.
        return unsafe { run_compactly(run, params, function, step) };
    }
    let (len, mut rows) = (run.len, run.rows.len);
    let streams = S::STREAMS && run.stream;
    let fits_loops = if streams {
        T::STREAMS
            && (rows == 1 || run.rows.strides[0].is_multiple_of(LINE_SIZE))
            && run.output.addr().is_multiple_of(LINE_SIZE)
            && len.is_multiple_of(STREAMED_UNIT)
    } else {
        len >= T::LEN || rows == 1 || T::HAS_SCALAR_FORM && len == 1
    };
    if !fits_loops {
        // SAFETY: the caller's promise.
        return unsafe {
            run_row_by_row(run, params, function, size_of::<T::In>(), size_of::<T::Out>(), T::STREAMS)
        };
    }
    let (mut output, mut a, mut b) =
        (run.output.cast::<T::Out>(), run.inputs[0].cast::<T::In>(), run.inputs[1].cast::<T::In>());
    let [output_stride, a_stride, b_stride, _] = &run.rows.strides;

    // A repeated input is read from copies of its element. Choosing by pointers and masks, and making
    // the copies even if nothing is repeated, leaves one loop for all three cases.
    let mut buffer = StepBuffer::uninit();
    let copies = buffer.as_mut_ptr().cast::<T::In>();
    let (repeats_a, repeats_b) =
        (T::IS_BINARY && run.repeated & 1 != 0, T::IS_BINARY && run.repeated & 2 != 0);
    let (a_mask, b_mask) = (usize::from(repeats_a).wrapping_sub(1), usize::from(repeats_b).wrapping_sub(1));
    // SAFETY: every step lies within a row, or within the copies.
    unsafe {
        if T::HAS_SCALAR_FORM && len == 1 {
            return run_single_elements(step, &run.rows, output, a, b);
        }
        if len < T::LEN {
            if len != 0 {
                let (a, b) = inputs::<T>(a, b, copies, repeats_a, repeats_b);
                step.run_part(len, output, a, b);
            }
            return;
        }
        let last = len - T::LEN;
        loop {
            let (mut x, mut y) = inputs::<T>(a, b, copies, repeats_a, repeats_b);
            if T::STREAMS && streams {
                let (mut to, end) = (output, output.add(len));
                while to < end {
                    prefetch_step::<T>(x);
                    if T::IS_BINARY {
                        prefetch_step::<T>(y);
                    }
                    T::stream(step.compute(x, y), to);
                    (to, x, y) = (to.add(T::LEN), x.add(T::LEN & a_mask), y.wrapping_add(T::LEN & b_mask));
                    keep_rolled();
                }
                if rows == 1 {
                    S::fence();
                }
            } else {
                // The output may be an input, so the last step is read before any is written.
                let ending = step.compute(x.add(last & a_mask), y.wrapping_add(last & b_mask));
                let (mut to, end) = (output, output.add(last));
                let fills_lines = const { S::FILLS_LINE && T::LEN * size_of::<T::Out>() >= LINE_SIZE };
                let (mut opening, ahead) = (None, if fills_lines { stores_ahead() } else { 0 });
                // The second step may overlap the first, so that most operands' vectors straddle no two lines.
                if fills_lines && len >= MIN_ALIGNED_STEPS * T::LEN {
                    opening = Some(step.compute(x, y));
                    let inputs_agree = T::IS_BINARY && x.addr() % LINE_SIZE == y.addr() % LINE_SIZE;
                    let skip = T::LEN - if inputs_agree { place_in_line(x) } else { place_in_line(output) };
                    (to, x, y) = (to.add(skip), x.add(skip & a_mask), y.wrapping_add(skip & b_mask));
                }
                while to < end {
                    // A narrowing cast does so much for each line that the processor reads too few ahead.
                    if const { size_of::<T::In>() > size_of::<T::Out>() && size_of::<T::In>() >= 4 } {
                        prefetch_step::<T>(x);
                    }
                    if fills_lines {
                        prefetch_lines(to, ahead, T::LEN * size_of::<T::Out>());
                    }
                    T::store(step.compute(x, y), to);
                    (to, x, y) = (to.add(T::LEN), x.add(T::LEN & a_mask), y.wrapping_add(T::LEN & b_mask));
                    keep_rolled();
                }
                T::store(ending, end);
                if let Some(opening) = opening {
                    T::store(opening, output);
                }
            }
            rows -= 1;
            if rows == 0 {
                return;
            }
            output = output.byte_add(*output_stride);
            (a, b) = (a.byte_add(*a_stride), b.wrapping_byte_add(*b_stride));
        }
    }
}

/// The portable form, which few processors run, and so is made small rather than quick on short rows.
#[inline(always)]
unsafe fn run_compactly<T: Step>(run: &Run, params: &Params, function: Function, step: &T) {
    let mut buffer = StepBuffer::uninit();
    let (repeats_a, repeats_b) =
        (T::IS_BINARY && run.repeated & 1 != 0, T::IS_BINARY && run.repeated & 2 != 0);
    let (a_step, b_step) = (T::LEN * usize::from(!repeats_a), T::LEN * usize::from(!repeats_b));
    // SAFETY: the caller's promise. Every step lies within the run, or within the copies.
    unsafe {
        if run.rows.len != 1 || run.len == 0 {
            return run_each_row(run, params, function);
        }
        let (mut output, copies) = (run.output.cast::<T::Out>(), buffer.as_mut_ptr().cast());
        let (mut a, mut b) =
            inputs::<T>(run.inputs[0].cast(), run.inputs[1].cast(), copies, repeats_a, repeats_b);
        for _ in 0..run.len / T::LEN {
            T::store(step.compute(a, b), output);
            (output, a, b) = (output.add(T::LEN), a.add(a_step), b.wrapping_add(b_step));
            keep_rolled();
        }
        step.run_part(run.len % T::LEN, output, a, b);
    }
}

#[inline(never)]
unsafe fn run_each_row(run: &Run, params: &Params, function: Function) {
    if run.len != 0 {
        // SAFETY: a row of the caller's run.
        run.for_each_row(|row| unsafe { function(row, params) });
    }
}

/// A plain strided loop, which takes two elements at a time to halve the work of advancing.
#[inline(always)]
unsafe fn run_single_elements<T: Step>(
    step: &T,
    rows: &Axis<4>,
    mut output: *mut T::Out,
    mut a: *const T::In,
    mut b: *const T::In,
) {
    let Axis { len, strides: [to, from_a, from_b, _] } = *rows;
    // SAFETY: the caller passes an element in each row.
    unsafe {
        if len % 2 == 1 {
            step.run_one(output, a, b);
            (output, a, b) =
                (output.wrapping_byte_add(to), a.wrapping_byte_add(from_a), b.wrapping_byte_add(from_b));
        }
        for _ in 0..len / 2 {
            step.run_one(output, a, b);
            step.run_one(output.byte_add(to), a.byte_add(from_a), b.wrapping_byte_add(from_b));
            output = output.wrapping_byte_add(2 * to);
            (a, b) = (a.wrapping_byte_add(2 * from_a), b.wrapping_byte_add(2 * from_b));
            keep_rolled();
        }
    }
}

/// The elements that come before this one in its cache line.
#[inline(always)]
fn place_in_line<T>(element: *const T) -> usize {
    element.addr() % LINE_SIZE / size_of::<T>()
}

#[inline(always)]
fn prefetch_step<T: Step>(input: *const T::In) {
    let ahead = if T::IS_BINARY { BINARY_AHEAD } else { INPUT_AHEAD };
    prefetch_lines(input, ahead, T::LEN * size_of::<T::In>());
}

/// Where a row's inputs are to be read, given room for copies of the one that is repeated.
#[inline(always)]
unsafe fn inputs<T: Step>(
    a: *const T::In,
    b: *const T::In,
    copies: *mut T::In,
    repeats_a: bool,
    repeats_b: bool,
) -> (*const T::In, *const T::In) {
    if T::IS_BINARY {
        // SAFETY: the row has an element, and the caller gives room for a step.
        unsafe { spread(select_unpredictable(repeats_a, a, b), copies, T::LEN) };
    }
    (select_unpredictable(repeats_a, copies, a), select_unpredictable(repeats_b, copies, b))
}

/// Writes `count` copies of an element.
#[inline(always)]
pub unsafe fn spread<T: Copy>(element: *const T, copies: *mut T, count: usize) {
    // SAFETY: the caller passes an element, and room for the copies.
    unsafe {
        if const { size_of::<T>() == 16 } {
            // As words, which the compiler joins in a register: a load of two stores would stall.
            let words = [element.cast::<u64>().get(), element.cast::<u64>().add(1).get()];
            for i in 0..2 * count {
                copies.cast::<u64>().add(i).set(words[i % 2]);
            }
        } else {
            let value = element.get();
            for i in 0..count {
                copies.add(i).set(value);
            }
        }
    }
}

/// Gives `function` one row at a time. To stream, it gets whole lines if it `streams`, or else a buffer.
#[inline(never)]
pub unsafe fn run_row_by_row(
    run: &Run,
    params: &Params,
    function: Function,
    input_size: usize,
    output_size: usize,
    streams: bool,
) {
    let kernel = Inner { function, params: *params, input_size, output_size };
    run.for_each_row(|row| {
        // SAFETY: a row of the caller's run.
        unsafe {
            if !row.stream {
                function(row, params);
            } else if streams {
                stream_whole_lines(row, &kernel);
            } else {
                const { Compiled::new::<Buffered>() }.get(isa())(row, &kernel);
            }
        }
    });
}
