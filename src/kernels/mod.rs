//! Loops over raw memory.

mod kernel;

pub use kernel::{Kernel, MAX_INPUTS, Params, Run};
mod arithmetic;
mod cast;
mod isa;
pub mod movement;
pub mod number;
mod scalar_loop;
mod select;
pub mod simd;

pub use isa::{Isa, isa};
pub use select::{binary, binary_scalar, cast, unary};
