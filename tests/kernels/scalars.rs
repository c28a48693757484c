//! What scalars and params mean beside a datatype that cannot hold them.

use tensorcore::abi::{BinaryOp, UnaryOp};
use tensorcore::datatype::Datatype::{self, *};
use tensorcore::datatype::Scalar;
use tensorcore::kernels::{Kernel, cast, training};
use tensorcore::operators::select;

use crate::reference::compare;
use crate::tester::run;
use crate::value::Value::{self, Integer};
use crate::value::array;

fn decode(bytes: &[u8], datatype: Datatype) -> Vec<Value> {
    bytes.chunks(datatype.size()).map(|element| Value::decode(element, datatype)).collect()
}

/// Runs a kernel of one input as the engine would, on `values` stored as `input`.
fn apply(kernel: Kernel, values: &[Value], input: Datatype) -> Vec<Value> {
    let operand = run(&cast(input, kernel.inputs[0]), &[&array(values.to_vec(), input)]);
    decode(&run(&kernel, &[&operand]), kernel.output)
}

fn with_scalar(op: BinaryOp, a: Value, datatype: Datatype, b: Scalar) -> Value {
    apply(select::binary_scalar(op, datatype, b).unwrap(), &[a], datatype)[0]
}

fn clamp(values: [f64; 2], input: Datatype, bounds: [Scalar; 2], output: Option<Datatype>) -> Vec<f64> {
    let kernel = select::unary(UnaryOp::Clamp, &bounds, input, output).unwrap();
    select::check_cast(kernel.output, output.unwrap_or(kernel.output)).unwrap();
    apply(kernel, &values.map(Value::real), input).iter().map(|value| value.parts().0).collect()
}

#[test]
fn an_integer_scalar_is_compared_by_value() {
    assert_eq!(with_scalar(BinaryOp::Less, Integer(5), Uint8, Scalar::Int(256)), Integer(1));
    assert_eq!(with_scalar(BinaryOp::LessEqual, Integer(5), Uint8, Scalar::Int(-3)), Integer(0));
    let edges = [0, 1, 7, 8, 15, 16, 31, 32, 63, 64].map(|bits| 1i128 << bits);
    let edges = edges.iter().flat_map(|&edge| [-edge - 1, -edge, edge - 1, edge]);
    let edges: Vec<_> = edges.filter(|edge| (i64::MIN.into()..=u64::MAX.into()).contains(edge)).collect();
    let values: Vec<_> = edges.iter().copied().map(Integer).collect();
    for op in (1..).map_while(BinaryOp::from_repr).filter(|op| op.is_comparison()) {
        for datatype in [Bool, Uint8, Uint16, Uint32, Uint64, Int8, Int16, Int32, Int64] {
            for &b in &edges {
                let scalar = if b < 0 { Scalar::Int(b as i64) } else { Scalar::Uint(b as u64) };
                let results = apply(select::binary_scalar(op, datatype, scalar).unwrap(), &values, datatype);
                for (a, result) in values.iter().map(|a| a.cast(datatype)).zip(results) {
                    assert_eq!(result, Integer(compare(op, a, Integer(b)).into()), "{a:?} {op} {b}");
                }
            }
        }
    }
}

#[test]
fn a_float_scalar_is_rounded_once_for_a_comparison() {
    for datatype in [Fp16, Bf16, Fp32, Fp64, Complex64] {
        assert_eq!(with_scalar(BinaryOp::Equal, Value::real(0.1), datatype, Scalar::Float(0.1)), Integer(1));
    }
    let above_tie = 1.0 + 0.5f64.powi(11) + 0.5f64.powi(40);
    assert_eq!(with_scalar(BinaryOp::Less, Value::real(1.0), Fp16, Scalar::Float(above_tie)), Integer(1));
    assert_eq!(with_scalar(BinaryOp::Less, Integer(0), Int8, Scalar::Float(0.5)), Integer(1));
}

#[test]
fn a_count_or_a_truth_value_does_not_wrap() {
    for count in [256, -256, 8] {
        assert_eq!(with_scalar(BinaryOp::ShiftLeft, Integer(77), Uint8, Scalar::Int(count)), Integer(0));
        assert_eq!(with_scalar(BinaryOp::ShiftRight, Integer(-77), Int8, Scalar::Int(count)), Integer(-1));
        assert_eq!(with_scalar(BinaryOp::LogicalAnd, Integer(2), Uint8, Scalar::Int(count)), Integer(1));
    }
    assert_eq!(with_scalar(BinaryOp::LogicalOr, Integer(0), Fp16, Scalar::Float(1e-300)), Integer(1));
}

