//! Large blocks straight from the kernel, where it can grow them by remapping instead of copying.

pub use system::*;

#[cfg(any(target_os = "linux", target_os = "android"))]
mod system {
    use std::ptr::{NonNull, null_mut};

    pub const CAN_REMAP: bool = true;

    /// The largest base page of any system.
    const PAGE: usize = 64 << 10;
    const HUGE_PAGE: usize = 2 << 20;
    /// A huge page is resident as a whole, which would double a block of 1 MiB.
    const HUGE_FROM: usize = 2 * HUGE_PAGE;
    /// Newer kernels align a mapping of whole huge pages to one. From here that wastes little.
    const WHOLE_HUGE_PAGES_FROM: usize = 16 * HUGE_PAGE;

    /// The size to map for at least `size` bytes, which is at most `isize::MAX`, as is the result.
    pub fn rounded(size: usize) -> usize {
        let granule = if size < WHOLE_HUGE_PAGES_FROM { PAGE } else { HUGE_PAGE };
        size.next_multiple_of(granule).min(isize::MAX as usize)
    }

    fn finish(address: *mut libc::c_void, size: usize) -> Option<NonNull<u8>> {
        let data = NonNull::new(address.cast()).filter(|_| address != libc::MAP_FAILED)?;
        if size >= HUGE_FROM {
            // SAFETY: the range is the mapping just made. It is only advice, so a refusal is no failure.
            unsafe { libc::madvise(address, size, libc::MADV_HUGEPAGE) };
        }
        Some(data)
    }

    pub fn map(size: usize) -> Option<NonNull<u8>> {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping at an address of the kernel's choice disturbs nothing.
        finish(unsafe { libc::mmap(null_mut(), size, access, kind, -1, 0) }, size)
    }

    /// On failure the old mapping stays. It fails even with memory to spare once the host has split the
    /// mapping, as `mlock` or `madvise` on a part of it does.
    ///
    /// # Safety
    /// `data` and `old_size` are a mapping made here, and nothing is using it.
    pub unsafe fn remap(data: *mut u8, old_size: usize, size: usize) -> Option<NonNull<u8>> {
        // The libc crate lacks both for Android.
        const MREMAP_MAYMOVE: libc::c_int = 1;
        unsafe extern "C" {
            fn mremap(
                data: *mut u8,
                old_size: usize,
                size: usize,
                flags: libc::c_int,
                ...
            ) -> *mut libc::c_void;
        }
        // SAFETY: the caller's promise.
        finish(unsafe { mremap(data, old_size, size, MREMAP_MAYMOVE) }, size)
    }

    /// # Safety
    /// `data` and `size` are a mapping made here, and nothing uses it again.
    pub unsafe fn unmap(data: *mut u8, size: usize) {
        // SAFETY: the caller's promise.
        unsafe { libc::munmap(data.cast(), size) };
    }
}

/// Elsewhere a mapping has nothing over the heap, and none is made.
#[cfg(not(any(target_os = "linux", target_os = "android")))]
mod system {
    use std::ptr::NonNull;

    pub const CAN_REMAP: bool = false;

    pub fn rounded(size: usize) -> usize {
        size
    }

    pub fn map(_size: usize) -> Option<NonNull<u8>> {
        None
    }

    pub unsafe fn remap(_data: *mut u8, _old_size: usize, _size: usize) -> Option<NonNull<u8>> {
        None
    }

    pub unsafe fn unmap(_data: *mut u8, _size: usize) {}
}
