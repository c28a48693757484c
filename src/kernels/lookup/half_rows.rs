//! Adds rows of fp16 or bf16 to those of a table. Each sum stays in registers, in fp32, and is rounded once.

use std::marker::PhantomData;

use super::ranking::Item;
use crate::datatype::Datatype;
use crate::kernels::isa;
use crate::kernels::movement::{CACHE_LINE, prefetch_lines};
use crate::kernels::number::{Bf16, F16};
use crate::kernels::simd::{Compiled, Lanes, Pair, Routine, Simd, Stored, Vector};
use crate::kernels::steps::keep_rolled;

/// The processor cannot guess where a row starts, but follows a long one by itself.
const ROWS_AHEAD: usize = 4;
const MAX_BYTES_AHEAD: usize = 8 * CACHE_LINE;

/// Rows of `len` contiguous elements, at strides in bytes.
#[derive(Clone, Copy)]
pub struct HalfRows {
    pub len: usize,
    pub table: *mut u8,
    pub table_stride: usize,
    pub values: *const u8,
    pub values_stride: usize,
}

/// Each item has a row of the table as its key, and a row of the values as its index.
///
/// # Safety
/// The items are sorted. Their rows of the table are writable, and apart from those of the values, which are readable.
#[inline]
pub unsafe fn add_half_rows(datatype: Datatype, rows: &HalfRows, items: &[i64]) {
    static CODE: [Compiled<HalfRows, *const [i64]>; 2] =
        [Compiled::new::<Add<F16>>(), Compiled::new::<Add<Bf16>>()];
    // SAFETY: the caller's promise.
    unsafe { CODE[usize::from(datatype == Datatype::Bf16)].get(isa())(rows, &(items as *const _)) }
}

impl HalfRows {
    #[inline(always)]
    fn of(&self, item: i64) -> (*mut u8, *const u8) {
        (
            self.table.wrapping_add(item.bits() as usize * self.table_stride),
            self.values.wrapping_add(item.index() * self.values_stride),
        )
    }

    /// Adds to some lanes of the table's row that all these items have.
    #[inline(always)]
    unsafe fn add<T: Stored, V: Vector, const WHOLE: bool>(&self, items: &[i64], lanes: Lanes<V, WHOLE>) {
        let entry = self.of(items[0]).0;
        // SAFETY: the caller's promise.
        unsafe {
            let mut sums = lanes.load::<T>(entry);
            for &item in items {
                sums = sums + lanes.load::<T>(self.of(item).1);
                keep_rolled();
            }
            // Storing as bf16 makes NaNs canonical anyway.
            lanes.store::<T>(entry, if T::IS_BF16 { sums } else { sums.canonical() });
        }
    }
}

struct Add<T>(PhantomData<T>);

impl<T: Stored> Routine for Add<T> {
    type Data = HalfRows;
    type Params = *const [i64];
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&rows: &HalfRows, &items: &*const [i64]) {
        let (lanes, bytes_ahead) = (S::F32::LANES, MAX_BYTES_AHEAD.min(rows.len * size_of::<T>()));
        // SAFETY: the conditions of `add_half_rows`, and each vector lies in its row.
        unsafe {
            let mut items = &*items;
            while let Some(first) = items.first() {
                let mut count = 0;
                while count < items.len() && items[count].bits() == first.bits() {
                    if let Some(&later) = items.get(count + ROWS_AHEAD) {
                        prefetch_lines(rows.of(later).0, 0, bytes_ahead);
                        prefetch_lines(rows.of(later).1, 0, bytes_ahead);
                    }
                    count += 1;
                }
                let (group, mut start) = (&items[..count], 0);
                while lanes > 1 && rows.len - start >= 4 * lanes {
                    rows.add::<T, Pair<Pair<S::F32>>, true>(group, Lanes::new(start, 4 * lanes));
                    start += 4 * lanes;
                }
                while start < rows.len {
                    rows.add::<T, S::F32, false>(group, Lanes::new(start, lanes.min(rows.len - start)));
                    start += lanes;
                }
                items = &items[count..];
            }
        }
    }
}
