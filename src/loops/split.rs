//! What depends on the size of the work: when it spreads over a pool, and when it bypasses the cache.

use std::ops::Range;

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

/// Calls `work` on ranges that together are `0..pieces`, where the pieces hold `count` elements.
/// `work` may run on several threads at once, which its raw pointers keep it from declaring.
///
/// # Safety
/// `work` is safe to run on different ranges at once.
#[inline]
pub unsafe fn spread(pool: Pool, pieces: usize, count: usize, cost: usize, work: &dyn Fn(Range<usize>)) {
    struct Shared<'a>(&'a dyn Fn(Range<usize>));
    // SAFETY: the promise of `spread`'s caller.
    unsafe impl Sync for Shared<'_> {}

    let threads = if is_small(count, cost) || pieces == 1 { 1 } else { pool.num_threads() };
    if threads == 1 {
        return work(0..pieces);
    }
    let per_thread = (count.saturating_mul(cost) / MIN_CHUNK_WORK).div_ceil(threads).min(CHUNKS_PER_THREAD);
    let chunks = (per_thread * threads).min(pieces);
    let start = |chunk: usize| (chunk as u128 * pieces as u128 / chunks as u128) as usize;
    let work = &Shared(work);
    pool.run(chunks, move |chunk| {
        let work: &Shared = work;
        (work.0)(start(chunk)..start(chunk + 1));
    });
}
