//! The elementwise operators, and the datatype in which each one works.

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
}

fn at_least_float(datatype: Datatype) -> Datatype {
    if datatype.category() < Category::Float { Datatype::Fp32 } else { datatype }
}

impl UnaryOp {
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
        use UnaryOp::*;
        match self {
            Cosine | Exp | Log | Reciprocal | ReciprocalSquareRoot | Sigmoid | Sine | SquareRoot | Tanh => {
                at_least_float(input)
            }
            Square if input == Datatype::Bool => Datatype::Int64,
            _ => input,
        }
    }
}

impl BinaryOp {
    /// The datatype to which inputs that promote to `promoted` are converted first.
    #[inline]
    pub fn operand_datatype(self, promoted: Datatype) -> Datatype {
        match self {
            Self::Divide | Self::Copysign => at_least_float(promoted),
            _ => promoted,
        }
    }
}
