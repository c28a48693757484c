//! Which addresses are taken when: finds the gaps that stay free for a whole lifetime.
//!
//! Sections are grouped into blocks, the leaves of a segment tree. A buffer is listed by itself in
//! the blocks that it covers in part, at most two; for the rest of its life it is merged into the
//! address sets of a few nodes. So a short lifetime reads one short list, and a long one reads a few
//! sets in which neighbours have fused, however many buffers they stand for.

use std::ops::Range;

use super::problem::{Buffer, Problem, align_up, smallest_alignment};
use super::{MAX_ARENA_SIZE, PlanError};
use crate::fallible::{OutOfMemory, TryGrow, try_filled, try_with_capacity};

/// A block of several sections has at most this many births and deaths.
const EVENTS_PER_BLOCK: u32 = 48;

/// The nodes before this one also record the buffers that cover their parents. That adds nothing to
/// what a lifetime sees, but fuses the sets that the longest ones read first.
const TOP_NODES: usize = 32;

/// A problem of this many buffers is never too crowded: it takes little time anyway.
const ALWAYS_PLACED: usize = 2048;
/// A larger one may look at this many spans for each of its buffers, which keeps the time linear.
const STEPS_PER_BUFFER: u64 = 128;
/// Moving this many spans of a set takes about as long as looking at one.
const MOVES_PER_STEP: usize = 16;

/// The addresses from `start` up to `end`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    /// The buffer's first aligned place from `address` on.
    pub fn of(buffer: &Buffer, address: usize) -> Result<Self, PlanError> {
        let start = align_up(address, buffer.alignment);
        match start.checked_add(buffer.size) {
            Some(end) if end <= MAX_ARENA_SIZE => Ok(Self { start, end }),
            _ => Err(PlanError::ArenaTooLarge { index: buffer.request as usize, size: buffer.size }),
        }
    }
}

/// What a gap must hold to be of use.
#[derive(Clone, Copy)]
pub struct Need {
    size: usize,
    alignment: usize,
}

impl Need {
    pub fn least_of(buffers: &[Buffer]) -> Self {
        let size = buffers.iter().map(|buffer| buffer.size).min().unwrap_or(1);
        Self { size, alignment: smallest_alignment(buffers) }
    }

    fn fits(self, start: usize, end: usize) -> bool {
        end.saturating_sub(align_up(start, self.alignment)) >= self.size
    }
}

#[derive(Clone, Copy, Default)]
struct Listed {
    span: Span,
    first: u32,
    end: u32,
}

#[derive(Clone, Default)]
struct Node {
    /// Taken by the buffers that cover this node but not its parent.
    throughout: Vec<Span>,
    /// Taken by the buffers recorded at or below this node.
    at_some_time: Vec<Span>,
    /// Whether some lifetime covers this node but not its parent. If none does, nobody reads its sets.
    used: bool,
}

pub struct Occupancy {
    block_of_section: Vec<u32>,
    /// Each block's first section, and then the number of sections.
    block_starts: Vec<u32>,
    /// Each block's part of `listed`, filled so far.
    lists: Vec<Range<u32>>,
    listed: Vec<Listed>,
    /// The root is 1, the children of `n` are `2n` and `2n + 1`, and the second half are the blocks.
    nodes: Vec<Node>,
    /// For each block, bit `k` says whether the node `k` levels above it is used.
    used_levels: Vec<u32>,
    need: Need,
    gaps: Vec<Span>,
    spare: Vec<Span>,
    neighbours: Vec<Span>,
    steps: u64,
    max_steps: u64,
}

/// How a lifetime lies on the blocks.
struct Reach {
    first: usize,
    last: usize,
    whole: Range<usize>,
    used_levels: u32,
}

impl Reach {
    fn partial_blocks(&self) -> impl Iterator<Item = usize> {
        let ends = [Some(self.first), (self.last != self.first).then_some(self.last)];
        ends.into_iter().flatten().filter(|block| !self.whole.contains(block))
    }

