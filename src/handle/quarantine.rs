//! Where a slot rests once its generations are used up, on targets whose handles have 32 bits.
//!
//! Retiring it for good would end a process's creation of tensors after 2^28 of them.

use super::free_list::FreeList;
use crate::sync::{AtomicU64, Ordering};

/// A slot rests for at least this many deletions of its kind, and for at most twice as many.
pub const EPOCH: u64 = 1 << 22;

pub struct Quarantine {
    num_deletions: AtomicU64,
    /// Those used up in this epoch, in the last one, and in the one before, which are being released.
    resting: [FreeList; 3],
}

impl Quarantine {
    pub const fn new() -> Self {
        Self { num_deletions: AtomicU64::new(0), resting: [const { FreeList(AtomicU64::new(0)) }; _] }
    }

    /// Returns the list for this deletion's slot, should it be used up, and one whose rest is over, if any.
    #[inline]
    pub fn count_deletion(&self) -> (&FreeList, Option<&FreeList>) {
        let number = self.num_deletions.fetch_add(1, Ordering::Relaxed);
        let list = |epoch: u64| &self.resting[(epoch % 3) as usize];
        (list(number / EPOCH), number.is_multiple_of(EPOCH).then(|| list(number / EPOCH + 1)))
    }
}
