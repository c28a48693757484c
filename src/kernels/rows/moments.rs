//! The mean and the variance of each row, for the variance and the norms.
//!
//! One pass sums `d = x * scale + offset` and its square, at first with scale 1 and offset 0, which is
//! accurate for most rows. A row whose squares leave the range of the floats gets another power of two as
//! its scale, and one whose mean is large beside its spread gets the offset that centres it. Then the pass
//! is made again. Each row is treated by its own sums alone, so the batch changes no bit.

use super::floats::{DEVIATIONS, SQUARES, WIDE_DEVIATIONS};
use super::lanes::for_each_index;
use super::part::Part;
use super::{Loop, Table};
use crate::kernels::simd::{Compiled, Mask, Routine, Simd, Vector};
use crate::kernels::{Isa, isa};

/// The fields of the args. The last two become those of `AFFINE`.
const SCALE: usize = 0;
const OFFSET: usize = 1;
const SPREAD: usize = 2;
const MEAN: usize = 3;

/// Two passes to find a scale and three to centre leave some to spare.
const MAX_PASSES: usize = 8;

const fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

#[derive(Debug)]
pub struct Method {
    code: &'static Loop,
    /// Whether the loop rounds the offset to fp32.
    is_single: bool,
    /// A row is centred if its squared mean passes this many variances: the subtraction loses as much.
    max_squared_mean: f64,
    /// The scale of a row whose squares overflow.
    shrink: f64,
    /// A row whose mean square is below this has its scale multiplied by `grow`, at most twice.
    tiny: f64,
    grow: f64,
}

/// For fp32 and for fp64.
pub static CENTRED: [Method; 2] = [Method::single(&DEVIATIONS[0]), Method::double(&DEVIATIONS[1])];
/// The same with the mean taken as 0.
pub static UNCENTRED: [Method; 2] = [Method::single(&SQUARES[0]), Method::double(&SQUARES[1])];
/// For fp32 in fp64, which has digits and range to spare.
pub static WIDE: Method = Method { max_squared_mean: 65536.0, tiny: 0.0, ..Method::double(&WIDE_DEVIATIONS) };

impl Method {
    const fn single(code: &'static Loop) -> Self {
        let (shrink, tiny, grow) = (power_of_two(-80), power_of_two(-60), power_of_two(50));
        Self { code, is_single: true, max_squared_mean: 0.25, shrink, tiny, grow }
    }

    const fn double(code: &'static Loop) -> Self {
        let (shrink, tiny, grow) = (power_of_two(-600), power_of_two(-800), power_of_two(400));
        Self { code, is_single: false, max_squared_mean: 0.25, shrink, tiny, grow }
    }

    /// Finds the moments of rows of `len` elements, with four args and two totals. `fold` makes a pass.
    /// `epsilon` is what will be added to the variance, and may make a tiny one count for nothing.
    #[inline(always)]
    pub fn measure<'a>(
        &'static self,
        args: Table<'a>,
        len: usize,
        epsilon: f64,
        fold: impl Fn(&Loop) -> Table<'a>,
    ) -> Moments<'a> {
        args.fill(SCALE, 1.0);
        // A negative zero changes no element's sign.
        args.fill(OFFSET, -0.0);
        let mut passes_left = MAX_PASSES;
        loop {
            passes_left -= 1;
            let terms =
                Terms { method: self, share: 1.0 / len.max(1) as f64, epsilon, flag: passes_left > 0 };
            let moments = Moments { args, totals: fold(self.code), terms };
            if !moments.run::<Adjust>() {
                return moments;
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Terms {
    method: &'static Method,
    /// One over the length of a row.
    share: f64,
    epsilon: f64,
    /// For `Adjust`, whether another pass may follow. For `Normalize`, whether the statistics are wanted.
    flag: bool,
}

/// The args hold each row's scale and offset, the sum of the squared distances of `d` from its mean, and that mean.
pub struct Moments<'a> {
    args: Table<'a>,
    totals: Table<'a>,
    terms: Terms,
}

impl<'a> Moments<'a> {
    /// The sums of squares over `count`.
    #[inline(always)]
    pub fn into_variances(self, count: f64) -> Table<'a> {
        for (spread, scale) in self.args.field(SPREAD).iter().zip(self.args.field(SCALE)) {
            let (variance, scale) = (spread.get() / count, scale.get());
            spread.set(if scale == 1.0 { variance } else { variance / scale / scale });
        }
        self.args.skip(SPREAD)
    }

    /// Makes the args those with which `AFFINE` normalizes. The two totals become the mean and the inverse
    /// deviation, if those are wanted.
    #[inline(always)]
    pub fn into_normalizers(mut self, wants_statistics: bool) -> Table<'a> {
        self.terms.flag = wants_statistics;
        self.run::<Normalize>();
        self.totals
    }

    #[inline(always)]
    fn run<F: Step>(&self) -> bool {
        let (Table { pitch, num_rows, .. }, start) =
            (self.args, |table: Table| table.cells.as_ptr().cast_mut().cast());
        assert!(
            self.args.cells.len() >= 4 * pitch && self.totals.cells.len() >= 2 * pitch && num_rows <= pitch
        );
        let fields = Fields { args: start(self.args), totals: start(self.totals), pitch, num_rows };
        // A vector would wait for the narrower stores that have just written one row's values.
        let isa = if num_rows == 1 { Isa::Portable } else { isa() };
        // SAFETY: the tables have the fields, whose cells may be written through a shared reference.
        unsafe { const { Compiled::up_to_avx2::<Stepping<F>>() }.get(isa)(&fields, &self.terms) }
    }
}

