//! Scratch on the stack.

use std::mem::MaybeUninit;

/// For a copy, which calls no kernel.
const LARGEST_SCRATCH: usize = 32 << 10;
pub const WALK_SCRATCH: usize = 25 << 10;
/// Enough for a walk that casts nothing, whose body may have buffers of its own.
const MEDIUM_SCRATCH: usize = 17 << 10;
/// A frame larger than a page is probed page by page on entry, so small work gets a small frame.
const SMALL_SCRATCH: usize = 3 << 10;

/// Calls `work` with the items that fit `BYTES`. The frame is its own, so other paths of the caller do not pay for it.
#[inline(never)]
pub fn with_stack<T, const BYTES: usize>(work: &mut dyn FnMut(&mut [MaybeUninit<T>])) {
    #[repr(align(64))]
    struct Stack<const BYTES: usize>(MaybeUninit<[u8; BYTES]>);

    const { assert!(align_of::<T>() <= align_of::<Stack<BYTES>>()) };
    let mut stack = Stack::<BYTES>(MaybeUninit::uninit());
    // SAFETY: the items lie in the stack, which is aligned for them, and need no value.
    work(unsafe { std::slice::from_raw_parts_mut(stack.0.as_mut_ptr().cast(), BYTES / size_of::<T>()) });
}

/// Calls `work` with at least `bytes` that start on a cache line.
#[inline(always)]
pub fn with_scratch(bytes: usize, work: &mut dyn FnMut(&mut [MaybeUninit<u8>])) {
    assert!(bytes <= LARGEST_SCRATCH);
    if bytes <= SMALL_SCRATCH {
        with_stack::<u8, SMALL_SCRATCH>(work)
    } else if bytes <= MEDIUM_SCRATCH {
        with_stack::<u8, MEDIUM_SCRATCH>(work)
    } else if bytes <= WALK_SCRATCH {
        with_stack::<u8, WALK_SCRATCH>(work)
    } else {
        with_stack::<u8, LARGEST_SCRATCH>(work)
    }
}
