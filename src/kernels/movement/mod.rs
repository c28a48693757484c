//! Loops that move elements without looking at them, so that only an element's size matters.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod axes;
mod block;
mod channels;
mod join;
#[cfg(target_arch = "aarch64")]
mod neon;
mod plane;
mod register;
mod rows;
mod transpose;

pub use axes::{Axes, Axis, MAX_AXES, for_each_offset, push_merged};
pub use block::{DST, Mover, SRC};
pub use join::{MIN_JOINED_BYTES, Strip, join_rows};

pub const CACHE_LINE: usize = 64;
/// Rows that lie a multiple of this apart compete for a few sets of the L1 cache.
pub const ALIASING_STRIDE: usize = 512;
/// How far ahead a long loop prefetches: into the next page, where the processor's own prefetching stops.
pub const AHEAD: usize = 4096;
/// How far ahead a loop that computes prefetches its only input, and its output.
pub const INPUT_AHEAD: usize = 2048;
pub const OUTPUT_AHEAD: usize = 1024;

/// Orders the calling thread's non-temporal stores before its later stores.
#[inline]
pub fn fence() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

/// Starts to bring the line at `address`, which need not be valid, into the L1 cache.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and changes no register.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
    }
    let _ = address;
}

/// [`prefetch`] for `bytes` that start `ahead` bytes after `address`.
#[inline(always)]
pub fn prefetch_lines<T>(address: *const T, ahead: usize, bytes: usize) {
    for line in 0..bytes.div_ceil(CACHE_LINE) {
        prefetch(address.cast::<u8>().wrapping_add(ahead + line * CACHE_LINE));
    }
}

/// As [`prefetch`], only as far as the L2 cache, for lines that would crowd the L1 cache before they are needed.
/// On Intel's processors, this slows a loop whose data is there already.
#[inline(always)]
pub fn prefetch_far(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and changes no register.
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
    }
    let _ = address;
}
