//! The iteration engine: turns strided operands into contiguous runs for kernels.
//!
//! It knows nothing of tensors, never allocates and never fails. docs/iteration.md says how it
//! picks a path.
//!
//! # The operands' contract
//! Every `unsafe fn` here asks the same of its caller:
//! 1. There are at most 16 dims, none negative, and an operand has a non-negative stride for each.
//! 2. An operand's memory is valid from its first element to its last. It need not be aligned.
//! 3. An operand that is written does not overlap itself, except in `fill`.
//! 4. An operand that is written shares no element with another, or coincides with it: the same
//!    address, strides and element size.
//!
//! In return the engine reads nothing outside that span, and writes nothing but elements.

mod arrays;
mod buffer;
mod copy;
mod elementwise;
mod fill;
mod flat;
pub mod indexing;
mod join;
mod lookahead;
mod moves;
mod nest;
pub mod rows;
mod sequence;
mod split;
mod stack;
mod staging;
mod tiling;
mod walk;

pub use copy::{Transfer, copy};
pub use elementwise::{Elementwise, apply};
pub use fill::fill;
pub use flat::{copy_flat, fill_flat, run_flat};
pub use join::{MAX_PARTS, try_join};
pub use nest::{Operand, members};
pub use sequence::Sequence;
pub use split::spread;
pub use walk::{Access, Role, Span, Walk, WalkOptions};
