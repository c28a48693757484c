//! Multiplying in place while looking for values that are not finite.

use std::marker::PhantomData;

use super::{Elements, for_real_float};
use crate::datatype::Datatype;
use crate::kernels::isa;
use crate::kernels::simd::{Compiled, Mask, Routine, Simd, Stored, Vector, for_each_vector};

/// Multiplies writable elements by a factor, and says whether any was infinite or NaN before.
pub type UnscaleKernel = unsafe fn(&Elements, &f64) -> bool;

struct Unscale<T>(PhantomData<T>);

impl<T: Stored> Routine for Unscale<T> {
    type Data = Elements;
    type Params = f64;
    type Output = bool;

    #[inline(always)]
    unsafe fn run<S: Simd>(&(data, len): &Elements, &factor: &f64) -> bool {
        let (factor, zero) = (T::Vector::<S>::constant(factor), T::Vector::<S>::constant(0.0));
        let mut nans = zero;
        for_each_vector!(T::Vector<S>, len, |lanes| {
            // SAFETY: `data` holds `len` elements.
            let x = unsafe { lanes.load::<T>(data) };
            // The product is a zero unless `x` is infinite or NaN.
            nans = nans | (x * zero);
            // SAFETY: as above.
            unsafe { lanes.store::<T>(data, (x * factor).canonical()) };
        });
        nans.unordered(nans).any()
    }
}

pub fn unscale(datatype: Datatype) -> Option<UnscaleKernel> {
    for_real_float!(datatype, |T| const { Compiled::new::<Unscale<T>>() }.get(isa()))
}
