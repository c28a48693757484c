//! The form and the size of the tiles, and the layout of a thread's scratch.

use super::nest::{BIAS, NUM_OPERANDS, RESULT, RowNest, WEIGHT, X, Y, first_run};
use crate::datatype::Datatype;
use crate::kernels::movement::{Axis, CACHE_LINE};
use crate::kernels::rows::{CACHED_BYTES, Form, MAX_TILE_BYTES, NARROWED_BYTES, TABLE_PADDING};
use crate::loops::nest::members;
use crate::loops::stack::WALK_SCRATCH;

/// The stack that a thread takes for its tables and buffers.
const WORKER_BYTES: usize = 3 * CACHED_BYTES + (1 << 10);
/// The stack that the calling thread takes beside that, when threads share the same rows. Staging goes deeper, so
/// it then takes only what the narrowest batch needs.
pub const SHARED_BYTES: usize = 8 << 10;
pub const STAGED_SHARED_BYTES: usize = (ENOUGH_PIECES + 2) * TABLE_PADDING * size_of::<f64>();
/// So many pieces of a row are enough for any pool to share.
const ENOUGH_PIECES: usize = 32;

/// The most rows in a batch, and the fewest that are worth a thread of their own in the column form.
const MAX_WIDTH: usize = 256;
const MIN_SHARED_WIDTH: usize = 64;
/// One pass over a few lines is so little work that a batch needs more of them.
const MAX_SHALLOW_WIDTH: usize = 1024;
/// Columns that are fewer, or have fewer bytes, leave the loops of integers and of indices without vectors.
const MIN_EXACT_WIDTH: usize = 16;
const MIN_EXACT_BYTES: usize = 32;
/// The smallest page, and the longest vector.
const PAGE_BYTES: usize = 4096;
const VECTOR_BYTES: usize = TABLE_PADDING * size_of::<f32>();
/// In the column form, the elements of a tile that is read in place and of one that is buffered, and the
/// bounds on its lines.
const DIRECT_TILE_LEN: usize = 1 << 14;
const BUFFERED_TILE_LEN: usize = 1 << 11;
const MIN_LINES: usize = 16;
const MAX_LINES: usize = 256;
/// A batch with fewer elements costs more to start than to run.
const MIN_BATCH_LEN: usize = 96;
/// Shorter rows give a loop that narrows to bytes too little to do.
const MIN_NARROWED_LEN: usize = 32;

/// What an operator's passes ask for.
#[derive(Debug, Clone, Copy)]
pub struct Needs {
    /// The datatype in which the loops get x, the weight and the bias, and give y.
    pub working: Datatype,
    /// A datatype of one byte, if they give y in that instead.
    pub narrows_to: Option<Datatype>,
    /// The most fields that a loop uses of each table.
    pub num_args: u8,
    pub num_totals: u8,
    /// The time that an element takes, roughly, where a cached fp32 add takes 1.
    pub cost: u8,
    /// Whether there are several passes over the elements. Without that or a scan, there is no y.
    pub rereads: bool,
    pub scans: bool,
    /// Whether no order of the work changes the result, so that either form will do.
    pub is_exact: bool,
}

impl Needs {
    /// For one pass of a cheap loop with one total.
    pub const fn new(working: Datatype) -> Self {
        Self {
            working,
            narrows_to: None,
            num_args: 0,
            num_totals: 1,
            cost: 1,
            rereads: false,
            scans: false,
            is_exact: false,
        }
    }

    /// The datatype in which the loops see an operand.
    #[inline(always)]
    pub(super) fn presented(&self, place: usize) -> Datatype {
        self.narrows_to.filter(|_| place == Y).unwrap_or(self.working)
    }
}

/// How the rows of one call are cut into batches, and those into tiles.
pub struct Batching<'a> {
    pub nest: &'a RowNest,
    pub needs: Needs,
    pub form: Form,
    /// The elements of a row in a tile: a power of two.
    pub tile_len: usize,
    pub num_tiles: usize,
    /// The most rows in a batch, and the room for them in a field of a table.
    pub width: usize,
    pub pitch: usize,
    /// The batches along the innermost loop across, and along all of them.
    pub bands: usize,
    pub num_batches: usize,
    /// If threads share each batch, the most pieces into which its rows are cut; otherwise 0.
    pub max_pieces: usize,
    /// A bit for each operand whose own lines suit the loops, within a run.
    pub suited: u32,
    /// A bit for each operand of which some tile may pass through a buffer, and where that starts.
    pub staged: u32,
    pub buffers: [usize; Y + 1],
    /// A thread's scratch: the args and the totals at each level of the pairwise merge, and then the buffers.
    pub table_bytes: usize,
    pub buffer_bytes: usize,
}

