//! The quick planner: largest first, each buffer into the tightest gap that holds it.

use super::PlanError;
use super::occupancy::{Need, Occupancy, Span};
use super::order::indices_by_key;
use super::problem::{Buffer, Placement, Problem, align_up};
use super::slivers::Slivers;
use crate::fallible::{OutOfMemory, try_filled, try_with_capacity};

/// Planners read "the tightest gap" in these ways, and each wins on some inputs.
#[derive(Clone, Copy, PartialEq)]
pub enum Tightest {
    /// The smallest gap.
    Anywhere,
    /// The smallest gap between two buffers, never the one below the lowest: XNNPACK's reading.
    BetweenBuffers,
    /// The gap that is smallest once its start is aligned.
    AfterAligning,
}

impl Tightest {
    fn width(self, gap: Span, alignment: usize) -> usize {
        gap.end - if self == Self::AfterAligning { align_up(gap.start, alignment) } else { gap.start }
    }
}

/// `None` if the buffers have too many gaps to choose among, unless it `is_patient`.
#[inline(never)]
pub fn place(problem: &Problem, rule: Tightest, is_patient: bool) -> Result<Option<Placement>, PlanError> {
    let (buffers, largest_alignment) = (&problem.buffers, problem.largest_alignment());
    if problem.num_sections == 1 {
        return place_simultaneous(buffers, rule).map(Some);
    }
    let mut offsets: Vec<usize> = try_with_capacity(buffers.len())?;
    // Padding leaves a sliver beside almost every buffer. Only a buffer smaller than the largest
    // alignment can use one, so the others are placed first on a record that forgets the slivers.
    let (large, small) = buffers.split_at(buffers.partition_point(|buffer| buffer.size >= largest_alignment));
    for group in [large, small].into_iter().filter(|group| !group.is_empty()) {
        let mut occupancy = Occupancy::new(problem, Need::least_of(group))?;
        for (buffer, &start) in buffers.iter().zip(&offsets) {
            occupancy.take(buffer, Span { start, end: start + buffer.size })?;
            if occupancy.is_crowded() && !is_patient {
                return Ok(None);
            }
        }
        for buffer in group {
            let span = choose(occupancy.gaps(buffer)?, buffer, rule)?;
            occupancy.take(buffer, span)?;
            offsets.push(span.start);
            if occupancy.is_crowded() && !is_patient {
                return Ok(None);
            }
        }
    }
    Ok(Some(Placement::new(buffers, offsets)))
}

/// The same plan for buffers that are all alive at once, without reading every gap for each.
fn place_simultaneous(buffers: &[Buffer], rule: Tightest) -> Result<Placement, PlanError> {
    let (mut slivers, mut offsets, mut top) = (Slivers::new(buffers)?, try_with_capacity(buffers.len())?, 0);
    for buffer in buffers {
        let gap = slivers.take_tightest(buffer, |gap, alignment| rule.width(gap, alignment))?;
        let start = gap.map_or(top, |gap| gap.start);
        let span = Span::of(buffer, start)?;
        slivers.add(Span { start, end: span.start })?;
        match gap {
            Some(gap) => slivers.add(Span { start: span.end, end: gap.end })?,
            None => top = span.end,
        }
        offsets.push(span.start);
    }
    Ok(Placement { offsets, arena_size: top })
}

/// The tightest gaps again, with the longest lifetimes first, which suits nested ones.
/// `None` past the largest arena, or for too many gaps.
#[inline(never)]
pub fn place_longest_first(problem: &Problem) -> Result<Option<Placement>, OutOfMemory> {
    let buffers = &problem.buffers;
    let mut occupancy = Occupancy::new(problem, Need::least_of(buffers))?;
    let mut offsets = try_filled(0, buffers.len())?;
    for index in indices_by_key(buffers, |buffer| !(buffer.sections().len() as u128))? {
        let buffer = &buffers[index];
        let Ok(span) = choose(occupancy.gaps(buffer)?, buffer, Tightest::Anywhere) else { return Ok(None) };
        occupancy.take(buffer, span)?;
        offsets[index] = span.start;
        if occupancy.is_crowded() {
            return Ok(None);
        }
    }
    Ok(Some(Placement::new(buffers, offsets)))
}

/// A place in the lowest of the tightest gaps, or else on top.
fn choose(gaps: &[Span], buffer: &Buffer, rule: Tightest) -> Result<Span, PlanError> {
    let allowed = |gap: &&Span| gap.end != usize::MAX && (gap.start != 0 || rule != Tightest::BetweenBuffers);
    let tightest = gaps.iter().filter(allowed).min_by_key(|gap| rule.width(**gap, buffer.alignment));
    Span::of(buffer, tightest.or(gaps.last()).map_or(usize::MAX, |gap| gap.start))
}
