//! Walking over several arrays a vector at a time.

use std::marker::PhantomData;

use super::{Stored, Vector};

/// The elements from `start` that one vector covers: a whole vector, or `count` at the end.
#[derive(Clone, Copy)]
pub struct Lanes<V, const WHOLE: bool> {
    pub start: usize,
    pub count: usize,
    vector: PhantomData<V>,
}

impl<V: Vector, const WHOLE: bool> Lanes<V, WHOLE> {
    #[inline(always)]
    pub fn new(start: usize, count: usize) -> Self {
        Self { start, count, vector: PhantomData }
    }

    /// These elements of an array of `T`. Lanes past its end are zero.
    ///
    /// # Safety
    /// They are readable.
    #[inline(always)]
    pub unsafe fn load<T: Stored>(self, array: *const u8) -> V {
        // SAFETY: the caller's promise.
        unsafe {
            let from = array.cast::<T>().add(self.start);
            if WHOLE { V::load(from) } else { V::load_part(from, self.count) }
        }
    }

    /// Writes these elements of an array of `T`.
    ///
    /// # Safety
    /// They are writable.
    #[inline(always)]
    pub unsafe fn store<T: Stored>(self, array: *mut u8, vector: V) {
        // SAFETY: the caller's promise.
        unsafe {
            let to = array.cast::<T>().add(self.start);
            if WHOLE { vector.store(to) } else { vector.store_part(to, self.count) }
        }
    }
}

/// `for_each_vector!(V, len, |lanes| body)` runs `body` with the [`Lanes`] of each vector of type `V`
/// in `0..len`, in order. The last may be partial, and is computed by the same code.
#[doc(hidden)]
#[macro_export]
macro_rules! for_each_vector_impl {
    ($V:ty, $len:expr, |$lanes:ident| $body:expr) => {{
        let (len, width) = ($len, <$V as $crate::kernels::simd::Vector>::LANES);
        let mut start = 0;
        while len - start >= width {
            let $lanes = $crate::kernels::simd::Lanes::<$V, true>::new(start, width);
            $body;
            start += width;
        }
        if start < len {
            let $lanes = $crate::kernels::simd::Lanes::<$V, false>::new(start, len - start);
            $body;
        }
    }};
}
#[doc(inline)]
pub use for_each_vector_impl as for_each_vector;
