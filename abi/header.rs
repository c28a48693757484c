//! What cbindgen reads to write include/tensorcore.h. It is not compiled.

#[path = "../src/abi/mod.rs"]
mod abi;

#[path = "../src/ffi/mod.rs"]
mod ffi;
