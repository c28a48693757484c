//! Outputs that need another shape. All are checked, then all grow, and only then does any change.

use super::list::List;
use super::list::Place;
use crate::array::ranges_meet;
use crate::call::output::{self, OutputRules};
use crate::error::{Result, invalid};
use crate::fallible::TryGrow;
use crate::handle::Revision;
use crate::shape::Layout;
use crate::storage::{State, Storage};
use crate::tensor::{Aftermath, Tensor, TensorHandle};

pub struct Resize {
    place: Place,
    handle: TensorHandle,
    revision: Revision,
    pub layout: Layout,
    storage: Storage,
    /// The storage's size once it was pinned.
    old_size: usize,
    bytes: std::ops::Range<usize>,
}

impl Resize {
    /// Where the first element will be, if the storage is pinned and need not grow.
    pub fn data(&self) -> *mut u8 {
        self.storage.data().wrapping_add(self.bytes.start)
    }
}

/// In the order of their entries, until they grow.
#[derive(Default)]
pub struct Resizes {
    strict: bool,
    all: Vec<Resize>,
}

impl Resizes {
    /// `strict` refuses to resize an output that has elements.
    pub fn new(strict: bool) -> Self {
        Self { strict, all: Vec::new() }
    }

    /// `tensors` are an entry's inputs and then its output, which is pinned and at `revision`.
    pub fn add(
        &mut self,
        list: &List,
        index: usize,
        tensors: &[&Tensor],
        revision: Revision,
    ) -> Result<&Resize> {
        let (output, inputs) = tensors.split_last().expect("an entry has an output");
        let (place, rules) = (list.place(index), OutputRules { strict: self.strict, is_input: false });
        let layout = output::like_inputs(inputs[0].shape(), &mut inputs.iter().map(|input| input.layout()));
        let layout = output::place(output, layout, rules).map_err(|error| error.within(place))?;
        let (storage, bytes) = (output.storage().clone(), layout.byte_range(output.datatype()));
        let (handle, old_size) = (list.tensors[index], storage.size());
        self.all.try_push(Resize { place, handle, revision, layout, storage, old_size, bytes })?;
        Ok(&self.all[self.all.len() - 1])
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    #[inline]
    pub fn need_growth(&self) -> bool {
        self.all.iter().any(|resize| resize.bytes.end > resize.old_size)
    }

    /// Where the bytes that an entry's output has today end, if it is resized. What lies beyond is
    /// someone else's memory, and says nothing of overlap.
    #[inline]
    pub fn end_of_storage(&self, index: usize) -> Option<usize> {
        let resize = &self.all[self.all.binary_search_by_key(&index, |resize| resize.place.1).ok()?];
        Some(resize.storage.data().addr() + resize.old_size)
    }

    /// Checks that no output that is resized stands anywhere else in the lists, even without elements.
    pub fn check_unique(&self, lists: &[List]) -> Result<()> {
        let mut resized = crate::fallible::try_collect(
            self.all.iter().map(|resize| (resize.handle.bits(), resize.place.1)),
        )?;
        resized.sort_unstable();
        let outputs = lists.len() - 1;
        for (column, list) in lists.iter().enumerate() {
            for (index, handle) in list.tensors.iter().enumerate() {
                if let Ok(found) = resized.binary_search_by_key(&handle.bits(), |&(bits, _)| bits)
                    && (column, index) != (outputs, resized[found].1)
                {
                    let output = lists[outputs].place(resized[found].1);
                    return Err(invalid!(
                        "{output} must be resized, but it is the same tensor as {other}",
                        other = list.place(index)
                    ));
                }
            }
        }
        Ok(())
    }

    /// Grows the storages, which this call must not have pinned, and forgets the resizes.
    pub fn grow(&mut self) -> Result<()> {
        self.all.retain(|resize| resize.bytes.end > resize.old_size);
        self.all.sort_unstable_by_key(|resize| {
            (std::ptr::from_ref::<State>(&resize.storage), resize.bytes.start)
        });
        for pair in self.all.windows(2) {
            if pair[0].storage.is(&pair[1].storage) && ranges_meet(&pair[0].bytes, &pair[1].bytes) {
                return Err(invalid!(
                    "{written} is written, and its byte range meets that of {other}",
                    written = pair[1].place,
                    other = pair[0].place
                ));
            }
        }
        for resize in &self.all {
            resize
                .storage
                .check_may_grow_now(resize.bytes.end)
                .map_err(|error| error.within(resize.place))?;
        }
        // From the far end, so that a storage under many outputs grows once.
        for resize in self.all.drain(..).rev() {
            resize.storage.reserve(resize.bytes.end).map_err(|error| error.within(resize.place))?;
        }
        Ok(())
    }

    /// Gives the outputs their layouts, which their storages already hold.
    pub fn commit(&self) -> Result<()> {
        for resize in &self.all {
            let mut aftermath = Aftermath::default();
            // If another thread has changed or deleted the output since, its call counts as the later one.
            if let Ok(mut output) = resize.handle.lock()
                && resize.revision.is_current()
            {
                Tensor::relayout_output(&mut output, &resize.layout, &mut aftermath)?;
            }
        }
        Ok(())
    }
}
