//! Operators called one at a time, on the caller's arrays, on tensors or on lists of them.

mod arrays;
mod call;
mod elementwise;
mod flat;
mod flat_rows;
pub mod lists;
pub mod output;
pub mod quantize;
mod quantize_rows;
mod quick;
mod resize_axis;
mod temporaries;
mod tensors;

pub use arrays::{Describe, Loan, infer, run};
pub use elementwise::{binary, binary_scalar, copy, fill, full_like, unary};
pub use flat::try_flat_binary;
pub use resize_axis::resize_axis;
pub use temporaries::Snapshot;
pub use tensors::{Options, apply};
