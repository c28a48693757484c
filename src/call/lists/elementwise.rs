//! The elementwise operators. The last list is written, and the others are read.

use arrayvec::ArrayVec;

use super::call::Source;
use super::list::{ListName, ListSet, MAX_LISTS, Place, Usage};
use super::operation::{LAST_LIST, Operation};
use super::view::{Entry, Part};
use crate::abi::{BinaryOp, UnaryOp};
use crate::array::{Array, ArrayMut};
use crate::datatype::{Datatype, Scalar, Strength};
use crate::error::{Error, Result, Status, invalid};
use crate::kernels::training::ScaledOp;
use crate::kernels::{MAX_INPUTS, Run};
use crate::operators::{Elementwise, Formula, Work, select};
use crate::shape::Layout;
use crate::threadpool::Pool;

/// One scalar for all entries, or one for each. They stay in the caller's array.
#[derive(Clone, Copy)]
pub struct Scalars<'a> {
    pub name: &'static str,
    pub count: usize,
    pub decode: &'a (dyn Fn(usize) -> Result<Scalar> + Sync),
}

impl Scalars<'_> {
    fn of(&self, entry: &Entry) -> Result<(Place, Scalar)> {
        let place = Place(ListName::Named(self.name), if self.count == 1 { 0 } else { entry.index });
        Ok((place, (self.decode)(place.1).map_err(|error| error.within(place))?))
    }
}

struct OnEachEntry<'a> {
    scalars: Option<Scalars<'a>>,
    select: &'a (dyn Fn(&Entry) -> Result<Elementwise> + Sync),
}

struct Choice {
    operator: Elementwise,
    /// Set if no tensor needs a cast.
    direct: Option<Work>,
    output: Datatype,
    output_list: usize,
}

