//! Chooses a walk's runs and tiles.

use super::{Access, MAX_OPERANDS, MIN_PLANE_LEN, Role, Walk, WalkOptions};
use crate::datatype::Datatype;
use crate::kernels::MAX_INPUTS;
use crate::kernels::movement::{ALIASING_STRIDE, Axes, Axis, CACHE_LINE};
use crate::loops::nest::{arrange, members, push_dims, set_strides, those};
use crate::loops::split::{grain, is_small, outgrows_cache};
use crate::loops::stack::WALK_SCRATCH;
use crate::loops::tiling::{BLOCKS, LONG_ROWS, MIN_ROW, Tiling};

/// The bytes that the buffers of moved operands share.
const TILE_BYTES: usize = 16 << 10;
/// The bytes that they share when one of a single kernel's operands is transposed, or when some are cast too.
const LARGE_TILE_BYTES: usize = 24 << 10;
/// The bytes that they share when operands are only cast, so that they stay in the L1 cache beside the rest.
const CAST_BYTES: usize = 8 << 10;
/// Copying this many bytes takes about as long as starting a run, and as a kernel's going on to its next row.
const RUN_START_BYTES: usize = 128;
const CHEAP_START_BYTES: usize = 16;
/// An element of a row that is too short for a cheap kernel's vectors takes about as long as copying this many.
const SCALAR_BYTES: usize = 8;
/// A run that has this many bytes in all its operands together is long enough.
const LONG_RUN_BYTES: usize = 1536;
/// With fewer runs than this, starting them all is cheaper than setting up buffers.
const MIN_RUNS_TO_JOIN: usize = 12;
/// A shorter strided loop does not repay a call.
const MIN_STRIDED_LEN: usize = 32;
/// The elements in a tile that has no buffers.
const UNBUFFERED_TILE_LEN: usize = 8 << 10;
/// Work that spans this many bytes waits for the far caches or for memory.
const FAR_BYTES: usize = 1 << 20;
/// A shorter run does not repay the fence that follows its non-temporal stores.
const MIN_STREAM_RUN_BYTES: usize = 4 << 10;

impl Walk {
    /// Plans a walk in the memory order of the first role, which should be one that is written.
    pub fn new(dims: &[i64], roles: &[Role], options: WalkOptions) -> Self {
        let mut walk = Self::empty();
        walk.start(dims);
        roles.iter().enumerate().for_each(|(index, &role)| walk.add(index, dims, dims, role));
        if walk.classify(&options) {
            walk.choose_runs(&options);
        }
        walk
    }

    /// A walk over nothing. Planning it where it lies spares a small call the copy of a plan.
    #[inline(always)]
    pub(in crate::loops) fn empty() -> Self {
        Self {
            axes: Axes::new(),
            count: 0,
            tiling: Tiling::new(),
            stored: [Datatype::Uint8; _],
            presented: [Datatype::Uint8; _],
            run_axes: 1,
            max_len: 0,
            cost: 0,
            buffers: [0; _],
            read: 0,
            written: 0,
            repeated: 0,
            moved: 0,
            cast: 0,
            stream: false,
        }
    }

    #[inline(always)]
    pub(in crate::loops) fn start(&mut self, dims: &[i64]) {
        self.count = push_dims(&mut self.axes, dims);
    }

    /// Adds an operand whose `own_dims` broadcast to the walk's.
    #[inline(always)]
    pub(in crate::loops) fn add(&mut self, index: usize, dims: &[i64], own_dims: &[i64], role: Role) {
        (self.stored[index], self.presented[index]) = (role.operand.datatype, role.presented);
        set_strides(&mut self.axes, index, dims, own_dims, role.operand);
        self.read |= u32::from(role.access != Access::Write) << index;
        self.written |= u32::from(role.access != Access::Read) << index;
        self.cast |= u32::from(role.presented != role.operand.datatype) << index;
    }

