//! What depends on the size of the work: when it spreads over a pool, and when it bypasses the cache.

use std::ops::Range;

use super::nest::for_each_box;
use crate::kernels::movement::{Axes, Axis, CACHE_LINE};
use crate::kernels::{LEAST_CACHE_SIZE, cache_size};
use crate::threadpool::{MIN_PARALLEL_WORK, Pool};

/// More chunks than threads, so that a thread that starts late or runs slowly holds nobody up.
const CHUNKS_PER_THREAD: usize = 8;
/// The least work that is worth a chunk.
const MIN_CHUNK_WORK: usize = MIN_PARALLEL_WORK / 4;

/// Whether no pool is used for so little work, and no output of it is streamed.
#[inline(always)]
pub fn is_small(count: usize, cost: usize) -> bool {
    count.saturating_mul(cost) < MIN_PARALLEL_WORK
}

/// Whether so many elements have left the cache before anything reads them: they fill three quarters of it.
#[inline(always)]
pub fn outgrows_cache(count: usize, size: usize) -> bool {
    let bytes = count.saturating_mul(size);
    bytes >= LEAST_CACHE_SIZE / 4 * 3 && bytes >= cache_size() / 4 * 3
}

/// The elements in the smallest piece that a pool may need.
#[inline]
pub fn grain(cost: usize) -> usize {
    (MIN_CHUNK_WORK / cost).max(256)
}

/// Addresses that several threads may hold. Whoever reads or writes through one answers for races.
#[derive(Clone, Copy)]
pub struct Shared<const N: usize>(pub [*mut u8; N]);

// SAFETY: safe code can do nothing with a raw pointer but copy it.
unsafe impl<const N: usize> Sync for Shared<N> {}

impl<const N: usize> Shared<N> {
    /// A closure that named the field would capture only that, and not be `Sync`.
    #[inline(always)]
    pub fn get(&self) -> [*mut u8; N] {
        self.0
    }
}

/// The first of `total` things in a part, when they are cut into `parts`.
pub fn share(total: usize, part: usize, parts: usize) -> usize {
    (total as u128 * part as u128 / parts as u128) as usize
}

/// Calls `work` on ranges that together are `0..pieces`, perhaps on several threads at once. The pieces hold
/// `count` elements.
#[inline]
pub fn spread(pool: Pool, pieces: usize, count: usize, cost: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
    #[inline(never)]
    fn spread_large(pool: Pool, pieces: usize, total: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
        let threads = pool.num_threads();
        if threads == 1 {
            return work(0..pieces);
        }
        let chunks =
            ((total / MIN_CHUNK_WORK).div_ceil(threads).min(CHUNKS_PER_THREAD) * threads).min(pieces);
        pool.run(chunks, |chunk| work(share(pieces, chunk, chunks)..share(pieces, chunk + 1, chunks)));
    }

    if is_small(count, cost) || pieces <= 1 {
        work(0..pieces)
    } else {
        spread_large(pool, pieces, count.saturating_mul(cost), work)
    }
}

/// Calls `work` with each of `items.chunks_mut(len)` and its number. `total` is the cost of them all.
pub fn spread_chunks<T: Send>(
    pool: Pool,
    items: &mut [T],
    len: usize,
    total: usize,
    work: &(dyn Fn(usize, &mut [T]) + Sync),
) {
    let (first, end) = (Shared([items.as_mut_ptr().cast()]), items.len());
    spread(pool, end.div_ceil(len), total, 1, &|chunks| {
        for chunk in chunks {
            let start = first.get()[0].cast::<T>().wrapping_add(chunk * len);
            // SAFETY: `spread` gives out each chunk once, and `items` stays borrowed until it has returned.
            work(chunk, unsafe { std::slice::from_raw_parts_mut(start, len.min(end - chunk * len)) });
        }
    });
}

/// Calls `visit` with the offsets and the loops of boxes that together are the nest's `count` elements, which cost
/// `total`. If the first operand is one row from `first` on, no two boxes share a cache line of it.
#[inline(always)]
pub fn spread_boxes<const N: usize>(
    pool: Pool,
    (axes, count): (&[Axis<N>], usize),
    total: usize,
    first: *const u8,
    visit: impl Fn([usize; N], &mut Axes<N>) + Sync,
) {
    // This many elements of any size are whole cache lines.
    const PIECE: usize = CACHE_LINE;
    let lead = first.addr() % CACHE_LINE / axes[0].strides[0].max(1);
    let start = |piece: usize| (piece * PIECE).saturating_sub(lead).min(count);
    spread(pool, (lead + count).div_ceil(PIECE), total, 1, &|pieces| {
        for_each_box(axes, start(pieces.start)..start(pieces.end), &visit)
    });
}
