//! The one way between an operand's memory and a buffer: a gather or a scatter, a cast, or both.

use std::mem::MaybeUninit;

use super::nest::{advanced, arrange, for_each_box, volume};
use crate::datatype::Datatype;
use crate::kernels::movement::{Axes, Axis, CACHE_LINE, DST, Mover, for_each_offset, push_merged};
use crate::kernels::{Kernel, Run, cast};

/// Without a relay of the caller's, what is both moved and cast passes through this many bytes at a time.
const RELAY_BYTES: usize = 2 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    ToBuffer,
    ToMemory,
}

/// The two ends of a transfer. Addresses, datatypes and strides all come as `[buffer, memory]`.
#[derive(Clone, Copy)]
pub struct Stage {
    pub direction: Direction,
    pub data: [*mut u8; 2],
    pub datatypes: [Datatype; 2],
    /// Room for the whole box in the memory's datatype, which lets a transpose use whole cache lines.
    pub relay: Option<*mut u8>,
    /// The hint of `Run::stream`, for a cast straight into memory.
    pub stream: bool,
}

impl Stage {
    #[inline(always)]
    pub fn new(direction: Direction, data: [*mut u8; 2], datatypes: [Datatype; 2]) -> Self {
        Self { direction, data, datatypes, relay: None, stream: false }
    }

    /// Transfers the box that `axes` reach, and leaves them in any state. It is fastest if they are merged, and in
    /// the buffer's order.
    ///
    /// # Safety
    /// No loop is empty. The box lies in both ends, which are apart. The end that is written is writable, and does
    /// not overlap itself.
    #[inline(never)]
    pub unsafe fn run(&self, axes: &mut Axes<2>) {
        let ([to, from], sizes) = (self.directed(self.datatypes), self.datatypes.map(Datatype::size));
        let is_long = |row: &Axis<2>| row.len * sizes[0].min(sizes[1]) >= CACHE_LINE;
        // SAFETY: the caller's promise.
        unsafe {
            if axes.len() <= 1 && axes.iter().all(|row| row.strides == sizes) {
                let ([output, input], len) = (self.directed(self.data), volume(axes));
                cast(from, to).run(&Run { stream: self.stream, ..Run::new(len, output, [input; _]) })
            } else if to == from {
                self.copy(axes, self.data)
            } else if axes[0].strides == sizes && is_long(&axes[0]) {
                self.convert(&cast(from, to), axes, self.data, self.stream)
            } else {
                self.copy_and_convert(&cast(from, to), axes)
            }
        }
    }

    /// From `[buffer, memory]` to `[destination, source]`.
    #[inline(always)]
    fn directed<T>(&self, [buffer, memory]: [T; 2]) -> [T; 2] {
        if self.direction == Direction::ToBuffer { [buffer, memory] } else { [memory, buffer] }
    }

    /// Moves elements of the memory's datatype.
    unsafe fn copy(&self, axes: &mut Axes<2>, data: [*mut u8; 2]) {
        if self.direction == Direction::ToMemory {
            axes.iter_mut().for_each(|axis| axis.strides.reverse());
            arrange(axes, DST);
        }
        let [to, from] = self.directed(data);
        // SAFETY: as for `run`.
        unsafe { Mover::new().copy(self.datatypes[1].size(), axes, to, from, false) }
    }

    /// Casts by rows, or by elements if the first loop is not contiguous at both ends.
    unsafe fn convert(&self, cast: &Kernel, axes: &[Axis<2>], data: [*mut u8; 2], stream: bool) {
        let (len, axes) = match axes {
            [row, others @ ..] if row.strides == self.datatypes.map(Datatype::size) => (row.len, others),
            _ => (1, axes),
        };
        let (rows, outer) = axes.split_first().unwrap_or((&Axis::ONCE, axes));
        let [to, from] = self.directed(rows.strides);
        let rows = Axis { len: rows.len, strides: [to, from, 0, 0] };
        for_each_offset(outer, |offsets| {
            let [to, from] = self.directed(advanced(data, offsets));
            // SAFETY: as for `run`.
            unsafe { cast.run_rows(&Run { rows, stream, ..Run::new(len, to, [from; _]) }) }
        });
    }

    #[inline(never)]
    unsafe fn copy_and_convert(&self, cast: &Kernel, axes: &[Axis<2>]) {
        let mut own = MaybeUninit::<[u128; RELAY_BYTES / 16]>::uninit();
        let (relay, size, count) =
            (self.relay.unwrap_or(own.as_mut_ptr().cast()), self.datatypes[1].size(), volume(axes));
        let room = if self.relay.is_some() { count } else { RELAY_BYTES >> size.ilog2() };
        let step = if count <= room || axes[0].len > room { room } else { room - room % axes[0].len };
        for start in (0..count).step_by(step) {
            for_each_box(axes, start..count.min(start + step), |offsets, part| {
                let (mut casts, mut moves, mut dense) = (Axes::new(), Axes::new(), size);
                for &Axis { len, strides: [in_buffer, in_memory] } in &*part {
                    push_merged(&mut casts, Axis { len, strides: [in_buffer, dense] });
                    push_merged(&mut moves, Axis { len, strides: [dense, in_memory] });
                    dense *= len;
                }
                let [buffer, memory] = advanced(self.data, offsets);
                // SAFETY: as for `run`, and the part fits the relay.
                unsafe {
                    if self.direction == Direction::ToBuffer {
                        self.copy(&mut moves, [relay, memory]);
                    }
                    self.convert(cast, &casts, [buffer, relay], false);
                    if self.direction == Direction::ToMemory {
                        self.copy(&mut moves, [relay, memory]);
                    }
                }
            });
        }
    }
}

/// The loops of a box in a buffer that holds it densely, from each loop's length and its stride in memory.
#[inline(always)]
pub fn push_dense(axes: &mut Axes<2>, mut dense: usize, loops: impl Iterator<Item = (usize, usize)>) {
    for (len, stride) in loops {
        push_merged(axes, Axis { len, strides: [dense, stride] });
        dense = dense.wrapping_mul(len);
    }
}
