//! The operators that make each element of the output from the same element of the inputs.

use arrayvec::ArrayVec;

use super::{Attributes, Family, Job, OperatorType, Shapes, Signature, Work, select};
use crate::abi::{BinaryOp, UnaryOp};
use crate::array::{Array, ArrayMut};
use crate::datatype::{Datatype, Scalar, Strength};
use crate::error::{Error, Result};
use crate::kernels::training::ScaledOp;
use crate::kernels::{Kernel, MAX_INPUTS};
use crate::shape::Shape;
use crate::threadpool::Pool;

/// What the work computes, for those who fuse it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Formula {
    Unary(UnaryOp),
    /// If its kernel has one input, the second operand is that kernel's first param.
    Binary(BinaryOp),
    /// The input in this position has no dims, and is cast for the kernel. If that would lose its value, it is
    /// read as a scalar. As in PyTorch, so is any `b` that multiplies or divides halves.
    WithNumber(BinaryOp, u8),
    Other,
}

#[derive(Debug, Clone, Copy)]
pub struct Elementwise {
    pub work: Work,
    pub formula: Formula,
}

impl Elementwise {
    pub const COPY: Self = Self { work: Work::Copy, formula: Formula::Unary(UnaryOp::Convert) };

    /// Whether `of` is worth asking.
    #[inline]
    pub fn may_be(attributes: &Attributes) -> bool {
        use OperatorType::*;
        matches!(attributes.kind, Unary | Binary | AddScaled | Where | FullLike)
            && attributes.axes.is_empty()
            && attributes.flags == 0
    }

    /// `None` if the type takes no such op, inputs or params. `output` is `None` while it is being inferred.
    #[inline(always)]
    pub fn of(
        attributes: &Attributes,
        inputs: &[(Datatype, Strength)],
        output: Option<Datatype>,
    ) -> Option<Result<Self>> {
        use OperatorType::*;
        let &Attributes { kind, op, params, .. } = attributes;
        Some(match (kind, op, inputs, params) {
            (Unary, _, &[x], _) => Self::unary(UnaryOp::from_repr(op)?, params, x.0, output),
            (Binary, _, &[a, b], []) => Self::binary(BinaryOp::from_repr(op)?, a, b),
            (Binary, _, &[a], &[b]) => Self::binary_scalar(BinaryOp::from_repr(op)?, a.0, b),
            (AddScaled, 0, &[a, b], &[alpha]) => select::promote(a, b)
                .and_then(|datatype| select::scaled(ScaledOp::AddScaled, datatype, alpha))
                .map(Self::other),
            (Where, 0, &[condition, a, b], []) => select::choose(condition.0, a, b).map(Self::other),
            // The caller has yet to choose the datatype, so any value may turn out to fit.
            (FullLike, 0, [_], &[value]) => Self::fill(value, output.unwrap_or(Datatype::Complex128)),
            _ => return None,
        })
    }

    /// Why `of` gave nothing for attributes that the table allows.
    #[cold]
    fn refusal(attributes: &Attributes, num_inputs: usize) -> Error {
        let (name, count) =
            if num_inputs == 2 { ("binary with two inputs", 0) } else { ("binary with one input", 1) };
        match attributes.kind {
            OperatorType::Unary => Error::unknown_value("tc_unary_op", attributes.op),
            _ if BinaryOp::from_repr(attributes.op).is_none() => {
                Error::unknown_value("tc_binary_op", attributes.op)
            }
            _ => attributes.check_num_params(name, count..=count).expect_err("nothing else can be wrong"),
        }
    }

    #[inline]
    pub(super) fn select(attributes: &Attributes, signature: &mut Signature) -> Result<Self> {
        let (first, count) = (signature.inputs.get(0), signature.inputs.len());
        let inputs: [_; MAX_INPUTS] =
            std::array::from_fn(|position| signature.inputs.optional(position).unwrap_or(first));
        let selected = Self::of(attributes, &inputs[..count], signature.outputs[0]);
        let selected = selected.ok_or_else(|| Self::refusal(attributes, count))??;
        match selected.work {
            Work::Compute(kernel) => _ = signature.result(0, kernel.output)?,
            Work::Fill(_) | Work::Copy => _ = signature.chosen(0, first.0),
        }
        Ok(selected)
    }

