//! Carries out a walk, through buffers for the operands that need them.

use super::{MAX_OPERANDS, MIN_PLANE_LEN, Span, Walk};
use crate::kernels::movement::{Axes, Axis, for_each_offset, push_merged};
use crate::loops::nest::{advanced, members};
use crate::loops::split::{Shared, is_small, spread, spread_boxes};
use crate::loops::stack::with_scratch;
use crate::loops::stage::{Direction, Stage, push_dense};
use crate::loops::tiling::Tile;
use crate::threadpool::Pool;

type Addresses = [*mut u8; MAX_OPERANDS];
/// Takes a span, and the loop along which others follow it.
type RowsBody<'a> = dyn Fn(&Span, &Axis<MAX_OPERANDS>) + Sync + 'a;

/// One thread's buffers.
struct Buffers {
    scratch: *mut u8,
    /// Which tile each holds, by its offset and clipped loops: a broadcast operand's is often the same again.
    held: [(usize, u32); MAX_OPERANDS],
}

impl Walk {
    /// Calls `body` for spans that together hold every element once. With a pool, it is called from
    /// several threads at once. A span's pointers are valid until that call returns.
    ///
    /// # Safety
    /// `data` has each role's address, under the operands' contract.
    pub unsafe fn run(&self, data: &[*mut u8], pool: Pool, body: &(dyn Fn(&Span) + Sync)) {
        let each_span = |first: &Span, rows: &Axis<MAX_OPERANDS>| {
            let mut row = first.data;
            for _ in 0..rows.len {
                let (mut span, mut left) = (Span { data: row, ..*first }, first.len);
                while left > self.max_len {
                    body(&Span { len: self.max_len, ..span });
                    for operand in members((self.read | self.written) & !self.repeated) {
                        span.data[operand] =
                            span.data[operand].wrapping_add(self.max_len * self.presented[operand].size());
                    }
                    left -= self.max_len;
                }
                span.len = left;
                body(&span);
                row = advanced(row, rows.strides);
            }
        };
        let bases = std::array::from_fn(|operand| data.get(operand).copied().unwrap_or_default());
        // SAFETY: the caller's promise.
        unsafe { self.run_by_rows(bases, pool, &each_span) }
    }

    /// As `run`, for a body that takes many rows at once, of any length.
    ///
    /// # Safety
    /// As for `run`.
    #[inline(always)]
    pub unsafe fn run_by_rows(&self, bases: Addresses, pool: Pool, body: &RowsBody) {
        if self.count == 0 {
        } else if self.tiling.num_tiles == 0 && is_small(self.count, self.cost) {
            let first = Span { len: self.axes[0].len, data: bases, repeated: self.repeated, stream: false };
            for_each_plane(&first, &self.axes[1..], body);
        } else {
            // SAFETY: the caller's promise.
            unsafe { self.spread(&Shared(bases), pool, body) }
        }
    }

    #[inline(never)]
    unsafe fn spread(&self, bases: &Shared<MAX_OPERANDS>, pool: Pool, body: &RowsBody) {
        // Lines that are read are in the cache already, so bypassing it would only add traffic.
        let is_read = |output: usize| members(self.read).any(|input| bases.0[input] == bases.0[output]);
        let stream = self.stream && !members(self.written & !self.read).any(is_read);
        if self.tiling.num_tiles == 0 {
            let total = self.count.saturating_mul(self.cost);
            return spread_boxes(pool, (&self.axes, self.count), total, bases.0[0], |offsets, axes| {
                let data = advanced(bases.get(), offsets);
                let first = Span { len: axes[0].len, data, repeated: self.repeated, stream };
                for_each_plane(&first, &axes[1..], body);
            });
        }
        spread(pool, self.tiling.num_tiles, self.count, self.cost, &|tiles| {
            with_scratch(self.buffers[MAX_OPERANDS + 1].into(), &mut |scratch| {
                let buffers =
                    &mut Buffers { scratch: scratch.as_mut_ptr().cast(), held: [(usize::MAX, 0); _] };
                // SAFETY: the caller's promise. Tiles share no element of an operand that is written, and the
                // scratch has the size that the plan asks for.
                let run =
                    &mut |tile: &Tile| unsafe { self.run_tile(tile, bases.get(), buffers, stream, body) };
                self.tiling.for_each(tiles.clone(), run);
            });
        });
    }

