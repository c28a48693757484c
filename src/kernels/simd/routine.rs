//! Compiling one piece of code for every instruction set.

use super::Simd;
use crate::kernels::Isa;

macro_rules! entry_point {
    ($name:ident, $Simd:ty $(, $features:literal)?) => {
        /// # Safety
        /// As for [`Routine::run`].
        #[inline(never)]
        $(#[target_feature(enable = $features)])?
        unsafe fn $name(data: &Self::Data, params: &Self::Params) -> Self::Output {
            // SAFETY: the caller's promise.
            unsafe { Self::run::<$Simd>(data, params) }
        }
    };
}

/// Code that is written once and compiled for each instruction set.
///
/// `run`, and everything generic that it calls, must be `#[inline(always)]`: only code that ends
/// up inside an entry point may use the set's instructions. For that reason, avoid closures and
/// iterator adapters around vectors.
pub trait Routine {
    type Data;
    type Params;
    type Output;

    /// # Safety
    /// The processor has the instruction set, and the routine's own conditions on `data` hold.
    unsafe fn run<S: Simd>(data: &Self::Data, params: &Self::Params) -> Self::Output;

    // These belong to the routine, not to the instruction set, so that an incremental build
    // recompiles only the module of a routine that changed.
    entry_point!(with_portable, super::portable::Portable);
    #[cfg(target_arch = "aarch64")]
    entry_point!(with_neon, super::neon::Neon);
    #[cfg(target_arch = "x86_64")]
    entry_point!(with_avx2, super::avx2::Avx2, "avx2,fma,f16c");
    #[cfg(target_arch = "x86_64")]
    entry_point!(with_avx512, super::avx512::Avx512, "avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl");
}

/// A routine's machine code for each instruction set of this architecture.
#[derive(Debug)]
pub struct Compiled<Data, Params, Output = ()>([unsafe fn(&Data, &Params) -> Output; NUM_SETS]);

const NUM_SETS: usize =
    1 + cfg!(target_arch = "aarch64") as usize + 2 * cfg!(target_arch = "x86_64") as usize;

impl<Data, Params, Output> Compiled<Data, Params, Output> {
    pub const fn new<R: Routine<Data = Data, Params = Params, Output = Output>>() -> Self {
        Self([
            R::with_portable,
            #[cfg(target_arch = "aarch64")]
            R::with_neon,
            #[cfg(target_arch = "x86_64")]
            R::with_avx2,
            #[cfg(target_arch = "x86_64")]
            R::with_avx512,
        ])
    }

    /// For a routine that gains little from wider vectors than AVX2's, whose copy serves AVX-512 too.
    pub const fn up_to_avx2<R: Routine<Data = Data, Params = Params, Output = Output>>() -> Self {
        Self([
            R::with_portable,
            #[cfg(target_arch = "aarch64")]
            R::with_neon,
            #[cfg(target_arch = "x86_64")]
            R::with_avx2,
            #[cfg(target_arch = "x86_64")]
            R::with_avx2,
        ])
    }

    /// For a routine that gains nothing from vectors: one copy serves every instruction set.
    pub const fn portable<R: Routine<Data = Data, Params = Params, Output = Output>>() -> Self {
        Self([R::with_portable; NUM_SETS])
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
