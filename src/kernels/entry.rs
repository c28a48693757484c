//! What the tables of kernels hold.

use super::scalar_loop::{Formula, ScalarLoop};
use super::simd::Compiled;
use super::staged::{Loop, WithScalar};
use super::{Params, Run};

/// An elementwise loop for each instruction set, with its [`super::Kernel::cost`].
#[derive(Clone, Copy)]
pub struct Entry {
    pub code: Compiled<Run, Params>,
    pub cost: u8,
    pub takes_rows: bool,
}

impl Entry {
    pub const fn new<R: Loop>(cost: u8) -> Self {
        Self { code: Compiled::new::<R>(), cost, takes_rows: false }
    }

    /// For a loop that gains nothing from vectors.
    pub const fn portable<R: Loop>(cost: u8) -> Self {
        Self { code: Compiled::portable::<R>(), cost, takes_rows: false }
    }

    /// For a loop that is left to the compiler to vectorise, which it does not in a debug build.
    pub const fn vectorised<R: Loop>(cost: u8) -> Self {
        if cfg!(debug_assertions) { Self::portable::<R>(cost) } else { Self::new::<R>(cost) }
    }

    pub const fn formula<F: Formula<T>, T: Copy>(cost: u8) -> Self {
        Self::conversion::<F, T, T>(cost)
    }

    pub const fn conversion<F: Formula<In, Out>, In: Copy, Out: Copy>(cost: u8) -> Self {
        Self::vectorised::<ScalarLoop<F, In, Out>>(cost).taking_rows(F::IS_TINY)
    }

    pub const fn taking_rows(self, takes_rows: bool) -> Self {
        Self { takes_rows, ..self }
    }
}

/// The two forms of a binary operator.
#[derive(Clone, Copy)]
pub struct BinaryEntry {
    pub tensors: Entry,
    /// Has one input, and the second operand as its first param.
    pub scalar: Entry,
}

impl BinaryEntry {
    pub const fn formula<F: Formula<T>, T: Copy>(cost: u8) -> Self {
        Self {
            tensors: Entry::formula::<F, T>(cost),
            scalar: Entry::vectorised::<WithScalar<ScalarLoop<F, T>>>(cost).taking_rows(F::IS_TINY),
        }
    }

    pub const fn portable_formula<F: Formula<T>, T: Copy>(cost: u8) -> Self {
        Self {
            tensors: Entry::portable::<ScalarLoop<F, T>>(cost),
            scalar: Entry::portable::<WithScalar<ScalarLoop<F, T>>>(cost),
        }
    }
}

/// The powers that have a loop of their own, beside those that are unary operators.
#[derive(Clone, Copy, strum::VariantArray)]
pub enum Power {
    Zero = 1,
    Cube,
    InverseSquare,
}

/// The cost of an element of `T` in a loop that only moves memory.
pub const fn moving<T>() -> u8 {
    size_of::<T>().div_ceil(4) as u8
}
