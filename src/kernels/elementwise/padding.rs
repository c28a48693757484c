//! Fills the unused lanes of a partial vector with its first lane. Zeros there could raise an exception
//! that no element does, as 0 / 0 would.

use crate::kernels::simd::{Float, Lanes, Stored, Vector};

/// The bytes in the longest vector.
const SIZE: usize = 64;

/// A mask for the lanes from any one on starts somewhere in the first half.
static MASKS: [[u8; SIZE]; 2] = [[0; SIZE], [u8::MAX; SIZE]];

/// `vector` has zeros from the lane `count` on.
#[inline(always)]
pub fn padded<V: Vector>(vector: V, count: usize) -> V {
    const { assert!(size_of::<V>() <= SIZE) };
    debug_assert!(count <= V::LANES);
    let masks = (&raw const MASKS).cast::<u8>().wrapping_add(SIZE - count * V::Scalar::BITS as usize / 8);
    // SAFETY: a vector from anywhere in the first half lies within the masks.
    vector | unsafe { V::load(masks.cast::<V::Scalar>()) } & V::splat(vector.lanes()[0])
}

/// As [`Lanes::load`], with padding.
///
/// # Safety
/// The elements are readable.
#[inline(always)]
pub unsafe fn load_padded<T: Stored, V: Vector, const WHOLE: bool>(
    lanes: Lanes<V, WHOLE>,
    array: *const u8,
) -> V {
    // SAFETY: the caller's promise.
    let vector = unsafe { lanes.load::<T>(array) };
    if WHOLE { vector } else { padded(vector, lanes.count) }
}
