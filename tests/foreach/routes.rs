//! The fast route, the slow route, plans, pools and the single operators agree to the bit.

use fastrand::Rng;
use strum::VariantArray;
use tensorcore::abi::{BinaryOp, UnaryOp};
use tensorcore::call::lists::{self, Adam, Optimizer, Scalars, Sgd, Source};
use tensorcore::datatype::{Category, Datatype, Scalar};
use tensorcore::error::Result;
use tensorcore::kernels::Isa;
use tensorcore::kernels::training::{self, Norm, ScaledOp};
use tensorcore::operators::{Attributes, OperatorType};
use tensorcore::tensor::TensorHandle;
use tensorcore::threadpool::Pool;

use crate::fixture::{FLOATS, Owned, Route, apply, direct, handles_of, numbered, pick, random_shapes};

const SCALARS: [Scalar; 6] = [
    Scalar::Int(2),
    Scalar::Int(-3),
    Scalar::Float(0.3),
    Scalar::Float(0.5),
    Scalar::Bool(true),
    Scalar::Complex(0.5, 2.0),
];
const NORMS: [Norm; 3] = [Norm::One, Norm::Two, Norm::Infinity];

#[derive(Debug, Clone, Copy)]
enum Call {
    Fill,
    Copy,
    Unary(UnaryOp),
    Binary(BinaryOp),
    BinaryScalar(BinaryOp),
    Scaled(ScaledOp),
}

impl Call {
    fn all() -> impl Iterator<Item = Self> {
        let scaled =
            [ScaledOp::AddScaled, ScaledOp::Lerp, ScaledOp::Addcmul, ScaledOp::Addcdiv].map(Self::Scaled);
        let unary = UnaryOp::VARIANTS.iter().map(|&op| Self::Unary(op));
        let binary = BinaryOp::VARIANTS.iter().flat_map(|&op| [Self::Binary(op), Self::BinaryScalar(op)]);
        [Self::Fill, Self::Copy].into_iter().chain(unary).chain(binary).chain(scaled)
    }

    fn num_inputs(self) -> usize {
        match self {
            Self::Fill => 0,
            Self::Copy | Self::Unary(_) | Self::BinaryScalar(_) => 1,
            Self::Binary(_) | Self::Scaled(ScaledOp::AddScaled | ScaledOp::Lerp) => 2,
            Self::Scaled(_) => 3,
        }
    }

    fn params(op: UnaryOp) -> &'static [Scalar] {
        &[Scalar::Int(1), Scalar::Int(9)][..op.num_params()]
    }

    fn on_lists(self, source: Source, scalars: &[Scalar], pool: Pool) -> Result<()> {
        let scalars = Scalars { name: "scalars", count: scalars.len(), decode: &|index| Ok(scalars[index]) };
        match self {
            Self::Fill => lists::fill(source, scalars, pool),
            Self::Copy => lists::copy(source, pool),
            Self::Unary(op) => lists::unary(op, Self::params(op), source, pool),
            Self::Binary(op) => lists::binary(op, source, pool),
            Self::BinaryScalar(op) => lists::binary_scalar(op, source, scalars, pool),
            Self::Scaled(op) => lists::scaled(op, source, scalars, pool),
        }
    }

    fn on_tensors(self, tensors: &[TensorHandle], scalar: Scalar) -> Result<()> {
        let output = tensors[self.num_inputs()];
        match self {
            Self::Fill => apply(Attributes::new(OperatorType::FullLike, &[scalar]), [output; 2]),
            Self::Copy => apply(Attributes::unary(UnaryOp::Convert, &[]), [output, tensors[0]]),
            Self::Unary(op) => apply(Attributes::unary(op, Self::params(op)), [output, tensors[0]]),
            Self::Binary(op) => apply(Attributes::binary(op, &[]), [output, tensors[0], tensors[1]]),
            Self::BinaryScalar(op) => apply(Attributes::binary(op, &[scalar]), [output, tensors[0]]),
            // These have no single form but a list of one.
            Self::Scaled(_) => {
                let lists: Vec<_> = tensors.iter().map(|&tensor| vec![tensor]).collect();
                self.on_lists(direct(&numbered(&lists)), &[scalar], Pool::NONE)
            }
        }
    }
}

#[test]
fn elementwise_calls_match_the_single_operators() {
    let random = &mut Rng::with_seed(1);
    for call in Call::all() {
        let mut num_successes = 0;
        for round in 0..Datatype::PLAIN.len() + 6 {
            let shapes = random_shapes(random);
            // Each datatype by itself, and then mixtures, with outputs that can hold most results.
            let datatype = |random: &mut Rng, is_output: bool| match Datatype::PLAIN.get(round) {
                Some(&datatype) => datatype,
                None if is_output || round % 2 == 0 => pick(random, &FLOATS),
                None => pick(random, &[Datatype::Int16, Datatype::Uint8, Datatype::Fp16, Datatype::Fp32]),
            };
            let mut list = |is_output| -> Vec<Owned> {
                let tensor = |shape| {
                    let datatype = datatype(random, is_output);
                    Owned::random_bits(random, datatype, shape)
                };
                shapes.iter().map(tensor).collect()
            };
            let lists: Vec<_> =
                (0..=call.num_inputs()).map(|number| list(number == call.num_inputs())).collect();
            let num_kinds = match lists[0][0].describe().0.category() {
                Category::Bool | Category::Integer => 2,
                Category::Float => 5,
                Category::Complex => 6,
            };
            let num_scalars = pick(random, &[1, shapes.len()]);
            let scalars: Vec<_> = (0..num_scalars).map(|_| pick(random, &SCALARS[..num_kinds])).collect();

            let single = |index: usize| {
                let copies: Vec<_> = lists.iter().map(|list| list[index].contiguous()).collect();
                call.on_tensors(&handles_of(&copies), scalars[index % num_scalars])?;
                Ok(copies[call.num_inputs()].bytes())
            };
            let expected =
                (0..shapes.len()).map(single).collect::<Result<Vec<_>>>().map_err(|error| error.status());
            num_successes += usize::from(expected.is_ok());
            for route in Route::all() {
                let result = route.run(random, &lists, 1 << call.num_inputs(), |source, pool| {
                    call.on_lists(source, &scalars, pool)
                });
                let outputs =
                    result.map(|((), mut bytes)| bytes.pop().unwrap()).map_err(|error| error.status());
                assert!(outputs == expected, "{call:?} in round {round} on {route:?}");
            }
        }
        assert!(num_successes >= 4, "{call:?} was hardly tried");
    }
}

