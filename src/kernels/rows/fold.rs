//! Folds the floats of each row into one or two totals, in an order that no vector's width changes.

#![expect(clippy::needless_range_loop, reason = "adapters may keep vector code from inlining")]

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;

use super::part::{GROUP_LINES, Part, for_each_part, splat_value};
use super::{Key, Tile};
use crate::kernels::simd::{Float, Routine, Simd, Stored, Vector};

/// In the row form, element `i` goes to lane `i % n` of this many bytes of lanes.
const LANES_BYTES: usize = 128;

/// What a row's terms are computed from, beside its elements.
#[derive(Clone, Copy)]
pub struct Constants<V> {
    pub args: [V; 2],
    /// The sign bit of the key's flip.
    pub flip: V,
}

pub trait Fold {
    const IDENTITY: f64 = 0.0;
    const NUM_ARGS: usize = 0;
    const NUM_TOTALS: usize = 1;
    /// Whether the terms are written to y, if that is present.
    const WRITES: bool = false;
    /// An element from which a term is computed without raising a floating-point exception.
    const PADDING: f64 = 0.0;
    /// The elements of a row that are folded in the lanes' precision. Blocks are merged in fp64.
    const BLOCK_LEN: usize = 256;

    #[inline(always)]
    fn term<V: Vector>(x: V, _: Constants<V>) -> V {
        x
    }

    /// Takes a term into the total of index `total`.
    #[inline(always)]
    fn take<V: Vector>(_total: usize, so_far: V, term: V) -> V {
        Self::merge(so_far, term)
    }

    /// Commutative to the bit, NaNs aside.
    #[inline(always)]
    fn merge<V: Vector>(a: V, b: V) -> V {
        a + b
    }
}

/// One total's virtual lanes, which the compiler keeps in registers.
#[repr(align(64))]
#[derive(Clone, Copy)]
struct VirtualLanes(MaybeUninit<[u8; LANES_BYTES]>);

impl VirtualLanes {
    #[inline(always)]
    fn splat<V: Vector>(value: V) -> Self {
        let mut lanes = Self(MaybeUninit::uninit());
        for index in 0..LANES_BYTES / size_of::<V>() {
            lanes.set(index, value);
        }
        lanes
    }

    #[inline(always)]
    fn get<V: Vector>(&self, index: usize) -> V {
        // SAFETY: the index is kept within the lanes, all of which `splat` wrote.
        unsafe { *self.0.as_ptr().cast::<V>().add(index % (LANES_BYTES / size_of::<V>())) }
    }

    #[inline(always)]
    fn set<V: Vector>(&mut self, index: usize, value: V) {
        // SAFETY: the index is kept within the lanes.
        unsafe { *self.0.as_mut_ptr().cast::<V>().add(index % (LANES_BYTES / size_of::<V>())) = value }
    }

    /// Takes a term into vector `index`, as one of a series from index 0 on. Registers cannot be indexed,
    /// so they rotate instead, which `merged` does not notice: it pairs the same lanes after any rotation.
    #[inline(always)]
    fn take_next<F: Fold, V: Vector>(&mut self, total: usize, index: usize, term: V) {
        if V::LANES == 1 {
            return self.set(index, F::take(total, self.get::<V>(index), term));
        }
        let (last, taken) = (LANES_BYTES / size_of::<V>() - 1, F::take(total, self.get::<V>(0), term));
        for index in 0..last {
            self.set(index, self.get::<V>(index + 1));
        }
        self.set(last, taken);
    }

    /// Merges the upper half onto the lower until one lane is left.
    #[inline(always)]
    fn merged<F: Fold, V: Vector>(mut self) -> f64 {
        for level in (0..const { (LANES_BYTES / size_of::<V>()).ilog2() }).rev() {
            for index in 0..1 << level {
                self.set(index, F::merge(self.get::<V>(index), self.get::<V>(index + (1 << level))));
            }
        }
        let mut vector = self.get::<V>(0);
        for level in (0..const { V::LANES.ilog2() }).rev() {
            vector = F::merge(vector, vector.swap_lanes(1 << level));
        }
        vector.lanes()[0].into()
    }
}

/// Folds elements of `T` in lanes of `Precision`.
pub struct Folding<F, T, Precision, const COLUMNS: bool>(PhantomData<(F, T, Precision)>);

impl<F: Fold, T: Stored, Precision: Stored, const COLUMNS: bool> Folding<F, T, Precision, COLUMNS> {
    #[inline(always)]
    fn constants<V: Vector>(key: &Key) -> Constants<V> {
        Constants { args: [V::constant(0.0); 2], flip: V::with_bits(key.flip) }
    }

    #[inline(always)]
    unsafe fn row_constants<V: Vector>(tile: &Tile, key: &Key, row: usize) -> Constants<V> {
        let mut constants = Self::constants(key);
        for field in 0..F::NUM_ARGS {
            // SAFETY: the table has the fold's fields.
            constants.args[field] = unsafe { splat_value(tile.arg(field, row)) };
        }
        constants
    }

