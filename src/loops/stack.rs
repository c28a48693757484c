//! Scratch on the stack.

use std::mem::MaybeUninit;

/// Calls `work` with the items that fit `BYTES`. The frame is its own, so other paths of the caller do not pay for it.
#[inline(never)]
pub fn with_stack<T, const BYTES: usize>(work: impl FnOnce(&mut [MaybeUninit<T>])) {
    #[repr(align(64))]
    struct Stack<const BYTES: usize>(MaybeUninit<[u8; BYTES]>);

    const { assert!(align_of::<T>() <= align_of::<Stack<BYTES>>()) };
    let mut stack = Stack::<BYTES>(MaybeUninit::uninit());
    // SAFETY: the items lie in the stack, which is aligned for them, and need no value.
    work(unsafe { std::slice::from_raw_parts_mut(stack.0.as_mut_ptr().cast(), BYTES / size_of::<T>()) });
}
