//! The args that softmax gives the loops, pass by pass.

use super::Table;
use super::affine::{INNER_FACTOR, INNER_TERM, OUTER_FACTOR, OUTER_TERM, SCALING_FACTOR};
use super::floats::{EXPONENT_SHIFT, exponential_boost};

/// A table of args, whose rows' maxima have been found.
pub struct Shifted<'a>(Table<'a>);

impl<'a> Shifted<'a> {
    pub const NUM_ARGS: u8 = 4;

    /// Readies `EXPONENTIALS` to subtract each row's maximum.
    #[inline(always)]
    pub fn new(args: Table<'a>, maxima: Table) -> Self {
        args.derive(EXPONENT_SHIFT, maxima.field(0), |maximum| -maximum);
        Self(args)
    }

    /// Readies `SCALING` to divide the exponentials by their sums. They can still be taken again.
    #[inline(always)]
    pub fn divide_by(self, sums: Table) {
        const { assert!(SCALING_FACTOR != EXPONENT_SHIFT) };
        self.0.derive(SCALING_FACTOR, sums.field(0), |sum| 1.0 / sum);
    }

    /// Readies `AFFINE` to subtract the maximum, and then the logarithm of the sum.
    #[inline(always)]
    pub fn subtract_logarithms_of(self, sums: Table, is_double: bool) {
        let args = self.0;
        args.derive(OUTER_TERM, sums.field(0), |sum| sum);
        args.take_negated_logarithms(OUTER_TERM, 1.0 / exponential_boost(is_double));
        args.derive(INNER_TERM, args.field(EXPONENT_SHIFT), |shift| shift);
        args.fill(INNER_FACTOR, 1.0);
        args.fill(OUTER_FACTOR, 1.0);
    }
}
