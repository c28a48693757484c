//! The folds of integers, whose result no order changes, and which are left to the compiler to vectorise.
//! The product of complex numbers goes element by element, as does one that leaves the range of fp64.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::lanes::for_each_index;
use super::tile::both_forms;
use super::{Key, Loop, Table, Tile};
use crate::datatype::Datatype;
use crate::kernels::number::{Bool, Complex};
use crate::kernels::simd::{Routine, Simd};
use crate::kernels::steps::keep_portable_rolled;

macro_rules! plain {
    ($compile:ident, $F:ty, $merge:expr) => {
        Loop {
            code: both_forms!($compile, PlainFolding<$F>),
            element_size: size_of::<<$F as PlainFold>::Element>(),
            num_args: 0,
            num_totals: <$F>::NUM_TOTALS,
            merge: $merge,
        }
    };
    ($merge:expr; $($F:ty),*) => { [$(plain!(up_to_avx2, $F, $merge)),*] };
}

/// The largest key, for elements of 1, 2, 4 and 8 bytes.
pub static KEY_MAXIMUM: [Loop; 4] = [
    plain!(up_to_avx2, KeyMaximum<u8>, maximum),
    plain!(up_to_avx2, KeyMaximum<u16>, maximum),
    plain!(up_to_avx2, KeyMaximum<u32>, maximum),
    // AVX2 has no maximum of this width.
    plain!(new, KeyMaximum<u64>, maximum),
];
pub static INTEGER_PRODUCT: Loop =
    plain!(portable, IntegerProduct, |totals, later| totals.merge_bits(later, u64::wrapping_mul));
/// Of complex128. The totals are the two parts.
pub static COMPLEX_PRODUCT: Loop =
    plain!(portable, ComplexProduct, |totals, later| totals.merge_pairs(later, complex_product));

/// Of fp32 and of fp64. The totals are for `unscaled`.
pub static SCALED_PRODUCT: [Loop; 2] =
    [plain!(portable, ScaledProduct<f32>, merge_scaled), plain!(portable, ScaledProduct<f64>, merge_scaled)];

/// The sum as an int64, and the datatype that the loop reads.
pub fn integer_sum(datatype: Datatype) -> (&'static Loop, Datatype) {
    static SUMS: [Loop; 4] = plain!(add; Sum<Bool>, Sum<u8>, Sum<i32>, Sum<i64>);
    match datatype {
        Datatype::Bool => (&SUMS[0], datatype),
        Datatype::Uint8 => (&SUMS[1], datatype),
        Datatype::Int8 | Datatype::Int16 | Datatype::Uint16 | Datatype::Int32 => (&SUMS[2], Datatype::Int32),
        Datatype::Uint64 => (&SUMS[3], datatype),
        _ => (&SUMS[3], Datatype::Int64),
    }
}

fn add(totals: Table, later: Table) {
    totals.merge_bits(later, u64::wrapping_add);
}

fn maximum(totals: Table, later: Table) {
    totals.merge_bits(later, u64::max);
}

#[inline(always)]
fn complex_product([a, b]: [f64; 2], [c, d]: [f64; 2]) -> [f64; 2] {
    [a * c - b * d, a * d + b * c]
}

/// A scaled number is a factor, and the power of this that multiplies it.
const BASE: f64 = f64::from_bits((1023 + 256) << 52);

#[inline(never)]
fn scaled_product([a, of_a]: [f64; 2], [b, of_b]: [f64; 2]) -> [f64; 2] {
    let mut power = of_a + of_b;
    let mut near_one = |mut factor: f64| {
        while factor.is_finite() && factor.abs() > BASE {
            (factor, power) = (factor / BASE, power + 1.0);
        }
        while factor != 0.0 && factor.abs() < 1.0 / BASE {
            (factor, power) = (factor * BASE, power - 1.0);
        }
        factor
    };
    [near_one(a) * near_one(b), power]
}

fn merge_scaled(totals: Table, later: Table) {
    totals.merge_pairs(later, scaled_product);
}

pub fn unscaled(factor: f64, power: f64) -> f64 {
    let step = if power < 0.0 { 1.0 / BASE } else { BASE };
    (0..power.abs().min(9.0) as u32).fold(factor, |value, _| value * step)
}

trait PlainFold {
    type Element: Copy;
    type Total: Copy;
    const IDENTITY: Self::Total;
    const NUM_TOTALS: usize = 1;

    fn take(total: Self::Total, x: Self::Element, key: Key) -> Self::Total;
    fn bits(total: Self::Total) -> [u64; 2];
}

struct KeyMaximum<T>(PhantomData<T>);
struct Sum<T>(PhantomData<T>);

macro_rules! key_maxima {
    ($($T:ty),*) => {$(
        impl PlainFold for KeyMaximum<$T> {
            type Element = $T;
            type Total = $T;
            const IDENTITY: $T = 0;

            #[inline(always)]
            fn take(total: $T, x: $T, key: Key) -> $T {
                total.max(x & key.mask as $T ^ key.flip as $T)
            }
            #[inline(always)]
            fn bits(total: $T) -> [u64; 2] {
                [total.into(), 0]
            }
        }
    )*};
}
key_maxima!(u8, u16, u32, u64);

