//! From scores to weights, and from one block's sums to the totals.

use super::{MAX_ROWS, Totals, Vectorized};
use crate::kernels::math::{exp_of_negative, tanh};
use crate::kernels::simd::{Pair, Simd, Vector};
use crate::kernels::steps::keep_rolled;

/// The weight of a block's greatest score. It keeps the least weights' products away from the subnormal numbers,
/// which are slow, and cancels in the end.
pub const GAIN: f64 = (1u64 << 32) as f64;

/// The maximum of no scores. It is finite, so a hidden score less it is -infinity and not NaN.
pub const NO_MAXIMUM: f32 = f32::MIN;

/// Turns `count` vectors of scores, `pitch` floats apart, into weights, and gives their sum.
///
/// # Safety
/// They are writable.
#[inline(always)]
pub unsafe fn weigh<V: Vector<Scalar = f32>>(scores: *mut f32, pitch: usize, count: usize, maximum: V) -> V {
    let (mut sum, mut at) = (V::constant(0.0), scores);
    // SAFETY: the caller's promise.
    unsafe {
        // One exponential is too long a chain of steps to keep the processor busy.
        for _ in 0..if V::LANES > 1 { count / 4 } else { 0 } {
            let places = [at, at.add(pitch), at.add(2 * pitch), at.add(3 * pitch)];
            let low = Pair(V::load(places[0]) - maximum, V::load(places[1]) - maximum);
            let high = Pair(V::load(places[2]) - maximum, V::load(places[3]) - maximum);
            let Pair(Pair(a, b), Pair(c, d)) = exp_of_negative(Pair(low, high), GAIN);
            a.store(places[0]);
            b.store(places[1]);
            c.store(places[2]);
            d.store(places[3]);
            (sum, at) = (sum + a + b + c + d, at.wrapping_add(4 * pitch));
        }
        for _ in 0..if V::LANES > 1 { count % 4 } else { count } {
            let weights = exp_of_negative(V::load(at) - maximum, GAIN);
            weights.store(at);
            (sum, at) = (sum + weights, at.wrapping_add(pitch));
            keep_rolled();
        }
    }
    sum
}

/// `cap * tanh(score / cap)` for `count` floats, rounded up to whole vectors.
pub struct Cap {
    pub scores: *mut f32,
    pub count: usize,
    pub cap: f32,
}

impl Vectorized for Cap {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&self) {
        let cap = S::F32::splat(self.cap);
        for first in (0..self.count).step_by(S::F32::LANES) {
            // SAFETY: the type's condition.
            unsafe { (cap * tanh(S::F32::load(self.scores.add(first)) / cap)).store(self.scores.add(first)) };
        }
    }
}

/// Two numbers for each row. They start as a block's greatest score and its sum of weights. `Fold` makes them the
/// factors of the totals' sums and of the block's.
pub struct Factors {
    pub totals: [f32; MAX_ROWS],
    pub block: [f32; MAX_ROWS],
}

impl Factors {
    pub const ZEROS: Self = Self { totals: [0.0; _], block: [0.0; _] };

    /// The sum of a row's totals and a block, given both factors.
    #[inline(always)]
    pub fn apply<V: Vector>(total: V, block: V, factors: [V; 2]) -> V {
        total.mul_add(factors[0], block * factors[1])
    }
}

/// Takes a block's maxima and weights into the totals.
pub struct Fold {
    pub totals: Totals,
    /// These two have a float for each row, rounded up to whole vectors. They may be the factors' own.
    pub maxima: *const f32,
    pub weights: *const f32,
    pub rows: usize,
    pub factors: *mut Factors,
}

impl Vectorized for Fold {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&self) {
        for row in (0..self.rows).step_by(S::F32::LANES) {
            // SAFETY: the fields' conditions.
            unsafe {
                let (maxima, weights) = (self.totals.maxima().add(row), self.totals.weights().add(row));
                let (old, own) = (S::F32::load(maxima), S::F32::load(self.maxima.add(row)));
                let new = own.max(old);
                let factors = [exp_of_negative(old - new, 1.0), exp_of_negative(own - new, 1.0)];
                new.store(maxima);
                Factors::apply(S::F32::load(weights), S::F32::load(self.weights.add(row)), factors)
                    .store(weights);
                factors[0].store((&raw mut (*self.factors).totals).cast::<f32>().add(row));
                factors[1].store((&raw mut (*self.factors).block).cast::<f32>().add(row));
            }
        }
    }
}

/// Folds the sums of one block into those of the totals, both with the rows first.
pub struct FoldSums<'a> {
    pub totals: *mut f32,
    pub block: *const f32,
    pub rows: usize,
    pub pitch: usize,
    pub factors: &'a Factors,
}

impl Vectorized for FoldSums<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&self) {
        let &Self { totals, block, pitch, .. } = self;
        for row in 0..self.rows {
            let factors = [S::F32::splat(self.factors.totals[row]), S::F32::splat(self.factors.block[row])];
            for at in (row * pitch..(row + 1) * pitch).step_by(S::F32::LANES) {
                // SAFETY: both have these rows, of whole vectors.
                unsafe {
                    Factors::apply(S::F32::load(totals.add(at)), S::F32::load(block.add(at)), factors)
                        .store(totals.add(at))
                };
            }
        }
    }
}
