//! All the inputs of the halves, and dense samples of the wider floats.

use fastrand::Rng;
use tensorcore::datatype::Datatype::{self, Bf16, Fp16, Fp32, Fp64};
use tensorcore::operator::{BinaryOp, UnaryOp};

use crate::operators::{check_unary, unary_pairs};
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
        let ties = || values.iter().map(|&x| x + (crate::real::ulp(x, half) / 2.0).copysign(x));
        let singles = ties().flat_map(|x| [(x as f32).next_down().into(), x, (x as f32).next_up().into()]);
        check_cast(Fp32, half, &array(singles.map(Value::real), Fp32));
        let doubles = ties().flat_map(|x| [x.next_down(), x, x.next_up()]);
        check_cast(Fp64, half, &array(doubles.map(Value::real), Fp64));
    }
}

#[test]
fn samples_of_the_transcendental_functions() {
    let mut rng = Rng::with_seed(5);
    let pairs = unary_pairs()
        .filter(|&(op, datatype)| crate::real::bound(op) > 0.5 && matches!(datatype, Fp32 | Fp64));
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

#[test]
fn pow_at_every_pair_of_edges_and_on_samples() {
    let mut rng = Rng::with_seed(6);
    let edges: Vec<f64> =
        EDGES.iter().chain(&[16777215.0, 0.99999994, 1.0000001]).flat_map(|&x| [x, -x]).collect();
    let mut pairs: Vec<_> = edges.iter().flat_map(|&x| edges.iter().map(move |&y| (x, y))).collect();
    pairs.extend(
        std::iter::repeat_with(|| crate::real::pow_sample(&mut rng))
            .take(50_000)
            .map(|(x, y)| (x.into(), y.into())),
    );
    for datatype in [Fp16, Bf16, Fp32, Fp64] {
        let bases = array(pairs.iter().map(|pair| Value::real(pair.0)), datatype);
        let exponents = array(pairs.iter().map(|pair| Value::real(pair.1)), datatype);
        check_values(
            &format!("pow in {datatype}"),
            &|isa| isa.binary(BinaryOp::Pow, datatype).unwrap(),
            &[&bases, &exponents],
            &|x| reference::binary(BinaryOp::Pow, datatype, x[0], x[1]),
        );
    }
}
