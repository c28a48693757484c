//! The mean and the variance of each row, for the variance and the norms.
//!
//! One pass sums `d = x * scale + offset` and its square, at first with scale 1 and offset 0, which is
//! accurate for most rows. A row whose squares leave the range of the floats gets another power of two as
//! its scale, and one whose mean is large beside its spread gets the offset that centres it. Then the pass
//! is made again. Each row is treated by its own sums alone, so the batch changes no bit.

use std::cell::Cell;

use super::Precision;
use crate::engine::rows::Batch;
use crate::kernels::rows::{DEVIATIONS, Key, Loop, SQUARES, WIDE_DEVIATIONS};

/// Two passes to find a scale and three to centre leave some to spare.
const MAX_PASSES: usize = 8;

const fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

#[derive(Debug)]
pub struct Method {
    code: &'static Loop,
    /// That of the scale and the offset in the loop.
    precision: Precision,
    /// A row is centred if its squared mean passes this many variances: the subtraction loses as much.
    max_squared_mean: f64,
    /// The scale of a row whose squares overflow.
    shrink: f64,
    /// A row whose mean square is below this has its scale multiplied by `grow`, at most twice.
    tiny: f64,
    grow: f64,
}

impl Method {
    const fn single(code: &'static Loop) -> Self {
        let (shrink, tiny, grow) = (power_of_two(-80), power_of_two(-60), power_of_two(50));
        Self { code, precision: Precision::Single, max_squared_mean: 0.25, shrink, tiny, grow }
    }

    const fn double(code: &'static Loop) -> Self {
        let (shrink, tiny, grow) = (power_of_two(-600), power_of_two(-800), power_of_two(400));
        Self { code, precision: Precision::Double, max_squared_mean: 0.25, shrink, tiny, grow }
    }
}

/// For fp32 and for fp64.
pub static CENTRED: [Method; 2] = [Method::single(&DEVIATIONS[0]), Method::double(&DEVIATIONS[1])];
/// The same with the mean taken as 0.
pub static UNCENTRED: [Method; 2] = [Method::single(&SQUARES[0]), Method::double(&SQUARES[1])];
/// For fp32 in fp64, which has digits and range to spare.
pub static WIDE: Method = Method { max_squared_mean: 65536.0, tiny: 0.0, ..Method::double(&WIDE_DEVIATIONS) };

/// Of a row's `x * scale + offset`.
#[derive(Clone, Copy)]
pub struct Moments {
    pub scale: f64,
    pub offset: f64,
    pub mean: f64,
    /// The sum of the squared distances from the mean.
    pub spread: f64,
}

/// The moments of a batch. The scales and the offsets are its first two args.
pub struct Measured<'a> {
    scales: &'a [Cell<f64>],
    offsets: &'a [Cell<f64>],
    sums: Option<&'a [Cell<f64>]>,
    squares: &'a [Cell<f64>],
    /// One over the length of a row.
    pub share: f64,
}

impl Measured<'_> {
    #[inline(always)]
    pub fn row(&self, row: usize) -> Moments {
        let sum = self.sums.map_or(0.0, |sums| sums[row].get());
        let (mean, spread) = (sum * self.share, self.squares[row].get() - sum * self.share * sum);
        let spread = if spread < 0.0 { 0.0 } else { spread };
        Moments { scale: self.scales[row].get(), offset: self.offsets[row].get(), mean, spread }
    }
}

impl Method {
    /// `epsilon` is what will be added to the variance, and may make a tiny one count for nothing.
    #[inline(always)]
    pub fn measure<'a>(&self, batch: &Batch<'a>, epsilon: f64) -> Measured<'a> {
        let args = batch.args();
        args.fill(0, 1.0);
        // A negative zero changes no element's sign.
        args.fill(1, -0.0);
        let mut passes_left = MAX_PASSES;
        loop {
            let totals = batch.fold(&[self.code], Key::default());
            let measured = Measured {
                scales: args.field(0),
                offsets: args.field(1),
                sums: (self.code.num_totals == 2).then(|| totals.field(0)),
                squares: totals.field(self.code.num_totals - 1),
                share: 1.0 / batch.row_len().max(1) as f64,
            };
            passes_left -= 1;
            if passes_left == 0 || !self.adjust(&measured, epsilon.abs()) {
                return measured;
            }
        }
    }

    /// Whether any row got a new scale or offset.
    #[inline(always)]
    fn adjust(&self, measured: &Measured, epsilon: f64) -> bool {
        let mut has_changed = false;
        for (row, squares) in measured.squares.iter().enumerate() {
            let (moments, mean_square) = (measured.row(row), squares.get() * measured.share);
            let is_centred =
                moments.mean * moments.mean <= self.max_squared_mean * moments.spread * measured.share;
            if !(is_centred && mean_square + epsilon >= self.tiny && mean_square < f64::INFINITY) {
                let (scale, offset) = self.adjusted(moments, mean_square, epsilon, is_centred);
                has_changed |= measured.scales[row].replace(scale) != scale;
                has_changed |= measured.offsets[row].replace(offset) != offset;
            }
        }
        has_changed
    }

    #[inline(never)]
    fn adjusted(&self, moments: Moments, mean_square: f64, epsilon: f64, is_centred: bool) -> (f64, f64) {
        let Moments { scale, offset, mean, .. } = moments;
        if !mean_square.is_finite() {
            if scale == 1.0 { (self.shrink, offset * self.shrink) } else { (scale, offset) }
        } else if mean_square + epsilon * scale * scale < self.tiny
            && offset == 0.0
            && (1.0..=self.grow).contains(&scale)
        {
            (scale * self.grow, offset)
        } else if is_centred {
            (scale, offset)
        } else {
            (
                scale,
                if self.precision == Precision::Single {
                    ((offset - mean) as f32).into()
                } else {
                    offset - mean
                },
            )
        }
    }
}
