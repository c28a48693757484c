//! Iteration for the operators that follow indices, rank, pad, count and quantize. docs/indexing.md says
//! how each one works.

mod affine;
mod bounds;
mod lookup;
mod padding;
mod progression;
mod ranking;
mod transfer;
mod windows;

pub use affine::apply_affine;
pub use bounds::find_outside;
pub use lookup::Lookup;
pub use padding::{Border, pad};
pub use progression::write_progression;
pub use ranking::Ranking;

use crate::array::Array;
use crate::datatype::Datatype;
use crate::kernels::indexing::bounds::IndexType;

impl Array<'_> {
    /// The dim and the stride in bytes at a place that counts from the last dim, which is how shapes line
    /// up. Before the first dim, there are dims of 1. The stride of a dim of 1 is 0.
    #[inline(always)]
    fn loop_at(&self, place: usize) -> (usize, usize) {
        let (dims, strides) = (self.shape().dims(), self.layout().strides());
        match dims.len().checked_sub(place + 1) {
            Some(axis) if dims[axis] != 1 => {
                (dims[axis] as usize, (strides[axis] as usize).wrapping_mul(self.datatype().size()))
            }
            _ => (1, 0),
        }
    }

    /// The stride of a loop of `len` turns at that place, which therefore stays within the array.
    #[inline(always)]
    fn stride_for(&self, place: usize, len: usize) -> usize {
        let (dim, stride) = self.loop_at(place);
        assert!(dim >= len || dim == 1);
        stride
    }

    /// The number of places with a dim, where an array without dims counts as `[1]`.
    #[inline(always)]
    fn num_places(&self) -> usize {
        self.shape().with_an_axis().rank()
    }

    #[inline(always)]
    fn index_type(&self) -> IndexType {
        assert!(matches!(self.datatype(), Datatype::Int32 | Datatype::Int64));
        if self.datatype() == Datatype::Int32 { IndexType::Int32 } else { IndexType::Int64 }
    }
}

/// The bytes of a buffer on the way to or from a cast: so few that the cast's own buffers are small too.
const STAGED_BYTES: usize = 2048;

/// How many elements may be cast at once.
#[inline]
fn staged_len(from: Datatype, to: Datatype) -> usize {
    STAGED_BYTES / (from.size() + to.size())
}

/// The operands' offsets at a turn of some loops, counted with the first loop innermost.
#[inline(always)]
fn offsets_at<const N: usize>(axes: &[crate::kernels::movement::Axis<N>], mut turn: usize) -> [usize; N] {
    let mut offsets = [0; N];
    for axis in axes {
        let index;
        (index, turn) = if turn < axis.len { (turn, 0) } else { (turn % axis.len, turn / axis.len) };
        offsets = std::array::from_fn(|operand| offsets[operand] + index * axis.strides[operand]);
    }
    offsets
}