impl<'a> Batching<'a> {
    /// For a nest with rows. `lay_out` completes it where it lies, since it is too large to be moved in a small call.
    #[inline(always)]
    pub fn new(nest: &'a mut RowNest, needs: Needs, (form, tile_len): (Form, usize)) -> Self {
        const { assert!(WORKER_BYTES == WALK_SCRATCH) };
        if nest.across.len() > 1 && nest.across[0].len.saturating_mul(nest.len) < MIN_BATCH_LEN {
            let longest = (0..nest.across.len()).rev().max_by_key(|&index| nest.across[index].len);
            nest.across[..=longest.unwrap_or(0)].rotate_right(1);
        }
        let num_tiles = (nest.len.saturating_sub(1) >> tile_len.trailing_zeros()) + 1;
        Self {
            nest,
            needs,
            form,
            tile_len,
            num_tiles,
            width: 1,
            pitch: 1,
            bands: 1,
            num_batches: 1,
            max_pieces: 0,
            suited: 0,
            staged: 0,
            buffers: [0; _],
            table_bytes: 0,
            buffer_bytes: 0,
        }
    }

    #[inline(always)]
    pub fn lay_out(&mut self, num_threads: usize) {
        let (needs, form, num_tiles) = (self.needs, self.form, self.num_tiles);
        let num_levels = 1 + num_tiles.next_power_of_two().trailing_zeros() as usize;
        let field_bytes =
            (usize::from(needs.num_args) + usize::from(needs.num_totals) * num_levels) * size_of::<f64>();
        for place in members(self.nest.present & !(u32::MAX << RESULT)) {
            let suits = self.suits_loops(place);
            self.suited |= u32::from(suits) << place;
            self.staged |= u32::from(!(suits && self.nest.is_one_run(place, &(0..self.nest.len)))) << place;
        }
        if self.nest.num_rows > 1 {
            self.width = self.widest(field_bytes);
        }
        if num_threads > 1 {
            self.share(num_threads);
        }
        if self.width < self.nest.num_rows {
            self.bands = self.nest.across[0].len.div_ceil(self.width);
            self.num_batches = self.bands * (self.nest.num_rows / self.nest.across[0].len);
        }
        if (form, self.width) != (Form::Rows, 1) {
            self.pitch = self.width.next_multiple_of(TABLE_PADDING);
        }
        self.table_bytes = (field_bytes * self.pitch).next_multiple_of(CACHE_LINE);
        // x's buffer comes first, so a y without one of its own has that.
        for place in members(self.buffered()) {
            let num_rows = if self.is_repeated(place) { 1 } else { self.width };
            self.buffers[place] = self.buffer_bytes;
            self.buffer_bytes += (num_rows * self.row_bytes(place)).next_multiple_of(CACHE_LINE);
        }
    }

    /// The operands that have a buffer of their own. y shares x's, unless it is narrower.
    #[inline(always)]
    fn buffered(&self) -> u32 {
        if self.is_staged(Y) && self.needs.narrows_to.is_none() {
            self.staged & !(1 << Y) | 1 << X
        } else {
            self.staged
        }
    }

    /// Of one row in a tile.
    #[inline(always)]
    fn row_bytes(&self, place: usize) -> usize {
        self.tile_len.min(self.nest.len) * self.needs.presented(place).size()
    }

