//! The form and the size of the tiles, and the layout of a thread's scratch.

use super::nest::{BIAS, RowNest, WEIGHT, X, Y, first_run};
use crate::datatype::Datatype;
use crate::kernels::movement::CACHE_LINE;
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
}

impl Needs {
    /// For one pass of a cheap loop with one total.
    pub const fn new(working: Datatype) -> Self {
        Self { working, narrows_to: None, num_args: 0, num_totals: 1, cost: 1, rereads: false, scans: false }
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
    /// A bit for each operand of which some tile may pass through a buffer, and where that starts.
    pub staged: u32,
    pub buffers: [usize; Y + 1],
    /// A thread's scratch: the args and the totals at each level of the pairwise merge, and then the buffers.
    pub table_bytes: usize,
    pub buffer_bytes: usize,
}

impl<'a> Batching<'a> {
    /// For a nest with rows.
    #[inline(always)]
    pub fn new(nest: &'a mut RowNest, needs: Needs, num_threads: usize) -> Self {
        const { assert!(WORKER_BYTES == WALK_SCRATCH) };
        let (form, tile_len) = tiling(nest, needs);
        if nest.across.len() > 1 && nest.across[0].len.saturating_mul(nest.len) < MIN_BATCH_LEN {
            let longest = (0..nest.across.len()).rev().max_by_key(|&index| nest.across[index].len);
            nest.across[..=longest.unwrap_or(0)].rotate_right(1);
        }
        let num_tiles = (nest.len.saturating_sub(1) >> tile_len.trailing_zeros()) + 1;
        let num_levels = 1 + num_tiles.next_power_of_two().trailing_zeros() as usize;
        let field_bytes =
            (usize::from(needs.num_args) + usize::from(needs.num_totals) * num_levels) * size_of::<f64>();
        let mut plan = Self {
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
            staged: 0,
            buffers: [0; _],
            table_bytes: 0,
            buffer_bytes: 0,
        };
        for place in X..=Y {
            let is_direct = || plan.suits_loops(place) && plan.nest.is_one_run(place, &(0..plan.nest.len));
            plan.staged |= u32::from(plan.nest.datatypes[place].is_some() && !is_direct()) << place;
        }
        if plan.nest.num_rows > 1 {
            plan.width = plan.widest(field_bytes);
        }
        if num_threads > 1 {
            plan.share(num_threads);
        }
        if plan.width < plan.nest.num_rows {
            plan.bands = plan.nest.across[0].len.div_ceil(plan.width);
            plan.num_batches = plan.bands * (plan.nest.num_rows / plan.nest.across[0].len);
        }
        if (form, plan.width) != (Form::Rows, 1) {
            plan.pitch = plan.width.next_multiple_of(TABLE_PADDING);
        }
        plan.table_bytes = (field_bytes * plan.pitch).next_multiple_of(CACHE_LINE);
        // x's buffer comes first, so a y without one of its own has that.
        for place in members(plan.buffered()) {
            let num_rows = if plan.is_repeated(place) { 1 } else { plan.width };
            plan.buffers[place] = plan.buffer_bytes;
            plan.buffer_bytes += (num_rows * plan.row_bytes(place)).next_multiple_of(CACHE_LINE);
        }
        plan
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

    fn widest(&self, field_bytes: usize) -> usize {
        if self.form == Form::Rows && self.num_tiles > 1 {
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
        let mut width = (room / per_row).min(MAX_WIDTH);
        match self.form {
            Form::Rows if self.needs.rereads || buffered >> X & 1 != 0 => {
                let cached = if self.needs.narrows_to.is_some() { NARROWED_BYTES } else { CACHED_BYTES };
                width = width.min(cached / self.row_bytes(X).max(1))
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

    /// Whether the operand has the loops' datatype, and dense lines.
    #[inline(always)]
    pub fn suits_loops(&self, place: usize) -> bool {
        let axis = if self.form == Form::Rows { &self.nest.along[0] } else { &self.nest.across[0] };
        self.nest.datatypes[place] == Some(self.needs.presented(place))
            && (axis.len == 1 || axis.strides[place] == self.nest.size(place))
    }

    /// Whether one line of a weight or a bias serves all the rows of a batch.
    #[inline(always)]
    pub fn is_repeated(&self, place: usize) -> bool {
        matches!(place, WEIGHT | BIAS) && self.form == Form::Rows && self.nest.across[0].strides[place] == 0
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
fn tiling(nest: &RowNest, Needs { working, narrows_to, rereads, scans, .. }: Needs) -> (Form, usize) {
    let (along, across) = (nest.along[0].strides[X], nest.across[0].strides[X]);
    let is_direct = |stride: usize| nest.datatypes[X] == Some(working) && stride == working.size();
    // Short rows are transposed into the column form, where they fill the vectors. A cumulative sum has no lanes to
    // merge, so its rows can be shorter.
    if nest.len < if scans { 4 } else { 8 } {
        (Form::Columns, MIN_LINES)
    } else if narrows_to.is_some() && nest.len < MIN_NARROWED_LEN && nest.num_rows >= TABLE_PADDING {
        (Form::Columns, MIN_NARROWED_LEN)
    } else if across == 0 || across >= along {
        let needs_no_buffer =
            (narrows_to.is_some() || !rereads && !scans) && is_direct(along) && nest.along.len() == 1;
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
