//! The form and the size of the tiles, and the layout of a thread's scratch.

use std::ops::Range;

use super::nest::{BIAS, NUM_OPERANDS, Nest, RESULT, WEIGHT, X, Y, first_run};
use crate::datatype::Datatype;
use crate::kernels::movement::CACHE_LINE;
use crate::kernels::rows::{CACHED_BYTES, Form, MAX_TILE_BYTES, TABLE_PADDING};

/// The stack that a thread takes for its tables and buffers.
pub const WORKER_BYTES: usize = 3 * CACHED_BYTES + (2 << 10);
/// The stack that the calling thread takes beside that, when threads share the same rows.
pub const SHARED_BYTES: usize = 8 << 10;
/// Staging goes deeper, so threads that share staged rows get only what the narrowest batch needs.
pub const STAGED_WORKER_BYTES: usize = 3 * CACHED_BYTES + (1 << 10);
pub const STAGED_SHARED_BYTES: usize = (ENOUGH_PIECES + 2) * TABLE_PADDING * size_of::<f64>();
/// So many pieces of a row are enough for any pool to share.
const ENOUGH_PIECES: usize = 32;

/// The most rows in a batch, and the fewest that are worth a thread of their own in the column form.
const MAX_WIDTH: usize = 256;
const MIN_SHARED_WIDTH: usize = 64;
/// In the column form, the elements of a tile that is read in place and of one that is buffered, and the
/// bounds on its lines.
const DIRECT_TILE_LEN: usize = 1 << 14;
const BUFFERED_TILE_LEN: usize = 1 << 11;
const MIN_LINES: usize = 16;
pub const MAX_LINES: usize = 256;
/// A batch with fewer elements costs more to start than to run.
const MIN_BATCH_LEN: usize = 96;

/// What an operator's passes ask for.
#[derive(Debug, Clone, Copy)]
pub struct Needs {
    /// The datatype in which the loops get x, the weight and the bias, and give y.
    pub working: Datatype,
    /// The most fields that a loop uses of each table.
    pub num_args: u8,
    pub num_totals: u8,
    /// The time that an element takes, roughly, where a cached fp32 add takes 1.
    pub cost: u8,
    /// Whether there are several passes over the elements. Without that or a scan, there is no y.
    pub rereads: bool,
    pub scans: bool,
}

impl Needs {
    /// Shorter rows are transposed into the column form, where they fill the vectors. A cumulative sum has
    /// no lanes to merge, so its rows can be shorter.
    #[inline(always)]
    pub(super) fn min_row_len(&self) -> usize {
        if self.scans { 4 } else { 8 }
    }
}

pub struct Plan<'a> {
    pub nest: &'a Nest,
    pub needs: Needs,
    pub form: Form,
    /// The elements of a row in a tile: a power of two.
    pub tile_len: usize,
    pub num_tiles: usize,
    /// The most rows in a batch, and the room for them in a field of a table.
    pub width: usize,
    pub pitch: usize,
    /// The fields of a thread's tables: the args, and the totals at each level of the pairwise merge.
    pub num_fields: usize,
    /// If threads share each batch, the most pieces into which its rows are cut; otherwise 0.
    pub max_pieces: usize,
    /// Where the buffers of x and y, of the weight and of the bias start in the scratch, and where it ends.
    pub buffers: [usize; 4],
}

impl<'a> Plan<'a> {
    /// For a nest with rows.
    #[inline(always)]
    pub fn new(nest: &'a mut Nest, needs: Needs, num_threads: usize) -> Self {
        let (form, tile_len) = tiling(nest, needs);
        if nest.across.len() > 1 && nest.across[0].len.saturating_mul(nest.len) < MIN_BATCH_LEN {
            let longest = (0..nest.across.len()).rev().max_by_key(|&index| nest.across[index].len);
            nest.across[..=longest.unwrap_or(0)].rotate_right(1);
        }
        let num_tiles = (nest.len.saturating_sub(1) >> tile_len.trailing_zeros()) + 1;
        let num_levels = 1 + num_tiles.ilog2() as usize + usize::from(!num_tiles.is_power_of_two());
        let num_fields = usize::from(needs.num_args) + usize::from(needs.num_totals) * num_levels;
        let mut plan = Self {
            nest,
            needs,
            form,
            tile_len,
            num_tiles,
            width: 1,
            pitch: 1,
            num_fields,
            max_pieces: 0,
            buffers: [0; _],
        };

        let row_bytes = tile_len.min(plan.nest.len) * needs.working.size();
        let buffered = |place: usize| if plan.is_direct(place) { 0 } else { row_bytes };
        let buffer_bytes = [buffered(X).max(buffered(Y)), buffered(WEIGHT), buffered(BIAS)];
        if plan.nest.num_rows > 1 {
            plan.width = plan.widest(WORKER_BYTES, row_bytes, buffer_bytes);
        }
        if num_threads > 1 {
            plan.share(num_threads);
            if plan.shares_staged_rows() {
                plan.width = plan.width.min(plan.widest(STAGED_WORKER_BYTES, row_bytes, buffer_bytes));
            }
        }
        plan.pitch = if (form, plan.width) == (Form::Rows, 1) {
            1
        } else {
            plan.width.next_multiple_of(TABLE_PADDING)
        };
        plan.buffers[0] = (num_fields * plan.pitch * size_of::<f64>()).next_multiple_of(CACHE_LINE);
        for (place, bytes) in buffer_bytes.iter().enumerate() {
            let num_rows = if plan.is_repeated(place) { 1 } else { plan.width };
            plan.buffers[place + 1] = plan.buffers[place] + (num_rows * bytes).next_multiple_of(CACHE_LINE);
        }
        plan
    }

