//! What describes data.

/// Which fields of a `tc_scalar` hold its value.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::FromRepr)]
pub enum ScalarKind {
    /// True when `integer` is not 0.
    Bool = 1,
    /// `integer`.
    Int = 2,
    /// `integer` holds the bits of a `uint64_t`.
    Uint = 3,
    /// `real`.
    Float = 4,
    /// `real` and `imag`.
    Complex = 5,
}

/// The type of a tensor's elements. A bool is one byte, and any byte but 0 is true.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::Display, strum::FromRepr)]
#[strum(serialize_all = "lowercase")]
pub enum Datatype {
    Bool = 1,
    Uint8 = 2,
    Uint16 = 3,
    Uint32 = 4,
    Uint64 = 5,
    Int8 = 6,
    Int16 = 7,
    Int32 = 8,
    Int64 = 9,
    Fp16 = 10,
    Bf16 = 11,
    Fp32 = 12,
    Fp64 = 13,
    Complex64 = 14,
    Complex128 = 15,
    /// Dynamically quantized int8: for graph values and `tc_value_extent` only.
    Qdint8 = 16,
    /// Dynamically quantized uint8: for graph values and `tc_value_extent` only.
    Qduint8 = 17,
}

/// An arrangement of a shape's elements without gaps.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::FromRepr, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum MemoryFormat {
    /// None asked for: each function says what that means.
    Default = 0,
    /// Row-major.
    Contiguous = 1,
    /// NHWC in memory, for a shape of 4 dims given as NCHW.
    ChannelsLast = 2,
    /// NDHWC in memory, for a shape of 5 dims given as NCDHW.
    #[expect(non_camel_case_types)]
    ChannelsLast_3d = 3,
    /// The dim order that is already there.
    Preserve = 4,
}

/// XNNPACK's layout: real = (quantized - zero_point) * scale.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct QuantizationParams {
    pub zero_point: i32,
    pub scale: f32,
}

/// A buffer that needs a place in the arena from one step to another.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BufferRequest {
    /// In bytes. A buffer of size 0 gets offset 0.
    pub size: usize,
    /// Of the offset: a power of two, with 0 read as 1.
    pub alignment: usize,
    /// The first step at which the buffer is alive.
    pub first_use: u32,
    /// The last step at which the buffer is alive, inclusive.
    pub last_use: u32,
}
