//! Arithmetic progressions.

use crate::kernels::isa;
use crate::kernels::simd::{Compiled, Float, Routine, Simd};
use crate::kernels::unaligned::Write;

/// `start + step * index`, in int64, which wraps, or in fp64.
#[derive(Debug, Clone, Copy)]
pub enum Progression {
    Integer { start: i64, step: i64 },
    Real { start: f64, step: f64 },
}

impl Progression {
    /// Writes the `len` terms from index `first` on.
    ///
    /// # Safety
    /// `len` elements of 8 bytes are writable, and `len` fits an int32.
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
            Progression::Real { start, step } => {
                let nan = <f64 as Float>::nan();
                for i in 0..len as i32 {
                    // Only int32 converts in vectors everywhere. The sum is exact for any index in memory.
                    let term = start + step * (first as f64 + f64::from(i));
                    // SAFETY: as above.
                    unsafe {
                        output.cast::<f64>().add(i as usize).set(if term.is_nan() { nan } else { term })
                    };
                }
            }
        }
    }
}
