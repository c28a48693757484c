//! Rows of several sources, written side by side in the order of the destination.

use super::rows::copy_row;
use super::{AHEAD, CACHE_LINE};
use crate::kernels::isa;
use crate::kernels::simd::{Compiled, Routine, Simd};

/// The least bytes in a row of a source.
pub const MIN_JOINED_BYTES: usize = CACHE_LINE;

/// Contiguous rows of `bytes` each.
#[derive(Clone, Copy)]
pub struct Strip {
    pub data: *const u8,
    pub bytes: usize,
}

// SAFETY: it is only an address, and whoever reads from that answers for races.
unsafe impl Sync for Strip {}

struct Join {
    sources: *const [Strip],
    first_row: usize,
    num_rows: usize,
    dst: *mut u8,
}

/// From `dst` on, writes row `first_row` of each source, and then their later rows.
///
/// # Safety
/// The rows are readable and have at least `MIN_JOINED_BYTES`. As many bytes are writable, apart from them.
pub unsafe fn join_rows(sources: &[Strip], first_row: usize, num_rows: usize, dst: *mut u8) {
    static CODE: Compiled<Join, ()> = Compiled::up_to_avx2::<Join>();
    // SAFETY: the caller's promise.
    unsafe { CODE.get(isa())(&Join { sources, first_row, num_rows, dst }, &()) }
}

impl Routine for Join {
    type Data = Self;
    type Params = ();
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&Join { sources, first_row, num_rows, mut dst }: &Self, _: &()) {
        // SAFETY: the conditions of `join_rows`.
        unsafe {
            for row in first_row..first_row + num_rows {
                for &Strip { data, bytes } in &*sources {
                    copy_row(dst, data.add(row * bytes), bytes, dst.wrapping_add(AHEAD / 2));
                    dst = dst.add(bytes);
                }
            }
        }
    }
}
