//! The two 16-bit floats, and their conversions to and from fp32.

/// The bits of an IEEE binary16.
#[repr(transparent)]
#[derive(Debug, Clone, Copy)]
pub struct F16(pub u16);

/// The high bits of an fp32.
#[repr(transparent)]
#[derive(Debug, Clone, Copy)]
pub struct Bf16(pub u16);

/// What separates the exponent biases of fp32 and fp16, in fp32's bits.
const REBIAS: u32 = (127 - 15) << 23;

// A NaN keeps its sign and high payload and becomes quiet, as with the processors' instructions.
impl F16 {
    #[inline]
    pub fn to_f32(self) -> f32 {
        let (sign, magnitude) = (u32::from(self.0 & 0x8000) << 16, u32::from(self.0 & 0x7fff));
        let bits = match magnitude {
            0..0x400 => (magnitude as f32 / (1 << 24) as f32).to_bits(),
            0x400..0x7c00 => (magnitude << 13) + REBIAS,
            0x7c00 => 0x7f80_0000,
            _ => magnitude << 13 | 0x7fc0_0000,
        };
        f32::from_bits(sign | bits)
    }

    #[inline]
    pub fn from_f32(value: f32) -> Self {
        let (sign, magnitude) = (value.to_bits() >> 16 & 0x8000, value.abs().to_bits());
        let bits = match magnitude {
            // Beside 0.5, fp32 is spaced as fp16's subnormals are, so the addition rounds.
            0..0x3880_0000 => (value.abs() + 0.5).to_bits() - 0.5f32.to_bits(),
            0x3880_0000..0x4780_0000 => (magnitude - REBIAS + 0xfff + (magnitude >> 13 & 1)) >> 13,
            0x4780_0000..=0x7f80_0000 => 0x7c00,
            _ => magnitude >> 13 & 0x3ff | 0x7e00,
        };
        Self((sign | bits) as u16)
    }
}

impl Bf16 {
    #[inline]
    pub fn to_f32(self) -> f32 {
        f32::from_bits(u32::from(self.0) << 16)
    }

    #[inline]
    pub fn from_f32(value: f32) -> Self {
        if value.is_nan() { Self(0x7fc0) } else { Self::from_number(value) }
    }

    /// As [`Self::from_f32`], for a value that is not NaN.
    #[inline(always)]
    pub fn from_number(value: f32) -> Self {
        let bits = value.to_bits();
        Self(((bits + 0x7fff + (bits >> 16 & 1)) >> 16) as u16)
    }
}
