//! Loops over raw memory.

mod bitwise;
mod caches;
mod cast;
mod choice;
mod comparison;
mod complex;
mod division;
mod entry;
mod float;
pub mod fused;
pub mod indexing;
mod integer;
mod isa;
mod kernel;
mod math;
pub mod movement;
pub mod number;
mod padding;
mod precise;
mod quantization;
pub mod rows;
mod scalar_loop;
mod select;
pub mod simd;
mod staged;
mod steps;
mod streaming;
pub mod training;
mod truncation;
mod unaligned;
mod vector_loop;

pub use caches::{LEAST_CACHE_SIZE, cache_size};
pub use isa::{Isa, isa};
pub use kernel::{Arguments, Kernel, MAX_INPUTS, Params, Run};
pub use quantization::{QuantizationParams, Quantizer, Range};
pub use select::{binary, binary_scalar, cast, choose, copy_bytes, unary};
