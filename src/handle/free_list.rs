//! A stack of vacant slots, each of which links to the next.

use crate::sync::{AtomicU32, AtomicU64, Backoff, Ordering};

const HELD: u32 = u32::MAX;

/// The first vacant slot's index plus 1, or 0; `HELD` while a thread has the list.
#[repr(align(128))]
pub struct FreeList(pub AtomicU32);

impl FreeList {
    /// Takes the list, until a new head is stored. That is one atomic operation where a mutex has two.
    #[inline(always)]
    fn hold(&self) -> u32 {
        let mut backoff = Backoff::default();
        loop {
            match self.0.swap(HELD, Ordering::Acquire) {
                HELD => backoff.wait(),
                head => return head,
            }
        }
    }

    pub fn seems_empty(&self) -> bool {
        self.0.load(Ordering::Relaxed) == 0
    }

    /// `link` is that slot's.
    #[inline(always)]
    pub fn push(&self, index: u32, link: &AtomicU64) {
        link.store(self.hold().into(), Ordering::Relaxed);
        self.0.store(index + 1, Ordering::Release);
    }

    #[inline(always)]
    pub fn pop<'a>(&self, link_of: impl FnOnce(u32) -> &'a AtomicU64) -> Option<u32> {
        let index = self.hold().checked_sub(1);
        let next = index.map_or(0, |index| link_of(index).load(Ordering::Relaxed) as u32);
        self.0.store(next, Ordering::Release);
        index
    }
}
