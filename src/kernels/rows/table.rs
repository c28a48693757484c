//! A few numbers for each row of a batch.

use std::cell::Cell;

use super::part::Part;
use crate::kernels::isa;
use crate::kernels::math::log;
use crate::kernels::simd::{Compiled, Float, Mask, Routine, Simd, Vector};
use crate::kernels::steps::keep_rolled;

/// Fields, each with a value for every row. A value is an fp64, or the bits of a 64-bit integer.
#[derive(Debug, Clone, Copy)]
pub struct Table<'a> {
    pub cells: &'a [Cell<f64>],
    /// From one field to the next.
    pub pitch: usize,
    pub num_rows: usize,
}

/// What some values turned out to be.
pub struct Found {
    pub all_finite: bool,
    pub any_zero: bool,
}

impl<'a> Table<'a> {
    #[inline(always)]
    pub fn field(self, field: usize) -> &'a [Cell<f64>] {
        &self.cells[field * self.pitch..][..self.num_rows]
    }

    /// The table without its first `count` fields.
    #[inline(always)]
    pub fn skip(self, count: usize) -> Self {
        Self { cells: &self.cells[count * self.pitch..], ..self }
    }

    #[inline(always)]
    pub fn fill(self, field: usize, value: f64) {
        self.field(field).iter().for_each(|cell| cell.set(value));
    }

    #[inline(always)]
    pub fn update(self, field: usize, change: impl Fn(f64) -> f64) {
        self.field(field).iter().for_each(|cell| cell.set(change(cell.get())));
    }

    /// Sets a field from the values of another, which may be in another table.
    #[inline(always)]
    pub fn derive(self, field: usize, source: &[Cell<f64>], derive: impl Fn(f64) -> f64) {
        self.field(field).iter().zip(source).for_each(|(cell, source)| cell.set(derive(source.get())));
    }

    /// Multiplies a field by `factor`, and makes its NaNs the canonical one.
    #[inline(always)]
    pub fn finish(self, field: usize, factor: f64) -> Found {
        match self.field(field) {
            // A vector would wait for the narrower store that has just written the value.
            [value] => {
                value.set(canonical(value.get() * factor));
                Found { all_finite: value.get().is_finite(), any_zero: value.get() == 0.0 }
            }
            values => transform::<false>(values, factor),
        }
    }

    /// Takes `-log(value * factor)`, with the same bits everywhere, which C's libraries do not give.
    #[inline(always)]
    pub fn take_negated_logarithms(self, field: usize, factor: f64) {
        transform::<true>(self.field(field), factor);
    }

    #[inline(always)]
    pub fn merge_field(self, later: Table, field: usize, merge: impl Fn(f64, f64) -> f64) {
        let pairs = self.field(field).iter().zip(later.field(field));
        pairs.for_each(|(total, later)| total.set(merge(total.get(), later.get())));
    }

    #[inline(always)]
    pub(in crate::kernels) fn merge_bits(self, later: Table, merge: impl Fn(u64, u64) -> u64) {
        self.merge_field(later, 0, |a, b| f64::from_bits(merge(a.to_bits(), b.to_bits())));
    }

    /// Merges the first two fields together.
    #[inline(always)]
    pub(super) fn merge_pairs(self, later: Self, merge: impl Fn([f64; 2], [f64; 2]) -> [f64; 2]) {
        let pairs = |table: Table<'a>| table.field(0).iter().zip(table.field(1));
        for ((a, b), (c, d)) in pairs(self).zip(pairs(later)) {
            let [first, second] = merge([a.get(), b.get()], [c.get(), d.get()]);
            a.set(first);
            b.set(second);
        }
    }
}

/// Which NaN arithmetic gives depends on the processor.
#[inline(always)]
pub fn canonical(value: f64) -> f64 {
    if value.is_nan() { Float::nan() } else { value }
}

#[inline(always)]
fn transform<const LOG: bool>(values: &[Cell<f64>], factor: f64) -> Found {
    let code = const { Compiled::up_to_avx2::<Transform<LOG>>() };
    // SAFETY: cells may be written through a shared reference.
    unsafe { code.get(isa())(&(values.as_ptr().cast_mut().cast(), values.len()), &factor) }
}

struct Transform<const LOG: bool>;

impl<const LOG: bool> Routine for Transform<LOG> {
    type Data = (*mut u8, usize);
    type Params = f64;
    type Output = Found;

    #[inline(always)]
    unsafe fn run<S: Simd>(&(values, len): &Self::Data, &factor: &f64) -> Found {
        let (mut start, zero) = (0, S::F64::splat(0.0));
        let (mut are_finite, mut are_zero) = (zero.eq(zero), zero.lt(zero));
        while start < len {
            keep_rolled();
            let part = Part::<S::F64, false>::new(start, len);
            // SAFETY: `values` holds `len` of fp64.
            unsafe {
                let product = part.padded(part.load::<f64>(values), 1.0) * S::F64::splat(factor);
                (are_finite, are_zero) = (are_finite.and(product.is_finite()), are_zero.or(product.eq(zero)));
                part.store::<f64>(values, if LOG { log(product).negate() } else { product.canonical() });
            }
            start += S::F64::LANES;
        }
        Found { all_finite: are_finite.all(), any_zero: are_zero.any() }
    }
}
