//! Norms whose bits do not depend on the pool.
//!
//! Each tensor is cut into blocks by its layout alone. Threads reduce the blocks in any order, and
//! the calling thread combines them in one order.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::view::{Entry, View};
use crate::datatype::Datatype;
use crate::kernels::isa;
use crate::kernels::training::{self, Norm};
use crate::loops::{Access, Role, Walk, WalkOptions, spread};
use crate::shape::{Layout, MAX_DIMS, Shape};
use crate::sync::Mutex;
use crate::threadpool::Pool;

const BLOCK_LEN: usize = 1 << 14;
/// Blocks are reduced this many at a time, so that their results fit the stack.
const ROUND: usize = 384;

/// Sums of squares outside this range may have lost terms to overflow or underflow, and are taken
/// again from elements that were divided or multiplied by `SCALE`. Only fp64 can get there.
const SAFE_SUMS: Range<f64> = 1e-200..1e200;
const SCALE: f64 = f64::from_bits((1023 + 600) << 52);

/// A norm in the making. `large` and `small` are sums of scaled squares.
#[derive(Clone, Copy, Default)]
struct Total {
    plain: f64,
    large: f64,
    small: f64,
}

impl Total {
    /// # Safety
    /// `len` elements of `datatype`, a real float, are readable.
    unsafe fn of(norm: Norm, datatype: Datatype, data: *mut u8, len: usize) -> Self {
        let kernel = training::norm(isa(), norm, datatype).expect("the datatype was checked");
        // SAFETY: the caller's promise.
        let reduce = |scale: f64| unsafe { kernel(&(data, len), &scale) };
        match reduce(1.0) {
            plain if norm != Norm::Two || datatype != Datatype::Fp64 => Self { plain, ..Self::default() },
            plain if plain >= SAFE_SUMS.end => Self { large: reduce(1.0 / SCALE), ..Self::default() },
            plain if plain < SAFE_SUMS.start => Self { small: reduce(SCALE), ..Self::default() },
            plain => Self { plain, ..Self::default() },
        }
    }

    fn add(&mut self, norm: Norm, other: &Self) {
        if norm != Norm::Infinity {
            *self = Self {
                plain: self.plain + other.plain,
                large: self.large + other.large,
                small: self.small + other.small,
            };
        } else if other.plain > self.plain || other.plain.is_nan() {
            self.plain = other.plain;
        }
    }

    fn finish(&self, norm: Norm) -> f64 {
        match norm {
            _ if self.plain.is_nan() => f64::NAN,
            Norm::One | Norm::Infinity => self.plain,
            Norm::Two if self.large > 0.0 => (self.large + self.plain / SCALE / SCALE).sqrt() * SCALE,
            Norm::Two if self.plain > 0.0 => (self.plain + self.small / SCALE / SCALE).sqrt(),
            Norm::Two => self.small.sqrt() / SCALE,
        }
    }
}

/// A tensor is cut along its outermost axis, which has `dim` slices of `slice_len` elements.
struct Cut {
    /// `None` for a dense tensor, whose slices are its elements in memory order.
    axis: Option<usize>,
    dim: usize,
    slice_len: usize,
    slices_per_block: usize,
}

impl Cut {
    /// For an entry with elements.
    #[inline]
    fn of(entry: &Entry) -> Self {
        let len = entry.row.len;
        if entry.row.is_flat() || is_dense(entry) {
            return Self { axis: None, dim: len, slice_len: 1, slices_per_block: BLOCK_LEN };
        }
        let (dims, strides) = (entry.dims(), entry.operand(0).strides);
        let axis = (0..dims.len()).max_by_key(|&axis| (dims[axis] > 1, strides[axis])).unwrap_or(0);
        let (dim, slice_len) = (dims[axis] as usize, len / dims[axis] as usize);
        Self { axis: Some(axis), dim, slice_len, slices_per_block: BLOCK_LEN.div_ceil(slice_len) }
    }
}

/// For an entry that is not flat, which in a plan may be the doing of another list.
fn is_dense(entry: &Entry) -> bool {
    let layout = Shape::new(entry.dims()).and_then(|shape| Layout::new(&shape, entry.operand(0).strides, 0));
    layout.is_ok_and(|layout| layout.is_dense())
}

