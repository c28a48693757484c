//! Arithmetic progressions.

use crate::kernels::isa;
use crate::kernels::simd::{Compiled, Float, Pair, Routine, Simd, Vector};
use crate::kernels::steps::keep_rolled;
use crate::kernels::unaligned::Write;

/// `start + step * index`, in int64, which wraps, in int32, which holds every term, or in fp64.
#[derive(Debug, Clone, Copy)]
pub enum Progression {
    Integer { start: i64, step: i64 },
    Small { start: i32, step: i32 },
    Real { start: f64, step: f64 },
}

impl Progression {
    /// Writes the `len` terms from index `first` on.
    ///
    /// # Safety
    /// `len` elements are writable.
    #[inline]
    pub unsafe fn write(&self, first: usize, len: usize, output: *mut u8) {
        static CODE: Compiled<(usize, usize, *mut u8), Progression> = Compiled::new::<Terms>();
        // SAFETY: the caller's promise.
        unsafe { CODE.get(isa())(&(first, len, output), self) }
    }
}

struct Terms;

impl Routine for Terms {
    type Data = (usize, usize, *mut u8);
    type Params = Progression;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&(first, len, output): &Self::Data, progression: &Progression) {
        match *progression {
            Progression::Integer { start, step } => {
                let mut term = start.wrapping_add(step.wrapping_mul(first as i64));
                for i in 0..len {
                    // SAFETY: `len` elements are writable.
                    unsafe { output.cast::<i64>().add(i).set(term) };
                    term = term.wrapping_add(step);
                }
            }
            Progression::Small { start, step } => {
                let mut term = start.wrapping_add(step.wrapping_mul(first as i32));
                for i in 0..len {
                    // SAFETY: as above.
                    unsafe { output.cast::<i32>().add(i).set(term) };
                    term = term.wrapping_add(step);
                }
            }
            Progression::Real { start, step } => {
                // Indices are exact in fp64 as far as any memory goes.
                let (lanes, mut done) = (<Pair<S::F64>>::LANES, 0);
                let mut indices = <Pair<S::F64>>::splat(0.0);
                for lane in 0..lanes {
                    indices.lanes_mut()[lane] = lane as f64;
                }
                indices = indices + Vector::splat(first as f64);
                while start.is_finite() && step.is_finite() && len - done >= lanes {
                    let terms = indices * Vector::splat(step) + Vector::splat(start);
                    // SAFETY: as above.
                    unsafe { terms.store(output.cast::<f64>().add(done)) };
                    (indices, done) = (indices + Vector::splat(lanes as f64), done + lanes);
                }
                for i in done..len {
                    let term = start + step * (first + i) as f64;
                    // SAFETY: as above.
                    unsafe {
                        output.cast::<f64>().add(i).set(if term.is_nan() { Float::nan() } else { term })
                    };
                    keep_rolled();
                }
            }
        }
    }
}
