//! Loads and stores of part of a vector, for instruction sets without masks.
//!
//! Two overlapping scalar accesses cover any count. A copy through the stack would stall, since the
//! processor cannot forward several small stores to one wide load. The words are little-endian, as
//! every instruction set with vectors here is.

use super::{Stored, Vector};
use crate::kernels::unaligned::{Read, Write};

/// The first `size` bytes, an even number up to 16, padded with zeros.
#[inline]
unsafe fn read(from: *const u8, size: usize) -> [u64; 2] {
    // SAFETY: each access lies within the first `size` bytes.
    unsafe {
        if size > 8 {
            let last = from.add(size - 8).cast::<u64>().get();
            [from.cast::<u64>().get(), last >> (8 * (16 - size))]
        } else if size >= 4 {
            let last = u64::from(from.add(size - 4).cast::<u32>().get());
            [u64::from(from.cast::<u32>().get()) | last << (8 * (size - 4)), 0]
        } else if size != 0 {
            [from.cast::<u16>().get().into(), 0]
        } else {
            [0, 0]
        }
    }
}

/// Writes the first `size` bytes, an even number up to 16.
#[inline]
unsafe fn write(to: *mut u8, size: usize, [low, high]: [u64; 2]) {
    // SAFETY: each access lies within the first `size` bytes.
    unsafe {
        if size > 8 {
            to.add(size - 8).cast::<u64>().set(high << (8 * (16 - size)));
            to.cast::<u64>().set(low);
        } else if size >= 4 {
            to.cast::<u32>().set(low as u32);
            to.add(size - 4).cast::<u32>().set((low >> (8 * (size - 4))) as u32);
        } else if size != 0 {
            to.cast::<u16>().set(low as u16);
        }
    }
}

/// [`Vector::load_part`] for a vector of at most 32 bytes.
#[inline(always)]
pub unsafe fn load<V: Vector, T: Stored>(from: *const T, count: usize) -> V {
    let (from, size) = (from.cast::<u8>(), count * size_of::<T>());
    // SAFETY: `size` bytes are readable, and `words` holds a whole vector.
    unsafe {
        let words = if const { V::LANES * size_of::<T>() > 16 } && size > 16 {
            [from.cast::<[u64; 2]>().get(), read(from.add(16), size - 16)]
        } else {
            [read(from, size), [0, 0]]
        };
        V::load(words.as_ptr().cast::<T>())
    }
}

/// [`Vector::store_part`] for a vector of at most 32 bytes.
#[inline(always)]
pub unsafe fn store<V: Vector, T: Stored>(vector: V, to: *mut T, count: usize) {
    let (mut to, mut size) = (to.cast::<u8>(), count * size_of::<T>());
    let mut words = [[0u64; 2]; 2];
    // SAFETY: `size` bytes are writable, and `words` holds a whole vector.
    unsafe {
        vector.store(words.as_mut_ptr().cast::<T>());
        let mut last = words[0];
        if const { V::LANES * size_of::<T>() > 16 } && size > 16 {
            to.cast::<[u64; 2]>().set(last);
            (to, size, last) = (to.add(16), size - 16, words[1]);
        }
        write(to, size, last);
    }
}
