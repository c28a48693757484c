//! The quick planner: largest first, each buffer into the tightest gap that holds it.

use super::occupancy::{Need, Occupancy, Span};
use super::problem::{Buffer, Placement, Problem, align_up};
use super::{MAX_ARENA_SIZE, PlanError};
use crate::fallible::try_with_capacity;

/// Planners read "the tightest gap" in these ways, and each wins on some inputs.
#[derive(Clone, Copy, PartialEq)]
enum Tightest {
    /// The smallest gap.
    Anywhere,
    /// The smallest gap between two buffers, never the one below the lowest: XNNPACK's reading.
    BetweenBuffers,
    /// The gap that is smallest once its start is aligned.
    AfterAligning,
}

/// The best plan of all readings.
pub fn place(problem: &Problem) -> Result<Placement, PlanError> {
    let largest_alignment = problem.buffers.iter().map(|buffer| buffer.alignment).max().unwrap_or(1);
    let may_pad = problem.buffers.iter().any(|buffer| !buffer.size.is_multiple_of(largest_alignment));
    let mut best = place_by(problem, Tightest::Anywhere, largest_alignment);
    for rule in std::iter::once(Tightest::BetweenBuffers).chain(may_pad.then_some(Tightest::AfterAligning)) {
        // Running out of memory must not change which plan is returned.
        if matches!(best, Err(PlanError::OutOfMemory(_))) {
            break;
        }
        match place_by(problem, rule, largest_alignment) {
            Ok(other) if best.as_ref().is_ok_and(|best| best.arena_size <= other.arena_size) => {}
            Err(PlanError::ArenaTooLarge { .. }) => {}
            other => best = other,
        }
    }
    best
}

fn place_by(problem: &Problem, rule: Tightest, largest_alignment: usize) -> Result<Placement, PlanError> {
    let buffers = &problem.buffers;
    let mut placement = Placement { offsets: try_with_capacity(buffers.len())?, arena_size: 0 };
    // Padding leaves a sliver beside almost every buffer. Only a buffer smaller than the largest
    // alignment can use one, so the others are placed first on a record that forgets the slivers.
    let (large, small) = buffers.split_at(buffers.partition_point(|buffer| buffer.size >= largest_alignment));
    for group in [large, small] {
        let Some(smallest) = group.last() else { continue };
        let alignment = group.iter().map(|buffer| buffer.alignment).min().unwrap_or(1);
        let mut occupancy = Occupancy::new(problem, Need { size: smallest.size, alignment })?;
        for (buffer, &start) in buffers.iter().zip(&placement.offsets) {
            occupancy.take(buffer, Span { start, end: start + buffer.size })?;
        }
        for buffer in group {
            let span = choose(occupancy.gaps(buffer)?, buffer, rule)
                .ok_or(PlanError::ArenaTooLarge { index: buffer.request as usize, size: buffer.size })?;
            occupancy.take(buffer, span)?;
            placement.offsets.push(span.start);
            placement.arena_size = placement.arena_size.max(span.end);
        }
    }
    Ok(placement)
}

/// The lowest of the tightest gaps, or else the top; `None` when that passes the largest arena.
fn choose(gaps: &[Span], buffer: &Buffer, rule: Tightest) -> Option<Span> {
    let aligned = |gap: &Span| align_up(gap.start, buffer.alignment);
    let closed = gaps.iter().filter(|gap| gap.end != usize::MAX);
    let tightest = match rule {
        Tightest::Anywhere => closed.min_by_key(|gap| gap.end - gap.start),
        Tightest::BetweenBuffers => closed.filter(|gap| gap.start != 0).min_by_key(|gap| gap.end - gap.start),
        Tightest::AfterAligning => closed.min_by_key(|gap| gap.end - aligned(gap)),
    };
    let start = aligned(tightest.or(gaps.last())?);
    let end = start.checked_add(buffer.size).filter(|&end| end <= MAX_ARENA_SIZE)?;
    Some(Span { start, end })
}
