//! A reduction, a softmax or a norm of a few short rows in contiguous arrays: no layout is copied.
//!
//! As in `flat`, a call that is not such a one, or not right, is left untouched for the general path.

use super::Describe;
use crate::array::ranges_meet;
use crate::datatype::Strength;
use crate::loops::rows::{BIAS, NUM_OPERANDS, RESULT, Small, X, Y};
use crate::operators::{Attributes, Flag, Operands, OperatorType, Signature, rows};
use crate::shape::rules::axis_mask;

#[inline(always)]
pub fn try_flat_rows<D: Describe>(attributes: &Attributes, inputs: &[D], outputs: &[D]) -> Option<()> {
    use OperatorType::*;
    matches!(attributes.kind, Reduce | CumulativeSum | Softmax | LogSoftmax | LayerNorm | RmsNorm)
        .then_some(())?;
    try_run(attributes, inputs, outputs)
}

#[inline(never)]
fn try_run<D: Describe>(attributes: &Attributes, inputs: &[D], outputs: &[D]) -> Option<()> {
    let is_reduce = attributes.kind == OperatorType::Reduce;
    let first_output = if is_reduce { RESULT } else { Y };
    (inputs.len() <= BIAS + 1 && outputs.len() <= NUM_OPERANDS - first_output).then_some(())?;
    let operands = || (X..).zip(inputs).chain((first_output..).zip(outputs));

    let (mut dims, mut data, mut datatypes) = ([None; NUM_OPERANDS], [std::ptr::null_mut(); _], [None; _]);
    let mut room = [0; NUM_OPERANDS];
    for (place, operand) in operands() {
        let Some(loan) = operand.try_loan() else {
            operand.check_absent().ok()?;
            continue;
        };
        loan.strides.is_none_or(|strides| is_contiguous(loan.dims, strides)).then_some(())?;
        loan.plain_bytes(0)?;
        (dims[place], data[place], datatypes[place], room[place]) =
            (Some(loan.dims), loan.data, Some(loan.datatype), loan.size);
    }
    let axes = axis_mask(attributes.axes, dims[X]?.len()).ok()?;
    let small = Small::new(&dims, axes, !is_reduce || attributes.has(Flag::KeepDims))?;

    let mut bytes = [const { 0..0 }; NUM_OPERANDS];
    for place in 0..NUM_OPERANDS {
        let Some(datatype) = datatypes[place] else { continue };
        let (start, size) = (data[place].addr(), small.count(place) * datatype.size());
        let own = (size <= room[place]).then(|| start..start + size)?;
        for earlier in &bytes[..if place < Y { 0 } else { place }] {
            (!ranges_meet(earlier, &own) || place == Y && *earlier == own).then_some(())?;
        }
        bytes[place] = own;
    }

    let input = |position: usize| Some((datatypes[position]?, Strength::Dimensioned));
    let stored = &mut if is_reduce {
        [datatypes[RESULT], None, None]
    } else {
        [datatypes[Y], datatypes[RESULT], datatypes[RESULT + 1]]
    };
    let signature = &mut Signature::new(Operands::new(inputs.len(), &input), outputs.len(), stored);
    rows::try_with_operator(attributes, signature, |operator| {
        // SAFETY: by the loans, each operand has its elements, and how they overlap was just checked.
        unsafe { small.try_run(&data, &datatypes, operator.needs(), &|batch| operator.run_batch(batch)) }
    })
}

/// For dims that have not been checked. If they overflow, the call is refused later.
#[inline(always)]
fn is_contiguous(dims: &[i64], strides: &[i64]) -> bool {
    let mut expected = 1i64;
    dims.iter().zip(strides).rev().all(|(&dim, &stride)| {
        let fits = stride == expected || dim == 1 && stride >= 0;
        expected = expected.wrapping_mul(dim);
        fits
    })
}
