//! The common call, on operands that are dense and alike: no layout is copied, and nothing is planned.
//!
//! Each function here runs the call if it is flat and right. Otherwise it does nothing, and leaves the call,
//! and the reason for any refusal, to the general path. The operands are the output and then the inputs.

use super::Describe;
use crate::array::ranges_meet;
use crate::datatype::{Datatype, Strength};
use crate::handle::FewLocks;
use crate::kernels::MAX_INPUTS;
use crate::operator::BinaryOp;
use crate::operators::Elementwise;
use crate::shape::{LayoutRef, ShapeRef};
use crate::storage::Pin;
use crate::tensor::{Tensor, TensorHandle};
use crate::threadpool::Pool;

/// Up to this much work, in elements times `Kernel::cost`, is over sooner than a waiter would stop
/// spinning. It runs under the tensors' locks, which spares it the pins of unshared storages.
const MAX_LOCKED_WORK: usize = 1024;

/// The inputs as a kernel takes them, if each is apart from the output or the same.
#[inline(always)]
fn safe_inputs<const N: usize>(
    data: [*mut u8; N],
    datatypes: [Datatype; N],
    len: usize,
) -> Option<[*const u8; MAX_INPUTS]> {
    let bytes =
        |position: usize| data[position].addr()..data[position].addr() + len * datatypes[position].size();
    for position in 1..N {
        if ranges_meet(&bytes(position), &bytes(0)) && bytes(position) != bytes(0) {
            return None;
        }
    }
    let input = |position: usize| data[position.min(N - 1)].cast_const();
    Some([input(1), input(2), input(3)])
}

/// `select` gets the tensors' datatypes.
#[inline(always)]
pub fn try_tensors<const N: usize>(
    handles: [TensorHandle; N],
    pool: Pool,
    select: impl FnOnce([Datatype; N]) -> Option<Elementwise>,
) -> Option<()> {
    // Dropped after the locks: a pin may turn out to be its storage's last user, and call back.
    let mut pins: [Option<Pin>; N] = [const { None }; N];
    let mut locks = FewLocks::<Tensor, N>::EMPTY;
    let tensors = locks.try_lock(handles)?;
    let output = tensors[0];
    let mut datatypes = [output.datatype(); N];
    let mut is_flat = output.layout().is_dense() && !output.storage().traits().read_only;
    for position in 0..N {
        let tensor = tensors[position];
        datatypes[position] = tensor.datatype();
        is_flat = is_flat
            && tensor.storage().device().is_cpu()
            && (position == 0 || tensor.layout().is_arranged_like(output.layout()));
    }
    let work = is_flat.then_some(datatypes).and_then(select)?.work.direct(datatypes[0], &datatypes[1..])?;

    let len = output.shape().num_elements();
    let keeps_locks = len <= MAX_LOCKED_WORK && len * work.cost() <= MAX_LOCKED_WORK;
    let mut data = [std::ptr::null_mut(); N];
    for position in 0..N {
        let (tensor, is_first) =
            (tensors[position], (0..position).all(|earlier| handles[earlier] != handles[position]));
        if !(keeps_locks && tensor.storage().is_unshared()) && is_first {
            pins[position] = Some(tensor.storage().pin());
        }
        data[position] = tensor.data();
    }
    let inputs = safe_inputs(data, datatypes, len)?;
    let pool = if keeps_locks { Pool::NONE } else { pool };
    if !keeps_locks {
        locks.unlock();
    }
    // SAFETY: each tensor is `len` consecutive elements of the datatype that the work takes, held in
    // place by a pin or by the lock on its storage's only reference.
    unsafe { work.run_flat(datatypes[0], len, data[0], inputs, pool) };
    Some(())
}

/// `select` gets the arrays' datatypes.
#[inline(always)]
pub fn try_arrays<const N: usize, D: Describe>(
    arrays: [&D; N],
    pool: Pool,
    select: impl FnOnce([Datatype; N]) -> Option<Elementwise>,
) -> Option<()> {
    let output = arrays[0].try_loan()?;
    let shape = ShapeRef::try_new(output.dims)?;
    let layout = match output.strides {
        None => LayoutRef::contiguous(shape),
        Some(strides) => LayoutRef::try_new(shape, strides, 0).filter(|layout| layout.is_dense())?,
    };
    let len = shape.num_elements();
    let (mut data, mut datatypes) = ([output.dense_data(len)?; N], [output.datatype; N]);
    for position in 1..N {
        let input = arrays[position].try_loan()?;
        (data[position], datatypes[position]) = (input.dense_data(len)?, input.datatype);
        layout.plainly_is(input.dims, input.strides).then_some(())?;
    }
    let inputs = safe_inputs(data, datatypes, len)?;
    let work = select(datatypes)?.work.direct(datatypes[0], &datatypes[1..])?;
    // SAFETY: by the loans, each array is `len` consecutive elements of the datatype that the work takes.
    unsafe { work.run_flat(datatypes[0], len, data[0], inputs, pool) };
    Some(())
}

/// A flat call casts no input, so there is nothing to promote.
#[inline(always)]
pub fn select_binary(op: BinaryOp, [_, a, _]: [Datatype; 3]) -> Option<Elementwise> {
    Elementwise::binary(op, (a, Strength::Dimensioned), (a, Strength::Dimensioned)).ok()
}
