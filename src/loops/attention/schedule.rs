//! Cutting a call into tiles, and sharing them out.
//!
//! Threads take whole tiles where there are enough. Otherwise they take ranges of a tile's blocks, and the blocks'
//! sums are then folded in order, a round at a time, so that the scratch does not grow with the keys.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Arrays;
use crate::kernels::attention::{BLOCK, Geometry, Problem, STACK_BYTES, Tile, Totals};
use crate::kernels::movement::CACHE_LINE;
use crate::loops::split::{Shared, share};
use crate::loops::stack::with_stack;
use crate::threadpool::{MIN_PARALLEL_WORK, Pool};

/// The most elements of one token's keys that a tile reads together. A block of them, and the next, stay in L2.
const TOKEN_ELEMENTS: usize = 1024;
/// The same where the heads lie apart, and reading them together only saves some starts.
const SCATTERED_ELEMENTS: usize = 192;
/// A thread's share of a round's sums, unless that is too little for `ROUND_BLOCKS`.
const ROUND_BYTES: usize = 256 << 10;
const ROUND_BLOCKS: usize = 16;

pub struct Schedule<'a> {
    problem: &'a Problem,
    geometry: Geometry,
    threads: usize,
    /// Of an entry. A tile is some key heads, if each has few rows, and otherwise some rows of one.
    tiles: usize,
    has_few_rows: bool,
    shares_keys: bool,
    uses_stack: bool,
}

impl<'a> Schedule<'a> {
    /// For a result that has elements. `max_threads` is asked only if the work is worth sharing.
    #[inline(never)]
    pub fn new(
        problem: &'a Problem,
        keys: usize,
        are_heads_apart: bool,
        max_threads: impl FnOnce() -> usize,
    ) -> Self {
        let (geometry, rows, heads) =
            (Geometry::new(problem), problem.group * problem.queries, problem.key_heads);
        let width = problem.width.max(problem.value_width);
        let work = [problem.entries * heads, rows.max(4), keys + BLOCK / 4, width]
            .into_iter()
            .fold(1, usize::saturating_mul)
            / 4;
        let threads =
            if work < MIN_PARALLEL_WORK { 1 } else { max_threads().min(work / (MIN_PARALLEL_WORK / 2)) };

        let together = if are_heads_apart { SCATTERED_ELEMENTS } else { TOKEN_ELEMENTS };
        let has_few_rows = geometry.is_narrow(rows);
        let fewest_tiles = if has_few_rows {
            heads.div_ceil((geometry.narrow_rows / rows).min(together / width).max(1))
        } else {
            heads * rows.div_ceil(geometry.rows)
        };
        // A pool's frames above the workspace would pass the bound on the stack.
        let uses_stack = threads == 1 && geometry.fits_stack();
        let mut schedule = Self {
            problem,
            geometry,
            threads,
            tiles: fewest_tiles,
            has_few_rows,
            shares_keys: false,
            uses_stack,
        };
        if threads > 1 {
            schedule.balance(keys);
        }
        schedule
    }

    fn balance(&mut self, keys: usize) {
        let (heads, threads, fewest_tiles) = (self.problem.key_heads, self.threads, self.tiles);
        // Entries may differ in length, so only many tiles even them out.
        let is_even = |tiles| {
            self.problem.entries * tiles >= 4 * threads || self.problem.entries == 1 && tiles % threads == 0
        };
        if self.has_few_rows {
            self.tiles = (fewest_tiles..heads).find(|&tiles| is_even(tiles)).unwrap_or(heads);
        }
        let rounds = (self.problem.entries * self.tiles).div_ceil(threads);
        // Ranges of keys run narrow, which is slower for many rows.
        let (pieces, longest, least_share) = if self.has_few_rows {
            (self.problem.entries * heads, rounds * heads.div_ceil(self.tiles), 0.85)
        } else {
            (self.problem.entries * self.tiles, rounds, 0.6)
        };
        if (pieces as f32) < least_share * threads as f32 * longest as f32 && keys >= 4 * BLOCK && rounds <= 4
        {
            self.shares_keys = true;
            if self.has_few_rows {
                self.tiles = fewest_tiles.max(heads.min(threads / 2 / self.problem.entries));
            }
        }
    }

    fn rows_of(&self, tile: usize) -> Range<usize> {
        let (rows, heads) = (self.problem.group * self.problem.queries, self.problem.key_heads);
        if self.has_few_rows {
            let first_head = |tile: usize| tile * (heads / self.tiles) + tile.min(heads % self.tiles);
            return first_head(tile) * rows..first_head(tile + 1) * rows;
        }
        // The last rows first: under a causal mask they take longest, and short tiles even out the end.
        let of_head = self.tiles / heads;
        let (head, first) = (tile / of_head, (of_head - 1 - tile % of_head) * self.geometry.rows);
        head * rows + first..head * rows + rows.min(first + self.geometry.rows)
    }

    /// Of each thread; 0 if it is on the stack.
    fn workspace_size(&self) -> usize {
        if self.uses_stack { 0 } else { self.geometry.workspace_size() }
    }

    fn totals_size(&self) -> usize {
        let most_rows = if self.has_few_rows {
            self.rows_of(0)
        } else {
            self.rows_of(self.tiles / self.problem.key_heads - 1)
        };
        self.geometry.totals_size(most_rows.len())
    }

