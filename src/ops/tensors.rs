//! An operator on tensors: lock and check them, size the outputs, pin them, and run with no lock held.

use std::array::from_fn;

use arrayvec::ArrayVec;
use smallvec::SmallVec;

use super::error::{INPUTS, OUTPUTS, OperandError, Result, blame};
use super::output::{self, OutputRules};
use super::temporaries::{Temporaries, is_hazard};
use crate::array::{Array, ArrayMut, Overlap, check_no_self_overlap};
use crate::datatype::{Datatype, Strength};
use crate::error::Error;
use crate::fallible::reserve;
use crate::handle::{Guard, LockSet};
use crate::operators::{Attributes, Job, MAX_OUTPUTS, Operands, Operator, Signature};
use crate::shape::{Layout, Shape};
use crate::storage::Pin;
use crate::tensor::{Aftermath, Tensor, TensorHandle};
use crate::threadpool::Pool;

#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// Whether resizing an output that has elements is refused.
    pub strict: bool,
    pub pool: Pool,
}

/// A call's tensors while it has their locks. A NULL handle is an absent operand.
pub(super) struct Locked {
    /// Copies, since the caller's arrays may lie in a storage that moves.
    inputs: SmallVec<[TensorHandle; 4]>,
    outputs: ArrayVec<TensorHandle, MAX_OUTPUTS>,
    locks: LockSet<Tensor>,
    /// The layout that each output is to take on, if it needs another.
    pub new_layouts: [Option<Layout>; MAX_OUTPUTS],
}

impl Locked {
    #[inline(always)]
    fn tensor(&self, handle: Option<&TensorHandle>) -> Option<&Tensor> {
        handle.filter(|handle| !handle.is_null()).map(|&handle| &**self.locks.get(handle))
    }

    #[inline(always)]
    pub fn input(&self, position: usize) -> Option<&Tensor> {
        self.tensor(self.inputs.get(position))
    }

    #[inline(always)]
    pub fn output(&self, position: usize) -> Option<&Tensor> {
        self.tensor(self.outputs.get(position))
    }

    pub fn rules(&self, position: usize, strict: bool) -> OutputRules {
        OutputRules { strict, is_input: self.inputs.contains(&self.outputs[position]) }
    }

    /// Checks that an output can hold a result of `shape`, and notes the layout that it needs for that.
    #[inline]
    pub fn size_output(&mut self, position: usize, shape: &Shape, strict: bool) -> Result<(), Error> {
        let Some(output) = self.output(position) else { return Ok(()) };
        if output.shape() == shape {
            return check_no_self_overlap(output.layout());
        }
        let inputs = (0..self.inputs.len()).filter_map(|position| self.input(position));
        self.new_layouts[position] =
            Some(output::resized(output, shape, inputs, self.rules(position, strict))?);
        Ok(())
    }

    /// An output in the layout that it will have.
    #[inline(always)]
    fn written(&self, position: usize) -> Option<(&Tensor, &Layout)> {
        let output = self.output(position)?;
        Some((output, self.new_layouts[position].as_ref().unwrap_or(output.layout())))
    }
}

/// A tensor's elements, held in place.
struct Pinned {
    datatype: Datatype,
    layout: Layout,
    pin: Pin,
}

impl Pinned {
    #[inline(always)]
    fn new(tensor: &Tensor) -> Self {
        Self { datatype: tensor.datatype(), layout: *tensor.layout(), pin: tensor.storage().pin() }
    }
}

/// What a call keeps once its locks are gone. Dropping it may call back, so declare it before taking them.
#[derive(Default)]
pub(super) struct Call {
    inputs: SmallVec<[Option<Pinned>; 3]>,
    outputs: [Option<Pinned>; MAX_OUTPUTS],
    temporaries: Temporaries,
    aftermaths: [Aftermath; MAX_OUTPUTS],
}

impl Call {
    #[inline]
    pub fn lock(given_inputs: &[TensorHandle], outputs: &[TensorHandle]) -> Result<Locked> {
        let (mut inputs, outputs) = (SmallVec::new(), ArrayVec::from_iter(outputs.iter().copied()));
        reserve(&mut inputs, given_inputs.len())?;
        inputs.extend(given_inputs.iter().copied());
        let handles = outputs.iter().chain(&inputs).copied().filter(|handle| !handle.is_null());
        let locks = LockSet::lock(handles).map_err(|error| blame_handle(&inputs, &outputs, error))?;
        Ok(Locked { inputs, outputs, locks, new_layouts: [None; _] })
    }

    /// Makes the last checks, finds the temporary memory, resizes the outputs and pins. Then nothing can fail.
    pub fn commit(
        &mut self,
        tensors: &mut Locked,
        reads: &dyn Fn(usize) -> bool,
        works_in_place: &dyn Fn(usize, usize) -> bool,
    ) -> Result<()> {
        let written = [0, 1, 2].map(|position| tensors.written(position));
        let each_written =
            || written.iter().enumerate().filter_map(|(position, output)| Some((position, (*output)?)));
        for (position, output) in each_written() {
            output.0.check_writable().map_err(blame(OUTPUTS, position))?;
            let meets = |other: (&Tensor, _)| {
                std::ptr::eq(other.0, output.0) || output::overlap(other, output) != Overlap::Apart
            };
            if let Some((other, _)) =
                each_written().find(|&(other, written)| other < position && meets(written))
            {
                return Err(blame(OUTPUTS, position)(Error::OutputsOverlap(other)));
            }
        }
        for position in (0..tensors.inputs.len()).filter(|&position| reads(position)) {
            let Some(input) = tensors.input(position) else { continue };
            input.check_on_cpu().map_err(blame(INPUTS, position))?;
            let overlap = |output| output::overlap((input, input.layout()), output);
            if each_written()
                .any(|(other, output)| is_hazard(overlap(output), || works_in_place(position, other)))
            {
                self.temporaries.add_snapshot(position, input.datatype(), input.layout())?;
            }
        }
        reserve(&mut self.inputs, tensors.inputs.len())?;
        if tensors.new_layouts.iter().any(Option::is_some) {
            self.resize(tensors)?;
        }
        // An output may share a storage with an input, so pins come after all growth.
        for position in 0..tensors.inputs.len() {
            self.inputs.push(tensors.input(position).filter(|_| reads(position)).map(Pinned::new));
        }
        for (position, pinned) in self.outputs.iter_mut().enumerate().take(tensors.outputs.len()) {
            *pinned = tensors.output(position).map(Pinned::new);
        }
        Ok(())
    }