    /// The fewest nodes that make up the whole blocks, highest first.
    fn covered_nodes(&self, leaves: usize) -> impl Iterator<Item = usize> {
        let (low, high) = (leaves + self.whole.start, leaves + self.whole.end);
        let levels = usize::BITS - self.whole.len().leading_zeros();
        (0..levels).rev().flat_map(move |level| {
            let (low, high) = (low.div_ceil(1 << level), high >> level);
            [(low < high && low % 2 == 1).then_some(low), (low < high && high % 2 == 1).then(|| high - 1)]
                .into_iter()
                .flatten()
        })
    }

    /// The nodes of the used levels that the lifetime touches without covering them, highest first.
    fn boundary_nodes(&self, leaves: usize) -> impl Iterator<Item = usize> {
        let mut levels = self.used_levels;
        let next_level = move || levels.checked_ilog2().inspect(|level| levels ^= 1 << level);
        std::iter::from_fn(next_level)
            .flat_map(move |level| {
                let (left, right) = ((leaves + self.first) >> level, (leaves + self.last) >> level);
                std::iter::once(left).chain((right != left).then_some(right))
            })
            .filter(move |&node| !self.covers(node, leaves))
    }

    fn covers(&self, node: usize, leaves: usize) -> bool {
        let level = leaves.ilog2() - node.ilog2();
        leaves + self.whole.start <= node << level && (node + 1) << level <= leaves + self.whole.end
    }
}

impl Occupancy {
    /// `need` is the least that any buffer will ask `gaps` for; gaps too small for it are forgotten.
    pub fn new(problem: &Problem, need: Need) -> Result<Self, OutOfMemory> {
        let mut events = try_filled(0u32, problem.num_sections)?;
        for buffer in &problem.buffers {
            events[buffer.first as usize] += 1;
            events[buffer.end as usize - 1] += 1;
        }
        let mut block_of_section = try_with_capacity(problem.num_sections)?;
        let (mut block_starts, mut lists) = (Vec::new(), Vec::new());
        let (mut in_block, mut total) = (0, 0);
        for (section, &count) in events.iter().enumerate() {
            if section == 0 || in_block + count > EVENTS_PER_BLOCK {
                block_starts.try_push(section as u32)?;
                lists.try_push(total..total)?;
                in_block = 0;
            }
            in_block += count;
            total += count;
            block_of_section.push(lists.len() as u32 - 1);
        }
        block_starts.try_push(problem.num_sections as u32)?;

        let mut occupancy = Self {
            block_of_section,
            block_starts,
            listed: try_filled(Listed::default(), total as usize)?,
            nodes: try_filled(Node::default(), 2 * lists.len().next_power_of_two())?,
            used_levels: try_filled(0, lists.len())?,
            lists,
            need,
            gaps: Vec::new(),
            spare: Vec::new(),
            neighbours: try_with_capacity(2 * EVENTS_PER_BLOCK as usize)?,
            steps: 0,
            max_steps: match problem.buffers.len() {
                ..=ALWAYS_PLACED => u64::MAX,
                count => count as u64 * STEPS_PER_BUFFER,
            },
        };
        for buffer in &problem.buffers {
            for node in occupancy.reach(buffer).covered_nodes(occupancy.leaves()) {
                occupancy.nodes[node].used = true;
            }
        }
        let leaves = occupancy.leaves();
        for (levels, leaf) in occupancy.used_levels.iter_mut().zip(leaves..) {
            *levels = (0..=leaves.ilog2())
                .map(|level| u32::from(occupancy.nodes[leaf >> level].used) << level)
                .sum();
        }
        Ok(occupancy)
    }

    /// Whether the calls so far have had to look at more spans than a quick plan has time for.
    pub fn is_crowded(&self) -> bool {
        self.steps > self.max_steps
    }

    fn leaves(&self) -> usize {
        self.nodes.len() / 2
    }

    fn reach(&self, buffer: &Buffer) -> Reach {
        let first = self.block_of_section[buffer.first as usize] as usize;
        let last = self.block_of_section[buffer.end as usize - 1] as usize;
        let whole = first + usize::from(self.block_starts[first] != buffer.first)
            ..last + usize::from(self.block_starts[last + 1] == buffer.end);
        Reach { first, last, whole, used_levels: self.used_levels[first] | self.used_levels[last] }
    }

