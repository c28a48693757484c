//! Every operator and cast on every datatype, through the tester.

use strum::VariantArray;
use tensorcore::abi::{BinaryOp, UnaryOp};
use tensorcore::datatype::{Category, Datatype, Element};
use tensorcore::kernels::{Isa, Params, isa};

use crate::reference::{self, Expected};
use crate::tester::{Tester, check_values, run};
use crate::value::{Value, array, random};

/// Each pair of a unary operator and a datatype in which it works.
pub fn unary_pairs() -> impl Iterator<Item = (UnaryOp, Datatype)> {
    let pairs = UnaryOp::VARIANTS.iter().flat_map(|&op| Datatype::PLAIN.map(|datatype| (op, datatype)));
    pairs.filter(|&(op, datatype)| isa().unary(op, datatype, Params::default()).is_some())
}

pub fn binary_pairs() -> impl Iterator<Item = (BinaryOp, Datatype)> {
    let pairs = BinaryOp::VARIANTS.iter().flat_map(|&op| Datatype::PLAIN.map(|datatype| (op, datatype)));
    pairs.filter(|&(op, datatype)| isa().binary(op, datatype).is_some())
}

/// Checks the values of a unary operator on `input`.
pub fn check_unary(op: UnaryOp, datatype: Datatype, params: [f64; 2], input: &[u8]) {
    let params = params.map(|param| Value::real(param).cast(datatype.arithmetic()));
    check_values(
        &format!("{op} {params:?} in {datatype}"),
        &|isa| isa.unary(op, datatype, params.map(|param| param.encode(datatype.arithmetic()))).unwrap(),
        &[input],
        &|x| reference::unary(op, datatype, x[0], params),
    );
}

#[test]
fn unary_operators() {
    let mut tester = Tester::new(1);
    for (op, datatype) in unary_pairs() {
        let params = [1.5, 5.0].map(|param| Value::real(param).cast(datatype.arithmetic()));
        tester.check(
            &format!("{op} in {datatype}"),
            &|isa| isa.unary(op, datatype, params.map(|param| param.encode(datatype.arithmetic()))).unwrap(),
            &|x| reference::unary(op, datatype, x[0], params),
        );
        if op.num_params() > 0 {
            for params in
                [[-2.0, 0.0], [0.0, 1.0], [3.0, 1.0], [f64::NAN, 1.0], [0.01, f64::NAN], [f64::INFINITY; 2]]
            {
                check_unary(op, datatype, params, &random(&mut tester.rng, datatype, 300));
            }
        }
    }
}

#[test]
fn binary_operators() {
    let mut tester = Tester::new(2);
    for (op, datatype) in binary_pairs() {
        let select = |isa: Isa| isa.binary(op, datatype).unwrap();
        tester
            .check(&format!("{op} in {datatype}"), &select, &|x| reference::binary(op, datatype, x[0], x[1]));
    }
}

#[test]
fn binary_operators_with_a_scalar() {
    let mut tester = Tester::new(3);
    for (op, datatype) in binary_pairs() {
        let arithmetic = op.scalar_datatype(datatype);
        let mut scalars = vec![Value::decode(&random(&mut tester.rng, arithmetic, 1), arithmetic)];
        scalars
            .extend([-2.0, -1.0, -0.5, -0.0, 0.5, 1.0, 2.0, 3.0, 4.0, 13.0, 0.1, 65536.0].map(Value::real));
        for (i, scalar) in scalars.into_iter().map(|scalar| scalar.cast(arithmetic)).enumerate() {
            let name = format!("{op} with {scalar:?} in {datatype}");
            let select = |isa: Isa| isa.binary_scalar(op, datatype, scalar.encode(arithmetic)).unwrap();
            let reference = |x: &[Value]| reference::binary_scalar(op, datatype, x[0], scalar);
            if i == 0 || op == BinaryOp::Pow {
                tester.check(&name, &select, &reference);
            } else {
                check_values(&name, &select, &[&random(&mut tester.rng, datatype, 100)], &reference);
            }
        }
    }
}

/// Every pair of 8 bits, and for wider integers the divisors at which a multiplier or a shift changes.
#[test]
fn integers_by_one_divisor() {
    use BinaryOp::{FloorDivide, FloorRemainder, TruncatingDivide, TruncatingRemainder};
    let rng = &mut Tester::new(8).rng;
    for datatype in Datatype::PLAIN.into_iter().filter(|datatype| datatype.category() == Category::Integer) {
        let near_powers =
            (0..8 * datatype.size()).flat_map(|log| (-1..=1).map(move |step| (1 << log) + step));
        let numbers: Vec<i128> = if datatype.size() == 1 {
            (0..256).collect()
        } else {
            near_powers.flat_map(|x| [x, -x]).collect()
        };
        let wrapped = |x: i128| x.to_le_bytes()[..datatype.size()].to_vec();
        let mut dividends: Vec<u8> = numbers.iter().copied().flat_map(wrapped).collect();
        dividends.extend(random(rng, datatype, 70));
        for divisor in numbers.iter().map(|&x| Value::decode(&wrapped(x), datatype)) {
            for op in [FloorDivide, FloorRemainder, TruncatingDivide, TruncatingRemainder] {
                check_values(
                    &format!("{op} by {divisor:?} in {datatype}"),
                    &|isa| isa.binary_scalar(op, datatype, divisor.encode(datatype)).unwrap(),
                    &[&dividends],
                    &|x| reference::binary(op, datatype, x[0], divisor),
                );
            }
        }
    }
}

