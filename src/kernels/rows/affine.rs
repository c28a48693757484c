//! The last pass of softmax and of the norms.

use std::marker::PhantomData;

use super::part::{GROUP_LINES, Part, for_each_part, splat_value};
use super::tile::both_forms;
use super::{Key, Loop, Tile};
use crate::kernels::simd::{Compiled, Routine, Simd, Stored, Vector};

/// `y = ((x * args[0] + args[1]) * args[2] + args[3]) * weight + bias`, for fp32 and for fp64. Each product
/// is fused with its sum. The weight and the bias may be absent.
pub static AFFINE: [Loop; 2] = [
    affine(both_forms!(new, Affine<f32, Whole>), 4, 4),
    affine(both_forms!(up_to_avx2, Affine<f64, Whole>), 8, 4),
];
/// `y = x * args[1]`, which leaves the first arg to a loop that runs before it.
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
    const FIELDS: [usize; 4] = [0, 1, 2, 3];
    const ONLY_SCALES: bool = false;
}

struct Scaling;

impl Formula for Scaling {
    const FIELDS: [usize; 4] = [1; 4];
    const ONLY_SCALES: bool = true;
}

struct Affine<T, F, const COLUMNS: bool>(PhantomData<(T, F)>);

impl<T: Stored, F: Formula, const COLUMNS: bool> Affine<T, F, COLUMNS> {
    #[inline(always)]
    unsafe fn apply<V: Vector, const WHOLE: bool>(
        tile: &Tile,
        line: usize,
        part: Part<V, WHOLE>,
        args: [V; 4],
    ) {
        // SAFETY: the part lies in a line of the tile.
        unsafe {
            let x = part.load::<T>(tile.x.line(line));
            if F::ONLY_SCALES {
                return part.store::<T>(tile.y.line(line), (x * args[1]).canonical());
            }
            // Padding that is NaN passes through the arithmetic without raising an exception.
            let mut y = part.padded(x, f64::NAN).mul_add(args[0], args[1]).mul_add(args[2], args[3]);
            if tile.weight.is_present() {
                let weight = part.load::<T>(tile.weight.line(line));
                let has_bias = tile.bias.is_present();
                y = if has_bias {
                    y.mul_add(weight, part.load::<T>(tile.bias.line(line)))
                } else {
                    y * weight
                };
            } else if tile.bias.is_present() {
                y = y + part.load::<T>(tile.bias.line(line));
            }
            part.store::<T>(tile.y.line(line), y.canonical());
        }
    }
}

impl<T: Stored, F: Formula, const COLUMNS: bool> Routine for Affine<T, F, COLUMNS> {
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
            for row in 0..if COLUMNS { 0 } else { tile.num_rows } {
                let values = F::FIELDS.map(|field| *tile.arg(field, row));
                for_each_part!(S, T::Vector<S>, tile.len, |part| {
                    let [a, b, c, d] = &values;
                    Self::apply(
                        tile,
                        row,
                        part,
                        [splat_value(a), splat_value(b), splat_value(c), splat_value(d)],
                    )
                });
            }
            for group in 0..if COLUMNS { tile.len.div_ceil(GROUP_LINES) } else { 0 } {
                for_each_part!(S, T::Vector<S>, tile.num_rows, |part| {
                    let args = [
                        part.load_field::<S>(tile.arg(F::FIELDS[0], 0)),
                        part.load_field::<S>(tile.arg(F::FIELDS[1], 0)),
                        part.load_field::<S>(tile.arg(F::FIELDS[2], 0)),
                        part.load_field::<S>(tile.arg(F::FIELDS[3], 0)),
                    ];
                    for line in group * GROUP_LINES..tile.len.min((group + 1) * GROUP_LINES) {
                        Self::apply(tile, line, part, args);
                    }
                });
            }
        }
    }
}
