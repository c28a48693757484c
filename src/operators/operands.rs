//! An operator's operands as each of its steps sees them: datatypes, then shapes, then arrays.

use std::mem::MaybeUninit;

use super::{MAX_OUTPUTS, select};
use crate::array::{Array, ArrayMut};
use crate::datatype::{Datatype, Strength};
use crate::error::{Result, invalid};
use crate::shape::Shape;
use crate::threadpool::Pool;

/// Any number of operands, some perhaps absent. Each caller keeps them its own way, and nothing is gathered.
#[derive(Clone, Copy)]
pub struct Operands<'a, T> {
    len: usize,
    get: &'a (dyn Fn(usize) -> Option<T> + 'a),
}

impl<'a, T: 'a> Operands<'a, T> {
    /// `get` is asked only for positions below `len`.
    #[inline(always)]
    pub fn new(len: usize, get: &'a (dyn Fn(usize) -> Option<T> + 'a)) -> Self {
        Self { len, get }
    }

    #[inline(always)]
    #[expect(clippy::len_without_is_empty, reason = "every operator has an input")]
    pub fn len(&self) -> usize {
        self.len
    }

    /// `None` for one that is absent, or left out at the end.
    #[inline(always)]
    pub fn optional(&self, position: usize) -> Option<T> {
        if position < self.len { (self.get)(position) } else { None }
    }

    /// For one that the operator cannot do without.
    #[inline(always)]
    pub fn get(&self, position: usize) -> T {
        self.optional(position).expect("selecting the operator checked its operands")
    }

    /// Those that are present, from position `first` on.
    #[inline(always)]
    pub fn from(&self, first: usize) -> impl Iterator<Item = T> + Clone + use<'a, T> {
        (first..self.len).filter_map(self.get)
    }
}

pub type Shapes<'a> = Operands<'a, &'a Shape>;
pub type Inputs<'a> = Operands<'a, Array<'a>>;

impl Shapes<'_> {
    /// Checks that the input, if it is present, broadcasts to `to`.
    #[inline(always)]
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
    #[inline(always)]
    pub fn new(
        inputs: Operands<'a, (Datatype, Strength)>,
        num_outputs: usize,
        outputs: &'a mut [Option<Datatype>; MAX_OUTPUTS],
    ) -> Self {
        Self { inputs, num_outputs, outputs, infers: false }
    }

    #[inline(always)]
    pub fn input(&self, position: usize) -> Datatype {
        self.inputs.get(position).0
    }

    #[inline(always)]
    pub fn has_output(&self, position: usize) -> bool {
        position < self.num_outputs && (self.infers || self.outputs[position].is_some())
    }

    /// The datatype of an output that is the caller's to choose; `default` if it is inferred or absent.
    #[inline(always)]
    pub fn chosen(&mut self, position: usize, default: Datatype) -> Datatype {
        if self.infers && self.has_output(position) {
            self.outputs[position] = Some(default);
        }
        self.outputs[position].unwrap_or(default)
    }

    /// As `chosen`, for an output to which a `result` is cast, which must drop no category.
    #[inline(always)]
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
    #[inline(always)]
    pub fn output(&self) -> ArrayMut<'a> {
        self.outputs[0].expect("selecting the operator checked its operands")
    }
}
