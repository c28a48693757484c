//! Operators over lists of tensors.
//!
//! The tensors at one position of the lists are an *entry*. A call first reads its lists into a
//! `Table` of pinned addresses, or finds one in a `Plan`. It then checks its `Operation` against
//! every entry, and only then runs it.

mod arrays;
mod call;
mod custom;
mod elementwise;
mod gradients;
mod list;
mod norm;
mod operation;
mod optimizers;
mod overlap;
mod plain;
mod plan;
mod reading;
mod restrictions;
mod table;
mod view;

pub use call::Source;
pub use custom::{Chunk, run_custom};
pub use elementwise::{Scalars, binary, binary_scalar, copy, fill, scaled, unary};
pub use gradients::{clip_norm, norm, unscale};
pub use list::{List, ListName, MAX_LISTS, check_length};
pub use optimizers::{Adam, Optimizer, Sgd, step};
pub use plan::{Plan, SharedPlan};
pub use restrictions::{can_use_fast_route, check};
