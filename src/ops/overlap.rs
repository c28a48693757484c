//! Inputs that an output would overwrite before they are read, and the copies that stand in for them.

use std::ops::Range;

use crate::datatype::Datatype;
use crate::engine::{self, Operand};
use crate::error::Result;
use crate::shape::{Layout, Shape, Strides};
use crate::storage::Storage;
use crate::tensor::Tensor;
use crate::threadpool::Pool;

#[inline]
pub fn ranges_meet(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// The byte ranges of `input` and of `output` in `layout`, on one scale. The output need not have grown yet.
#[inline]
pub fn byte_ranges(input: &Tensor, output: &Tensor, layout: &Layout) -> (Range<usize>, Range<usize>) {
    let (read, written) = (input.byte_range(), layout.byte_range(output.datatype()));
    if input.storage().is(output.storage()) {
        return (read, written);
    }
    // Two storages may wrap the same memory, but not bytes that one of them has yet to grow into.
    let addresses = |range: Range<usize>, storage: &Storage| {
        let (size, base) = (storage.size(), storage.data().addr());
        base + range.start.min(size)..base + range.end.min(size)
    };
    (addresses(read, input.storage()), addresses(written, output.storage()))
}

/// Whether writing `output`, in `layout`, may change an element of `input` that is yet to be read.
#[inline]
pub fn is_hazard(input: &Tensor, output: &Tensor, layout: &Layout) -> bool {
    let (read, written) = byte_ranges(input, output, layout);
    let coincides = || {
        let strides = input.layout().broadcast_strides(layout.shape().rank());
        read.start == written.start
            && input.datatype().size() == output.datatype().size()
            && layout
                .axes()
                .zip(strides)
                .all(|((dim, stride), input_stride)| dim == 1 || stride == input_stride)
    };
    ranges_meet(&read, &written) && !coincides()
}

/// Room for the distinct elements of an input.
pub struct Snapshot(Storage);

impl Snapshot {
    pub fn allocate(input: &Tensor) -> Result<Self> {
        Self::for_axes(input.layout().axes(), input.datatype())
    }

    /// For an input with these dims and strides.
    pub fn for_axes(axes: impl Iterator<Item = (i64, i64)>, datatype: Datatype) -> Result<Self> {
        let count: i64 = axes.filter(|&(_, stride)| stride != 0).map(|(dim, _)| dim).product();
        Storage::create(count as usize * datatype.size(), None, true).map(Self)
    }

    /// Copies the input, and returns the address and the strides with which to read the copy.
    ///
    /// # Safety
    /// These describe the input that the snapshot was allocated for, broadcast to `shape`, which has
    /// elements; and it is pinned.
    pub unsafe fn take(
        &self,
        shape: &Shape,
        datatype: Datatype,
        strides: &Strides,
        data: *const u8,
        pool: Pool,
    ) -> (*mut u8, Strides) {
        let rank = shape.rank();
        let dims: Strides =
            std::array::from_fn(|axis| if strides[axis] == 0 { 1 } else { shape.dims()[axis] });
        let source =
            Shape::new(&dims[..rank]).and_then(|distinct| Layout::new(&distinct, &strides[..rank], 0));
        let source = source.expect("a part of a layout is a layout");
        let packed = Layout::packed(source.shape(), &source.dim_order());
        let (to, from) = (
            Operand { datatype, strides: packed.strides() },
            Operand { datatype, strides: source.strides() },
        );
        // SAFETY: the caller's promise; the storage is ours alone, and `allocate` counted these elements.
        unsafe { engine::copy(source.dims(), to, self.0.data(), from, data, pool) };
        (self.0.data(), packed.broadcast_strides(rank))
    }
}
