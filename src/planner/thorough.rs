//! The thorough planner: decides which parts of a plan to search, for which capacities and how long.
//!
//! With one alignment the search is exhaustive, given the steps. With several it may miss a plan that tucks a
//! buffer into another's padding. Its memory is held to a few hundred MB, so a problem with millions of
//! overlapping pairs gains little or nothing.

use std::ops::Range;

use super::backtrack::{Backtracker, Outcome};
use super::bundles::Bundles;
use super::largest_first;
use super::order::{indices_by_key, pair};
use super::problem::{Buffer, Placement, Problem};
use crate::fallible::{OutOfMemory, TryGrow, try_collect};

/// The steps of one plan's search. A step is about one look at a buffer or a section.
pub const MAX_STEPS: u64 = 1 << 30;
/// The search has an entry for each buffer in each of its sections. With fewer steps than this for each,
/// it would run out before it had placed every buffer once.
const MIN_STEPS_PER_ENTRY: u64 = 64;
/// How many capacities above the bound a round may fail at before the next round, with more steps, begins.
const MISSES_PER_ROUND: u32 = 3;

/// Buffers that share no section with any others, as a problem of their own.
struct Part {
    /// Each buffer's `request` is its index in the whole problem.
    problem: Problem,
    best: Placement,
}

/// Lowers the plan's arena as far as `steps` allow.
pub fn improve(
    problem: &Problem,
    peak: usize,
    mut plan: Placement,
    mut steps: u64,
) -> Result<Placement, OutOfMemory> {
    // No part gains by going below the bound, or below what another part has had to settle for.
    let mut goal = peak;
    let mut parts = parts_above(goal, problem, &plan)?;
    let highest_first =
        indices_by_key(&parts, |part| pair(!(part.best.arena_size as u64), part.problem.buffers[0].request))?;
    let mut buffers_left: usize = parts.iter().map(|part| part.problem.buffers.len()).sum();
    for index in highest_first {
        let part = &mut parts[index];
        let count = part.problem.buffers.len();
        if part.best.arena_size > goal {
            steps = steps.saturating_sub(part.improve(goal, steps * count as u64 / buffers_left as u64)?);
            goal = goal.max(part.best.arena_size);
            for (buffer, &offset) in part.problem.buffers.iter().zip(&part.best.offsets) {
                plan.offsets[buffer.request as usize] = offset;
            }
        }
        buffers_left -= count;
    }
    Ok(Placement::new(&problem.buffers, plan.offsets))
}

/// The parts in which the plan reaches above `goal`.
fn parts_above(goal: usize, problem: &Problem, plan: &Placement) -> Result<Vec<Part>, OutOfMemory> {
    let buffers = problem.by_first_section()?;
    let offset = |buffer: &Buffer| plan.offsets[buffer.request as usize];
    let (mut parts, mut rest) = (Vec::new(), &buffers[..]);
    while let Some(earliest) = rest.first() {
        let mut sections = earliest.first..earliest.end;
        let mut count = 1;
        while let Some(next) = rest.get(count).filter(|next| next.first < sections.end) {
            sections.end = sections.end.max(next.end);
            count += 1;
        }
        let members;
        (members, rest) = rest.split_at(count);
        if members.iter().any(|buffer| offset(buffer) + buffer.size > goal) {
            let problem = Problem::within(sections, members)?;
            let best = Placement::new(&problem.buffers, try_collect(problem.buffers.iter().map(offset))?);
            parts.try_push(Part { problem, best })?;
        }
    }
    Ok(parts)
}

impl Part {
    /// Tries the cheap ways first. Returns the steps taken.
    fn improve(&mut self, goal: usize, steps: u64) -> Result<u64, OutOfMemory> {
        let longest_first = largest_first::place_longest_first(&self.problem)?;
        if let Some(lower) = longest_first.filter(|other| other.arena_size < self.best.arena_size) {
            self.best = lower;
        }
        let bundles = if self.best.arena_size > goal { Bundles::new(&self.problem)? } else { None };
        let mut taken = 0;
        // Either form may be much the easier one, so each gets a short turn before its long one.
        for (bundled_steps, plain_steps) in [(steps / 64, steps / 32), (steps / 5, steps)] {
            if let Some(bundles) = &bundles
                && let Some(lower) =
                    search(&bundles.problem, goal..self.best.arena_size, bundled_steps, &mut taken)?
            {
                self.best = bundles.unpack(&lower)?;
            }
            let plain_steps = plain_steps.min(steps.saturating_sub(taken));
            if let Some(lower) = search(&self.problem, goal..self.best.arena_size, plain_steps, &mut taken)? {
                self.best = lower;
            }
        }
        Ok(taken)
    }
}

/// The lowest plan found below `sizes.end`; one of `sizes.start` ends the search. Adds its steps to `taken`.
///
/// Each round tries the lowest capacity, where pruning is strongest, and then bisects toward the best plan.
fn search(
    problem: &Problem,
    mut sizes: Range<usize>,
    steps: u64,
    taken: &mut u64,
) -> Result<Option<Placement>, OutOfMemory> {
    let count = problem.buffers.len() as u64;
    let entries: u64 = problem.buffers.iter().map(|buffer| buffer.sections().len() as u64).sum();
    if sizes.is_empty() || entries > steps / MIN_STEPS_PER_ENTRY {
        return Ok(None);
    }
    // A handful of buffers is settled early or not at all, and nobody expects it to take seconds.
    let steps = steps.min(count.saturating_pow(3).saturating_mul(1 << 10));
    let unit = problem.unit();
    let mut backtracker = Backtracker::new(problem)?;
    sizes.start = sizes.start.max(backtracker.least_capacity());
    let mut allowance = (1024 * count + 16 * entries).min(steps / 3);
    let mut best = None;
    while !sizes.is_empty() && backtracker.steps() < steps {
        let (mut untried, mut misses) = (sizes.start, 0);
        while misses <= MISSES_PER_ROUND && untried < sizes.end && backtracker.steps() < steps {
            let (capacity, share) = match misses {
                0 => (untried, 2 * allowance),
                _ => (untried + (sizes.end - untried) / unit / 2 * unit, allowance),
            };
            match backtracker.fit(capacity, steps.min(backtracker.steps() + share))? {
                Outcome::Found(found) => sizes.end = best.insert(found).arena_size,
                outcome => {
                    untried = (capacity / unit + 1) * unit;
                    misses += 1;
                    if matches!(outcome, Outcome::Exhausted) {
                        sizes.start = untried;
                    }
                }
            }
        }
        allowance = steps.min(allowance + allowance / 2);
    }
    *taken += backtracker.steps();
    Ok(best)
}
