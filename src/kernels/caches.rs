//! The size of the processor's last cache, and how far ahead to prefetch an output.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::movement::OUTPUT_AHEAD;

/// What a processor reports is held to these. A virtual machine may report nonsense, and one core is
/// never given the whole of a server's cache.
pub const LEAST_CACHE_SIZE: usize = 8 << 20;
const GREATEST_CACHE_SIZE: usize = 128 << 20;
/// For a processor that reports none.
const USUAL_CACHE_SIZE: usize = 32 << 20;

/// In bytes.
pub fn cache_size() -> usize {
    static SIZE: AtomicUsize = AtomicUsize::new(0);
    if SIZE.load(Ordering::Relaxed) == 0 {
        let size = reported_size().unwrap_or(USUAL_CACHE_SIZE);
        SIZE.store(size.clamp(LEAST_CACHE_SIZE, GREATEST_CACHE_SIZE), Ordering::Relaxed);
    }
    SIZE.load(Ordering::Relaxed)
}

static STORES_AHEAD: AtomicUsize = AtomicUsize::new(OUTPUT_AHEAD);

/// How far ahead a loop that waits for memory prefetches its output.
#[inline(always)]
pub fn stores_ahead() -> usize {
    STORES_AHEAD.load(Ordering::Relaxed)
}

/// AMD's processors follow a stream of stores by themselves, and a prefetch only gets in the way. One of the line that
/// is being written does nothing.
pub(super) fn tune_prefetching() {
    #[cfg(target_arch = "x86_64")]
    if std::arch::x86_64::__cpuid(0).ebx == u32::from_le_bytes(*b"Auth") {
        STORES_AHEAD.store(0, Ordering::Relaxed);
    }
}

#[cfg(target_arch = "x86_64")]
#[cold]
fn reported_size() -> Option<usize> {
    use std::arch::x86_64::{__cpuid, __cpuid_count};
    // Intel's leaf and AMD's list the caches in one format, and end with one of kind 0.
    let is_known = |leaf: &u32| __cpuid(leaf & 1 << 31).eax >= *leaf;
    let caches =
        |leaf| (0..8).map(move |index| __cpuid_count(leaf, index)).take_while(|cache| cache.eax & 31 != 0);
    let sizes = [4, 0x8000_001d].into_iter().filter(is_known).flat_map(caches).map(|cache| {
        let (ways, partitions, line, sets) =
            (cache.ebx >> 22, cache.ebx >> 12 & 0x3ff, cache.ebx & 0xfff, cache.ecx);
        [ways, partitions, line, sets]
            .iter()
            .fold(1usize, |size, &count| size.saturating_mul(count as usize + 1))
    });
    sizes.max()
}

#[cfg(not(target_arch = "x86_64"))]
fn reported_size() -> Option<usize> {
    None
}
