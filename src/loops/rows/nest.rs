//! From arrays and axes to two nests of loops: along a row, and across the rows.

use std::ops::Range;

use crate::array::{Array, ArrayMut};
use crate::datatype::Datatype;
use crate::kernels::movement::{Axes, Axis};
use crate::kernels::rows::Form;
use crate::loops::nest::{merge, sort};

/// The places of the operands in an axis's strides. Those before `RESULT` have x's shape.
pub const X: usize = 0;
pub const WEIGHT: usize = 1;
pub const BIAS: usize = 2;
pub const Y: usize = 3;
pub const RESULT: usize = 4;
pub const NUM_OPERANDS: usize = 6;

pub type Addresses = [*mut u8; NUM_OPERANDS];
/// `None` for an absent operand.
pub type Datatypes = [Option<Datatype>; NUM_OPERANDS];

/// The operands of an operator on rows.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub x: Array<'a>,
    /// A bit for each axis that rows run along.
    pub axes: u32,
    /// These two broadcast to x.
    pub weight: Option<Array<'a>>,
    pub bias: Option<Array<'a>>,
    /// Of x's shape.
    pub y: Option<ArrayMut<'a>>,
    /// An element for each row: of x's shape with the axes at 1, or without them.
    pub results: [Option<ArrayMut<'a>>; 2],
    /// Whether a row's elements must come in row-major order, and not in that of memory.
    pub is_ordered: bool,
    /// Takes only the real parts (0) or the imaginary parts (1) of complex operands.
    pub part: Option<usize>,
}

impl<'a> Rows<'a> {
    #[inline(always)]
    pub fn of(x: Array<'a>, axes: u32) -> Self {
        Self { x, axes, weight: None, bias: None, y: None, results: [None; 2], is_ordered: false, part: None }
    }

    #[inline(always)]
    pub(super) fn operand(&self, place: usize) -> Option<&Array<'a>> {
        match place {
            X => Some(&self.x),
            WEIGHT => self.weight.as_ref(),
            BIAS => self.bias.as_ref(),
            Y => self.y.as_deref(),
            _ => self.results[place - RESULT].as_deref(),
        }
    }
}

pub struct Nest {
    /// Both have at least one loop.
    pub along: Axes<NUM_OPERANDS>,
    pub across: Axes<NUM_OPERANDS>,
    pub len: usize,
    pub num_rows: usize,
    pub data: Addresses,
    pub datatypes: Datatypes,
}

impl Nest {
    #[inline(always)]
    pub fn empty() -> Self {
        let (data, datatypes) = ([std::ptr::null_mut(); _], [None; _]);
        Self { along: Axes::new(), across: Axes::new(), len: 1, num_rows: 1, data, datatypes }
    }

    /// Fills an empty nest where it lies, since it is too large to be moved in a small call.
    #[inline(always)]
    pub fn describe(&mut self, rows: &Rows) {
        let dims = rows.x.shape().dims();
        let is_along = |axis: usize| rows.axes >> axis & 1 == 1;
        for (axis, &dim) in dims.iter().enumerate().rev().filter(|&(_, &dim)| dim != 1) {
            let (loops, count) = if is_along(axis) {
                (&mut self.along, &mut self.len)
            } else {
                (&mut self.across, &mut self.num_rows)
            };
            loops.push(Axis { len: dim as usize, strides: [0; _] });
            *count *= dim as usize; // S2
        }
        for place in 0..NUM_OPERANDS {
            let Some(array) = rows.operand(place) else { continue };
            let (datatype, size) = (array.datatype(), array.datatype().size());
            self.datatypes[place] = Some(if rows.part.is_some() { datatype.real() } else { datatype });
            self.data[place] = array.data().cast_mut().wrapping_add(rows.part.unwrap_or(0) * (size / 2));
            let lacks_axes = place >= RESULT && array.shape().rank() != dims.len();
            let (mut own, mut along, mut across) =
                (array.layout().axes().rev(), self.along.iter_mut(), self.across.iter_mut());
            for (axis, &dim) in dims.iter().enumerate().rev() {
                let (own_dim, stride) =
                    if lacks_axes && is_along(axis) { None } else { own.next() }.unwrap_or((1, 0));
                let expected = if place >= RESULT && is_along(axis) { 1 } else { dim };
                assert!(own_dim == expected || own_dim == 1 && place < Y);
                if dim != 1
                    && let Some(turn) = if is_along(axis) { along.next() } else { across.next() }
                    && own_dim != 1
                {
                    // Wrapping, because nothing bounds the strides of an empty operand.
                    turn.strides[place] = (stride as usize).wrapping_mul(size);
                }
            }
            assert!(own.next().is_none());
        }
        arrange(&mut self.along, !rows.is_ordered);
        arrange(&mut self.across, true);
    }

    #[inline(always)]
    pub fn size(&self, place: usize) -> usize {
        self.datatypes[place].map_or(0, Datatype::size)
    }

    /// The loop from one line of a tile to the next.
    #[inline(always)]
    pub fn between_lines(&self, form: Form) -> &Axis<NUM_OPERANDS> {
        if form == Form::Rows { &self.across[0] } else { &self.along[0] }
    }

    /// Where each operand's row lies that is `first` on the innermost loop, at turn `outer` of the others.
    #[inline(always)]
    pub fn origin(&self, first: usize, mut outer: usize) -> Addresses {
        let mut origin = self.data;
        let mut advance = |axis: &Axis<NUM_OPERANDS>, turns: usize| {
            for (address, stride) in origin.iter_mut().zip(axis.strides) {
                *address = address.wrapping_add(turns.wrapping_mul(stride));
            }
        };
        advance(&self.across[0], first);
        for axis in &self.across[1..] {
            advance(axis, outer % axis.len);
            outer /= axis.len;
        }
        origin
    }

    /// The bytes from the start of an operand's row to one of its elements.
    #[inline(always)]
    pub fn offset(&self, place: usize, mut index: usize) -> usize {
        let (last, inner) = self.along.split_last().expect("there is a loop");
        let mut offset = 0;
        for axis in inner {
            offset += index % axis.len * axis.strides[place];
            index /= axis.len;
        }
        offset + index * last.strides[place]
    }

    /// Whether these elements of an operand's row, of which there are some, lie one stride apart.
    #[inline(always)]
    pub fn is_one_run(&self, place: usize, elements: &Range<usize>) -> bool {
        self.along.len() == 1 || {
            let run = first_run(&self.along, place);
            elements.start / run == (elements.end - 1) / run
        }
    }
}

#[inline(always)]
fn arrange(axes: &mut Axes<NUM_OPERANDS>, in_memory_order: bool) {
    #[inline(never)]
    fn arrange_several(axes: &mut Axes<NUM_OPERANDS>, in_memory_order: bool) {
        if in_memory_order {
            sort(axes, X);
        }
        merge(axes, [0; _]);
    }

    if axes.is_empty() || axes.iter().any(|axis| axis.len == 0) {
        let len = usize::from(axes.is_empty());
        axes.clear();
        axes.push(Axis { len, ..Axis::ONCE });
    } else if axes.len() > 1 {
        arrange_several(axes, in_memory_order);
    }
}

/// The turns of the innermost loops that act as one for this operand, if not for the others.
#[inline]
pub fn first_run(axes: &[Axis<NUM_OPERANDS>], place: usize) -> usize {
    let (mut len, stride) = (axes[0].len, axes[0].strides[place]);
    for axis in &axes[1..] {
        if axis.strides[place] != stride.wrapping_mul(len) {
            break;
        }
        len *= axis.len;
    }
    len
}