    /// Orders the loops, and finds how each operand lies along the first. Returns whether `choose_runs` has anything
    /// to choose, which it has not for a few rows that the body can take as they are.
    #[inline(never)]
    pub(in crate::loops) fn classify(&mut self, options: &WalkOptions) -> bool {
        (self.max_len, self.cost) = (options.max_len.max(1), options.cost.max(1));
        arrange(&mut self.axes, 0);
        let row = &self.axes[0];
        for operand in members(if self.count > 1 { self.read | self.written } else { 0 }) {
            let (own, stride) = (1 << operand, row.strides[operand]);
            if stride == self.stored[operand].size() {
            } else if stride == 0
                && self.written & own == 0
                && row.len >= options.min_repeated_len
                && (self.repeated.count_ones() as usize) < options.max_repeated
            {
                self.repeated |= own;
            } else {
                self.moved |= own;
            }
        }
        let has_few_rows = is_small(self.count, 1) && self.count < row.len.wrapping_mul(MIN_RUNS_TO_JOIN);
        self.count != 0 && !(has_few_rows && self.moved | self.cast == 0)
    }

    #[inline(never)]
    pub(in crate::loops) fn choose_runs(&mut self, options: &WalkOptions) {
        if options.cheap_len.is_some() && self.moved != 0 && self.suits_single_elements(options) {
            let transposed = self.transposed(1);
            self.cost += self.moved.count_ones() as usize;
            (self.run_axes, self.repeated, self.moved) = (0, 0, 0);
            return self.tiling.cut((&self.axes, self.count), UNBUFFERED_TILE_LEN, 0, transposed, &BLOCKS);
        }
        self.join_short_runs(options);
        let mut run_len = self.axes[0].len;
        if self.moved | self.cast != 0 {
            self.choose_tiles();
            run_len = self.tiling.len_along(self.run_axes);
        } else if let [_, rows, outer @ ..] = &self.axes[..]
            && run_len * rows.len < MIN_PLANE_LEN
            && outer.iter().any(|axis| axis.len > 2 * rows.len)
        {
            // A tile stays in the cache, so its rows may go along a longer loop.
            self.tiling.cut((&self.axes, self.count), UNBUFFERED_TILE_LEN, 1, 0, &BLOCKS);
        }
        let only_written = self.written & !self.read;
        let size = self.size_of(only_written);
        // A wider input pushes the output out of the cache sooner.
        self.stream = outgrows_cache(self.count, size.max(size.midpoint(self.size_of(self.read & 0b10))))
            && only_written & self.moved == 0
            && run_len.min(self.max_len) * size >= MIN_STREAM_RUN_BYTES;
    }

    /// The bytes in an element of each of these operands together.
    fn size_of(&self, operands: u32) -> usize {
        members(operands).map(|operand| self.stored[operand].size()).sum()
    }

    /// The moved operands that are closer together along some later loop than along the last of the first `num_axes`.
    fn transposed(&self, num_axes: usize) -> u32 {
        let (last, outer) = (&self.axes[num_axes - 1], &self.axes[num_axes..]);
        those(self.moved, |operand| {
            outer.iter().any(|axis| (1..last.strides[operand]).contains(&axis.strides[operand]))
        })
    }

    /// Whether one strided loop over single elements beats moving them to buffers and back. It keeps all
    /// operands' memory busy at once, but computes one element at a time.
    fn suits_single_elements(&self, options: &WalkOptions) -> bool {
        let Axis { len, ref strides } = self.axes[0];
        if self.cast != 0 || len < MIN_STRIDED_LEN {
            return false;
        }
        let sizes = members(self.read | self.written).map(|operand| self.stored[operand].size());
        let (narrowest, widest) =
            sizes.fold((16, 0), |(least, most), size| (size.min(least), size.max(most)));
        let only_moves = self.cost * size_of::<f32>() <= widest;
        if narrowest < size_of::<f32>() || !only_moves {
            return false;
        }
        let mut sparse =
            members(self.moved).map(|operand| strides[operand]).filter(|&stride| stride > CACHE_LINE);
        if widest == 16 {
            return !sparse.any(|stride| stride.is_multiple_of(ALIASING_STRIDE));
        }
        let is_scattered = self.moved & self.written != 0;
        let is_far = self.count.saturating_mul(strides.iter().sum()) >= FAR_BYTES;
        sparse.next().is_none()
            && (self.moved.count_ones() > 1
                || is_scattered && options.starts > 1
                || is_far && (is_scattered || widest == 8))
    }

