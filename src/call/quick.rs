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

type Operand = (Datatype, Strength);

/// Runs the call if it is such a one, and right. Otherwise it does nothing, and leaves the call, and the reason
/// for any refusal, to the general path. The handles are the output and then the inputs.
#[inline(always)]
pub fn try_run<const N: usize>(
    handles: [TensorHandle; N],
    sizing: Sizing,
    pool: Pool,
    select: impl Fn([Operand; N]) -> Option<Elementwise> + Copy,
) -> Option<()> {
    try_flat(handles, pool, select).or_else(|| try_strided(handles, sizing, pool, &{ select }))
}

#[inline(always)]
fn is_usable(tensor: &Tensor, is_output: bool) -> bool {
    tensor.storage().device().is_cpu() && !(is_output && tensor.storage().traits().read_only)
}

/// Holds the tensors in place, and says whether the locks are needed for that. The pins must outlive the locks:
/// one may turn out to be its storage's last user, and call back.
#[inline(always)]
fn hold<const N: usize>(tensors: [&Tensor; N], cost: usize, pins: &mut [Option<Pin>; N]) -> bool {
    let len = tensors[0].shape().num_elements();
    let keeps_locks = len <= MAX_LOCKED_WORK && len * cost <= MAX_LOCKED_WORK;
    for position in 0..N {
        let storage = tensors[position].storage();
        if !(keeps_locks && storage.is_unshared())
            && (0..position).all(|earlier| !std::ptr::eq(tensors[earlier], tensors[position]))
        {
            pins[position] = Some(storage.pin());
        }
    }
    keeps_locks
}

/// For tensors that are dense and alike, and need no cast: no layout is copied, and nothing is planned.
#[inline(always)]
fn try_flat<const N: usize>(
    handles: [TensorHandle; N],
    pool: Pool,
    select: impl Fn([Operand; N]) -> Option<Elementwise>,
) -> Option<()> {
    let mut pins = [const { None }; N];
    let mut locks = FewLocks::<Tensor, N>::EMPTY;
    let tensors = locks.try_lock(handles)?;
    let (output, mut datatypes) = (tensors[0].layout(), [tensors[0].datatype(); N]);
    output.is_dense().then_some(())?;
    for position in 0..N {
        let tensor = tensors[position];
        datatypes[position] = tensor.datatype();
        (is_usable(tensor, position == 0) && (position == 0 || tensor.layout().is_arranged_like(output)))
            .then_some(())?;
    }
    // Work that casts no input takes them all in one datatype, so there is nothing to promote.
    let operands = from_fn(|position| (datatypes[position.min(1)], Strength::Dimensioned));
    let work = select(operands)?.work.direct(datatypes[0], &datatypes[1..])?;
    let (len, keeps_locks) = (output.shape().num_elements(), hold(tensors, work.cost(), &mut pins));
    let mut data = [std::ptr::null_mut(); N];
    for position in 0..N {
        let offset = (tensors[position].layout().offset() as usize).wrapping_mul(datatypes[position].size());
        data[position] = tensors[position].storage().data().wrapping_add(if len == 0 { 0 } else { offset });
    }
    let bytes =
        |position: usize| data[position].addr()..data[position].addr() + len * datatypes[position].size();
    for position in 1..N {
        if ranges_meet(&bytes(position), &bytes(0)) && bytes(position) != bytes(0) {
            return None;
        }
    }
    let input = |position: usize| data[position.min(N - 1)].cast_const();
    let pool = if keeps_locks { Pool::NONE } else { pool };
    if !keeps_locks {
        locks.unlock();
    }
    // SAFETY: each tensor is `len` consecutive elements of the datatype that the work takes, and is held in place.
    unsafe { work.run_flat(datatypes[0], len, data[0], [input(1), input(2), input(3)], pool) };
    Some(())
}

#[inline(never)]
fn try_strided<const N: usize>(
    handles: [TensorHandle; N],
    sizing: Sizing,
    pool: Pool,
    select: &dyn Fn([Operand; N]) -> Option<Elementwise>,
) -> Option<()> {
    let mut pins = [const { None }; N];
    let mut locks = FewLocks::<Tensor, N>::EMPTY;
    let tensors = locks.try_lock(handles)?;
    let operator =
        select(tensors.map(|tensor| (tensor.datatype(), Strength::of_rank(tensor.shape().rank()))))?;
    let (output, inputs) = (tensors[0], &tensors[1..]);
    operator.check_output(output.datatype()).ok()?;
    let takes = |input: &&Tensor| is_usable(input, false) && input.shape().broadcasts_to(output.shape());
    let is_sized = sizing == Sizing::Kept || inputs.iter().any(|input| input.shape() == output.shape());
    (is_sized
        && is_usable(output, true)
        && !output.layout().may_overlap_itself()
        && inputs.iter().all(takes))
    .then_some(())?;
    let keeps_locks = hold(tensors, operator.work.cost(), &mut pins);
    if inputs
        .iter()
        .any(|input| output::overlap((input, input.layout()), (output, output.layout())) == Overlap::Partial)
    {
        return None;
    }
    let (places, layouts): (_, [Layout; N]) = (
        tensors.map(|tensor| (tensor.storage().data(), tensor.datatype())),
        from_fn(|position| *tensors[position].layout()),
    );
    if !keeps_locks {
        locks.unlock();
    }
    // SAFETY: the tensors are held in place (T2), and the output has been checked against itself and the inputs.
    let (output, arrays): (_, [_; N]) = unsafe {
        let array = |position: usize| Array::new(places[position].0, places[position].1, &layouts[position]);
        (ArrayMut::new(places[0].0, places[0].1, &layouts[0]), from_fn(array))
    };
    operator.run_on(output, &arrays[1..], if keeps_locks { Pool::NONE } else { pool });
    Some(())
}
