//! The slots of one kind of object: where they are, and which of them are vacant.

use std::alloc::Layout;
use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::free_list::FreeList;
use super::slot::Slot;
use crate::fallible::OutOfMemory;
use crate::sync::{AtomicU32, Mutex, Ordering};

pub const INDEX_BITS: u32 = 26;
/// The most live handles of one kind.
pub const MAX_HANDLES: usize = 1 << INDEX_BITS;
const PAGE_SLOTS: usize = 1024;
const NUM_SHARDS: usize = 64;
/// How many slots a shard takes at once when it runs dry.
const BATCH: u32 = 32;

/// Pages are never freed, so a stale handle always has a slot to be refused by.
pub struct Table<T> {
    pages: [AtomicPtr<Slot<T>>; MAX_HANDLES / PAGE_SLOTS],
    /// Each thread uses one, so threads seldom meet on it.
    shards: [FreeList; NUM_SHARDS],
    num_used: Mutex<u32>,
}

pub enum Exhausted {
    Memory(OutOfMemory),
    Handles,
}

fn this_threads_shard() -> usize {
    static NUM_THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static NUMBER: Cell<usize> = const { Cell::new(0) });
    NUMBER.with(|number| {
        if number.get() == 0 {
            number.set(NUM_THREADS.fetch_add(1, Ordering::Relaxed) + 1);
        }
        number.get() % NUM_SHARDS
    })
}

impl<T> Table<T> {
    #[expect(clippy::new_without_default, reason = "a table is only ever a static")]
    pub const fn new() -> Self {
        Self {
            pages: [const { AtomicPtr::new(null_mut()) }; _],
            shards: [const { FreeList(AtomicU32::new(0)) }; _],
            num_used: Mutex::new(0),
        }
    }

    #[inline]
    pub(super) fn slot(&self, index: u32) -> Option<&Slot<T>> {
        let page = self.pages.get(index as usize / PAGE_SLOTS)?.load(Ordering::Acquire);
        // SAFETY: a page that is not null has `PAGE_SLOTS` slots, and is never freed.
        (!page.is_null()).then(|| unsafe { &*page.add(index as usize % PAGE_SLOTS) })
    }

    #[inline]
    pub(super) fn used_slot(&self, index: u32) -> &Slot<T> {
        self.slot(index).expect("a slot that was handed out has a page")
    }

    /// The index of a vacant slot that no other caller gets until it is given back.
    #[inline(always)]
    pub(super) fn take_vacant(&self) -> Result<u32, Exhausted> {
        let shard = &self.shards[this_threads_shard()];
        self.pop(shard).map_or_else(|| self.refill(shard), Ok)
    }

    #[inline]
    pub(super) fn give_back(&self, index: u32) {
        self.push(&self.shards[this_threads_shard()], index);
    }

    #[inline]
    fn push(&self, shard: &FreeList, index: u32) {
        shard.push(index, &self.used_slot(index).link);
    }

    #[inline(always)]
    fn pop(&self, shard: &FreeList) -> Option<u32> {
        shard.pop(|index| &self.used_slot(index).link)
    }

    /// Takes from other shards before it uses new slots, so that memory stays flat when one thread
    /// creates what another deletes.
    #[cold]
    fn refill(&self, shard: &FreeList) -> Result<u32, Exhausted> {
        for other in self.shards.iter().filter(|other| !other.seems_empty()) {
            if let Some(taken) = self.pop(other) {
                (1..BATCH).map_while(|_| self.pop(other)).for_each(|index| self.push(shard, index));
                return Ok(taken);
            }
        }
        let first = self.use_new_batch()?;
        (first + 1..first + BATCH).rev().for_each(|index| self.push(shard, index));
        Ok(first)
    }

    fn use_new_batch(&self) -> Result<u32, Exhausted> {
        let mut num_used = self.num_used.lock();
        let first = *num_used;
        let page = self.pages.get(first as usize / PAGE_SLOTS).ok_or(Exhausted::Handles)?;
        if page.load(Ordering::Relaxed).is_null() {
            let layout = Layout::new::<[Slot<T>; PAGE_SLOTS]>();
            // SAFETY: the layout is not empty, and zeroed slots are valid and vacant.
            let slots = unsafe { std::alloc::alloc_zeroed(layout) };
            if slots.is_null() {
                return Err(Exhausted::Memory(OutOfMemory { size: layout.size() }));
            }
            page.store(slots.cast(), Ordering::Release);
        }
        *num_used += BATCH;
        Ok(first)
    }
}
