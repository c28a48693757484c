//! Strided arrays in; tiles of rows out.
//!
//! A row is the elements along some axes, at one index of the others. An operator gets a [`Batch`] of rows
//! at a time, and makes passes over it. A pass goes tile by tile, through a buffer where an operand is not
//! contiguous or has another datatype.
//!
//! The form of the tiles and their length decide the order of a sum, and depend on x alone. The number of
//! rows in a batch, and what a pool's threads each take, change no bit.

mod batch;
mod batching;
mod nest;
mod worker;

pub use batch::Batch;
pub use batching::Needs;
pub use nest::Rows;
pub use worker::Origin;
