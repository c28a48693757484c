//! Stores that bypass the cache, for loops that have none of their own.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::simd::{Routine, Simd, Vector};
use super::{Params, Run};

pub const LINE_SIZE: usize = 64;

/// A cache line.
#[repr(C, align(64))]
#[derive(Clone, Copy)]
pub struct Line([u8; LINE_SIZE]);

/// The elements from `output` to the next cache line, unless no element starts one.
#[inline(always)]
pub fn elements_before_line(output: *mut u8, element_size: usize) -> Option<usize> {
    let gap = output.addr().wrapping_neg() % LINE_SIZE;
    gap.is_multiple_of(element_size).then_some(gap / element_size)
}

/// Copies `size` bytes, which are whole cache lines of `to`.
#[inline(always)]
pub unsafe fn stream_lines<S: Simd>(from: *const u8, to: *mut u8, size: usize) {
    let mut done = 0;
    while done < size {
        // SAFETY: the caller's promise. Loading and storing a vector changes no bit.
        unsafe { S::F32::load(from.add(done).cast::<f32>()).stream(to.add(done).cast::<f32>()) };
        done += size_of::<S::F32>();
    }
}

/// A kernel, and the sizes of its elements.
pub struct Unstreamed<'a> {
    pub function: unsafe fn(&Run, &Params),
    pub params: &'a Params,
    pub input_size: usize,
    pub output_size: usize,
}

/// Runs a kernel into a small buffer, again and again, and streams that to the output.
pub struct Streamed<'a>(PhantomData<Unstreamed<'a>>);

impl<'a> Routine for Streamed<'a> {
    type Data = Run;
    type Params = Unstreamed<'a>;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(run: &Run, kernel: &Unstreamed) {
        const BUFFER_SIZE: usize = 8 * LINE_SIZE;
        let mut buffer = MaybeUninit::<[Line; BUFFER_SIZE / LINE_SIZE]>::uninit();
        let buffer = buffer.as_mut_ptr().cast::<u8>();
        let block = BUFFER_SIZE / kernel.output_size;
        let head = elements_before_line(run.output, kernel.output_size).unwrap_or(run.len).min(run.len);
        // SAFETY: the parts divide the run among them, and `buffer` holds a block.
        unsafe {
            (kernel.function)(&run.part(0, head, kernel.input_size, run.output), kernel.params);
            let mut done = head;
            while run.len - done >= block {
                (kernel.function)(&run.part(done, block, kernel.input_size, buffer), kernel.params);
                stream_lines::<S>(buffer, run.output.add(done * kernel.output_size), BUFFER_SIZE);
                done += block;
            }
            let rest = run.output.add(done * kernel.output_size);
            (kernel.function)(&run.part(done, run.len - done, kernel.input_size, rest), kernel.params);
        }
        S::fence();
    }
}
