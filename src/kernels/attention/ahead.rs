//! Prefetching the rows of a cache that are needed next, in the order in which they lie.
//!
//! Memory is fastest when the keys and the values are two steady streams, so both of the next block's are fetched
//! all through this one. In a cache of `[tokens, heads, width]`, that takes a token's heads together. The addresses
//! are listed between the loops, which have no registers to spare for finding them.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::{Entry, Operand, Problem};
use crate::kernels::movement::{CACHE_LINE, prefetch_far};

/// The bytes that one address stands for.
pub const PAIR: usize = 2 * CACHE_LINE;
/// The most addresses that are listed at once.
pub const MAX_PAIRS: usize = 128;
/// Rows that touch are looked for this many at a time, as pages hold them.
const PAGE: usize = 16;

/// A place in a list of spans.
struct Stream<'a> {
    next: *const u8,
    end: *const u8,
    entry: &'a Entry,
    /// The first key and the end, and the key of the next span.
    keys: [usize; 2],
    key: usize,
    /// Row 0 of the first head, and how many heads after it the next span is, of how many.
    start: *const u8,
    head: u8,
    last_head: u8,
    is_worthwhile: bool,
    head_stride: usize,
    row_stride: usize,
    span: usize,
}

impl<'a> Stream<'a> {
    #[inline(always)]
    fn new(entry: &'a Entry, operand: &Operand, width: usize, heads: Range<usize>) -> Self {
        let elements = &operand.elements;
        let mut span = match operand.scales {
            Some(_) if operand.run_stride != 0 => width / operand.run_width * operand.run_stride,
            _ => width * elements.column,
        };
        let mut last_head = heads.len() - 1;
        if elements.head <= span {
            (span, last_head) = (span + last_head * elements.head, 0);
        }
        let is_worthwhile = operand.is_packed() && operand.run_stride <= 2 * operand.run_width.min(width);
        let (start, head_stride, row_stride) = (elements.at(heads.start, 0, 0), elements.head, elements.row);
        let (keys, last_head) = ([0; 2], last_head as u8);
        Self {
            next: start,
            end: start,
            entry,
            keys,
            key: 0,
            start,
            head: 0,
            last_head,
            is_worthwhile,
            head_stride,
            row_stride,
            span,
        }
    }

    fn restart(&mut self, keys: Range<usize>) {
        let end = if self.is_worthwhile { keys.end.min(self.entry.length) } else { 0 };
        (self.keys, self.key, self.end) = ([keys.start, end], keys.start, self.next);
        self.head = if keys.start < end { 0 } else { self.last_head };
    }

    #[inline(always)]
    fn start_span(&mut self) -> bool {
        if self.key >= self.keys[1] {
            if self.head == self.last_head {
                return false;
            }
            (self.key, self.head) = (self.keys[0], self.head + 1);
        }
        let last = (self.key + PAGE).min(self.keys[1]) - 1;
        // SAFETY: both keys are below the length.
        let (row, last_row) = unsafe { (self.entry.cache_row(self.key), self.entry.cache_row(last)) };
        let count = if self.row_stride <= self.span && last_row == row + (last - self.key) {
            last + 1 - self.key
        } else {
            1
        };
        let start =
            self.start.wrapping_add(usize::from(self.head) * self.head_stride + row * self.row_stride);
        self.next = start.wrapping_sub(start.addr() % CACHE_LINE);
        self.end = start.wrapping_add((count - 1) * self.row_stride + self.span);
        self.key += count;
        true
    }

    /// Gives `visit` the next pairs of lines with their numbers, up to `count`, and returns how many there were.
    #[inline(always)]
    fn take(&mut self, count: usize, mut visit: impl FnMut(usize, *const u8)) -> usize {
        let mut done = 0;
        while done < count && (self.next < self.end || self.start_span()) {
            let (mut next, end) =
                (self.next, count.min(done + (self.end.addr() - self.next.addr()).div_ceil(PAIR)));
            while done < end {
                visit(done, next);
                (next, done) = (next.wrapping_add(PAIR), done + 1);
            }
            self.next = next;
        }
        done
    }
}

#[inline(always)]
pub fn fetch_pair(lines: *const u8) {
    prefetch_far(lines);
    prefetch_far(lines.wrapping_add(CACHE_LINE));
}

pub struct Ahead<'a> {
    streams: [Stream<'a>; 2],
    /// The keys' addresses and the values' in turn, of which the first `used` have been given out.
    list: *mut *const u8,
    used: usize,
}

impl<'a> Ahead<'a> {
    /// Only `take` uses the list.
    #[inline(always)]
    pub fn new(problem: &Problem, entry: &'a Entry, heads: Range<usize>, list: *mut *const u8) -> Self {
        let key = Stream::new(entry, &entry.key, problem.width, heads.clone());
        let streams = [key, Stream::new(entry, &entry.value, problem.value_width, heads)];
        Self { streams, list, used: MAX_PAIRS }
    }

    pub fn restart(&mut self, keys: Range<usize>) {
        self.streams.iter_mut().for_each(|stream| stream.restart(keys.clone()));
        self.used = MAX_PAIRS;
    }

    /// The next `count` addresses, for a loop to spread over its arithmetic. The count is even, and at most `MAX_PAIRS`.
    ///
    /// # Safety
    /// The list has room for `MAX_PAIRS`, and nothing else writes it.
    #[inline(always)]
    pub unsafe fn take(&mut self, count: usize) -> *const *const u8 {
        if self.used + count > MAX_PAIRS {
            // SAFETY: the caller's promise.
            self.refill(unsafe { &mut *self.list.cast() });
        }
        self.used += count;
        self.list.wrapping_add(self.used - count)
    }

    /// A stream that has ended gives lines that are in the cache.
    #[inline(never)]
    fn refill(&mut self, list: &mut [MaybeUninit<*const u8>; MAX_PAIRS]) {
        let (kept, idle) = (MAX_PAIRS - self.used, list.as_ptr().cast());
        list.copy_within(self.used.., 0);
        let (turns, _) = list[kept..].as_chunks_mut::<2>();
        for (side, stream) in self.streams.iter_mut().enumerate() {
            let count = stream.take(turns.len(), |turn, lines| turns[turn][side] = MaybeUninit::new(lines));
            turns[count..].iter_mut().for_each(|turn| turn[side] = MaybeUninit::new(idle));
        }
        self.used = 0;
    }

    /// For code between the loops.
    #[inline(never)]
    pub fn fetch(&mut self, bytes: usize) {
        for stream in &mut self.streams {
            stream.take(bytes.div_ceil(2 * PAIR), |_, lines| fetch_pair(lines));
        }
    }
}
