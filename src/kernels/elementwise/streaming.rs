//! Writing outputs by whole cache lines, past the cache if the run asks for that.

use std::mem::MaybeUninit;

use crate::kernels::caches::stores_ahead;
use crate::kernels::kernel::Function;
use crate::kernels::movement::{OUTPUT_AHEAD, prefetch_lines};
use crate::kernels::simd::{Routine, Simd, Vector};
use crate::kernels::{Params, Run};

pub const LINE_SIZE: usize = 64;
/// This many elements are whole cache lines, and whole steps of any loop.
pub const STREAMED_UNIT: usize = 128;

/// A cache line.
#[repr(C, align(64))]
#[derive(Clone, Copy)]
pub struct Line([u8; LINE_SIZE]);

/// The elements of a run that come before its output reaches a cache line.
#[inline(always)]
fn head(run: &Run, output_size: usize) -> usize {
    let gap = run.output.addr().wrapping_neg() % LINE_SIZE;
    if gap.is_multiple_of(output_size) { run.len.min(gap / output_size) } else { run.len }
}

/// Splits a run for a kernel that streams only from the start of a cache line, and only a multiple
/// of `STREAMED_UNIT` elements.
pub unsafe fn stream_whole_lines(run: &Run, kernel: &Inner) {
    let head = head(run, kernel.output_size);
    let tail = run.len - (run.len - head) % STREAMED_UNIT;
    for (start, end, stream) in [(0, head, false), (head, tail, true), (tail, run.len, false)] {
        if start < end {
            let part = run.part(
                start,
                end - start,
                kernel.input_size,
                run.output.wrapping_add(start * kernel.output_size),
            );
            // SAFETY: the parts divide the run between them.
            unsafe { (kernel.function)(&Run { stream, ..part }, &kernel.params) };
        }
    }
}

/// Copies `size` bytes, a whole number of vectors. To stream, `to` must be aligned to one.
#[inline(always)]
pub unsafe fn copy_lines<S: Simd>(from: *const u8, to: *mut u8, size: usize, stream: bool) {
    #[inline(always)]
    unsafe fn copy_vector<S: Simd>(from: *const u8, to: *mut u8, stream: bool) {
        // SAFETY: the caller's promise. Loading and storing a vector changes no bit.
        unsafe {
            let (vector, to) = (S::F32::load(from.cast::<f32>()), to.cast::<f32>());
            if stream { vector.stream(to) } else { vector.store(to) }
        }
    }

    // A loop of one vector is a third slower if it happens to straddle two lines of code.
    const UNROLL: usize = 4;
    let (vector_size, mut done) = (size_of::<S::F32>(), 0);
    let (early, ahead) = if stream { (from, OUTPUT_AHEAD) } else { (to.cast_const(), stores_ahead()) };
    // SAFETY: each vector lies within the `size` bytes.
    unsafe {
        while done + UNROLL * vector_size <= size {
            if S::FILLS_LINE {
                prefetch_lines(early.add(done), ahead, UNROLL * vector_size);
            }
            for _ in 0..UNROLL {
                copy_vector::<S>(from.add(done), to.add(done), stream);
                done += vector_size;
            }
        }
        while done < size {
            copy_vector::<S>(from.add(done), to.add(done), stream);
            done += vector_size;
        }
    }
}

/// A kernel, and the sizes of its elements.
pub struct Inner {
    pub function: Function,
    pub params: Params,
    pub input_size: usize,
    pub output_size: usize,
}

/// Runs a kernel into a small buffer, again and again, and copies that to the output. This lets a
/// plain loop stream, and keeps it vectorised in place, where its check for overlap would fail.
pub struct Buffered;

impl Routine for Buffered {
    type Data = Run;
    type Params = Inner;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(run: &Run, kernel: &Inner) {
        const SIZE: usize = 16 * LINE_SIZE;
        let mut buffer = MaybeUninit::<[Line; SIZE / LINE_SIZE]>::uninit();
        let buffer = buffer.as_mut_ptr().cast::<u8>();
        let block = SIZE >> kernel.output_size.ilog2();
        let head = if run.stream { head(run, kernel.output_size) % block } else { 0 };
        let mut done = 0;
        while done < run.len {
            let len = if done < head { head } else { block.min(run.len - done) };
            // SAFETY: the part lies within the run, and `buffer` holds a block.
            unsafe {
                (kernel.function)(&run.part(done, len, kernel.input_size, buffer), &kernel.params);
                let to = run.output.add(done * kernel.output_size);
                if len == block {
                    copy_lines::<S>(buffer, to, SIZE, run.stream && to.addr().is_multiple_of(LINE_SIZE));
                } else {
                    to.copy_from_nonoverlapping(buffer, len * kernel.output_size);
                }
            }
            done += len;
        }
        if run.stream {
            S::fence();
        }
    }
}
