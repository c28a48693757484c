//! Static quantization over operands of any layout.

use crate::array::{Array, ArrayMut};
use crate::datatype::{Datatype, Element};
use crate::kernels::indexing::affine::{Affine, Run};
use crate::kernels::movement::Axis;
use crate::loops::flat::spread_row;
use crate::loops::nest::UNUSED_STRIDES;
use crate::loops::split::outgrows_cache;
use crate::loops::walk::Starts;
use crate::loops::{Access, Operand, Role, Span, Walk, WalkOptions};
use crate::shape::Strides;
use crate::threadpool::Pool;

/// A row of this many elements is quicker with its one scale than joined to others with a scale for each element.
const CHEAP_ROW_LEN: usize = 32;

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
                let value = array.only_element().parts().0;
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
    if !is_one_run {
        return walk(affine, output, [Some(input), arrays[0], arrays[1]], &constants, pool);
    }
    let (output_size, input_size) = (affine.output.size(), affine.input.size());
    let stream = outgrows_cache(len, output_size) && output.data() != input.data();
    // SAFETY: A2 to A4, and each range is a part of both arrays that no other range has.
    unsafe {
        spread_row(pool, output.data_mut(), len, output_size, cost(affine), |range| {
            let (to, from) =
                (output.data().add(range.start * output_size), input.data().add(range.start * input_size));
            let data = [to, from, constants[0].as_ptr(), constants[1].as_ptr()].map(<*const u8>::cast_mut);
            affine.run(&Run { len: range.len(), data, repeated: Run::ONE_SCALE, stream, rows: Axis::ONCE })
        })
    }
}

/// An element's time, in the units of `Kernel::cost`.
fn cost(affine: &Affine) -> usize {
    if affine.output.size() == 8 { 8 } else { 2 }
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
    let (options, mut walk) =
        (WalkOptions { cost: cost(affine), max_repeated: 3, ..WalkOptions::default() }, Walk::<4>::empty());
    let starts = Starts { cheap_len: Some(CHEAP_ROW_LEN), casts: false };
    walk.plan(output.shape().dims(), |operand| roles.get(operand).copied(), options, starts);
    // SAFETY: A2 to A4, and a span has the loop's datatypes.
    unsafe {
        walk.run_by_rows(
            &data.map(<*const u8>::cast_mut),
            pool,
            |&Span { len, data, repeated, stream }, &rows| {
                affine.run(&Run { len, data, repeated, stream, rows })
            },
        );
    }
}
