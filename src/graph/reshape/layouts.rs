//! The layouts of a runtime's values. Most values share one with others, and a layout has room for every
//! dim, so sharing keeps a large graph small and its reshape in the cache.

use crate::error::Result;
use crate::fallible::{OutOfMemory, try_with_capacity};
use crate::shape::{Layout, LayoutRef, Shape};

/// A position among the layouts.
pub type Key = u32;

/// For a value without a shape. It reads as a scalar's layout.
pub const NO_LAYOUT: Key = 0;

const NUM_RECENT: usize = 256;

struct Entry {
    num_users: u32,
    /// Made by `contiguous`, so its shape says everything.
    is_standard: bool,
    layout: Layout,
}

pub struct Layouts {
    /// There is room for the most that can be in use, which is touched only as far as they are.
    entries: Vec<Entry>,
    unused: Vec<Key>,
    /// By hash. One that has been displaced is merely stored again.
    recent: [Key; NUM_RECENT],
}

#[inline]
fn bucket<'a>(numbers: impl Iterator<Item = &'a i64>) -> usize {
    let hash = numbers.fold(1u64, |hash, &number| (hash ^ number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    (hash >> 56) as usize % NUM_RECENT
}

impl Layouts {
    /// Starts with `num_values` users of `NO_LAYOUT`. Each value may use two layouts at once.
    pub fn new(num_values: usize) -> Result<Self, OutOfMemory> {
        let mut entries = try_with_capacity(1 + 2 * num_values)?;
        entries.push(Entry { num_users: 1 + num_values as u32, is_standard: false, layout: Layout::SCALAR });
        Ok(Self { entries, unused: try_with_capacity(2 * num_values)?, recent: [NO_LAYOUT; _] })
    }

    #[inline]
    pub fn get(&self, key: Key) -> &Layout {
        &self.entries[key as usize].layout
    }

    /// The key of the shape's plain layout: `likely` if that is one. A new key must be retained at once.
    #[inline]
    pub fn contiguous(&mut self, shape: &Shape, likely: Key) -> Key {
        let matches = |entry: &Entry| entry.is_standard && entry.layout.shape() == shape;
        self.find_or_add(
            likely,
            matches,
            || bucket(shape.dims().iter()),
            LayoutRef::contiguous(shape.borrowed()),
            true,
        )
    }

    /// As `contiguous`, for any layout.
    pub fn any(&mut self, layout: &Layout, likely: Key) -> Key {
        let hash = || bucket(layout.dims().iter().chain(layout.strides()).chain(&[layout.offset()]));
        self.find_or_add(likely, |entry| entry.layout == *layout, hash, layout.borrowed(), false)
    }

    #[inline(always)]
    fn find_or_add(
        &mut self,
        likely: Key,
        matches: impl Fn(&Entry) -> bool,
        bucket: impl FnOnce() -> usize,
        layout: LayoutRef,
        is_standard: bool,
    ) -> Key {
        let serves = |key: Key| {
            let entry = &self.entries[key as usize];
            key != NO_LAYOUT && entry.num_users > 0 && matches(entry)
        };
        if serves(likely) {
            return likely;
        }
        let bucket = bucket();
        if !serves(self.recent[bucket]) {
            let key = self.unused.pop().unwrap_or_else(|| self.add_entry());
            let entry = &mut self.entries[key as usize];
            entry.is_standard = is_standard;
            entry.layout.assign(layout);
            self.recent[bucket] = key;
        }
        self.recent[bucket]
    }

    #[cold]
    fn add_entry(&mut self) -> Key {
        debug_assert!(self.entries.len() < self.entries.capacity());
        self.entries.push(Entry { num_users: 0, is_standard: false, layout: Layout::SCALAR });
        self.entries.len() as Key - 1
    }

    #[inline]
    pub fn retain(&mut self, key: Key) {
        self.entries[key as usize].num_users += 1;
    }

    #[inline]
    pub fn release(&mut self, key: Key) {
        let entry = &mut self.entries[key as usize];
        entry.num_users -= 1;
        if entry.num_users == 0 {
            self.unused.push(key);
        }
    }
}
