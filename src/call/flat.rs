//! The common elementwise call on arrays, which are dense and alike: no layout is copied, and nothing is planned.
//!
//! Each function here runs the call if it is such a one, and right. Otherwise it does nothing, and leaves the call,
//! and the reason for any refusal, to the general path.

use super::{Describe, Loan};
use crate::array::ranges_meet;
use crate::datatype::{Datatype, Strength};
use crate::kernels::training::ScaledOp;
use crate::kernels::{Kernel, Run};
use crate::operator::{BinaryOp, UnaryOp};
use crate::operators::{Attributes, Elementwise, OperatorType, Work, select};
use crate::shape::{LayoutRef, ShapeRef};
use crate::threadpool::{MIN_PARALLEL_WORK, Pool};

/// A flat call casts no input, so rank has nothing to decide.
#[inline(always)]
fn alike(datatype: Datatype) -> (Datatype, Strength) {
    (datatype, Strength::Dimensioned)
}

/// A caller that has seen the arrays to be alike gets a copy without the checks that this makes needless.
#[inline(always)]
pub fn try_flat_binary<D: Describe>(op: BinaryOp, arrays: [&D; 3], pool: Pool) -> Option<()> {
    try_run(
        arrays,
        pool,
        #[inline(always)]
        |[_, a, _]| Some(Work::Compute(select::binary(op, alike(a), alike(a)).ok()?)),
    )
}

#[inline(never)]
pub fn try_flat_arrays<D: Describe>(
    attributes: &Attributes,
    inputs: &[D],
    outputs: &[D],
    pool: Pool,
) -> Option<()> {
    use OperatorType::*;
    let (&Attributes { kind, op, axes: [], params, flags: 0 }, [output]) = (attributes, outputs) else {
        return None;
    };
    match (kind, op, inputs, params) {
        (Unary | Binary, _, [x], _) => try_run([output, x], pool, |[output, x]| {
            let operator = match (kind, params) {
                (Unary, _) => Elementwise::unary(UnaryOp::from_repr(op)?, params, x, Some(output)),
                (_, &[b]) => Elementwise::binary_scalar(BinaryOp::from_repr(op)?, x, b),
                _ => return None,
            };
            Some(operator.ok()?.work)
        }),
        (Binary, _, [a, b], []) => try_flat_binary(BinaryOp::from_repr(op)?, [output, a, b], pool),
        (AddScaled, 0, [a, b], &[alpha]) => try_run([output, a, b], pool, |[_, a, _]| {
            select::scaled(ScaledOp::AddScaled, a, alpha).ok().map(Work::Compute)
        }),
        (Where, 0, [condition, a, b], []) => {
            try_run([output, condition, a, b], pool, |[_, condition, a, _]| {
                select::choose(condition, alike(a), alike(a)).ok().map(Work::Compute)
            })
        }
        (FullLike, 0, [like], &[value]) => {
            let ((datatype, dims), written) = (like.outline().ok()??, output.try_loan()?);
            (datatype.size() <= written.datatype.size() && !datatype.is_quantized() && dims == written.dims)
                .then_some(())?;
            try_run([output], pool, |[output]| Some(Elementwise::fill(value, output).ok()?.work))
        }
        _ => None,
    }
}

/// Whether it is one valid element that broadcasts to `rank` dims.
#[inline(always)]
fn is_one_element(input: &Loan, rank: usize) -> bool {
    input.dims.len() <= rank
        && input.dims.iter().all(|&dim| dim == 1)
        && input.strides.is_none_or(|strides| strides.iter().all(|&stride| stride >= 0))
}

/// The arrays are the output and then the inputs, and `select` gets their datatypes.
#[inline(always)]
fn try_run<const N: usize, D: Describe>(
    arrays: [&D; N],
    pool: Pool,
    select: impl FnOnce([Datatype; N]) -> Option<Work>,
) -> Option<()> {
    let output = arrays[0].try_loan()?;
    let shape = ShapeRef::try_new(output.dims)?;
    let layout = match output.strides {
        None => LayoutRef::contiguous(shape),
        Some(strides) => LayoutRef::try_new(shape, strides, 0).filter(|layout| layout.is_dense())?,
    };
    let len = shape.num_elements();
    let written = output.plain_bytes(len)?;
    let (mut inputs, mut datatypes, mut repeated) =
        ([output.data.cast_const(); _], [output.datatype; N], 0u8);
    for position in 1..N {
        let input = arrays[position].try_loan()?;
        let is_alike = layout.is_arranged_as(input.dims, input.strides);
        if !is_alike {
            (N > 2 && is_one_element(&input, output.dims.len())).then_some(())?;
            repeated |= 1 << (position - 1);
        }
        let read = input.plain_bytes(if is_alike { len } else { 1 })?;
        if ranges_meet(&read, &written) && !(is_alike && read == written) {
            return None;
        }
        (inputs[position - 1], datatypes[position]) = (input.data, input.datatype);
    }
    let work = select(datatypes)?.direct(datatypes[0], &datatypes[1..])?;
    let is_small = len <= u8::MAX.into() || repeated != 0 && len < MIN_PARALLEL_WORK / work.cost();
    // Some input must have the result's shape.
    let takes_repeated = |kernel: &Kernel| {
        repeated == 0 || repeated.count_ones() as usize <= kernel.max_repeated().min(N.saturating_sub(2))
    };
    // SAFETY: by the loans, each array is `len` consecutive elements of the datatype that the work takes, or a repeated one.
    unsafe {
        match &work {
            Work::Compute(kernel) if is_small && takes_repeated(kernel) => {
                kernel.run(&Run { repeated, ..Run::new(len, output.data, inputs) })
            }
            _ if repeated == 0 => run_flat(&{ work }, datatypes[0], len, output.data, &{ inputs }, pool),
            _ => return None,
        }
    }
    Some(())
}

/// One copy serves every caller.
#[inline(never)]
unsafe fn run_flat(
    work: &Work,
    datatype: Datatype,
    len: usize,
    output: *mut u8,
    inputs: &[*const u8; 3],
    pool: Pool,
) {
    // SAFETY: the caller keeps that function's conditions.
    unsafe { work.run_flat(datatype, len, output, *inputs, pool) }
}
