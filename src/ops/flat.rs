//! The common call, on tensors that are dense and alike: no layout is copied, and nothing is planned.

use super::Work;
use super::call::Tensors;
use super::overlap::ranges_meet;
use crate::datatype::Datatype;
use crate::storage::Pin;
use crate::tensor::TensorHandle;
use crate::threadpool::Pool;

/// Up to this much work, in elements times `Kernel::cost`, is over sooner than a waiter would stop
/// spinning. It runs under the tensors' locks, which spares it the pins of unshared storages.
const MAX_LOCKED_WORK: usize = 1024;

/// Runs the call if it is flat and right. Otherwise it does nothing, and leaves the call, and the
/// reason for any refusal, to the general path. `choose` gets the tensors' datatypes.
#[inline(always)]
pub fn try_run<const N: usize>(
    handles: [TensorHandle; N],
    pool: Pool,
    choose: impl FnOnce([Datatype; N]) -> Option<Work>,
) -> Option<()> {
    let mut tensors = Tensors::EMPTY;
    tensors.try_lock(handles)?;
    let output = tensors.get(0);
    let mut datatypes = [output.datatype(); N];
    let mut is_flat = output.layout().is_dense() && !output.storage().traits().read_only;
    for (position, datatype) in datatypes.iter_mut().enumerate() {
        let tensor = tensors.get(position);
        *datatype = tensor.datatype();
        is_flat = is_flat
            && tensor.storage().device().is_cpu()
            && (position == 0 || tensor.layout().is_arranged_like(output.layout()));
    }
    let mut work = is_flat.then_some(datatypes).and_then(choose)?;
    if matches!(work, Work::Copy) && datatypes[N - 1] != datatypes[0] {
        work = Work::copy(datatypes[N - 1], datatypes[0]);
    }
    if !work.is_direct(datatypes[0], datatypes[1..].iter().copied()) {
        return None;
    }

    let len = output.shape().num_elements();
    let keeps_locks = len <= MAX_LOCKED_WORK && len * work.cost() <= MAX_LOCKED_WORK;
    let mut pins: [Option<Pin>; N] = [const { None }; N];
    let mut data = [std::ptr::null_mut(); N];
    for position in 0..N {
        let tensor = tensors.get(position);
        if !(keeps_locks && tensor.storage().is_unshared()) && tensors.is_first(position) {
            pins[position] = Some(tensor.storage().pin());
        }
        data[position] = tensor.data();
    }
    let bytes =
        |position: usize| data[position].addr()..data[position].addr() + len * datatypes[position].size();
    for position in 1..N {
        if ranges_meet(&bytes(position), &bytes(0)) && bytes(position) != bytes(0) {
            return None;
        }
    }

    let input = |position: usize| data[position.min(N - 1)].cast_const();
    let inputs = [input(1), input(2), input(3)];
    let pool = if keeps_locks { Pool::NONE } else { pool };
    if !keeps_locks {
        tensors.unlock();
    }
    // SAFETY: each tensor is `len` consecutive elements of the datatype that the work takes, held in
    // place by a pin or by the lock on its storage's only reference. Each input is apart from the
    // output or coincides with it.
    unsafe { work.run_flat(datatypes[0], len, data[0], inputs, pool) };
    // Before the pins: one of those may turn out to be its storage's last user, and call back.
    tensors.unlock();
    Some(())
}
