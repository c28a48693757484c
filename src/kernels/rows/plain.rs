//! The folds whose result no order changes, and which are left to the compiler to vectorise: those of
//! integers, and the search for an extreme. The product of complex numbers goes element by element.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::tile::both_forms;
use super::{Key, Loop, Table, Tile};
use crate::datatype::Datatype;
use crate::kernels::number::{Bool, Complex};
use crate::kernels::simd::{Routine, Simd};
use crate::kernels::unaligned::Read;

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
pub static KEY_MAXIMUM: [Loop; 4] = plain!(|totals, later| totals.merge_bits(later, u64::max);
    KeyMaximum<u8>, KeyMaximum<u16>, KeyMaximum<u32>, KeyMaximum<u64>);
/// After `KEY_MAXIMUM` on the same tile, puts the index of the first element with that key in `totals[1]`.
pub static FIND_BITS: [Loop; 4] = plain!(keep_first_key; Find<u8>, Find<u16>, Find<u32>, Find<u64>);
/// The same after `MAXIMUM`, for fp32 and for fp64.
pub static FIND_FLOAT: [Loop; 2] = plain!(keep_first_float; Find<f32>, Find<f64>);
pub static INTEGER_PRODUCT: Loop =
    plain!(portable, IntegerProduct, |totals, later| totals.merge_bits(later, u64::wrapping_mul));
/// Of complex128. The totals are the two parts.
pub static COMPLEX_PRODUCT: Loop =
    plain!(portable, ComplexProduct, |totals, later| totals.merge_pairs(later, complex_product));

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

pub(super) fn add(totals: Table, later: Table) {
    totals.merge_bits(later, u64::wrapping_add);
}

fn keep_first_key(totals: Table, later: Table) {
    totals.merge_pairs(
        later,
        |first, later| if later[0].to_bits() > first[0].to_bits() { later } else { first },
    );
}

fn keep_first_float(totals: Table, later: Table) {
    totals.merge_pairs(
        later,
        |first, later| if first[0].is_nan() || first[0] >= later[0] { first } else { later },
    );
}

#[inline(always)]
fn complex_product([a, b]: [f64; 2], [c, d]: [f64; 2]) -> [f64; 2] {
    [a * c - b * d, a * d + b * c]
}

trait PlainFold {
    type Element: Copy;
    type Total: Copy;
    /// What a row's elements are held against.
    type Target: Copy + Default;
    const IDENTITY: Self::Total;
    const NUM_TOTALS: usize = 1;

    /// From the first total that the row has already.
    #[inline(always)]
    fn target(_total: f64, _: Key) -> Self::Target {
        Self::Target::default()
    }

    /// `left` counts the row's elements in the tile from this one on.
    fn take(total: Self::Total, x: Self::Element, target: Self::Target, key: Key, left: u32) -> Self::Total;

    /// The bits of each total, where it is to be written.
    fn results(total: Self::Total, tile: &Tile) -> [Option<u64>; 2];
}

struct KeyMaximum<T>(PhantomData<T>);
struct Find<T>(PhantomData<T>);
struct Sum<T>(PhantomData<T>);

macro_rules! key_maxima {
    ($($T:ty),*) => {$(
        impl PlainFold for KeyMaximum<$T> {
            type Element = $T;
            type Total = $T;
            type Target = ();
            const IDENTITY: $T = 0;

            #[inline(always)]
            fn take(total: $T, x: $T, (): (), key: Key, _: u32) -> $T {
                total.max(x & key.mask as $T ^ key.flip as $T)
            }
            #[inline(always)]
            fn results(total: $T, _: &Tile) -> [Option<u64>; 2] {
                [Some(total.into()), None]
            }
        }
    )*};
}
key_maxima!(u8, u16, u32, u64);

macro_rules! finds {
    ($($T:ident),* => |$total:ident, $key:ident| $target:expr, |$x:ident| $is_nan:expr) => {$(
        impl PlainFold for Find<$T> {
            type Element = $T;
            type Total = u32;
            type Target = $T;
            // The last element, in case another thread has changed the one that is sought.
            const IDENTITY: u32 = 1;
            const NUM_TOTALS: usize = 2;

            #[inline(always)]
            fn target($total: f64, $key: Key) -> $T {
                ($target) as $T
            }
            #[inline(always)]
            fn take(total: u32, $x: $T, target: $T, _: Key, left: u32) -> u32 {
                total.max(left & u32::from(($x == target) | $is_nan).wrapping_neg())
            }
            #[inline(always)]
            fn results(left: u32, tile: &Tile) -> [Option<u64>; 2] {
                [None, Some((tile.start + tile.len).saturating_sub(left as usize) as u64)]
            }
        }
    )*};
}
finds!(u8, u16, u32, u64 => |total, key| total.to_bits() ^ key.flip, |x| false);
finds!(f32, f64 => |total, key| if key.flip == 0 { total } else { -total }, |x| x.is_nan());

