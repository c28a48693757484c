//! Attention on arrays: batch entries, tiles of rows, and the threads that take them.

mod arrays;
mod schedule;

pub use arrays::{Arrays, Cache, find_bad_index};
pub use schedule::Schedule;
