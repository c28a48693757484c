//! Index, index_put, gather and scatter as loop nests.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::null_mut;

use arrayvec::ArrayVec;

use super::transfer::{Action, IndexedMove, for_each_plane};
use super::{for_each_window, half_rows};
use crate::array::{Array, ArrayMut};
use crate::kernels::lookup::bounds::IndexType;
use crate::kernels::lookup::moves::{IndexedDim, add_offsets};
use crate::kernels::movement::{Axes, Axis, push_merged};
use crate::shape::{MAX_DIMS, Shape};
use crate::threadpool::Pool;

/// The indices of several arrays are summed to offsets, this many at a time.
const OFFSETS: usize = 1024;

/// Elements on their way between a table, which indices point into, and a plain array. They are cast to
/// the datatype of the one that is written. An index that is out of range is clamped.
#[derive(Debug, Clone, Copy)]
pub struct Lookup<'a> {
    action: Action,
    table: Array<'a>,
    plain: Array<'a>,
    pool: Pool,
}

impl<'a> Lookup<'a> {
    #[inline(always)]
    pub fn take(table: Array<'a>, output: ArrayMut<'a>, pool: Pool) -> Self {
        Self { action: Action::Take, table, plain: *output, pool }
    }

    /// Values whose indices repeat are put, or added, in row-major order.
    #[inline(always)]
    pub fn put(table: ArrayMut<'a>, values: Array<'a>, adds: bool, pool: Pool) -> Self {
        Self { action: if adds { Action::Add } else { Action::Put }, table: *table, plain: values, pool }
    }

    /// Each index replaces its own coordinate on `axis`, as in `torch.gather` and `torch.scatter`.
    pub fn along_axis(&self, indices: Array, axis: usize) {
        if indices.shape().is_empty() || self.table.shape().is_empty() {
            return;
        }
        let (num_places, mut axes) = (self.table.num_places(), Axes::new());
        let indexed = num_places - 1 - axis;
        for place in 0..num_places {
            let (len, stride) = indices.loop_at(place);
            let table = if place == indexed { 0 } else { self.table.stride_for(place, len) };
            push_merged(&mut axes, Axis { len, strides: [self.plain.stride_for(place, len), table, stride] });
        }
        // SAFETY: every loop stays within each array.
        unsafe { self.run(self.dim_at(indexed, &indices), &mut axes, 0, indices.data(), self.pool) }
    }

    /// The indices' shape replaces `axis`.
    pub fn by_array(&self, indices: Array, axis: usize) {
        if indices.shape().is_empty() || self.table.shape().is_empty() {
            return;
        }
        let mut axes = Axes::new();
        let dim = self.push_loops_by_array(&mut axes, &indices, axis);
        // SAFETY: every loop stays within each array.
        unsafe { self.run(dim, &mut axes, 0, indices.data(), self.pool) }
    }

    /// As `by_array`, to add halves. Returns false, and does nothing, unless [`half_rows::add`] takes the loops.
    pub fn add_half_rows(&self, indices: Array, axis: usize, scratch: &mut [MaybeUninit<u8>]) -> bool {
        let (table, plain, mut axes) = (self.table, self.plain, Axes::new());
        assert!(self.action == Action::Add && table.datatype().is_half());
        if indices.shape().is_empty() || table.shape().is_empty() || plain.datatype() != table.datatype() {
            return false;
        }
        let dim = self.push_loops_by_array(&mut axes, &indices, axis);
        let data = [plain.data(), table.data(), indices.data()].map(<*const u8>::cast_mut);
        // SAFETY: every loop stays within each array, and the table was given as an `ArrayMut`.
        unsafe { half_rows::add(table.datatype(), dim, &axes, data, scratch, self.pool) }
    }

    #[inline(always)]
    fn push_loops_by_array(&self, axes: &mut Axes<3>, indices: &Array, axis: usize) -> IndexedDim {
        let indexed = self.table.num_places() - 1 - axis;
        self.push_loops(axes, indexed..indexed + 1, indices.shape().rank(), |place| indices.loop_at(place));
        self.dim_at(indexed, indices)
    }

