//! Dynamic quantization of checked memory: how rows of any layout reach the kernels.

use std::ops::Range;

use crate::array::{Array, ArrayMut};
use crate::datatype::Datatype;
use crate::kernels::{self, QuantizationParams, Quantizer, isa};
use crate::loops::{Sequence, spread};
use crate::sync::Mutex;
use crate::threadpool::Pool;

const BLOCK: usize = Sequence::BLOCK;
/// In the units of `Kernel::cost`.
const COST: usize = 2;
/// With fewer rows than this, a pool shares out the blocks of each row instead of the rows.
const MIN_ROWS_TO_SHARE: usize = 16;

/// An input and an output, both in row-major order.
struct Rows {
    count: usize,
    len: usize,
    input: (Sequence, *const u8),
    output: (Sequence, *mut u8),
    /// The size of an element of each, if both are plain arrays, which need not be taken in blocks.
    array_sizes: Option<(usize, usize)>,
}

impl Rows {
    /// Each array comes with the datatype in which the kernel sees it.
    fn new(num_nonbatch_dims: usize, input: (Array, Datatype), output: (ArrayMut, Datatype)) -> Self {
        let shape = output.0.shape();
        let (batch, row) = shape.dims().split_at(shape.rank() - num_nonbatch_dims);
        let sequence = |array: Array, presented| Sequence::new(shape.dims(), array.operand(), presented);
        let (from, to) = (sequence(input.0, input.1), sequence(*output.0, output.1));
        Self {
            array_sizes: (from.is_array() && to.is_array()).then(|| (input.1.size(), output.1.size())),
            count: batch.iter().product::<i64>() as usize,
            len: row.iter().product::<i64>() as usize,
            input: (from, input.0.data()),
            output: (to, output.0.data_mut()),
        }
    }

    /// The most elements that `transform` takes.
    fn max_len(&self) -> usize {
        if self.array_sizes.is_some() { self.count * self.len } else { BLOCK }
    }

    /// Whether there are so few rows, and such long ones, that a pool shares out the parts of each.
    fn are_split(&self) -> bool {
        self.count < MIN_ROWS_TO_SHARE && self.len >= self.count * 16 * BLOCK
    }

    fn fit_batches(&self) -> bool {
        self.len <= self.max_len() && !self.are_split()
    }

    /// Calls `kernel(input, output)` on these elements.
    unsafe fn transform(&self, elements: Range<usize>, kernel: impl Fn(*const u8, *mut u8)) {
        // SAFETY: the caller keeps the operands' contract, and the range lies within them.
        unsafe {
            if let Some((input_size, output_size)) = self.array_sizes {
                let (input, output) = (self.input.1, self.output.1);
                return kernel(
                    input.add(elements.start * input_size),
                    output.add(elements.start * output_size),
                );
            }
            self.input.0.read(self.input.1, elements.clone(), |input, _| {
                self.output.0.write(self.output.1, elements.clone(), |output, _| kernel(input, output));
            });
        }
    }

    /// For rows that fit batches: calls `kernel(rows, input, output)` on as many at once as it can.
    unsafe fn for_each_batch(&self, pool: Pool, kernel: impl Fn(Range<usize>, *const u8, *mut u8)) {
        let batch = self.max_len() / self.len;
        // SAFETY: as for `transform`; no two batches share an element or a row.
        unsafe {
            spread(pool, self.count, self.count * self.len, COST, &|share| {
                for rows in share.clone().step_by(batch).map(|start| start..share.end.min(start + batch)) {
                    let elements = rows.start * self.len..rows.end * self.len;
                    self.transform(elements, |input, output| kernel(rows.clone(), input, output));
                }
            });
        }
    }

    /// For long rows: calls `work(row, pool)`, with the pool if the rows are not shared out already.
    unsafe fn for_each_row(&self, pool: Pool, work: impl Fn(usize, Pool)) {
        if self.are_split() {
            return (0..self.count).for_each(|row| work(row, pool));
        }
        // SAFETY: the caller's `work` touches only its own row.
        unsafe {
            spread(pool, self.count, self.count * self.len, COST, &|rows| {
                rows.for_each(|row| work(row, Pool::NONE))
            })
        };
    }

    /// Calls `work` on ranges of elements, each of whole blocks but the last, that together are one row.
    unsafe fn for_each_part(&self, row: usize, pool: Pool, work: impl Fn(Range<usize>)) {
        let position = |block: usize| row * self.len + self.len.min(block * BLOCK);
        // SAFETY: the caller's `work` writes only its own elements.
        unsafe {
            spread(pool, self.len.div_ceil(BLOCK), self.len, COST, &|blocks| {
                work(position(blocks.start)..position(blocks.end))
            })
        };
    }

    /// Calls `kernel(input, output, len)` on each block of a row.
    unsafe fn transform_row(&self, row: usize, pool: Pool, kernel: impl Fn(*const u8, *mut u8, usize)) {
        // SAFETY: as for `transform`; no two parts share an element.
        unsafe {
            self.for_each_part(row, pool, |part| {
                let step = self.max_len();
                for block in part.clone().step_by(step).map(|start| start..part.end.min(start + step)) {
                    self.transform(block.clone(), |input, output| kernel(input, output, block.len()));
                }
            });
        }
    }

