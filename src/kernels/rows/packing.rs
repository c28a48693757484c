//! Several lines in one vector, for a tile in the column form whose lines are shorter than that and have no gaps.

use super::lanes::MAX_LANES;
use super::part::Part;
use super::{Lines, Tile};
use crate::kernels::simd::{Float, Simd, Vector};

/// Fewer lines do not repay the start.
const MIN_LINES: usize = 8;

/// Lane `i` has the element of row `i % num_rows`, in line `i / num_rows`.
///
/// A vector may reach into the lines of the next, though never into those of the one after. So y may be an input, if
/// each vector is stored only after the next has been loaded.
#[derive(Clone, Copy)]
pub struct Packing<V> {
    /// The lines from one vector to the next: a power of two.
    pub step: usize,
    num_rows: usize,
    /// Each lane's line, and its row as a place for `Vector::permute`.
    lines: V,
    pub rows: V,
}

impl<V: Vector> Packing<V> {
    /// With fewer lanes, there is little to gain.
    pub const PAYS: bool = V::LANES >= 8 && !V::Scalar::IS_DOUBLE;
    /// Adding this leaves a small integer in the lowest bits.
    const SHIFTER: f64 = (1u64 << V::Scalar::MANTISSA_BITS) as f64;

    /// If the tile, with elements of `T`, suits.
    #[inline(always)]
    pub fn of<T>(tile: &Tile) -> Option<Self> {
        let (num_rows, line_bytes) = (tile.num_rows, tile.num_rows * size_of::<T>());
        if num_rows >= V::LANES
            || tile.len < MIN_LINES
            || tile.x.stride != line_bytes
            || tile.y.is_present() && tile.y.stride != line_bytes
            || tile.weight.stride > Self::factor_len(tile, 0) * size_of::<T>()
            || tile.bias.stride > Self::factor_len(tile, 1) * size_of::<T>()
        {
            return None;
        }
        const LANES: [f32; MAX_LANES] =
            [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];
        assert!(V::LANES <= MAX_LANES);
        // SAFETY: there is a number for each lane.
        let (lanes, count) = (unsafe { V::load(LANES.as_ptr()) }, V::constant(num_rows as u32 as f64));
        let lines = (lanes / count).floor();
        let rows = lanes - lines * count + V::constant(Self::SHIFTER);
        Some(Self { step: V::LANES >> num_rows.next_power_of_two().trailing_zeros(), num_rows, lines, rows })
    }

    /// The elements in a line of the weight (0) or the bias (1).
    #[inline(always)]
    fn factor_len(tile: &Tile, factor: usize) -> usize {
        if tile.shares_factor[factor] { 1 } else { tile.num_rows }
    }

    /// The vector that starts with a line, as a part of line 0 of x or y.
    #[inline(always)]
    pub fn part(self, tile: &Tile, line: usize) -> Part<V, false> {
        Part::new(line * self.num_rows, tile.len * self.num_rows)
    }

    /// From the places of a line's elements to those of the next.
    #[inline(always)]
    pub fn next(self, places: V) -> V {
        places.add_bits(V::with_bits(self.num_rows as u64))
    }

    /// Each lane's value in a field of the args.
    ///
    /// # Safety
    /// The field is padded.
    #[inline(always)]
    pub unsafe fn load_field<S: Simd>(self, field: *const f64) -> V {
        // SAFETY: the caller's promise.
        unsafe { Part::<V, true>::new(0, V::LANES).load_field::<S>(field) }.permute(self.rows)
    }

    /// The elements of the weight (0) or the bias (1) for the vector that starts with a line.
    ///
    /// # Safety
    /// The factor is present, and the line is the tile's.
    #[inline(always)]
    pub unsafe fn load_factor<T: Float>(self, tile: &Tile, factor: usize, line: usize) -> V {
        let Lines { data, stride } = tile.factor(factor);
        let step = stride / size_of::<T>();
        let rows = if tile.shares_factor[factor] { V::constant(Self::SHIFTER) } else { self.rows };
        let part = Part::<V, false>::new(line * step, (tile.len - 1) * step + Self::factor_len(tile, factor));
        // SAFETY: the factor's lines have no gaps between them, and the part ends with the last at the latest.
        unsafe { part.load::<T>(data) }.permute(self.lines.mul_add(V::constant(step as u32 as f64), rows))
    }
}
