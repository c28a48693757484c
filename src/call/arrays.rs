//! An operator on the caller's arrays: check them as tensors are checked, and run. Nothing is locked.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::call::{Call, Held, HeldList};
use super::flat::try_flat_arrays;
use super::flat_rows::try_flat_rows;
use super::temporaries::{Temporaries, is_hazard};
use crate::array::{Overlap, check_no_self_overlap, check_room, ranges_meet};
use crate::datatype::Datatype;
use crate::error::{Error, Result, invalid};
use crate::operators::concatenate::Concatenate;
use crate::operators::{
    Attributes, MAX_FIXED_INPUTS, MAX_OUTPUTS, Operands, Operator, OperatorType, Signature,
};
use crate::shape::{Layout, Shape};
use crate::storage::{check_alignment, check_range};
use crate::threadpool::Pool;

/// An array as the caller describes it. Nothing about its layout or its memory has been checked.
pub struct Loan<'a> {
    pub data: *mut u8,
    pub size: usize,
    pub datatype: Datatype,
    pub dims: &'a [i64],
    /// One for each dim; `None` for contiguous ones.
    pub strides: Option<&'a [i64]>,
}

/// The caller's description of an array.
///
/// # Safety
/// A loan's `size` bytes at `data`, if they are a range of addresses, may be used for the rest of the call.
pub unsafe trait Describe {
    /// `None` for a description that is absent or faulty.
    fn try_loan(&self) -> Option<Loan<'_>>;

    /// Says which of the two it is.
    fn check_absent(&self) -> Result<()>;

    /// Looks at no memory or strides; `None` for an absent operand.
    fn outline(&self) -> Result<Option<(Datatype, &[i64])>>;
}

impl Loan<'_> {
    /// The bytes of `span` elements, if the memory is plainly good for them. Otherwise `check_memory` decides.
    #[inline(always)]
    pub(super) fn plain_bytes(&self, span: usize) -> Option<Range<usize>> {
        let (address, size) = (self.data.addr(), self.datatype.size());
        let needed = span.checked_mul(size).filter(|&needed| needed <= self.size)?;
        let is_range = self.size <= isize::MAX as usize && address.wrapping_sub(1) < !self.size;
        (is_range && address & (size - 1) == 0 && !self.datatype.is_quantized())
            .then(|| address..address + needed)
    }

    #[inline(never)]
    fn check_memory(&self, layout: &Layout) -> Result<()> {
        check_room(layout.borrowed(), self.datatype, self.size)?;
        check_range(self.data, self.size)?;
        check_alignment(self.data, self.datatype.alignment())
    }
}

impl Held {
    /// Checks an array, and fills an absent operand with it.
    #[inline(always)]
    fn read(&mut self, array: &impl Describe, needs_memory: bool) -> Result<()> {
        let Some(loan) = array.try_loan().filter(|_| needs_memory) else {
            return self.read_outline(array, needs_memory);
        };
        self.layout.copy_and_check(loan.dims, loan.strides)?;
        if !self.layout.is_dense() || loan.plain_bytes(self.layout.shape().num_elements()).is_none() {
            loan.check_memory(&self.layout)?;
        }
        self.datatype = Some(loan.datatype);
        // SAFETY: the loan holds the layout. Whoever reads an output checks it against itself next.
        unsafe { self.set_base(Some(loan.data)) };
        Ok(())
    }

    /// For an array that is absent or faulty, or that lends only its shape.
    #[inline(never)]
    fn read_outline(&mut self, array: &impl Describe, needs_memory: bool) -> Result<()> {
        if needs_memory {
            return array.check_absent();
        }
        let Some((datatype, dims)) = array.outline()? else { return Ok(()) };
        self.layout.copy_and_check(dims, None)?;
        self.datatype = Some(datatype);
        check_room(self.layout.borrowed(), datatype, usize::MAX)
    }

    #[inline(always)]
    fn check_has_shape(&self, expected: &Shape) -> Result<()> {
        match self.layout.shape() {
            found if found == expected => Ok(()),
            found => Err(invalid!("it has shape {found}, but the result has {expected}")),
        }
    }

    #[inline(always)]
    fn overlap(&self, other: &Self) -> Overlap {
        let (Some(own), Some(other)) = (self.array(), other.array()) else { return Overlap::Apart };
        own.footprint().overlap(&other.footprint())
    }
}

