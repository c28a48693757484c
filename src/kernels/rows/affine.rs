//! The last pass of softmax and of the norms.

use std::marker::PhantomData;

use super::lanes::for_each_index;
use super::part::{GROUP_LINES, Part, for_each_part, prefetch_ahead, splat_value};
use super::tile::both_forms;
use super::{Key, Loop, Tile};
use crate::kernels::movement::{OUTPUT_AHEAD, prefetch_lines};
use crate::kernels::simd::{Compiled, Float, Routine, Simd, Vector};
use crate::kernels::steps::keep_rolled;

/// The fields of the args.
pub const INNER_FACTOR: usize = 0;
pub const INNER_TERM: usize = 1;
pub const OUTER_FACTOR: usize = 2;
pub const OUTER_TERM: usize = 3;
pub const SCALING_FACTOR: usize = 1;

/// `y = ((x * inner_factor + inner_term) * outer_factor + outer_term) * weight + bias`, for fp32 and for fp64. Each
/// product is fused with its sum. The weight and the bias may be absent.
pub static AFFINE: [Loop; 2] = [
    affine(both_forms!(new, Affine<f32, Whole>), 4, 4),
    affine(both_forms!(up_to_avx2, Affine<f64, Whole>), 8, 4),
];
/// `y = x * scaling_factor`, where only a NaN in that arg makes a NaN.
pub static SCALING: [Loop; 2] = [
    affine(both_forms!(new, Affine<f32, Scaling>), 4, 2),
    affine(both_forms!(up_to_avx2, Affine<f64, Scaling>), 8, 2),
];

const fn affine(code: [Compiled<Tile, Key>; 2], element_size: usize, num_args: usize) -> Loop {
    Loop { code, element_size, num_args, num_totals: 0, merge: |_, _| {} }
}

trait Formula {
    /// The field that each of the four args is read from.
    const FIELDS: [usize; 4];
    const ONLY_SCALES: bool;
}

struct Whole;

impl Formula for Whole {
    const FIELDS: [usize; 4] = [INNER_FACTOR, INNER_TERM, OUTER_FACTOR, OUTER_TERM];
    const ONLY_SCALES: bool = false;
}

struct Scaling;

impl Formula for Scaling {
    const FIELDS: [usize; 4] = [SCALING_FACTOR; 4];
    const ONLY_SCALES: bool = true;
}

struct Affine<T, F, const COLUMNS: bool>(PhantomData<(T, F)>);

impl<T: Float, F: Formula, const COLUMNS: bool> Affine<T, F, COLUMNS> {
    #[inline(always)]
    unsafe fn result<V: Vector, const WHOLE: bool>(
        tile: &Tile,
        line: usize,
        part: Part<V, WHOLE>,
        args: [V; 4],
    ) -> V {
        // SAFETY: the part lies in a line of the tile.
        unsafe {
            let x = part.load::<T>(tile.x.line(line));
            if F::ONLY_SCALES {
                return V::select(args[1].unordered(args[1]), V::nan(), x * args[1]);
            }
            // Padding that is NaN passes through the arithmetic without raising an exception.
            let mut y = part.padded(x, f64::NAN).mul_add(args[0], args[1]).mul_add(args[2], args[3]);
            if tile.weight.is_present() {
                let (weight, has_bias) = (part.load::<T>(tile.weight.line(line)), tile.bias.is_present());
                y = if has_bias {
                    y.mul_add(weight, part.load::<T>(tile.bias.line(line)))
                } else {
                    y * weight
                };
            } else if tile.bias.is_present() {
                y = y + part.load::<T>(tile.bias.line(line));
            }
            if WHOLE && !y.has_nan() {
                return y;
            }
            // Keeps this a branch, which is cheaper than choosing in every lane.
            keep_rolled();
            y.canonical()
        }
    }

    #[inline(always)]
    fn splat<V: Vector>([a, b, c, d]: [V::Scalar; 4]) -> [V; 4] {
        [V::splat(a), V::splat(b), V::splat(c), V::splat(d)]
    }

