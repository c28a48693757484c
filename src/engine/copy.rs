//! Copies and fills, which go straight from memory to memory.

use super::buffer::{Buffered, with_scratch};
use super::elementwise::{Elementwise, apply};
use super::flat::{copy_flat, fill_flat};
use super::lookahead::{Lookahead, MIN_LOOKAHEAD_BYTES, in_slices};
use super::nest::{self, Operand, UNUSED_STRIDES};
use super::split::{grain, outgrows_cache, spread};
use super::tiling::{Tile, Tiling};
use crate::datatype::{Datatype, Element};
use crate::kernels::cast;
use crate::kernels::movement::{Axes, Axis, CACHE_LINE, DST, Mover, SRC, fence, push_merged};
use crate::threadpool::Pool;

/// The bytes in a tile that is not copied row by row, and so must stay in the cache meanwhile.
const TILE_BYTES: usize = 16 << 10;
const TRANSPOSED_TILE_BYTES: usize = 32 << 10;
/// Rows that lie a multiple of this apart compete for a few sets of the L1 cache.
const ALIASING_STRIDE: usize = 512;
/// Short scattered rows miss the cache one by one, so bypassing it pays sooner than for long ones.
const MIN_TRANSPOSED_STREAM_BYTES: usize = 8 << 20;

/// A planned copy, which casts if the datatypes differ.
#[derive(Debug, Clone)]
pub struct Transfer(Route);

#[derive(Debug, Clone)]
#[allow(clippy::large_enum_variant)]
enum Route {
    Move(Move),
    Cast(Elementwise),
}

impl Transfer {
    #[inline]
    pub fn new(dims: &[i64], output: Operand, input: Operand) -> Self {
        Self(if output.datatype == input.datatype {
            let mut plan = Move::empty(output.datatype);
            plan.plan(dims, output, input);
            Route::Move(plan)
        } else {
            Route::Cast(Elementwise::new(cast(input.datatype, output.datatype), dims, output, &[input]))
        })
    }

    /// # Safety
    /// The addresses are those of the planned operands, under the operands' contract.
    #[inline]
    pub unsafe fn run(&self, output: *mut u8, input: *const u8, pool: Pool) {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.0 {
                Route::Move(plan) => plan.run(output, input, pool),
                Route::Cast(plan) => plan.run(output, &[input], pool),
            }
        }
    }
}

/// Plans and runs a `Transfer`.
///
/// # Safety
/// The operands' contract.
pub unsafe fn copy(
    dims: &[i64],
    output: Operand,
    output_data: *mut u8,
    input: Operand,
    input_data: *const u8,
    pool: Pool,
) {
    // SAFETY: the caller's promise.
    unsafe {
        if output.datatype == input.datatype {
            let mut plan = Move::empty(output.datatype);
            plan.plan(dims, output, input);
            plan.run(output_data, input_data, pool);
        } else {
            let kernel = cast(input.datatype, output.datatype);
            apply(&kernel, dims, output, output_data, &[input], &[input_data], pool);
        }
    }
}

/// Sets every element of `output`, which may overlap itself, to `value`.
///
/// # Safety
/// The operands' contract.
pub unsafe fn fill(dims: &[i64], output: Operand, data: *mut u8, value: &Element, pool: Pool) {
    let mut plan = Move::empty(output.datatype);
    let axes = &mut plan.tiling.axes;
    if nest::push_dims(axes, dims, [output.strides, &UNUSED_STRIDES], [output.datatype.size(); 2]) == 0 {
        return;
    }
    nest::sort(axes, DST);
    let overlaps = fold_overlaps(axes);
    plan.tiling.count = axes.iter().map(|axis| axis.len).product();
    plan.choose_tiles();
    // SAFETY: the caller's promise. Threads must not race, even to write the same bytes.
    unsafe { plan.run(data, value.as_ptr(), if overlaps { Pool::NONE } else { pool }) }
}

/// Drops or joins sorted loops that revisit the destination's elements, as broadcasts and sliding
/// windows do. Returns whether some may still be revisited.
fn fold_overlaps(axes: &mut Axes<2>) -> bool {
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
    for axis in axes.iter() {
        overlaps |= axis.strides[DST] <= reach;
        reach += (axis.len - 1) * axis.strides[DST];
    }
    overlaps
}

