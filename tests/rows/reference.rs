//! What each operator gives, by plain loops over one row, and how far a result may stray from that.

use tensorcore::datatype::{Category, Datatype, Scalar};
use tensorcore::operators::{OperatorType, ReduceOp};

use crate::call::{Call, Op, Operand, decode};

type Complex = [f64; 2];

#[derive(Debug, Clone, Copy)]
enum Expected {
    Integer(i128),
    /// A value, and the magnitude that the working precision's error is relative to.
    Float(Complex, f64),
    /// An overflow or an infinity on the way leaves the result open.
    Unspecified,
}

fn real(value: f64, magnitude: f64) -> Expected {
    Expected::Float([value, 0.0], magnitude)
}

/// The running sums, with Neumaier's compensation.
fn running_sums(terms: impl Iterator<Item = f64>) -> impl Iterator<Item = f64> {
    terms.scan((0.0, 0.0), |(sum, lost): &mut (f64, f64), term| {
        let next = *sum + term;
        *lost += if sum.abs() >= term.abs() { (*sum - next) + term } else { (term - next) + *sum };
        *sum = next;
        Some(if next.is_finite() { next + *lost } else { next })
    })
}

fn sum(terms: impl Iterator<Item = f64>) -> f64 {
    running_sums(terms).last().unwrap_or(0.0)
}

/// The first NaN, or else the first extreme.
fn position<T: PartialOrd + Copy>(op: ReduceOp, row: &[T]) -> usize {
    let is_least = matches!(op, ReduceOp::Minimum | ReduceOp::Argmin);
    let beats = |a: T, b: T| if is_least { a < b } else { a > b };
    let first_nan = row.iter().position(|x| x.partial_cmp(x).is_none());
    first_nan.unwrap_or_else(|| {
        (0..row.len()).fold(0, |best, index| if beats(row[index], row[best]) { index } else { best })
    })
}

fn of_integers(op: Op, row: &[i128]) -> Vec<Expected> {
    use ReduceOp::*;
    let sums = row.iter().scan(0i64, |sum, &x| {
        *sum = sum.wrapping_add(x as i64);
        Some(i128::from(*sum))
    });
    let Op::Reduce(op) = op else { return sums.map(Expected::Integer).collect() };
    vec![Expected::Integer(match op {
        Sum => sums.last().unwrap_or(0),
        Product => row.iter().fold(1i64, |product, &x| product.wrapping_mul(x as i64)).into(),
        Maximum | Minimum => row[position(op, row)],
        Argmax | Argmin => position(op, row) as i128,
        Any => row.iter().any(|&x| x != 0).into(),
        _ => row.iter().all(|&x| x != 0).into(),
    })]
}

/// In units of a power of two near the largest element, so that no square leaves the range of fp64.
struct Moments {
    unit: f64,
    mean: f64,
    deviations: Vec<f64>,
    squares: f64,
}

impl Moments {
    fn of(row: &[f64], centres: bool) -> Self {
        let largest = row.iter().filter(|x| x.is_finite()).fold(0f64, |largest, x| largest.max(x.abs()));
        let unit = if largest == 0.0 { 1.0 } else { largest.log2().floor().exp2() };
        let (mut mean, mut deviations): (_, Vec<f64>) = (0.0, row.iter().map(|x| x / unit).collect());
        // The second round takes out what the first mean's rounding left.
        for _ in 0..if centres && !row.is_empty() { 2 } else { 0 } {
            let part = sum(deviations.iter().copied()) / row.len() as f64;
            deviations.iter_mut().for_each(|deviation| *deviation -= part);
            mean += part;
        }
        Self {
            unit,
            mean,
            squares: sum(deviations.iter().map(|deviation| deviation * deviation)),
            deviations,
        }
    }
}