#[inline(never)]
fn read_list(
    held: &mut [Held],
    arrays: &[impl Describe],
    blame: fn(Error, usize) -> Error,
    needs_memory: bool,
) -> Result<()> {
    for (position, (held, array)) in held.iter_mut().zip(arrays).enumerate() {
        held.read(array, needs_memory).map_err(|error| blame(error, position))?;
    }
    Ok(())
}

/// Tells `report` the datatype and the shape of each output, once nothing can fail.
pub fn infer(
    attributes: &Attributes,
    inputs: &[impl Describe],
    num_outputs: usize,
    mut report: impl FnMut(usize, Datatype, &Shape),
) -> Result<()> {
    let (mut list, mut datatypes, mut shapes) =
        (HeldList::new(), [None; MAX_OUTPUTS], ArrayVec::<Shape, MAX_OUTPUTS>::new());
    if inputs.len() > MAX_FIXED_INPUTS {
        shapes.push(outline_concatenation(attributes, inputs, &mut datatypes[0])?);
    } else {
        let call = Call::new(&mut list, num_outputs, inputs.len())?;
        read_list(&mut call.operands[num_outputs..], inputs, Error::of_input, false)?;
        let selected = call.select(attributes, &mut datatypes, true);
        let operator = &selected?;
        for output in 0..num_outputs {
            shapes.push(call.shape(operator, output)?);
        }
    }
    let results = || {
        shapes
            .iter()
            .zip(datatypes)
            .enumerate()
            .filter_map(|(output, (shape, datatype))| Some((output, datatype?, shape)))
    };
    results().try_for_each(|(output, datatype, shape)| {
        shape.size(datatype).map(drop).map_err(|error| error.of_output(output))
    })?;
    results().for_each(|(output, datatype, shape)| report(output, datatype, shape));
    Ok(())
}

/// Any operator. The outputs have the shapes of the results.
#[inline(never)]
pub fn run<D: Describe>(attributes: &Attributes, inputs: &[D], outputs: &[D], pool: Pool) -> Result<()> {
    if try_flat_arrays(attributes, inputs, outputs, pool).is_some()
        || try_flat_rows(attributes, inputs, outputs).is_some()
    {
        return Ok(());
    }
    let (mut list, mut temporaries) = (HeldList::new(), Temporaries::default());
    let Some(call) = read_call(attributes, inputs, outputs, &mut list, pool)? else { return Ok(()) };
    let selected = call.select(attributes, &mut [None; _], false);
    let operator = &selected?;
    check_call(&call, operator, &mut temporaries, pool)?;
    // SAFETY: the operator was selected for these arrays, and `check_call` has seen to the shapes, the scratch
    // and the snapshots.
    unsafe { call.with_job(&mut temporaries, pool, |job| operator.run(job)) };
    Ok(())
}

// The checks have frames of their own, so that the room for their errors is off the stack during the run.

/// Gives `None` for a long concatenation, which it has then done without the list.
#[inline(never)]
fn read_call<'a, D: Describe>(
    attributes: &Attributes,
    inputs: &[D],
    outputs: &[D],
    list: &'a mut HeldList,
    pool: Pool,
) -> Result<Option<Call<'a>>> {
    attributes.kind.check_num_operands(inputs.len(), outputs.len())?;
    if inputs.len() > MAX_FIXED_INPUTS && try_concatenate_many(attributes, inputs, outputs, pool)? {
        return Ok(None);
    }
    let call = Call::new(list, outputs.len(), inputs.len())?;
    let (written, read) = call.operands.split_at_mut(outputs.len());
    read_outputs(written, outputs)?;
    let needs_memory = !matches!(attributes.kind, OperatorType::FullLike | OperatorType::RangeLike);
    read_list(read, inputs, Error::of_input, needs_memory)?;
    Ok(Some(call))
}