    /// Every output grows before any takes on its new shape.
    #[inline(never)]
    fn resize(&mut self, Locked { outputs, locks, new_layouts, .. }: &mut Locked) -> Result<()> {
        type Step = fn(&mut Guard<Tensor>, &Layout, &mut Aftermath) -> Result<(), Error>;
        let may_grow: Step =
            |output, layout, _| output.storage().check_may_grow_now(layout.storage_size(output.datatype())?);
        let steps = [may_grow, Tensor::make_room, Tensor::relayout_output];
        for step in &steps[if outputs.len() == 1 { 2 } else { 0 }..] {
            for (position, (layout, aftermath)) in new_layouts.iter().zip(&mut self.aftermaths).enumerate() {
                if let Some(layout) = layout {
                    step(locks.get_mut(outputs[position]), layout, aftermath)
                        .map_err(blame(OUTPUTS, position))?;
                }
            }
        }
        Ok(())
    }

    /// Call it once, after `commit`, with no lock held.
    #[inline]
    pub fn with_job(&mut self, pool: Pool, run: impl FnOnce(Job)) {
        // SAFETY: a pinned storage holds its tensor's layout (T2), and `commit` has checked the rest.
        let (input, outputs) = unsafe {
            (
                |position: usize| {
                    self.inputs[position]
                        .as_ref()
                        .map(|it| Array::new(it.pin.data(), it.datatype, &it.layout))
                },
                self.outputs
                    .each_ref()
                    .map(|it| it.as_ref().map(|it| ArrayMut::new(it.pin.data(), it.datatype, &it.layout))),
            )
        };
        self.temporaries.with_job(self.inputs.len(), input, outputs, pool, run);
    }
}

/// Finds the handle that kept a call from being locked. Handles never come back to life.
#[cold]
fn blame_handle(inputs: &[TensorHandle], outputs: &[TensorHandle], error: Error) -> OperandError {
    let fault = |(list, handles): (_, &[TensorHandle])| {
        let mut present = handles.iter().enumerate().filter(|(_, handle)| !handle.is_null());
        present.find_map(|(position, handle)| handle.check().map_err(blame(list, position)).err())
    };
    [(OUTPUTS, outputs), (INPUTS, inputs)].into_iter().find_map(fault).unwrap_or(error.into())
}

/// Any operator, on operands whose number its type takes. The outputs take the shapes of the results.
pub fn apply(
    attributes: &Attributes,
    inputs: &[TensorHandle],
    outputs: &[TensorHandle],
    options: Options,
) -> Result<()> {
    let mut call = Call::default();
    let mut tensors = Call::lock(inputs, outputs)?;
    let operand = |position| {
        tensors.input(position).map(|input| (input.datatype(), Strength::of_rank(input.shape().rank())))
    };
    let datatypes = from_fn(|position| tensors.output(position).map(Tensor::datatype));
    let signature = &mut Signature::new(Operands::new(inputs.len(), &operand), outputs.len(), datatypes);
    let operator = &Operator::select(attributes, signature)?;
    for position in (0..outputs.len()).filter(|&position| datatypes[position].is_some()) {
        let shape = |position| tensors.input(position).map(Tensor::shape);
        let shape = operator.shape(Operands::new(inputs.len(), &shape), position)?;
        tensors.size_output(position, &shape, options.strict).map_err(blame(OUTPUTS, position))?;
    }
    if operator.as_elementwise().is_none() {
        let shape = |position| tensors.input(position).map(Tensor::shape);
        call.temporaries
            .add_scratch(operator.scratch_size(Operands::new(inputs.len(), &shape), options.pool)?)?;
        check_elements(operator, &tensors)?;
    }
    call.commit(&mut tensors, &|input| operator.reads(input), &|input, output| {
        operator.works_in_place(input, output)
    })?;
    drop(tensors);
    // SAFETY: the operator was selected for these tensors, and has given their shapes and its scratch.
    call.with_job(options.pool, |job| unsafe { operator.run(job) });
    Ok(())
}

/// Indices are checked under the locks, since no output may be resized before that.
fn check_elements(operator: &Operator, tensors: &Locked) -> Result<()> {
    let read = |position| tensors.input(position).filter(|_| operator.reads(position));
    let mut pins = SmallVec::<[Pin; 4]>::new();
    reserve(&mut pins, tensors.inputs.len())?;
    for position in 0..tensors.inputs.len() {
        if let Some(input) = read(position) {
            input.check_on_cpu().map_err(blame(INPUTS, position))?;
            pins.push(input.storage().pin());
        }
    }
    // SAFETY: the inputs are pinned (T2), and are those that the operator has accepted.
    unsafe {
        let array =
            |position| read(position).map(|it| Array::new(it.storage().data(), it.datatype(), it.layout()));
        Ok(operator.check(Operands::new(tensors.inputs.len(), &array))?)
    }
}
