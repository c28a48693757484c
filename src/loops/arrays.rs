//! The loops on checked arrays, which keep the operands' contract by their invariants.

use super::{Operand, apply, copy, fill, run_flat};
use crate::array::{Array, ArrayMut};
use crate::datatype::{Datatype, Element, Scalar};
use crate::kernels::{Kernel, MAX_INPUTS, cast};
use crate::shape::Strides;
use crate::threadpool::Pool;

impl<'a> Array<'a> {
    /// For an iteration over its own dims.
    #[inline(always)]
    pub fn operand(&self) -> Operand<'a> {
        Operand { datatype: self.datatype(), strides: self.layout().strides() }
    }

    /// For an iteration over the dims of `output`, to which it must broadcast.
    #[inline(always)]
    pub fn broadcast_operand<'b>(&self, output: &Array, strides: &'b mut Strides) -> Operand<'b> {
        Operand { datatype: self.datatype(), strides: self.layout().broadcast_into(output.shape(), strides) }
    }

    /// The value of an array of one element.
    pub fn only_element(&self) -> Scalar {
        assert!(self.shape().num_elements() == 1);
        let (widen, mut parts) = (cast(self.datatype(), self.datatype().widest()), [0u64; 2]);
        // SAFETY: A2, and `parts` holds one element of any datatype, apart from it.
        unsafe { run_flat(&widen, 1, parts.as_mut_ptr().cast(), [self.data(); _], Pool::NONE) };
        match widen.output {
            Datatype::Int64 => Scalar::Int(parts[0].cast_signed()),
            Datatype::Uint64 => Scalar::Uint(parts[0]),
            Datatype::Fp64 => Scalar::Float(f64::from_bits(parts[0])),
            _ => Scalar::Complex(f64::from_bits(parts[0]), f64::from_bits(parts[1])),
        }
    }
}

impl ArrayMut<'_> {
    /// `value` is of the array's datatype.
    pub fn fill(&self, value: &Element, pool: Pool) {
        // SAFETY: A2 and A3.
        unsafe { fill(self.shape().dims(), self.operand(), self.data_mut(), value, pool) }
    }

    /// Broadcasts and casts `input`.
    pub fn copy_from(&self, input: Array, pool: Pool) {
        let mut strides = Strides::default();
        let operand = input.broadcast_operand(self, &mut strides);
        // SAFETY: A2 to A4.
        unsafe { copy(self.shape().dims(), self.operand(), self.data_mut(), operand, input.data(), pool) }
    }

    /// Broadcasts the inputs, casts them for `kernel`, and casts its results.
    pub fn compute(&self, kernel: &Kernel, inputs: &[Array], pool: Pool) {
        let mut strides = [Strides::default(); MAX_INPUTS];
        let (mut operands, mut data) = ([self.operand(); MAX_INPUTS], [std::ptr::null(); MAX_INPUTS]);
        for (position, (input, strides)) in inputs.iter().zip(&mut strides).enumerate() {
            (operands[position], data[position]) = (input.broadcast_operand(self, strides), input.data());
        }
        let (dims, operands) = (self.shape().dims(), &operands[..inputs.len()]);
        // SAFETY: A2 to A4.
        unsafe { apply(kernel, dims, self.operand(), self.data_mut(), operands, &data, pool) }
    }
}
