//! Holds the iteration engine and the movement kernels against plain enumeration, on seeded layouts.

#[path = "../common/mod.rs"]
mod common;
mod copies;
mod fixture;
mod huge;
mod walks;
