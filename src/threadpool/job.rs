//! How the chunks of one parallel-for are shared among the threads that turn up for it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::platform::FloatMode;

const MAX_SHARES: usize = 64;

/// Each participant starts on its own contiguous share of the chunks, so that repeated calls find
/// their data in the same core's cache, and then helps with the others. Any one participant
/// finishes the whole job alone if no other turns up.
pub struct Job<'a> {
    chunk: &'a (dyn Fn(usize) + Sync),
    num_chunks: usize,
    num_shares: usize,
    /// How many chunks of each share have been claimed.
    claimed: [AtomicUsize; MAX_SHARES],
    panicked: AtomicBool,
    /// The caller's.
    float_mode: FloatMode,
}

impl<'a> Job<'a> {
    pub fn new(num_chunks: usize, num_participants: usize, chunk: &'a (dyn Fn(usize) + Sync)) -> Self {
        Self {
            chunk,
            num_chunks,
            num_shares: num_participants.min(MAX_SHARES),
            claimed: [const { AtomicUsize::new(0) }; _],
            panicked: AtomicBool::new(false),
            float_mode: FloatMode::current(),
        }
    }

    fn share_start(&self, share: usize) -> usize {
        share * (self.num_chunks / self.num_shares) + share.min(self.num_chunks % self.num_shares)
    }

    /// Runs chunks until none is unclaimed. Never unwinds, since C frames may be above it.
    pub fn participate(&self, participant: usize) {
        let own = participant % self.num_shares;
        let work =
            AssertUnwindSafe(|| (own..self.num_shares).chain(0..own).for_each(|share| self.drain(share)));
        if self.float_mode.during(|| catch_unwind(work)).is_err() {
            self.panicked.store(true, Ordering::Relaxed);
        }
    }

    fn drain(&self, share: usize) {
        let start = self.share_start(share);
        let len = self.share_start(share + 1) - start;
        let claimed = &self.claimed[share];
        while claimed.load(Ordering::Relaxed) < len {
            let position = claimed.fetch_add(1, Ordering::Relaxed);
            if position < len {
                (self.chunk)(start + position);
            }
        }
    }

    /// Passes a participant's panic on to the caller.
    pub fn finish(&self) {
        assert!(!self.panicked.load(Ordering::Relaxed), "a chunk of parallel work panicked");
    }
}
