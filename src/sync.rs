//! The primitives of the lock-free code, in one place so that a model checker can replace them.

pub use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

/// Waits for another thread that is expected to be quick, without starving it when it is not.
#[derive(Default)]
pub struct Backoff {
    rounds: u32,
}

impl Backoff {
    #[cold]
    pub fn wait(&mut self) {
        match self.rounds {
            0..8 => (0..1 << self.rounds).for_each(|_| std::hint::spin_loop()),
            8..256 => std::thread::yield_now(),
            // Yielding never runs a thread of lower priority; sleeping does.
            _ => std::thread::sleep(Duration::from_micros(50)),
        }
        self.rounds = self.rounds.saturating_add(1);
    }
}
