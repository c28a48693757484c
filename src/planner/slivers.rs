//! The gaps among buffers that are all alive at once, where padding leaves one beside almost every buffer.
//!
//! Sizes only fall, so a gap that holds one buffer of some alignment holds all later ones. For each
//! alignment a gap therefore waits with the first buffer that it holds, and from then on in a heap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::occupancy::Span;
use super::problem::{Buffer, align_up};
use crate::fallible::{OutOfMemory, TryGrow, try_collect};

struct Class {
    alignment: usize,
    /// The small buffers of this alignment that have no place yet, the next one last: the size of each, and
    /// the gaps that hold it but not the one before it.
    waiting: Vec<(usize, Vec<usize>)>,
    /// Gaps by tightness and then address, least on top.
    large_enough: BinaryHeap<Reverse<(usize, usize, usize)>>,
}

pub struct Slivers {
    /// `None` once used, so that the other classes' heaps need not be searched.
    gaps: Vec<Option<Span>>,
    classes: Vec<Class>,
    /// Every gap is padding, so only a buffer that is smaller than this may fit one.
    largest_alignment: usize,
}

impl Slivers {
    /// For these buffers, which come largest first.
    pub fn new(buffers: &[Buffer]) -> Result<Self, OutOfMemory> {
        let in_use = buffers.iter().fold(0, |bits, buffer| bits | buffer.alignment);
        let alignments = (0..usize::BITS).map(|bit| 1 << bit).filter(|alignment| in_use & alignment != 0);
        let class = |alignment| Class { alignment, waiting: Vec::new(), large_enough: BinaryHeap::new() };
        let classes = try_collect(alignments.map(class))?;
        let largest_alignment = classes.last().map_or(1, |class| class.alignment);
        let mut slivers = Self { gaps: Vec::new(), classes, largest_alignment };
        for buffer in buffers.iter().rev().take_while(|buffer| buffer.size < largest_alignment) {
            let index = slivers.class_of(buffer);
            slivers.classes[index].waiting.try_push((buffer.size, Vec::new()))?;
        }
        Ok(slivers)
    }

    fn class_of(&self, buffer: &Buffer) -> usize {
        self.classes.partition_point(|class| class.alignment < buffer.alignment)
    }

    pub fn add(&mut self, gap: Span) -> Result<(), OutOfMemory> {
        let mut is_of_use = false;
        for class in &mut self.classes {
            let room = gap.end.saturating_sub(align_up(gap.start, class.alignment));
            if room == 0 {
                break;
            }
            if let Some(last_held) = class.waiting.partition_point(|(size, _)| *size <= room).checked_sub(1) {
                class.waiting[last_held].1.try_push(self.gaps.len())?;
                is_of_use = true;
            }
        }
        if is_of_use { self.gaps.try_push(Some(gap)) } else { Ok(()) }
    }

    /// Removes the lowest of the gaps that hold the next buffer with the least `width`, given its alignment.
    pub fn take_tightest(
        &mut self,
        buffer: &Buffer,
        width: impl Fn(Span, usize) -> usize,
    ) -> Result<Option<Span>, OutOfMemory> {
        if buffer.size >= self.largest_alignment {
            return Ok(None);
        }
        let index = self.class_of(buffer);
        let class = &mut self.classes[index];
        let (_, ids) = class.waiting.pop().expect("each buffer is placed once");
        let heap = &mut class.large_enough;
        let size = (heap.len() + ids.len()) * size_of::<[usize; 3]>();
        heap.try_reserve(ids.len()).map_err(|_| OutOfMemory { size })?;
        for id in ids {
            if let Some(gap) = self.gaps[id] {
                heap.push(Reverse((width(gap, class.alignment), gap.start, id)));
            }
        }
        Ok(std::iter::from_fn(|| heap.pop()).find_map(|Reverse((_, _, id))| self.gaps[id].take()))
    }
}
