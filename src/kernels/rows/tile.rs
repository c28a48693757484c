//! What every loop over rows looks like to its callers.

use std::ops::Range;

use super::Table;
use super::lanes::MAX_LANES;
use crate::kernels::isa;
use crate::kernels::simd::Compiled;
use crate::kernels::unaligned::Read;

/// The most bytes of one row in a tile. Loops count on it to keep their counters narrow.
pub const MAX_TILE_BYTES: usize = 32 << 10;
/// In the row form, the bytes of a batch that is to stay in the L1 cache from one pass to the next.
pub const CACHED_BYTES: usize = 8 << 10;
/// The same where y is of bytes, which leaves x more of the cache.
pub const NARROWED_BYTES: usize = 2 * CACHED_BYTES;
/// Each field of a table has room for a multiple of this many rows, unless it is for one row in the row form.
pub const TABLE_PADDING: usize = MAX_LANES;

/// What the consecutive elements of a tile, and so the lanes of a vector, are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// A line is a stretch of one row.
    Rows,
    /// A line has one element of each row.
    Columns,
}

/// An operand's part in a tile.
#[derive(Debug, Clone, Copy)]
pub struct Lines {
    pub data: *mut u8,
    /// The bytes from one line to the next.
    pub stride: usize,
}

impl Lines {
    pub const ABSENT: Self = Self { data: std::ptr::null_mut(), stride: 0 };

    #[inline(always)]
    pub fn is_present(self) -> bool {
        !self.data.is_null()
    }

    #[inline(always)]
    pub fn line(self, index: usize) -> *mut u8 {
        self.data.wrapping_add(index.wrapping_mul(self.stride))
    }

    /// # Safety
    /// The element is readable.
    #[inline(always)]
    pub(super) unsafe fn element<T: Copy>(self, line: usize, index: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.line(line).cast_const().cast::<T>().add(index).get() }
    }
}

/// The elements from `start` to `start + len` of `num_rows` rows.
#[derive(Debug, Clone, Copy)]
pub struct Tile {
    pub num_rows: usize,
    pub start: usize,
    pub len: usize,
    pub x: Lines,
    /// Apart from the others, or the same as one.
    pub y: Lines,
    pub weight: Lines,
    pub bias: Lines,
    /// In the column form, whether a line of the weight, and of the bias, is one element that serves all the rows.
    pub shares_factor: [bool; 2],
    /// Two tables, with `pitch` values from one field to the next.
    pub args: *const f64,
    pub totals: *mut f64,
    pub pitch: usize,
}

impl Tile {
    /// For the tables' rows, as yet without operands. The tables have the same pitch.
    #[inline(always)]
    pub fn new(elements: Range<usize>, args: Table, totals: Table) -> Self {
        assert!(args.pitch == totals.pitch);
        Self {
            num_rows: args.num_rows,
            start: elements.start,
            len: elements.end - elements.start,
            x: Lines::ABSENT,
            y: Lines::ABSENT,
            weight: Lines::ABSENT,
            bias: Lines::ABSENT,
            shares_factor: [false; 2],
            args: args.cells.as_ptr().cast(),
            totals: totals.cells.as_ptr().cast_mut().cast(),
            pitch: args.pitch,
        }
    }

    /// The weight (0) or the bias (1).
    #[inline(always)]
    pub(super) fn factor(&self, factor: usize) -> Lines {
        if factor == 0 { self.weight } else { self.bias }
    }

    #[inline(always)]
    pub(in crate::kernels) fn arg(&self, field: usize, row: usize) -> *const f64 {
        self.args.wrapping_add(field * self.pitch + row)
    }

    #[inline(always)]
    pub(super) fn total(&self, field: usize, row: usize) -> *mut f64 {
        self.totals.wrapping_add(field * self.pitch + row)
    }
}

/// Extremes are maxima of `(bits & mask) ^ flip`, which makes one loop do for minima, any and all, with
/// and without a sign. Floats take only the flip.
#[derive(Debug, Clone, Copy, Default)]
pub struct Key {
    pub mask: u64,
    pub flip: u64,
}

/// A loop over tiles, in both forms and for each instruction set.
#[derive(Debug)]
pub struct Loop {
    pub(in crate::kernels) code: [Compiled<Tile, Key>; 2],
    pub element_size: usize,
    /// The fields that it uses of each table.
    pub num_args: usize,
    pub num_totals: usize,
    /// Joins, into the totals of some elements, those of the elements that follow.
    pub merge: fn(Table, Table),
}

impl Loop {
    /// # Safety
    /// The lines of x, and of the other operands that are present, hold elements of `element_size`, with at
    /// most `MAX_TILE_BYTES` in a row. The tables have the loop's fields, with their padding.
    #[inline(always)]
    pub unsafe fn run(&self, form: Form, tile: &Tile, key: &Key) {
        // SAFETY: the caller's promise, and the processor has the instruction set in use.
        unsafe { self.code[form as usize].get(isa())(tile, key) }
    }
}

/// The code of a routine whose last generic parameter says whether it takes the column form.
macro_rules! both_forms {
    ($compile:ident, $Routine:ident $(<$($Parameter:ty),*>)?) => {{
        use $crate::kernels::simd::Compiled;
        [Compiled::$compile::<$Routine<$($($Parameter,)*)? false>>(), Compiled::$compile::<$Routine<$($($Parameter,)*)? true>>()]
    }};
}
pub(in crate::kernels) use both_forms;
