//! The memory that a call needs only while it runs: scratch, and copies of the inputs that it would
//! overwrite before it has read them.

use std::mem::MaybeUninit;

use crate::array::{Array, ArrayMut, Overlap};
use crate::datatype::Datatype;
use crate::error::Result;
use crate::fallible::{TryGrow, try_with_capacity};
use crate::operators::SCRATCH_ALIGNMENT;
use crate::shape::{Layout, Shape, Strides};
use crate::storage::Storage;
use crate::threadpool::Pool;

/// Room for the distinct elements of an input.
pub struct Snapshot {
    storage: Storage,
    datatype: Datatype,
    /// With the input's shape.
    layout: Layout,
}

/// The layout with each broadcast dim at 1.
fn distinct(layout: &Layout) -> Layout {
    let mut dims = Strides::default();
    for (distinct, (dim, stride)) in dims.iter_mut().zip(layout.axes()) {
        *distinct = if stride == 0 { dim.min(1) } else { dim };
    }
    let shape = Shape::new(&dims[..layout.shape().rank()]);
    shape
        .and_then(|shape| Layout::new(&shape, layout.strides(), layout.offset()))
        .expect("a part of a layout is a layout")
}

impl Snapshot {
    pub fn allocate(datatype: Datatype, input: &Layout) -> Result<Self> {
        let distinct = distinct(input);
        let packed = distinct.packed_like(distinct.shape())?;
        let storage = Storage::create(packed.storage_size(datatype)?, None, true)?;
        Ok(Self { storage, datatype, layout: packed.expand(input.dims())? })
    }

    /// Copies the input that it was allocated for.
    #[inline(never)]
    pub fn take(&self, input: Array, pool: Pool) {
        let (to, from) = (distinct(&self.layout), distinct(input.layout()));
        // SAFETY: the storage is ours alone, and was made for this layout.
        unsafe { ArrayMut::new(self.storage.data(), self.datatype, &to) }.copy_from(input.view(&from), pool);
    }

    pub fn array(&self) -> Array<'_> {
        // SAFETY: as above.
        unsafe { Array::new(self.storage.data(), self.datatype, &self.layout) }
    }
}

#[derive(Default)]
pub struct Temporaries {
    /// Each with its input's position, in order.
    snapshots: Vec<(usize, Snapshot)>,
    /// Only its capacity is used.
    scratch: Vec<u8>,
}

/// Whether an input that overlaps an output in this way must be read from a copy.
#[inline(always)]
pub fn is_hazard(overlap: Overlap, works_in_place: impl FnOnce() -> bool) -> bool {
    overlap == Overlap::Partial || overlap == Overlap::Same && !works_in_place()
}

impl Temporaries {
    #[cold]
    #[inline(never)]
    pub fn add_snapshot(&mut self, position: usize, datatype: Datatype, layout: &Layout) -> Result<()> {
        Ok(self.snapshots.try_push((position, Snapshot::allocate(datatype, layout)?))?)
    }

    #[inline]
    pub fn add_scratch(&mut self, size: usize) -> Result<()> {
        if size > 0 {
            self.scratch = try_with_capacity(size.saturating_add(SCRATCH_ALIGNMENT))?;
        }
        Ok(())
    }

    /// The snapshots and the scratch.
    #[inline(always)]
    pub fn parts(&mut self) -> (&[(usize, Snapshot)], &mut [MaybeUninit<u8>]) {
        let scratch = self.scratch.spare_capacity_mut();
        let skipped = (scratch.as_ptr().addr().wrapping_neg() % SCRATCH_ALIGNMENT).min(scratch.len());
        (&self.snapshots, &mut scratch[skipped..])
    }
}
