//! Loops over raw memory.

mod kernel;

pub use kernel::{Kernel, MAX_INPUTS, Params, Run};