    #[inline(always)]
    fn widest(&self, field_bytes: usize) -> usize {
        if self.form == Form::Rows && self.num_tiles > 1 && !self.nest.is_interleaved() {
            return 1;
        }
        let (buffered, available) = (self.buffered(), self.nest.across[0].len);
        let (mut room, mut per_row) =
            (WORKER_BYTES - (TABLE_PADDING - 1) * field_bytes - 4 * CACHE_LINE, field_bytes);
        for place in members(buffered) {
            if self.is_repeated(place) {
                room -= self.row_bytes(place)
            } else {
                per_row += self.row_bytes(place)
            }
        }
        let is_shallow = self.form == Form::Columns && !self.needs.rereads && self.nest.len <= MIN_LINES;
        let mut width = fitting(room, per_row, if is_shallow { MAX_SHALLOW_WIDTH } else { MAX_WIDTH });
        match self.form {
            // One pass over the memory serves them all.
            Form::Rows if self.nest.is_interleaved() => {}
            Form::Rows if self.needs.rereads || buffered >> X & 1 != 0 => {
                // Without a y of its own size, x has more of the cache.
                let is_alone = self.needs.narrows_to.is_some() || !self.needs.rereads && !self.needs.scans;
                let cached = if is_alone { NARROWED_BYTES } else { CACHED_BYTES };
                width = fitting(cached, self.row_bytes(X), width)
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
        let are_apart = self.form == Form::Rows && !self.nest.is_interleaved();
        let least = self.width.min(if are_apart { 1 } else { MIN_SHARED_WIDTH });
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
        let padding = if are_apart { 1 } else { TABLE_PADDING };
        let room = if self.staged != 0 { STAGED_SHARED_BYTES } else { SHARED_BYTES } / size_of::<f64>();
        let most = (room / padding - num_args) / num_totals - 1;
        self.max_pieces = (2 * wanted).min(most);
        self.width = self.width.min(room / self.num_shared_fields() / padding * padding);
    }

    /// The args, and the totals of each piece and one more.
    pub fn num_shared_fields(&self) -> usize {
        usize::from(self.needs.num_args) + usize::from(self.needs.num_totals) * (self.max_pieces + 1)
    }

    #[inline(always)]
    pub fn is_staged(&self, place: usize) -> bool {
        self.staged >> place & 1 != 0
    }

    /// Whether the operand has the loops' datatype, and dense lines that are quick to read.
    #[inline(always)]
    fn suits_loops(&self, place: usize) -> bool {
        let axis = if self.form == Form::Rows { &self.nest.along[0] } else { &self.nest.across[0] };
        let repeats_on = |axis: &Axis<NUM_OPERANDS>| axis.strides[place] == 0 && axis.len > 1;
        self.nest.datatypes[place] == Some(self.needs.presented(place))
            && (axis.len == 1
                || axis.strides[place] == self.nest.size(place)
                || self.form == Form::Columns && self.is_repeated(place))
            && !((repeats_on(&self.nest.along[0]) || repeats_on(&self.nest.across[0]))
                && self.ends_near_page(place))
    }

    /// Whether a vector that has an input's last elements may reach into the next page. If that is not mapped yet, a
    /// masked load takes hundreds of cycles, and a broadcast input would pay them for each line.
    #[inline(never)]
    fn ends_near_page(&self, place: usize) -> bool {
        let (nest, loops) = (self.nest, [&self.nest.along[0], &self.nest.across[0]]);
        let last = loops.iter().fold(nest.data[place].addr(), |address, axis| {
            address.wrapping_add(axis.len.wrapping_sub(1).wrapping_mul(axis.strides[place]))
        });
        // In the row form, a factor that fills a vector is loaded in whole ones.
        let most_bytes = if place == X || self.form == Form::Columns { CACHED_BYTES } else { VECTOR_BYTES };
        last % PAGE_BYTES > PAGE_BYTES - VECTOR_BYTES && place != Y && self.row_bytes(place) < most_bytes
    }

    /// Whether one row of a weight or a bias serves all those of a batch.
    #[inline(always)]
    pub fn is_repeated(&self, place: usize) -> bool {
        matches!(place, WEIGHT | BIAS) && self.nest.across[0].strides[place] == 0
    }
}

/// How many of `size` fit the room, up to `most`. A small call has no time for a division.
#[inline(always)]
fn fitting(room: usize, size: usize, most: usize) -> usize {
    if most * size <= room { most } else { room / size }
}

fn in_whole_vectors(width: usize) -> usize {
    [2 * TABLE_PADDING, TABLE_PADDING]
        .into_iter()
        .find(|&unit| width >= unit)
        .map_or(width, |unit| width / unit * unit)
}

/// The form of the tiles and their length. Over the last axes of a contiguous x, only a row's length counts.
#[inline(always)]
pub fn tiling(
    nest: &RowNest,
    Needs { working, narrows_to, rereads, scans, is_exact, .. }: Needs,
) -> (Form, usize) {
    let (along, across) = (nest.along[0].strides[X], nest.across[0].strides[X]);
    let num_columns = nest.across[0].len;
    let is_direct = |stride: usize| nest.datatypes[X] == Some(working) && stride == working.size();
    // Short rows are transposed into the column form, where they fill the vectors. A cumulative sum has no lanes to
    // merge, so its rows can be shorter.
    if nest.len < if scans { 4 } else { 8 } {
        (Form::Columns, MIN_LINES)
    } else if narrows_to.is_some() && nest.len < MIN_NARROWED_LEN && nest.num_rows >= TABLE_PADDING {
        (Form::Columns, MIN_NARROWED_LEN)
    } else if !nest.is_interleaved() {
        let needs_no_buffer =
            (narrows_to.is_some() || !rereads && !scans) && is_direct(along) && nest.along.len() == 1;
        (
            Form::Rows,
            if needs_no_buffer { MAX_TILE_BYTES } else { CACHED_BYTES } >> working.size().trailing_zeros(),
        )
    } else if is_exact
        && nest.len >= MAX_LINES
        && num_columns < MIN_EXACT_WIDTH.max(MIN_EXACT_BYTES / working.size())
    {
        // A few long columns are transposed into the row form, where they fill the vectors.
        (Form::Rows, CACHED_BYTES / working.size() / num_columns.next_power_of_two())
    } else {
        let len = if is_direct(across) { DIRECT_TILE_LEN } else { BUFFERED_TILE_LEN };
        let width = first_run(&nest.across, X).min(MAX_WIDTH);
        (Form::Columns, (len >> width.ilog2()).clamp(MIN_LINES, MAX_LINES))
    }
}
