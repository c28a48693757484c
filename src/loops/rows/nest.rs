//! From arrays and axes to two nests of loops: along a row, and across the rows.

use std::ops::Range;

use crate::array::{Array, ArrayMut};
use crate::datatype::Datatype;
use crate::kernels::movement::{Axes, Axis};
use crate::kernels::rows::Form;
use crate::loops::nest::{arrange, merge};

/// The places of the operands in an axis's strides. Those before `RESULT` have x's shape.
pub const X: usize = 0;
pub const WEIGHT: usize = 1;
pub const BIAS: usize = 2;
pub const Y: usize = 3;
pub const RESULT: usize = 4;
pub const NUM_OPERANDS: usize = 6;

pub type Addresses = [*mut u8; NUM_OPERANDS];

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
}

pub struct RowNest {
    /// Both have at least one loop.
    pub along: Axes<NUM_OPERANDS>,
    pub across: Axes<NUM_OPERANDS>,
    pub len: usize,
    pub num_rows: usize,
    pub data: Addresses,
    /// `None` for an absent operand.
    pub datatypes: [Option<Datatype>; NUM_OPERANDS],
}

// SAFETY: its addresses are those of arrays, which any thread may use.
unsafe impl Sync for RowNest {}

impl RowNest {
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
        let [first, second] = &rows.results;
        let operands = [
            Some(&rows.x),
            rows.weight.as_ref(),
            rows.bias.as_ref(),
            rows.y.as_deref(),
            first.as_deref(),
            second.as_deref(),
        ];
        for (place, array) in operands.into_iter().enumerate() {
            let Some(array) = array else { continue };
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
        tidy(&mut self.along, self.len, !rows.is_ordered);
        tidy(&mut self.across, self.num_rows, true);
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

    /// Whether these elements of an operand's row, of which there are some, lie one stride apart.
    #[inline(always)]
    pub fn is_one_run(&self, place: usize, elements: &Range<usize>) -> bool {
        self.along.len() == 1 || {
            let run = first_run(&self.along, place);
            elements.start / run == (elements.end - 1) / run
        }
    }
}

/// Leaves at least one loop, and only one if there are no turns.
#[inline(always)]
fn tidy(axes: &mut Axes<NUM_OPERANDS>, count: usize, in_memory_order: bool) {
    #[inline(never)]
    fn tidy_several(axes: &mut Axes<NUM_OPERANDS>, in_memory_order: bool) {
        if in_memory_order { arrange(axes, X) } else { merge(axes) }
    }

    if count <= 1 {
        axes.clear();
        axes.push(Axis { len: count, ..Axis::ONCE });
    } else if axes.len() > 1 {
        tidy_several(axes, in_memory_order);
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
