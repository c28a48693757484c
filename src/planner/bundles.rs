//! A smaller problem whose plans are plans of the original.
//!
//! Buffers with one lifetime are stacked, and a buffer that is born as another of its size dies takes
//! over its place. Neither raises the lower bound. Either may rule out the best plans, but a search
//! gets much further among the fewer, larger pieces.

use super::order::{pair, sorted_by_key};
use super::problem::{Buffer, Placement, Problem, align_up, smallest_alignment};
use super::{BufferRequest, PlanError};
use crate::fallible::{OutOfMemory, try_collect, try_filled, try_with_capacity};

/// Each round can make new matches for the next, but late ones find few.
const MAX_ROUNDS: usize = 12;

/// A buffer's place in a bundle.
#[derive(Clone, Copy)]
struct Seat {
    bundle: usize,
    offset: usize,
}

/// The bundles as requests whose steps are sections, and a seat for each `request` of the bundled problem.
type Bundled = (Vec<BufferRequest>, Vec<Option<Seat>>);

pub struct Bundles {
    pub problem: Problem,
    /// For each of the original's buffers; `bundle` is a `request` of `problem`.
    seats: Vec<Seat>,
}

impl Bundles {
    /// `None` when bundling would remove too few buffers to be worth a search of its own.
    pub fn new(original: &Problem) -> Result<Option<Self>, OutOfMemory> {
        let count = original.buffers.len();
        let mut problem = Problem { buffers: original.by_first_section()?, ..*original };
        let mut seats = try_collect((0..count).map(|bundle| Seat { bundle, offset: 0 }))?;
        for _ in 0..MAX_ROUNDS {
            let before = problem.buffers.len();
            for bundle in [stack, chain] {
                let (requests, moved) = bundle(&problem.buffers)?;
                for seat in &mut seats {
                    let outer = moved[seat.bundle].expect("every buffer was bundled");
                    *seat = Seat { bundle: outer.bundle, offset: outer.offset.saturating_add(seat.offset) };
                }
                problem = match Problem::new(&requests) {
                    Ok((problem, _)) => problem,
                    Err(PlanError::OutOfMemory(error)) => return Err(error),
                    Err(_) => return Ok(None),
                };
            }
            if before - problem.buffers.len() <= before / 128 {
                break;
            }
        }
        Ok((problem.buffers.len() < count - count / 8).then_some(Self { problem, seats }))
    }

    /// Turns a plan of the bundles into one of the original.
    pub fn unpack(&self, plan: &Placement) -> Result<Placement, OutOfMemory> {
        let bases = self.problem.in_request_order(&plan.offsets, plan.offsets.len())?;
        let offsets = try_collect(self.seats.iter().map(|seat| bases[seat.bundle] + seat.offset))?;
        Ok(Placement { offsets, arena_size: plan.arena_size })
    }
}

fn as_request(buffer: &Buffer) -> BufferRequest {
    BufferRequest {
        size: buffer.size,
        alignment: buffer.alignment,
        first_use: buffer.first,
        last_use: buffer.end - 1,
    }
}

/// Stacks buffers that have the same lifetime, where that needs no padding beyond what any plan has.
fn stack(buffers: &[Buffer]) -> Result<Bundled, OutOfMemory> {
    let grain = smallest_alignment(buffers);
    let buffers = sorted_by_key(buffers, |buffer| {
        let life = pair(buffer.first, buffer.end);
        pair(life << 8 | u128::from(buffer.alignment.leading_zeros()), buffer.request)
    })?;
    let mut bundles: Vec<BufferRequest> = try_with_capacity(buffers.len())?;
    let mut seats = try_filled(None, buffers.len())?;
    for buffer in &buffers {
        let request = as_request(buffer);
        let mut offset = 0;
        match bundles.last_mut() {
            Some(below)
                if (below.first_use, below.last_use) == (request.first_use, request.last_use)
                    && align_up(below.size, grain).is_multiple_of(request.alignment) =>
            {
                offset = align_up(below.size, grain);
                below.size = offset.saturating_add(request.size);
            }
            _ => bundles.push(request),
        }
        seats[buffer.request as usize] = Some(Seat { bundle: bundles.len() - 1, offset });
    }
    Ok((bundles, seats))
}

/// Joins buffers of one size and alignment that follow each other without a pause.
fn chain(buffers: &[Buffer]) -> Result<Bundled, OutOfMemory> {
    let kind_and = |buffer: &Buffer, section| {
        pair((buffer.size as u128) << 8 | u128::from(buffer.alignment.ilog2()), section)
    };
    let kind_and_birth = |buffer: &Buffer| kind_and(buffer, buffer.first);
    let buffers = sorted_by_key(buffers, kind_and_birth)?;
    let mut bundles: Vec<BufferRequest> = try_with_capacity(buffers.len())?;
    let mut seats = try_filled(None, buffers.len())?;
    for buffer in &buffers {
        let seat = *seats[buffer.request as usize].get_or_insert_with(|| {
            bundles.push(as_request(buffer));
            Seat { bundle: bundles.len() - 1, offset: 0 }
        });
        bundles[seat.bundle].last_use = buffer.end - 1;
        let wanted = kind_and(buffer, buffer.end);
        let next = buffers.get(buffers.partition_point(|other| kind_and_birth(other) < wanted));
        if let Some(heir) = next.filter(|next| kind_and_birth(next) == wanted) {
            seats[heir.request as usize].get_or_insert(seat);
        }
    }
    Ok((bundles, seats))
}
