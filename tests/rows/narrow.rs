//! Layouts that random dims seldom give: a few long columns, which share vectors, and inputs that repeat.

use fastrand::Rng;
use tensorcore::datatype::{Datatype, Scalar};
use tensorcore::operators::{OperatorType, ReduceOp};
use tensorcore::threadpool::Pool;

use crate::call::{Call, Op, Operand};
use crate::common::{for_each_seed, pick};
use crate::random::{any_values, check_call};

const DATATYPES: [Datatype; 7] = [
    Datatype::Fp32,
    Datatype::Fp32,
    Datatype::Fp16,
    Datatype::Fp64,
    Datatype::Int8,
    Datatype::Int32,
    Datatype::Complex64,
];

/// A call with a contiguous output. A norm's factors end before a page that faults.
fn call_on(op: Op, x: Operand, axes: Vec<i64>, factor_dims: &[i64], rng: &mut Rng) -> Call {
    let (datatype, result, mut inputs) = (x.datatype, op.result(x.datatype).unwrap(), vec![Some(x)]);
    for _ in 0..u8::from(op.is_norm()) + u8::from(op == Op::Other(OperatorType::LayerNorm)) {
        let factor = Operand::new(datatype, factor_dims, None, true).fill(|| Scalar::Float(rng.f64() - 0.5));
        inputs.push((rng.u8(..4) != 0).then_some(factor));
    }
    let mut call = Call { op, axes, keeps_dims: false, param: 0.001, inputs, outputs: Vec::new() };
    call.outputs.push(Some(Operand::new(result, &call.output_dims(0), None, true)));
    call
}

fn check_on(rng: &mut Rng, op: Op, dims: [i64; 3], strides: Option<&[i64]>, axes: Vec<i64>) {
    let (datatype, [_, len, width]) = (pick(rng, &DATATYPES), dims);
    if op.result(datatype).is_none() {
        return;
    }
    let values = any_values(rng, op, datatype, dims.iter().product::<i64>() as usize);
    let x = Operand::new(datatype, &dims, strides, true).fill(values);
    let factor_dims = pick(rng, &[[len, 1], [1, width], [len, width]]);
    let call = call_on(op, x, axes, &factor_dims, rng);
    check_call(rng, call);
}

#[test]
fn few_columns_give_what_plain_loops_give() {
    for_each_seed(600, |rng| {
        let (op, longest) = (pick(rng, &Op::all()), pick(rng, &[40, 600, 600, 600, 9000]));
        let dims = [rng.i64(1..=2), rng.i64(8..longest), rng.i64(2..=17)];
        check_on(rng, op, dims, None, vec![1]);
    });
}

#[test]
fn inputs_that_repeat_give_what_plain_loops_give() {
    for_each_seed(200, |rng| {
        let op = pick(rng, &Op::all());
        let dims = [rng.i64(1..=3), rng.i64(1..200), pick(rng, &[8, 13, 64, 100, 256])];
        let mut strides = [dims[1] * dims[2], dims[2], 1];
        strides[rng.usize(..3)] = 0;
        let axes = if matches!(op, Op::Reduce(_)) && rng.bool() { vec![] } else { vec![rng.i64(1..=2)] };
        check_on(rng, op, dims, Some(&strides), axes);
    });
}

/// Gaps between the lines keep them out of one another's vectors, and leave the order of the sums as it is.
#[test]
fn few_columns_have_the_same_bits_with_gaps_between_their_lines() {
    use OperatorType::*;
    let extremes = [ReduceOp::Maximum, ReduceOp::Minimum].map(Op::Reduce);
    let ops = [&extremes[..], &[Softmax, LogSoftmax, LayerNorm, RmsNorm].map(Op::Other)].concat();
    for_each_seed(300, |rng| {
        let (op, datatype) = (pick(rng, &ops), pick(rng, &[Datatype::Fp32, Datatype::Fp16]));
        let dims @ [len, width] = [rng.i64(8..700), rng.i64(2..16)];
        let [dense, gapped] = [width, width + 1].map(|stride| {
            let rng = &mut rng.clone();
            let values = any_values(rng, op, datatype, (len * width) as usize);
            let x = Operand::new(datatype, &dims, Some(&[stride, 1]), true).fill(values);
            call_on(op, x, vec![0], &[len, 1], rng).run(Pool::NONE)
        });
        assert!(dense == gapped, "{op:?} of {datatype} {dims:?}");
    });
}
