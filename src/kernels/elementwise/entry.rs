//! What the tables of kernels hold.

use super::scalar_loop::{Formula, ScalarLoop};
use super::staged::Loop;
use crate::kernels::simd::Compiled;
use crate::kernels::{Arguments, Params, Run};

/// An elementwise loop for each instruction set, with its [`crate::kernels::Kernel::cost`].
#[derive(Clone, Copy)]
pub struct Entry {
    pub code: Compiled<Run, Params>,
    pub cost: u8,
    pub takes_rows: bool,
    pub arguments: Arguments,
    /// The second param, by which one loop serves several operators or datatypes. It is repeated to fill the
    /// param, and a flag is set in both its bytes, so that an element of any width and byte order finds it.
    pub setting: u16,
}

impl Entry {
    const fn of(code: Compiled<Run, Params>, cost: u8) -> Self {
        Self { code, cost, takes_rows: false, arguments: Arguments::AsGiven, setting: 0 }
    }

    pub const fn new<R: Loop>(cost: u8) -> Self {
        Self::of(Compiled::new::<R>(), cost)
    }

    /// For a loop that waits for memory, or is rare, and so gains little from wider vectors than AVX2's.
    pub const fn up_to_avx2<R: Loop>(cost: u8) -> Self {
        Self::of(Compiled::up_to_avx2::<R>(), cost)
    }

    /// For a loop that gains nothing from vectors.
    pub const fn portable<R: Loop>(cost: u8) -> Self {
        Self::of(Compiled::portable::<R>(), cost)
    }

    /// For a loop that is left to the compiler to vectorise, which it does not in a debug build.
    pub const fn vectorised<R: Loop>(cost: u8) -> Self {
        if cfg!(debug_assertions) { Self::portable::<R>(cost) } else { Self::up_to_avx2::<R>(cost) }
    }

    /// As `vectorised`, for a loop that is common enough to repay a copy for AVX-512.
    pub const fn widely_vectorised<R: Loop>(cost: u8) -> Self {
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

    pub const fn with_setting(self, setting: u16) -> Self {
        Self { setting, ..self }
    }

    /// For a loop of two inputs, to take them in the other order.
    pub const fn swapped(self) -> Self {
        Self { arguments: Arguments::Swapped, ..self }
    }

    /// For a loop of two inputs, to take the first param as the operator's second operand.
    pub const fn with_param(self) -> Self {
        let is_swapped = matches!(self.arguments, Arguments::Swapped);
        Self {
            arguments: if is_swapped { Arguments::ParamAndInput } else { Arguments::InputAndParam },
            ..self
        }
    }
}

/// The two forms of a binary operator.
#[derive(Clone, Copy)]
pub struct BinaryEntry {
    pub tensors: Entry,
    /// Has one input, and the second operand as its first param. Without it, the other form serves.
    pub scalar: Option<Entry>,
}

impl BinaryEntry {
    pub const fn new(tensors: Entry) -> Self {
        Self { tensors, scalar: None }
    }

    pub const fn formula<F: Formula<T>, T: Copy>(cost: u8) -> Self {
        Self::new(Entry::formula::<F, T>(cost))
    }

    pub const fn portable_formula<F: Formula<T>, T: Copy>(cost: u8) -> Self {
        Self::new(Entry::portable::<ScalarLoop<F, T>>(cost))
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

/// The option `$entry`, with `$T` as the type of `$datatype`, or `None` if that is not listed.
macro_rules! with_listed {
    ($datatype:expr, $T:ident, $entry:expr; $($variant:ident $type:ty),*) => {
        match $datatype {
            $($crate::datatype::Datatype::$variant => {
                type $T = $type;
                $entry
            })*
            _ => None,
        }
    };
}

macro_rules! with_integer {
    ($datatype:expr, $T:ident => $entry:expr) => {
        $crate::kernels::elementwise::entry::with_listed!($datatype, $T, $entry; Uint8 u8, Uint16 u16, Uint32 u32,
            Uint64 u64, Int8 i8, Int16 i16, Int32 i32, Int64 i64)
    };
}

macro_rules! with_float {
    ($datatype:expr, $T:ident => $entry:expr) => {
        $crate::kernels::elementwise::entry::with_listed!($datatype, $T, $entry; Fp16 $crate::kernels::number::F16,
            Bf16 $crate::kernels::number::Bf16, Fp32 f32, Fp64 f64)
    };
}
pub(in crate::kernels) use {with_float, with_integer, with_listed};
