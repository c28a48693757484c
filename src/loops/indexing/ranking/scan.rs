//! Ranks one row at a time.
//!
//! A row is scanned once. Elements that beat the k-th best so far are collected, and whenever there are
//! twice k, the worse half is dropped. So the scan is linear on any input, and only k items are sorted.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice;

use super::{BLOCK, MAX_K_ON_STACK, Ranking, Rows, SORT_COST};
use crate::array::ArrayMut;
use crate::datatype::{Category, Datatype};
use crate::kernels::indexing::ranking::{Item, keep_least, read_bits, sort, write_bits};
use crate::kernels::movement::{Axis, Mover};
use crate::loops::indexing::{STAGED_BYTES, offsets_at, staged_len};
use crate::loops::stack::with_stack;
use crate::loops::{Operand, copy, spread};
use crate::threadpool::{MIN_PARALLEL_WORK, Pool};

/// Holds `MAX_K_ON_STACK` of the widest items, and a block more.
const STACK_ITEM_BYTES: usize = (MAX_K_ON_STACK + BLOCK) * size_of::<i128>();
/// Where the threads that share one row leave their best items.
const SHARED_ITEM_BYTES: usize = 8 << 10;
/// Holds twice the k of such a thread, and a block more.
const SEGMENT_ITEM_BYTES: usize = SHARED_ITEM_BYTES + BLOCK * size_of::<i128>();

/// The first of `total` things in a part, when they are cut into `parts`.
fn share(total: usize, part: usize, parts: usize) -> usize {
    (total as u128 * part as u128 / parts as u128) as usize
}

impl Rows<'_> {
    pub(super) fn run<I: Item>(&self, scratch: &mut [MaybeUninit<u8>], pool: Pool) {
        let (ranking, num_rows) = (self.ranking, self.axes.iter().map(|axis| axis.len).product::<usize>());
        // Only a long row gets the pool, so a small call never takes its lock.
        let shares_rows = ranking.cost() >= 2 * MIN_PARALLEL_WORK && num_rows < pool.num_threads();
        let (outer_pool, inner_pool) = if shares_rows { (Pool::NONE, pool) } else { (pool, Pool::NONE) };
        if ranking.k <= MAX_K_ON_STACK {
            // SAFETY: threads write different rows of the outputs.
            return unsafe {
                spread(outer_pool, num_rows, num_rows, ranking.cost(), &|rows| {
                    self.rank_on_stack::<I>(rows, inner_pool)
                })
            };
        }
        let (capacity, items) = (ranking.capacity(), scratch.as_mut_ptr().cast::<MaybeUninit<I>>());
        let slots = num_rows.min(scratch.len() / size_of::<I>() / capacity);
        assert!(slots != 0 && items.is_aligned());
        // SAFETY: as above, and each range of slots has the scratch of its first.
        unsafe {
            spread(outer_pool, slots, num_rows, ranking.cost(), &|range| {
                let rows = share(num_rows, range.start, slots)..share(num_rows, range.end, slots);
                self.rank(
                    rows,
                    slice::from_raw_parts_mut(items.add(range.start * capacity), capacity),
                    inner_pool,
                )
            });
        }
    }

    #[inline(never)]
    fn rank_on_stack<I: Item>(&self, rows: Range<usize>, pool: Pool) {
        if pool.num_threads() > 1 && 2 * self.ranking.k * size_of::<I>() <= SHARED_ITEM_BYTES {
            rows.for_each(|row| self.rank_in_segments::<I>(row, pool));
        } else {
            with_stack::<I, STACK_ITEM_BYTES>(|items| self.rank(rows, items, pool));
        }
    }

    fn rank<I: Item>(&self, rows: Range<usize>, room: &mut [MaybeUninit<I>], pool: Pool) {
        for row in rows {
            let offsets = offsets_at(self.axes, row);
            let best = self.select(offsets[0], 0..self.ranking.len, room);
            sort_on(best, pool);
            self.write(offsets, best);
        }
    }

    /// Each thread finds the best of a part of the row, and the best of those are the row's.
    fn rank_in_segments<I: Item>(&self, row: usize, pool: Pool) {
        let (Ranking { len, k, .. }, offsets) = (*self.ranking, offsets_at(self.axes, row));
        with_stack::<I, SHARED_ITEM_BYTES>(|shared| {
            let segments = (shared.len() / k).min(len / k).min(pool.num_threads());
            let found = shared.as_mut_ptr().cast::<I>();
            // SAFETY: each segment has at least k elements, and fills its own k items.
            let items = unsafe {
                spread(pool, segments, len, 2, &|range| {
                    with_stack::<I, SEGMENT_ITEM_BYTES>(|room| {
                        for segment in range.clone() {
                            let part = share(len, segment, segments)..share(len, segment + 1, segments);
                            found.add(segment * k).copy_from(self.select(offsets[0], part, room).as_ptr(), k);
                        }
                    })
                });
                slice::from_raw_parts_mut(found, segments * k)
            };
            sort(items);
            self.write(offsets, &mut items[..k]);
        });
    }

    /// The best k of a part of the row at `offset`, in any order. The part has at least k elements, and
    /// the room holds them all, or k and a block.
    fn select<'a, I: Item>(
        &self,
        offset: usize,
        part: Range<usize>,
        room: &'a mut [MaybeUninit<I>],
    ) -> &'a mut [I] {
        let (k, size) = (self.ranking.k, self.ranking.datatype.size());
        assert!(k <= part.len() && room.len() >= part.len().min(k + BLOCK));
        let limit = if room.len() >= part.len() { 2 * k } else { (2 * k).min(room.len() - BLOCK + 1) };
        let mut buffers = MaybeUninit::<[[i64; BLOCK]; 2]>::uninit();
        let (keys, items) = (buffers.as_mut_ptr().cast::<I::Key>(), room.as_mut_ptr().cast::<I>());
        let gathered = buffers.as_mut_ptr().cast::<i64>().wrapping_add(BLOCK).cast::<u8>();
        let (mut count, mut bound, mut start) = (0, Some(I::LAST_KEY), part.start);
        // SAFETY: each block lies in the row and fits the buffers, and the room has space for its items.
        unsafe {
            while let Some(greatest) = bound.filter(|_| start < part.end) {
                let len = BLOCK.min(part.end - start);
                let mut elements = self.input.data().add(offset + start * self.stride);
                if self.stride != size {
                    let column = [Axis { len, strides: [size, self.stride] }];
                    Mover::new().copy_in_order(size, &column, gathered, elements, false);
                    elements = gathered;
                }
                self.keys.write(elements, len, keys.cast());
                if size_of::<I::Key>() > size.max(size_of::<i32>()) {
                    (0..len).rev().for_each(|i| keys.add(i).write(keys.cast::<i32>().add(i).read().into()));
                }
                count += I::collect(slice::from_raw_parts(keys, len), start, greatest, items.add(count));
                start += len;
                if count >= limit || start == part.end && count > k {
                    bound = keep_least(slice::from_raw_parts_mut(items, count), k).key_to_beat();
                    count = k;
                }
            }
            slice::from_raw_parts_mut(items, k)
        }
    }

    /// Reads all the row's values before it writes any, since an output may be the input.
    fn write<I: Item>(&self, offsets: [usize; 3], items: &mut [I]) {
        let datatype = self.ranking.datatype;
        // SAFETY: an item's index lies in the row, and each output has a row of k elements.
        unsafe {
            if let Some(values) = self.outputs[0] {
                read_bits(items, datatype.size(), self.input.data().add(offsets[0]), self.stride);
                write_row(items, false, datatype, values, offsets[1], self.output_strides[0]);
            }
            if let Some(indices) = self.outputs[1] {
                // Dropping an index's high bits is the cast to any integer.
                let is_integer = indices.datatype().category() == Category::Integer;
                let datatype = if is_integer { indices.datatype() } else { Datatype::Int64 };
                write_row(items, true, datatype, indices, offsets[2], self.output_strides[1]);
            }
        }
    }
}

