//! Resizing along one axis, which may have to move the elements.

use crate::engine::{self, Operand};
use crate::error::{Error, Result};
use crate::shape::{Layout, Shape, resolve_axis};
use crate::storage::{Storage, Traits};
use crate::tensor::{Aftermath, Tensor, TensorHandle};
use crate::threadpool::Pool;

pub fn resize_axis(handle: TensorHandle, axis: i64, dim: i64) -> Result<()> {
    // Like the aftermath, a new storage must outlive the lock: if the call fails, dropping it calls back.
    let new_storage;
    let mut aftermath = Aftermath::default();
    let mut tensor = handle.lock()?;
    let old = *tensor.layout();
    let axis = resolve_axis(axis, old.shape().rank())?;
    let shape = old.shape().with_dim(axis, dim)?;
    tensor.check_may_become(&shape)?;
    let in_place = Layout::new(&shape, old.strides(), old.offset())?;
    if dim <= old.dims()[axis] || !in_place.may_overlap_itself() {
        return Tensor::relayout(&mut tensor, &in_place, &mut aftermath);
    }

    check_may_move(&tensor, &shape)?;
    // Doubling makes growth amortised O(1); when that much cannot be had, just enough may be.
    let doubled = old.dims()[axis].saturating_mul(2);
    let with_room = |capacity| allocate(&tensor, &shape, axis, capacity);
    let layout;
    (new_storage, layout) =
        if doubled > dim { with_room(doubled).or_else(|_| with_room(dim)) } else { with_room(dim) }?;
    {
        let datatype = tensor.datatype();
        let (to, from) =
            (Operand { datatype, strides: layout.strides() }, Operand { datatype, strides: old.strides() });
        let (old_data, _pin) = tensor.pin();
        // SAFETY: the old elements are pinned; the new storage is ours alone, and holds a larger
        // shape with these strides. The lock stays, so that no other call sees half a move.
        unsafe { engine::copy(old.dims(), to, new_storage.data(), from, old_data, Pool::NONE) };
    }
    Tensor::move_to(&mut tensor, &new_storage, &layout, &mut aftermath)
}

fn check_may_move(tensor: &Tensor, shape: &Shape) -> Result<()> {
    let reason = match tensor.storage().traits() {
        Traits { wrapped: true, .. } => "the storage is the caller's memory",
        Traits { fixed: true, .. } => "the storage is fixed",
        _ if !tensor.storage().device().is_cpu() => "the storage is not on the CPU",
        _ => return Ok(()),
    };
    Err(Error::CannotMove { from: tensor.shape().values(), to: shape.values(), reason })
}

/// A storage and a layout for `shape`, in the tensor's dim order, in which `axis` can grow to `capacity`.
fn allocate(tensor: &Tensor, shape: &Shape, axis: usize, capacity: i64) -> Result<(Storage, Layout)> {
    let roomy = tensor.layout().packed_like(&shape.with_dim(axis, capacity)?)?;
    let layout = Layout::new(shape, roomy.strides(), 0)?;
    Ok((tensor.storage().create_sibling(roomy.storage_size(tensor.datatype())?)?, layout))
}
