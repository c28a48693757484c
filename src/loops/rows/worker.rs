//! A thread's scratch, and the tiles that it makes for the loops.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;

use super::batching::Batching;
use super::nest::{Addresses, BIAS, WEIGHT, X, Y};
use crate::kernels::movement::{Axes, Axis, push_merged};
use crate::kernels::quantize::dynamic::LEVELS;
use crate::kernels::rows::{Form, Key, Lines, Loop, Table, Tile};
use crate::loops::nest::{advanced, arrange, for_each_box, members, offsets_at};
use crate::loops::stack::with_scratch;
use crate::loops::stage::{Direction, Stage, push_dense};

/// Where a pass takes its elements from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    X,
    /// What the pass before wrote: see `Batch::keeps_y`.
    Y,
}

/// Loops that run one after another on each tile.
pub struct Pass<'a> {
    pub loops: &'a [&'a Loop],
    pub key: Key,
    pub origin: Origin,
    /// Whether the loops get y, from which all but the first then read.
    pub writes: bool,
    /// Whether y is then final, and must leave its buffer.
    pub is_last: bool,
}

/// A table of `len` zeros, at the start of the stack.
#[inline(always)]
pub fn zeroed(stack: &mut [MaybeUninit<u8>], len: usize) -> &[Cell<f64>] {
    let start = stack[..len * size_of::<f64>()].as_mut_ptr().cast::<Cell<f64>>();
    assert!(start.is_aligned());
    // SAFETY: the cells lie in the stack, and are written first.
    unsafe {
        start.write_bytes(0, len);
        std::slice::from_raw_parts(start, len)
    }
}

/// Rows that follow one another on the innermost loop across. They lie in the plan's operands, and fit its buffers.
pub struct Band<'a> {
    plan: &'a Batching<'a>,
    origin: Addresses,
    num_rows: usize,
}

impl<'a> Band<'a> {
    /// The rows of one of the plan's batches.
    #[inline(always)]
    pub fn new(plan: &'a Batching<'a>, index: usize) -> Self {
        assert!(index < plan.num_batches);
        let (across, bands) = (&plan.nest.across, plan.bands);
        let (outer, band) = if index < bands { (0, index) } else { (index / bands, index % bands) };
        let origin = advanced(plan.nest.data, offsets_at(across, outer * across[0].len + band * plan.width));
        Self { plan, origin, num_rows: plan.width.min(across[0].len - band * plan.width) }
    }

    #[inline(always)]
    pub fn plan(&self) -> &'a Batching<'a> {
        self.plan
    }

    /// Where the first row starts in each operand.
    #[inline(always)]
    pub fn origin(&self) -> &Addresses {
        &self.origin
    }

    #[inline(always)]
    pub fn table<'b>(&self, cells: &'b [Cell<f64>]) -> Table<'b> {
        Table { cells, pitch: self.plan.pitch, num_rows: self.num_rows }
    }
}

pub struct Worker<'a> {
    plan: &'a Batching<'a>,
    /// The args, and then the totals of each level.
    pub cells: &'a [Cell<f64>],
    buffers: *mut u8,
    /// What each buffer holds: the address of the first row, the number of rows, the first element and
    /// the number of elements.
    held: [Cell<[usize; 4]>; Y + 1],
}

