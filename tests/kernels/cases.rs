//! Particular inputs with their right results.

use tensorcore::abi::{BinaryOp, UnaryOp};
use tensorcore::datatype::Datatype::{self, *};
use tensorcore::kernels::{Isa, Kernel, Params};

use crate::reference::Expected;
use crate::tester::{check_values, run};
use crate::value::Value::{self, Float, Integer};
use crate::value::array;

const INF: f64 = f64::INFINITY;

/// Checks 35 copies, which fill both the body and the tail of a loop.
fn check(select: impl Fn(Isa) -> Kernel, arguments: &[Value], expected: Value) {
    let kernel = select(Isa::Portable);
    let inputs: Vec<_> = arguments.iter().map(|&argument| array([argument; 35], kernel.inputs[0])).collect();
    let inputs: Vec<_> = inputs.iter().map(Vec::as_slice).collect();
    check_values("the case", &select, &inputs, &|_| Expected::Exactly(expected));
}

fn cast_bits(from: Datatype, bits: u64, to: Datatype) -> u64 {
    let input = bits.to_le_bytes()[..from.size()].repeat(35);
    check_values("the cast", &|isa| isa.cast(from, to), &[&input], &|x| Expected::Exactly(x[0]));
    let output = run(&Isa::Portable.cast(from, to), &[&input]);
    output[..to.size()].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

#[test]
fn casts_to_the_halves_round_once() {
    assert_eq!(cast_bits(Fp32, 0x3300_0000, Fp16), 0x0000);
    assert_eq!(cast_bits(Fp32, 0x3300_0001, Fp16), 0x0001);
    assert_eq!(cast_bits(Fp32, 0x7f80_0001, Bf16), 0x7fc0);
    assert_eq!(cast_bits(Fp32, 0x0040_0000, Bf16), 0x0040);
    let just_above = |step: f64| [Value::real(1.0 + step + 0.5f64.powi(30))];
    check(|isa| isa.cast(Fp64, Fp16), &just_above(0.5f64.powi(11)), Value::real(1.0009765625));
    check(|isa| isa.cast(Fp64, Bf16), &just_above(0.5f64.powi(8)), Value::real(1.0078125));
    check(|isa| isa.cast(Int64, Bf16), &[Integer((1 << 24) + (1 << 16) + 1)], Value::real(16908288.0));
    check(|isa| isa.cast(Int64, Bf16), &[Integer((1 << 60) + (1 << 52) + 1)], Integer((1 << 60) + (1 << 53)));
}

#[test]
fn any_byte_but_zero_is_true() {
    assert_eq!(cast_bits(Bool, 2, Int32), 1);
    assert_eq!(cast_bits(Bool, 0x80, Fp16), 0x3c00);
}

#[test]
fn halves_are_computed_in_fp32_and_rounded_once() {
    check(|isa| isa.binary(BinaryOp::Multiply, Fp16).unwrap(), &[Integer(300); 2], Value::real(INF));
    let scalar = Integer(65536).encode(Fp32);
    check(
        |isa| isa.binary_scalar(BinaryOp::Multiply, Fp16, scalar).unwrap(),
        &[Value::real(0.01)],
        Value::real(655.5),
    );
}

#[test]
fn integers_wrap() {
    let scalar = Integer(128).encode(Uint8);
    check(|isa| isa.binary_scalar(BinaryOp::Subtract, Uint8, scalar).unwrap(), &[Integer(0)], Integer(128));
    check(|isa| isa.unary(UnaryOp::Abs, Int8, Params::default()).unwrap(), &[Integer(-128)], Integer(-128));
}

#[test]
fn divisions_round_as_named_and_never_trap() {
    use BinaryOp::*;
    let divide = |op, datatype, x, y, result| {
        check(|isa| isa.binary(op, datatype).unwrap(), &[Integer(x), Integer(y)], Integer(result))
    };
    for (op, result) in
        [(FloorDivide, -3), (TruncatingDivide, -2), (FloorRemainder, 3), (TruncatingRemainder, -1)]
    {
        for datatype in [Int8, Int16, Int32, Int64, Fp16, Bf16, Fp32, Fp64] {
            divide(op, datatype, -9, 4, result);
        }
        for datatype in [Int8, Int16, Int32, Int64] {
            let least = datatype.integer_limits().0;
            divide(op, datatype, 5, 0, 0);
            divide(
                op,
                datatype,
                least,
                -1,
                if matches!(op, FloorDivide | TruncatingDivide) { least } else { 0 },
            );
        }
    }
    divide(FloorDivide, Int8, 100, -30, -4);
    check(|isa| isa.binary(FloorDivide, Fp64).unwrap(), &[Integer(1), Value::real(0.1)], Integer(9));
}

#[test]
fn a_shift_past_the_width_loses_every_bit() {
    use BinaryOp::*;
    for count in [64, -1, 1 << 32] {
        for (op, x, result) in [(ShiftRight, 77, 0), (ShiftRight, -77, -1), (ShiftLeft, 77, 0)] {
            check(|isa| isa.binary(op, Int64).unwrap(), &[Integer(x), Integer(count)], Integer(result));
        }
    }
}

#[test]
fn complex_functions_keep_a_tiny_argument() {
    for op in [UnaryOp::ExpMinusOne, UnaryOp::LogOnePlus] {
        let tiny = Float(0.5f64.powi(70), -0.5f64.powi(71));
        check(|isa| isa.unary(op, Complex64, Params::default()).unwrap(), &[tiny], tiny);
    }
}

#[test]
fn negative_zero_is_less_than_positive_zero() {
    for datatype in [Fp16, Bf16, Fp32, Fp64] {
        for zeros in [[0.0, -0.0], [-0.0, 0.0]].map(|zeros| zeros.map(Value::real)) {
            check(|isa| isa.binary(BinaryOp::Minimum, datatype).unwrap(), &zeros, Value::real(-0.0));
            check(|isa| isa.binary(BinaryOp::Maximum, datatype).unwrap(), &zeros, Value::real(0.0));
        }
    }
}

#[test]
fn familiar_values_are_exact() {
    use UnaryOp::*;
    let cases = [
        (Exp, 0.0, 1.0),
        (Log, 1.0, 0.0),
        (Erf, 7.0, 1.0),
        (ExpMinusOne, -100.0, -1.0),
        (LogOnePlus, -1.0, -INF),
        (ReciprocalSquareRoot, 1.0, 1.0),
        (ReciprocalSquareRoot, 64.0, 0.125),
        (Cosine, 0.0, 1.0),
        (Sigmoid, 0.0, 0.5),
        (Sigmoid, 40.0, 1.0),
        (Tanh, 20.0, 1.0),
        (Gelu, 10.0, 10.0),
        (Approxgelu, 10.0, 10.0),
        (Hardswish, 3e38, 3e38),
    ];
    for datatype in [Fp32, Fp64] {
        for (op, x, result) in cases {
            check(
                |isa| isa.unary(op, datatype, Params::default()).unwrap(),
                &[Value::real(x)],
                Value::real(result),
            );
        }
        for (x, y, result) in [(2, 10, 1024), (-3, 5, -243), (10, 7, 10_000_000)] {
            check(
                |isa| isa.binary(BinaryOp::Pow, datatype).unwrap(),
                &[Integer(x), Integer(y)],
                Integer(result),
            );
        }
    }
}

#[test]
fn complex_division_and_magnitude_survive_the_whole_range() {
    for (datatype, huge, tiny) in [(Complex64, 3e38, 2f64.powi(-149)), (Complex128, 1.7e308, 5e-324)] {
        let divide = |isa: Isa| isa.binary(BinaryOp::Divide, datatype).unwrap();
        check(divide, &[Float(huge, huge); 2], Float(1.0, 0.0));
        check(divide, &[Float(tiny, tiny); 2], Float(1.0, 0.0));
        check(divide, &[Float(1.0, -1.0), Float(0.0, 0.0)], Float(INF, -INF));
        check(divide, &[Float(1.0, 1.0), Float(INF, 0.0)], Float(0.0, 0.0));
        let abs = |isa: Isa| isa.unary(UnaryOp::Abs, datatype, Params::default()).unwrap();
        check(abs, &[Float(3.0 * tiny, -4.0 * tiny)], Value::real(5.0 * tiny));
        check(abs, &[Float(0.0, -huge)], Value::real(huge));
        check(abs, &[Float(f64::NAN, -INF)], Value::real(INF));
    }
}
