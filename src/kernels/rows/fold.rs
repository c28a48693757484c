//! Folds the floats of each row into one or two totals, in an order that no vector's width changes.

#![expect(clippy::needless_range_loop, reason = "adapters may keep vector code from inlining")]

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;

use super::lanes::{LANES_BYTES, MAX_LANES, VirtualLanes, for_each_index, merge_lanes, merge_lanes_of_each};
use super::packing::Packing;
use super::part::{GROUP_LINES, Part, for_each_part, prefetch_ahead, splat_value};
use super::{Key, Tile};
use crate::kernels::movement::{INPUT_AHEAD, OUTPUT_AHEAD, prefetch_lines};
use crate::kernels::simd::{Float, Mask, Routine, Simd, Stored, Vector};
use crate::kernels::steps::keep_rolled;

/// Fewer rows than this have their lanes merged one by one.
const MIN_ROWS_MERGED_AT_ONCE: usize = 3;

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
    /// Whether the total is one of the terms. Their order then decides no more than the sign of a zero.
    const IS_EXTREME: bool = false;

    #[inline(always)]
    fn term<V: Vector>(x: V, _: Constants<V>) -> V {
        x
    }

    /// Takes a term into the totals.
    #[inline(always)]
    fn take<V: Vector>([total, unused]: [V; 2], term: V) -> [V; 2] {
        [Self::merge(total, term), unused]
    }

    /// Joins the totals that `take` has left in two sets of lanes.
    #[inline(always)]
    fn join<V: Vector>(a: [V; 2], b: [V; 2]) -> [V; 2] {
        [Self::merge(a[0], b[0]), Self::merge(a[1], b[1])]
    }

    /// Makes such totals ready for `merge`.
    #[inline(always)]
    fn settle<V: Vector>(totals: [V; 2]) -> [V; 2] {
        totals
    }

    /// Commutative to the bit, NaNs aside.
    #[inline(always)]
    fn merge<V: Vector>(a: V, b: V) -> V {
        a + b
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
    unsafe fn unwritten_term<V: Vector, const WHOLE: bool>(
        line: *const u8,
        part: Part<V, WHOLE>,
        constants: Constants<V>,
    ) -> V {
        // SAFETY: the part lies in the line.
        let x = unsafe { part.load::<T>(line) };
        F::term(if F::PADDING == 0.0 { x } else { part.padded(x, F::PADDING) }, constants)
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
            let term = Self::unwritten_term(tile.x.line(line), part, constants);
            if F::WRITES && tile.y.is_present() {
                part.store::<T>(tile.y.line(line), term);
            }
            term
        }
    }

    /// The totals of a block of a row, still in the lanes of a vector.
    #[inline(always)]
    unsafe fn fold_block<S: Simd, V: Vector>(
        tile: &Tile,
        key: &Key,
        row: usize,
        block: Range<usize>,
    ) -> [V; 2] {
        let (mut constants, mut lanes) = (Self::constants(key), VirtualLanes::<V>::uninit());
        lanes.reset::<F>();
        let step = LANES_BYTES / size_of::<V::Scalar>();
        let (mut start, end) = (block.start, block.end);
        // Rows of several blocks take turns, so what comes soon is the same block of a later row.
        let takes_turns = tile.len > F::BLOCK_LEN && tile.num_rows > 1;
        let ahead = if takes_turns { tile.x.stride.wrapping_mul(2) } else { INPUT_AHEAD };
        // SAFETY: the block lies in a row of the tile, whose table has the fold's args.
        unsafe {
            let mut unrolled = Self::constants(key);
            for_each_index!(F::NUM_ARGS, |field| {
                (constants.args[field], unrolled.args[field]) =
                    (splat_value(tile.arg(field, row)), splat_value(tile.arg(field, row)))
            });
            while start + step <= end {
                if F::WRITES {
                    prefetch_ahead(tile.x.line(row), start * size_of::<T>(), LANES_BYTES);
                    if S::FILLS_LINE && tile.y.is_present() {
                        prefetch_lines(tile.y.line(row), start * size_of::<T>() + OUTPUT_AHEAD, LANES_BYTES);
                    }
                } else if S::FILLS_LINE {
                    prefetch_lines(
                        tile.x.line(row).wrapping_add(ahead),
                        start * size_of::<T>(),
                        step * size_of::<T>(),
                    );
                }
                for_each_index!(LANES_BYTES / size_of::<S::Unrolled<V>>(), |outer| {
                    let part =
                        Part::<S::Unrolled<V>, true>::new(start + outer * <S::Unrolled<V>>::LANES, end);
                    let terms = Self::term(tile, row, part, unrolled);
                    for_each_index!(<S::Unrolled<V>>::LANES / V::LANES, |inner| {
                        let term = V::load(terms.lanes().as_ptr().add(inner * V::LANES));
                        lanes.take::<F>(outer * (<S::Unrolled<V>>::LANES / V::LANES) + inner, term)
                    })
                });
                start += step;
            }
            while start < end {
                let part = Part::<V, false>::new(start, end);
                lanes.take_next::<F>(
                    start % step,
                    part.padded(Self::term(tile, row, part, constants), F::IDENTITY),
                );
                start += V::LANES;
            }
            F::settle(lanes.merged::<F>())
        }
    }

    /// Merges the totals of `V::LANES` rows into a field of the table, or writes them if they are the first.
    #[inline(always)]
    unsafe fn merge_into<S: Simd, V: Vector>(cells: *mut f64, totals: V, is_first: bool) {
        // SAFETY: the table is padded.
        for_each_index!(V::LANES / S::F64::LANES, |index| unsafe {
            let (lane, cells) = (index * S::F64::LANES, cells.add(index * S::F64::LANES));
            let wide = S::F64::load(totals.lanes().as_ptr().add(lane));
            if is_first { wide } else { F::merge(S::F64::load(cells), wide) }.store(cells)
        });
    }

    /// Folds a block of each of at most `V::LANES` rows.
    #[inline(always)]
    unsafe fn fold_blocks<S: Simd, V: Vector>(
        tile: &Tile,
        key: &Key,
        rows: Range<usize>,
        block: Range<usize>,
    ) {
        let mut vectors = [[MaybeUninit::<V>::uninit(); MAX_LANES]; 2];
        let (count, is_first) = (rows.end - rows.start, block.start == 0);
        let merges_at_once = V::LANES >= MIN_ROWS_MERGED_AT_ONCE && count >= MIN_ROWS_MERGED_AT_ONCE;
        // SAFETY: the rows and the block are the tile's, whose table is padded if it has several rows.
        unsafe {
            for index in 0..count {
                let totals = Self::fold_block::<S, V>(tile, key, rows.start + index, block.start..block.end);
                for_each_index!(F::NUM_TOTALS, |field| if merges_at_once {
                    vectors[field][index % MAX_LANES].write(totals[field]);
                } else {
                    let (cell, total) =
                        (tile.total(field, rows.start + index), merge_lanes::<F, V>(totals[field]));
                    *cell = if is_first {
                        total
                    } else {
                        F::merge(S::F64::splat(*cell), S::F64::splat(total)).lanes()[0]
                    };
                });
            }
            for field in 0..if merges_at_once { F::NUM_TOTALS } else { 0 } {
                for index in count..V::LANES {
                    vectors[field][index].write(V::constant(F::IDENTITY));
                }
                let totals = merge_lanes_of_each::<F, V>(&vectors[field]);
                Self::merge_into::<S, V>(tile.total(field, rows.start), totals, is_first);
            }
        }
    }

    #[inline(always)]
    unsafe fn fold_rows<S: Simd, V: Vector>(tile: &Tile, key: &Key) {
        let mut first = 0;
        while first < tile.num_rows {
            let (last, mut start) = (tile.num_rows.min(first + V::LANES), 0);
            // Without elements there is still one block, which writes the identity.
            loop {
                let end = start + F::BLOCK_LEN.min(tile.len - start);
                // SAFETY: the rows and the block are the tile's.
                unsafe { Self::fold_blocks::<S, V>(tile, key, first..last, start..end) };
                if end == tile.len {
                    break;
                }
                start = end;
            }
            first = last;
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
            for_each_index!(F::NUM_ARGS, |field| constants.args[field] =
                part.load_field::<S>(tile.arg(field, 0)));
            for line in lines.start..lines.end {
                keep_rolled();
                totals = F::take(totals, Self::term(tile, line, part, constants));
            }
            let totals = F::settle(totals);
            for_each_index!(F::NUM_TOTALS, |field| {
                Self::merge_into::<S, V>(tile.total(field, part.start), totals[field], lines.start == 0)
            });
        }
    }

    /// Computes the terms of several lines at once, and takes them line by line, as `fold_group` does.
    #[inline(always)]
    unsafe fn fold_packed<S: Simd, V: Vector>(tile: &Tile, key: &Key, packing: Packing<V>) {
        let (mut constants, mut totals) = (Self::constants::<V>(key), [V::constant(F::IDENTITY); 2]);
        let (mut earlier, mut waiting) = (Part::<V, false>::new(0, 0), V::constant(0.0));
        let (writes, mut line) = (F::WRITES && tile.y.is_present(), 0);
        // SAFETY: the parts lie in the tile, and its tables are padded.
        unsafe {
            for_each_index!(F::NUM_ARGS, |field| constants.args[field] =
                packing.load_field::<S>(tile.arg(field, 0)));
            while line < tile.len {
                let (part, mut places) = (packing.part(tile, line), packing.rows);
                let terms = Self::unwritten_term(tile.x.data, part, constants);
                if writes {
                    earlier.store::<T>(tile.y.data, waiting);
                }
                (earlier, waiting) = (part, terms);
                for _ in 0..packing.step.min(tile.len - line) {
                    keep_rolled();
                    (totals, places) = (F::take(totals, terms.permute(places)), packing.next(places));
                }
                line += packing.step;
                if line % GROUP_LINES == 0 || line >= tile.len {
                    for_each_index!(F::NUM_TOTALS, |field| {
                        Self::merge_into::<S, V>(
                            tile.total(field, 0),
                            F::settle(totals)[field],
                            line <= GROUP_LINES,
                        )
                    });
                    totals = [V::constant(F::IDENTITY); 2];
                }
            }
            if writes {
                earlier.store::<T>(tile.y.data, waiting);
            }
        }
    }

    /// Takes the terms of several lines at once. Gives up at an extreme of zero, whose sign needs their order.
    #[inline(always)]
    unsafe fn try_packed_extremes<S: Simd, V: Vector>(tile: &Tile, key: &Key, packing: Packing<V>) -> bool {
        let (constants, mut totals, mut line) = (Self::constants::<V>(key), [V::constant(F::IDENTITY); 2], 0);
        // SAFETY: the parts lie in the tile, and its table is padded.
        unsafe {
            while line < tile.len {
                keep_rolled();
                let part = packing.part(tile, line);
                let terms = part.padded(Self::unwritten_term(tile.x.data, part, constants), F::IDENTITY);
                (totals, line) = (F::take(totals, terms), line + packing.step);
            }
            let (lanes, mut extremes, mut places) =
                (F::settle(totals)[0], V::constant(F::IDENTITY), packing.rows);
            for _ in 0..packing.step {
                keep_rolled();
                (extremes, places) = (F::merge(extremes, lanes.permute(places)), packing.next(places));
            }
            Self::merge_into::<S, V>(tile.total(0, 0), extremes, true);
            !extremes.eq(V::constant(0.0)).any()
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
            if const { !COLUMNS } {
                return Self::fold_rows::<S, Precision::Vector<S>>(tile, key);
            }
            // Other terms cost less to compute again for each line than to move between lanes.
            if const { Packing::<Precision::Vector<S>>::PAYS && (F::WRITES || F::IS_EXTREME) }
                && let Some(packing) = Packing::<Precision::Vector<S>>::of::<T>(tile)
            {
                if const { !F::IS_EXTREME } {
                    return Self::fold_packed::<S, _>(tile, key, packing);
                } else if Self::try_packed_extremes::<S, _>(tile, key, packing) {
                    return;
                }
            }
            // Without lines there is still one group, which writes the identity.
            for group in 0..tile.len.div_ceil(GROUP_LINES).max(1) {
                let lines = group * GROUP_LINES..tile.len.min((group + 1) * GROUP_LINES);
                for_each_part!(S, Precision::Vector<S>, tile.num_rows, |part| {
                    Self::fold_group::<S, _, _>(tile, key, lines.start..lines.end, part)
                });
            }
        }
    }
}
