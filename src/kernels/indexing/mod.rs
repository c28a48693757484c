//! Loops that follow indices, rank elements, count, and quantize with given scales.

pub mod affine;
mod affine_bytes;
pub mod bounds;
pub mod counting;
pub mod keys;
pub mod lookup;
pub mod progression;
pub mod ranking;