    pub fn take(&mut self, buffer: &Buffer, span: Span) -> Result<(), OutOfMemory> {
        let (reach, leaves) = (self.reach(buffer), self.leaves());
        for block in reach.partial_blocks() {
            let list = &mut self.lists[block];
            self.listed[list.end as usize] = Listed { span, first: buffer.first, end: buffer.end };
            list.end += 1;
        }
        for node in reach.covered_nodes(leaves) {
            self.steps += merge(&mut self.nodes[node].throughout, span, self.need)?;
            self.steps += merge(&mut self.nodes[node].at_some_time, span, self.need)?;
        }
        let under_covered = (2..TOP_NODES.min(2 * leaves)).filter(|node| reach.covers(node / 2, leaves));
        let under_covered = (!reach.whole.is_empty()).then_some(under_covered).into_iter().flatten();
        for node in reach.boundary_nodes(leaves).chain(under_covered) {
            if self.nodes[node].used {
                self.steps += merge(&mut self.nodes[node].at_some_time, span, self.need)?;
            }
        }
        Ok(())
    }

    /// The gaps that hold the buffer for its whole life, lowest first. One without an upper neighbour
    /// ends at `usize::MAX`.
    pub fn gaps(&mut self, buffer: &Buffer) -> Result<&[Span], OutOfMemory> {
        let (reach, leaves) = (self.reach(buffer), self.leaves());
        let need = Need { size: buffer.size, alignment: buffer.alignment };
        self.neighbours.clear();
        for block in reach.partial_blocks() {
            let list = &self.listed[self.lists[block].start as usize..self.lists[block].end as usize];
            for other in list.iter().filter(|other| buffer.meets(other.first, other.end)) {
                merge(&mut self.neighbours, other.span, need)?;
            }
        }

        self.gaps.clear();
        self.gaps.try_push(Span { start: 0, end: usize::MAX })?;
        let within = reach.covered_nodes(leaves).map(|node| &self.nodes[node].at_some_time);
        let around = reach.boundary_nodes(leaves).map(|node| &self.nodes[node].throughout);
        for taken in within.chain(around).chain([&self.neighbours]).filter(|taken| !taken.is_empty()) {
            self.steps += subtract(&self.gaps, taken, need, &mut self.spare)?;
            std::mem::swap(&mut self.gaps, &mut self.spare);
        }
        Ok(&self.gaps)
    }
}

/// Adds a span to a sorted set, fusing it with the spans that it leaves no useful gap to. Returns its steps.
fn merge(set: &mut Vec<Span>, span: Span, need: Need) -> Result<u64, OutOfMemory> {
    let from = set.partition_point(|below| need.fits(below.end, span.start));
    let to = from + set[from..].iter().take_while(|above| !need.fits(span.end, above.start)).count();
    if from == to {
        set.try_make_room(1)?;
        set.insert(from, span);
    } else {
        set[from] = Span { start: span.start.min(set[from].start), end: span.end.max(set[to - 1].end) };
        set.drain(from + 1..to);
    }
    let moved = if to == from + 1 { 0 } else { set.len() - from };
    Ok((moved / MOVES_PER_STEP) as u64)
}

/// Cuts the sorted set `taken` out of `gaps`, and keeps the pieces that meet the need. Returns its steps.
fn subtract(
    gaps: &[Span],
    mut taken: &[Span],
    need: Need,
    pieces: &mut Vec<Span>,
) -> Result<u64, OutOfMemory> {
    let mut steps = gaps.len() as u64;
    pieces.clear();
    pieces.try_make_room(gaps.len() + taken.len())?;
    for gap in gaps {
        taken = skip_below(taken, gap.start);
        let mut start = gap.start;
        for span in taken.iter().take_while(|span| span.start < gap.end) {
            if need.fits(start, span.start) {
                pieces.push(Span { start, end: span.start });
            }
            start = span.end;
            steps += 1;
        }
        if need.fits(start, gap.end) {
            pieces.push(Span { start, end: gap.end });
        }
    }
    Ok(steps)
}

/// Drops the spans that end by `address`, in time logarithmic in their number.
fn skip_below(spans: &[Span], address: usize) -> &[Span] {
    let mut bound = 0;
    while bound < spans.len() && spans[bound].end <= address {
        bound = 2 * bound + 1;
    }
    &spans[spans[..bound.min(spans.len())].partition_point(|span| span.end <= address)..]
}