impl Worker<'_> {
    #[inline(always)]
    pub fn with(plan: &Batching, work: &dyn Fn(&Worker)) {
        with_scratch(plan.table_bytes + plan.buffer_bytes, &mut |stack| {
            let (table, buffers) = stack.split_at_mut(plan.table_bytes);
            let (cells, buffers) =
                (zeroed(table, plan.table_bytes / size_of::<f64>()), buffers.as_mut_ptr().cast());
            work(&Worker { plan, cells, buffers, held: Default::default() })
        });
    }

    /// Runs a pass on tile number `index` of the band.
    #[inline(never)]
    pub fn run(&self, pass: &Pass, band: &Band, index: usize, args: Table, totals: Table) {
        let (plan, start) = (self.plan, index * self.plan.tile_len);
        assert!(std::ptr::eq(plan, band.plan) && index < plan.num_tiles && args.pitch == plan.pitch);
        let elements = start..plan.nest.len.min(start + plan.tile_len);
        let mut tile = Tile { num_rows: band.num_rows, ..Tile::new(elements.clone(), args, totals) };
        let (along, between) = (&plan.nest.along[0].strides, &plan.nest.between_lines(plan.form).strides);
        // An absent operand has no address and no strides, and so comes out as `Lines::ABSENT`.
        let lines = |place: usize| Lines {
            data: band.origin[place].wrapping_add(start * along[place]),
            stride: between[place],
        };
        if !elements.is_empty() {
            tile.x = lines(X);
            if pass.writes {
                (tile.y, tile.weight, tile.bias) = (lines(Y), lines(WEIGHT), lines(BIAS));
                tile.shares_factor = [plan.is_repeated(WEIGHT), plan.is_repeated(BIAS)];
                assert!(tile.y.is_present());
            }
            if plan.staged != 0 {
                self.stage(&mut tile, pass, band);
            }
        }
        for (position, code) in pass.loops.iter().enumerate() {
            if pass.origin == Origin::Y || position != 0 && pass.writes {
                assert!(pass.writes && plan.needs.narrows_to.is_none());
                tile.x = tile.y;
            }
            assert!(code.element_size == plan.needs.working.size());
            assert!(
                !pass.writes
                    || plan.needs.narrows_to.is_none()
                    || LEVELS.as_ptr_range().contains(&(&raw const **code))
            );
            assert!(
                code.num_args * plan.pitch <= args.cells.len()
                    && code.num_totals * plan.pitch <= totals.cells.len()
            );
            // SAFETY: the lines lie in arrays, whose invariants say how they overlap, or in the buffers. The plan
            // bounds the tile and pads the tables, and the sizes and the fields were just checked.
            unsafe { code.run(plan.form, &tile, &pass.key) };
        }
        if pass.writes && plan.is_staged(Y) && tile.y.data == self.buffers.wrapping_add(plan.buffers[Y]) {
            // It may be x's buffer too.
            self.held[X].take();
            if pass.is_last {
                self.transfer(Direction::ToMemory, Y, band, &(tile.start..tile.start + tile.len));
            }
        }
    }

    /// Replaces the lines of the staged operands that the pass uses.
    #[inline(never)]
    fn stage(&self, tile: &mut Tile, pass: &Pass, band: &Band) {
        let used = u32::from(pass.origin == Origin::X) << X | if pass.writes { !(1 << X) } else { 0 };
        for place in members(self.plan.staged & used) {
            let lines = self.staged_lines(place, band, &(tile.start..tile.start + tile.len));
            match place {
                X => tile.x = lines,
                WEIGHT => tile.weight = lines,
                BIAS => tile.bias = lines,
                _ => tile.y = lines,
            }
        }
    }

    /// The tile's own memory, if the loops can use that after all. Otherwise its buffer, which is filled for an input.
    #[inline(always)]
    fn staged_lines(&self, place: usize, band: &Band, elements: &Range<usize>) -> Lines {
        let (plan, nest) = (self.plan, self.plan.nest);
        if plan.suited >> place & 1 != 0 && nest.is_one_run(place, elements) {
            let data = band.origin[place].wrapping_add(offsets_at(&nest.along, elements.start)[place]);
            return Lines { data, stride: nest.between_lines(plan.form).strides[place] };
        }
        let (buffer, num_rows) = self.buffer(place, band, elements);
        let start = if elements.start == 0 { 0 } else { elements.start % nest.period(place) };
        let wanted = [band.origin[place].addr(), num_rows, start, elements.len()];
        if place != Y && self.held[place].replace(wanted) != wanted {
            self.transfer(Direction::ToBuffer, place, band, elements);
        }
        buffer
    }

    /// An operand's buffer, and the rows in it.
    #[inline(always)]
    fn buffer(&self, place: usize, band: &Band, elements: &Range<usize>) -> (Lines, usize) {
        let (plan, data) = (self.plan, self.buffers.wrapping_add(self.plan.buffers[place]));
        let num_rows = if plan.is_repeated(place) { 1 } else { band.num_rows };
        let line_len = match plan.form {
            Form::Rows if plan.is_repeated(place) => 0,
            Form::Rows => elements.len(),
            Form::Columns => num_rows,
        };
        (Lines { data, stride: line_len * plan.needs.presented(place).size() }, num_rows)
    }

    /// Moves a tile of a staged operand to or from its buffer, as a few boxes.
    #[inline(never)]
    fn transfer(&self, direction: Direction, place: usize, band: &Band, elements: &Range<usize>) {
        let (nest, (buffer, num_rows)) = (self.plan.nest, self.buffer(place, band, elements));
        let datatypes = [self.plan.needs.presented(place), nest.datatypes[place].expect("it is staged")];
        let (size, by_rows) = (datatypes[0].size(), self.plan.form == Form::Rows);
        let (element_step, row_step) = if by_rows { (size, buffer.stride) } else { (buffer.stride, size) };
        let mut along = Axes::new();
        push_dense(&mut along, element_step, nest.along.iter().map(|axis| (axis.len, axis.strides[place])));
        let rows = Axis { len: num_rows, strides: [row_step, nest.across[0].strides[place]] };
        let first = [buffer.data.wrapping_sub(elements.start.wrapping_mul(element_step)), band.origin[place]];
        for_each_box(&along, elements.clone(), |offsets, part| {
            push_merged(part, rows);
            if !by_rows {
                arrange(part, 0);
            }
            // SAFETY: the band's rows lie in the operand, which is writable if it is y, and the plan has a buffer
            // for their tiles.
            unsafe { Stage::new(direction, advanced(first, offsets), datatypes).run(part) }
        });
    }
}
