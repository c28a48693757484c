//! Multiplying in place while looking for values that are not finite.

use std::marker::PhantomData;

use super::Elements;
use crate::datatype::Datatype;
use crate::kernels::elementwise::entry::with_float;
use crate::kernels::isa;
use crate::kernels::simd::{Compiled, Mask, Routine, Simd, Stored, Vector, for_each_vector};

/// Multiplies writable elements by a factor, and says whether any is then infinite or NaN.
pub type UnscaleKernel = unsafe fn(&Elements, &f64) -> bool;

struct Unscale<T>(PhantomData<T>);

impl<T: Stored> Routine for Unscale<T> {
    type Data = Elements;
    type Params = f64;
    type Output = bool;

    #[inline(always)]
    unsafe fn run<S: Simd>(&(data, len): &Elements, &factor: &f64) -> bool {
        // A factor that fp32 would lose, or hold only in part, is applied as two.
        let least = f64::from(f32::MIN_POSITIVE);
        let rest = if size_of::<T>() < 8 && factor.abs() < least { least } else { 1.0 };
        let (factor, rest) = (T::Vector::<S>::constant(factor / rest), T::Vector::<S>::constant(rest));
        let limit = T::Vector::<S>::constant(overflow_threshold::<T>());
        let mut is_finite = rest.lt(limit);
        for_each_vector!(T::Vector<S>, len, |lanes| {
            // SAFETY: `data` holds `len` elements.
            let product = unsafe { lanes.load::<T>(data) } * factor * rest;
            is_finite = is_finite.and(product.abs().lt(limit));
            // SAFETY: as above.
            unsafe { lanes.store::<T>(data, product.canonical()) };
        });
        !is_finite.all()
    }
}

/// The least lane that is stored as infinity.
const fn overflow_threshold<T: Stored>() -> f64 {
    if T::IS_F16 {
        65520.0
    } else if T::IS_BF16 {
        f32::from_bits(0x7f7f_8000) as f64
    } else {
        f64::INFINITY
    }
}

pub fn unscale(datatype: Datatype) -> Option<UnscaleKernel> {
    with_float!(datatype, T => Some(const { Compiled::up_to_avx2::<Unscale<T>>() }.get(isa())))
}