    /// The arrays broadcast to `shape`, which replaces as many dims from `axis` on.
    pub fn by_arrays(&self, arrays: &[Array], shape: &Shape, axis: usize) {
        if shape.is_empty() || self.table.shape().is_empty() {
            return;
        }
        let end = self.table.num_places() - axis;
        let indexed = end - arrays.len()..end;
        let mut dims = ArrayVec::<usize, MAX_DIMS>::new();
        shape.dims().iter().rev().for_each(|&dim| dims.push(dim as usize));
        let visit = |window: &[Range<usize>], pool| {
            let mut buffer = MaybeUninit::<[i64; OFFSETS]>::uninit();
            let offsets = buffer.as_mut_ptr().cast::<u8>();
            let (mut dense, mut bytes, mut plain_offset) =
                (ArrayVec::<_, MAX_DIMS>::new(), size_of::<i64>(), 0);
            for (place, range) in window.iter().enumerate() {
                dense.push(bytes);
                bytes *= range.len();
                plain_offset += range.start * self.plain.stride_for(indexed.start + place, dims[place]);
            }
            let mut axes = Axes::new();
            // SAFETY: the window lies in each array, and fits the buffer. Each offset is a sum of clamped
            // indices times their strides, and so that of an element of the table. Only windows that take
            // run at once, and they have different parts of the output.
            unsafe {
                offsets.write_bytes(0, bytes);
                for (indices, table_place) in arrays.iter().zip(indexed.clone().rev()) {
                    let mut first = indices.data().cast_mut();
                    for (place, range) in window.iter().enumerate() {
                        let stride = indices.stride_for(place, dims[place]);
                        first = first.add(range.start * stride);
                        push_merged(&mut axes, Axis { len: range.len(), strides: [dense[place], 0, stride] });
                    }
                    let (add, dim) = (add_offsets(indices.index_type()), self.dim_at(table_place, indices));
                    for_each_plane(&axes, [offsets, null_mut(), first], &|plane| add(plane, &dim));
                    axes.clear();
                }
                self.push_loops(&mut axes, indexed.clone(), dims.len(), |place| {
                    (window[place].len(), dense[place])
                });
                let any_byte = IndexedDim { len: i64::MAX as u64, stride: 1, index_type: IndexType::Int64 };
                self.run(any_byte, &mut axes, plain_offset, offsets, pool);
            }
        };
        let work = (self.action == Action::Take).then(|| self.plain.shape().num_elements().saturating_mul(4));
        for_each_window(&dims, OFFSETS, work, self.pool, &visit)
    }

    /// Adds the table's loops, with `rank` loops over indices instead of those at the `indexed` places.
    #[inline(always)]
    fn push_loops(
        &self,
        axes: &mut Axes<3>,
        indexed: Range<usize>,
        rank: usize,
        index_loop: impl Fn(usize) -> (usize, usize),
    ) {
        for place in 0..self.table.num_places() - indexed.len() + rank {
            let (len, table, indices) = match place.checked_sub(indexed.start) {
                Some(past) if past < rank => (index_loop(past).0, 0, index_loop(past).1),
                past => {
                    let (len, stride) =
                        self.table.loop_at(past.map_or(place, |past| indexed.end + past - rank));
                    (len, stride, 0)
                }
            };
            push_merged(axes, Axis { len, strides: [self.plain.stride_for(place, len), table, indices] });
        }
    }

    #[inline(always)]
    fn dim_at(&self, place: usize, indices: &Array) -> IndexedDim {
        let (len, stride) = self.table.loop_at(place);
        IndexedDim { len: len as u64, stride, index_type: indices.index_type() }
    }

    #[inline(always)]
    unsafe fn run(
        &self,
        dim: IndexedDim,
        axes: &mut Axes<3>,
        plain_offset: usize,
        indices: *const u8,
        pool: Pool,
    ) {
        let (plain, table) = (self.plain, self.table);
        let transfer =
            IndexedMove { action: self.action, plain: plain.datatype(), table: table.datatype(), dim };
        let data = [plain.data().wrapping_add(plain_offset), table.data(), indices];
        // SAFETY: the caller's promise, and the array that is written was given as an `ArrayMut`.
        unsafe { transfer.run(axes, data.map(<*const u8>::cast_mut), pool) }
    }
}
