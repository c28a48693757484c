//! Runs a loop nest over a plain array, a table and indices.
//!
//! Two turns reach the same element of a table only if they differ in nothing but loops that do not move
//! it. So those loops keep their order and stay on one thread, and the others are free.

use std::mem::MaybeUninit;

use super::STAGED_BYTES;
use crate::abi::BinaryOp;
use crate::datatype::{Datatype, Element};
use crate::kernels::lookup::moves::{
    self, ElementLoop, INDICES, IndexedDim, PLAIN, Plane, TABLE, advanced, copy_rows, for_each_row,
};
use crate::kernels::movement::{Axes, Axis, Mover, fence, for_each_offset};
use crate::kernels::{self, Kernel, Run, cast};
use crate::loops::split::{Shared, is_small, outgrows_cache};
use crate::loops::stage::{Direction, Stage, push_dense};
use crate::loops::{nest, spread};
use crate::threadpool::Pool;

/// A shorter row does not repay a call to a kernel or a fill.
const MIN_CALLED_LEN: usize = 12;
const MIN_PLANE: usize = 16;
/// A plane with fewer columns is run a column at a time, in blocks of rows that stay in the cache.
const MIN_COLS: usize = 4;
/// The same where a column has one index, and so is a plain copy.
const MIN_COLS_OF_ONE_INDEX: usize = 16;
const BLOCK_ROWS: usize = 256;
/// From here on, a row repays aligning its stores, and sending them past the cache.
const LONG_ROW_BYTES: usize = 16 << 10;
const STREAMED_ROW_BYTES: usize = 256;
/// Threads get at least this much of a row each, so that they share few cache lines.
const MIN_SHARE_BYTES: usize = 256;
/// With this many pieces, a loop is long enough to be shared out.
const ENOUGH_PIECES: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// From the table to the plain array.
    Take,
    Put,
    Add,
}

#[derive(Debug, Clone, Copy)]
pub struct IndexedMove {
    pub action: Action,
    pub plain: Datatype,
    pub table: Datatype,
    pub dim: IndexedDim,
}

impl IndexedMove {
    /// `axes` come in row-major order, the innermost first, and are left in any state.
    ///
    /// # Safety
    /// No loop is empty, and the conditions of `ElementLoop` hold for them all. Only a table that is read
    /// may go backwards. Indices may coincide with a plain array that is written.
    #[inline]
    pub unsafe fn run(&self, axes: &mut Axes<3>, data: [*mut u8; 3], pool: Pool) {
        if axes.len() > 1 {
            self.order(axes);
        }
        let count = nest::volume(axes);
        // SAFETY: the caller's promise.
        unsafe {
            if is_small(count, 4) {
                self.run_nest(axes, data, false)
            } else {
                self.run_large(axes, data, count, pool)
            }
        }
    }

    #[inline(always)]
    fn may_collide(&self, axis: &Axis<3>) -> bool {
        self.action != Action::Take && axis.strides[TABLE] == 0
    }

    /// Sorts the loops by the plain array's strides, or by the table's where that is broadcast.
    fn order(&self, axes: &mut Axes<3>) {
        let key = |axis: &Axis<3>| match axis.strides {
            [0, 0, _] => self.dim.stride,
            [0, stride, _] | [stride, ..] => stride,
        };
        nest::sort(axes, |inner, outer| {
            key(inner) > key(outer) && !(self.may_collide(inner) && self.may_collide(outer))
        });
        nest::merge(axes);
        // A plane of a few elements costs more to start than to run, so it takes a longer loop instead.
        if let [first, second, _, ..] = axes[..]
            && first.len * second.len < MIN_PLANE
            && let Some(longer) = axes.iter().position(|axis| axis.len >= MIN_PLANE)
            && !(self.may_collide(&axes[longer]) && axes[1..longer].iter().any(|axis| self.may_collide(axis)))
        {
            for place in (1..longer).rev() {
                axes.swap(place, place + 1);
            }
        }
    }

