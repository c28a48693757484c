//! Memory that faults when an access strays.

/// Bytes between two inaccessible pages.
pub struct Guarded {
    mapping: *mut u8,
    mapped: usize,
    pub data: *mut u8,
    len: usize,
}

impl Guarded {
    /// Zeroed bytes that touch the page before them or the page after them.
    pub fn new(len: usize, at_end: bool) -> Self {
        const GUARD: usize = 64 << 10;
        let usable = len.max(1).next_multiple_of(GUARD);
        let mapped = usable + 2 * GUARD;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a fresh mapping, of which the middle is opened.
        unsafe {
            let mapping = libc::mmap(std::ptr::null_mut(), mapped, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(mapping, libc::MAP_FAILED);
            let start = mapping.byte_add(GUARD);
            assert_eq!(libc::mprotect(start, usable, libc::PROT_READ | libc::PROT_WRITE), 0);
            let data = start.cast::<u8>().add(if at_end { usable - len } else { 0 });
            Self { mapping: mapping.cast(), mapped, data, len }
        }
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the opened part of the mapping.
        unsafe { std::slice::from_raw_parts_mut(self.data, self.len) }
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // SAFETY: the mapping from `new`.
        unsafe { libc::munmap(self.mapping.cast(), self.mapped) };
    }
}
