//! Sleeping on a word, where the system has no public call for it. The interface is that of `futex`.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use super::{Bell, process_id, uncancelled};

static BELLS: [Bell; 31] = [const { Bell::new() }; _];
/// The process that first used them.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// `None` in the child of a fork, which may have caught the bell locked.
fn bell_of(word: &AtomicU32) -> Option<&'static Bell> {
    let process = process_id();
    let owner =
        OWNER.compare_exchange(0, process, Ordering::SeqCst, Ordering::SeqCst).err().unwrap_or(process);
    (owner == process).then(|| &BELLS[word.as_ptr().addr() % BELLS.len()])
}

pub fn sleep_if_equal(word: &AtomicU32, value: u32, limit: Duration) {
    uncancelled(|| match bell_of(word) {
        Some(bell) => bell.sleep_if(|| word.load(Ordering::Relaxed) == value, limit),
        None => std::thread::sleep(Duration::from_micros(50)),
    });
}

pub fn wake_all(word: &AtomicU32) {
    if let Some(bell) = bell_of(word) {
        bell.ring(None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sleep_ends_by_its_limit_by_another_value_and_by_a_wake() {
        let (word, for_ever) = (AtomicU32::new(1), Duration::from_secs(1 << 20));
        sleep_if_equal(&word, 1, Duration::from_millis(1));
        sleep_if_equal(&word, 0, for_ever);
        std::thread::scope(|scope| {
            let sleeper = scope.spawn(|| sleep_if_equal(&word, 1, for_ever));
            std::thread::sleep(Duration::from_millis(20));
            assert!(!sleeper.is_finished());
            word.store(0, Ordering::Relaxed);
            wake_all(&word);
        });
    }
}
