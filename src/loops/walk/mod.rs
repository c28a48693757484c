//! The general iteration: any operands in, contiguous runs out.

mod plan;
mod run;

use super::nest::Operand;
use super::tiling::Tiling;
use crate::datatype::Datatype;
use crate::kernels::movement::Axes;

/// The most operands of a walk.
pub const MAX_OPERANDS: usize = 8;
/// Rows with fewer elements than this together do not repay a call of the body.
const MIN_PLANE_LEN: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// The body writes every element of a span, and reads none before writing it.
    Write,
    ReadWrite,
}

/// An operand of a walk, and how the body wants it.
#[derive(Debug, Clone, Copy)]
pub struct Role<'a> {
    pub operand: Operand<'a>,
    /// The datatype that the body sees; the walk casts to and from it.
    pub presented: Datatype,
    pub access: Access,
}

/// What the body of a walk takes, and what it costs.
#[derive(Debug, Clone, Copy)]
pub struct WalkOptions {
    /// Its time for an element, in the units of `Kernel::cost`.
    pub cost: usize,
    /// Its time to start a run, in calls of a plain kernel.
    pub starts: usize,
    /// Set for a body that loops over rows itself. Rows of this many elements or more, or of only one,
    /// then cost next to nothing to start.
    pub cheap_len: Option<usize>,
    /// What such a start costs all the same, in starts of a plain kernel's row.
    pub row_starts: usize,
    /// The longest span that it takes.
    pub max_len: usize,
    /// How many read-only operands of a span may be one repeated element, in rows of at least which length.
    pub max_repeated: usize,
    pub min_repeated_len: usize,
}

impl Default for WalkOptions {
    fn default() -> Self {
        Self {
            cost: 1,
            starts: 1,
            cheap_len: None,
            row_starts: 1,
            max_len: usize::MAX,
            max_repeated: 0,
            min_repeated_len: 0,
        }
    }
}

/// Consecutive elements of each operand, in its presented datatype. `len` is never zero.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub len: usize,
    /// In the order of the roles; any further pointers mean nothing.
    pub data: [*mut u8; MAX_OPERANDS],
    /// Bit `i` says that operand `i` is one element, to be used `len` times.
    pub repeated: u32,
    /// The hint of `Run::stream`, for the operands that are only written.
    pub stream: bool,
}

/// A plan for visiting every element of some operands once, in no particular order.
#[derive(Debug, Clone)]
pub struct Walk {
    axes: Axes<MAX_OPERANDS>,
    count: usize,
    /// A walk that needs no buffers, and whose runs are rows, has no tiles.
    tiling: Tiling,
    stored: [Datatype; MAX_OPERANDS],
    presented: [Datatype; MAX_OPERANDS],
    /// A run covers a tile along this many loops. With none, it is a single element.
    run_axes: usize,
    max_len: usize,
    cost: usize,
    /// Where each operand's buffer starts in the scratch, where the relay of a `Stage` does, and where that ends.
    buffers: [u16; MAX_OPERANDS + 2],
    // Sets of operands, a bit for each.
    read: u32,
    written: u32,
    repeated: u32,
    /// Not contiguous along a run. These, and those that are cast, pass through a buffer a tile at a time.
    moved: u32,
    cast: u32,
    stream: bool,
}
