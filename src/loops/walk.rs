//! The general iteration: any operands in, contiguous runs out.

use super::buffer::{WALK_SCRATCH, with_scratch};
use super::nest::{self, Operand, UNUSED_STRIDES, mask_where, members};
use super::split::{grain, is_small, outgrows_cache, spread};
use super::staging::Stage;
use super::tiling::{BLOCKS, LONG_ROWS, Tiling};
use crate::datatype::Datatype;
use crate::kernels::MAX_INPUTS;
use crate::kernels::movement::{ALIASING_STRIDE, Axis, CACHE_LINE, for_each_offset};
use crate::threadpool::Pool;

/// The bytes that the buffers of moved operands share.
const TILE_BYTES: usize = 16 << 10;
/// The bytes that all buffers share when one of a single kernel's operands is transposed.
const TRANSPOSED_TILE_BYTES: usize = 24 << 10;
/// The bytes that the buffers of converted operands share.
const CAST_BYTES: usize = 8 << 10;
/// Copying this many bytes takes about as long as starting a run, and as a kernel's going on to its next row.
const RUN_START_BYTES: usize = 128;
const CHEAP_START_BYTES: usize = 16;
/// A run that has this many bytes in all its operands together is long enough.
const LONG_RUN_BYTES: usize = 1536;
/// With fewer runs than this, starting them all is cheaper than setting up buffers.
const MIN_RUNS_TO_JOIN: usize = 12;
/// A shorter strided loop does not repay a call.
const MIN_STRIDED_LEN: usize = 32;
/// The elements in a tile of strided loops, which has no buffers.
const STRIDED_TILE_LEN: usize = 8 << 10;
/// Work that spans this many bytes waits for the far caches or for memory.
const FAR_BYTES: usize = 1 << 20;
/// A shorter run does not repay the fence that follows its non-temporal stores.
const MIN_STREAM_RUN_BYTES: usize = 4 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// The body writes every element of a span, and reads none before writing it.
    Write,
    ReadWrite,
}

/// An operand of a walk, and how the body wants it.
#[derive(Debug, Clone, Copy)]
pub struct Role<'a> {
    pub operand: Operand<'a>,
    /// The datatype that the body sees; the walk casts to and from it.
    pub presented: Datatype,
    pub access: Access,
}

#[derive(Debug, Clone, Copy)]
pub struct WalkOptions {
    /// The body's time for an element, in the units of `Kernel::cost`.
    pub cost: usize,
    /// The longest span that the body takes.
    pub max_len: usize,
    /// How many read-only operands of a span may be one repeated element.
    pub max_repeated: usize,
}

impl Default for WalkOptions {
    fn default() -> Self {
        Self { cost: 1, max_len: usize::MAX, max_repeated: 0 }
    }
}

/// What it costs the body to start a run.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Starts {
    /// Set for a body that loops over rows itself. Rows of this many elements or more, or of only one,
    /// then cost next to nothing to start.
    pub cheap_len: Option<usize>,
    /// Whether the body is a cast, and so as slow to start as the walk's own.
    pub casts: bool,
}

/// Consecutive elements of each operand, in its presented datatype. `len` is never zero.
#[derive(Debug, Clone, Copy)]
pub struct Span<const N: usize> {
    pub len: usize,
    /// In the order of the roles; any further pointers mean nothing.
    pub data: [*mut u8; N],
    /// Bit `i` says that operand `i` is one element, to be used `len` times.
    pub repeated: u32,
    /// The hint of `Run::stream`, for the operands that are only written.
    pub stream: bool,
}

impl<const N: usize> Span<N> {
    /// Calls `body` for each turn of all the loops but the first, with that loop.
    #[inline(always)]
    fn for_each_plane(&self, axes: &[Axis<N>], body: &impl Fn(&Self, &Axis<N>)) {
        match axes {
            [] => body(self, &Axis::ONCE),
            [rows, outer @ ..] => for_each_offset(outer, |offsets| body(&self.advanced(offsets), rows)),
        }
    }

    /// Calls `body` for this span and those that follow it along `rows`.
    #[inline(always)]
    pub(super) fn for_each_row(&self, rows: &Axis<N>, body: impl Fn(&Self)) {
        let mut span = *self;
        for _ in 0..rows.len {
            body(&span);
            span = span.advanced(rows.strides);
        }
    }

