//! Random calls against the reference.

use fastrand::Rng;
use tensorcore::datatype::{Category, Datatype, Scalar};
use tensorcore::operators::{OperatorType, ReduceOp};
use tensorcore::threadpool::Pool;

use crate::call::{Call, Op, Operand};
use crate::common::{Overlap, any_dims, any_strides, for_each_seed, pick, three_threads};
use crate::reference;

const FLOATS: [Datatype; 5] =
    [Datatype::Fp32, Datatype::Fp32, Datatype::Fp16, Datatype::Bf16, Datatype::Fp64];

/// Elements of one of the kinds that take paths of their own: ties, zeros, a large mean, either end of
/// the range, and a few that are not finite.
pub fn any_values(rng: &mut Rng, op: Op, datatype: Datatype, count: usize) -> impl FnMut() -> Scalar + use<> {
    let mut rng = rng.fork();
    let extreme = match datatype.real() {
        Datatype::Fp16 => 1e3,
        Datatype::Fp64 => pick(&mut rng, &[1e150, 1e300]),
        _ => pick(&mut rng, &[1e15, 1e30]),
    };
    let (centre, spread) = match rng.u8(..10) {
        _ if op == Op::Reduce(ReduceOp::Product) => (1.0, pick(&mut rng, &[0.001, 0.1, 2.0])),
        0 => (pick(&mut rng, &[1.0, -1000.0, 50_000.0]), 1.0),
        1 => (0.0, extreme),
        2 => (0.0, 1.0 / extreme),
        3 => pick(
            &mut rng,
            &[(extreme, extreme / 500.0), (1.0 / extreme, 0.002 / extreme), (extreme, 0.0), (0.1, 0.0)],
        ),
        4 => (0.0, 100.0),
        _ => (0.0, 3.0),
    };
    let (has_ties, usual) =
        (rng.u8(..4) == 0, pick(&mut rng, &[None, None, None, None, None, Some(0), Some(-1)]));
    let rarity = if rng.u8(..4) == 0 || usual.is_some() {
        1 + count / pick(&mut rng, &[1, 3, 30])
    } else {
        usize::MAX
    };
    move || {
        let mut number = || {
            let is_rare = rng.usize(..rarity) == 0;
            let unit = if has_ties { rng.i8(-2..=2).into() } else { 2.0 * rng.f64() - 1.0 };
            match (is_rare, usual) {
                (true, _) => pick(
                    &mut rng,
                    &[f64::NAN, -f64::NAN, f64::INFINITY, -f64::INFINITY, -f64::INFINITY, -0.0, 0.0],
                ),
                (false, Some(0)) => pick(&mut rng, &[0.0, -0.0]),
                (false, _) => centre + spread * unit,
            }
        };
        match datatype.category() {
            Category::Float => Scalar::Float(number()),
            Category::Complex => Scalar::Complex(number(), number() - centre),
            _ if rng.usize(..rarity) == 0 => Scalar::Int(pick(&mut rng, &[0, 2, 128, i64::MIN, i64::MAX])),
            _ => {
                Scalar::Int(usual.unwrap_or_else(|| if has_ties { rng.i64(-2..=2) } else { rng.i64(..) | 1 }))
            }
        }
    }
}

fn any_operand(rng: &mut Rng, datatype: Datatype, dims: &[i64], overlap: Overlap) -> Operand {
    let strides = (rng.u8(..3) != 0).then(|| any_strides(rng, dims, overlap));
    Operand::new(datatype, dims, strides.as_deref(), rng.bool())
}

fn any_call(rng: &mut Rng, dims: &[i64]) -> Call {
    let op = pick(rng, &Op::all());
    let (datatype, result) = loop {
        let datatype = if rng.bool() { pick(rng, &FLOATS) } else { pick(rng, &Datatype::PLAIN) };
        if let Some(result) = op.result(datatype) {
            break (datatype, result);
        }
    };
    let rank = dims.len().max(1) as i64;
    let mut axes: Vec<i64> = (0..rank).map(|axis| if rng.bool() { axis } else { axis - rank }).collect();
    rng.shuffle(&mut axes);
    axes.truncate(match op {
        Op::Reduce(_) if rng.bool() => rng.usize(0..=axes.len()),
        _ if op.is_norm() && rng.bool() => rng.usize(1..=axes.len()),
        _ => 1,
    });
    let dims: Vec<i64> = dims.iter().map(|&dim| if op.is_extreme() { dim.max(1) } else { dim }).collect();
    let values = any_values(rng, op, datatype, dims.iter().product::<i64>() as usize);
    let overlap = if rng.u8(..4) == 0 { Overlap::Any } else { Overlap::None };
    let mut inputs = vec![Some(any_operand(rng, datatype, &dims, overlap).fill(values))];
    let num_outputs = if op == Op::Other(OperatorType::LayerNorm) { 3 } else { 1 };
    for _ in 0..if op.is_norm() { num_outputs.min(2) } else { 0 } {
        let own: Vec<i64> = dims[rng.usize(..=dims.len())..]
            .iter()
            .map(|&dim| if rng.u8(..3) == 0 { 1 } else { dim })
            .collect();
        let datatype = if rng.bool() { datatype } else { pick(rng, &FLOATS) };
        let factor =
            any_operand(rng, datatype, &own, Overlap::Any).fill(|| Scalar::Float(rng.f64() * 4.0 - 2.0));
        inputs.push((rng.u8(..4) != 0).then_some(factor));
    }
    let param =
        if op.is_norm() { pick(rng, &[1e-5, 1e-5, 1e-12, 0.0]) } else { pick(rng, &[0.0, 1.0, 2.5, -1.0]) };
    let keeps_dims = matches!(op, Op::Reduce(_)) && rng.bool();
    let mut call = Call { op, axes, keeps_dims, param, inputs, outputs: Vec::new() };
    for output in 0..num_outputs {
        let other = pick(rng, &Datatype::PLAIN);
        let datatype = if other.category() >= result.category() && rng.bool() { other } else { result };
        let operand = any_operand(rng, datatype, &call.output_dims(output), Overlap::None);
        call.outputs.push((output == 0 || rng.bool()).then_some(operand));
    }
    call
}

fn check(rng: &mut Rng, dims: &[i64]) {
    let call = any_call(rng, dims);
    check_call(rng, call);
}

pub fn check_call(rng: &mut Rng, mut call: Call) {
    let outputs = call.run(Pool::NONE);
    reference::check(&mut call, &outputs);
    assert!(call.run(three_threads()) == outputs, "the pool changes the bits of {call:?}");
    let (x, y) = (call.x(), call.outputs[0].as_ref().unwrap());
    if (x.datatype, x.layout.dims()) == (y.datatype, y.layout.dims()) && !x.layout.may_overlap_itself() {
        call.run_into(x, if rng.bool() { Pool::NONE } else { three_threads() });
        assert!(
            call.inputs[0].as_mut().unwrap().bytes() == outputs[0],
            "in place, the bits of {call:?} change"
        );
    }
}

#[test]
fn any_layout_gives_what_plain_loops_give() {
    for_each_seed(3000, |rng| {
        let dims = any_dims(rng);
        check(rng, &dims);
    });
}

/// These have so few rows, or so few columns, that threads share them.
#[test]
fn long_rows_give_what_plain_loops_give() {
    for_each_seed(150, |rng| {
        let others = pick(rng, &[&[][..], &[], &[2], &[5], &[40], &[2, 3]]);
        let mut dims = [others, &[rng.i64(70_000..250_000) / others.iter().product::<i64>()]].concat();
        rng.shuffle(&mut dims);
        check(rng, &dims);
    });
}
