//! A thread's scratch, and the tiles that it makes for the loops.

use std::cell::Cell;
use std::ops::Range;

use super::batch::{Pass, Source};
use super::nest::{Addresses, BIAS, RESULT, WEIGHT, X, Y};
use super::plan::{Plan, STAGED_WORKER_BYTES, WORKER_BYTES};
use super::staging::{Direction, Patch};
use crate::datatype::Datatype;
use crate::kernels::rows::{Form, Lines, Table, Tile};
use crate::loops::stack::with_stack;

/// Calls `work` with `BYTES` of stack: a table of `len` zeros, and uninitialized memory after it.
#[inline(always)]
pub fn with_table<const BYTES: usize>(len: usize, work: &dyn Fn(&[Cell<f64>], *mut u8)) {
    with_stack::<Cell<f64>, BYTES>(move |stack| {
        assert!(len <= stack.len());
        let start = stack.as_mut_ptr().cast::<Cell<f64>>();
        // SAFETY: the cells lie in the stack, and are written first.
        let cells = unsafe {
            start.write_bytes(0, len);
            std::slice::from_raw_parts(start, len)
        };
        work(cells, start.cast());
    });
}

/// Rows that follow one another on the innermost loop across.
#[derive(Clone, Copy)]
pub struct Band {
    pub origin: Addresses,
    pub num_rows: usize,
}

pub struct Worker<'a> {
    plan: &'a Plan<'a>,
    cells: &'a [Cell<f64>],
    scratch: *mut u8,
    /// What each buffer holds: the address of the first row, the number of rows and the first element.
    held: [Cell<[usize; 3]>; 3],
}

impl<'a> Worker<'a> {
    #[inline(always)]
    pub fn with(plan: &Plan, work: impl Fn(&Worker)) {
        let is_lean = plan.shares_staged_rows();
        assert!(plan.buffers[3] <= if is_lean { STAGED_WORKER_BYTES } else { WORKER_BYTES });
        let with_table = if is_lean { with_table::<STAGED_WORKER_BYTES> } else { with_table::<WORKER_BYTES> };
        with_table(plan.num_fields * plan.pitch, &|cells, scratch| {
            work(&Worker { plan, cells, scratch, held: Default::default() })
        });
    }

    /// The args, and then the totals of each level.
    #[inline(always)]
    pub fn table(&self, num_rows: usize) -> Table<'a> {
        Table { cells: self.cells, pitch: self.plan.pitch, num_rows }
    }

    #[inline(always)]
    fn patch(&self, place: usize, band: &Band, elements: &Range<usize>) -> Patch<'a> {
        let (plan, num_rows) = (self.plan, if self.plan.is_repeated(place) { 1 } else { band.num_rows });
        Patch {
            plan,
            place,
            form: plan.form,
            origin: band.origin[place],
            num_rows,
            elements: elements.clone(),
        }
    }

    /// The patch's own memory, if the loops can use that.
    #[inline(always)]
    fn in_place(&self, patch: &Patch) -> Option<Lines> {
        patch.lines().filter(|_| self.plan.nest.datatypes[patch.place] == Some(self.plan.needs.working))
    }

    /// x and y share a buffer.
    #[inline(always)]
    fn buffer(&self, patch: &Patch) -> Lines {
        let data =
            self.scratch.wrapping_add(self.plan.buffers[if patch.place == Y { X } else { patch.place }]);
        let is_repeated = self.plan.is_repeated(patch.place);
        Lines {
            data,
            stride: if is_repeated { 0 } else { patch.extent().1 * self.plan.needs.working.size() },
        }
    }

    #[inline(always)]
    fn read(&self, place: usize, band: &Band, elements: &Range<usize>) -> Lines {
        let patch = self.patch(place, band, elements);
        self.in_place(&patch).unwrap_or_else(|| {
            let (buffer, wanted) =
                (self.buffer(&patch), [patch.origin.addr(), patch.num_rows, elements.start]);
            if self.held[place].replace(wanted) != wanted {
                // SAFETY: the band's rows lie in the operand, and the plan has a buffer for their tiles.
                unsafe { patch.transfer(Direction::ToBuffer, buffer, self.plan.needs.working) };
            }
            buffer
        })
    }

    /// Runs a pass on tile number `index` of the band.
    pub fn run(&self, pass: &Pass, band: &Band, index: usize, args: Table, totals: Table) {
        let (plan, elements) = (self.plan, self.plan.elements(index));
        let mut tile = Tile::new(elements.clone(), args, totals);
        let mut buffered_y = None;
        if !elements.is_empty() {
            if pass.source == Source::X {
                tile.x = self.read(X, band, &elements);
            }
            if pass.writes {
                assert!(plan.nest.datatypes[Y].is_some());
                let y = self.patch(Y, band, &elements);
                tile.y = self.in_place(&y).unwrap_or_else(|| self.buffer(buffered_y.insert(y)));
                for (place, lines) in [(WEIGHT, &mut tile.weight), (BIAS, &mut tile.bias)] {
                    if plan.nest.datatypes[place].is_some() {
                        *lines = self.read(place, band, &elements);
                    }
                }
            }
        }
        // SAFETY: the lines lie in arrays, whose invariants say how they overlap, or in the buffers. The plan
        // bounds the tile, and pads the tables.
        unsafe { pass.run(plan.form, tile, plan.needs.working, [args.cells.len(), totals.cells.len()]) };
        if let Some(y) = buffered_y {
            self.held[X].take();
            if pass.is_last {
                // SAFETY: the band's rows lie in y, and the loops have filled the buffer.
                unsafe { y.transfer(Direction::ToMemory, tile.y, plan.needs.working) };
            }
        }
    }
}

impl Band {
    /// Casts a value for each row into one of the results.
    ///
    /// # Safety
    /// There are that many values of `datatype`.
    #[inline(always)]
    pub unsafe fn put(&self, plan: &Plan, result: usize, values: *const u8, datatype: Datatype) {
        let (place, num_rows) = (RESULT + result, self.num_rows);
        let patch =
            Patch { plan, place, form: Form::Columns, origin: self.origin[place], num_rows, elements: 0..1 };
        let values = Lines { data: values.cast_mut(), stride: num_rows * datatype.size() };
        // SAFETY: the caller's promise, and the band's rows lie in the result.
        unsafe { patch.transfer(Direction::ToMemory, values, datatype) }
    }
}