/// Writes the items' indices or bits, which are of `datatype`, to a row of the output.
#[inline(always)]
unsafe fn write_row<I: Item>(
    items: &[I],
    indices: bool,
    datatype: Datatype,
    output: ArrayMut,
    offset: usize,
    stride: usize,
) {
    #[inline(never)]
    unsafe fn cast<I: Item>(
        items: &[I],
        indices: bool,
        from: Datatype,
        to: Datatype,
        mut row: *mut u8,
        stride: usize,
    ) {
        let mut buffer = MaybeUninit::<[u64; STAGED_BYTES / 8]>::uninit();
        let buffer = buffer.as_mut_ptr().cast::<u8>();
        let stored = Operand { datatype: to, strides: &[(stride / to.size()) as i64] };
        for piece in items.chunks(staged_len(from, to)) {
            // SAFETY: the piece fits the buffer, and lies in the row.
            unsafe {
                write_bits(piece, indices, from.size(), buffer, from.size());
                copy(
                    &[piece.len() as i64],
                    stored,
                    row,
                    Operand { datatype: from, strides: &[1] },
                    buffer,
                    Pool::NONE,
                );
            }
            row = row.wrapping_add(piece.len() * stride);
        }
    }
    // SAFETY: the caller's promise.
    unsafe {
        let row = output.data_mut().add(offset);
        if datatype == output.datatype() {
            write_bits(items, indices, datatype.size(), row, stride)
        } else {
            cast(items, indices, datatype, output.datatype(), row, stride)
        }
    }
}

/// Halves the items around their median until each thread has a part, and sorts the parts.
fn sort_on<I: Item>(items: &mut [I], pool: Pool) {
    let len = items.len();
    let most_parts = pool.num_threads().min(len / (MIN_PARALLEL_WORK / SORT_COST));
    if most_parts <= 1 || items.is_sorted() {
        return sort(items);
    }
    let first = items.as_mut_ptr();
    for parts in (0..=most_parts.next_power_of_two().ilog2()).map(|level| 1 << level) {
        let work = |range: Range<usize>| {
            for part in range {
                let [start, middle, end] = [0, 1, 2].map(|half| share(len, 2 * part + half, 2 * parts));
                // SAFETY: the parts of one level are apart.
                let items = unsafe { slice::from_raw_parts_mut(first.add(start), end - start) };
                if parts < most_parts { _ = keep_least(items, middle - start) } else { sort(items) }
            }
        };
        // SAFETY: as above.
        unsafe { spread(pool, parts, len, SORT_COST, &work) };
    }
}
