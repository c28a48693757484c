//! Padding, as a fill or a copy for each box of the output.
//!
//! A large output is padded a window at a time, so that the borders are written while their cache lines
//! are at hand.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::for_each_window;
use super::transfer::{Action, IndexedMove};
use crate::array::{Array, ArrayMut};
use crate::datatype::{Datatype, Element};
use crate::kernels::lookup::bounds::IndexType;
use crate::kernels::lookup::moves::IndexedDim;
use crate::kernels::movement::{Axes, Axis, Mover, fence, push_merged};
use crate::loops::nest::sort;
use crate::loops::split::outgrows_cache;
use crate::shape::MAX_DIMS;
use crate::threadpool::Pool;

const WINDOW_BYTES: usize = 64 << 10;
/// In a shorter row, too many cache lines are shared with a border to send the rest past the cache.
const MIN_STREAMED_ROW_BYTES: usize = 4 << 10;

/// What lies beyond the input's edges.
#[derive(Debug, Clone, Copy)]
pub enum Border {
    /// Of the output's datatype.
    Constant(Element),
    Reflect,
    Replicate,
}

/// A dim, with strides in bytes.
#[derive(Debug, Clone, Copy)]
struct Dim {
    output_len: usize,
    output_stride: usize,
    input_len: i64,
    input_stride: usize,
    before: i64,
}

struct Padding<'a> {
    /// In the output's memory order, the innermost first.
    dims: &'a [Dim],
    border: &'a Border,
    input: Datatype,
    output: Datatype,
    streams: bool,
}

/// Writes the input to the output, shifted by `before` on each axis, and the border around it.
pub fn pad(output: ArrayMut, input: Array, before: &[i64; MAX_DIMS], border: &Border, pool: Pool) {
    let (count, size) = (output.shape().num_elements(), output.datatype().size());
    if count == 0 {
        return;
    }
    if let (true, Border::Constant(value)) = (input.shape().is_empty(), border) {
        return output.fill(value, pool);
    }
    assert!(!input.shape().is_empty());
    let (mut dims, mut lens) = (ArrayVec::<Dim, MAX_DIMS>::new(), ArrayVec::<usize, MAX_DIMS>::new());
    let mut row_len = 1;
    for (place, &before) in before[..output.num_places()].iter().rev().enumerate() {
        let ((output_len, output_stride), (input_len, input_stride)) =
            (output.loop_at(place), input.loop_at(place));
        let dim = Dim { output_len, output_stride, input_len: input_len as i64, input_stride, before };
        if matches!(border, Border::Reflect) {
            let after = output_len as i128 - input_len as i128 - i128::from(before);
            assert!(before < dim.input_len && after < dim.input_len.into());
        }
        if output_len != 1 || input_len != 1 || before != 0 {
            dims.push(dim);
        }
    }
    sort(&mut dims, |inner, outer| inner.output_stride > outer.output_stride);
    dims.iter().for_each(|dim| lens.push(dim.output_len));
    for dim in &dims {
        row_len *= dim.output_len;
        if dim.before != 0 || dim.input_len != dim.output_len as i64 {
            break;
        }
    }
    let streams = outgrows_cache(count, size) && row_len * size >= MIN_STREAMED_ROW_BYTES;
    let padding =
        Padding { dims: &dims, border, input: input.datatype(), output: output.datatype(), streams };
    let visit = |window: &[Range<usize>], _| {
        // SAFETY: the window is a part of the output that no other has, and the assertions above keep every
        // source in the input.
        unsafe { padding.place(window, &mut Axes::new(), output.data_mut(), input.data()) };
        if streams {
            fence();
        }
    };
    let work = count * size.div_ceil(size_of::<f32>());
    for_each_window(&lens, WINDOW_BYTES >> size.ilog2(), Some(work), pool, &visit)
}

impl Padding<'_> {
    /// Cuts the window's outermost dim into the parts before, in and after the input, and goes on with
    /// each. `outer` has the loops of the parts that were chosen further out, the outermost first.
    unsafe fn place(&self, window: &[Range<usize>], outer: &mut Axes<2>, to: *mut u8, from: *const u8) {
        let Some((range, inner)) = window.split_last() else {
            // SAFETY: the caller's promise.
            return unsafe { self.copy(outer, to, from) };
        };
        let Dim { output_stride, input_len, input_stride, before, .. } = self.dims[inner.len()];
        let clip = |position: i64| position.clamp(range.start as i64, range.end as i64) as usize;
        let cuts = [range.start, clip(before), clip(before.saturating_add(input_len)), range.end];
        // The middle comes first, since it brings most of the borders' cache lines in.
        for part in [1, 0, 2] {
            let (start, len) = (cuts[part], cuts[part + 1] - cuts[part]);
            if len == 0 {
                continue;
            }
            let (position, last) = ((start as i64).wrapping_sub(before), input_len - 1);
            let (source, stride) = match (self.border, part) {
                (_, 1) => (position, input_stride),
                (Border::Reflect, 0) => (-position, input_stride.wrapping_neg()),
                (Border::Reflect, _) => (last - position.wrapping_sub(last), input_stride.wrapping_neg()),
                (Border::Replicate, 2) => (last, 0),
                _ => (0, 0),
            };
            outer.push(Axis { len, strides: [output_stride, stride] });
            // SAFETY: the part lies in the output, and its source in the input.
            unsafe {
                let (to, from) = (to.add(start * output_stride), from.add(source as usize * input_stride));
                match self.border {
                    Border::Constant(value) if part != 1 => self.fill(inner, outer, to, value),
                    _ if inner.is_empty() => self.copy(outer, to, from),
                    _ => self.place(inner, outer, to, from),
                }
            }
            outer.pop();
        }
    }

    unsafe fn fill(&self, window: &[Range<usize>], outer: &[Axis<2>], mut to: *mut u8, value: &Element) {
        let mut axes = Axes::new();
        for (range, dim) in window.iter().zip(self.dims) {
            to = to.wrapping_add(range.start * dim.output_stride);
            push_merged(&mut axes, Axis { len: range.len(), strides: [dim.output_stride, 0] });
        }
        for axis in outer.iter().rev() {
            push_merged(&mut axes, Axis { len: axis.len, strides: [axis.strides[0], 0] });
        }
        // SAFETY: the box lies in the output.
        unsafe { Mover::new().copy(self.output.size(), &mut axes, to, value.as_ptr(), self.streams) }
    }

    unsafe fn copy(&self, outer: &[Axis<2>], to: *mut u8, from: *const u8) {
        let goes_back = |axis: &Axis<2>| axis.len > 1 && axis.strides[1].cast_signed() < 0;
        if self.input == self.output && !outer.iter().any(goes_back) {
            let mut axes = Axes::new();
            outer.iter().rev().for_each(|&axis| push_merged(&mut axes, axis));
            // SAFETY: the box lies in both arrays, which are apart.
            return unsafe { Mover::new().copy(self.output.size(), &mut axes, to, from, self.streams) };
        }
        // A lookup can go backwards and cast. This one has a single index, which is 0.
        let (mut axes, index) = (Axes::new(), 0i32);
        for &Axis { len, strides: [output, input] } in outer.iter().rev() {
            push_merged(&mut axes, Axis { len, strides: [output, input, 0] });
        }
        let dim = IndexedDim { len: 1, stride: 0, index_type: IndexType::Int32 };
        let transfer = IndexedMove { action: Action::Take, plain: self.output, table: self.input, dim };
        // SAFETY: as above.
        unsafe {
            transfer.run(&mut axes, [to, from.cast_mut(), (&raw const index).cast_mut().cast()], Pool::NONE)
        }
    }
}
