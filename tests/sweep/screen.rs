//! Finds the results that may beat the worst error so far, from a quick estimate of the exact values.
//! Only those need the slow reference.

use tensorcore::abi::UnaryOp;
use tensorcore::datatype::Datatype::Fp32;
use tensorcore::kernels::isa;
use tensorcore::kernels::simd::{Compiled, Routine, Simd};

use crate::{BLOCK, Block, real};

/// The estimates are much closer than this many ULPs.
const SLACK: f64 = 1e-3;
/// Stands for infinity, as in [`real::error`].
const BEYOND: f64 = f32::MAX as f64 + (1u128 << 104) as f64;

/// Over a block of evenly spaced inputs, a function is estimated as a weighted sum of three tables.
type Basis = [[f64; BLOCK]; 3];

pub struct Screen {
    op: UnaryOp,
    /// 1, t and t^2, for t from 0 to 1.
    powers: Basis,
    /// 0, and the cosine and sine of each multiple of `spacing`.
    waves: Basis,
    spacing: f64,
}

impl Screen {
    pub fn new(op: UnaryOp) -> Self {
        let powers =
            [0, 1, 2].map(|power| std::array::from_fn(|i| (i as f64 / (BLOCK - 1) as f64).powi(power)));
        Self { op, powers, waves: [[0.0; BLOCK]; 3], spacing: 0.0 }
    }

    pub fn suspects(&mut self, inputs: &Block, results: &Block, worst: f64) -> [bool; BLOCK] {
        let (op, first) = (self.op, f64::from(inputs[0]));
        let spacing = f64::from(inputs[1]) - first;
        let (basis, weights, least) =
            if matches!(op, UnaryOp::Sine | UnaryOp::Cosine) && first.abs() >= 1.0 && first.is_finite() {
                if spacing != self.spacing {
                    self.spacing = spacing;
                    self.waves[1] = std::array::from_fn(|i| (i as f64 * spacing).cos());
                    self.waves[2] = std::array::from_fn(|i| (i as f64 * spacing).sin());
                }
                // The formulas for a sum of angles, which cancel near a zero.
                let (sin, cos) = first.sin_cos();
                (&self.waves, if op == UnaryOp::Sine { [0.0, sin, cos] } else { [0.0, cos, -sin] }, 1e-4)
            } else {
                let Some(weights) = parabola(op, inputs) else { return [true; BLOCK] };
                (&self.powers, weights, 0.0)
            };
        let unit = real::is_gelu(op).then(|| real::ulp(first, Fp32));
        let compare = Compare { results, basis, weights, least, unit, ulps: (worst - SLACK).max(0.0) };
        // SAFETY: the chosen instruction set is available.
        unsafe { Compiled::new::<Compare>().get(isa())(&compare, &()) }
    }
}

/// The parabola through three points of the block, if it predicts two more.
fn parabola(op: UnaryOp, inputs: &Block) -> Option<[f64; 3]> {
    let points = [0, 512, BLOCK - 1, 217, 801];
    let t = points.map(|i| i as f64 / (BLOCK - 1) as f64);
    let y = points.map(|i| real::unary(op, inputs[i].into(), [1.0; 2]).clamp(-BEYOND, BEYOND));
    if y.iter().all(|other| other.to_bits() == y[0].to_bits() || other.is_nan() && y[0].is_nan()) {
        // Adding -0 changes nothing, not even a zero's sign.
        return Some([y[0], -0.0, -0.0]);
    }
    let curvature = ((y[2] - y[0]) - (y[1] - y[0]) / t[1]) / (1.0 - t[1]);
    let slope = y[2] - y[0] - curvature;
    let tolerance = SLACK / 10.0 * real::ulp(y[0].abs().min(y[2].abs()), Fp32);
    let predicts = |i: usize| (y[0] + slope * t[i] + curvature * t[i] * t[i] - y[i]).abs() <= tolerance;
    (predicts(3) && predicts(4)).then_some([y[0], slope, curvature])
}

struct Compare<'a> {
    results: &'a Block,
    basis: &'a Basis,
    weights: [f64; 3],
    /// Smaller estimates are not trusted.
    least: f64,
    /// The unit of error, if not each estimate's ULP.
    unit: Option<f64>,
    ulps: f64,
}

impl Routine for Compare<'_> {
    type Data = Self;
    type Params = ();
    type Output = [bool; BLOCK];

    #[inline(always)]
    unsafe fn run<S: Simd>(this: &Self, _: &()) -> [bool; BLOCK] {
        let Compare { results, basis, weights, least, unit, ulps } = *this;
        let mut suspects = [false; BLOCK];
        for i in 0..BLOCK {
            let estimate = weights[0] * basis[0][i] + weights[1] * basis[1][i] + weights[2] * basis[2][i];
            let result = f64::from(results[i]).clamp(-BEYOND, BEYOND);
            let binade = f64::from_bits(estimate.to_bits() & f64::INFINITY.to_bits());
            let ulp = binade.clamp(f32::MIN_POSITIVE.into(), BEYOND / 2.0) * f64::from(f32::EPSILON);
            let is_close = ((result - estimate).abs() <= ulps * unit.unwrap_or(ulp))
                & (result.is_sign_negative() == estimate.is_sign_negative())
                & (estimate.abs() >= least);
            suspects[i] = !(is_close | result.is_nan() & estimate.is_nan());
        }
        suspects
    }
}
