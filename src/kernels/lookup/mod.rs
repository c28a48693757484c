//! Loops that follow indices, rank elements and count.

pub mod bounds;
pub mod counting;
pub mod half_rows;
pub mod keys;
pub mod moves;
pub mod progression;
pub mod ranking;
