//! Finds out whether indices lie within their bounds.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicI32, AtomicIsize, Ordering};

use crate::kernels::isa;
use crate::kernels::simd::{Compiled, Routine, Simd};
use crate::kernels::unaligned::Read;

/// A shorter run does not repay a call.
const MIN_VECTOR_LEN: usize = 24;

/// The datatypes of indices.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IndexType {
    Int32,
    Int64,
}

impl IndexType {
    #[inline(always)]
    pub fn size(self) -> usize {
        if self == Self::Int32 { 4 } else { 8 }
    }

    /// Another thread may be writing the index. The load is atomic, so that the value which is checked is the one
    /// which is used. Where 64 bits may tear, they are read as two halves, which still make some number.
    ///
    /// # Safety
    /// An index of this type is readable at `index`, and aligned.
    #[inline(always)]
    pub unsafe fn read(self, index: *const u8) -> i64 {
        // SAFETY: the caller's promise, and a relaxed load of at most a word works on read-only memory too.
        unsafe {
            let half = |half: usize| (*index.cast::<AtomicI32>().add(half)).load(Ordering::Relaxed);
            if self == Self::Int32 {
                half(0).into()
            } else if cfg!(target_pointer_width = "64") {
                (*index.cast::<AtomicIsize>()).load(Ordering::Relaxed) as i64
            } else {
                std::mem::transmute::<[i32; 2], i64>([half(0), half(1)])
            }
        }
    }
}

/// The least and the greatest index that are allowed. The least is not positive, and the greatest is at
/// least -1.
#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    pub least: i64,
    pub greatest: i64,
}

impl Bounds {
    #[inline(always)]
    pub fn excludes(self, index: i64) -> bool {
        (index < self.least) | (index > self.greatest)
    }

    /// Whether any of `len` indices that lie `stride` bytes apart is out of bounds. If the bounds span more
    /// than half the index type's range, it may say so in error.
    ///
    /// # Safety
    /// They are readable.
    #[inline(always)]
    pub unsafe fn excludes_any(self, kind: IndexType, indices: *const u8, stride: usize, len: usize) -> bool {
        static SCANS: [Compiled<(*const u8, usize), Bounds, bool>; 2] =
            [Compiled::new::<Scan<i32>>(), Compiled::new::<Scan<i64>>()];
        // SAFETY: the caller's promise.
        unsafe {
            if stride == kind.size() && len >= MIN_VECTOR_LEN {
                SCANS[kind as usize].get(isa())(&(indices, len), &self)
            } else {
                (0..len).any(|i| self.excludes(kind.read(indices.add(i * stride))))
            }
        }
    }
}

struct Scan<I>(PhantomData<I>);

macro_rules! scans {
    ($($I:ident),*) => {$(
        impl Routine for Scan<$I> {
            type Data = (*const u8, usize);
            type Params = Bounds;
            type Output = bool;

            #[inline(always)]
            unsafe fn run<S: Simd>(&(indices, len): &Self::Data, bounds: &Bounds) -> bool {
                let least = $I::try_from(bounds.least).unwrap_or($I::MIN);
                let greatest = $I::try_from(bounds.greatest).unwrap_or($I::MAX);
                let mut outside: $I = 0;
                for i in 0..len {
                    // SAFETY: `len` indices are readable.
                    let index = unsafe { indices.cast::<$I>().add(i).get() };
                    outside |= index.wrapping_sub(least) | greatest.wrapping_sub(index);
                }
                outside < 0
            }
        }
    )*};
}
scans!(i32, i64);
