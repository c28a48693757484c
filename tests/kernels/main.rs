//! The kernels against plain references, on every instruction set that this machine has.

mod accuracy;
mod cases;
mod guarded;
mod operators;
mod quantization;
mod real;
mod reference;
mod tester;
mod value;
