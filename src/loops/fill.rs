//! Fills, which are copies from one element.

use super::moves::Move;
use super::nest::{self, Operand, UNUSED_STRIDES};
use crate::datatype::Element;
use crate::kernels::movement::{Axes, DST};
use crate::threadpool::Pool;

/// Sets every element of `output`, which may overlap itself, to `value`.
///
/// # Safety
/// The operands' contract.
pub unsafe fn fill(dims: &[i64], output: Operand, data: *mut u8, value: &Element, pool: Pool) {
    let mut plan = Move::empty(output.datatype);
    let axes = &mut plan.tiling.axes;
    if nest::push_dims(axes, dims, [output.strides, &UNUSED_STRIDES], [output.datatype.size(); 2]) == 0 {
        return;
    }
    nest::sort(axes, DST);
    let overlaps = fold_overlaps(axes);
    plan.tiling.count = axes.iter().map(|axis| axis.len).product();
    plan.choose_tiles();
    // SAFETY: the caller's promise. Threads must not race, even to write the same bytes.
    unsafe { plan.run(data, value.as_ptr(), if overlaps { Pool::NONE } else { pool }) }
}

/// Drops or joins sorted loops that revisit the destination's elements, as broadcasts and sliding
/// windows do. Returns whether some may still be revisited.
fn fold_overlaps(axes: &mut Axes<2>) -> bool {
    let (mut kept, mut reach, mut overlaps) = (0, 0, false);
    for next in 0..axes.len() {
        let (len, stride) = (axes[next].len, axes[next].strides[DST]);
        if stride == 0 {
            break;
        }
        let absorbing = axes[..kept].iter_mut().find(|inner| {
            stride <= inner.len * inner.strides[DST] && stride.is_multiple_of(inner.strides[DST])
        });
        if let Some(inner) = absorbing {
            inner.len += (len - 1) * (stride / inner.strides[DST]);
        } else {
            axes[kept] = axes[next];
            kept += 1;
        }
    }
    axes.truncate(kept);
    for axis in axes.iter() {
        overlaps |= axis.strides[DST] <= reach;
        reach += (axis.len - 1) * axis.strides[DST];
    }
    overlaps
}
