//! What dynamic quantization adds to the kernels with given scales: each row's range, and its params from that.

use std::cell::Cell;

use super::bytes::SHIFTER;
use super::{Scaling, quantize};
use crate::abi::QuantizationParams;
use crate::datatype::Datatype;
use crate::kernels::movement::Axis;
use crate::kernels::rows::{Key, Loop, Table, Tile, both_forms};
use crate::kernels::simd::{Compiled, Routine, Simd};
use crate::kernels::steps::keep_portable_rolled;
use crate::kernels::unaligned::Read;
use crate::kernels::{Run, isa};

/// Finds the range of each row of fp32, which [`choose_params`] takes.
pub static RANGE: Loop = Loop {
    code: both_forms!(new, FindRanges),
    element_size: 4,
    num_args: 0,
    num_totals: 1,
    merge: |totals, later| {
        totals.merge_bits(later, |a, b| Range::from_bits(a).merge(Range::from_bits(b)).bits())
    },
};

/// Quantizes fp32 to int8 and to uint8, by the args that [`choose_params`] has left.
pub static LEVELS: [Loop; 2] = [levels::<false>(), levels::<true>()];

/// Within these limits, the scale is a normal number too.
const MIN_MULTIPLIER: f32 = f32::MIN_POSITIVE;
const MAX_MULTIPLIER: f32 = 1.0 / f32::MIN_POSITIVE;

/// The fields of the args. The first two hold an fp32 for each row, side by side.
const MULTIPLIERS: usize = 0;
const ZERO_POINTS: usize = 1;
const PARAMS: usize = 2;
pub const NUM_ARGS: u8 = 3;

/// The smallest interval that holds zero and some values. The default holds only zero.
///
/// It keeps the greatest of their bits as signed and as unsigned integers. Those are the largest
/// positive value and the most negative one, and infinities and NaNs outrank both.
#[derive(Clone, Copy, Default)]
struct Range(i32, u32);

impl Range {
    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        Self((bits >> 32) as i32, bits as u32)
    }

    #[inline(always)]
    fn bits(self) -> u64 {
        (self.0 as u64) << 32 | u64::from(self.1)
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.max(other.1))
    }

    /// The least and the greatest value.
    #[inline(always)]
    fn ends(self) -> (f32, f32) {
        (f32::from_bits(self.1.max((-0.0f32).to_bits())), f32::from_bits(self.0 as u32))
    }
}

struct FindRanges<const COLUMNS: bool>;

impl<const COLUMNS: bool> Routine for FindRanges<COLUMNS> {
    type Data = Tile;
    type Params = Key;
    type Output = ();

    /// The compiler vectorises both forms: along a row, and over an array for each half of the ranges.
    #[inline(always)]
    unsafe fn run<S: Simd>(&Tile { x, len, num_rows, totals, .. }: &Tile, _: &Key) {
        const GROUP: usize = 256;
        // SAFETY: the conditions of `Loop::run`.
        unsafe {
            let element = |line: usize, index: usize| {
                keep_portable_rolled::<S>();
                let bits = x.line(line).cast_const().cast::<u32>().add(index).get();
                Range(bits as i32, bits)
            };
            for row in 0..if COLUMNS { 0 } else { num_rows } {
                let mut range = Range::default();
                for index in 0..len {
                    range = range.merge(element(row, index));
                }
                *totals.cast::<u64>().add(row) = range.bits();
            }
            for first in (0..if COLUMNS { num_rows } else { 0 }).step_by(GROUP) {
                let (count, mut signed, mut unsigned) = (GROUP.min(num_rows - first), [0; GROUP], [0; GROUP]);
                for line in 0..len {
                    for row in 0..count {
                        Range(signed[row], unsigned[row]) =
                            Range(signed[row], unsigned[row]).merge(element(line, first + row));
                    }
                }
                for row in 0..count {
                    *totals.cast::<u64>().add(first + row) = Range(signed[row], unsigned[row]).bits();
                }
            }
        }
    }
}

/// Sets the args of [`LEVELS`], and returns each row's `QuantizationParams`.
#[inline]
pub fn choose_params<'a>(ranges: Table, args: Table<'a>, is_unsigned: bool) -> &'a [Cell<f64>] {
    let fields = [ranges.field(0), args.field(MULTIPLIERS), args.field(ZERO_POINTS), args.field(PARAMS)];
    let fields = (ranges.num_rows.min(args.num_rows), fields.map(|field| field.as_ptr().cast_mut().cast()));
    let offset = if is_unsigned { 128 } else { 0 };
    // SAFETY: each field has a cell for each row, which may be written through a shared reference.
    unsafe { const { Compiled::new::<ChooseParams>() }.get(isa())(&fields, &offset) };
    args.field(PARAMS)
}

