//! SIMD behind one trait, so that a kernel is written once for every instruction set.
//!
//! Implement [`Routine`], loop with [`for_each_vector!`], and take the machine code from
//! [`Compiled`]. The test `a_routine_is_written_once` below is a whole example.
//!
//! Every operation gives the same bits on every instruction set, apart from which NaN comes out of
//! arithmetic: [`Vector::canonical`] settles that. The vector types are private, so they can only be
//! named as `S::F32` and `S::F64` inside a routine, where the processor is known to have them.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod lanes;
#[cfg(target_arch = "aarch64")]
mod neon;
mod pair;
mod partial;
mod portable;
mod routine;
mod vector;

use super::movement::CACHE_LINE;

pub use lanes::{Lanes, for_each_vector};
pub use pair::Pair;
pub use routine::{Compiled, Routine};
pub use vector::{Float, Mask, Stored, Vector, hidden};

pub const MAX_COLUMNS: usize = 8;

/// An instruction set.
pub trait Simd {
    type F32: Vector<Scalar = f32>;
    type F64: Vector<Scalar = f64>;
    /// Four lanes, for work whose order depends on their number.
    type F64x4: Vector<Scalar = f64>;
    /// As many registers as it takes to hide the latency of a long chain of operations.
    type Unrolled<V: Vector>: Vector<Scalar = V::Scalar>;
    /// Whether [`Vector::stream`] bypasses the cache.
    const STREAMS: bool = false;
    /// Whether a vector is a whole cache line. Even a cheap loop then has time to prefetch each line.
    const FILLS_LINE: bool = size_of::<Self::F32>() == CACHE_LINE;
    /// How many vectors the registers hold.
    const REGISTERS: usize;
    /// How many columns [`Simd::load_columns`] gives.
    const COLUMNS: usize = 4;
    /// Whether the registers are too few to hold those beside a loop's sums, so that they should go through memory.
    const STAGES_COLUMNS: bool = false;
    /// Whether a multiplication can take one lane of a vector, as if it were in every lane.
    const MULTIPLIES_BY_LANE: bool = false;

    /// The machine code of `R` for this instruction set.
    fn compiled<R: Routine>() -> unsafe fn(&R::Data, &R::Params) -> R::Output;

    /// Stores the bits of each lane, read as an `i32` and saturated to an `i8`, with `flip` xored in.
    ///
    /// # Safety
    /// As many bytes are writable as the vectors have lanes.
    unsafe fn store_bytes(vectors: [Self::F32; 4], flip: u8, to: *mut u8);

    /// Loads an int8 for each lane.
    ///
    /// # Safety
    /// They are readable.
    unsafe fn load_bytes(from: *const i8) -> Self::F32;

    /// Transposes: lane `i` of vector `j` gets the 32-bit word `j` from `offset` bytes into `rows[i]`.
    /// Only the first `COLUMNS` vectors count.
    ///
    /// # Safety
    /// There is a row for each lane, with `COLUMNS` readable words.
    unsafe fn load_columns(rows: *const *const u8, offset: usize) -> [Self::F32; MAX_COLUMNS];

    /// Loads floats for [`Simd::splat_lane`]: four with `MULTIPLIES_BY_LANE`, and otherwise one.
    ///
    /// # Safety
    /// They are readable.
    #[inline(always)]
    unsafe fn load_lanes(from: *const f32) -> Self::F32 {
        // SAFETY: the caller's promise.
        Self::F32::splat(unsafe { *from })
    }

    #[inline(always)]
    fn splat_lane(loaded: Self::F32, _lane: usize) -> Self::F32 {
        loaded
    }

    /// The two fp16 numbers in each lane's bits, the low one first. Only without `STAGES_COLUMNS`.
    fn split_f16(_words: Self::F32) -> [Self::F32; 2] {
        unreachable!()
    }

    /// As [`Simd::load_columns`], for numbers of 16 bits: vector `j` gets column `j`, and then column `j + COLUMNS`.
    /// Only with `STAGES_COLUMNS`.
    ///
    /// # Safety
    /// As for that.
    unsafe fn load_half_columns(_rows: *const *const u8, _offset: usize) -> [Self::F32; MAX_COLUMNS] {
        unreachable!()
    }

    /// Bit `i` is lane `i`.
    fn mask_bits(mask: <Self::F32 as Vector>::Mask) -> u32;

    /// Orders streamed stores before all later stores.
    #[inline(always)]
    fn fence() {}
}

#[cfg(test)]
mod tests {
    use std::marker::PhantomData;

    use super::*;
    use crate::kernels::Isa;
    use crate::kernels::number::F16;

    /// Multiplies in place, and returns the sum of the products.
    struct Scale<T>(PhantomData<T>);

    impl<T: Stored> Routine for Scale<T> {
        type Data = (*mut u8, usize);
        type Params = f64;
        type Output = f64;

        #[inline(always)]
        unsafe fn run<S: Simd>(&(data, len): &Self::Data, &factor: &f64) -> f64 {
            let factor = Pair::<T::Vector<S>>::constant(factor);
            let mut sums = Pair::constant(0.0);
            for_each_vector!(Pair<T::Vector<S>>, len, |lanes| {
                // SAFETY: `data` holds `len` elements.
                let product = unsafe { lanes.load::<T>(data) } * factor;
                // SAFETY: as above.
                unsafe { lanes.store::<T>(data, product) };
                sums = sums + product;
            });
            sums.lanes().iter().map(|&sum| sum.into()).sum()
        }
    }

    #[test]
    fn a_routine_is_written_once() {
        for isa in Isa::available() {
            for len in 0..70 {
                let mut data = [F16::from_f32(1.5); 70];
                let scale = Compiled::new::<Scale<F16>>().get(isa);
                // SAFETY: the instruction set is available, and `data` is long enough.
                let sum = unsafe { scale(&(data.as_mut_ptr().cast(), len), &2.0) };
                assert_eq!(sum, 3.0 * len as f64);
                for (i, element) in data.iter().enumerate() {
                    assert_eq!(element.to_f32(), if i < len { 3.0 } else { 1.5 });
                }
            }
        }
    }
}
