//! An operator on tensors: lock and check them, size the outputs, pin them, and run with no lock held.

use arrayvec::ArrayVec;
use smallvec::SmallVec;

use super::call::{Call, HeldList};
use super::output::{self, OutputRules};
use super::temporaries::{Temporaries, is_hazard};
use crate::array::{Overlap, check_no_self_overlap};
use crate::error::{Error, Result};
use crate::fallible::reserve;
use crate::handle::{Guard, LockSet};
use crate::operators::{Attributes, Job, MAX_OUTPUTS, Operator};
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

/// A call's tensors, the outputs first. Its fields are dropped in order, and only the locks call nothing back.
pub(super) struct Tensors<'a> {
    locks: LockSet<Tensor>,
    /// An output has the layout that it is to take on.
    pub call: Call<'a>,
    /// A bit for each output that needs another layout.
    relaid: u8,
    temporaries: Temporaries,
    pins: SmallVec<[Pin; 8]>,
    aftermaths: &'a mut ArrayVec<Aftermath, MAX_OUTPUTS>,
}

/// Gives `work` the tensors, locked. A NULL handle is an absent operand.
#[inline(always)]
pub(super) fn with_tensors(
    inputs: &[TensorHandle],
    outputs: &[TensorHandle],
    work: impl FnOnce(&mut Tensors) -> Result<()>,
) -> Result<()> {
    let (mut list, mut aftermaths) = (HeldList::new(), ArrayVec::new());
    let call = Call::new(&mut list, outputs.len(), inputs.len())?;
    let (locks, temporaries, pins) = (LockSet::default(), Temporaries::default(), SmallVec::new());
    let tensors = &mut Tensors { locks, call, relaid: 0, temporaries, pins, aftermaths: &mut aftermaths };
    tensors.lock(inputs, outputs)?;
    work(tensors)
}

impl Tensors<'_> {
    #[inline(never)]
    fn lock(&mut self, inputs: &[TensorHandle], outputs: &[TensorHandle]) -> Result<()> {
        let handle =
            |position: usize| *outputs.get(position).unwrap_or_else(|| &inputs[position - outputs.len()]);
        let count = self.call.operands.len();
        reserve(&mut self.pins, count)?;
        self.locks.lock(count, handle).map_err(|(position, error)| match position {
            Some(position) => self.blame(position, error),
            None => error,
        })?;
        for (position, held) in self.call.operands.iter_mut().enumerate() {
            if let Some(tensor) = self.locks.get(position) {
                held.datatype = Some(tensor.datatype());
                held.layout.assign(tensor.layout().borrowed());
            }
        }
        Ok(())
    }

    #[cold]
    fn blame(&self, position: usize, error: Error) -> Error {
        match position.checked_sub(self.call.num_outputs) {
            Some(input) => error.of_input(input),
            None => error.of_output(position),
        }
    }

    /// For an operand that is present.
    #[inline(always)]
    pub fn get(&self, position: usize) -> &Tensor {
        self.locks.get(position).expect("the operand is present")
    }

    /// Checks that an output may take on `layout`, and notes that it will.
    pub fn relay_output(&mut self, position: usize, layout: Layout, strict: bool) -> Result<()> {
        let is_input = self.call.input_range().any(|input| self.locks.is_same(input, position));
        self.call.operands[position].layout =
            output::place(self.get(position), layout, OutputRules { strict, is_input })?;
        self.relaid |= 1 << position;
        Ok(())
    }

    /// Checks that an output can hold a result of `shape`.
    #[inline]
    pub fn size_output(&mut self, position: usize, shape: &Shape, strict: bool) -> Result<()> {
        let layout = &self.call.operands[position].layout;
        if layout.shape() == shape {
            return check_no_self_overlap(layout);
        }
        let inputs = self.call.inputs().iter().filter(|input| input.datatype.is_some());
        self.relay_output(
            position,
            output::like_inputs(shape, &mut inputs.map(|input| &input.layout)),
            strict,
        )
    }

    /// How two operands will overlap; `Apart` if either is absent.
    #[inline(always)]
    fn overlap(&self, positions: [usize; 2]) -> Overlap {
        let [Some(a), Some(b)] = [self.locks.get(positions[0]), self.locks.get(positions[1])] else {
            return Overlap::Apart;
        };
        output::overlap(
            (a, &self.call.operands[positions[0]].layout),
            (b, &self.call.operands[positions[1]].layout),
        )
    }

    /// Checks the devices and the overlaps, and finds room for the snapshots.
    #[inline(never)]
    fn check_memory(
        &mut self,
        reads: &dyn Fn(usize) -> bool,
        works_in_place: &dyn Fn(usize, usize) -> bool,
    ) -> Result<()> {
        let num_outputs = self.call.num_outputs;
        for position in 0..self.call.operands.len() {
            let Some(tensor) = self.locks.get(position) else { continue };
            let Some(input) = position.checked_sub(num_outputs) else {
                tensor.check_writable().map_err(|error| error.of_output(position))?;
                let meets = |&other: &usize| {
                    self.locks.is_same(other, position) || self.overlap([other, position]) != Overlap::Apart
                };
                (0..position)
                    .find(meets)
                    .map_or(Ok(()), |other| Err(self.blame(position, Error::outputs_overlap(other))))?;
                continue;
            };
            if reads(input) {
                tensor.check_on_cpu().map_err(|error| error.of_input(input))?;
                if (0..num_outputs).any(|output| {
                    is_hazard(self.overlap([position, output]), || works_in_place(input, output))
                }) {
                    self.temporaries.add_snapshot(input, tensor.datatype(), tensor.layout())?;
                }
            }
        }
        Ok(())
    }

    /// Pins the inputs that are read, and the outputs once they have their layouts.
    #[inline(never)]
    fn pin(&mut self, reads: &dyn Fn(usize) -> bool, has_resized: bool) {
        for (position, held) in self.call.operands.iter_mut().enumerate() {
            let is_used = position.checked_sub(self.call.num_outputs).map_or(has_resized, reads);
            if let Some(tensor) = self.locks.get(position).filter(|_| is_used) {
                self.pins.push(tensor.storage().pin());
                // SAFETY: a pinned storage holds its tensor's layout (T2), and `check_memory` has passed.
                unsafe { held.set_base(Some(tensor.storage().data())) };
            }
        }
    }

    /// Every output grows before any takes on its new shape.
    #[inline(never)]
    fn resize(&mut self) -> Result<()> {
        type Step = fn(&mut Guard<Tensor>, &Layout, &mut Aftermath) -> Result<()>;
        let may_grow: Step =
            |output, layout, _| output.storage().check_may_grow_now(layout.storage_size(output.datatype())?);
        let steps = [may_grow, Tensor::make_room, Tensor::relayout_output];
        self.aftermaths.extend(self.call.outputs().iter().map(|_| Aftermath::default()));
        for step in &steps[if self.relaid.is_power_of_two() { 2 } else { 0 }..] {
            for (position, (output, aftermath)) in
                self.call.outputs().iter().zip(&mut *self.aftermaths).enumerate()
            {
                if let Some(tensor) =
                    self.locks.get_mut(position).filter(|_| self.relaid >> position & 1 != 0)
                {
                    step(tensor, &output.layout, aftermath).map_err(|error| error.of_output(position))?;
                }
            }
        }
        Ok(())
    }

    /// Resizes the outputs, after which nothing can fail, and runs with no lock held. `check_memory` has passed.
    #[inline(always)]
    fn commit(&mut self, reads: &dyn Fn(usize) -> bool, pool: Pool, run: impl FnOnce(Job)) -> Result<()> {
        if self.relaid != 0 {
            self.resize()?;
        }
        // An output may share a storage with an input, so the addresses are read after all growth.
        self.pin(reads, true);
        self.locks.unlock();
        // SAFETY: `check_memory` has seen to the overlaps.
        unsafe { self.call.with_job(&mut self.temporaries, pool, run) };
        Ok(())
    }

    /// For work that reads the first `num_read` inputs, and may be done in place.
    pub fn run(&mut self, num_read: usize, pool: Pool, run: &mut dyn FnMut(Job)) -> Result<()> {
        let reads = |input| input < num_read;
        self.check_memory(&reads, &|_, _| true)?;
        self.commit(&reads, pool, run)
    }
}

