//! A stack of vacant slots, each of which links to the next.
//!
//! It has no lock, so the child of a fork can use it whatever the parent's other threads were doing.

use crate::sync::{AtomicU64, Ordering};

/// Room for any slot's index plus 1.
const FIRST_MASK: u64 = (1 << 27) - 1;

/// The first vacant slot's index plus 1, or 0, and above that a count of changes. By the count, a
/// thread that was held up notices when the same slot has come first again, with another link.
#[repr(align(128))]
pub struct FreeList(pub AtomicU64);

impl FreeList {
    pub fn seems_empty(&self) -> bool {
        self.0.load(Ordering::Relaxed) & FIRST_MASK == 0
    }

    /// Fails with the present head if that is no longer `head`.
    #[inline(always)]
    fn replace(&self, head: u64, first: u64) -> Result<u64, u64> {
        let next_count = (head | FIRST_MASK).wrapping_add(1);
        self.0.compare_exchange(head, next_count | first & FIRST_MASK, Ordering::AcqRel, Ordering::Acquire)
    }

    /// `link` is that slot's.
    #[inline(always)]
    pub fn push(&self, index: u32, link: &AtomicU64) {
        let mut head = self.0.load(Ordering::Relaxed);
        loop {
            link.store(head & FIRST_MASK, Ordering::Relaxed);
            match self.replace(head, u64::from(index) + 1) {
                Ok(_) => return,
                Err(present) => head = present,
            }
        }
    }

    /// `link_of` may be asked for a slot that another thread has just taken.
    #[inline(always)]
    pub fn pop<'a>(&self, link_of: impl Fn(u32) -> &'a AtomicU64) -> Option<u32> {
        let mut head = self.0.load(Ordering::Acquire);
        loop {
            let index = ((head & FIRST_MASK) as u32).checked_sub(1)?;
            match self.replace(head, link_of(index).load(Ordering::Relaxed)) {
                Ok(_) => return Some(index),
                Err(present) => head = present,
            }
        }
    }
}
