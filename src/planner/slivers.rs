//! The gaps among buffers that are all alive at once, where padding leaves one beside almost every buffer.
//!
//! Sizes only fall, so a gap that holds one buffer of some alignment holds all later ones. For each
//! alignment a gap therefore waits in one heap until it is large enough, and in another to be chosen.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::occupancy::Span;
use super::problem::{Buffer, align_up};
use crate::fallible::{OutOfMemory, TryGrow, try_collect};

struct Class {
    alignment: usize,
    /// Gaps by their room after aligning, largest on top.
    too_small: BinaryHeap<(usize, usize)>,
    /// Gaps by tightness and then address, least on top.
    large_enough: BinaryHeap<Reverse<(usize, usize, usize)>>,
}

pub struct Slivers {
    /// `None` once used, so that the other classes' heaps need not be searched.
    gaps: Vec<Option<Span>>,
    classes: Vec<Class>,
    smallest_size: usize,
}

impl Slivers {
    /// For these buffers, which come largest first.
    pub fn new(buffers: &[Buffer]) -> Result<Self, OutOfMemory> {
        let in_use = buffers.iter().fold(0, |bits, buffer| bits | buffer.alignment);
        let alignments = (0..usize::BITS).map(|bit| 1 << bit).filter(|alignment| in_use & alignment != 0);
        let class =
            |alignment| Class { alignment, too_small: BinaryHeap::new(), large_enough: BinaryHeap::new() };
        let smallest_size = buffers.last().map_or(1, |buffer| buffer.size);
        Ok(Self { gaps: Vec::new(), classes: try_collect(alignments.map(class))?, smallest_size })
    }

    pub fn add(&mut self, gap: Span) -> Result<(), OutOfMemory> {
        for class in &mut self.classes {
            let room = gap.end.saturating_sub(align_up(gap.start, class.alignment));
            if room < self.smallest_size {
                break;
            }
            try_push(&mut class.too_small, (room, self.gaps.len()))?;
        }
        self.gaps.try_push(Some(gap))
    }

    /// Removes the lowest of the gaps that hold the buffer with the least `width`, given its alignment.
    pub fn take_tightest(
        &mut self,
        buffer: &Buffer,
        width: impl Fn(Span, usize) -> usize,
    ) -> Result<Option<Span>, OutOfMemory> {
        let index = self.classes.partition_point(|class| class.alignment < buffer.alignment);
        let class = &mut self.classes[index];
        while let Some(&(_, id)) = class.too_small.peek().filter(|(room, _)| *room >= buffer.size) {
            class.too_small.pop();
            if let Some(gap) = self.gaps[id] {
                try_push(&mut class.large_enough, Reverse((width(gap, class.alignment), gap.start, id)))?;
            }
        }
        Ok(std::iter::from_fn(|| class.large_enough.pop())
            .find_map(|Reverse((_, _, id))| self.gaps[id].take()))
    }
}

fn try_push<T: Ord>(heap: &mut BinaryHeap<T>, item: T) -> Result<(), OutOfMemory> {
    heap.try_reserve(1).map_err(|_| OutOfMemory { size: (heap.len() + 1) * size_of::<T>() })?;
    heap.push(item);
    Ok(())
}
