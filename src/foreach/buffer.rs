//! Arrays that stay on the stack while they are short.

use smallvec::{Array, SmallVec};

use crate::fallible::OutOfMemory;

/// Makes room for `additional` more items, so that adding them cannot fail.
#[inline]
pub fn reserve<A: Array>(items: &mut SmallVec<A>, additional: usize) -> Result<(), OutOfMemory> {
    if items.capacity() - items.len() >= additional {
        return Ok(());
    }
    let result =
        if items.is_empty() { items.try_reserve_exact(additional) } else { items.try_reserve(additional) };
    result.map_err(|_| OutOfMemory { size: additional.saturating_mul(size_of::<A::Item>()) })
}
