//! The loops that every operator shares. They turn strided operands into contiguous runs for kernels.
//!
//! They know nothing of tensors, never allocate and never fail. docs/architecture.md says how they
//! pick a path.
//!
//! # The operands' contract
//! Every `unsafe fn` here asks the same of its caller:
//! 1. There are at most 16 dims, none negative, and an operand has a non-negative stride for each.
//! 2. An operand's memory is valid from its first element to its last. It need not be aligned.
//! 3. An operand that is written does not overlap itself, except in `fill`.
//! 4. An operand that is written shares no element with another, or coincides with it: the same
//!    address, strides and element size.
//!
//! In return they read nothing outside that span, and write nothing but elements.

mod arrays;
pub mod attention;
mod copy;
mod elementwise;
mod flat;
pub mod indexing;
mod join;
mod lookahead;
mod moves;
mod nest;
pub mod rows;
mod split;
mod stack;
mod stage;
mod tiling;
mod walk;

pub use copy::{Transfer, broadcast_in_place, copy, fill};
pub use elementwise::{Elementwise, cheap_len};
pub use flat::{copy_flat, fill_flat, run_flat};
pub use join::join;
pub use nest::{Operand, members};
pub use split::{is_small, spread};
pub use walk::{Access, MAX_OPERANDS, Role, Span, Walk, WalkOptions};
