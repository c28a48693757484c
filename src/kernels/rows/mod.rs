//! The loops of reductions, cumulative sums, softmax and the norms.
//!
//! A loop takes a [`Tile`]: a stretch of each of several rows. docs/reductions.md gives the order of
//! the sums, which is the same on every instruction set.

mod affine;
mod floats;
mod fold;
mod part;
mod plain;
mod scan;
mod table;
mod tile;

pub use affine::{AFFINE, SCALING};
pub use floats::{
    DEVIATIONS, EXPONENTIALS, MAXIMUM, PRODUCT, SQUARES, SUM, WIDE_DEVIATIONS, exponential_boost,
};
pub use plain::{COMPLEX_PRODUCT, FIND_BITS, FIND_FLOAT, INTEGER_PRODUCT, KEY_MAXIMUM, integer_sum};
pub use scan::{INTEGER_SCAN, SCAN};
pub use table::Table;
pub use tile::{Form, Key, Lines, Loop, MAX_TILE_BYTES, TABLE_PADDING, Tile};