    #[inline(always)]
    unsafe fn run_tile(
        &self,
        tile: &Tile,
        mut memory: Addresses,
        buffers: &mut Buffers,
        stream: bool,
        body: &RowsBody,
    ) {
        let (staged, mut len, mut runs) = (self.moved | self.cast, 1, Axes::new());
        // A buffer holds its runs back to back, and only once along a loop that does not move its operand.
        let mut runs_held = [1; MAX_OPERANDS];
        for (index, (axis, turns)) in self.axes.iter().zip(&tile.turns).enumerate() {
            if turns.start != 0 {
                memory = advanced(memory, axis.strides.map(|stride| turns.start * stride));
            }
            if index < self.run_axes {
                len *= turns.len();
            } else if turns.len() > 1 {
                let mut axis = Axis { len: turns.len(), ..*axis };
                for operand in members(staged) {
                    if axis.strides[operand] != 0 {
                        let run_len = if self.repeated >> operand & 1 == 0 { len } else { 1 };
                        axis.strides[operand] = runs_held[operand] * run_len * self.presented[operand].size();
                        runs_held[operand] *= axis.len;
                    }
                }
                push_merged(&mut runs, axis);
            }
        }
        if runs.len() > 1 && len * runs[0].len < MIN_PLANE_LEN {
            let longest = (0..runs.len()).rev().max_by_key(|&index| runs[index].len);
            runs.swap(0, longest.unwrap_or(0));
        }

        let buffer = |place: usize| buffers.scratch.wrapping_add(self.buffers[place].into());
        let transfer = |operand: usize, direction| {
            let datatypes = [self.presented[operand], self.stored[operand]];
            let is_moved = self.moved >> operand & 1 != 0;
            let stage = Stage {
                relay: is_moved.then(|| buffer(MAX_OPERANDS)),
                stream: stream && direction == Direction::ToMemory && self.read >> operand & 1 == 0,
                ..Stage::new(direction, [buffer(operand), memory[operand]], datatypes)
            };
            let widened = if is_moved { self.run_axes } else { 0 };
            let loops = tile.loops(&self.axes, operand).enumerate();
            let loops = loops.filter_map(|(index, own)| (index < widened || own.1 != 0).then_some(own));
            let mut axes = Axes::new();
            push_dense(&mut axes, datatypes[0].size(), loops);
            // SAFETY: the caller's promise, and the operand's buffer holds its part of a tile.
            unsafe { stage.run(&mut axes) }
        };
        let stream = stream && self.cast & self.written == 0;
        let mut first = Span { len, data: memory, repeated: self.repeated, stream };
        for operand in members(staged) {
            first.data[operand] = buffer(operand);
            let key = (memory[operand].addr(), tile.clipped);
            if self.read >> operand & 1 != 0 && std::mem::replace(&mut buffers.held[operand], key) != key {
                transfer(operand, Direction::ToBuffer);
            }
        }
        for_each_plane(&first, &runs, body);
        members(staged & self.written).for_each(|operand| transfer(operand, Direction::ToMemory));
    }
}

/// Calls `body` for each turn of all the loops but the first, with that loop.
#[inline(always)]
fn for_each_plane(first: &Span, axes: &[Axis<MAX_OPERANDS>], body: &RowsBody) {
    #[inline(never)]
    fn several(first: &Span, axes: &[Axis<MAX_OPERANDS>], body: &RowsBody) {
        for_each_offset(&axes[1..], |offsets| {
            body(&Span { data: advanced(first.data, offsets), ..*first }, &axes[0])
        })
    }
    if axes.len() <= 1 {
        body(first, axes.first().unwrap_or(&Axis::ONCE))
    } else {
        several(first, axes, body)
    }
}
