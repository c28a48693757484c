//! The common elementwise call on tensors, in which nothing is resized, waited for or copied aside.

use std::array::from_fn;

use super::output;
use crate::array::{Array, ArrayMut, Overlap, ranges_meet};
use crate::datatype::{Datatype, Strength};
use crate::handle::FewLocks;
use crate::operators::Elementwise;
use crate::shape::Layout;
use crate::storage::Pin;
use crate::tensor::{Tensor, TensorHandle};
use crate::threadpool::Pool;

/// Up to this much work, in elements times `Kernel::cost`, is over sooner than a waiter would stop
/// spinning. It runs under the tensors' locks, which spares it the pins of unshared storages.
const MAX_LOCKED_WORK: usize = 1024;

/// The shape that the output must have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sizing {
    /// That to which the inputs broadcast.
    OfResult,
    /// Any to which they broadcast.
    Kept,
}

/// Runs the call if it is such a one, and right. Otherwise it does nothing, and leaves the call, and the reason
/// for any refusal, to the general path. The handles are the output and then the inputs.
#[inline(always)]
pub fn try_run<const N: usize>(
    handles: [TensorHandle; N],
    sizing: Sizing,
    pool: Pool,
    select: impl FnOnce([(Datatype, Strength); N]) -> Option<Elementwise>,
) -> Option<()> {
    // Dropped after the locks: a pin may turn out to be its storage's last user, and call back.
    let mut pins: [Option<Pin>; N] = [const { None }; N];
    let mut locks = FewLocks::<Tensor, N>::EMPTY;
    let tensors = locks.try_lock(handles)?;
    let output = tensors[0];
    let mut operands = [(output.datatype(), Strength::Dimensioned); N];
    let (mut is_usable, mut is_flat) = (!output.storage().traits().read_only, output.layout().is_dense());
    for position in 0..N {
        let tensor = tensors[position];
        operands[position] = (tensor.datatype(), Strength::of_rank(tensor.shape().rank()));
        is_usable &= tensor.storage().device().is_cpu();
        is_flat = is_flat && (position == 0 || tensor.layout().is_arranged_like(output.layout()));
    }
    let operator = is_usable.then_some(operands).and_then(select)?;
    let (datatypes, len) = (operands.map(|operand| operand.0), output.shape().num_elements());
    let keeps_locks = len <= MAX_LOCKED_WORK && len * operator.work.cost() <= MAX_LOCKED_WORK;
    let mut data = [std::ptr::null_mut(); N];
    for position in 0..N {
        let (tensor, is_first) =
            (tensors[position], (0..position).all(|earlier| handles[earlier] != handles[position]));
        if !(keeps_locks && tensor.storage().is_unshared()) && is_first {
            pins[position] = Some(tensor.storage().pin());
        }
        data[position] = tensor.data();
    }
    let pool = if keeps_locks { Pool::NONE } else { pool };

    let Some(work) = operator.work.direct(datatypes[0], &datatypes[1..]).filter(|_| is_flat) else {
        is_plain(&{ operator }, &{ tensors }, sizing).then_some(())?;
        let (layouts, bases) =
            (tensors.map(|tensor| *tensor.layout()), tensors.map(|tensor| tensor.storage().data()));
        if !keeps_locks {
            locks.unlock();
        }
        // SAFETY: the tensors are held in place by a pin or by the lock on a storage's only reference, and are plain.
        unsafe { run_strided(&{ operator }, &layouts, &bases, &{ datatypes }, pool) };
        return Some(());
    };
    let bytes =
        |position: usize| data[position].addr()..data[position].addr() + len * datatypes[position].size();
    for position in 1..N {
        if ranges_meet(&bytes(position), &bytes(0)) && bytes(position) != bytes(0) {
            return None;
        }
    }
    let input = |position: usize| data[position.min(N - 1)].cast_const();
    if !keeps_locks {
        locks.unlock();
    }
    // SAFETY: each tensor is `len` consecutive elements of the datatype that the work takes, held in place as above.
    unsafe { work.run_flat(datatypes[0], len, data[0], [input(1), input(2), input(3)], pool) };
    Some(())
}

/// Whether the output can hold the result as it is, and no input is a hazard to it.
#[inline(never)]
fn is_plain(operator: &Elementwise, tensors: &[&Tensor], sizing: Sizing) -> bool {
    let (output, inputs) = (tensors[0], &tensors[1..]);
    let is_safe = |input: &Tensor| {
        output::overlap((input, input.layout()), (output, output.layout())) != Overlap::Partial
    };
    operator.check_output(output.datatype()).is_ok()
        && !output.layout().may_overlap_itself()
        && inputs.iter().all(|input| input.shape().broadcasts_to(output.shape()) && is_safe(input))
        && (sizing == Sizing::Kept || inputs.iter().any(|input| input.shape() == output.shape()))
}

/// # Safety
/// These describe tensors that are plain and held in place.
#[inline(never)]
unsafe fn run_strided(
    operator: &Elementwise,
    layouts: &[Layout],
    bases: &[*mut u8],
    datatypes: &[Datatype],
    pool: Pool,
) {
    let last = layouts.len() - 1;
    // SAFETY: the caller's promise.
    let (output, inputs): (_, [_; 2]) = unsafe {
        let array = |position: usize| Array::new(bases[position], datatypes[position], &layouts[position]);
        (ArrayMut::new(bases[0], datatypes[0], &layouts[0]), from_fn(|input| array(last.min(input + 1))))
    };
    operator.run_on(output, &inputs[..last], pool);
}