macro_rules! sums {
    ($($T:ty, $Total:ty, |$x:ident| $term:expr;)*) => {$(
        impl PlainFold for Sum<$T> {
            type Element = $T;
            type Total = $Total;
            type Target = ();
            const IDENTITY: $Total = 0;

            #[inline(always)]
            fn take(total: $Total, $x: $T, (): (), _: Key, _: u32) -> $Total {
                total.wrapping_add($term.into())
            }
            #[inline(always)]
            fn results(total: $Total, _: &Tile) -> [Option<u64>; 2] {
                [Some(total as u64), None]
            }
        }
    )*};
}
sums!(Bool, u16, |x| x.0.min(1); u8, u32, |x| x; i32, i64, |x| x; i64, i64, |x| x;);

struct IntegerProduct;

impl PlainFold for IntegerProduct {
    type Element = u64;
    type Total = u64;
    type Target = ();
    const IDENTITY: u64 = 1;

    #[inline(always)]
    fn take(total: u64, x: u64, (): (), _: Key, _: u32) -> u64 {
        total.wrapping_mul(x)
    }
    #[inline(always)]
    fn results(total: u64, _: &Tile) -> [Option<u64>; 2] {
        [Some(total), None]
    }
}

struct ComplexProduct;

impl PlainFold for ComplexProduct {
    type Element = Complex<f64>;
    type Total = [f64; 2];
    type Target = ();
    const IDENTITY: [f64; 2] = [1.0, 0.0];
    const NUM_TOTALS: usize = 2;

    #[inline(always)]
    fn take(total: [f64; 2], x: Complex<f64>, (): (), _: Key, _: u32) -> [f64; 2] {
        complex_product(total, [x.re, x.im])
    }
    #[inline(always)]
    fn results([re, im]: [f64; 2], _: &Tile) -> [Option<u64>; 2] {
        [Some(re.to_bits()), Some(im.to_bits())]
    }
}

struct PlainFolding<F, const COLUMNS: bool>(PhantomData<F>);

impl<F: PlainFold, const COLUMNS: bool> PlainFolding<F, COLUMNS> {
    #[inline(always)]
    unsafe fn target(tile: &Tile, key: Key, row: usize) -> F::Target {
        // SAFETY: the table has the field, and is never uninitialized.
        F::target(unsafe { *tile.total(0, row) }, key)
    }

    #[inline(always)]
    unsafe fn finish(tile: &Tile, row: usize, total: F::Total) {
        for (field, bits) in F::results(total, tile).into_iter().enumerate() {
            if let Some(bits) = bits {
                // SAFETY: the table has the fold's fields.
                unsafe { *tile.total(field, row).cast() = bits };
            }
        }
    }
}

impl<F: PlainFold, const COLUMNS: bool> Routine for PlainFolding<F, COLUMNS> {
    type Data = Tile;
    type Params = Key;
    type Output = ();

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "adapters may keep vector code from inlining")]
    unsafe fn run<S: Simd>(tile: &Tile, &key: &Key) {
        const WIDTH: usize = 128;
        let (tile, len) = (&{ *tile }, tile.len as u32);
        let line = |index: usize| tile.x.line(index).cast_const().cast::<F::Element>();
        // SAFETY: the conditions of `Loop::run`. The first `count` states are written before they are read.
        unsafe {
            for row in 0..if COLUMNS { 0 } else { tile.num_rows } {
                let (mut total, target) = (F::IDENTITY, Self::target(tile, key, row));
                for index in 0..len {
                    total = F::take(total, line(row).add(index as usize).get(), target, key, len - index);
                }
                Self::finish(tile, row, total);
            }
            for group in 0..if COLUMNS { tile.num_rows.div_ceil(WIDTH) } else { 0 } {
                let (first, count) = (group * WIDTH, WIDTH.min(tile.num_rows - group * WIDTH));
                let (mut totals, mut targets) =
                    ([MaybeUninit::uninit(); WIDTH], [MaybeUninit::uninit(); WIDTH]);
                for row in 0..count {
                    totals[row].write(F::IDENTITY);
                    targets[row].write(Self::target(tile, key, first + row));
                }
                for index in 0..len {
                    let elements = line(index as usize).add(first);
                    for row in 0..count {
                        let (total, target) = (totals[row].assume_init(), targets[row].assume_init());
                        totals[row].write(F::take(total, elements.add(row).get(), target, key, len - index));
                    }
                }
                for row in 0..count {
                    Self::finish(tile, first + row, totals[row].assume_init());
                }
            }
        }
    }
}
