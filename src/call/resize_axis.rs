//! Resizing along one axis, which may have to move the elements.

use crate::error::{Result, bad_state};
use crate::loops::{self, Operand};
use crate::shape::{Layout, Shape, resolve_axis};
use crate::storage::Traits;
use crate::tensor::{Tensor, TensorHandle};
use crate::threadpool::Pool;

pub fn resize_axis(handle: TensorHandle, axis: i64, dim: i64) -> Result<()> {
    // A storage grows, and elements move, with the tensor unlocked. If it changes meanwhile, the work starts again.
    loop {
        let tensor = handle.lock()?;
        let (old, datatype) = (*tensor.layout(), tensor.datatype());
        let axis = resolve_axis(axis, old.shape().rank())?;
        let shape = old.shape().with_dim(axis, dim)?;
        tensor.check_may_become(shape.borrowed())?;
        let in_place = Layout::new(&shape, old.strides(), old.offset())?;
        if dim <= old.dims()[axis] || !in_place.may_overlap_itself() {
            let Some(growth) = Tensor::relayout(tensor, in_place.borrowed())? else { return Ok(()) };
            return growth.run().and_then(|_left| resize_axis(handle, axis as i64, dim));
        }

        check_may_move(&tensor, &shape)?;
        let (old_storage, (old_data, _pin), revision) =
            (tensor.storage().clone(), tensor.pin(), tensor.revision());
        drop(tensor);
        let allocate = |capacity: &Shape| -> Result<_> {
            let roomy = old.packed_like(capacity)?;
            Ok((
                Layout::new(&shape, roomy.strides(), 0)?,
                old_storage.create_sibling(roomy.storage_size(datatype)?)?,
            ))
        };
        // Doubling makes growth amortised O(1); when that much cannot be had, just enough may be.
        let roomy = with_room_to_spare(&old, &shape, axis).unwrap_or(shape);
        let (layout, storage) =
            allocate(&roomy).or_else(|error| if roomy == shape { Err(error) } else { allocate(&shape) })?;
        let [to, from] = [&layout, &old].map(|layout| Operand { datatype, strides: layout.strides() });
        // SAFETY: the old elements are pinned; the new storage is ours alone, and holds a larger shape with these strides.
        unsafe { loops::copy(old.dims(), to, storage.data(), from, old_data, Pool::NONE) };
        let tensor = handle.lock()?;
        if revision.is_current() {
            return Tensor::move_to(tensor, &storage, &layout).map(drop);
        }
    }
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
