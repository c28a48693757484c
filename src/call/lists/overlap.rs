//! Whether a tensor that is written shares bytes with another, in O(n log n).

use smallvec::SmallVec;

use super::list::{List, ListSet, Place};
use super::table::{Row, Table};
use crate::array::Footprint;
use crate::call::resizes::{Resize, Resizes};
use crate::error::{Error, Result, invalid};
use crate::fallible::{reserve, try_collect};

#[derive(Clone, Copy)]
struct Extent {
    start: usize,
    end: usize,
    index: u32,
    column: u32,
}

struct Extents<'a> {
    table: &'a Table,
    rows: &'a [Row],
    data: &'a [*mut u8],
}

impl Extents<'_> {
    /// From a tensor's first element to the end of its last; empty without any.
    #[inline(always)]
    fn get(&self, index: usize, column: usize) -> Extent {
        let (row, start) = (&self.rows[index], self.data[index * self.table.width + column].addr());
        let span = if row.is_flat() { row.len } else { self.strided_span(row, column) };
        let end = start.saturating_add(span * row.datatypes.size(column));
        Extent { start, end, index: index as u32, column: column as u32 }
    }

    /// To compare it with another of its entry. Flat ones are alike in all but their start and their element.
    #[inline]
    fn footprint(&self, extent: &Extent) -> Footprint<'_> {
        let (row, column) = (&self.rows[extent.index as usize], extent.column as usize);
        let (dims, strides) = if row.is_flat() {
            (&[][..], &[][..])
        } else {
            (self.table.dims(row), self.table.strides(row, column))
        };
        Footprint { bytes: extent.start..extent.end, element_size: row.datatypes.size(column), dims, strides }
    }

    fn strided_span(&self, row: &Row, column: usize) -> usize {
        let axes = self.table.dims(row).iter().zip(self.table.strides(row, column));
        1 + axes.map(|(&dim, &stride)| ((dim - 1) * stride) as usize).sum::<usize>()
    }
}

pub fn clash(written: Place, other: Place) -> Error {
    invalid!("{written} is written, and its byte range meets that of {other}")
}

/// Checks that no output that is resized stands anywhere else in the lists, even without elements.
pub fn check_unique(resizes: &Resizes, lists: &[List]) -> Result<()> {
    // Three words, like the keys of `Resizes::grow`, so that one sort serves both.
    let mut resized =
        try_collect(resizes.all.iter().map(|resize| [resize.handle.bits() as usize, resize.position, 0]))?;
    resized.sort_unstable();
    let outputs = lists.len() - 1;
    for (column, list) in lists.iter().enumerate() {
        for (index, handle) in list.tensors.iter().enumerate() {
            if let Ok(found) = resized.binary_search_by_key(&(handle.bits() as usize), |&[bits, ..]| bits)
                && (column, index) != (outputs, resized[found][1])
            {
                let (output, other) = (lists[outputs].place(resized[found][1]), list.place(index));
                return Err(invalid!("{output} must be resized, but it is the same tensor as {other}"));
            }
        }
    }
    Ok(())
}

/// Refuses any overlap with a written tensor, except that of an input in the same entry. Unless the
/// two coincide, `hazard` is told of that one: the entry, the input's column and the written column.
pub fn check(
    table: &Table,
    lists: &[List],
    written: ListSet,
    resizes: &Resizes,
    hazard: &mut dyn FnMut(usize, usize, usize) -> Result<()>,
) -> Result<()> {
    if !table.summary.may_overlap || written.is_empty() {
        return Ok(());
    }
    let length = table.rows().len();
    let extents = Extents { table, rows: table.rows(), data: table.arrays.addresses() };
    let refusal = |written: &Extent, other: &Extent| {
        let place = |extent: &Extent| lists[extent.column as usize].place(extent.index as usize);
        clash(place(written), place(other))
    };

    let mut outputs = SmallVec::<[Extent; 48]>::new();
    reserve(&mut outputs, length * written.members().count())?;
    for column in written.members() {
        for index in 0..length {
            let mut output = extents.get(index, column);
            output.end = output.end.min(resizes.get(index).map_or(usize::MAX, Resize::end_of_storage));
            if output.start < output.end {
                outputs.push(output);
            }
        }
    }
    let outputs = &mut outputs[..];
    outputs.sort_unstable_by_key(|output| output.start);
    if let Some(pair) = outputs.windows(2).find(|pair| pair[1].start < pair[0].end) {
        return Err(refusal(&pair[1], &pair[0]));
    }

    for column in (0..lists.len()).filter(|&column| !written.has(column)) {
        // The first output that ends past the start of the input.
        let mut next = 0;
        for index in 0..length {
            let input = extents.get(index, column);
            // An input that is its entry's output, as in place, meets just what the output meets.
            let output = extents.get(index, written.lowest());
            let is_output =
                (input.start, input.end) == (output.start, output.end) && extents.rows[index].is_flat();
            if input.start == input.end || is_output && resizes.all.is_empty() {
                continue;
            }
            // Neighbours in a list are often neighbours in memory, which spares the search.
            let ends_before = |output: &Extent| output.end <= input.start;
            next += usize::from(outputs.get(next).is_some_and(ends_before));
            if outputs.get(next).is_some_and(ends_before) || !outputs[..next].last().is_none_or(ends_before) {
                next = outputs.partition_point(ends_before);
            }
            for output in outputs[next..].iter().take_while(|output| output.start < input.end) {
                if output.index != input.index {
                    return Err(refusal(output, &input));
                }
                if extents.footprint(output).overlap(&extents.footprint(&input)).is_hazard(|| true) {
                    hazard(index, column, output.column as usize)?;
                }
            }
        }
    }
    Ok(())
}
