//! The planner for crowded problems: it fills the arena from the bottom up, and never looks at a gap.
//!
//! The lowest flat stretch of the floor takes the best buffer whose life lies within it. A stretch that
//! holds none is given up to the height of its lower neighbour. So there are a few moves for each buffer.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::PlanError;
use super::occupancy::Span;
use super::order::indices_by_key;
use super::problem::{Buffer, Placement, Problem, align_up};
use super::waiting::Waiting;
use crate::fallible::{OutOfMemory, TryGrow, try_collect, try_filled, try_with_capacity};

/// Enough for a size times a number of sections.
const KEY_BITS: u32 = 96;

/// Which buffer is best. Each wins on some inputs.
#[derive(Clone, Copy)]
pub enum Preference {
    Longest,
    /// The most bytes times sections.
    Bulkiest,
    /// The longest of the alignment that the height suits best, so that others fill what would be padding.
    WellAligned,
}

impl Preference {
    /// The best buffer has the least key.
    fn key(self, buffer: &Buffer) -> u128 {
        let weight = match self {
            Self::Longest | Self::WellAligned => 1,
            Self::Bulkiest => buffer.size as u128,
        };
        (1 << KEY_BITS) - weight * buffer.sections().len() as u128
    }
}

/// The tops of the placed buffers, as flat stretches of sections.
struct Floor {
    /// Right at the first and the last section of each stretch.
    heights: Vec<usize>,
    /// Right at the first section of each stretch.
    ends: Vec<u32>,
    /// Each stretch's height and first section.
    lowest: BinaryHeap<Reverse<(usize, u32)>>,
}

impl Floor {
    fn new(num_sections: usize) -> Result<Self, OutOfMemory> {
        let mut floor = Self {
            heights: try_filled(0, num_sections)?,
            ends: try_filled(0, num_sections)?,
            lowest: try_with_capacity(num_sections)?.into(),
        };
        floor.set(0..num_sections as u32, 0);
        Ok(floor)
    }

    /// Stretches share no section, so the heap has room for this one.
    #[inline(never)]
    fn set(&mut self, sections: Range<u32>, height: usize) {
        if !sections.is_empty() {
            self.heights[sections.start as usize] = height;
            self.heights[sections.end as usize - 1] = height;
            self.ends[sections.start as usize] = sections.end;
            self.lowest.push(Reverse((height, sections.start)));
        }
    }

    /// Removes the lowest stretch, joined with those that go on at its height.
    fn take_lowest(&mut self) -> Option<(Range<u32>, usize)> {
        let &Reverse((height, start)) = self.lowest.peek()?;
        let mut end = start;
        while self.lowest.peek() == Some(&Reverse((height, end))) {
            self.lowest.pop();
            end = self.ends[end as usize];
        }
        Some((start..end, height))
    }

    fn lower_neighbour(&self, sections: &Range<u32>) -> Option<usize> {
        let beside = [(sections.start as usize).wrapping_sub(1), sections.end as usize];
        beside.into_iter().filter_map(|section| self.heights.get(section).copied()).min()
    }
}

/// The waiting buffers by their alignment, or all in one class where that does not count.
struct Classes(Vec<(usize, Waiting)>);

impl Classes {
    fn new(buffers: &[Buffer], preference: Preference) -> Result<Self, OutOfMemory> {
        let class = |buffer: &Buffer| match preference {
            Preference::WellAligned => buffer.alignment.ilog2(),
            _ => 0,
        };
        let key = |buffer: &Buffer| u128::from(class(buffer)) << KEY_BITS | preference.key(buffer);
        let order = try_collect(indices_by_key(buffers, key)?)?;
        let mut classes = Vec::new();
        for members in order.chunk_by(|&a, &b| class(&buffers[a]) == class(&buffers[b])) {
            classes.try_push((1 << class(&buffers[members[0]]), Waiting::new(buffers, members)?))?;
        }
        Ok(Self(classes))
    }

    /// Asks first the class that needs the least padding here. Few heights suit a large alignment, so an
    /// eighth of it is forgiven.
    fn take_best(&mut self, sections: &Range<u32>, height: usize) -> Option<usize> {
        let loss =
            |alignment: usize| align_up(height, alignment).wrapping_sub(height + alignment / 8) as isize;
        let mut untried = &mut self.0[..];
        loop {
            let best = (0..untried.len()).min_by_key(|&class| (loss(untried[class].0), !untried[class].0))?;
            if let Some(index) = untried[best].1.take_best_within(sections) {
                return Some(index);
            }
            untried.swap(0, best);
            untried = &mut untried[1..];
        }
    }
}

#[inline(never)]
pub fn place(problem: &Problem, preference: Preference) -> Result<Placement, PlanError> {
    let buffers = &problem.buffers;
    let mut classes = Classes::new(buffers, preference)?;
    let mut floor = Floor::new(problem.num_sections)?;
    let mut offsets = try_filled(0, buffers.len())?;
    while let Some((sections, height)) = floor.take_lowest() {
        if let Some(index) = classes.take_best(&sections, height) {
            let buffer = &buffers[index];
            let span = Span::of(buffer, height)?;
            offsets[index] = span.start;
            floor.set(sections.start..buffer.first, height);
            floor.set(buffer.first..buffer.end, span.end);
            floor.set(buffer.end..sections.end, height);
        } else if let Some(rim) = floor.lower_neighbour(&sections) {
            floor.set(sections, rim);
        }
    }
    Ok(Placement::new(buffers, offsets))
}
