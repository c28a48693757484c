//! The general path of an elementwise call: check, commit, run.
//!
//! A call's `N` tensors are its output, at position 0, and then its inputs.

use super::Work;
use super::overlap::{Snapshot, is_hazard};
use crate::datatype::Datatype;
use crate::engine::Operand;
use crate::error::Result;
use crate::handle::LockSet;
use crate::shape::{Layout, Shape, Strides};
use crate::storage::Pin;
use crate::tensor::{Aftermath, Tensor};
use crate::threadpool::Pool;

pub type Tensors<const N: usize> = LockSet<Tensor, N>;

/// A call that has passed every check and has its temporary memory, but has changed nothing.
pub struct Checked<const N: usize> {
    new_layout: Option<Layout>,
    snapshots: [Option<Snapshot>; N],
}

impl<const N: usize> Checked<N> {
    /// The inputs that `work` reads broadcast to the output in `new_layout`, or else in its own.
    #[inline]
    pub fn new(tensors: &Tensors<N>, work: &Work, new_layout: Option<Layout>) -> Result<Self> {
        let output = tensors.get(0);
        output.check_writable()?;
        let mut snapshots = [const { None }; N];
        for (position, snapshot) in snapshots.iter_mut().enumerate().skip(1).take(work.num_inputs()) {
            let input = tensors.get(position);
            input.check_on_cpu()?;
            if is_hazard(input, output, new_layout.as_ref().unwrap_or(output.layout())) {
                *snapshot = Some(Snapshot::allocate(input)?);
            }
        }
        Ok(Self { new_layout, snapshots })
    }

    /// Resizes the output, which is the last thing that can fail, and then pins. The locks have
    /// been held since the check.
    #[inline]
    pub fn commit(self, tensors: &mut Tensors<N>, aftermath: &mut Aftermath) -> Result<Ready<N>> {
        if let Some(layout) = &self.new_layout {
            Tensor::relayout_output(tensors.get_mut(0), layout, aftermath)?;
        }
        let shape = *tensors.get(0).shape();
        let operands = std::array::from_fn(|position| Pinned::new(tensors.get(position), shape.rank()));
        Ok(Ready { shape, operands, snapshots: self.snapshots })
    }
}

/// A tensor's elements, held in place.
pub struct Pinned {
    pub data: *mut u8,
    pub datatype: Datatype,
    pub strides: Strides,
    _pin: Pin,
}

impl Pinned {
    /// As broadcast to `rank` dims.
    #[inline]
    pub fn new(tensor: &Tensor, rank: usize) -> Self {
        let (data, _pin) = tensor.pin();
        Self { data, datatype: tensor.datatype(), strides: tensor.layout().broadcast_strides(rank), _pin }
    }

    #[inline]
    pub fn operand(&self, rank: usize) -> Operand<'_> {
        Operand { datatype: self.datatype, strides: &self.strides[..rank] }
    }

    /// From now on, reads a copy.
    ///
    /// # Safety
    /// The snapshot was allocated for this tensor and outlives every use of `data`; the tensor
    /// broadcasts to `shape`, which has elements.
    pub unsafe fn divert(&mut self, snapshot: &Snapshot, shape: &Shape, pool: Pool) {
        // SAFETY: the caller's promise, and the pin.
        (self.data, self.strides) =
            unsafe { snapshot.take(shape, self.datatype, &self.strides, self.data, pool) };
    }
}

/// A call that cannot fail any more. It needs no lock, and none may be held when it runs or is dropped.
pub struct Ready<const N: usize> {
    shape: Shape,
    operands: [Pinned; N],
    snapshots: [Option<Snapshot>; N],
}

impl<const N: usize> Ready<N> {
    /// Takes the snapshots, and returns the output's shape and the operands to work on. Call it once.
    #[inline]
    pub fn operands(&mut self, pool: Pool) -> (&Shape, &[Pinned; N]) {
        for (operand, snapshot) in self.operands.iter_mut().zip(&self.snapshots) {
            if let Some(snapshot) = snapshot {
                // SAFETY: `Checked::new` allocated it for this input, which meets the output's
                // elements, so there are some; and `self` keeps it.
                unsafe { operand.divert(snapshot, &self.shape, pool) };
            }
        }
        (&self.shape, &self.operands)
    }

    /// `work` is what the call was checked for. Run it once.
    #[inline]
    pub fn run(&mut self, work: &Work, pool: Pool) {
        let (shape, pinned) = self.operands(pool);
        let dims = shape.dims();
        let operands: [_; N] = std::array::from_fn(|position| pinned[position].operand(dims.len()));
        let data: [_; N] = std::array::from_fn(|position| pinned[position].data.cast_const());
        let (output, output_data) = (operands[0], pinned[0].data);
        let (inputs, input_data) = (&operands[1..][..work.num_inputs()], &data[1..][..work.num_inputs()]);
        // SAFETY: each operand lies in a pinned storage (T2) or a snapshot. The output was checked
        // against itself, and an input that it overlaps without coinciding has been diverted.
        unsafe { work.run(dims, output, output_data, inputs, input_data, pool) }
    }
}
