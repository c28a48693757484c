//! Cumulative sums. A loop adds each element to the row's total, and writes that to y.

use std::f64::consts::FRAC_1_PI;
use std::marker::PhantomData;

use super::part::{GROUP_LINES, Part, for_each_part};
use super::tile::both_forms;
use super::{Key, Loop, Tile};
use crate::kernels::simd::{Compiled, Mask, Routine, Simd, Stored, Vector};
use crate::kernels::steps::{keep_portable_rolled, keep_rolled};

/// For fp32 and for fp64, both in fp64.
pub static SCAN: [Loop; 2] =
    [scan(both_forms!(up_to_avx2, Scan<f32>), 4), scan(both_forms!(up_to_avx2, Scan<f64>), 8)];
pub static INTEGER_SCAN: Loop = scan(both_forms!(up_to_avx2, IntegerScan), 8);

/// A sum that is below this share of its terms has lost too many digits to their order.
const CANCELLED: f64 = 1.0 / (1 << 26) as f64;

const fn scan(code: [Compiled<Tile, Key>; 2], element_size: usize) -> Loop {
    Loop { code, element_size, num_args: 0, num_totals: 1, merge: |_, _| {} }
}

struct Scan<T, const COLUMNS: bool>(PhantomData<T>);

impl<T: Stored, const COLUMNS: bool> Scan<T, COLUMNS> {
    /// Takes four elements, and returns the total after them. Their sums are a, a + b, (a + b) + c and
    /// (a + b) + (c + d), so only one addition waits for those before, and no positive term lowers a sum.
    /// Where terms cancel or overflow in that order, they are added in turn instead.
    #[inline(always)]
    unsafe fn take_four<V: Vector, const WHOLE: bool>(
        tile: &Tile,
        row: usize,
        part: Part<V, WHOLE>,
        total: V,
    ) -> V {
        // SAFETY: the part lies in a row of the tile, and a vector has four lanes.
        unsafe {
            let is_odd = V::load([1f32, -1.0, 1.0, -1.0].as_ptr()).is_negative();
            let is_upper = V::load([1f32, 1.0, -1.0, -1.0].as_ptr()).is_negative();
            let x = part.load::<T>(tile.x.line(row));
            let pairs = x + x.swap_lanes(1);
            let lower = V::select(is_upper, pairs.swap_lanes(2), V::constant(0.0));
            let sums = V::select(is_odd, pairs, x) + lower;
            // No sum of the data cancels an irrational share of another, so this is as large as either.
            let terms = lower.mul_add(V::constant(FRAC_1_PI), sums).abs();
            let least = terms.mul_add(V::constant(CANCELLED), V::constant(-f64::MIN_POSITIVE));
            if least.lt((total + sums).abs()).all() {
                part.store::<T>(tile.y.line(row), total + sums);
                return total + V::splat(sums.lanes()[3]);
            }
            let (mut results, mut total) = (x, total.lanes()[0]);
            for lane in results.lanes_mut() {
                total = total + *lane;
                *lane = total;
            }
            part.store::<T>(tile.y.line(row), results.canonical());
            V::splat(total)
        }
    }

    #[inline(always)]
    unsafe fn scan_group<S: Simd, V: Vector, const WHOLE: bool>(
        tile: &Tile,
        group: usize,
        part: Part<V, WHOLE>,
    ) {
        // SAFETY: the part lies in each line of the tile, and its tables are padded.
        unsafe {
            let mut total = part.load_field::<S>(tile.total(0, 0));
            for line in group * GROUP_LINES..tile.len.min((group + 1) * GROUP_LINES) {
                keep_rolled();
                total = total + part.load::<T>(tile.x.line(line));
                part.store::<T>(tile.y.line(line), total.canonical());
            }
            total.store(tile.total(0, part.start));
        }
    }
}

impl<T: Stored, const COLUMNS: bool> Routine for Scan<T, COLUMNS> {
    type Data = Tile;
    type Params = Key;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(tile: &Tile, _: &Key) {
        // A copy, which no store can be taken to change.
        let tile = &{ *tile };
        assert!(tile.y.is_present() || tile.len == 0);
        // SAFETY: the conditions of `Loop::run`.
        unsafe {
            for row in 0..if COLUMNS { 0 } else { tile.num_rows } {
                let mut total = S::F64x4::splat(*tile.total(0, row));
                for index in 0..tile.len / 4 {
                    keep_rolled();
                    total = Self::take_four(tile, row, Part::<_, true>::new(4 * index, tile.len), total);
                }
                if !tile.len.is_multiple_of(4) {
                    total = Self::take_four(tile, row, Part::<_, false>::new(tile.len & !3, tile.len), total);
                }
                *tile.total(0, row) = total.lanes()[0];
            }
            for group in 0..if COLUMNS { tile.len.div_ceil(GROUP_LINES) } else { 0 } {
                for_each_part!(S, S::F64, tile.num_rows, |part| Self::scan_group::<S, _, _>(
                    tile, group, part
                ));
            }
        }
    }
}

struct IntegerScan<const COLUMNS: bool>;

impl<const COLUMNS: bool> Routine for IntegerScan<COLUMNS> {
    type Data = Tile;
    type Params = Key;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(tile: &Tile, _: &Key) {
        let tile = &{ *tile };
        assert!(tile.y.is_present() || tile.len == 0);
        let totals = tile.totals.cast::<u64>();
        // SAFETY: the conditions of `Loop::run`.
        unsafe {
            let take = |line: usize, index: usize, total: u64| {
                let total = total.wrapping_add(tile.x.line(line).cast::<u64>().add(index).read_unaligned());
                tile.y.line(line).cast::<u64>().add(index).write_unaligned(total);
                total
            };
            for row in 0..if COLUMNS { 0 } else { tile.num_rows } {
                let total = totals.add(row);
                *total = (0..tile.len).fold(*total, |total, index| take(row, index, total));
            }
            for line in 0..if COLUMNS { tile.len } else { 0 } {
                for row in 0..tile.num_rows {
                    keep_portable_rolled::<S>();
                    *totals.add(row) = take(line, row, *totals.add(row));
                }
            }
        }
    }
}
