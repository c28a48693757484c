//! Lists read into pinned addresses: all that running them needs, with no lock.

use std::ops::Range;

use smallvec::SmallVec;

use super::arrays::Arrays;
use super::list::ListSet;
use crate::array::Array;
use crate::datatype::Datatype;
use crate::fallible::OutOfMemory;
use crate::shape::{Layout, Shape};
use crate::storage::{Pin, Storage};

/// Work is shared out in pieces of this many elements, which are whole cache lines in any datatype.
pub const PIECE: usize = 64;
/// An entry this long has the pool to itself, and the engine cuts it up.
/// On 32 bits that also keeps the pieces of the longest list countable.
const MIN_SOLO_FLAT: usize = 1 << if usize::BITS < 64 { 19 } else { 21 };
const MIN_SOLO_STRIDED: usize = 1 << 15;

/// A byte for each tensor of an entry: its datatype, or 0 for a NULL.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Datatypes(u64);

impl Datatypes {
    /// For a column that has no datatype yet.
    #[inline(always)]
    pub fn with(self, column: usize, datatype: Datatype) -> Self {
        Self(self.0 | (datatype as u64) << (8 * column))
    }

    /// Stands for these columns in `with_spread`.
    #[inline]
    pub fn spread(columns: ListSet) -> Self {
        Self(columns.members().map(|column| 1 << (8 * column)).sum())
    }

    /// `with` for several columns at once.
    #[inline(always)]
    pub fn with_spread(self, spread: Self, datatype: Datatype) -> Self {
        Self(self.0 | (spread.0 * datatype as u64))
    }

    #[inline]
    pub fn has(self, column: usize) -> bool {
        (self.0 >> (8 * column)) as u8 != 0
    }

    /// The bytes of an element; 0 for a NULL.
    #[inline(always)]
    pub fn size(self, column: usize) -> usize {
        self.get(column).map_or(0, Datatype::size)
    }

    #[inline]
    pub fn get(self, column: usize) -> Option<Datatype> {
        Datatype::from_repr(((self.0 >> (8 * column)) as u8).into())
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Row {
    /// The elements in each tensor.
    pub len: usize,
    pub datatypes: Datatypes,
    /// The pieces of this row and all before it.
    pub end_piece: usize,
    /// Where the row's dims start in `Table::axes`; 0 for a flat row. The limits on lists keep it in range.
    axes: u32,
    pub has_dims: bool,
}

impl Row {
    /// Whether its tensors are dense and arranged alike, and so can be run as plain arrays.
    #[inline]
    pub fn is_flat(&self) -> bool {
        self.axes == 0
    }

    #[inline]
    pub fn is_solo(&self) -> bool {
        self.len >= if self.is_flat() { MIN_SOLO_FLAT } else { MIN_SOLO_STRIDED }
    }
}

/// What is known of all rows together.
#[derive(Clone, Copy, Default)]
pub struct Summary {
    pub num_pieces: usize,
    /// The elements of one column, in the rows that are not solo.
    pub num_shared_elements: usize,
    pub has_solo_rows: bool,
    /// False when no two tensors can share bytes, except as one handle, within a row, written at most once.
    pub may_overlap: bool,
    /// The bits that some row's datatypes have, and those that some row's lack.
    datatype_bits: (u64, u64),
}

impl Summary {
    /// Makes the next row.
    #[inline(always)]
    pub fn count_row(&mut self, shape: &Shape, datatypes: Datatypes, axes: usize) -> Row {
        // A row without tensors has no elements, whatever the shape.
        let len = if datatypes == Datatypes::default() { 0 } else { shape.num_elements() };
        let row = Row { len, datatypes, end_piece: 0, axes: axes as u32, has_dims: shape.rank() != 0 };
        let shared = if row.is_solo() { 0 } else { len };
        self.has_solo_rows |= row.is_solo();
        self.num_shared_elements = self.num_shared_elements.saturating_add(shared);
        // The extra piece holds the last elements, and stands for the cost of starting a row.
        self.num_pieces += shared / PIECE + 1;
        self.datatype_bits.0 |= datatypes.0;
        self.datatype_bits.1 |= !datatypes.0;
        Row { end_piece: self.num_pieces, ..row }
    }

    /// A storage that had no pin is under no earlier tensor, and only a wrapped one shares its bytes.
    #[inline(always)]
    pub fn pin(&mut self, storage: &Storage) -> Pin {
        let (pin, is_first) = storage.pin_and_tell_if_first();
        self.may_overlap |= !is_first | storage.traits().wrapped;
        pin
    }

    /// Whether every row has the datatypes of the first.
    #[inline]
    pub fn is_uniform(&self) -> bool {
        self.datatype_bits.0 & self.datatype_bits.1 == 0
    }
}

/// A row for each entry, and a column for each list. Up to 16 entries of 3 lists need no heap.
///
/// Every tensor is on the CPU and pinned; one that is written is writable and, unless it is only
/// filled, does not overlap itself.
#[derive(Default)]
pub struct Table {
    pub width: usize,
    pub summary: Summary,
    pub arrays: Arrays,
    /// For each row that is not flat: its rank, its dims, and the strides of each column.
    pub axes: SmallVec<[i64; 48]>,
}

// SAFETY: the addresses are of pinned bytes, which any thread may use; a shared table is only read.
unsafe impl Send for Table {}
// SAFETY: as above.
unsafe impl Sync for Table {}

impl Table {
    /// Makes room for every row, so that only `axes` allocates later.
    #[inline]
    pub fn make_room(&mut self, width: usize, length: usize) -> Result<(), OutOfMemory> {
        self.width = width;
        self.arrays.reserve(length, width * length)
    }

    #[inline(always)]
    pub fn rows(&self) -> &[Row] {
        self.arrays.rows()
    }

    /// The address of each column's first element.
    #[inline]
    pub fn data(&self, index: usize) -> &[*mut u8] {
        &self.arrays.addresses()[index * self.width..][..self.width]
    }

    /// For a row that is not flat.
    #[inline]
    pub fn dims(&self, row: &Row) -> &[i64] {
        let start = row.axes as usize;
        &self.axes[start..][..self.axes[start - 1] as usize]
    }

    fn strides_range(&self, row: &Row, column: usize) -> Range<usize> {
        let (start, rank) = (row.axes as usize, self.dims(row).len());
        start + (1 + column) * rank..start + (2 + column) * rank
    }

    /// For a row that is not flat.
    #[inline]
    pub fn strides(&self, row: &Row, column: usize) -> &[i64] {
        &self.axes[self.strides_range(row, column)]
    }

    /// Counted from the first element. A flat row has one dim, in the order of memory.
    pub fn layout(&self, row: &Row, column: usize) -> Layout {
        let (flat, mut layout) = ([row.len as i64], Layout::SCALAR);
        let (dims, strides) =
            if row.is_flat() { (&flat[..], None) } else { (self.dims(row), Some(self.strides(row, column))) };
        layout.copy_and_check(dims, strides).expect("these are a tensor's");
        layout
    }

    /// Points a tensor that is only read at a copy of its elements.
    ///
    /// # Safety
    /// The copy has the tensor's datatype and the shape of `layout`, is dense if the row is flat, and outlives the table's use.
    pub unsafe fn divert(&mut self, index: usize, column: usize, copy: Array) {
        let strides = copy.layout().strides();
        self.arrays.addresses_mut()[index * self.width + column] = copy.data().cast_mut();
        let row = self.rows()[index];
        if !row.is_flat() {
            let range = self.strides_range(&row, column);
            self.axes[range].copy_from_slice(strides);
        }
    }
}