impl Operation for OnEachEntry<'_> {
    type Choice = Choice;

    fn check_length(&self, length: usize) -> Result<()> {
        match self.scalars {
            Some(Scalars { name, count, .. }) if count != 1 && count != length => Err(invalid!(
                "{name} has {count} values, but it needs one, or one for each of the {length} tensors"
            )),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn is_uniform(&self) -> bool {
        self.scalars.is_none_or(|scalars| scalars.count == 1)
    }

    fn choose(&self, entry: &Entry) -> Result<Choice> {
        let (output_list, output, operator) =
            (entry.num_lists() - 1, output_datatype(entry), (self.select)(entry)?);
        operator.check_output(output).map_err(|error| error.within(entry.place(output_list)))?;
        let inputs: ArrayVec<_, MAX_INPUTS> = (0..output_list).map(|list| entry.datatype(list)).collect();
        Ok(Choice { operator, direct: operator.work.direct(output, &inputs), output, output_list })
    }

    fn cost(choice: &Choice) -> usize {
        choice.direct.unwrap_or(choice.operator.work).cost()
    }

    #[inline(always)]
    fn takes_arrays(choice: &Choice, _: usize) -> bool {
        choice.direct.is_some()
    }

    #[inline(always)]
    unsafe fn run_arrays(&self, choice: &Choice, _: usize, len: usize, arrays: &[*mut u8; MAX_LISTS]) {
        let (output, inputs) = (arrays[LAST_LIST], [arrays[0].cast_const(), arrays[1], arrays[2]]);
        // SAFETY: the caller's promise.
        unsafe {
            match &choice.direct {
                Some(Work::Compute(kernel)) => kernel.run(&Run::new(len, output, inputs)),
                work => work.as_ref().expect("the choice takes arrays").run_flat(
                    choice.output,
                    &Run::new(len, output, inputs),
                    Pool::NONE,
                ),
            }
        }
    }

    unsafe fn run_part(&self, choice: &Choice, part: &Part) {
        let (entry, mut operator) = (&part.entry, choice.operator);
        if let (Formula::WithNumber(op, _), true) = (operator.formula, entry.row.has_dims) {
            operator.formula = Formula::Binary(op);
        }
        let layouts: ArrayVec<Layout, { MAX_INPUTS + 1 }> =
            (0..entry.num_lists()).map(|list| part.layout(list)).collect();
        // SAFETY: the table's tensors are pinned, and by the caller's promise they have been checked for overlap.
        let (inputs, output) = unsafe {
            let input = |list| Array::new(part.data(list), entry.datatype(list), &layouts[list]);
            let inputs: ArrayVec<_, MAX_INPUTS> = (0..choice.output_list).map(input).collect();
            (
                inputs,
                ArrayMut::new(part.data(choice.output_list), choice.output, &layouts[choice.output_list]),
            )
        };
        operator.run_on(output, &inputs, part.pool);
    }
}

fn output_datatype(entry: &Entry) -> Datatype {
    entry.datatype(entry.num_lists() - 1)
}

fn at_first(entry: &Entry) -> impl Fn(Error) -> Error {
    let place = entry.place(0);
    move |error| error.within(place)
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

fn run(
    source: Source,
    usage: &Usage,
    scalars: Option<Scalars>,
    pool: Pool,
    select: &(dyn Fn(&Entry) -> Result<Elementwise> + Sync),
) -> Result<()> {
    source.run(usage, &OnEachEntry { scalars, select }, pool)
}

pub fn fill(source: Source, values: Scalars, pool: Pool) -> Result<()> {
    let usage = Usage { alike: ListSet::only(0), only_fills: true, ..usage(&source, false) };
    run(source, &usage, Some(values), pool, &|entry| {
        Elementwise::fill(values.of(entry)?.1, entry.datatype(0)).map_err(at_first(entry))
    })
}

pub fn copy(source: Source, pool: Pool) -> Result<()> {
    run(source, &usage(&source, false), None, pool, &|_| Ok(Elementwise::COPY))
}

pub fn unary(op: UnaryOp, params: &[Scalar], source: Source, pool: Pool) -> Result<()> {
    run(source, &usage(&source, true), None, pool, &|entry| {
        Elementwise::unary(op, params, entry.datatype(0), Some(output_datatype(entry)))
            .map_err(at_first(entry))
    })
}

pub fn binary(op: BinaryOp, source: Source, pool: Pool) -> Result<()> {
    run(source, &usage(&source, true), None, pool, &|entry| {
        // Equal shapes have an equal say, whatever their rank. One choice serves entries with dims and without.
        let operand = |list| (entry.datatype(list), Strength::ZeroDim);
        Elementwise::binary(op, operand(0), operand(1)).map_err(at_first(entry))
    })
}

pub fn binary_scalar(op: BinaryOp, source: Source, scalars: Scalars, pool: Pool) -> Result<()> {
    run(source, &usage(&source, true), Some(scalars), pool, &|entry| {
        Elementwise::binary_scalar(op, entry.datatype(0), scalars.of(entry)?.1).map_err(at_first(entry))
    })
}

pub fn scaled(op: ScaledOp, source: Source, scalars: Scalars, pool: Pool) -> Result<()> {
    run(source, &usage(&source, true), Some(scalars), pool, &|entry| {
        let datatype = (1..entry.num_lists() - 1).try_fold(entry.datatype(0), |promoted, list| {
            let next = entry.datatype(list);
            promoted
                .promote(next)
                .ok_or_else(|| Error::no_promotion(promoted, next).within(entry.place(list)))
        })?;
        let (place, scalar) = scalars.of(entry)?;
        select::scaled(op, datatype, scalar).map(Elementwise::other).map_err(|error| match error.status() {
            Status::UnsupportedParameter => at_first(entry)(error),
            _ if select::is_above(scalar, datatype) => {
                invalid!("{place} is {scalar}, but the tensors of entry {index} meet in {datatype}, a lower category", index = entry.index)
            }
            _ => error.within(place),
        })
    })
}
