//! Numbers that callers pass by value, and their conversion to an element.

pub use crate::abi::ScalarKind;
use std::fmt;

use super::Datatype::{self, *};
use super::{Category, Element, half, round_to_odd};

impl ScalarKind {
    /// The datatype that the scalar gives to a tensor of a lower category.
    #[inline]
    pub fn default_datatype(self) -> Datatype {
        match self {
            Self::Bool => Bool,
            Self::Int | Self::Uint => Int64,
            Self::Float => Fp32,
            Self::Complex => Complex64,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scalar {
    Bool(bool),
    Int(i64),
    Uint(u64),
    Float(f64),
    Complex(f64, f64),
}

impl Scalar {
    #[inline]
    pub fn kind(self) -> ScalarKind {
        match self {
            Self::Bool(_) => ScalarKind::Bool,
            Self::Int(_) => ScalarKind::Int,
            Self::Uint(_) => ScalarKind::Uint,
            Self::Float(_) => ScalarKind::Float,
            Self::Complex(..) => ScalarKind::Complex,
        }
    }

    #[inline]
    pub fn integer(self) -> Option<i128> {
        match self {
            Self::Bool(value) => Some(value.into()),
            Self::Int(value) => Some(value.into()),
            Self::Uint(value) => Some(value.into()),
            Self::Float(_) | Self::Complex(..) => None,
        }
    }

    /// The real and the imaginary part, to the nearest fp64.
    #[inline]
    pub fn parts(self) -> (f64, f64) {
        match self {
            Self::Bool(value) => (value.into(), 0.0),
            Self::Int(value) => (value as f64, 0.0),
            Self::Uint(value) => (value as f64, 0.0),
            Self::Float(value) => (value, 0.0),
            Self::Complex(real, imag) => (real, imag),
        }
    }

    /// Whether a fill may store this value in `datatype`.
    #[inline]
    pub fn fits(self, datatype: Datatype) -> bool {
        let (real, imag) = self.parts();
        let is_in_range = |part: f64| !part.is_finite() || part.abs() <= largest_float(datatype.real());
        match datatype.category() {
            Category::Bool => true,
            Category::Integer => imag == 0.0 && self.fits_integer(datatype),
            Category::Float => imag == 0.0 && is_in_range(real),
            Category::Complex => is_in_range(real) && is_in_range(imag),
        }
    }

    fn fits_integer(self, datatype: Datatype) -> bool {
        let (min, max) = datatype.integer_limits();
        match self.integer() {
            Some(value) if datatype.is_unsigned() => value.abs() <= max,
            Some(value) => (min..=max).contains(&value),
            // Compared as integers, because fp64 cannot hold the largest 64-bit values.
            None => {
                let real = self.parts().0;
                !real.is_nan() && real.floor() as i128 >= min && real.ceil() as i128 <= max
            }
        }
    }

    /// Whether an element of `datatype` is this number, but for rounding: it neither wraps, nor overflows, nor vanishes.
    #[inline(always)]
    pub fn is_within(self, datatype: Datatype) -> bool {
        // Half the least subnormal, and half a unit past the largest, by the bits of fp64.
        let (vanishing, overflowing) = match datatype {
            Fp16 => (0x3e60 << 48, 0x40ef_fe00 << 32),
            Bf16 => (0x3790 << 48, 0x47ef_f000 << 32),
            Fp32 | Complex64 => (0x3690 << 48, 0x47ef_ffff_f000 << 16),
            Bool | Fp64 | Complex128 => return true,
            _ => {
                let (min, max) = datatype.integer_limits();
                return self.integer().is_none_or(|value| (min..=max).contains(&value));
            }
        };
        let is_within = |part: f64| {
            (vanishing + 1..overflowing).contains(&part.abs().to_bits()) || part == 0.0 || !part.is_finite()
        };
        is_within(self.parts().0) && is_within(self.parts().1)
    }

    /// The nearest value that an integer datatype holds.
    pub fn saturated(value: i128, datatype: Datatype) -> Self {
        let (min, max) = datatype.integer_limits();
        let value = value.max(min).min(max);
        if datatype.is_unsigned() { Self::Uint(value as u64) } else { Self::Int(value as i64) }
    }

    /// The value as a limit on elements of `datatype`: within its range, and for integers rounded
    /// inwards. What is not a real number stays as it is.
    pub fn as_bound(self, datatype: Datatype, is_lower: bool) -> Self {
        let ((real, imag), largest) = (self.parts(), largest_float(datatype));
        if real.is_nan() || imag != 0.0 {
            self
        } else if datatype.category() == Category::Integer {
            let rounded = if is_lower { real.ceil() } else { real.floor() };
            Self::saturated(self.integer().unwrap_or(rounded as i128), datatype)
        } else if real.is_finite() && real.abs() > largest {
            Self::Float(largest.copysign(real))
        } else {
            self
        }
    }

    /// The value as an element, if it fits.
    #[inline]
    pub fn checked_element(self, datatype: Datatype) -> Option<Element> {
        self.fits(datatype).then(|| self.wrapping_element(datatype))
    }

    /// The value as an element: integers wrap, and floats round once and may become infinite.
    #[inline]
    pub fn wrapping_element(self, datatype: Datatype) -> Element {
        let (real, imag) = self.parts();
        let for_half = || round_to_odd::from_f64(self.round_to_odd());
        match datatype {
            Bool => Element::from_bytes([u8::from(real != 0.0 || imag != 0.0)]),
            Fp16 => Element::from_bytes(half::F16::from_f32(for_half()).0.to_ne_bytes()),
            Bf16 => Element::from_bytes(half::Bf16::from_f32(for_half()).0.to_ne_bytes()),
            Fp32 => Element::from_bytes((self.round_to_odd() as f32).to_ne_bytes()),
            Fp64 => Element::from_bytes(real.to_ne_bytes()),
            Complex64 => {
                Element::from_parts((self.round_to_odd() as f32).to_ne_bytes(), (imag as f32).to_ne_bytes())
            }
            Complex128 => Element::from_parts(real.to_ne_bytes(), imag.to_ne_bytes()),
            _ => {
                let value = self.integer().unwrap_or(real as i128);
                match datatype.size() {
                    1 => Element::from_bytes((value as u8).to_ne_bytes()),
                    2 => Element::from_bytes((value as u16).to_ne_bytes()),
                    4 => Element::from_bytes((value as u32).to_ne_bytes()),
                    _ => Element::from_bytes((value as u64).to_ne_bytes()),
                }
            }
        }
    }

    /// The real part as an fp64 that rounds to a narrower float as the exact value would.
    #[inline]
    fn round_to_odd(self) -> f64 {
        match self {
            Self::Int(value) => round_to_odd::from_i64(value),
            Self::Uint(value) => round_to_odd::from_u64(value),
            _ => self.parts().0,
        }
    }
}

#[inline]
fn largest_float(datatype: Datatype) -> f64 {
    match datatype {
        Fp16 => 65504.0,
        Bf16 => f32::from_bits(0x7F7F_0000).into(),
        Fp32 => f32::MAX.into(),
        _ => f64::MAX,
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => write!(formatter, "{value}"),
            Self::Int(value) => write!(formatter, "{value}"),
            Self::Uint(value) => write!(formatter, "{value}"),
            Self::Float(value) => write!(formatter, "{value:?}"),
            Self::Complex(real, imag) => write!(formatter, "{real:?}{imag:+?}i"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bits(scalar: Scalar, datatype: Datatype) -> u16 {
        let bytes = scalar.wrapping_element(datatype).0;
        u16::from_ne_bytes([bytes[0], bytes[1]])
    }

    #[test]
    fn halves_round_once_to_nearest_even_between_every_two_values() {
        for (datatype, fraction_bits, bias) in [(Fp16, 10, 15), (Bf16, 7, 127)] {
            let value = |code: u16| {
                let (exponent, fraction) = (i32::from(code >> fraction_bits), code % (1 << fraction_bits));
                let leading = if exponent == 0 { 0 } else { 1 << fraction_bits };
                f64::from(leading + fraction) * 2f64.powi(exponent.max(1) - bias - fraction_bits)
            };
            let infinity = 0x7FFF >> fraction_bits << fraction_bits;
            for code in 0..infinity {
                let middle = (value(code) + value(code + 1)) / 2.0;
                assert_eq!(bits(Scalar::Float(-value(code)), datatype), code | 0x8000);
                assert_eq!(bits(Scalar::Float(middle.next_down()), datatype), code);
                assert_eq!(bits(Scalar::Float(middle), datatype), code + code % 2);
                assert_eq!(bits(Scalar::Float(middle.next_up()), datatype), code + 1);
            }
            assert_eq!(bits(Scalar::Float(1e300), datatype), infinity);
            assert_eq!(bits(Scalar::Float(f64::INFINITY), datatype), infinity);
            assert!(bits(Scalar::Float(f64::NAN), datatype) & 0x7FFF > infinity);
        }
    }

    #[test]
    fn large_integers_round_once() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let near_tie = ((random.i64(..) >> random.u32(..9)) & (-1 << 32)) + random.i64(-1..=1);
            let expected = Element::from_bytes((near_tie as f32).to_ne_bytes());
            assert_eq!(Scalar::Int(near_tie).wrapping_element(Fp32), expected);
        }
        assert_eq!(bits(Scalar::Uint((1 << 63) + (1 << 55)), Bf16), 0x5F00);
        assert_eq!(bits(Scalar::Uint((1 << 63) + (1 << 55) + 1), Bf16), 0x5F01);
    }
}
