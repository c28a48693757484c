//! Iteration for the operators that follow indices, rank, pad and count. docs/architecture.md says
//! how each one works.

mod bounds;
mod half_rows;
mod lookup;
mod padding;
mod progression;
mod ranking;
mod transfer;

pub use bounds::find_outside;
pub use lookup::Lookup;
pub use padding::{Border, pad};
pub use progression::write_progression;
pub use ranking::Ranking;

use std::ops::Range;

use super::spread;
use super::tiling::Tiling;
use crate::array::Array;
use crate::datatype::Datatype;
use crate::kernels::lookup::bounds::IndexType;
use crate::threadpool::Pool;

impl Array<'_> {
    /// The dim and the stride in bytes at a place that counts from the last dim, which is how shapes line
    /// up. Before the first dim, there are dims of 1. The stride of a dim of 1 is 0.
    #[inline(always)]
    fn loop_at(&self, place: usize) -> (usize, usize) {
        let (dims, strides) = (self.shape().dims(), self.layout().strides());
        match dims.len().checked_sub(place + 1) {
            Some(axis) if dims[axis] != 1 => {
                (dims[axis] as usize, (strides[axis] as usize).wrapping_mul(self.datatype().size()))
            }
            _ => (1, 0),
        }
    }

    /// The stride of a loop of `len` turns at that place, which therefore stays within the array.
    #[inline(always)]
    fn stride_for(&self, place: usize, len: usize) -> usize {
        let (dim, stride) = self.loop_at(place);
        assert!(dim >= len || dim == 1);
        stride
    }

    /// The number of places with a dim, where an array without dims counts as `[1]`.
    #[inline(always)]
    fn num_places(&self) -> usize {
        self.shape().with_an_axis().rank()
    }

    #[inline(always)]
    fn index_type(&self) -> IndexType {
        assert!(matches!(self.datatype(), Datatype::Int32 | Datatype::Int64));
        if self.datatype() == Datatype::Int32 { IndexType::Int32 } else { IndexType::Int64 }
    }
}

/// The bytes of a buffer on the way to or from a cast.
const STAGED_BYTES: usize = 2048;
/// With fewer windows than this, a pool is better used within each.
const MIN_SPREAD: usize = 8;

/// Calls `visit` with a range of each dim, for windows of at most `capacity` turns that cover the dims in row-major
/// order. The dims come innermost first, and none is 0.
///
/// If there are enough windows, and `work` gives the cost of them all, they are spread over the pool.
/// Otherwise they are visited in order, and `visit` gets the pool.
fn for_each_window(
    dims: &[usize],
    capacity: usize,
    work: Option<usize>,
    pool: Pool,
    visit: &(dyn Fn(&[Range<usize>], Pool) + Sync),
) {
    let mut tiling = Tiling::new();
    tiling.cut_in_order(dims, capacity);
    let visit_all = |tiles, pool| tiling.for_each(tiles, &mut |tile| visit(&tile.turns, pool));
    match work.filter(|_| tiling.num_tiles >= MIN_SPREAD) {
        Some(work) => spread(pool, tiling.num_tiles, work, 1, &|tiles| visit_all(tiles, Pool::NONE)),
        None => visit_all(0..tiling.num_tiles, pool),
    }
}