fn reduce(op: ReduceOp, correction: f64, row: &[Complex], is_complex: bool) -> Expected {
    use ReduceOp::*;
    let (reals, len): (Vec<f64>, _) = (row.iter().map(|x| x[0]).collect(), row.len() as f64);
    match op {
        Sum | Mean => {
            let count = if op == Mean { len } else { 1.0 };
            let total = |part: usize| {
                if part == 0 || is_complex { sum(row.iter().map(|x| x[part])) / count } else { 0.0 }
            };
            Expected::Float(
                [total(0), total(1)],
                row.iter().map(|x| x[0].abs() + x[1].abs()).sum::<f64>() / count,
            )
        }
        Product
            if row
                .iter()
                .map(|x| x[0].hypot(x[1]).log2().abs())
                .filter(|log| log.is_finite())
                .sum::<f64>()
                > 1000.0 =>
        {
            Expected::Unspecified
        }
        Product if is_complex && row.iter().flatten().any(|part| !part.is_finite()) => Expected::Unspecified,
        Product if is_complex => {
            let product = row.iter().fold([1.0, 0.0], |[a, b], [c, d]| [a * c - b * d, a * d + b * c]);
            Expected::Float(product, product[0].hypot(product[1]) * len)
        }
        Product => real(reals.iter().product(), reals.iter().product::<f64>().abs() * len.sqrt()),
        Variance if row.is_empty() => real(f64::NAN, 0.0),
        Variance => {
            let Moments { unit, squares, .. } = Moments::of(&reals, true);
            let variance = squares / (len - correction).max(0.0) * unit * unit;
            real(variance, variance)
        }
        Maximum | Minimum => real(reals[position(op, &reals)], 0.0),
        Argmax | Argmin => Expected::Integer(position(op, &reals) as i128),
        Any => Expected::Integer(row.iter().any(|&x| x != [0.0; 2]).into()),
        All => Expected::Integer(row.iter().all(|&x| x != [0.0; 2]).into()),
    }
}

fn softmax(is_log: bool, row: &[f64]) -> Vec<Expected> {
    let maximum = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let total = sum(row.iter().map(|x| (x - maximum).exp()));
    let of = |x: &f64| match (x - maximum, (x - maximum).exp() / total) {
        (shifted, _) if is_log => real(shifted - total.ln(), 1.0 + total.ln() - shifted),
        // The subtraction's rounding is an error in the exponent.
        (shifted, share) => real(share, share * (1.0 - shifted.max(-1000.0) / 8.0)),
    };
    row.iter().map(of).collect()
}

/// y, the mean and the inverse deviation.
fn norm(centres: bool, epsilon: f64, row: &[f64], factors: [Vec<f64>; 2]) -> [Vec<Expected>; 3] {
    let (Moments { unit, mean, deviations, squares }, len) = (Moments::of(row, centres), row.len() as f64);
    let spread = (squares / len).sqrt() * unit;
    let inverse = 1.0 / if spread.is_nan() { spread } else { spread.hypot(epsilon.sqrt()) };
    let y = deviations.iter().zip(&factors[0]).zip(&factors[1]).map(|((deviation, weight), bias)| {
        let normal = deviation * unit * inverse;
        real(
            normal * weight + bias,
            (normal.abs() + spread.min(f64::MAX) * inverse) * weight.abs() + bias.abs(),
        )
    });
    let is_finite = row.iter().all(|x| x.is_finite());
    let mean =
        if is_finite { real(mean * unit, (mean * unit).abs() + spread) } else { Expected::Unspecified };
    [y.collect(), vec![mean], vec![real(inverse, inverse)]]
}

/// The index of each element of `of`, which broadcasts to x, row by row.
fn rows(call: &Call, of: &[i64]) -> Vec<Vec<usize>> {
    let dims = call.x().layout.dims();
    let [starts, steps] = [false, true].map(|along| {
        (0..dims.len()).filter(|&axis| call.is_along(axis) == along).fold(vec![0], |offsets, axis| {
            let own = (axis + of.len()).checked_sub(dims.len()).filter(|&own| of[own] != 1);
            let stride = own.map_or(0, |own| of[own + 1..].iter().product());
            offsets
                .iter()
                .flat_map(|&start| (0..dims[axis]).map(move |index| start + (index * stride) as usize))
                .collect()
        })
    });
    starts.iter().map(|start| steps.iter().map(|step| start + step).collect()).collect()
}

fn complex_values(operand: &mut Operand) -> Vec<Complex> {
    decode(&operand.bytes(), operand.datatype, Datatype::Complex128)
}

