//! The one way from a call's operands to its operator. The calls on arrays and on tensors only fill it in.

use std::mem::MaybeUninit;
use std::slice::IterMut;

use arrayvec::ArrayVec;

use super::snapshot::Snapshot;
use crate::array::{ArrayMut, Footprint, Overlap, ranges_meet};
use crate::error::{Error, Result};
use crate::fallible::{TryGrow, try_filled, try_with_capacity};
use crate::operators::{
    Attributes, Family, Inputs, Job, MAX_FIXED_INPUTS, MAX_OUTPUTS, Operator, Outline, SCRATCH_ALIGNMENT,
    Shapes, Signature,
};
use crate::shape::{Layout, Shape};
use crate::threadpool::Pool;

/// A call's frame has room for so many operands, or for `MANY` or `MOST`. It is kept small for the kernels below it.
pub const FEW: usize = 8;
/// Attention's.
const MANY: usize = 12;
/// Only a concatenation can have more.
pub const MOST: usize = MAX_FIXED_INPUTS + 1;

/// The memory that a call needs only while it runs.
#[derive(Default)]
struct Temporaries {
    /// Each with its input's position.
    snapshots: Vec<(usize, Snapshot)>,
    /// Only its capacity is used.
    scratch: Vec<u8>,
}

/// A call's operands, each `None` until it is filled in. It has its own copies of their layouts, since the
/// originals may change, or lie in an output.
pub struct Call<'a> {
    pub inputs: &'a mut [Option<Outline<'a>>],
    pub outputs: &'a mut [Option<Outline<'a>>],
    /// Where the memory of an output that has yet to grow ends. What lies beyond says nothing of overlap.
    pub ends: [usize; MAX_OUTPUTS],
    layouts: IterMut<'a, Layout>,
    temporaries: &'a mut Temporaries,
}

type Work<'w> = &'w mut dyn FnMut(Call) -> Result<()>;

#[inline(never)]
fn on_stack<const N: usize>(count: usize, num_outputs: usize, work: Work) -> Result<()> {
    let (layouts, temporaries) = (&mut [const { MaybeUninit::uninit() }; N], &mut Temporaries::default());
    work(Call::new(&mut [None; N][..count], num_outputs, layouts, temporaries))
}

#[cold]
fn on_heap(count: usize, num_outputs: usize, work: Work) -> Result<()> {
    let (mut layouts, temporaries) = (try_with_capacity(count)?, &mut Temporaries::default());
    work(Call::new(&mut try_filled(None, count)?, num_outputs, layouts.spare_capacity_mut(), temporaries))
}

/// Gives `work` an empty call. With more than `LIMIT` operands, it is on the heap.
pub fn with_call<const LIMIT: usize>(num_inputs: usize, num_outputs: usize, work: Work) -> Result<()> {
    match num_inputs + num_outputs {
        count @ ..=FEW => on_stack::<FEW>(count, num_outputs, work),
        count if count > LIMIT => on_heap(count, num_outputs, work),
        count @ ..=MANY => on_stack::<MANY>(count, num_outputs, work),
        count => on_stack::<MOST>(count, num_outputs, work),
    }
}