struct ChooseParams;

impl ChooseParams {
    /// What stretches a finite range over 255 levels, or 1 if it holds only zero.
    #[inline(always)]
    fn multiplier((min, max): (f32, f32)) -> f32 {
        255.0 / if min == max { 255.0 } else { max - min }
    }

    #[cold]
    fn rare_multiplier((min, max): (f32, f32)) -> f32 {
        if !min.is_finite() || !max.is_finite() {
            return f32::NAN;
        }
        (255.0 / (f64::from(max) - f64::from(min))).clamp(MIN_MULTIPLIER.into(), MAX_MULTIPLIER.into()) as f32
    }
}

impl Routine for ChooseParams {
    /// The number of rows; their ranges, multipliers, zero points and params.
    type Data = (usize, [*mut f32; 4]);
    /// What the datatype adds to the zero point of int8.
    type Params = i32;
    type Output = ();

    /// Only the middle loop branches, and it rarely runs.
    #[inline(always)]
    unsafe fn run<S: Simd>(&(count, [ranges, multipliers, zero_points, params]): &Self::Data, &offset: &i32) {
        let is_usual = |multiplier: f32| {
            (MIN_MULTIPLIER.to_bits()..=MAX_MULTIPLIER.to_bits()).contains(&multiplier.to_bits())
        };
        // SAFETY: the promise of `choose_params`.
        unsafe {
            let ends = |row: usize| {
                keep_portable_rolled::<S>();
                Range::from_bits(*ranges.cast::<u64>().add(row)).ends()
            };
            let mut are_usual = true;
            for row in 0..count {
                *multipliers.add(row) = Self::multiplier(ends(row));
                are_usual &= is_usual(*multipliers.add(row));
            }
            for row in (0..if are_usual { 0 } else { count }).filter(|&row| !is_usual(*multipliers.add(row)))
            {
                *multipliers.add(row) = Self::rare_multiplier(ends(row));
            }
            for row in 0..count {
                let ((min, max), multiplier) = (ends(row), *multipliers.add(row));
                let (low, high) = (min * multiplier, max * multiplier);
                let real = if (-128.0 + low) + (127.0 + high) > 0.0 { -128.0 - low } else { 127.0 - high };
                let rounded = (real + SHIFTER).to_bits().wrapping_sub(SHIFTER.to_bits()) as i32;
                // A row that is not finite gets 0. A mask, and one store of both params, keep the loop vectorised.
                let is_finite = i32::from(multiplier.to_bits() <= MAX_MULTIPLIER.to_bits()).wrapping_neg();
                let zero_point = (rounded.clamp(-128, 127) + offset) & is_finite;
                *zero_points.add(row) = zero_point as f32;
                let both = QuantizationParams { zero_point, scale: 1.0 / multiplier };
                *params.cast::<u64>().add(row) = std::mem::transmute::<QuantizationParams, u64>(both);
            }
        }
    }
}

const fn levels<const IS_UNSIGNED: bool>() -> Loop {
    let code = [
        Compiled::portable::<Levels<IS_UNSIGNED, false>>(),
        Compiled::portable::<Levels<IS_UNSIGNED, true>>(),
    ];
    Loop { code, element_size: 4, num_args: 2, num_totals: 0, merge: |_, _| {} }
}

/// Hands a tile to the kernel with given scales, which takes a product that is NaN for 0.
struct Levels<const IS_UNSIGNED: bool, const COLUMNS: bool>;

impl<const IS_UNSIGNED: bool, const COLUMNS: bool> Routine for Levels<IS_UNSIGNED, COLUMNS> {
    type Data = Tile;
    type Params = Key;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(tile: &Tile, _: &Key) {
        let (datatype, bounds) =
            if IS_UNSIGNED { (Datatype::Uint8, [0, 255]) } else { (Datatype::Int8, [-128, 127]) };
        let (len, num_lines, step, repeated) = if COLUMNS {
            (tile.num_rows, tile.len, 0, 0)
        } else {
            (tile.len, tile.num_rows, size_of::<f32>(), 0b110)
        };
        let inputs =
            [tile.x.data.cast_const(), tile.arg(MULTIPLIERS, 0).cast(), tile.arg(ZERO_POINTS, 0).cast()];
        let rows = Axis { len: num_lines, strides: [tile.y.stride, tile.x.stride, step, step] };
        let run = Run { repeated, rows, ..Run::new(len, tile.y.data, inputs) };
        if tile.y.is_present() {
            // SAFETY: the conditions of `Loop::run`, and y has an element of at least a byte for each of x.
            unsafe { quantize(datatype, bounds, Scaling::Multiply).run(&run) }
        }
    }
}
