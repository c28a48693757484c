//! Lanes that are as many on every instruction set, and the tree in which they merge: the upper half onto
//! the lower, until one lane is left.

use std::mem::MaybeUninit;

use super::fold::Fold;
use crate::kernels::simd::Vector;

/// In the row form, element `i` goes to lane `i % n` of this many bytes of lanes.
pub const LANES_BYTES: usize = 128;
/// The lanes of the longest vector.
pub const MAX_LANES: usize = 16;

/// Runs `body` for each index below a constant. A few are written out, so that what they index stays in registers.
macro_rules! for_each_index {
    ($count:expr, |$index:ident| $body:expr) => {
        if const { $count <= 8 } {
            for_each_index!($count, |$index| $body; 0 1 2 3 4 5 6 7)
        } else {
            for $index in 0..$count {
                $crate::kernels::steps::keep_rolled();
                $body;
            }
        }
    };
    ($count:expr, |$index:ident| $body:expr; $($value:literal)*) => {{$(
        if const { $value < $count } {
            // The call keeps the lint on indices out of the branches that are not taken.
            let $index: usize = std::convert::identity($value);
            $body;
        }
    )*}};
}
pub(super) use for_each_index;

/// Two totals in each lane. The first `COUNT` vectors are initialized, and no others are used.
pub struct VirtualLanes<V>([MaybeUninit<[V; 2]>; LANES_BYTES / size_of::<f32>()]);

impl<V: Vector> VirtualLanes<V> {
    pub const COUNT: usize = LANES_BYTES / size_of::<V>();

    #[inline(always)]
    pub fn uninit() -> Self {
        Self([const { MaybeUninit::uninit() }; _])
    }

    #[inline(always)]
    pub fn reset<F: Fold>(&mut self) {
        for_each_index!(Self::COUNT, |index| self.0[index].write([V::constant(F::IDENTITY); 2]));
    }

    /// # Safety
    /// Here and below: the lanes were reset, and the index is below `COUNT`.
    #[inline(always)]
    unsafe fn get(&self, index: usize) -> [V; 2] {
        // SAFETY: the caller's promise.
        unsafe { self.0[index].assume_init() }
    }

    #[inline(always)]
    pub unsafe fn take<F: Fold>(&mut self, index: usize, term: V) {
        // SAFETY: the caller's promise.
        let totals = F::take(unsafe { self.get(index) }, term);
        self.0[index].write(totals);
    }

    /// As `take`, for the indices from 0 on in turn. Registers cannot be indexed, so they rotate instead,
    /// which the tree does not notice: it pairs the same lanes after any rotation.
    #[inline(always)]
    pub unsafe fn take_next<F: Fold>(&mut self, index: usize, term: V) {
        // SAFETY: the caller's promise.
        unsafe {
            if const { V::LANES == 1 } {
                return self.take::<F>(index, term);
            }
            let taken = F::take(self.get(0), term);
            for_each_index!(Self::COUNT - 1, |index| self.0[index] = self.0[index + 1]);
            self.0[Self::COUNT - 1].write(taken);
        }
    }

    /// Merges the vectors into one.
    #[inline(always)]
    pub unsafe fn merged<F: Fold>(&mut self) -> [V; 2] {
        macro_rules! halve {
            ($($half:literal)*) => {$(
                if const { $half < Self::COUNT } {
                    for_each_index!($half, |index| {
                        // SAFETY: the caller's promise.
                        let (low, high) = unsafe { (self.get(index), self.get(index + $half)) };
                        self.0[index].write(F::join(low, high))
                    });
                }
            )*};
        }
        halve!(16 8 4 2 1);
        // SAFETY: the caller's promise.
        unsafe { self.get(0) }
    }
}

/// Merges the lanes of one vector.
#[inline(always)]
pub fn merge_lanes<F: Fold, V: Vector>(mut vector: V) -> f64 {
    for_each_index!(V::LANES.ilog2() as usize, |level| {
        vector = F::merge(vector, vector.swap_lanes(V::LANES >> (level + 1)))
    });
    vector.lanes()[0].into()
}

/// Merges the lanes of `LANES` vectors at once: lane `i` of the result is that of vector `i`.
///
/// # Safety
/// That many vectors are initialized.
#[inline(always)]
pub unsafe fn merge_lanes_of_each<F: Fold, V: Vector>(vectors: &[MaybeUninit<V>; MAX_LANES]) -> V {
    /// Row `n` is negative in the lanes whose index has bit `n`.
    const UPPER: [[f32; MAX_LANES]; 4] = {
        let (mut signs, mut index) = ([[1.0; _]; _], 0);
        while index < 4 * MAX_LANES {
            let (bit, lane) = (index / MAX_LANES, index % MAX_LANES);
            signs[bit][lane] = if lane >> bit & 1 == 1 { -1.0 } else { 1.0 };
            index += 1;
        }
        signs
    };
    let mut merged = [MaybeUninit::uninit(); MAX_LANES];
    macro_rules! halve {
        ($($half:literal)*) => {$(
            if const { $half < V::LANES } {
                // SAFETY: there is a sign for each lane.
                let is_upper = unsafe { V::load(UPPER[usize::ilog2($half) as usize].as_ptr()) }.is_negative();
                for_each_index!($half, |index| {
                    let from = if 2 * $half == V::LANES { vectors } else { &merged };
                    // SAFETY: the caller's promise, or the level before wrote them.
                    let (a, b) = unsafe { (from[index].assume_init(), from[index + $half].assume_init()) };
                    let (staying, crossing) = (V::select(is_upper, b, a), V::select(is_upper, a, b));
                    merged[index].write(F::merge(staying, crossing.swap_lanes($half)))
                });
            }
        )*};
    }
    halve!(8 4 2 1);
    // SAFETY: as above.
    unsafe { if V::LANES == 1 { vectors[0] } else { merged[0] }.assume_init() }
}
