//! The elementwise operators. The last list is written, and the others are read.

use arrayvec::ArrayVec;

use super::call::Source;
use super::error::{ForeachError, Place, Result};
use super::list::{ListName, ListSet, MAX_LISTS, Usage};
use super::operation::Operation;
use super::view::{Entry, Part};
use crate::datatype::{Category, Datatype, Scalar, Strength};
use crate::error::Error;
use crate::kernels::training::{self, ScaledOp};
use crate::kernels::{Kernel, MAX_INPUTS, Run};
use crate::operator::{BinaryOp, UnaryOp};
use crate::ops::{self, Work, select};
use crate::threadpool::Pool;

/// One scalar for all entries, or one for each. They stay in the caller's array.
#[derive(Clone, Copy)]
pub struct Scalars<'a> {
    pub name: &'static str,
    pub count: usize,
    pub decode: &'a (dyn Fn(usize) -> Result<Scalar, Error> + Sync),
}

impl Scalars<'_> {
    fn of(&self, entry: &Entry) -> Result<(Place, Scalar)> {
        let place = Place(ListName::Named(self.name), if self.count == 1 { 0 } else { entry.index });
        Ok((place, (self.decode)(place.1).map_err(|error| place.blame(error))?))
    }
}

struct Elementwise<'a> {
    /// Set for an operator on two lists.
    binary_op: Option<BinaryOp>,
    scalars: Option<Scalars<'a>>,
    work: &'a (dyn Fn(&Entry) -> Result<Work> + Sync),
}

struct Choice {
    work: Work,
    output: Datatype,
    /// Whether no tensor needs a cast.
    is_direct: bool,
}

