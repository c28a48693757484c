//! The memory that a value of a graph needs.

use super::Shape;
use crate::datatype::Datatype;
use crate::error::{Result, invalid};

/// The bytes of one row's zero point and scale.
const PARAMS_SIZE: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Extent {
    pub size: usize,
    /// Of the quantization params; 0 when the value is not quantized.
    pub params_size: usize,
}

impl Extent {
    /// `num_nonbatch_dims` matters only for a quantized datatype.
    #[inline]
    pub fn of(shape: &Shape, datatype: Datatype, num_nonbatch_dims: usize) -> Result<Self> {
        let num_rows = if datatype.is_quantized() { shape.num_rows(num_nonbatch_dims)? } else { 0 };
        if num_rows > isize::MAX as usize / PARAMS_SIZE {
            return Err(invalid!("shape {shape} of {datatype} needs more than PTRDIFF_MAX bytes"));
        }
        Ok(Self { size: shape.size(datatype)?, params_size: num_rows * PARAMS_SIZE })
    }

    /// Raises each size to what `needed` has, and says whether either rose.
    #[inline]
    pub fn raise_to(&mut self, needed: Extent) -> bool {
        let before = *self;
        self.size = self.size.max(needed.size);
        self.params_size = self.params_size.max(needed.params_size);
        *self != before
    }
}
