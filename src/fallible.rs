//! Heap allocation that reports failure instead of aborting.

use std::alloc::Layout;

pub use triomphe::Arc;

/// An allocation of `size` bytes failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("could not allocate {size} bytes")]
pub struct OutOfMemory {
    pub size: usize,
}

impl OutOfMemory {
    fn of<T>(count: usize) -> Self {
        Self { size: count.saturating_mul(size_of::<T>()) }
    }
}

pub fn try_arc<T>(value: T) -> Result<Arc<T>, OutOfMemory> {
    Arc::try_new(value).map_err(|_| OutOfMemory::of::<T>(1))
}

pub fn try_box<T>(value: T) -> Result<Box<T>, OutOfMemory> {
    const { assert!(size_of::<T>() > 0) };
    // SAFETY: the layout is not empty, by the assertion above.
    let memory = unsafe { std::alloc::alloc(Layout::new::<T>()) }.cast::<T>();
    if memory.is_null() {
        return Err(OutOfMemory::of::<T>(1));
    }
    // SAFETY: `memory` is a fresh block of `T`'s layout from the global allocator, as `Box` requires.
    unsafe {
        memory.write(value);
        Ok(Box::from_raw(memory))
    }
}

/// An empty vector with room for `capacity` items.
pub fn try_with_capacity<T>(capacity: usize) -> Result<Vec<T>, OutOfMemory> {
    let mut items = Vec::new();
    items.try_reserve_exact(capacity).map_err(|_| OutOfMemory::of::<T>(capacity))?;
    Ok(items)
}

pub fn try_filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>, OutOfMemory> {
    try_collect(std::iter::repeat_n(value, len))
}

pub fn try_collect<T>(source: impl IntoIterator<Item = T>) -> Result<Vec<T>, OutOfMemory> {
    let source = source.into_iter();
    let mut items = try_with_capacity(source.size_hint().0)?;
    for item in source {
        items.try_push(item)?;
    }
    Ok(items)
}

pub trait TryGrow<T> {
    /// Makes room for `additional` more items, so that pushing them cannot fail.
    fn try_make_room(&mut self, additional: usize) -> Result<(), OutOfMemory>;
    fn try_push(&mut self, item: T) -> Result<(), OutOfMemory>;
}

impl<T> TryGrow<T> for Vec<T> {
    #[inline]
    fn try_make_room(&mut self, additional: usize) -> Result<(), OutOfMemory> {
        self.try_reserve(additional).map_err(|_| OutOfMemory::of::<T>(self.len().saturating_add(additional)))
    }

    #[inline]
    fn try_push(&mut self, item: T) -> Result<(), OutOfMemory> {
        self.try_make_room(1)?;
        self.push(item);
        Ok(())
    }
}

/// Makes room for `additional` more items of an array that stays on the stack while it is short.
#[inline]
pub fn reserve<A: smallvec::Array>(
    items: &mut smallvec::SmallVec<A>,
    additional: usize,
) -> Result<(), OutOfMemory> {
    if items.capacity() - items.len() >= additional {
        return Ok(());
    }
    let result =
        if items.is_empty() { items.try_reserve_exact(additional) } else { items.try_reserve(additional) };
    result.map_err(|_| OutOfMemory { size: additional.saturating_mul(size_of::<A::Item>()) })
}