    /// Extends runs over further loops, while moving the operands that this breaks up costs less than
    /// the starts that it saves.
    fn join_short_runs(&mut self, options: &WalkOptions) {
        let (all, mut len) = (self.read | self.written, self.axes[0].len);
        // A run that is streamed also ends in a fence. The loops that a run spans whole must fit a tile.
        let streams = self.moved == 0 && outgrows_cache(self.count, self.stored[0].size());
        let room = if self.cast == 0 { TILE_BYTES } else { LARGE_TILE_BYTES / 2 };
        while let [next, outer @ ..] = &self.axes[self.run_axes..]
            && len < self.max_len
        {
            let size = |operand: usize| self.stored[operand].size();
            let all_sizes: usize =
                members(all).map(|operand| size(operand).max(self.presented[operand].size())).sum();
            if len * all_sizes > if streams { room } else { LONG_RUN_BYTES } {
                break;
            }
            let broken = those(all & !self.moved, |operand| {
                next.strides[operand]
                    != if self.repeated >> operand & 1 == 0 { len * size(operand) } else { 0 }
            });
            // An operand that is the same in every run is moved once, and not for each tile.
            let varying = those(broken, |operand| {
                next.strides[operand] != 0
                    || len * next.len < TILE_BYTES && outer.iter().any(|axis| axis.strides[operand] != 0)
            });
            let moved_bytes = len * self.size_of(varying);
            let is_cheap = options.cheap_len.is_some_and(|cheap_len| len >= cheap_len);
            let converts_once = those(self.cast, |operand| next.strides[operand] == 0) != 0;
            let scalar_bytes = if options.cheap_len.is_some() && !is_cheap { len * SCALAR_BYTES } else { 0 };
            let start_bytes = RUN_START_BYTES * (options.starts + self.cast.count_ones() as usize);
            if is_cheap && (moved_bytes > CHEAP_START_BYTES * options.row_starts || converts_once)
                || moved_bytes > start_bytes + scalar_bytes
                || broken != 0 && self.count < len * MIN_RUNS_TO_JOIN
            {
                break;
            }
            (self.moved, self.repeated) = (self.moved | broken, self.repeated & !broken);
            (self.run_axes, len) = (self.run_axes + 1, len * next.len);
        }
    }

    /// Sizes the tiles by their buffers.
    fn choose_tiles(&mut self) {
        const { assert!(LARGE_TILE_BYTES + (MAX_OPERANDS + 1) * CACHE_LINE <= WALK_SCRATCH) };
        let (staged, all) = (self.moved | self.cast, self.read | self.written);
        self.cost += (self.moved.count_ones() + self.cast.count_ones()) as usize;
        let bytes = if self.moved == 0 {
            CAST_BYTES
        } else if self.cast != 0 || all >> (1 + MAX_INPUTS) == 0 && self.transposed(self.run_axes) != 0 {
            LARGE_TILE_BYTES
        } else {
            TILE_BYTES
        };
        let relay_size = members(self.moved & self.cast).map(|operand| self.stored[operand].size()).max();
        let relay_size = relay_size.unwrap_or(0);
        // A repeated operand has an element for each run, and a run is a whole row or `MIN_ROW` at least.
        let is_repeated = |operand: usize| self.repeated >> operand & 1 != 0;
        let share = |operand| if is_repeated(operand) { MIN_ROW.div_ceil(self.axes[0].len) } else { MIN_ROW };
        let shares: usize =
            members(staged).map(|operand| share(operand) * self.presented[operand].size()).sum();
        let mut capacity = bytes * MIN_ROW / (shares + relay_size * MIN_ROW);
        if self.moved == 0 {
            capacity = capacity.min(2 * grain(self.cost));
        }
        let last = &self.axes[self.run_axes - 1].strides;
        let aliases = members(self.moved).any(|operand| last[operand].is_multiple_of(ALIASING_STRIDE));
        let pieces =
            if aliases || outgrows_cache(self.count, self.size_of(all)) { &BLOCKS } else { &LONG_ROWS };
        self.tiling.cut((&self.axes, self.count), capacity, self.run_axes - 1, self.moved, pieces);

        let (tile_len, mut end) = (self.tiling.tile_len, 0);
        for operand in members(staged) {
            let len =
                if is_repeated(operand) { tile_len / self.tiling.len_along(self.run_axes) } else { tile_len };
            self.buffers[operand] = end as u16;
            end += (len * self.presented[operand].size()).next_multiple_of(CACHE_LINE);
        }
        self.buffers[MAX_OPERANDS..].copy_from_slice(&[end, end + tile_len * relay_size].map(|at| at as u16));
    }
}
