//! All the inputs of the halves, and dense samples of the wider floats.

use fastrand::Rng;
use tensorcore::abi::{BinaryOp, UnaryOp};
use tensorcore::datatype::Datatype::{self, Bf16, Fp16, Fp32, Fp64};

use crate::operators::{binary_pairs, check_unary, unary_pairs};
use crate::real;
use crate::reference::{self, Expected};
use crate::tester::check_values;
use crate::value::{EDGES, Value, array};

fn every_half() -> Vec<u8> {
    (0..=u16::MAX).flat_map(u16::to_le_bytes).collect()
}

fn check_cast(from: Datatype, to: Datatype, input: &[u8]) {
    check_values(&format!("{from} to {to}"), &|isa| isa.cast(from, to), &[input], &|x| {
        Expected::Exactly(x[0])
    });
}

#[test]
fn every_half_through_each_unary_operator() {
    for (op, datatype) in unary_pairs().filter(|(_, datatype)| datatype.is_half()) {
        check_unary(op, datatype, [0.3, 6.0], &every_half());
    }
}

#[test]
fn every_half_through_each_cast() {
    for other in Datatype::PLAIN {
        for half in [Fp16, Bf16] {
            check_cast(half, other, &every_half());
            if other.size() == 2 {
                check_cast(other, half, &every_half());
            }
        }
    }
}

#[test]
fn every_tie_between_halves_and_its_neighbours() {
    for half in [Fp16, Bf16] {
        let values: Vec<f64> =
            every_half().chunks(2).map(|bytes| Value::decode(bytes, half).parts().0).collect();
        let ties = || values.iter().map(|&x| x + (real::ulp(x, half) / 2.0).copysign(x));
        let singles = ties().flat_map(|x| [(x as f32).next_down().into(), x, (x as f32).next_up().into()]);
        check_cast(Fp32, half, &array(singles.map(Value::real), Fp32));
        let doubles = ties().flat_map(|x| [x.next_down(), x, x.next_up()]);
        check_cast(Fp64, half, &array(doubles.map(Value::real), Fp64));
    }
}

#[test]
fn samples_of_the_transcendental_functions() {
    let mut rng = Rng::with_seed(5);
    let pairs =
        unary_pairs().filter(|&(op, datatype)| real::bound(op) > 0.5 && matches!(datatype, Fp32 | Fp64));
    for (op, datatype) in pairs {
        // A batch keeps to one scale, so that whole vectors take the short path.
        for scale in [1e-40, 1e-4, 0.4, 1.5, 6.0, 14.0, 120.0, 800.0, 2e5, 2e9, 1e30] {
            let samples =
                (0..2000).map(|i| Value::real(scale * if i < 1000 { rng.f64() } else { -rng.f64() }));
            check_unary(op, datatype, [1.0, 0.0], &array(samples, datatype));
        }
    }
}

#[test]
fn sine_and_cosine_beside_their_zeros() {
    for datatype in [Fp32, Fp64] {
        let input =
            array((0..100_000).map(|n| Value::real(f64::from(n) * std::f64::consts::FRAC_PI_2)), datatype);
        check_unary(UnaryOp::Sine, datatype, [0.0; 2], &input);
        check_unary(UnaryOp::Cosine, datatype, [0.0; 2], &input);
    }
}

/// Checks an operator on floats at every pair of edge values, and at `samples`.
fn check_pairs(op: BinaryOp, mut samples: impl FnMut() -> (f64, f64)) {
    let edges: Vec<f64> =
        EDGES.iter().chain(&[16777215.0, 0.99999994, 1.0000001]).flat_map(|&x| [x, -x]).collect();
    let mut pairs: Vec<_> = edges.iter().flat_map(|&x| edges.iter().map(move |&y| (x, y))).collect();
    pairs.extend((0..50_000).map(|_| samples()));
    for datatype in [Fp16, Bf16, Fp32, Fp64] {
        let firsts = array(pairs.iter().map(|pair| Value::real(pair.0)), datatype);
        let seconds = array(pairs.iter().map(|pair| Value::real(pair.1)), datatype);
        check_binary(op, datatype, &firsts, &seconds);
    }
}

fn check_binary(op: BinaryOp, datatype: Datatype, a: &[u8], b: &[u8]) {
    check_values(&format!("{op} in {datatype}"), &|isa| isa.binary(op, datatype).unwrap(), &[a, b], &|x| {
        reference::binary(op, datatype, x[0], x[1])
    });
}

#[test]
fn pow_and_atan2_at_edges_and_on_samples() {
    let mut rng = Rng::with_seed(6);
    let widen = |(x, y): (f32, f32)| (x.into(), y.into());
    check_pairs(BinaryOp::Pow, || widen(real::pow_sample(&mut rng)));
    check_pairs(BinaryOp::Pow, || real::wide_pow_sample(&mut rng));
    check_pairs(BinaryOp::Atan2, || widen(real::atan2_sample(&mut rng)));
}

const DIVISIONS: [BinaryOp; 4] = [
    BinaryOp::FloorDivide,
    BinaryOp::TruncatingDivide,
    BinaryOp::FloorRemainder,
    BinaryOp::TruncatingRemainder,
];

#[test]
fn divisions_of_floats_beside_whole_quotients() {
    let mut rng = Rng::with_seed(7);
    for op in DIVISIONS {
        check_pairs(op, || {
            let divisor = (rng.f64() - 0.5) * real::power_of_two(rng.i32(-10..10));
            ((rng.i64(..) >> rng.u32(6..64)) as f64 * divisor, divisor)
        });
    }
}

#[test]
fn divisions_of_integers_beside_whole_quotients() {
    let mut rng = Rng::with_seed(8);
    for (op, datatype) in binary_pairs().filter(|(op, _)| DIVISIONS.contains(op)) {
        let bits = 8 * datatype.size() as u32;
        let mut draw = |bits: u32| i128::from(rng.i64(..) >> rng.u32(64 - bits..64));
        let divisors: Vec<_> = (0..20_000).map(|_| draw(bits)).collect();
        let dividends = divisors.iter().map(|&y| Value::Integer(draw(bits) / y.abs().max(1) * y + draw(2)));
        let dividends = array(dividends, datatype);
        check_binary(op, datatype, &dividends, &array(divisors.into_iter().map(Value::Integer), datatype));
    }
}

#[test]
fn every_pair_of_bytes_through_each_binary_operator() {
    let (a, b): (Vec<_>, Vec<_>) = (0..=u16::MAX).map(|pair| (pair as u8, (pair >> 8) as u8)).unzip();
    for (op, datatype) in binary_pairs().filter(|(_, datatype)| datatype.size() == 1) {
        check_binary(op, datatype, &a, &b);
    }
}

#[test]
fn every_half_is_compared_with_its_neighbours_and_its_negation() {
    for (op, datatype) in binary_pairs().filter(|(op, datatype)| op.is_comparison() && datatype.is_half()) {
        for step in [0, 1, 0x8000] {
            let others: Vec<_> =
                (0..=u16::MAX).flat_map(|bits| bits.wrapping_add(step).to_le_bytes()).collect();
            check_binary(op, datatype, &every_half(), &others);
        }
    }
}
