//! Dynamic quantization of rows that are too short for vectors.
//!
//! A batch of rows is transposed, so that each has a lane of its own, and its levels are transposed back.

use std::mem::MaybeUninit;

use super::{QUANTIZE_ROWS, Quantizer, Range, Rows, offset};
use crate::datatype::Datatype;
use crate::kernels::Isa;
use crate::kernels::movement::{Axes, Axis, Mover};
use crate::kernels::simd::{Compiled, Routine, Simd};

const MAX_LEN: usize = 31;
const MIN_ROWS: usize = 16;
const MAX_ROWS: usize = 128;
/// The elements in a batch. More would not leave the stack enough for a caller that has its own buffers.
const MAX_ELEMENTS: usize = 1024;

/// Keeps vectors from straddling cache lines.
#[repr(align(64))]
struct Aligned<T>(T);

#[inline(always)]
pub(super) fn suit(isa: Isa, rows: &Rows) -> bool {
    isa != Isa::Portable && (1..=MAX_LEN).contains(&rows.len) && rows.count >= MIN_ROWS
}

/// # Safety
/// As for `Isa::quantize_rows`, and the rows `suit`.
#[inline(never)]
pub(super) unsafe fn quantize(isa: Isa, rows: &Rows, datatype: Datatype) {
    static COLUMNS: Compiled<Rows, Datatype, bool> = Compiled::new::<Columns>();
    let (mut reals, mut bytes) = (
        MaybeUninit::<Aligned<[f32; MAX_ELEMENTS]>>::uninit(),
        MaybeUninit::<Aligned<[u8; MAX_ELEMENTS]>>::uninit(),
    );
    let (reals, bytes, len) = (reals.as_mut_ptr().cast::<f32>(), bytes.as_mut_ptr().cast::<u8>(), rows.len);
    let batch = MAX_ROWS.min(1 << (MAX_ELEMENTS / len).ilog2());
    for first in (0..rows.count).step_by(batch) {
        let count = batch.min(rows.count - first);
        // SAFETY: the batch lies in the rows, and fits the buffers.
        unsafe {
            let transpose = |size: usize, to: *mut u8, from: *mut u8, inner: usize, outer: usize| {
                let mut axes = Axes::new();
                axes.push(Axis { len: inner, strides: [size, outer * size] });
                axes.push(Axis { len: outer, strides: [inner * size, size] });
                Mover::for_isa(isa).copy(size, &mut axes, to, from, false);
            };
            let (input, output, params) =
                (rows.reals.add(first * len), rows.bytes.add(first * len), rows.params.add(first));
            transpose(size_of::<f32>(), reals.cast(), input.cast(), count, len);
            if COLUMNS.get(isa)(&Rows { count, len, reals, bytes, params }, &datatype) {
                transpose(1, output, bytes, len, count);
            } else {
                QUANTIZE_ROWS.get(isa)(&Rows { count, len, reals: input, bytes: output, params }, &datatype);
            }
        }
    }
}

/// Quantizes transposed rows. It gives up if any is not finite, or has an extreme range.
struct Columns;

impl Routine for Columns {
    type Data = Rows;
    type Params = Datatype;
    type Output = bool;

    #[inline(always)]
    unsafe fn run<S: Simd>(&Rows { count, len, reals, bytes, params }: &Rows, &datatype: &Datatype) -> bool {
        // The compiler vectorises over an array for each field.
        let mut fields = Aligned(([0; MAX_ROWS], [0; MAX_ROWS], [0.0; MAX_ROWS], [0; MAX_ROWS]));
        let (signed, unsigned, multipliers, zero_points) = &mut fields.0;
        let count = count.min(MAX_ROWS);
        for column in 0..len {
            for row in 0..count {
                // SAFETY: the element lies in the batch.
                let bits = unsafe { reals.add(column * count + row).read() }.to_bits();
                let range = Range { signed: signed[row], unsigned: unsigned[row] };
                Range { signed: signed[row], unsigned: unsigned[row] } =
                    range.merge(Range { signed: bits as i32, unsigned: bits });
            }
        }
        let mut whole = Range::default();
        for row in 0..count {
            whole = whole.merge(Range { signed: signed[row], unsigned: unsigned[row] });
        }
        if !whole.is_finite() {
            return false;
        }
        let mut unusual = 0;
        for row in 0..count {
            multipliers[row] = Range { signed: signed[row], unsigned: unsigned[row] }.multiplier();
            unusual |= u32::from(!Quantizer::is_usual(multipliers[row]));
        }
        if unusual != 0 {
            return false;
        }
        for row in 0..count {
            let range = Range { signed: signed[row], unsigned: unsigned[row] };
            let quantizer = Quantizer::with_multiplier(range, multipliers[row], datatype);
            zero_points[row] = quantizer.zero_point;
            // SAFETY: each row has params.
            unsafe { params.add(row).write_unaligned(quantizer.params()) };
        }
        for column in 0..len {
            for row in 0..count {
                let quantizer = Quantizer {
                    multiplier: multipliers[row],
                    zero_point: zero_points[row],
                    offset: offset(datatype),
                };
                // SAFETY: the element lies in the batch.
                unsafe {
                    bytes
                        .add(column * count + row)
                        .write(quantizer.level(reals.add(column * count + row).read()))
                };
            }
        }
        true
    }
}
