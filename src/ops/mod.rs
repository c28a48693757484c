//! Operators called one at a time, on the caller's arrays or on tensors.

mod arrays;
mod elementwise;
mod error;
mod flat;
pub mod output;
pub mod quantize;
mod quantize_rows;
mod resize_axis;
mod temporaries;
mod tensors;

pub use arrays::{Describe, Loan, infer, run, try_run_flat};
pub use elementwise::{binary, binary_scalar, copy, fill, full_like, unary};
pub use error::OperandError;
pub use resize_axis::resize_axis;
pub use temporaries::Snapshot;
pub use tensors::{Options, apply};
