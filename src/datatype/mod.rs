//! Datatypes, their promotion, and scalars with their checked conversion.

mod element;
pub mod half;
mod promotion;
pub mod round_to_odd;
mod scalar;
mod signature;

pub use element::Element;
pub use promotion::{Strength, promote_operands};
pub use scalar::{Scalar, ScalarKind};

/// A cast may keep or raise the category of a result, but never lower it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Category {
    Bool,
    Integer,
    Float,
    Complex,
}

pub use crate::abi::Datatype;
use Datatype::*;

impl Datatype {
    /// The datatypes that a tensor may have: all but the quantized ones.
    pub const PLAIN: [Datatype; 15] = [
        Bool, Uint8, Uint16, Uint32, Uint64, Int8, Int16, Int32, Int64, Fp16, Bf16, Fp32, Fp64, Complex64,
        Complex128,
    ];

    #[inline(always)]
    pub const fn size(self) -> usize {
        // Once inlined, a `match` becomes an indirect jump, and a small call would take several.
        const SIZES: [u8; Qduint8 as usize + 1] = {
            let (mut sizes, mut value) = ([0; _], 1);
            while let Some(datatype) = Datatype::from_repr(value) {
                sizes[value as usize] = match datatype {
                    Bool | Uint8 | Int8 | Qdint8 | Qduint8 => 1,
                    Uint16 | Int16 | Fp16 | Bf16 => 2,
                    Uint32 | Int32 | Fp32 => 4,
                    Uint64 | Int64 | Fp64 | Complex64 => 8,
                    Complex128 => 16,
                };
                value += 1;
            }
            sizes
        };
        SIZES[self as usize] as usize
    }

    #[inline]
    pub const fn alignment(self) -> usize {
        self.real().size()
    }

    #[inline]
    pub const fn category(self) -> Category {
        match self {
            Bool => Category::Bool,
            Fp16 | Bf16 | Fp32 | Fp64 => Category::Float,
            Complex64 | Complex128 => Category::Complex,
            _ => Category::Integer,
        }
    }

    /// The datatype of a complex number's parts; any other datatype is its own.
    #[inline]
    pub const fn real(self) -> Datatype {
        match self {
            Complex64 => Fp32,
            Complex128 => Fp64,
            other => other,
        }
    }

    /// The datatype that arithmetic is done in, and that scalar operands are held in.
    #[inline]
    pub const fn arithmetic(self) -> Datatype {
        if self.is_half() { Fp32 } else { self }
    }

    /// The datatype of 64 bits, or of two such parts, that holds every value of this one.
    #[inline]
    pub const fn widest(self) -> Datatype {
        match (self, self.category()) {
            (Self::Uint64, _) => self,
            (_, Category::Float) => Self::Fp64,
            (_, Category::Complex) => Self::Complex128,
            _ => Self::Int64,
        }
    }

    /// The least and the greatest value of an integer datatype.
    #[inline]
    pub const fn integer_limits(self) -> (i128, i128) {
        let bits = 8 * self.size();
        if self.is_unsigned() { (0, (1 << bits) - 1) } else { (-1 << (bits - 1), (1 << (bits - 1)) - 1) }
    }

    #[inline]
    pub const fn is_half(self) -> bool {
        matches!(self, Fp16 | Bf16)
    }

    #[inline]
    pub const fn is_quantized(self) -> bool {
        matches!(self, Qdint8 | Qduint8)
    }

    #[inline]
    pub const fn is_unsigned(self) -> bool {
        matches!(self, Uint8 | Uint16 | Uint32 | Uint64)
    }
}
