//! Copies within one datatype, which need no kernel.

use super::buffer::{Buffered, with_scratch};
use super::flat::{copy_flat, fill_flat};
use super::lookahead::{Lookahead, in_slices};
use super::nest::{self, Operand};
use super::split::{grain, outgrows_cache, spread};
use super::tiling::{BLOCKS, Tile, Tiling};
use crate::datatype::{Datatype, Element};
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
    pub tiling: Tiling<2>,
    datatype: Datatype,
    cost: usize,
    /// Each tile is transposed into a buffer, and then written out row by row.
    buffered: bool,
    streams: bool,
}

impl Move {
    #[inline(always)]
    pub fn empty(datatype: Datatype) -> Self {
        Self { tiling: Tiling::empty(), datatype, cost: 1, buffered: false, streams: false }
    }

    pub fn plan(&mut self, dims: &[i64], output: Operand, input: Operand) {
        let Tiling { axes, count, .. } = &mut self.tiling;
        *count = nest::push_dims(axes, dims, [output.strides, input.strides], [self.datatype.size(); 2]);
        if *count != 0 {
            nest::sort(axes, DST);
            self.choose_tiles();
        }
    }

    /// Finishes a plan whose loops are sorted and counted.
    pub fn choose_tiles(&mut self) {
        let size = self.datatype.size();
        nest::merge(&mut self.tiling.axes, [size; 2]);
        let Tiling { ref axes, count, .. } = self.tiling;
        let bytes = count.saturating_mul(size);
        if bytes <= TILE_BYTES {
            self.tiling.cut(count, 0, 0, &BLOCKS);
            return;
        }
        let (row, across) = (axes[0], self.tiling.innermost_axis(SRC));
        let has_rows = row.strides[DST] == size && row.len * size >= CACHE_LINE;
        let by_rows = has_rows && row.strides[SRC] <= size;
        let transposes = has_rows && across != 0 && row.strides[SRC] >= CACHE_LINE;
        self.cost = size.div_ceil(size_of::<f32>()) + usize::from(!by_rows);
        self.streams = outgrows_cache(count, size);
        if by_rows {
            self.tiling.cut(grain(self.cost), 0, 0, &BLOCKS);
        } else if transposes {
            let row_stride = axes[across].strides[DST];
            // Rows that start within a line would be written partly through the cache and partly past it.
            self.streams |= bytes >= MIN_TRANSPOSED_STREAM_BYTES && row_stride.is_multiple_of(CACHE_LINE);
            let aliases = row_stride.is_multiple_of(ALIASING_STRIDE) && row.len * size > ALIASING_STRIDE;
            self.buffered = aliases || self.streams;
            self.tiling.cut(TRANSPOSED_TILE_BYTES / size, 0, 1 << SRC, &BLOCKS);
        } else {
            self.tiling.cut(TILE_BYTES / size, 0, 1 << SRC, &BLOCKS);
        }
    }

    /// # Safety
    /// The operands' contract.
    pub unsafe fn run(&self, dst: *mut u8, src: *const u8, pool: Pool) {
        let Self { ref tiling, datatype, cost, .. } = *self;
        let size = datatype.size();
        // SAFETY: the operands' contract, and tiles share no element of the destination.
        unsafe {
            match &tiling.axes[..] {
                [] => {}
                _ if dst.cast_const() == src => {}
                [row] if row.strides == [size; 2] => copy_flat(datatype, row.len, dst, src, pool),
                [row] if row.strides == [size, 0] => {
                    let mut value = Element::default();
                    value.0.as_mut_ptr().copy_from_nonoverlapping(src, size);
                    fill_flat(datatype, row.len, dst, &value, pool);
                }
                _ if tiling.num_tiles == 1 && !self.buffered => {
                    self.copy_tile(&tiling.first_tile(), dst, src)
                }
                _ => spread(pool, tiling.num_tiles, tiling.count, cost, &|tiles| {
                    if self.buffered {
                        with_scratch(TRANSPOSED_TILE_BYTES, &mut |buffer| {
                            tiling.for_each(tiles.clone(), |tile| self.copy_through(buffer, tile, dst, src));
                        });
                    } else {
                        tiling.for_each(tiles, |tile| self.copy_tile(tile, dst, src));
                    }
                    if self.streams {
                        fence();
                    }
                }),
            }
        }
    }

    #[inline(always)]
    unsafe fn copy_tile(&self, tile: &Tile<2>, dst: *mut u8, src: *const u8) {
        let mut block = Axes::new();
        for (axis, &extent) in self.tiling.axes.iter().zip(&tile.extents) {
            push_merged(&mut block, Axis { len: extent as usize, ..*axis });
        }
        // SAFETY: the tile is part of both operands.
        unsafe {
            let (dst, src) = (dst.add(tile.offsets[DST]), src.add(tile.offsets[SRC]));
            Mover::new().copy(self.datatype.size(), &mut block, dst, src, self.streams);
        }
    }

    unsafe fn copy_through(&self, buffer: *mut u8, tile: &Tile<2>, dst: *mut u8, src: *const u8) {
        let (tiling, size) = (&self.tiling, self.datatype.size());
        let mut rows = Axes::new();
        let mut dense = size;
        for (len, stride) in tiling.axes_of(tile, DST) {
            push_merged(&mut rows, Axis { len, strides: [stride, dense] });
            dense *= len;
        }
        let outermost = rows.last().copied().unwrap_or(Axis::ONCE);
        // SAFETY: the tile is part of both operands and fits the buffer, and the slices make up the tile.
        unsafe {
            let memory = src.add(tile.offsets[SRC]).cast_mut();
            Buffered { size, axes: tiling.axes_of(tile, SRC), memory, buffer }.gather();
            if !self.streams {
                return Mover::new().copy_in_order(size, &rows, dst.add(tile.offsets[DST]), buffer, false);
            }
            in_slices(outermost.len, &Lookahead::new(tiling, tile, SRC, src), |start, len| {
                if let Some(slice) = rows.last_mut() {
                    slice.len = len;
                }
                let [to, from] = outermost.strides.map(|stride| start * stride);
                Mover::new().copy_in_order(
                    size,
                    &rows,
                    dst.add(tile.offsets[DST] + to),
                    buffer.add(from),
                    true,
                );
            });
        }
    }
}
