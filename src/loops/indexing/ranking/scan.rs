//! Ranks one row at a time.
//!
//! A row is scanned once. Elements that beat the k-th best so far are collected, and whenever there are
//! twice k, the worse half is dropped. So the scan is linear on any input, and only k items are sorted.
//! After a block of which most is collected, the next comes from the row's far end, where a rising row has its best.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice;

use super::{BLOCK, MAX_K_ON_STACK, RankedRows, Ranking, SORT_COST};
use crate::datatype::{Category, Datatype};
use crate::kernels::lookup::ranking::{Item, keep_least, read_bits, sort, sort_with_spare, write_bits};
use crate::kernels::movement::{Axes, Axis, Mover};
use crate::loops::indexing::STAGED_BYTES;
use crate::loops::nest::{offsets_at, volume};
use crate::loops::split::{share, spread, spread_chunks};
use crate::loops::stack::with_stack;
use crate::loops::stage::{Direction, Stage, push_dense};
use crate::threadpool::{MIN_PARALLEL_WORK, Pool};

/// Holds `MAX_K_ON_STACK` of the widest items, and a block more.
const STACK_ITEM_BYTES: usize = (MAX_K_ON_STACK + BLOCK) * size_of::<i128>();
/// Where the threads that share one row leave their best items.
const SHARED_ITEM_BYTES: usize = 8 << 10;
/// Holds twice the k of such a thread, and a block more.
const SEGMENT_ITEM_BYTES: usize = SHARED_ITEM_BYTES + BLOCK * size_of::<i128>();

impl RankedRows<'_> {
    pub(super) fn run<I: Item>(&self, scratch: &mut [MaybeUninit<u8>], pool: Pool) {
        let (ranking, num_rows) = (self.ranking, volume(self.axes));
        // Only a long row gets the pool, so a small call never takes its lock.
        let shares_rows = ranking.cost() >= 2 * MIN_PARALLEL_WORK && num_rows < pool.num_threads();
        let (outer_pool, inner_pool) = if shares_rows { (Pool::NONE, pool) } else { (pool, Pool::NONE) };
        if ranking.k <= MAX_K_ON_STACK {
            let rank = |rows| self.rank_on_stack::<I>(rows, inner_pool);
            return spread(outer_pool, num_rows, num_rows, ranking.cost(), &rank);
        }
        // SAFETY: room for bytes is room for items.
        let (capacity, (_, items, _)) =
            (ranking.capacity(), unsafe { scratch.align_to_mut::<MaybeUninit<I>>() });
        let (slots, total) = (num_rows.min(items.len() / capacity), num_rows.saturating_mul(ranking.cost()));
        assert!(slots != 0);
        spread_chunks(outer_pool, &mut items[..slots * capacity], capacity, total, &|slot, room| {
            self.rank(share(num_rows, slot, slots)..share(num_rows, slot + 1, slots), room, inner_pool)
        });
    }

    #[inline(never)]
    fn rank_on_stack<I: Item>(&self, rows: Range<usize>, pool: Pool) {
        if pool.num_threads() > 1 && 2 * self.ranking.k * size_of::<I>() <= SHARED_ITEM_BYTES {
            rows.for_each(|row| self.rank_in_segments::<I>(row, pool));
        } else {
            with_stack::<I, STACK_ITEM_BYTES>(&mut |items| self.rank(rows.clone(), items, pool));
        }
    }

    fn rank<I: Item>(&self, rows: Range<usize>, room: &mut [MaybeUninit<I>], pool: Pool) {
        let Ranking { len, k, .. } = *self.ranking;
        for row in rows {
            let offsets = offsets_at(self.axes, row);
            // Only a row from which nothing is dropped stays in the order of its indices.
            let (room, spare) = room.split_at_mut(if k == len { len } else { room.len() });
            let best = self.select(offsets[0], 0..len, room);
            sort_on(best, spare, pool);
            self.write(offsets, best);
        }
    }

    /// Each thread finds the best of a part of the row, and the best of those are the row's.
    fn rank_in_segments<I: Item>(&self, row: usize, pool: Pool) {
        let (Ranking { len, k, .. }, offsets) = (*self.ranking, offsets_at(self.axes, row));
        with_stack::<I, SHARED_ITEM_BYTES>(&mut |shared| {
            let segments = (shared.len() / k).min(len / k).min(pool.num_threads());
            let found = &mut shared[..segments * k];
            spread_chunks(pool, found, k, len.saturating_mul(2), &|segment, best| {
                let part = share(len, segment, segments)..share(len, segment + 1, segments);
                with_stack::<I, SEGMENT_ITEM_BYTES>(&mut |room| {
                    best.write_copy_of_slice(self.select(offsets[0], part.clone(), room));
                })
            });
            // SAFETY: each segment has filled its k items.
            let items = unsafe { found.assume_init_mut() };
            sort(items);
            self.write(offsets, &mut items[..k]);
        });
    }

    /// The best k of a part of the row at `offset`, in any order. The part has at least k elements, and
    /// the room holds them all, or k and a block.
    #[inline(never)]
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
        let (mut count, mut worst, mut left, mut rises) = (0, None::<I>, part, false);
        // SAFETY: each block lies in the row and fits the buffers, and the room has space for its items.
        unsafe {
            while !left.is_empty() {
                let len = BLOCK.min(left.len());
                let start = if rises { left.end - len } else { left.start };
                left = if rises { left.start..start } else { start + len..left.end };
                let bound = worst.map_or(Some(I::LAST_KEY), |worst| worst.key_to_beat(start));
                let before = count;
                if let Some(greatest) = bound {
                    let mut elements = self.input.data().add(offset + start * self.stride);
                    if self.stride != size {
                        let column = [Axis { len, strides: [size, self.stride] }];
                        Mover::new().copy_in_order(size, &column, gathered, elements, false);
                        elements = gathered;
                    }
                    self.keys.write(elements, len, keys.cast());
                    if size_of::<I::Key>() > size.max(size_of::<i32>()) {
                        (0..len)
                            .rev()
                            .for_each(|i| keys.add(i).write(keys.cast::<i32>().add(i).read().into()));
                    }
                    count += I::collect(slice::from_raw_parts(keys, len), start, greatest, items.add(count));
                }
                rises = !rises && worst.is_some() && count - before > BLOCK / 2;
                if count >= limit || left.is_empty() && count > k {
                    worst = Some(keep_least(slice::from_raw_parts_mut(items, count), k));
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
            if self.outputs[0].is_some() {
                read_bits(items, datatype.size(), self.input.data().add(offsets[0]), self.stride);
            }
            for (position, output) in self.outputs.iter().enumerate() {
                let Some(output) = output else { continue };
                let (are_indices, stored) = (position == 1, output.datatype());
                let (row, stride) =
                    (output.data_mut().add(offsets[1 + position]), self.output_strides[position]);
                // Dropping an index's high bits is the cast to any integer.
                let is_integer = stored.category() == Category::Integer;
                let own = if !are_indices {
                    datatype
                } else if is_integer {
                    stored
                } else {
                    Datatype::Int64
                };
                if own == stored {
                    write_bits(items, are_indices, own.size(), row, stride)
                } else {
                    write_cast(items, are_indices, [own, stored], row, stride)
                }
            }
        }
    }
}