impl Operation for Elementwise<'_> {
    type Choice = Choice;

    fn check_length(&self, length: usize) -> Result<()> {
        match self.scalars {
            Some(Scalars { name, count, .. }) if count != 1 && count != length => {
                Err(ForeachError::ScalarCount { name, count, length })
            }
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn is_uniform(&self) -> bool {
        self.scalars.is_none_or(|scalars| scalars.count == 1)
    }

    fn choose(&self, entry: &Entry) -> Result<Choice> {
        let (last, output) = (entry.num_lists() - 1, output_datatype(entry));
        let work = match (self.work)(entry)? {
            Work::Copy => Work::copy(entry.datatype(0), output),
            work => work,
        };
        let is_direct = work.is_direct(output, (0..last).map(|list| entry.datatype(list)));
        Ok(Choice { work, output, is_direct })
    }

    fn cost(choice: &Choice) -> usize {
        choice.work.cost()
    }

    #[inline(always)]
    fn takes_arrays(choice: &Choice, _: usize) -> bool {
        choice.is_direct
    }

    #[inline(always)]
    unsafe fn run_arrays(
        &self,
        choice: &Choice,
        _: usize,
        len: usize,
        &[a, b, c, output, ..]: &[*mut u8; MAX_LISTS],
    ) {
        let inputs = [a.cast_const(), b, c];
        // SAFETY: the caller's promise.
        unsafe {
            match &choice.work {
                Work::Compute(kernel) => kernel.run(&Run::new(len, output, inputs)),
                _ => choice.run_flat(len, output, inputs, Pool::NONE),
            }
        }
    }

    unsafe fn run_part(&self, choice: &Choice, part: &Part) {
        let (entry, last) = (&part.entry, part.entry.num_lists() - 1);
        let (output, inputs) =
            (part.data(last), std::array::from_fn(|list| part.data(list.min(last)).cast_const()));
        // SAFETY: the caller's promise makes up the operands' contract.
        unsafe {
            if choice.is_direct && entry.row.is_flat() {
                return choice.run_flat(part.range.len(), output, inputs, part.pool);
            }
            let work = match (self.binary_op, choice.work) {
                (Some(op), Work::Compute(kernel))
                    if !entry.row.has_dims && ops::takes_scale_factor(op, &kernel, entry.datatype(1)) =>
                {
                    ops::with_scale_factor(op, &kernel, entry.datatype(1), inputs[1])
                        .map_or(choice.work, Work::Compute)
                }
                _ => choice.work,
            };
            let operands: ArrayVec<_, MAX_INPUTS> =
                (0..work.num_inputs()).map(|list| entry.operand(list)).collect();
            part.with_dims(|dims| {
                work.run(dims, entry.operand(last), output, &operands, &inputs[..operands.len()], part.pool)
            });
        }
    }
}

impl Choice {
    /// # Safety
    /// The choice is direct, and the arrays hold `len` elements under the engine's contract.
    #[inline(never)]
    unsafe fn run_flat(&self, len: usize, output: *mut u8, inputs: [*const u8; MAX_INPUTS], pool: Pool) {
        // SAFETY: the caller's promise.
        unsafe { self.work.run_flat(self.output, len, output, inputs, pool) }
    }
}

fn output_datatype(entry: &Entry) -> Datatype {
    entry.datatype(entry.num_lists() - 1)
}

/// The work of a kernel that was chosen for the entry's inputs.
fn compute(entry: &Entry, kernel: Result<Kernel, Error>) -> Result<Work> {
    let kernel = kernel.map_err(|error| entry.place(0).blame(error))?;
    Work::compute(kernel, output_datatype(entry))
        .map_err(|error| entry.place(entry.num_lists() - 1).blame(error))
}

fn usage(source: &Source, resizes_last: bool) -> Usage {
    let num_inputs = source.num_lists() - 1;
    Usage {
        written: ListSet::only(num_inputs),
        alike: ListSet::first(num_inputs),
        resizes_last,
        ..Usage::default()
    }
}

pub fn fill(source: Source, values: Scalars, pool: Pool) -> Result<()> {
    let work = |entry: &Entry| {
        Work::fill(values.of(entry)?.1, entry.datatype(0)).map_err(|error| entry.place(0).blame(error))
    };
    let usage = Usage { alike: ListSet::only(0), only_fills: true, ..usage(&source, false) };
    source.run(&usage, &Elementwise { binary_op: None, scalars: Some(values), work: &work }, pool)
}

pub fn copy(source: Source, pool: Pool) -> Result<()> {
    source.run(
        &usage(&source, false),
        &Elementwise { binary_op: None, scalars: None, work: &|_| Ok(Work::Copy) },
        pool,
    )
}

/// There are as many params as `op` takes.
pub fn unary(op: UnaryOp, params: &[Scalar], source: Source, pool: Pool) -> Result<()> {
    let work = |entry: &Entry| match op {
        UnaryOp::Convert => Ok(Work::Copy),
        _ => compute(entry, select::unary(op, params, entry.datatype(0), Some(output_datatype(entry)))),
    };
    source.run(&usage(&source, true), &Elementwise { binary_op: None, scalars: None, work: &work }, pool)
}

pub fn binary(op: BinaryOp, source: Source, pool: Pool) -> Result<()> {
    let work = |entry: &Entry| {
        // Equal shapes have an equal say, whatever their rank.
        let operand = |list| (entry.datatype(list), Strength::Dimensioned);
        compute(entry, select::binary(op, operand(0), operand(1)))
    };
    source.run(&usage(&source, true), &Elementwise { binary_op: Some(op), scalars: None, work: &work }, pool)
}

pub fn binary_scalar(op: BinaryOp, source: Source, scalars: Scalars, pool: Pool) -> Result<()> {
    let work =
        |entry: &Entry| compute(entry, select::binary_scalar(op, entry.datatype(0), scalars.of(entry)?.1));
    source.run(
        &usage(&source, true),
        &Elementwise { binary_op: None, scalars: Some(scalars), work: &work },
        pool,
    )
}

pub fn scaled(op: ScaledOp, source: Source, scalars: Scalars, pool: Pool) -> Result<()> {
    let work = |entry: &Entry| {
        let datatype = (1..entry.num_lists() - 1).try_fold(entry.datatype(0), |promoted, list| {
            let next = entry.datatype(list);
            promoted.promote(next).ok_or_else(|| entry.place(list).blame(Error::NoPromotion(promoted, next)))
        })?;
        let select = |element| {
            training::scaled(op, datatype, element).ok_or(Error::NoKernel { operator: op.into(), datatype })
        };
        select(Default::default()).map_err(|error| entry.place(0).blame(error))?;
        let (place, scalar) = scalars.of(entry)?;
        // Truncating a float would silently change the result; a complex value is checked as in a fill.
        if datatype.category() == Category::Integer
            && scalar.kind().default_datatype().category() > Category::Integer
        {
            return Err(ForeachError::ScalarCategory { place, scalar, index: entry.index, datatype });
        }
        let element =
            select::fill_element(scalar, datatype.arithmetic()).map_err(|error| place.blame(error))?;
        compute(entry, select(element))
    };
    source.run(
        &usage(&source, true),
        &Elementwise { binary_op: None, scalars: Some(scalars), work: &work },
        pool,
    )
}
