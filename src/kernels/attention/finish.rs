//! From a row's totals to its result.

use super::operands::Row;
use super::{MAX_LANES, Matrices, Vectorized};
use crate::datatype::Datatype;
use crate::kernels::number::{Bf16, F16};
use crate::kernels::simd::{Mask, Simd, Stored, Vector};
use crate::kernels::steps::keep_rolled;

/// Writes `sums * factor / weight` for the chosen rows, and gives those that it left because they are not finite.
pub struct Finish<'a> {
    pub output: &'a Matrices,
    pub width: usize,
    pub rows: &'a [Row],
    pub chosen: u64,
    /// For each row, `pitch` floats that are padded to whole vectors.
    pub sums: *const f32,
    pub pitch: usize,
    /// A float for each row.
    pub factors: *const f32,
    pub weights: *const f32,
    /// Whether every chosen row is written.
    pub is_final: bool,
}

impl Finish<'_> {
    #[inline(always)]
    unsafe fn write<V: Vector<Scalar = f32>, T: Stored>(&self) -> u64 {
        let (width, stride, mut left) = (self.width, self.output.column, 0);
        for index in super::ones(self.chosen) {
            // SAFETY: the fields' conditions; the output has these rows.
            unsafe {
                let (sums, weight) = (self.sums.add(index * self.pitch), *self.weights.add(index));
                let (factor, divisor) = (V::splat(*self.factors.add(index)), V::splat(weight));
                let mut is_finite = divisor.is_finite();
                for column in (0..width).step_by(V::LANES) {
                    keep_rolled();
                    is_finite = is_finite.and(V::load(sums.add(column)).is_finite());
                }
                if !self.is_final && !is_finite.all() {
                    left |= 1 << index;
                    continue;
                }
                let start = self.output.data.cast_mut().add(self.output.offset(self.rows[index]));
                for column in (0..width).step_by(V::LANES) {
                    keep_rolled();
                    // Hidden keys can change the sign of a zero, which the sum takes away.
                    let result = V::load(sums.add(column)) * factor / divisor + V::constant(0.0);
                    let result = if self.is_final { result.canonical() } else { result };
                    let (to, count) = (start.add(column * stride), V::LANES.min(width - column));
                    if stride != size_of::<T>() {
                        let mut packed = [0u32; MAX_LANES];
                        result.store(packed.as_mut_ptr().cast::<T>());
                        for lane in 0..count {
                            keep_rolled();
                            to.add(lane * stride)
                                .cast::<T>()
                                .write(packed.as_ptr().cast::<T>().add(lane).read());
                        }
                    } else if count == V::LANES {
                        result.store(to.cast::<T>());
                    } else {
                        result.store_part(to.cast::<T>(), count);
                    }
                }
            }
        }
        left
    }
}

impl Vectorized for Finish<'_> {
    type Output = u64;

    #[inline(always)]
    unsafe fn run<S: Simd>(&self) -> u64 {
        // SAFETY: the fields' conditions.
        unsafe {
            match self.output.datatype {
                Datatype::Fp16 => self.write::<S::F32, F16>(),
                Datatype::Bf16 => self.write::<S::F32, Bf16>(),
                _ => self.write::<S::F32, f32>(),
            }
        }
    }
}
