//! Large blocks straight from Linux, which grows them by remapping instead of copying.

use std::ptr::{NonNull, null_mut};

use crate::fallible::OutOfMemory;

/// Sizes are multiples of this, a huge page, which is when newer kernels align a mapping to one.
pub const GRANULE: usize = 2 << 20;

fn checked(address: *mut libc::c_void, size: usize) -> Result<NonNull<u8>, OutOfMemory> {
    NonNull::new(address.cast()).filter(|_| address != libc::MAP_FAILED).ok_or(OutOfMemory { size })
}

pub fn map(size: usize) -> Result<NonNull<u8>, OutOfMemory> {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new anonymous mapping at an address of the kernel's choice disturbs nothing.
    let data = checked(unsafe { libc::mmap(null_mut(), size, access, kind, -1, 0) }, size)?;
    // SAFETY: the range is the mapping just made. It is only advice, so a refusal is no failure;
    // the mapping keeps it when it grows.
    unsafe { libc::madvise(data.as_ptr().cast(), size, libc::MADV_HUGEPAGE) };
    Ok(data)
}

/// On failure the old mapping stays. It fails even with memory to spare once the host has split the
/// mapping, as `mlock` or `madvise` on a part of it does.
///
/// # Safety
/// `data` and `old_size` are a mapping made here, and nothing is using it.
pub unsafe fn remap(data: *mut u8, old_size: usize, size: usize) -> Result<NonNull<u8>, OutOfMemory> {
    // SAFETY: the caller's promise.
    checked(unsafe { libc::mremap(data.cast(), old_size, size, libc::MREMAP_MAYMOVE) }, size)
}

/// # Safety
/// `data` and `size` are a mapping made here, and nothing uses it again.
pub unsafe fn unmap(data: *mut u8, size: usize) {
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(data.cast(), size) };
}
