//! An operator on tensors. Under their locks it only reads and pins them: the rest is done with no lock held.

use smallvec::SmallVec;

use super::checked::{Call, FEW, with_call};
use super::flat;
use super::resizes::{Resizes, like_inputs};
use crate::array::check_no_self_overlap;
use crate::error::{Error, Result, invalid, lent};
use crate::fallible::reserve;
use crate::handle::LockSet;
use crate::operators::{Attributes, Family, Outline};
use crate::shape::MemoryFormat;
use crate::storage::{Pin, Storage};
use crate::tensor::{Tensor, TensorHandle};
use crate::threadpool::Pool;

#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// Whether resizing an output that has elements is refused.
    pub strict: bool,
    pub pool: Pool,
}

/// The layout that an output gets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sizing {
    /// Its own if it has the result's shape, and otherwise one like the inputs'.
    OfResult,
    /// Its own, to which the result broadcasts.
    Kept,
    /// The result's shape in this format, where preserve is the first input's.
    InFormat(MemoryFormat),
}

/// Any operator, on operands whose number its type takes. A NULL handle is an absent operand.
#[inline]
pub fn apply(
    attributes: &Attributes,
    inputs: &[TensorHandle],
    outputs: &[TensorHandle],
    options: Options,
) -> Result<()> {
    let flat = match (inputs, outputs) {
        (&[x], &[y]) => flat::on_tensors(attributes, [y, x], options.pool),
        (&[a, b], &[y]) => flat::on_tensors(attributes, [y, a, b], options.pool),
        _ => None,
    };
    flat.map_or_else(|| check_and_run(attributes, inputs, outputs, Sizing::OfResult, options), Ok)
}

/// For the calls whose operands are arguments of their own: the output, and then the inputs.
#[inline(always)]
pub fn apply_elementwise<const N: usize>(
    attributes: &Attributes,
    handles: [TensorHandle; N],
    sizing: Sizing,
    options: Options,
) -> Result<()> {
    let flat = match sizing {
        Sizing::InFormat(_) => None,
        _ if N == 3 => flat::on_tensors_inline(attributes, handles, options.pool),
        _ => flat::on_tensors(attributes, handles, options.pool),
    };
    if flat.is_some() {
        return Ok(());
    }
    let (attributes, handles) = (&{ *attributes }, &{ handles });
    check_present(handles)?;
    check_and_run(attributes, &handles[1..], &handles[..1], sizing, options)
}

pub(super) fn check_present(handles: &[TensorHandle]) -> Result<()> {
    handles.iter().find(|handle| handle.is_null()).map_or(Ok(()), |handle| handle.check())
}

/// What keeps a call's tensors in place. Each of these may be a storage's last user, and call back.
#[derive(Default)]
struct Holdings {
    pins: SmallVec<[Pin; FEW]>,
    resizes: Resizes,
    /// If an output must grow: the storage of each operand that is pinned, the outputs first.
    storages: SmallVec<[Storage; FEW]>,
}

#[inline(never)]
fn check_and_run(
    attributes: &Attributes,
    inputs: &[TensorHandle],
    outputs: &[TensorHandle],
    sizing: Sizing,
    options: Options,
) -> Result<()> {
    // More operands than these allocate their locks and pins in any case.
    with_call::<FEW>(inputs.len(), outputs.len(), &mut |mut call| {
        let locks = &mut LockSet::default();
        call.lock(locks, inputs, outputs)?;
        let selected = call.select(attributes);
        // SAFETY: it was just selected for them.
        unsafe {
            call.run_on_tensors(
                locks,
                lent!(selected).family(),
                attributes.kind.reads_inputs(),
                sizing,
                options,
            )
        }
    })
}

