//! Carries out a walk's tiles on one thread, through buffers for the operands that need them.

use std::mem::MaybeUninit;
use std::ptr;

use super::buffer::Buffered;
use super::nest::members;
use super::tiling::Tile;
use super::walk::{Rows, Span, Walk};
use crate::kernels::movement::{Axes, Axis, CACHE_LINE, for_each_offset, push_merged};
use crate::kernels::{Kernel, MAX_INPUTS, Run, cast};

pub struct Stage<'a, const N: usize> {
    walk: &'a Walk<N>,
    bases: &'a [*mut u8; N],
    stream: bool,
    /// For each moved operand, its part of the tile.
    tiles: [*mut u8; N],
    /// Which tile that is, by its offset and clipped axes: a broadcast operand is often the same again.
    gathered: [(usize, u32); N],
    /// For each cast operand, a span in the presented datatype.
    spans: [*mut u8; N],
    /// Which span that is, by its source, its length, and its rows' number and stride.
    converted: [(*mut u8, usize, usize, usize); N],
    /// Set for the cast operands that are read, and for those that are written.
    casts_in: [MaybeUninit<Kernel>; N],
    casts_out: [MaybeUninit<Kernel>; N],
}

impl<'a, const N: usize> Stage<'a, N> {
    /// `scratch` has room for a tile of each moved operand and a span of each cast operand, each
    /// rounded up to whole cache lines.
    #[inline(always)]
    pub fn new(walk: &'a Walk<N>, bases: &'a [*mut u8; N], mut scratch: *mut u8, stream: bool) -> Self {
        let mut stage = Self {
            walk,
            bases,
            stream,
            tiles: [ptr::null_mut(); N],
            gathered: [(usize::MAX, 0); N],
            spans: [ptr::null_mut(); N],
            converted: [(ptr::null_mut(), 0, 0, 0); N],
            casts_in: [MaybeUninit::uninit(); N],
            casts_out: [MaybeUninit::uninit(); N],
        };
        let mut take = |bytes: usize| {
            let next = scratch.wrapping_add(bytes.next_multiple_of(CACHE_LINE));
            std::mem::replace(&mut scratch, next)
        };
        for operand in members(walk.moved) {
            stage.tiles[operand] = take(walk.tile_len * walk.stored[operand].size());
        }
        for operand in members(walk.cast) {
            stage.spans[operand] = take(walk.cast_len * walk.presented[operand].size());
        }
        for operand in members(walk.cast & walk.read) {
            stage.casts_in[operand].write(cast(walk.stored[operand], walk.presented[operand]));
        }
        for operand in members(walk.cast & walk.written) {
            stage.casts_out[operand].write(cast(walk.presented[operand], walk.stored[operand]));
        }
        stage
    }

    /// # Safety
    /// The bases keep the operands' contract, the scratch is as `new` asks, and no other thread has
    /// this tile.
    pub unsafe fn run_tile(&mut self, tile: &Tile<N>, body: &Rows<N>) {
        let walk = self.walk;
        let run_len = tile.len_along(walk.run_axes);

        // A buffer holds its runs back to back, and only once along an axis that does not move it.
        let mut starts: [*mut u8; N] =
            std::array::from_fn(|index| self.bases[index].wrapping_add(tile.offsets[index]));
        let mut buffered = walk.stored.map(|datatype| run_len * datatype.size());
        let mut runs = Axes::<N>::new();
        for (axis, &extent) in walk.tiling.axes.iter().zip(&tile.extents).skip(walk.run_axes) {
            if extent > 1 {
                let mut axis = Axis { len: extent as usize, strides: axis.strides };
                for operand in members(walk.moved) {
                    if axis.strides[operand] != 0 {
                        axis.strides[operand] = buffered[operand];
                        buffered[operand] *= axis.len;
                    }
                }
                push_merged(&mut runs, axis);
            }
        }

        for operand in members(walk.moved) {
            starts[operand] = self.tiles[operand];
            let key = (tile.offsets[operand], tile.clipped);
            if walk.read >> operand & 1 != 0 && self.gathered[operand] != key {
                self.gathered[operand] = key;
                self.converted[operand].1 = 0;
                // SAFETY: the caller's promise.
                unsafe { self.part(tile, operand).gather() };
            }
        }

        let first = Span { len: run_len, data: starts, repeated: walk.repeated, stream: self.stream };
        // SAFETY: each operand has runs at these addresses, in its memory or in its buffer.
        unsafe {
            if walk.cast == 0 && run_len <= walk.max_len {
                body(&first, &runs);
            } else {
                self.run_in_groups(&first, &runs, body);
            }
        }

        for operand in members(walk.moved & walk.written) {
            // SAFETY: the caller's promise.
            unsafe { self.part(tile, operand).scatter() };
        }
    }

