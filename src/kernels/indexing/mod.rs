//! Loops that follow indices, rank elements and count.

pub mod bounds;
pub mod counting;
pub mod keys;
pub mod lookup;
pub mod progression;
pub mod ranking;