impl<'a> Call<'a> {
    #[inline(always)]
    fn new(
        operands: &'a mut [Option<Outline<'a>>],
        num_outputs: usize,
        layouts: &'a mut [MaybeUninit<Layout>],
        temporaries: &'a mut Temporaries,
    ) -> Self {
        let layouts = &mut layouts[..operands.len()];
        // SAFETY: zeros are a valid `Layout` to assign to, and writing them at once is the cheapest way to have some.
        let layouts = unsafe {
            layouts.as_mut_ptr().write_bytes(0, layouts.len());
            layouts.assume_init_mut()
        };
        let (outputs, inputs) = operands.split_at_mut(num_outputs);
        Self { inputs, outputs, ends: [usize::MAX; _], layouts: layouts.iter_mut(), temporaries }
    }

    /// Room for one operand's layout, which has to be assigned.
    #[inline]
    pub(super) fn new_layout(&mut self) -> &'a mut Layout {
        self.layouts.next().expect("each operand has one layout")
    }

    /// Needs only the operands' datatypes.
    #[inline]
    pub fn select(&self, attributes: &Attributes) -> Result<Operator> {
        let datatypes =
            &mut std::array::from_fn(|position| Some(self.outputs.get(position)?.as_ref()?.datatype));
        Operator::select(attributes, &mut Signature::new(self.inputs, self.outputs.len(), datatypes))
    }

    /// That of a result, from the inputs' layouts.
    #[inline]
    pub fn shape(&self, operator: &dyn Family, output: usize) -> Result<Shape> {
        operator.shape(Shapes::new(self.inputs), output)
    }

    /// The last step that can fail: checks overlap and the inputs' elements, and finds the memory for a run.
    ///
    /// # Safety
    /// The operator was selected for these operands, and has accepted their shapes. If it `reads` the inputs, they
    /// keep A1 and A2.
    #[inline(always)]
    pub unsafe fn prepare(&mut self, operator: &dyn Family, reads: bool, pool: Pool) -> Result<()> {
        let scratch_size = operator.scratch_size(Shapes::new(self.inputs), pool)?;
        if !reads {
            self.inputs.fill(None);
        }
        for (position, output) in self.outputs.iter().enumerate() {
            let Some(output) = output else { continue };
            let written = output.bytes();
            let meets = |other: &Option<Outline>| {
                other.as_ref().is_some_and(|other| ranges_meet(&other.bytes(), &written))
            };
            if self.inputs.iter().any(meets) || self.outputs[..position].iter().any(meets) {
                self.settle_overlaps(operator)?;
                break;
            }
        }
        // SAFETY: the caller's promise.
        operator.check(unsafe { Inputs::new(self.inputs) }, pool)?;
        if scratch_size > 0 {
            self.temporaries.scratch = try_with_capacity(scratch_size.saturating_add(SCRATCH_ALIGNMENT))?;
        }
        Ok(())
    }

    /// Refuses outputs that overlap, and finds room for a copy of each input that one would spoil.
    #[inline(never)]
    fn settle_overlaps(&mut self, operator: &dyn Family) -> Result<()> {
        let mut written = ArrayVec::<(usize, Footprint), MAX_OUTPUTS>::new();
        for (position, output) in self.outputs.iter().enumerate() {
            let Some(output) = output.map(|output| output.footprint().up_to(self.ends[position])) else {
                continue;
            };
            if let Some(&(other, _)) =
                written.iter().find(|(_, other)| other.overlap(&output) != Overlap::Apart)
            {
                return Err(Error::outputs_overlap(other).of_output(position));
            }
            written.push((position, output));
        }
        for (position, input) in self.inputs.iter().enumerate() {
            let Some(input) = input else { continue };
            let spoils = |(output, own): &(usize, Footprint)| {
                own.overlap(&input.footprint()).is_hazard(|| operator.works_in_place(position, *output))
            };
            if written.iter().any(spoils) {
                self.temporaries
                    .snapshots
                    .try_push((position, Snapshot::allocate(input.datatype, input.layout)?))?;
            }
        }
        Ok(())
    }

    /// # Safety
    /// `prepare` has passed, and its conditions still hold. The outputs have their results' shapes, and keep A1 to A3.
    #[inline(always)]
    pub unsafe fn run(self, operator: &dyn Family, pool: Pool) {
        let Temporaries { snapshots, scratch } = self.temporaries;
        let scratch = scratch.spare_capacity_mut();
        let skipped = (scratch.as_ptr().addr().wrapping_neg() % SCRATCH_ALIGNMENT).min(scratch.len());
        // SAFETY: the caller's promise, and with the snapshots in place of their inputs the outputs keep A4.
        unsafe {
            for (position, snapshot) in snapshots {
                self.inputs[*position] =
                    self.inputs[*position].map(|input| snapshot.take(input.base, pool).into());
            }
            let outputs = std::array::from_fn(|position| {
                let Outline { base, datatype, layout, .. } = (*self.outputs.get(position)?)?;
                Some(ArrayMut::new(base, datatype, layout))
            });
            operator.run(Job {
                inputs: Inputs::new(self.inputs),
                outputs,
                scratch: &mut scratch[skipped..],
                pool,
            });
        }
    }
}
