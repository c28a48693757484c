//! The elementwise kernels: their formulas by family, the loops that run them, and the tables that choose them.

pub mod bitwise;
pub mod by_value;
pub mod cast;
pub mod choice;
pub mod comparison;
pub mod complex;
pub mod division;
pub mod entry;
pub mod float;
pub mod fused;
pub mod integer;
mod one_divisor;
pub mod padding;
pub mod precise;
pub mod scalar_loop;
pub mod select;
pub mod staged;
pub mod steps;
pub mod streaming;
pub mod truncation;
pub mod vector_loop;
