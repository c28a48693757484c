//! An operator on the caller's arrays: check them as tensors are checked, and run. Nothing is locked.

use std::array::from_fn;
use std::ops::Range;

use arrayvec::ArrayVec;
use smallvec::SmallVec;

use super::error::{INPUTS, OUTPUTS, Result, blame};
use super::flat;
use super::temporaries::{Temporaries, is_hazard};
use crate::array::{Array, ArrayMut, Footprint, Overlap, check_no_self_overlap, check_room, ranges_meet};
use crate::datatype::{Datatype, Strength};
use crate::error::Error;
use crate::fallible::reserve;
use crate::kernels::training::ScaledOp;
use crate::operator::{BinaryOp, UnaryOp};
use crate::operators::concatenate::Concatenate;
use crate::operators::{
    Attributes, Elementwise, MAX_FIXED_INPUTS, MAX_OUTPUTS, Operands, Operator, OperatorType, Signature,
    select,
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

/// The caller's description of an array. Its methods give `None` for an absent operand.
///
/// # Safety
/// A loan's `size` bytes at `data`, if they are a range of addresses, may be used for the rest of the call.
pub unsafe trait Describe {
    fn loan(&self) -> Result<Option<Loan<'_>>, Error>;

    /// `loan`, with `None` for a failure too, which keeps the result in registers.
    fn try_loan(&self) -> Option<Loan<'_>>;

    /// Without looking at the memory or the strides.
    fn outline(&self) -> Result<Option<(Datatype, &[i64])>, Error>;
}

impl Loan<'_> {
    /// The data, if it is good for `len` elements side by side.
    #[inline(always)]
    pub(super) fn dense_data(&self, len: usize) -> Option<*mut u8> {
        let (address, size) = (self.data.addr(), self.datatype.size());
        // An array that is aligned to less than its element, as a complex one may be, is left to the general path.
        let is_good = (len.checked_mul(size)? <= self.size)
            & (address != 0)
            & (address & (size - 1) == 0)
            & (self.size <= isize::MAX as usize)
            & address.checked_add(self.size).is_some()
            & !self.datatype.is_quantized();
        is_good.then_some(self.data)
    }
}

/// An operand that has been checked. It has its own copy of the dims, since the caller's may lie in the output.
#[derive(Clone)]
struct Held {
    /// `None` for an absent operand.
    datatype: Option<Datatype>,
    /// `None` if only the shape was asked for.
    data: Option<*mut u8>,
    layout: Layout,
}

impl Held {
    const ABSENT: Self = Self { datatype: None, data: None, layout: Layout::SCALAR };

    /// Fills an absent one where it lies.
    #[inline(never)]
    fn read(&mut self, array: &impl Describe, needs_memory: bool) -> Result<(), Error> {
        if !needs_memory {
            let Some((datatype, dims)) = array.outline()? else { return Ok(()) };
            self.layout.copy_and_check(dims, None)?;
            self.datatype = Some(datatype);
            return check_room(self.layout.borrowed(), datatype, usize::MAX);
        }
        let Some(loan) = array.loan()? else { return Ok(()) };
        self.layout.copy_and_check(loan.dims, loan.strides)?;
        check_room(self.layout.borrowed(), loan.datatype, loan.size)?;
        check_range(loan.data, loan.size)?;
        check_alignment(loan.data, loan.datatype.alignment())?;
        (self.datatype, self.data) = (Some(loan.datatype), Some(loan.data));
        Ok(())
    }

    #[inline(always)]
    fn operand(&self) -> Option<(Datatype, Strength)> {
        Some((self.datatype?, Strength::of_rank(self.layout.shape().rank())))
    }

    #[inline(always)]
    fn shape(&self) -> Option<&Shape> {
        self.datatype.map(|_| self.layout.shape())
    }

    #[inline(always)]
    fn array(&self) -> Option<Array<'_>> {
        // SAFETY: `read` has checked that the loan holds the layout.
        Some(unsafe { Array::new(self.data?, self.datatype?, &self.layout) })
    }

    #[inline(always)]
    fn footprint(&self) -> Option<Footprint<'_>> {
        self.array().map(|array| array.footprint())
    }

    #[inline(always)]
    fn check_has_shape(&self, expected: &Shape) -> Result<(), Error> {
        match self.layout.shape() {
            found if found == expected => Ok(()),
            found => Err(Error::OutputShape { found: found.values(), expected: expected.values() }),
        }
    }
}

type HeldInputs = SmallVec<[Held; MAX_FIXED_INPUTS]>;

