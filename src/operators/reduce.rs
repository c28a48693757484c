//! The ten reductions.

use super::rows::{Precision, RowAxes, check_is_float, real_param};
use super::{Attributes, Family, Flag, Job, ReduceOp, Shapes, Signature};
use crate::datatype::{Category, Datatype};
use crate::error::{Error, Result, invalid};
use crate::kernels::rows::{self as loops, CENTRED, Key, Loop, Method, Table, WIDE, canonical};
use crate::loops::rows::{Batch, Needs, Rows};
use crate::shape::{Shape, rules};

#[derive(Debug, Clone)]
pub struct Reduce {
    axes: RowAxes,
    op: ReduceOp,
    keeps_dims: bool,
    /// The datatype that the loops read.
    working: Datatype,
    recipe: Recipe,
}

/// The loops of a reduction, and the way from their totals to its result.
#[derive(Debug, Clone, Copy)]
enum Recipe {
    /// A sum or a product of integers.
    Integer(&'static Loop),
    /// A sum, a product or a mean of floats.
    Float(&'static Loop),
    ComplexProduct,
    Variance {
        method: &'static Method,
        correction: f64,
    },
    FloatExtreme(&'static Loop, Key),
    /// Also any and all, which ask whether the largest or the smallest magnitude is zero.
    IntegerExtreme(&'static Loop, Key),
    /// The loop that finds an extreme, and the one that finds its index.
    Index([&'static Loop; 2], Key),
}

impl Reduce {
    pub fn select(attributes: &Attributes, signature: &mut Signature) -> Result<Self> {
        use ReduceOp::*;
        let (op, input) = (attributes.op_as("tc_reduce_op", ReduceOp::from_repr)?, signature.input(0));
        let num_params = usize::from(op == Variance);
        attributes.check_num_params(op.into(), num_params..=num_params)?;
        let (is_integer, is_complex) =
            (input.category() <= Category::Integer, input.category() == Category::Complex);
        let result = match op {
            Mean if is_integer => return Err(Error::no_kernel(op.into(), input).of_input(0)),
            Maximum | Minimum | Argmax | Argmin if is_complex => {
                return Err(Error::no_kernel(op.into(), input).of_input(0));
            }
            Variance => check_is_float(op, input).map(|()| input)?,
            Sum | Product if is_integer => Datatype::Int64,
            Argmax | Argmin => Datatype::Int64,
            Any | All => Datatype::Bool,
            _ => input,
        };
        let precision = Precision::of(input, signature.result(0, result)?);
        let (recipe, working) = match op {
            Sum if is_integer => {
                let (code, working) = loops::integer_sum(input);
                (Recipe::Integer(code), working)
            }
            Product if is_integer => (Recipe::Integer(&loops::INTEGER_PRODUCT), Datatype::Int64),
            Product if is_complex => (Recipe::ComplexProduct, Datatype::Complex128),
            Sum | Mean if input.is_half() && precision == Precision::Single => {
                (Recipe::Float(&loops::HALF_SUM[usize::from(input == Datatype::Bf16)]), input)
            }
            Sum | Mean => (Recipe::Float(precision.pick(&loops::SUM)), precision.datatype()),
            Product => (Recipe::Float(precision.pick(&loops::PRODUCT)), precision.datatype()),
            Variance => {
                let method =
                    if precision == Precision::Single { &WIDE } else { &CENTRED[precision as usize] };
                let correction = real_param("correction", attributes.params[0])?;
                (Recipe::Variance { method, correction }, precision.datatype())
            }
            Any | All => truth(op == All, if is_complex { Datatype::Bool } else { input }),
            Maximum | Minimum if input == Datatype::Bool => truth(op == Minimum, input),
            Maximum | Minimum | Argmax | Argmin => extreme(op, input),
        };
        Ok(Self {
            axes: RowAxes::new(attributes.axes),
            op,
            keeps_dims: attributes.has(Flag::KeepDims),
            working,
            recipe,
        })
    }
}

impl Reduce {
    /// Turns totals, which lack `factor`, into results. Gives whether all have surely stayed in range.
    fn finish(&self, totals: Table, len: f64, mut factor: f64) -> bool {
        match (self.op, self.working) {
            (ReduceOp::Mean, Datatype::Fp64) => totals.update(0, |sum| sum / len),
            // The reciprocal's rounding in fp64 is far below that of a narrower result.
            (ReduceOp::Mean, _) => factor /= len,
            _ => {}
        }
        let found = totals.finish(0, factor);
        found.all_finite && !(found.any_zero && self.op == ReduceOp::Product)
    }

    /// Works the rows again where nothing leaves the range on the way. Those that stayed in it keep their bits.
    #[cold]
    fn redo_wider(&self, batch: &Batch, totals: Table) {
        let width = self.working.size().ilog2() as usize;
        // No sum of fp16 overflows in fp32.
        if self.working == Datatype::Fp16 {
            return;
        }
        let first = batch.args();
        first.derive(0, totals.field(0), |result| result);
        if self.op == ReduceOp::Product {
            if self.are_explained(batch, first) {
                return totals.derive(0, first.field(0), |result| result);
            }
            batch.fold(&[&loops::SCALED_PRODUCT[width - 2]], Key::default());
            totals.merge_field(totals.skip(1), 0, |factor, power| canonical(loops::unscaled(factor, power)));
        } else {
            batch.fold(&[&loops::SHRUNK_SUM[width - 1]], Key::default());
            self.finish(totals, batch.row_len() as f64, loops::SHRINKAGE);
        }
        totals.merge_field(first, 0, |again, first| {
            if first.is_finite() && (first != 0.0 || self.op != ReduceOp::Product) { first } else { again }
        });
    }

    /// Whether the least and the greatest magnitudes show that each product of 0, infinity or NaN is right. They are
    /// quick to find.
    fn are_explained(&self, batch: &Batch, products: Table) -> bool {
        let (is_single, [least, greatest]) = (self.working == Datatype::Fp32, [1, 2]);
        for field in [least, greatest] {
            let (code, key) = magnitudes(field == least, self.working);
            products.derive(field, batch.fold(&[code], key).field(0), |found| {
                let bits = found.to_bits() ^ key.flip;
                if is_single { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
            });
        }
        (0..products.num_rows).all(|row| {
            let [product, least, greatest] =
                [0, least, greatest].map(|field| products.field(field)[row].get());
            match product.abs() {
                // What has vanished in fp64 and does not grow again is 0 in fp32.
                0.0 => least == 0.0 || is_single && greatest <= 1.0,
                f64::INFINITY => greatest == f64::INFINITY || least >= 1.0,
                _ => product.is_finite() || greatest.is_nan(),
            }
        })
    }

    fn needs(&self) -> Needs {
        let (num_args, num_totals, cost) = match self.recipe {
            Recipe::ComplexProduct => (2, 2, 16),
            Recipe::Variance { .. } => (4, 2, 2),
            Recipe::Index(..) => (0, 2, 2),
            Recipe::Float(_) if self.op == ReduceOp::Product => (3, 2, 1),
            Recipe::Float(_) => (1, 1, 1),
            _ => (0, 1, 1),
        };
        let is_index = matches!(self.recipe, Recipe::Index(..));
        let is_exact = is_index || matches!(self.recipe, Recipe::Integer(_) | Recipe::IntegerExtreme(..));
        Needs { num_args, num_totals, cost, rereads: is_index, is_exact, ..Needs::new(self.working) }
    }

    fn run_batch(&self, batch: &Batch) {
        let len = batch.row_len() as f64;
        let (values, datatype) = match self.recipe {
            Recipe::Integer(code) => (batch.fold(&[code], Key::default()).field(0), Datatype::Int64),
            Recipe::Float(code) => {
                let totals = batch.fold(&[code], Key::default());
                if !self.finish(totals, len, 1.0) {
                    self.redo_wider(batch, totals);
                }
                (totals.field(0), Datatype::Fp64)
            }
            Recipe::ComplexProduct => {
                let totals = batch.fold(&[&loops::COMPLEX_PRODUCT], Key::default());
                let products = &batch.args().cells[..2 * totals.num_rows];
                for (index, part) in products.iter().enumerate() {
                    part.set(canonical(totals.field(index % 2)[index / 2].get()));
                }
                (products, Datatype::Complex128)
            }
            Recipe::Variance { method, correction } => {
                let count = if len == 0.0 || len < correction { 0.0 } else { len - correction };
                let moments = method
                    .measure(batch.args(), batch.row_len(), 0.0, |code| batch.fold(&[code], Key::default()));
                let variances = moments.into_variances(count);
                variances.finish(0, 1.0);
                (variances.field(0), Datatype::Fp64)
            }
            Recipe::FloatExtreme(code, key) => {
                let totals = batch.fold(&[code], key);
                totals.finish(0, if key.flip == 0 { 1.0 } else { -1.0 });
                (totals.field(0), Datatype::Fp64)
            }
            Recipe::IntegerExtreme(code, key) => {
                let totals = batch.fold(&[code], key);
                let gives_truth =
                    matches!(self.op, ReduceOp::Any | ReduceOp::All) || self.working == Datatype::Bool;
                let is_signed = !gives_truth && !self.working.is_unsigned();
                // The sign is extended, and a truth found, in steps that any processor has for vectors.
                let sign = u64::from(is_signed) << (8 * code.element_size - 1);
                totals.update(0, |total| {
                    let bits = (total.to_bits() ^ key.flip ^ sign).wrapping_sub(sign);
                    f64::from_bits(if gives_truth { (bits | bits.wrapping_neg()) >> 63 } else { bits })
                });
                (totals.field(0), if is_signed { Datatype::Int64 } else { Datatype::Uint64 })
            }
            Recipe::Index(loops, key) => (batch.fold(&loops, key).field(1), Datatype::Int64),
        };
        batch.put(0, values, datatype);
    }
}

/// All the bits of an element, and its highest.
fn bits_of(datatype: Datatype) -> (u64, u64) {
    let all = u64::MAX >> (64 - 8 * datatype.size());
    (all, all ^ all >> 1)
}

/// Finds the bits of the greatest magnitude, or of the least with the key's flip.
fn magnitudes(is_least: bool, working: Datatype) -> (&'static Loop, Key) {
    let (all, sign) = bits_of(working);
    let mask = if working.category() == Category::Float { all ^ sign } else { all };
    let code = &loops::KEY_MAXIMUM[working.size().ilog2() as usize];
    (code, Key { mask, flip: if is_least { all } else { 0 } })
}

fn truth(is_all: bool, working: Datatype) -> (Recipe, Datatype) {
    let (code, key) = magnitudes(is_all, working);
    (Recipe::IntegerExtreme(code, key), working)
}

fn extreme(op: ReduceOp, input: Datatype) -> (Recipe, Datatype) {
    // The cast turns every true into 1.
    let working = if input == Datatype::Bool { Datatype::Uint8 } else { input.arithmetic() };
    let (is_least, is_index) = (
        matches!(op, ReduceOp::Minimum | ReduceOp::Argmin),
        matches!(op, ReduceOp::Argmax | ReduceOp::Argmin),
    );
    let (mask, sign) = bits_of(working);
    if working.category() == Category::Float {
        let (precision, key) =
            (Precision::of(input, input), Key { mask, flip: if is_least { sign } else { 0 } });
        let (code, find) = (precision.pick(&loops::MAXIMUM), precision.pick(&loops::FIND_FLOAT));
        return match () {
            () if is_index => (Recipe::Index([code, find], key), working),
            () if input == Datatype::Fp16 => (Recipe::FloatExtreme(&loops::FP16_MAXIMUM, key), input),
            () => (Recipe::FloatExtreme(code, key), working),
        };
    }
    let key =
        Key { mask, flip: if is_least { mask } else { 0 } ^ if working.is_unsigned() { 0 } else { sign } };
    let width = working.size().ilog2() as usize;
    let (code, find) = (&loops::KEY_MAXIMUM[width], &loops::FIND_BITS[width]);
    (if is_index { Recipe::Index([code, find], key) } else { Recipe::IntegerExtreme(code, key) }, working)
}

impl Family for Reduce {
    /// An output that is the same as x has rows of one element, each read before it is written.
    fn works_in_place(&self, _: usize, _: usize) -> bool {
        true
    }

    fn shape(&self, inputs: Shapes, _: usize) -> Result<Shape> {
        use ReduceOp::*;
        let x = inputs.get(0);
        if x.is_empty() && matches!(self.op, Maximum | Minimum | Argmax | Argmin) {
            let mask = self.axes.check(x)?;
            if let Some(axis) = (0..x.rank()).find(|&axis| mask >> axis & 1 == 1 && x.dims()[axis] == 0) {
                return Err(invalid!(
                    "there is no {operator} of no elements: axis {axis} of shape {x} is empty",
                    operator = <&str>::from(self.op)
                ));
            }
        }
        rules::reduce(x, &self.axes.0, self.keeps_dims)
    }

    fn run(&self, job: Job) {
        let x = job.inputs.get(0);
        let rows = Rows {
            results: [job.outputs[0], None],
            is_ordered: matches!(self.recipe, Recipe::Index(..)),
            splits_complex: matches!(self.recipe, Recipe::Float(_))
                && x.datatype().category() == Category::Complex,
            ..Rows::of(x, self.axes.mask(x.shape()))
        };
        rows.for_each_batch(self.needs(), job.pool, &|batch| self.run_batch(batch));
    }
}