    fn widest(&self, worker_bytes: usize, row_bytes: usize, buffer_bytes: [usize; 3]) -> usize {
        if self.form == Form::Rows && self.num_tiles > 1 {
            return 1;
        }
        let mut per_row = self.num_fields * size_of::<f64>();
        let padding = (TABLE_PADDING - 1) * per_row;
        let mut room = worker_bytes - padding - self.buffers.len() * CACHE_LINE;
        for (place, &bytes) in buffer_bytes.iter().enumerate() {
            if self.is_repeated(place) { room -= bytes } else { per_row += bytes }
        }
        let (mut width, available) = ((room / per_row).min(MAX_WIDTH), self.nest.across[0].len);
        match self.form {
            Form::Rows if self.needs.rereads || buffer_bytes[X] != 0 => {
                width = width.min(CACHED_BYTES / row_bytes.max(1))
            }
            Form::Columns if width < available => width = in_whole_vectors(width),
            _ => {}
        }
        width.clamp(1, available)
    }

    /// Gives each thread rows of its own if there are enough, and else a piece of every row. A scan goes in order.
    #[cold]
    fn share(&mut self, num_threads: usize) {
        let (num_rows, wanted) = (self.nest.num_rows, 4 * num_threads);
        let least = self.width.min(if self.form == Form::Rows { 1 } else { MIN_SHARED_WIDTH });
        let num_batches = num_rows / least;
        if num_batches >= num_threads && (num_batches >= wanted || num_batches.is_multiple_of(num_threads))
            || self.needs.scans
            || self.num_tiles < 2 * wanted.min(ENOUGH_PIECES)
        {
            let share = num_rows.div_ceil(wanted);
            let share = if self.form == Form::Rows { share } else { in_whole_vectors(share) };
            self.width = share.clamp(least, self.width);
            return;
        }
        let (num_args, num_totals) = (usize::from(self.needs.num_args), usize::from(self.needs.num_totals));
        let padding = if self.form == Form::Rows { 1 } else { TABLE_PADDING };
        let room = if self.is_staged() { STAGED_SHARED_BYTES } else { SHARED_BYTES } / size_of::<f64>();
        let most = (room / padding - num_args) / num_totals - 1;
        self.max_pieces = (2 * wanted).min(most);
        self.width = self.width.min(room / self.num_shared_fields() / padding * padding);
    }

    /// The args, and the totals of each piece and one more.
    pub fn num_shared_fields(&self) -> usize {
        usize::from(self.needs.num_args) + usize::from(self.needs.num_totals) * (self.max_pieces + 1)
    }

    /// Whether each batch is one tile in the operands' own memory.
    pub fn is_whole(&self) -> bool {
        let is_dense =
            |place: usize| self.nest.datatypes[place].is_none() || self.has_dense_lines(place, Form::Columns);
        self.num_tiles == 1
            && self.nest.len > 0
            && self.buffers[3] == self.buffers[0]
            && (RESULT..NUM_OPERANDS).all(is_dense)
    }

    /// Whether some tile may pass through a buffer.
    fn is_staged(&self) -> bool {
        !(X..RESULT).all(|place| self.is_direct(place))
    }

    #[inline(always)]
    pub fn shares_staged_rows(&self) -> bool {
        self.max_pieces != 0 && self.is_staged()
    }

    /// Whether the loops reach every tile of the operand in its own memory, or it is absent.
    pub fn is_direct(&self, place: usize) -> bool {
        let nest = self.nest;
        nest.datatypes[place].is_none_or(|datatype| {
            datatype == self.needs.working
                && self.has_dense_lines(place, self.form)
                && nest.is_one_run(place, &(0..nest.len))
        })
    }

    #[inline(always)]
    pub fn has_dense_lines(&self, place: usize, form: Form) -> bool {
        let axis = if form == Form::Rows { &self.nest.along[0] } else { &self.nest.across[0] };
        axis.len == 1 || axis.strides[place] == self.nest.size(place)
    }

    /// Whether one line of a weight or a bias serves all the rows of a batch.
    #[inline(always)]
    pub fn is_repeated(&self, place: usize) -> bool {
        matches!(place, WEIGHT | BIAS) && self.form == Form::Rows && self.nest.across[0].strides[place] == 0
    }

    #[inline(always)]
    pub fn elements(&self, tile: usize) -> Range<usize> {
        let start = tile * self.tile_len;
        start..start + self.tile_len.min(self.nest.len - start)
    }
}

fn in_whole_vectors(width: usize) -> usize {
    [2 * TABLE_PADDING, TABLE_PADDING]
        .into_iter()
        .find(|&unit| width >= unit)
        .map_or(width, |unit| width / unit * unit)
}

/// The form of the tiles and their length. Over the last axes of a contiguous x, only a row's length counts.
#[inline(always)]
fn tiling(nest: &Nest, needs @ Needs { working, rereads, scans, .. }: Needs) -> (Form, usize) {
    let (along, across) = (nest.along[0].strides[X], nest.across[0].strides[X]);
    let is_direct = |stride: usize| nest.datatypes[X] == Some(working) && stride == working.size();
    if nest.len < needs.min_row_len() {
        (Form::Columns, MIN_LINES)
    } else if across == 0 || across >= along {
        let needs_no_buffer = !rereads && !scans && is_direct(along) && nest.along.len() == 1;
        (
            Form::Rows,
            if needs_no_buffer { MAX_TILE_BYTES } else { CACHED_BYTES } >> working.size().trailing_zeros(),
        )
    } else {
        let len = if is_direct(across) { DIRECT_TILE_LEN } else { BUFFERED_TILE_LEN };
        let width = first_run(&nest.across, X).min(MAX_WIDTH);
        (Form::Columns, (len >> width.ilog2()).clamp(MIN_LINES, MAX_LINES))
    }
}
