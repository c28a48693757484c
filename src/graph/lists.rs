//! Collections over a graph's values or nodes that take their memory once.

use crate::error::Result;
use crate::fallible::{OutOfMemory, try_filled};

/// A list of numbers for each key.
pub struct Lists {
    /// Where each key's list starts, and then where the last ends.
    starts: Vec<u32>,
    items: Vec<u32>,
}

impl Lists {
    /// `pairs` has keys with their items, whose order is kept.
    pub fn new(num_keys: usize, pairs: &[(u32, u32)]) -> Result<Self, OutOfMemory> {
        let (mut starts, mut items) = (try_filled(0, num_keys + 1)?, try_filled(0, pairs.len())?);
        pairs.iter().for_each(|&(key, _)| starts[key as usize] += 1);
        (0..num_keys).for_each(|key| starts[key + 1] += starts[key]);
        for &(key, item) in pairs.iter().rev() {
            starts[key as usize] -= 1;
            items[starts[key as usize] as usize] = item;
        }
        Ok(Self { starts, items })
    }

    #[inline]
    pub fn of(&self, key: u32) -> &[u32] {
        &self.items[self.starts[key as usize] as usize..self.starts[key as usize + 1] as usize]
    }
}

/// A set of positions, which are taken from it in rising order.
pub struct Worklist {
    len: usize,
    words: Vec<u64>,
    /// All words outside `first..end` are zero.
    first: usize,
    end: usize,
}

impl Worklist {
    /// Empty, for positions below `len`.
    pub fn new(len: usize) -> Result<Self, OutOfMemory> {
        Ok(Self { len, words: try_filled(0, len.div_ceil(64))?, first: usize::MAX, end: 0 })
    }

    #[inline]
    pub fn add(&mut self, position: u32) {
        let word = position as usize / 64;
        self.words[word] |= 1 << (position % 64);
        (self.first, self.end) = (self.first.min(word), self.end.max(word + 1));
    }

    pub fn remove(&mut self, position: u32) {
        self.words[position as usize / 64] &= !(1 << (position % 64));
    }

    #[inline]
    pub fn add_those_of(&mut self, other: &Self) {
        (other.first..other.end).for_each(|word| self.words[word] |= other.words[word]);
        (self.first, self.end) = (self.first.min(other.first), self.end.max(other.end));
    }

    #[cold]
    pub fn add_all(&mut self) {
        (0..self.len as u32).for_each(|position| self.add(position));
    }

    #[inline]
    pub fn take_first(&mut self) -> Option<u32> {
        while self.first < self.end {
            let word = &mut self.words[self.first];
            if *word != 0 {
                let bit = word.trailing_zeros();
                *word &= *word - 1;
                return Some(self.first as u32 * 64 + bit);
            }
            self.first += 1;
        }
        (self.first, self.end) = (usize::MAX, 0);
        None
    }
}
