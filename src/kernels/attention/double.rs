//! One row in fp64, for when fp32 gave no finite result. A score or a sum may only have overflowed on the way.

use super::block::{Block, FindBlock};
use super::tile::Pass;
use super::widen::Widen;
use super::{BLOCK, Launch, Operand, Vectorized, ones};
use crate::kernels::math;
use crate::kernels::simd::{Routine, Simd, Vector};

/// The library's own functions, whose bits are the same everywhere.
enum Function {
    Exp(f64),
    Tanh(f64),
}

impl Vectorized for Function {
    type Output = f64;

    #[inline(always)]
    unsafe fn run<S: Simd>(&self) -> f64 {
        let result = match *self {
            Self::Exp(x) => math::exp(S::F64::splat(x)),
            Self::Tanh(x) => math::tanh(S::F64::splat(x)),
        };
        result.lanes()[0]
    }
}

impl Function {
    fn value(self) -> f64 {
        // SAFETY: it has no pointers, and any processor runs this form.
        unsafe { Launch::<Self>::with_portable(&self, &()) }
    }
}

fn dot(a: &[f32], b: &[f32]) -> f64 {
    let mut sums = [0.0; 8];
    for (a, b) in a.chunks(sums.len()).zip(b.chunks(sums.len())) {
        sums.iter_mut().zip(a).zip(b).for_each(|((sum, &a), &b)| *sum += f64::from(a) * f64::from(b));
    }
    sums.iter().sum()
}

/// A softmax-weighted mean, a score at a time.
struct Mean<'a> {
    maximum: f64,
    weight: f64,
    sums: &'a mut [f64],
}

impl Mean<'_> {
    /// Gives the score's weight.
    fn admit(&mut self, score: f64) -> f64 {
        if score > self.maximum {
            let factor = Function::Exp(self.maximum - score).value();
            self.sums.iter_mut().for_each(|sum| *sum *= factor);
            (self.maximum, self.weight) = (score, self.weight * factor);
        }
        let weight = Function::Exp(score - self.maximum).value();
        self.weight += weight;
        weight
    }
}

impl Pass<'_> {
    /// The result of the pass's one row, as floats that are padded to whole vectors.
    ///
    /// # Safety
    /// The pass has the use of its workspace.
    #[inline(never)]
    pub(super) unsafe fn in_double(&self, block: &mut Block) -> *const f32 {
        let (problem, entry, space, row) = (self.tile.problem, self.tile.entry, self.space, self.rows[0]);
        let (head, pitch) = (self.key_heads.start, self.tile.geometry.query_pitch);
        // SAFETY: the workspace has at least four rows of queries and of sums. No slice outlives the next
        // widening to its place.
        unsafe {
            let widen = |operand: &Operand, head, row, columns: std::ops::Range<usize>, to: *mut f32| {
                Widen { operand, head, rows: &[row], columns: columns.clone(), to, pitch }.launch();
                std::slice::from_raw_parts(to, columns.len())
            };
            let query =
                widen(&Operand::plain(entry.query), row.head(), row.query(), 0..problem.width, space.queries);
            let (staged, sums) = (space.queries.add(pitch), space.totals.sums().cast::<f64>());
            sums.write_bytes(0, self.tile.geometry.value_pitch);
            let sums = std::slice::from_raw_parts_mut(sums, self.tile.geometry.value_pitch);
            let (mut mean, mut start) = (Mean { maximum: f64::MIN, weight: 0.0, sums }, 0);
            while !mean.weight.is_nan() {
                FindBlock { entry, views: &self.views, keys: start..entry.length, block }.launch();
                if block.count == 0 {
                    break;
                }
                for (key, &cache_row) in ones(block.seen).zip(block.cache_rows()) {
                    let mut score = f64::from(problem.scale)
                        * dot(query, widen(&entry.key, head, cache_row, 0..problem.width, staged));
                    if problem.cap != 0.0 {
                        score =
                            f64::from(problem.cap) * Function::Tanh(score / f64::from(problem.cap)).value();
                    }
                    if let Some(mask) = entry.mask.as_ref().filter(|_| block.has_bias) {
                        score += f64::from(mask.read(mask.at(row.head(), row.query(), block.start + key)));
                    }
                    let (weight, value) = (
                        mean.admit(score),
                        widen(&entry.value, head, cache_row, 0..problem.value_width, staged),
                    );
                    mean.sums
                        .iter_mut()
                        .zip(value)
                        .for_each(|(sum, &value)| *sum += weight * f64::from(value));
                }
                start = block.start + BLOCK;
            }
            if let Some(sinks) = &entry.sinks {
                mean.admit(sinks.read(sinks.at(row.head(), 0, 0)).into());
            }
            for (column, &sum) in mean.sums.iter().enumerate() {
                *staged.add(column) = if mean.weight == 0.0 { 0.0 } else { (sum / mean.weight) as f32 };
            }
            staged
        }
    }
}