fn assert_routes_agree(random: &mut Rng, optimizer: &impl Optimizer) {
    let shapes = random_shapes(random);
    let parameters: Vec<_> = shapes.iter().map(|_| pick(random, &FLOATS)).collect();
    let mut list = |number: usize| -> Vec<Owned> {
        let tensor = |(shape, &datatype): (_, &Datatype)| {
            let is_refused = number > 2 && datatype == Datatype::Fp16;
            let datatype =
                if number == 0 || !is_refused && random.bool() { datatype } else { datatype.arithmetic() };
            Owned::random_values(random, datatype, shape)
        };
        shapes.iter().zip(&parameters).map(tensor).collect()
    };
    let lists: Vec<_> = (0..optimizer.num_lists()).map(&mut list).collect();
    let counts: Vec<i64> = shapes.iter().map(|_| random.i64(0..3)).collect();
    let written = ((1 << lists.len()) - 1) & !0b10;

    let one_by_one: Vec<_> = (0..shapes.len())
        .map(|index| {
            let entry: Vec<_> = lists.iter().map(|list| vec![list[index].contiguous()]).collect();
            let step = |source: Source, pool| lists::step(optimizer, source, &mut [counts[index]], pool);
            Route::all().next().unwrap().run(random, &entry, written, step).unwrap().1
        })
        .collect();
    for route in Route::all() {
        let mut after = counts.clone();
        let ((), bytes) = route
            .run(random, &lists, written, |source, pool| lists::step(optimizer, source, &mut after, pool))
            .unwrap();
        for (index, entry) in one_by_one.iter().enumerate() {
            assert_eq!(after[index], counts[index] + i64::from(optimizer.num_state_lists() > 0));
            assert!(
                bytes.iter().zip(entry).all(|(list, alone)| list[index] == alone[0]),
                "entry {index} on {route:?}"
            );
        }
    }
}

#[test]
fn optimizers_give_the_same_bits_on_every_route() {
    let random = &mut Rng::with_seed(2);
    for _ in 0..30 {
        let (learning_rate, weight_decay, maximize) = (0.1, pick(random, &[0.0, 0.1]), random.bool());
        let (momentum, dampening, nesterov) =
            pick(random, &[(0.0, 0.0, false), (0.9, 0.3, false), (0.9, 0.0, true)]);
        assert_routes_agree(
            random,
            &Sgd { learning_rate, momentum, dampening, weight_decay, nesterov, maximize },
        );
        let (beta1, beta2, epsilon, decoupled_weight_decay, amsgrad) =
            (0.9, 0.99, 1e-3, random.bool(), random.bool());
        let adam = Adam {
            learning_rate,
            beta1,
            beta2,
            epsilon,
            weight_decay,
            decoupled_weight_decay,
            amsgrad,
            maximize,
        };
        assert_routes_agree(random, &adam);
    }
}

#[test]
fn norms_and_clipping_give_the_same_bits_on_any_pool() {
    let random = &mut Rng::with_seed(3);
    for round in 0..90 {
        let (norm, datatype) = (NORMS[round % 3], FLOATS[round % 4]);
        let lists = [random_shapes(random)
            .iter()
            .map(|shape| Owned::random_values(random, datatype, shape))
            .collect::<Vec<_>>()];
        let (length, layout_seed) = (lists[0].len(), random.u64(..));
        let result_of = |route: Route| {
            let call = |source: Source, pool| {
                let mut norms = vec![f64::NAN; length];
                let total =
                    lists::norm(norm, source, length, &mut |index, value| norms[index] = value, pool)?;
                assert_eq!(lists::clip_norm(norm, source, 0.3, pool)?, total);
                Ok((total, norms))
            };
            route.run(&mut Rng::with_seed(layout_seed), &lists, 1, call).unwrap()
        };
        let results: Vec<_> = Route::all().map(result_of).collect();
        for (route, result) in Route::all().zip(&results) {
            assert!(*result == results[usize::from(route.is_strided)], "round {round} on {route:?}");
        }
        // Another layout adds in another order.
        assert!((results[0].0.0 - results[1].0.0).abs() <= 1e-12 * results[0].0.0);
    }
}

#[test]
fn norm_kernels_add_in_one_order_on_every_instruction_set() {
    let random = &mut Rng::with_seed(4);
    for len in (0..70).chain([1000]) {
        let mut values: Vec<f64> = (0..len).map(|_| random.f64() - 0.5).collect();
        let elements = (values.as_mut_ptr().cast(), len);
        for norm in NORMS {
            // SAFETY: the instruction set is available, and the values are readable.
            let reduce = |isa| unsafe { training::norm(isa, norm, Datatype::Fp64).unwrap()(&elements, &1.0) };
            assert!(Isa::available().all(|isa| reduce(isa) == reduce(Isa::Portable)), "{norm:?} of {len}");
        }
    }
}
