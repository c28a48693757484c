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
pub use join::{MIN_JOINED_BYTES, Source, join_rows};

pub const CACHE_LINE: usize = 64;
/// Rows that lie a multiple of this apart compete for a few sets of the L1 cache.
pub const ALIASING_STRIDE: usize = 512;
/// How far ahead a long loop prefetches: into the next page, where the processor's own prefetching stops.
pub const AHEAD: usize = 4096;

/// Orders the calling thread's non-temporal stores before its later stores.
#[inline]
pub fn fence() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

/// Starts to bring the line at `address`, which need not be valid, into the L2 cache.
#[inline(always)]
pub fn prefetch(address: *const u8) {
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

/// As [`prefetch`], into the L1 cache, for a line that is needed within a microsecond.
#[inline(always)]
pub fn prefetch_near(address: *const u8) {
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
