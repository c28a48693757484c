//! An operator's operands as each of its steps sees them: datatypes, then shapes, then arrays.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;

use super::{MAX_OUTPUTS, select};
use crate::array::{Array, ArrayMut, Footprint};
use crate::datatype::{Datatype, Strength};
use crate::error::{Result, invalid};
use crate::shape::{Layout, Shape};
use crate::threadpool::Pool;

/// An operand as it is described. It promises nothing: its layout and its address may be unknown yet.
#[derive(Debug, Clone, Copy)]
pub struct Outline<'a> {
    pub datatype: Datatype,
    pub strength: Strength,
    pub layout: &'a Layout,
    /// Where the layout's offset counts from.
    pub base: *mut u8,
}

impl<'a> Outline<'a> {
    pub fn new(datatype: Datatype, layout: &'a Layout, base: *mut u8) -> Self {
        Self { datatype, strength: Strength::of_rank(layout.shape().rank()), layout, base }
    }

    /// Enough to select an operator. It promotes as one with dims.
    pub fn of_type(datatype: Datatype) -> Self {
        Self {
            datatype,
            strength: Strength::Dimensioned,
            layout: &Layout::SCALAR,
            base: std::ptr::null_mut(),
        }
    }

    /// The addresses from the first element to the end of the last.
    #[inline]
    pub fn bytes(&self) -> Range<usize> {
        let Range { start, end } = self.layout.byte_range(self.datatype);
        self.base.addr().wrapping_add(start)..self.base.addr().saturating_add(end)
    }

    pub fn footprint(&self) -> Footprint<'a> {
        Footprint::of_layout(self.base.addr(), self.datatype, self.layout)
    }
}

impl<'a> From<Array<'a>> for Outline<'a> {
    fn from(array: Array<'a>) -> Self {
        Self::new(array.datatype(), array.layout(), array.base())
    }
}

/// What a step sees of an operand. Only `Operands` can name this trait.
pub trait Aspect<'a>: 'a {
    fn of(operand: &Outline<'a>) -> Self;
}

impl Aspect<'_> for (Datatype, Strength) {
    fn of(operand: &Outline) -> Self {
        (operand.datatype, operand.strength)
    }
}

impl<'a> Aspect<'a> for &'a Shape {
    fn of(operand: &Outline<'a>) -> Self {
        operand.layout.shape()
    }
}

impl<'a> Aspect<'a> for Array<'a> {
    fn of(operand: &Outline<'a>) -> Self {
        // SAFETY: the promise made to `Inputs::new`.
        unsafe { Array::new(operand.base, operand.datatype, operand.layout) }
    }
}

/// An operator's inputs, some perhaps absent. One list serves every step.
#[derive(Clone, Copy)]
pub struct Operands<'a, T>(&'a [Option<Outline<'a>>], PhantomData<T>);

impl<'a, T: Aspect<'a>> Operands<'a, T> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// `None` for one that is absent, or left out at the end.
    pub fn optional(&self, position: usize) -> Option<T> {
        self.0.get(position)?.as_ref().map(T::of)
    }

    pub fn first_absent(&self) -> Option<usize> {
        self.0.iter().position(Option::is_none)
    }

    /// For one that the operator cannot do without.
    pub fn get(&self, position: usize) -> T {
        self.optional(position).expect("selecting the operator checked its operands")
    }

    /// Those that are present, from position `first` on.
    pub fn from(&self, first: usize) -> impl Iterator<Item = T> + Clone + use<'a, T> {
        self.0[first..].iter().filter_map(|operand| operand.as_ref().map(T::of))
    }
}

pub type Shapes<'a> = Operands<'a, &'a Shape>;
pub type Inputs<'a> = Operands<'a, Array<'a>>;

impl<'a> Inputs<'a> {
    /// # Safety
    /// Each operand keeps A1 and A2.
    pub unsafe fn new(operands: &'a [Option<Outline<'a>>]) -> Self {
        Self(operands, PhantomData)
    }

    pub fn shapes(&self) -> Shapes<'a> {
        Shapes::new(self.0)
    }
}

impl<'a> Shapes<'a> {
    pub fn new(operands: &'a [Option<Outline<'a>>]) -> Self {
        Self(operands, PhantomData)
    }

    /// Checks that the input, if it is present, broadcasts to `to`.
    pub fn check_broadcasts(&self, position: usize, role: &'static str, to: &Shape) -> Result<()> {
        match self.optional(position) {
            Some(shape) if !shape.broadcasts_to(to) => {
                Err(invalid!("the shape of the {role}, {shape}, does not broadcast to {to}")
                    .of_input(position))
            }
            _ => Ok(()),
        }
    }
}

/// The datatypes of a call.
pub struct Signature<'a> {
    pub inputs: Operands<'a, (Datatype, Strength)>,
    pub num_outputs: usize,
    /// `None` for one that is absent, or yet to be inferred.
    pub outputs: &'a mut [Option<Datatype>; MAX_OUTPUTS],
    /// Whether all `num_outputs` are present, and take the datatypes of the results.
    pub infers: bool,
}

impl<'a> Signature<'a> {
    pub fn new(
        inputs: &'a [Option<Outline<'a>>],
        num_outputs: usize,
        outputs: &'a mut [Option<Datatype>; MAX_OUTPUTS],
    ) -> Self {
        Self { inputs: Operands(inputs, PhantomData), num_outputs, outputs, infers: false }
    }

    pub fn input(&self, position: usize) -> Datatype {
        self.inputs.get(position).0
    }

    pub fn has_output(&self, position: usize) -> bool {
        position < self.num_outputs && (self.infers || self.outputs[position].is_some())
    }

    /// The datatype of an output that is the caller's to choose; `default` if it is inferred or absent.
    pub fn chosen(&mut self, position: usize, default: Datatype) -> Datatype {
        if self.infers && self.has_output(position) {
            self.outputs[position] = Some(default);
        }
        self.outputs[position].unwrap_or(default)
    }

    /// As `chosen`, for an output to which a `result` is cast, which must drop no category.
    pub fn result(&mut self, position: usize, result: Datatype) -> Result<Datatype> {
        let stored = self.chosen(position, result);
        select::check_cast_at(position, result, stored).map(|()| stored)
    }
}

/// The memory of one run.
pub struct Job<'a> {
    pub inputs: Inputs<'a>,
    pub outputs: [Option<ArrayMut<'a>>; MAX_OUTPUTS],
    pub scratch: &'a mut [MaybeUninit<u8>],
    pub pool: Pool,
}

impl<'a> Job<'a> {
    /// The first output, for an operator that cannot do without it.
    pub fn output(&self) -> ArrayMut<'a> {
        self.outputs[0].expect("selecting the operator checked its operands")
    }
}
