//! Resizing along one axis, which may have to move the elements.

use crate::error::{Result, bad_state};
use crate::loops::{self, Operand};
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
    tensor.check_may_become(shape.borrowed())?;
    let in_place = Layout::new(&shape, old.strides(), old.offset())?;
    if dim <= old.dims()[axis] || !in_place.may_overlap_itself() {
        return Tensor::relayout(&mut tensor, in_place.borrowed(), &mut aftermath);
    }

    check_may_move(&tensor, &shape)?;
    // Doubling makes growth amortised O(1); when that much cannot be had, just enough may be.
    let roomy = with_room_to_spare(&old, &shape, axis).unwrap_or(shape);
    let layout;
    (new_storage, layout) = match allocate(&tensor, &shape, &roomy) {
        Err(_) if roomy != shape => allocate(&tensor, &shape, &shape),
        outcome => outcome,
    }?;
    {
        let datatype = tensor.datatype();
        let (to, from) =
            (Operand { datatype, strides: layout.strides() }, Operand { datatype, strides: old.strides() });
        let (old_data, _pin) = tensor.pin();
        // SAFETY: the old elements are pinned; the new storage is ours alone, and holds a larger
        // shape with these strides. The lock stays, so that no other call sees half a move.
        unsafe { loops::copy(old.dims(), to, new_storage.data(), from, old_data, Pool::NONE) };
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
    Err(bad_state!(
        "growing {from} to {shape} must move the elements to a new storage, but {reason}",
        from = tensor.shape()
    ))
}

/// The growing axis doubles. The others keep the room that they had, up to twice their dim, or two
/// axes that grow in turn would move the elements every time.
fn with_room_to_spare(old: &Layout, shape: &Shape, growing: usize) -> Result<Shape> {
    old.axes().enumerate().try_fold(*shape, |roomy, (axis, (dim, stride))| {
        let outer_strides =
            old.axes().filter(|&(dim, outer)| dim > 1 && outer > stride).map(|(_, outer)| outer);
        let room = outer_strides.min().and_then(|outer| outer.checked_div(stride)).unwrap_or(dim);
        let doubled = dim.saturating_mul(2);
        let capacity = if axis == growing { doubled } else { room.min(doubled) };
        roomy.with_dim(axis, capacity.max(shape.dims()[axis]))
    })
}

/// A storage and a layout for `shape`, in the tensor's dim order, that can grow to `capacity`.
fn allocate(tensor: &Tensor, shape: &Shape, capacity: &Shape) -> Result<(Storage, Layout)> {
    let roomy = tensor.layout().packed_like(capacity)?;
    let layout = Layout::new(shape, roomy.strides(), 0)?;
    Ok((tensor.storage().create_sibling(roomy.storage_size(tensor.datatype())?)?, layout))
}
