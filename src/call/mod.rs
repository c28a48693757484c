//! Operators called one at a time, on the caller's arrays, on tensors or on lists of them.

mod arrays;
mod checked;
mod flat;
pub mod lists;
pub mod quantize;
mod resize_axis;
mod resizes;
mod snapshot;
mod tensors;

pub use arrays::{Describe, Loan, infer, run};
pub use resize_axis::resize_axis;
pub use tensors::{Options, Sizing, apply, apply_elementwise};
