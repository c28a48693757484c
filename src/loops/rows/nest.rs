//! From arrays and axes to two nests of loops: along a row, and across the rows.

use std::ops::Range;

use crate::array::{Array, ArrayMut};
use crate::datatype::Datatype;
use crate::kernels::movement::{Axes, Axis};
use crate::kernels::rows::Form;
use crate::loops::nest::{arrange, members, merge};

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
    /// Whether the operands are complex, and the real parts and the imaginary parts make rows of their own.
    pub splits_complex: bool,
}

impl<'a> Rows<'a> {
    #[inline(always)]
    pub fn of(x: Array<'a>, axes: u32) -> Self {
        Self {
            x,
            axes,
            weight: None,
            bias: None,
            y: None,
            results: [None; 2],
            is_ordered: false,
            splits_complex: false,
        }
    }
}

pub struct RowNest {
    /// Both have at least one loop.
    pub along: Axes<NUM_OPERANDS>,
    pub across: Axes<NUM_OPERANDS>,
    pub len: usize,
    pub num_rows: usize,
    pub data: Addresses,
    /// A bit for each operand that is there.
    pub present: u32,
    /// `None` for an absent operand.
    pub datatypes: [Option<Datatype>; NUM_OPERANDS],
}

// SAFETY: its addresses are those of arrays, which any thread may use.
unsafe impl Sync for RowNest {}

impl RowNest {
    #[inline(always)]
    pub fn empty() -> Self {
        let (data, datatypes) = ([std::ptr::null_mut(); _], [None; _]);
        Self { along: Axes::new(), across: Axes::new(), len: 1, num_rows: 1, data, present: 0, datatypes }
    }

    /// Fills an empty nest where it lies, since it is too large to be moved in a small call.
    #[inline(always)]
    pub fn describe(&mut self, rows: &Rows) {
        // A bit for each dim that has a loop, along and across, counted from the last dim.
        let (dims, mut looped) = (rows.x.shape().dims(), [0u32; 2]);
        for (back, (axis, &dim)) in dims.iter().enumerate().rev().enumerate() {
            let turns = Axis { len: dim as usize, strides: [0; _] };
            if dim == 1 {
                continue;
            } else if rows.axes >> axis & 1 == 1 {
                self.along.push(turns);
                (self.len, looped[0]) = (self.len * turns.len, looped[0] | 1 << back); // S2
            } else {
                self.across.push(turns);
                (self.num_rows, looped[1]) = (self.num_rows * turns.len, looped[1] | 1 << back); // S2
            }
        }
        let mut add = |place: usize, array: Option<&Array>, looped: [u32; 2]| {
            if let Some(array) = array {
                self.add(place, array, looped, rows.splits_complex)
            }
        };
        add(X, Some(&rows.x), looped);
        add(WEIGHT, rows.weight.as_ref(), looped);
        add(BIAS, rows.bias.as_ref(), looped);
        add(Y, rows.y.as_deref(), looped);
        for (index, result) in rows.results.iter().enumerate() {
            if let Some(result) = result {
                // With or without the axes, a result's dims other than 1 are those across.
                let own = result.shape().dims().iter().fold(0, |own, &dim| own << 1 | u32::from(dim != 1));
                add(RESULT + index, Some(result), [0, own]);
            }
        }
        tidy(&mut self.along, self.len, !rows.is_ordered);
        tidy(&mut self.across, self.num_rows, true);
    }

    /// Gives the loops an operand's strides, from the dims that `looped` names.
    #[inline(never)]
    fn add(&mut self, place: usize, array: &Array, looped: [u32; 2], splits_complex: bool) {
        let (datatype, dims, strides) = (array.datatype(), array.shape().dims(), array.layout().strides());
        self.datatypes[place] = Some(if splits_complex { datatype.real() } else { datatype });
        self.present |= 1 << place;
        self.data[place] = array.data().cast_mut();
        let (size, mut count) = (datatype.size(), 1_usize);
        let mut set_strides = |loops: &mut [Axis<NUM_OPERANDS>], mut looped: u32| {
            for turns in loops {
                let axis = dims.len().wrapping_sub(1 + looped.trailing_zeros() as usize);
                looped &= looped.wrapping_sub(1);
                if dims.get(axis) == Some(&(turns.len as i64)) {
                    // Wrapping, because nothing bounds the strides of an empty operand.
                    turns.strides[place] = (strides[axis] as usize).wrapping_mul(size);
                    count = count.wrapping_mul(turns.len);
                } else {
                    assert!(place < Y);
                }
            }
        };
        if place < RESULT {
            set_strides(&mut self.along, looped[0]);
        }
        set_strides(&mut self.across, looped[1]);
        // So every other dim is 1, unless no element is reached.
        assert!(count == array.shape().num_elements());
    }

    /// Takes in the imaginary parts beside the real ones, if the innermost loop across can go over both.
    #[cold]
    pub fn join_parts(&mut self) -> bool {
        let parts = Axis { len: 2, strides: std::array::from_fn(|place| self.size(place)) };
        let joins = self.across[0].len == 1 || parts.continues_in(&self.across[0]);
        if joins {
            self.across[0] = Axis { len: 2 * self.across[0].len, ..parts };
            self.num_rows *= 2;
        }
        joins
    }

    #[cold]
    pub fn move_to_imaginary_parts(&mut self) {
        for place in members(self.present) {
            self.data[place] = self.data[place].wrapping_add(self.size(place));
        }
    }

    /// Whether the rows of x lie closer together than the elements of one.
    #[inline(always)]
    pub fn is_interleaved(&self) -> bool {
        (1..self.along[0].strides[X]).contains(&self.across[0].strides[X])
    }

    /// The elements after which an operand's row repeats itself. There are some.
    pub fn period(&self, place: usize) -> usize {
        let moving = self.along.iter().rev().skip_while(|axis| axis.strides[place] == 0);
        moving.map(|axis| axis.len).product()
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
