//! Copies within one datatype, which need no kernel.

use super::lookahead::{Lookahead, in_slices, innermost_in_source};
use super::nest::{Operand, advanced, describe, merge, volume};
use super::split::{Shared, grain, outgrows_cache, spread, spread_boxes};
use super::stack::with_scratch;
use super::stage::push_dense;
use super::tiling::{BLOCKS, Tile, Tiling};
use crate::datatype::Datatype;
use crate::kernels::movement::{
    ALIASING_STRIDE, Axes, Axis, CACHE_LINE, DST, Mover, SRC, fence, push_merged,
};
use crate::threadpool::Pool;

/// The bytes in a tile that is not copied row by row, and so must stay in the cache meanwhile.
const TILE_BYTES: usize = 16 << 10;
const TRANSPOSED_TILE_BYTES: usize = 32 << 10;
/// Short scattered rows miss the cache one by one, so bypassing it pays sooner than for long ones.
const MIN_TRANSPOSED_STREAM_BYTES: usize = 4 << 20;

#[derive(Debug, Clone)]
pub struct Move {
    axes: Axes<2>,
    count: usize,
    size: usize,
    /// One row needs no tiles, and nor does what fits one.
    tiling: Tiling,
    /// The cost of it all.
    work: usize,
    /// Each tile is transposed into a buffer, and then written out row by row.
    buffered: bool,
    streams: bool,
}

impl Move {
    #[inline(always)]
    pub fn empty(datatype: Datatype) -> Self {
        let (axes, size, tiling) = (Axes::new(), datatype.size(), Tiling::new());
        Self { axes, count: 0, size, tiling, work: 0, buffered: false, streams: false }
    }

    /// The input comes with its own dims, which broadcast to `dims`.
    #[inline(never)]
    pub fn plan(&mut self, dims: &[i64], output: Operand, input: (&[i64], Operand)) {
        self.count = describe(&mut self.axes, dims, output, input);
        self.choose_tiles();
    }

    /// Drops or joins loops that revisit the output's elements, as broadcasts and sliding windows do. Returns
    /// whether some may still be revisited.
    pub fn plan_fill(&mut self, dims: &[i64], output: Operand) -> bool {
        let axes = &mut self.axes;
        if describe(axes, dims, output, (&[], output)) == 0 {
            return false;
        }
        let (mut kept, mut reach, mut overlaps) = (0, 0, false);
        for next in 0..axes.len() {
            let (len, stride) = (axes[next].len, axes[next].strides[DST]);
            if stride == 0 {
                break;
            }
            let absorbing = axes[..kept].iter_mut().find(|inner| {
                stride <= inner.len * inner.strides[DST] && stride.is_multiple_of(inner.strides[DST])
            });
            if let Some(inner) = absorbing {
                inner.len += (len - 1) * (stride / inner.strides[DST]);
            } else {
                axes[kept] = axes[next];
                kept += 1;
            }
        }
        axes.truncate(kept);
        merge(axes);
        for axis in axes.iter() {
            overlaps |= axis.strides[DST] <= reach;
            reach += (axis.len - 1) * axis.strides[DST];
        }
        self.count = volume(axes);
        self.choose_tiles();
        overlaps
    }

    #[inline(always)]
    fn choose_tiles(&mut self) {
        if self.count.saturating_mul(self.size) > TILE_BYTES {
            self.choose_several_tiles();
        }
    }

    #[inline(never)]
    fn choose_several_tiles(&mut self) {
        let Self { ref axes, count, size, .. } = *self;
        let (bytes, row, across) = (count.saturating_mul(size), axes[0], innermost_in_source(axes));
        let has_rows = row.strides[DST] == size && row.len * size >= CACHE_LINE;
        let by_rows = has_rows && row.strides[SRC] <= size;
        let words = size.div_ceil(size_of::<f32>());
        self.work = if by_rows { bytes / size_of::<f32>() } else { count.saturating_mul(words + 1) };
        self.streams = outgrows_cache(count, size);
        let (capacity, strided) = if axes.len() == 1 {
            return;
        } else if by_rows {
            (grain(words), 0)
        } else if has_rows && across != 0 && row.strides[SRC] >= CACHE_LINE {
            let row_stride = axes[across].strides[DST];
            // Rows that start within a line would be written partly through the cache and partly past it.
            self.streams |= bytes >= MIN_TRANSPOSED_STREAM_BYTES && row_stride.is_multiple_of(CACHE_LINE);
            let aliases = row_stride.is_multiple_of(ALIASING_STRIDE) && row.len * size > ALIASING_STRIDE;
            self.buffered = aliases || self.streams;
            (TRANSPOSED_TILE_BYTES / size, 1 << SRC)
        } else {
            (TILE_BYTES / size, 1 << SRC)
        };
        self.tiling.cut((axes, count), capacity, 0, strided, &BLOCKS);
    }