/// Each output's elements in row-major order.
fn expected(call: &mut Call) -> [Vec<Expected>; 3] {
    let mut values: Vec<_> = call.inputs.iter_mut().map(|input| input.as_mut().map(complex_values)).collect();
    values.resize(3, None);
    let x = call.inputs[0].as_mut().unwrap();
    let (datatype, integers) = (x.datatype, decode::<i64>(&x.bytes(), x.datatype, Datatype::Int64));
    let integer = |&index: &usize| {
        if datatype.is_unsigned() { (integers[index] as u64).into() } else { integers[index].into() }
    };
    let all_rows = [0, 1, 2].map(|position| {
        call.inputs.get(position).and_then(Option::as_ref).map(|input| rows(call, input.layout.dims()))
    });
    let mut outputs = [const { Vec::new() }; 3];
    if !matches!(call.op, Op::Reduce(_)) {
        outputs[0].resize(integers.len(), Expected::Unspecified);
    }
    for (number, indices) in all_rows[0].as_ref().unwrap().iter().enumerate() {
        let row: Vec<Complex> = indices.iter().map(|&index| values[0].as_ref().unwrap()[index]).collect();
        let reals: Vec<f64> = row.iter().map(|x| x[0]).collect();
        let results = match call.op {
            op if datatype.category() <= Category::Integer => {
                of_integers(op, &indices.iter().map(integer).collect::<Vec<_>>())
            }
            Op::Reduce(op) => vec![reduce(op, call.param, &row, datatype.category() == Category::Complex)],
            Op::Other(OperatorType::CumulativeSum) => {
                let part = |part: usize| running_sums(row.iter().map(move |x| x[part]));
                let magnitudes = running_sums(row.iter().map(|x| x[0].abs() + x[1].abs())).enumerate();
                let sums = part(0).zip(part(1)).zip(magnitudes);
                // Its total is fp64 in either precision.
                let growth = |count: usize| (count as f64 / 32.0).max(1.0);
                sums.map(|((re, im), (count, magnitude))| {
                    Expected::Float([re, im], magnitude * growth(count))
                })
                .collect()
            }
            Op::Other(kind @ (OperatorType::Softmax | OperatorType::LogSoftmax)) => {
                softmax(kind == OperatorType::LogSoftmax, &reals)
            }
            Op::Other(kind) => {
                let factors = [(1, 1.0), (2, 0.0)].map(|(position, absent)| {
                    match (&values[position], &all_rows[position]) {
                        (Some(values), Some(rows)) => {
                            rows[number].iter().map(|&index| values[index][0]).collect()
                        }
                        _ => vec![absent; row.len()],
                    }
                });
                let [y, mean, inverse] = norm(kind == OperatorType::LayerNorm, call.param, &reals, factors);
                outputs[1].extend(mean);
                outputs[2].extend(inverse);
                y
            }
        };
        if matches!(call.op, Op::Reduce(_)) {
            outputs[0].extend(results);
        } else {
            indices.iter().zip(results).for_each(|(&index, result)| outputs[0][index] = result);
        }
    }
    outputs
}

/// The spacing of the floats at 1, the least positive one and the largest.
fn format(datatype: Datatype) -> [f64; 3] {
    match datatype.real() {
        Datatype::Fp16 => [1.0 / 1024.0, 6e-8, 65504.0],
        Datatype::Bf16 => [1.0 / 128.0, 1e-40, 3.38e38],
        Datatype::Fp32 => [f32::EPSILON.into(), 1.5e-45, f32::MAX.into()],
        _ => [f64::EPSILON, 5e-324, f64::MAX],
    }
}

/// Panics unless the outputs are right.
pub fn check(call: &mut Call, outputs: &[Vec<u8>]) {
    const ROUNDINGS: f64 = 6.0;
    let expected = expected(call);
    let present = || {
        call.outputs.iter().zip(&expected).filter_map(|(y, expected)| Some((y.as_ref()?.datatype, expected)))
    };
    let datatypes = present().map(|(datatype, _)| datatype).chain([call.x().datatype]);
    let is_double = datatypes.map(Datatype::real).any(|real| real == Datatype::Fp64);
    let [working_spacing, ..] = format(if is_double { Datatype::Fp64 } else { Datatype::Fp32 });
    for (output, ((datatype, expected), bytes)) in present().zip(outputs).enumerate() {
        let (size, [spacing, least, largest]) = (datatype.size(), format(datatype));
        let found: Vec<Complex> = decode(bytes, datatype, Datatype::Complex128);
        assert_eq!(found.len(), expected.len());
        for (index, (&found, &expected)) in found.iter().zip(expected).enumerate() {
            let is_right = match expected {
                Expected::Integer(value) => {
                    let scalar = i64::try_from(value).map_or(Scalar::Uint(value as u64), Scalar::Int);
                    scalar.wrapping_element(datatype).0[..size] == bytes[index * size..][..size]
                }
                Expected::Float(value, magnitude) => value.iter().zip(found).all(|(&value, found)| {
                    let rounding = value.abs() * spacing / 2.0 + 2.0 * least;
                    let allowed = rounding
                        + ROUNDINGS
                            * working_spacing
                            * if magnitude.is_nan() { f64::INFINITY } else { magnitude };
                    match (value.is_finite(), found.is_infinite()) {
                        (false, _) => value == found || value.is_nan() && found.is_nan(),
                        (true, true) => value * found.signum() + allowed >= largest,
                        (true, false) => (value - found).abs() <= allowed,
                    }
                }),
                Expected::Unspecified => true,
            };
            assert!(
                is_right,
                "element {index} of output {output} is {found:?}, not {expected:?}, in {call:?}"
            );
        }
    }
}
