//! Checks an array of indices.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::array::Array;
use crate::kernels::lookup::bounds::Bounds;
use crate::kernels::movement::{Axes, Axis, for_each_offset};
use crate::loops::nest::{arrange, for_each_box, offsets_at, volume};
use crate::loops::{is_small, spread};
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
    (0..indices.num_places()).map(move |place| {
        let (len, stride) = indices.loop_at(place);
        Axis { len: if stride == 0 { 1 } else { len }, strides: [stride] }
    })
}

fn scan(indices: Array, bounds: Bounds, pool: Pool) -> bool {
    let mut axes: Axes<1> = distinct_loops(indices).collect();
    arrange(&mut axes, 0);
    let (kind, count, found) = (indices.index_type(), volume(&axes), AtomicBool::new(false));
    spread(pool, count.div_ceil(PIECE), count, 1, &|pieces| {
        // Backwards, which leaves the indices that are needed first in the cache.
        for first in pieces.rev().map(|piece| piece * PIECE) {
            for_each_box(&axes, first..count.min(first + PIECE), |[start], part| {
                let Axis { len, strides: [stride] } = part[0];
                for_each_offset(&part[1..], |[row]| {
                    // SAFETY: the loops reach the array's elements.
                    if unsafe { bounds.excludes_any(kind, indices.data().add(start + row), stride, len) } {
                        found.store(true, Ordering::Relaxed);
                    }
                });
            });
        }
    });
    found.into_inner()
}

/// Finds nothing after a false alarm, or if another thread has since put the index right.
#[cold]
fn locate(indices: Array, bounds: Bounds) -> Option<(i64, Strides)> {
    let axes: Axes<1> = distinct_loops(indices).collect();
    // SAFETY: the loops reach the array's elements.
    let read = |turn| unsafe { indices.index_type().read(indices.data().add(offsets_at(&axes, turn)[0])) };
    let turns = 0..volume(&axes);
    let (mut turn, index) =
        turns.map(|turn| (turn, read(turn))).find(|&(_, index)| bounds.excludes(index))?;
    let mut position = Strides::default();
    for (coordinate, axis) in position[..axes.len()].iter_mut().rev().zip(&axes) {
        (*coordinate, turn) = ((turn % axis.len) as i64, turn / axis.len);
    }
    Some((index, position))
}
