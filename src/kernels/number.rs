//! The Rust types that stand for datatypes where the language has none.

pub use crate::datatype::half::{Bf16, F16};

/// Any byte but 0 is true.
#[repr(transparent)]
#[derive(Debug, Clone, Copy)]
pub struct Bool(pub u8);

impl Bool {
    #[inline(always)]
    pub fn new(value: bool) -> Self {
        Self(value.into())
    }

    #[inline(always)]
    pub fn get(self) -> bool {
        self.0 != 0
    }
}

/// Laid out as C's `_Complex` is.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct Complex<T> {
    pub re: T,
    pub im: T,
}
