//! The general path of an elementwise call: check, commit, run.
//!
//! A call's `N` tensors are its output, at position 0, and then its inputs.

use arrayvec::ArrayVec;

use super::Work;
use super::overlap::{Snapshot, is_hazard};
use crate::datatype::Datatype;
use crate::engine::Operand;
use crate::error::Result;
use crate::handle::LockSet;
use crate::shape::{Layout, MAX_DIMS, Shape, Strides};
use crate::storage::Pin;
use crate::tensor::{Aftermath, Tensor};
use crate::threadpool::Pool;

pub type Tensors<const N: usize> = LockSet<Tensor, N>;

/// A tensor's elements, held in place.
pub struct Pinned {
    pub data: *mut u8,
    pub datatype: Datatype,
    pub strides: Strides,
    pin: Option<Pin>,
}

impl Pinned {
    const NOTHING: Self =
        Self { data: std::ptr::null_mut(), datatype: Datatype::Bool, strides: [0; _], pin: None };

    /// As broadcast to `rank` dims.
    #[inline(always)]
    fn hold(&mut self, tensor: &Tensor, rank: usize) {
        let (data, pin) = tensor.pin();
        (self.data, self.datatype, self.pin) = (data, tensor.datatype(), Some(pin));
        tensor.layout().write_broadcast_strides(&mut self.strides[..rank]);
    }

    #[inline]
    pub fn operand(&self, rank: usize) -> Operand<'_> {
        Operand { datatype: self.datatype, strides: &self.strides[..rank] }
    }
}

/// What a call keeps once its locks are gone. It is filled where it lies, since moving it about
/// would cost a small call more than all its work. Dropping it may call back, so declare it before
/// taking the locks.
pub struct Call<const N: usize> {
    dims: ArrayVec<i64, MAX_DIMS>,
    operands: [Pinned; N],
    snapshots: [Option<Snapshot>; N],
    aftermath: Aftermath,
}

impl<const N: usize> Call<N> {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self {
            dims: ArrayVec::new(),
            operands: [Pinned::NOTHING; N],
            snapshots: [const { None }; N],
            aftermath: Aftermath::default(),
        }
    }

    /// Makes the last checks, finds temporary memory, resizes the output and pins; after it nothing
    /// can fail. The first `num_read` inputs broadcast to the output in `new_layout`, or else in its own.
    pub fn commit(
        &mut self,
        tensors: &mut Tensors<N>,
        num_read: usize,
        new_layout: Option<&Layout>,
    ) -> Result<()> {
        let output = tensors.get(0);
        output.check_writable()?;
        for (position, snapshot) in self.snapshots.iter_mut().enumerate().skip(1).take(num_read) {
            let input = tensors.get(position);
            input.check_on_cpu()?;
            if is_hazard(input, output, new_layout.unwrap_or(output.layout())) {
                *snapshot = Some(Snapshot::allocate(input)?);
            }
        }
        if let Some(layout) = new_layout {
            Tensor::relayout_output(tensors.get_mut(0), layout, &mut self.aftermath)?;
        }
        tensors.get(0).shape().dims().iter().for_each(|&dim| self.dims.push(dim));
        for (position, operand) in self.operands.iter_mut().enumerate() {
            operand.hold(tensors.get(position), self.dims.len());
        }
        Ok(())
    }

    pub fn shape(&self) -> Shape {
        Shape::new(&self.dims).expect("these are a tensor's dims")
    }

    /// Takes the snapshots, and returns the operands to work on. Call it once, after `commit`, with no lock held.
    #[inline]
    pub fn operands(&mut self, pool: Pool) -> &[Pinned; N] {
        for position in 1..N {
            if let Some(snapshot) = &self.snapshots[position] {
                let (shape, input) = (self.shape(), &mut self.operands[position]);
                // SAFETY: `commit` allocated it for this input, which is pinned and meets the
                // output's elements, so there are some; and `self` keeps it.
                (input.data, input.strides) =
                    unsafe { snapshot.take(&shape, input.datatype, &input.strides, input.data, pool) };
            }
        }
        &self.operands
    }

    /// As for `operands`; `work` is what the call was checked for.
    #[inline]
    pub fn run(&mut self, work: &Work, pool: Pool) {
        self.operands(pool);
        let (dims, pinned) = (&self.dims[..], &self.operands);
        let operands: [_; N] = std::array::from_fn(|position| pinned[position].operand(dims.len()));
        let data: [_; N] = std::array::from_fn(|position| pinned[position].data.cast_const());
        let (output, output_data) = (operands[0], pinned[0].data);
        let (inputs, input_data) = (&operands[1..][..work.num_inputs()], &data[1..][..work.num_inputs()]);
        // SAFETY: each operand lies in a pinned storage (T2) or a snapshot. The output was checked
        // against itself, and an input that it overlaps without coinciding has been diverted.
        unsafe { work.run(dims, output, output_data, inputs, input_data, pool) }
    }
}