    /// # Safety
    /// The operands' contract.
    #[inline(always)]
    pub unsafe fn run(&self, dst: *mut u8, src: *const u8, pool: Pool) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.count == 0 || dst.cast_const() == src {
            } else if self.work == 0 {
                self.copy(&self.axes, [dst, src.cast_mut()]);
            } else {
                self.spread(&Shared([dst, src.cast_mut()]), pool);
            }
        }
    }

    #[inline(never)]
    unsafe fn spread(&self, data: &Shared<2>, pool: Pool) {
        let finish = || {
            if self.streams {
                fence();
            }
        };
        // SAFETY: the caller's promise, and neither boxes nor tiles share an element of the destination.
        unsafe {
            if self.tiling.num_tiles == 0 {
                return spread_boxes(
                    pool,
                    (&self.axes, self.count),
                    self.work,
                    data.0[DST],
                    |offsets, row| {
                        self.copy(row, advanced(data.get(), offsets));
                        finish();
                    },
                );
            }
            spread(pool, self.tiling.num_tiles, self.work, 1, &|tiles| {
                with_scratch(if self.buffered { TRANSPOSED_TILE_BYTES } else { 0 }, &mut |buffer| {
                    let buffer = buffer.as_mut_ptr().cast();
                    self.tiling.for_each(tiles.clone(), &mut |tile| self.copy_tile(tile, data.get(), buffer));
                });
                finish();
            });
        }
    }

    #[inline(always)]
    unsafe fn copy(&self, axes: &[Axis<2>], [dst, src]: [*mut u8; 2]) {
        let mut block = Axes::new();
        axes.iter().for_each(|&axis| block.push(axis));
        // SAFETY: the caller's loops lie in both operands.
        unsafe { Mover::new().copy(self.size, &mut block, dst, src, self.streams) }
    }

    unsafe fn copy_tile(&self, tile: &Tile, mut data: [*mut u8; 2], buffer: *mut u8) {
        let (mover, size, mut block) = (Mover::new(), self.size, Axes::new());
        for (axis, turns) in self.axes.iter().zip(&tile.turns) {
            data = advanced(data, axis.strides.map(|stride| turns.start * stride));
            push_merged(&mut block, Axis { len: turns.len(), ..*axis });
        }
        let [dst, src] = data;
        // SAFETY: the tile is part of both operands and fits the buffer, and the slices make up the tile.
        unsafe {
            if !self.buffered {
                return mover.copy(size, &mut block, dst, src, self.streams);
            }
            let (mut columns, mut rows) = (Axes::new(), Axes::new());
            push_dense(&mut columns, size, tile.loops(&self.axes, SRC));
            push_dense(&mut rows, size, tile.loops(&self.axes, DST));
            rows.iter_mut().for_each(|axis| axis.strides.reverse());
            mover.copy(size, &mut columns, buffer, src, false);
            if !self.streams {
                return mover.copy_in_order(size, &rows, dst, buffer, false);
            }
            let outermost = rows.last().copied().unwrap_or(Axis::ONCE);
            let next = Lookahead::new(&self.axes, tile, self.tiling.lead_axis(), src);
            in_slices(outermost.len, &next, |start, len| {
                if let Some(slice) = rows.last_mut() {
                    slice.len = len;
                }
                let [to, from] = advanced([dst, buffer], outermost.strides.map(|stride| start * stride));
                mover.copy_in_order(size, &rows, to, from, true);
            });
        }
    }
}
