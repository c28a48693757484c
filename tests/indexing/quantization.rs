//! Quantize and dequantize.

use fastrand::Rng;
use tensorcore::datatype::Datatype::{self, *};
use tensorcore::datatype::Scalar;
use tensorcore::operators::{Attributes, Flag, OperatorType};
use tensorcore::threadpool::Pool;

use crate::common::{any_dims, any_pool, for_each_seed, pick};
use crate::operand::*;

const FLOATS: [Datatype; 6] = [Fp32, Fp32, Fp32, Fp16, Bf16, Fp64];
const LEVELS: [Datatype; 8] = [Int8, Int8, Uint8, Uint8, Int16, Uint16, Int32, Uint32];

/// Scales, and perhaps zero points, for `dims`.
fn any_params(rng: &mut Rng, dims: &[i64]) -> Vec<Operand> {
    let (scale_dims, datatypes) =
        (any_that_broadcast(rng, dims), [pick(rng, &FLOATS), pick(rng, &[Int8, Uint8, Int32, Int64])]);
    let zero_dims = if rng.bool() { scale_dims.clone() } else { any_that_broadcast(rng, dims) };
    let scales = Operand::input(rng, datatypes[0], &scale_dims).holding(|| {
        let choices = [0.0, f64::NAN, 1e-7, -2.0, 0.5, 1.0, 1.0, rng.f64(), rng.f64(), rng.f64(), rng.f64()];
        Scalar::Float(pick(rng, &choices))
    });
    let zero_points =
        Operand::input(rng, datatypes[1], &zero_dims).holding(|| Scalar::Int(rng.i64(-100..140)));
    if rng.u8(..4) == 0 { vec![scales] } else { vec![scales, zero_points] }
}

/// The input, the scale and the zero point for each element, as `arithmetic` holds them.
fn terms(inputs: &[&Operand], arithmetic: Datatype) -> impl Iterator<Item = [f64; 3]> + use<> {
    let dims = inputs[0].layout.dims();
    let spread = |input: &&Operand| {
        input.elements().cast(arithmetic).picked(broadcast_positions(input.layout.dims(), dims)).reals()
    };
    let all: Vec<_> = inputs.iter().map(spread).collect();
    (0..all[0].len())
        .map(move |index| [0, 1, 2].map(|input| all.get(input).map_or(0.0, |values| values[index])))
}

#[test]
fn quantize() {
    for_each_seed(900, |rng| {
        let (dims, datatype, stored) = (any_dims(rng), pick(rng, &FLOATS), pick(rng, &LEVELS));
        let mut x = Operand::input(rng, datatype, &dims);
        if rng.u8(..4) != 0 {
            let rare = [
                f64::NAN,
                -f64::NAN,
                f64::INFINITY,
                -f64::INFINITY,
                5e6,
                -5e6,
                -12_582_912.0,
                -2e7,
                1e30,
                -1e30,
            ];
            x = x.holding(|| {
                Scalar::Float(if rng.u16(..3000) == 0 {
                    pick(rng, &rare)
                } else {
                    f64::from(rng.i32(-600..600)) / 4.0
                })
            });
        }
        let (params, y) = (any_params(rng, &dims), Operand::output(rng, stored, &dims));
        let count = 1i64 << (8 * stored.size());
        let lowest = if stored.is_unsigned() { 0 } else { -count / 2 };
        let has_bounds = rng.bool();
        let [least, greatest] = if has_bounds {
            [lowest + rng.i64(0..count / 2), lowest + rng.i64(count / 2..count)]
        } else {
            [lowest, lowest + count - 1]
        };
        let (bounds, flags) =
            ([least, greatest].map(Scalar::Int), pick(rng, &[0, Flag::ReciprocalScale as u32]));
        let attributes = Attributes {
            flags,
            ..Attributes::new(OperatorType::Quantize, if has_bounds { &bounds } else { &[] })
        };
        let inputs: Vec<_> = [&x].into_iter().chain(&params).collect();
        run(&attributes, &inputs, &[Some(&y)], any_pool(rng)).unwrap();
        let levels = terms(&inputs, Fp32).map(|terms| {
            let [x, scale, zero_point] = terms.map(|term| term as f32);
            let ratio = if flags == 0 { x / scale } else { x * (1.0 / scale) };
            let steps = if ratio.is_nan() { 0.0 } else { ratio.round_ties_even() };
            let level = f64::from(steps) + f64::from(zero_point);
            Scalar::Int((level as i64).clamp(least, greatest))
        });
        y.check(&Dense::of(stored, levels), (attributes, x.layout, params[0].layout));
    });
}

