//! Outputs that need another layout. All are checked, then all grow, and only then does any change.

use std::ops::Range;

use smallvec::SmallVec;

use crate::array::ranges_meet;
use crate::error::{Error, Result, Values, invalid};
use crate::fallible::reserve;
use crate::handle::{Guard, Revision};
use crate::shape::{Layout, Shape};
use crate::storage::{State, Storage};
use crate::tensor::{Tensor, TensorHandle};

/// The layout of an output that is resized to `shape`.
#[inline(never)]
pub fn like_inputs(shape: &Shape, mut inputs: &mut dyn Iterator<Item = &Layout>) -> Layout {
    let model = (&mut inputs).find(|input| input.shape() == shape && !input.strides().contains(&0));
    model.map_or_else(|| Layout::contiguous(shape), |model| Layout::packed(shape, &model.dim_order()))
}

pub struct Resize {
    /// Among the call's outputs.
    pub position: usize,
    pub handle: TensorHandle,
    revision: Revision,
    pub layout: Layout,
    storage: Storage,
    /// The storage's size once it was pinned.
    old_size: usize,
    bytes: Range<usize>,
}

impl Resize {
    /// Where the first element will be, if the storage is pinned and need not grow.
    pub fn data(&self) -> *mut u8 {
        self.storage.data().wrapping_add(self.bytes.start)
    }

    /// Where the bytes that it has today end. What lies beyond is someone else's memory.
    pub fn end_of_storage(&self) -> usize {
        self.storage.data().addr() + self.old_size
    }

    fn grows(&self) -> bool {
        self.bytes.end > self.old_size
    }

    /// If another thread has changed or deleted the output since, its call counts as the later one.
    fn relock(&self) -> Option<Guard<Tensor>> {
        self.handle.lock().ok().filter(|_| self.revision.is_current())
    }
}

#[derive(Default)]
pub struct Resizes {
    /// Whether resizing an output that has elements is refused.
    pub strict: bool,
    /// In the order of their positions.
    pub all: SmallVec<[Resize; 1]>,
}

impl Resizes {
    /// Checks that an output, whose storage is pinned, may take on a dense layout at its own offset.
    pub fn add(&mut self, position: usize, output: &Guard<Tensor>, layout: &Layout) -> Result<&Resize> {
        let (own, to) = (output.layout(), layout.shape());
        if own.shape() != to && !own.is_dense() {
            return Err(invalid!(
                "the output of shape {} and strides ({}) is not dense, so it cannot be resized to {to}",
                own.shape(),
                Values(own.strides())
            ));
        }
        output.check_output_may_become(to, self.strict)?;
        let (layout, storage) = (layout.at_offset(own.offset())?, output.storage());
        let needed = layout.storage_size(output.datatype())?;
        let (bytes, old_size) = (layout.byte_range(output.datatype()), storage.size());
        if let Some(Range { start, end }) = output.foreign_bytes(bytes.start..bytes.end.min(old_size)) {
            return Err(invalid!(
                "the output of shape {} and strides ({}) cannot become a dense {to}: it would take bytes {start} to \
                 {end} of a storage that another tensor is on. If they are free, call tc_resize first",
                own.shape(),
                Values(own.strides())
            ));
        }
        storage.check_may_grow(needed)?;
        reserve(&mut self.all, 1)?;
        let (handle, revision) = (TensorHandle::from_bits(output.key()), output.revision());
        self.all.push(Resize {
            position,
            handle,
            revision,
            layout,
            storage: storage.clone(),
            old_size,
            bytes,
        });
        Ok(&self.all[self.all.len() - 1])
    }

    pub fn get(&self, position: usize) -> Option<&Resize> {
        Some(&self.all[self.all.binary_search_by_key(&position, |resize| resize.position).ok()?])
    }

    pub fn need_growth(&self) -> bool {
        self.all.iter().any(Resize::grows)
    }

    /// Grows the storages, which this call must not have pinned. The two functions get the positions of an output
    /// that cannot grow, and of two that would grow into the same bytes.
    pub fn grow(
        &self,
        blame: &dyn Fn(Error, usize) -> Error,
        clash: &dyn Fn(usize, usize) -> Error,
    ) -> Result<()> {
        let mut keys = SmallVec::<[[usize; 3]; 4]>::new();
        reserve(&mut keys, self.all.len())?;
        for (index, resize) in self.all.iter().enumerate().filter(|(_, resize)| resize.grows()) {
            keys.push([std::ptr::from_ref::<State>(&resize.storage).addr(), resize.bytes.start, index]);
        }
        keys.sort_unstable();
        let growing = keys.iter().map(|&[.., index]| &self.all[index]);
        for (lower, upper) in growing.clone().zip(growing.clone().skip(1)) {
            if lower.storage.is(&upper.storage) && ranges_meet(&lower.bytes, &upper.bytes) {
                return Err(clash(upper.position, lower.position));
            }
        }
        for resize in growing.clone() {
            resize
                .storage
                .check_may_grow_now(resize.bytes.end)
                .map_err(|error| blame(error, resize.position))?;
        }
        // From the far end, so that a storage under many outputs grows once.
        for resize in growing.rev() {
            resize.storage.reserve(resize.bytes.end).map_err(|error| blame(error, resize.position))?;
            resize.relock().inspect(|output| output.cover(resize.bytes.clone()));
        }
        Ok(())
    }

    /// Gives the outputs their layouts, which their storages already hold.
    #[inline]
    pub fn commit(&self) -> Result<()> {
        for resize in &self.all {
            resize.relock().map(|output| Tensor::relayout_output(output, &resize.layout)).transpose()?;
        }
        Ok(())
    }
}