    fn round_size(&self) -> usize {
        if self.shares_keys { self.totals_size().saturating_mul(ROUND_BLOCKS).max(ROUND_BYTES) } else { 0 }
    }

    /// It saturates.
    pub fn scratch_size(&self) -> usize {
        match self.workspace_size().saturating_add(self.round_size()).saturating_mul(self.threads) {
            0 => 0,
            size => size.saturating_add(CACHE_LINE),
        }
    }

    /// Gives each task to a thread, with that thread's workspace.
    fn hand_out(
        &self,
        pool: Pool,
        workspaces: Shared<1>,
        num_tasks: usize,
        task: &(dyn Fn(usize, *mut f32) + Sync),
    ) {
        let (next, size) = (AtomicUsize::new(0), self.workspace_size());
        let take_tasks = |workspace: *mut u8| {
            let tasks = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            tasks.take_while(|&index| index < num_tasks).for_each(|index| task(index, workspace.cast()));
        };
        pool.run(self.threads.min(num_tasks), |thread| match size {
            0 => with_stack::<u8, STACK_BYTES>(&mut |stack| take_tasks(stack.as_mut_ptr().cast())),
            _ => take_tasks(workspaces.get()[0].wrapping_add(thread * size)),
        });
    }

    /// For the tile with this number among those of all entries.
    #[inline(always)]
    fn with_tile(&self, arrays: &Arrays, tile: usize, workspace: *mut f32, work: impl FnOnce(&Tile)) {
        let (entry, rows) = (&arrays.entry(tile / self.tiles), self.rows_of(tile % self.tiles));
        work(&Tile { problem: self.problem, geometry: &self.geometry, entry, rows, workspace });
    }

    /// # Safety
    /// The problem is that of the arrays. The scratch has the size for one thread.
    pub unsafe fn run(problem: &Problem, arrays: &Arrays, scratch: &mut [MaybeUninit<u8>], pool: Pool) {
        let keys = match arrays.lengths {
            Some(_) => (0..problem.entries).map(|entry| arrays.length(entry)).max().unwrap_or(0),
            None => arrays.keys,
        };
        let mut schedule = Schedule::new(problem, keys, arrays.are_heads_apart(), || pool.num_threads());
        // The scratch was sized for all the keys, and in a graph, whose frames are small, perhaps for a lesser pool.
        schedule.shares_keys &= schedule.scratch_size() <= scratch.len();
        schedule.uses_stack |= schedule.scratch_size() > scratch.len() && schedule.geometry.fits_stack();
        while schedule.threads > 1 && schedule.scratch_size() > scratch.len() {
            schedule.threads -= 1;
        }
        assert!(schedule.scratch_size() <= scratch.len());
        let start = scratch.as_mut_ptr().cast::<u8>();
        let memory = Shared([start.wrapping_add(start.addr().wrapping_neg() % CACHE_LINE)]);
        if schedule.shares_keys {
            return schedule.share_keys(arrays, keys, memory, pool);
        }
        schedule.hand_out(pool, memory, problem.entries * schedule.tiles, &|tile, workspace| {
            // SAFETY: the entry is one of the arrays', the workspace is this thread's, and tiles share no row.
            schedule.with_tile(arrays, tile, workspace, |tile| unsafe { tile.attend() });
        });
    }

    #[inline(never)]
    fn share_keys(&self, arrays: &Arrays, keys: usize, memory: Shared<1>, pool: Pool) {
        let (tiles, size) = (self.problem.entries * self.tiles, self.totals_size());
        // Each tile has its totals, and then those of each block of a round.
        let round = self.threads * self.round_size() / size / tiles - 1;
        let totals = |tile: usize, slot: usize| {
            memory.get()[0]
                .wrapping_add(self.threads * self.workspace_size() + (tile * (round + 1) + slot) * size)
        };
        let first_key = if self.problem.entries == 1 { self.problem.reach(keys, 0).start } else { 0 };
        let blocks = first_key / BLOCK..keys.div_ceil(BLOCK);
        let round = blocks.len().div_ceil(blocks.len().div_ceil(round));
        for first in blocks.clone().step_by(round) {
            let count = round.min(blocks.end - first);
            // More parts than threads even out a mask, and each costs a start.
            let parts = (self.threads * (count * tiles / self.threads / 16).clamp(1, 4)).min(count);
            self.hand_out(pool, memory, tiles * parts, &|task, workspace| {
                let (tile, part) = (task / parts, task % parts);
                let (start, end) = (share(count, part, parts), share(count, part + 1, parts));
                let partials = totals(tile, 1 + start);
                // SAFETY: as in `run`, and no other task has these blocks' totals.
                self.with_tile(arrays, tile, workspace, |tile| unsafe {
                    tile.sum_blocks(first + start..first + end, partials, size)
                });
            });
            self.hand_out(pool, memory, tiles, &|tile, workspace| {
                let (own, partials) = (
                    Totals(totals(tile, 0).cast()),
                    (1..=count).map(|slot| Totals(totals(tile, slot).cast())),
                );
                let (is_first, is_last) = (first == blocks.start, first + count == blocks.end);
                // SAFETY: as above.
                self.with_tile(arrays, tile, workspace, |tile| unsafe {
                    tile.fold(own, partials, is_first, is_last)
                });
            });
        }
    }
}
