//! The elementwise operators, and the datatypes that each one takes and gives.
//!
//! A new operator needs a value here, a mention in `signature` unless it keeps its operands' datatype,
//! and its formula in one file of `kernels`.

use crate::datatype::{Category, Datatype};

/// An elementwise operator with one input.
#[repr(u32)]
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    strum::Display,
    strum::IntoStaticStr,
    strum::FromRepr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum UnaryOp {
    /// The magnitude. That of a complex number is real.
    Abs = 1,
    /// GELU by the tanh approximation.
    Approxgelu = 2,
    /// To the nearest integer, ties to even.
    BankersRounding = 3,
    Ceiling = 4,
    /// Params: min, max.
    Clamp = 5,
    /// Casts as `tc_copy` does; in a graph also to and from qdint8 and qduint8.
    Convert = 6,
    Cosine = 7,
    /// Params: alpha.
    Elu = 8,
    Exp = 9,
    Floor = 10,
    Gelu = 11,
    Hardswish = 12,
    /// Params: the negative slope.
    LeakyRelu = 13,
    Log = 14,
    Negate = 15,
    Reciprocal = 16,
    ReciprocalSquareRoot = 17,
    Relu = 18,
    Sigmoid = 19,
    Silu = 20,
    Sine = 21,
    Square = 22,
    SquareRoot = 23,
    Tanh = 24,
    Erf = 25,
    ExpMinusOne = 26,
    LogOnePlus = 27,
    /// To the integer towards zero.
    Truncate = 28,
    /// -1, 0 or 1, and 0 for NaN.
    Sign = 29,
    /// Gives bool.
    LogicalNot = 30,
    /// Integers and bool.
    BitwiseNot = 31,
    /// Gives bool.
    IsNan = 32,
    /// Gives bool.
    IsInfinite = 33,
}

/// An elementwise operator with two inputs.
#[repr(u32)]
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    strum::Display,
    strum::IntoStaticStr,
    strum::FromRepr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum BinaryOp {
    Add = 1,
    Subtract = 2,
    Multiply = 3,
    /// True division: integers give fp32.
    Divide = 4,
    /// Propagates NaN, and -0 < +0.
    Maximum = 5,
    /// Propagates NaN, and -0 < +0.
    Minimum = 6,
    Copysign = 7,
    SquaredDifference = 8,
    /// `a` where it is positive, else `a * b`.
    Prelu = 9,
    Pow = 10,
    /// The comparisons give bool. A scalar is rounded to the promoted datatype, but an integer that
    /// an integer datatype cannot hold is compared by value.
    Equal = 11,
    NotEqual = 12,
    Less = 13,
    LessEqual = 14,
    Greater = 15,
    GreaterEqual = 16,
    /// In the logical operators each operand counts as `!= 0`, and the result is bool.
    LogicalAnd = 17,
    LogicalOr = 18,
    LogicalXor = 19,
    /// The bitwise operators take integers and bool.
    BitwiseAnd = 20,
    BitwiseOr = 21,
    BitwiseXor = 22,
    /// The shifts take integers. A count below 0 or past the width shifts every bit out.
    ShiftLeft = 23,
    /// Keeps the sign of a signed integer.
    ShiftRight = 24,
    /// This and the next three never trap: an integer over 0 gives 0, and the least integer over -1 wraps.
    FloorDivide = 25,
    TruncatingDivide = 26,
    /// Has the divisor's sign: PyTorch's `remainder`.
    FloorRemainder = 27,
    /// Has the dividend's sign: `fmod`.
    TruncatingRemainder = 28,
    /// The angle of the point whose y is `a` and whose x is `b`.
    Atan2 = 29,
}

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
