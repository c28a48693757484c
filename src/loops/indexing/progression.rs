//! Writes a progression along one axis.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::for_each_window;
use crate::array::ArrayMut;
use crate::datatype::{Datatype, Element};
use crate::kernels::lookup::progression::Progression;
use crate::kernels::{Run, cast};
use crate::loops::{Operand, copy};
use crate::shape::Strides;
use crate::threadpool::Pool;

/// The terms that are made at once.
const BLOCK: usize = 512;

/// The terms are of `datatype`, which has 8 bytes, and are cast to the output's.
pub fn write_progression(
    output: ArrayMut,
    axis: usize,
    mut terms: Progression,
    mut datatype: Datatype,
    pool: Pool,
) {
    let (count, stored) = (output.shape().num_elements(), output.datatype());
    if count == 0 {
        return;
    }
    assert!(datatype.size() == 8);
    let (len, stride) = output.loop_at(output.num_places() - 1 - axis);
    // Vectors convert int32 much sooner than int64.
    if let Progression::Integer { start, step } = terms
        && datatype == Datatype::Int64
        && stored != datatype
        && step.unsigned_abs().saturating_mul(len as u64).saturating_add(start.unsigned_abs()) < 1 << 31
    {
        (terms, datatype) = (Progression::Small { start: start as i32, step: step as i32 }, Datatype::Int32);
    }
    let is_one_run = len == count && output.layout().is_dense();
    let visit = |window: &[Range<usize>], pool| {
        let (mut wide, mut narrowed) =
            (MaybeUninit::<[u64; BLOCK]>::uninit(), MaybeUninit::<[Element; BLOCK]>::uninit());
        let (first, len) = (window[0].start, window[0].len());
        // SAFETY: the window is a part of the output that no other has, and each buffer holds its terms.
        unsafe {
            let part = output.data_mut().add(first * stride);
            let row = if is_one_run { part } else { narrowed.as_mut_ptr().cast() };
            if datatype == stored {
                terms.write(first, len, row);
            } else {
                terms.write(first, len, wide.as_mut_ptr().cast());
                cast(datatype, stored).run(&Run::new(len, row, [wide.as_ptr().cast(); _]));
            }
            if !is_one_run {
                let (rank, mut dims, mut strides) =
                    (output.shape().rank(), Strides::default(), Strides::default());
                dims[..rank].copy_from_slice(output.shape().dims());
                (dims[axis], strides[axis]) = (len as i64, 1);
                let repeated = Operand { datatype: stored, strides: &strides[..rank] };
                copy(&dims[..rank], output.operand(), part, repeated, row, pool);
            }
        }
    };
    for_each_window(&[len], BLOCK, Some(count.saturating_mul(2)), pool, &visit)
}
