//! Cuts a loop nest into tiles: boxes that are worked on whole, and that pools share out.

use std::ops::Range;

use super::nest::members;
use crate::kernels::movement::{Axes, Axis, CACHE_LINE, MAX_AXES};

/// How much a tile should cover in one piece, of the first operand and of each strided one. A line's
/// worth for everyone comes before more for anyone.
pub type Pieces = [[usize; 2]; 3];
pub const BLOCKS: Pieces = [[CACHE_LINE; 2], [8 * CACHE_LINE, 4 * CACHE_LINE], [8 * CACHE_LINE; 2]];
/// The processor prefetches long rows well, if the strided operands' lines stay in the cache meanwhile.
pub const LONG_ROWS: Pieces = [[CACHE_LINE; 2], [128 * CACHE_LINE, CACHE_LINE], [0, 8 * CACHE_LINE]];
/// Transposed operands may not squeeze a tile's rows below this many elements.
const MIN_ROW: usize = 16;

#[derive(Debug, Clone)]
pub struct Tiling<const N: usize> {
    pub axes: Axes<N>,
    /// The elements in the whole nest.
    pub count: usize,
    pub num_tiles: usize,

    /// A whole tile's length along each axis.
    extents: [u32; MAX_AXES],
}

#[derive(Debug)]
pub struct Tile<const N: usize> {
    /// Of each operand's first element, in bytes.
    pub offsets: [usize; N],
    pub extents: [u32; MAX_AXES],
    /// The axes along which the nest ends before the tile is whole.
    pub clipped: u32,
}

impl<const N: usize> Tile<N> {
    /// The elements along the first `num_axes` axes.
    #[inline(always)]
    pub fn len_along(&self, num_axes: usize) -> usize {
        self.extents[..num_axes].iter().map(|&extent| extent as usize).product()
    }
}

impl<const N: usize> Tiling<N> {
    #[inline(always)]
    pub fn empty() -> Self {
        Self { axes: Axes::new(), count: 0, num_tiles: 0, extents: [1; MAX_AXES] }
    }

    /// Chooses tiles of at most `capacity` elements, and returns how many a whole one has. They span
    /// the first `whole_axes` axes, which must fit, and use the cache lines of the `strided` operands.
    #[inline]
    pub fn cut(&mut self, capacity: usize, whole_axes: usize, strided: u32, pieces: &Pieces) -> usize {
        if self.count > capacity {
            return self.cut_several(capacity, whole_axes, strided, pieces);
        }
        self.extents.iter_mut().zip(&self.axes).for_each(|(extent, axis)| *extent = axis.len as u32);
        self.num_tiles = 1;
        self.count
    }

    fn cut_several(&mut self, capacity: usize, whole_axes: usize, strided: u32, pieces: &Pieces) -> usize {
        let mut volume = 1;
        for axis in 0..whole_axes {
            self.grow(axis, usize::MAX, capacity, &mut volume);
        }
        let reserved = MIN_ROW.div_ceil(volume).min(self.axes[whole_axes].len);
        self.grow(whole_axes, reserved, capacity, &mut volume);
        for bytes in pieces {
            for operand in members(strided | 1) {
                self.cover(operand, bytes[operand.min(1)], capacity, &mut volume);
            }
        }
        for axis in 0..self.axes.len() {
            self.grow(axis, usize::MAX, capacity, &mut volume);
            if (self.extents[axis] as usize) < self.axes[axis].len {
                break;
            }
        }
        self.num_tiles = (0..self.axes.len()).map(|axis| self.tiles_along(axis)).product();
        volume
    }

    /// Grows the tile along the operand's own innermost axes, until it spans `bytes` of it.
    fn cover(&mut self, operand: usize, bytes: usize, capacity: usize, volume: &mut usize) {
        let mut previous = 0;
        while let Some((stride, axis)) = (self.axes.iter().map(|axis| axis.strides[operand]).zip(0..))
            .filter(|&(stride, _)| previous < stride && stride < bytes)
            .min()
        {
            self.grow(axis, bytes.div_ceil(stride), capacity, volume);
            previous = stride;
        }
    }

