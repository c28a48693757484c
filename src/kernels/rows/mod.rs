//! The loops of reductions, cumulative sums, softmax and the norms.
//!
//! A loop takes a [`Tile`]: a stretch of each of several rows. docs/operators.md gives the order of
//! the sums, which is the same on every instruction set.

mod affine;
mod find;
mod floats;
mod fold;
mod lanes;
mod moments;
mod packing;
mod part;
mod plain;
mod scan;
mod softmax;
mod table;
mod tile;

pub use affine::{AFFINE, SCALING};
pub use find::{FIND_BITS, FIND_FLOAT};
pub use floats::{
    EXPONENTIALS, FP16_MAXIMUM, HALF_SUM, LARGEST, MAXIMUM, PRODUCT, SHRINKAGE, SHRUNK_SUM, SUM,
};
pub use moments::{CENTRED, Method, UNCENTRED, WIDE};
pub use plain::{COMPLEX_PRODUCT, INTEGER_PRODUCT, KEY_MAXIMUM, SCALED_PRODUCT, integer_sum, unscaled};
pub use scan::{INTEGER_SCAN, SCAN};
pub use softmax::Shifted;
pub use table::{Table, canonical};
pub(super) use tile::both_forms;
pub use tile::{CACHED_BYTES, Form, Key, Lines, Loop, MAX_TILE_BYTES, NARROWED_BYTES, TABLE_PADDING, Tile};
