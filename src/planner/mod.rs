//! Memory planning: lifetimes in, offsets in one arena out.

mod backtrack;
mod bundles;
mod largest_first;
mod lowest_first;
mod occupancy;
mod order;
mod problem;
#[cfg(test)]
mod samples;
mod skyline;
mod slivers;
#[cfg(test)]
mod tests;
mod thorough;
mod waiting;

pub use crate::abi::BufferRequest;
use crate::fallible::OutOfMemory;
use largest_first::Tightest;
use lowest_first::Preference;
use problem::{Placement, Problem};

/// The most buffers that one plan may have.
pub const MAX_BUFFERS: usize = 1 << 24;

const MAX_ARENA_SIZE: usize = isize::MAX as usize;

/// Up to this many buffers, no plan is worse than largest first, as the header promises. The time for that
/// can grow with the square of their number, and is still under a second here.
const MAX_PATIENT_BUFFERS: usize = 1 << 13;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// Largest first, each into the tightest gap; and from the bottom up, where that is slow.
    Quick,
    /// The quick plan, improved by a search of a bounded number of steps.
    Thorough,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Plan {
    /// One for each request, in the requests' order.
    pub offsets: Vec<usize>,
    /// The end of the highest buffer.
    pub arena_size: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum PlanError {
    #[error("{count} buffers are more than the {MAX_BUFFERS} that a plan may have")]
    TooManyBuffers { count: usize },
    #[error("buffer {index} has alignment {alignment}, which is not a power of two")]
    BadAlignment { index: usize, alignment: usize },
    #[error("buffer {index} has first_use {first_use} after last_use {last_use}")]
    ReversedLifetime { index: usize, first_use: u32, last_use: u32 },
    #[error("buffer {index}, of {size} bytes, takes the arena past {MAX_ARENA_SIZE} bytes")]
    ArenaTooLarge { index: usize, size: usize },
    #[error(transparent)]
    OutOfMemory(#[from] OutOfMemory),
}

/// Offsets such that buffers alive at the same step never overlap. The same requests give the same plan.
pub fn plan(requests: &[BufferRequest], effort: Effort) -> Result<Plan, PlanError> {
    let steps = match effort {
        Effort::Quick => 0,
        Effort::Thorough => thorough::MAX_STEPS,
    };
    plan_within(requests, steps)
}

fn plan_within(requests: &[BufferRequest], search_steps: u64) -> Result<Plan, PlanError> {
    let (problem, peak) = Problem::new(requests)?;
    let mut placement = place_quickly(&problem)?;
    if search_steps > 0 && placement.arena_size > peak {
        placement = thorough::improve(&problem, peak, placement, search_steps)?;
    }
    let offsets = problem.in_request_order(&placement.offsets, requests.len())?;
    Ok(Plan { offsets, arena_size: placement.arena_size })
}

/// The best plan of all readings of "largest first". Where one is slow, building from the bottom joins them,
/// and in a large problem takes their place.
fn place_quickly(problem: &Problem) -> Result<Placement, PlanError> {
    let mut best: Option<Result<Placement, PlanError>> = None;
    let mut consider = |plan: Result<Placement, PlanError>| {
        match (&best, &plan) {
            // Running out of memory must not change which plan is returned.
            (_, Err(PlanError::OutOfMemory(error))) => return Err(*error),
            (Some(Ok(kept)), Ok(other)) if kept.arena_size <= other.arena_size => {}
            (Some(_), Err(_)) => {}
            _ => best = Some(plan),
        }
        Ok(())
    };
    let readings = [Tightest::Anywhere, Tightest::BetweenBuffers, Tightest::AfterAligning];
    // The last of each list differs from the first only by padding.
    let count = if problem.never_pads() { 2 } else { 3 };
    let mut readings = readings[..count].iter().peekable();
    while let Some(&&rule) = readings.peek()
        && let Some(plan) = largest_first::place(problem, rule, false).transpose()
    {
        consider(plan)?;
        readings.next();
    }
    if readings.peek().is_some() {
        for &preference in &[Preference::Longest, Preference::Bulkiest, Preference::WellAligned][..count] {
            consider(lowest_first::place(problem, preference))?;
        }
    }
    for &rule in readings.filter(|_| problem.buffers.len() <= MAX_PATIENT_BUFFERS) {
        consider(largest_first::place(problem, rule, true).transpose().expect("it is patient"))?;
    }
    best.expect("a plan was considered")
}

/// The most bytes that are alive at one step. No arena can be smaller.
pub fn lower_bound(requests: &[BufferRequest]) -> Result<usize, PlanError> {
    Ok(Problem::new(requests)?.1)
}

/// Refuses a count past the limit, for callers that must know before they read the requests.
pub fn check_count(count: usize) -> Result<(), PlanError> {
    if count > MAX_BUFFERS { Err(PlanError::TooManyBuffers { count }) } else { Ok(()) }
}