impl Call<'_> {
    /// Sizes the outputs, lets go of the locks, and runs.
    ///
    /// # Safety
    /// `lock` has filled the call and the locks, and the operator takes the tensors' datatypes.
    #[inline(never)]
    pub(super) unsafe fn run_on_tensors(
        mut self,
        locks: &mut LockSet<Tensor>,
        operator: &dyn Family,
        reads: bool,
        sizing: Sizing,
        Options { strict, pool }: Options,
    ) -> Result<()> {
        let holdings = &mut Holdings::default();
        holdings.resizes.strict = strict;
        self.hold(locks, holdings, operator, reads, sizing)?;
        locks.unlock();
        // SAFETY: a pinned storage holds its tensor's layout (T2), and that of an output once it has grown. The
        // operator has given the shapes.
        unsafe {
            self.prepare(operator, reads, pool)?;
            if !holdings.storages.is_empty() {
                self.grow(holdings)?;
            }
            holdings.resizes.commit()?;
            self.run(operator, pool);
        }
        Ok(())
    }

    /// Locks the outputs and then the inputs, and notes their datatypes and the inputs' layouts.
    pub(super) fn lock(
        &mut self,
        locks: &mut LockSet<Tensor>,
        inputs: &[TensorHandle],
        outputs: &[TensorHandle],
    ) -> Result<()> {
        let first_input = outputs.len();
        let handle =
            |position: usize| *outputs.get(position).unwrap_or_else(|| &inputs[position - first_input]);
        locks.lock(first_input + inputs.len(), handle).map_err(|(position, error)| match position {
            Some(position) if position < first_input => error.of_output(position),
            Some(position) => error.of_input(position - first_input),
            None => error,
        })?;
        for (position, output) in self.outputs.iter_mut().enumerate() {
            *output = locks.get(position).map(|tensor| Outline::of_type(tensor.datatype()));
        }
        for position in 0..inputs.len() {
            let Some(tensor) = locks.get(first_input + position) else { continue };
            let layout = self.new_layout();
            layout.assign(tensor.layout().borrowed());
            self.inputs[position] = Some(Outline::new(tensor.datatype(), layout, std::ptr::null_mut()));
        }
        Ok(())
    }

    /// Checks and pins the tensors that are used, and gives each output the layout that it is to have.
    #[inline(never)]
    fn hold(
        &mut self,
        locks: &LockSet<Tensor>,
        holdings: &mut Holdings,
        operator: &dyn Family,
        reads: bool,
        sizing: Sizing,
    ) -> Result<()> {
        let Holdings { pins, resizes, storages } = holdings;
        let first_input = self.outputs.len();
        let count = first_input + if reads { self.inputs.len() } else { 0 };
        reserve(pins, count)?;
        for position in 0..first_input {
            let Some(output) = locks.get(position) else { continue };
            let (blame, own) = (|error: Error| error.of_output(position), output.layout());
            if let Some(other) = (0..position).find(|&other| locks.is_same(other, position)) {
                return Err(blame(Error::outputs_overlap(other)));
            }
            let result = self.shape(operator, position);
            let shape = lent!(result);
            output.check_writable().map_err(blame)?;
            pins.push(output.storage().pin());
            let layout = self.new_layout();
            if sizing == Sizing::Kept || sizing == Sizing::OfResult && own.shape() == shape {
                shape.check_broadcasts_to(own.shape())?;
                // A fill writes one value, however often.
                if reads || sizing != Sizing::Kept {
                    check_no_self_overlap(own).map_err(blame)?;
                }
                layout.assign(own.borrowed());
            } else {
                let mut inputs = self.inputs.iter().flatten().map(|input| input.layout);
                let wanted = match (sizing, inputs.clone().next()) {
                    (Sizing::InFormat(MemoryFormat::Preserve), Some(like)) if like.is_dense() => *like,
                    (Sizing::InFormat(format), Some(like)) => like.reformatted(shape, format)?,
                    _ => like_inputs(shape, &mut inputs),
                };
                if own.shape() != shape
                    && (first_input..first_input + self.inputs.len())
                        .any(|input| locks.is_same(input, position))
                {
                    let (from, to) = (own.shape(), shape);
                    return Err(blame(invalid!(
                        "the output of shape {from} cannot be resized to {to}, because it is also an input"
                    )));
                }
                let resize = resizes.add(position, output, &wanted).map_err(blame)?;
                layout.assign(resize.layout.borrowed());
                self.ends[position] = resize.end_of_storage();
            }
            self.outputs[position] = Some(Outline::new(output.datatype(), layout, output.storage().data()));
        }
        for (position, input) in self.inputs[..count - first_input].iter_mut().enumerate() {
            if let (Some(input), Some(tensor)) = (input, locks.get(first_input + position)) {
                tensor.check_on_cpu().map_err(|error| error.of_input(position))?;
                pins.push(tensor.storage().pin());
                input.base = tensor.storage().data();
            }
        }
        if resizes.need_growth() {
            reserve(storages, count)?;
            (0..count)
                .filter_map(|position| locks.get(position))
                .for_each(|tensor| storages.push(tensor.storage().clone()));
        }
        Ok(())
    }

    /// An output may share its storage with any operand, so all are let go while it grows, and then found again.
    #[inline(never)]
    fn grow(&mut self, Holdings { pins, resizes, storages }: &mut Holdings) -> Result<()> {
        pins.clear();
        resizes.grow(&Error::of_output, &|output, other| Error::outputs_overlap(other).of_output(output))?;
        for (operand, storage) in self.outputs.iter_mut().chain(&mut *self.inputs).flatten().zip(&*storages) {
            pins.push(storage.pin());
            operand.base = storage.data();
        }
        Ok(())
    }
}