    /// Lengthens the tile along `axis` towards `wanted`, as far as `capacity` allows.
    fn grow(&mut self, axis: usize, wanted: usize, capacity: usize, volume: &mut usize) {
        let (len, extent) = (self.axes[axis].len, self.extents[axis] as usize);
        if extent >= wanted.min(len) {
            return;
        }
        let others = *volume / extent;
        let room = capacity / others;
        // Rather than leave a sliver of the axis, take all of it.
        let mut grown = if len <= room && len / 2 < wanted { len } else { wanted.min(room) };
        if grown < len && grown >= MIN_ROW {
            // Whole vectors and whole cache lines, so that no run has a tail and no line two writers.
            grown -= grown % (1 << grown.ilog2()).min(CACHE_LINE);
        }
        grown = grown.max(extent);
        self.extents[axis] = grown as u32;
        *volume = others * grown;
    }

    /// The axis along which one tile follows another, most of the time.
    pub fn lead_axis(&self) -> usize {
        self.axes.iter().zip(self.extents).position(|(axis, extent)| axis.len > extent as usize).unwrap_or(0)
    }

    /// The axis along which `operand` is closest together.
    pub fn innermost_axis(&self, operand: usize) -> usize {
        (0..self.axes.len()).min_by_key(|&axis| self.axes[axis].strides[operand].wrapping_sub(1)).unwrap_or(0)
    }

    #[inline(always)]
    pub fn first_tile(&self) -> Tile<N> {
        Tile { offsets: [0; N], extents: self.extents, clipped: 0 }
    }

    fn tiles_along(&self, axis: usize) -> usize {
        self.axes[axis].len.div_ceil(self.extents[axis] as usize)
    }

    /// A tile's length and an operand's stride, along each axis.
    #[inline(always)]
    pub fn axes_of(&self, tile: &Tile<N>, operand: usize) -> impl Iterator<Item = (usize, usize)> {
        self.axes
            .iter()
            .zip(&tile.extents)
            .map(move |(axis, &extent)| (extent as usize, axis.strides[operand]))
    }

    /// Visits the tiles with the given numbers, of which there is at least one.
    #[inline(always)]
    pub fn for_each(&self, tiles: Range<usize>, mut visit: impl FnMut(&Tile<N>)) {
        let mut tile = self.first_tile();
        let mut starts = [0; MAX_AXES];
        let mut rest = tiles.start;
        for (axis, start) in starts.iter_mut().enumerate() {
            if rest == 0 {
                break;
            }
            let along = self.tiles_along(axis);
            self.place(&mut tile, axis, start, rest % along * self.extents[axis] as usize);
            rest /= along;
        }
        for remaining in (0..tiles.len()).rev() {
            visit(&tile);
            if remaining == 0 {
                break;
            }
            for (axis, start) in starts.iter_mut().enumerate() {
                let next = *start + self.extents[axis] as usize;
                let has_next = next < self.axes[axis].len;
                self.place(&mut tile, axis, start, if has_next { next } else { 0 });
                if has_next {
                    break;
                }
            }
        }
    }

    /// Moves the tile along `axis`, from `start` to `target`.
    #[inline(always)]
    fn place(&self, tile: &mut Tile<N>, axis: usize, start: &mut usize, target: usize) {
        let Axis { len, strides } = self.axes[axis];
        for (offset, stride) in tile.offsets.iter_mut().zip(strides) {
            *offset = *offset - *start * stride + target * stride;
        }
        *start = target;
        tile.extents[axis] = (len - target).min(self.extents[axis] as usize) as u32;
        tile.clipped =
            tile.clipped & !(1 << axis) | u32::from(tile.extents[axis] < self.extents[axis]) << axis;
    }
}
