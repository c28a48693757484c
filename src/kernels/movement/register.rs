//! The few vector operations that moving bytes needs.

use super::rows::{CopyRows, copy_portably};

/// The bytes in a lane. Shuffles stay within lanes.
pub const LANE: usize = 16;

/// A vector register of one or more lanes.
///
/// # Safety
/// Every method needs the processor to have the implementation's instruction set, and its pointer
/// to be valid for the bytes that it touches. No pointer needs to be aligned, unless said.
pub trait Register: Copy {
    const LANES: usize;
    const BYTES: usize = Self::LANES * LANE;
    const COPY_ROWS: CopyRows = copy_portably;

    unsafe fn load(src: *const u8) -> Self;
    unsafe fn store(self, dst: *mut u8);
    /// Stores past the cache, at a multiple of `BYTES`.
    unsafe fn stream(self, dst: *mut u8);
    /// Loads lane `i` from `src + i * step`.
    unsafe fn load_lanes(src: *const u8, step: usize) -> Self;
    unsafe fn store_lane(self, lane: usize, dst: *mut u8);
    /// In each lane, alternates the elements of `self` and `other`: the low halves, then the high.
    unsafe fn zip<const SIZE: usize>(self, other: Self) -> [Self; 2];
    /// In each lane, picks the bytes that `indices` name, and zero for `NO_BYTE`.
    unsafe fn pick(self, indices: &[u8; LANE]) -> Self;
    unsafe fn or(self, other: Self) -> Self;
}

pub const NO_BYTE: u8 = 0x80;

/// The starts of blocks of `width` that cover `0..len`, where `len >= width`. The last block may
/// overlap the one before it, which spares a scalar tail.
#[inline(always)]
pub fn block_starts(len: usize, width: usize) -> impl Iterator<Item = usize> {
    let (last, mut next) = (len - width, 0);
    std::iter::from_fn(move || {
        let start = (next < len).then_some(next.min(last));
        next += width;
        start
    })
}
