//! A few short rows in contiguous arrays, which need no plan. They get the tiles that a plan would give them.

use std::cell::Cell;

use super::batch::{Batch, Whole};
use super::nest::{Addresses, BIAS, Datatypes, NUM_OPERANDS, RESULT, WEIGHT, X, Y};
use super::plan::{MAX_LINES, Needs};
use crate::kernels::rows::{CACHED_BYTES, Form, TABLE_PADDING, Table};
use crate::shape::MAX_DIMS;

/// So many elements are one tile in any datatype that is worked in place, and too few for a pool.
const MAX_ELEMENTS: usize = CACHED_BYTES / size_of::<f64>();
/// With more batches, a plan would make fewer and wider ones.
const MAX_BATCHES: usize = 6;
/// The most args and totals that an operator has.
const MAX_FIELDS: usize = 6;

/// x as `[outer, len, inner]`, with the rows along the middle.
pub struct Small {
    outer: usize,
    len: usize,
    inner: usize,
}

impl Small {
    /// From the dims of x, the weight, the bias, y and the two results, which need not have been checked.
    /// Gives `None` if any is wrong, and for all but the commonest calls.
    #[inline(always)]
    pub fn new(dims: &[Option<&[i64]>; NUM_OPERANDS], axes: u32, keeps_dims: bool) -> Option<Self> {
        let (x, is_along) = (dims[X].filter(|x| x.len() <= MAX_DIMS)?, |axis: usize| axes >> axis & 1 == 1);
        let (mut small, mut count) = (Self { outer: 1, len: 1, inner: 1 }, 1);
        for (axis, &dim) in x.iter().enumerate() {
            let dim = usize::try_from(dim).ok().filter(|dim| (1..=MAX_ELEMENTS).contains(dim))?;
            count *= dim;
            if count > MAX_ELEMENTS || is_along(axis) && small.inner > 1 && dim > 1 {
                return None;
            }
            *if is_along(axis) {
                &mut small.len
            } else if small.len > 1 {
                &mut small.inner
            } else {
                &mut small.outer
            } *= dim;
        }
        for (place, own) in dims.iter().enumerate().skip(WEIGHT) {
            let Some(own) = own else { continue };
            let is_factor = place < Y;
            let mut own = own.iter().rev();
            for (axis, &dim) in x.iter().enumerate().rev() {
                let is_along = is_along(axis);
                if place >= RESULT && is_along && !keeps_dims {
                    continue;
                }
                let expected = if place == Y || is_factor == is_along { dim } else { 1 };
                (*own.next().or(is_factor.then_some(&1))? == expected).then_some(())?;
            }
            (own.len() == 0 && (!is_factor || small.inner == 1)).then_some(())?;
        }
        Some(small)
    }

    /// The elements of the operand in that place.
    #[inline(always)]
    pub fn count(&self, place: usize) -> usize {
        match place {
            X | Y => self.outer * self.len * self.inner,
            WEIGHT | BIAS => self.len,
            _ => self.outer * self.inner,
        }
    }

    /// Calls `work` on each batch, or gives `None` and does nothing.
    ///
    /// # Safety
    /// Each operand that has a datatype has `count` consecutive elements, which are writable for y and the
    /// results. Those are apart from one another, and apart from each input or the same as it.
    #[inline(never)]
    pub unsafe fn try_run(
        &self,
        data: &Addresses,
        datatypes: &Datatypes,
        needs: Needs,
        work: &dyn Fn(&Batch),
    ) -> Option<()> {
        let (&Self { outer, len, inner }, size) = (self, needs.working.size());
        // The batches, the rows in each, and the bytes between the lines of x and of a weight.
        let (form, num_batches, num_rows, strides) = if inner == 1 && len >= needs.min_row_len() {
            (Form::Rows, 1, outer, [len * size, 0])
        } else {
            (Form::Columns, outer, inner, [inner * size, size])
        };
        let is_working = |place: usize| datatypes[place].is_none_or(|own| own == needs.working);
        let is_in_place = is_working(X) & is_working(WEIGHT) & is_working(BIAS) & is_working(Y);
        let is_one_tile = size <= size_of::<f64>() && (form == Form::Rows || len <= MAX_LINES);
        (is_in_place && is_one_tile && num_batches <= MAX_BATCHES && num_rows <= TABLE_PADDING)
            .then_some(())?;

        let (narrow, wide);
        let (cells, pitch): (&[Cell<f64>], _) = if (form, num_rows) == (Form::Rows, 1) {
            narrow = [const { Cell::new(0.0) }; MAX_FIELDS];
            (&narrow, 1)
        } else {
            wide = [const { Cell::new(0.0) }; MAX_FIELDS * TABLE_PADDING];
            (&wide, TABLE_PADDING)
        };
        let (mut data, stride) = (*data, |place: usize| strides[usize::from(matches!(place, WEIGHT | BIAS))]);
        for batch in 1..=num_batches {
            // SAFETY: the caller's promise, and the checks above.
            work(
                &unsafe { Whole::new(form, len, &data, datatypes, stride, Table { cells, pitch, num_rows }) }
                    .batch(needs),
            );
            for place in
                (X..NUM_OPERANDS).filter(|&place| batch < num_batches && !matches!(place, WEIGHT | BIAS))
            {
                let count = if place < RESULT { len * inner } else { inner };
                data[place] =
                    data[place].wrapping_add(datatypes[place].map_or(0, |datatype| count * datatype.size()));
            }
        }
        Some(())
    }
}