#[test]
fn dequantize() {
    for_each_seed(700, |rng| {
        let (dims, stored) = (any_dims(rng), pick(rng, &FLOATS));
        let datatype = if rng.u8(..8) == 0 { pick(rng, &[Int64, Uint64]) } else { pick(rng, &LEVELS) };
        let (q, params, y) = (
            Operand::input(rng, datatype, &dims),
            any_params(rng, &dims),
            Operand::output(rng, stored, &dims),
        );
        let inputs: Vec<_> = [&q].into_iter().chain(&params).collect();
        run(&Attributes::new(OperatorType::Dequantize, &[]), &inputs, &[Some(&y)], any_pool(rng)).unwrap();
        let arithmetic = if datatype.size() > 2 { Fp64 } else { stored.arithmetic() };
        let reals = terms(&inputs, arithmetic).map(|[q, scale, zero_point]| {
            let real = if arithmetic == Fp64 {
                (q - zero_point) * scale
            } else {
                ((q as f32 - zero_point as f32) * scale as f32).into()
            };
            Scalar::Float(if real.is_nan() { f64::NAN } else { real })
        });
        y.check(&Dense::of(arithmetic, reals), (datatype, q.layout, params[0].layout));
    });
}

/// Where a quotient that is wrong in its last bit gives another level.
#[test]
fn quotients_beside_every_tie() {
    for_each_seed(300, |rng| {
        let fractions =
            [0, 1, 0x7f_ffff, 0x7f_fffe, rng.u32(..1 << 23), rng.u32(..1 << 23), rng.u32(..1 << 23)];
        let scale = f32::from_bits(rng.u32(60..195) << 23 | pick(rng, &fractions));
        let beside = |index: i32| {
            f32::from_bits((((index / 5 - 128) as f32 + 0.5) * scale).to_bits() - 2 + index as u32 % 5)
        };
        let mut indices = 0..;
        let x = Operand::output(rng, Fp32, &[1280])
            .holding(|| Scalar::Float(beside(indices.next().unwrap()).into()));
        let (scales, y) = (
            Operand::input(rng, Fp32, &[]).holding(|| Scalar::Float(scale.into())),
            Operand::output(rng, Int8, &[1280]),
        );
        run(&Attributes::new(OperatorType::Quantize, &[]), &[&x, &scales], &[Some(&y)], any_pool(rng))
            .unwrap();
        let level = |index| Scalar::Int(((beside(index) / scale).round_ties_even() as i8).into());
        y.check(&Dense::of(Int8, (0..1280).map(level)), scale);
    });
}

#[test]
fn an_output_that_goes_past_the_cache() {
    let (rng, dims) = (&mut Rng::with_seed(1), [(6 << 20) + 5]);
    let (mut q, mut y) = (Operand::untouched(Int8, &dims), Operand::untouched(Fp32, &[dims[0] + 3]));
    rng.fill(q.memory.bytes());
    y.layout = contiguous(&dims).at_offset(3).unwrap();
    let scale = Operand::input(rng, Fp32, &[]).holding(|| Scalar::Float(0.5));
    run(&Attributes::new(OperatorType::Dequantize, &[]), &[&q, &scale], &[Some(&y)], Pool::NONE).unwrap();
    let expected =
        [0; 3].iter().chain(&*q.memory.bytes()).map(|&level| (f32::from(level as i8) * 0.5).to_ne_bytes());
    assert!(y.memory.bytes().as_chunks().0.iter().copied().eq(expected));
}