/// Random bits have any exponent. Clearing the highest ones makes subnormal divisors.
#[test]
fn remainders_of_any_quotient_are_exact() {
    let (rng, op) = (&mut Tester::new(9).rng, BinaryOp::TruncatingRemainder);
    for datatype in [Datatype::Fp32, Datatype::Fp64] {
        let mut operand = |most_cleared: u32| -> Vec<u8> {
            let mut element = || rng.u64(..) >> (64 - 8 * datatype.size() as u32 + rng.u32(..=most_cleared));
            (0..20_000).flat_map(|_| element().to_le_bytes()[..datatype.size()].to_vec()).collect()
        };
        for [x, y] in [[0, 0], [0, 30], [14, 30]].map(|cleared| cleared.map(&mut operand)) {
            check_values(op.into(), &|isa| isa.binary(op, datatype).unwrap(), &[&x, &y], &|x| {
                reference::binary(op, datatype, x[0], x[1])
            });
        }
    }
}

#[test]
fn choices() {
    let mut tester = Tester::new(7);
    for datatype in Datatype::PLAIN {
        tester.check(&format!("where in {datatype}"), &|isa| isa.choice(datatype), &|x| {
            Expected::Exactly(if x[0] == Value::Integer(1) { x[1] } else { x[2] })
        });
    }
}

#[test]
fn casts() {
    let mut tester = Tester::new(4);
    for from in Datatype::PLAIN {
        for to in Datatype::PLAIN {
            let is_misemulated = matches!(
                (from, to.real()),
                (Datatype::Uint32, Datatype::Fp32) | (Datatype::Uint64, Datatype::Fp64)
            );
            if is_misemulated && crate::tester::is_emulated() {
                println!("skipped {from} to {to}: Bochs drops the lowest bit when the highest is set");
                continue;
            }
            tester.check(&format!("{from} to {to}"), &|isa| isa.cast(from, to), &|x| Expected::Exactly(x[0]));
            // Some casts take a shortcut through blocks whose values all fit int32, or fp32's 24 bits.
            let small =
                (0..1200).map(|i| tester.rng.i32(-i32::MAX..) >> (i % 32).max(if i < 600 { 7 } else { 0 }));
            let small = small
                .map(|x| Value::real(if from.is_half() { f64::from(x % 60_000) } else { x.into() } * 0.999));
            let small = array(small, from);
            check_values(&format!("{from} to {to}"), &|isa| isa.cast(from, to), &[&small], &|x| {
                Expected::Exactly(x[0])
            });
        }
        let input = random(&mut tester.rng, from, 1000);
        assert_eq!(run(&isa().cast(from, from), &[&input]), input, "copying {from} changed bits");
    }
}

/// What the table in the manual should say of an operator on one datatype.
fn cell(input: Datatype, output: Option<Datatype>) -> String {
    match output {
        None => "no".into(),
        Some(output) if output == input => "yes".into(),
        Some(output) if output == input.real() => "real".into(),
        Some(output) => output.to_string(),
    }
}

#[test]
fn the_manual_lists_each_operator_and_datatype() {
    let manual = include_str!("../../docs/operators.md");
    let check = |name: String, output: &dyn Fn(Datatype) -> Option<Datatype>| {
        let quoted = format!("`{name}`");
        let lists_it = |line: &&str| line.split('|').nth(1).is_some_and(|names| names.contains(&quoted));
        let row = manual.lines().find(lists_it).expect(&name);
        let cells: Vec<_> = row.rsplit('|').map(str::trim).collect();
        for datatype in Datatype::PLAIN {
            let column = Category::Complex as usize - datatype.category() as usize + 1;
            assert_eq!(cells[column], cell(datatype, output(datatype)), "{name} of {datatype}");
        }
    };
    for &op in UnaryOp::VARIANTS {
        check(op.to_string(), &|datatype| {
            isa().unary(op, op.operand_datatype(datatype), Params::default()).map(|kernel| kernel.output)
        });
    }
    for &op in BinaryOp::VARIANTS {
        check(op.to_string(), &|datatype| {
            let operand = op.operand_datatype(datatype);
            let output = isa().binary(op, operand).map(|kernel| kernel.output);
            assert_eq!(
                isa().binary_scalar(op, operand, Element::default()).map(|kernel| kernel.output),
                output
            );
            output
        });
    }
}
