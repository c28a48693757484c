//! The search for an extreme that the loop before has found in the same tile, and left in `totals[0]`. Its
//! first index goes to `totals[1]`. If another thread has changed the element, that is some other index.

#![expect(clippy::needless_range_loop, reason = "adapters may keep vector code from inlining")]

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::tile::both_forms;
use super::{Key, Loop, Table, Tile};
use crate::kernels::simd::{Routine, Simd};
use crate::kernels::steps::keep_portable_rolled;

macro_rules! finds {
    ($merge:expr; $($T:ty),*) => {[$(Loop {
        code: both_forms!(up_to_avx2, Find<$T>),
        element_size: size_of::<$T>(),
        num_args: 0,
        num_totals: 2,
        merge: $merge,
    }),*]};
}

/// After `KEY_MAXIMUM`, for elements of 1, 2, 4 and 8 bytes.
pub static FIND_BITS: [Loop; 4] = finds!(keep_first_key; u8, u16, u32, u64);
/// After `MAXIMUM`, for fp32 and for fp64.
pub static FIND_FLOAT: [Loop; 2] = finds!(keep_first_float; f32, f64);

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

trait Sought: Copy {
    fn of_total(total: f64, key: Key) -> Self;
    /// With `NAN`, any NaN is the one sought, since a row with a NaN has no other extreme.
    fn is<const NAN: bool>(self, sought: Self) -> bool;
}

macro_rules! sought {
    ($($T:ident),* => |$total:ident, $key:ident| $sought:expr, |$x:ident| $is_nan:expr) => {$(
        impl Sought for $T {
            #[inline(always)]
            fn of_total($total: f64, $key: Key) -> Self {
                ($sought) as $T
            }
            #[inline(always)]
            fn is<const NAN: bool>(self, sought: Self) -> bool {
                let $x = self;
                ($x == sought) | (NAN & $is_nan)
            }
        }
    )*};
}
sought!(u8, u16, u32, u64 => |total, key| total.to_bits() ^ key.flip, |x| false);
sought!(f32, f64 => |total, key| if key.flip == 0 { total } else { -total }, |x| x.is_nan());

struct Find<T, const COLUMNS: bool>(PhantomData<T>);

impl<T: Sought, const COLUMNS: bool> Find<T, COLUMNS> {
    /// Looks at `N` elements at a time, of which the row has at least as many. The last ones overlap.
    #[inline(always)]
    unsafe fn search<S: Simd, const N: usize, const NAN: bool>(tile: &Tile, row: usize, sought: T) -> usize {
        let mut next = 0;
        loop {
            let start = next.min(tile.len - N);
            let mut has_it = false;
            // SAFETY: the elements lie in the row.
            unsafe {
                for index in 0..N {
                    keep_portable_rolled::<S>();
                    has_it |= tile.x.element::<T>(row, start + index).is::<NAN>(sought);
                }
                next += N;
                if has_it || next >= tile.len {
                    let mut hits = 0u32;
                    for index in 0..N {
                        keep_portable_rolled::<S>();
                        hits |= u32::from(tile.x.element::<T>(row, start + index).is::<NAN>(sought)) << index;
                    }
                    return start + hits.trailing_zeros() as usize % N;
                }
            }
        }
    }
}

impl<T: Sought, const COLUMNS: bool> Routine for Find<T, COLUMNS> {
    type Data = Tile;
    type Params = Key;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(tile: &Tile, &key: &Key) {
        const WIDTH: usize = 128;
        let tile = &{ *tile };
        // SAFETY: the conditions of `Loop::run`. The first `count` states are written before they are read.
        unsafe {
            for row in 0..if COLUMNS { 0 } else { tile.num_rows } {
                let sought = T::of_total(*tile.total(0, row), key);
                let index = match tile.len {
                    32.. if sought.is::<false>(sought) => Self::search::<S, 32, false>(tile, row, sought),
                    8.. => Self::search::<S, 8, true>(tile, row, sought),
                    1.. => Self::search::<S, 1, true>(tile, row, sought),
                    0 => 0,
                };
                *tile.total(1, row).cast() = (tile.start + index) as u64;
            }
            for group in 0..if COLUMNS { tile.num_rows.div_ceil(WIDTH) } else { 0 } {
                let (first, count) = (group * WIDTH, WIDTH.min(tile.num_rows - group * WIDTH));
                let (mut misses, mut sought) =
                    ([MaybeUninit::<u32>::uninit(); WIDTH], [MaybeUninit::uninit(); WIDTH]);
                for row in 0..count {
                    keep_portable_rolled::<S>();
                    misses[row].write(0);
                    sought[row].write(T::of_total(*tile.total(0, first + row), key));
                }
                // Counts the misses before the first hit. The last line is the hit if no other is.
                for line in 0..tile.len.saturating_sub(1) {
                    for row in 0..count {
                        keep_portable_rolled::<S>();
                        let is_hit =
                            tile.x.element::<T>(line, first + row).is::<true>(sought[row].assume_init());
                        let so_far = misses[row].assume_init();
                        misses[row].write(so_far + u32::from((so_far == line as u32) & !is_hit));
                    }
                }
                for row in 0..count {
                    keep_portable_rolled::<S>();
                    *tile.total(1, first + row).cast() =
                        tile.start as u64 + u64::from(misses[row].assume_init());
                }
            }
        }
    }
}
