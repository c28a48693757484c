//! What a node does.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::custom::CustomTraits;
use super::model::Id;
use crate::abi::TC_NO_VALUE;
use crate::fallible::Arc;
use crate::operators::{Concatenate, Elementwise, MAX_FIXED_INPUTS, Operator, Outline};

/// The output shares the bytes of the first input, where that can be done.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum View {
    /// The second input lends its dims, as it does to `Expand` and `Slice`.
    Reshape,
    Expand,
    Permute,
    /// Its terms are the axis, the start, the end and the step.
    Slice,
    /// For a custom node that takes no strides.
    Contiguous,
    /// Never shares: for a node that overwrites the state that it reads.
    Copy,
}

/// An operator, and where among its operands those of its node belong.
pub struct Selected {
    pub operator: Operator,
    pub inputs: Positions,
    pub outputs: Positions,
    /// The node's first inputs. The others only lend their shapes.
    pub num_read: usize,
}

/// An operator's inputs. A concatenation that has more is given them one by one.
pub type Gathered<'a> = ArrayVec<Option<Outline<'a>>, MAX_FIXED_INPUTS>;

impl Selected {
    pub fn as_long_concatenation(&self) -> Option<&Concatenate> {
        self.operator.as_concatenate().filter(|_| self.inputs.len > MAX_FIXED_INPUTS)
    }

    /// Lists the inputs, from those that are `present`.
    pub fn gather<'a>(&self, present: &[Id], outline: impl Fn(Id) -> Outline<'a>, list: &mut Gathered<'a>) {
        (0..self.inputs.len)
            .for_each(|position| list.push(self.inputs.pick(present, position).map(&outline)));
    }
}

/// The operands of an operator, of which a node keeps those that are present.
#[derive(Clone, Copy)]
pub struct Positions {
    pub len: usize,
    /// A bit for each. Only the first few can be absent.
    absent: u32,
}

impl Positions {
    pub fn of(ids: &[Id]) -> Self {
        let bits =
            ids.iter().zip(0..u32::BITS).map(|(&id, position)| u32::from(id == TC_NO_VALUE) << position);
        Self { len: ids.len(), absent: bits.sum() }
    }

    /// The operand at `position`, from those that are `present`.
    #[inline]
    pub fn pick(self, present: &[Id], position: usize) -> Option<Id> {
        let num_skipped = match self.absent {
            0 => 0,
            absent if absent >> position & 1 != 0 => return None,
            absent => (absent & ((1 << position) - 1)).count_ones(),
        };
        present.get(position - num_skipped as usize).copied()
    }

    /// The position of each operand that is present.
    pub fn present(self) -> impl Iterator<Item = usize> {
        (0..self.len).filter(move |&position| self.absent == 0 || self.absent >> position & 1 == 0)
    }
}

#[derive(Clone)]
pub enum Op {
    /// In a program, the last output is the scratch, unless it is elementwise.
    Operator(Arc<Selected>),
    /// Dynamic quantization, whose params the graph keeps.
    Quantize,
    Dequantize,
    /// With positions in `Graph::terms`.
    View(View, Range<u32>),
    /// In a program, the last output is the scratch.
    Custom {
        index: u32,
        traits: CustomTraits,
    },
    /// Copies to the caller's buffer.
    Export,
    /// Works out the expression with this number. It never runs.
    Expression(u32),
}

impl Op {
    #[inline]
    pub fn as_elementwise(&self) -> Option<&Elementwise> {
        if let Self::Operator(selected) = self { selected.operator.as_elementwise() } else { None }
    }

    pub fn has_scratch(&self) -> bool {
        matches!(self, Self::Operator(_) | Self::Custom { .. }) && self.as_elementwise().is_none()
    }
}
