//! Contiguous arrays side by side in a contiguous output, which needs no plan.

use arrayvec::ArrayVec;

use super::flat::copy_flat;
use super::split::{outgrows_cache, spread};
use crate::array::{Array, ArrayMut};
use crate::datatype::Element;
use crate::kernels::movement::{Axis, MIN_JOINED_BYTES, Mover, Source, fence, join_rows};
use crate::threadpool::Pool;

/// The inputs fill this much of the output in turn, while it is in a near cache.
const BLOCK_BYTES: usize = 32 << 10;
pub const MAX_PARTS: usize = 16;

/// Each of the output's `num_rows` rows gets a row of each input. No input is empty, and together they have the
/// output's elements. Returns false, and does nothing, if the arrays do not suit it.
pub fn try_join(output: ArrayMut, inputs: &ArrayVec<Array, MAX_PARTS>, num_rows: usize, pool: Pool) -> bool {
    let (datatype, count) = (output.datatype(), output.shape().num_elements());
    let is_plain = |array: &Array| array.datatype() == datatype && array.layout().is_contiguous();
    if inputs.len() < 2 || !is_plain(&output) || !inputs.iter().all(is_plain) {
        return false;
    }
    assert!(inputs.iter().map(|input| input.shape().num_elements()).sum::<usize>() == count);
    let size = datatype.size();
    let (row_bytes, streams) = (count / num_rows * size, outgrows_cache(count, size));
    if num_rows == 1 {
        inputs.iter().fold(output.data_mut(), |to, input| {
            let len = input.shape().num_elements();
            // SAFETY: A2 to A4, and the inputs have as many elements as the output.
            unsafe { copy_flat(datatype, len, to, input.data(), pool) };
            to.wrapping_add(len * size)
        });
        return true;
    }
    let (block_rows, mover) = (BLOCK_BYTES / row_bytes, Mover::new());
    let mut parts = ArrayVec::<_, MAX_PARTS>::new();
    for input in inputs {
        parts.push(Source { data: input.data(), bytes: input.shape().num_elements() / num_rows * size });
    }
    let goes_in_order = !streams && parts.iter().all(|part| part.bytes >= MIN_JOINED_BYTES);
    let copy_block = |first: usize| {
        let (to, len) = (output.data_mut().wrapping_add(first * row_bytes), block_rows.min(num_rows - first));
        if goes_in_order {
            // SAFETY: as above, so the rows lie in the arrays. An input that is not the only one is apart.
            return unsafe { join_rows(&parts, first, len, to) };
        }
        parts.iter().fold(to, |to, &Source { data: from, bytes }| {
            let rows = Axis { len, strides: [row_bytes, bytes] };
            // SAFETY: as above.
            unsafe {
                let from = from.add(first * bytes);
                if bytes <= size_of::<Element>() && bytes.is_power_of_two() {
                    mover.copy_in_order(bytes, &[rows], to, from, streams);
                } else {
                    mover.copy_in_order(1, &[Axis { len: bytes, strides: [1; 2] }, rows], to, from, streams);
                }
            }
            to.wrapping_add(bytes)
        });
    };
    if block_rows != 0 {
        // SAFETY: blocks are different rows of the output.
        unsafe {
            spread(pool, num_rows.div_ceil(block_rows), count * size / size_of::<f32>(), 1, &|blocks| {
                blocks.for_each(|block| copy_block(block * block_rows));
                if streams {
                    fence();
                }
            })
        };
    }
    block_rows != 0
}
