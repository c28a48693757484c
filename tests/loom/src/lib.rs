//! Runs the library's own slot lock, waiters, free list and pin count through every interleaving that loom can make.
//!
//! The data that they guard is in loom's cells, which fail on any access that is not ordered.
#![cfg(test)]

/// Stands in for the library's module of this name.
mod sync {
    pub use loom::sync::atomic::{AtomicU64, Ordering};

    pub use crate::waiters::Waiters;
}

// What `waiters` takes from the module above it. The light fence is a real one here, and no sleep has a
// limit, so loom reports any other way to miss a wake as a deadlock.
const SPINS: u32 = 1;

loom::lazy_static! {
    static ref BELL: (Mutex<()>, Condvar) = Default::default();
}

fn light_fence() {
    fence(Ordering::SeqCst);
}

fn sleep_if_equal(word: &AtomicU32, value: u32, _limit: std::time::Duration) {
    let held = BELL.0.lock().unwrap();
    if word.load(Ordering::Relaxed) == value {
        drop(BELL.1.wait(held));
    }
}

fn wake_all(_word: &AtomicU32) {
    let _held = BELL.0.lock().unwrap();
    BELL.1.notify_all();
}

#[path = "../../../src/handle/free_list.rs"]
#[allow(dead_code)]
mod free_list;
#[path = "../../../src/handle/slot.rs"]
#[allow(dead_code)]
mod slot;
#[path = "../../../src/storage/usage.rs"]
#[allow(dead_code)]
mod usage;
#[path = "../../../src/sync/waiters.rs"]
mod waiters;

use free_list::FreeList;
use loom::cell::Cell;
use loom::sync::atomic::{AtomicU32, Ordering, fence};
use loom::sync::{Arc, Condvar, Mutex};
use loom::thread;
use slot::Slot;
use usage::Usage;

const KEY: u64 = 1 << 30 | 4;
const NEXT_KEY: u64 = 2 << 30 | 4;

/// Runs both on shared state, at once, and returns their results and the state.
fn race<S: 'static, A: 'static, B>(state: S, a: fn(&S) -> A, b: fn(&S) -> B) -> (A, B, Arc<S>) {
    let state = Arc::new(state);
    let other = state.clone();
    let thread = thread::spawn(move || a(&other));
    let b = b(&state);
    (thread.join().unwrap(), b, state)
}

fn filled_slot() -> Slot<Cell<u32>> {
    let slot = Slot::<Cell<u32>>::vacant();
    // SAFETY: the slot is vacant and not yet shared.
    unsafe { slot.fill(KEY, |place| place.write(Cell::new(0))) };
    slot
}

fn increment(slot: &Slot<Cell<u32>>) -> bool {
    let Some(mut guard) = slot.lock(KEY) else { return false };
    let object = guard.modify();
    object.set(object.get() + 1);
    true
}

/// Returns the last value. It writes too, as an object's drop does.
fn delete(slot: &Slot<Cell<u32>>) -> u32 {
    let object = slot.lock(KEY).unwrap();
    let last_value = object.replace(1);
    object.vacate();
    last_value
}

#[test]
fn the_lock_orders_modifications() {
    loom::model(|| {
        let (.., slot) = race(filled_slot(), increment, increment);
        assert_eq!(slot.lock(KEY).unwrap().get(), 2);
    });
}

/// With three, one waits for another's claim. Two preemptions are enough to get there.
#[test]
fn every_waiter_is_woken_even_if_the_object_is_deleted() {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(|| {
        let slot = Arc::new(filled_slot());
        let held = slot.lock(KEY).unwrap();
        let waiters = [slot.clone(), slot.clone()].map(|slot| thread::spawn(move || increment(&slot)));
        drop(held);
        let count = delete(&slot);
        assert_eq!(waiters.map(|waiter| u32::from(waiter.join().unwrap())).iter().sum::<u32>(), count);
    });
}

#[test]
fn a_revision_ends_with_a_modification_or_a_deletion() {
    loom::model(|| {
        let slot = filled_slot();
        let first = slot.lock(KEY).unwrap().revision();
        assert!(slot.lock(KEY).is_some() && first.is_current());
        increment(&slot);
        let second = slot.lock(KEY).unwrap().revision();
        assert!(!first.is_current() && second.is_current());
        slot.lock(KEY).unwrap().vacate();
        assert!(!second.is_current());
    });
}

