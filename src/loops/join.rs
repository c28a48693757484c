//! Arrays side by side in one output.

use arrayvec::ArrayVec;

use super::copy;
use super::split::{outgrows_cache, spread};
use crate::array::{Array, ArrayMut};
use crate::datatype::Element;
use crate::kernels::movement::{Axis, MIN_JOINED_BYTES, Mover, Strip, fence, join_rows};
use crate::threadpool::Pool;

/// Contiguous inputs fill this much of the output in turn, while it is in a near cache.
const BLOCK_BYTES: usize = 32 << 10;
const MAX_STRIPS: usize = 16;

/// Copies inputs to the output one after another along `axis`, from index `start` on, and returns where they end.
/// Those without elements are skipped, and the others have the output's other dims.
pub fn join<'a>(
    output: ArrayMut,
    axis: usize,
    mut start: i64,
    inputs: impl Iterator<Item = Array<'a>> + Clone,
    pool: Pool,
) -> i64 {
    let (dims, inputs) = (output.shape().dims(), inputs.filter(|input| !input.shape().is_empty()));
    if start == 0 && output.layout().is_contiguous() && try_by_rows(output, axis, inputs.clone(), pool) {
        return dims[axis];
    }
    let step = (output.layout().strides()[axis] as usize).wrapping_mul(output.datatype().size());
    for input in inputs {
        let (own, to) =
            (input.shape().with_an_axis().dims(), output.data_mut().wrapping_add(start as usize * step));
        let fits = |index: usize| {
            if index == axis { own[axis] <= dims[axis] - start } else { own[index] == dims[index] }
        };
        assert!(start >= 0 && own.len() == dims.len() && (0..dims.len()).all(fits));
        // SAFETY: A2 to A4, and the input's part lies in the output.
        unsafe { copy(input.shape().dims(), output.operand(), to, input.operand(), input.data(), pool) };
        start += own[axis];
    }
    start
}

/// Writes a contiguous output once and in order, where a copy for each input would pass over all of it. Does nothing
/// unless the inputs are contiguous too, and make it up.
#[inline(always)]
fn try_by_rows<'a>(
    output: ArrayMut,
    axis: usize,
    inputs: impl Iterator<Item = Array<'a>>,
    pool: Pool,
) -> bool {
    let (count, size) = (output.shape().num_elements(), output.datatype().size());
    let num_rows = output.shape().dims()[..axis].iter().product::<i64>() as usize;
    if count == 0 || count / num_rows * size > BLOCK_BYTES {
        return false;
    }
    let (mut strips, mut row_bytes) = (ArrayVec::<_, MAX_STRIPS>::new(), 0);
    for input in inputs {
        if input.datatype() != output.datatype() || !input.layout().is_contiguous() || strips.is_full() {
            return false;
        }
        let bytes = input.shape().num_elements() / num_rows * size;
        strips.push(Strip { data: input.data(), bytes });
        row_bytes += bytes;
    }
    if strips.len() < 2 || row_bytes * num_rows != count * size {
        return false;
    }
    let (block_rows, mover, streams) = (BLOCK_BYTES / row_bytes, Mover::new(), outgrows_cache(count, size));
    let goes_in_order =
        num_rows > 1 && !streams && strips.iter().all(|strip| strip.bytes >= MIN_JOINED_BYTES);
    spread(pool, num_rows.div_ceil(block_rows), count * size / size_of::<f32>(), 1, &|blocks| {
        // SAFETY: A2 to A4, and the rows lie in the arrays. An input that is not the only one is apart from the
        // output, and blocks are different rows of that.
        blocks.map(|block| block * block_rows).for_each(|first| unsafe {
            let (mut to, len) = (output.data_mut().add(first * row_bytes), block_rows.min(num_rows - first));
            if goes_in_order {
                return join_rows(&strips, first, len, to);
            }
            for &Strip { data, bytes } in &strips {
                let (from, rows) = (data.add(first * bytes), Axis { len, strides: [row_bytes, bytes] });
                if bytes <= size_of::<Element>() && bytes.is_power_of_two() {
                    mover.copy_in_order(bytes, &[rows], to, from, streams);
                } else {
                    mover.copy_in_order(1, &[Axis { len: bytes, strides: [1; 2] }, rows], to, from, streams);
                }
                to = to.add(bytes);
            }
        });
        if streams {
            fence();
        }
    });
    true
}
