//! Loops over raw memory.

pub mod attention;
mod caches;
mod elementwise;
mod isa;
mod kernel;
pub mod lookup;
mod math;
pub mod movement;
pub mod number;
pub mod quantize;
pub mod rows;
pub mod simd;
pub mod training;
mod unaligned;

pub use crate::abi::QuantizationParams;
pub use caches::{LEAST_CACHE_SIZE, cache_size};
pub use elementwise::select::{binary, binary_scalar, cast, choose, copy_bytes, unary};
use elementwise::steps;
pub use elementwise::{by_value, fused};
pub use isa::{Isa, isa};
pub use kernel::{Arguments, Kernel, KernelFacts, MAX_INPUTS, Params, Run};
