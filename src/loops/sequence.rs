//! One operand's elements in a fixed order, for work whose result depends on the order.

use std::ops::Range;

use super::buffer::{Buffered, convert, with_scratch};
use super::nest::{self, Operand};
use crate::datatype::Datatype;
use crate::kernels::cast;
use crate::kernels::movement::{Axes, Axis, CACHE_LINE};

/// Numbers an operand's elements, and reads or writes any range of them in contiguous blocks.
///
/// A range is cut into blocks of `BLOCK` elements from its start, whatever the strides are. Callers
/// share out ranges over a pool themselves.
#[derive(Debug, Clone)]
pub struct Sequence {
    axes: Axes<1>,
    len: usize,
    stored: Datatype,
    presented: Datatype,
}

impl Sequence {
    pub const BLOCK: usize = 1024;

    /// Numbers the elements in row-major order, with the last dim innermost.
    pub fn new(dims: &[i64], operand: Operand, presented: Datatype) -> Self {
        let mut sequence = Self { axes: Axes::new(), len: 0, stored: operand.datatype, presented };
        sequence.len =
            nest::push_dims(&mut sequence.axes, dims, [operand.strides], [operand.datatype.size()]);
        nest::merge(&mut sequence.axes, [operand.datatype.size()]);
        sequence
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether the elements lie in order as a plain array of the presented datatype.
    pub fn is_array(&self) -> bool {
        self.stored == self.presented && !self.is_empty() && self.contiguous_offset(0, self.len).is_some()
    }

    /// Calls `visit(elements, len)` for each block of `range` in turn, in the presented datatype.
    ///
    /// # Safety
    /// `data` keeps the operands' contract, and `range` lies within `0..len()`.
    #[inline]
    pub unsafe fn read(&self, data: *const u8, range: Range<usize>, mut visit: impl FnMut(*const u8, usize)) {
        // SAFETY: the caller's promise; nothing is written through `data`.
        unsafe { self.for_each_block(data.cast_mut(), range, false, &mut |block, len| visit(block, len)) }
    }

    /// Calls `produce(elements, len)` for each block of `range` in turn. It writes all the elements,
    /// in the presented datatype.
    ///
    /// # Safety
    /// As for `read`.
    #[inline]
    pub unsafe fn write(&self, data: *mut u8, range: Range<usize>, mut produce: impl FnMut(*mut u8, usize)) {
        // SAFETY: the caller's promise.
        unsafe { self.for_each_block(data, range, true, &mut produce) }
    }

    unsafe fn for_each_block(
        &self,
        data: *mut u8,
        range: Range<usize>,
        writes: bool,
        visit: &mut dyn FnMut(*mut u8, usize),
    ) {
        debug_assert!(range.end <= self.len);
        let (stored, presented) = (self.stored, self.presented);
        let converter = (stored != presented)
            .then(|| if writes { cast(presented, stored) } else { cast(stored, presented) });
        for start in range.clone().step_by(Self::BLOCK) {
            let len = Self::BLOCK.min(range.end - start);
            let in_place = self.contiguous_offset(start, len).map(|offset| data.wrapping_add(offset));
            if let (Some(block), None) = (in_place, &converter) {
                visit(block, len);
                continue;
            }
            let stored_bytes = (len * stored.size()).next_multiple_of(CACHE_LINE);
            with_scratch(stored_bytes + len * presented.size(), &mut |scratch| {
                let raw = in_place.unwrap_or(scratch);
                let shown = if converter.is_some() { scratch.wrapping_add(stored_bytes) } else { raw };
                // SAFETY: the block lies in the operand, and the scratch holds it in both datatypes.
                unsafe {
                    if writes {
                        visit(shown, len);
                    }
                    if let (true, Some(converter)) = (writes, &converter) {
                        convert(converter, len, raw, shown, false);
                    }
                    if in_place.is_none() {
                        self.move_range(data, start..start + len, raw, writes);
                    }
                    if let (false, Some(converter)) = (writes, &converter) {
                        convert(converter, len, shown, raw, false);
                    }
                    if !writes {
                        visit(shown, len);
                    }
                }
            });
        }
    }

    /// The byte offset of element `index`.
    fn offset(&self, mut index: usize) -> usize {
        let (outermost, inner) = self.axes.split_last().unwrap_or((&Axis::ONCE, &[]));
        let mut offset = 0;
        for axis in inner {
            offset += index % axis.len * axis.strides[0];
            index /= axis.len;
        }
        offset + index * outermost.strides[0]
    }

    fn contiguous_offset(&self, start: usize, len: usize) -> Option<usize> {
        let row = self.axes[0];
        let in_one_row = self.axes.len() == 1 || start % row.len + len <= row.len;
        (row.strides[0] == self.stored.size() && in_one_row).then(|| self.offset(start))
    }

    /// Copies a range to or from `buffer`, as a few boxes: each the largest that starts where the
    /// last one ended.
    unsafe fn move_range(&self, data: *mut u8, mut range: Range<usize>, mut buffer: *mut u8, writes: bool) {
        let size = self.stored.size();
        while !range.is_empty() {
            let mut extents = Axes::new();
            let (mut volume, mut index) = (1, range.start);
            for axis in &self.axes {
                let len = (axis.len - index % axis.len).min(range.len() / volume);
                extents.push(Axis { len, ..*axis });
                volume *= len;
                index /= axis.len;
                if len < axis.len {
                    break;
                }
            }
            let axes = extents.iter().map(|axis| (axis.len, axis.strides[0]));
            // SAFETY: the box lies in the range, which the buffer has room for.
            unsafe {
                let part = Buffered { size, axes, memory: data.add(self.offset(range.start)), buffer };
                if writes {
                    part.scatter()
                } else {
                    part.gather()
                }
                buffer = buffer.add(volume * size);
            }
            range.start += volume;
        }
    }
}