/// Casts the items' indices or bits into a row.
#[inline(never)]
unsafe fn write_cast<I: Item>(
    items: &[I],
    are_indices: bool,
    datatypes: [Datatype; 2],
    mut row: *mut u8,
    stride: usize,
) {
    let mut buffer = MaybeUninit::<[u64; STAGED_BYTES / 8]>::uninit();
    let (buffer, size) = (buffer.as_mut_ptr().cast::<u8>(), datatypes[0].size());
    for piece in items.chunks(STAGED_BYTES / size) {
        let mut axes = Axes::new();
        push_dense(&mut axes, size, [(piece.len(), stride)].into_iter());
        // SAFETY: the piece fits the buffer, and lies in the row.
        unsafe {
            write_bits(piece, are_indices, size, buffer, size);
            Stage::new(Direction::ToMemory, [buffer, row], datatypes).run(&mut axes);
        }
        row = row.wrapping_add(piece.len() * stride);
    }
}

/// Halves the items around their median until each thread has a part, and sorts the parts. With `spare` room, the
/// items are in the order of their indices.
fn sort_on<I: Item>(items: &mut [I], spare: &mut [MaybeUninit<I>], pool: Pool) {
    let most_parts = pool.num_threads().min(items.len() / (MIN_PARALLEL_WORK / SORT_COST));
    if most_parts <= 1 {
        return sort_with_spare(items, spare);
    } else if items.is_sorted() {
        return;
    }
    let (parts, total) = (most_parts.next_power_of_two(), items.len().saturating_mul(SORT_COST));
    let least = items.len().div_ceil(parts);
    for len in (0..=parts.ilog2()).rev().map(|level| least << level) {
        spread_chunks(pool, items, len, total, &|_, part| {
            if len == least {
                sort(part)
            } else if part.len() > len / 2 {
                keep_least(part, len / 2);
            }
        });
    }
}
