//! Changing a tensor's layout or storage: validate, allocate, commit.

use super::{Aftermath, Tensor, TensorHandle};
use crate::array::check_room;
use crate::error::{Result, invalid};
use crate::handle::Guard;
use crate::shape::{Layout, LayoutRef, MemoryFormat, Shape, ShapeRef};
use crate::storage::Storage;

impl Tensor {
    /// Takes on `layout`, growing the storage if it needs more.
    #[inline(always)]
    pub fn relayout(tensor: &mut Guard<Self>, layout: LayoutRef, aftermath: &mut Aftermath) -> Result<()> {
        tensor.check_may_become(layout.shape())?;
        let needed = layout.storage_size(tensor.datatype)?;
        if needed > tensor.storage.size() {
            return Self::grow_into(tensor, &layout.into(), aftermath);
        }
        // Only a real change is a new revision, which makes the plans that hold the tensor stale.
        if !tensor.layout.is(layout) {
            tensor.modify().layout.assign(layout); // T2
        }
        Ok(())
    }

    /// Takes a copy of the layout, since the caller's arrays may lie in the bytes that move.
    #[inline(never)]
    fn grow_into(tensor: &mut Guard<Self>, layout: &Layout, aftermath: &mut Aftermath) -> Result<()> {
        Self::make_room(tensor, layout, aftermath)?;
        tensor.modify().layout = *layout; // T2
        Ok(())
    }

    /// Grows the storage, so that taking on `layout` will not.
    pub fn make_room(tensor: &mut Guard<Self>, layout: &Layout, aftermath: &mut Aftermath) -> Result<()> {
        aftermath.left_block = tensor.storage.reserve(layout.storage_size(tensor.datatype)?)?;
        Ok(())
    }

    /// Checks that an output may be given `shape`.
    #[inline]
    pub fn check_output_may_become(&self, shape: &Shape, strict: bool) -> Result<()> {
        if strict && !self.shape().is_empty() && self.shape() != shape {
            return Err(invalid!(
                "the output has shape {from}, but the result has {shape} and TC_FLAG_STRICT_OUTPUT is set",
                from = self.shape()
            ));
        }
        self.check_may_become(shape.borrowed())
    }

    /// `relayout`, with a warning if the output had elements in another shape.
    pub fn relayout_output(
        output: &mut Guard<Self>,
        layout: &Layout,
        aftermath: &mut Aftermath,
    ) -> Result<()> {
        let old_shape = *output.shape();
        Self::relayout(output, layout.borrowed(), aftermath)?;
        if !old_shape.is_empty() && old_shape != *layout.shape() {
            aftermath.resized_output = Some((old_shape, *layout.shape()));
        }
        Ok(())
    }

    /// Moves to `storage`, growing it if `layout` needs more.
    pub fn move_to(
        tensor: &mut Guard<Self>,
        storage: &Storage,
        layout: &Layout,
        aftermath: &mut Aftermath,
    ) -> Result<()> {
        if tensor.storage.is(storage) {
            return Self::relayout(tensor, layout.borrowed(), aftermath);
        }
        let (own_device, device) = (tensor.storage.device(), storage.device());
        if own_device != device {
            return Err(invalid!(
                "the tensor is on device {tensor:?}, but the storage is on {storage:?}",
                tensor = own_device.kind_and_index(),
                storage = device.kind_and_index()
            ));
        }
        tensor.check_may_become(layout.shape().borrowed())?;
        storage.check_alignment(tensor.datatype.alignment())?;
        aftermath.left_block = storage.reserve(layout.storage_size(tensor.datatype)?)?;
        // This fails only if another thread has just rebound the storage, which sets its size anew.
        storage.require_alignment(tensor.datatype.alignment())?;
        let tensor = tensor.modify();
        aftermath.left_storage = Some(std::mem::replace(&mut tensor.storage, storage.clone()));
        tensor.layout = *layout; // T2
        Ok(())
    }
}

#[inline(always)]
pub fn resize(handle: TensorHandle, shape: ShapeRef, format: MemoryFormat) -> Result<()> {
    let mut aftermath = Aftermath::default();
    let mut tensor = handle.lock()?;
    let permuted;
    let layout = match format {
        MemoryFormat::Default if tensor.shape().borrowed() == shape => return Ok(()),
        MemoryFormat::Default | MemoryFormat::Contiguous => LayoutRef::contiguous(shape),
        _ => {
            permuted = tensor.layout.reformatted(&shape.into(), format)?;
            permuted.borrowed()
        }
    };
    let offset = tensor.layout.offset();
    let Some(layout) = layout.try_at_offset(offset) else { return Err(layout.refusal_at(offset)) };
    Tensor::relayout(&mut tensor, layout, &mut aftermath)
}

pub fn resize_strided(handle: TensorHandle, shape: ShapeRef, strides: &[i64]) -> Result<()> {
    let mut aftermath = Aftermath::default();
    let mut tensor = handle.lock()?;
    let layout = LayoutRef::new(shape, strides, tensor.layout.offset())?;
    Tensor::relayout(&mut tensor, layout, &mut aftermath)
}

pub fn resize_output(handle: TensorHandle, shape: &Shape, strict: bool) -> Result<()> {
    let mut aftermath = Aftermath::default();
    let mut output = handle.lock()?;
    if output.shape() == shape {
        return Ok(());
    }
    output.check_output_may_become(shape, strict)?;
    let layout = Layout::contiguous(shape).at_offset(output.layout.offset())?;
    Tensor::relayout_output(&mut output, &layout, &mut aftermath)
}

pub fn set_strided(handle: TensorHandle, layout: LayoutRef) -> Result<()> {
    let mut aftermath = Aftermath::default();
    let mut tensor = handle.lock()?;
    check_room(layout, tensor.datatype, tensor.storage.size())?;
    Tensor::relayout(&mut tensor, layout, &mut aftermath)
}

pub fn set_storage(handle: TensorHandle, storage: &Storage, layout: &Layout) -> Result<()> {
    let mut aftermath = Aftermath::default();
    let mut tensor = handle.lock()?;
    Tensor::move_to(&mut tensor, storage, layout, &mut aftermath)
}
