//! Measures each function's worst error over all 2^32 fp32 inputs, against the C maths library in fp64.
//!
//!     cargo test --release --test sweep -- [FUNCTION ...]
//!
//! Pow and atan2 get 2^28 seeded pairs. Fails if an error passes its bound.

#[allow(dead_code)]
#[path = "../kernels/real.rs"]
mod real;
mod screen;

use std::process::ExitCode;

use screen::Screen;
use tensorcore::abi::{BinaryOp, UnaryOp, UnaryOp::*};
use tensorcore::datatype::{Datatype::Fp32, Element};
use tensorcore::kernels::{self, Kernel, Run};

const BLOCK: usize = 1024;
type Block = [f32; BLOCK];

fn run(kernel: &Kernel, a: &Block, b: &Block) -> Block {
    let mut results = [0.0; BLOCK];
    let (output, inputs) =
        (results.as_mut_ptr().cast(), [a.as_ptr().cast(), b.as_ptr().cast(), std::ptr::null()]);
    // SAFETY: each array holds a block.
    unsafe { kernel.run(&Run::new(BLOCK, output, inputs)) };
    results
}

#[derive(Default)]
struct Worst {
    ulps: f64,
    arguments: [f32; 2],
}

impl Worst {
    /// Takes in an error, in ULPs of `scale`.
    #[inline]
    fn note(&mut self, actual: f32, exact: f64, scale: f64, arguments: [f32; 2]) {
        let ulps = real::error(actual.into(), exact, real::ulp(scale, Fp32), Fp32);
        if ulps > self.ulps {
            *self = Self { ulps, arguments };
        }
    }
}

fn sweep(op: UnaryOp) -> Worst {
    let kernel = kernels::unary(op, Fp32, [Element::from_bytes(1f32.to_ne_bytes()); 2]).unwrap();
    let (mut screen, mut worst) = (Screen::new(op), Worst::default());
    let mut inputs = [0.0; BLOCK];
    // Starting at 1 finds a sizeable error early, and the screen passes all that are smaller.
    for start in (0..=u32::MAX).step_by(BLOCK).map(|start| start.wrapping_add(1f32.to_bits())) {
        for (i, input) in inputs.iter_mut().enumerate() {
            *input = f32::from_bits(start + i as u32);
        }
        let results = run(&kernel, &inputs, &inputs);
        let suspects = screen.suspects(&inputs, &results, worst.ulps);
        for (start, suspects) in
            (0..).step_by(32).zip(suspects.chunks(32)).filter(|(_, chunk)| *chunk != [false; 32])
        {
            for i in (start..start + 32).filter(|i| suspects[i - start]) {
                let (x, exact) = (inputs[i], real::unary(op, inputs[i].into(), [1.0; 2]));
                worst.note(results[i], exact, if real::is_gelu(op) { x.into() } else { exact }, [x, 0.0]);
            }
        }
    }
    worst
}

fn sample(op: BinaryOp, draw: fn(&mut fastrand::Rng) -> (f32, f32), exact: fn(f64, f64) -> f64) -> Worst {
    let kernel = kernels::binary(op, Fp32).unwrap();
    let (mut rng, mut worst) = (fastrand::Rng::with_seed(1), Worst::default());
    for _ in 0..(1 << 28) / BLOCK {
        let pairs: [_; BLOCK] = std::array::from_fn(|_| draw(&mut rng));
        let results = run(&kernel, &pairs.map(|pair| pair.0), &pairs.map(|pair| pair.1));
        for ((x, y), actual) in pairs.into_iter().zip(results) {
            let exact = exact(x.into(), y.into());
            worst.note(actual, exact, exact, [x, y]);
        }
    }
    worst
}

fn main() -> ExitCode {
    let functions = [
        Approxgelu,
        BankersRounding,
        Ceiling,
        Cosine,
        Elu,
        Erf,
        Exp,
        ExpMinusOne,
        Floor,
        Gelu,
        Hardswish,
        Log,
        LogOnePlus,
        Reciprocal,
        ReciprocalSquareRoot,
        Sigmoid,
        Silu,
        Sine,
        SquareRoot,
        Tanh,
        Truncate,
    ];
    let mut names: Vec<String> = std::env::args().skip(1).collect();
    if names.is_empty() {
        names = functions.iter().map(UnaryOp::to_string).chain(["pow".into(), "atan2".into()]).collect();
    }
    let mut status = ExitCode::SUCCESS;
    for name in names {
        let (worst, bound, num_arguments) = match functions.into_iter().find(|op| op.to_string() == name) {
            Some(op) => (sweep(op), real::bound(op), 1),
            None if name == "pow" => {
                (sample(BinaryOp::Pow, real::pow_sample, f64::powf), real::PRECISE_BOUND, 2)
            }
            None if name == "atan2" => {
                (sample(BinaryOp::Atan2, real::atan2_sample, f64::atan2), real::PRECISE_BOUND, 2)
            }
            None => {
                eprintln!("there is no sweep of {name}");
                return ExitCode::FAILURE;
            }
        };
        let (isa, arguments) = (kernels::isa(), &worst.arguments[..num_arguments]);
        println!("{name} on {isa:?}: {:.3} ULP at {arguments:?}, bound {bound}", worst.ulps);
        if worst.ulps > bound {
            status = ExitCode::FAILURE;
        }
    }
    status
}
