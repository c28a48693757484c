//! The search for an extreme that the loop before has found in the same tile, and left in `totals[0]`. Its
//! first index goes to `totals[1]`. If another thread has changed the element, that is some other index.

#![expect(clippy::needless_range_loop, reason = "adapters may keep vector code from inlining")]

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::lanes::for_each_index;
use super::tile::both_forms;
use super::{Key, Loop, Table, Tile};
use crate::kernels::simd::{Mask, Routine, Simd, Stored, Vector};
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
    /// Any NaN is the one sought, since a row with a NaN has no other extreme.
    fn is(self, sought: Self) -> bool;

    /// Searches a row that suits long steps.
    ///
    /// # Safety
    /// Here and below: the row is the tile's.
    #[inline(always)]
    unsafe fn search_quickly<S: Simd>(self, tile: &Tile, row: usize) -> Option<usize> {
        // SAFETY: the caller's promise.
        if tile.len >= 32 { Some(unsafe { search::<S, Self, 32>(tile, row, self) }) } else { None }
    }
}

macro_rules! sought_bits {
    ($($T:ident),*) => {$(
        impl Sought for $T {
            #[inline(always)]
            fn of_total(total: f64, key: Key) -> Self {
                (total.to_bits() ^ key.flip) as $T
            }
            #[inline(always)]
            fn is(self, sought: Self) -> bool {
                self == sought
            }
        }
    )*};
}
sought_bits!(u8, u16, u32, u64);

macro_rules! sought_floats {
    ($($T:ident in $Vector:ident),*) => {$(
        impl Sought for $T {
            #[inline(always)]
            fn of_total(total: f64, key: Key) -> Self {
                (if key.flip == 0 { total } else { -total }) as $T
            }
            #[inline(always)]
            fn is(self, sought: Self) -> bool {
                (self == sought) | self.is_nan()
            }
            #[inline(always)]
            unsafe fn search_quickly<S: Simd>(self, tile: &Tile, row: usize) -> Option<usize> {
                let sought = S::$Vector::splat(self);
                // SAFETY: the caller's promise, and the row has the elements of a step.
                unsafe {
                    match tile.len / S::$Vector::LANES {
                        _ if self.is_nan() => None,
                        0 => None,
                        1..4 => Some(search_vectors::<$T, _, 1>(tile, row, sought)),
                        4.. => Some(search_vectors::<$T, _, 4>(tile, row, sought)),
                    }
                }
            }
        }
    )*};
}
sought_floats!(f32 in F32, f64 in F64);

/// Looks at `N` elements at a time, of which the row has at least as many. The last ones overlap.
#[inline(always)]
unsafe fn search<S: Simd, T: Sought, const N: usize>(tile: &Tile, row: usize, sought: T) -> usize {
    let mut next = 0;
    loop {
        let start = next.min(tile.len - N);
        let mut has_it = false;
        // SAFETY: the elements lie in the row.
        unsafe {
            for index in 0..N {
                keep_portable_rolled::<S>();
                has_it |= tile.x.element::<T>(row, start + index).is(sought);
            }
            next += N;
            if has_it || next >= tile.len {
                let mut hits = 0u32;
                for index in 0..N {
                    keep_portable_rolled::<S>();
                    hits |= u32::from(tile.x.element::<T>(row, start + index).is(sought)) << index;
                }
                return start + hits.trailing_zeros() as usize % N;
            }
        }
    }
}

/// As `search`, with `N` vectors at a time, for a float that is no NaN. The compiler vectorises that one poorly.
#[inline(always)]
unsafe fn search_vectors<T: Stored, V: Vector, const N: usize>(tile: &Tile, row: usize, sought: V) -> usize {
    const PLACES: [f32; 32] = {
        let (mut places, mut index) = ([0.0; _], 0);
        while index < places.len() {
            places[index] = index as f32;
            index += 1;
        }
        places
    };
    let (elements, step, mut next) = (tile.x.line(row).cast_const().cast::<T>(), N * V::LANES, 0);
    assert!(step <= PLACES.len());
    // SAFETY: a step's elements lie in the row, and each has a place.
    unsafe {
        loop {
            let start = next.min(tile.len - step);
            let mut hits = [V::load(elements.add(start)).eq(sought); N];
            let mut any_hit = hits[0];
            for index in 1..N {
                hits[index] = V::load(elements.add(start + index * V::LANES)).eq(sought);
                any_hit = any_hit.or(hits[index]);
            }
            next += step;
            if any_hit.any() || next >= tile.len {
                let mut first = V::constant((step - 1) as f64);
                for back in 0..N {
                    let index = N - 1 - back;
                    first = V::select(hits[index], V::load(PLACES.as_ptr().add(index * V::LANES)), first);
                }
                for_each_index!(V::LANES.ilog2() as usize, |level| first =
                    first.min(first.swap_lanes(1 << level)));
                let place: f64 = first.lanes()[0].into();
                return start + place as i32 as usize;
            }
        }
    }
}

struct Find<T, const COLUMNS: bool>(PhantomData<T>);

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
                let index = match (sought.search_quickly::<S>(tile, row), tile.len) {
                    (Some(index), _) => index,
                    (None, 8..) => search::<S, T, 8>(tile, row, sought),
                    (None, 1..) => search::<S, T, 1>(tile, row, sought),
                    (None, 0) => 0,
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
                        let is_hit = tile.x.element::<T>(line, first + row).is(sought[row].assume_init());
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
