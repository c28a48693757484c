//! The vectors of a line, the last of which may be partial, and the way from and to a table's fp64.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::CACHED_BYTES;
use super::lanes::{MAX_LANES, for_each_index};
use crate::kernels::movement::prefetch_lines;
use crate::kernels::simd::{Float, Simd, Stored, Vector};

/// As many lines as the column form visits before it moves on to the next columns.
pub const GROUP_LINES: usize = 16;

/// Fetches `bytes` of the rows that come a batch after these. A pass that computes or writes does so for
/// the first pass of the next batch, which would otherwise only wait.
#[inline(always)]
pub fn prefetch_ahead(line: *const u8, offset: usize, bytes: usize) {
    prefetch_lines(line, offset + CACHED_BYTES, bytes);
}

/// Replaces the lanes from `count` on.
#[inline(always)]
fn padded<V: Vector>(vector: V, count: usize, padding: f64) -> V {
    /// From index `MAX_LANES - count` on, the first `count` are negative.
    static SIGNS: [f32; 2 * MAX_LANES] = {
        let (mut signs, mut index) = ([1.0; _], 0);
        while index < MAX_LANES {
            signs[index] = -1.0;
            index += 1;
        }
        signs
    };
    assert!(V::LANES <= MAX_LANES);
    // SAFETY: there is a sign for each lane.
    let signs = unsafe { V::load(SIGNS.as_ptr().add(MAX_LANES - count.min(V::LANES))) };
    V::select(signs.is_negative(), vector, V::constant(padding))
}

/// The `count` elements of a line from `start`: a whole vector if `WHOLE`, and otherwise perhaps fewer.
#[derive(Clone, Copy)]
pub struct Part<V, const WHOLE: bool> {
    pub start: usize,
    count: usize,
    vector: PhantomData<V>,
}

impl<V: Vector, const WHOLE: bool> Part<V, WHOLE> {
    /// In a line of `len` elements.
    #[inline(always)]
    pub fn new(start: usize, len: usize) -> Self {
        Self { start, count: if WHOLE { V::LANES } else { V::LANES.min(len - start) }, vector: PhantomData }
    }

    #[inline(always)]
    fn is_whole(self) -> bool {
        WHOLE || self.count == V::LANES
    }

    #[inline(always)]
    pub fn padded(self, vector: V, padding: f64) -> V {
        if self.is_whole() { vector } else { padded(vector, self.count, padding) }
    }

    /// The lanes past the end of the line are zero.
    ///
    /// # Safety
    /// The line is readable.
    #[inline(always)]
    pub unsafe fn load<T: Stored>(self, line: *const u8) -> V {
        // SAFETY: the caller's promise.
        unsafe {
            let from = line.cast::<T>().add(self.start);
            if self.is_whole() { V::load(from) } else { V::load_part(from, self.count) }
        }
    }

    /// # Safety
    /// The line is writable.
    #[inline(always)]
    pub unsafe fn store<T: Stored>(self, line: *mut u8, vector: V) {
        // SAFETY: the caller's promise.
        unsafe {
            let to = line.cast::<T>().add(self.start);
            if self.is_whole() { vector.store(to) } else { vector.store_part(to, self.count) }
        }
    }

    /// These rows of a table's field, rounded to the lanes' type. The lanes past the last row are zero.
    ///
    /// # Safety
    /// The field is padded.
    #[inline(always)]
    pub unsafe fn load_field<S: Simd>(self, field: *const f64) -> V {
        let mut lanes = MaybeUninit::<V>::uninit();
        // SAFETY: the caller's promise, and every lane is written.
        unsafe {
            for_each_index!(V::LANES / S::F64::LANES, |index| {
                let lane = index * S::F64::LANES;
                let values = S::F64::load(field.add(self.start + lane));
                values.store(lanes.as_mut_ptr().cast::<V::Scalar>().add(lane))
            });
            self.padded(lanes.assume_init(), 0.0)
        }
    }
}

/// A row's value in every lane.
///
/// # Safety
/// It is readable.
#[inline(always)]
pub unsafe fn splat_value<V: Vector>(value: *const f64) -> V {
    // SAFETY: the caller's promise.
    V::splat(Float::from_f64(unsafe { *value }))
}

/// `for_each_part!(S, V, len, |part| body)` runs `body` on the parts of a line: unrolled vectors of `V`
/// while they last, and then single ones. `V => U` names the unrolled type.
macro_rules! for_each_part {
    ($S:ident, $V:ty, $len:expr, |$part:ident| $body:expr) => {
        for_each_part!($S, $V => $S::Unrolled<$V>, $len, |$part| $body)
    };
    ($S:ident, $V:ty => $Unrolled:ty, $len:expr, |$part:ident| $body:expr) => {{
        let (len, mut start) = ($len, 0);
        while len - start >= <$Unrolled>::LANES {
            $crate::kernels::steps::keep_portable_rolled::<$S>();
            let $part = Part::<$Unrolled, true>::new(start, len);
            $body;
            start += <$Unrolled>::LANES;
        }
        while const { <$V>::LANES > 1 } && start < len {
            let $part = Part::<$V, false>::new(start, len);
            $body;
            start += <$V>::LANES;
        }
    }};
}
pub(super) use for_each_part;