struct Fields {
    args: *mut f64,
    totals: *mut f64,
    pitch: usize,
    num_rows: usize,
}

/// The values of a vector of rows.
struct Values<V> {
    args: [V; 4],
    totals: [V; 2],
}

trait Step {
    /// Whether any row needs another pass.
    fn apply<V: Vector>(values: &mut Values<V>, terms: &Terms) -> bool;
}

/// From the sums to the mean and the spread, and to a better scale or offset.
struct Adjust;

impl Step for Adjust {
    #[inline(always)]
    fn apply<V: Vector>(Values { args, totals }: &mut Values<V>, terms: &Terms) -> bool {
        let (method, zero, one, share) =
            (terms.method, V::constant(0.0), V::constant(1.0), V::constant(terms.share));
        let (sum, squares) =
            if method.code.num_totals == 2 { (totals[0], totals[1]) } else { (zero, totals[0]) };
        let (scale, offset, mean, mean_square) = (args[SCALE], args[OFFSET], sum * share, squares * share);
        let spread = squares - mean * sum;
        (args[SPREAD], args[MEAN]) = (V::select(spread.lt(zero), zero, spread), mean);

        // A mean whose square vanishes is still large beside a spread that has vanished too.
        let squared_mean = mean.abs().min(V::constant(f64::MIN_POSITIVE)).max(mean * mean);
        let is_off_centre =
            (V::constant(method.max_squared_mean * terms.share) * args[SPREAD]).lt(squared_mean);
        let is_tiny =
            (mean_square + V::constant(terms.epsilon.abs()) * scale * scale).lt(V::constant(method.tiny));
        let is_finite = mean_square.is_finite();
        if !terms.flag || is_finite.all() && !is_off_centre.or(is_tiny).any() {
            return false;
        }
        let mut centred = offset - mean;
        if method.is_single {
            let mut rounded = [0f32; 4];
            // SAFETY: a vector has at most four lanes here.
            centred = unsafe {
                centred.store(rounded[..V::LANES].as_mut_ptr());
                V::load(rounded.as_ptr())
            };
        }
        let grows = is_tiny.and(offset.eq(zero)).and(scale.eq(one).or(scale.eq(V::constant(method.grow))));
        let shrink = V::select(scale.eq(one), V::constant(method.shrink), one);
        let factor = V::select(is_finite, V::select(grows, V::constant(method.grow), one), shrink);
        let centres = is_finite.and(is_off_centre).and(factor.eq(one));
        (args[SCALE], args[OFFSET]) = (scale * factor, V::select(centres, centred, offset * factor));
        !args[SCALE].eq(scale).and(args[OFFSET].eq(offset)).all()
    }
}

struct Normalize;

impl Step for Normalize {
    #[inline(always)]
    fn apply<V: Vector>(Values { args, totals }: &mut Values<V>, terms: &Terms) -> bool {
        let ([scale, offset, spread, mean], one) = (*args, V::constant(1.0));
        // Scaling could lose epsilon, which is all that a row of equal elements has.
        let own_scale = V::select(spread.eq(V::constant(0.0)), one, scale);
        let inverse = one
            / (spread * V::constant(terms.share) + V::constant(terms.epsilon) * own_scale * own_scale).sqrt();
        if terms.flag {
            *totals = [((mean - offset) / scale).canonical(), (inverse * own_scale).canonical()];
        }
        // Only such a row gets a factor past fp32, and then that multiplies zeros.
        let largest = V::constant(if terms.method.is_single { f32::MAX.into() } else { f64::MAX });
        let factor = V::select(largest.lt(inverse).and(inverse.is_finite()), largest, inverse);
        (args[2], args[3]) = (factor, (mean * inverse).negate());
        false
    }
}

struct Stepping<F>(F);

impl<F: Step> Routine for Stepping<F> {
    type Data = Fields;
    type Params = Terms;
    type Output = bool;

    #[inline(always)]
    unsafe fn run<S: Simd>(&Fields { args, totals, pitch, num_rows }: &Fields, &terms: &Terms) -> bool {
        let (mut start, mut needs_pass) = (0, false);
        while start < num_rows {
            let part = Part::<S::F64, false>::new(start, num_rows);
            // SAFETY: the tables have the fields, and are padded if there are several rows. The unused lanes
            // are an ordinary row, which raises no exception and asks for no pass.
            unsafe {
                macro_rules! load {
                    ($table:ident: $($field:literal = $padding:expr),*) => {
                        [$(part.padded(S::F64::load($table.add($field * pitch + start)), $padding)),*]
                    };
                }
                let first = if terms.method.code.num_totals == 2 { 0.0 } else { 1.0 };
                let mut values = Values {
                    args: load!(args: 0 = 1.0, 1 = 0.0, 2 = 1.0, 3 = 0.0),
                    totals: load!(totals: 0 = first, 1 = 1.0),
                };
                needs_pass |= F::apply(&mut values, &terms);
                for_each_index!(4, |field| values.args[field].store(args.add(field * pitch + start)));
                for_each_index!(2, |field| values.totals[field].store(totals.add(field * pitch + start)));
            }
            start += S::F64::LANES;
        }
        needs_pass
    }
}