/// Any operator, on operands whose number its type takes. The outputs take the shapes of the results.
pub fn apply(
    attributes: &Attributes,
    inputs: &[TensorHandle],
    outputs: &[TensorHandle],
    options: Options,
) -> Result<()> {
    with_tensors(inputs, outputs, |tensors| {
        let selected = tensors.call.select(attributes, &mut [None; _], false);
        let operator = &selected?;
        check_call(tensors, operator, options)?;
        let reads = |input| operator.reads(input);
        // SAFETY: the operator was selected for these tensors, and `check_call` has seen to the shapes and the scratch.
        tensors.commit(&reads, options.pool, |job| unsafe { operator.run(job) })
    })
}

/// The operator was selected for the tensors. The frame is its own, so that the room for its errors is off the
/// stack during the run.
#[inline(never)]
fn check_call(tensors: &mut Tensors, operator: &Operator, options: Options) -> Result<()> {
    for position in 0..tensors.call.num_outputs {
        if tensors.call.operands[position].datatype.is_some() {
            let shape = tensors.call.shape(operator, position);
            let shape = &shape?;
            tensors
                .size_output(position, shape, options.strict)
                .map_err(|error| error.of_output(position))?;
        }
    }
    let reads = |input| operator.reads(input);
    tensors.check_memory(&reads, &|input, output| operator.works_in_place(input, output))?;
    if operator.as_elementwise().is_none() {
        // Indices are checked under the locks, since no output may be resized before that. So no pool helps:
        // the caller's `parallel_for` may call the library.
        tensors.pin(&reads, false);
        // SAFETY: the operator was selected for these tensors, and has accepted their shapes.
        unsafe { tensors.call.prepare(operator, &mut tensors.temporaries, [Pool::NONE, options.pool]) }?;
        tensors.pins.clear();
    }
    Ok(())
}