    /// A moved operand's part of the tile.
    #[inline(always)]
    fn part(&self, tile: &Tile<N>, operand: usize) -> Buffered<impl Iterator<Item = (usize, usize)>> {
        let walk = self.walk;
        let axes = walk.tiling.axes_of(tile, operand).enumerate();
        Buffered {
            size: walk.stored[operand].size(),
            axes: axes.filter_map(|(index, axis)| (index < walk.run_axes || axis.1 != 0).then_some(axis)),
            memory: self.bases[operand].wrapping_add(tile.offsets[operand]),
            buffer: self.tiles[operand],
        }
    }

    /// Hands the body the runs, which are still in the stored datatypes, a few at a time, or in spans if
    /// they are long.
    #[inline(never)]
    unsafe fn run_in_groups(&mut self, first: &Span<N>, runs: &[Axis<N>], body: &Rows<N>) {
        let walk = self.walk;
        let max_len = walk.max_len;
        let (rows, outer) = runs.split_first().unwrap_or((&Axis::ONCE, runs));
        let mut sizes = [0; N];
        for operand in members(walk.read & !walk.repeated | walk.written) {
            sizes[operand] = walk.stored[operand].size();
        }
        // As many rows go together as the buffers hold. One that stays in place is converted once.
        let mut group = if first.len > max_len { 1 } else { rows.len };
        let mut presented = *rows;
        for operand in members(walk.cast).filter(|&operand| rows.strides[operand] != 0) {
            let len = if sizes[operand] == 0 { 1 } else { first.len };
            presented.strides[operand] = len * walk.presented[operand].size();
            if group * len > walk.cast_len {
                group = (walk.cast_len / len).max(1);
            }
        }

        for_each_offset(outer, |offsets| {
            let (mut row, mut done) = (0, 0);
            while row < rows.len {
                let offsets = std::array::from_fn(|operand| {
                    offsets[operand] + row * rows.strides[operand] + done * sizes[operand]
                });
                let stored = Span { len: max_len.min(first.len - done), ..first.advanced(offsets) };
                presented.len = group.min(rows.len - row);
                // SAFETY: these are parts of the caller's runs, and fit the buffers.
                unsafe { self.run_converted(&stored, &rows.strides, &presented, body) };
                done += stored.len;
                if done == first.len {
                    (row, done) = (row + presented.len, 0);
                }
            }
        });
    }

    /// Runs the body on some rows, which lie `strides` apart as stored, and as `rows` says for the body.
    #[inline(always)]
    unsafe fn run_converted(
        &mut self,
        stored: &Span<N>,
        strides: &[usize; N],
        rows: &Axis<N>,
        body: &Rows<N>,
    ) {
        let walk = self.walk;
        let is_cast = |operand: usize| walk.cast >> operand & 1 != 0;
        let data =
            std::array::from_fn(
                |operand| if is_cast(operand) { self.spans[operand] } else { stored.data[operand] },
            );
        for operand in members(walk.cast & walk.read) {
            let len = if stored.repeated >> operand & 1 != 0 { 1 } else { stored.len };
            let (source, stride) = (stored.data[operand], strides[operand]);
            let num_rows = if stride == 0 { 1 } else { rows.len };
            if self.converted[operand] != (source, len, num_rows, stride) {
                self.converted[operand] = (source, len, num_rows, stride);
                let rows = Axis { len: num_rows, strides: [rows.strides[operand], stride, 0, 0] };
                let run = Run { rows, ..Run::new(len, data[operand], [source; MAX_INPUTS]) };
                // SAFETY: `new` set this cast, and the rows fit the buffer.
                unsafe { convert_rows(self.casts_in[operand].assume_init_ref(), run) };
            }
        }
        let stream = stored.stream && walk.cast & walk.written == 0;
        body(&Span { data, stream, ..*stored }, std::slice::from_ref(rows));
        for operand in members(walk.cast & walk.written) {
            let rows = Axis { len: rows.len, strides: [strides[operand], rows.strides[operand], 0, 0] };
            let run = Run::new(stored.len, stored.data[operand], [data[operand]; MAX_INPUTS]);
            // SAFETY: `new` set this cast, and the body has written the rows.
            unsafe {
                convert_rows(
                    self.casts_out[operand].assume_init_ref(),
                    Run { rows, stream: stored.stream, ..run },
                )
            };
        }
    }
}

/// # Safety
/// As for `Kernel::run`, but any cast may be given rows.
#[inline(always)]
unsafe fn convert_rows(cast: &Kernel, mut run: Run) {
    if run.rows.strides == [run.len * cast.output.size(), run.len * cast.inputs[0].size(), 0, 0] {
        (run.len, run.rows.len) = (run.len * run.rows.len, 1);
    }
    // SAFETY: the caller's promise.
    unsafe {
        if cast.takes_rows || run.rows.len == 1 {
            cast.run(&run)
        } else {
            run.for_each_row(|row| cast.run(row))
        }
    }
}
