//! Static quantization over operands of any layout.

use crate::array::{Array, ArrayMut};
use crate::datatype::{Datatype, Element};
use crate::engine::nest::UNUSED_STRIDES;
use crate::engine::split::is_small;
use crate::engine::{Access, Operand, Role, Walk, WalkOptions};
use crate::kernels::indexing::affine::{Affine, Run};
use crate::shape::Strides;
use crate::threadpool::Pool;

const COST: usize = 2;

/// `params` are the scales and the zero points, which broadcast to the output. An absent one is 0.
pub fn apply_affine(affine: &Affine, output: ArrayMut, input: Array, params: [Option<Array>; 2], pool: Pool) {
    let len = output.shape().num_elements();
    if len == 0 {
        return;
    }
    // A param of one element is converted here, once.
    let mut constants = [Element::default(); 2];
    let mut arrays = [None; 2];
    for (position, param) in params.into_iter().enumerate() {
        match param {
            Some(array) if array.shape().num_elements() == 1 => {
                let value = array.only_element();
                constants[position] = match affine.params {
                    Datatype::Fp32 => Element::from_bytes((value as f32).to_ne_bytes()),
                    _ => Element::from_bytes(value.to_ne_bytes()),
                };
            }
            array => arrays[position] = array,
        }
    }
    let is_one_run = arrays.iter().all(Option::is_none)
        && (input.datatype(), output.datatype()) == (affine.input, affine.output)
        && output.layout().is_dense()
        && input.layout().is_arranged_like(output.layout());
    if is_one_run && is_small(len, COST) {
        let (scales, zero_points, repeated) =
            (constants[0].as_ptr(), constants[1].as_ptr(), [false, true, true]);
        // SAFETY: A2 to A4.
        unsafe {
            affine.run(&Run {
                len,
                output: output.data_mut(),
                input: input.data(),
                scales,
                zero_points,
                repeated,
            })
        }
    } else {
        walk(affine, output, [Some(input), arrays[0], arrays[1]], &constants, pool);
    }
}

#[inline(never)]
fn walk(affine: &Affine, output: ArrayMut, inputs: [Option<Array>; 3], constants: &[Element; 2], pool: Pool) {
    let constant = Operand { datatype: affine.params, strides: &UNUSED_STRIDES };
    let mut roles = [Role { operand: constant, presented: affine.params, access: Access::Read }; 4];
    roles[0] = Role { operand: output.operand(), presented: affine.output, access: Access::Write };
    roles[1].presented = affine.input;
    let mut data = [output.data(), output.data(), constants[0].as_ptr(), constants[1].as_ptr()];
    let mut strides = [Strides::default(); 3];
    for (position, strides) in strides.iter_mut().enumerate() {
        if let Some(array) = inputs[position] {
            (roles[1 + position].operand, data[1 + position]) =
                (array.broadcast_operand(&output, strides), array.data());
        }
    }
    let options = WalkOptions { cost: COST, max_repeated: 3, ..WalkOptions::default() };
    // SAFETY: A2 to A4, and a span has the loop's datatypes.
    unsafe {
        Walk::<4>::new(output.shape().dims(), &roles, options).run(
            &data.map(<*const u8>::cast_mut),
            pool,
            |span| {
                let [output, input, scales, zero_points] = span.data;
                let repeated = [1, 2, 3].map(|operand| span.repeated >> operand & 1 == 1);
                affine.run(&Run { len: span.len, output, input, scales, zero_points, repeated })
            },
        );
    }
}
