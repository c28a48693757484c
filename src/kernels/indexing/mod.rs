//! Loops that follow indices, rank elements, count, and quantize with given scales.

pub mod affine;
pub mod bounds;
pub mod lookup;
pub mod progression;
pub mod ranking;
