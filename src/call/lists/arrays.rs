//! A table's rows, addresses and pins, in one block that stays on the stack while it is short.
//!
//! `malloc` keeps about twice its largest recent block. As three blocks these would pass that, go
//! back to the system after every call, and cost a long list as much in page faults as in work.

use std::mem::MaybeUninit;

use smallvec::SmallVec;

use super::table::Row;
use crate::fallible::OutOfMemory;
use crate::fallible::reserve;
use crate::kernels::movement::prefetch;
use crate::storage::{Pin, State};

/// Room for an address or a pin on any target, and as aligned as a row.
type Word = MaybeUninit<u64>;
const ROW_WORDS: usize = size_of::<Row>().div_ceil(size_of::<Word>());
const _: () = assert!(align_of::<Row>() <= align_of::<Word>() && size_of::<Pin>() <= size_of::<Word>());

/// Invariant: the capacity of `words` has room for `max_rows` rows, then `max_cells` addresses, then
/// `max_cells` pins; and of each, as many as its count says are written.
#[derive(Default)]
pub struct Arrays {
    words: SmallVec<[Word; 16 * ROW_WORDS + 2 * 48]>,
    max_rows: usize,
    max_cells: usize,
    num_rows: usize,
    num_addresses: usize,
    num_pins: usize,
}

impl Arrays {
    /// For empty arrays.
    #[inline]
    pub fn reserve(&mut self, max_rows: usize, max_cells: usize) -> Result<(), OutOfMemory> {
        assert!(self.num_rows | self.num_addresses | self.num_pins == 0);
        reserve(&mut self.words, max_rows * ROW_WORDS + 2 * max_cells)?;
        (self.max_rows, self.max_cells) = (max_rows, max_cells);
        Ok(())
    }

    #[inline(always)]
    fn starts(&self, block: *mut Word) -> (*mut Row, *mut *mut u8, *mut Pin) {
        let addresses = block.wrapping_add(self.max_rows * ROW_WORDS);
        (block.cast(), addresses.cast(), addresses.wrapping_add(self.max_cells).cast())
    }

    #[inline(always)]
    pub fn rows(&self) -> &[Row] {
        // SAFETY: the invariant.
        unsafe { std::slice::from_raw_parts(self.words.as_ptr().cast(), self.num_rows) }
    }

    /// Row by row, the address of each column's first element.
    #[inline(always)]
    pub fn addresses(&self) -> &[*mut u8] {
        // SAFETY: the invariant.
        unsafe {
            std::slice::from_raw_parts(self.starts(self.words.as_ptr().cast_mut()).1, self.num_addresses)
        }
    }

    pub fn addresses_mut(&mut self) -> &mut [*mut u8] {
        let block = self.words.as_mut_ptr();
        // SAFETY: the invariant.
        unsafe { std::slice::from_raw_parts_mut(self.starts(block).1, self.num_addresses) }
    }

    /// For the rows, the addresses and the pins.
    #[inline(always)]
    pub fn appenders(&mut self) -> (Appender<'_, Row>, Appender<'_, *mut u8>, Appender<'_, Pin>) {
        let block = self.words.as_mut_ptr();
        let (rows, addresses, pins) = self.starts(block);
        (
            Appender { start: rows, len: self.num_rows, capacity: self.max_rows, count: &mut self.num_rows },
            Appender {
                start: addresses,
                len: self.num_addresses,
                capacity: self.max_cells,
                count: &mut self.num_addresses,
            },
            Appender { start: pins, len: self.num_pins, capacity: self.max_cells, count: &mut self.num_pins },
        )
    }
}

impl Drop for Arrays {
    /// Unpins from the end, where the cache is warmest, and ahead of the atomic operations.
    fn drop(&mut self) {
        const AHEAD: usize = 16;
        let block = self.words.as_mut_ptr();
        let pins = self.starts(block).2;
        for index in (0..self.num_pins).rev() {
            // SAFETY: by the invariant these are pins, and each is dropped once, after every look at it.
            unsafe {
                if index >= AHEAD {
                    prefetch(std::ptr::from_ref::<State>(&*pins.add(index - AHEAD)).cast());
                }
                drop(pins.add(index).read());
            }
        }
    }
}

/// Adds items to one of the arrays, keeping its place in registers until it is dropped.
pub struct Appender<'a, T> {
    start: *mut T,
    len: usize,
    capacity: usize,
    count: &'a mut usize,
}

impl<T> Appender<'_, T> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) {
        assert!(self.len < self.capacity);
        // SAFETY: the place is within the array's room, and holds no item.
        unsafe { self.start.add(self.len).write(item) };
        self.len += 1;
    }
}

impl<T> Drop for Appender<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        *self.count = self.len;
    }
}
