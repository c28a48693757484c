//! The planner's sorting. Each type of item and of key would add several KB of std's sort to the library,
//! so all that is sorted is an integer.

use super::MAX_BUFFERS;
use crate::fallible::{OutOfMemory, try_collect};

const INDEX_BITS: u32 = MAX_BUFFERS.ilog2();

/// The items' indices in the order of their keys, of which the low 104 bits count. Equal keys keep their order.
pub fn indices_by_key<T, Key: Fn(&T) -> u128>(
    items: &[T],
    key: Key,
) -> Result<impl ExactSizeIterator<Item = usize> + use<T, Key>, OutOfMemory> {
    let mut keys = try_collect(items.iter().zip(0..).map(|(item, index)| key(item) << INDEX_BITS | index))?;
    keys.sort_unstable();
    Ok(keys.into_iter().map(|key| key as usize % MAX_BUFFERS))
}

pub fn sorted_by_key<T: Copy>(items: &[T], key: impl Fn(&T) -> u128) -> Result<Vec<T>, OutOfMemory> {
    try_collect(indices_by_key(items, key)?.map(|index| items[index]))
}

/// A key that orders by `first`, and then by `second`.
pub fn pair(first: impl Into<u128>, second: u32) -> u128 {
    first.into() << u32::BITS | u128::from(second)
}
