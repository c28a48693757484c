//! Shapes, storage, operators and memory planning for C and C++ tensor runtimes.
//!
//! The product is the C interface in `ffi`; the Rust items are public for the project's own tests
//! and carry no promise. Each module uses only those listed before it.

pub mod abi;

mod platform;

pub mod fallible;

mod sync;

pub mod datatype;

pub mod planner;

pub mod log;

pub mod error;

pub mod shape;

pub mod array;

pub mod handle;

pub mod storage;

pub mod tensor;

pub mod dlpack;

pub mod threadpool;

// Without an instruction set of their own, targets leave the helpers of SIMD unused.
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(dead_code, unused_imports))]
pub mod kernels;

pub mod loops;

pub mod operators;

pub mod call;

pub mod graph;

pub mod ffi;