    unsafe fn run_large(&self, axes: &Axes<3>, data: [*mut u8; 3], count: usize, pool: Pool) {
        let size = self.plain.size();
        let streams = self.action == Action::Take && outgrows_cache(count, size);
        let cost = if self.is_row(&axes[0]) { size.div_ceil(size_of::<f32>()) } else { 4 };
        let written = if self.action == Action::Take { PLAIN } else { TABLE };
        let grain = |axis: &Axis<3>| MIN_SHARE_BYTES.div_ceil(axis.strides[written]);
        let num_pieces = |axis: &Axis<3>| if self.may_collide(axis) { 0 } else { axis.len / grain(axis) };
        let shared = (0..axes.len()).max_by_key(|&index| num_pieces(&axes[index]).min(ENOUGH_PIECES));
        let (shared, pieces) = shared.map_or((0, 0), |index| (index, num_pieces(&axes[index])));
        // SAFETY: the caller's promise, and pieces of a loop that moves what is written share none of it.
        unsafe {
            if pieces <= 1 {
                return self.run_nest(axes, data, streams);
            }
            let (whole, data) = (axes[shared], Shared(data));
            // A thread that has a part of every row reads all the indices, so it should get only one.
            let pieces = if shared + 1 < axes.len() { pieces.min(pool.num_threads()) } else { pieces };
            let step = num_pieces(&whole) / pieces * grain(&whole);
            spread(pool, pieces, count, cost, &|range| {
                let start = range.start * step;
                let mut part = axes.clone();
                part[shared].len = if range.end == pieces { whole.len } else { range.end * step } - start;
                self.run_nest(&part, advanced(data.get(), whole.strides, start), streams);
            });
        }
    }

    /// Whether the loop runs over consecutive elements of the table, under one index.
    #[inline(always)]
    fn is_row(&self, axis: &Axis<3>) -> bool {
        axis.strides[INDICES] == 0 && axis.strides[TABLE] == self.table.size()
    }

    /// Whether elements are neither cast nor added.
    #[inline(always)]
    fn only_moves(&self) -> bool {
        self.plain == self.table && self.action != Action::Add
    }

    /// Whether the loop only moves elements, under one index.
    #[inline(always)]
    fn is_copied(&self, axis: &Axis<3>) -> bool {
        axis.strides[INDICES] == 0
            && axis.strides[TABLE].cast_signed() >= 0
            && self.only_moves()
            && !self.may_collide(axis)
    }

    unsafe fn run_nest(&self, axes: &[Axis<3>], data: [*mut u8; 3], streams: bool) {
        // SAFETY: the caller's promise holds for every plane.
        unsafe {
            if let [row, outer @ ..] = axes
                && row.strides[INDICES] == 0
                && self.try_rows(row, outer, data, streams)
            {
                return;
            }
            if let [cols, rows, ..] = *axes
                && cols.len < if self.is_copied(&rows) { MIN_COLS_OF_ONE_INDEX } else { MIN_COLS }
                && rows.len >= MIN_CALLED_LEN.max(cols.len + 1)
                && !(self.may_collide(&cols) && self.may_collide(&rows))
            {
                return for_each_plane(axes, data, &|plane| {
                    for first in (0..rows.len).step_by(BLOCK_ROWS) {
                        let block = Axis { len: BLOCK_ROWS.min(rows.len - first), ..rows };
                        self.run_nest(&[block, cols], plane.at(first, 0), false);
                    }
                });
            }
            let visit = self.element_loop(self.table.size());
            if self.plain == self.table {
                for_each_plane(axes, data, &|plane| visit(plane, &self.dim));
            } else {
                for_each_plane(axes, data, &|plane| self.cast_plane(plane, visit));
            }
        }
    }

    #[inline(always)]
    fn element_loop(&self, size: usize) -> ElementLoop {
        match self.action {
            Action::Take => moves::take(size, self.dim.index_type),
            Action::Put => moves::put(size, self.dim.index_type),
            Action::Add => moves::add(self.table, self.dim.index_type),
        }
    }

    /// Treats each row, which has one index, as a whole, if there is a way to do so that pays.
    unsafe fn try_rows(&self, row: &Axis<3>, outer: &[Axis<3>], data: [*mut u8; 3], streams: bool) -> bool {
        let (size, puts) = (self.table.size(), self.action != Action::Take);
        let (bytes, dim) = (row.len * size, &self.dim);
        let [plain_stride, table_stride, _] = row.strides;
        let is_dense = plain_stride == self.plain.size() && table_stride == size;
        let only_moves = self.only_moves();
        let streams = streams && is_dense && bytes >= STREAMED_ROW_BYTES;
        // SAFETY: the caller's promise, and each visit covers one row on either side.
        unsafe {
            let each_row = |visit: &dyn Fn(*mut u8, *mut u8)| {
                for_each_plane(outer, data, &|plane| {
                    for_each_row(plane, dim, bytes, |plain, entry| {
                        if puts { visit(entry, plain) } else { visit(plain, entry) }
                    })
                })
            };
            if only_moves && is_dense && bytes <= size_of::<Element>() && bytes.is_power_of_two() {
                let visit = self.element_loop(bytes);
                for_each_plane(outer, data, &|plane| visit(plane, dim));
            } else if only_moves && is_dense && bytes < LONG_ROW_BYTES && !streams {
                for_each_plane(outer, data, &|plane| copy_rows(plane, dim, bytes, puts));
            } else if row.len < MIN_CALLED_LEN {
                return false;
            } else if self.is_copied(row) {
                let strides = if puts { [table_stride, plain_stride] } else { [plain_stride, table_stride] };
                let (mover, row) = (Mover::new(), [Axis { len: row.len, strides }]);
                each_row(&|to, from| mover.copy_in_order(size, &row, to, from, streams));
                if streams {
                    fence();
                }
            } else if !is_dense {
                return false;
            } else if self.action == Action::Add {
                let add = kernels::binary(BinaryOp::Add, self.table).expect("every datatype can be added");
                let widen = (self.plain != self.table).then(|| cast(self.plain, self.table));
                each_row(&|to, from| match &widen {
                    None => add.run(&Run::new(row.len, to, [to, from, from])),
                    Some(widen) => cast_and_add(widen, &add, row.len, to, from),
                });
            } else {
                let kernel = if puts { cast(self.plain, self.table) } else { cast(self.table, self.plain) };
                each_row(&|to, from| kernel.run(&Run::new(row.len, to, [from.cast_const(); _])));
            }
        }
        true
    }

