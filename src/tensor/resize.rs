//! Changing a tensor's layout or storage. A storage grows with the tensor unlocked, and the change then starts again.

use std::ops::Range;

use super::{Tensor, TensorHandle};
use crate::array::check_room;
use crate::error::{Result, invalid};
use crate::handle::Guard;
use crate::log;
use crate::shape::{Layout, LayoutRef, MemoryFormat, Shape, ShapeRef};
use crate::storage::{Block, Storage};

/// A storage, and the size that it must reach before a change can be made.
#[must_use]
pub struct Growth(Storage, usize);

impl Growth {
    /// The caller holds no lock, and has copied its arguments, which may lie in the bytes that move. It keeps
    /// the block that they left until the change is made, so that `deallocate` sees the call's outcome.
    pub fn run(self) -> Result<Option<Block>> {
        self.0.reserve(self.1)
    }
}

impl Tensor {
    /// Takes on `layout`, or changes nothing and says what must grow first.
    #[inline(always)]
    pub fn relayout(mut tensor: Guard<Self>, layout: LayoutRef) -> Result<Option<Growth>> {
        tensor.check_may_become(layout.shape())?;
        let needed = layout.storage_size(tensor.datatype)?;
        if needed > tensor.storage.size() {
            return Ok(Some(Growth(tensor.storage.clone(), needed)));
        }
        // Only a real change is a new revision, which makes the plans that hold the tensor stale.
        if !tensor.layout.is(layout) {
            tensor.cover_own();
            tensor.modify().layout.assign(layout); // T2
        }
        Ok(None)
    }

    /// `relayout`, with a warning if the output had elements in another shape.
    pub fn relayout_output(output: Guard<Self>, layout: &Layout) -> Result<Option<Growth>> {
        let (from, to) = (*output.shape(), layout.shape());
        let growth = Self::relayout(output, layout.borrowed())?;
        if growth.is_none() && !from.is_empty() && from != *to {
            log::warn(format_args!(
                "an output of shape {from} was resized to {to}; to reuse an output on purpose, first resize it to [0]"
            ));
        }
        Ok(growth)
    }

    /// Checks that an output may be given `shape`.
    pub fn check_output_may_become(&self, shape: &Shape, strict: bool) -> Result<()> {
        let own = self.shape();
        if strict && !own.is_empty() && own != shape {
            return Err(invalid!(
                "the output has shape {own}, but the result has {shape} and TC_FLAG_STRICT_OUTPUT is set"
            ));
        }
        self.check_may_become(shape.borrowed())
    }

    /// Notes that these bytes are its own. Of two ranges that do not touch, it remembers the later.
    #[inline]
    pub fn cover(&self, bytes: Range<usize>) {
        let [start, end] = self.covered.get();
        if bytes.start <= end && start <= bytes.end {
            self.covered.set([start.min(bytes.start), end.max(bytes.end)]);
        } else if !bytes.is_empty() {
            self.covered.set([bytes.start, bytes.end]);
        }
    }

    /// The gaps of a layout may hold another tensor's elements.
    #[inline]
    fn cover_own(&self) {
        if self.layout.is_dense() {
            self.cover(self.byte_range());
        }
    }

    /// Those of `bytes` that may be another tensor's, since this one has never covered them.
    pub fn foreign_bytes(&self, bytes: Range<usize>) -> Option<Range<usize>> {
        self.cover_own();
        let [start, end] = self.covered.get();
        let foreign = if (start..end).contains(&bytes.start) { end..bytes.end } else { bytes };
        (!foreign.is_empty() && !self.storage.has_one_tensor()).then_some(foreign)
    }

    /// Moves to `storage`, or changes nothing and says what must grow first.
    pub fn move_to(mut tensor: Guard<Self>, storage: &Storage, layout: &Layout) -> Result<Option<Growth>> {
        if tensor.storage.is(storage) {
            return Self::relayout(tensor, layout.borrowed());
        }
        let [own, other] = [tensor.storage.device(), storage.device()].map(|device| device.kind_and_index());
        if own != other {
            return Err(invalid!("the tensor is on device {own:?}, but the storage is on {other:?}"));
        }
        tensor.check_may_become(layout.shape().borrowed())?;
        storage.check_alignment(tensor.datatype.alignment())?;
        let needed = layout.storage_size(tensor.datatype)?;
        if needed > storage.size() {
            return Ok(Some(Growth(storage.clone(), needed)));
        }
        storage.require_alignment(tensor.datatype.alignment())?;
        let moved = tensor.modify();
        (moved.layout, moved.covered) = (*layout, Default::default()); // T2
        let _left = std::mem::replace(&mut moved.storage, storage.clone());
        // The storage that it has left may call back as it dies.
        drop(tensor);
        Ok(None)
    }
}

#[inline(always)]
pub fn resize(handle: TensorHandle, shape: ShapeRef, format: MemoryFormat) -> Result<()> {
    #[inline(never)]
    fn grow_and_resize(
        growth: Growth,
        handle: TensorHandle,
        shape: &Shape,
        format: MemoryFormat,
    ) -> Result<()> {
        growth.run().and_then(|_left| resize(handle, shape.borrowed(), format))
    }
    let tensor = handle.lock()?;
    let permuted;
    let layout = match format {
        MemoryFormat::Default if tensor.shape().borrowed() == shape => return Ok(()),
        MemoryFormat::Default | MemoryFormat::Contiguous => LayoutRef::contiguous(shape),
        _ => {
            permuted = tensor.layout.reformatted(&shape.into(), format)?;
            permuted.borrowed()
        }
    };
    let layout = layout.at_offset(tensor.layout.offset())?;
    let Some(growth) = Tensor::relayout(tensor, layout)? else { return Ok(()) };
    grow_and_resize(growth, handle, &shape.into(), format)
}

pub fn resize_strided(handle: TensorHandle, shape: ShapeRef, strides: &[i64]) -> Result<()> {
    let tensor = handle.lock()?;
    let layout = LayoutRef::new(shape, strides, tensor.layout.offset())?;
    let Some(growth) = Tensor::relayout(tensor, layout)? else { return Ok(()) };
    let layout = Layout::from(layout);
    growth.run().and_then(|_left| resize_strided(handle, layout.shape().borrowed(), layout.strides()))
}

pub fn resize_output(handle: TensorHandle, shape: &Shape, strict: bool) -> Result<()> {
    let output = handle.lock()?;
    if output.shape() == shape {
        return Ok(());
    }
    output.check_output_may_become(shape, strict)?;
    let layout = Layout::contiguous(shape).at_offset(output.layout.offset())?;
    let Some(growth) = Tensor::relayout_output(output, &layout)? else { return Ok(()) };
    growth.run().and_then(|_left| resize_output(handle, shape, strict))
}

pub fn set_strided(handle: TensorHandle, layout: LayoutRef) -> Result<()> {
    let tensor = handle.lock()?;
    check_room(layout, tensor.datatype, tensor.storage.size())?;
    Tensor::relayout(tensor, layout).map(drop)
}

pub fn set_storage(handle: TensorHandle, storage: &Storage, layout: &Layout) -> Result<()> {
    let Some(growth) = Tensor::move_to(handle.lock()?, storage, layout)? else { return Ok(()) };
    growth.run().and_then(|_left| set_storage(handle, storage, layout))
}
