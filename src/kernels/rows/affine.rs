//! The last pass of softmax and of the norms.

use std::marker::PhantomData;

use super::lanes::for_each_index;
use super::packing::Packing;
use super::part::{GROUP_LINES, Part, for_each_part, prefetch_ahead, splat_value};
use super::tile::both_forms;
use super::{Key, Loop, Tile};
use crate::kernels::movement::{OUTPUT_AHEAD, prefetch_lines};
use crate::kernels::simd::{Compiled, Float, Pair, Routine, Simd, Vector};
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
    /// The elements of the weight (0) or the bias (1) that go with a part of x.
    #[inline(always)]
    unsafe fn factor<V: Vector, const WHOLE: bool>(
        tile: &Tile,
        factor: usize,
        line: usize,
        part: Part<V, WHOLE>,
        packing: Option<Packing<V>>,
    ) -> V {
        // SAFETY: the factor is present, and the part lies in the tile.
        unsafe {
            match packing {
                Some(packing) => packing.load_factor::<T>(tile, factor, line),
                None if COLUMNS && tile.shares_factor[factor] => {
                    V::splat(tile.factor(factor).element::<V::Scalar>(line, 0))
                }
                None => part.load::<T>(tile.factor(factor).line(line)),
            }
        }
    }

    #[inline(always)]
    unsafe fn result<V: Vector, const WHOLE: bool>(
        tile: &Tile,
        line: usize,
        part: Part<V, WHOLE>,
        packing: Option<Packing<V>>,
        args: [V; 4],
    ) -> V {
        // SAFETY: the part lies in a line of the tile, or is the packing's for that line.
        unsafe {
            let x = part.load::<T>(if packing.is_some() { tile.x.data } else { tile.x.line(line) });
            if F::ONLY_SCALES {
                return V::select(args[1].unordered(args[1]), V::nan(), x * args[1]);
            }
            // Padding that is NaN passes through the arithmetic without raising an exception.
            let mut y = part.padded(x, f64::NAN).mul_add(args[0], args[1]).mul_add(args[2], args[3]);
            if COLUMNS && (tile.weight.is_present() || tile.bias.is_present()) {
                // One case for all, since each factor has several. These two change no bit.
                let mut factors = [V::constant(1.0), V::constant(-0.0)];
                for_each_index!(2, |factor| if tile.factor(factor).is_present() {
                    factors[factor] = Self::factor(tile, factor, line, part, packing)
                });
                y = y.mul_add(factors[0], factors[1]);
            } else if tile.weight.is_present() {
                let weight = Self::factor(tile, 0, line, part, packing);
                y = if tile.bias.is_present() {
                    y.mul_add(weight, Self::factor(tile, 1, line, part, packing))
                } else {
                    y * weight
                };
            } else if tile.bias.is_present() {
                y = y + Self::factor(tile, 1, line, part, packing);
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

    /// For a row that fills a vector.
    #[inline(always)]
    unsafe fn map_row<S: Simd, V: Vector>(tile: &Tile, row: usize, values: [V::Scalar; 4]) {
        let (len, y, args) = (tile.len, tile.y.line(row), Self::splat::<V>(values));
        // SAFETY: each part lies in the row.
        unsafe {
            // The last vector may overlap the one before. It is read first, in case y is x.
            let last = Part::<V, true>::new(len - V::LANES, len);
            let (last_result, mut start) = (Self::result(tile, row, last, None, args), 0);
            while const { V::LANES > 1 } && start + <S::Unrolled<V>>::LANES <= len {
                if !F::ONLY_SCALES {
                    prefetch_ahead(tile.x.line(row), start * size_of::<T>(), size_of::<S::Unrolled<V>>());
                    if S::FILLS_LINE {
                        prefetch_lines(y, start * size_of::<T>() + OUTPUT_AHEAD, size_of::<S::Unrolled<V>>());
                    }
                }
                let part = Part::<S::Unrolled<V>, true>::new(start, len);
                part.store::<T>(y, Self::result(tile, row, part, None, Self::splat(values)));
                start += <S::Unrolled<V>>::LANES;
            }
            while start < last.start {
                keep_rolled();
                let part = Part::<V, true>::new(start, len);
                part.store::<T>(y, Self::result(tile, row, part, None, args));
                start += V::LANES;
            }
            last.store::<T>(y, last_result);
        }
    }

    #[inline(always)]
    unsafe fn map_rows<S: Simd, V: Vector>(tile: &Tile) {
        let (mut first, mut args) = (0, [V::constant(0.0); 4]);
        // Only the longest vectors reach from one row into the next. In place, that load would wait for the masked
        // store before it, so the store waits instead.
        let (short, mut waiting) = (Part::<V, false>::new(0, tile.len), V::constant(0.0));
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
                    let row = first + lane;
                    if V::LANES == 1 || tile.len >= V::LANES {
                        Self::map_row::<S, V>(tile, row, values);
                        continue;
                    }
                    let result = Self::result(tile, row, short, None, Self::splat(values));
                    if !S::FILLS_LINE {
                        short.store::<T>(tile.y.line(row), result);
                    } else if row != 0 {
                        short.store::<T>(tile.y.line(row - 1), waiting);
                    }
                    waiting = result;
                }
                first += V::LANES;
            }
            if S::FILLS_LINE && tile.len < V::LANES && tile.num_rows != 0 {
                short.store::<T>(tile.y.line(tile.num_rows - 1), waiting);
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
                part.store::<T>(tile.y.line(line), Self::result(tile, line, part, None, args));
            }
        }
    }

    #[inline(always)]
    unsafe fn map_packed<S: Simd, V: Vector>(tile: &Tile, packing: Packing<V>) {
        let (mut args, mut line) = ([V::constant(0.0); 4], 0);
        let (mut earlier, mut waiting) = (Part::<V, false>::new(0, 0), V::constant(0.0));
        // SAFETY: the parts lie in the tile, and its table is padded.
        unsafe {
            for_each_index!(4, |index| args[index] = packing.load_field::<S>(tile.arg(F::FIELDS[index], 0)));
            while line < tile.len {
                keep_rolled();
                let part = packing.part(tile, line);
                let result = Self::result(tile, line, part, Some(packing), args);
                earlier.store::<T>(tile.y.data, waiting);
                (earlier, waiting, line) = (part, result, line + packing.step);
            }
            earlier.store::<T>(tile.y.data, waiting);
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
            if const { Packing::<T::Vector<S>>::PAYS }
                && let Some(packing) = Packing::of::<T>(tile)
            {
                return Self::map_packed::<S, T::Vector<S>>(tile, packing);
            }
            for group in 0..tile.len.div_ceil(GROUP_LINES) {
                // The args of more than two vectors would not fit the registers.
                if const { !F::ONLY_SCALES && S::REGISTERS <= 16 && S::F32::LANES > 1 } {
                    for_each_part!(S, T::Vector<S> => Pair<T::Vector<S>>, tile.num_rows, |part| {
                        Self::map_group::<S, _, _>(tile, group, part)
                    });
                    continue;
                }
                for_each_part!(S, T::Vector<S>, tile.num_rows, |part| Self::map_group::<S, _, _>(
                    tile, group, part
                ));
            }
        }
    }
}
