//! Accumulating into fp16 or bf16. The sums are kept in fp32, in scratch, and each is rounded once.
//!
//! A small y is widened whole. Of a large one only the elements that the indices select are, so that time and
//! memory follow the values.

use std::mem::MaybeUninit;
use std::ops::Range;

use arrayvec::ArrayVec;

use super::arguments::dims_of;
use crate::array::{Array, ArrayMut};
use crate::datatype::Datatype;
use crate::error::Result;
use crate::fallible::OutOfMemory;
use crate::loops::indexing::Lookup;
use crate::shape::{Layout, MAX_DIMS, Shape, Strides};
use crate::threadpool::Pool;

/// Widening up to this many elements for each value is quicker than finding the indices that repeat.
const MAX_WIDENED_PER_VALUE: usize = 8;

pub struct HalfSums {
    /// The shape of what the indices select.
    pub selected: Shape,
    /// The axes of `selected` along which the same element may come again.
    pub repeating: Range<usize>,
    /// The axes of y that the indices choose on.
    pub indexed: Range<usize>,
    pub is_elementwise: bool,
}

impl HalfSums {
    fn widens_all(&self, y: &Shape) -> bool {
        y.num_elements() / MAX_WIDENED_PER_VALUE < self.selected.num_elements()
    }

    /// The positions along the repeating axes, and the indices, or tuples of them.
    fn counts(&self) -> (usize, usize) {
        let positions = self.selected.dims()[self.repeating.clone()].iter().product::<i64>() as usize;
        (positions, if self.is_elementwise { self.selected.num_elements() } else { positions })
    }

    pub fn scratch_size(&self, y: &Shape) -> Result<usize> {
        let size = if self.widens_all(y) {
            y.num_elements().saturating_mul(4)
        } else {
            let (positions, indices) = self.counts();
            8 * (positions + indices) + 4 * self.selected.num_elements()
        };
        if isize::try_from(size).is_ok() { Ok(size) } else { Err(OutOfMemory { size }.into()) }
    }

    /// Adds the values to y. `follow` runs a lookup by the indices, on the axes from the given one on.
    pub fn run(
        &self,
        y: ArrayMut,
        values: Array,
        follow: &dyn Fn(Lookup, usize),
        scratch: &mut [MaybeUninit<u8>],
        pool: Pool,
    ) -> Result<()> {
        assert!(scratch.len() >= self.scratch_size(y.shape())?);
        let (scratch, axis) = (scratch.as_mut_ptr().cast::<u8>(), self.indexed.start);
        if self.widens_all(y.shape()) {
            let layout = y.layout().packed_like(y.shape())?;
            // SAFETY: the scratch is aligned, and has room for the layout.
            let sums = unsafe { ArrayMut::new(scratch, Datatype::Fp32, &layout) };
            sums.copy_from(*y, pool);
            follow(Lookup::put(sums, values, true, pool), axis);
            y.copy_from(*sums, pool);
            return Ok(());
        }

        // Each position gets a sum, which starts as its element of y. Of the positions that select one element,
        // the last gets all their values, since its sum is the one that stays when they are put back.
        let (dims, (num_positions, num_indices)) = (self.selected.dims(), self.counts());
        let (before, after) = (&dims[..axis], &dims[self.repeating.end..]);
        let by_position: ArrayVec<i64, MAX_DIMS> =
            before.iter().chain(&[num_positions as i64]).chain(after).copied().collect();
        let sums_layouts = [self.selected, Shape::new(&by_position)?].map(|shape| Layout::contiguous(&shape));
        // An element of y that stands for each selected slice, and the shapes of the positions and the indices.
        let (marks, own_axis, positions, indices) = if self.is_elementwise {
            let mut dims = [1; MAX_DIMS];
            dims[axis] = num_positions as i64;
            (*y.layout(), axis, Shape::new(&dims[..self.selected.rank()])?, self.selected)
        } else {
            let (own, indices) = (self.indexed.clone(), Shape::new(&dims[self.repeating.clone()])?);
            let shape = Shape::new(&dims_of(y.shape())[own.clone()])?;
            (Layout::new(&shape, &y.layout().strides()[own], 0)?, 0, indices, indices)
        };
        let (marks, lasts_layout) = (marks.at_offset(0)?, Layout::contiguous(&indices));
        // SAFETY: the scratch is aligned, and has room for the positions, the last positions and the sums, each
        // written before it is read. The marks are elements of y.
        unsafe {
            let lasts = scratch.add(8 * num_positions);
            let sums = |layout| ArrayMut::new(lasts.add(8 * num_indices), Datatype::Fp32, layout);
            follow(Lookup::take(*y, sums(&sums_layouts[0]), pool), axis);
            (0..num_positions)
                .for_each(|position| scratch.cast::<u64>().add(position).write(position as u64));
            lasts.write_bytes(0, 8 * num_indices);
            // The selected elements of y are free until the end. Putting each position there and taking it back
            // gives the last one, 16 bits at a time.
            let marks = ArrayMut::new(y.data_mut(), Datatype::Uint16, &marks);
            for digit in (0..4).take_while(|digit| (num_positions as u64 - 1) >> (16 * digit) != 0) {
                let (from, to) = (digits(&positions, digit)?, digits(&indices, digit)?);
                follow(
                    Lookup::put(marks, Array::new(scratch, Datatype::Uint16, &from), false, pool),
                    own_axis,
                );
                follow(Lookup::take(*marks, ArrayMut::new(lasts, Datatype::Uint16, &to), pool), own_axis);
            }
            let (add, lasts) = (
                Lookup::put(sums(&sums_layouts[1]), values, true, pool),
                Array::new(lasts, Datatype::Int64, &lasts_layout),
            );
            if self.is_elementwise {
                add.along_axis(lasts, axis)
            } else {
                add.by_array(lasts, axis)
            }
            follow(Lookup::put(y, *sums(&sums_layouts[0]), false, pool), axis);
        }
        Ok(())
    }
}

/// The layout, as uint16, of one digit of each in a contiguous array of 64-bit integers.
fn digits(shape: &Shape, digit: i64) -> Result<Layout> {
    let strides: Strides = Layout::contiguous(shape).broadcast_strides(shape.rank()).map(|stride| 4 * stride);
    Layout::new(shape, &strides[..shape.rank()], if cfg!(target_endian = "big") { 3 - digit } else { digit })
}