    unsafe fn range_of_row(&self, row: usize, pool: Pool) -> kernels::Range {
        let whole = Mutex::new(kernels::Range::default());
        // SAFETY: the parts lie within the input, which is presented as fp32.
        unsafe {
            self.for_each_part(row, pool, |part| {
                let mut range = kernels::Range::default();
                self.input.0.read(self.input.1, part, |reals, len| {
                    range = range.merge(isa().range(reals.cast(), len))
                });
                let mut whole = whole.lock();
                *whole = whole.merge(range);
            });
        }
        whole.into_inner()
    }
}

/// From real floats to int8 or uint8.
///
/// # Safety
/// The arrays are apart, and have one shape of `num_nonbatch_dims` dims or more. `params` is writable for each row.
pub unsafe fn quantize_rows(
    num_nonbatch_dims: usize,
    input: Array,
    output: ArrayMut,
    params: *mut QuantizationParams,
    pool: Pool,
) {
    let datatype = output.datatype();
    let rows = Rows::new(num_nonbatch_dims, (input, Datatype::Fp32), (output, datatype));
    // SAFETY: the caller's promise; each kernel gets the blocks and the params of its own rows.
    unsafe {
        match rows.len {
            0 => {
                let of_nothing = Quantizer::new(kernels::Range::default(), datatype).params();
                (0..rows.count).for_each(|row| params.add(row).write_unaligned(of_nothing));
            }
            _ if rows.fit_batches() => rows.for_each_batch(pool, |batch, reals, bytes| {
                isa().quantize_rows(
                    datatype,
                    reals.cast(),
                    bytes,
                    params.add(batch.start),
                    batch.len(),
                    rows.len,
                );
            }),
            _ => rows.for_each_row(pool, |row, pool| {
                let quantizer = Quantizer::new(rows.range_of_row(row, pool), datatype);
                params.add(row).write_unaligned(quantizer.params());
                rows.transform_row(row, pool, |reals, bytes, len| {
                    isa().quantize(&quantizer, reals.cast(), bytes, len)
                });
            }),
        }
    }
}

/// From int8 or uint8, through fp32, to the output's datatype.
///
/// # Safety
/// As for `quantize_rows`, with `params` readable.
pub unsafe fn dequantize_rows(
    num_nonbatch_dims: usize,
    input: Array,
    output: ArrayMut,
    params: *const QuantizationParams,
    pool: Pool,
) {
    let datatype = input.datatype();
    let rows = Rows::new(num_nonbatch_dims, (input, datatype), (output, Datatype::Fp32));
    // SAFETY: the caller's promise; each kernel gets the blocks and the params of its own rows.
    unsafe {
        match rows.len {
            0 => {}
            _ if rows.fit_batches() => rows.for_each_batch(pool, |batch, bytes, reals| {
                isa().dequantize_rows(
                    datatype,
                    bytes,
                    reals.cast(),
                    params.add(batch.start),
                    batch.len(),
                    rows.len,
                );
            }),
            _ => rows.for_each_row(pool, |row, pool| {
                rows.transform_row(row, pool, |bytes, reals, len| {
                    isa().dequantize_rows(datatype, bytes, reals.cast(), params.add(row), 1, len);
                });
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shape::{Layout, Shape};

    /// Transposed tensors on a pool, against one kernel call on contiguous rows.
    #[test]
    fn every_way_to_share_rows_gives_the_kernels_bits() {
        let mut random = fastrand::Rng::with_seed(5);
        let pool = Pool::create(3).unwrap();
        for (count, len) in [(1, 1), (9000, 7), (70, BLOCK), (70, BLOCK + 1), (2, 70 * BLOCK + 5)] {
            let shape = Shape::new(&[count as i64, len as i64]).unwrap();
            let transposed = |index: usize| index % len * count + index / len;
            let reals: Vec<f32> =
                (0..count * len).map(|index| (random.f32() - 0.3) * (1 + index / len) as f32).collect();
            let mut strided_reals = reals.clone();
            (0..reals.len()).for_each(|index| strided_reals[transposed(index)] = reals[index]);
            let (mut bytes, mut strided_bytes) = (vec![0u8; reals.len()], vec![0u8; reals.len()]);
            let (mut expected_params, mut restored) =
                (vec![QuantizationParams::default(); count], reals.clone());
            let mut params = expected_params.clone();

            let layout = Layout::new(&shape, &[1, count as i64], 0).unwrap();
            let (plain, plain_params) = (bytes.as_mut_ptr(), expected_params.as_mut_ptr());
            // SAFETY: each buffer has `count * len` elements, or `count` params.
            unsafe {
                isa().quantize_rows(Datatype::Int8, reals.as_ptr(), plain, plain_params, count, len);
                isa().dequantize_rows(Datatype::Int8, plain, restored.as_mut_ptr(), plain_params, count, len);
                let real = ArrayMut::new(strided_reals.as_mut_ptr().cast(), Datatype::Fp32, &layout);
                let quantized = ArrayMut::new(strided_bytes.as_mut_ptr(), Datatype::Int8, &layout);
                quantize_rows(1, *real, quantized, params.as_mut_ptr(), pool);
                dequantize_rows(1, *quantized, real, params.as_ptr(), pool);
            }
            assert_eq!(params, expected_params);
            for index in 0..reals.len() {
                assert_eq!(strided_bytes[transposed(index)], bytes[index]);
                assert_eq!(strided_reals[transposed(index)], restored[index]);
            }
        }
        pool.handle().delete().unwrap();
    }
}
