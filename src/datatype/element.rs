//! One element of any datatype.

/// The bytes of one element, at the start; the rest are zero. The holder knows the datatype.
#[repr(C, align(8))]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Element(pub [u8; 16]);

impl Element {
    #[inline]
    pub fn from_bytes<const N: usize>(bytes: [u8; N]) -> Self {
        let mut element = Self::default();
        element.0[..N].copy_from_slice(&bytes);
        element
    }

    #[inline]
    pub fn from_parts<const N: usize>(real: [u8; N], imag: [u8; N]) -> Self {
        let mut element = Self::from_bytes(real);
        element.0[N..2 * N].copy_from_slice(&imag);
        element
    }

    #[inline]
    pub fn as_ptr(&self) -> *const u8 {
        self.0.as_ptr()
    }
}
