//! Elements as exact numbers, converted by arithmetic that shares nothing with the kernels.

use fastrand::Rng;
use tensorcore::datatype::{Category, Datatype, Element};

use crate::real::{format, power_of_two, ulp};

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Value {
    Integer(i128),
    /// The real and imaginary parts.
    Float(f64, f64),
}

fn bits_of(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

fn decode_float(bytes: &[u8], datatype: Datatype) -> f64 {
    let ((width, least), bits, sign_bit) = (format(datatype), bits_of(bytes), 1 << (8 * bytes.len() - 1));
    let (field, fraction) = (((bits & !sign_bit) >> width) as i32, bits & ((1 << width) - 1));
    let magnitude = match field {
        0 => fraction as f64 * power_of_two(least - width),
        _ if field < 3 - 2 * least => {
            (fraction | 1 << width) as f64 * power_of_two(field - 1 + least - width)
        }
        _ if fraction == 0 => f64::INFINITY,
        _ => f64::NAN,
    };
    if bits & sign_bit != 0 { -magnitude } else { magnitude }
}

fn encode_float(x: f64, datatype: Datatype) -> u64 {
    let (width, least) = format(datatype);
    let infinity = ((3 - 2 * least) as u64) << width;
    let exponent = ((x.abs().to_bits() >> 52) as i32 - 1023).max(least);
    let magnitude = if x.is_nan() {
        infinity | 1 << (width - 1)
    } else if exponent > 1 - least {
        infinity
    } else {
        (((exponent - least) as u64) << width) + (x.abs() / ulp(x, datatype)).round_ties_even() as u64
    };
    magnitude | u64::from(x.is_sign_negative()) << (8 * datatype.real().size() - 1)
}

/// Rounds to the precision of a float datatype, ties to even.
fn round_integer(x: i128, datatype: Datatype) -> f64 {
    let excess = (128 - x.abs().leading_zeros() as i32 - format(datatype).0 - 1).max(0);
    let (kept, twice_rest) = (x >> excess, 2 * x.rem_euclid(1 << excess));
    ((kept + i128::from(twice_rest + (kept & 1) > 1 << excess)) << excess) as f64
}

impl Value {
    pub fn real(x: f64) -> Self {
        Self::Float(x, 0.0)
    }

    pub fn parts(self) -> (f64, f64) {
        match self {
            Self::Integer(x) => (x as f64, 0.0),
            Self::Float(re, im) => (re, im),
        }
    }

    pub fn decode(bytes: &[u8], datatype: Datatype) -> Self {
        let (bytes, half) = (&bytes[..datatype.size()], datatype.size() / 2);
        let unused = 64usize.saturating_sub(8 * bytes.len());
        match datatype.category() {
            Category::Bool => Self::Integer((bytes[0] != 0).into()),
            Category::Integer if datatype.is_unsigned() => Self::Integer(bits_of(bytes).into()),
            Category::Integer => Self::Integer(((bits_of(bytes) << unused) as i64 >> unused).into()),
            Category::Float => Self::real(decode_float(bytes, datatype)),
            Category::Complex => {
                Self::Float(decode_float(&bytes[..half], datatype), decode_float(&bytes[half..], datatype))
            }
        }
    }

    /// Casts by `tc_copy`'s rules.
    pub fn encode(self, datatype: Datatype) -> Element {
        let width = 8 * datatype.size() as u32;
        let bits = match (datatype.category(), self) {
            (Category::Bool, _) => (self.parts() != (0.0, 0.0)).into(),
            (Category::Integer, Self::Integer(x)) => x as u128,
            (Category::Integer, Self::Float(x, _)) => {
                let least = if datatype.is_unsigned() { 0 } else { -1 << (width - 1) };
                (x as i128).clamp(least, least + (1 << width) - 1) as u128
            }
            (_, Self::Integer(x)) => encode_float(round_integer(x, datatype), datatype).into(),
            (_, Self::Float(re, im)) => {
                u128::from(encode_float(re, datatype))
                    | u128::from(encode_float(im, datatype)) << (8 * datatype.real().size())
            }
        };
        Element((bits & u128::MAX >> (128 - width)).to_le_bytes())
    }

    pub fn cast(self, datatype: Datatype) -> Self {
        Self::decode(&self.encode(datatype).0, datatype)
    }
}

/// The bytes of `values` as `datatype`.
pub fn array(values: impl IntoIterator<Item = Value>, datatype: Datatype) -> Vec<u8> {
    values.into_iter().flat_map(|value| value.encode(datatype).0.into_iter().take(datatype.size())).collect()
}

pub const EDGES: [f64; 20] = {
    let (inf, nan) = (f64::INFINITY, f64::NAN);
    [
        0.0, 1.0, 0.5, 2.0, 2.5, 3.0, 12.9, 43.5, 87.0, 88.7, 103.9, 709.7, 745.0, 65520.0, 1e-45, 5e-324,
        3.4e38, 1.7e308, inf, nan,
    ]
};

/// `len` elements: any bits, edge values, everyday values, and near ties of the casts.
pub fn random(rng: &mut Rng, datatype: Datatype, len: usize) -> Vec<u8> {
    let part = datatype.real();
    let mut bytes = Vec::new();
    while bytes.len() < len * datatype.size() {
        let sign = if rng.bool() { 1 } else { -1 };
        let kind = rng.u8(..8);
        let value = match kind {
            0 => Value::real(EDGES[rng.usize(..EDGES.len())].copysign(sign as f64)),
            1 => Value::Integer(sign * ((1 << rng.u32(..65)) + rng.i128(-1..=1))),
            2 => Value::Integer(
                sign * ((((1 << rng.u32(7..13)) + rng.i128(0..4)) << rng.u32(..52)) + rng.i128(-1..=1)),
            ),
            3 => Value::Integer(rng.i128(-4..8)),
            _ => Value::real(sign as f64 * rng.f64() * power_of_two(rng.i32(-4..8))),
        };
        let element = if kind == 7 { Element(rng.u128(..).to_le_bytes()) } else { value.encode(part) };
        bytes.extend(&element.0[..part.size()]);
    }
    bytes
}
