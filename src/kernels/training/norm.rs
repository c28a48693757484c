//! The sums and maxima behind norms, in fp64.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::Elements;
pub use crate::abi::Norm;
use crate::datatype::Datatype;
use crate::kernels::Isa;
use crate::kernels::elementwise::entry::with_float;
use crate::kernels::simd::{Compiled, Routine, Simd, Stored, Vector};
use crate::kernels::steps::keep_portable_rolled;

/// Reduces readable elements to the sum of their magnitudes, the sum of their squares or the largest
/// magnitude. An fp64 element is multiplied by the second argument before it is squared.
pub type NormKernel = unsafe fn(&Elements, &f64) -> f64;

/// Element `i` goes to total `i % NUM_TOTALS` whatever a vector holds, so every instruction set adds
/// in the same order.
const NUM_TOTALS: usize = 16;

/// Fewer elements are read in order, which lets the processor prefetch the tensor after them.
const MIN_HALVED_LEN: usize = 4096;

struct Reduce<T, const NORM: u32>(PhantomData<T>);

impl<T: Stored, const NORM: u32> Reduce<T, NORM> {
    #[inline(always)]
    fn combine<V: Vector>(total: V, term: V) -> V {
        if NORM == Norm::Infinity as u32 {
            V::select(term.unordered(term), term, term.max(total))
        } else {
            total + term
        }
    }

    /// # Safety
    /// `NUM_TOTALS` elements are readable.
    #[inline(always)]
    unsafe fn take<S: Simd>(totals: &mut [S::F64; NUM_TOTALS], elements: *const T, scale: S::F64) {
        let is_half = T::IS_F16 || T::IS_BF16;
        let mut widened = [0f32; NUM_TOTALS];
        // SAFETY: the caller's promise, and the lanes of any vector divide `NUM_TOTALS`.
        unsafe {
            for vector in 0..if is_half { NUM_TOTALS / S::F32::LANES } else { 0 } {
                let start = vector * S::F32::LANES;
                S::F32::load(elements.add(start)).store(widened.as_mut_ptr().add(start));
                keep_portable_rolled::<S>();
            }
            #[expect(clippy::needless_range_loop, reason = "adapters may keep vector code from inlining")]
            for vector in 0..NUM_TOTALS / S::F64::LANES {
                let start = vector * S::F64::LANES;
                let x = if is_half {
                    S::F64::load(widened.as_ptr().add(start))
                } else {
                    S::F64::load(elements.add(start))
                };
                let scaled = if size_of::<T>() == size_of::<f64>() { x * scale } else { x };
                let term = if NORM == Norm::Two as u32 { scaled * scaled } else { x.abs() };
                totals[vector] = Self::combine(totals[vector], term);
                keep_portable_rolled::<S>();
            }
        }
    }
}

impl<T: Stored, const NORM: u32> Routine for Reduce<T, NORM> {
    type Data = Elements;
    type Params = f64;
    type Output = f64;

    #[inline(always)]
    unsafe fn run<S: Simd>(&(data, len): &Elements, &scale: &f64) -> f64 {
        let (data, scale) = (data.cast::<T>(), S::F64::constant(scale));
        let mut totals = [S::F64::constant(0.0); NUM_TOTALS];
        let whole = len - len % NUM_TOTALS;
        // SAFETY: `data` holds `len` elements, and zero bits are a zero in every float type.
        unsafe {
            // Taking from the two halves of a long run in turn keeps more reads from memory under way.
            let num_groups = whole / NUM_TOTALS;
            let (gap, step) = if len < MIN_HALVED_LEN { (1, 2) } else { (num_groups.div_ceil(2), 1) };
            let (mut group, mut other) = (data, data.wrapping_add(gap * NUM_TOTALS));
            for _ in 0..num_groups {
                Self::take::<S>(&mut totals, group, scale);
                (group, other) = (other, group.wrapping_add(step * NUM_TOTALS));
            }
            if whole < len {
                let mut padded = MaybeUninit::<[T; NUM_TOTALS]>::zeroed();
                let padded = padded.as_mut_ptr().cast::<T>();
                padded.cast::<u8>().copy_from(data.add(whole).cast(), (len - whole) * size_of::<T>());
                Self::take::<S>(&mut totals, padded, scale);
            }
        }
        // Folding the upper half onto the lower, again and again, is the same tree at any width.
        let mut count = NUM_TOTALS / S::F64::LANES;
        while count > 1 {
            count /= 2;
            for vector in 0..count {
                totals[vector] = Self::combine(totals[vector], totals[vector + count]);
                keep_portable_rolled::<S>();
            }
        }
        let (mut last, mut count) = (totals[0], S::F64::LANES);
        let lanes = last.lanes_mut();
        while count > 1 {
            count /= 2;
            for lane in 0..count {
                let (total, term) = (S::F64::splat(lanes[lane]), S::F64::splat(lanes[lane + count]));
                lanes[lane] = Self::combine(total, term).lanes()[0];
            }
        }
        lanes[0]
    }
}

pub fn norm(isa: Isa, norm: Norm, datatype: Datatype) -> Option<NormKernel> {
    let code = with_float!(datatype, T => Some(match norm {
        Norm::One => const { Compiled::new::<Reduce<T, { Norm::One as u32 }>>() },
        Norm::Two => const { Compiled::new::<Reduce<T, { Norm::Two as u32 }>>() },
        Norm::Infinity => const { Compiled::new::<Reduce<T, { Norm::Infinity as u32 }>>() },
    }));
    Some(code?.get(isa))
}
