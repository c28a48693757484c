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

/// Adds items in room that was reserved. Unlike `SmallVec::push`, it keeps its place in registers.
pub struct Appender<'a, A: Array> {
    items: &'a mut SmallVec<A>,
    start: *mut A::Item,
    len: usize,
    capacity: usize,
}

impl<'a, A: Array> Appender<'a, A> {
    #[inline(always)]
    pub fn new(items: &'a mut SmallVec<A>) -> Self {
        let mut appender =
            Self { start: std::ptr::null_mut(), len: items.len(), capacity: items.capacity(), items };
        appender.start = appender.items.as_mut_ptr();
        appender
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn push(&mut self, item: A::Item) {
        assert!(self.len < self.capacity);
        // SAFETY: the place is within the capacity, and holds no item.
        unsafe { self.start.add(self.len).write(item) };
        self.len += 1;
    }
}

impl<A: Array> Drop for Appender<'_, A> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: `push` has written every item up to there.
        unsafe { self.items.set_len(self.len) }
    }
}
