//! Holds the iteration engine and the movement kernels against plain enumeration, on seeded layouts.

mod copies;
mod fixture;
mod huge;
mod walks;