#[test]
fn the_bounds_of_a_clamp_saturate() {
    use Scalar::{Float, Int, Uint};
    const INF: f64 = f64::INFINITY;
    assert_eq!(clamp([3.0, 200.0], Uint8, [Int(-1), Int(255)], Some(Uint8)), [3.0, 200.0]);
    assert_eq!(clamp([3.0, 200.0], Uint8, [Int(300), Int(400)], Some(Uint8)), [255.0; 2]);
    assert_eq!(clamp([-128.0, 127.0], Int8, [Int(-1000), Uint(u64::MAX)], None), [-128.0, 127.0]);
    assert_eq!(clamp([-5.0, 5.0], Int64, [Float(-INF), Float(1e300)], Some(Int64)), [-5.0, 5.0]);
    assert_eq!(clamp([-INF, INF], Fp16, [Float(-INF), Float(1e6)], Some(Fp16)), [-INF, 65504.0]);
    assert_eq!(clamp([-1.0, 1.0], Fp32, [Float(-1e300), Float(1e300)], Some(Fp32)), [-1.0, 1.0]);
}

#[test]
fn integers_are_clamped_to_fractions() {
    use Scalar::{Complex, Float};
    let bounds = [Float(0.5), Float(2.5)];
    for output in [None, Some(Fp16), Some(Fp32), Some(Fp64), Some(Complex64)] {
        assert_eq!(clamp([0.0, 3.0], Int32, bounds, output), [0.5, 2.5]);
    }
    assert_eq!(clamp([0.0, 3.0], Int32, bounds, Some(Int32)), [1.0, 2.0]);
    assert_eq!(clamp([-3.0, 0.0], Int32, [Float(-2.5), Float(-0.5)], Some(Int64)), [-2.0, -1.0]);
    assert_eq!(clamp([0.0, 16777217.0], Int32, [Float(0.1), Float(1e9)], Some(Fp64)), [0.1, 16777217.0]);
    for bound in [Float(f64::NAN), Complex(0.0, 1.0)] {
        assert!(select::unary(UnaryOp::Clamp, &[bound; 2], Int32, Some(Int32)).is_err());
    }
    assert!(select::unary(UnaryOp::Clamp, &bounds, Bool, Some(Fp32)).is_err());
}

/// The last of 19 elements after scaling, and whether any was reported.
fn scale(value: f64, datatype: Datatype, factor: f64) -> (f64, bool) {
    let mut bytes = array([0.0; 18].into_iter().chain([value]).map(Value::real), datatype);
    // SAFETY: there are that many elements.
    let found = unsafe { training::unscale(datatype).unwrap()(&(bytes.as_mut_ptr(), 19), &factor) };
    (decode(&bytes, datatype)[18].parts().0, found)
}

#[test]
fn unscaling_reports_a_result_that_is_not_finite() {
    assert_eq!(scale(40000.0, Fp16, 2.0), (f64::INFINITY, true));
    assert_eq!(scale(-1.0, Fp16, 65519.0), (-65504.0, false));
    assert_eq!(scale(-1.0, Fp16, 65520.0), (f64::NEG_INFINITY, true));
    let tie = f32::from_bits(0x7f7f_8000);
    assert!(scale(1.0, Bf16, tie.into()).1 && !scale(1.0, Bf16, tie.next_down().into()).1);
    assert!(scale(3e38, Fp32, 2.0).1 && scale(1e308, Fp64, 2.0).1 && scale(f64::INFINITY, Fp32, 0.0).1);
}

#[test]
fn a_factor_may_be_too_small_for_fp32() {
    let (scaled, found) = scale(3e38, Fp32, 1e-8 / (3e38 * 2f64.sqrt()));
    assert!((scaled / 7.071_067_8e-9 - 1.0).abs() < 2e-7 && !found, "{scaled}");
    for datatype in [Bf16, Fp32] {
        assert_eq!(scale(2f64.powi(127), datatype, 0.5f64.powi(250)).0, 0.5f64.powi(123));
    }
}
