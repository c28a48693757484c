//! The datatypes that each elementwise operator takes and gives.
//!
//! A new operator needs a value in `abi`, a mention in `signature` unless it keeps its operands' datatype,
//! and its formula in one file of `kernels`.

use super::{Category, Datatype};
use crate::abi::{BinaryOp, UnaryOp};

/// How an operator's datatypes follow from the one to which its operands promote.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Signature {
    /// Takes and gives that datatype.
    Same,
    /// Takes and gives fp32 in place of bool and the integers.
    Floating,
    /// Takes and gives int64 in place of bool.
    Counting,
    /// Gives the datatype of a complex number's parts.
    Real,
    /// Gives bool.
    Test,
    /// Takes and gives bool.
    Logical,
}

impl Signature {
    #[inline(always)]
    fn operand(self, promoted: Datatype) -> Datatype {
        match self {
            Self::Floating if promoted.category() < Category::Float => Datatype::Fp32,
            Self::Counting if promoted == Datatype::Bool => Datatype::Int64,
            Self::Logical => Datatype::Bool,
            _ => promoted,
        }
    }

    #[inline(always)]
    fn result(self, operand: Datatype) -> Datatype {
        match self {
            Self::Real => operand.real(),
            Self::Test => Datatype::Bool,
            _ => operand,
        }
    }
}

impl UnaryOp {
    #[inline(always)]
    fn signature(self) -> Signature {
        use UnaryOp::*;
        match self {
            Cosine | Erf | Exp | ExpMinusOne | Log | LogOnePlus | Reciprocal | ReciprocalSquareRoot
            | Sigmoid | Sine | SquareRoot | Tanh => Signature::Floating,
            Square => Signature::Counting,
            Abs => Signature::Real,
            IsInfinite | IsNan | LogicalNot => Signature::Test,
            _ => Signature::Same,
        }
    }

    pub fn num_params(self) -> usize {
        match self {
            Self::Clamp => 2,
            Self::Elu | Self::LeakyRelu => 1,
            _ => 0,
        }
    }

    /// The datatype to which an input is converted first.
    #[inline]
    pub fn operand_datatype(self, input: Datatype) -> Datatype {
        self.signature().operand(input)
    }

    #[inline]
    pub fn result_datatype(self, operand: Datatype) -> Datatype {
        self.signature().result(operand)
    }
}

impl BinaryOp {
    #[inline(always)]
    fn signature(self) -> Signature {
        use BinaryOp::*;
        match self {
            Atan2 | Copysign | Divide => Signature::Floating,
            Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual => Signature::Test,
            LogicalAnd | LogicalOr | LogicalXor => Signature::Logical,
            _ => Signature::Same,
        }
    }

    #[inline]
    pub fn is_comparison(self) -> bool {
        self.signature() == Signature::Test
    }

    /// The datatype to which inputs that promote to `promoted` are converted first.
    #[inline]
    pub fn operand_datatype(self, promoted: Datatype) -> Datatype {
        self.signature().operand(promoted)
    }

    /// The datatype in which a scalar is held beside an input of `operand`.
    #[inline]
    pub fn scalar_datatype(self, operand: Datatype) -> Datatype {
        if self.is_comparison() { operand } else { operand.arithmetic() }
    }

    #[inline]
    pub fn result_datatype(self, operand: Datatype) -> Datatype {
        self.signature().result(operand)
    }
}
