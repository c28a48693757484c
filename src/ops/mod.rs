//! Operators on tensors: validate, size the output, and hand the work to the engine.

pub mod call;
mod elementwise;
mod flat;
pub mod output;
pub mod overlap;
pub mod quantize;
mod quantize_rows;
mod resize_axis;

pub use crate::operators::select;
pub use crate::operators::work::{Work, takes_scale_factor, with_scale_factor};
pub use elementwise::{Options, binary, binary_scalar, copy, fill, full_like, unary};
pub use resize_axis::resize_axis;
