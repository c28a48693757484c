//! How a thread waits for another: it looks a few times, claims the next turn, and sleeps.

use std::time::Duration;

use super::{AtomicU32, Ordering, SPINS, fence, light_fence, sleep_if_equal, wake_all};

/// One waiter has the next turn, and every other thread leaves the lock to it. Without this, a thread
/// that locks in a loop would have the lock again before a sleeper has woken.
const CLAIMED: u32 = 1;
/// A wake clears this by carrying it into the bits above. So a thread that is about to sleep sees a new
/// value, even if another has set the bit again.
const SLEEPING: u32 = 2;

/// The first sleep is short, because it is the one that `wake` may miss.
const FIRST_SLEEP: Duration = Duration::from_micros(200);
const LATER_SLEEP: Duration = Duration::from_millis(20);

/// The threads that wait for one lock or event, which has a word of its own. All zeros is none.
#[derive(Default)]
pub struct Waiters(pub AtomicU32);

impl Waiters {
    /// If so, only `take_turn` may take the lock.
    #[inline(always)]
    pub fn is_turn_claimed(&self) -> bool {
        self.0.load(Ordering::Relaxed) & CLAIMED != 0
    }

    /// Follows the store that ends a wait.
    ///
    /// A real fence here would double the cost of every lock. Without one, the processor may load before
    /// its store is seen, and miss a thread that falls asleep in those nanoseconds. So no sleep is endless.
    #[inline(always)]
    pub fn wake(&self) {
        light_fence();
        if self.0.load(Ordering::Relaxed) & SLEEPING != 0 {
            self.wake_sleepers();
        }
    }

    #[cold]
    #[inline(never)]
    fn wake_sleepers(&self) {
        let carry = |word: u32| (word & SLEEPING != 0).then(|| word.wrapping_add(SLEEPING));
        if self.0.fetch_update(Ordering::SeqCst, Ordering::Relaxed, carry).is_ok() {
            wake_all(&self.0);
        }
    }

    /// Drops a claim that a fork may have left without its thread.
    #[inline(always)]
    pub fn forget_claim(&self) {
        if self.is_turn_claimed() {
            self.0.fetch_and(!CLAIMED, Ordering::Relaxed);
            self.wake();
        }
    }

    /// Returns once `take` has returned true. The caller calls `wake` later, as unlocking does.
    #[cold]
    #[inline(never)]
    pub fn take_turn(&self, take: &mut dyn FnMut() -> bool) {
        if spin_until(|| !self.is_turn_claimed() && take()) {
            return;
        }
        self.sleep_until(&mut || self.0.fetch_or(CLAIMED, Ordering::Relaxed) & CLAIMED == 0);
        self.sleep_until(take);
        self.0.fetch_and(!CLAIMED, Ordering::Relaxed);
    }

    /// Returns once `is_over` has returned true.
    #[cold]
    #[inline(never)]
    pub fn sleep_until(&self, is_over: &mut dyn FnMut() -> bool) {
        let mut limit = FIRST_SLEEP;
        while !spin_until(&mut *is_over) {
            let before = self.0.fetch_or(SLEEPING, Ordering::Relaxed);
            fence(Ordering::SeqCst);
            if is_over() {
                return;
            }
            let limit = std::mem::replace(&mut limit, LATER_SLEEP);
            sleep_if_equal(&self.0, before | SLEEPING, limit);
        }
    }
}

fn spin_until(mut is_over: impl FnMut() -> bool) -> bool {
    (0..SPINS).any(|round| {
        (1..1 << round).for_each(|_| std::hint::spin_loop());
        is_over()
    })
}