#[inline(always)]
fn read_inputs(held: &mut HeldInputs, inputs: &[impl Describe], needs_memory: bool) -> Result<()> {
    reserve(held, inputs.len())?;
    for (position, input) in inputs.iter().enumerate() {
        held.push(Held::ABSENT);
        held[position].read(input, needs_memory).map_err(blame(INPUTS, position))?;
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
    let mut held = HeldInputs::new();
    let (operator, datatypes, shapes);
    if inputs.len() > MAX_FIXED_INPUTS {
        let shape;
        (datatypes, shape) = outline_concatenation(attributes, inputs, None)?;
        shapes = [Some(shape), None, None];
    } else {
        read_inputs(&mut held, inputs, false)?;
        let held = &held[..];
        let (operand, shape) =
            (|position: usize| held[position].operand(), |position: usize| held[position].shape());
        let mut signature = Signature::inferring(Operands::new(held.len(), &operand), num_outputs);
        (operator, datatypes) = (Operator::select(attributes, &mut signature)?, signature.outputs);
        let shape = |output| {
            (output < num_outputs)
                .then(|| operator.shape(Operands::new(held.len(), &shape), output))
                .transpose()
        };
        shapes = [shape(0)?, shape(1)?, shape(2)?];
    }
    let results =
        || (0..num_outputs).filter_map(|output| Some((output, datatypes[output]?, shapes[output].as_ref()?)));
    results().try_for_each(|(output, datatype, shape)| {
        shape.size(datatype).map(drop).map_err(blame(OUTPUTS, output))
    })?;
    results().for_each(|(output, datatype, shape)| report(output, datatype, shape));
    Ok(())
}

/// Runs the call if it is one of the most common, on arrays that are dense and alike.
#[inline(always)]
pub fn try_run_flat<D: Describe>(
    attributes: &Attributes,
    inputs: &[D],
    outputs: &[D],
    pool: Pool,
) -> Option<()> {
    let (&Attributes { kind, op, axes: [], params, flags: 0 }, [output]) = (attributes, outputs) else {
        return None;
    };
    match (kind, inputs, params) {
        (OperatorType::Binary, [a, b], []) => flat::try_arrays([output, a, b], pool, |datatypes| {
            flat::select_binary(BinaryOp::from_repr(op)?, datatypes)
        }),
        (OperatorType::AddScaled, [a, b], &[alpha]) if op == 0 => {
            flat::try_arrays([output, a, b], pool, |[_, a, _]| {
                select::scaled(ScaledOp::AddScaled, a, alpha).ok().map(Elementwise::other)
            })
        }
        (OperatorType::Unary | OperatorType::Binary, [x], _) => {
            flat::try_arrays([output, x], pool, |[output, x]| match (kind, params) {
                (OperatorType::Unary, _) => {
                    Elementwise::unary(UnaryOp::from_repr(op)?, params, x, Some(output)).ok()
                }
                (OperatorType::Binary, &[b]) => {
                    Elementwise::binary_scalar(BinaryOp::from_repr(op)?, x, b).ok()
                }
                _ => None,
            })
        }
        _ => None,
    }
}

/// Any operator. The outputs have the shapes of the results.
#[inline(never)]
pub fn run<D: Describe>(attributes: &Attributes, inputs: &[D], outputs: &[D], pool: Pool) -> Result<()> {
    attributes.kind.check_num_operands(inputs.len(), outputs.len())?;
    let mut written = ArrayVec::<Held, MAX_OUTPUTS>::new();
    for (position, output) in outputs.iter().enumerate() {
        written.push(Held::ABSENT);
        read_output(&mut written, output).map_err(blame(OUTPUTS, position))?;
    }
    let written = &written[..];
    let outputs: [_; MAX_OUTPUTS] = from_fn(|position| {
        let output = written.get(position)?;
        // SAFETY: `read_output` has checked A1 to A3, and inputs that break A4 are copied below.
        Some(unsafe { ArrayMut::new(output.data?, output.datatype?, &output.layout) })
    });
    if let (true, Some(output)) = (inputs.len() > MAX_FIXED_INPUTS, outputs[0])
        && try_concatenate_many(attributes, inputs, &written[0], output, pool)?
    {
        return Ok(());
    }

    let mut held = HeldInputs::new();
    read_inputs(
        &mut held,
        inputs,
        !matches!(attributes.kind, OperatorType::FullLike | OperatorType::RangeLike),
    )?;
    let held = &held[..];
    let (operand, shape) =
        (|position: usize| held[position].operand(), |position: usize| held[position].shape());
    let datatypes = outputs.map(|output| output.map(|output| output.datatype()));
    let signature = &mut Signature::new(Operands::new(held.len(), &operand), written.len(), datatypes);
    let (operator, shapes) = (&Operator::select(attributes, signature)?, Operands::new(held.len(), &shape));
    let present =
        || written.iter().enumerate().filter_map(|(position, output)| Some((position, output.footprint()?)));
    for (position, _) in present() {
        written[position]
            .check_has_shape(&operator.shape(shapes, position)?)
            .map_err(blame(OUTPUTS, position))?;
    }
    let array = |position: usize| held[position].array();
    // SAFETY: the operator was selected for these inputs, and has accepted their shapes.
    unsafe { operator.check(Operands::new(held.len(), &array)) }?;

    let mut temporaries = Temporaries::default();
    temporaries.add_scratch(operator.scratch_size(shapes, pool)?)?;
    for (position, input) in
        held.iter().enumerate().filter_map(|(position, input)| Some((position, input.array()?)))
    {
        let read = input.footprint();
        if present().any(|(output, bytes)| {
            is_hazard(read.overlap(&bytes), || operator.works_in_place(position, output))
        }) {
            temporaries.add_snapshot(position, input.datatype(), input.layout())?;
        }
    }
    // SAFETY: as above, and the outputs and the scratch are as it has asked for.
    temporaries.with_job(held.len(), array, outputs, pool, |job| unsafe { operator.run(job) });
    Ok(())
}

/// Reads the last of the outputs.
#[inline(always)]
fn read_output(outputs: &mut [Held], array: &impl Describe) -> Result<(), Error> {
    let (output, earlier) = outputs.split_last_mut().expect("there is room for it");
    output.read(array, true)?;
    check_no_self_overlap(&output.layout)?;
    let meets = |other: &Held| {
        other.footprint().zip(output.footprint()).is_some_and(|(a, b)| a.overlap(&b) != Overlap::Apart)
    };
    earlier.iter().position(meets).map_or(Ok(()), |other| Err(Error::OutputsOverlap(other)))
}

// Only concatenate takes more inputs than the stack holds. It reads each one anew at every step.

fn read_one(inputs: &[impl Describe], position: usize, needs_memory: bool) -> Result<Held> {
    let mut held = Held::ABSENT;
    held.read(&inputs[position], needs_memory).map_err(blame(INPUTS, position))?;
    Ok(held)
}

/// The output's datatype is inferred unless it is given.
fn outline_concatenation(
    attributes: &Attributes,
    inputs: &[impl Describe],
    output: Option<Datatype>,
) -> Result<([Option<Datatype>; MAX_OUTPUTS], Shape)> {
    (0..inputs.len()).try_for_each(|position| read_one(inputs, position, false).map(drop))?;
    let operand = |position| read_one(inputs, position, false).ok()?.operand();
    let mut signature = Signature::new(Operands::new(inputs.len(), &operand), 1, [output, None, None]);
    signature.infers = output.is_none();
    Operator::select(attributes, &mut signature)?;
    let shapes =
        (0..inputs.len()).filter_map(|position| read_one(inputs, position, false).ok()?.shape().copied());
    Ok((signature.outputs, Concatenate { axis: attributes.axes[0] }.shape_of(shapes)?))
}

/// Returns false, with nothing done, if the output holds any of the inputs or of their descriptions.
#[inline(never)]
fn try_concatenate_many(
    attributes: &Attributes,
    inputs: &[impl Describe],
    held: &Held,
    output: ArrayMut,
    pool: Pool,
) -> Result<bool> {
    fn addresses<T>(items: &[T]) -> Range<usize> {
        items.as_ptr().addr()..items.as_ptr().addr() + size_of_val(items)
    }
    let written = output.footprint();
    let shape = outline_concatenation(attributes, inputs, Some(output.datatype()))?.1;
    held.check_has_shape(&shape).map_err(blame(OUTPUTS, 0))?;
    for (position, input) in inputs.iter().enumerate() {
        let overlaps = read_one(inputs, position, true)?
            .footprint()
            .is_some_and(|read| read.overlap(&written) != Overlap::Apart);
        let (dims, strides) = input.loan()?.map_or((&[][..], None), |loan| (loan.dims, loan.strides));
        let descriptions = [addresses(inputs), addresses(dims), addresses(strides.unwrap_or_default())];
        if overlaps || descriptions.iter().any(|description| ranges_meet(description, &written.bytes)) {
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