    #[inline(always)]
    unsafe fn term<V: Vector, const WHOLE: bool>(
        tile: &Tile,
        line: usize,
        part: Part<V, WHOLE>,
        constants: Constants<V>,
    ) -> V {
        // SAFETY: the part lies in a line of the tile.
        unsafe {
            let x = part.load::<T>(tile.x.line(line));
            let term = F::term(if F::PADDING == 0.0 { x } else { part.padded(x, F::PADDING) }, constants);
            if F::WRITES && tile.y.is_present() {
                part.store::<T>(tile.y.line(line), term);
            }
            term
        }
    }

    #[inline(always)]
    unsafe fn fold_block<S: Simd, V: Vector>(
        tile: &Tile,
        key: &Key,
        row: usize,
        block: Range<usize>,
    ) -> [f64; 2] {
        let (mut start, end) = (block.start, block.end);
        let mut lanes = [VirtualLanes::splat(V::constant(F::IDENTITY)); 2];
        // SAFETY: the block lies in a row of the tile.
        unsafe {
            let constants = Self::row_constants(tile, key, row);
            while end - start >= LANES_BYTES / size_of::<V::Scalar>() {
                for index in 0..LANES_BYTES / size_of::<S::Unrolled<V>>() {
                    let term =
                        Self::term(tile, row, Part::<S::Unrolled<V>, true>::new(start, end), constants);
                    for total in 0..F::NUM_TOTALS {
                        let so_far = lanes[total].get(index);
                        lanes[total].set(index, F::take(total, so_far, term));
                    }
                    start += <S::Unrolled<V>>::LANES;
                }
            }
            while start < end {
                let part = Part::<V, false>::new(start, end);
                let term = part
                    .padded(Self::term(tile, row, part, Self::row_constants(tile, key, row)), F::IDENTITY);
                for total in 0..F::NUM_TOTALS {
                    lanes[total].take_next::<F, V>(total, start, term);
                }
                start += V::LANES;
            }
        }
        [lanes[0].merged::<F, V>(), if F::NUM_TOTALS > 1 { lanes[1].merged::<F, V>() } else { 0.0 }]
    }

    #[inline(always)]
    unsafe fn fold_rows<S: Simd>(tile: &Tile, key: &Key) {
        for row in 0..tile.num_rows {
            let (mut totals, mut start) = ([F::IDENTITY; 2], 0);
            // SAFETY: the row is one of the tile's.
            unsafe {
                while start < tile.len {
                    let end = start + F::BLOCK_LEN.min(tile.len - start);
                    let block = Self::fold_block::<S, Precision::Vector<S>>(tile, key, row, start..end);
                    for total in 0..F::NUM_TOTALS {
                        let merged = F::merge(S::F64::splat(totals[total]), S::F64::splat(block[total]));
                        totals[total] = merged.lanes()[0];
                    }
                    start = end;
                }
                for total in 0..F::NUM_TOTALS {
                    *tile.total(total, row) = totals[total];
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn fold_group<S: Simd, V: Vector, const WHOLE: bool>(
        tile: &Tile,
        key: &Key,
        lines: Range<usize>,
        part: Part<V, WHOLE>,
    ) {
        let (mut constants, mut totals) = (Self::constants::<V>(key), [V::constant(F::IDENTITY); 2]);
        // SAFETY: the lines and the part are the tile's, and its tables are padded.
        unsafe {
            for field in 0..F::NUM_ARGS {
                constants.args[field] = part.load_field::<S>(tile.arg(field, 0));
            }
            for line in lines.clone() {
                let term = Self::term(tile, line, part, constants);
                for total in 0..F::NUM_TOTALS {
                    totals[total] = F::take(total, totals[total], term);
                }
            }
            for total in 0..F::NUM_TOTALS {
                for index in 0..V::LANES / S::F64::LANES {
                    let lane = index * S::F64::LANES;
                    let cells = tile.total(total, part.start + lane);
                    let group = S::F64::load(totals[total].lanes().as_ptr().add(lane));
                    if lines.start == 0 { group } else { F::merge(S::F64::load(cells), group) }.store(cells);
                }
            }
        }
    }
}

impl<F: Fold, T: Stored, Precision: Float, const COLUMNS: bool> Routine
    for Folding<F, T, Precision, COLUMNS>
{
    type Data = Tile;
    type Params = Key;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(tile: &Tile, key: &Key) {
        // Copies, which no store can be taken to change.
        let (tile, key) = (&{ *tile }, &{ *key });
        // SAFETY: the conditions of `Loop::run`.
        unsafe {
            if !COLUMNS {
                return Self::fold_rows::<S>(tile, key);
            }
            // Without lines there is still one group, which writes the identity.
            for group in 0..tile.len.div_ceil(GROUP_LINES).max(1) {
                let lines = group * GROUP_LINES..tile.len.min((group + 1) * GROUP_LINES);
                for_each_part!(S, Precision::Vector<S>, tile.num_rows, |part| {
                    Self::fold_group::<S, _, _>(tile, key, lines.clone(), part)
                });
            }
        }
    }
}
