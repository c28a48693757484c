//! The engine on checked arrays, which keep the operands' contract by their invariants.

use super::{Operand, apply, copy, copy_flat, fill, fill_flat, run_flat};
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

    /// Whether both are one run of elements, in the same order.
    #[inline(always)]
    fn is_flat_with(&self, output: &Array) -> bool {
        output.layout().is_dense() && self.layout().is_arranged_like(output.layout())
    }
}

impl ArrayMut<'_> {
    /// `value` is of the array's datatype.
    pub fn fill(&self, value: &Element, pool: Pool) {
        // SAFETY: A2 and A3.
        unsafe {
            if self.layout().is_dense() {
                fill_flat(self.datatype(), self.shape().num_elements(), self.data_mut(), value, pool)
            } else {
                fill(self.shape().dims(), self.operand(), self.data_mut(), value, pool)
            }
        }
    }

    /// Broadcasts and casts `input`.
    pub fn copy_from(&self, input: Array, pool: Pool) {
        if input.datatype() != self.datatype() {
            return self.compute(&cast(input.datatype(), self.datatype()), &[input], pool);
        }
        // SAFETY: A2 to A4.
        unsafe {
            if input.is_flat_with(self) {
                return copy_flat(
                    self.datatype(),
                    self.shape().num_elements(),
                    self.data_mut(),
                    input.data(),
                    pool,
                );
            }
            let mut strides = Strides::default();
            let operand = input.broadcast_operand(self, &mut strides);
            copy(self.shape().dims(), self.operand(), self.data_mut(), operand, input.data(), pool)
        }
    }

    /// Broadcasts the inputs, casts them for `kernel`, and casts its results.
    pub fn compute(&self, kernel: &Kernel, inputs: &[Array], pool: Pool) {
        let count = inputs.len();
        assert!(count == kernel.num_inputs.into());
        let input = |position: usize| &inputs[position.min(count - 1)];
        let data: [_; MAX_INPUTS] = std::array::from_fn(|position| input(position).data());
        let is_direct = |(input, &taken): (&Array, _)| input.datatype() == taken && input.is_flat_with(self);
        // SAFETY: A2 to A4.
        unsafe {
            if kernel.output == self.datatype() && inputs.iter().zip(&kernel.inputs).all(is_direct) {
                return run_flat(kernel, self.shape().num_elements(), self.data_mut(), data, pool);
            }
            let (mut strides, mut operands) =
                ([Strides::default(); MAX_INPUTS], [self.operand(); MAX_INPUTS]);
            for ((operand, strides), input) in operands.iter_mut().zip(&mut strides).zip(inputs) {
                *operand = input.broadcast_operand(self, strides);
            }
            let dims = self.shape().dims();
            apply(kernel, dims, self.operand(), self.data_mut(), &operands[..count], &data[..count], pool)
        }
    }
}
