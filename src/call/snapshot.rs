//! The copy of an input that a call would overwrite before it has read it.

use crate::array::{Array, ArrayMut};
use crate::datatype::Datatype;
use crate::error::Result;
use crate::shape::{Layout, Shape, Strides};
use crate::storage::Storage;
use crate::threadpool::Pool;

/// It is no larger than the input's distinct indices, nor than the bytes that it spans.
pub struct Snapshot {
    storage: Storage,
    datatype: Datatype,
    /// What is copied, in the input's memory and in ours.
    route: [Layout; 2],
    /// With the input's shape.
    layout: Layout,
}

impl Snapshot {
    #[cold]
    pub fn allocate(datatype: Datatype, input: &Layout) -> Result<Self> {
        let mut dims = Strides::default();
        for (distinct, (dim, stride)) in dims.iter_mut().zip(input.axes()) {
            *distinct = if stride == 0 { dim.min(1) } else { dim };
        }
        let (distinct, span) =
            (Shape::new(&dims[..input.dims().len()])?, input.byte_range(Datatype::Uint8).len());
        let (route, layout) = if span < distinct.num_elements() {
            let run = Layout::contiguous(&Shape::new(&[span as i64])?);
            ([run.at_offset(input.offset())?, run], input.at_offset(0)?)
        } else {
            let source = Layout::new(&distinct, input.strides(), input.offset())?;
            let packed = source.packed_like(&distinct)?;
            ([source, packed], packed.expand(input.dims())?)
        };
        Ok(Self {
            storage: Storage::create(layout.storage_size(datatype)?, None, true)?,
            datatype,
            route,
            layout,
        })
    }

    /// Makes the copy, and gives the array that stands in for the input.
    ///
    /// # Safety
    /// With `base`, the input that it was allocated for keeps A1 and A2.
    #[cold]
    pub unsafe fn take(&self, base: *const u8, pool: Pool) -> Array<'_> {
        let ([from, to], own) = (&self.route, self.storage.data());
        // SAFETY: `from` lies within the input. The storage is ours alone, and holds the other two layouts.
        unsafe {
            ArrayMut::new(own, self.datatype, to).copy_from(Array::new(base, self.datatype, from), pool);
            Array::new(own, self.datatype, &self.layout)
        }
    }
}
