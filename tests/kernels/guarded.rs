//! A buffer that is used again and again, with poison or a guard page on either side.

use crate::common::pages;

pub const POISON: u8 = 0xa5;

/// A multiple of every page size in use, so that both ends touch a guard.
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
    pages: pages::Guarded,
    used: std::ops::Range<usize>,
}

impl Guarded {
    pub fn new() -> Self {
        Self { pages: pages::Guarded::new(SIZE, false), used: 0..0 }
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
            self.pages.bytes()[margin].fill(POISON);
        }
        self.pages.bytes()[start..][..contents.len()].copy_from_slice(contents);
        self.pages.data.wrapping_add(start)
    }

    /// The contents, after a check that nothing around them was written.
    pub fn take(&mut self) -> Vec<u8> {
        for margin in self.margins() {
            assert!(
                self.pages.bytes()[margin.clone()] == [POISON; MARGIN][..margin.len()],
                "wrote out of bounds"
            );
        }
        let used = self.used.clone();
        self.pages.bytes()[used].to_vec()
    }
}
