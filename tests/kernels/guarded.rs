//! Memory between two pages that fault on any access.

pub const POISON: u8 = 0xa5;

/// A multiple of every page size in use.
const SIZE: usize = 64 * 1024;

/// How much poison lies on either side of a buffer, where no guard page does.
const MARGIN: usize = 256;

#[derive(Debug, Clone, Copy)]
pub enum Place {
    AtStart,
    AtEnd,
    Offset(usize),
}

impl Place {
    pub fn random(rng: &mut fastrand::Rng, alignment: usize) -> Self {
        match rng.u8(..5) {
            0 => Self::AtStart,
            1 => Self::Offset(MARGIN + rng.usize(..64)),
            2 => Self::Offset(MARGIN + rng.usize(..64) * alignment),
            _ => Self::AtEnd,
        }
    }
}

pub struct Guarded {
    mapping: *mut u8,
    used: std::ops::Range<usize>,
}

impl Guarded {
    pub fn new() -> Self {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: maps new memory, and opens its middle third.
        unsafe {
            let mapping = libc::mmap(std::ptr::null_mut(), 3 * SIZE, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(mapping, libc::MAP_FAILED);
            assert_eq!(libc::mprotect(mapping.add(SIZE), SIZE, libc::PROT_READ | libc::PROT_WRITE), 0);
            Self { mapping: mapping.cast(), used: 0..0 }
        }
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the open part of the mapping.
        unsafe { std::slice::from_raw_parts_mut(self.mapping.add(SIZE), SIZE) }
    }

    fn margins(&self) -> [std::ops::Range<usize>; 2] {
        let (start, end) = (self.used.start, self.used.end);
        [start.saturating_sub(MARGIN)..start, end..SIZE.min(end + MARGIN)]
    }

    /// Copies `contents` in, with poison around them.
    pub fn put(&mut self, contents: &[u8], place: Place) -> *mut u8 {
        let start = match place {
            Place::AtStart => 0,
            Place::AtEnd => SIZE - contents.len(),
            Place::Offset(offset) => offset,
        };
        self.used = start..start + contents.len();
        for margin in self.margins() {
            self.bytes()[margin].fill(POISON);
        }
        self.bytes()[start..][..contents.len()].copy_from_slice(contents);
        self.mapping.wrapping_add(SIZE + start)
    }

    /// The contents, after a check that nothing around them was written.
    pub fn take(&mut self) -> Vec<u8> {
        for margin in self.margins() {
            assert!(self.bytes()[margin.clone()] == [POISON; MARGIN][..margin.len()], "wrote out of bounds");
        }
        let used = self.used.clone();
        self.bytes()[used].to_vec()
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours.
        unsafe { libc::munmap(self.mapping.cast(), 3 * SIZE) };
    }
}