    #[inline(always)]
    pub fn other(kernel: Kernel) -> Self {
        Self { work: Work::Compute(kernel), formula: Formula::Other }
    }

    #[inline(always)]
    pub fn fill(value: Scalar, output: Datatype) -> Result<Self> {
        Ok(Self { work: Work::Fill(select::fill_element(value, output)?), formula: Formula::Other })
    }

    /// `output` is `None` while it is being inferred.
    #[inline(always)]
    pub fn unary(op: UnaryOp, params: &[Scalar], input: Datatype, output: Option<Datatype>) -> Result<Self> {
        let work = match op {
            UnaryOp::Convert => select::check_num_params(op, params.len()).map(|()| Work::Copy),
            _ => select::unary(op, params, input, output).map(Work::Compute),
        };
        Ok(Self { work: work?, formula: Formula::Unary(op) })
    }

    #[inline(always)]
    pub fn binary(op: BinaryOp, a: (Datatype, Strength), b: (Datatype, Strength)) -> Result<Self> {
        let kernel = select::binary(op, a, b)?;
        let is_number = |(datatype, strength)| strength == Strength::ZeroDim && datatype != kernel.inputs[0];
        let formula = if is_number(a) || is_number(b) {
            Formula::WithNumber(op, is_number(b).into())
        } else {
            Formula::Binary(op)
        };
        Ok(Self { work: Work::Compute(kernel), formula })
    }

    #[inline(always)]
    pub fn binary_scalar(op: BinaryOp, a: Datatype, b: Scalar) -> Result<Self> {
        // Those who fuse read the param as an fp32.
        let formula = if b.is_within(Datatype::Fp32) { Formula::Binary(op) } else { Formula::Other };
        Ok(Self { work: Work::Compute(select::binary_scalar(op, a, b)?), formula })
    }

    /// Checks that storing the result in `output` drops no category, which only a copy may do.
    #[inline(always)]
    pub fn check_output(&self, output: Datatype) -> Result<()> {
        if let Work::Compute(kernel) = &self.work {
            select::check_cast(kernel.output, output)
        } else {
            Ok(())
        }
    }

    /// The inputs that it reads broadcast to the output.
    pub fn run_on(&self, output: ArrayMut, inputs: &[Array], pool: Pool) {
        match (&self.work, self.formula) {
            (Work::Fill(value), _) => output.fill(value, pool),
            (Work::Copy, _) => output.copy_from(inputs[0], pool),
            (Work::Compute(kernel), Formula::WithNumber(op, position)) => {
                let (datatype, leads) = (kernel.inputs[0], position == 0);
                let value = inputs[usize::from(position)].only_element();
                let scales =
                    !leads && datatype.is_half() && matches!(op, BinaryOp::Multiply | BinaryOp::Divide);
                if !scales && select::stands_in(op, datatype, value) {
                    return output.compute(kernel, inputs, pool);
                }
                let kernel = if leads {
                    select::with_outsider(op, datatype, value, true)
                } else {
                    select::with_scalar(op, datatype, value)
                };
                output.compute(
                    &kernel.expect("the operator takes the datatype"),
                    &[inputs[usize::from(leads)]],
                    pool,
                );
            }
            (Work::Compute(kernel), _) => output.compute(kernel, inputs, pool),
        }
    }
}

impl Family for Elementwise {
    fn works_in_place(&self, _: usize, _: usize) -> bool {
        true
    }

    fn shape(&self, inputs: Shapes, _: usize) -> Result<Shape> {
        let first = inputs.get(0);
        if inputs.from(1).all(|input| input.broadcasts_to(first)) {
            return Ok(*first);
        }
        let mut shape = *first;
        for (position, input) in (1..).zip(inputs.from(1)) {
            shape = shape.broadcast(input).map_err(|error| error.of_input(position))?;
        }
        Ok(shape)
    }

    fn run(&self, job: Job) {
        let mut inputs = ArrayVec::<Array, MAX_INPUTS>::new();
        job.inputs.from(0).for_each(|input| inputs.push(input));
        self.run_on(job.output(), &inputs, job.pool);
    }
}
