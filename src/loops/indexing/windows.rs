//! Cuts dims into boxes that follow one another in row-major order.

use std::ops::Range;

use arrayvec::ArrayVec;

use crate::loops::spread;
use crate::shape::MAX_DIMS;
use crate::threadpool::Pool;

/// With fewer windows than this, a pool is better used within each.
const MIN_SPREAD: usize = 8;

/// Calls `visit` with a range of each dim, for windows of at most `capacity` turns that cover the dims.
/// The dims come innermost first, and none is 0.
///
/// If there are enough windows, and `work` gives the cost of them all, they are spread over the pool.
/// Otherwise they are visited in order, and `visit` gets the pool.
///
/// # Safety
/// With `work`, `visit` is safe to run on different windows at once.
#[inline(always)]
pub unsafe fn for_each_window(
    dims: &[usize],
    capacity: usize,
    work: Option<usize>,
    pool: Pool,
    visit: &dyn Fn(&[Range<usize>], Pool),
) {
    if dims.iter().product::<usize>() > capacity {
        // SAFETY: the caller's promise.
        return unsafe { for_each_of_several(dims, capacity, work, pool, visit) };
    }
    let mut window = ArrayVec::<_, MAX_DIMS>::new();
    dims.iter().for_each(|&dim| window.push(0..dim));
    visit(&window, pool);
}

unsafe fn for_each_of_several(
    dims: &[usize],
    mut capacity: usize,
    work: Option<usize>,
    pool: Pool,
    visit: &dyn Fn(&[Range<usize>], Pool),
) {
    let mut extents = ArrayVec::<usize, MAX_DIMS>::new();
    let mut count = 1;
    for &dim in dims {
        extents.push(dim.min(capacity));
        count *= dim.div_ceil(capacity);
        capacity = (capacity / dim).max(1);
    }
    let visit_range = |numbers: Range<usize>, pool| {
        for mut number in numbers {
            let mut window = ArrayVec::<_, MAX_DIMS>::new();
            for (&dim, &extent) in dims.iter().zip(&extents) {
                let along = dim.div_ceil(extent);
                let start = number % along * extent;
                window.push(start..dim.min(start + extent));
                number /= along;
            }
            visit(&window, pool);
        }
    };
    match work {
        // SAFETY: the caller's promise.
        Some(work) if count >= MIN_SPREAD => unsafe {
            spread(pool, count, work, 1, &|numbers| visit_range(numbers, Pool::NONE))
        },
        _ => visit_range(0..count, pool),
    }
}
