//! The instruction sets behind one trait.

mod routine;

pub use routine::{Compiled, Routine};

pub trait Simd {
    /// # Safety
    /// As for [`Routine::run`].
    unsafe fn call<R: Routine>(data: &R::Data, params: &R::Params) -> R::Output;
}

macro_rules! instruction_set {
    ($name:ident $(, $arch:literal, $features:literal)?) => {
        $(#[cfg(target_arch = $arch)])?
        pub struct $name;
        $(#[cfg(target_arch = $arch)])?
        impl Simd for $name {
            #[inline(never)]
            $(#[target_feature(enable = $features)])?
            unsafe fn call<R: Routine>(data: &R::Data, params: &R::Params) -> R::Output {
                // SAFETY: the caller's promise.
                unsafe { R::run::<Self>(data, params) }
            }
        }
    };
}
instruction_set!(Portable);
instruction_set!(Neon, "aarch64", "neon");
instruction_set!(Avx2, "x86_64", "avx2,fma,f16c");
instruction_set!(Avx512, "x86_64", "avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl");