    #[inline(always)]
    unsafe fn map_row<S: Simd, V: Vector>(tile: &Tile, row: usize, values: [V::Scalar; 4]) {
        let (len, y, args) = (tile.len, tile.y.line(row), Self::splat::<V>(values));
        // SAFETY: each part lies in the row.
        unsafe {
            if len < V::LANES {
                let part = Part::<V, false>::new(0, len);
                return part.store::<T>(y, Self::result(tile, row, part, args));
            }
            // The last vector may overlap the one before. It is read first, in case y is x.
            let last = Part::<V, true>::new(len - V::LANES, len);
            let (last_result, mut start) = (Self::result(tile, row, last, args), 0);
            while const { V::LANES > 1 } && start + <S::Unrolled<V>>::LANES <= len {
                if !F::ONLY_SCALES {
                    prefetch_ahead(tile.x.line(row), start * size_of::<T>(), size_of::<S::Unrolled<V>>());
                    if S::FILLS_LINE {
                        prefetch_lines(y, start * size_of::<T>() + OUTPUT_AHEAD, size_of::<S::Unrolled<V>>());
                    }
                }
                let part = Part::<S::Unrolled<V>, true>::new(start, len);
                part.store::<T>(y, Self::result(tile, row, part, Self::splat(values)));
                start += <S::Unrolled<V>>::LANES;
            }
            while start < last.start {
                keep_rolled();
                let part = Part::<V, true>::new(start, len);
                part.store::<T>(y, Self::result(tile, row, part, args));
                start += V::LANES;
            }
            last.store::<T>(y, last_result);
        }
    }

    #[inline(always)]
    unsafe fn map_rows<S: Simd, V: Vector>(tile: &Tile) {
        let (mut first, mut args) = (0, [V::constant(0.0); 4]);
        // SAFETY: the table has the fields, and is padded if there are several rows.
        unsafe {
            while first < tile.num_rows {
                // Rounding the args of many rows at once spares each of them the wait.
                for_each_index!(4, |index| {
                    let field = tile.arg(F::FIELDS[index], first);
                    args[index] = if tile.num_rows == 1 {
                        splat_value(field)
                    } else {
                        Part::<V, true>::new(0, V::LANES).load_field::<S>(field)
                    }
                });
                for lane in 0..V::LANES.min(tile.num_rows - first) {
                    let [a, b, c, d] = &args;
                    let values = [a.lanes()[lane], b.lanes()[lane], c.lanes()[lane], d.lanes()[lane]];
                    Self::map_row::<S, V>(tile, first + lane, values);
                }
                first += V::LANES;
            }
        }
    }

    #[inline(always)]
    unsafe fn map_group<S: Simd, V: Vector, const WHOLE: bool>(
        tile: &Tile,
        group: usize,
        part: Part<V, WHOLE>,
    ) {
        let mut args = [V::constant(0.0); 4];
        // SAFETY: the part lies in each line of the tile, and its table is padded.
        unsafe {
            for_each_index!(4, |index| args[index] = part.load_field::<S>(tile.arg(F::FIELDS[index], 0)));
            for line in group * GROUP_LINES..tile.len.min((group + 1) * GROUP_LINES) {
                keep_rolled();
                part.store::<T>(tile.y.line(line), Self::result(tile, line, part, args));
            }
        }
    }
}

impl<T: Float, F: Formula, const COLUMNS: bool> Routine for Affine<T, F, COLUMNS> {
    type Data = Tile;
    type Params = Key;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(tile: &Tile, _: &Key) {
        // A copy, which no store can be taken to change.
        let tile = &{ *tile };
        if !tile.y.is_present() {
            return;
        }
        // SAFETY: the conditions of `Loop::run`.
        unsafe {
            if const { !COLUMNS } {
                return Self::map_rows::<S, T::Vector<S>>(tile);
            }
            for group in 0..tile.len.div_ceil(GROUP_LINES) {
                for_each_part!(S, T::Vector<S>, tile.num_rows, |part| Self::map_group::<S, _, _>(
                    tile, group, part
                ));
            }
        }
    }
}
