//! Compiling one piece of code for every instruction set.

use super::Simd;
use crate::kernels::Isa;

/// Code that is written once and compiled for each instruction set.
///
/// `run`, and everything generic that it calls, must be `#[inline(always)]`: only code that ends
/// up inside [`Simd::call`] may use the set's instructions. For that reason, avoid closures and
/// iterator adapters around vectors.
pub trait Routine {
    type Data;
    type Params;
    type Output;

    /// # Safety
    /// The processor has the instruction set, and the routine's own conditions on `data` hold.
    unsafe fn run<S: Simd>(data: &Self::Data, params: &Self::Params) -> Self::Output;
}

/// A routine's machine code for each instruction set of this architecture.
#[derive(Debug)]
pub struct Compiled<Data, Params, Output = ()>([unsafe fn(&Data, &Params) -> Output; NUM_SETS]);

const NUM_SETS: usize =
    1 + cfg!(target_arch = "aarch64") as usize + 2 * cfg!(target_arch = "x86_64") as usize;

impl<Data, Params, Output> Compiled<Data, Params, Output> {
    pub const fn new<R: Routine<Data = Data, Params = Params, Output = Output>>() -> Self {
        Self([
            super::Portable::call::<R>,
            #[cfg(target_arch = "aarch64")]
            super::Neon::call::<R>,
            #[cfg(target_arch = "x86_64")]
            super::Avx2::call::<R>,
            #[cfg(target_arch = "x86_64")]
            super::Avx512::call::<R>,
        ])
    }

    /// For a routine that gains nothing from vectors: one copy serves every instruction set.
    pub const fn portable<R: Routine<Data = Data, Params = Params, Output = Output>>() -> Self {
        Self([super::Portable::call::<R>; NUM_SETS])
    }

    /// The code for `isa`, which must be available for a call to be sound.
    #[inline]
    pub fn get(&self, isa: Isa) -> unsafe fn(&Data, &Params) -> Output {
        let rank = match isa {
            Isa::Portable => 0,
            Isa::Neon | Isa::Avx2 => 1,
            Isa::Avx512 => 2,
        };
        self.0[rank.min(NUM_SETS - 1)]
    }
}

impl<Data, Params, Output> Clone for Compiled<Data, Params, Output> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Data, Params, Output> Copy for Compiled<Data, Params, Output> {}
