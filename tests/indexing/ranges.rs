//! Range_like.

use tensorcore::datatype::{Datatype, Scalar};
use tensorcore::operators::{Attributes, OperatorType};

use crate::common::{any_dims, any_pool, for_each_seed, pick};
use crate::operand::*;

#[test]
fn each_term_is_rounded_once() {
    for_each_seed(500, |rng| {
        let (dims, stored) = (any_dims(rng), pick(rng, &Datatype::PLAIN[1..]));
        let axis = rng.usize(..dims.len().max(1));
        let [start, step] = [(); 2].map(|()| rng.i64(..) >> pick(rng, &[0, 30, 50, 61]));
        let is_real = stored.category() >= Datatype::Fp32.category() && rng.bool();
        let params =
            [Scalar::Int(start), if is_real { Scalar::Float(step as f64 / 7.0) } else { Scalar::Int(step) }];
        let term = |index: usize| match params[1] {
            Scalar::Float(step) => Scalar::Float(start as f64 + step * index as f64),
            _ => Scalar::Int(start.wrapping_add(step.wrapping_mul(index as i64))),
        };
        let (like, y) = (Operand::input(rng, Datatype::Bool, &dims), Operand::output(rng, stored, &dims));
        let axes = [any_spelling(rng, axis, dims.len())];
        let attributes = Attributes { axes: &axes, ..Attributes::new(OperatorType::RangeLike, &params) };
        run(&attributes, &[&like], &[Some(&y)], any_pool(rng)).unwrap();
        let strides: Vec<i64> = (0..dims.len()).map(|other| (other == axis).into()).collect();
        y.check(&Dense::of(stored, positions(&dims, &strides).into_iter().map(term)), attributes);
    });
}
