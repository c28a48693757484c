//! Cuts loops into tiles: boxes that are worked on whole, and that pools share out.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::nest::members;
use crate::kernels::movement::{Axis, CACHE_LINE, MAX_AXES};

/// How much a tile should cover in one piece, of the first operand and of each strided one. A line's
/// worth for everyone comes before more for anyone.
pub type Pieces = [[usize; 2]; 3];
pub const BLOCKS: Pieces = [[CACHE_LINE; 2], [8 * CACHE_LINE, 4 * CACHE_LINE], [8 * CACHE_LINE; 2]];
/// The processor prefetches long rows well, if the strided operands' lines stay in the cache meanwhile.
pub const LONG_ROWS: Pieces = [[CACHE_LINE; 2], [128 * CACHE_LINE, CACHE_LINE], [0, 8 * CACHE_LINE]];
/// Transposed operands may not squeeze a tile's rows below this many elements.
pub const MIN_ROW: usize = 16;

/// A loop's length, and that of a whole tile along it.
#[derive(Debug, Clone, Copy)]
struct Side {
    len: usize,
    extent: usize,
}

/// It has no tiles until it is cut, which is done once and where it lies.
#[derive(Debug, Clone)]
pub struct Tiling {
    sides: ArrayVec<Side, MAX_AXES>,
    pub num_tiles: usize,
    /// The elements in a whole tile.
    pub tile_len: usize,
}

pub struct Tile {
    /// The turns of each loop.
    pub turns: ArrayVec<Range<usize>, MAX_AXES>,
    /// The loops that end before the tile is whole.
    pub clipped: u32,
}

impl Tile {
    /// Its length and an operand's stride, along each loop.
    #[inline(always)]
    pub fn loops<const N: usize>(
        &self,
        axes: &[Axis<N>],
        operand: usize,
    ) -> impl Iterator<Item = (usize, usize)> {
        axes.iter()
            .zip(&self.turns)
            .map(move |(axis, turns)| (turns.end - turns.start, axis.strides[operand]))
    }
}

impl Tiling {
    #[inline(always)]
    pub fn new() -> Self {
        Self { sides: ArrayVec::new(), num_tiles: 0, tile_len: 1 }
    }

    /// Chooses tiles of at most `capacity` elements that follow one another in the loops' order.
    pub fn cut_in_order(&mut self, lens: &[usize], mut capacity: usize) {
        self.num_tiles = 1;
        for &len in lens {
            self.sides.push(Side { len, extent: len.min(capacity) });
            self.tile_len *= len.min(capacity);
            self.num_tiles *= len.div_ceil(capacity);
            capacity = (capacity / len).max(1);
        }
    }

    /// Chooses tiles of at most `capacity` elements. They span the first `whole_axes` loops, which must fit, and
    /// use the cache lines of the `strided` operands.
    #[inline(always)]
    pub fn cut<const N: usize>(
        &mut self,
        (axes, count): (&[Axis<N>], usize),
        capacity: usize,
        whole_axes: usize,
        strided: u32,
        pieces: &Pieces,
    ) {
        let fits = count <= capacity;
        for axis in axes {
            self.sides.push(Side { len: axis.len, extent: if fits { axis.len } else { 1 } });
        }
        if fits {
            (self.num_tiles, self.tile_len) = (1, count);
        } else {
            self.shape(capacity, whole_axes, strided, pieces, &|axis, operand| axes[axis].strides[operand]);
        }
    }

    #[inline(never)]
    fn shape(
        &mut self,
        capacity: usize,
        whole_axes: usize,
        strided: u32,
        pieces: &Pieces,
        stride: &dyn Fn(usize, usize) -> usize,
    ) {
        (0..whole_axes).for_each(|axis| self.grow(axis, usize::MAX, capacity));
        self.grow(whole_axes, MIN_ROW.div_ceil(self.tile_len), capacity);
        for bytes in pieces {
            for operand in members(strided | 1) {
                // Along the operand's own innermost loops, until the tile spans so many bytes of it.
                let (bytes, mut previous) = (bytes[operand.min(1)], 0);
                while let Some((stride, axis)) = (0..self.sides.len())
                    .map(|axis| (stride(axis, operand), axis))
                    .filter(|&(stride, _)| previous < stride && stride < bytes)
                    .min()
                {
                    self.grow(axis, bytes.div_ceil(stride), capacity);
                    previous = stride;
                }
            }
        }
        for axis in 0..self.sides.len() {
            self.grow(axis, usize::MAX, capacity);
            if self.sides[axis].extent < self.sides[axis].len {
                break;
            }
        }
        self.num_tiles = self.sides.iter().map(|side| side.len.div_ceil(side.extent)).product();
    }

    /// Lengthens the tile along `axis` towards `wanted`, as far as `capacity` allows.
    #[inline(never)]
    fn grow(&mut self, axis: usize, wanted: usize, capacity: usize) {
        let Side { len, extent } = self.sides[axis];
        if extent >= wanted.min(len) {
            return;
        }
        let others = self.tile_len / extent;
        let room = capacity / others;
        // Rather than leave a sliver of the axis, take all of it.
        let mut grown = if len <= room && len / 2 < wanted { len } else { wanted.min(room) };
        if grown < len && grown >= MIN_ROW {
            // Whole vectors and whole cache lines, so that no run has a tail and no line two writers.
            grown -= grown % (1 << grown.ilog2()).min(CACHE_LINE);
        }
        self.sides[axis].extent = grown.max(extent);
        self.tile_len = others * grown.max(extent);
    }

    /// The elements of a whole tile along the first `num_axes` loops.
    pub fn len_along(&self, num_axes: usize) -> usize {
        self.sides[..num_axes].iter().map(|side| side.extent).product()
    }

    /// The loop along which one tile follows another, most of the time.
    pub fn lead_axis(&self) -> usize {
        self.sides.iter().position(|side| side.len > side.extent).unwrap_or(0)
    }

    /// Visits the tiles with the given numbers.
    #[inline(never)]
    pub fn for_each(&self, tiles: Range<usize>, visit: &mut dyn FnMut(&Tile)) {
        let (mut tile, mut rest) = (Tile { turns: ArrayVec::new(), clipped: 0 }, tiles.start);
        let place = |tile: &mut Tile, axis: usize, Side { len, extent }: Side, start: usize| {
            tile.turns[axis] = start..len.min(start + extent);
            tile.clipped = tile.clipped & !(1 << axis) | u32::from(start + extent > len) << axis;
        };
        for (axis, &side) in self.sides.iter().enumerate() {
            tile.turns.push(0..side.extent);
            if rest != 0 {
                let along = side.len.div_ceil(side.extent);
                place(&mut tile, axis, side, rest % along * side.extent);
                rest /= along;
            }
        }
        for left in (0..tiles.len()).rev() {
            visit(&tile);
            for (axis, &side) in self.sides.iter().enumerate().take_while(|_| left != 0) {
                let next = tile.turns[axis].end;
                place(&mut tile, axis, side, if next < side.len { next } else { 0 });
                if next < side.len {
                    break;
                }
            }
        }
    }
}
