//! Shapes and layouts as plain values: no handle, no heap and no `unsafe`.
//!
//! Each can be made only by a constructor that checks its invariants, so no later step checks them again.
#![forbid(unsafe_code)]

mod borrowed;
mod dims;
mod extent;
mod format;
mod layout;
pub mod rules;
#[cfg(test)]
mod tests;
mod views;

pub use borrowed::{LayoutRef, ShapeRef};
pub use dims::{MAX_DIMS, Shape, check_rank, resolve_axis};
pub use extent::Extent;
pub use format::{DimOrder, MemoryFormat};
pub use layout::{Layout, Strides};