struct Block {
    index: usize,
    first_slice: usize,
    total: Mutex<Total>,
}

fn reduce_block(norm: Norm, entry: &Entry, first_slice: usize) -> Total {
    let (cut, operand) = (Cut::of(entry), entry.operand(0));
    let (datatype, num_slices) = (operand.datatype, cut.slices_per_block.min(cut.dim - first_slice));
    let stride = cut.axis.map_or(1, |axis| operand.strides[axis] as usize);
    let data = entry.data(0).wrapping_add(first_slice * stride * datatype.size());
    let Some(axis) = cut.axis else {
        // SAFETY: the block lies within a pinned tensor.
        return unsafe { Total::of(norm, datatype, data, num_slices) };
    };
    let mut dims: ArrayVec<i64, MAX_DIMS> = entry.dims().iter().copied().collect();
    dims[axis] = num_slices as i64;
    let role = Role { operand, presented: datatype, access: Access::Read };
    let total = Mutex::new(Total::default());
    // The rows of a slice that is far longer than a block are summed in parts.
    let max_len = if num_slices * cut.slice_len < 4 * BLOCK_LEN { usize::MAX } else { BLOCK_LEN };
    // SAFETY: as above, and a span holds `len` elements.
    unsafe {
        Walk::new(&dims, &[role], WalkOptions { max_len, ..WalkOptions::default() }).run(
            &[data],
            Pool::NONE,
            &|span| {
                total.lock().add(norm, &Total::of(norm, datatype, span.data[0], span.len));
            },
        );
    }
    total.into_inner()
}

/// Combines blocks, in order, into the norms of their tensors and of the whole.
struct Tally<'a> {
    norm: Norm,
    report: &'a mut dyn FnMut(usize, f64),
    /// The entry that `tensor` is for.
    index: usize,
    tensor: Total,
    whole: Total,
}

impl Tally<'_> {
    fn advance_to(&mut self, index: usize) {
        for finished in std::mem::replace(&mut self.index, index)..index {
            let tensor = std::mem::take(&mut self.tensor);
            (self.report)(finished, tensor.finish(self.norm));
            self.whole.add(self.norm, &tensor);
        }
    }

    /// Reduces the blocks, which hold about `count` elements, and removes them.
    fn take(&mut self, view: &View, blocks: &mut ArrayVec<Block, ROUND>, count: usize, pool: Pool) {
        let norm = self.norm;
        let reduce = |range: Range<usize>| {
            for block in &blocks[range] {
                let entry = view.entry(block.index).expect("a skipped entry has no block");
                *block.total.lock() = reduce_block(norm, &entry, block.first_slice);
            }
        };
        spread(pool, blocks.len(), count, 1, &reduce);
        for block in blocks.drain(..) {
            self.advance_to(block.index);
            self.tensor.add(norm, &block.total.into_inner());
        }
    }
}

/// The norm of all elements of the view's first list, whose tensors are real floats. `report` is
/// told each entry's own norm, which is 0 if it is skipped.
pub fn measure(view: &View, norm: Norm, pool: Pool, report: &mut dyn FnMut(usize, f64)) -> f64 {
    let mut tally = Tally { norm, report, index: 0, tensor: Total::default(), whole: Total::default() };
    let (mut blocks, mut count) = (ArrayVec::new(), 0usize);
    for entry in view.entries().filter(|entry| entry.row.len > 0) {
        let cut = Cut::of(&entry);
        for first_slice in (0..cut.dim).step_by(cut.slices_per_block) {
            if blocks.is_full() {
                tally.take(view, &mut blocks, std::mem::take(&mut count), pool);
            }
            blocks.push(Block { index: entry.index, first_slice, total: Mutex::default() });
            count = count.saturating_add(cut.slices_per_block.min(cut.dim - first_slice) * cut.slice_len);
        }
    }
    tally.take(view, &mut blocks, count, pool);
    tally.advance_to(view.length());
    tally.whole.finish(norm)
}
