//! Checks an array of indices.

use std::sync::atomic::{AtomicBool, Ordering};

use super::offsets_at;
use crate::array::Array;
use crate::kernels::indexing::bounds::Bounds;
use crate::kernels::movement::{Axes, Axis, push_merged};
use crate::loops::split::is_small;
use crate::loops::{nest, spread};
use crate::shape::Strides;
use crate::threadpool::Pool;

/// The indices that are scanned at once.
const PIECE: usize = 16 << 10;

/// The first index in row-major order that is out of bounds, and its position.
#[inline(always)]
pub fn find_outside(indices: Array, bounds: Bounds, pool: Pool) -> Option<(i64, Strides)> {
    let (kind, count) = (indices.index_type(), indices.shape().num_elements());
    let is_any_outside = if indices.layout().is_dense() && is_small(count, 1) {
        // SAFETY: A2.
        unsafe { bounds.excludes_any(kind, indices.data(), kind.size(), count) }
    } else {
        count != 0 && scan(indices, bounds, pool)
    };
    if is_any_outside { locate(indices, bounds) } else { None }
}

/// The length and the stride of each dim, the last first. An index that repeats is looked at once.
fn distinct_loops(indices: Array) -> impl Iterator<Item = Axis<1>> {
    (0..indices.shape().rank()).map(move |place| {
        let (len, stride) = indices.loop_at(place);
        Axis { len: if stride == 0 { 1 } else { len }, strides: [stride] }
    })
}

fn scan(indices: Array, bounds: Bounds, pool: Pool) -> bool {
    let (kind, mut axes) = (indices.index_type(), Axes::new());
    distinct_loops(indices).for_each(|axis| push_merged(&mut axes, axis));
    nest::sort(&mut axes, 0);
    nest::merge(&mut axes, [kind.size()]);
    let count: usize = axes.iter().map(|axis| axis.len).product();
    let (Axis { len, strides: [stride] }, outer) = (axes[0], &axes[1..]);
    let found = AtomicBool::new(false);
    // SAFETY: the loops reach the array's elements, and only read them.
    unsafe {
        spread(pool, count.div_ceil(PIECE), count, 1, &|pieces| {
            // Backwards, which leaves the indices that are needed first in the cache.
            for first in pieces.rev().map(|piece| piece * PIECE) {
                let (mut left, mut row, mut start) = (PIECE.min(count - first), first / len, first % len);
                while left != 0 {
                    let (run, [offset]) = (left.min(len - start), offsets_at(outer, row));
                    if bounds.excludes_any(kind, indices.data().add(offset + start * stride), stride, run) {
                        return found.store(true, Ordering::Relaxed);
                    }
                    (left, row, start) = (left - run, row + 1, 0);
                }
            }
        });
    }
    found.into_inner()
}

/// Finds nothing after a false alarm, or if another thread has since put the index right.
#[cold]
fn locate(indices: Array, bounds: Bounds) -> Option<(i64, Strides)> {
    let axes: Axes<1> = distinct_loops(indices).collect();
    // SAFETY: the loops reach the array's elements.
    let read = |turn| unsafe { indices.index_type().read(indices.data().add(offsets_at(&axes, turn)[0])) };
    let turns = 0..axes.iter().map(|axis| axis.len).product();
    let (mut turn, index) =
        turns.map(|turn| (turn, read(turn))).find(|&(_, index)| bounds.excludes(index))?;
    let mut position = Strides::default();
    for (coordinate, axis) in position[..axes.len()].iter_mut().rev().zip(&axes) {
        (*coordinate, turn) = ((turn % axis.len) as i64, turn / axis.len);
    }
    Some((index, position))
}
