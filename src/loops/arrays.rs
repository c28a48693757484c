//! The loops on checked arrays, which keep the operands' contract by their invariants.

use super::moves::Move;
use super::{Operand, Walk, elementwise, fill, run_flat};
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
        if input.datatype() != self.datatype() {
            return self.compute(&cast(input.datatype(), self.datatype()), &[input], pool);
        }
        let mut plan = Move::empty(self.datatype());
        plan.plan(self.shape().dims(), self.operand(), (input.shape().dims(), input.operand()));
        // SAFETY: A2 to A4.
        unsafe { plan.run(self.data_mut(), input.data(), pool) }
    }

    /// Broadcasts the inputs, casts them for `kernel`, and casts its results.
    #[inline(never)]
    pub fn compute(&self, kernel: &Kernel, inputs: &[Array], pool: Pool) {
        let (mut walk, mut data) = (Walk::empty(), [std::ptr::null(); MAX_INPUTS]);
        let inputs = inputs.iter().zip(&mut data).map(|(input, data)| {
            *data = input.data();
            (input.shape().dims(), input.operand())
        });
        elementwise::plan(&mut walk, kernel, self.shape().dims(), self.operand(), inputs);
        // SAFETY: A2 to A4.
        unsafe { elementwise::run(&walk, kernel, self.data_mut(), &data, pool) }
    }
}
