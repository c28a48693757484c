//! Buffers on the stack, and the ways in and out of them.

use std::mem::MaybeUninit;

use super::nest;
use crate::kernels::movement::{Axes, Axis, DST, Mover, push_merged};
use crate::kernels::{Kernel, MAX_INPUTS, Run};

/// For a copy, which calls no kernel.
const LARGEST_SCRATCH: usize = 32 << 10;
pub const WALK_SCRATCH: usize = 26 << 10;
/// Enough for a walk of many operands, whose body may have buffers of its own.
const MEDIUM_SCRATCH: usize = 18 << 10;
/// A frame larger than a page is probed page by page on entry, so small work gets a small frame.
const SMALL_SCRATCH: usize = 3 << 10;

/// Calls `work` with `bytes` of uninitialized memory that start on a cache line.
#[inline(always)]
pub fn with_scratch(bytes: usize, work: &mut dyn FnMut(*mut u8)) {
    #[repr(align(64))]
    struct Buffer<const BYTES: usize>(MaybeUninit<[u8; BYTES]>);

    #[inline(never)]
    fn with_buffer<const BYTES: usize>(work: &mut dyn FnMut(*mut u8)) {
        let mut buffer = Buffer::<BYTES>(MaybeUninit::uninit());
        work(buffer.0.as_mut_ptr().cast());
    }

    assert!(bytes <= LARGEST_SCRATCH);
    if bytes <= SMALL_SCRATCH {
        with_buffer::<SMALL_SCRATCH>(work)
    } else if bytes <= MEDIUM_SCRATCH {
        with_buffer::<MEDIUM_SCRATCH>(work)
    } else if bytes <= WALK_SCRATCH {
        with_buffer::<WALK_SCRATCH>(work)
    } else {
        with_buffer::<LARGEST_SCRATCH>(work)
    }
}

/// A box of an operand's elements, with a buffer that holds them densely, first axis innermost.
pub struct Buffered<I> {
    pub size: usize,
    /// The length and the operand's stride in bytes, for each axis.
    pub axes: I,
    pub memory: *mut u8,
    pub buffer: *mut u8,
}

impl<I: Iterator<Item = (usize, usize)>> Buffered<I> {
    /// # Safety
    /// The box is readable, and the buffer has room for it.
    #[inline(always)]
    pub unsafe fn gather(self) {
        let (size, memory, buffer) = (self.size, self.memory, self.buffer);
        let mut block = Axes::new();
        self.push_block(&mut block, |dense, stride| [dense, stride]);
        // SAFETY: the caller's promise.
        unsafe { Mover::new().copy(size, &mut block, buffer, memory, false) }
    }

    /// # Safety
    /// The box is writable and does not overlap itself, and the buffer holds it.
    #[inline(always)]
    pub unsafe fn scatter(self) {
        let (size, memory, buffer) = (self.size, self.memory, self.buffer);
        let mut block = Axes::new();
        self.push_block(&mut block, |dense, stride| [stride, dense]);
        nest::sort(&mut block, DST);
        // SAFETY: the caller's promise.
        unsafe { Mover::new().copy(size, &mut block, memory, buffer, false) }
    }

    #[inline(always)]
    fn push_block(self, block: &mut Axes<2>, strides: impl Fn(usize, usize) -> [usize; 2]) {
        let mut dense = self.size;
        for (len, stride) in self.axes {
            push_merged(block, Axis { len, strides: strides(dense, stride) });
            dense *= len;
        }
    }
}

/// Converts consecutive elements.
///
/// # Safety
/// There are `len` elements on each side, apart from each other.
#[inline(always)]
pub unsafe fn convert(cast: &Kernel, len: usize, output: *mut u8, input: *const u8, stream: bool) {
    // SAFETY: the caller's promise.
    unsafe { cast.run(&Run { stream, ..Run::new(len, output, [input; MAX_INPUTS]) }) }
}
