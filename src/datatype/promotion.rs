//! PyTorch's type promotion.

use super::Datatype::{self, *};
use super::{Category, ScalarKind};

/// How much say an operand has: a weaker one can raise only the category of the result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    ZeroDim,
    Dimensioned,
}

impl Strength {
    #[inline]
    pub fn of_rank(rank: usize) -> Self {
        if rank == 0 { Self::ZeroDim } else { Self::Dimensioned }
    }
}

impl Datatype {
    /// Orders by category, then width, then sign. Only the two halves tie.
    #[inline]
    fn rank(self) -> (Category, usize, bool) {
        (self.category(), self.size(), !self.is_unsigned())
    }

    /// `None` for the pairs that PyTorch's table leaves out.
    #[inline]
    pub fn promote(self, other: Datatype) -> Option<Datatype> {
        if self.is_quantized() || other.is_quantized() {
            return None;
        }
        if self == other {
            return Some(self);
        }
        let (low, high) = if self.rank() < other.rank() { (self, other) } else { (other, self) };
        let is_wide_unsigned = |datatype| matches!(datatype, Uint16 | Uint32 | Uint64);
        match (low, high) {
            _ if is_wide_unsigned(low) || is_wide_unsigned(high) => {
                (high.category() == Category::Float).then_some(high)
            }
            (Uint8, Int8) => Some(Int16),
            (Fp16, Bf16) | (Bf16, Fp16) => Some(Fp32),
            (Fp64, Complex64) => Some(Complex128),
            _ => Some(high),
        }
    }

    /// The result of combining this datatype with that of a weaker operand.
    #[inline]
    pub fn promote_with_weaker(self, weaker: Datatype) -> Option<Datatype> {
        match (self.category(), weaker.category()) {
            (Category::Float, Category::Complex) => Some(if self == Fp64 { Complex128 } else { Complex64 }),
            (own, other) if own >= other => Some(self),
            (_, Category::Complex) => Some(weaker),
            _ => self.promote(weaker),
        }
    }

    #[inline]
    pub fn promote_with_scalar(self, kind: ScalarKind) -> Datatype {
        self.promote_with_weaker(kind.default_datatype())
            .expect("a scalar promotes with every plain datatype")
    }
}

/// The datatype in which two operands meet.
#[inline]
pub fn promote_operands(a: (Datatype, Strength), b: (Datatype, Strength)) -> Option<Datatype> {
    match a.1.cmp(&b.1) {
        std::cmp::Ordering::Equal => a.0.promote(b.0),
        std::cmp::Ordering::Greater => a.0.promote_with_weaker(b.0),
        std::cmp::Ordering::Less => b.0.promote_with_weaker(a.0),
    }
}
