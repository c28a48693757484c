//! The slots of one kind of object: where they are, and which of them are vacant.

use std::alloc::Layout;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicU32};

use super::free_list::FreeList;
use super::quarantine::Quarantine;
use super::slot::Slot;
use crate::fallible::OutOfMemory;
use crate::platform::thread_number;
use crate::sync::{AtomicU64, Ordering};

/// A handle has a pointer's bits. With 32, a slot's generations are few enough to be used up.
const IS_NARROW: bool = usize::BITS < 64;
pub const INDEX_BITS: u32 = if IS_NARROW { 18 } else { 26 };
/// The most live handles of one kind.
pub const MAX_HANDLES: usize = 1 << INDEX_BITS;
const PAGE_SLOTS: usize = 1024;
const NUM_SHARDS: usize = 64;
/// How many slots a shard takes at once when it runs dry.
const BATCH: u32 = 32;

/// Pages are never freed, so a stale handle always has a slot to be refused by. Nothing here takes a
/// lock, which a fork could leave held in the child.
pub struct Table<T> {
    pages: [AtomicPtr<Slot<T>>; MAX_HANDLES / PAGE_SLOTS],
    /// Each thread uses one, so threads seldom meet on it.
    shards: [FreeList; NUM_SHARDS],
    num_used: AtomicU32,
    quarantine: Quarantine,
}

pub enum Exhausted {
    Memory(OutOfMemory),
    Handles,
}

impl<T> Table<T> {
    #[expect(clippy::new_without_default, reason = "a table is only ever a static")]
    pub const fn new() -> Self {
        Self {
            pages: [const { AtomicPtr::new(null_mut()) }; _],
            shards: [const { FreeList(AtomicU64::new(0)) }; _],
            num_used: AtomicU32::new(0),
            quarantine: Quarantine::new(),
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
        let shard = &self.shards[thread_number() % NUM_SHARDS];
        self.pop(shard).map_or_else(|| self.refill(shard), Ok)
    }

    #[inline]
    pub(super) fn give_back(&self, index: u32) {
        self.push(&self.shards[thread_number() % NUM_SHARDS], index);
    }

    /// Takes back a deleted object's slot. If its generations are used up it is never reused, so that
    /// no handle is issued twice; or on 32 bits, not for a long time.
    #[inline(always)]
    pub(super) fn recycle(&self, index: u32, is_used_up: bool) {
        if IS_NARROW {
            let (resting, rested) = self.quarantine.count_deletion();
            while let Some(index) = rested.and_then(|rested| self.pop(rested)) {
                self.give_back(index);
            }
            if is_used_up {
                self.push(resting, index);
            }
        }
        if !is_used_up {
            self.give_back(index);
        }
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
        loop {
            let first = self.num_used.load(Ordering::Relaxed);
            self.make_page(first as usize / PAGE_SLOTS)?;
            if self
                .num_used
                .compare_exchange(first, first + BATCH, Ordering::Relaxed, Ordering::Relaxed)
                .is_ok()
            {
                return Ok(first);
            }
        }
    }

    fn make_page(&self, number: usize) -> Result<(), Exhausted> {
        let page = self.pages.get(number).ok_or(Exhausted::Handles)?;
        if !page.load(Ordering::Acquire).is_null() {
            return Ok(());
        }
        let layout = Layout::new::<[Slot<T>; PAGE_SLOTS]>();
        // SAFETY: the layout is not empty, and zeroed slots are valid and vacant.
        let slots = unsafe { std::alloc::alloc_zeroed(layout) };
        if slots.is_null() {
            return Err(Exhausted::Memory(OutOfMemory { size: layout.size() }));
        }
        if page.compare_exchange(null_mut(), slots.cast(), Ordering::AcqRel, Ordering::Acquire).is_err() {
            // SAFETY: another thread's page won, so nothing has seen this one.
            unsafe { std::alloc::dealloc(slots, layout) };
        }
        Ok(())
    }
}
