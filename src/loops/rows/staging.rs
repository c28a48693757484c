//! Moves a tile between an operand's memory and a buffer, casting on the way.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::plan::Plan;
use crate::datatype::Datatype;
use crate::kernels::movement::{Axes, Axis, DST, Mover, push_merged};
use crate::kernels::rows::{Form, Lines};
use crate::kernels::{Kernel, Run, cast};
use crate::loops::nest::{merge, sort};

/// What is both gathered and cast passes through this many bytes.
const RELAY_BYTES: usize = 2 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    ToBuffer,
    ToMemory,
}

/// An operand's part in a tile that has elements.
#[derive(Clone)]
pub struct Patch<'a> {
    pub plan: &'a Plan<'a>,
    pub place: usize,
    pub form: Form,
    /// The start of the first row.
    pub origin: *mut u8,
    pub num_rows: usize,
    pub elements: Range<usize>,
}

impl Patch<'_> {
    /// The number of lines, and the elements in each.
    #[inline(always)]
    pub fn extent(&self) -> (usize, usize) {
        let len = self.elements.len();
        if self.form == Form::Rows { (self.num_rows, len) } else { (len, self.num_rows) }
    }

    /// Its lines in the operand's memory, if they are dense and evenly spaced.
    #[inline(always)]
    pub fn lines(&self) -> Option<Lines> {
        let (nest, place) = (self.plan.nest, self.place);
        if !self.plan.has_dense_lines(place, self.form) || !nest.is_one_run(place, &self.elements) {
            return None;
        }
        let data = self.origin.wrapping_add(nest.offset(place, self.elements.start));
        Some(Lines { data, stride: nest.between_lines(self.form).strides[place] })
    }

    /// # Safety
    /// The patch lies in its operand, which is writable if it is the destination. The buffer has its lines,
    /// in `working`.
    #[inline(never)]
    pub unsafe fn transfer(&self, direction: Direction, buffer: Lines, working: Datatype) {
        let own = self.plan.nest.datatypes[self.place].expect("the operand is present");
        // SAFETY: the caller's promise.
        unsafe {
            let cast = if direction == Direction::ToBuffer { cast(own, working) } else { cast(working, own) };
            match self.lines() {
                Some(memory) => convert(&cast, direction, self.extent(), buffer, memory),
                None if own == working => self.copy(direction, buffer),
                None => self.relay(&cast, direction, buffer, working.size()),
            }
        }
    }

    /// Copies and casts, a part at a time.
    ///
    /// # Safety
    /// As for `transfer`.
    #[inline(never)]
    unsafe fn relay(&self, cast: &Kernel, direction: Direction, buffer: Lines, working_size: usize) {
        let mut relay = MaybeUninit::<[u128; RELAY_BYTES / 16]>::uninit();
        let (size, (num_lines, line_len)) = (self.plan.nest.size(self.place), self.extent());
        let step = line_len.min(RELAY_BYTES / size);
        let lines_step = RELAY_BYTES / size / step;
        for line in (0..num_lines).step_by(lines_step) {
            for start in (0..line_len).step_by(step) {
                let (lines, within) =
                    (line..num_lines.min(line + lines_step), start..line_len.min(start + step));
                let relay = Lines { data: relay.as_mut_ptr().cast(), stride: within.len() * size };
                let buffer = Lines { data: buffer.line(line).wrapping_add(start * working_size), ..buffer };
                let (rows, elements) =
                    if self.form == Form::Rows { (lines, within) } else { (within, lines) };
                let part = Patch {
                    origin: self
                        .origin
                        .wrapping_add(rows.start * self.plan.nest.across[0].strides[self.place]),
                    num_rows: rows.len(),
                    elements: self.elements.start + elements.start..self.elements.start + elements.end,
                    ..*self
                };
                // SAFETY: the part lies in the patch, and fits the relay.
                unsafe {
                    if direction == Direction::ToBuffer {
                        part.copy(direction, relay);
                    }
                    convert(cast, direction, part.extent(), buffer, relay);
                    if direction == Direction::ToMemory {
                        part.copy(direction, relay);
                    }
                }
            }
        }
    }

    /// Copies the patch as a few boxes, each with whole turns of the inner loops along a row.
    ///
    /// # Safety
    /// As for `transfer`, in the operand's own datatype.
    #[inline(never)]
    unsafe fn copy(&self, direction: Direction, buffer: Lines) {
        let (nest, place, size) = (self.plan.nest, self.place, self.plan.nest.size(self.place));
        let (element_step, row_step) =
            if self.form == Form::Rows { (size, buffer.stride) } else { (buffer.stride, size) };
        let axis = |len: usize, in_buffer: usize, in_memory: usize| Axis {
            len,
            strides: if direction == Direction::ToBuffer {
                [in_buffer, in_memory]
            } else {
                [in_memory, in_buffer]
            },
        };
        let Range { mut start, end } = self.elements;
        while start < end {
            let (mut block, mut count) = (Axes::new(), 1);
            // A result has an element even where the rows have none.
            for along in nest.along.iter().filter(|along| along.len > 1) {
                let turns = (along.len - start / count % along.len).min((end - start) / count);
                push_merged(&mut block, axis(turns, count * element_step, along.strides[place]));
                count *= turns;
                if turns < along.len {
                    break;
                }
            }
            push_merged(&mut block, axis(self.num_rows, row_step, nest.across[0].strides[place]));
            sort(&mut block, DST);
            merge(&mut block, [size; 2]);
            let memory = self.origin.wrapping_add(nest.offset(place, start));
            let buffer = buffer.data.wrapping_add((start - self.elements.start) * element_step);
            let (to, from) =
                if direction == Direction::ToBuffer { (buffer, memory) } else { (memory, buffer) };
            // SAFETY: the box lies in the patch.
            unsafe { Mover::new().copy(size, &mut block, to, from, false) };
            start += count;
        }
    }
}

/// # Safety
/// Both sides have the lines, in the datatypes of the cast.
#[inline(always)]
unsafe fn convert(
    cast: &Kernel,
    direction: Direction,
    (num_lines, len): (usize, usize),
    buffer: Lines,
    other: Lines,
) {
    let (to, from) = if direction == Direction::ToBuffer { (buffer, other) } else { (other, buffer) };
    let is_dense = to.stride == len * cast.output.size() && from.stride == len * cast.inputs[0].size();
    let mut run = Run::new(len, to.data, [from.data; _]);
    if is_dense {
        run.len *= num_lines;
    } else if num_lines > 1 {
        run.rows = Axis { len: num_lines, strides: [from.stride; _] };
        run.rows.strides[0] = to.stride;
    }
    // SAFETY: the caller's promise.
    unsafe { if cast.takes_rows { cast.run(&run) } else { run.for_each_row(|row| cast.run(row)) } }
}
