//! The size of a tile, and the memory that it works in.

use super::ahead::MAX_PAIRS;
use super::{BLOCK, MAX_LANES, MAX_ROWS, Problem, Vectorized};
use crate::kernels::simd::{Simd, Vector};

/// The floats in which rows of keys, values, queries and masks are widened.
pub(super) const STAGE: usize = BLOCK * MAX_LANES;
/// The floats in which a narrow pass transposes keys.
pub(super) const COLUMN_ROOM: usize = 512;
/// What a narrow pass needs after its rows' scores: that room, and the list of what to prefetch.
const NARROW_SPARE: usize = COLUMN_ROOM + 2 * MAX_PAIRS;
/// The widest heads whose workspace is on the stack.
const STACK_WIDTH: usize = 128;
/// Room for 32 rows at that width.
pub const STACK_BYTES: usize = 4 * (STAGE + Totals::HEADER + 32 * (2 * STACK_WIDTH + BLOCK));

struct Lanes;

impl Vectorized for Lanes {
    type Output = (usize, usize);

    #[inline(always)]
    unsafe fn run<S: Simd>(&self) -> (usize, usize) {
        (S::F32::LANES, S::COLUMNS)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Geometry {
    pub(super) lanes: usize,
    pub(super) columns: usize,
    /// The most rows of a tile: a whole number of vectors.
    pub rows: usize,
    /// The most rows of a tile of several key heads, which leave its spare floats on the stack.
    pub narrow_rows: usize,
    /// The floats of a row of queries, whose room the results take at the end, and of a row of sums.
    pub(super) query_pitch: usize,
    pub(super) value_pitch: usize,
}

impl Geometry {
    pub fn new(problem: &Problem) -> Self {
        // SAFETY: it has no pointers.
        let (lanes, columns) = unsafe { Lanes.launch() };
        let value_pitch = problem.value_width.next_multiple_of(MAX_LANES);
        let query_pitch = problem.width.next_multiple_of(MAX_LANES).max(value_pitch);
        let (rows, narrow_rows) = if query_pitch <= STACK_WIDTH {
            let (floats, pitches) = (STACK_BYTES / 4 - STAGE - Totals::HEADER, query_pitch + value_pitch);
            let rows = (floats / (pitches + BLOCK) / lanes * lanes).min(MAX_ROWS);
            (rows, rows.min((floats - rows * pitches - NARROW_SPARE) / BLOCK))
        } else {
            let rows = (problem.key_heads * problem.group * problem.queries).min(MAX_ROWS);
            (rows.next_multiple_of(MAX_LANES), rows)
        };
        Self { lanes, columns, rows, narrow_rows, query_pitch, value_pitch }
    }

    /// Whether `STACK_BYTES` serve as the workspace, for anything but ranges of keys.
    pub fn fits_stack(&self) -> bool {
        self.query_pitch <= STACK_WIDTH
    }

    /// Whether so many rows of one key head are better with the keys in the lanes.
    pub fn is_narrow(&self, rows: usize) -> bool {
        rows <= (self.lanes * 3 / 4).max(super::narrow::GROUP)
    }

    /// The bytes of a thread's workspace, a multiple of 64, which saturate.
    pub fn workspace_size(&self) -> usize {
        let row = self.query_pitch.saturating_add(BLOCK);
        let floats = row.saturating_mul(self.rows).saturating_add(STAGE + NARROW_SPARE);
        floats.saturating_mul(4).saturating_add(self.totals_size(self.rows))
    }

    /// The bytes of the totals of so many rows, likewise.
    pub fn totals_size(&self, rows: usize) -> usize {
        self.value_pitch.saturating_mul(rows).saturating_add(Totals::HEADER).saturating_mul(4)
    }
}

/// What a tile has gathered from some of its blocks, in memory of `Geometry::totals_size`.
#[derive(Debug, Clone, Copy)]
pub struct Totals(pub *mut f32);

impl Totals {
    const HEADER: usize = 2 * MAX_ROWS + MAX_LANES;

    /// Each row's greatest score.
    pub(super) fn maxima(self) -> *mut f32 {
        self.0
    }

    /// Each row's sum of weights.
    pub(super) fn weights(self) -> *mut f32 {
        self.0.wrapping_add(MAX_ROWS)
    }

    /// A bit for each row that has seen a key.
    pub(super) fn seeing(self) -> *mut u64 {
        self.0.wrapping_add(2 * MAX_ROWS).cast()
    }

    /// The weighted sums of the values.
    pub(super) fn sums(self) -> *mut f32 {
        self.0.wrapping_add(Self::HEADER)
    }
}

/// In a wide tile, queries, scores and sums have the rows as their last dim; in a narrow one, as their first.
#[derive(Clone, Copy)]
pub(super) struct Workspace {
    pub stage: *mut f32,
    pub totals: Totals,
    pub queries: *mut f32,
    pub scores: *mut f32,
}

impl Workspace {
    /// For a narrow pass of so many rows.
    pub fn column_room(&self, rows: usize) -> *mut f32 {
        self.scores.wrapping_add(rows * BLOCK)
    }

    pub fn prefetch_list(&self, rows: usize) -> *mut *const u8 {
        self.column_room(rows).wrapping_add(COLUMN_ROOM).cast()
    }

    /// `memory` has `Geometry::workspace_size` bytes, or those that `Geometry::fits_stack` allows.
    pub fn new(geometry: &Geometry, memory: *mut f32) -> Self {
        let totals = Totals(memory.wrapping_add(STAGE));
        let queries = totals.sums().wrapping_add(geometry.rows * geometry.value_pitch);
        Self {
            stage: memory,
            totals,
            queries,
            scores: queries.wrapping_add(geometry.rows * geometry.query_pitch),
        }
    }
}