    #[inline(always)]
    pub(super) fn advanced(&self, offsets: [usize; N]) -> Self {
        Self {
            data: std::array::from_fn(|operand| self.data[operand].wrapping_add(offsets[operand])),
            ..*self
        }
    }
}

/// Calls a walk's body for a span, and for those that follow it along some loops.
pub(super) type Rows<'a, const N: usize> = dyn Fn(&Span<N>, &[Axis<N>]) + Sync + 'a;

/// A plan for visiting every element of up to `N` operands once, in no particular order.
#[derive(Debug, Clone)]
pub struct Walk<const N: usize> {
    pub(super) tiling: Tiling<N>,
    pub(super) stored: [Datatype; N],
    pub(super) presented: [Datatype; N],
    /// A run covers a tile along this many axes. With none, it is a single element.
    pub(super) run_axes: usize,
    pub(super) max_len: usize,
    /// The elements in a cast operand's buffer: a span, or one for each of some rows if it is repeated.
    pub(super) cast_len: usize,
    /// The elements in a whole tile.
    pub(super) tile_len: usize,
    cost: usize,
    scratch_bytes: usize,
    // Sets of operands, a bit for each.
    pub(super) read: u32,
    pub(super) written: u32,
    pub(super) repeated: u32,
    /// Not contiguous along a run, and so copied to or from a buffer a tile at a time.
    pub(super) moved: u32,
    /// Converted to or from a buffer a span at a time.
    pub(super) cast: u32,
    stream: bool,
}

impl<const N: usize> Walk<N> {
    /// Plans a walk in the memory order of the first role, which should be one that is written.
    #[inline(always)]
    pub fn new(dims: &[i64], roles: &[Role], options: WalkOptions) -> Self {
        let mut walk = Self::empty();
        assert!(roles.len() <= N);
        walk.plan(dims, |index| roles.get(index).copied(), options, Starts::default());
        walk
    }

    /// A walk over nothing. Planning it where it lies spares a small call the copy of a plan.
    #[inline(always)]
    pub(super) fn empty() -> Self {
        const { assert!(N <= 16) };
        Self {
            tiling: Tiling::empty(),
            stored: [Datatype::Uint8; N],
            presented: [Datatype::Uint8; N],
            run_axes: 1,
            max_len: 0,
            cast_len: 0,
            tile_len: 0,
            cost: 0,
            scratch_bytes: 0,
            read: 0,
            written: 0,
            repeated: 0,
            moved: 0,
            cast: 0,
            stream: false,
        }
    }