#[test]
fn of_two_deletions_one_succeeds() {
    let delete = |slot: &Slot<Cell<u32>>| slot.lock(KEY).map(|object| object.vacate()).is_some();
    loom::model(move || {
        let (a, b, slot) = race(filled_slot(), delete, delete);
        assert!(a != b && !slot.holds(KEY));
    });
}

#[test]
fn a_stale_key_never_reaches_the_slots_next_object() {
    let reuse = |slot: &Slot<Cell<u32>>| {
        let last_value = delete(slot);
        // SAFETY: the slot was just vacated, and no other thread fills it.
        unsafe { slot.fill(NEXT_KEY, |place| place.write(Cell::new(100))) };
        last_value
    };
    loom::model(move || {
        let (incremented, last_value, slot) = race(filled_slot(), increment, reuse);
        assert_eq!(last_value, incremented.into());
        assert_eq!(slot.lock(NEXT_KEY).unwrap().get(), 100);
    });
}

/// Two slots, of which the first is filled and the second is in the list.
struct Table(FreeList, [Slot<Cell<u32>>; 2]);

impl Table {
    fn new() -> Self {
        let table = Self(FreeList(0.into()), [filled_slot(), Slot::vacant()]);
        table.0.push(1, &table.1[1].link);
        table
    }

    fn pop(&self) -> Option<u32> {
        self.0.pop(|index| &self.1[index as usize].link)
    }

    fn delete_first(&self) {
        delete(&self.1[0]);
        self.0.push(0, &self.1[0].link);
    }
}

#[test]
fn a_vacant_slot_goes_to_one_thread() {
    loom::model(|| {
        let table = Table::new();
        table.delete_first();
        let (a, b, table) = race(table, Table::pop, Table::pop);
        assert_eq!([a.min(b), a.max(b), table.pop()], [Some(0), Some(1), None]);
    });
}

#[test]
fn a_slot_that_is_given_back_is_not_lost_and_is_seen_vacant_with_its_last_key() {
    let take = |table: &Table| {
        let index = table.pop().unwrap();
        assert_eq!(table.1[index as usize].last_key(), [KEY & !slot::TAG_MASK, 0][index as usize]);
        index
    };
    loom::model(move || {
        let (taken, (), table) = race(Table::new(), take, Table::delete_first);
        assert_eq!([table.pop(), table.pop()], [Some(1 - taken), None]);
    });
}

#[test]
fn a_slot_that_comes_first_again_is_not_taken_with_its_old_link() {
    let take_both_and_return_one = |table: &Table| {
        let (first, second) = (table.pop().unwrap(), table.pop());
        table.0.push(first, &table.1[first as usize].link);
        second
    };
    loom::model(move || {
        let table = Table::new();
        table.delete_first();
        let (a, b, table) = race(table, Table::pop, take_both_and_return_one);
        let mut taken: Vec<u32> = [a, b, table.pop(), table.pop()].into_iter().flatten().collect();
        taken.sort();
        assert_eq!(taken, [0, 1]);
    });
}

/// A storage's count, a stand-in for its bytes, and its block's lock.
type Storage = (Usage, Cell<u32>, Mutex<()>);

fn storage() -> Storage {
    (Usage::one_reference(), Cell::new(0), Mutex::new(()))
}

#[test]
fn bytes_never_move_under_a_pin() {
    let read = |(usage, bytes, block): &Storage| {
        usage.add_pin(|| drop(block.lock()));
        let seen = bytes.get();
        assert!(!usage.drop_pin());
        seen
    };
    let grow = |(usage, bytes, block): &Storage| {
        let _block = block.lock();
        usage.begin_move().map(|_moving| bytes.set(1)).is_some()
    };
    loom::model(move || {
        let (seen, moved, storage) = race(storage(), read, grow);
        assert!(moved || seen == 0);
        assert!(storage.0.begin_move().is_some());
    });
}

#[test]
fn the_last_of_a_reference_and_a_pin_frees_the_storage_after_the_other_is_done() {
    fn use_and_let_go((usage, bytes, _): &Storage, let_go: fn(&Usage) -> bool) -> bool {
        bytes.get();
        let is_last = let_go(usage);
        if is_last {
            bytes.set(1);
        }
        is_last
    }
    loom::model(|| {
        let storage = storage();
        storage.0.add_reference();
        assert!(storage.0.add_pin(|| unreachable!()) && !storage.0.drop_reference());
        let (a, b, _) = race(
            storage,
            |it| use_and_let_go(it, Usage::drop_pin),
            |it| use_and_let_go(it, Usage::drop_reference),
        );
        assert!(a != b);
    });
}