    /// Visits the plane in pieces, with a buffer of the table's datatype in the plain array's place.
    #[inline(never)]
    unsafe fn cast_plane(&self, plane: &Plane, visit: ElementLoop) {
        let mut buffer = MaybeUninit::<[u64; STAGED_BYTES / 8]>::uninit();
        let buffer = buffer.as_mut_ptr().cast::<u8>();
        let (capacity, size) = (STAGED_BYTES / self.table.size(), self.table.size());
        let (max_cols, max_rows) = (capacity.min(plane.cols.len), (capacity / plane.cols.len).max(1));
        for row in (0..plane.rows.len).step_by(max_rows) {
            for col in (0..plane.cols.len).step_by(max_cols) {
                let mut piece = Plane { data: plane.at(row, col), ..*plane };
                let plain = std::mem::replace(&mut piece.data[PLAIN], buffer);
                piece.cols.len = max_cols.min(plane.cols.len - col);
                piece.rows.len = max_rows.min(plane.rows.len - row);
                (piece.cols.strides[PLAIN], piece.rows.strides[PLAIN]) = (size, piece.cols.len * size);
                let (mut axes, ends, datatypes) = (Axes::new(), [buffer, plain], [self.table, self.plain]);
                let loops = [
                    (piece.cols.len, plane.cols.strides[PLAIN]),
                    (piece.rows.len, plane.rows.strides[PLAIN]),
                ];
                push_dense(&mut axes, size, loops.into_iter());
                // SAFETY: the piece is part of the plane, and fits the buffer.
                unsafe {
                    if self.action == Action::Take {
                        visit(&piece, &self.dim);
                        Stage::new(Direction::ToMemory, ends, datatypes).run(&mut axes);
                    } else {
                        Stage::new(Direction::ToBuffer, ends, datatypes).run(&mut axes);
                        visit(&piece, &self.dim);
                    }
                }
            }
        }
    }
}

/// # Safety
/// `from` has `len` inputs of `cast`, and `to`, which is apart, as many of its outputs.
#[inline(never)]
unsafe fn cast_and_add(cast: &Kernel, add: &Kernel, len: usize, to: *mut u8, from: *const u8) {
    let mut buffer = MaybeUninit::<[u64; STAGED_BYTES / 8]>::uninit();
    let (buffer, size) = (buffer.as_mut_ptr().cast::<u8>(), cast.output.size());
    for start in (0..len).step_by(STAGED_BYTES / size) {
        let len = (STAGED_BYTES / size).min(len - start);
        // SAFETY: the caller's promise, and the piece fits the buffer.
        unsafe {
            let (to, from) = (to.add(start * size), from.add(start * cast.inputs[0].size()));
            cast.run(&Run::new(len, buffer, [from; _]));
            add.run(&Run::new(len, to, [to, buffer, buffer]));
        }
    }
}

/// Calls `visit` for each plane of the first two loops.
#[inline(always)]
pub fn for_each_plane(axes: &[Axis<3>], data: [*mut u8; 3], visit: &dyn Fn(&Plane)) {
    #[inline(never)]
    fn several(first: &Plane, outer: &[Axis<3>], visit: &dyn Fn(&Plane)) {
        for_each_offset(outer, |offsets| visit(&Plane { data: advanced(first.data, offsets, 1), ..*first }));
    }
    let axis = |index: usize| axes.get(index).copied().unwrap_or(Axis::ONCE);
    let first = Plane { cols: axis(0), rows: axis(1), data };
    if axes.len() <= 2 { visit(&first) } else { several(&first, &axes[2..], visit) }
}
