use fastrand::Rng;
use tensorcore::datatype::{Datatype, Element};
use tensorcore::kernels::Isa;
use tensorcore::kernels::movement::{Axes, Axis, Mover, fence};
use tensorcore::loops::{Transfer, copy, fill};

use crate::fixture::*;

fn check_copy(rng: &mut Rng, dims: &[i64], mut output: Array, mut input: Array) {
    output.expect(0, input.expected(input.datatype), input.datatype);
    // SAFETY: the arrays have these dims, and are apart.
    unsafe {
        if rng.bool() {
            copy(dims, output.operand(), output.data(), input.operand(), input.data(), any_pool(rng));
        } else {
            Transfer::new(dims, output.operand(), input.operand()).run(
                output.data(),
                input.data(),
                any_pool(rng),
            );
        }
    }
    output.check((dims, input.operand()));
    input.check(dims);
}

/// Copies a whole array as one block, on each instruction set.
fn check_mover(rng: &mut Rng, datatype: Datatype, dims: &[i64], strides: [Vec<i64>; 2]) {
    let size = datatype.size();
    for isa in Isa::available() {
        let [mut output, input] = strides.clone().map(|strides| Array::new(rng, datatype, dims, strides));
        output.expect(0, input.expected(datatype), datatype);
        let mut axes: Axes<2> = (0..dims.len())
            .filter(|&dim| dims[dim] > 1)
            .map(|dim| Axis {
                len: dims[dim] as usize,
                strides: [0, 1].map(|side| strides[side][dim] as usize * size),
            })
            .collect();
        axes.sort_by_key(|axis| axis.strides[0]);
        let stream = rng.bool();
        // SAFETY: the machine has `isa`, and the axes are those of the two arrays.
        unsafe { Mover::for_isa(isa).copy(size, &mut axes, output.data(), input.data(), stream) };
        fence();
        output.check((isa, stream, dims, &input.strides));
    }
}

#[test]
fn blocks_move_on_each_instruction_set() {
    for_each_seed(1000, |rng| {
        let dims = any_dims(rng);
        let strides = [Overlap::None, Overlap::Any].map(|overlap| any_strides(rng, &dims, overlap));
        let datatype = pick(rng, &ONE_OF_EACH_SIZE);
        if !dims.contains(&0) {
            check_mover(rng, datatype, &dims, strides);
        }
    });
}

#[test]
fn planes_move_at_lengths_around_every_register_tile() {
    for_each_seed(6000, |rng| {
        let mut dims = [rng.i64(1..=70), pick(rng, &[4, 17, 70])];
        dims[1] = rng.i64(1..=dims[1]);
        rng.shuffle(&mut dims);
        let [rows, cols] = dims;
        let [dst_gap, src_gap] = [(); 2].map(|()| pick(rng, &[0, 0, 0, 1, 5]));
        let step = rng.i64(0..=5);
        let source =
            pick(rng, &[[1, rows + src_gap], [1, rows + src_gap], [cols * step + src_gap, step], [1, step]]);
        let datatype = pick(rng, &ONE_OF_EACH_SIZE);
        check_mover(rng, datatype, &dims, [vec![cols + dst_gap, 1], source.to_vec()]);
    });
}

#[test]
fn copies_match_enumeration() {
    for_each_seed(1500, |rng| {
        let (dims, datatype) = (any_dims(rng), pick(rng, &ONE_OF_EACH_SIZE));
        let [output, input] =
            [Overlap::None, Overlap::Any].map(|overlap| Array::any(rng, datatype, &dims, overlap));
        check_copy(rng, &dims, output, input);
    });
}

#[test]
fn casts_match_enumeration() {
    for_each_seed(700, |rng| {
        let dims = any_dims(rng);
        let [output, input] = [Overlap::None, Overlap::Any].map(|overlap| {
            let datatype = pick(rng, &Datatype::PLAIN);
            Array::any(rng, datatype, &dims, overlap)
        });
        check_copy(rng, &dims, output, input);
    });
}

#[test]
fn a_cast_may_overwrite_its_input() {
    for_each_seed(100, |rng| {
        let dims = any_dims(rng);
        let mut array = Array::any(rng, Datatype::Int32, &dims, Overlap::None);
        array.expect(0, array.expected(Datatype::Fp32), Datatype::Int32);
        let mut output = array.operand();
        output.datatype = Datatype::Fp32;
        // SAFETY: the two operands coincide.
        unsafe { copy(&dims, output, array.data(), array.operand(), array.data(), any_pool(rng)) };
        array.check(&dims);
    });
}

fn check_fill(rng: &mut Rng, dims: &[i64], mut output: Array) {
    let mut value = Element::default();
    rng.fill(&mut value.0[..output.datatype.size()]);
    output.expect_all(&value);
    // SAFETY: the array has these dims.
    unsafe { fill(dims, output.operand(), output.data(), &value, any_pool(rng)) };
    output.check(dims);
}

#[test]
fn fills_match_enumeration_even_where_the_output_overlaps_itself() {
    for_each_seed(1500, |rng| {
        let (dims, datatype) = (any_dims(rng), pick(rng, &ONE_OF_EACH_SIZE));
        let output = Array::any(rng, datatype, &dims, Overlap::Any);
        check_fill(rng, &dims, output);
    });
}

#[test]
fn outputs_larger_than_the_cache_are_streamed_correctly() {
    let rng = &mut Rng::with_seed(1);
    let (dims, datatype) = ([1201, 1403], Datatype::Complex128);
    for (output, input) in [([1403, 1], [1403, 1]), ([1405, 1], [0, 1]), ([1403, 1], [1, 1201])] {
        let [output, input] =
            [output, input].map(|strides| Array::new(rng, datatype, &dims, strides.to_vec()));
        check_copy(rng, &dims, output, input);
    }
    // A transpose streams sooner, into rows that are whole cache lines apart.
    let [output, input] =
        [[600, 1], [1, 500]].map(|strides| Array::new(rng, datatype, &[500, 599], strides.to_vec()));
    check_copy(rng, &[500, 599], output, input);
    for strides in [[1403, 1], [1404, 1]] {
        let output = Array::new(rng, datatype, &dims, strides.to_vec());
        check_fill(rng, &dims, output);
    }
}