macro_rules! sums {
    ($($T:ty, $Total:ty, |$x:ident| $term:expr;)*) => {$(
        impl PlainFold for Sum<$T> {
            type Element = $T;
            type Total = $Total;
            const IDENTITY: $Total = 0;

            #[inline(always)]
            fn take(total: $Total, $x: $T, _: Key) -> $Total {
                total.wrapping_add($term.into())
            }
            #[inline(always)]
            fn bits(total: $Total) -> [u64; 2] {
                [total as u64, 0]
            }
        }
    )*};
}
sums!(Bool, u16, |x| x.0.min(1); u8, u32, |x| x; i32, i64, |x| x; i64, i64, |x| x;);

struct IntegerProduct;

impl PlainFold for IntegerProduct {
    type Element = u64;
    type Total = u64;
    const IDENTITY: u64 = 1;

    #[inline(always)]
    fn take(total: u64, x: u64, _: Key) -> u64 {
        total.wrapping_mul(x)
    }
    #[inline(always)]
    fn bits(total: u64) -> [u64; 2] {
        [total, 0]
    }
}

struct ComplexProduct;

impl PlainFold for ComplexProduct {
    type Element = Complex<f64>;
    type Total = [f64; 2];
    const IDENTITY: [f64; 2] = [1.0, 0.0];
    const NUM_TOTALS: usize = 2;

    #[inline(always)]
    fn take(total: [f64; 2], x: Complex<f64>, _: Key) -> [f64; 2] {
        complex_product(total, [x.re, x.im])
    }
    #[inline(always)]
    fn bits([re, im]: [f64; 2]) -> [u64; 2] {
        [re.to_bits(), im.to_bits()]
    }
}

struct ScaledProduct<T>(PhantomData<T>);

impl<T: Copy + Into<f64>> PlainFold for ScaledProduct<T> {
    type Element = T;
    type Total = [f64; 2];
    const IDENTITY: [f64; 2] = [1.0, 0.0];
    const NUM_TOTALS: usize = 2;

    #[inline(always)]
    fn take([factor, power]: [f64; 2], x: T, _: Key) -> [f64; 2] {
        // No scale changes 0, an infinity or NaN.
        let (x, is_settled) = (x.into(), factor == 0.0 || !factor.is_finite());
        if (factor * x).is_normal() || is_settled {
            return [factor * x, power];
        }
        scaled_product([factor, power], [x, 0.0])
    }
    #[inline(always)]
    fn bits(total: [f64; 2]) -> [u64; 2] {
        total.map(f64::to_bits)
    }
}

struct PlainFolding<F, const COLUMNS: bool>(PhantomData<F>);

impl<F: PlainFold, const COLUMNS: bool> PlainFolding<F, COLUMNS> {
    #[inline(always)]
    unsafe fn finish(tile: &Tile, row: usize, total: F::Total) {
        // SAFETY: the table has the fold's fields.
        for_each_index!(F::NUM_TOTALS, |field| unsafe {
            *tile.total(field, row).cast() = F::bits(total)[field]
        });
    }
}

impl<F: PlainFold, const COLUMNS: bool> Routine for PlainFolding<F, COLUMNS> {
    type Data = Tile;
    type Params = Key;
    type Output = ();

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "adapters may keep vector code from inlining")]
    unsafe fn run<S: Simd>(tile: &Tile, &key: &Key) {
        const WIDTH: usize = 256;
        let tile = &{ *tile };
        // SAFETY: the conditions of `Loop::run`. The first `count` totals are written before they are read.
        unsafe {
            for row in 0..if COLUMNS { 0 } else { tile.num_rows } {
                let mut total = F::IDENTITY;
                for index in 0..tile.len {
                    keep_portable_rolled::<S>();
                    total = F::take(total, tile.x.element(row, index), key);
                }
                Self::finish(tile, row, total);
            }
            for group in 0..if COLUMNS { tile.num_rows.div_ceil(WIDTH) } else { 0 } {
                let (first, count) = (group * WIDTH, WIDTH.min(tile.num_rows - group * WIDTH));
                let mut totals = [MaybeUninit::uninit(); WIDTH];
                for row in 0..count {
                    keep_portable_rolled::<S>();
                    totals[row].write(F::IDENTITY);
                }
                for line in 0..tile.len {
                    for row in 0..count {
                        keep_portable_rolled::<S>();
                        totals[row].write(F::take(
                            totals[row].assume_init(),
                            tile.x.element(line, first + row),
                            key,
                        ));
                    }
                }
                for row in 0..count {
                    keep_portable_rolled::<S>();
                    Self::finish(tile, first + row, totals[row].assume_init());
                }
            }
        }
    }
}
