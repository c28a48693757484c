//! The floating-point exceptions that kernels must not raise.

use strum::VariantArray;
use tensorcore::abi::{BinaryOp, UnaryOp};
use tensorcore::datatype::{Category, Datatype};
use tensorcore::kernels::training::{self, AdamStep, Decay, ScaledOp, Update};
use tensorcore::kernels::{Isa, Kernel};

use crate::operators::unary_pairs;
use crate::tester::run;
use crate::value::{Value, array};

unsafe extern "C" {
    safe fn feclearexcept(exceptions: i32) -> i32;
    safe fn fetestexcept(exceptions: i32) -> i32;
}

/// The bits of the five exceptions lie among these on every system.
const ALL: i32 = 0x3f;

fn raised_by<R>(work: impl FnOnce() -> R) -> i32 {
    feclearexcept(ALL);
    std::hint::black_box(work());
    fetestexcept(ALL)
}

/// A run that ends in part of a vector raises nothing that whole vectors do not. `raised` gives the exceptions
/// of that many equal elements.
fn check(name: &str, raised: impl Fn(usize) -> i32) {
    let inexact = raised_by(|| std::hint::black_box(1.0) / 3.0f64);
    assert!(inexact != 0 && raised_by(|| std::hint::black_box(1.0) / 0.0f64) & !inexact != 0);
    let allowed = raised(256) | inexact;
    for len in 1..70 {
        assert_eq!(raised(len) & !allowed, 0, "{name} of {len} elements");
    }
}

fn check_kernel(name: &str, kernel: Kernel) {
    let input = array([Value::Float(1.5, 0.25); 256], kernel.inputs[0]);
    check(&format!("{name} in {}", kernel.inputs[0]), |len| {
        let inputs = vec![&input[..len * kernel.inputs[0].size()]; kernel.num_inputs.into()];
        raised_by(|| run(&kernel, &inputs))
    });
}

/// An underflow would show a subnormal product, which takes Intel's processors a hundred times as long.
#[test]
fn functions_of_subnormals_do_not_underflow() {
    use UnaryOp::{Cosine, Exp, Sigmoid, Sine, Tanh};
    let quotient = |x: f64, y: f64| raised_by(|| std::hint::black_box(x) / y);
    let underflow = quotient(1e-300, 1e300) & !quotient(1.0, 3.0);
    assert_ne!(underflow, 0);
    for (datatype, x) in [(Datatype::Fp32, 1e-40), (Datatype::Fp32, -1e-45), (Datatype::Fp64, -1e-310)] {
        let filled = |value: f64| array([Value::real(value); 70], datatype);
        let input = filled(x);
        for isa in Isa::available() {
            for (op, expected) in [(Cosine, 1.0), (Exp, 1.0), (Sigmoid, 0.5), (Sine, x), (Tanh, x)] {
                let kernel = isa.unary(op, datatype, Default::default()).unwrap();
                assert_eq!(run(&kernel, &[&input]), filled(expected), "{op:?} of {x} with {isa:?}");
                assert_eq!(
                    raised_by(|| run(&kernel, &[&input])) & underflow,
                    0,
                    "{op:?} of {x} with {isa:?}"
                );
            }
        }
    }
}

#[test]
fn operators_raise_nothing_in_unused_lanes() {
    for isa in Isa::available() {
        for (op, datatype) in unary_pairs() {
            let params = [1.0, f64::INFINITY].map(|param| Value::real(param).encode(datatype.arithmetic()));
            check_kernel(op.into(), isa.unary(op, datatype, params).unwrap());
        }
        for (&op, datatype) in BinaryOp::VARIANTS.iter().flat_map(|op| Datatype::PLAIN.map(|to| (op, to))) {
            let Some(kernel) = isa.binary(op, datatype) else { continue };
            check_kernel(op.into(), kernel);
            // For a complex product the compiler may add and subtract in each lane, and drop one of the two.
            let large = if datatype.category() == Category::Complex { 1e3 } else { f64::INFINITY };
            for scalar in [0.0, -1.0, -2.0, -0.5, -1.5, large] {
                let scalar = Value::real(scalar).encode(op.scalar_datatype(datatype));
                check_kernel(op.into(), isa.binary_scalar(op, datatype, scalar).unwrap());
            }
        }
    }
}

#[test]
fn training_steps_raise_nothing_in_unused_lanes() {
    for datatype in Datatype::PLAIN.into_iter().filter(|datatype| datatype.category() >= Category::Float) {
        for op in [ScaledOp::AddScaled, ScaledOp::Lerp, ScaledOp::Addcmul, ScaledOp::Addcdiv] {
            for scalar in [2.0, f64::INFINITY].map(|x| Value::real(x).encode(datatype.arithmetic())) {
                check_kernel(op.into(), training::scaled(op, datatype, scalar).unwrap());
            }
        }
        let Some(adam) = training::adam(datatype, datatype) else { continue };
        let step = AdamStep {
            beta1: 0.9,
            beta2: 0.99,
            epsilon: 0.0,
            step_size: 0.1,
            root_correction: 1.0,
            decay: Decay::OfParameter(1.0),
            amsgrad: true,
            maximize: false,
        };
        check("Adam", |len| {
            let mut arrays = [(); 5].map(|()| array(vec![Value::real(1.5); len], datatype));
            let [parameter, gradient, state @ ..] = arrays.each_mut().map(|array| array.as_mut_ptr());
            // SAFETY: each array holds `len` elements.
            raised_by(|| unsafe { adam(&Update { len, parameter, gradient, state }, &step) })
        });
    }
}