/// A copy between operands of one datatype.
#[derive(Debug, Clone)]
struct Move {
    tiling: Tiling<2>,
    datatype: Datatype,
    cost: usize,
    /// Each tile is transposed into a buffer, and then written out row by row.
    buffered: bool,
}

impl Move {
    #[inline(always)]
    fn empty(datatype: Datatype) -> Self {
        Self { tiling: Tiling::empty(), datatype, cost: 1, buffered: false }
    }

    fn plan(&mut self, dims: &[i64], output: Operand, input: Operand) {
        let Tiling { axes, count, .. } = &mut self.tiling;
        *count = nest::push_dims(axes, dims, [output.strides, input.strides], [self.datatype.size(); 2]);
        if *count != 0 {
            nest::sort(axes, DST);
            self.choose_tiles();
        }
    }

    fn choose_tiles(&mut self) {
        let size = self.datatype.size();
        nest::merge(&mut self.tiling.axes, [size; 2]);
        let Tiling { ref axes, count, .. } = self.tiling;
        if count * size <= TILE_BYTES {
            self.tiling.cut(count, 0, 0);
            return;
        }
        let (row, across) = (axes[0], self.tiling.innermost_axis(SRC));
        let has_rows = row.strides[DST] == size && row.len * size >= CACHE_LINE;
        let by_rows = has_rows && row.strides[SRC] <= size;
        let transposes = has_rows && across != 0 && row.strides[SRC] >= CACHE_LINE;
        self.cost = size.div_ceil(size_of::<f32>()) + usize::from(!by_rows);
        if transposes {
            let aliases = axes[across].strides[DST].is_multiple_of(ALIASING_STRIDE);
            self.buffered =
                aliases && row.len * size > ALIASING_STRIDE || count * size >= MIN_LOOKAHEAD_BYTES;
        }
        if by_rows {
            self.tiling.cut(grain(self.cost), 0, 0);
        } else {
            let tile_bytes = if transposes { TRANSPOSED_TILE_BYTES } else { TILE_BYTES };
            self.tiling.cut(tile_bytes / size, 0, 1 << SRC);
        }
    }

    unsafe fn run(&self, dst: *mut u8, src: *const u8, pool: Pool) {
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
                    self.copy_tile(&tiling.first_tile(), dst, src, false)
                }
                _ => spread(pool, tiling.num_tiles, tiling.count, cost, &|tiles| {
                    let stream = outgrows_cache(tiling.count, size)
                        || self.buffered && tiling.count * size >= MIN_TRANSPOSED_STREAM_BYTES;
                    if self.buffered {
                        with_scratch(TRANSPOSED_TILE_BYTES, &mut |buffer| {
                            tiling.for_each(tiles.clone(), |tile| {
                                self.copy_through(buffer, tile, dst, src, stream)
                            });
                        });
                    } else {
                        tiling.for_each(tiles, |tile| self.copy_tile(tile, dst, src, stream));
                    }
                    if stream {
                        fence();
                    }
                }),
            }
        }
    }

    #[inline(always)]
    unsafe fn copy_tile(&self, tile: &Tile<2>, dst: *mut u8, src: *const u8, stream: bool) {
        let mut block = Axes::new();
        for (axis, &extent) in self.tiling.axes.iter().zip(&tile.extents) {
            push_merged(&mut block, Axis { len: extent as usize, ..*axis });
        }
        // SAFETY: the tile is part of both operands.
        unsafe {
            let (dst, src) = (dst.add(tile.offsets[DST]), src.add(tile.offsets[SRC]));
            Mover::new().copy(self.datatype.size(), &mut block, dst, src, stream);
        }
    }

    unsafe fn copy_through(
        &self,
        buffer: *mut u8,
        tile: &Tile<2>,
        dst: *mut u8,
        src: *const u8,
        stream: bool,
    ) {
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
            in_slices(outermost.len, &[Lookahead::new(tiling, tile, SRC, src)], |start, len| {
                if let Some(slice) = rows.last_mut() {
                    slice.len = len;
                }
                let [to, from] = outermost.strides.map(|stride| start * stride);
                Mover::new().copy_in_order(
                    size,
                    &rows,
                    dst.add(tile.offsets[DST] + to),
                    buffer.add(from),
                    stream,
                );
            });
        }
    }
}