/// The operator was selected for the call.
#[inline(never)]
fn check_call(call: &Call, operator: &Operator, temporaries: &mut Temporaries, pool: Pool) -> Result<()> {
    for (position, output) in
        call.outputs().iter().enumerate().filter(|(_, output)| output.datatype.is_some())
    {
        let shape = call.shape(operator, position);
        output.check_has_shape(&shape?).map_err(|error| error.of_output(position))?;
    }
    if operator.as_elementwise().is_none() {
        // SAFETY: the operator was selected for these arrays, and has accepted their shapes.
        unsafe { call.prepare(operator, temporaries, [pool; 2]) }?;
    }
    for (position, input) in call.inputs().iter().enumerate() {
        let mut outputs = call.outputs().iter().enumerate();
        if outputs.any(|(output, written)| {
            is_hazard(input.overlap(written), || operator.works_in_place(position, output))
        }) {
            temporaries.add_snapshot(position, input.datatype.expect("it overlaps"), &input.layout)?;
        }
    }
    Ok(())
}

#[inline(always)]
fn read_outputs(held: &mut [Held], outputs: &[impl Describe]) -> Result<()> {
    read_list(held, outputs, Error::of_output, true)?;
    for (position, output) in held.iter().enumerate() {
        check_no_self_overlap(&output.layout).map_err(|error| error.of_output(position))?;
        if let Some(other) = held[..position].iter().position(|other| other.overlap(output) != Overlap::Apart)
        {
            return Err(Error::outputs_overlap(other).of_output(position));
        }
    }
    Ok(())
}

// Only concatenate takes more inputs than the stack holds. It reads each one anew at every step.

#[inline(never)]
fn read_one(inputs: &[impl Describe], position: usize, needs_memory: bool) -> Result<Held> {
    let mut held = [Held::ABSENT];
    read_list(&mut held, &inputs[position..], Error::of_input, needs_memory)
        .map_err(|failure| failure.of_input(position))?;
    let [held] = held;
    Ok(held)
}

/// The output's datatype is inferred unless it is given.
#[inline(never)]
fn outline_concatenation(
    attributes: &Attributes,
    inputs: &[impl Describe],
    output: &mut Option<Datatype>,
) -> Result<Shape> {
    (0..inputs.len()).try_for_each(|position| read_one(inputs, position, false).map(drop))?;
    let operand = |position| read_one(inputs, position, false).ok()?.operand();
    let operands = Operands::new(inputs.len(), &operand);
    let (infers, outputs) = (output.is_none(), &mut [*output, None, None]);
    Operator::select(attributes, &mut Signature { inputs: operands, num_outputs: 1, outputs, infers })?;
    *output = outputs[0];
    let shapes =
        (0..inputs.len()).filter_map(|position| read_one(inputs, position, false).ok()?.shape().copied());
    Concatenate { axis: attributes.axes[0] }.shape_of(shapes)
}

/// Returns false, with nothing done, if the output is absent or holds any of the inputs or of their descriptions.
#[inline(never)]
fn try_concatenate_many<D: Describe>(
    attributes: &Attributes,
    inputs: &[D],
    outputs: &[D],
    pool: Pool,
) -> Result<bool> {
    fn addresses<T>(items: &[T]) -> Range<usize> {
        items.as_ptr().addr()..items.as_ptr().addr() + size_of_val(items)
    }
    let mut held = [Held::ABSENT];
    read_outputs(&mut held, outputs)?;
    // SAFETY: it is written only once every input has been found apart from it.
    let Some(output) = (unsafe { held[0].array_mut() }) else { return Ok(false) };
    let shape = outline_concatenation(attributes, inputs, &mut Some(output.datatype()))?;
    held[0].check_has_shape(&shape).map_err(|error| error.of_output(0))?;
    for (position, input) in inputs.iter().enumerate() {
        let overlaps = read_one(inputs, position, true)?.overlap(&held[0]) != Overlap::Apart;
        let (dims, strides) = input.try_loan().map_or((&[][..], None), |loan| (loan.dims, loan.strides));
        let descriptions = [addresses(inputs), addresses(dims), addresses(strides.unwrap_or_default())];
        if overlaps
            || descriptions.iter().any(|description| ranges_meet(description, &output.footprint().bytes))
        {
            return Ok(false);
        }
    }
    let (concatenate, mut start) = (Concatenate { axis: attributes.axes[0] }, 0);
    for position in 0..inputs.len() {
        if let Some(input) = read_one(inputs, position, true)?.array() {
            start = concatenate.place(input, output, start, pool)?;
        }
    }
    Ok(true)
}