    #[inline]
    pub(super) fn plan<'a>(
        &mut self,
        dims: &[i64],
        role: impl Fn(usize) -> Option<Role<'a>>,
        options: WalkOptions,
        starts: Starts,
    ) {
        (self.max_len, self.cost) = (options.max_len.max(1), options.cost.max(1));
        let mut sizes = [0; N];
        let mut strides = [&UNUSED_STRIDES[..]; N];
        let (mut read, mut written, mut cast) = (0, 0, 0);
        for index in 0..N {
            let Some(Role { operand, presented, access }) = role(index) else { break };
            (sizes[index], strides[index]) = (operand.datatype.size(), operand.strides);
            (self.stored[index], self.presented[index]) = (operand.datatype, presented);
            read |= u32::from(access != Access::Write) << index;
            written |= u32::from(access != Access::Read) << index;
            cast |= u32::from(presented != operand.datatype) << index;
        }
        (self.read, self.written, self.cast) = (read, written, cast);
        let axes = &mut self.tiling.axes;
        self.tiling.count = nest::push_dims(axes, dims, strides, sizes);
        if self.tiling.count == 0 {
            return;
        }
        nest::sort(axes, 0);
        nest::merge(axes, sizes);

        let inner = axes[0].strides;
        let constant = mask_where(N, |operand| inner[operand] == 0) & read & !written;
        self.repeated =
            members(constant).take(options.max_repeated).fold(0, |mask, operand| mask | 1 << operand);
        self.moved = mask_where(N, |operand| inner[operand] != sizes[operand]) & !self.repeated;
        if starts.cheap_len.is_some() && self.moved != 0 && self.suits_single_elements(&sizes, starts) {
            return self.choose_single_elements();
        }
        self.join_short_runs(&sizes, starts);
        if !self.is_plain() || !is_small(self.tiling.count, self.cost) {
            self.choose_tiles(&sizes);
        }
    }

    /// Whether every row can go to the body as it lies in memory.
    #[inline(always)]
    fn is_plain(&self) -> bool {
        self.moved | self.cast == 0 && self.tiling.axes[0].len <= self.max_len
    }

    /// The operands that are closer together along some later axis than along the last of the first `num_axes`.
    fn transposed(&self, num_axes: usize) -> u32 {
        let (inner, outer) = self.tiling.axes.split_at(num_axes);
        mask_where(N, |operand| {
            outer
                .iter()
                .any(|axis| (1..inner[num_axes - 1].strides[operand]).contains(&axis.strides[operand]))
        })
    }

    /// Whether one strided loop over single elements beats moving them to buffers and back. It keeps all
    /// operands' memory busy at once, but computes one element at a time.
    #[inline(never)]
    fn suits_single_elements(&self, sizes: &[usize; N], starts: Starts) -> bool {
        let Axis { len, strides } = self.tiling.axes[0];
        let widest = sizes.iter().copied().max().unwrap_or(0);
        let has_narrow = sizes.iter().any(|size| matches!(size, 1 | 2));
        let only_moves = self.cost * size_of::<f32>() <= widest;
        if self.cast != 0 || has_narrow || len < MIN_STRIDED_LEN || !only_moves {
            return false;
        }
        let mut sparse =
            members(self.moved).map(|operand| strides[operand]).filter(|&stride| stride > CACHE_LINE);
        if widest == 16 {
            return !sparse.any(|stride| stride.is_multiple_of(ALIASING_STRIDE));
        }
        let is_scattered = self.moved & self.written != 0;
        let is_far = self.tiling.count.saturating_mul(strides.iter().sum()) >= FAR_BYTES;
        sparse.next().is_none()
            && (self.moved.count_ones() > 1
                || is_scattered && starts.casts
                || is_far && (is_scattered || widest == 8))
    }

    #[inline(never)]
    fn choose_single_elements(&mut self) {
        let transposed = self.moved & self.transposed(1);
        self.cost += self.moved.count_ones() as usize;
        (self.run_axes, self.repeated, self.moved) = (0, 0, 0);
        self.tile_len = self.tiling.cut(STRIDED_TILE_LEN, 0, transposed, &BLOCKS);
    }

    /// Extends runs over further axes, while moving the operands that this breaks up costs less than
    /// the starts that it saves.
    #[inline(always)]
    fn join_short_runs(&mut self, sizes: &[usize; N], starts: Starts) {
        let axes = &self.tiling.axes[..];
        let mut len = axes[0].len;
        // A run that is streamed also ends in a fence.
        let streams = self.moved == 0 && outgrows_cache(self.tiling.count, sizes[0]);
        let long_run_bytes = if streams { TILE_BYTES } else { LONG_RUN_BYTES };
        while let [next, outer @ ..] = &axes[self.run_axes..]
            && len < self.max_len
            && len * sizes.iter().sum::<usize>() <= long_run_bytes
        {
            let continued =
                |operand: usize| if self.repeated >> operand & 1 == 0 { len * sizes[operand] } else { 0 };
            let broken = mask_where(N, |operand| next.strides[operand] != continued(operand)) & !self.moved;
            // An operand that is the same in every run is moved once, and not for each tile.
            let varies = |&operand: &usize| {
                next.strides[operand] != 0
                    || len * next.len < TILE_BYTES && outer.iter().any(|axis| axis.strides[operand] != 0)
            };
            let moved_bytes: usize = members(broken).filter(varies).map(|operand| len * sizes[operand]).sum();
            let is_cheap = starts.cheap_len.is_some_and(|cheap_len| len >= cheap_len);
            let converts_once = members(self.cast).any(|operand| next.strides[operand] == 0);
            let num_starts = 1 + self.cast.count_ones() as usize + usize::from(starts.casts);
            if is_cheap && (moved_bytes > CHEAP_START_BYTES || converts_once)
                || moved_bytes > RUN_START_BYTES * num_starts
                || broken != 0 && self.tiling.count < len * MIN_RUNS_TO_JOIN
            {
                break;
            }
            self.moved |= broken;
            self.repeated &= !broken;
            self.run_axes += 1;
            len *= next.len;
        }
    }

    #[inline(never)]
    fn choose_tiles(&mut self, sizes: &[usize; N]) {
        self.cost += (self.moved.count_ones() + self.cast.count_ones()) as usize;
        let moved_size: usize = members(self.moved).map(|operand| sizes[operand]).sum();
        let capacity = if self.moved == 0 {
            grain(self.cost)
        } else if N <= 1 + MAX_INPUTS && self.moved & self.transposed(self.run_axes) != 0 {
            (TRANSPOSED_TILE_BYTES - if self.cast == 0 { 0 } else { CAST_BYTES }) / moved_size
        } else {
            TILE_BYTES / moved_size
        };
        let last = self.tiling.axes[self.run_axes - 1].strides;
        let aliases = members(self.moved).any(|operand| last[operand].is_multiple_of(ALIASING_STRIDE));
        let is_large = outgrows_cache(self.tiling.count, sizes.iter().sum());
        let pieces = if is_large || aliases { &BLOCKS } else { &LONG_ROWS };
        self.tile_len = self.tiling.cut(capacity, self.run_axes - 1, self.moved, pieces);

        let cast_size: usize = members(self.cast).map(|operand| self.presented[operand].size()).sum();
        self.max_len = self.max_len.min(self.tile_len);
        self.cast_len = self.max_len;
        if self.cast_len * cast_size > CAST_BYTES {
            self.cast_len = 1 << (CAST_BYTES / cast_size).ilog2();
        }
        if self.cast & !self.repeated != 0 {
            self.max_len = self.cast_len;
        }
        const { assert!(TRANSPOSED_TILE_BYTES + 2 * (1 + MAX_INPUTS) * CACHE_LINE <= WALK_SCRATCH) };
        const { assert!(TILE_BYTES + CAST_BYTES + 2 * N * CACHE_LINE <= WALK_SCRATCH) };
        self.scratch_bytes = self.tile_len * moved_size + self.cast_len * cast_size + 2 * N * CACHE_LINE;

        let only_written = self.written & !self.read;
        let bytes: usize = members(only_written).map(|operand| sizes[operand]).sum();
        self.stream = outgrows_cache(self.tiling.count, bytes)
            && only_written & self.moved == 0
            && self.tiling.first_tile().len_along(self.run_axes).min(self.max_len) * bytes
                >= MIN_STREAM_RUN_BYTES;
    }

    /// Calls `body` for spans that together hold every element once. With a pool, it is called from
    /// several threads at once. A span's pointers are valid until that call returns.
    ///
    /// # Safety
    /// `data` has each role's address, under the operands' contract.
    #[inline(always)]
    pub unsafe fn run(&self, data: &[*mut u8], pool: Pool, body: impl Fn(&Span<N>) + Sync) {
        // SAFETY: the caller's promise.
        unsafe { self.run_by_rows(data, pool, |first, rows| first.for_each_row(rows, &body)) }
    }

    /// As `run`, for a body that takes a span together with those that follow it along a loop.
    #[inline(always)]
    pub(super) unsafe fn run_by_rows(
        &self,
        data: &[*mut u8],
        pool: Pool,
        body: impl Fn(&Span<N>, &Axis<N>) + Sync,
    ) {
        let bases = std::array::from_fn(|operand| data.get(operand).copied().unwrap_or_default());
        let body: &Rows<N> = &|first, axes| first.for_each_plane(axes, &body);
        if self.tiling.num_tiles != 0 {
            // SAFETY: the caller's promise.
            unsafe { self.run_tiles(&bases, pool, body) };
        } else if let [row, outer @ ..] = &self.tiling.axes[..] {
            body(&Span { len: row.len, data: bases, repeated: self.repeated, stream: false }, outer);
        }
    }

    unsafe fn run_tiles(&self, bases: &[*mut u8; N], pool: Pool, body: &Rows<N>) {
        // Lines that are read are in the cache already, so bypassing it would only add traffic.
        let is_read = |output: usize| members(self.read).any(|input| bases[input] == bases[output]);
        let stream = self.stream && !members(self.written & !self.read).any(is_read);
        // SAFETY: tiles share no element of an operand that is written, and the scratch has the size
        // that the plan asks for.
        unsafe {
            spread(pool, self.tiling.num_tiles, self.tiling.count, self.cost, &|tiles| {
                with_scratch(self.scratch_bytes, &mut |scratch| {
                    let mut stage = Stage::new(self, bases, scratch, stream);
                    self.tiling.for_each(tiles.clone(), |tile| stage.run_tile(tile, body));
                });
            });
        }
    }
}
