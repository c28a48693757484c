//! Carries out a walk's tiles on one thread, through buffers for the operands that need them.

use std::mem::MaybeUninit;
use std::ptr;

use super::buffer::{Buffered, convert};
use super::lookahead::{Lookahead, in_slices};
use super::nest::members;
use super::tiling::Tile;
use super::walk::{Rows, Span, Walk};
use crate::kernels::movement::{Axes, Axis, CACHE_LINE, for_each_offset, push_merged};
use crate::kernels::{Kernel, cast};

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
    /// Which span that is, by its source and length.
    converted: [(*mut u8, usize); N],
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
            converted: [(ptr::null_mut(), 0); N],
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
            stage.spans[operand] = take(walk.max_len * walk.presented[operand].size());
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
            if walk.looks_ahead && !runs.is_empty() {
                self.run_looking_ahead(tile, &first, &mut runs, body);
            } else {
                self.run_rows(&first, &runs, body);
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

    unsafe fn run_looking_ahead(
        &mut self,
        tile: &Tile<N>,
        first: &Span<N>,
        runs: &mut [Axis<N>],
        body: &Rows<N>,
    ) {
        let next: [Lookahead; N] = std::array::from_fn(|operand| {
            Lookahead::new(&self.walk.tiling, tile, operand, self.bases[operand])
        });
        let outermost = runs.len() - 1;
        in_slices(runs[outermost].len, &next, |start, len| {
            runs[outermost].len = len;
            // SAFETY: the slices make up the caller's runs.
            unsafe {
                self.run_rows(
                    &first.advanced(runs[outermost].strides.map(|stride| start * stride)),
                    runs,
                    body,
                )
            };
        });
    }

    #[inline(always)]
    unsafe fn run_rows(&mut self, first: &Span<N>, runs: &[Axis<N>], body: &Rows<N>) {
        if self.walk.cast == 0 && first.len <= self.walk.max_len {
            body(first, runs);
        } else {
            // SAFETY: the caller's promise.
            for_each_offset(runs, |offsets| unsafe { self.run_in_spans(&first.advanced(offsets), body) });
        }
    }

    /// Hands the body a run, which is still in the stored datatypes, in converted spans.
    unsafe fn run_in_spans(&mut self, run: &Span<N>, body: &Rows<N>) {
        let walk = self.walk;
        let mut done = 0;
        while done < run.len {
            let len = walk.max_len.min(run.len - done);
            let is_repeated = |operand: usize| walk.repeated >> operand & 1 != 0;
            let stored: [*mut u8; N] = std::array::from_fn(|operand| {
                run.data[operand].wrapping_add(if is_repeated(operand) {
                    0
                } else {
                    done * walk.stored[operand].size()
                })
            });
            let stream = run.stream && walk.cast & walk.written == 0;
            let mut span = Span { len, data: stored, repeated: run.repeated, stream };
            for operand in members(walk.cast) {
                span.data[operand] = self.spans[operand];
            }
            for operand in members(walk.cast & walk.read) {
                let key @ (source, len) = (stored[operand], if is_repeated(operand) { 1 } else { len });
                if self.converted[operand] != key {
                    self.converted[operand] = key;
                    // SAFETY: `new` set this cast, and the buffer has room for `max_len` elements.
                    unsafe {
                        convert(
                            self.casts_in[operand].assume_init_ref(),
                            len,
                            self.spans[operand],
                            source,
                            false,
                        )
                    };
                }
            }
            body(&span, &[]);
            for operand in members(walk.cast & walk.written) {
                // SAFETY: `new` set this cast, and the body has written `len` elements.
                unsafe {
                    let cast = self.casts_out[operand].assume_init_ref();
                    convert(cast, len, stored[operand], self.spans[operand], run.stream);
                }
            }
            done += len;
        }
    }
}
